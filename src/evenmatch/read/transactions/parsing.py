"""Opening a log and parsing every row of it, after which its cells are no longer needed.

`cells.py` holds the cells, `claims.py` says whose each row is, `words.py` what its words mean, and `rows.py` checks it.

- `spec` is the log's section of the user's plan. `columns` maps a setting there, such as "outcome", to the log's column
  for it, for the columns that the log has.
- A *condition* is a circumstance of capture, such as the device, and its *levels* are the values that it takes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.errors import InputError
from evenmatch.plan.files import Transactions
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.container import Place
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.columns import Side
from evenmatch.read.people.corrections import read_corrections
from evenmatch.read.people.finder import SubjectFinder
from evenmatch.read.people.ids import transaction_ids
from evenmatch.read.people.naming import Naming, SubjectIdReader
from evenmatch.read.people.population import Population
from evenmatch.read.transactions.cells import TRANSACTION_HASH, HeldColumns, read_cells
from evenmatch.read.transactions.claims import Claims, check_claims, find_attack_labels, read_claims
from evenmatch.read.transactions.columns import (
    check_outcomes_are_read,
    find_claimed_column,
    find_columns,
    unread_column_notes,
)
from evenmatch.read.transactions.repeats import find_repeats, listed_columns
from evenmatch.read.transactions.rows import LogCells, check_scores, complete_outcomes, read_rows, read_times
from evenmatch.read.transactions.times import Clock
from evenmatch.read.transactions.transactions import GroupedRows, group_rows
from evenmatch.read.transactions.trials import RowScores, read_scores
from evenmatch.read.transactions.words import BLANK, VERIFY, read_exceptions, read_meanings, rows_by_exception
from evenmatch.read.trials.condition_locations import DATE
from evenmatch.read.trials.conditions import ConditionEdges, ConditionReader, IdentifiedRows
from evenmatch.read.trials.corrected import with_corrections
from evenmatch.read.trials.excluded_rows import (
    method_columns,
    other_methods_question,
    rows_of_other_methods,
    show_no_comparison,
    without_excluded_rows,
)
from evenmatch.read.trials.labels import KindLabels
from evenmatch.read.trials.levels import date_order_of, named_levels
from evenmatch.read.trials.model import ATTACK, MATED, PERIOD, Levels
from evenmatch.read.trials.repeats.check import CheckedTable
from evenmatch.read.trials.repeats.listings import conditions_and_times
from evenmatch.read.trials.repeats.once import REPEATED, repeats_note
from evenmatch.read.trials.species import SpeciesColumns
from evenmatch.read.trials.system_labels import SystemLabels
from evenmatch.read.views import AnyTable

_LARGEST_RANK = 2**31


@dataclass(frozen=True)
class ParsedLog:
    """A log's rows, parsed and grouped. Unless it says otherwise, each array has an entry for every row."""

    grouped: GroupedRows
    subjects: Ints
    genuine: Ints | slice
    """Selects the rows that are neither an impostor's nor an attack."""
    is_verify_row: Bools
    ids: pl.Series | None
    """The transaction ids, if the log has them and the system has a table that may share them. They are large."""
    scores: RowScores
    species: Levels | None
    conditions: Mapping[str, Levels]
    quality: Floats | None
    """Under [discard], if the log has that column."""
    subject_conditions: frozenset[str]
    """The conditions that come from the subject table."""
    baseline: frozenset[str] | None
    exception_rows: Mapping[str, Ints]
    """For each kind of exception, its positions among the genuine rows."""
    ledger: Mapping[str, int]
    notes: tuple[str, ...]
    place: Place


