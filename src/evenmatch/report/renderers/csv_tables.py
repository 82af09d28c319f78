"""Each table of a result as a CSV file."""

import csv
import io

from evenmatch.errors import printable
from evenmatch.outputs import FORMATS
from evenmatch.result.frames import columns
from evenmatch.result.results import Results, row_types

_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def csv_tables(results: Results) -> dict[str, bytes]:
    """A UTF-8 file for each table that has rows, by file name."""
    files = {}
    for name, kind in row_types().items():
        if rows := getattr(results, name):
            names = columns(kind)
            text = io.StringIO()
            writer = csv.writer(text)
            writer.writerow(names)
            writer.writerows([_cell(getattr(row, column)) for column in names] for row in rows)
            files[FORMATS["csv"].file(name)] = text.getvalue().encode()
    return files


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    if value is None or isinstance(value, int | float):
        return value
    text = printable(as_text(value), keep="\n")
    # A spreadsheet would run this as a formula, quoted or not.
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def as_text(value: object) -> str:
    return "; ".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
