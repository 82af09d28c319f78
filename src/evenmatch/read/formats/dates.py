"""Dates and times as people write them.

Most forms leave no doubt about which number is the day. A *year-last* date such as 01/02/2024 does leave doubt. Its
*order*, "day_first" or "month_first", is never guessed: either the plan gives it, or a number above 12 in the same
column proves it, as in 25/02/2024.

Text is put in lower case before it is matched, so the patterns here are in lower case. Their named groups are called
*fields*: `year`, `month`, `day`, `hour`, `minute`, `second`, and `half` for am or pm.
"""

import re
from datetime import date
from typing import get_args

import polars as pl

from evenmatch.plan.files import DateOrder
from evenmatch.read.formats.cells import BadCellError, as_text, first_true, quote_cell
from evenmatch.read.formats.lookup import distinct_rows

_COMPACT_TIME = (
    r"[-_ tT]?([0-2]\d)([0-5]\d)"  # The hour and minute.
    r"(?:([0-5]\d)[.,]?(\d{3}|\d{6})?)?([zZ]?)"  # Perhaps the second, its fraction and a Z.
)
_COMPACT_DAY_LENGTH = len("20240314")
COMPACT_DATETIME = rf"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d){_COMPACT_TIME}$"
"""A date and time without separators, such as 20240314090510."""
UNIX_TIME = r"^1\d{9}(?:\d{3}){0,3}(?:\.\d+)?$"
"""Seconds, milliseconds, microseconds or nanoseconds since 1970, for the years 2001 to 2033."""
_UNIX_MICROSECOND_DIGITS = 16
"""The digits of a Unix time in microseconds. Padding or cutting to this length converts from the other units."""
_SPREADSHEET_DAY_NUMBER = r"^[1-7]\d{4}(?:[.,]\d+)?$"

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_UNAMBIGUOUS_FORMS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d{1,2})[-/.](?P<day>\d{1,2})",  # 2024-03-14
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",  # 20240314
    rf"(?:[a-z]+,? )?{_DAY}\.?[- /]?{_MONTH_NAME},?[- /]?(?P<year>\d{{4}})",  # Thu, 14 March 2024
    rf"{_DAY}-{_MONTH_NAME}-(?P<year>\d\d)",  # 14-Mar-24
    rf"(?:[a-z]+,? )?{_MONTH_NAME} {_DAY},? (?P<year>\d{{4}})",  # March 14th, 2024
)
_YEAR_LAST_FORM = r"(?P<day>\d{1,2})[-/.] ?(?P<month>\d{1,2})[-/.] ?(?P<year>\d{4}|\d\d)"
"""A year-last date. The pattern calls the first number `day` and the second `month`, whatever the true order."""
_OPTIONAL_TIME = (
    r"(?:,?[ t]+(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?\s*(?P<half>[ap]m)?"
    r"\s*(?:z|utc|gmt|[-+]\d\d:?(?:\d\d)?)?)?"
)


TIME_OF_DAY = r",?[ Tt]+\d{1,2}:\d\d.*$"
"""The end of a cell, from where its time of day begins."""


class UnknownOrderError(BadCellError):
    """A year-last date in a column that does not show whether the day or the month comes first."""


def as_dates(column: pl.Series, order: DateOrder | None) -> pl.Series:
    """Return a column as dates and times, or raise `BadCellError`. Times are local, as written: a zone is ignored.

    `order` is the plan's order of day and month, if it gives one.
    """
    if isinstance(column.dtype, pl.Datetime):
        return column.dt.replace_time_zone(None).cast(pl.Datetime("us"))
    if column.dtype == pl.Date:
        return column.cast(pl.Datetime("us"))
    written = as_text(column)
    first_rows, codes = distinct_rows(written)
    distinct = written[first_rows]

    order = order or evident_date_order(distinct)
    if order is None:
        doubtful = _first_date_needing_order(distinct)
        if doubtful is not None:
            raise UnknownOrderError(
                first_true(written == doubtful) or 0,
                f"holds {quote_cell(doubtful)}, and its dates do not settle whether the day or the month is first.",
            )
        order = "day_first"  # Either order gives the same dates.

    datetimes = _parse_datetimes(distinct, order)
    unread = first_true(datetimes.is_null() & distinct.is_not_null())
    if unread is not None:
        cell = distinct[unread]
        raise BadCellError(first_true(written == cell) or 0, f"holds {quote_cell(cell)}, which {_why_no_date(cell)}")
    return datetimes[codes].alias(column.name)


def iso_days(text: pl.Series, order: DateOrder | None) -> pl.Series:
    """Return the day of each cell as 2024-03-14, or null where the cell is no date.

    If `order` is None, year-last dates give null too. Unlike `as_dates`, this never infers the order from other cells,
    so a cell gives the same day whichever rows it is read with.
    """
    days = _parse_datetimes(text, order).dt.date()
    first_rows, codes = distinct_rows(days)
    return days[first_rows].dt.strftime("%Y-%m-%d")[codes]


