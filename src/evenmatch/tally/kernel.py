"""The tally's inner loops, compiled by Numba. They release the GIL.

No index runs unchecked. A loop goes over `_rows`, which checks its arrays' lengths once, and every other index passes
through `_at`. Numba's own checks, which also cover the loop's counter, take as long as the work.
"""

import sys
from collections.abc import Callable
from inspect import get_annotations
from typing import Annotated, Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core import event
from numba.extending import register_jitable
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
Int = Annotated[int, types.int64]
Float = Annotated[float, types.float64]
Indexes = Annotated[NDArray[Any], types.Array(types.int64, 1, "C", readonly=True)]
Scores = Annotated[NDArray[Any], types.Array(types.float64, 1, "C", readonly=True)]
Kinds = Annotated[NDArray[Any], types.Array(types.uint8, 1, "C", readonly=True)]
Table = Annotated[NDArray[Any], types.Array(types.uint32, 1, "C", readonly=True)]
Matrix = Annotated[NDArray[Any], types.Array(types.float32, 2, "C", readonly=True)]
IndexesOut = Annotated[NDArray[Any], types.int64[::1]]
FloatsOut = Annotated[NDArray[Any], types.float64[::1]]
CountsOut = Annotated[NDArray[Any], types.int32[::1]]
TableOut = Annotated[NDArray[Any], types.uint32[::1]]
_STRETCH = 1024
"""Rows whose keys are worked out before any is added to, which is quicker than doing both in one loop."""


class _Announcement(event.Listener):  # type: ignore[misc]
    made = False

    def on_start(self, _: object) -> None:
        if not self.made and sys.stderr is not None:
            print("Compiling the counting loops for this machine. This takes some seconds, once.", file=sys.stderr)
        self.made = True

    def on_end(self, _: object) -> None:
        pass


_ANNOUNCEMENT = _Announcement()


def _compiled(function: Function) -> Function:
    """For the annotated types alone, so that no input can cause another compilation."""
    signature = tuple(kind.__metadata__[0] for name, kind in get_annotations(function).items() if name != "return")
    options = {"nogil": True, "error_model": "numpy"}
    with event.install_listener("numba:compile", _ANNOUNCEMENT):
        try:
            return cast(Function, numba.njit(signature, cache=True, **options)(function))
        except (RuntimeError, OSError):  # Neither the installation nor the user's cache folder can be written.
            return cast(Function, numba.njit(signature, **options)(function))


def _helper(function: Function) -> Function:
    """For use inside the loops. It may add floats in any order, and so several at a time."""
    return cast(Function, register_jitable(fastmath={"reassoc"})(function))


@_helper
def _at(index: int, length: int) -> Any:
    # Unsigned, so that a negative index fails too and does not count from the end.
    if np.uint64(index) >= np.uint64(length):
        raise IndexError("an index lies outside its array")
    return np.uint64(index)


@_helper
def _rows(count: int, shortest: int) -> Any:
    if shortest < count:
        raise IndexError("an array is too short")
    return np.uint64(count)


@_compiled
def scored_rows(kinds: Kinds, scores: Scores, wanted: Int, rows: IndexesOut) -> int:
    """List the rows of one kind that have a score, and say how many there are."""
    count = np.uint64(0)
    for row in range(_rows(len(scores), min(len(kinds), len(rows)))):
        rows[count] = row
        count += np.uint64((kinds[row] == wanted) & (scores[row] == scores[row]))
    return int(count)


@_compiled
def reaching_rows(scores: Scores, floor: Float, rows: IndexesOut) -> int:
    count = np.uint64(0)
    for row in range(_rows(len(scores), len(rows))):
        rows[count] = row
        count += np.uint64(scores[row] >= floor)
    return int(count)


@_compiled
def gather(
    rows: Indexes, probe: Indexes, reference: Indexes, scores: Scores,
    to_probe: IndexesOut, to_reference: IndexesOut, to_scores: FloatsOut,
) -> None:  # fmt: skip
    length = min(len(probe), len(reference), len(scores))
    for place in range(_rows(len(rows), min(len(to_probe), len(to_reference), len(to_scores)))):
        row = _at(rows[place], length)
        to_probe[place], to_reference[place], to_scores[place] = probe[row], reference[row], scores[row]


