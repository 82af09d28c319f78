"""Cutting the matrix of scores, of every sample against every other, into tiles, and a tile into pieces.

The matrix is never held whole. It is cut into a fixed grid of tiles, each of which one worker scores by itself. A
tile's two *sides* are its range of rows and its range of columns.

The samples are sorted by subject, so the mated trials lie in a narrow band. A tile is cut further into large *pieces*
that hold only non-mated trials, which are counted quickly as whole blocks, and small pieces around the band, whose
trials are listed one by one.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Ints


class Tiling(NamedTuple):
    """The sizes into which the matrix is cut."""

    side: int = 2880
    """How many vectors lie along the side of a tile. Larger tiles count more quickly, and the scores of this one take
    just under 32 MB, past which memory is no longer reused."""
    leaf: int = 96
    """A piece with no more rows than this is listed pair by pair, and not split again."""
    batch: int = 1 << 18
    """About how many listed pairs are handed on at a time."""


DEFAULT_TILING = Tiling()


class MatrixTile(NamedTuple):
    """A rectangle of the matrix: every sample in `rows` against every sample in `columns`.

    If those are the same samples, the tile is on the diagonal and stands for each pair of them once.
    """

    rows: range
    columns: range

    @property
    def diagonal(self) -> bool:
        """Whether the rows and the columns are the same samples."""
        return self.rows == self.columns

    @property
    def pairs(self) -> int:
        """How many pairs of samples the tile stands for."""
        count = len(self.rows)
        return count * (count - 1) // 2 if self.diagonal else count * len(self.columns)

    def corner(self, pairs: int) -> "MatrixTile":
        """Return the tile's first rows and columns, which have about so many pairs, or all of a smaller tile."""
        if self.diagonal:
            samples = self.rows[: math.isqrt(2 * pairs) + 2]
            return MatrixTile(samples, samples)
        rows = self.rows[: max(math.isqrt(pairs), pairs // len(self.columns))]
        return MatrixTile(rows, self.columns[: pairs // len(rows)])

    def positions(self) -> tuple[Ints, Ints]:
        """Return each pair's row and column, counted from the tile's corner."""
        if self.diagonal:
            rows, columns = np.triu_indices(len(self.rows), 1)
            return rows, columns
        return np.divmod(np.arange(self.pairs), len(self.columns))


def as_slice(positions: range) -> slice:
    """Return a range as a slice, which indexes an array without copying it."""
    return slice(positions.start, positions.stop)


def split_range(positions: range, size: int) -> list[range]:
    """Return a range cut into consecutive ranges of `size`, of which the last may be shorter."""
    return [positions[start : start + size] for start in range(0, len(positions), size)]


def tiles(whole: MatrixTile, side: int) -> Iterator[MatrixTile]:
    """Yield the tiles of at most `side` by `side` that cover `whole`.

    If `whole` is on the diagonal, the tiles below the diagonal are left out, since they would repeat pairs.
    """
    column_ranges = split_range(whole.columns, side)
    for position, rows in enumerate(split_range(whole.rows, side)):
        first_column = position if whole.diagonal else 0
        for columns in column_ranges[first_column:]:
            yield MatrixTile(rows, columns)


def strips(tile: MatrixTile, size: int) -> Iterator[MatrixTile]:
    """Yield smaller tiles that cover a tile a few rows at a time, each with about `size` pairs or fewer."""
    for rows in split_range(tile.rows, max(1, size // len(tile.columns))):
        if tile.diagonal:
            parts = [MatrixTile(rows, rows), MatrixTile(rows, range(rows.stop, tile.rows.stop))]
        else:
            parts = [MatrixTile(rows, tile.columns)]
        yield from (part for part in parts if part.pairs)


def pieces(tile: MatrixTile, subjects: Ints, leaf: int) -> Iterator[tuple[MatrixTile, bool]]:
    """Yield (piece, all_non_mated) for pieces that together cover a tile.

    `subjects` has each sample's subject, ascending along either side. `all_non_mated` is true if no subject can be
    among both the piece's rows and its columns. A piece that may hold mated trials is halved until it has at most
    `leaf` rows.
    """
    if not tile.pairs:
        return
    if tile.diagonal:
        if len(tile.rows) <= leaf:
            yield tile, False
            return
        upper, lower = _halves(tile.rows, subjects)
        for part in (MatrixTile(upper, lower), MatrixTile(upper, upper), MatrixTile(lower, lower)):
            yield from pieces(part, subjects, leaf)
        return

    # Only the rows and the columns whose subjects fall within the other side's range can be mated.
    rows_before, shared_rows, rows_after = _split_by_overlap(tile.rows, tile.columns, subjects)
    non_mated = [MatrixTile(rows_before, tile.columns), MatrixTile(rows_after, tile.columns)]
    shared_columns = range(0)
    if shared_rows:
        columns_before, shared_columns, columns_after = _split_by_overlap(tile.columns, shared_rows, subjects)
        non_mated += [MatrixTile(shared_rows, columns_before), MatrixTile(shared_rows, columns_after)]
    for piece in non_mated:
        if piece.pairs:
            yield piece, True
    if len(shared_rows) > leaf:
        for half in _halves(shared_rows, subjects):
            yield from pieces(MatrixTile(half, shared_columns), subjects, leaf)
    elif shared_rows and shared_columns:
        yield MatrixTile(shared_rows, shared_columns), False


def _split_by_overlap(side: range, other_side: range, subjects: Ints) -> tuple[range, range, range]:
    """Split `side` in three: the samples whose subjects are below, within and above those of `other_side`.

    "Within" means from the first subject of `other_side` to its last, inclusive.
    """
    side_subjects = subjects[as_slice(side)]
    start = int(np.searchsorted(side_subjects, subjects[other_side[0]], "left"))
    stop = int(np.searchsorted(side_subjects, subjects[other_side[-1]], "right"))
    return side[:start], side[start:stop], side[stop:]


def _halves(side: range, subjects: Ints) -> tuple[range, range]:
    """Return a side split in two, at the first sample of the person in its middle.

    If that sample is in the first quarter of the side, the halves would be too unequal, so the split is at the middle
    itself.
    """
    side_subjects = subjects[as_slice(side)]
    middle = len(side) // 2
    start_of_middle_person = int(np.searchsorted(side_subjects, side_subjects[middle]))
    split = start_of_middle_person if start_of_middle_person > middle // 2 else middle
    return side[:split], side[split:]
