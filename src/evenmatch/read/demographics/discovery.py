"""Finding the people that the inputs name, with the demographics and dates on their rows.

This takes the place of a subject table where the user's plan has none. Every table of comparisons, searches, vectors or
transactions is read once, and only its distinct rows of person and demographics are kept.

- The plan's *variables* are the demographic attributes, such as sex. A column or a table *describes* people if it gives
  a variable's values.
- A *side* is the probe or the reference of a comparison. A `SidedTable` is an input table together with its `namings`,
  which say in which column and how each side identifies its people. A side without a naming *names nobody*.
- If just one side names nobody, its samples that have no mated trial get made-up subject ids that start with `UNNAMED`.
  Those are the *unnamed people*.
- If neither side names anybody, the study is *anonymous*, and each combination of groups stands in for a person.
- The *sample table* is the plan's optional [samples] table, which says whose each sample is.
- If the plan has a [monitor] section, rates are followed over *periods* such as months, and the first few periods are
  the *baseline*.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from evenmatch._arrays import Ints
from evenmatch.errors import InputError, suggestion
from evenmatch.plan.model import Plan
from evenmatch.questions import Answer, Question
from evenmatch.read.demographics.id_spellings import check_id_spellings
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import quote_cell
from evenmatch.read.inputs import Inputs
from evenmatch.read.limits import MAX_WHOLE_ROWS
from evenmatch.read.people.columns import SIDES, Side, side_column
from evenmatch.read.people.corrections import read_corrections
from evenmatch.read.people.ids import PRECEDENCE
from evenmatch.read.people.sample_table import open_sample_table, read_sample_columns, read_sample_owners
from evenmatch.read.searches.sources import open_search_table, other_subject_ids
from evenmatch.read.trials.facts import copied_text
from evenmatch.read.trials.labels import UNLABELLED
from evenmatch.read.trials.levels import date_order_of, period_names, read_timestamps
from evenmatch.read.trials.model import ATTACK, NON_MATED
from evenmatch.read.trials.sides import (
    EVERYONE,
    SidedTable,
    demographic_columns,
    group_combination_ids,
    open_trial_tables,
    suggestible_columns,
    variable_columns,
)
from evenmatch.read.trials.unnamed import UNNAMED, id_readers_by_side, link_unnamed_side

# The parentheses keep these columns apart from the user's.
SUBJECT = "(subject)"
_DATE = "(date)"
_TABLE = "(table)"
_PRECEDENCE = "(precedence)"

_MIN_ROWS_TO_COMPACT = 100_000
"""Repeats are not dropped until more than this many rows have gathered."""
_FEWEST_PAIRS_WITHIN_GROUPS = 20

ColumnsBySide = Mapping[Side, Mapping[str, str]]
"""For each side of a table, the columns that describe its people, such as {"probe": {"sex": "probe_sex"}, ...}. The
inner keys are the plan's names for the columns, and the values are the table's."""


@dataclass(frozen=True)
class DiscoveredPeople:
    """What the rows of the inputs say about people."""

    rows: Batch
    """The distinct rows of `SUBJECT` and the variables' columns."""
    dates: pl.Series | None
    """The earliest date on which each of `rows` occurred, or the latest if `subjects.rule` is "last" and the plan has
    no [monitor]. None if no row has a date."""
    anonymous: bool
    """Whether the trials name nobody."""
    baseline_ids: pl.Series | None
    """Under [monitor], the ids of those who have a row in the baseline periods."""
    precedence: Ints | None
    """As in `PersonRecords`, for each of `rows`."""


def tables_of_people(plan: Plan, inputs: Inputs) -> list[SidedTable]:
    """Return every table of the plan whose rows are people's comparisons, searches, vectors or transactions."""
    tables = []
    for name, system in plan.systems.items():
        tables += [table.sided for table in open_trial_tables(plan, name, inputs)]
        if system.identification:
            search_table = open_search_table(plan, name, inputs)
            if search_table is not None:
                tables.append(search_table)
        if system.embeddings:
            from evenmatch.read.embeddings.samples import open_vector_table  # Only this kind of input needs it.

            tables.append(open_vector_table(plan, name, inputs))
        if system.transactions:
            from evenmatch.read.transactions.log import open_log_table  # Only this kind of input needs it.

            tables.append(open_log_table(plan, name, inputs))
    return tables


