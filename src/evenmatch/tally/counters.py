"""Counting by integer keys: in an array with a cell for every key, or in a sorted list where few of the keys occur.

A *key* is the index of a cell in a flattened table of counts, such as `subject * columns + column`. A counter that is
an array is *dense*, and one that is a list is *sparse*.
"""

import threading
from typing import Self

import numpy as np

from evenmatch._arrays import Bools, Ints
from evenmatch.tally import kernel

_LEAST_BACKLOG = 1 << 18
"""A sparse counter lets at least this many keys wait before it sorts them in."""
_BYTE_WRAP = 256
_FEW_RUNS = 8
"""Keys in up to about this many ascending runs are quickest to sort by merging the runs."""
_SETTLING = threading.Lock()
"""Reading a counter settles what it still holds apart, and several threads may read one at once."""


class SparseCounter:
    """Counts as a sorted list of the keys that occur. New keys wait in a backlog, and are sorted in many at a time."""

    def __init__(self, backlog: int = 0) -> None:
        self.backlog = backlog
        """The waiting keys are sorted in once they outnumber this, `_LEAST_BACKLOG` and the keys already in the
        list."""
        self._keys: Ints = np.empty(0, np.int64)
        self._counts: Ints = np.empty(0, np.int64)
        self._waiting: list[tuple[Ints, Ints | None]] = []
        self._waiting_keys = 0

    def __len__(self) -> int:
        """Return the number of distinct keys, leaving out those that are still in the backlog."""
        return len(self._keys)

    def add(self, keys: Ints, amounts: Ints | None = None) -> None:
        """Add each key's amount to its count, or 1 if no amounts are given."""
        if len(keys):
            self._waiting.append((keys, amounts))
            self._waiting_keys += len(keys)
        if self._waiting_keys > max(_LEAST_BACKLOG, self.backlog, len(self._keys)):
            self.sort_in_backlog()

    def sort_in_backlog(self) -> None:
        """Add the keys that are waiting to the sorted list."""
        waiting = self._waiting
        self._waiting = []
        self._waiting_keys = 0

        bare_keys = [keys for keys, amounts in waiting if amounts is None]
        if bare_keys:
            # Sorting keys alone is several times faster than sorting them with amounts.
            ascending = np.sort(np.concatenate(bare_keys))
            starts = run_starts(ascending)
            self._merge_sorted(ascending[starts], np.diff(starts, append=len(ascending)))

        weighted_keys = [keys for keys, amounts in waiting if amounts is not None]
        if weighted_keys:
            weights = [amounts for _, amounts in waiting if amounts is not None]
            self._merge_sorted(*sum_by_key(np.concatenate(weighted_keys), np.concatenate(weights)))

    def items(self) -> tuple[Ints, Ints]:
        """Return the distinct keys, ascending, and their counts."""
        with _SETTLING:
            self.sort_in_backlog()
        return self._keys, self._counts

    def keep(self, chosen: Bools) -> None:
        """Drop every key but the chosen ones. `chosen` has an item for each key of `items()`."""
        rows = np.flatnonzero(chosen)
        self._keys = self._keys[rows]
        self._counts = self._counts[rows]

    def _merge_sorted(self, keys: Ints, counts: Ints) -> None:
        """Add the counts of some distinct, ascending keys to the list."""
        if len(self._keys):
            keys, counts = sum_by_key(np.concatenate((self._keys, keys)), np.concatenate((self._counts, counts)))
        self._keys = keys
        self._counts = counts


