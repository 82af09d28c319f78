"""Counts of non-mated trials: for each subject by the partner's profile, and for each pair of subjects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.read.trials.model import Block
from evenmatch.tally.counters import Amounts, SparseCounter, counter, lookup
from evenmatch.tally.hashing import scramble
from evenmatch.tally.profiles import Profiles

MAX_EXACT_PAIRS = 2_000_000
MAX_SAMPLED_PAIRS = 250_000
MAX_ERROR_PAIRS = 10_000_000
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class PairList:
    """Ordered pairs of subjects."""

    probe: Ints
    reference: Ints
    count: Ints
    reverse: Ints
    """The count of the same two people the other way round."""
    sampled: bool

    def squares(self, ordered: bool = False) -> Floats:
        """Terms that add up to the sum of the squared counts of unordered pairs, or of ordered ones."""
        return self.count.astype(np.float64) * (self.count if ordered else self.count + self.reverse)


class PairTable:
    """Counts by pair of subjects. Past its size it keeps a sample that a hash picks, or else gives up."""

    def __init__(self, subjects: int, most: int, sample: int | None) -> None:
        self._subjects, self._most, self._sample = subjects, most, sample
        self._counter: SparseCounter | None = SparseCounter()
        self._counter.patience = most
        self._mask = 0
        """A pair is kept if its subjects' hashes agree in these bits."""
        self._hashes = scramble(np.arange(subjects if sample else 0)).astype(np.uint32)

    def add(self, probe: Ints, reference: Ints, chosen: Bools) -> None:
        kept = np.flatnonzero(chosen & self._kept(probe, reference) if self._mask else chosen)
        self._count(probe[kept], reference[kept], None)

    def add_grid(self, probe: Ints, probe_counts: Ints, reference: Ints, reference_counts: Ints) -> None:
        """Every pairing of distinct probe and reference subjects, who have these numbers of samples."""
        kept = self._kept(probe[:, None], reference)
        rows, columns = np.divmod(np.flatnonzero(kept), len(reference))
        self._count(probe[rows], reference[columns], probe_counts[rows] * reference_counts[columns])

    def merge(self, other: Self) -> None:
        if self._counter is None or other._counter is None:
            self._counter = None
            return
        self._counter.merge(other._counter)
        self._shrink(max(self._mask, other._mask))

    def listed(self, less: Self | None = None) -> PairList | None:
        """`less` counts some of the same trials, so its sample, if it is one, covers this table's."""
        if self._counter is not None:
            self._counter.items()
            self._shrink()
        if self._counter is None:
            return None
        keys, counts = self._counter.items()
        if less is not None and less._counter is not None:
            counts = counts - less._counter.at(keys)
        reverse = np.zeros_like(counts)
        both = np.flatnonzero(keys[1:] >> 1 == keys[:-1] >> 1)
        reverse[both], reverse[both + 1] = counts[both + 1], counts[both]
        low, high = np.divmod(keys >> 1, self._subjects)
        turned = (keys & 1).astype(bool)
        return PairList(np.where(turned, high, low), np.where(turned, low, high), counts, reverse, self._mask > 0)

    def _kept(self, probe: Ints, reference: Ints) -> Amounts:
        return np.asarray((lookup(self._hashes, probe) ^ lookup(self._hashes, reference)) & np.uint32(self._mask) == 0)

    def _count(self, probe: Ints, reference: Ints, counts: Ints | None) -> None:
        if self._counter is not None:
            # The two orders of a pair get neighbouring keys.
            pair = np.minimum(probe, reference) * self._subjects + np.maximum(probe, reference)
            self._counter.add(2 * pair + (probe > reference), counts)
            self._shrink()

    def _shrink(self, mask: int = 0) -> None:
        """The mask that this ends on depends on the set of pairs alone, not on their order."""
        limit = self._sample if self._sample and (self._mask or mask) else self._most
        if self._counter is None or (len(self._counter) <= limit and not mask):
            return
        if self._sample is None:
            self._counter = None
            return
        low, high = np.divmod(self._counter.items()[0] >> 1, self._subjects)
        differences, self._mask = lookup(self._hashes, low) ^ lookup(self._hashes, high), max(mask, self._mask, 1)
        while np.count_nonzero(kept := differences & np.uint32(self._mask) == 0) > self._sample:
            self._mask = 2 * self._mask + 1
        self._counter.keep(kept)
        self._counter.patience = 0


