"""From the plan's variables, and the rows that describe people, to a grouping for each variable.

The *plan* is the user's file of settings, and a *variable* is a demographic attribute that it defines. A variable is
one of three things: a column of labels; one or more columns of readings, which are cut into bins; or an age, which is
worked out from the dates of birth and of first capture, and is cut into bins too.

- A `Grouping` says which group of a variable each person is in.
- `PersonRecords` holds rows that describe people (`batch`), everyone's sorted `ids`, and each row's `person` as a
  position in those. A person may have several rows, and `one_value_each` picks among them.
- A variable's *kind* is what it measures, such as "age" or "height".
- The *sample table* is the plan's optional [samples] table, which says whose each sample is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.plan.files import DateOrder
from evenmatch.plan.model import Plan
from evenmatch.plan.variables import Variable
from evenmatch.read.demographics.records import PersonRecords, rounded_means
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import first_true, quote_cell
from evenmatch.read.formats.dates import evident_date_order
from evenmatch.read.formats.table import InputTable
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.groups import binned, categorical, group_labels, quantile_edges
from evenmatch.read.people.ids import IdIndex, normalise_subject_ids
from evenmatch.read.people.population import Grouping
from evenmatch.read.people.sample_table import open_sample_table
from evenmatch.read.trials.levels import date_order_of
from evenmatch.vocabulary import VariableKind

_DITTO_MARKS = ('"', "''", "”", "„", "〃", '-"-', "ditto", "Ditto")
_MAX_NUMERIC_CODES = 12
"""More distinct numbers than this are more likely measurements than codes of groups."""


class _PossibleRange(NamedTuple):
    """The values that a measurement of a person can have, in any usual unit."""

    lowest: float
    highest: float
    outside: str
    """The words for a value outside the range."""


_JUST_ABOVE_ZERO = 1e-9
_POSSIBLE_RANGES: dict[VariableKind | None, _PossibleRange] = {
    "age": _PossibleRange(0, 125, "below 0 or above 125"),
    "height": _PossibleRange(_JUST_ABOVE_ZERO, 280, "0 or less, or above 280"),
    "weight": _PossibleRange(_JUST_ABOVE_ZERO, 900, "0 or less, or above 900"),
    "skin_lightness": _PossibleRange(_JUST_ABOVE_ZERO, 100, "0 or less, or above 100"),
}


@dataclass(frozen=True)
class DemographicRows:
    """The rows that variables are read from, and how to find a column in them."""

    records: PersonRecords
    subject_table: InputTable | None = None
    """The table that the rows come from. None for rows that were gathered from the other inputs, whose columns
    already have the plan's names."""

    def find(self, name: str) -> str | None:
        """Return the column that the plan calls `name`, or None. Without a subject table, `name` is taken on trust."""
        if self.subject_table is None:
            return name
        column = self.subject_table.find(name)
        if column is not None:
            _check_in_every_file(self.subject_table, self.records.batch, column)
        return column

    def require(self, name: str, key: str) -> str:
        """Return a column that must be there. The error names `key`, the plan's key for it."""
        if self.subject_table is None:
            return name
        return require_column(self.subject_table, self.records.batch, name, key)


def require_column(table: InputTable, whole: Batch, name: str, key: str) -> str:
    """Return a column that every file of a table must have. `whole` holds the columns that they all do have."""
    column = table.column(name, key)
    _check_in_every_file(table, whole, column)
    return column


def _check_in_every_file(table: InputTable, whole: Batch, column: str) -> None:
    """Refuse a column that is not in `whole`, which has the columns that all of the table's files have."""
    if column not in whole.frame.columns:
        # Reading the column raises the error that says which of the files lacks it.
        table.whole([column])


