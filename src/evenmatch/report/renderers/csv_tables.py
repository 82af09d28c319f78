"""The tables of a result as CSV files, one to a table."""

import csv
import io
from collections.abc import Iterable, Sequence
from functools import cache
from operator import attrgetter

import polars as pl

from evenmatch.errors import printable
from evenmatch.outputs import FORMATS
from evenmatch.result.base import Row
from evenmatch.result.frames import columns
from evenmatch.result.model import Results, row_types

_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")
"""The characters that make a spreadsheet run a cell as a formula. The last four are the full-width forms."""


def csv_tables(results: Results) -> dict[str, bytes]:
    """Return a UTF-8 file for each table that has rows, by its path within the output folder."""
    files = {}
    for table, row_type in row_types().items():
        rows = getattr(results, table)
        if not rows:
            continue
        column_names = columns(row_type)
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(column_names)
        writer.writerows(zip(*(_csv_column(rows, column) for column in column_names), strict=True))
        files[FORMATS["csv"].file(table)] = text.getvalue().encode()
    return files


def _csv_column(rows: Sequence[Row], column: str) -> Iterable[object]:
    """Return a column's values as they are written. Numbers stay as they are, and each text is made safe once."""
    values = list(map(attrgetter(column), rows))
    if set(map(type, values)) <= {int, float, type(None)}:
        return values
    return map(cache(_csv_value), values)


def csv_of_frame(frame: pl.DataFrame) -> bytes:
    """Return a frame as a UTF-8 file whose text is as safe as that of `csv_tables`. It may have millions of rows."""
    safe_columns = []
    for column in frame:
        if column.dtype == pl.String:
            # Plain ASCII that starts with a letter or a digit is written as it is, and is nearly all that there is.
            unusual = column.filter(~column.str.contains("^[A-Za-z0-9][ -~]*$")).unique()
            safe_columns.append(column.replace({text: _csv_value(text) for text in unusual}))
        else:
            safe_columns.append(column)
    header = io.StringIO()
    csv.writer(header).writerow([_csv_value(name) for name in frame.columns])
    rows = pl.DataFrame(safe_columns).write_csv(include_header=False, line_terminator="\r\n")
    return (header.getvalue() + rows).encode()


def _csv_value(value: object) -> object:
    """Return a value as it is written to a CSV file.

    A spreadsheet runs a text such as "=1+1" as a formula even if it is in quotes, so such a text gets an apostrophe
    first.
    """
    if isinstance(value, bool):
        return "true" if value else "false"
    if value is None or isinstance(value, int | float):
        return value
    text = printable(as_text(value), keep="\n")
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def as_text(value: object) -> str:
    """Return a value of a table as the text of one cell. The items of a list are joined by semicolons."""
    if isinstance(value, tuple | list):
        return "; ".join(str(item) for item in value)
    return str(value)