class PartnerSums:
    """For each subject, as probe and as reference, a sum over the trials with partners of each profile."""

    def __init__(self, packs: Sequence[Profiles], dtype: type = np.int64) -> None:
        self._packs = packs
        self._pack_of = {None: 0} | {name: index for index, pack in enumerate(packs) for name in pack.groups}
        self._sides = [[counter(pack.count * len(pack.codes), dtype) for _ in range(2)] for pack in packs]

    def add(self, probe: Ints, reference: Ints, amounts: Amounts | None = None) -> None:
        for pack, sides in zip(self._packs, self._sides, strict=True):
            for side, own, partner in zip(sides, (probe, reference), (reference, probe), strict=True):
                keys = lookup(pack.offsets, partner)
                keys += own
                side.add(keys, amounts)

    def add_grid(self, probe: Ints, probe_counts: Ints, reference: Ints, reference_counts: Ints) -> None:
        ends = ((probe, probe_counts), (reference, reference_counts))
        for pack, sides in zip(self._packs, self._sides, strict=True):
            for side, (own, samples), (partner, partner_samples) in zip(sides, ends, ends[::-1], strict=True):
                by_profile = np.bincount(pack.codes[partner], partner_samples, pack.count).astype(np.int64)
                side.add(np.add.outer(pack.group_offsets[None][0], own).ravel(), np.outer(by_profile, samples).ravel())

    def merge(self, other: Self) -> None:
        for own, theirs in zip(self._sides, other._sides, strict=True):
            own[0].merge(theirs[0])
            own[1].merge(theirs[1])

    def of(self, subjects: Ints, variable: str | None, partner_group: int, roles: Sequence[int] = (0, 1)) -> Amounts:
        """Some subjects' sums with a group's partners (or, with no variable, all), as probe (0) or reference (1)."""
        index = self._pack_of[variable]
        offsets, sides = self._packs[index].group_offsets[variable][partner_group], self._sides[index]
        return np.asarray(reduce(np.add, (sides[role].at(offset + subjects) for role in roles for offset in offsets)))


class PairCounts:
    """Non-mated trials, or the errors among them."""

    def __init__(self, packs: Sequence[Profiles], errors: bool = False) -> None:
        self.subjects = PartnerSums(packs)
        limits = (MAX_ERROR_PAIRS, None) if errors else (MAX_EXACT_PAIRS, MAX_SAMPLED_PAIRS)
        self.pairs = PairTable(len(packs[0].codes), *limits)

    def add(self, probe: Ints, reference: Ints, chosen: Bools) -> None:
        if np.count_nonzero(chosen) > _NEARLY_ALL * len(chosen):
            # Counting every row and taking a few back is quicker than copying the rest.
            others = np.flatnonzero(~chosen)
            self.subjects.add(probe, reference)
            self.subjects.add(probe[others], reference[others], np.full(len(others), -1))
            self.pairs.add(probe, reference, chosen)
        else:
            rows = np.flatnonzero(chosen)
            self.subjects.add(probe := probe[rows], reference := reference[rows])
            self.pairs.add(probe, reference, chosen[rows])

    def add_block(self, block: Block) -> None:
        grid = (*np.unique(block.probe, return_counts=True), *np.unique(block.reference, return_counts=True))
        self.subjects.add_grid(*grid)
        self.pairs.add_grid(*grid)

    def merge(self, other: Self) -> None:
        self.subjects.merge(other.subjects)
        self.pairs.merge(other.pairs)