@dataclass
class VariableReader:
    """Makes the grouping of each variable, and gathers notes on them as it goes."""

    plan: Plan
    inputs: Inputs
    in_baseline: Bools | None
    """If the plan monitors rates over time: whether each person was seen in the first (baseline) periods. Only those
    people's values set the edges of quantiles. None means that everyone's do."""
    notes: list[str] = field(default_factory=list)
    changed: dict[str, int] = field(default_factory=dict)
    """For each variable, how many people have rows with different values."""
    overruled: set[int] = field(default_factory=set)
    """The merged ids that had a value other than the one that stands, each by its `PersonRecords.precedence`."""

    def grouping(self, name: str, rows: DemographicRows) -> Grouping:
        """Return the grouping of the plan's variable of that name."""
        variable = self.plan.variables[name]
        key = f"variables.{name}.birth_date" if variable.birth_date else f"variables.{name}.column"
        columns = [rows.require(column, key) or column for column in variable.columns_of(name)]
        if not variable.continuous:
            return self._grouping_by_label(name, rows.records, columns[0])
        if variable.birth_date is not None:
            values = self._ages(name, rows, columns[0])
        else:
            values = self._measurements(name, rows.records, columns)

        baseline_values = values if self.in_baseline is None else values[self.in_baseline]
        edges = variable.bins or quantile_edges(baseline_values, variable.quantiles or 1)
        if variable.quantiles and len(edges) + 1 < variable.quantiles:
            self.notes.append(
                f"So many people share a value of {name} that its {variable.quantiles} quantiles make only "
                f"{len(edges) + 1} group{'s' if edges else ''}."
            )
        return binned(name, values, edges)

    def _missing_values(self, variable: Variable) -> tuple[str | float, ...]:
        """Return the values that mean "unknown": the variable's own, and those of the whole subject table."""
        if self.plan.subjects:
            return (*variable.missing, *self.plan.subjects.missing)
        return tuple(variable.missing)

    def _one_value_each(self, name: str, records: PersonRecords, values: pl.Series) -> pl.Series:
        """Return each person's value, given each row's, and record how many people's values changed."""
        self.changed[name] = records.count_varying(values)
        self.overruled |= records.overruled(values)
        return records.one_value_each(values, name)

    def _grouping_by_label(self, name: str, records: PersonRecords, column: str) -> Grouping:
        """Return the grouping of a variable that has no bins, so that each distinct label is a group.

        If all the labels are numbers and the variable is a measurement, such as age, the grouping keeps those too.
        """
        variable = self.plan.variables[name]
        missing = self._missing_values(variable)
        text = records.batch.text(column)
        ditto_marks = [mark for mark in _DITTO_MARKS if mark not in (*variable.map, *missing)]
        row = first_true(text.is_in(ditto_marks))
        if row is not None:
            raise records.batch.error(row, f"column {column!r} holds a ditto mark. Write the value out in each row.")
        row_labels, notes = group_labels(name, variable, text, records.person, missing)
        self.notes += notes
        labels = self._one_value_each(name, records, row_labels)

        numbers = labels.cast(pl.Float64, strict=False)
        some_label_is_no_number = numbers.null_count() != labels.null_count()
        if some_label_is_no_number:
            return categorical(name, labels)
        if advice := advice_to_cut(name, labels):
            self.notes.append(advice)
        kind = variable.kind_of(name)
        if kind not in _POSSIBLE_RANGES:
            return categorical(name, labels)
        values = numbers.to_numpy()
        self._note_impossible(name, kind, readings=values[:, None], person=np.arange(len(values)))
        return categorical(name, labels, np.where(np.isinf(values), np.nan, values))

    def _measurements(self, name: str, records: PersonRecords, columns: Sequence[str]) -> Floats:
        """Return each person's value of a measured variable, or NaN.

        Several columns are repeated readings, and are averaged within a row. A person's several rows are averaged too
        if the variable sets `average`. Otherwise they must agree, or the plan's rule picks one by date.
        """
        variable = self.plan.variables[name]
        missing, key = self._missing_values(variable), f"variables.{name}.missing"
        readings = np.column_stack([records.batch.numbers(column, missing, key=key) for column in columns])
        infinite_rows = np.flatnonzero(np.isinf(readings).any(axis=1))
        if len(infinite_rows):
            raise records.batch.error(infinite_rows[0], f"{name} is infinite. Correct it, or leave the cell blank.")
        self._note_impossible(name, variable.kind_of(name), readings, records.person)

        row_sums = np.nansum(readings, axis=1)
        row_counts = (~np.isnan(readings)).sum(axis=1)
        if variable.average:
            return records.means(pl.Series(row_sums), row_counts).to_numpy()
        row_values = readings[:, 0] if len(columns) == 1 else rounded_means(row_sums, row_counts)
        remedy = f"{records.remedy} To take their mean, set variables.{name}.average = true."
        return self._one_value_each(
            name, replace(records, remedy=remedy), pl.Series(row_values).fill_nan(None)
        ).to_numpy()

    def _ages(self, name: str, rows: DemographicRows, birth_column: str) -> Floats:
        """Return each person's age at first capture. The dates of capture are in these rows or in the sample table."""
        variable, records = self.plan.variables[name], rows.records
        assert variable.capture_date is not None
        if self.plan.samples:
            capture_column = rows.find(variable.capture_date)
        else:
            capture_column = rows.require(variable.capture_date, f"variables.{name}.capture_date")
        columns = [birth_column, capture_column] if capture_column else [birth_column]
        batch = records.batch.blanked(columns, self._missing_values(variable))
        dates = _read_dates(batch, columns, date_order_of(self.plan))
        if capture_column:
            captures = pl.DataFrame({"person": records.person, "date": dates[1]})
        else:
            captures = self._captures_in_sample_table(name, variable.capture_date, records.ids)
        self.overruled |= records.overruled(dates[0].dt.date())
        ages = _ages_at_first_capture(records, name, dates[0], captures).to_numpy()
        self._note_impossible(name, kind="age", readings=ages[:, None], person=np.arange(len(ages)))
        return ages

    def _captures_in_sample_table(self, name: str, date_name: str, ids: pl.Series) -> pl.DataFrame:
        """Return the `person` and `date` of each sample in the sample table whose owner is among `ids`."""
        plan = self.plan
        assert plan.samples is not None
        table = open_sample_table(plan, self.inputs)
        subject_column = table.column(plan.samples.subject, "subject")
        date_column = table.column(date_name, f"variables.{name}.capture_date")
        batch = table.whole([subject_column, date_column])
        person = IdIndex(ids).exact_positions(normalise_subject_ids(plan, batch.required_text(subject_column)))
        dates = batch.dates(date_column, date_order_of(plan))
        return pl.DataFrame({"person": person, "date": dates}).filter(pl.col("person") >= 0)

    def _note_impossible(self, name: str, kind: VariableKind | None, readings: Floats, person: Ints) -> None:
        """Add a note if some readings cannot be right, as with 999 for an unknown age.

        `readings` is a matrix, and `person` says whose each of its rows is.
        """
        if kind not in _POSSIBLE_RANGES:
            return
        possible = _POSSIBLE_RANGES[kind]
        impossible_rows = ((readings < possible.lowest) | (readings > possible.highest)).any(axis=1)
        people = len(np.unique(person[impossible_rows]))
        if people:
            self.notes.append(
                f"{people:,} {'person has' if people == 1 else 'people have'} a value of {name} that is "
                f'{possible.outside}, and it was used as given. If it stands for "unknown", list it in '
                f"variables.{name}.missing."
            )


