"""A table as a Polars frame, whose columns and types do not depend on its rows."""

from collections.abc import Sequence
from typing import Any, get_args

import polars as pl

from evenmatch.result.base import Row

_TYPES: dict[Any, type[pl.DataType]] = {bool: pl.Boolean, int: pl.Int64, float: pl.Float64}


def columns(kind: type[Row]) -> list[str]:
    """The key first."""
    return list(dict.fromkeys((*kind.key, *kind.model_fields)))


def as_frame(kind: type[Row], rows: Sequence[Row]) -> pl.DataFrame:
    return pl.DataFrame(
        pl.Series(name, [getattr(row, name) for row in rows], _dtype(kind.model_fields[name].annotation))
        for name in columns(kind)
    )


def _dtype(annotation: Any) -> type[pl.DataType]:
    return next((_TYPES[option] for option in (annotation, *get_args(annotation)) if option in _TYPES), pl.String)
