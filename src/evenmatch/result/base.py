"""What the rows of every table of a result share: their base classes, two special labels, and helpers for making rows.

In every module of tables, the text under a field is published. It is that column's description in the JSON Schema, the
results reference and the workbook. Columns that many tables share are described once, in `frames`.

A *variable* is a demographic attribute, such as sex, and its values are *groups*. The *public edition* of a result is a
copy that is fit to publish, with the systems' names and the figures of small groups removed.
"""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import ClassVar, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict

SUPPRESSED = "(suppressed)"
"""The label that a public edition puts in place of a name that it leaves out."""

Verdict = Literal["pass", "fail", "inconclusive"]

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


class Span(NamedTuple):
    """An estimate with the limits of its interval. Any of the three may be unknown."""

    estimate: float | None
    lower: float | None
    upper: float | None


class Row(BaseModel):
    """A row of one of a result's tables.

    JSON has no NaN or infinity, so None stands for an undefined, withheld or infinite number. The row's `note` then
    says why.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    key: ClassVar[tuple[str, ...]]
    """The columns that tell the rows of a table apart."""


class GroupValue(Row):
    """The base of rows that give one system's metric for everyone, for a group, or for a variable's pool.

    A variable's pool is the trials of all its groups together. For FMR it differs from everyone's trials, because it
    leaves out the pairs of people from different groups.
    """

    key: ClassVar[tuple[str, ...]] = ("system", "variable", "group", "metric")
    system: str
    variable: str | None
    """Null for everyone."""
    group: str | None
    """Null for everyone, and in a variable's pool."""
    metric: str


class Tables(BaseModel):
    """The base of a set of related tables. Each field of a subclass is a table: a list of one kind of row."""

    model_config = ConfigDict(defer_build=True)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Return the items in lists by their key. Keys and items keep the order in which they first appear."""
    by_key: dict[Key, list[Item]] = {}
    for item in items:
        by_key.setdefault(key(item), []).append(item)
    return by_key


def finite(value: float | None) -> float | None:
    """Return a number as a row can store it: as a plain float, or as None if it is NaN or infinite."""
    if value is None or not math.isfinite(value):
        return None
    return float(value)


def joined(*sentences: str | None) -> str | None:
    """Return the sentences as one note, skipping any that is None or empty. Return None if none is left."""
    return " ".join(sentence for sentence in sentences if sentence) or None
