"""A column's cells as levels: names, bins, days and periods. The work is done once for each distinct cell."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from evenmatch._arrays import Floats, Ints
from evenmatch.plan.files import DateOrder
from evenmatch.plan.variables import bin_labels
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.dates import EPOCH, plain_days
from evenmatch.read.trials.model import Levels

_PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "quarter": "%Y-Q%q", "year": "%Y"}
_TIME_OF_DAY = r",?[ Tt]+\d{1,2}:\d\d.*$"
_MOST_VALUES = 100_000


def _levels(names: pl.Series, positions: Ints) -> Levels:
    """`positions` says which of the names each row has. -1 and null are no value."""
    codes = names.rank("dense").cast(pl.Int32).fill_null(0).to_numpy() - 1
    return Levels(np.append(codes, np.int32(-1))[positions], tuple(names.drop_nulls().unique().sort()))


def _distinct(batch: Batch, column: str) -> tuple[Batch, Ints]:
    """A row to each distinct cell, and each row's position among those."""
    positions, cells = batch.distinct(column)

    def place(at: int) -> str:
        return batch.place(int(np.argmax(positions == at)))

    return replace(batch, frame=cells.to_frame(column), place=place), positions


def named_levels(batch: Batch, column: str, missing: Sequence[str | float] = ()) -> Levels:
    distinct, positions = _distinct(batch, column)
    return _levels((distinct.blanked([column], missing) if missing else distinct).text(column), positions)


def binned_levels(values: Floats, edges: Sequence[float]) -> Levels:
    codes = np.where(np.isnan(values), -1, np.searchsorted(edges, values, side="right"))
    return Levels(codes.astype(np.int32), bin_labels(edges), ordered=True)


def _distinct_days(batch: Batch, column: str) -> tuple[Batch, Ints]:
    """Without their times of day, dates are few."""
    codes, cells = batch.encoded(column)
    if codes is not None:
        distinct, positions = _distinct(batch, column)
        days, of_distinct = _distinct_days(distinct, column)
        return days, of_distinct[positions]
    if cells.dtype == pl.Date or isinstance(cells.dtype, pl.Datetime):
        return _distinct(batch.with_columns(cells.dt.date()), column)
    if cells.dtype == pl.String and cells.head(100).str.contains(r"^\d{4}-\d\d-\d\d").all():
        days, positions = _distinct(batch.with_columns(cells.str.slice(0, 11)), column)
        if days.raw(column).str.contains(r"^\d{4}-\d\d-\d\d[ T]?$").all():
            return days.with_columns(days.raw(column).str.slice(0, 10)), positions
    text = batch.text(column)
    if text.head(100).str.contains(EPOCH).any():
        # Whatever the unit, the first ten digits are the seconds since 1970.
        seconds = text.str.head(10).cast(pl.Int64, strict=False)
        midnight = (seconds - seconds % 86_400).cast(pl.String)
        text = midnight.zip_with(text.str.contains(EPOCH).fill_null(False), text)
    return _distinct(batch.with_columns(text.str.replace(_TIME_OF_DAY, "")), column)


def day_levels(batch: Batch, column: str, order: DateOrder | None) -> tuple[Levels, Levels]:
    """ISO 8601 days, and the cells that are no date or do not settle the day. Any batch gives the same."""
    distinct, positions = _distinct_days(batch, column)
    text = distinct.text(column)
    days = plain_days(text, order)
    return _levels(days, positions), _levels(text.set(days.is_not_null(), None), positions)


def period_names(dates: pl.Series, period: str) -> pl.Series:
    return dates.dt.strftime(_PERIODS[period])


def period_levels(batch: Batch, column: str, order: DateOrder | None, period: str) -> Levels:
    """A cell that is neither blank nor a date is an error."""
    distinct, positions = _distinct_days(batch, column)
    return _levels(period_names(distinct.dates(column, order), period), positions)


def moments(batch: Batch, column: str, order: DateOrder | None) -> pl.Series:
    """Dates with their times of day."""
    cells = batch.raw(column)
    if cells.dtype == pl.String:
        # The reader of every other form is many times slower.
        iso = cells.str.replace(" ", "T").str.strip_suffix("Z")
        parsed = iso.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us", strict=False)
        if parsed.count() == cells.count() and (parsed.dt.year() > 1000).all():
            return parsed
    return batch.dates(column, order)


def among(levels: Levels, labels: tuple[str, ...]) -> Levels:
    """The same levels, numbered by their place in a full list."""
    places = {label: at for at, label in enumerate(labels)}
    codes = np.array([*(places.get(label, -1) for label in levels.labels), -1], np.int32)
    return Levels(codes[levels.codes], labels, ordered=True)


class ValueCounts:
    """How often each value occurs, for quantiles.

    Where there are too many values, those that differ only in their last bits count as the least of them. The result
    does not depend on the order in which they come.
    """

    def __init__(self) -> None:
        self._counts = pl.DataFrame(schema={"value": pl.Float64, "count": pl.Int64})
        self._dropped_bits = 0

    def add(self, values: Floats) -> None:
        fresh = pl.DataFrame({"value": values[~np.isnan(values)] + 0.0}).with_columns(count=pl.lit(1, pl.Int64))
        counts = pl.concat([self._counts, fresh])
        while True:
            cells = counts.with_columns(cell=counts["value"].to_numpy().view(np.int64) >> self._dropped_bits)
            self._counts = counts = cells.group_by("cell").agg(pl.min("value"), pl.sum("count")).drop("cell")
            if len(counts) <= _MOST_VALUES:
                return
            self._dropped_bits += 4

    def ascending(self) -> tuple[Floats, Ints]:
        values, counts = self._counts.sort("value")
        return values.to_numpy(), counts.to_numpy()
