"""Demographic variables and their intersections."""

from typing import Literal

from pydantic import Field

from evenmatch.plan.statements import IntersectionStatements, VariableStatements

Kind = Literal[
    "sex", "gender", "ethnicity", "birthplace", "residence", "native_language",
    "age", "weight", "height", "skin_lightness", "other",
]  # fmt: skip


class Variable(VariableStatements):
    """A demographic variable."""

    column: str | None = None
    """The column that holds it. Default: the variable's name."""
    kind: Kind | None = None
    """Which of the standard's variables this is. Default: the name, where that is a kind."""
    baseline: str | None = None
    """The group that the others are compared with."""
    bins: tuple[float, ...] | None = None
    """Cut points of a continuous variable. Each belongs to the group above it."""
    quantiles: int | None = Field(None, ge=2, le=100)
    """Cut a continuous variable into this many groups of about equally many people."""


class Intersection(IntersectionStatements):
    """Several variables, crossed."""

    of: tuple[str, ...] = Field(min_length=2)
    """The variables to cross."""
    baseline: str | None = None
    """The group that the others are compared with."""

    @property
    def name(self) -> str:
        return "+".join(self.of)
