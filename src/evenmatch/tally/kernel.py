"""The inner loops that count trials, compiled by Numba. They release the GIL, so that threads run together.

Rows are counted as they come from the file: a loop is given all of them, with a mask, `keep`, of those to count.

Four habits recur in this file, all for speed:

- Indexes are checked by hand. `_checked_length` checks once that the arrays of a loop are long enough, and every other
  index passes through `_checked`. Numba's own checks also cover the loop's counter, and take as long as the work.
- Indexes are unsigned (`np.uint64`), which spares the test for a negative index at each access.
- To list some rows, a loop writes every row, and moves on only if the row is wanted. An `if` would often be
  mispredicted.
- Counts are single bytes, so that their table fits in the processor's cache. When a count wraps from 255 to 0, its key
  is listed in `carried`. The loop returns how many keys it listed, and the caller adds 256 for each to a wider table.

The loops allocate no outputs. They write into the arguments whose type ends in `Out`. The arguments use these terms:

- `probe` and `reference` hold the subject numbers of each trial's two people.
- A *key* is the index of a cell in a flattened table of counts.
- A person's *profile* is their combination of demographic groups, such as (female, north). The *kind* of a pair of
  people says which groups they share, and its *pattern* only on which variables they agree (see `profiles.py`).
- A histogram bin's *floor* is its lower edge, and a score's *excess* is how far it lies above its bin's floor.
- People are divided at random into *folds*. Each fold has a histogram of its own on *coarse* bins, each of which joins
  several of the ordinary bins. The differences between the folds give confidence intervals.
- The thresholds of the sweep are its *steps*, and are edges of bins too. A score *reaches* some number of them.
"""

from typing import Annotated, Any, cast

import numpy as np
from numba import types
from numba.extending import register_jitable
from numpy.typing import NDArray

from evenmatch.tally.compiling import Function, compiled

# Each annotation carries the Numba type that the loop is compiled for.
Bool = Annotated[bool, types.boolean]
Int = Annotated[int, types.int64]
Float = Annotated[float, types.float64]
Int64s = Annotated[NDArray[Any], types.Array(types.int64, 1, "C", readonly=True)]
UInt32s = Annotated[NDArray[Any], types.Array(types.uint32, 1, "C", readonly=True)]
Float64s = Annotated[NDArray[Any], types.Array(types.float64, 1, "C", readonly=True)]
Mask = Annotated[NDArray[Any], types.Array(types.bool_, 1, "C", readonly=True)]
Int64Matrix = Annotated[NDArray[Any], types.Array(types.int64, 2, "C", readonly=True)]
Float32Matrix = Annotated[NDArray[Any], types.Array(types.float32, 2, "C", readonly=True)]
Int64sOut = Annotated[NDArray[Any], types.int64[::1]]
UInt32sOut = Annotated[NDArray[Any], types.uint32[::1]]
Float64sOut = Annotated[NDArray[Any], types.float64[::1]]
ByteCountsOut = Annotated[NDArray[Any], types.uint8[::1]]
Index = int | np.uint64

_FOLD_BITS = 6
FOLDS = 1 << _FOLD_BITS
"""People are divided into this many folds. All that a loop needs of a person is the number `profile * FOLDS + fold`."""
LANES = 8
"""A sum that many rows add to is kept in this many cells, which take turns, so that no row waits for the one before."""
_STRETCH = 1024
"""How many rows have their keys worked out before any is counted. That is quicker than doing both in one loop."""


def _helper(function: Function) -> Function:
    """Let the compiled loops call a function."""
    return cast(Function, register_jitable(function))


def _summing_helper(function: Function) -> Function:
    """Let the compiled loops call a function that may add floats in any order, and so several at a time."""
    return cast(Function, register_jitable(fastmath={"reassoc"})(function))


@_helper
def _checked(index: Index, length: Index) -> Any:
    """Return the index, unsigned, or raise IndexError if it lies outside an array of this length."""
    # As an unsigned number a negative index is huge, so it fails too and does not count from the end.
    if np.uint64(index) >= np.uint64(length):
        raise IndexError("an index lies outside its array")
    return np.uint64(index)


@_helper
def _checked_length(needed: Index, shortest: int) -> Any:
    """Return `needed`, unsigned, or raise IndexError if the shortest of a loop's arrays has fewer items."""
    if shortest < needed:
        raise IndexError("an array is too short")
    return np.uint64(needed)


