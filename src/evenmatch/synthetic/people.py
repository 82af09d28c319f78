"""Synthetic people, and the effects that are planted on them."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from evenmatch._arrays import Floats, Ints

Effects = Mapping[str, float | Mapping[str, float]]
"""By variable: the slope on its continuous value, or the shift of each of its groups."""

BINS = {"age": (30, 50), "skin_lightness": (45, 58)}
CENTRES = {"age": 45.0, "skin_lightness": 52.0}
"""The values at which a continuous variable's effect is zero."""


def stream(seed: int, *purpose: str | int) -> np.random.Generator:
    """Random numbers for one purpose, so that no part of a study changes when another does."""
    keys = [zlib.crc32(key.encode()) if isinstance(key, str) else key for key in purpose]
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=keys)))


def normals(seed: int, system: int, size: int, *purpose: str | int) -> Floats:
    """Standard normals. Every system's are correlated with the first's: a hard case is hard for all."""
    first = stream(seed, *purpose).standard_normal(size, dtype=np.float32)
    if system == 0:
        return first
    return 0.8 * first + 0.6 * stream(seed, *purpose, "own", system).standard_normal(size, dtype=np.float32)


def numbered(prefix: str, numbers: Ints, largest: int) -> pl.Series:
    """Text ids that sort as their numbers do. Numbers count from 0, and ids from 1."""
    return prefix + pl.Series(numbers + 1).cast(pl.String).str.zfill(len(str(largest)))


@dataclass(frozen=True)
class Groups:
    labels: tuple[str, ...]
    codes: Ints

    @classmethod
    def binned(cls, values: Floats, edges: Sequence[int]) -> "Groups":
        inner = (f"{low} to <{high}" for low, high in pairwise(edges))
        return cls((f"<{edges[0]}", *inner, f"{edges[-1]}+"), np.searchsorted(edges, values, side="right"))

    def cross(self, other: "Groups") -> "Groups":
        labels = tuple(f"{first}+{second}" for first in self.labels for second in other.labels)
        return Groups(labels, self.codes * len(other.labels) + other.codes)

    def column(self) -> pl.Series:
        return pl.Series(self.labels).gather(self.codes)


@dataclass(frozen=True)
class People:
    ids: pl.Series
    groups: Mapping[str, Groups]
    """Each variable, with continuous ones in bins."""
    values: Mapping[str, Floats]
    """The continuous variables."""
    crossed: tuple[str, ...]
    """The variables whose combinations are the cells. People of one cell are alike in non-mated trials."""

    @classmethod
    def draw(cls, count: int, cells: int, continuous: bool, seed: int) -> "People":
        """People spread evenly over two sexes and `cells / 2` regions."""
        random = stream(seed, "people")
        cell, regions = random.permutation(count) % cells, cells // 2
        groups = {"sex": Groups(("F", "M"), cell % 2)}
        if regions > 1:
            groups["region"] = Groups(tuple(numbered("R", np.arange(regions), regions)), cell // 2)
        crossed, values = tuple(groups), {}
        if continuous:
            values["age"] = np.floor(18 + 62 * random.beta(1.1, 1.9, count))
            values["skin_lightness"] = np.round(24 + 50 * random.beta(2.2, 1.8, count), 1)
            groups |= {name: Groups.binned(values[name], BINS[name]) for name in values}
        return cls(numbered("S", np.arange(count), count), groups, values, crossed)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def cells(self) -> Groups:
        first, *others = (self.groups[name] for name in self.crossed)
        for other in others:
            first = first.cross(other)
        return first

    @cached_property
    def cell_sizes(self) -> Ints:
        return np.bincount(self.cells.codes, minlength=len(self.cells.labels))

    def by_cell(self, values: Floats | Ints) -> Floats:
        """Each cell's value of something that is the same for all of its people."""
        result = np.zeros(len(self.cells.labels))
        result[self.cells.codes] = values
        return result

    def groupings(self) -> Iterator[tuple[str | None, Groups]]:
        """Everyone as one group, each variable, and the intersection."""
        yield None, Groups(("",), np.zeros(len(self), dtype=np.intp))
        yield from self.groups.items()
        if len(self.crossed) > 1:
            yield "+".join(self.crossed), self.cells

    def shift(self, effects: Effects) -> Floats:
        """The sum of the effects on each person."""
        total = np.zeros(len(self))
        for name, effect in effects.items():
            if isinstance(effect, Mapping):
                groups = self.groups[name]
                total += np.array([effect.get(label, 0.0) for label in groups.labels])[groups.codes]
            else:
                total += effect * (self.values[name] - CENTRES[name])
        return total

    def gradient(self, total: float) -> dict[str, float | Mapping[str, float]]:
        """Effects that climb evenly from nothing in the first cell to `total` in the last."""
        effects: dict[str, float | Mapping[str, float]] = {}
        for name in self.crossed:
            labels = self.groups[name].labels
            steps = np.linspace(0, total / len(self.crossed), len(labels))
            effects[name] = dict(zip(labels, steps.tolist(), strict=True))
        return effects

    def table(self) -> pl.DataFrame:
        columns = {
            name: pl.Series(self.values[name]) if name in self.values else groups.column()
            for name, groups in self.groups.items()
        }
        return pl.DataFrame({"subject": self.ids, **columns}).cast({"age": pl.Int64} if self.values else {})
