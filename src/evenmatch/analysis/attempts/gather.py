"""Bringing together a system's attempts from its log and its trials, and making transactions of them.

`frames` describes the columns. A log *of stages* says whether each attempt was acquired and live, and a log *of
results* has `verify` rows, which say how each attempt ended.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from evenmatch.analysis.attempts.frames import GAVE_UP, REACHED_COMPARISON, SharedLevels, judged
from evenmatch.analysis.attempts.generalised import never_enrolled
from evenmatch.analysis.attempts.join import (
    LogOrder,
    is_numbered,
    joined_attempts,
    share_transactions,
    without_impostors,
)
from evenmatch.analysis.attempts.listed import ListedTrials, read_listed
from evenmatch.analysis.attempts.roll import AttemptPolicy, Rolled, rolled_up
from evenmatch.analysis.attempts.unjoined import beside_log_of_results, beside_log_of_stages
from evenmatch.analysis.study import Study
from evenmatch.analysis.system_inputs import SystemInputs
from evenmatch.catalogue.outcomes import SPECIES, Outcome
from evenmatch.read.transactions.log import STAGES, Log
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED

if TYPE_CHECKING:
    from evenmatch.analysis.verification.outcomes import CountedTrials


@dataclass(frozen=True)
class GatheredAttempts:
    """A system's attempts, before those of its log and of its tables are brought together."""

    study: Study
    system: str
    log: Log | None
    logged: pl.DataFrame
    """The log's attempts. They have a `transaction` only if the log gives ids, and there is a table to join."""
    listed: pl.DataFrame
    """The trials of tables or embeddings: the mated ones, and the non-mated ones of tables that have transactions."""
    enrolments: pl.DataFrame
    """A row for each enrolment that has an outcome, with `subject`, `failed` and the conditions."""
    levels: SharedLevels
    reading: ListedTrials
    """What reading the trials showed."""
    has_threshold: bool
    """Whether the system has scores, which are judged at a threshold."""

    @property
    def policy(self) -> AttemptPolicy:
        """The rule and the number of attempts. If the plan limits the attempts twice, the lower limit holds."""
        system = self.study.plan.systems[self.system]
        sections = (system.transactions, system.comparisons, system.impostors)
        limits = [section.max_attempts for section in sections if section and section.max_attempts]
        roll_up = self.log.roll_up if self.log else None
        return AttemptPolicy(roll_up or "any", min(limits, default=None))

    @property
    def has_results(self) -> bool:
        """Whether the log says how genuine attempts ended."""
        return self.log is not None and "compare" in self.log.stages

    def logged_comparisons(self) -> pl.DataFrame:
        """Return the genuine comparisons in a log of results, with a row for each reference that an attempt met."""
        return self._as_ended(self._logged(MATED, by_id=True)).filter(REACHED_COMPARISON)

    def genuine(self) -> tuple[Rolled, bool]:
        """Return the genuine attempts and transactions, and whether a log and a table had to be matched by person."""
        listed = _of_kind(self.listed, MATED)
        if listed.is_empty():
            return rolled_up(self._as_ended(self._logged(MATED, by_id=False)), self.policy, in_order=True), False
        logged = self._logged(MATED, by_id=True)
        if logged.is_empty():
            return rolled_up(listed, self.policy), False
        if not self.has_results and not logged["transaction"].null_count():
            logged = without_impostors(logged, listed, self.listed.filter(kind=NON_MATED))
        if share_transactions(logged, listed):
            joined = self._joined(self._expecting_scores(logged, listed), listed)
            return rolled_up(joined, self.policy, in_order=True), False

        logged, people = self._logged(MATED, by_id=False), len(self.study.population)
        if self.has_results:
            return beside_log_of_results(self._as_ended(logged), listed, self.policy, people), True
        return beside_log_of_stages(self._expecting_scores(logged, listed), listed, self.policy, people), True

    def impostors(self) -> Rolled:
        """Return the impostors' attempts and transactions. A match in any allowed attempt lets an impostor in."""
        policy = self.policy._replace(roll_up="any")
        logged, listed = self._logged(NON_MATED, by_id=True), self.listed.filter(kind=NON_MATED)
        if len(logged) and len(listed) and share_transactions(logged, listed):
            return rolled_up(self._joined(logged, listed), policy, in_order=True)
        return rolled_up(pl.concat([self._logged(NON_MATED, by_id=False), listed]), policy)

    @cached_property
    def _log_is_numbered(self) -> bool:
        """Whether the log numbers its attempts. Attacks need no numbers."""
        return is_numbered(self.logged.select("attempt", "outcome", "kind").filter(pl.col("kind") != ATTACK))

    def _logged(self, kind: int, by_id: bool) -> pl.DataFrame:
        """Return the log's attempts of one kind: with their own ids, or with the numbers of the log's transactions."""
        logged = self.logged
        if self.log is not None and len(logged):
            numbers = pl.Series(self.log.transaction_numbers)
            if not by_id:
                logged = logged.with_columns(transaction=numbers.cast(pl.UInt64))
            if not self._log_is_numbered:
                # The log's rows are in order, and a transaction starts where its number is first found.
                rows_of_transaction = np.bincount(self.log.transaction_numbers)
                starts = np.cumsum(rows_of_transaction) - rows_of_transaction
                ranks = pl.int_range(1, pl.len() + 1) - starts[self.log.transaction_numbers]
                logged = logged.with_columns(attempt=pl.when(~GAVE_UP).then(ranks.cast(pl.Float64)))
        return _of_kind(logged, kind)

    def _joined(self, logged: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
        """Return the attempts of the log and of the tables, joined by their ids."""
        assert self.log is not None and self.log.attempts is not None and self.log.attempts.place is not None
        cut_at = self.policy.max_attempts if self.log.ledger["later_attempt"] else None
        return joined_attempts(logged, listed, LogOrder(self._log_is_numbered, cut_at, self.log.attempts.place))

    def _expecting_scores(self, logged: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
        """Return the log without the passed attempts of people who have no reference, and so could get no score."""
        with_scores = listed.select(pl.col("subject").unique())
        without_reference = never_enrolled(self.enrolments).join(with_scores, on="subject", how="anti")
        if without_reference.is_empty():
            return logged
        has_no_reference = pl.col("subject").is_in(without_reference["subject"].implode())
        return logged.filter(~(has_no_reference & pl.col("outcome").is_null()))

    @staticmethod
    def _as_ended(logged: pl.DataFrame) -> pl.DataFrame:
        """Return the attempts of a log of results. One that passed some stages and has no result gave no score."""
        return logged.with_columns(pl.col("outcome").fill_null(Outcome.NO_SCORE.value))


def _of_kind(frame: pl.DataFrame, kind: int) -> pl.DataFrame:
    """Return the rows of one kind, without a copy if all are."""
    is_of_kind = frame["kind"] == kind
    return frame if is_of_kind.all() else frame.filter(is_of_kind)


def gather_attempts(
    study: Study, system: str, inputs: SystemInputs, trials: "CountedTrials | None"
) -> GatheredAttempts:
    """Return a system's attempts in frames that share their levels. `trials` are its counted 1:1 trials, if any."""
    log = inputs.log
    rule = trials.first_pass.rule if trials is not None and trials.has_scores else None
    logged_parts = []
    if log is not None and log.attempts is not None:
        logged_parts.append(judged(log.attempts, rule))
    listed_parts, reading = read_listed(study, system, inputs, trials)

    enrolments = pl.DataFrame(schema={"subject": pl.Int32, "failed": pl.Boolean})
    enrolment_conditions = {}
    if log is not None:
        is_enrolment = (log.transactions["stage"] == STAGES.index("enrol")) & log.transactions["failed"].is_not_null()
        rows = np.flatnonzero(is_enrolment.to_numpy())
        enrolments = log.transactions.select(pl.col("subject").cast(pl.Int32), "failed")[rows]
        enrolment_conditions = {name: levels.take(rows) for name, levels in log.conditions.items()}

    all_conditions = [enrolment_conditions, *(part.conditions for part in (*logged_parts, *listed_parts))]
    levels = SharedLevels.of(all_conditions, leave_out=SPECIES)
    logged = levels.frame(logged_parts)
    if log is not None and not log.has_transaction_ids:
        logged = logged.with_columns(transaction=pl.lit(None, pl.UInt64))
    enrolments = levels.with_conditions(enrolments, enrolment_conditions)
    listed = levels.frame(listed_parts)
    return GatheredAttempts(study, system, log, logged, listed, enrolments, levels, reading, rule is not None)
