"""Variables packed together, so that one count serves them all.

A profile is one combination of groups. Counting by profile costs the same for sex, age and their
intersection as for sex alone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenmatch._arrays import Ints
from evenmatch.read.people.population import Population
from evenmatch.tally.hashing import scramble

FOLDS = 32
_MAX_PROFILES = 16
"""Variables are packed up to this many profiles. One that adds no profile always joins."""
_MAX_KEYS = 1 << 23
"""The same limit on profiles times subjects, which is the size of a counter."""


@dataclass(frozen=True)
class Profiles:
    codes: Ints
    """Each subject's profile."""
    count: int
    groups: Mapping[str, Ints]
    """By variable, each profile's group."""

    @cached_property
    def offsets(self) -> Ints:
        """Add a subject's number to the offset of the partner for the key of "this subject, that profile"."""
        return self.codes * len(self.codes)

    @cached_property
    def group_offsets(self) -> Mapping[str | None, Sequence[Sequence[int]]]:
        """By variable and group, the offsets of the group's profiles. With no variable, all are one group."""
        offsets = np.arange(self.count) * len(self.codes)
        by_group: dict[str | None, Sequence[Sequence[int]]] = {
            name: [offsets[table == group].tolist() for group in range(table.max() + 1)]
            for name, table in self.groups.items()
        }
        return {None: [offsets.tolist()], **by_group}

    @cached_property
    def folds(self) -> Ints:
        """Each subject's fold. Dealing them out profile by profile keeps a small group's folds even."""
        order = np.lexsort((scramble(np.arange(len(self.codes))), self.codes))
        folds = np.empty_like(order)
        folds[order] = np.arange(len(order)) % FOLDS
        return folds

    @cached_property
    def kinship(self) -> "Kinship":
        table = np.column_stack([np.zeros(self.count, np.intp), *self.groups.values()])
        shared = np.where(table[:, None] == table[None], table[:, None], -1).reshape(-1, table.shape[1])
        kinds, of_pair = np.unique(shared, axis=0, return_inverse=True)
        return Kinship(of_pair.ravel(), len(kinds), dict(zip(self.groups, kinds.T[1:], strict=True)))


@dataclass(frozen=True)
class Kinship:
    """Pairs of profiles, sorted into kinds by the groups that they share."""

    of_pair: Ints
    """The kind of profiles p and q, at `p * count + q`."""
    count: int
    groups: Mapping[str, Ints]
    """By variable, the group that each kind shares, or -1."""


def pack(population: Population) -> list[Profiles]:
    """At least one set of profiles, which together hold every variable once."""
    packs: list[tuple[Ints, list[str]]] = []
    most = min(_MAX_PROFILES, _MAX_KEYS // max(1, len(population)))
    # Intersections go first, since their parts then come free.
    for grouping in sorted(population.groupings.values(), key=lambda grouping: -len(grouping.labels)):
        for index, (codes, names) in enumerate(packs):
            joint = codes * len(grouping.labels) + grouping.codes
            present = np.bincount(joint) > 0
            if present.sum() <= max(most, codes.max(initial=0) + 1):
                packs[index] = (np.cumsum(present) - 1)[joint], [*names, grouping.name]
                break
        else:
            packs.append((grouping.codes.astype(np.intp), [grouping.name]))
    return [_profiles(population, *each) for each in packs or [(np.zeros(len(population), np.intp), [])]]


def _profiles(population: Population, codes: Ints, names: list[str]) -> Profiles:
    count = int(codes.max(initial=0)) + 1
    groups = {name: np.full(count, -1) for name in names}
    for name, table in groups.items():
        table[codes] = population.groupings[name].codes
    return Profiles(codes, count, groups)