def unnamed_people_ids(plan: Plan, inputs: Inputs) -> list[pl.Series]:
    """Return the made-up ids of the people on a side that names nobody, whom no subject table can list."""
    ids = []
    for name in plan.systems:
        for table in open_trial_tables(plan, name, inputs):
            if table.sided.unnamed_side:
                subjects = link_unnamed_side(plan, inputs, table.sided).subjects
                ids.append(subjects.filter(subjects.str.starts_with(UNNAMED)))
    return ids


def discover_people(plan: Plan, inputs: Inputs) -> DiscoveredPeople:
    """Return the people that the plan's inputs name, with their values of the plan's variables."""
    tables = tables_of_people(plan, inputs)
    anonymous = _is_anonymous(plan, tables)
    columns_by_table = _columns_to_read(plan, tables, anonymous)

    gathered = _GatheredPeople(plan, [column for column, _ in variable_columns(plan)])
    for table, columns in zip(tables, columns_by_table, strict=True):
        for frame in _people_in(plan, inputs, table, columns, with_dates=not anonymous):
            gathered.add(table.table.name, frame)
    for name, system in plan.systems.items():
        if system.identification:
            for table_name, ids in other_subject_ids(plan, name, inputs):
                gathered.add(table_name, ids.unique().to_frame(SUBJECT))
    if not anonymous:
        rows = gathered.by_table()
        table_names = pl.Series(gathered.table_names, dtype=pl.String).gather(rows[_TABLE].cast(pl.Int64))
        check_id_spellings(plan, rows[SUBJECT], table_names, rows.drop(SUBJECT, _TABLE, _DATE, _PRECEDENCE))
    people = _blank_disagreeing_unnamed(gathered.across_tables()).sort(pl.all())

    describing = [table for table, columns in zip(tables, columns_by_table, strict=True) if any(columns.values())]
    source_name = ", ".join(table.table.name for table in describing or tables)
    if people.is_empty():
        raise InputError(f"{source_name or 'The inputs'}: no row names a known subject. Check the [samples] table.")
    if not anonymous:
        _check_probe_only_variables(plan, inputs, tables, columns_by_table, people)

    def place(row: int) -> str:
        return source_name if anonymous else f"{source_name}, subject {quote_cell(people[SUBJECT][row])}"

    key = describing[0].table.key if describing else "subjects"
    precedence = None
    if read_corrections(plan, inputs) is not None:
        precedence = people[_PRECEDENCE].cast(pl.Int32).fill_null(0).to_numpy()
    batch = Batch(people.drop(_DATE, _PRECEDENCE), place, key, decimal=declared_decimal_mark(plan))
    dates = people[_DATE] if people[_DATE].count() else None
    return DiscoveredPeople(batch, dates, anonymous, gathered.baseline_ids(), precedence)


def baseline_people(plan: Plan, inputs: Inputs) -> pl.Series | None:
    """Return the ids of those who have a row in the baseline periods, or None if the rows have no dates."""
    gathered = _GatheredPeople(plan, columns=[])
    no_columns: ColumnsBySide = {side: {} for side in SIDES}
    for table in tables_of_people(plan, inputs):
        for frame in _people_in(plan, inputs, table, no_columns, with_dates=True):
            gathered.add(table.table.name, frame)
    return gathered.baseline_ids()


def _is_anonymous(plan: Plan, tables: Sequence[SidedTable]) -> bool:
    """Return whether the trials name nobody. It is an error if some inputs name people and others do not."""
    nameless = [table for table in tables if not table.namings]
    if not nameless:
        return False
    has_1_to_n_system = any(system.searches for system in plan.systems.values())  # Such a system always names people.
    if len(nameless) < len(tables) or has_1_to_n_system:
        raise InputError(
            f"{nameless[0].table.name}: these trials name nobody, and the plan's other inputs do. Give "
            f"{nameless[0].table.key} its subject ids, or a plan of its own."
        )
    return True


