"""Demographic variables and their intersections."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from evenmatch.plan.statements import IntersectionStatements, VariableStatements

Kind = Literal[
    "sex", "gender", "ethnicity", "birthplace", "residence", "native_language",
    "age", "weight", "height", "skin_lightness", "other",
]  # fmt: skip
_KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)} | {"race": "ethnicity"}
MAX_GROUPS = 1000


def crossed_name(parts: Iterable[str]) -> str:
    """Return the name that the tables give to several variables or conditions taken together, such as "sex+age"."""
    return "+".join(parts)


def split_crossed_name(name: str) -> tuple[str, ...]:
    """Return the parts of a name such as "sex+age". Where there is a plan, ask `Plan.parts_of` instead."""
    return tuple(name.split("+"))


def crossed_label(parts: Iterable[str]) -> str:
    """A group of an intersection, such as "F+50+". Quotes keep a+b with c apart from a with b+c."""
    plain = re.compile(r'[^+"]+\+?')
    return "+".join(part if plain.fullmatch(part) else '"' + part.replace('"', '""') + '"' for part in parts)


def bin_labels(edges: Sequence[float]) -> tuple[str, ...]:
    """The groups that some cut points make, such as "<30", "30 to <50" and "50+"."""
    if not edges:
        return ("all",)
    digits = next((n for n in range(6, 17) if len({f"{edge:.{n}g}" for edge in edges}) == len(edges)), 17)
    shown = [str(int(edge)) if edge == int(edge) and abs(edge) < 1e15 else f"{edge:.{digits}g}" for edge in edges]
    return (f"<{shown[0]}", *(f"{lower} to <{upper}" for lower, upper in pairwise(shown)), f"{shown[-1]}+")


def check_cuts(bins: Sequence[float] | None, quantiles: int | None) -> None:
    if bins is not None and quantiles is not None:
        raise ValueError("give `bins` or `quantiles`, not both")
    if any(lower >= upper for lower, upper in pairwise(bins or ())):
        raise ValueError("`bins` must rise, with no value twice")


class Variable(VariableStatements):
    """A demographic variable."""

    column: str | tuple[str, ...] | None = None
    """The column that holds it, or a list of columns of readings to average. Default: the variable's name."""
    probe_column: str | None = None
    """Without a subject table: the column of the trial rows that holds the probe's value.
    Default: `probe_` and the name of the column."""
    reference_column: str | None = None
    """The same for the reference. Default: `reference_` or `bio_ref_` and the name of the column."""
    kind: Kind | None = None
    """Which of the standard's variables this is. A variable that is named after one needs no `kind`."""
    baseline: str | None = None
    """The group that the others are compared with."""
    bins: tuple[float, ...] | None = Field(None, min_length=1, max_length=MAX_GROUPS - 1)
    """Cut points of a continuous variable. Each belongs to the group above it."""
    quantiles: int | None = Field(None, ge=2, le=100)
    """Cut a continuous variable into this many groups of about equally many people."""
    missing: tuple[str | float, ...] = ()
    """Values that mean "unknown", such as 999. Blank cells always do."""
    map: dict[str, str] = {}
    """The group of each listed value, to respell or merge them. Other values stay as they are."""
    multi_select: str | None = Field(None, min_length=1)
    """What separates several answers in one cell. People who gave several form the group `(multiple)`."""
    average: bool = False
    """Take the mean of a person's rows, as with several skin readings."""
    birth_date: str | None = None
    """A column of dates of birth. With `capture_date`, the variable is the age in years at first capture."""
    capture_date: str | None = None
    """A column of capture dates, in the subject table or the sample table."""

    @property
    def continuous(self) -> bool:
        return self.bins is not None or self.quantiles is not None

    def kind_of(self, name: str) -> Kind | None:
        """Its kind, given the name that the plan has for it."""
        return self.kind or _KINDS.get(re.sub(r"[\s-]+", "_", name.strip().casefold()))

    def columns_of(self, name: str) -> tuple[str, ...]:
        """The columns that hold it, given the name that the plan has for it."""
        if self.birth_date is not None:
            return (self.birth_date,)
        return (self.column,) if isinstance(self.column, str) else self.column or (name,)

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        check_cuts(self.bins, self.quantiles)
        if (self.birth_date is None) != (self.capture_date is None):
            raise ValueError("give both `birth_date` and `capture_date`, or neither")
        if self.birth_date is not None and (self.column is not None or self.average):
            raise ValueError("an age from `birth_date` takes no `column` and no `average`")
        if self.continuous and (self.map or self.multi_select):
            raise ValueError("`map` and `multi_select` are for groups with names, not `bins` or `quantiles`")
        if not self.continuous and (self.average or self.birth_date or isinstance(self.column, tuple)):
            raise ValueError("averaged readings and ages from dates need `bins` or `quantiles`")
        return self


class Intersection(IntersectionStatements):
    """Several variables, crossed."""

    of: tuple[str, ...] = Field(min_length=2)
    """The variables to cross."""
    baseline: str | None = None
    """The group that the others are compared with."""

    @property
    def name(self) -> str:
        return crossed_name(self.of)
