"""Reading a transaction log: enrolments, acquisitions and liveness checks, with their outcomes and durations.

A row of the log is one person's attempt at one of those three *stages*. It may also record an *exception*, which is
anything that needed special handling. The log is held in memory whole, as one `Batch`. `times.py` reads its durations,
and `attempts.py` rolls its attempts up into transactions.

- `spec` is the log's section of the user's plan. Throughout, `columns` maps a setting there (a *plan key*), such as
  "outcome", to the log's column for it, for the columns that the log has.
- A *subject number* is a person's position in `Population.ids`, the sorted ids of everyone in the study.
- A *condition* is a circumstance of capture, such as the device, and its *levels* are the values that it takes.
- `table.find` returns a column's name as the table spells it, or None. `table.column` raises an error in place of None.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.errors import InputError, with_advice
from evenmatch.plan.files import Transactions
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import first_true, quote_cell
from evenmatch.read.formats.table import InputTable
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.finder import SubjectFinder
from evenmatch.read.people.naming import Naming, SubjectIdReader
from evenmatch.read.people.population import Population
from evenmatch.read.transactions.attempts import roll_up
from evenmatch.read.transactions.times import Clock, with_iso_times
from evenmatch.read.trials.conditions import DATE, ConditionReader
from evenmatch.read.trials.facts import condition_facts
from evenmatch.read.trials.levels import date_order_of, named_levels
from evenmatch.read.trials.model import PERIOD, Levels
from evenmatch.read.trials.sides import SidedTable

STAGES = ("enrol", "acquire", "liveness")
MAX_EXCEPTION_KINDS = 50

_STAGE_MEANINGS = (*STAGES, "other")
_OUTCOME_MEANINGS = ("success", "failure")
_WORDS_FOR_MEANING = {
    "enrol": ("enrol", "enroll", "enrolment", "enrollment"),
    "acquire": ("acquire", "acquisition"),
    "liveness": ("liveness", "pad"),
    "other": ("other",),
    "success": ("success", "succeeded", "successful", "ok", "pass", "passed"),
    "failure": ("failure", "failed", "fail", "fte", "fta"),
}
_COLUMN_KEYS = ("subject", "stage", "outcome", "duration", "start", "end", "exception", "transaction", "attempt")


@dataclass(frozen=True)
class Log:
    """A system's transaction log, as the analyses use it."""

    transactions: pl.DataFrame
    """A row for each transaction: `subject`, `stage` (a position in `STAGES`), `failed` and `seconds`. The last two
    may be null."""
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
    """For each kind of exception, the rows of the log that have it."""


def open_log_table(plan: Plan, system: str, inputs: Inputs) -> SidedTable:
    """Return a system's log, unread, together with the column that identifies the person of each row."""
    spec, table = _open_log(plan, system, inputs)
    return SidedTable.of_one_person(table, Naming(table.column(spec.subject, "subject")))


def read_log(plan: Plan, system: str, inputs: Inputs, population: Population) -> Log:
    """Return a system's transactions and exceptions."""
    spec, table = _open_log(plan, system, inputs)
    columns = _find_columns(spec, table)
    condition_reader = ConditionReader.find(plan, inputs, population, table, sample_columns={}, probe_only=True)
    batch = table.whole(list(dict.fromkeys([*columns.values(), *condition_reader.columns])))

    id_reader = SubjectIdReader(plan, inputs, table.key, Naming(columns["subject"]))
    subjects = SubjectFinder(id_reader, inputs, population, spec.unknown_subjects).numbers(batch)
    known = subjects >= 0
    batch, subjects = batch.where(known, "unknown_subject"), subjects[known]
    if len(batch) == 0:
        raise InputError(f"{table.name}: none of its subjects is in the subject table. Check {table.key}.subject.")
    batch = _blank_missing_values(spec, batch, columns)
    conditions, baseline = condition_reader.levels_of_whole(batch, subjects)

    batch = with_iso_times(batch, [columns[key] for key in ("start", "end") if key in columns])
    clock = Clock(spec, batch, date_order_of(plan))
    attempts = _read_attempts(spec, batch, columns, subjects, clock)
    if DATE not in conditions:  # The log has no column of dates.
        conditions = conditions | _days_from_start_times(batch, columns, clock)
    ranks = _rank_by_conditions(conditions, len(batch))
    attempts = attempts.with_columns(rank=ranks[attempts["row"].to_numpy()])
    transactions, late_rows, notes = roll_up(spec, batch, columns, attempts, clock)

    exceptions = _read_exceptions(batch, columns.get("exception"))
    if not (transactions["failed"].count() or transactions["seconds"].count() or exceptions.count()):
        raise InputError(f"{table.name}: no row has an outcome, a duration or an exception. Check {table.key}.")
    exception_kinds = exceptions.drop_nulls().unique().sort()
    # `late_rows` are attempts past the last one allowed. One that records an exception still counts as a used row.
    unused_late_rows = exceptions.gather(late_rows).null_count()
    first_rows = transactions["row"].to_numpy()
    return Log(
        transactions=transactions.drop("row"),
        present=np.bincount(subjects, minlength=len(population)) > 0,
        facts=condition_facts(subjects, conditions, condition_reader.subject_conditions),
        ledger={"used": len(batch) - unused_late_rows, **batch.set_aside, "later_attempt": unused_late_rows},
        notes=(*notes, *_unread_column_notes(table, columns)),
        conditions={name: levels.take(first_rows) for name, levels in conditions.items()},
        baseline=baseline,
        row_subjects=subjects,
        row_conditions=conditions,
        exception_rows={kind: (exceptions == kind).arg_true().to_numpy() for kind in exception_kinds},
    )


