"""A transaction log's durations and times, as seconds.

A column has one of three *forms*: "numbers" in the plan's unit, "clock times" such as 0:01:30, or "timestamps" with a
date. Numbers are the hard case, since they may also be times since 1970, a spreadsheet's day numbers, or times written
as bare digits. Where the cells prove one of those readings, it is used. Where they only suggest it, a question asks the
user to say which is meant.

The *plan* is the user's file of settings, and `spec` is its section for the log. The unit there is seconds by default.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.plan.files import DateOrder, Transactions
from evenmatch.questions import Answer, Question
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import first_true, quote_cell
from evenmatch.read.formats.dates import COMPACT_DATETIME

TimeForm = Literal["numbers", "clock times", "timestamps"]

_SECONDS_PER_DAY = 86_400
_SECONDS_PER_UNIT = {"seconds": 1.0, "milliseconds": 1e-3, "minutes": 60.0, "days": float(_SECONDS_PER_DAY)}
_MICROSECONDS_PER_MINUTE = 60_000_000
_LONGEST_DURATION = 1e9
"""In seconds, which is thirty years. A longer duration is a timestamp or a placeholder."""

# A spreadsheet keeps a time without a date as one on the day before its calendar begins.
_CLOCK_TIME = r"^(?:1899-12-3[01][ T])?(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)$"
_CLOCK_DIGITS = r"^([01]?\d|2[0-3])([0-5]\d)([0-5]\d)((?:[.,]\d+)?)$"  # 90510 for 9:05:10
_DATE_DIGITS = r"^(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d$"  # 20240314
_SHORT_YEAR_DIGITS = r"^[0-3]\d(?:0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d[0-5]\d$"  # 240314090510
_ROUNDED_BY_SPREADSHEET = r"^\d(?:[.,]\d{1,5})?E\+\d\d$"  # 1.71041E+12
_ZONE_OFFSET = r":\d\d(?:[.,]\d+)?\s*(?:[AaPp][Mm]\s*)?([-+])(\d\d):?(\d\d)?$"
_NUMBER = r"^[-+]?[\d.,]+(?:[eE][-+]?\d+)?$"
_ISO_TIME = re.compile(r"\d{4}-\d+-\d+(?P<separator>[ T])\d+:\d+:\d+(?:\.(?P<decimals>\d+))?(?P<zone>Z?)")
_FIXED_FRACTIONS = {0: "", 3: ".%3f", 6: ".%6f", 9: ".%9f"}
"""The formats of a second's fraction that have a fixed width, by their number of digits."""

# Seconds since 1970, for the years 2001 to 2033.
_EARLIEST_EPOCH_SECONDS, _LATEST_EPOCH_SECONDS = 1e9, 2e9
# A spreadsheet's day numbers, for the years 1954 to 2119.
_EARLIEST_DAY_NUMBER, _LATEST_DAY_NUMBER = 20_000, 80_000
_SMALLEST_TIME_IN_DIGITS = 10_000
"""The time 1:00:00 written as digits. Smaller numbers are not suspected of being clock times."""
_SPAN_THAT_SUGGESTS_DAYS = 0.05
"""If the median of end minus start is below this, the times may be in days. 0.05 days is 72 minutes, whereas 0.05
seconds is less than any transaction takes."""
_DURATION_THAT_SUGGESTS_DAYS = 0.005
"""If the median of a column of durations is below this, they may be in days. 0.005 days is about 7 minutes."""
_WHOLE_SECOND_TOLERANCE = 0.05
"""How far from a whole number of seconds a duration may be, in seconds, and still count as whole."""
_CELLS_TO_TRY_FIRST = 100
_CELLS_TO_FIND_FORM = 1000


def with_iso_times(batch: Batch, columns: Iterable[str]) -> Batch:
    """Return the batch with those of the columns parsed that hold only plain ISO 8601 times.

    This is done once, ahead of everything else, since the reader of every other form is many times slower.
    """
    for column in columns:
        cells = batch.raw(column)
        if cells.dtype == pl.String and (times := iso_times(cells)) is not None:
            batch = batch.with_columns(times)
    return batch


