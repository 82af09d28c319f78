"""The people of a study, numbered, with their groups.

Everything after the readers knows a person only by their subject number, which is their position in `Population.ids`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from evenmatch._arrays import Floats, Ints


@dataclass(frozen=True)
class Grouping:
    """The division of the population into groups by one variable, or by one intersection of variables."""

    name: str
    labels: tuple[str, ...]
    """The groups that have people, in display order: bins ascending, others by name. `MISSING` is last."""
    codes: Ints
    """Each subject's group, as a position in `labels`."""
    values: Floats | None = None
    """Each subject's value of a continuous variable, NaN where it is missing."""
    bounds: tuple[tuple[float | None, float | None], ...] | None = None
    """For a binned variable, each label's lower (included) and upper (excluded) edge. None is an open end, and
    `MISSING` has (None, None)."""


@dataclass(frozen=True)
class Population:
    """All the people of a study, and what is known of them."""

    ids: pl.Series
    """The subject ids. They are sorted, so that the order of a file's rows changes nobody's number."""
    groupings: Mapping[str, Grouping] = field(default_factory=dict)
    """The grouping of each variable and intersection, by name."""
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The columns of the user's subject table as text, with a row for each of `ids`. Empty if there is no such
    table."""
    changed: Mapping[str, int] | None = None
    """For each variable, how many people have rows with different values. None unless the rows that describe people
    have dates and someone has more than one row."""
    anonymous: bool = False
    """Whether the trials have no subject ids. If so, each "subject" here stands for one combination of groups, such as
    (F, north), and each trial is taken to be of a different person."""
    ledger: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """For the tables "subjects" and "samples": how many rows were "used", and how many were left out for each
    reason."""
    notes: tuple[str, ...] = ()
    """What the reader of the report should know about how the groups were made."""
    overruled: frozenset[int] = frozenset()
    """The ids that a correction merged into one with other demographics, each by its `Corrections.precedence_of`."""

    def __len__(self) -> int:
        return len(self.ids)
