"""Reading the trials of a system's tables or embeddings into memory, as far as the rates of attempts need them.

The *tally* is the count of the trials that has already been made. It does not know which trials belong to one
transaction, so those are read again in a *pass* of their own. `frames` describes the columns.
"""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from evenmatch._arrays import Ints
from evenmatch.analysis.attempts.frames import REACHED_COMPARISON, KeptAttempts, attempts_of_trials, judged, where
from evenmatch.analysis.study import Study
from evenmatch.analysis.system_inputs import SystemInputs
from evenmatch.read.trials.attempts import Attempts
from evenmatch.read.trials.model import MATED, NON_MATED, Source, Trials, without_facts
from evenmatch.tally.rules import Rule

if TYPE_CHECKING:
    from evenmatch.analysis.verification.outcomes import CountedTrials

MAX_IMPOSTOR_ROWS = 20_000_000
"""The most rows of a table whose non-mated trials are held in memory, as FAR needs them to be."""


class ListedTrials(NamedTuple):
    """How the trials that were read compare with the tally."""

    mated: int = 0
    """The number of mated trials in the tally."""
    has_every_impostor: bool = True
    """Whether every non-mated trial of the tally was read, or is in the log."""
    lists_every_comparison: bool = True
    """Whether the tally has every genuine comparison that the log shows, because the log holds the scores, or because
    a pair that is not listed counts as a non-match."""
    warnings: Sequence[str] = ()


def read_listed(
    study: Study, system: str, inputs: SystemInputs, trials: "CountedTrials | None"
) -> tuple[list[Attempts], ListedTrials]:
    """Return the trials that the rates of attempts need, judged at the threshold, and how they compare with the tally.

    Tables that have transactions are always read. Other mated trials are read only if there is a log to count them
    with, and other non-mated ones only if the plan asks for FAR and FMR cannot stand for it.
    """
    if trials is None:
        return [], ListedTrials()
    rule = trials.first_pass.rule
    settings = study.plan.systems[system]
    logged = [] if inputs.log is None or inputs.log.attempts is None else [inputs.log.attempts]
    logs_scores = bool(logged) and logged[0].scores is not None
    has_absent_pairs = any(table.absent == "non_match" for table in settings.trial_tables.values())
    scored, failed, _, _ = trials.outcomes.attempts_by_subject.T
    mated_by_subject = scored + failed
    uncounted = 0 if trials.outcomes.count_failures else trials.outcomes.attempts.failed_non_mated
    non_mated = trials.metrics["fmr"].overall.total_trials + uncounted

    parts: list[Attempts] = []
    warnings = []
    source: Source[Any]
    for source in inputs.attempt_tables:
        kinds = [MATED, NON_MATED]
        if (source.rows or 0) > MAX_IMPOSTOR_ROWS:
            kinds = [MATED]
            warnings.append(
                f"FAR does not count the transactions of {source.name}, which has over {MAX_IMPOSTOR_ROWS:,} rows. "
                "Put the impostors’ transactions in a smaller table of their own."
            )
        parts += _read(study, source, rule, kinds)
    if has_absent_pairs and _rows_of_kind(parts, NON_MATED) + _rows_of_kind(logged, NON_MATED) < non_mated:
        # A list of matches lacks the transactions without one, and the pairs that it lacks have no transaction.
        parts = [where(part, (part.frame["kind"] == MATED).to_numpy()) for part in parts]

    tables = inputs.table_trials
    if tables is not None:
        source = tables.mated or tables.held or without_facts(tables.trials)
        from_log = len(logged[0].frame.filter(REACHED_COMPARISON, kind=MATED)) if logs_scores else 0
        is_asked = inputs.log is not None and (study.asks_for_metric("frr") or study.asks_for_metric("gfrr"))
        is_needed = is_asked or _rows_of_kind(logged, MATED) > 0
        if is_needed and not _rows_of_kind(parts, MATED) and mated_by_subject.sum() > from_log:
            parts += _read(study, source, rule, [MATED])
        can_hold = tables.mated is None and (source.rows or 0) <= MAX_IMPOSTOR_ROWS and not has_absent_pairs
        if study.asks_for_metric("far") and uncounted and can_hold and not _rows_of_kind(parts, NON_MATED):
            parts += _read(study, source, rule, [NON_MATED])

    log_names_transactions = inputs.log is not None and inputs.log.has_transaction_ids and _rows_of_kind(logged, MATED)
    if has_absent_pairs and parts and not log_names_transactions and not logs_scores:
        parts += _absent_mated_trials(parts, mated_by_subject)
    has_every_impostor = _rows_of_kind(parts, NON_MATED) + _rows_of_kind(logged, NON_MATED) >= non_mated
    summary = ListedTrials(int(mated_by_subject.sum()), has_every_impostor, logs_scores or has_absent_pairs, warnings)
    return parts, summary


def _read(study: Study, source: Source[Any], rule: Rule, kinds: Sequence[int]) -> list[Attempts]:
    """Make a pass over some trials or attempts, and return those of some kinds, judged at the threshold."""
    return study.runner.run_pass(source, partial(KeptAttempts, rule, kinds), "Reading attempts").parts


def _rows_of_kind(parts: Sequence[Attempts], kind: int) -> int:
    """Return the number of rows of one kind."""
    return sum(int((part.frame["kind"] == kind).sum()) for part in parts)


def _absent_mated_trials(parts: Sequence[Attempts], mated_by_subject: Ints) -> list[Attempts]:
    """Return a non-match for each mated trial that the tally has and a list of matches lacks."""
    listed = pl.concat(part.frame.filter(kind=MATED).select("subject") for part in parts)["subject"].to_numpy()
    lacking = (mated_by_subject - np.bincount(listed, minlength=len(mated_by_subject))).clip(min=0)
    subjects = np.arange(len(lacking)).repeat(lacking)
    if not len(subjects):
        return []
    absent = Trials(subjects, subjects, np.full(len(subjects), -np.inf), np.full(len(subjects), MATED, np.uint8))
    return [judged(attempts_of_trials(absent), rule=0.0)]