def _columns_to_read(plan: Plan, tables: Sequence[SidedTable], anonymous: bool) -> list[ColumnsBySide]:
    """Return the demographic columns to read from each table, in the order of `tables`.

    A system's `comparisons` take precedence, since they have everyone. From any table that is no trial table, a column
    is read only if those lack it.
    """
    available = []
    for table in tables:
        available.append({side: demographic_columns(plan, table, side) for side in SIDES})
    _check_variables_available(plan, tables, available, anonymous)

    in_comparisons: set[str] = set()
    for table, columns in zip(tables, available, strict=True):
        if table.holds_comparisons and table.labels.default_kind == UNLABELLED:
            in_comparisons.update(columns["probe"], columns["reference"])
    to_read: list[ColumnsBySide] = []
    for table, columns in zip(tables, available, strict=True):
        if not table.holds_comparisons:
            for side in SIDES:
                columns[side] = {name: column for name, column in columns[side].items() if name not in in_comparisons}
        to_read.append(columns)
    return to_read


def _check_variables_available(
    plan: Plan, tables: Sequence[SidedTable], available: Sequence[ColumnsBySide], anonymous: bool
) -> None:
    """Refuse a variable whose column is not among those `available` in any table.

    An anonymous study needs the column on both sides of every table, and cannot cut a variable at quantiles.
    """
    columns_of_sides: list[Mapping[str, str]] = []
    for columns in available:
        columns_of_sides += columns.values()
    for column, name in variable_columns(plan):
        present = [column in columns for columns in columns_of_sides]
        enough = all(present) if anonymous else any(present)
        if not enough:
            raise _no_demographics_error(tables, column, name)
        if anonymous and plan.variables[name].quantiles:
            raise InputError(f"variables.{name}: quantiles are of people, and the trials name nobody. Give `bins`.")


def _no_demographics_error(tables: Sequence[SidedTable], column: str, variable: str) -> InputError:
    """Return the error for a variable whose column is in none of the tables."""
    two_sided = [table for table in tables if not table.one_person_per_row]
    if two_sided:
        return InputError(
            f"{two_sided[0].table.name}: there is no subject table, and no columns 'probe_{column}' and "
            f"'reference_{column}' here. Give a subject table, or name the columns in "
            f"variables.{variable}.probe_column and reference_column."
        )
    return InputError(
        f"variables.{variable}: the plan has no [subjects] table to take it from, and the other inputs have no column "
        f"{column!r}. {suggestion(column, suggestible_columns(tables))} Add the table, or name the column in "
        f"variables.{variable}.column."
    )


class _RowDates(NamedTuple):
    """How the rows of a table are dated."""

    column: str
    """The column to read: of dates, or of sample ids that the sample table has dates for."""
    read: Callable[[Batch], pl.Series]
    """Returns the date and time of each row of a batch."""


def _find_dates(plan: Plan, inputs: Inputs, sided: SidedTable, describes_people: bool) -> _RowDates | None:
    """Return how to date a table's rows, or None if the plan names no column of dates or the table has none.

    The column is `monitor.date` or else, if there is no subject table, `subjects.date`. It is looked for in the table
    itself, and then in the sample table, where a row takes its probe's date. If the table `describes_people` and the
    column is that of `subjects.date`, its absence is an error.
    """
    table = sided.table
    # A [subjects] section with an empty path lists nobody, so its `date` is a column of the other inputs.
    subjects_date = plan.subjects.date if plan.subjects and plan.subjects.path == () else None
    monitor_date = plan.monitor.date if plan.monitor else None
    name = monitor_date or subjects_date
    if name is None:
        return None
    order = date_order_of(plan)
    column = side_column(table, "probe", name, in_any_file=True) or table.find_in_any(name)
    if column:
        return _RowDates(column, lambda batch: read_timestamps(batch, column, order))

    sample_column = sided.sample_columns.get("probe")
    if plan.samples and sample_column:
        date_column = open_sample_table(plan, inputs).find_in_any(name)
        if date_column:
            sample_dates = read_timestamps(read_sample_columns(plan, inputs, [date_column]), date_column, order)
            # The null serves the position -1, of a sample that the table lacks.
            sample_dates = sample_dates.extend_constant(None, 1)

            def dates_of_probes(batch: Batch) -> pl.Series:
                return sample_dates.gather(read_sample_owners(plan, inputs).index.positions_in(batch, sample_column))

            return _RowDates(sample_column, dates_of_probes)
    if describes_people and name == subjects_date:
        table.column(name, "subjects.date")  # This raises the error for an absent column.
    return None


