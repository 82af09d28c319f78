"""Finding the position of each value of a column, such as a subject id, in a list of known values."""

from itertools import count

import numpy as np
import polars as pl

from evenmatch._arrays import Ints

_FEW_VALUES = 4
"""With at most this many distinct values, comparing the column with each is faster than building a hash table."""
_FEWEST_SLOTS_PER_VALUE = 4
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
"""An odd constant: 2**64 over the golden ratio, as in Fibonacci hashing."""


class ValueLookup:
    """A hash table of known values, which is built once and then searched for every batch of rows.

    Polars builds the table of a join or an Enum cast again for each call, which with a million subjects takes ten times
    as long as reading the batch.

    Here the known values' 64-bit hashes are all different, because the seed is chosen so. A hash picks a *slot* of an
    array, and the slot holds the position of one known value. Where several known values pick the same slot, one gets
    it and the others are *displaced*. Those are found by binary search in their sorted hashes. Finally the value that
    was found is compared with the cell itself, so an unknown cell with an equal hash is never a match.
    """

    def __init__(self, values: pl.Series, positions: Ints) -> None:
        """Make the entries of `values` at these `positions` the known values.

        There must be at least one, and they must all differ. `find` returns positions in the whole of `values`.
        """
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
        """Return each cell's position in `values`, or -1 if it is not a known value. The types must be the same."""
        hashes = column.hash(self._seed).to_numpy()
        positions: Ints = self._position_in_slot[self._slots(hashes)].astype(np.intp)
        missed = np.flatnonzero(self._hashes[positions] != hashes)
        positions[missed] = self._displaced.take(np.searchsorted(self._displaced_hashes, hashes[missed]), mode="clip")
        candidates = self._values[positions.astype(np.uint32)]
        if not candidates.equals(column):
            positions[candidates.ne_missing(column).to_numpy()] = -1
        return positions


def distinct_rows(column: pl.Series) -> tuple[Ints, Ints]:
    """Number a column's distinct values from 0, in the order in which they appear.

    Returns `(first_rows, codes)`: the first row of each distinct value, and for every row the number of its value. For
    the column a, b, a, c they are [0, 1, 3] and [0, 1, 0, 2].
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
