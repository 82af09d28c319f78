"""The people of a study, numbered, with their groups."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from evenmatch._arrays import Floats, Ints

MISSING = "(missing)"


@dataclass(frozen=True)
class Grouping:
    """One variable or intersection."""

    name: str
    labels: tuple[str, ...]
    """Groups that have people, in display order: bins ascending, others by name. `MISSING` is last."""
    codes: Ints
    """Each subject's position in `labels`."""
    values: Floats | None = None
    """Each subject's value of a continuous variable, NaN where it is missing."""
    bounds: tuple[tuple[float | None, float | None], ...] | None = None
    """Each label's lower (included) and upper (excluded) edge, for a binned variable."""


@dataclass(frozen=True)
class Population:
    """Subjects are numbered by their position in `ids`, which is sorted, so that row order changes nothing."""

    ids: pl.Series
    groupings: Mapping[str, Grouping] = field(default_factory=dict)
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The subject table's columns as text, a row to a subject."""
    changed: Mapping[str, int] | None = None
    """By variable, the people whose value changed between collections. None if the table cannot show that."""
    anonymous: bool = False
    """The trials name nobody. Each "subject" stands for one combination of groups, and each trial for a person."""
    ledger: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """Rows by table and reason."""
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.ids)
