"""Histograms and sums of the scores by group, for comparing groups' scores and for accuracy at any threshold.

The mated and the non-mated scores are the two *classes*. Each class is counted on many *fine* bins, which give its
distribution. People are also divided at random into *folds*, and each fold's scores are counted again on a few *coarse*
bins. The differences between the folds give the distribution's uncertainty. A `Scale` is a set of fine and coarse
edges. A *centred* score is a score minus the scale's `centre`.

Demographic variables are counted in *packs* of several at once (see `profiles.py`). A person's *profile* is their
combination of groups in a pack's variables, and `pack.codes` holds each subject's. The *kind* of a pair says what
groups its two people share, and its *pattern* says only on which variables they agree. The kind of a mated trial is its
subject's profile. A group's histogram is the sum over its kinds.

Trials arrive as `Chunk`s, which hold the two classes apart, or as a `Block`, which is a matrix of non-mated scores.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.read.trials.model import Block, Trials
from evenmatch.tally import kernel
from evenmatch.tally.batches import Chunk
from evenmatch.tally.counters import DenseCounter, run_starts
from evenmatch.tally.edges import WIDEST_RANGE, quantile_edges
from evenmatch.tally.profiles import FOLDS, VariablePack, index_of_pack
from evenmatch.tally.request import TallyLayout, TallyPart

_LARGEST_SUMMED = 1e70
"""The largest score whose sums are usable. A regression takes fourth powers of the scores."""
_FEWEST_FINE_BINS = 256
_COARSE_BINS = 64
_COARSE_TAIL_BINS = 32
_MOST_CELLS = 1 << 22
"""The number of fine bins is lowered until bins times kinds of pair is at most this, or the bins are down to
`_FEWEST_FINE_BINS`. `Scales.refined` can later add edges where the bins prove too wide."""
_MOST_GRID_CELLS = 1 << 15
"""The most cells in the even grid of a `BinFinder`."""


class BinFinder:
    """Finds the bin of each score as `np.searchsorted(edges, scores, side="right")` does, but several times faster.

    It lays an even grid over the scores, and notes how many edges lie below each of its cells. A score's cell is simple
    arithmetic, and leaves only a few edges to compare with.
    """

    def __init__(self, edges: Floats, usual_scores: Floats) -> None:
        """The search is quickest over the range of `usual_scores`, which must be ascending."""
        cells = min(_MOST_GRID_CELLS, 16 * len(edges) + 16)
        outliers = len(usual_scores) // 200  # Half a per cent at each end are left out of the range.
        low = float(usual_scores[outliers])
        high = float(usual_scores[-1 - outliers])
        width = high - low
        if 1 / WIDEST_RANGE < width < WIDEST_RANGE:
            # The usual scores take the middle four fifths of the grid.
            origin = low - width / 8
            scale = 0.8 * cells / width
        else:
            # The range is too wide or too narrow to scale. Any grid gives the right bins, only more slowly.
            origin = 0.0
            scale = 1.0
        with np.errstate(over="ignore"):
            cell_of_edge = ((edges - origin) * scale).clip(0, cells - 1).astype(np.intp)
        first_bin = np.searchsorted(cell_of_edge, np.arange(cells + 1)).astype(np.uint32)
        # These are the bins' lower edges. The NaNs let the compiled loop look three bins ahead without a check.
        padded_floors = np.concatenate(([-np.inf], edges, [np.nan] * 3))
        self.kernel_arguments = padded_floors, origin, scale, first_bin
        """What `kernel.find_bins` takes after the scores."""

    def bins_of(self, scores: Floats) -> Ints:
        """Return how many of the edges each score reaches."""
        bins = np.empty(len(scores), np.uint32)
        kernel.find_bins(scores, *self.kernel_arguments, bins)
        return bins


@dataclass(frozen=True)
class Scale:
    """The edges of a histogram's bins. There is one more bin than edges, since the first has no lower edge."""

    edges: Floats
    coarse_edges: Floats
    """The edges of the coarse bins. Each is also one of `edges`."""
    centre: float
    """A typical score, which is taken off each score before it is summed, to keep the sums precise."""

    @classmethod
    def for_sample(cls, ascending: Floats, thresholds: Floats, layout: TallyLayout) -> "Scale":
        """Return edges at the quantiles of a sample of one class's scores, and at each of the `thresholds`.

        If the sample is empty, the edges are the thresholds and 0, so that there is at least one.
        """
        if not len(ascending):
            return cls(edges=np.union1d(thresholds, [0.0]), coarse_edges=np.empty(0), centre=0.0)
        kind_count = sum(len(pack.kinds) for pack in layout.packs)
        bins = min(layout.limits.fine_bins, max(_FEWEST_FINE_BINS, _MOST_CELLS // kind_count))
        coarse_edges = quantile_edges(ascending, _COARSE_BINS)
        median = float(ascending[len(ascending) // 2])
        edges = np.unique(np.concatenate((thresholds, quantile_edges(ascending, bins), coarse_edges, [median])))
        return cls(edges, coarse_edges, centre=median)

    @cached_property
    def floors(self) -> Floats:
        """Each bin's lower edge. The first bin has none, and takes its upper edge."""
        return np.concatenate((self.edges[:1], self.edges))

    @cached_property
    def coarse(self) -> Ints:
        """The coarse bin in which each fine bin lies."""
        return np.concatenate(([0], np.searchsorted(self.coarse_edges, self.edges, side="right")))


@dataclass(frozen=True)
class Scales:
    """The edges that suit each class. Both are counted on the union of all, so that a DET curve can be read off."""

    mated: Scale
    non_mated: Scale
    tails: Floats
    """Further fine edges, among the lowest mated and the highest non-mated scores. They are evenly spread in the
    logarithm of FNMR and of FMR."""
    coarse_tails: Floats
    """Further coarse edges, spread in the same way as `tails`."""
    apart: bool = False
    """Whether to count each class on its own edges alone, which takes less memory."""

    @classmethod
    def for_samples(cls, mated: Floats, non_mated: Floats, thresholds: Floats, layout: TallyLayout) -> "Scales":
        """Return the edges for ascending samples of the two classes. Each of the `thresholds` is an edge too."""
        return cls(
            mated=Scale.for_sample(mated, thresholds, layout),
            non_mated=Scale.for_sample(non_mated, thresholds, layout),
            tails=_tail_edges(mated, non_mated, count=layout.limits.fine_bins // 8, up_to_rate=1 / 2),
            coarse_tails=_tail_edges(mated, non_mated, count=_COARSE_TAIL_BINS, up_to_rate=1 / 8),
        )

    def refined(self, mated: Floats, non_mated: Floats) -> "Scales":
        """Return these scales with the further fine edges `mated` and `non_mated`, for those two classes.

        The new scales serve only to measure distances between groups within one class. No DET curve is read off them,
        so each class is counted on its own edges alone.
        """
        return replace(
            self,
            apart=True,
            mated=replace(self.mated, edges=np.union1d(self.mated.edges, mated)),
            non_mated=replace(self.non_mated, edges=np.union1d(self.non_mated.edges, non_mated)),
        )

    @cached_property
    def shared(self) -> Scale:
        """The scale with the edges of both classes and of the tails. Each class is still centred by its own scale."""
        coarse = np.unique(np.concatenate((self.mated.coarse_edges, self.non_mated.coarse_edges, self.coarse_tails)))
        edges = np.unique(np.concatenate((self.mated.edges, self.non_mated.edges, self.tails, coarse)))
        return Scale(edges, coarse, centre=0.0)


def _tail_edges(mated: Floats, non_mated: Floats, count: int, up_to_rate: float) -> Floats:
    """Return `count` edges from each of two ascending samples of scores, among those likeliest to be errors.

    Those are the lowest mated scores and the highest non-mated ones. The edges' ranks, counted from that end, rise
    geometrically from 1 to the share `up_to_rate` of the sample.
    """
    edges: list[Floats] = [np.empty(0)]
    for worst_first in (mated, non_mated[::-1]):
        if len(worst_first):
            ranks = np.geomspace(1, max(1, up_to_rate * len(worst_first)), count).astype(np.intp)
            edges.append(worst_first[ranks - 1])
    return np.concatenate(edges)


@dataclass(frozen=True)
class GroupHistogram:
    """One group's scores of one class."""

    counts: Ints
    """The number of scores in each fine bin."""
    excess: Floats
    """For each fine bin, the sum of how far its scores lie above its lower edge."""
    folds: Ints
    """Counts by fold (rows) and coarse bin (columns). A non-mated trial counts for both of its people."""


class _PackTables:
    """The tables that one class's scores are added to, for one pack of variables."""

    def __init__(self, pack: VariablePack, scale: Scale, mated: bool) -> None:
        if mated:
            kind_count = pack.count  # The number of profiles.
            column_count = 1
            self.column_of_kind: Ints = np.zeros(kind_count, np.uint32)
        else:
            kind_count = len(pack.kinds)
            column_count = pack.kinds.pattern_count
            self.column_of_kind = pack.kinds.patterns
        self.histograms = np.zeros((kind_count, len(scale.floors), 2))
        """For each kind and fine bin: the count, and the sum of the excess over the bin's lower edge."""
        self.squares = np.zeros(kind_count)
        """For each kind, the sum of the squares of the centred scores."""
        self.subject_sums = np.zeros((len(pack.codes), column_count))
        """Each subject's sum of centred scores. Non-mated scores have a column for each pattern of agreement."""
        self.fold_counts = DenseCounter(kind_count * (len(scale.coarse_edges) + 1) * FOLDS)
        """A flattened table of kind by coarse bin by fold."""


class ScoreClassTally:
    """A tally of the mated scores, or of the non-mated ones.

    They are counted on the `shared` scale. `scale` holds the class's own edges, which are among the shared ones.
    """

    def __init__(self, packs: Sequence[VariablePack], scale: Scale, shared: Scale, mated: bool) -> None:
        self.scale = scale
        self.shared = shared
        self.mated = mated
        self.lowest = np.inf
        """The lowest score so far. Like `highest`, it is infinite until there is a score."""
        self.highest = -np.inf
        self._packs = packs
        self._tables = [_PackTables(pack, shared, mated) for pack in packs]
        self._bin_finder = BinFinder(shared.edges, usual_scores=scale.edges)
        self._coarse_offset_of_bin = (shared.coarse * FOLDS).astype(np.uint32)
        """For each fine bin, where its coarse bin's folds begin within one kind's part of `fold_counts`."""

    def add(self, trials: Trials) -> None:
        """Count some trials of this class, all of which have a score."""
        if not len(trials):
            return
        lowest, highest = trials.score.min(), trials.score.max()
        if lowest == -np.inf or highest == np.inf:
            return  # Some trial was decided without a score, so the histograms will not be used.
        self.lowest = min(self.lowest, lowest)
        self.highest = max(self.highest, highest)
        bins = self._bin_finder.bins_of(trials.score)
        # A mated trial has one person, which the compiled loop is told by an empty array of references.
        reference = trials.reference[:0] if self.mated else trials.reference
        for pack, tables in zip(self._packs, self._tables, strict=True):
            kinds = pack.codes[trials.probe] if self.mated else pack.kinds_of(trials.probe, reference)
            table_arguments = self._table_arguments(pack, tables)
            loop = partial(kernel.add_scores, trials.probe, reference, kinds, bins, trials.score, *table_arguments)
            # `fill` runs the loop, which adds to all the tables. It counts a trial in at most two folds.
            tables.fold_counts.fill(loop, additions=2 * len(trials))

    def add_block(self, block: Block) -> None:
        """Count a matrix of non-mated scores."""
        matrix = np.ascontiguousarray(block.score, np.float32)
        self.lowest = min(self.lowest, float(matrix.min()))
        self.highest = max(self.highest, float(matrix.max()))
        for pack, tables in zip(self._packs, self._tables, strict=True):
            # Sorted by profile, the columns fall into runs, and a row's trials in one run are all of one kind.
            row_order = np.argsort(pack.codes[block.probe], kind="stable")
            column_order = np.argsort(pack.codes[block.reference], kind="stable")
            probe = block.probe[row_order].astype(np.int64)
            reference = block.reference[column_order].astype(np.int64)
            starts = run_starts(pack.codes[reference])
            run_ends = np.append(starts[1:], len(reference))
            run_kinds = pack.kinds_of(probe.repeat(len(starts)), np.tile(reference[starts], len(probe)))
            loop = partial(
                kernel.add_block_scores,
                matrix,
                row_order,
                column_order,
                probe,
                reference,
                run_ends,
                run_kinds,
                *self._bin_finder.kernel_arguments,
                *self._table_arguments(pack, tables),
            )
            tables.fold_counts.fill(loop, additions=2 * len(block))

    def _table_arguments(self, pack: VariablePack, tables: _PackTables) -> tuple[Any, ...]:
        """Return the last arguments of `kernel.add_scores` and `kernel.add_block_scores`: mainly, the tables."""
        kind_count = len(tables.squares)
        fold_cells_per_kind = len(tables.fold_counts) // kind_count
        return (
            self.shared.floors,
            self.scale.centre,
            tables.histograms.ravel(),
            tables.squares,
            tables.column_of_kind,
            tables.subject_sums.shape[1],
            tables.subject_sums.ravel(),
            pack.folds,
            self._coarse_offset_of_bin,
            fold_cells_per_kind,
        )

    @np.errstate(over="ignore", invalid="ignore")
    def merge(self, other: Self) -> None:
        """Take in what another tally on the same scales has counted."""
        for tables, other_tables in zip(self._tables, other._tables, strict=True):
            tables.histograms += other_tables.histograms
            tables.squares += other_tables.squares
            tables.subject_sums += other_tables.subject_sums
            tables.fold_counts.merge(other_tables.fold_counts)
        self.lowest = min(self.lowest, other.lowest)
        self.highest = max(self.highest, other.highest)

    @property
    def summable(self) -> bool:
        """False if the scores are so large, or so close together, that floats cannot hold their sums of squares."""
        lowest = float(self.lowest)
        highest = float(self.highest)
        too_close = 0 < highest - lowest < 1 / _LARGEST_SUMMED
        return max(-lowest, highest) < _LARGEST_SUMMED and not too_close

    def totals(self, subjects: Ints, variable: str | None = None) -> Floats:
        """Return, for each of `subjects`, the sum of the centred scores of their trials.

        Given a `variable`, a non-mated trial counts only if both its people are in the same group of that variable.
        """
        index = index_of_pack(self._packs, variable)
        sums = self._tables[index].subject_sums[subjects]
        if self.mated:
            return np.asarray(sums[:, 0])
        return np.asarray(sums @ self._packs[index].kinds.agreeing(variable))

    def squares(self, variable: str | None, group_count: int) -> Floats:
        """Return the sum of the squares of the centred scores for each group of `variable`, or for everyone."""
        index = index_of_pack(self._packs, variable)
        pack, squares = self._packs[index], self._tables[index].squares
        if variable is None:
            return np.array([squares.sum()])
        # A kind of pair whose people are in different groups has the group -1.
        group_of_kind = pack.groups[variable] if self.mated else pack.kinds.groups[variable]
        return np.bincount(group_of_kind + 1, squares, group_count + 1)[1:].astype(np.float64)

    def by_fold(self, subjects: Ints, amounts: Ints, variable: str | None) -> Ints:
        """Return, for each fold, the sum of `amounts` over its people. `amounts[i]` belongs to `subjects[i]`."""
        fold_of_subject = self._packs[index_of_pack(self._packs, variable)].folds
        return np.bincount(fold_of_subject[subjects], amounts, FOLDS).astype(np.int64)

    def on_shared_edges(self, variable: str | None, group: int = 0) -> GroupHistogram:
        """Return the histogram of one group of `variable`, or of all the trials if `variable` is None.

        The bins are those of `shared`. A non-mated trial is in a group's histogram if both its people are in the group.
        """
        index = index_of_pack(self._packs, variable)
        pack = self._packs[index]
        tables = self._tables[index]
        # Select the kinds that make up the histogram.
        if variable is None:
            kinds = np.arange(len(tables.squares))
        elif self.mated:
            kinds = np.flatnonzero(pack.groups[variable] == group)
        else:
            kinds = np.flatnonzero(pack.kinds.groups[variable] == group)

        counts, excess = _sum_of_rows(tables.histograms, kinds).T
        fold_counts = tables.fold_counts.counts().reshape(len(tables.squares), -1, FOLDS)
        by_bin_and_fold = _sum_of_rows(fold_counts, kinds)
        return GroupHistogram(counts.astype(np.int64), excess, by_bin_and_fold.T)


def _sum_of_rows(table: Ints | Floats, rows: Ints) -> Any:
    """Return the sum of some rows of a table, in 64 bits. They are added one by one, which spares a copy of them."""
    total = np.zeros(table.shape[1:], np.promote_types(table.dtype, np.int64))
    for row in rows.tolist():
        total += table[row]
    return total


class ScoreTally(TallyPart):
    """A tally of both classes of scores."""

    floor = math.inf
    """An infinite floor asks not to be given a block's trials through `add`, since `add_batch` counts them."""

    def __init__(self, layout: TallyLayout, scales: Scales) -> None:
        self.scales = scales
        mated_counted_on = scales.mated if scales.apart else scales.shared
        non_mated_counted_on = scales.non_mated if scales.apart else scales.shared
        self.mated = ScoreClassTally(layout.packs, scales.mated, mated_counted_on, mated=True)
        self.non_mated = ScoreClassTally(layout.packs, scales.non_mated, non_mated_counted_on, mated=False)

    def add_batch(self, batch: Trials | Block) -> None:
        """Count a block as a whole. All other trials come through `add`."""
        if isinstance(batch, Block) and len(batch):
            self.non_mated.add_block(batch)

    def add(self, chunk: Chunk) -> None:
        self.mated.add(chunk.mated)
        self.non_mated.add(chunk.non_mated)

    def merge(self, other: Self) -> None:
        self.mated.merge(other.mated)
        self.non_mated.merge(other.non_mated)