def year_last_days(column: pl.Series) -> pl.Series:
    """Return a column's distinct year-last dates that are valid in some order, without their times of day."""
    if column.dtype.is_temporal() or column.dtype.is_numeric():
        return pl.Series(dtype=pl.String)
    days = as_text(column).str.replace(TIME_OF_DAY, "").unique()
    days = days.filter(days.str.contains(f"^{_YEAR_LAST_FORM}$"))
    if days.is_empty():
        return days
    return days.filter(iso_days(days, "day_first").is_not_null() | iso_days(days, "month_first").is_not_null())


def year_last_separator(column: pl.Series) -> str | None:
    """Return the mark between the numbers of a column's first cell that is not blank, if that is a year-last date."""
    if column.dtype != pl.String:
        return None
    position = 0 if len(column) and column[0] else first_true(column != "")
    match = None if position is None else re.fullmatch(f"{_YEAR_LAST_FORM}{_OPTIONAL_TIME}", column[position].lower())
    return match.string[match.end("day")] if match else None


def with_iso_days(column: pl.Series, order: DateOrder) -> pl.Series:
    """Return a column of text with the day of each date written as 2024-03-14. Times and other cells stay."""
    days = column.str.strip_chars().str.replace(TIME_OF_DAY, "")
    distinct = days.unique()
    iso = days.replace_strict(distinct, iso_days(distinct, order), return_dtype=pl.String)
    return (iso + column.str.extract(TIME_OF_DAY, 0).fill_null("")).fill_null(column)


def evident_date_order(text: pl.Series) -> DateOrder | None:
    """Return the order of day and month that the column's year-last dates prove, or None if they prove none.

    A first number above 12 proves "day_first", and a second number above 12 proves "month_first". If both occur, or
    neither, the result is None. So it is if every date is like 24/03/14, whose first number may be the year.
    """
    days = _year_last_cells(as_text(text)).str.replace(TIME_OF_DAY, "").unique()
    fields = _extract_fields(days, _YEAR_LAST_FORM)
    first_is_day = (fields["day"].cast(pl.Int32, strict=False) > 12).any()
    second_is_day = (fields["month"].cast(pl.Int32, strict=False) > 12).any()
    if first_is_day == second_is_day:
        return None
    if second_is_day:
        return "month_first"
    return None if _may_start_with_year(fields) else "day_first"


def _year_last_cells(text: pl.Series) -> pl.Series:
    """Return those cells that have the form of a year-last date."""
    return text.filter(text.str.to_lowercase().str.contains(f"^{_YEAR_LAST_FORM}{_OPTIONAL_TIME}$"))


def _may_start_with_year(fields: pl.DataFrame) -> bool:
    """Return whether every date that was matched as year-last could start with its year instead, as 24/03/14 could.

    Such a date ends in two digits, and starts with two digits that are a year from 2000 to the present one.
    """
    first_number = pl.col("day")
    could_be_year = (first_number.str.len_bytes() == 2) & (
        first_number.cast(pl.Int32, strict=False) <= _two_digit_present_year()
    )
    ends_in_two_digits = pl.col("year").str.len_bytes() == 2
    return bool(fields.select((could_be_year & ends_in_two_digits).all()).item())


def _two_digit_present_year() -> int:
    """Return the last two digits of the present year."""
    return date.today().year % 100


def _first_date_needing_order(cells: pl.Series) -> str | None:
    """Return the first year-last cell that cannot be read without knowing the order, or None.

    Only a cell such as 03/03/2024, with two equal numbers and a four-digit year, needs no order. The result is also
    None if the first cell that needs one is not a valid date in either order, so that it is reported as no date.
    """
    cells = _year_last_cells(cells)
    fields = _extract_fields(cells.str.replace(TIME_OF_DAY, ""), _YEAR_LAST_FORM)
    numbers_differ = fields["day"].cast(pl.Int32, strict=False) != fields["month"].cast(pl.Int32, strict=False)
    position = first_true(numbers_differ | (fields["year"].str.len_bytes() == 2))
    if position is None:
        return None
    cell: str = cells[position]
    is_date = any(_parse_datetimes(pl.Series([cell]), order)[0] for order in get_args(DateOrder))
    return cell if is_date else None


def _why_no_date(cell: str) -> str:
    """Return the end of a sentence that says what is wrong with a cell that is no date, and the remedy."""
    if re.fullmatch(r"\d{4}", cell):
        return "is only a year. Give whole dates, or read years of birth as a variable's `column` with `bins`."
    if re.match(_SPREADSHEET_DAY_NUMBER, cell):
        return "may be a spreadsheet's number for a day. Format the column as dates, and save it again."
    if len(year_last_days(pl.Series([cell]))):
        return "has its day and month in the other order than the rest are read in. Write the dates as 2024-01-31."
    return "is not a date with a four-digit year. Write it as 2024-01-31."