def _people_in(
    plan: Plan, inputs: Inputs, sided: SidedTable, described: ColumnsBySide, with_dates: bool
) -> Iterator[pl.DataFrame]:
    """Yield a frame of people for each side of each batch of a table's rows.

    A frame has `SUBJECT`, the columns in `described` under the plan's names, and `_DATE` if `with_dates` is true and
    the rows have dates. A person may occur many times. A table with neither ids nor demographics gives the one person
    `EVERYONE`.
    """
    id_readers = id_readers_by_side(plan, inputs, sided)
    sides = SIDES[:1] if sided.one_person_per_row else SIDES
    columns_of_side: dict[Side, list[str]] = {}
    to_read: list[str] = []
    for side in sides:
        id_columns = [id_readers[side].column] if id_readers else []
        columns_of_side[side] = list(dict.fromkeys([*id_columns, *described[side].values()]))
        to_read += columns_of_side[side]
    if not to_read:
        yield pl.DataFrame({SUBJECT: [EVERYONE]})
        return
    to_read += sided.labels.columns
    row_dates = _find_dates(plan, inputs, sided, describes_people=any(described.values())) if with_dates else None
    if row_dates:
        to_read.append(row_dates.column)

    for batch in sided.table.batches(list(dict.fromkeys(to_read))):
        kinds = sided.labels.kinds(batch)
        dates = row_dates.read(batch) if row_dates else None
        for side in sides:
            rows = rows_with_a_person(sided, side, kinds, len(batch))
            precedence_columns = [PRECEDENCE[side]] if batch.has(PRECEDENCE[side]) else []
            if dates is None:
                rows = first_distinct_rows(batch, columns_of_side[side] + precedence_columns, rows)
            chosen = batch.take(rows)
            ids = id_readers[side].ids(chosen) if id_readers else group_combination_ids(chosen, described[side])
            values = {SUBJECT: ids} | {name: chosen.text(column) for name, column in described[side].items()}
            if dates is not None:
                values[_DATE] = dates.gather(rows)
            frame = pl.DataFrame(values)
            if precedence_columns:
                frame = _with_precedence(frame, chosen.raw(PRECEDENCE[side]))
            # From the side that names nobody, keep only the unnamed people. The rest are described on the other side.
            yield frame.filter(pl.col(SUBJECT).str.starts_with(UNNAMED)) if side == sided.unnamed_side else frame


def _with_precedence(people: pl.DataFrame, precedence: pl.Series) -> pl.DataFrame:
    """Return rows of people from a corrected table, with `_PRECEDENCE` for those that come from a merged id.

    The row of a reassigned sample describes the person who no longer has it, so its values are made blank.
    """
    precedence = precedence.fill_null(0)
    people = people.with_columns(pl.when(pl.lit(precedence) >= 0).then(pl.exclude(SUBJECT, _DATE)).name.keep())
    return people.with_columns(precedence.cast(pl.String).set(precedence <= 0, None).alias(_PRECEDENCE))


