"""A column's cells as the levels of a condition: names, bins, days or periods.

A *condition* is a circumstance of capture, such as the device, and its *levels* are the values that it takes. A
`Levels` object holds the names of the levels (`labels`) and each row's position among them (`codes`), with -1 for no
level. A `DateOrder` says whether a date such as 01/02/2024 has the day or the month first.

A long column has few distinct cells, so tidying text and parsing dates is done once for each of those.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from evenmatch._arrays import Floats, Ints
from evenmatch.plan.files import DateOrder
from evenmatch.plan.model import Plan
from evenmatch.plan.variables import bin_labels
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.dates import TIME_OF_DAY, UNIX_TIME, iso_days
from evenmatch.read.formats.lookup import sorted_codes
from evenmatch.read.trials.model import Levels

_PERIOD_FORMATS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "quarter": "%Y-Q%q", "year": "%Y"}
_ISO_DAY_LENGTH = len("2024-01-31")
_SECONDS_PER_DAY = 86_400
_CELLS_TO_GUESS_FROM = 100
_MAX_COUNTED_VALUES = 100_000


def date_order_of(plan: Plan) -> DateOrder | None:
    """Return "day_first" or "month_first" as the user's plan states for its dates, or None if it states neither."""
    return plan.subjects.date_order if plan.subjects else None


def named_levels(batch: Batch, column: str, missing: Sequence[str | float] = ()) -> Levels:
    """Return levels that are the cells' own text. A blank, or one of `missing`, gives no level."""
    distinct, positions = _distinct_cells(batch, column)
    if missing:
        distinct = distinct.blanked([column], missing)
    return _levels_of_names(distinct.text(column), positions)


def binned_levels(values: Floats, edges: Sequence[float]) -> Levels:
    """Return the bin of each value. A value on an edge is in the bin above it, and NaN gives no level."""
    codes = np.where(np.isnan(values), -1, np.searchsorted(edges, values, side="right"))
    return Levels(codes.astype(np.int32), bin_labels(edges), ordered=True)


def day_levels(batch: Batch, column: str, order: DateOrder | None) -> tuple[Levels, Levels]:
    """Return two sets of levels for a column of dates: the readable days in ISO 8601, and the other cells as written.

    A row that is not blank has a level in exactly one of the two. A cell that is no date, or is ambiguous like
    01/02/2024 without an `order`, is in the second. Each cell is judged alone, so that it gives the same level in any
    batch.
    """
    distinct, positions = _distinct_days(batch, column)
    text = distinct.text(column)
    days = iso_days(text, order)
    unread = text.set(days.is_not_null(), None)
    return _levels_of_names(days, positions), _levels_of_names(unread, positions)


def period_levels(batch: Batch, column: str, order: DateOrder | None, period: str) -> Levels:
    """Return each date's `period`, such as its "month". A cell that is neither blank nor a date is an error."""
    distinct, positions = _distinct_days(batch, column)
    return _levels_of_names(period_names(distinct.dates(column, order), period), positions)


def period_names(dates: pl.Series, period: str) -> pl.Series:
    """Return the name of each date's day, week, month, quarter or year. The names sort in the order of time."""
    return dates.dt.strftime(_PERIOD_FORMATS[period])


def read_timestamps(batch: Batch, column: str, order: DateOrder | None) -> pl.Series:
    """Return a column's dates with their times of day."""
    cells = batch.raw(column)
    if cells.dtype == pl.String:
        # ISO 8601 is tried first, since the reader of every other form is many times slower.
        iso = cells.str.replace(" ", "T").str.strip_suffix("Z")
        parsed = iso.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us", strict=False)
        # Polars would take the 24 of 24-03-14 for the year 24, so short years are left to the other reader.
        if parsed.count() == cells.count() and (parsed.dt.year() > 1000).all():
            return parsed
    return batch.dates(column, order)


def renumbered(levels: Levels, labels: tuple[str, ...]) -> Levels:
    """Return the same levels, numbered by their position in `labels`. One that is not listed there becomes -1."""
    position_of = {label: position for position, label in enumerate(labels)}
    new_codes = [position_of.get(label, -1) for label in levels.labels]
    # The last entry serves the code -1.
    return Levels(np.array([*new_codes, -1], np.int32).take(levels.codes), labels, ordered=True)


def _levels_of_names(names: pl.Series, positions: Ints) -> Levels:
    """Return the levels of rows, where row i has the name `names[positions[i]]`. -1 and null give no level."""
    codes, labels = sorted_codes(names)
    return Levels(np.append(codes, -1).astype(np.int32).take(positions), tuple(labels))


