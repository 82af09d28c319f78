"""Reading a transaction log: enrolments and attempts to be verified, with their outcomes, scores and durations.

A row of the log is of one *stage*. A `verify` row is a whole attempt to be verified, and a row of `acquire` or
`liveness` is one step of such an attempt. A row may also record an *exception*, which is anything that needed special
handling. The log is held in memory whole (`cells.py`). `claims.py` says whose each row is, `words.py` what it means,
and `transactions.py` which attempts and transactions the rows make.

- `spec` is the log's section of the user's plan. Throughout, `columns` maps a setting there (a *plan key*), such as
  "outcome", to the log's column for it, for the columns that the log has.
- A *subject number* is a person's position in `Population.ids`, the sorted ids of everyone in the study.
- A *condition* is a circumstance of capture, such as the device, and its *levels* are the values that it takes.
- A *genuine* row is neither an impostor's attempt nor a presentation attack.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.catalogue.outcomes import CoveredStage, Outcome
from evenmatch.errors import InputError
from evenmatch.plan.files import Transactions
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.table import InputTable
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.finder import SubjectFinder
from evenmatch.read.people.naming import Naming, SubjectIdReader
from evenmatch.read.people.population import Population
from evenmatch.read.transactions.cells import read_cells, transaction_ids
from evenmatch.read.transactions.claims import Claims, PeopleOfLog, check_claims, find_attack_labels, read_claims
from evenmatch.read.transactions.columns import find_columns, unread_column_notes
from evenmatch.read.transactions.roll_up import RollUpRule
from evenmatch.read.transactions.rows import LogCells, check_scores, complete_outcomes, read_rows, read_times
from evenmatch.read.transactions.times import Clock
from evenmatch.read.transactions.transactions import GroupedRows, group_rows
from evenmatch.read.transactions.trials import RowScores, read_scores, trials_of
from evenmatch.read.transactions.words import BLANK, VERIFY, read_exceptions, read_meanings, rows_by_exception
from evenmatch.read.trials.attempts import Attempts
from evenmatch.read.trials.conditions import DATE, ConditionEdges, ConditionReader
from evenmatch.read.trials.facts import condition_facts
from evenmatch.read.trials.labels import KindLabels
from evenmatch.read.trials.levels import date_order_of, named_levels
from evenmatch.read.trials.model import ATTACK, MATED, PERIOD, Levels, Trials
from evenmatch.read.trials.sides import SidedTable
from evenmatch.read.trials.species import SpeciesColumns
from evenmatch.read.trials.system_labels import SystemLabels

STAGES = ("enrol", "acquire", "liveness")
"""The stages that have a failure rate of their own."""

_LARGEST_RANK = 2**31


@dataclass(frozen=True)
class Log:
    """A system's transaction log, as the analyses use it. Only `attempts` and `trials` hold any but genuine rows."""

    transactions: pl.DataFrame
    """A row for each transaction of enrolment or acquisition, and for each liveness check: `subject`, `stage` (a
    position in `STAGES`), `failed` and `seconds`. The last two may be null. `verify` rows give these too."""
    present: Bools
    """For each subject number, whether that person has a row in the log."""
    facts: pl.DataFrame
    """The conditions under which each person was seen, as distinct rows of `subject`, `fact` (the condition's name) and
    `value` (its level)."""
    ledger: Mapping[str, int]
    """How many rows were "used", and how many were left out for each reason."""
    notes: tuple[str, ...]
    conditions: Mapping[str, Levels]
    """The levels of each row of `transactions`. A transaction of several attempts has those of its first."""
    baseline: frozenset[str] | None
    """If the plan has a [monitor] section: the names of the first periods, with which later ones are compared."""
    row_subjects: Ints
    """The subject number of each row of the log. Exceptions are counted in these rows, and not in transactions."""
    row_conditions: Mapping[str, Levels]
    """The levels of each row of the log."""
    exception_rows: Mapping[str, Ints]
    """For each kind of exception, the rows of the log that have it. An outcome that is an opt-out counts as one."""
    attempts: Attempts | None
    """The attempts to be verified, up to `max_attempts`, sorted by transaction and then in their order. One that was
    compared with several references has a row for each. None if the log tells of no such attempt."""
    transaction_numbers: Ints
    """For each of `attempts`, its transaction, numbered from 0."""
    has_transaction_ids: bool
    """Whether the transaction ids in `attempts` are the log's own, which another input may share."""
    roll_up: RollUpRule | None
    """The plan's rule, or the default for this log."""
    stages: frozenset[CoveredStage]
    """The stages of which the log has outcomes."""
    trials: Trials | None
    """Those of `attempts` that are 1:1 trials too, if any."""
    trial_rows: Ints
    """The position of each of `trials` among `attempts`."""


