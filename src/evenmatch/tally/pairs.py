"""Counting the non-mated trials of each pair of people, in bounded memory.

The variance of a false match rate needs these counts, because the trials of one pair are correlated. People are known
by their subject numbers. Where trials are broken down by conditions, such as the site, a trial's *level* is the number
of its site, and `level` is None where they are not. A `SparseCounter` holds counts as a sorted list of integer keys.
"""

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

    Once there are more than `most_pairs` pairs, the table keeps a sample of at most `sample_size` of them. If
    `sample_size` is None it *gives up* instead, and keeps nothing. A pair is in the sample if the hashes of its two
    people agree in the bits of a mask. Each further bit thus halves the sample, and the order of the trials does not
    matter.

    The bits of a pair's key are, from the highest: its level, the lower of its two subjects, the higher one, and a last
    bit that is 1 if the probe is the higher. The two orders of a pair thus have neighbouring keys.
    """

    def __init__(self, subjects: int, most_pairs: int, sample_size: int | None) -> None:
        self._subject_bits = subjects.bit_length()
        self._most_pairs = most_pairs
        self._sample_size = sample_size
        self._counter: SparseCounter | None = SparseCounter(backlog=most_pairs)
        """None once the table has given up."""
        self._mask = 0
        """The bits in which the hashes of a sampled pair's people must agree. It is 0 for as long as every pair is
        kept."""
        self._hashes = scramble(np.arange(subjects)).astype(np.uint32)
        """Each subject's hash."""

    def add(self, probe: Ints, reference: Ints, keep: Bools, level: Ints | None) -> None:
        """Count the trials that `keep` marks, given the subjects and the level of each."""
        if self._counter is None:
            return
        rows = np.empty_like(probe)
        rows = rows[: kernel.list_sampled_rows(probe, reference, keep, self._hashes, self._mask, rows)]
        self._count(probe[rows], reference[rows], None if level is None else level[rows], amounts=None)

    def add_all_pairings(self, probes: Side, references: Side, levels: Ints) -> None:
        """Count the trials of a full matrix. `levels` has the level of each probe's setting with each reference's."""
        probe_bits = self._hashes[probes.subjects] & np.uint32(self._mask)
        reference_bits = self._hashes[references.subjects] & np.uint32(self._mask)
        rows, columns = np.divmod(np.flatnonzero(probe_bits[:, None] == reference_bits), len(reference_bits))
        self._count(
            probes.subjects[rows],
            references.subjects[columns],
            level=levels[probes.settings[rows], references.settings[columns]],
            amounts=probes.samples[rows] * references.samples[columns],
        )

    def merge(self, other: Self, levels: Ints | None) -> None:
        """Add another table's counts. If either table has given up, so does the result.

        `levels[k]` is this table's number for the other's level k. None means that both number their levels alike.
        """
        if self._counter is None or other._counter is None:
            self._counter = None
            return
        keys, counts = other._counter.items()
        keys_per_level = 2 << (2 * self._subject_bits)
        self._counter.add(with_levels_renumbered(keys, keys_per_level, levels), counts)
        self._counter.sort_in_backlog()
        self._shrink(least_mask=max(self._mask, other._mask))

    def listed(self, less: Self | None = None) -> CountedPairs | None:
        """Return the pairs and their counts, or None if the table gave up.

        `less` is another table, whose counts are subtracted. It must have counted a subset of this table's trials. Its
        own sample of pairs is then at least as inclusive as this table's, so none of the counts to subtract is missing.
        """
        if self._counter is not None:
            self._counter.sort_in_backlog()
            self._shrink()
        if self._counter is None:
            return None
        keys, counts = self._counter.items()
        if less is not None and less._counter is not None:
            counts = counts - values_at(*less._counter.items(), keys)

        # Each pair's count with the roles swapped. The keys of the two orders differ only in their last bit.
        reverse = np.zeros_like(counts)
        first_of_both_orders = np.flatnonzero(keys[1:] >> 1 == keys[:-1] >> 1)
        reverse[first_of_both_orders] = counts[first_of_both_orders + 1]
        reverse[first_of_both_orders + 1] = counts[first_of_both_orders]

        level, lower, higher = self._unpacked(keys)
        swapped = (keys & 1).astype(bool)
        return CountedPairs(
            probe=np.where(swapped, higher, lower),
            reference=np.where(swapped, lower, higher),
            count=counts,
            reverse=reverse,
            sampled=self._mask > 0,
            level=level,
        )

    def _unpacked(self, keys: Ints) -> tuple[Ints, Ints, Ints]:
        """Return the level, the lower subject and the higher subject of each key."""
        bits = self._subject_bits
        last_bits = (1 << bits) - 1
        return keys >> (2 * bits + 1), (keys >> (bits + 1)) & last_bits, (keys >> 1) & last_bits

    def _count(self, probe: Ints, reference: Ints, level: Ints | None, amounts: Ints | None) -> None:
        """Add `amounts`, or 1 if that is None, to the counts of some pairs that are known to be in the sample."""
        if self._counter is None:
            return
        keys = np.minimum(probe, reference)
        if level is not None:
            keys |= level << self._subject_bits
        keys <<= self._subject_bits
        keys |= np.maximum(probe, reference)
        keys <<= 1
        keys |= probe > reference
        self._counter.add(keys, amounts)
        self._shrink()

    def _shrink(self, least_mask: int = 0) -> None:
        """If there are too many pairs, widen the mask until the sample is small enough, or else give up.

        A `least_mask` is applied whatever the size, as is needed after merging a table that was sampled by it.
        """
        if self._counter is None:
            return
        limit = self._most_pairs
        if self._sample_size and self._mask:
            limit = self._sample_size
        if len(self._counter) <= limit and not least_mask:
            return
        if self._sample_size is None:
            self._counter = None
            return

        keys, _ = self._counter.items()
        _, lower, higher = self._unpacked(keys)
        differing_bits = self._hashes[lower] ^ self._hashes[higher]
        self._mask = max(least_mask, self._mask, 1)
        in_sample = differing_bits & np.uint32(self._mask) == 0
        while np.count_nonzero(in_sample) > self._sample_size and self._mask < _WIDEST_MASK:
            self._mask = 2 * self._mask + 1
            in_sample = differing_bits & np.uint32(self._mask) == 0
        self._counter.keep(in_sample)
        # The table now holds only a sample, so its counter need no longer let `most_pairs` keys wait unsorted.
        self._counter.backlog = 0
