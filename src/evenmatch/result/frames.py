"""A table as a Polars frame, whose columns and types do not depend on its rows."""

from collections.abc import Sequence
from typing import Any, get_args

import polars as pl
from pydantic import BaseModel

from evenmatch._descriptions import descriptions
from evenmatch.result.base import Row

_TYPES: dict[Any, type[pl.DataType]] = {bool: pl.Boolean, int: pl.Int64, float: pl.Float64}
_MEANINGS = {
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
"""Of the columns that many tables share."""


def meaning(kind: type[BaseModel], column: str) -> str | None:
    return descriptions(kind).get(column) or _MEANINGS.get(column)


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
