"""Sums by integer key, in an array or, where few of many keys occur, in a sorted list."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evenmatch._arrays import Ints

Amounts = NDArray[Any]
MAX_DENSE_KEYS = 1 << 25
_LEAST_BACKLOG = 1 << 19


class DenseCounter:
    def __init__(self, size: int, dtype: type = np.int64) -> None:
        self._sums: Amounts = np.zeros(size, dtype)

    def add(self, keys: Ints, amounts: Amounts | None = None) -> None:
        np.add.at(self._sums, keys, 1 if amounts is None else amounts)

    def merge(self, other: Self) -> None:
        self._sums += other._sums

    def at(self, keys: Ints) -> Amounts:
        return self._sums[keys]


class SparseCounter:
    def __init__(self, dtype: type = np.int64) -> None:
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
        if self._waiting > max(_LEAST_BACKLOG, len(self._keys) // 2):
            self.items()

    def merge(self, other: Self) -> None:
        self.add(*other.items())

    def items(self) -> tuple[Ints, Amounts]:
        """The distinct keys, ascending, and their sums."""
        if self._backlog:
            runs = [(self._keys, self._sums)] if len(self._keys) else []
            runs += [(keys, amounts) for keys, amounts in self._backlog if amounts is not None]
            if ones := [keys for keys, amounts in self._backlog if amounts is None]:
                # Sorting bare keys is several times faster than sorting them with amounts.
                ordered = np.sort(np.concatenate(ones))
                starts = _starts(ordered)
                runs.append((ordered[starts], np.diff(starts, append=len(ordered))))
            keys, sums = np.concatenate([run[0] for run in runs]), np.concatenate([run[1] for run in runs])
            if len(runs) > 1 or not ones:
                order = np.argsort(keys, kind="stable")
                starts = _starts(keys := keys[order])
                keys, sums = keys[starts], np.add.reduceat(sums[order], starts)
            self._keys, self._sums, self._backlog, self._waiting = keys, sums, [], 0
        return self._keys, self._sums

    def keep(self, chosen: Amounts) -> None:
        """Keep only the keys that a mask over `items()` chooses."""
        self._keys, self._sums = self._keys[chosen], self._sums[chosen]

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