def rows_with_a_person(sided: SidedTable, side: Side, kinds: Ints | None, row_count: int) -> Ints:
    """Return the positions of the rows of a batch from which this side's person is to be taken.

    `kinds` says whether each row is mated, non-mated or an attack, if the table has such labels. A side that names
    nobody has a person of its own only in non-mated trials. Otherwise every row is used, except that the probe of an
    attack is not a person.
    """
    if kinds is not None and not sided.one_person_per_row:
        if side == sided.unnamed_side:
            return np.flatnonzero(kinds == NON_MATED)
        if side == "probe" and sided.unnamed_side is None:
            return np.flatnonzero(kinds != ATTACK)
    return np.arange(row_count)


def first_distinct_rows(batch: Batch, columns: Sequence[str], rows: Ints) -> Ints:
    """Return the first of `rows` to have each combination of cells in the columns."""
    keys: dict[str, pl.Series | Ints] = {}
    for position, column in enumerate(columns):
        codes, cells = batch.encoded(column)  # `codes` number the cells if the file does so, and are otherwise None.
        keys[str(position)] = cells if codes is None else codes
    frame = pl.DataFrame(keys)
    if len(rows) < len(batch):
        frame = frame[rows]
    combination = pl.struct(pl.all()) if len(columns) > 1 else pl.first()
    return rows.take(frame.select(combination.arg_unique()).to_series().to_numpy())


class _GatheredPeople:
    """Gathers rows of people, and drops repeats as it goes, so that memory grows with the people and not the trials."""

    def __init__(self, plan: Plan, columns: Sequence[str]) -> None:
        """Start with no rows. `columns` are the plan's names for the variables' columns."""
        self._monitor = plan.monitor
        keep_last = plan.monitor is None and plan.subjects is not None and plan.subjects.rule == "last"
        self._kept_date = pl.max(_DATE) if keep_last else pl.min(_DATE)
        schema = dict.fromkeys([SUBJECT, _TABLE, *columns, _PRECEDENCE], pl.String)
        self._compacted = pl.DataFrame(schema=schema).with_columns(pl.lit(None, pl.Datetime("us")).alias(_DATE))
        self._pending: list[pl.DataFrame] = []
        self._periods: set[str] = set()
        self._table_numbers: dict[str, str] = {}

    @property
    def table_names(self) -> list[str]:
        """The names of the tables so far. The column `_TABLE` holds positions in this list, as text."""
        return list(self._table_numbers)

    def add(self, table_name: str, rows: pl.DataFrame) -> None:
        """Take in some rows of one table."""
        if self._monitor and _DATE in rows:
            days = rows[_DATE].dt.date().drop_nulls().unique()
            self._periods.update(period_names(days, self._monitor.period))
        number = self._table_numbers.setdefault(table_name, str(len(self._table_numbers)))
        self._pending.append(rows.drop_nulls(SUBJECT).with_columns(pl.lit(number).alias(_TABLE)))
        if sum(map(len, self._pending)) > max(len(self._compacted), _MIN_ROWS_TO_COMPACT):
            self._compacted = self.by_table()
            self._pending = []

    def by_table(self) -> pl.DataFrame:
        """Return the distinct rows of each table, each with its first or last date."""
        return self._distinct(pl.exclude(_DATE))

    def across_tables(self) -> pl.DataFrame:
        """Return the distinct rows regardless of their table, each with its first or last date."""
        return self._distinct(pl.exclude(_DATE, _TABLE))

    def _distinct(self, columns: pl.Expr) -> pl.DataFrame:
        """Return one row for each combination of values in the columns, with its first or last date."""
        rows = pl.concat([self._compacted, *self._pending], how="diagonal").group_by(columns).agg(self._kept_date)
        if len(rows) > MAX_WHOLE_ROWS:
            raise InputError(
                f"The trial rows describe more people than the limit of {MAX_WHOLE_ROWS:,}. Check the id columns."
            )
        # The text is copied so that the batches it came from need not stay in memory.
        return rows.with_columns(copied_text(pl.col(pl.String)))

    def baseline_ids(self) -> pl.Series | None:
        """Return the ids of those who have a row in the baseline periods, or None if there are no periods."""
        if self._monitor is None or not self._periods:
            return None
        rows = self.by_table()
        baseline_period_count = self._monitor.baseline
        last_period = sorted(self._periods)[:baseline_period_count][-1]
        return rows[SUBJECT].filter(period_names(rows[_DATE], self._monitor.period) <= last_period)