def _open_log(plan: Plan, system: str, inputs: Inputs) -> tuple[Transactions, InputTable]:
    """Return a system's [transactions] section and the table that it names."""
    spec = plan.systems[system].transactions
    assert spec is not None
    return spec, inputs.table(spec, f"systems.{system}.transactions")


def _find_columns(spec: Transactions, table: InputTable) -> dict[str, str]:
    """Return the log's columns by their plan keys. Those that the plan names must be there.

    Durations come from a column of their own or from the times of start and end, so the result never has both
    "duration" and "end".
    """
    stated = spec.model_fields_set  # The settings that the user wrote, as opposed to defaults.
    required = {"subject", *stated}
    if "end" in stated:
        required.add("start")
    columns = {}
    for key in _COLUMN_KEYS:
        name = getattr(spec, key)
        column = table.column(name, key) if key in required else table.find(name)
        if column:
            columns[key] = column
    if "end" in stated:
        columns.pop("duration", None)
    if "duration" in columns or "start" not in columns:
        columns.pop("end", None)
    _check_columns(spec, table, columns)
    return columns


def _check_columns(spec: Transactions, table: InputTable, columns: Mapping[str, str]) -> None:
    """Refuse a log that has nothing to measure, or that does not say in exactly one way which stage a row is of."""
    has_results = "outcome" in columns or "duration" in columns or "end" in columns
    # Asking the table for an absent column raises the error that suggests a similar one.
    if not has_results and "exception" not in columns:
        table.column(spec.outcome, "outcome")
    if has_results and spec.only_stage is None and "stage" not in columns:
        try:
            table.column(spec.stage, "stage")
        except InputError as error:
            raise with_advice(error, 'If all rows are of one stage, set only_stage = "enrol" or "acquire".') from None
    if spec.only_stage and "stage" in columns:
        raise InputError(f"{table.name}: it has the column {columns['stage']!r}. Remove {table.key}.only_stage.")


def _unread_column_notes(table: InputTable, columns: Mapping[str, str]) -> Iterator[str]:
    """Yield a note for each unread column that may hold the outcome, duration or exception which the log lacks.

    Such a column has that word in its name, as `final_outcome` does.
    """
    for key in ("outcome", "duration", "exception"):
        if key in columns or (key == "duration" and "end" in columns):
            continue
        for name in table.columns:
            if key in name.casefold() and name not in columns.values():
                yield f"The log's column {name!r} was not read. If it holds the {key}, name it in {table.key}.{key}."


def _blank_missing_values(spec: Transactions, batch: Batch, columns: Mapping[str, str]) -> Batch:
    """Return the log with the words in `spec.missing` made blank among its outcomes, times and exceptions.

    An outcome is kept if `spec.values` gives its word a meaning.
    """
    missing = {word.strip().lower() for word in spec.missing}
    if not missing:
        return batch
    explained = {word.strip().lower() for word in spec.values}
    for key in ("outcome", "duration", "start", "end", "exception"):
        if key not in columns:
            continue
        column = columns[key]
        words = missing - explained if key == "outcome" else missing
        is_missing = batch.text(column).str.to_lowercase().is_in(list(words))
        blanked = pl.when(~is_missing).then(batch.frame[column]).alias(column)
        batch = replace(batch, frame=batch.frame.with_columns(blanked))
    return batch


