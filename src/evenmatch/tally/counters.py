"""Sums by integer key, in an array or, where few of many keys occur, in a sorted list."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evenmatch._arrays import Ints

Amounts = NDArray[Any]
MAX_DENSE_KEYS = 1 << 25
_LEAST_BACKLOG = 1 << 18


def accumulate(sums: Amounts, keys: Ints, amounts: Amounts | None = None) -> None:
    """Add each amount, or 1, to its key's place in a flat array."""
    if len(sums) <= 2 * len(keys) and (amounts is None or amounts.dtype == np.float64):
        # Unlike `add.at`, this lets other threads run. It costs a sweep over all the sums.
        sums += np.bincount(keys, amounts, len(sums))
    else:
        np.add.at(sums, keys, 1 if amounts is None else amounts)


def lookup(table: Amounts, keys: Ints) -> Amounts:
    """`table[keys]`, a little faster."""
    return table.take(keys, mode="wrap")


class DenseCounter:
    def __init__(self, size: int, dtype: type = np.int64) -> None:
        self._sums: Amounts = np.zeros(size, dtype)

    def add(self, keys: Ints, amounts: Amounts | None = None) -> None:
        accumulate(self._sums, keys, amounts)

    def merge(self, other: Self) -> None:
        self._sums += other._sums

    def at(self, keys: Ints) -> Amounts:
        return self._sums[keys]


class SparseCounter:
    def __init__(self, dtype: type = np.int64) -> None:
        self.patience = 0
        """Let at least this many keys wait before sorting them in."""
        self._keys: Ints = np.empty(0, np.int64)
        self._sums: Amounts = np.empty(0, dtype)
        self._backlog: list[tuple[Ints, Amounts | None]] = []
        self._waiting = 0

    def __len__(self) -> int:
        """The distinct keys as of the last time that the backlog was sorted in."""
        return len(self._keys)

    def add(self, keys: Ints, amounts: Amounts | None = None) -> None:
        if len(keys):
            self._backlog.append((keys, amounts))
            self._waiting += len(keys)
        if self._waiting > max(_LEAST_BACKLOG, self.patience, len(self._keys)):
            self.items()

    def merge(self, other: Self) -> None:
        self._take_in(*other.items())

    def items(self) -> tuple[Ints, Amounts]:
        """The distinct keys, ascending, and their sums."""
        backlog, self._backlog, self._waiting = self._backlog, [], 0
        if ones := [keys for keys, amounts in backlog if amounts is None]:
            # Sorting bare keys is several times faster than sorting them with amounts.
            ordered = np.sort(np.concatenate(ones))
            starts = _starts(ordered)
            self._take_in(ordered[starts], np.diff(starts, append=len(ordered)))
        if weighted := [(keys, amounts) for keys, amounts in backlog if amounts is not None]:
            keys, amounts = map(np.concatenate, zip(*weighted, strict=True))
            order = np.argsort(keys)
            starts = _starts(keys := keys[order])
            self._take_in(keys[starts], np.add.reduceat(amounts[order], starts))
        return self._keys, self._sums

    def _take_in(self, keys: Ints, sums: Amounts) -> None:
        """Distinct keys, ascending."""
        if not len(self._keys):
            self._keys, self._sums = keys, sums.astype(self._sums.dtype)
            return
        places = np.searchsorted(self._keys, keys)
        known = self._keys.take(places, mode="clip") == keys
        self._sums[places[known]] += sums[known]
        new = np.flatnonzero(~known)
        self._keys = np.insert(self._keys, places[new], keys[new])
        self._sums = np.insert(self._sums, places[new], sums[new])

    def keep(self, chosen: Amounts) -> None:
        """Keep only the keys that a mask over `items()` chooses."""
        kept = np.flatnonzero(chosen)
        self._keys, self._sums = self._keys[kept], self._sums[kept]

    def at(self, keys: Ints) -> Amounts:
        known, sums = self.items()
        if not len(known):
            return np.zeros(keys.shape, sums.dtype)
        places = np.searchsorted(known, keys).clip(max=len(known) - 1)
        return np.where(known[places] == keys, sums[places], 0)


def counter(size: int, dtype: type = np.int64) -> Any:
    """A counter for the keys below `size`."""
    return DenseCounter(size, dtype) if size <= MAX_DENSE_KEYS else SparseCounter(dtype)


def _starts(ordered: Ints) -> Ints:
    return np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1])))