def _distinct_cells(batch: Batch, column: str) -> tuple[Batch, Ints]:
    """Return a batch with one row for each distinct cell of a column, and each original row's position in it."""
    positions, cells = batch.distinct(column)

    def place_of_first_use(position: int) -> str:
        return batch.place(int(np.argmax(positions == position)))

    return replace(batch, frame=cells.to_frame(column), place=place_of_first_use), positions


def _distinct_days(batch: Batch, column: str) -> tuple[Batch, Ints]:
    """Return `_distinct_cells` of a column of dates without their times of day, which leaves few distinct cells.

    The branches deal in turn with a dictionary-encoded column, a column typed as dates, ISO 8601 text, and any other
    text, which may include Unix times.
    """
    codes, cells = batch.encoded(column)  # `codes` is None unless the column is dictionary-encoded.
    if codes is not None:
        distinct, positions = _distinct_cells(batch, column)
        days, day_positions = _distinct_days(distinct, column)
        return days, day_positions.take(positions)
    if cells.dtype == pl.Date or isinstance(cells.dtype, pl.Datetime):
        return _distinct_cells(batch.with_columns(cells.dt.date()), column)
    if cells.dtype == pl.String and cells.head(_CELLS_TO_GUESS_FROM).str.contains(r"^\d{4}-\d\d-\d\d").all():
        # One more character is kept, to check that the day ends there.
        days, positions = _distinct_cells(batch.with_columns(cells.str.slice(0, _ISO_DAY_LENGTH + 1)), column)
        if days.raw(column).str.contains(r"^\d{4}-\d\d-\d\d[ T]?$").all():
            return days.with_columns(days.raw(column).str.slice(0, _ISO_DAY_LENGTH)), positions
    text = batch.text(column)
    if text.head(_CELLS_TO_GUESS_FROM).str.contains(UNIX_TIME).any():
        # Whatever the unit, the first ten digits are the seconds since 1970.
        seconds = text.str.head(10).cast(pl.Int64, strict=False)
        midnight = (seconds - seconds % _SECONDS_PER_DAY).cast(pl.String)
        text = midnight.zip_with(text.str.contains(UNIX_TIME).fill_null(False), text)
    return _distinct_cells(batch.with_columns(text.str.replace(TIME_OF_DAY, "")), column)


class EarliestValues:
    """Counts the values of a continuous condition in the earliest stage of a study that has any."""

    def __init__(self) -> None:
        self.counts = ValueCounts()
        self._stage: int | None = None

    def add(self, values: Floats, stages: Ints) -> None:
        """Count those of some values that belong to the earliest stage so far. A negative stage is never counted."""
        is_known = ~np.isnan(values) & (stages >= 0)
        if not is_known.any():
            return
        earliest = int(stages[is_known].min())
        if self._stage is None or earliest < self._stage:
            self._stage = earliest
            self.counts = ValueCounts()
        self.counts.add(values[stages == self._stage])


class ValueCounts:
    """Counts how often each value of a continuous condition occurs, so that its quantiles can be found.

    To bound the memory, past `_MAX_COUNTED_VALUES` distinct values the last bits of each float are ignored, four more
    at a time. Values that then agree are counted together, as the least of them. The result does not depend on the
    order in which the values come.
    """

    def __init__(self) -> None:
        self._counts = pl.DataFrame(schema={"value": pl.Float64, "count": pl.Int64})
        self._dropped_bits = 0

    def add(self, values: Floats) -> None:
        """Count some more values, apart from NaN."""
        known = values[~np.isnan(values)] + 0.0  # Adding zero turns -0.0 into 0.0.
        new_counts = pl.DataFrame({"value": known}).with_columns(count=pl.lit(1, pl.Int64))
        self._counts = self._merged(pl.concat([self._counts, new_counts]))
        while len(self._counts) > _MAX_COUNTED_VALUES:
            self._dropped_bits += 4
            self._counts = self._merged(self._counts)

    def _merged(self, counts: pl.DataFrame) -> pl.DataFrame:
        """Return the counts with one row for all the values that differ only in the dropped bits."""
        leading_bits = counts["value"].to_numpy().view(np.int64) >> self._dropped_bits
        grouped = counts.with_columns(bits=leading_bits).group_by("bits")
        return grouped.agg(pl.min("value"), pl.sum("count")).drop("bits")

    def ascending(self) -> tuple[Floats, Ints]:
        """Return the distinct values in ascending order, and how often each occurs."""
        values, counts = self._counts.sort("value")
        return values.to_numpy(), counts.to_numpy()
