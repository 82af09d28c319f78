"""Counts of non-mated trials for each pair of people."""

from typing import Any, Self

import numpy as np

from evenmatch._arrays import Ints
from evenmatch.tally import kernel
from evenmatch.tally.counters import SparseCounter, renumbered, values_at
from evenmatch.tally.hashing import scramble
from evenmatch.tally.pair_list import PairList


class PairTable:
    """Counts by level and pair of subjects. Past its size it keeps a sample that a hash picks, or else gives up."""

    def __init__(self, subjects: int, most: int, sample: int | None) -> None:
        self._subjects, self._most, self._sample = subjects, most, sample
        self._counter: SparseCounter | None = SparseCounter(most)
        self._mask = 0
        """A pair is kept if its subjects' hashes agree in these bits."""
        self._hashes = scramble(np.arange(subjects if sample else 0)).astype(np.uint32)

    def add(self, probe: Ints, reference: Ints, level: Ints | None) -> None:
        if self._mask:
            rows = np.empty_like(probe)
            rows = rows[: kernel.sampled_rows(probe, reference, self._hashes, self._mask, rows)]
            probe, reference, level = probe[rows], reference[rows], None if level is None else level[rows]
        self._count(probe, reference, level, None)

    def add_grid(self, probe: Ints, probe_counts: Ints, reference: Ints, reference_counts: Ints) -> None:
        """Every pairing of distinct probe and reference subjects, who have these numbers of samples."""
        down, across = (self._hashes[side] & np.uint32(self._mask) for side in (probe, reference))
        rows, columns = np.divmod(np.flatnonzero(down[:, None] == across), len(reference))
        self._count(probe[rows], reference[columns], None, probe_counts[rows] * reference_counts[columns])

    def merge(self, other: Self, levels: Ints | None) -> None:
        if self._counter is None or other._counter is None:
            self._counter = None
            return
        keys, counts = other._counter.items()
        self._counter.add(renumbered(keys, 2 * self._subjects**2, levels), counts)
        self._counter.items()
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
            counts = counts - values_at(*less._counter.items(), keys)
        reverse = np.zeros_like(counts)
        both = np.flatnonzero(keys[1:] >> 1 == keys[:-1] >> 1)
        reverse[both], reverse[both + 1] = counts[both + 1], counts[both]
        level, low, high = self._unpacked(keys)
        turned = (keys & 1).astype(bool)
        probe, reference = np.where(turned, high, low), np.where(turned, low, high)
        return PairList(probe, reference, counts, reverse, self._mask > 0, level)

    def _unpacked(self, keys: Ints) -> tuple[Ints, Ints, Ints]:
        rest, high = np.divmod(keys >> 1, self._subjects)
        level, low = np.divmod(rest, self._subjects)
        return level, low, high

    def _count(self, probe: Ints, reference: Ints, level: Ints | None, counts: Ints | None) -> None:
        if self._counter is not None:
            low: Any = np.minimum(probe, reference) + (0 if level is None else level * self._subjects)
            # The two orders of a pair get neighbouring keys.
            self._counter.add(2 * (low * self._subjects + np.maximum(probe, reference)) + (probe > reference), counts)
            self._shrink()

    def _shrink(self, mask: int = 0) -> None:
        """The mask that this ends on depends on the set of pairs alone, not on their order."""
        limit = self._sample if self._sample and (self._mask or mask) else self._most
        if self._counter is None or (len(self._counter) <= limit and not mask):
            return
        if self._sample is None:
            self._counter = None
            return
        _, low, high = self._unpacked(self._counter.items()[0])
        differences, self._mask = self._hashes[low] ^ self._hashes[high], max(mask, self._mask, 1)
        while (
            np.count_nonzero(kept := differences & np.uint32(self._mask) == 0) > self._sample and self._mask < 1 << 30
        ):
            self._mask = 2 * self._mask + 1
        self._counter.keep(kept)
        self._counter.backlog = 0