def advice_to_cut(name: str, labels: pl.Series) -> str | None:
    """Return advice for a variable without bins, if its labels, which are text, are many different numbers."""
    distinct = labels.drop_nulls().unique()
    if len(distinct) <= _MAX_NUMERIC_CODES or distinct.cast(pl.Float64, strict=False).has_nulls():
        return None
    return (
        f"Each of the {len(distinct):,} different numbers in {name} is a group of its own. To have ranges, set "
        f"variables.{name}.bins or quantiles in a plan, or pass bins={{'{name}': [...]}} to evaluate."
    )


def _read_dates(batch: Batch, columns: Sequence[str], stated_order: DateOrder | None) -> list[pl.Series]:
    """Return some columns as dates.

    Whether the day or the month comes first is taken from `stated_order`, or else from the column's own cells (as
    31/01/2024 shows it), or else from the first of the other columns that shows it.
    """
    shown_orders = [evident_date_order(batch.text(column)) for column in columns]
    shared_order = next((order for order in shown_orders if order), None)
    return [
        batch.dates(column, stated_order or shown_order or shared_order)
        for column, shown_order in zip(columns, shown_orders, strict=True)
    ]


def _ages_at_first_capture(
    records: PersonRecords, name: str, birth_dates: pl.Series, captures: pl.DataFrame
) -> pl.Series:
    """Return each person's age in completed years at their first capture.

    `birth_dates` has a date for each row of `records`, and `captures` has the columns `person` and `date`.
    """
    earliest = captures.group_by("person").agg(pl.col("date").min())
    captured = records.for_everyone(earliest["person"], earliest["date"]).dt.date()
    born = records.one_value_each(birth_dates.dt.date(), "the date of birth")
    person = first_true(born > captured)
    if person is not None:
        raise records.batch.error(
            int(np.argmax(records.person == person)),
            f"subject {quote_cell(records.ids[person])} was born on {born[person]}, after their first capture on "
            f"{captured[person]}. Correct the date, or list it in variables.{name}.missing.",
        )
    before_birthday = (_month_and_day(captured) < _month_and_day(born)).cast(pl.Int32)
    return (captured.dt.year() - born.dt.year() - before_birthday).cast(pl.Float64)


def _month_and_day(dates: pl.Series) -> pl.Series:
    """Return numbers that order dates within their year, such as 314 for 14 March."""
    return dates.dt.month().cast(pl.Int32) * 100 + dates.dt.day()
