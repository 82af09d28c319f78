"""Reading the cells of one condition, as numbers or as levels.

A *condition* is a circumstance of capture, such as the device or an image's quality. Its *levels* are its values or, if
it is continuous, its bins. Its column may be in the input's own rows, which are read batch by batch. It may also be in
the sample table or the subject table, which is read once into a *lookup*. A condition is *declared* if the plan, the
user's settings, asks for it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from evenmatch._arrays import Floats
from evenmatch.errors import InputError
from evenmatch.plan.analysis import Condition, Monitor
from evenmatch.plan.files import DateOrder
from evenmatch.plan.model import Plan
from evenmatch.questions import Question
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.dates import evident_date_order, year_last_days
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.population import Population
from evenmatch.read.people.sample_table import read_sample_columns
from evenmatch.read.trials.condition_locations import DATE, OCCASIONS, UNREAD_DATE, ConditionLocation
from evenmatch.read.trials.levels import (
    day_levels,
    named_levels,
    period_levels,
)
from evenmatch.read.trials.model import PERIOD, Levels
from evenmatch.read.trials.scores import Float32Ties
from evenmatch.read.trials.spellings import Spellings, commonest_spellings, count_labels, respelled, spelling_of
from evenmatch.read.views import AnyTable

MAX_LEVELS = 10_000
_QUALITY_QUANTILES = 4
"""The levels into which a declared quality is cut if the plan gives it no bins, and its values are too many."""
_FIRST_ROWS = 10_000
_MOST_ROWS_SURVEYED = 1_000_000
"""A longer table is not read an extra time for its spellings, or for the order of dates that the plan does not use."""
_MAX_FRACTIONAL_LEVELS = 100
"""A column with more distinct numbers than this, not all of them whole, holds measurements and not names of levels."""

ConditionCells = Mapping[str, Levels] | Floats
"""A column as it is read: the numbers of a continuous condition, or else levels by the name of their condition.
A column of dates gives two conditions, `DATE` and `UNREAD_DATE`."""


def _are_too_many_levels(labels: Sequence[str]) -> bool:
    """Return whether a column's distinct cells are over `MAX_LEVELS`, or are many numbers that are not all whole."""
    if len(labels) <= _MAX_FRACTIONAL_LEVELS:
        return False
    numbers = pl.Series(labels).str.replace(",", ".").cast(pl.Float64, strict=False)
    has_fractions = not numbers.has_nulls() and bool((numbers % 1 != 0).any())
    return len(labels) > MAX_LEVELS or has_fractions


def first_batches(table: AnyTable, column: str) -> Iterator[Batch]:
    """Yield the batches of one column, until they have held `_FIRST_ROWS` rows."""
    rows = 0
    for batch in table.batches([column]):
        yield batch
        rows += len(batch)
        if rows >= _FIRST_ROWS:
            return


def as_continuous(spec: Condition) -> Condition:
    """Return a condition's settings with quantiles in place of its levels, so that its cells are read as numbers."""
    return spec.model_copy(update={"bins": None, "quantiles": _QUALITY_QUANTILES})


