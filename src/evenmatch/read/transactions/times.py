"""A log's durations and times, as seconds."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.plan.files import DateOrder
from evenmatch.plan.transactions import Transactions
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import first, shown

_SECONDS = {"seconds": 1.0, "milliseconds": 1e-3, "minutes": 60.0}
_LONGEST = 1e9
"""Seconds, which is thirty years: a longer duration is a time stamp or a placeholder."""
# A spreadsheet keeps a time without a date as one on the day before its calendar begins.
_CLOCK = r"^(?:1899-12-3[01][ T])?(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)$"
_ZONE = r":\d\d(?:[.,]\d+)?\s*(?:[AaPp][Mm]\s*)?([-+])(\d\d):?(\d\d)?$"
_NUMBER = r"^[-+]?[\d.,]+(?:[eE][-+]?\d+)?$"

Form = Literal["numbers", "clock times", "timestamps"]


def with_iso_times(batch: Batch, columns: Iterable[str | None]) -> Batch:
    """Columns of plain ISO 8601 times, parsed once. The reader of every other form is many times slower."""
    for column in filter(None, columns):
        if (raw := batch.frame[column]).dtype == pl.String:
            text = raw.str.replace(" ", "T", literal=True)
            in_utc = text.str.ends_with("Z").all()
            parsed = text.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f" + "Z" * in_utc, time_unit="us", strict=False)
            if 0 < parsed.count() == raw.count() and (parsed.dt.year() > 1900).all():
                parsed = parsed.dt.replace_time_zone("UTC" if in_utc else None)
                batch = replace(batch, frame=batch.frame.with_columns(parsed))
    return batch


@dataclass(frozen=True)
class Clock:
    spec: Transactions
    batch: Batch
    date_order: DateOrder | None

    def take(self, rows: Ints) -> "Clock":
        return replace(self, batch=self.batch.take(rows))

    def lengths(self, column: str) -> Floats:
        """NaN where blank."""
        if self._form(column) == "clock times":
            seconds = self._clock_times(column)
        else:
            seconds = self._numbers(column) * self._unit(column)
        self._check(seconds, f"column {column!r} holds")
        return seconds

    def spans(self, start: str, end: str) -> tuple[Floats, Floats]:
        """Starts and ends, in seconds from the earliest start."""
        (starts, form), (ends, end_form) = self._moments(start), self._moments(end)
        timed = ~np.isnan(starts + ends)
        if timed.any() and form != end_form:
            raise self.batch.error(
                int(timed.argmax()),
                f"column {start!r} holds {form} and {end!r} holds {end_form}. Write both alike.",
            )
        zoned = np.concatenate([self._has_zone(column)[timed] for column in (start, end)])
        if form == "timestamps" and zoned.any() and not zoned.all():
            raise self.batch.error(
                int(np.flatnonzero(timed)[zoned.argmin() % timed.sum()]),
                f"a time in {start!r} or {end!r} has no zone, and others have one. Write them all alike.",
            )
        # Taking the origin away first keeps the digits that a float would spend on the date.
        origin = starts[timed].min() if timed.any() else 0.0
        unit = {"numbers": self._unit(start), "clock times": 1.0, "timestamps": 1e-6}[form]
        starts, ends = (starts - origin) * unit, (ends - origin) * unit
        self._check(ends - starts, f"from {start!r} to {end!r} is")
        return starts, ends

    def order(self, column: str) -> Floats:
        return self._moments(column)[0]

    def days(self, column: str) -> pl.Series | None:
        """As ISO 8601. None for a column without dates."""
        if self._form(column) != "timestamps":
            return None
        return self.batch.dates(column, self.date_order).dt.date().cast(pl.String)

    def _check(self, seconds: Floats, what: str) -> None:
        if (row := first(pl.Series((seconds < 0) | (seconds > _LONGEST)))) is not None:
            raise self.batch.error(
                row,
                f"{what} {seconds[row]:g} seconds, which cannot be a duration. Correct it, or if it means "
                "that "
                f"there is none, list the cell's value in {self.batch.key}.missing.",
            )

    def _form(self, column: str) -> Form:
        """Going by the first cell that is not blank."""
        raw = self.batch.frame[column]
        sample = replace(self.batch, frame=raw.drop_nulls().head(1000).to_frame()).text(column).drop_nulls().head(1)
        if sample.str.contains(_CLOCK).any():
            return "clock times"
        is_date = sample.str.contains(r"\d{4}").any() and not sample.str.contains(_NUMBER).any()
        return "timestamps" if is_date or sample.str.contains(r"^\d+\.\d+\.\d+$").any() else "numbers"

    def _has_zone(self, column: str) -> Bools:
        dtype = self.batch.frame[column].dtype
        if isinstance(dtype, pl.Datetime):
            return np.full(len(self.batch), dtype.time_zone is not None)
        return self.batch.text(column).str.contains(f"(?i){_ZONE}|(?:z|utc|gmt)$").fill_null(False).to_numpy()

    def _unit(self, column: str) -> float:
        return 1.0 if isinstance(self.batch.frame[column].dtype, pl.Duration) else _SECONDS[self.spec.unit]

    def _numbers(self, column: str) -> Floats:
        return self.batch.numbers(column, self.spec.missing, key=f"{self.batch.key}.missing")

    def _moments(self, column: str) -> tuple[Floats, Form]:
        form = self._form(column)
        read = {"numbers": self._numbers, "clock times": self._clock_times, "timestamps": self._microseconds}
        return read[form](column), form

    def _clock_times(self, column: str) -> Floats:
        text = self.batch.text(column)
        parts = text.str.extract_groups(_CLOCK).struct.unnest()
        hours, minutes, seconds = (part.str.replace(",", ".").cast(pl.Float64) for part in parts)
        if (row := first(hours.is_null() & text.is_not_null())) is not None:
            raise self.batch.error(
                row,
                f"column {column!r} holds {shown(text[row])} among times such as 0:01:30. Write them all alike.",
            )
        return (3600 * hours + 60 * minutes + seconds).to_numpy()

    def _microseconds(self, column: str) -> Floats:
        """In UTC where a zone is given, since the clocks may change between a start and its end."""
        raw = self.batch.frame[column]
        if isinstance(raw.dtype, pl.Datetime):
            return raw.dt.epoch("us").cast(pl.Float64).to_numpy()
        text = self.batch.text(column)
        if (row := first(~text.str.contains(":", literal=True))) is not None:
            raise self.batch.error(
                row,
                f"column {column!r} holds {shown(text[row])}. Give a time too, as in 2024-01-31 09:30:05.",
            )
        sign, hours, minutes = text.str.extract_groups(_ZONE).struct.unnest()
        offset = (
            (sign + "1").cast(pl.Int64) * (60 * hours.cast(pl.Int64) + minutes.cast(pl.Int64).fill_null(0))
        ).fill_null(0)
        local = self.batch.dates(column, self.date_order).dt.epoch("us")
        return (local - 60_000_000 * offset).cast(pl.Float64).to_numpy()