@compiled
def copy_kept_rows(
    keep: Mask,
    probe: Int64s,
    reference: Int64s,
    scores: Float64s,
    kept_probe: Int64sOut,
    kept_reference: Int64sOut,
    kept_scores: Float64sOut,
) -> int:
    """Copy the rows where `keep` is true to the start of the output arrays, and return how many there are."""
    room = min(len(kept_probe), len(kept_reference), len(kept_scores))
    rows = _checked_length(len(keep), min(len(probe), len(reference), len(scores), room))
    count = np.uint64(0)
    for row in range(rows):
        kept_probe[count] = probe[row]
        kept_reference[count] = reference[row]
        kept_scores[count] = scores[row]
        count += np.uint64(keep[row])
    return int(count)


@_helper
def _count_in_bytes(keys: Int64s, counts: ByteCountsOut, carried: Int64sOut, carries: int) -> int:
    """Add 1 to the count of each key. `carries` keys are in `carried` already; return how many are afterwards."""
    for row in range(np.uint64(len(keys))):
        key = _checked(keys[row], len(counts))
        counts[key] += 1
        if counts[key] == 0:
            carried[_checked(carries, len(carried))] = key
            carries += 1
    return carries


@compiled
def count_keys(keys: Int64s, counts: ByteCountsOut, carried: Int64sOut) -> int:
    """Add 1 to the count of each key, and return how many times a count wrapped from 255 to 0."""
    return _count_in_bytes(keys, counts, carried, 0)


@compiled
def look_up_kinds(
    probe_profiles: UInt32s, reference_profiles: UInt32s, profile_count: Int, kind_table: UInt32s, kinds: UInt32sOut
) -> None:
    """Write into `kinds` the kind of each pair of profiles, by a table such as `PairKinds.table`."""
    rows = _checked_length(len(kinds), min(len(probe_profiles), len(reference_profiles)))
    if len(kind_table):
        for row in range(rows):
            pair = probe_profiles[row] * profile_count + reference_profiles[row]
            kinds[row] = kind_table[_checked(pair, len(kind_table))]
    else:
        for row in range(rows):
            kinds[row] = (probe_profiles[row] + 1) * (probe_profiles[row] == reference_profiles[row])


@compiled
def count_partners(
    probe: Int64s,
    reference: Int64s,
    keep: Mask,
    profile_of_subject: UInt32s,
    profile_count: Int,
    counts: ByteCountsOut,
    carried: Int64sOut,
) -> int:
    """Count each kept trial for both of its people, and return how many counts wrapped.

    `counts` is a flattened table of subject by role (0 for probe, 1 for reference) by the partner's profile.
    """
    _checked_length(len(probe), min(len(reference), len(keep)))
    subjects = len(profile_of_subject)
    keys = np.empty(2 * _STRETCH, np.int64)
    carries = 0
    for start in range(0, len(probe), _STRETCH):
        count = np.uint64(0)
        for row in range(np.uint64(start), np.uint64(min(start + _STRETCH, len(probe)))):
            probe_profile = profile_of_subject[_checked(probe[row], subjects)]
            reference_profile = profile_of_subject[_checked(reference[row], subjects)]
            keys[count] = 2 * probe[row] * profile_count + reference_profile
            keys[count + np.uint64(1)] = (2 * reference[row] + 1) * profile_count + probe_profile
            count += np.uint64(2 * keep[row])
        carries = _count_in_bytes(keys[:count], counts, carried, carries)
    return carries


@compiled
def list_sampled_rows(probe: Int64s, reference: Int64s, keep: Mask, hashes: UInt32s, mask: Int, rows: Int64sOut) -> int:
    """List in `rows` the kept trials whose two people's hashes agree in the bits of `mask`, and return their number.

    `hashes` has an item for each subject. This samples pairs of people: each bit of the mask halves the sample.
    """
    count = np.uint64(0)
    for row in range(_checked_length(len(probe), min(len(reference), len(keep), len(rows)))):
        probe_hash = hashes[_checked(probe[row], len(hashes))]
        reference_hash = hashes[_checked(reference[row], len(hashes))]
        if (probe_hash ^ reference_hash) & mask == 0 and keep[row]:
            rows[count] = row
            count += np.uint64(1)
    return int(count)