def _parse_datetimes(text: pl.Series, order: DateOrder | None) -> pl.Series:
    """Return text as dates and times, with null where it is no date or needs an order that is not given.

    Nearly every cell may differ, but few days and times of day do, so each of those is read only once.
    """
    if text.str.ends_with(".").any():  # In some languages a date ends in a full stop.
        text = text.str.replace(r":?\.$", "")
    days, times = _split_at_time(text)
    first_days, day_codes = distinct_rows(days)
    first_times, time_codes = distinct_rows(times)
    datetimes = _midnights(days[first_days], order)[day_codes] + _times_of_day(times[first_times])[time_codes]
    if datetimes.has_nulls():
        datetimes = datetimes.fill_null(_parse_unix_times(text))
    return datetimes.alias(text.name)


def _split_at_time(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return each cell up to where its time of day begins, and the rest of it, which may be empty."""
    start = text.str.find(TIME_OF_DAY).fill_null(text.str.len_chars())
    is_compact = text.str.contains(COMPACT_DATETIME).fill_null(False)
    start = start.set(is_compact, _COMPACT_DAY_LENGTH)
    return text.str.head(start), text.str.slice(start)


def _midnights(days: pl.Series, order: DateOrder | None) -> pl.Series:
    """Return the start of each day that is written without a time, or null if it is no day."""
    days = days.str.to_lowercase()
    midnights = pl.Series(dtype=pl.Datetime("us")).clear(len(days))
    forms = _UNAMBIGUOUS_FORMS if order is None else (*_UNAMBIGUOUS_FORMS, _YEAR_LAST_FORM)
    for form in forms:
        rows = (midnights.is_null() & days.str.contains(f"^{form}$")).arg_true()
        if len(rows):
            fields = _extract_fields(days[rows], form)
            if form == _YEAR_LAST_FORM and order == "month_first":
                fields = fields.rename({"day": "month", "month": "day"})
            midnights.scatter(rows, _midnights_from_fields(fields))
        if midnights.null_count() == days.null_count():
            break
    return midnights


def _parse_unix_times(text: pl.Series) -> pl.Series:
    """Return the cells that are Unix times, in any unit, as dates and times. The others become null."""
    unix_times = text.set(~text.str.contains(UNIX_TIME).fill_null(False), None)
    whole_numbers = unix_times.str.replace(r"\..*", "")
    microseconds = whole_numbers.str.pad_end(_UNIX_MICROSECOND_DIGITS, "0").str.head(_UNIX_MICROSECOND_DIGITS)
    return microseconds.cast(pl.Int64).cast(pl.Datetime("us"))


def _extract_fields(text: pl.Series, form: str) -> pl.DataFrame:
    """Return a column of text for each field of a form, which is null where a cell is not of this form."""
    return text.str.extract_groups(f"^{form}$").struct.unnest()


def _number(field: str) -> pl.Expr:
    """Return a field as a number, or 0 where it is absent."""
    return pl.col(field).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)


def _midnights_from_fields(fields: pl.DataFrame) -> pl.Series:
    """Return the start of each day that the fields spell, with null where there is no such day."""
    month = pl.col("month").replace(_MONTHS, [str(month_number) for month_number in range(1, 13)])
    # A year of two digits is of this century. One that would lie ahead, as a year of birth may, is left unread.
    year_of_this_century = pl.when(_number("year") <= _two_digit_present_year()).then("20" + pl.col("year"))
    year = pl.when(pl.col("year").str.len_bytes() == 2).then(year_of_this_century).otherwise("year")
    midnight = pl.concat_str(year, month, "day", separator="-").str.to_datetime("%Y-%m-%d", strict=False)
    return fields.select(midnight.cast(pl.Datetime("us"))).to_series()


def _times_of_day(times: pl.Series) -> pl.Series:
    """Return how long after midnight each of the times from `_split_at_time` is, or null if it is no time."""
    # Give a compact time its separators, and drop those of any seconds or fraction that it lacks.
    times = times.str.replace(f"^{_COMPACT_TIME}$", " ${1}:${2}:${3}.${4}").str.replace(r":?\.$", "")
    fields = _extract_fields(times.str.to_lowercase(), f"(?P<time>{_OPTIONAL_TIME})")
    hour = (
        pl.when(pl.col("half") == "pm")
        .then(_number("hour") % 12 + 12)
        .when(pl.col("half") == "am")
        .then(_number("hour") % 12)
        .otherwise(_number("hour"))
    )
    seconds = hour * 3600 + _number("minute") * 60 + _number("second")
    since_midnight = pl.duration(microseconds=(seconds * 1e6).round().cast(pl.Int64))
    return fields.select(pl.when(pl.col("time").is_not_null()).then(since_midnight)).to_series()
