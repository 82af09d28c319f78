"""The fixed grid of tiles over the score matrix, whose sides are sorted by subject."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Ints


class Grid(NamedTuple):
    side: int = 2048
    """Vectors along a tile's side."""
    leaf: int = 96
    """Rows of a piece that is listed pair by pair rather than split again."""
    batch: int = 1 << 18
    """About how many listed pairs are handed on at a time."""


GRID = Grid()


class Tile(NamedTuple):
    """Every row against every column. Where both are the same vectors, each pair once."""

    rows: range
    columns: range

    @property
    def diagonal(self) -> bool:
        return self.rows == self.columns

    @property
    def pairs(self) -> int:
        n = len(self.rows)
        return n * (n - 1) // 2 if self.diagonal else n * len(self.columns)

    def positions(self) -> tuple[Ints, Ints]:
        """Each pair's row and column, counted from the tile's corner."""
        if self.diagonal:
            rows, columns = np.triu_indices(len(self.rows), 1)
            return rows, columns
        return np.divmod(np.arange(self.pairs), len(self.columns))


def span(positions: range) -> slice:
    return slice(positions.start, positions.stop)


def cut(positions: range, size: int) -> list[range]:
    return [positions[start : start + size] for start in range(0, len(positions), size)]


def tiles(whole: Tile, side: int) -> Iterator[Tile]:
    columns = cut(whole.columns, side)
    for position, rows in enumerate(cut(whole.rows, side)):
        yield from (Tile(rows, across) for across in columns[position if whole.diagonal else 0 :])


def pieces(tile: Tile, subjects: Ints, leaf: int) -> Iterator[tuple[Tile, bool]]:
    """Cover a tile with pieces, each marked if no subject is on both of its sides. The others are small."""
    if not tile.pairs:
        return
    rows, columns = tile
    if tile.diagonal:
        if len(rows) <= leaf:
            yield tile, False
            return
        first, second = _halves(rows, subjects)
        for part in (Tile(first, second), Tile(first, first), Tile(second, second)):
            yield from pieces(part, subjects, leaf)
        return
    before, shared, after = _overlap(rows, columns, subjects)
    left, middle, right = _overlap(columns, shared, subjects) if shared else (columns, shared, shared)
    apart = (Tile(before, columns), Tile(after, columns), Tile(shared, left), Tile(shared, right))
    yield from ((piece, True) for piece in apart if piece.pairs)
    core = Tile(shared, middle)
    if len(shared) > leaf:
        for half in _halves(shared, subjects):
            yield from pieces(Tile(half, middle), subjects, leaf)
    elif core.pairs:
        yield core, False


def _overlap(side: range, other: range, subjects: Ints) -> tuple[range, range, range]:
    """The part of one side whose subjects come before the other side's, among them, and after them."""
    own = subjects[span(side)]
    start = int(np.searchsorted(own, subjects[other[0]], "left"))
    stop = int(np.searchsorted(own, subjects[other[-1]], "right"))
    return side[:start], side[start:stop], side[stop:]


def _halves(side: range, subjects: Ints) -> tuple[range, range]:
    """Split near the middle, between two people where that is possible."""
    own, middle = subjects[span(side)], len(side) // 2
    boundary = int(np.searchsorted(own, own[middle]))
    at = boundary if boundary > middle // 2 else middle
    return side[:at], side[at:]