@_compiled
def block_rows(
    matrix: Matrix, probe: Indexes, reference: Indexes, floor: Float,
    cells: IndexesOut, to_probe: IndexesOut, to_reference: IndexesOut, to_scores: FloatsOut,
) -> int:  # fmt: skip
    """List the trials of a block whose score, as a float64, reaches the floor, and say how many there are."""
    _rows(matrix.size, min(len(cells), len(to_probe), len(to_reference), len(to_scores)))
    count, width = np.uint64(0), _rows(matrix.shape[1], len(reference))
    for row in range(_rows(matrix.shape[0], len(probe))):
        first = count
        for column in range(width):
            cells[count] = column
            count += np.uint64(np.float64(matrix[row, column]) >= floor)
        for place in range(first, count):
            found = _at(cells[place], width)
            cells[place], to_scores[place] = row * width + found, matrix[row, found]
            to_probe[place], to_reference[place] = probe[row], reference[found]
    return int(count)


@_compiled
def count_keys(counts: CountsOut, keys: Indexes) -> None:
    for row in range(_rows(len(keys), len(keys))):
        counts[_at(keys[row], len(counts))] += 1


@_compiled
def person_keys(people: Indexes, others: Indexes, columns: Table, width: Int, offset: Int, keys: IndexesOut) -> None:
    """Each person's place in a table that has `width` cells to a person, in the column that `others` picks."""
    for row in range(_rows(len(people), min(len(others), len(keys)))):
        keys[row] = people[row] * width + offset + columns[_at(others[row], len(columns))]


@_compiled
def pair_kinds(
    probe: Indexes, reference: Indexes, profiles: Table, count: Int, table: Table, kinds: IndexesOut
) -> None:
    """Which groups each pair shares. With no table, a profile is a group: 0 is none, and k + 1 is group k."""
    for row in range(_rows(len(probe), min(len(reference), len(kinds)))):
        own, other = profiles[_at(probe[row], len(profiles))], profiles[_at(reference[row], len(profiles))]
        kinds[row] = table[_at(own * count + other, len(table))] if len(table) else (own + 1) * (own == other)


@_compiled
def sampled_rows(probe: Indexes, reference: Indexes, hashes: Table, mask: Int, rows: IndexesOut) -> int:
    """List the rows whose two people's hashes agree in the mask's bits, and say how many there are."""
    count = np.uint64(0)
    for row in range(_rows(len(probe), min(len(reference), len(rows)))):
        if (hashes[_at(probe[row], len(hashes))] ^ hashes[_at(reference[row], len(hashes))]) & mask == 0:
            rows[count] = row
            count += np.uint64(1)
    return int(count)


@_compiled
def find_bins(scores: Scores, floors: Scores, origin: Float, scale: Float, first: Table, bins: TableOut) -> None:
    """How many edges each score reaches. `floors` holds each bin's lower edge, and then three NaNs.

    `first` holds the number of edges below each cell of an even grid, which leaves few to compare with.
    """
    rows, last, one = _rows(len(scores), len(bins)), len(first) - 2.0, np.uint64(1)
    for row in range(rows):
        bins[row] = np.int32(min(max((scores[row] - origin) * scale, 0.0), last))
    for row in range(rows):
        score, cell = scores[row], _at(bins[row], max(0, len(first) - 1))
        low = _at(first[cell], max(0, len(floors) - 3))
        if score >= floors[low + one + one + one]:
            high = _at(first[cell + one], len(floors))
            while low < high:
                middle = (low + high + one) >> one
                low, high = (middle, high) if score >= floors[middle] else (low, middle - one)
        else:
            low += np.uint64(score >= floors[low + one]) + np.uint64(score >= floors[low + one + one])
        bins[row] = low


@_compiled
def add_to_bins(
    kinds: Indexes, bins: Table, scores: Scores, floors: Scores, centre: Float, cells: FloatsOut, squares: FloatsOut
) -> None:
    """A cell, for a kind and a bin, is a count beside the sum of the scores' excess over the bin's floor."""
    width, one = np.uint64(len(floors)), np.uint64(1)
    _rows(2 * len(squares) * len(floors), len(cells))
    rows = _rows(len(scores), min(len(kinds), len(bins)))
    for row in range(rows):
        kind, own = _at(kinds[row], len(squares)), _at(bins[row], len(floors))
        cell, excess = (kind * width + own) << one, scores[row] - floors[own]
        count, total = cells[cell], cells[cell + one]
        cells[cell], cells[cell + one] = count + 1.0, total + excess
    for row in range(rows):
        squares[_at(kinds[row], len(squares))] += (scores[row] - centre) ** 2


