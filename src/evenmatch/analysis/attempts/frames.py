"""The attempts of a log and of tables of scores, as narrow frames that can be joined with each other.

An *attempt* is one presentation of a person, and a *transaction* is a visit of one or more attempts. A frame has a row
for each attempt, or for each comparison where an attempt was compared with several references. Its columns are:

- `subject` and `reference`, the numbers of the person who presented and of the person whom they claimed to be;
- `kind`, which is `MATED` for a genuine attempt and `NON_MATED` for an impostor's;
- `transaction`, a hash of the transaction's id, and `attempt`, its order there. Either is null if the input lacks it;
- `outcome`, an `Outcome`. It is null where a log shows only that the attempt passed the stages before the comparison;
- `stated`, whether the input gave that outcome itself, so that it does not depend on the plan's threshold;
- `margin`, the score less its threshold. It is 0 where rounding could put the score on either side;
- `unlisted`, whether a log shows that the attempt reached the comparison, and the table of scores lacks it;
- `row`, the position in the input;
- a column for each *condition*, such as the phone, which holds the position of the attempt's level among the
  condition's sorted labels. It is -1 for a blank cell, and null where the attempt's input has no such column.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats
from evenmatch.analysis.metric import Events
from evenmatch.catalogue.outcomes import Outcome
from evenmatch.read.trials.attempts import ATTEMPT_SCHEMA, Attempts
from evenmatch.read.trials.levels import renumbered
from evenmatch.read.trials.model import Block, Levels, Trials
from evenmatch.tally.rules import GroupRule, Rule

TRANSACTION_KEY = ("subject", "reference", "transaction")
"""The columns that the attempts of one transaction have in common."""
IS_MATCH = pl.col("outcome").eq_missing(Outcome.MATCH.value)
IS_DECIDED = pl.col("outcome").is_in([Outcome.NON_MATCH.value, Outcome.MATCH.value]).fill_null(False)
"""Whether the comparison was completed."""
REACHED_COMPARISON = IS_DECIDED | pl.col("outcome").eq_missing(Outcome.NO_SCORE.value)
GAVE_UP = pl.col("outcome").eq_missing(Outcome.GAVE_UP.value)

_CONDITION_PREFIX = "condition:"
_MOST_DECIMALS = 6
_SAMPLED_SCORES = 100_000
_LARGEST_ROUNDED = 1e15
_ROUNDING_SLACK = 1e-6


def condition_column(name: str) -> str:
    """Return the name of the column that holds a condition."""
    return _CONDITION_PREFIX + name


def condition_columns(frame: pl.DataFrame) -> list[str]:
    """Return the names of a frame's columns of conditions."""
    return sorted(column for column in frame.columns if column.startswith(_CONDITION_PREFIX))


def judged(attempts: Attempts, rule: Rule | None) -> Attempts:
    """Return some attempts with the columns of this module, except those of the conditions.

    An attempt whose input gives no outcome is judged by its score. `rule` is the threshold, if the system has one.
    """
    frame = attempts.frame.with_columns(
        transaction=pl.when(pl.col("transaction").is_not_null()).then(pl.col("transaction").hash()),
        stated=pl.col("outcome").is_not_null(),
        margin=pl.lit(None, pl.Float32),
        unlisted=False,
    )
    if attempts.scores is not None and rule is not None:
        tie = _rounding_step(attempts.scores) * (1 - _ROUNDING_SLACK)
        with np.errstate(over="ignore", invalid="ignore"):
            margins = attempts.scores - _thresholds(attempts, rule)
            kept_margins = margins.astype(np.float32)
        kept_margins[(margins > -tie) & (margins < tie)] = 0
        kept_margins[~np.isfinite(kept_margins)] = np.nan
        by_score = np.full(len(frame), Outcome.NO_SCORE, np.uint8)
        by_score[margins < 0] = Outcome.NON_MATCH
        by_score[margins >= 0] = Outcome.MATCH
        frame = frame.with_columns(
            outcome=pl.col("outcome").fill_null(pl.Series(by_score)), margin=pl.Series(kept_margins, nan_to_null=True)
        )
    return replace(attempts, frame=frame, scores=None, labels=None)


def _thresholds(attempts: Attempts, rule: Rule) -> float | Floats:
    """Return the threshold of every attempt. It is NaN where thresholds vary by group and the group is not known."""
    if not isinstance(rule, GroupRule):
        return rule
    labels = attempts.labels
    if labels is None:
        labels = rule.expected[attempts.frame["subject" if rule.side == "probe" else "reference"].to_numpy()]
    return np.where(labels >= 0, rule.thresholds[labels.clip(min=0)], np.nan)


