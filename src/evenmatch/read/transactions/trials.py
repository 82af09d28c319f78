"""The scores in a log, and those of its rows that are 1:1 trials too.

A *trial* compares a probe with a reference, and counts towards FNMR, FMR or IAPAR. Only a log's `verify` rows can be
trials, since only they say how the comparison ended. The *plan* is the user's file of settings.
"""

from dataclasses import dataclass, replace

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.catalogue.outcomes import SPECIES, Outcome
from evenmatch.plan.model import Plan
from evenmatch.read.transactions.claims import Claims
from evenmatch.read.transactions.rows import LogCells
from evenmatch.read.trials.attempts import Attempts
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED, Levels, Trials
from evenmatch.read.trials.scores import Float32Ties, ScoreColumn
from evenmatch.read.trials.system_labels import SystemLabels


@dataclass(frozen=True)
class RowScores:
    """The score of each row of a log, and the threshold that holds for it. In both, higher is more alike."""

    scores: Floats | None
    """NaN where a row has none. None if the plan names no column of scores."""
    labels: Ints | None
    """If the system has a threshold for each group, which one applies to each row."""
    thresholds: Floats | float | None
    """None if the plan states no number."""


def read_scores(
    plan: Plan, system: str, log: LogCells, claims: Claims, is_verify_row: Bools, system_labels: SystemLabels | None
) -> RowScores:
    """Return the scores of a log's `verify` rows. The cells of other rows are not read."""
    direction = plan.systems[system].direction
    sign = -1 if direction == "distance" else 1
    scores = None
    if "score" in log.columns:
        name = log.columns["score"]
        failure_values = (*log.spec.failure_values, *log.spec.missing)
        ties = Float32Ties.of_system(plan, system, direction)
        cells = replace(log.batch, frame=log.batch.raw(name).to_frame()).take(np.flatnonzero(is_verify_row))
        scores = np.full(len(log.batch), np.nan)
        scores[is_verify_row] = ScoreColumn(name, direction, failure_values, log.batch.key, ties).read(cells)

    if system_labels is None:
        threshold = plan.threshold_of(system)
        value = threshold.value if threshold else None
        return RowScores(scores, None, None if value is None else sign * value)
    people = claims.reference if system_labels.by_reference else claims.subject
    needed = is_verify_row & (claims.kind != MATED) if scores is None else is_verify_row & ~np.isnan(scores)
    labels = system_labels.positions(log.batch, people, needed)
    values = sign * np.array(list(system_labels.thresholds.values.values()))
    return RowScores(scores, labels, values[labels])


def trials_of(
    attempts: Attempts, is_verify_row: Bools, species: Levels | None, system_has_scores: bool
) -> tuple[Trials | None, Ints]:
    """Return the trials among a log's attempts, or None, and the position of each among the attempts.

    They are every attack, the impostors' attempts that reached a comparison, and the genuine ones too if the log has
    scores. An attack that was stopped has no score. A match or non-match without a score gets one that is above or
    below every threshold, or 1 or 0 if the system gives only decisions. `is_verify_row` and `species` have an entry for
    each row of the log.
    """
    frame = attempts.frame
    kind, log_rows = frame["kind"].to_numpy(), frame["row"].to_numpy()
    outcome = frame["outcome"].fill_null(Outcome.GAVE_UP).to_numpy()
    is_trial = np.isin(outcome, [Outcome.MATCH, Outcome.NON_MATCH, Outcome.NO_SCORE])
    if attempts.scores is None:
        is_trial &= kind == NON_MATED
    is_trial |= (kind == ATTACK) & (outcome != Outcome.GAVE_UP)
    rows = np.flatnonzero(is_trial & is_verify_row[log_rows])
    if not len(rows):
        return None, rows

    kind, outcome = kind[rows], outcome[rows]
    scores = np.full(len(rows), np.nan) if attempts.scores is None else attempts.scores[rows]
    is_unscored = np.isnan(scores)
    scores[is_unscored & (outcome == Outcome.MATCH)] = np.inf if system_has_scores else 1.0
    scores[is_unscored & (outcome == Outcome.NON_MATCH) & (kind != ATTACK)] = -np.inf if system_has_scores else 0.0
    conditions = {name: levels.take(rows) for name, levels in attempts.conditions.items()}
    if species is not None and species.labels:
        conditions[SPECIES] = species.take(log_rows[rows])
    probe = frame["subject"].to_numpy()[rows].astype(np.intp)
    trials = Trials(
        probe=probe,
        reference=frame["reference"].to_numpy()[rows].astype(np.intp) if (kind == NON_MATED).any() else probe,
        score=scores,
        kind=kind,
        label=None if attempts.labels is None else np.maximum(attempts.labels[rows], 0),
        conditions=conditions,
    )
    return trials, rows.astype(np.int32)
