"""Data frames with a row for each key, such as a sample or a pair of people, that are filled batch by batch."""

from collections.abc import Callable, Sequence
from typing import Self

import polars as pl

_LEAST_BACKLOG = 1 << 19
"""At least this many rows may wait before they are combined with the earlier ones."""


class KeyedRows:
    """Rows that are combined into one for each key. New rows wait, and are combined many at a time."""

    def __init__(self, combine: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        """`combine` turns a frame into one with the same columns and a row for each key. It must be picklable."""
        self._combine = combine
        self._frames: list[pl.DataFrame] = []
        self._waiting_rows = 0
        self.keys_so_far = 0
        """How many keys there were when the rows were last combined."""

    def add(self, rows: pl.DataFrame) -> None:
        """Take in some rows, of which several may have one key."""
        self._frames.append(rows)
        self._waiting_rows += len(rows)
        if self._waiting_rows > max(_LEAST_BACKLOG, self.keys_so_far):
            self.frame()

    def merge(self, other: Self) -> None:
        """Take in the rows of another thread or worker."""
        for rows in other._frames:
            self.add(rows)

    def frame(self) -> pl.DataFrame | None:
        """Return a row for each key, or None if no rows were ever added."""
        if self._waiting_rows:
            self._frames = [self._combine(pl.concat(self._frames))]
            self._waiting_rows = 0
            self.keys_so_far = len(self._frames[0])
        return self._frames[0] if self.keys_so_far else None


def summed(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Return a row for each key, with the sum of every other column."""
    return rows.group_by(keys).sum()


def most_alike(rows: pl.DataFrame, key: str) -> pl.DataFrame:
    """Return each key's row with the highest `score`. The other columns settle a tie, and not the order of the rows."""
    highest = rows.filter(pl.col("score") == pl.col("score").max().over(key))
    return highest.sort(pl.all()).unique(key, keep="first")