def _rounding_step(scores: Floats) -> float:
    """Return the last decimal place that the scores were written to, such as 0.01."""
    sample = scores[:: 1 + len(scores) // _SAMPLED_SCORES]
    sample = sample[np.abs(sample) < _LARGEST_ROUNDED]
    for decimals in range(_MOST_DECIMALS):
        if np.array_equal(sample, sample.round(decimals)):
            return 10.0**-decimals
    return 10.0**-_MOST_DECIMALS


def attempts_of_trials(trials: Trials) -> Attempts:
    """Return trials that belong to no transaction as attempts, which are yet to be judged by their scores."""
    known = pl.DataFrame({"subject": trials.probe, "reference": trials.reference, "kind": trials.kind})
    frame = known.with_columns(transaction=None, attempt=None, outcome=None, row=0).cast(ATTEMPT_SCHEMA)
    return Attempts(frame, trials.conditions, scores=trials.score, labels=trials.label)


def where(attempts: Attempts, keep: Bools) -> Attempts:
    """Return the judged attempts for which `keep` is true."""
    rows = np.flatnonzero(keep)
    conditions = {name: levels.take(rows) for name, levels in attempts.conditions.items()}
    return replace(attempts, frame=attempts.frame.filter(keep), conditions=conditions)


class KeptAttempts:
    """A tally that judges the attempts or trials of a pass, and keeps those of some kinds."""

    def __init__(self, rule: Rule, kinds: Sequence[int]) -> None:
        self._rule = rule
        self._kinds = kinds
        self.parts: list[Attempts] = []

    def add(self, batch: Attempts | Trials | Block) -> None:
        """Keep the wanted rows of a batch. Blocks of non-mated scores are never wanted."""
        if isinstance(batch, Trials):
            wanted = batch.where(np.isin(batch.kind, self._kinds))
            self.parts.append(judged(attempts_of_trials(wanted), self._rule))
        elif isinstance(batch, Attempts):
            is_wanted = np.isin(batch.frame["kind"].to_numpy(), self._kinds)
            self.parts.append(where(replace(judged(batch, self._rule), place=None), is_wanted))

    def merge(self, other: Self) -> None:
        """Take in what another thread or worker has kept."""
        self.parts += other.parts


@dataclass(frozen=True)
class SharedLevels:
    """One numbering of the levels of each condition, for all of a system's inputs."""

    labels: Mapping[str, tuple[str, ...]]
    """The sorted labels of each condition."""

    @classmethod
    def of(cls, inputs: Iterable[Mapping[str, Levels]], leave_out: str) -> Self:
        """Return the numbering that covers the conditions of several inputs or batches, except one condition."""
        seen: dict[str, set[str]] = defaultdict(set)
        for conditions in inputs:
            for name, levels in conditions.items():
                seen[name].update(levels.labels)
        return cls({name: tuple(sorted(labels)) for name, labels in seen.items() if name != leave_out})

    def with_conditions(self, frame: pl.DataFrame, conditions: Mapping[str, Levels]) -> pl.DataFrame:
        """Return an input's frame with a column for every condition. Those that the input lacks are null."""
        columns: dict[str, pl.Series | pl.Expr] = {}
        for name, labels in self.labels.items():
            if name in conditions:
                columns[condition_column(name)] = pl.Series(renumbered(conditions[name], labels).codes)
            else:
                columns[condition_column(name)] = pl.lit(None, pl.Int32)
        return frame.with_columns(**columns)

    def frame(self, parts: Sequence[Attempts]) -> pl.DataFrame:
        """Return some judged attempts as one frame."""
        if not parts:
            parts = [judged(Attempts(pl.DataFrame(schema=ATTEMPT_SCHEMA), {}), rule=None)]
        frame = pl.concat([self.with_conditions(part.frame, part.conditions) for part in parts], how="diagonal")
        for column in condition_columns(frame):
            # An input without a declared condition has it blank in every row, which says no more than having none.
            if frame[column].min() == -1:
                kinds_with_levels = frame.select(pl.col("kind").filter(pl.col(column) >= 0).unique()).to_series()
                frame = frame.with_columns(pl.when(pl.col("kind").is_in(kinds_with_levels.implode())).then(column))
        return frame

    def events(self, frame: pl.DataFrame, is_error: pl.Expr, of_pairs: bool = False) -> Events:
        """Return the rows of a frame as the trials of a rate.

        A condition is left out if some rows come from an input that lacks it. Those rows are often the failures, and a
        rate by level without them would be too low.
        """
        conditions = {}
        for name, labels in self.labels.items():
            codes = frame[condition_column(name)]
            if not codes.null_count():
                conditions[name] = Levels(codes.to_numpy(), labels)
        return Events(
            subjects=frame["subject"].to_numpy(),
            is_trial=np.ones(len(frame), bool),
            is_error=frame.select(is_error).to_series().to_numpy(),
            conditions=conditions,
            partners=frame["reference"].to_numpy() if of_pairs else None,
        )