def parse_log(plan: Plan, system: str, inputs: Inputs, population: Population, edges: ConditionEdges) -> ParsedLog:
    """Return a system's log, parsed. `edges` are the bins of continuous conditions that another input has set."""
    spec, table = open_log(plan, system, inputs)
    section = ("systems", system, "transactions")
    columns = find_columns(spec, table)
    check_outcomes_are_read(spec, table, columns, section)
    condition_reader = ConditionReader.find(plan, inputs, population, table, sample_columns={}, probe_only=True)
    # A column `session` may number the transactions, and the times at which attempts start give their dates anyway.
    taken = [columns[key] for key in ("transaction", "start", "end") if key in columns]
    condition_reader = condition_reader.without_occasions_in(taken)
    attack_labels = find_attack_labels(spec, table, used=list(columns.values()))
    label_columns = attack_labels.columns
    species_columns = system_labels = None
    if attack_labels.columns:
        species_columns = SpeciesColumns.find(plan, table, spec.attack_type, attack_labels.attack_type_columns)
        label_columns += species_columns.columns if species_columns else []
    if attack_labels.columns or "score" in columns or "reference_subject" in columns:  # The log may hold trials.
        system_labels = SystemLabels.find(plan, system, population, table)
    if system_labels and system_labels.column:
        label_columns.append(system_labels.column)

    listed = listed_columns(columns, *conditions_and_times(table, condition_reader), label_columns)
    methods = [column for column in method_columns(spec, table) if column not in label_columns]
    batch = _read_whole(table, columns, condition_reader, [*label_columns, *methods], listed.times)
    batch, claims = _rows_of_known_people(plan, inputs, population, spec, batch, columns, attack_labels)
    if len(batch) == 0:
        raise InputError(f"{table.name}: none of its subjects is in the subject table. Check {table.key}.subject.")
    checked = CheckedTable(section, spec.repeats, population.ids)
    is_repeat = find_repeats(checked, batch, claims, listed, columns)
    if is_repeat.any():
        inputs.note(repeats_note(table.key, int(is_repeat.sum())))
        batch, claims = _rows_where(batch, claims, ~is_repeat, REPEATED)
    log = LogCells(spec, batch, columns, Clock(spec, section, batch, date_order_of(plan)))
    conditions, baseline = condition_reader.with_edges(edges).levels_of_whole(batch, claims.subject)
    meanings = read_meanings(spec, batch, columns)
    times = read_times(log, meanings.stage)
    if DATE not in conditions:  # The log has no column of dates.
        conditions = conditions | _days_from_start_times(log)
    exceptions = read_exceptions(spec, batch, columns.get("exception"))
    id_hashes = batch.raw(TRANSACTION_HASH) if "transaction" in columns else None
    is_verify_row = meanings.stage == VERIFY
    scores = read_scores(plan, system, log, claims, is_verify_row, system_labels)
    complete_outcomes(log, meanings, exceptions, id_hashes, scores.scores, scores.thresholds)
    is_own_attempt = is_verify_row & (meanings.outcome != BLANK) & (claims.kind == MATED)
    _check_methods(log, methods, np.flatnonzero(is_own_attempt), scores.scores, meanings.outcome)
    if scores.scores is not None:
        check_scores(log, meanings, scores.scores)

    rows = read_rows(log, claims, meanings, times, id_hashes)
    claims.kind[rows["row"].to_numpy()] = rows["kind"].to_numpy()  # A row may have taken its transaction's kind.
    check_claims(spec, batch, attack_labels, rows)
    has_exception = (exceptions.codes >= 0) | (meanings.opt_outs.codes >= 0)
    if not (rows["timed"].any() or (rows["outcome"] != BLANK).any() or has_exception.any()):
        raise InputError(f"{table.name}: no row has an outcome, a duration or an exception. Check {table.key}.")
    grouped = group_rows(log, rows, times, _rank_by_conditions(conditions, len(batch)), conditions.get(PERIOD))

    # An attempt past the last one allowed that records an exception still counts as a used row.
    unused_late_rows = int((~has_exception[grouped.late_rows]).sum())
    genuine = slice(None) if (claims.kind == MATED).all() else np.flatnonzero(claims.kind == MATED)
    needs_ids = "transaction" in columns and plan.systems[system].trial_tables
    return ParsedLog(
        grouped=grouped,
        subjects=claims.subject,
        genuine=genuine,
        is_verify_row=is_verify_row,
        ids=transaction_ids(batch, columns["transaction"]) if needs_ids else None,
        scores=scores,
        species=species_columns.levels(batch, claims.kind == ATTACK) if species_columns else None,
        conditions=conditions,
        quality=condition_reader.quality_of(IdentifiedRows(batch, claims.subject, claims.subject)),
        subject_conditions=condition_reader.subject_conditions,
        baseline=baseline,
        exception_rows=rows_by_exception(exceptions.take(genuine), meanings.opt_outs.take(genuine)),
        ledger={"used": len(batch) - unused_late_rows, **batch.set_aside, "later_attempt": unused_late_rows},
        notes=(*grouped.notes, *unread_column_notes(spec, table, columns)),
        place=batch.place,
    )