@compiled
def find_bins(
    scores: Float64s, edges: Float64s, cells_per_unit: Float, first_cell: Float, grid: UInt32s, bins: UInt32sOut
) -> None:
    """Write into `bins` the bin of each score, which is the number of the `edges` that it reaches. NaN gets any bin.

    A score is first placed on an even grid, in the cell `floor(score * cells_per_unit) - first_cell`. `grid` holds
    twice the lowest bin of each cell, plus 1 if an edge lies inside it. Its last entry is twice the number of edges.
    """
    rows = _checked_length(len(scores), len(bins))
    cell_count = _checked(len(grid) - 1, len(grid))
    last_cell = cell_count - 1.0
    one = np.uint64(1)
    for row in range(rows):
        place = np.floor(scores[row] * cells_per_unit) - first_cell
        place = place if place > 0.0 else 0.0
        bins[row] = np.int32(place if place < last_cell else last_cell)
    for row in range(rows):
        cell = _checked(bins[row], cell_count)
        low = grid[cell] >> one
        if grid[cell] & one:
            high = _checked(grid[cell + one] >> one, len(edges) + 1)
            while low < high:
                middle = (low + high) >> one
                is_reached = scores[row] >= edges[middle]
                low = middle + one if is_reached else low
                high = high if is_reached else middle
        bins[row] = low


@_helper
def _add_to_histogram(histograms: Float64sOut, key: Any, excess: float) -> None:
    """Add a score to a flattened table in which each key has two cells: a count, and a sum of excesses.

    The caller checks the key. A helper that takes an array and may raise an error is many times slower to call.
    """
    cell = key + key
    next_cell = cell + np.uint64(1)
    # Both are read before either is written, so that the processor can add them as a pair.
    new_count = histograms[cell] + 1.0
    new_excess = histograms[next_cell] + excess
    histograms[cell] = new_count
    histograms[next_cell] = new_excess


@_helper
def _work_space() -> NDArray[np.uint32]:
    """Return an array with room for a number for each row of a stretch."""
    return np.empty(_STRETCH, np.uint32)


@_helper
def _look_up_people(subjects: UInt32s, people: UInt32s, profiles: UInt32sOut, folds: UInt32sOut) -> None:
    """Write the profile and the fold of each of some subjects, given each subject's `profile * FOLDS + fold`."""
    rows = _checked_length(len(subjects), min(len(profiles), len(folds)))
    for row in range(rows):
        profiles[row] = people[_checked(subjects[row], len(people))]
    for row in range(rows):
        folds[row] = profiles[row] & (FOLDS - 1)
    for row in range(rows):
        profiles[row] >>= _FOLD_BITS


@_helper
def _add_squares(scores: Float64s, kinds: UInt32s, centre: float, squares: Float64sOut) -> tuple[float, float]:
    """Add the square of each `score - centre` to one of its kind's lanes, and return the lowest and highest score."""
    lanes = np.uint64(LANES)
    lowest, highest = np.inf, -np.inf
    for row in range(_checked_length(len(scores), len(kinds))):
        lowest, highest = min(lowest, scores[row]), max(highest, scores[row])
        centred = scores[row] - centre
        squares[_checked(kinds[row] * lanes + row % lanes, len(squares))] += centred * centred
    return lowest, highest


@_helper
def _cells(rows: UInt32s, columns: UInt32s, width: int, keys: Int64sOut) -> Int64s:
    """Return the keys of some cells of a table that has `width` columns. They are written to the start of `keys`."""
    for place in range(_checked_length(len(rows), min(len(columns), len(keys)))):
        keys[place] = rows[place] * width + columns[place]
    return keys[: len(rows)]


@_helper
def _add_to_sums(keys: Int64s, scores: Float64s, centre: float, sums: Float64sOut) -> None:
    """Add each `score - centre` to the sum of its key."""
    for row in range(_checked_length(len(keys), len(scores))):
        sums[_checked(keys[row], len(sums))] += scores[row] - centre