def _read_meanings(spec: Transactions, batch: Batch, column: str | None, meanings: tuple[str, ...]) -> Ints:
    """Return what each cell of a column means, as a position in `meanings`. It is -1 for a blank, or with no column.

    The plan's `values` give the meaning of words beyond the usual ones. Any other word is an error.
    """
    if column is None:
        return np.full(len(batch), -1)
    position_of_word = {}
    for position, meaning in enumerate(meanings):
        position_of_word.update(dict.fromkeys(_WORDS_FOR_MEANING[meaning], position))
    for word, meaning in spec.values.items():
        if meaning in meanings:
            position_of_word[word.strip().lower()] = meanings.index(meaning)
    example = f'{{ "WORD" = "{meanings[1]}" }}'
    expected = f"{' or '.join(meanings)}. Say what it means in {batch.key}.values, as in {example}"
    return batch.choice(column, position_of_word, expected)


def _read_attempts(
    spec: Transactions, batch: Batch, columns: Mapping[str, str], subjects: Ints, clock: Clock
) -> pl.DataFrame:
    """Return a frame of the attempts, with `row`, `subject`, `stage`, `start`, `end`, `failed` and `seconds`.

    `row` is a position in `batch`, and `stage` a position in `STAGES`. Rows whose stage is "other" or blank are left
    out, but a blank stage beside an outcome or a duration is an error. In a log without times of start and end, each
    attempt starts at 0 and ends at its duration.
    """
    if spec.only_stage:
        stage: Ints = np.full(len(batch), STAGES.index(spec.only_stage))
    else:
        stage = _read_meanings(spec, batch, columns.get("stage"), _STAGE_MEANINGS)
    rows = np.flatnonzero(stage != _STAGE_MEANINGS.index("other"))
    batch, clock = batch.take(rows), clock.take(rows)
    outcome = _read_meanings(spec, batch, columns.get("outcome"), _OUTCOME_MEANINGS)
    start: Floats = np.zeros(len(batch))
    end: Floats = np.full(len(batch), np.nan)
    if "duration" in columns:
        end = clock.durations(columns["duration"])
    elif "end" in columns:
        start, end = clock.spans(columns["start"], columns["end"])

    attempts = pl.DataFrame(
        {"row": rows, "subject": subjects[rows], "stage": stage[rows], "outcome": outcome, "start": start, "end": end},
        nan_to_null=True,
    )
    attempts = attempts.with_columns(
        failed=pl.when(pl.col("outcome") >= 0).then(pl.col("outcome") == _OUTCOME_MEANINGS.index("failure")),
        seconds=pl.col("end") - pl.col("start"),
    )
    has_result = attempts["failed"].is_not_null() | attempts["seconds"].is_not_null()
    row = first_true(has_result & (attempts["stage"] < 0))
    if row is not None:
        raise batch.error(
            row,
            f"this row has an outcome or a duration, and column {columns['stage']!r} is blank. "
            "Write enrol, acquire, liveness or other.",
        )
    return attempts.filter(pl.col("stage") >= 0).drop("outcome")


def _read_exceptions(batch: Batch, column: str | None) -> pl.Series:
    """Return each row's kind of exception, or null. Spellings that differ only in case become the commonest."""
    if column is None:
        return pl.repeat(None, len(batch), dtype=pl.String, eager=True)
    text = batch.text(column).alias("kind")
    spellings = text.drop_nulls().value_counts().sort("count", "kind", descending=[True, False])["kind"]
    kinds = spellings.filter(spellings.str.to_lowercase().is_first_distinct())
    if len(kinds) > MAX_EXCEPTION_KINDS:
        rarest = kinds[-1]
        raise batch.error(
            first_true(text == rarest) or 0,
            f"column {column!r} holds {len(kinds):,} kinds of exception, such as {quote_cell(rarest)}, which "
            f"passes the limit of {MAX_EXCEPTION_KINDS}. Give a few short codes in place of free text.",
        )
    return text.str.to_lowercase().replace(kinds.str.to_lowercase(), kinds)


def _days_from_start_times(batch: Batch, columns: Mapping[str, str], clock: Clock) -> dict[str, Levels]:
    """Return the condition `DATE` as the start times give it, or no condition if they hold no readable dates."""
    if "start" not in columns:
        return {}
    try:
        days = clock.days(columns["start"])
    except InputError:
        # The plan did not ask for dates, so unreadable ones are no error.
        return {}
    if days is None:
        return {}
    return {DATE: named_levels(replace(batch, frame=days.to_frame(DATE)), DATE)}


def _rank_by_conditions(conditions: Mapping[str, Levels], row_count: int) -> Ints:
    """Return each row's rank by its monitoring period, its date and then its other conditions.

    A transaction takes the conditions of its first attempt. Breaking ties between attempts by this rank makes those
    conditions independent of the order of the log's rows. Without conditions, the rank is the row's position.
    """
    if not conditions:
        return np.arange(row_count)
    # `lexsort` sorts by its last key first.
    names = sorted(conditions, key=lambda name: (name == PERIOD, name == DATE, name))
    return np.argsort(np.lexsort([conditions[name].codes for name in names]))