def open_log(plan: Plan, system: str, inputs: Inputs) -> tuple[Transactions, AnyTable]:
    """Return a system's [transactions] section and the table that it names, with any corrections made."""
    spec = plan.systems[system].transactions
    assert spec is not None
    table = without_excluded_rows(inputs.table(spec, f"systems.{system}.transactions"), spec.exclude_where)
    if read_corrections(plan, inputs) is None:
        return spec, table
    namings: dict[Side, Naming] = {"probe": Naming(table.column(spec.subject, "subject"))}
    claimed_column = find_claimed_column(spec, table)
    if claimed_column is not None:
        namings["reference"] = Naming(claimed_column)
    labels = find_attack_labels(spec, table, used=list(find_columns(spec, table).values()))
    return spec, with_corrections(plan, inputs, table, namings, sample_columns={}, labels=labels)


def _check_methods(
    log: LogCells, columns: Sequence[str], attempts: Ints, scores: Floats | None, outcomes: Ints
) -> None:
    """Raise a `Question` if one of the columns shows that some of the `attempts` are not biometric."""
    for column in columns:
        batch = log.batch.take(attempts)
        rows = rows_of_other_methods(log.spec, batch, column)
        for positions in rows.values():
            in_log = attempts[positions]
            if show_no_comparison(None if scores is None else scores[in_log], outcomes[in_log]):
                raise other_methods_question(log.spec, log.clock.section, batch, column, rows)


def _read_whole(
    table: AnyTable,
    columns: Mapping[str, str],
    condition_reader: ConditionReader,
    label_columns: Sequence[str],
    other_times: Sequence[str],
) -> Batch:
    """Return all the rows of the columns that are needed, each held in the way that suits its cells."""

    def columns_of(*keys: str) -> list[str]:
        return [columns[key] for key in keys if key in columns]

    words = [*columns_of("subject", "reference_subject", "reference", "stage", "outcome", "exception"), *label_columns]
    numbers = columns_of("score", "duration", "attempt")
    times = columns_of("start", "end")
    for variable in condition_reader.sample_variables:
        words += variable.columns  # Their groups are looked up by the cells as they were written.
    for condition in condition_reader.read_columns:
        if condition.location.table != "rows":
            continue
        if condition.spec.continuous:
            numbers.append(condition.location.first_column)
        elif condition.name in (DATE, PERIOD):
            times.append(condition.location.first_column)
        else:
            words.append(condition.location.first_column)
    others = [*columns_of("transaction"), *other_times]
    return read_cells(table, HeldColumns(words, numbers, times, others, columns.get("transaction")))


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
    return (batch, claims) if known.all() else _rows_where(batch, claims, known, "unknown_subject")


def _rows_where(batch: Batch, claims: Claims, keep: Bools, reason: str) -> tuple[Batch, Claims]:
    """Return the rows to keep and whose they are. The others are set aside under `reason`."""
    kept = Claims(claims.subject[keep], claims.reference[keep], claims.kind[keep], claims.names_reference[keep])
    return batch.where(keep, reason), kept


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