def iso_times(cells: pl.Series) -> pl.Series | None:
    """Return some text as times, or None unless all that is not blank is plain ISO 8601, without a zone or in UTC."""
    first = _ISO_TIME.fullmatch(cells.first(ignore_nulls=True) or "")  # type: ignore[arg-type]
    if first is None:
        return None
    separator, decimals, zone = first.group("separator", "decimals", "zone")
    # Polars reads a format of fixed width ten times as quickly, so the cells are first read as the first is written.
    fraction = _FIXED_FRACTIONS.get(len(decimals or ""), "%.f")
    times = cells.str.to_datetime(
        f"%Y-%m-%d{separator}%H:%M:%S{fraction}{zone}", time_unit="us", strict=False, cache=False
    )
    if times.count() < cells.count():
        rows = (times.is_null() & cells.is_not_null()).arg_true()
        others = cells.gather(rows).str.replace(" ", "T", literal=True)
        times.scatter(rows, others.str.to_datetime(f"%Y-%m-%dT%H:%M:%S%.f{zone}", time_unit="us", strict=False))
    # A time on a day in 1899 is a spreadsheet's clock time, and not a timestamp (see `_CLOCK_TIME`).
    if times.count() < cells.count() or (times < datetime(1901, 1, 1)).any():
        return None
    return times.dt.replace_time_zone("UTC") if zone else times


