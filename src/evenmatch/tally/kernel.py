"""The tally's inner loops, compiled by Numba. They release the GIL, and every index is checked.

Indexes are read as unsigned, so that a negative one fails that check and does not count from the end.
"""

import sys
from collections.abc import Callable
from inspect import get_annotations
from typing import Annotated, Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core import event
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
at = np.uint64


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
    options = {"nogil": True, "boundscheck": True, "error_model": "numpy"}
    with event.install_listener("numba:compile", _ANNOUNCEMENT):
        try:
            return cast(Function, numba.njit(signature, cache=True, **options)(function))
        except (RuntimeError, OSError):  # Neither the installation nor the user's cache folder can be written.
            return cast(Function, numba.njit(signature, **options)(function))


@_compiled
def scored_rows(kinds: Kinds, scores: Scores, wanted: Int, rows: IndexesOut) -> int:
    """List the rows of one kind that have a score, and say how many there are."""
    count = 0
    for row in range(len(scores)):
        rows[at(count)] = row
        count += (kinds[row] == wanted) & (scores[row] == scores[row])
    return count


@_compiled
def gather(
    rows: Indexes, probe: Indexes, reference: Indexes, scores: Scores,
    to_probe: IndexesOut, to_reference: IndexesOut, to_scores: FloatsOut,
) -> None:  # fmt: skip
    for place in range(len(rows)):
        row = at(rows[place])
        to_probe[place], to_reference[place], to_scores[place] = probe[row], reference[row], scores[row]


@_compiled
def block_rows(
    matrix: Matrix, probe: Indexes, reference: Indexes, floor: Float,
    cells: IndexesOut, to_probe: IndexesOut, to_reference: IndexesOut, to_scores: FloatsOut,
) -> int:  # fmt: skip
    """List the trials of a block whose score, as a float64, reaches the floor, and say how many there are."""
    count, width = 0, matrix.shape[1]
    for row in range(matrix.shape[0]):
        for column in range(width):
            score = np.float64(matrix[row, column])
            if score >= floor:
                place = at(count)
                cells[place], to_scores[place] = row * width + column, score
                to_probe[place], to_reference[place] = probe[row], reference[column]
                count += 1
    return count


@_compiled
def count_keys(counts: CountsOut, keys: Indexes) -> None:
    for key in keys:
        counts[at(key)] += 1


@_compiled
def person_keys(people: Indexes, others: Indexes, columns: Table, width: Int, offset: Int, keys: IndexesOut) -> None:
    """Each person's place in a table that has `width` cells to a person, in the column that `others` picks."""
    for row in range(len(people)):
        keys[row] = people[row] * width + offset + columns[at(others[row])]


@_compiled
def pair_kinds(
    probe: Indexes, reference: Indexes, profiles: Table, count: Int, table: Table, kinds: IndexesOut
) -> None:
    """Which groups each pair shares. With no table, a profile is a group: 0 is none, and k + 1 is group k."""
    if len(table):
        for row in range(len(probe)):
            kinds[row] = table[at(profiles[at(probe[row])] * count + profiles[at(reference[row])])]
    else:
        for row in range(len(probe)):
            own = profiles[at(probe[row])]
            kinds[row] = (own + 1) * (own == profiles[at(reference[row])])


@_compiled
def sampled_rows(probe: Indexes, reference: Indexes, hashes: Table, mask: Int, rows: IndexesOut) -> int:
    """List the rows whose two people's hashes agree in the mask's bits, and say how many there are."""
    count = 0
    for row in range(len(probe)):
        rows[at(count)] = row
        count += (hashes[at(probe[row])] ^ hashes[at(reference[row])]) & mask == 0
    return count


@_compiled
def find_bins(scores: Scores, edges: Scores, origin: Float, scale: Float, first: Table, bins: IndexesOut) -> None:
    """How many edges each score reaches. The edges end in two NaNs.

    `first` holds the number of edges below each cell of an even grid, which leaves few to compare with.
    """
    last = len(first) - 2.0
    for row in range(len(scores)):
        score = scores[row]
        cell = np.int64(min(max((score - origin) * scale, 0.0), last))
        low = np.int64(first[at(cell)])
        low += np.int64(score >= edges[at(low)]) + np.int64(score >= edges[at(low + 1)])
        if score >= edges[at(low)]:
            high = np.int64(first[at(cell + 1)])
            while low < high:
                middle = (low + high) >> 1
                if score >= edges[at(middle)]:
                    low = middle + 1
                else:
                    high = middle
        bins[row] = low


@_compiled
def add_to_bins(
    kinds: Indexes, bins: Indexes, scores: Scores, floors: Scores, centre: Float, cells: FloatsOut, squares: FloatsOut
) -> None:
    """A cell, for a kind and a bin, is a count beside the sum of the scores' excess over the bin's floor."""
    width = len(floors)
    for row in range(len(scores)):
        score, kind, own = scores[row], kinds[row], bins[row]
        cell = 2 * (kind * width + own)
        cells[at(cell)] += 1.0
        cells[at(cell + 1)] += score - floors[at(own)]
        squares[at(kind)] += (score - centre) * (score - centre)


@_compiled
def add_to_people(
    people: Indexes, kinds: Indexes, bins: Indexes, scores: Scores, centre: Float,
    columns: Table, width: Int, sums: FloatsOut, folds: Table, coarse: Table, per_kind: Int, counts: CountsOut,
) -> None:  # fmt: skip
    """Add each score to its person's sum for that kind of pair, and to the coarse histogram of the person's fold."""
    for row in range(len(scores)):
        person, kind = people[row], kinds[row]
        sums[at(person * width + columns[at(kind)])] += scores[row] - centre
        counts[at(kind * per_kind + coarse[at(bins[row])] + folds[at(person)])] += 1