@_compiled
def add_to_people(
    people: Indexes, kinds: Indexes, scores: Scores, centre: Float, columns: Table, width: Int, sums: FloatsOut
) -> None:
    """Add each centred score to its person's sum, in the column for its kind of pair."""
    for row in range(_rows(len(scores), min(len(people), len(kinds)))):
        sums[_at(people[row] * width + columns[_at(kinds[row], len(columns))], len(sums))] += scores[row] - centre


@_compiled
def add_to_folds(
    probe: Indexes, reference: Indexes, kinds: Indexes, bins: Table, folds: Table, coarse: Table, per_kind: Int,
    counts: CountsOut,
) -> None:  # fmt: skip
    """Count each score in the coarse histogram of the probe's fold and, if they are given, of the reference's."""
    rows, keys = _rows(len(probe), min(len(kinds), len(bins))), np.empty(_STRETCH, np.int64)
    for start in range(0, len(probe), _STRETCH):
        first, count = np.uint64(start), np.uint64(min(_STRETCH, len(probe) - start))
        for people in (probe, reference):
            if np.uint64(len(people)) >= rows:
                for place in range(count):
                    row = first + place
                    cell = kinds[row] * per_kind + coarse[_at(bins[row], len(coarse))]
                    keys[place] = cell + folds[_at(people[row], len(folds))]
                for place in range(count):
                    counts[_at(keys[place], len(counts))] += 1


@_compiled
def rearranged(matrix: Matrix, rows: Indexes, columns: Indexes, scores: FloatsOut) -> None:
    """Some rows of a block, with its columns in another order."""
    width = _rows(len(columns), len(columns))
    _rows(len(rows) * len(columns), len(scores))
    for place in range(_rows(len(rows), len(rows))):
        row = _at(rows[place], matrix.shape[0])
        for column in range(width):
            scores[place * width + column] = matrix[row, _at(columns[column], matrix.shape[1])]


@_helper
def _add_centred(scores: Scores, centre: float, sums: FloatsOut) -> tuple[float, float]:
    """Add each centred score to its sum, and give their total and that of their squares, in any order."""
    total = square = 0.0
    for row in range(_rows(len(scores), len(sums))):
        centred = scores[row] - centre
        sums[row] += centred
        total, square = total + centred, square + centred * centred
    return total, square


@_compiled
def add_runs(
    probe: Indexes, reference: Indexes, ends: Indexes, kinds: Indexes, bins: Table, scores: Scores, floors: Scores,
    centre: Float, cells: FloatsOut, squares: FloatsOut, columns: Table, width: Int, sums: FloatsOut,
    folds: Table, coarse: Table, per_kind: Int, counts: CountsOut,
) -> None:  # fmt: skip
    """`add_to_bins`, `add_to_people` and `add_to_folds` for a block whose columns come in runs of one kind of pair.

    `ends` holds where each run ends, and `kinds` the kind of each row and run. A run touches so little memory that
    this takes half the time.
    """
    _rows(len(probe) * len(reference), min(len(bins), len(scores)))
    _rows(len(probe) * len(ends), len(kinds))
    _rows(2 * len(squares) * len(floors), len(cells))
    one, keys = np.uint64(1), np.empty(len(reference), np.int64)
    their_folds, their_sums = np.empty(len(reference), np.int64), np.zeros((width, len(reference)))
    for place in range(len(reference)):
        their_folds[place] = folds[_at(reference[place], len(folds))]
    for row in range(len(probe)):
        first, start, own_fold = np.uint64(row * len(reference)), np.uint64(0), folds[_at(probe[row], len(folds))]
        for run in range(len(ends)):
            end, kind = _at(ends[run], len(reference) + 1), _at(kinds[row * len(ends) + run], len(squares))
            column = _at(columns[_at(kind, len(columns))], width)
            for place in range(start, end):
                own = _at(bins[first + place], min(len(floors), len(coarse)))
                cell = (kind * np.uint64(len(floors)) + own) << one
                count, total = cells[cell] + 1.0, cells[cell + one] + (scores[first + place] - floors[own])
                cells[cell], cells[cell + one], keys[place] = count, total, np.int64(kind) * per_kind + coarse[own]
            for place in range(start, end):
                counts[_at(keys[place] + own_fold, len(counts))] += 1
                counts[_at(keys[place] + their_folds[place], len(counts))] += 1
            total, square = _add_centred(scores[first + start : first + end], centre, their_sums[column, start:end])
            sums[_at(probe[row] * width + np.int64(column), len(sums))] += total
            squares[kind] += square
            start = end
    for place in range(len(reference)):
        for pattern in range(width):
            sums[_at(reference[place] * width + pattern, len(sums))] += their_sums[pattern, place]
