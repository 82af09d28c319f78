"""Counting the non-mated trials of each pair of people, in bounded memory.

The variance of a false match rate needs these counts, because the trials of one pair are correlated. People are known
by their subject numbers. Where trials are broken down by conditions, such as the site, a trial's *level* is the number
of its site, and `level` is None where they are not. A `SparseCounter` holds counts as a sorted list of integer keys.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from evenmatch._arrays import Bools, Ints
from evenmatch.tally import kernel
from evenmatch.tally.counters import SparseCounter, values_at, with_levels_renumbered
from evenmatch.tally.hashing import scramble
from evenmatch.tally.pair_list import CountedPairs

_WIDEST_MASK = 1 << 30
"""A mask is not widened once it has reached this, since the hashes have only 32 bits."""


class Side(NamedTuple):
    """The rows or the columns of a matrix of trials, with one entry for the samples of a person in one *setting*.

    The samples of one setting were captured under the same conditions.
    """

    subjects: Ints
    settings: Ints
    samples: Ints
    """How many samples each entry stands for."""

    @classmethod
    def of(cls, subjects: Ints, settings: Ints) -> "Side":
        """Return the side that has a sample for each of these subjects and settings."""
        each_sample = cls(subjects.astype(np.int64), settings, np.ones(len(subjects), np.int64))
        return each_sample._merged(each_sample.subjects)

    def merged_by(self, label_of_subject: Ints) -> "Side":
        """Return the side with one entry for all the people of one label in one setting. One of them stands for all."""
        return self._merged(label_of_subject[self.subjects].astype(np.int64))

    def _merged(self, labels: Ints) -> "Side":
        keys = labels * (self.settings.max() + 1) + self.settings
        _, firsts, entries = np.unique(keys, return_index=True, return_inverse=True)
        return Side(self.subjects[firsts], self.settings[firsts], np.bincount(entries, self.samples).astype(np.int64))


class PairTable:
    """Counts by ordered pair of subjects and, if the trials have conditions, by their level.

    Once there are more than about `most_pairs` pairs, the table has only a sample of at most `sample_size` of them. If
    `sample_size` is None it *gives up* instead, and has nothing. The order of the trials does not matter.

    The sample is kept from the start, beside the whole list. It shows that the pairs are too many before the whole list
    has to be sorted.
    """

    def __init__(self, subjects: int, most_pairs: int, sample_size: int | None) -> None:
        hashes = scramble(np.arange(subjects)).astype(np.uint32)
        self._most_pairs = most_pairs
        self._whole: _PairList | None = _PairList(hashes, mask=0, backlog=most_pairs + most_pairs // 2)
        self._sample_size = sample_size or 0
        self._sample = None
        if sample_size:
            # With this mask, the sample is full when there are about `most_pairs` pairs.
            self._first_mask = 2 ** max(1, math.ceil(math.log2(most_pairs / sample_size))) - 1
            self._sample = _PairList(hashes, self._first_mask, backlog=0)

    def add(self, probe: Ints, reference: Ints, keep: Bools, level: Ints | None) -> None:
        """Count the trials that `keep` marks, given the subjects and the level of each."""
        for pairs in self._lists():
            pairs.add(probe, reference, keep, level)
        self._shrink()

    def add_all_pairings(self, probes: Side, references: Side, levels: Ints) -> None:
        """Count the trials of a full matrix. `levels` has the level of each probe's setting with each reference's."""
        for pairs in self._lists():
            pairs.add_all_pairings(probes, references, levels)
        self._shrink()

    def merge(self, other: Self, levels: Ints | None) -> None:
        """Add another table's counts.

        `levels[k]` is this table's number for the other's level k. None means that both number their levels alike.
        """
        if other._whole is None:
            self._whole = None
        for pairs, other_pairs in ((self._sample, other._sample), (self._whole, other._whole)):
            if pairs is not None and other_pairs is not None:
                pairs.merge(other_pairs, levels)
        self._shrink()

    def listed(self, less: Self | None = None) -> CountedPairs | None:
        """Return the pairs and their counts, or None if the table gave up.

        `less` is another table, whose counts are subtracted. It must have counted a subset of this table's trials. Its
        own sample of pairs is then at least as inclusive as this table's, so none of the counts to subtract is missing.
        """
        pairs = self._fullest_list()
        if pairs is None:
            return None
        keys, counts = pairs.counter.items()
        to_subtract = None if less is None else less._fullest_list()
        if to_subtract is not None:
            counts = counts - values_at(*to_subtract.counter.items(), keys)

        # Each pair's count with the roles swapped. The keys of the two orders differ only in their last bit.
        reverse = np.zeros_like(counts)
        first_of_both_orders = np.flatnonzero(keys[1:] >> 1 == keys[:-1] >> 1)
        reverse[first_of_both_orders] = counts[first_of_both_orders + 1]
        reverse[first_of_both_orders + 1] = counts[first_of_both_orders]

        level, lower, higher = pairs.unpacked(keys)
        swapped = (keys & 1).astype(bool)
        return CountedPairs(
            probe=np.where(swapped, higher, lower),
            reference=np.where(swapped, lower, higher),
            count=counts,
            reverse=reverse,
            sampled=pairs.mask > 0,
            level=level,
        )

    def _lists(self) -> list["_PairList"]:
        """Return the sample and the whole list, or those of them that the table has."""
        return [pairs for pairs in (self._sample, self._whole) if pairs is not None]

    def _fullest_list(self) -> "_PairList | None":
        """Return the whole list, or else the sample, once the limits have been applied to all that was counted."""
        if self._sample is not None:
            self._sample.counter.sort_in_backlog()
            self._shrink()
        if self._whole is not None:
            self._whole.counter.sort_in_backlog()
            self._shrink()
        return self._sample if self._whole is None else self._whole

    def _shrink(self) -> None:
        """Thin the sample if it is too large, and drop the whole list if the pairs are too many."""
        if self._sample is not None:
            self._sample.thin_to(self._sample_size)
            if self._sample.mask > self._first_mask:
                self._whole = None
        if self._whole is not None and len(self._whole.counter) > self._most_pairs:
            self._whole = None


class _PairList:
    """The counts of the pairs whose two people's hashes agree in the bits of `mask`. Each bit halves those pairs.

    The bits of a pair's key are, from the highest: its level, the lower of its two subjects, the higher one, and a last
    bit that is 1 if the probe is the higher. The two orders of a pair thus have neighbouring keys.
    """

    def __init__(self, hashes: Ints, mask: int, backlog: int) -> None:
        """Start with no pairs. `hashes` has an item for each subject."""
        self.mask = mask
        self.counter = SparseCounter(backlog)
        self._hashes = hashes
        self._subject_bits = len(hashes).bit_length()

    def add(self, probe: Ints, reference: Ints, keep: Bools, level: Ints | None) -> None:
        """Count the trials that `keep` marks."""
        rows = np.empty_like(probe)
        rows = rows[: kernel.list_sampled_rows(probe, reference, keep, self._hashes, self.mask, rows)]
        self.counter.add(self._keys(probe[rows], reference[rows], None if level is None else level[rows]))

    def add_all_pairings(self, probes: Side, references: Side, levels: Ints) -> None:
        """Count the trials of a full matrix."""
        probe_bits = self._hashes[probes.subjects] & np.uint32(self.mask)
        reference_bits = self._hashes[references.subjects] & np.uint32(self.mask)
        cells = np.flatnonzero(probe_bits[:, None] == reference_bits)
        rows = cells // len(reference_bits)
        columns = cells - rows * len(reference_bits)
        level = levels[probes.settings[rows], references.settings[columns]] if levels.any() else None
        keys = self._keys(probes.subjects[rows], references.subjects[columns], level)
        self.counter.add(keys, amounts=probes.samples[rows] * references.samples[columns])

    def merge(self, other: Self, levels: Ints | None) -> None:
        """Add another list's counts, and keep the pairs that both would keep."""
        keys, counts = other.counter.items()
        self.counter.add(with_levels_renumbered(keys, 2 << (2 * self._subject_bits), levels), counts)
        if other.mask != self.mask:
            self._keep_within(max(self.mask, other.mask))

    def thin_to(self, size: int) -> None:
        """Widen the mask until at most `size` pairs are left, of those that have been sorted in."""
        while len(self.counter) > size and self.mask < _WIDEST_MASK:
            self._keep_within(2 * self.mask + 1)

    def unpacked(self, keys: Ints) -> tuple[Ints, Ints, Ints]:
        """Return the level, the lower subject and the higher subject of each key."""
        bits = self._subject_bits
        last_bits = (1 << bits) - 1
        return keys >> (2 * bits + 1), (keys >> (bits + 1)) & last_bits, (keys >> 1) & last_bits

    def _keep_within(self, mask: int) -> None:
        """Take a mask that is at least as wide, and drop the pairs that it leaves out."""
        self.mask = mask
        _, lower, higher = self.unpacked(self.counter.items()[0])
        self.counter.keep((self._hashes.take(lower) ^ self._hashes.take(higher)) & np.uint32(mask) == 0)

    def _keys(self, probe: Ints, reference: Ints, level: Ints | None) -> Ints:
        """Return the key of each trial's pair."""
        keys = np.minimum(probe, reference)
        if level is not None:
            keys |= level << self._subject_bits
        keys <<= self._subject_bits
        keys |= np.maximum(probe, reference)
        keys <<= 1
        keys |= probe > reference
        return keys
