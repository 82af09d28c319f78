"""The tables that scores are added to, and the two ways of filling them: from rows, and from a matrix.

Each score's bin is found once, and gives its place in every table: the fine histogram of its kind of pair, the coarse
histograms of its people's *folds*, and its people's counts at the *steps* of the sweep, which are edges of bins too.

A *pack* is some variables that are counted together, and a person's *profile* is their combination of groups in it. The
*kind* of a pair says what groups its two people share, and its *pattern* only on which variables they agree (see
`profiles.py`). A *centred* score is a score minus a typical one.
"""

import math
import mmap
from functools import cached_property
from typing import Self

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.read.trials.model import Block, Trials
from evenmatch.tally import kernel
from evenmatch.tally.counters import DenseCounter, LevelCounter, run_starts
from evenmatch.tally.kernel import FOLDS, LANES
from evenmatch.tally.profiles import VariablePack
from evenmatch.tally.scales import BinFinder, Scale


class Binning:
    """What the compiled loops need to know of each fine bin of one class of scores."""

    def __init__(self, counted_on: Scale, own: Scale, steps: Floats) -> None:
        """The bins are those of `counted_on`, which has each of the `steps` as an edge. `own` is the class's scale."""
        self.finder = BinFinder(counted_on.edges, usual_scores=own.edges)
        self.floors = counted_on.floors
        self.centre = own.centre
        self.coarse_count = len(counted_on.coarse_edges) + 1
        self.coarse = counted_on.coarse.astype(np.uint32)
        """The coarse bin in which each fine bin lies."""
        self.step_count = len(steps)
        self.steps = np.append(0, np.searchsorted(steps, counted_on.edges, side="right")).astype(np.uint32)
        """How many of the steps each fine bin reaches."""

    @cached_property
    def segments(self) -> tuple[Ints, Ints]:
        """Each bin's *segment*, a run of bins with one coarse bin and one step, and each segment's first bin."""
        first_bins, segment_of_bin = np.unique(self.coarse + self.steps, return_index=True, return_inverse=True)[1:]
        return segment_of_bin.astype(np.uint32), first_bins