def declared_decimal_mark(plan: Plan) -> str | None:
    """Return the first decimal mark that the plan declares for a table of scores or a log."""
    for system in plan.systems.values():
        scores = system.identification.scores if system.identification else None
        for spec in (*system.trial_tables.values(), scores, system.transactions):
            if spec and spec.decimal:
                return spec.decimal
    return None


def _blank_disagreeing_unnamed(people: pl.DataFrame) -> pl.DataFrame:
    """Return the rows with an unnamed person's values of a variable made null if they disagree.

    A made-up id may stand for several real people, so such a disagreement is not an error in the input.
    """
    unnamed = pl.col(SUBJECT).str.starts_with(UNNAMED)
    if not people.select(unnamed.any()).item():
        return people
    values = pl.exclude(SUBJECT, _DATE)
    agree = values.drop_nulls().n_unique().over(SUBJECT) == 1
    return people.with_columns(pl.when(~unnamed | agree).then(values))


def _check_probe_only_variables(
    plan: Plan,
    inputs: Inputs,
    tables: Sequence[SidedTable],
    columns_by_table: Sequence[ColumnsBySide],
    people: pl.DataFrame,
) -> None:
    """Add a note for each variable that some people lack, where the rows give it for the probe only.

    If the column seems to describe both sides, as where people are only paired within their groups, that is a question.
    """
    for column, name in variable_columns(plan):
        described = people.drop_nulls(column)
        lacking = people[SUBJECT].n_unique() - described[SUBJECT].n_unique()
        if not lacking or any(column in columns["reference"] for columns in columns_by_table):
            continue
        variable = plan.variables[name]
        may_be_asked = variable.probe_column is None and variable.columns_of(name) == (column,)
        for sided, columns in zip(tables, columns_by_table, strict=True):
            lone_column = columns["probe"].get(column)
            if (
                may_be_asked
                and lone_column
                and sided.holds_comparisons
                and not side_column(sided.table, "probe", column, in_any_file=True)
            ):
                known = described.select(id=SUBJECT, own_value=column)
                _check_describes_one_side(plan, inputs, sided, plan.section_of(name), lone_column, known)
        inputs.note(
            f"The trial rows give {plan.section_of(name)} for the probe only, so people who are only ever references "
            "have none."
        )


def _check_describes_one_side(
    plan: Plan, inputs: Inputs, sided: SidedTable, name: str, column: str, known: pl.DataFrame
) -> None:
    """Raise a question if, in a table's first rows, a column fits each non-mated reference whose group is `known`.

    `known` has the `id` and the `own_value` of the people who are probes somewhere.
    """
    if len(sided.namings) < len(SIDES) or known["own_value"].n_unique() < 2:
        return
    readers = id_readers_by_side(plan, inputs, sided)
    batch = sided.table.head(list(dict.fromkeys([readers["probe"].column, readers["reference"].column, column])))
    ids = {side: readers[side].ids_of_cells(batch.text(readers[side].column)) for side in SIDES}
    pairs = pl.DataFrame({"probe": ids["probe"], "id": ids["reference"], "value": batch.text(column)}).drop_nulls()
    pairs = pairs.filter(pl.col("probe") != pl.col("id")).unique()
    of_known = pairs.join(known, on="id")
    all_fit = (of_known["value"] == of_known["own_value"]).all()
    if _FEWEST_PAIRS_WITHIN_GROUPS <= len(of_known) < len(pairs) and all_fit:
        raise Question(
            f"{sided.table.name}: {column!r} is read as the probe's, so people who are only ever references have no "
            f"{name}. But it also fits the reference in all {len(of_known):,} non-mated pairs that could be checked.",
            [
                Answer("it describes both people", ("variables", name), {"reference_column": column}),
                Answer("it describes only the probe", ("variables", name), {"probe_column": column}),
            ],
        )