def open_log_table(plan: Plan, system: str, inputs: Inputs) -> SidedTable:
    """Return a system's log, unread, together with the column that identifies the person of each row."""
    spec, table = _open_log(plan, system, inputs)
    naming = Naming(table.column(spec.subject, "subject"))
    reference_column = table.find(spec.reference_subject) if spec.reference_subject else None
    if reference_column is None:
        return SidedTable.of_one_person(table, naming)
    labels = find_attack_labels(spec, table, used=[naming.column, reference_column])
    return SidedTable.of_one_person(PeopleOfLog(table, naming.column, reference_column, labels), naming)


def read_log(
    plan: Plan, system: str, inputs: Inputs, population: Population, edges: ConditionEdges | None = None
) -> Log:
    """Return a system's transactions, attempts, trials and exceptions.

    `edges` are the bins of continuous conditions that another input of the system has set.
    """
    spec, table = _open_log(plan, system, inputs)
    columns = find_columns(spec, table)
    attack_labels = find_attack_labels(spec, table, used=list(columns.values()))
    condition_reader = ConditionReader.find(plan, inputs, population, table, sample_columns={}, probe_only=True)
    may_have_trials = "score" in columns or "reference_subject" in columns or bool(attack_labels.columns)
    system_labels = SystemLabels.find(plan, system, population, table) if may_have_trials else None
    label_columns = attack_labels.columns
    species_columns = None
    if label_columns:
        species_columns = SpeciesColumns.find(plan, table, spec.attack_type, attack_labels.attack_type_columns)
        label_columns += species_columns.columns if species_columns else []
    if system_labels and system_labels.column:
        label_columns.append(system_labels.column)
    batch = _read_whole(table, columns, condition_reader, label_columns)
    batch, claims = _rows_of_known_people(plan, inputs, population, spec, batch, columns, attack_labels)
    if len(batch) == 0:
        raise InputError(f"{table.name}: none of its subjects is in the subject table. Check {table.key}.subject.")

    log = LogCells(spec, batch, columns, Clock(spec, batch, date_order_of(plan)))
    conditions, baseline = condition_reader.with_edges(edges or {}).levels_of_whole(batch, claims.subject)
    meanings = read_meanings(spec, batch, columns)
    times = read_times(log, meanings.stage)
    if DATE not in conditions:  # The log has no column of dates.
        conditions = conditions | _days_from_start_times(log)
    exceptions = read_exceptions(spec, batch, columns.get("exception"))
    ids = transaction_ids(batch, columns["transaction"]) if "transaction" in columns else None
    is_verify_row = meanings.stage == VERIFY
    scores = read_scores(plan, system, log, claims, is_verify_row, system_labels)
    complete_outcomes(log, meanings, exceptions, ids, scores.scores, scores.thresholds)
    if scores.scores is not None:
        check_scores(log, meanings, scores.scores)

    rows = read_rows(log, claims, meanings, times, ids)
    claims.kind[rows["row"].to_numpy()] = rows["kind"].to_numpy()  # A row may have taken its transaction's kind.
    check_claims(spec, batch, attack_labels, rows)
    has_exception = (exceptions.codes >= 0) | (meanings.opt_outs.codes >= 0)
    if not (rows["timed"].any() or (rows["outcome"] != BLANK).any() or has_exception.any()):
        raise InputError(f"{table.name}: no row has an outcome, a duration or an exception. Check {table.key}.")
    grouped = group_rows(log, rows, times, _rank_by_conditions(conditions, len(batch)))
    del rows
    attempts = _as_attempts(grouped, ids, conditions, scores, batch)
    trials, trial_rows = None, np.empty(0, np.intp)
    if attempts is not None:
        species = species_columns.levels(batch, claims.kind == ATTACK) if species_columns else None
        trials, trial_rows = trials_of(attempts, is_verify_row, species, plan.systems[system].has_scores)

    # An attempt past the last one allowed that records an exception still counts as a used row.
    unused_late_rows = int((~has_exception[grouped.late_rows]).sum())
    genuine = slice(None) if (claims.kind == MATED).all() else np.flatnonzero(claims.kind == MATED)
    subjects = claims.subject[genuine]
    row_conditions = {name: levels.take(genuine) for name, levels in conditions.items()}
    first_rows = grouped.transactions["row"].to_numpy()
    return Log(
        transactions=grouped.transactions.select("subject", "stage", "failed", "seconds"),
        present=np.bincount(subjects, minlength=len(population)) > 0,
        facts=condition_facts(subjects, row_conditions, condition_reader.subject_conditions),
        ledger={"used": len(batch) - unused_late_rows, **batch.set_aside, "later_attempt": unused_late_rows},
        notes=(*grouped.notes, *unread_column_notes(table, columns)),
        conditions={name: levels.take(first_rows) for name, levels in conditions.items()},
        baseline=baseline,
        row_subjects=subjects,
        row_conditions=row_conditions,
        exception_rows=rows_by_exception(exceptions.take(genuine), meanings.opt_outs.take(genuine)),
        attempts=attempts,
        transaction_numbers=grouped.attempts["number"].to_numpy(),
        has_transaction_ids=not grouped.made_up_ids and grouped.attempts["id"].count() > 0,
        roll_up=grouped.rule,
        stages=grouped.stages,
        trials=trials,
        trial_rows=trial_rows,
    )


