"""Finding the position of each value of a column, such as a subject id, in a list of known values.

A cell's 64-bit hash leads to the only known value that the cell can be. That value is then compared with the cell
itself, so two different values with equal hashes are never taken for one.
"""

from itertools import count

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evenmatch._arrays import Ints

_FEWEST_SLOTS_PER_HASH = 4
_SHARED = np.iinfo(np.uint32).max
"""What a slot holds if several known hashes pick it."""
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
"""An odd constant: 2**64 over the golden ratio, as in Fibonacci hashing."""


class _HashTable:
    """The position that belongs to each of some hashes, which must all differ. Any other hash gets one of them too.

    A hash picks a *slot* of an array, which holds its position. The hashes that share a slot go to a smaller table of
    the same kind, in which they pick other slots.
    """

    def __init__(self, hashes: Ints, positions: Ints) -> None:
        self._slot_bits = (_FEWEST_SLOTS_PER_HASH * len(hashes)).bit_length()
        self._position_in_slot = np.full(1 << self._slot_bits, positions[0], np.uint32)
        slots = self._slots(hashes)
        self._position_in_slot[slots] = positions
        self._position_in_slot[slots[self._position_in_slot.take(slots) != positions]] = _SHARED
        sharing = np.flatnonzero(self._position_in_slot.take(slots) == _SHARED)
        self._of_shared = _HashTable(hashes[sharing] * _HASH_MULTIPLIER, positions[sharing]) if len(sharing) else None

    def _slots(self, hashes: Ints) -> Ints:
        """Return the slot of each hash."""
        # Polars' hashes of small integers are not spread evenly. The top bits of this product are.
        spread = hashes * _HASH_MULTIPLIER
        spread >>= np.uint64(64 - self._slot_bits)
        slots: Ints = spread.view(np.int64)
        return slots

    def positions(self, hashes: Ints) -> NDArray[np.uint32]:
        """Return the position of each hash."""
        positions = self._position_in_slot.take(self._slots(hashes))
        if self._of_shared is not None:
            sharing = np.flatnonzero(positions == _SHARED)
            positions[sharing] = self._of_shared.positions(hashes.take(sharing) * _HASH_MULTIPLIER)
        return positions


class ValueLookup:
    """A hash table of known values, which is built once and then searched for every batch of rows.

    Polars builds the table of a join or an Enum cast again for each call, which with a million subjects takes ten times
    as long as reading the batch.
    """

    def __init__(self, values: pl.Series) -> None:
        """Take the known values, of which there must be at least one. They may repeat."""
        self._values = values
        self._seed, first_rows, self._table, _ = _hashed(values)
        self._first_rows = first_rows if len(first_rows) < len(values) else None
        """The first position of each distinct value, or None if they all differ."""

    def find(self, column: pl.Series) -> Ints:
        """Return each cell's first position in `values`, or -1 if it has none or is null. The types must agree."""
        candidates = self._table.positions(column.hash(self._seed).to_numpy())
        if self._first_rows is not None:
            candidates = self._first_rows.take(candidates)
        differs = self._values[pl.Series(candidates)] != column
        if differs.has_nulls():
            differs = differs.fill_null(True)
        positions = candidates.astype(np.intp)
        if differs.any():
            positions[differs.to_numpy()] = -1
        return positions


def _hashed(column: pl.Series) -> tuple[int, NDArray[np.uint32], _HashTable, Ints]:
    """Number the distinct values of a column that has some, by a seed with which their hashes all differ.

    Returns the seed, the first row of each value, the table from a hash to its value's number, and each row's number.
    """
    for seed in count():
        hashes = column.hash(seed)
        first_rows = hashes.arg_unique().sort()
        codes: Ints = np.arange(len(first_rows))
        table = _HashTable(hashes[first_rows].to_numpy(), codes)
        if len(first_rows) == len(column):
            break
        codes = table.positions(hashes.to_numpy())
        if column[first_rows][pl.Series(codes)].equals(column):
            break
    return seed, first_rows.to_numpy(), table, codes


def distinct_rows(column: pl.Series) -> tuple[Ints, Ints]:
    """Number a column's distinct values from 0, in the order in which they appear.

    Returns `(first_rows, codes)`: the first row of each distinct value, and for every row the number of its value. For
    the column a, b, a, c they are [0, 1, 3] and [0, 1, 0, 2].
    """
    if column.is_empty():
        return np.empty(0, np.intp), np.empty(0, np.intp)
    _, first_rows, _, codes = _hashed(column)
    return first_rows.astype(np.intp), codes.astype(np.intp, copy=False)


def sorted_codes(column: pl.Series) -> tuple[Ints, pl.Series]:
    """Return each cell's position among the column's distinct values, or -1 for null, and those values in order."""
    first_rows, positions = distinct_rows(column)
    distinct = column[first_rows]
    order = distinct.arg_sort(nulls_last=True).to_numpy()[: len(distinct) - distinct.null_count()]
    code_of_distinct = np.full(len(distinct), -1)
    code_of_distinct[order] = np.arange(len(order))
    return code_of_distinct.take(positions), distinct[order]