@_helper
def _list_step_keys(
    probes: UInt32s,
    references: UInt32s,
    subjects: int,
    steps: UInt32s,
    patterns: UInt32s,
    pattern_count: int,
    keys: Int64sOut,
) -> int:
    """List both people's keys, in a table of last step by pattern by subject, for each trial that reaches a step.

    Return how many keys there are.
    """
    rows = _checked_length(len(probes), min(len(references), len(steps), len(patterns), len(keys) // 2))
    count = np.uint64(0)
    for row in range(rows):
        first_subject = ((steps[row] - 1) * pattern_count + patterns[row]) * subjects
        keys[count] = first_subject + probes[row]
        keys[count + np.uint64(1)] = first_subject + references[row]
        count += np.uint64(2 * (steps[row] > 0))
    return int(count)


@compiled
def add_scores(
    probe: Int64s,
    reference: Int64s,
    scores: Float64s,
    keep: Mask,
    mated: Bool,
    people: UInt32s,
    profile_count: Int,
    kind_table: UInt32s,
    edges: Float64s,
    cells_per_unit: Float,
    first_cell: Float,
    grid: UInt32s,
    pattern_of_kind: UInt32s,
    pattern_count: Int,
    floors: Float64s,
    coarse_of_bin: UInt32s,
    coarse_count: Int,
    steps_of_bin: UInt32s,
    centre: Float,
    histograms: Float64sOut,
    squares: Float64sOut,
    subject_sums: Float64sOut,
    fold_counts: ByteCountsOut,
    carried: Int64sOut,
    step_keys: Int64sOut,
) -> tuple[int, int, float, float]:
    """Add the kept trials to the tables of scores, which are flattened, and which `PackTables` describes.

    The first four arguments have an item for each trial. `people` holds `profile * FOLDS + fold` for each subject. A
    `mated` trial has one person, and its kind is that person's profile. `steps_of_bin` says how many steps each bin
    reaches. `step_keys` gets two keys for each trial that reaches a step, in a table of its last step by pattern by
    subject.

    Return how many of `fold_counts` wrapped, how many `step_keys` there are, and the lowest and the highest score.
    """
    _checked_length(len(scores), min(len(probe), len(reference), len(keep)))
    bin_count = _checked_length(len(floors), min(len(coarse_of_bin), len(steps_of_bin)))
    kind_count = _checked_length(len(pattern_of_kind), len(histograms) // (2 * len(floors)))
    # These have an item for each kept trial of a stretch.
    probes, probe_profiles, probe_folds = _work_space(), _work_space(), _work_space()
    references, reference_profiles, reference_folds = _work_space(), _work_space(), _work_space()
    kinds = probe_profiles if mated else _work_space()
    patterns, bins, coarse_cells, steps = _work_space(), _work_space(), _work_space(), _work_space()
    kept_scores, excess, keys = np.empty(_STRETCH), np.empty(_STRETCH), np.empty(_STRETCH, np.int64)
    carries = step_key_count = 0
    lowest, highest = np.inf, -np.inf

    # Each of the short loops touches one large table, so that the processor can work on many rows at once.
    for start in range(0, len(scores), _STRETCH):
        count = np.uint64(0)
        for row in range(np.uint64(start), np.uint64(min(start + _STRETCH, len(scores)))):
            probes[count] = _checked(probe[row], len(people))
            references[count] = _checked(reference[row], len(people))
            kept_scores[count] = scores[row]
            count += np.uint64(keep[row])

        _look_up_people(probes[:count], people, probe_profiles, probe_folds)
        if not mated:
            _look_up_people(references[:count], people, reference_profiles, reference_folds)
            look_up_kinds(probe_profiles, reference_profiles, profile_count, kind_table, kinds[:count])
        find_bins(kept_scores[:count], edges, cells_per_unit, first_cell, grid, bins)
        for row in range(count):
            kind, score_bin = _checked(kinds[row], kind_count), _checked(bins[row], bin_count)
            patterns[row] = pattern_of_kind[kind]
            excess[row] = kept_scores[row] - floors[score_bin]
            coarse_cells[row] = kind * np.uint64(coarse_count) + coarse_of_bin[score_bin]
            steps[row] = steps_of_bin[score_bin]

        for row in range(count):
            _add_to_histogram(histograms, kinds[row] * bin_count + bins[row], excess[row])
        lowest_here, highest_here = _add_squares(kept_scores[:count], kinds, centre, squares)
        lowest, highest = min(lowest, lowest_here), max(highest, highest_here)
        for subjects, folds in ((probes, probe_folds), (references, reference_folds)):
            carries = _count_in_bytes(_cells(coarse_cells[:count], folds, FOLDS, keys), fold_counts, carried, carries)
            _add_to_sums(_cells(subjects[:count], patterns, pattern_count, keys), kept_scores, centre, subject_sums)
            if mated:
                break
        if len(step_keys):
            room = step_keys[step_key_count:]
            step_key_count += _list_step_keys(
                probes[:count], references, len(people), steps, patterns, pattern_count, room
            )
    return carries, step_key_count, lowest, highest


@_summing_helper
def _add_centred(scores: Float64s, centre: float, sums: Float64sOut) -> tuple[float, float]:
    """Add each `score - centre` to its item of `sums`, and return their total and the total of their squares."""
    total = 0.0
    total_of_squares = 0.0
    for row in range(_checked_length(len(scores), len(sums))):
        centred = scores[row] - centre
        sums[row] += centred
        total += centred
        total_of_squares += centred * centred
    return total, total_of_squares


@compiled
def add_tiles(
    matrix: Float32Matrix,
    row_order: Int64s,
    column_order: Int64s,
    people: Int64s,
    tiles: Int64Matrix,
    edges: Float64s,
    cells_per_unit: Float,
    first_cell: Float,
    grid: UInt32s,
    pattern_of_kind: UInt32s,
    pattern_count: Int,
    floors: Float64s,
    segment_of_bin: UInt32s,
    segment_count: Int,
    centre: Float,
    histograms: Float64sOut,
    squares: Float64sOut,
    sample_sums: Float64sOut,
    person_counts: UInt32sOut,
) -> None:
    """Add a matrix of non-mated scores to the tables of scores, in tiles of one kind of pair.

    The matrix is read in `row_order` and `column_order`. In those orders, `people` numbers the person of each row and
    then of each column, and each of `tiles` is (first row, end of rows, first column, end of columns, kind).

    `sample_sums` is a flattened table of pattern by row or column, and `person_counts` one of person by pattern by
    *segment*, which is a run of bins with one coarse bin and one step. The rest is as in `find_bins` and `add_scores`.
    """
    height, width = len(row_order), len(column_order)
    _checked_length(height + width, min(len(people), len(sample_sums) // pattern_count))
    _checked_length(5, tiles.shape[1])
    bin_count = _checked_length(len(floors), len(segment_of_bin))
    kind_count = _checked_length(len(pattern_of_kind), len(squares) // LANES)
    _checked_length(2 * len(pattern_of_kind) * len(floors), len(histograms))
    cells_per_person = np.uint64(pattern_count * segment_count)
    first_cells = np.empty(height + width, np.uint64)
    for sample in range(height + width):
        first_cells[sample] = _checked(people[sample], len(person_counts) // cells_per_person) * cells_per_person
    all_scores = np.empty(width)
    bins = np.empty(width, np.uint32)

    for tile in range(len(tiles)):
        first_row, row_end, first_column, column_end, kind = tiles[tile, :5]
        pattern = np.int64(_checked(pattern_of_kind[_checked(kind, kind_count)], pattern_count))
        columns = column_order[first_column:column_end]
        column_cells = first_cells[height:][first_column:column_end]
        row_sums = sample_sums[pattern * (height + width) :][: height + width]
        column_sums = row_sums[height:][first_column:column_end]
        scores = all_scores[: len(columns)]
        first_bin_of_kind = np.uint64(kind) * bin_count
        first_segment = np.uint64(pattern * segment_count)

        for row in range(first_row, row_end):
            matrix_row = _checked(row_order[_checked(row, height)], len(matrix))
            for place in range(np.uint64(len(scores))):
                scores[place] = matrix[matrix_row, _checked(columns[place], matrix.shape[1])]
            find_bins(scores, edges, cells_per_unit, first_cell, grid, bins)
            row_cell = first_cells[row]
            for place in range(np.uint64(len(scores))):
                score_bin = _checked(bins[place], bin_count)
                _add_to_histogram(histograms, first_bin_of_kind + score_bin, scores[place] - floors[score_bin])
                cell = first_segment + _checked(segment_of_bin[score_bin], segment_count)
                person_counts[row_cell + cell] += 1
                person_counts[column_cells[place] + cell] += 1
            total, total_of_squares = _add_centred(scores, centre, column_sums)
            row_sums[row] += total
            squares[kind * LANES] += total_of_squares


@compiled
def add_segments(
    person_counts: UInt32s,
    first_fold_keys: Int64Matrix,
    coarse_of_segment: UInt32s,
    steps_of_segment: UInt32s,
    fold_counts: Int64sOut,
    step_counts: Int64sOut,
) -> None:
    """Add the `person_counts` that `add_tiles` made to the folds, and to a table of steps reached by pattern by person.

    `first_fold_keys` holds, for each person and pattern, the key in `fold_counts` of the first coarse bin.
    """
    people, patterns = first_fold_keys.shape
    segments = _checked_length(len(coarse_of_segment), len(steps_of_segment))
    _checked_length(people * patterns * len(coarse_of_segment), len(person_counts))
    cell = np.uint64(0)
    for person in range(people):
        for pattern in range(patterns):
            first_fold_key = first_fold_keys[person, pattern]
            for segment in range(segments):
                count = person_counts[cell + segment]
                if count:
                    fold_key = first_fold_key + np.int64(coarse_of_segment[segment]) * FOLDS
                    step_key = (np.int64(steps_of_segment[segment]) * patterns + pattern) * people + person
                    fold_counts[_checked(fold_key, len(fold_counts))] += count
                    step_counts[_checked(step_key, len(step_counts))] += count
            cell += segments