def _open_log(plan: Plan, system: str, inputs: Inputs) -> tuple[Transactions, InputTable]:
    """Return a system's [transactions] section and the table that it names."""
    spec = plan.systems[system].transactions
    assert spec is not None
    return spec, inputs.table(spec, f"systems.{system}.transactions")


def _read_whole(
    table: InputTable, columns: Mapping[str, str], condition_reader: ConditionReader, label_columns: Sequence[str]
) -> Batch:
    """Return all the rows of the columns that are needed, each held in the way that suits its cells."""

    def columns_of(*keys: str) -> list[str]:
        return [columns[key] for key in keys if key in columns]

    words = [*columns_of("subject", "reference_subject", "reference", "stage", "outcome", "exception"), *label_columns]
    numbers = columns_of("score", "duration", "attempt")
    times = columns_of("start", "end")
    for condition in condition_reader.located:
        if condition.location.table != "rows":
            continue
        if condition.spec.continuous:
            numbers.append(condition.location.first_column)
        elif condition.name in (DATE, PERIOD):
            times.append(condition.location.first_column)
        else:
            words.append(condition.location.first_column)
    return read_cells(table, words, numbers, times, others=columns_of("transaction"))


def _rows_of_known_people(
    plan: Plan,
    inputs: Inputs,
    population: Population,
    spec: Transactions,
    batch: Batch,
    columns: Mapping[str, str],
    attack_labels: KindLabels,
) -> tuple[Batch, Claims]:
    """Return the rows and whose they are, without those of people whom the plan excludes as unknown."""

    def numbers_of(cells: Batch, column: str) -> Ints:
        id_reader = SubjectIdReader(plan, inputs, batch.key, Naming(column))
        return SubjectFinder(id_reader, inputs, population, spec.unknown_subjects).numbers(cells)

    claims = read_claims(batch, columns, attack_labels, numbers_of)
    known = (claims.subject >= 0) & (claims.reference >= 0)
    if known.all():
        return batch, claims
    claims = Claims(claims.subject[known], claims.reference[known], claims.kind[known], claims.names_reference[known])
    return batch.where(known, "unknown_subject"), claims


def _as_attempts(
    grouped: GroupedRows, ids: pl.Series | None, conditions: Mapping[str, Levels], scores: RowScores, batch: Batch
) -> Attempts | None:
    """Return a log's attempts to be verified in the form that all inputs share, or None if it has none.

    `ids`, `conditions` and `scores` have an entry for each row of the log. Only a comparison keeps its score.
    """
    if grouped.attempts.is_empty():
        return None
    rows = grouped.attempts["row"].to_numpy()
    transaction = pl.lit(None, pl.String) if ids is None else pl.lit(ids.gather(rows))
    if grouped.made_up_ids:
        transaction = transaction.fill_null(pl.format("({})", "number"))
    outcome = pl.when(pl.col("outcome") != BLANK).then("outcome").cast(pl.UInt8)
    frame = grouped.attempts.select(
        "subject", "reference", "kind", transaction=transaction, attempt="attempt", outcome=outcome, row="row"
    )
    attempt_scores = None
    if scores.scores is not None:
        attempt_scores = scores.scores[rows]
        attempt_scores[~grouped.attempts["outcome"].is_in([Outcome.MATCH, Outcome.NON_MATCH]).to_numpy()] = np.nan
    return Attempts(
        frame,
        conditions={name: levels.take(rows) for name, levels in conditions.items()},
        scores=attempt_scores,
        labels=None if scores.labels is None else scores.labels[rows],
        place=batch.place,
    )


def _days_from_start_times(log: LogCells) -> dict[str, Levels]:
    """Return the condition `DATE` as the start times give it, or no condition if they hold no readable dates."""
    if "start" not in log.columns:
        return {}
    column = log.columns["start"]
    try:
        days = log.clock.take(np.arange(len(log.batch)), [column]).days(column)
    except InputError:
        # The plan did not ask for dates, so unreadable ones are no error.
        return {}
    if days is None:
        return {}
    return {DATE: named_levels(replace(log.batch, frame=days.to_frame(DATE)), DATE)}


def _rank_by_conditions(conditions: Mapping[str, Levels], row_count: int) -> Ints:
    """Return a number for each row that sorts it by its monitoring period, its date and then its other conditions.

    A transaction takes the conditions of its first attempt. Breaking ties between attempts by this rank makes those
    conditions independent of the order of the log's rows.
    """
    ranks = np.zeros(row_count, np.int64)
    for name in sorted(conditions, key=lambda name: (name == PERIOD, name == DATE, name), reverse=True):
        ranks *= len(conditions[name].labels) + 1
        ranks += conditions[name].codes + 1
        if ranks.max() >= _LARGEST_RANK:
            ranks = np.unique(ranks, return_inverse=True)[1]
    return ranks.astype(np.int32)
