"""Synthetic people, the effects that are planted on them, and the random numbers that a study is made from.

A *planted effect* is a known dependence of some quantity, such as the mean score, on a person's demographics, which an
evaluation of the synthetic data should find. Age is in years, and skin lightness is CIELAB L*.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from evenmatch._arrays import Floats, Ints
from evenmatch.plan.variables import bin_labels, crossed_label, crossed_name

PlantedEffects = Mapping[str, float | Mapping[str, float]]
"""For each variable, the slope on its continuous value, or else the shift of each of its groups."""

EVERYONE = ""
"""The label of the one group that holds all the people."""
BIN_EDGES = {"age": (30, 50), "skin_lightness": (45, 58)}
"""Where each continuous variable is cut into groups."""
CENTRES = {"age": 45.0, "skin_lightness": 52.0}
"""The values at which a continuous variable's effect is zero."""
_CORRELATION_WITH_FIRST_SYSTEM = 0.8
_INDEPENDENT_WEIGHT = 0.6
"""sqrt(1 - _CORRELATION_WITH_FIRST_SYSTEM ** 2), which keeps the variance of the weighted sum at 1."""


def random_stream(seed: int, *purpose: str | int) -> np.random.Generator:
    """Return a random generator for one purpose, such as `("trials", batch)`.

    The same seed and purpose always give the same numbers, and different purposes give independent ones. So a change to
    one part of a study leaves the other parts as they were.
    """
    keys = [zlib.crc32(key.encode()) if isinstance(key, str) else key for key in purpose]
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=keys)))


def system_normals(seed: int, system: int, size: int, *purpose: str | int) -> Floats:
    """Return `size` standard normal numbers for one purpose of one system. `system` is its position, from 0.

    Each later system's numbers are correlated with the first system's, so that a hard case tends to be hard for all.
    """
    first = random_stream(seed, *purpose).standard_normal(size, dtype=np.float32)
    if system == 0:
        return first
    independent = random_stream(seed, *purpose, "own", system).standard_normal(size, dtype=np.float32)
    return _CORRELATION_WITH_FIRST_SYSTEM * first + _INDEPENDENT_WEIGHT * independent


def padded_ids(prefix: str, numbers: Ints, largest: int) -> pl.Series:
    """Return ids such as "S001" for the number 0 and "S002" for 1.

    They are padded with zeros to as many digits as `largest` has, so that they sort as the numbers do.
    """
    return prefix + pl.Series(numbers + 1).cast(pl.String).str.zfill(len(str(largest)))


@dataclass(frozen=True)
class SyntheticGroups:
    """The groups of one variable."""

    labels: tuple[str, ...]
    codes: Ints
    """Each person's group, as its position in `labels`."""

    @classmethod
    def binned(cls, values: Floats, edges: Sequence[int]) -> "SyntheticGroups":
        """Return the groups that some cut points make of a continuous variable."""
        return cls(bin_labels(edges), np.searchsorted(edges, values, side="right"))

    def cross(self, other: "SyntheticGroups") -> "SyntheticGroups":
        """Return the intersection of this variable and another."""
        labels = tuple(crossed_label((first, second)) for first in self.labels for second in other.labels)
        return SyntheticGroups(labels, self.codes * len(other.labels) + other.codes)

    def column(self) -> pl.Series:
        """Return each person's label."""
        return pl.Series(self.labels).gather(self.codes)


@dataclass(frozen=True)
class SyntheticPeople:
    """The people of a study. A *cell* is one combination of the groups of the `crossed` variables."""

    ids: pl.Series
    groups: Mapping[str, SyntheticGroups]
    """The groups of each variable, with continuous ones cut into bins."""
    values: Mapping[str, Floats]
    """Each person's value of each continuous variable."""
    crossed: tuple[str, ...]
    """The variables whose combinations are the cells. People of one cell are alike in non-mated trials."""

    @classmethod
    def draw(cls, count: int, cells: int, continuous: bool, seed: int) -> "SyntheticPeople":
        """Return people who are spread evenly over two sexes and `cells / 2` regions.

        With `continuous`, they also have an age, from 18 to 79, and a skin lightness, from 24 to 74.
        """
        random = random_stream(seed, "people")
        cell = random.permutation(count) % cells
        regions = cells // 2
        groups = {"sex": SyntheticGroups(("F", "M"), cell % 2)}
        if regions > 1:
            groups["region"] = SyntheticGroups(tuple(padded_ids("R", np.arange(regions), largest=regions)), cell // 2)
        crossed = tuple(groups)

        values = {}
        if continuous:
            values["age"] = np.floor(18 + 62 * random.beta(1.1, 1.9, count))
            values["skin_lightness"] = np.round(24 + 50 * random.beta(2.2, 1.8, count), 1)
        for name, value in values.items():
            groups[name] = SyntheticGroups.binned(value, BIN_EDGES[name])
        return cls(padded_ids("S", np.arange(count), largest=count), groups, values, crossed)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def cells(self) -> SyntheticGroups:
        """Each person's cell."""
        cells = self.groups[self.crossed[0]]
        for name in self.crossed[1:]:
            cells = cells.cross(self.groups[name])
        return cells

    @cached_property
    def cell_sizes(self) -> Ints:
        """The number of people in each cell."""
        return np.bincount(self.cells.codes, minlength=len(self.cells.labels))

    def by_cell(self, values: Floats | Ints) -> Floats:
        """Return each cell's value, given each person's value of something that is the same throughout a cell."""
        cell_values = np.zeros(len(self.cells.labels))
        cell_values[self.cells.codes] = values
        return cell_values

    def groupings(self) -> Iterator[tuple[str | None, SyntheticGroups]]:
        """Yield every way of grouping the people, as (name, groups).

        The first has the name None, and puts everyone in the one group `EVERYONE`. Then comes each variable, and last
        the cells, if several variables are crossed.
        """
        yield None, SyntheticGroups((EVERYONE,), np.zeros(len(self), dtype=np.intp))
        yield from self.groups.items()
        if len(self.crossed) > 1:
            yield crossed_name(self.crossed), self.cells

    def total_effect(self, effects: PlantedEffects) -> Floats:
        """Return the sum of the effects on each person."""
        total = np.zeros(len(self))
        for name, effect in effects.items():
            if isinstance(effect, Mapping):
                groups = self.groups[name]
                total += np.array([effect.get(label, 0.0) for label in groups.labels])[groups.codes]
            else:
                total += effect * (self.values[name] - CENTRES[name])
        return total

    def rising_effects(self, total: float) -> dict[str, float | Mapping[str, float]]:
        """Return effects whose sum rises from 0 in the first cell to `total` in the last.

        Each crossed variable contributes an equal part of `total`, in equal steps from its first group to its last.
        """
        effects: dict[str, float | Mapping[str, float]] = {}
        for name in self.crossed:
            labels = self.groups[name].labels
            steps = np.linspace(0, total / len(self.crossed), len(labels))
            effects[name] = dict(zip(labels, steps.tolist(), strict=True))
        return effects

    def table(self) -> pl.DataFrame:
        """Return the subject table, in which a continuous variable has its values and not its bins."""
        columns = {"subject": self.ids}
        for name, groups in self.groups.items():
            columns[name] = pl.Series(self.values[name]) if name in self.values else groups.column()
        if "age" in self.values:
            columns["age"] = columns["age"].cast(pl.Int64)
        return pl.DataFrame(columns)
