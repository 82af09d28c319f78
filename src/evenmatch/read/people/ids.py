"""From ids to their positions, which is the hot spot of reading."""

from typing import Any

import numpy as np
import polars as pl

from evenmatch._arrays import Ints
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import as_text
from evenmatch.read.formats.lookup import Lookup


class IdIndex:
    """Known ids. The number 7 finds the id "7", and not "007"."""

    def __init__(self, ids: pl.Series) -> None:
        self.ids = ids
        self._lookups: dict[bool, Lookup | None] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # Another machine may hash differently.
        return IdIndex, (self.ids,)

    def __len__(self) -> int:
        return len(self.ids)

    def _lookup(self, integers: bool) -> Lookup | None:
        if integers not in self._lookups:
            keys = self.ids.cast(pl.String).rechunk()
            if integers:
                numbers = keys.cast(pl.Int64, strict=False)
                keys = numbers.set((numbers.cast(pl.String) != keys).fill_null(False), None)
            positions = (keys.is_not_null() & keys.is_first_distinct()).arg_true().to_numpy()
            self._lookups[integers] = Lookup(keys, positions) if len(positions) else None
        return self._lookups[integers]

    def exact(self, ids: pl.Series) -> Ints:
        """As `positions`, for ids that need no tidying. Any that do are not found."""
        if isinstance(ids.dtype, pl.Categorical | pl.Enum | pl.UInt64 | pl.Int128 | pl.UInt128):
            ids = ids.cast(pl.String)
        integers = ids.dtype.is_integer()
        lookup = self._lookup(integers)
        if lookup is None or not (integers or ids.dtype == pl.String):
            return np.full(len(ids), -1, np.intp)
        return lookup.find(ids.cast(pl.Int64) if integers else ids)

    def exact_in(self, batch: Batch, column: str) -> Ints:
        """As `exact`, for a column of a batch. One that has a dictionary is looked up once for each entry."""
        codes, values = batch.encoded(column)
        found = self.exact(values)
        return found if codes is None else found[codes]

    def positions(self, ids: pl.Series) -> Ints:
        """The position of each id, or -1."""
        found = self.exact(ids)
        if len(found) and found.min() < 0:
            rows = np.flatnonzero(found < 0)
            found[rows] = self.exact(as_text(ids.gather(rows)))
        return found
