"""The position of each value of a column among known values."""

import numpy as np
import polars as pl

from evenmatch._arrays import Ints

_FEW = 4
"""So few values, as in a column of labels, are found faster by comparing with each."""


class Lookup:
    """An exact lookup that is built once and asked by every batch.

    Polars builds the table of a join or an Enum cast again for each call, which with a million subjects takes ten
    times as long as reading the batch. Here a hash picks the one candidate, and Polars compares the values themselves.
    Values that lose their slot to another go to a smaller lookup with another seed.
    """

    def __init__(self, values: pl.Series, positions: Ints, seed: int = 0) -> None:
        """`positions` are those of the values to be found: at least one, and no value twice."""
        self._values, self._seed = values, seed
        self._bits = (len(positions) * (32 if len(positions) < 100_000 else 4)).bit_length()
        self._candidates = np.full(1 << self._bits, positions[0], np.uint32)
        slots = self._slots(values.gather(positions))
        self._candidates[slots] = positions
        lost = positions[self._candidates[slots] != positions]
        self._rest = Lookup(values, lost, seed + 1) if len(lost) else None

    def _slots(self, values: pl.Series) -> Ints:
        # Polars' hashes of small integers are not spread evenly. The product with an odd constant is.
        spread = values.hash(self._seed).to_numpy() * np.uint64(0x9E3779B97F4A7C15)
        spread >>= np.uint64(64 - self._bits)
        slots: Ints = spread.view(np.int64)
        return slots

    def find(self, column: pl.Series) -> Ints:
        """-1 for a value that is not known. The column has the type of the known values."""
        candidates = self._candidates.take(self._slots(column))
        missed = self._values.gather(pl.Series(candidates)).ne_missing(column).arg_true()
        found: Ints = candidates.astype(np.intp)
        if len(missed):
            found[missed.to_numpy()] = -1 if self._rest is None else self._rest.find(column.gather(missed))
        return found


def distinct_rows(column: pl.Series) -> tuple[Ints, Ints]:
    """The first row of each value, ascending, and each row's position among those."""
    rows = column.arg_unique().sort().to_numpy().astype(np.intp)
    if len(rows) <= _FEW:
        positions = np.zeros(len(column), np.uint8)
        for at, row in enumerate(rows[1:].tolist(), 1):
            positions += column.eq_missing(column[row : row + 1]).to_numpy() * np.uint8(at)
        return rows, positions.astype(np.intp)
    return rows, Lookup(column.gather(rows), np.arange(len(rows))).find(column)
