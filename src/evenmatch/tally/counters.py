"""Counts by integer key, in an array or, where few of many keys occur, in a sorted list."""

from typing import Self

import numpy as np

from evenmatch._arrays import Bools, Ints
from evenmatch.tally import kernel

_LEAST_BACKLOG = 1 << 18
_MOST_NARROW = np.iinfo(np.int32).max


class SparseCounter:
    def __init__(self, backlog: int = 0) -> None:
        self.backlog = backlog
        """Let at least this many keys wait before sorting them in."""
        self._keys: Ints = np.empty(0, np.int64)
        self._sums: Ints = np.empty(0, np.int64)
        self._pending: list[tuple[Ints, Ints | None]] = []
        self._waiting = 0

    def __len__(self) -> int:
        """The distinct keys as of the last time that the backlog was sorted in."""
        return len(self._keys)

    def add(self, keys: Ints, amounts: Ints | None = None) -> None:
        if len(keys):
            self._pending.append((keys, amounts))
            self._waiting += len(keys)
        if self._waiting > max(_LEAST_BACKLOG, self.backlog, len(self._keys)):
            self.items()

    def items(self) -> tuple[Ints, Ints]:
        """The distinct keys, ascending, and their sums."""
        pending, self._pending, self._waiting = self._pending, [], 0
        if ones := [keys for keys, amounts in pending if amounts is None]:
            # Sorting keys alone is several times faster than sorting them with amounts.
            ordered = np.sort(np.concatenate(ones))
            starts = run_starts(ordered)
            self._take_in(ordered[starts], np.diff(starts, append=len(ordered)))
        if weighted := [(keys, amounts) for keys, amounts in pending if amounts is not None]:
            self._take_in(*summed(*map(np.concatenate, zip(*weighted, strict=True))))
        return self._keys, self._sums

    def keep(self, chosen: Bools) -> None:
        """Keep only the keys that a mask over `items()` chooses."""
        self._keys, self._sums = self._keys[chosen], self._sums[chosen]

    def _take_in(self, keys: Ints, sums: Ints) -> None:
        if len(self._keys):
            keys, sums = summed(np.concatenate((self._keys, keys)), np.concatenate((self._sums, sums)))
        self._keys, self._sums = keys, sums


class DenseCounter:
    """Counts in 32 bits, so that more of them fit the processor's cache, and carries over to 64 in good time."""

    def __init__(self, size: int) -> None:
        self._narrow = np.zeros(size, np.int32)
        self._wide: Ints | None = None
        self._room = _MOST_NARROW

    def __len__(self) -> int:
        return len(self._narrow)

    def with_room_for(self, additions: int) -> Ints:
        """The array for a kernel to make that many additions of 1 to."""
        if additions > self._room:
            self._wide, self._room = self.counts().astype(np.int64), _MOST_NARROW
            self._narrow[:] = 0
        self._room -= additions
        return self._narrow

    def add(self, keys: Ints, amounts: Ints | None = None) -> None:
        if amounts is None:
            kernel.count_keys(self.with_room_for(len(keys)), keys)
        elif (total := int(amounts.sum())) <= _MOST_NARROW:
            np.add.at(self.with_room_for(total), keys, amounts.astype(np.int32))
        else:
            self._wide = np.zeros(len(self), np.int64) if self._wide is None else self._wide
            np.add.at(self._wide, keys, amounts)

    def merge(self, other: Self) -> None:
        own = self.with_room_for(_MOST_NARROW - other._room)
        own += other._narrow
        if other._wide is not None:
            self._wide = other._wide + (0 if self._wide is None else self._wide)

    def counts(self) -> Ints:
        return self._narrow if self._wide is None else self._wide + self._narrow

    def items(self) -> tuple[Ints, Ints]:
        counts = self.counts()
        keys = np.flatnonzero(counts != 0)
        return keys, counts[keys].astype(np.int64)


class Counter:
    """Counts at `level * stride + cell`, for any number of levels."""

    def __init__(self, stride: int, dense_cells: int) -> None:
        self.stride, self._dense_cells = max(1, stride), dense_cells
        self._kept = self._for(1)

    def hold(self, levels: int) -> None:
        if isinstance(self._kept, DenseCounter) and levels * self.stride > len(self._kept):
            earlier, self._kept = self._kept, self._for(1 << (levels - 1).bit_length())
            self._kept.add(*earlier.items())

    def add(self, keys: Ints, amounts: Ints | None = None) -> None:
        self._kept.add(keys, amounts)

    def merge(self, other: Self, levels: Ints | None = None) -> None:
        """`levels` holds our number for each of the other's levels, which we must already hold."""
        if levels is None and isinstance(self._kept, DenseCounter) and isinstance(other._kept, DenseCounter):
            self._kept.merge(other._kept)
        else:
            keys, sums = other.items()
            self.add(renumbered(keys, self.stride, levels), sums)

    def items(self) -> tuple[Ints, Ints]:
        """The keys that occur, ascending, and their counts."""
        return self._kept.items()

    def array(self) -> Ints | None:
        """Every key's count, if they are held so."""
        return self._kept.counts() if isinstance(self._kept, DenseCounter) else None

    def _for(self, levels: int) -> DenseCounter | SparseCounter:
        cells = levels * self.stride
        return DenseCounter(cells) if cells <= self._dense_cells else SparseCounter()


def renumbered(keys: Ints, stride: int, levels: Ints | None) -> Ints:
    return keys if levels is None else levels[keys // stride] * stride + keys % stride


def run_starts(ordered: Ints) -> Ints:
    """Where each run of equal values begins."""
    first = np.ones(len(ordered), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return np.flatnonzero(first)


def summed(keys: Ints, amounts: Ints) -> tuple[Ints, Ints]:
    """The distinct keys, ascending, and the sum of the amounts of each."""
    if (keys[1:] < keys[:-1]).any():
        order = np.argsort(keys, kind="stable")
        keys, amounts = keys[order], amounts[order]
    last = np.ones(len(keys), bool)
    last[:-1] = keys[1:] != keys[:-1]
    return keys[last], np.diff(np.cumsum(amounts)[last], prepend=0)


def values_at(keys: Ints, values: Ints, wanted: Ints) -> Ints:
    """The value of each wanted key, or 0. The keys are ascending."""
    if not len(keys):
        return np.zeros(len(wanted), np.int64)
    places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[places] == wanted, values[places], 0)
