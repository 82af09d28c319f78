"""Dates as people write them. The order of day and month is never guessed."""

import polars as pl

from evenmatch.plan.files import DateOrder
from evenmatch.read.formats.cells import BadCellError, as_text, first, shown

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME = (
    r"(?:,?[ t]+(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?\s*(?P<half>[ap]m)?"
    r"\s*(?:z|utc|gmt|[-+]\d\d:?(?:\d\d)?)?)?$"
)
_MONTH_NAME = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_FORMS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d{1,2})[-/.](?P<day>\d{1,2})",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    rf"(?:[a-z]+,? )?{_DAY}\.?[- /]?{_MONTH_NAME},?[- /]?(?P<year>\d{{4}})",
    rf"(?:[a-z]+,? )?{_MONTH_NAME} {_DAY},? (?P<year>\d{{4}})",
)
_YEAR_LAST = r"(?P<day>\d{1,2})[-/.] ?(?P<month>\d{1,2})[-/.] ?(?P<year>\d{4})"


def _fields(text: pl.Series, form: str) -> pl.DataFrame:
    return text.str.extract_groups(f"^{form}{_TIME}").struct.unnest()


def order_shown(text: pl.Series) -> DateOrder | None:
    """The order that a day past 12 proves."""
    fields = _fields(as_text(text).str.to_lowercase(), _YEAR_LAST).select("day", "month")
    day_first, month_first = ((part.cast(pl.Int32, strict=False) > 12).any() for part in fields)
    return None if day_first == month_first else "day_first" if day_first else "month_first"


def _moments(fields: pl.DataFrame) -> pl.Series:
    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    month = pl.col("month").replace(_MONTHS, [str(number) for number in range(1, 13)])
    date = pl.concat_str("year", month, "day", separator="-").str.to_datetime("%Y-%m-%d", strict=False)
    hour = pl.when(pl.col("half").is_null()).then(number("hour")).otherwise(number("hour") % 12)
    hour += (pl.col("half") == "pm").fill_null(False) * 12
    seconds = hour * 3600 + number("minute") * 60 + number("second")
    moment = date + pl.duration(microseconds=(seconds * 1e6).round().cast(pl.Int64))
    return fields.select(moment.cast(pl.Datetime("us"))).to_series()


def _parsed(text: pl.Series, order: DateOrder | None) -> pl.Series:
    """Null where the text is no date, or needs an order that is not given."""
    text = text.str.to_lowercase()
    moments = pl.repeat(None, len(text), dtype=pl.Datetime("us"), eager=True)
    for form in (*_FORMS, *[_YEAR_LAST] * (order is not None)):
        if moments.has_nulls():
            fields = _fields(text, form)
            swapped = form == _YEAR_LAST and order == "month_first"
            moments = moments.fill_null(_moments(fields.rename({"day": "month", "month": "day"} if swapped else {})))
    return moments


def plain_days(text: pl.Series, order: DateOrder | None) -> pl.Series:
    """ISO 8601 days, null where the cell and `order` do not settle the day. So any batch gives the same."""
    distinct = text.drop_nulls().unique()
    days = _parsed(distinct, order).dt.strftime("%Y-%m-%d")
    return text.replace_strict(distinct, days, default=None, return_dtype=pl.String)


def as_dates(column: pl.Series, order: DateOrder | None) -> pl.Series:
    """Local dates and times, as written: a time zone is ignored."""
    if isinstance(column.dtype, pl.Datetime):
        return column.dt.replace_time_zone(None).cast(pl.Datetime("us"))
    if column.dtype == pl.Date:
        return column.cast(pl.Datetime("us"))
    written = as_text(column)
    distinct = written.drop_nulls().unique(maintain_order=True)
    text = distinct.str.to_lowercase()
    order = order or order_shown(text)
    if order is None:
        year_last = _fields(text, _YEAR_LAST)
        day, month = (year_last[part].cast(pl.Int32, strict=False) for part in ("day", "month"))
        if (at := first(day != month)) is not None:
            raise BadCellError(
                first(written == distinct[at]) or 0,
                f"holds {shown(distinct[at])}, and its dates do not settle whether the day or the month is first. "
                'Write them as 2024-01-31, or set subjects.date_order to "day_first" or "month_first".',
            )
    moments = _parsed(distinct, order or "day_first")
    if (at := first(moments.is_null())) is not None:
        raise BadCellError(
            first(written == distinct[at]) or 0,
            f"holds {shown(distinct[at])}, which is not a date with a four-digit year. Write it as 2024-01-31.",
        )
    return written.replace_strict(distinct, moments, default=None, return_dtype=pl.Datetime("us"))
