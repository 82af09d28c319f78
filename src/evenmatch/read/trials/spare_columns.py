"""Finding the columns of a table that the plan does not use, which the checks look into."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from evenmatch.errors import InputError
from evenmatch.read.views import AnyTable

_MOST_COLUMNS = 30
"""The most unused columns of a table that are looked at."""


def spare_columns(table: AnyTable, used: Collection[str]) -> list[str]:
    """Return the first columns of a table that are not among those `used`, and that hold one plain value to a cell."""
    taken = set(_found(table, used))
    spare = [column for column in _found(table, table.columns[: len(taken) + _MOST_COLUMNS]) if column not in taken]
    with suppress(InputError):
        if spare:
            first_rows = table.head(spare)
            return [column for column in spare if not first_rows.raw(column).dtype.is_nested()]
    return []


def _found(table: AnyTable, names: Collection[str]) -> Iterator[str]:
    """Yield the column of each name that every file of a table has just once."""
    for name in names:
        with suppress(InputError):
            column = table.find_in_all(name)
            if column:
                yield column
