"""From ids to their positions, which is the hot spot of reading."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenmatch._arrays import Ints
from evenmatch.read.formats.cells import as_text

_STEP = 65_536
"""Ids that are looked up at a time, so that the temporary arrays stay in cache."""


class _HashTable:
    """Each hash has one slot. Those that lose theirs to another go to a smaller table of the same kind."""

    def __init__(self, hashes: NDArray[np.uint64], positions: Ints, every: NDArray[np.uint64], depth: int) -> None:
        bits = max(len(hashes) * (32 if len(hashes) < 100_000 else 4), 2).bit_length()
        self._shift = np.uint64(64 - bits)
        self._mix = np.uint64(pow(0x9E3779B97F4A7C15, depth, 2**64)) if depth else None
        self._every = every
        self._slots = np.full(1 << bits, positions[0], np.uint16 if len(every) <= 1 << 16 else np.uint32)
        slots = self._slot(hashes)
        self._slots[slots] = positions
        lost = np.flatnonzero(self._slots[slots] != positions)
        self._rest = _HashTable(hashes[lost], positions[lost], every, depth + 1) if len(lost) else None

    def _slot(self, hashes: NDArray[np.uint64]) -> Ints:
        return ((hashes if self._mix is None else hashes * self._mix) >> self._shift).view(np.int64)

    def find(self, hashes: NDArray[np.uint64]) -> Ints:
        found = np.empty(len(hashes), np.intp)
        missed = np.empty(len(hashes), np.bool_)
        for start in range(0, len(hashes), _STEP):
            some = slice(start, start + _STEP)
            found[some] = self._slots.take(self._slot(hashes[some]), mode="wrap")
            np.not_equal(self._every.take(found[some], mode="wrap"), hashes[some], out=missed[some])
        if len(rows := np.flatnonzero(missed)):
            found[rows] = -1 if self._rest is None else self._rest.find(hashes[rows])
        return found


def distinct_rows(column: pl.Series) -> tuple[Ints, Ints]:
    """The first row of each value, ascending, and each row's position among those."""
    hashes = column.hash()
    rows = hashes.arg_unique().sort().to_numpy()
    distinct = hashes.to_numpy()[rows]
    return rows, _HashTable(distinct, np.arange(len(rows)), distinct, 0).find(hashes.to_numpy())


class Seen:
    """Remembers rows by their hashes, so that slow work is done about once for each distinct row."""

    def __init__(self) -> None:
        self._known = np.empty(0, np.uint64)
        self._recent: list[NDArray[np.uint64]] = []
        self._table: _HashTable | None = None

    def new_rows(self, frame: pl.DataFrame) -> Ints:
        """Every row that has not been seen, once, and some that were seen lately."""
        # Categories hash by their codes, which mean other text in another column.
        coded = [column.cast(pl.String) for column in frame if isinstance(column.dtype, pl.Categorical | pl.Enum)]
        hashes = frame.with_columns(coded).hash_rows().to_numpy()
        rows = np.arange(len(hashes)) if self._table is None else np.flatnonzero(self._table.find(hashes) < 0)
        new: Ints = rows[pl.Series(hashes[rows]).arg_unique().to_numpy()]
        self._recent.append(hashes[new])
        if sum(map(len, self._recent)) > len(self._known) // 2:
            self._known, self._recent = pl.Series(np.concatenate([self._known, *self._recent])).unique().to_numpy(), []
            self._table = _HashTable(self._known, np.arange(len(self._known)), self._known, 0)
        return new


class IdIndex:
    """Compares 64-bit hashes, several times faster than Polars compares text.

    Known ids never share a hash. An unknown id passes for one of a million known ones with a chance of 1 in 10^13.
    """

    def __init__(self, ids: pl.Series) -> None:
        self.ids = ids
        self._tables: dict[bool, tuple[int, _HashTable | None]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # Another machine may hash differently.
        return IdIndex, (self.ids,)

    def __len__(self) -> int:
        return len(self.ids)

    def _table(self, integers: bool) -> tuple[int, _HashTable | None]:
        if integers not in self._tables:
            keys = self.ids.cast(pl.String)
            if integers:
                numbers = keys.cast(pl.Int64, strict=False)
                keys = numbers.set((numbers.cast(pl.String) != keys).fill_null(False), None)
            positions = (keys.is_not_null() & keys.is_first_distinct()).arg_true()
            seed = 0
            while keys.gather(positions).hash(seed).n_unique() < len(positions):
                seed += 1
            table = None
            if len(positions):
                every = keys.hash(seed).to_numpy()
                table = _HashTable(every[positions.to_numpy()], positions.to_numpy(), every, 0)
            self._tables[integers] = seed, table
        return self._tables[integers]

    def exact(self, ids: pl.Series) -> Ints:
        """As `positions`, for ids that need no tidying. Any that do are not found."""
        if isinstance(ids.dtype, pl.Categorical | pl.Enum | pl.UInt64 | pl.Int128 | pl.UInt128):
            ids = ids.cast(pl.String)
        integers = ids.dtype.is_integer()
        seed, table = self._table(integers)
        if table is None or not (integers or ids.dtype == pl.String):
            return np.full(len(ids), -1, np.intp)
        return table.find((ids.cast(pl.Int64, strict=False) if integers else ids).hash(seed).to_numpy())

    def positions(self, ids: pl.Series) -> Ints:
        """The position of each id, or -1."""
        found = self.exact(ids)
        if len(found) and found.min() < 0:
            rows = np.flatnonzero(found < 0)
            found[rows] = self.exact(as_text(ids.gather(rows)))
        return found
