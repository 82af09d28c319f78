"""Finding the column that says when each row was captured, where it has another name than `date`."""

from contextlib import suppress

import polars as pl

from evenmatch.errors import InputError
from evenmatch.read.formats.cells import as_text
from evenmatch.read.formats.dates import iso_days
from evenmatch.read.views import AnyTable
from evenmatch.vocabulary import capture_time_names

_CELLS_TO_JUDGE = 50
_LEAST_SHARE_OF_DATES = 0.9


def find_date_column(table: AnyTable) -> str | None:
    """Return the column, such as `timestamp` or `captured_at`, that is named like a time of capture and holds dates.

    Its first cells are looked at, since a column `time` may as well hold durations.
    """
    for name in capture_time_names(table.columns):
        # Nothing asked for this column, so a fault in it is no error.
        with suppress(InputError):
            column = table.find_in_all(name)
            if column and _holds_dates(table.head([column]).raw(column)):
                return column
    return None


def date_column_of(frame: pl.DataFrame) -> str | None:
    """Return what `find_date_column` does, for a frame."""
    return next((name for name in capture_time_names(frame.columns) if _holds_dates(frame[name])), None)


def _holds_dates(cells: pl.Series) -> bool:
    """Return whether nearly all of the first cells that are not blank are dates, with or without a time of day."""
    if cells.dtype == pl.Date or isinstance(cells.dtype, pl.Datetime):
        return True
    text = as_text(cells.drop_nulls().head(_CELLS_TO_JUDGE)).drop_nulls()
    days = iso_days(text, "day_first")
    if days.has_nulls():
        days = days.fill_null(iso_days(text, "month_first"))
    return len(text) > 0 and days.count() >= _LEAST_SHARE_OF_DATES * len(text)
