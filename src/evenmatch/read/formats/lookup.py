"""Finding the position of each value of a column, such as a subject id, in a list of known values."""

from itertools import count

import numpy as np
import polars as pl

from evenmatch._arrays import Ints

_FEW_VALUES = 4
"""Up to so many values, as in a column of labels, are found faster by comparing the column with each."""
_FEWEST_SLOTS_PER_VALUE = 4
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
"""An odd constant: 2**64 over the golden ratio, as in Fibonacci hashing."""


class ValueLookup:
    """An exact hash table of known values, which is built once and asked by every batch.

    Polars builds the table of a join or an Enum cast again for each call, which with a million subjects takes ten
    times as long as reading the batch. Here a value's hash picks a slot, which holds the position of one candidate.
    A known value that loses its slot to another is *displaced*, and is found by binary search among the displaced
    hashes. In the end Polars compares the values themselves, so that equal hashes never make a false match.
    """

    def __init__(self, values: pl.Series, positions: Ints) -> None:
        """Index the entries of `values` at these positions. There must be at least one, and no value twice."""
        self._values = values
        known = values.gather(positions)
        self._seed = next(seed for seed in count() if known.hash(seed).n_unique() == len(known))
        self._hashes = values.hash(self._seed).to_numpy()

        self._slot_bits = (_FEWEST_SLOTS_PER_VALUE * len(positions)).bit_length()
        # An empty slot points to any known value, which the comparison will then reject.
        self._position_in_slot = np.full(1 << self._slot_bits, positions[0], np.uint32)
        slots = self._slots(self._hashes[positions])
        self._position_in_slot[slots] = positions

        displaced = positions[self._position_in_slot[slots] != positions]
        displaced = np.append(displaced, positions[0])  # So that the search always has something to return.
        self._displaced = displaced[np.argsort(self._hashes[displaced])]
        self._displaced_hashes = self._hashes[self._displaced]

    def _slots(self, hashes: Ints) -> Ints:
        """Return the slot of each hash."""
        # Polars' hashes of small integers are not spread evenly. The top bits of this product are.
        spread = hashes * _HASH_MULTIPLIER
        spread >>= np.uint64(64 - self._slot_bits)
        slots: Ints = spread.view(np.int64)
        return slots

    def find(self, column: pl.Series) -> Ints:
        """Return each cell's position among the values, or -1 if it is unknown. The column must be of their type."""
        hashes = column.hash(self._seed).to_numpy()
        positions: Ints = self._position_in_slot[self._slots(hashes)].astype(np.intp)
        missed = np.flatnonzero(self._hashes[positions] != hashes)
        positions[missed] = self._displaced.take(np.searchsorted(self._displaced_hashes, hashes[missed]), mode="clip")
        candidates = self._values[positions.astype(np.uint32)]
        if not candidates.equals(column):
            positions[candidates.ne_missing(column).to_numpy()] = -1
        return positions


def distinct_rows(column: pl.Series) -> tuple[Ints, Ints]:
    """Number a column's distinct values in the order in which they appear.

    Returns the first row of each distinct value, and for every row the number of its value.
    """
    first_rows = column.arg_unique().sort().to_numpy().astype(np.intp)
    if len(first_rows) > _FEW_VALUES:
        lookup = ValueLookup(column.gather(first_rows), np.arange(len(first_rows)))
        return first_rows, lookup.find(column)
    codes = np.zeros(len(column), np.uint8)
    for code, row in enumerate(first_rows[1:].tolist(), 1):
        has_this_value = column.eq_missing(column[row : row + 1]).to_numpy()
        codes += has_this_value * np.uint8(code)  # Arithmetic is faster here than assigning through the mask.
    return first_rows, codes.astype(np.intp)
