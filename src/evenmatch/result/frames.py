"""A table's columns, what each of them means, and the table as a Polars frame."""

from collections.abc import Sequence
from typing import Any, get_args, get_origin

import polars as pl
from pydantic import BaseModel

from evenmatch._descriptions import descriptions
from evenmatch.result.base import Row

_POLARS_TYPES: dict[Any, type[pl.DataType]] = {bool: pl.Boolean, int: pl.Int64, float: pl.Float64}
_COMMON_MEANINGS = {
    "system": "The system's name in the plan.",
    "variable": "The variable or intersection.",
    "group": "A group of that variable.",
    "versus": "What `group` is compared with.",
    "metric": "Such as `fmr` or `fnmr`.",
    "measure": "Such as `difference`, `ratio` or `gini`.",
    "subjects": "The number of people.",
    "trials": "The number of trials.",
    "errors": "The number of them that went wrong.",
    "threshold": "On the system's own scale.",
    "estimate": "The value in these data.",
    "lower": "The lower limit of the interval.",
    "upper": "The upper limit of the interval.",
    "trial_upper": "The upper limit of the standard's interval.",
    "p_value": "Of the test for parity.",
    "significant": "Whether `p_adjusted` is below alpha.",
    "withheld": "The group enters no differential.",
    "reason": "A code for why a number is null or the group is withheld.",
    "note": "Why a number is null, or what else to know of this row.",
}
"""The meanings of the columns that many tables share. A type of row can describe any of them in its own words."""


def meaning(row_type: type[BaseModel], column: str) -> str | None:
    """Return the description of a column: the text under its field, or else the common meaning of its name."""
    return descriptions(row_type).get(column) or _COMMON_MEANINGS.get(column)


def columns(row_type: type[Row]) -> list[str]:
    """Return the names of a table's columns. Those that identify a row, `row_type.key`, come first."""
    return list(dict.fromkeys((*row_type.key, *row_type.model_fields)))


def as_frame(row_type: type[Row], rows: Sequence[Row]) -> pl.DataFrame:
    """Return a table as a Polars frame. The columns and their types come from `row_type`, so `rows` may be empty."""
    series = []
    for column in columns(row_type):
        annotation = row_type.model_fields[column].annotation
        values = [getattr(row, column) for row in rows]
        if get_origin(annotation) is tuple:  # As in the CSV files, so that every frame can be written to one.
            series.append(pl.Series(column, ["; ".join(map(str, items)) for items in values], pl.String))
        else:
            series.append(pl.Series(column, values, _polars_type(annotation)))
    return pl.DataFrame(series)


def _polars_type(annotation: Any) -> type[pl.DataType]:
    """Return the Polars type for a field's annotation, such as `float | None`. All but numbers and booleans is text."""
    for python_type in (annotation, *get_args(annotation)):
        if python_type in _POLARS_TYPES:
            return _POLARS_TYPES[python_type]
    return pl.String