class PackTables:
    """The tables that one class of scores is added to, for one pack of variables."""

    def __init__(
        self, pack: VariablePack, binning: Binning, mated: bool, rows: int, step_counts: LevelCounter | None
    ) -> None:
        """Make room for up to about `rows` scores. `step_counts` is any table of `GridErrors` to fill too."""
        self._pack = pack
        self._binning = binning
        self._mated = mated
        self._step_counts = step_counts
        # The kind of a mated trial is its person's profile, and all have one pattern.
        self._pattern_of_kind = np.zeros(pack.count, np.uint32) if mated else pack.kinds.patterns
        self._pattern_count = 1 if mated else pack.kinds.pattern_count
        kind_count = len(self._pattern_of_kind)
        self.histograms = _zeros((kind_count, len(binning.floors), 2), rows)
        """For each kind and fine bin: the count, and the sum of the excess over the bin's lower edge."""
        self.squares = np.zeros((kind_count, LANES))
        """For each kind, some numbers that add up to the sum of the squares of the centred scores."""
        self.subject_sums = np.zeros((len(pack.codes), self._pattern_count))
        """For each subject and pattern, the sum of the centred scores."""
        self.fold_counts = DenseCounter(kind_count * binning.coarse_count * FOLDS)
        """A flattened table of kind by coarse bin by fold."""

    def add_rows(self, trials: Trials, keep: Bools) -> tuple[float, float]:
        """Count the trials that `keep` marks, and return their lowest and highest score."""
        pack, binning = self._pack, self._binning
        fold_counts, carried = self.fold_counts.bytes_to_fill(2 * len(trials))
        step_keys = np.empty(2 * len(trials) if binning.step_count else 0, np.int64)
        carries, step_key_count, lowest, highest = kernel.add_scores(
            trials.probe,
            trials.reference,
            trials.score,
            keep,
            self._mated,
            pack.profiles_and_folds,
            pack.count,
            pack.kinds.table,
            *binning.finder.kernel_arguments,
            self._pattern_of_kind,
            self._pattern_count,
            binning.floors,
            binning.coarse,
            binning.coarse_count,
            binning.steps,
            binning.centre,
            self.histograms.ravel(),
            self.squares.ravel(),
            self.subject_sums.ravel(),
            fold_counts,
            carried,
            step_keys,
        )
        self.fold_counts.carry(carried[:carries])
        if self._step_counts is not None:
            self._step_counts.add(step_keys[:step_key_count])
        return lowest, highest

    def add_block(self, block: Block) -> None:
        """Count a matrix of non-mated scores, as tiles of one kind of pair."""
        pack, binning = self._pack, self._binning
        row_order = np.argsort(pack.codes[block.probe], kind="stable")
        column_order = np.argsort(pack.codes[block.reference], kind="stable")
        probe = block.probe[row_order].astype(np.int64)
        reference = block.reference[column_order].astype(np.int64)
        subject_of_sample = np.concatenate((probe, reference))
        subjects, person_of_sample = np.unique(subject_of_sample, return_inverse=True)

        segment_of_bin, first_bins = binning.segments
        sample_sums = np.zeros((self._pattern_count, len(subject_of_sample)))
        person_counts = np.zeros(len(subjects) * self._pattern_count * len(first_bins), np.uint32)
        kernel.add_tiles(
            np.ascontiguousarray(block.score, np.float32),
            row_order,
            column_order,
            person_of_sample,
            _tiles_of_one_kind(pack, probe, reference),
            *binning.finder.kernel_arguments,
            self._pattern_of_kind,
            self._pattern_count,
            binning.floors,
            segment_of_bin,
            len(first_bins),
            binning.centre,
            self.histograms.ravel(),
            self.squares.ravel(),
            sample_sums.ravel(),
            person_counts,
        )
        for pattern, sums in enumerate(sample_sums):
            self.subject_sums[subjects, pattern] += np.bincount(person_of_sample, sums)
        self._add_segments(subjects, person_counts)

    def _add_segments(self, subjects: Ints, person_counts: Ints) -> None:
        """Add some people's counts by pattern and segment to the folds' histograms and to the sweep."""
        pack, binning = self._pack, self._binning
        _, first_bins = binning.segments
        kinds = pack.kind_of_profile_and_pattern[pack.codes[subjects]]
        first_fold_keys = kinds * binning.coarse_count * FOLDS + pack.folds[subjects, None]
        by_steps_reached = np.zeros((binning.step_count + 1, self._pattern_count, len(subjects)), np.int64)
        kernel.add_segments(
            person_counts,
            first_fold_keys,
            binning.coarse[first_bins],
            binning.steps[first_bins],
            self.fold_counts.wide_to_fill(),
            by_steps_reached.ravel(),
        )
        if self._step_counts is not None:
            counts = by_steps_reached[1:].ravel()
            keys = np.arange(binning.step_count * self._pattern_count)[:, None] * len(pack.codes) + subjects
            occurring = np.flatnonzero(counts != 0)
            self._step_counts.add(keys.take(occurring), counts.take(occurring))

    @np.errstate(over="ignore", invalid="ignore")
    def merge(self, other: Self) -> None:
        """Add the tables of another tally with the same bins. The counts of the sweep are merged by their owner."""
        self.histograms += other.histograms
        self.squares += other.squares
        self.subject_sums += other.subject_sums
        self.fold_counts.merge(other.fold_counts)


def _zeros(shape: tuple[int, ...], additions: int) -> Floats:
    """Return an array of zeros. If it has more cells than it will get additions, it takes memory only where it does.

    Most bins of a small group stay empty. `np.zeros` asks for pages so large that a few scores would claim them all.
    """
    if math.prod(shape) < additions:
        return np.zeros(shape)
    memory = mmap.mmap(-1, math.prod(shape) * np.dtype(np.float64).itemsize, access=mmap.ACCESS_COPY)
    return np.frombuffer(memory, np.float64).reshape(shape)


def _tiles_of_one_kind(pack: VariablePack, probe: Ints, reference: Ints) -> Ints:
    """Cut a matrix whose rows and columns are sorted by profile into tiles, in each of which all pairs are of one kind.

    The result has a row for each tile: (first row, end of rows, first column, end of columns, kind).
    """
    row_starts, column_starts = run_starts(pack.codes[probe]), run_starts(pack.codes[reference])
    row_ends = np.append(row_starts[1:], len(probe))
    # This table has the kind of each run of rows with each run of columns.
    kinds = pack.kinds_of(
        probe[row_starts].repeat(len(column_starts)), np.tile(reference[column_starts], len(row_ends))
    )
    kinds = kinds.reshape(len(row_starts), len(column_starts))
    # Runs of columns that are side by side, and of one kind, make one tile.
    starts_tile = np.ones(kinds.shape, np.bool_)
    starts_tile[:, 1:] = kinds[:, 1:] != kinds[:, :-1]
    row_runs, column_runs = np.divmod(np.flatnonzero(starts_tile), len(column_starts))
    first_columns = column_starts[column_runs]
    next_first_columns = np.roll(first_columns, -1)
    column_ends = np.where(next_first_columns > 0, next_first_columns, len(reference))
    return np.column_stack(
        (row_starts[row_runs], row_ends[row_runs], first_columns, column_ends, kinds[row_runs, column_runs])
    )
