"""Making the rows of the tables that can have hundreds of thousands, such as the sweep."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from pydantic import TypeAdapter

from evenmatch.result.base import Row

_ROWS_AT_ONCE = 256

_SomeRow = TypeVar("_SomeRow", bound=Row)


def many_rows(row_type: type[_SomeRow], columns: Iterable[dict[str, Any]]) -> Iterator[_SomeRow]:
    """Yield a row for each dictionary of columns. They are checked in batches, which is quicker than one by one."""
    remaining = iter(columns)
    while batch := list(islice(remaining, _ROWS_AT_ONCE)):
        yield from _list_adapter(row_type).validate_python(batch)


@cache
def _list_adapter(row_type: type[Row]) -> TypeAdapter[list[Any]]:
    return TypeAdapter(list[row_type])  # type: ignore[valid-type]