@dataclass(frozen=True)
class Clock:
    """Reads the columns of durations and times in a log's rows."""

    spec: Transactions
    section: tuple[str, ...]
    """Where `spec` stands in the plan, for the answers to a question."""
    batch: Batch
    date_order: DateOrder | None

    def take(self, rows: Ints, columns: Sequence[str]) -> "Clock":
        """Return the clock of some rows and columns, in which the cells that the plan lists as `missing` are blank."""
        frame = pl.DataFrame([self.batch.raw(column) for column in dict.fromkeys(columns)])
        batch = replace(self.batch, frame=frame)
        is_every_row = len(rows) == len(batch) and (rows[1:] > rows[:-1]).all()
        if not is_every_row:
            batch = batch.take(rows)
        missing = [word.strip().lower() for word in self.spec.missing]
        for column in columns:
            if missing and not batch.raw(column).dtype.is_temporal():
                is_missing = batch.text(column).str.to_lowercase().is_in(missing).fill_null(False)
                batch = batch.with_columns(
                    pl.select(pl.when(~is_missing).then(batch.raw(column))).to_series().alias(column)
                )
        return replace(self, batch=with_iso_times(batch, columns) if missing else batch)

    def durations(self, column: str) -> Floats:
        """Return a column of durations in seconds, with NaN where it is blank."""
        if self._form(column) == "clock times":
            seconds = self._read_clock_times(column)
        else:
            seconds = self._read_numbers(column) * self._seconds_per_unit(column)
            if not self._unit_is_stated:
                self._refuse_durations_in_days(column, seconds)
            seconds = self._without_day_noise(seconds)
        self._check_durations(seconds, f"column {column!r} holds")
        return seconds

    def spans(self, start: str, end: str) -> tuple[Floats, Floats]:
        """Return the columns `start` and `end` as seconds from the earliest start, with NaN for blanks."""
        self._refuse_rounded_times(start)
        digit_form = self._form_of_digits((start, end))
        form = digit_form or self._form(start)
        starts = self._read_times(start, form)
        end_form = digit_form or self._form(end)
        ends = self._read_times(end, end_form)
        timed = ~np.isnan(starts + ends)
        if timed.any() and form != end_form:
            raise self.batch.error(
                int(timed.argmax()),
                f"column {start!r} holds {form} and {end!r} holds {end_form}. Write both alike.",
            )

        if form == "timestamps":
            self._refuse_mixed_zones(start, end, timed)
            seconds_per_unit = 1e-6  # Timestamps are read as microseconds.
        elif form == "clock times":
            seconds_per_unit = 1.0
        elif self._unit_is_stated or not timed.any():
            seconds_per_unit = self._seconds_per_unit(start)
        else:
            seconds_per_unit = self._infer_unit(start, end, starts, ends)
        # Taking the origin away first keeps the digits that a float would spend on the date.
        origin = starts[timed].min() if timed.any() else 0.0
        starts = self._without_day_noise((starts - origin) * seconds_per_unit)
        ends = self._without_day_noise((ends - origin) * seconds_per_unit)
        self._check_durations(ends - starts, f"from {start!r} to {end!r} is")
        return starts, ends

    def sort_keys(self, column: str) -> Floats:
        """Return numbers that put a column's times in order, in whatever unit their form gives."""
        return self._read_times(column, self._form(column))

    def days(self, column: str) -> pl.Series | None:
        """Return the day of each time, or None for a column whose times have no dates."""
        if "timestamps" not in (self._form(column), self._form_of_digits([column])):
            return None
        return self.batch.dates(column, self.date_order).dt.date()

    # ---- Which form and unit a column has

    @property
    def _unit_is_stated(self) -> bool:
        """Whether the plan gives the unit itself, and does not leave it at the default."""
        return "unit" in self.spec.model_fields_set

    def _seconds_per_unit(self, column: str) -> float:
        """Return the seconds in one of the plan's units.

        A column that is typed as durations is read in seconds, and so are durations beside times of day in digits.
        """
        if isinstance(self.batch.raw(column).dtype, pl.Duration) or self.spec.unit == "hhmmss":
            return 1.0
        return _SECONDS_PER_UNIT[self.spec.unit]

    def _form(self, column: str) -> TimeForm:
        """Return a column's form, going by its first cell that is not blank."""
        first_cells = self.batch.raw(column).drop_nulls().head(_CELLS_TO_FIND_FORM)
        cell = replace(self.batch, frame=first_cells.to_frame()).text(column).drop_nulls().head(1)

        def matches(pattern: str) -> bool:
            return cell.str.contains(pattern).any()

        if matches(_CLOCK_TIME):
            return "clock times"
        has_date = matches(r"\d{4}|^\d+[-/]\w+[-/]\d") and not matches(_NUMBER)
        is_dotted_date = matches(r"^\d+\.\d+\.\d+$")
        return "timestamps" if has_date or is_dotted_date else "numbers"

    def _form_of_digits(self, columns: Sequence[str]) -> TimeForm | None:
        """Return the form of times that are written as bare digits, such as 20240314090510. None if they are not."""
        if self._form(columns[0]) != "numbers" or not self.batch.raw(columns[0]).count():
            return None
        if self._all_match(columns, COMPACT_DATETIME):
            return "timestamps"
        if self.spec.unit == "hhmmss":
            return "clock times"
        if self._unit_is_stated:
            return None
        if self._all_match(columns, _DATE_DIGITS):
            return "timestamps"
        # Six digits are certainly a time only if some keep a leading zero, as 090510 does.
        six_clock_digits = self._all_match(columns, _CLOCK_DIGITS) and self._all_match(columns, r"^\d{6}\b")
        if six_clock_digits and self.batch.text(columns[0]).str.starts_with("0").any():
            return "clock times"
        return None

    def _all_match(self, columns: Sequence[str], pattern: str) -> bool:
        """Return whether every cell of the columns matches a pattern. The first rows, which usually tell, go first."""
        first_rows = self.batch.take(np.arange(min(len(self.batch), _CELLS_TO_TRY_FIRST)))
        for batch in (first_rows, self.batch):
            if not all(batch.text(column).str.contains(pattern).all() for column in columns):
                return False
        return True

    def _infer_unit(self, start: str, end: str, starts: Floats, ends: Floats) -> float:
        """Return the seconds in one unit of numeric times, where the plan states no unit.

        `start` and `end` name the columns, and `starts` and `ends` are their numbers. Milliseconds, microseconds and
        nanoseconds since 1970 are recognised by their size. Numbers that may be days, or clock times written as digits,
        are a question. Anything else is taken as seconds.
        """
        if np.isinf(starts + ends).any():
            # An infinite time would spoil the tests of size below, so the default unit is kept.
            return self._seconds_per_unit(start)
        timed = ~np.isnan(starts + ends)
        earliest, latest = starts[timed].min(), ends[timed].max()
        for unit in (1e-3, 1e-6, 1e-9):
            if earliest * unit >= _EARLIEST_EPOCH_SECONDS and latest * unit < _LATEST_EPOCH_SECONDS:
                return unit

        lengths = ends[timed] - starts[timed]
        # A spreadsheet stores a time of day as a fraction from 0 to 1, and a date with its time as a day number.
        like_days = latest <= 1 or (earliest > _EARLIEST_DAY_NUMBER and latest < _LATEST_DAY_NUMBER)
        if like_days and lengths.any() and np.median(lengths) < _SPAN_THAT_SUGGESTS_DAYS:
            raise self._question_of_days(start, timed, lengths[0])

        # 90510 may mean 9:05:10, and 240314090510 that time on 14 March 2024. The last two digits are then the seconds.
        # If every start and its end differ only in those two, the durations are the same under either reading.
        crosses_minute = (starts[timed] // 100 != ends[timed] // 100).any()
        if crosses_minute and latest >= _SMALLEST_TIME_IN_DIGITS and self._may_be_digits((start, end)):
            row = int(timed.argmax())
            problem = (
                f"{self.batch.place(row)}: column {start!r} holds {quote_cell(self.batch.text(start)[row])}, which "
                "may be a time written as digits."
            )
            as_digits = Answer("they are times of day, as 90510 is 9:05:10", self.section, {"unit": "hhmmss"})
            if not self._all_match((start, end), _CLOCK_DIGITS):
                as_digits = Answer("they are dates with times", deed="write them as 2024-01-31 09:05:10")
            raise Question(problem, [as_digits, self._unit_answer("seconds")])
        return self._seconds_per_unit(start)

    def _may_be_digits(self, columns: Sequence[str]) -> bool:
        """Return whether all the numbers could be clock times, or timestamps with a two-digit year, in bare digits."""
        return self._all_match(columns, _CLOCK_DIGITS) or self._all_match(columns, _SHORT_YEAR_DIGITS)

    # ---- Checks

    def _refuse_durations_in_days(self, column: str, durations: Floats) -> None:
        """Refuse durations that are very small as seconds, and are whole seconds if taken as days."""
        if not (durations < _DURATION_THAT_SUGGESTS_DAYS).any():
            return
        positive = durations[(durations > 0) & (durations <= _LONGEST_DURATION)]
        if not len(positive) or np.median(positive) >= _DURATION_THAT_SUGGESTS_DAYS:
            return
        seconds_if_days = positive * _SECONDS_PER_DAY
        if (np.abs(seconds_if_days - np.round(seconds_if_days)) < _WHOLE_SECOND_TOLERANCE).all():
            raise self._question_of_days(column, durations > 0, positive[0])

    def _question_of_days(self, column: str, rows: Bools, length: float) -> Question:
        """Return the question of the unit, about the first of the marked rows, which lasts `length` units."""
        problem = (
            f"{self.batch.place(int(rows.argmax()))}: column {column!r} may count days, as a spreadsheet does: this "
            f"row takes {length * _SECONDS_PER_DAY:.4g} seconds if so, and {length:.3g} if not."
        )
        return Question(problem, [self._unit_answer("days"), self._unit_answer("seconds")])

    def _unit_answer(self, unit: str) -> Answer:
        """Return the answer that the log's numbers are in this unit."""
        return Answer(f"the numbers count {unit}", self.section, {"unit": unit})

    def _refuse_rounded_times(self, column: str) -> None:
        """Refuse times that a spreadsheet has cut to a few digits, such as 1.71041E+12."""
        cells = self.batch.raw(column)
        if cells.dtype != pl.String:
            return
        row = first_true(cells.str.contains(_ROUNDED_BY_SPREADSHEET))
        if row is not None:
            raise self.batch.error(
                row,
                f"column {column!r} holds {quote_cell(cells[row])}, a time that has lost digits. Export it again, as "
                "text.",
            )

    def _refuse_mixed_zones(self, start: str, end: str, timed: Bools) -> None:
        """Refuse timestamps of which some have a time zone and some have none. Only the `timed` rows count."""
        has_zone = np.concatenate([self._has_zone(start)[timed], self._has_zone(end)[timed]])
        if has_zone.any() and not has_zone.all():
            timed_rows = np.flatnonzero(timed)
            raise self.batch.error(
                int(timed_rows[has_zone.argmin() % len(timed_rows)]),
                f"a time in {start!r} or {end!r} has no zone, and others have one. Write them all alike.",
            )

    def _has_zone(self, column: str) -> Bools:
        """Return which of a column's timestamps have a time zone."""
        dtype = self.batch.raw(column).dtype
        if isinstance(dtype, pl.Datetime):
            return np.full(len(self.batch), dtype.time_zone is not None)
        return self.batch.text(column).str.contains(f"(?i){_ZONE_OFFSET}|(?:z|utc|gmt)$").fill_null(False).to_numpy()

    def _check_durations(self, seconds: Floats, description: str) -> None:
        """Refuse a duration that is negative or absurdly long. `description` opens the sentence of the error."""
        row = first_true(pl.Series((seconds < 0) | (seconds > _LONGEST_DURATION)))
        if row is not None:
            raise self.batch.error(
                row,
                f"{description} {seconds[row]:g} seconds, which cannot be a duration. Correct it, or if it means that "
                f"there is none, list the cell's value in {self.batch.key}.missing.",
            )

    # ---- Reading each form

    def _read_times(self, column: str, form: TimeForm) -> Floats:
        """Return a column as its own numbers, as seconds for clock times, or as microseconds for timestamps."""
        if form == "numbers":
            return self._read_numbers(column)
        if form == "clock times":
            return self._read_clock_times(column)
        return self._read_timestamps(column)

    def _read_numbers(self, column: str) -> Floats:
        """Return a column of numbers, with NaN for blanks and for the plan's missing values."""
        return self.batch.numbers(column, self.spec.missing, key=f"{self.batch.key}.missing")

    def _read_clock_times(self, column: str) -> Floats:
        """Return times such as 0:01:30, or 000130 in a column of digits, as seconds."""
        text = self.batch.text(column)
        with_colons = text
        if self._form(column) == "numbers":
            with_colons = text.str.replace(_CLOCK_DIGITS, "${1}:${2}:${3}${4}")
        parts = with_colons.str.extract_groups(_CLOCK_TIME).struct.unnest()
        hours, minutes, seconds = parts.select(pl.all().str.replace(",", ".").cast(pl.Float64)).get_columns()
        row = first_true(hours.is_null() & text.is_not_null())
        if row is not None:
            raise self.batch.error(
                row,
                f"column {column!r} holds {quote_cell(text[row])} among times such as 0:01:30. Write them all alike.",
            )
        return (3600 * hours + 60 * minutes + seconds).to_numpy()

    def _read_timestamps(self, column: str) -> Floats:
        """Return microseconds since 1970. They are in UTC where a zone is given, as the clocks may change midway."""
        cells = self.batch.raw(column)
        if isinstance(cells.dtype, pl.Datetime):
            return cells.dt.epoch("us").cast(pl.Float64).to_numpy()
        text = self.batch.text(column)
        row = first_true(~text.str.contains(f":|{COMPACT_DATETIME}"))
        if row is not None:
            raise self.batch.error(
                row,
                f"column {column!r} holds {quote_cell(text[row])}. Give a time too, as in 2024-01-31 09:30:05.",
            )
        sign, hours, minutes = text.str.extract_groups(_ZONE_OFFSET).struct.unnest()
        plus_or_minus_one = (sign + "1").cast(pl.Int64)
        offset_minutes = plus_or_minus_one * (60 * hours.cast(pl.Int64) + minutes.cast(pl.Int64).fill_null(0))
        local = self.batch.dates(column, self.date_order).dt.epoch("us")
        return (local - _MICROSECONDS_PER_MINUTE * offset_minutes.fill_null(0)).cast(pl.Float64).to_numpy()

    def _without_day_noise(self, seconds: Floats) -> Floats:
        """Round to milliseconds if the unit is days. A spreadsheet keeps 15 digits, which leave noise below that."""
        return seconds.round(3) if self.spec.unit == "days" else seconds