class DenseCounter:
    """Counts as an array with a cell for every key from 0 to `size`.

    Counting is done in single bytes, so that the array fits the processor's cache. What a byte cannot hold goes to a
    second, wide array, which is made only when it is needed. A key's count is the sum of the two.
    """

    def __init__(self, size: int) -> None:
        self._bytes = np.zeros(size, np.uint8)
        self._wide: Ints | None = None
        self._bytes_are_empty = True

    def __len__(self) -> int:
        return len(self._bytes)

    def bytes_to_fill(self, additions: int) -> tuple[Ints, Ints]:
        """Return the arrays `counts` and `carried` for a compiled loop that adds 1 to a key at most `additions` times.

        Whenever a byte of `counts` wraps from 255 to 0, the loop must append its key to `carried`. Those keys must then
        be given to `carry`.
        """
        # A byte wraps once in 256 additions, but each may wrap once sooner, since it need not start at 0.
        most_carries = min(additions, additions // _BYTE_WRAP + len(self))
        self._bytes_are_empty = False
        return self._bytes, np.empty(most_carries, np.int64)

    def carry(self, keys: Ints) -> None:
        """Add 256 to the count of each key, whose byte has wrapped."""
        if len(keys):
            np.add.at(self.wide_to_fill(), keys, _BYTE_WRAP)

    def wide_to_fill(self) -> Ints:
        """Return the wide array, to which any amounts can be added. It is made on first use."""
        if self._wide is None:
            self._wide = np.zeros(len(self), np.int64)
        return self._wide

    def add(self, keys: Ints, amounts: Ints | None = None) -> None:
        """Add each key's amount to its count, or 1 if no amounts are given."""
        if amounts is None:
            counts, carried = self.bytes_to_fill(len(keys))
            self.carry(carried[: kernel.count_keys(keys, counts, carried)])
        elif len(keys):
            np.add.at(self.wide_to_fill(), keys, amounts)

    def merge(self, other: Self) -> None:
        """Add the counts of another counter of the same size."""
        self._bytes += other._bytes
        self._bytes_are_empty = False
        # A sum of two bytes has wrapped exactly if it is less than one of them.
        wrapped = self._bytes < other._bytes
        if wrapped.any():
            self.wide_to_fill()[wrapped] += _BYTE_WRAP
        if other._wide is not None:
            self.wide_to_fill()[:] += other._wide

    def counts(self) -> Ints:
        """Return every key's count. The array's type may be as narrow as a byte, so widen it before adding to it."""
        if self._wide is None:
            return self._bytes
        with _SETTLING:
            if not self._bytes_are_empty:
                self._wide += self._bytes
                self._bytes[:] = 0
                self._bytes_are_empty = True
        return self._wide

    def items(self) -> tuple[Ints, Ints]:
        """Return the keys that occur, ascending, and their counts."""
        counts = self.counts()
        keys = np.flatnonzero(counts != 0)
        return keys, counts[keys].astype(np.int64)


class LevelCounter:
    """A table of counts that is repeated for each level of some conditions, such as each site.

    The key of a count is `level * stride + cell`, where `stride` is the size of one level's table. The counts are dense
    while all the levels together have at most `dense_cells` cells, and sparse beyond that.
    """

    def __init__(self, stride: int, dense_cells: int) -> None:
        self.stride = max(1, stride)
        """The number of cells in one level's table."""
        self._dense_cells = dense_cells
        self._counts = self._empty_counter(levels=1)

    @property
    def dense(self) -> DenseCounter | None:
        """The underlying `DenseCounter`, or None if the counts are sparse."""
        return self._counts if isinstance(self._counts, DenseCounter) else None

    def make_room(self, levels: int) -> None:
        """Grow to hold this many levels. It grows by powers of two, so that it is seldom copied."""
        if isinstance(self._counts, DenseCounter) and levels * self.stride > len(self._counts):
            earlier = self._counts
            self._counts = self._empty_counter(levels=1 << (levels - 1).bit_length())
            self._counts.add(*earlier.items())

    def add(self, keys: Ints, amounts: Ints | None = None) -> None:
        """Add each key's amount to its count, or 1 if no amounts are given."""
        self._counts.add(keys, amounts)

    def merge(self, other: Self, levels: Ints | None = None) -> None:
        """Add another counter's counts.

        `levels[k]` is this counter's number for the other's level k, and `make_room` must already have been called for
        those levels. None means that both counters number their levels alike.
        """
        if levels is None and self.dense is not None and other.dense is not None:
            self.dense.merge(other.dense)
        else:
            keys, counts = other.items()
            self.add(with_levels_renumbered(keys, self.stride, levels), counts)

    def items(self) -> tuple[Ints, Ints]:
        """Return the keys that occur, ascending, and their counts."""
        return self._counts.items()

    def _empty_counter(self, levels: int) -> DenseCounter | SparseCounter:
        cells = levels * self.stride
        return DenseCounter(cells) if cells <= self._dense_cells else SparseCounter()


def with_levels_renumbered(keys: Ints, stride: int, new_levels: Ints | None) -> Ints:
    """Turn each key `level * stride + cell` into `new_levels[level] * stride + cell`. None leaves them as they are."""
    if new_levels is None:
        return keys
    return new_levels[keys // stride] * stride + keys % stride


def run_starts(values: Ints) -> Ints:
    """Return the position at which each run of equal values begins."""
    is_first = np.ones(len(values), bool)
    is_first[1:] = values[1:] != values[:-1]
    return np.flatnonzero(is_first)


def sum_by_key(keys: Ints, amounts: Ints) -> tuple[Ints, Ints]:
    """Return the distinct keys, ascending, and the sum of the amounts of each."""
    if (keys[1:] < keys[:-1]).any():
        keys, amounts = _sorted_by_key(keys, amounts)
    starts = run_starts(keys)
    if len(starts) == len(keys):
        return keys[starts], amounts
    return keys[starts], np.add.reduceat(amounts, starts)


def _sorted_by_key(keys: Ints, amounts: Ints) -> tuple[Ints, Ints]:
    """Return the keys in ascending order, each with its amount.

    A stable sort merges a few ascending runs in one sweep. With many runs it is five times quicker to pack each key
    and its amount into one integer, where they fit, and to sort those.
    """
    amount_bits = int(amounts.max()).bit_length()
    many_runs = np.count_nonzero(keys[1:] < keys[:-1]) > _FEW_RUNS
    if many_runs and min(keys.min(), amounts.min()) >= 0 and keys.max() >> (63 - amount_bits) == 0:
        packed = np.sort(keys << amount_bits | amounts)
        return packed >> amount_bits, packed & ((1 << amount_bits) - 1)
    order = np.argsort(keys, kind="stable")
    return keys[order], amounts[order]


def values_at(keys: Ints, values: Ints, wanted: Ints) -> Ints:
    """Return the value of each wanted key, or 0 where it is not among `keys`, which must be ascending."""
    if not len(keys):
        return np.zeros(len(wanted), np.int64)
    places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[places] == wanted, values[places], 0)