@dataclass(frozen=True)
class ConditionColumn:
    """One condition of an input: where it is, and how its cells are read."""

    name: str
    spec: Condition
    location: ConditionLocation
    declared: bool
    monitor: Monitor | None
    date_order: DateOrder | None
    lookup: ConditionCells | None = None
    """For a condition in the sample table or the subject table: the cell of every sample or person, followed by one
    blank, which the position -1 of an unknown sample or person selects. None for a condition in the input's rows."""
    spellings: Spellings = field(default_factory=dict)
    seeks_date_order: bool = True
    """Whether the rest of the table may be read to learn if the day or the month comes first."""

    def read(self, batch: Batch, column: str) -> ConditionCells:
        """Return the numbers or the levels in one column of a batch. An infinite number counts as missing."""
        spec = self.spec
        if self.name == PERIOD and self.monitor:
            return {PERIOD: period_levels(batch, column, self.date_order, self.monitor.period)}
        if spec.continuous:
            values = batch.numbers(column, spec.missing, key=f"conditions.{self.name}.missing")
            values = np.where(np.isinf(values), np.nan, values)
            # A float32 value of 0.7 is really 0.699999988, and is raised so that it lies on a bin edge of 0.7.
            return Float32Ties.at(spec.bins or ()).apply(values) if batch.is_float32(column) else values
        if self.name == DATE:
            days, unread = self._days(batch, column)
            return {DATE: days, UNREAD_DATE: unread}
        levels = named_levels(batch, column, spec.missing)
        if self.declared:
            self._check_few_levels(levels.labels, column)
        return {self.name: respelled(levels, self.spellings) if self.spellings else levels}

    def _days(self, batch: Batch, column: str) -> tuple[Levels, Levels]:
        """Return `day_levels` in the plan's order of day and month, or else in the order that the table proves.

        If it proves none, that is a question for a declared date. Otherwise such dates stay as they are written.
        """
        days, unread = day_levels(batch, column, self.date_order)
        if self.date_order or not self.seeks_date_order or not unread.labels:
            return days, unread
        doubtful = year_last_days(pl.Series(unread.labels))
        if doubtful.is_empty():
            return days, unread
        order = evident_date_order(doubtful) if not batch.date_sources else None
        with suppress(Question):
            order = order or batch.date_order_of_table(column)
        if order is None and self.declared:
            codes = pl.Series(unread.labels).is_in(doubtful.implode()).arg_true().to_numpy()
            batch.take(np.flatnonzero(np.isin(unread.codes, codes))).dates(column)  # This raises the question.
        return day_levels(batch, column, order)

    def _check_few_levels(self, labels: Sequence[str], column: str) -> None:
        """Refuse a column with more than `MAX_LEVELS` distinct cells, or with many numbers that are not whole."""
        if _are_too_many_levels(labels):
            raise InputError(
                f"conditions.{self.name}: column {column!r} holds {len(labels):,} different values or more, "
                f"where the limit is {MAX_LEVELS:,} names or {_MAX_FRACTIONAL_LEVELS} fractions. Cut a number into "
                "`bins` or `quantiles`, or check that the column is not an id."
            )

    @property
    def has_spellings(self) -> bool:
        """Whether its levels are names, unlike numbers, dates, and days or sessions that the plan does not declare."""
        is_occasion = self.name in OCCASIONS and not self.declared
        return not (self.spec.continuous or self.name in (DATE, PERIOD) or is_occasion)

    def prepared(self, plan: Plan, inputs: Inputs, population: Population, survey: "Survey") -> "ConditionColumn":
        """Return this column ready to be read: with its spellings, and its `lookup` if it is in another table."""
        if self.location.table != "rows":
            whole = self._whole_table(plan, inputs, population)
            return self._with_spellings(inputs, self.location.table, [whole]).with_lookup(whole)
        table = survey.table
        column = replace(self, seeks_date_order=survey.is_whole or self.declared)
        return column._with_spellings(inputs, (table.key, table.name, table.rows), survey.batches(self))

    def _with_spellings(self, inputs: Inputs, origin: object, batches: Iterable[Batch]) -> "ConditionColumn":
        """Return this column with the run's spellings, to which the levels in `batches` are first added.

        `origin` stands for the table, whose batches are read only once in a run. They are not read at all unless the
        column `has_spellings`.
        """
        if not self.has_spellings:
            return self

        def count() -> Counter[str]:
            columns = set(self.location.columns.values())
            return count_labels(named_levels(batch, name, self.spec.missing) for batch in batches for name in columns)

        rows_of_label = inputs.once(("labels", self.name, origin), count)
        if len(rows_of_label) > MAX_LEVELS:
            return self
        spellings: dict[str, str] = inputs.once(("spellings", self.name), dict)
        spellings |= commonest_spellings(rows_of_label) | spellings
        if any(spelling_of(label, spellings) != label for label in rows_of_label):
            inputs.note(f"Levels of {self.name} that differ only in case, spacing or zeros were read as one.")
        return replace(self, spellings=dict(spellings))

    def must_be_cut(self, plan: Plan, inputs: Inputs, population: Population, table: AnyTable) -> bool:
        """Return whether the column needs bins. Of `table` only the start is read.

        It does if the lower of two values is taken, or if it has too many values for each to be a level.
        """
        if self.spec.side == "lower":
            return True
        column = self.location.first_column
        if self.location.table == "rows":
            batches = list(first_batches(table, column))
        else:
            batches = [self._whole_table(plan, inputs, population)]
        labels: set[str] = set()
        for batch in batches:
            labels.update(named_levels(batch, column, self.spec.missing).labels)
        return _are_too_many_levels(list(labels))

    def _whole_table(self, plan: Plan, inputs: Inputs, population: Population) -> Batch:
        """Return all the rows of the sample table or the subject table, whichever has this column."""
        if self.location.table == "samples":
            return read_sample_columns(plan, inputs, [self.location.first_column])
        return _subject_table_rows(plan, population)

    def with_lookup(self, whole: Batch) -> "ConditionColumn":
        """Return this column with its `lookup` read from the whole of the sample table or the subject table."""
        cells = self.read(whole, self.location.first_column)
        if not isinstance(cells, Mapping):
            return replace(self, lookup=np.append(cells, np.nan))
        lookup = {name: replace(levels, codes=np.append(levels.codes, np.int32(-1))) for name, levels in cells.items()}
        return replace(self, lookup=lookup)


class Survey:
    """The rows of a table in which the spellings of its conditions are counted. One reading serves them all."""

    def __init__(self, table: AnyTable, conditions: Iterable[ConditionColumn]) -> None:
        self.table = table
        self.is_whole = table.rows <= _MOST_ROWS_SURVEYED
        """Whether it has every row. Otherwise it has the first rows of each file."""
        self._columns: list[str] = []
        for condition in conditions:
            if condition.location.table == "rows" and condition.has_spellings:
                self._columns += condition.location.columns.values()

    @cached_property
    def _all_batches(self) -> list[Batch]:
        return list(self.table.batches(list(dict.fromkeys(self._columns))))

    def batches(self, condition: ConditionColumn) -> Iterator[Batch]:
        """Yield batches that have the columns of one of the conditions."""
        if self.is_whole:
            yield from self._all_batches
        else:
            yield from self.table.previews(list(dict.fromkeys(condition.location.columns.values())))


def _subject_table_rows(plan: Plan, population: Population) -> Batch:
    """Return the subject table as a batch with one row for each subject number."""

    def place(row: int) -> str:
        return f"The subject table, subject {population.ids[row]!r}"

    return Batch(population.columns, place, key="subjects", decimal=plan.subjects.decimal if plan.subjects else None)
