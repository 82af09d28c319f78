"""The bins of the histograms of scores, and finding the bin of each score.

The mated and the non-mated scores are the two *classes*. Each class is counted on many *fine* bins, which give its
distribution, and again on a few *coarse* bins, which give that distribution's uncertainty. A `Scale` is a set of fine
and coarse edges. The *kind* of a pair says what groups its two people share, and each kind has histograms of its own.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.tally import kernel
from evenmatch.tally.edges import WIDEST_RANGE, quantile_edges
from evenmatch.tally.request import TallyLayout

_FEWEST_FINE_BINS = 256
_COARSE_BINS = 64
_COARSE_TAIL_BINS = 32
_MOST_CELLS = 1 << 22
"""The number of fine bins is lowered until bins times kinds of pair is at most this, or the bins are down to
`_FEWEST_FINE_BINS`. `Scales.refined` can later add edges where the bins prove too wide."""
_MOST_GRID_CELLS = 1 << 17
"""The most cells in the even grid of a `BinFinder`."""
_GRID_CELLS_PER_EDGE = 16


class BinFinder:
    """Finds the bin of each score as `np.searchsorted(edges, scores, side="right")` does, but many times faster.

    It lays an even grid over the scores, and notes the bin of each of its cells. A score's cell is simple arithmetic.
    Only in a cell that has an edge inside it is the score compared with edges. Few cells have, since the cells' width
    is a power of two, and most edges are round binary numbers (see `edges.py`).
    """

    def __init__(self, edges: Floats, usual_scores: Floats) -> None:
        """The search is quickest over the range of `usual_scores`, which must be ascending."""
        most_cells = min(_MOST_GRID_CELLS, _GRID_CELLS_PER_EDGE * (len(usual_scores) + 1))
        outliers = len(usual_scores) // 200  # Half a per cent at each end are left out of the range.
        low = float(usual_scores[outliers])
        high = float(usual_scores[-1 - outliers])
        if not 1 / WIDEST_RANGE < high - low < WIDEST_RANGE:
            low, high = -1.0, 1.0  # The range cannot be scaled. Any grid gives the right bins, only more slowly.
        margin = (high - low) / 8
        cells_per_unit = 2.0 ** math.floor(math.log2(most_cells / (high - low + 2 * margin)))
        first_cell = float(np.floor(low * cells_per_unit - margin * cells_per_unit))
        cell_count = math.ceil((high - low + 2 * margin) * cells_per_unit)

        @np.errstate(over="ignore")
        def cells_of(scores: Floats) -> Ints:
            places = np.floor(scores * cells_per_unit) - first_cell
            return np.asarray(places.clip(0, cell_count - 1), np.intp)

        # An edge is reached in all the cells after that of the float just below it.
        with np.errstate(over="ignore"):
            cell_below_edge = cells_of(np.nextafter(edges, -np.inf))
        grid = 2 * np.bincount(cell_below_edge + 1, minlength=cell_count + 1).cumsum()
        grid[cell_below_edge[cell_below_edge == cells_of(edges)]] += 1
        self.kernel_arguments = edges, cells_per_unit, first_cell, grid.astype(np.uint32)
        """What `kernel.find_bins` takes after the scores."""

    def bins_of(self, scores: Floats) -> Ints:
        """Return how many of the edges each score reaches."""
        bins = np.empty(len(scores), np.uint32)
        kernel.find_bins(np.ascontiguousarray(scores, np.float64), *self.kernel_arguments, bins)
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
        edges = np.unique(
            np.concatenate((thresholds, quantile_edges(ascending, bins, rounded=True), coarse_edges, [median]))
        )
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
    only_mated: bool = False
    """Whether to leave the non-mated scores uncounted, which are most of the work."""

    @classmethod
    def for_samples(cls, mated: Floats, non_mated: Floats, thresholds: Floats, layout: TallyLayout) -> "Scales":
        """Return the edges for ascending samples of the two classes. Each of the `thresholds` is an edge too."""
        return cls(
            mated=Scale.for_sample(mated, thresholds, layout),
            non_mated=Scale.for_sample(non_mated, thresholds, layout),
            tails=_tail_edges(mated, non_mated, count=layout.limits.fine_bins // 8, up_to_rate=1 / 2),
            coarse_tails=_tail_edges(mated, non_mated, count=_COARSE_TAIL_BINS, up_to_rate=1 / 8),
        )

    @classmethod
    def of_thresholds(cls, thresholds: Floats) -> "Scales":
        """Return the fewest edges that tell which of some ascending thresholds a score reaches."""
        scale = Scale(edges=thresholds, coarse_edges=np.empty(0), centre=0.0)
        return cls(mated=scale, non_mated=scale, tails=np.empty(0), coarse_tails=np.empty(0))

    def refined(self, mated: Floats, non_mated: Floats) -> "Scales":
        """Return these scales with the further fine edges `mated` and `non_mated`, for those two classes.

        The new scales serve only to measure distances between groups within one class. No DET curve is read off them,
        so each class is counted on its own edges alone. If the non-mated scores get no further edge, they are not
        counted again.
        """
        return replace(
            self,
            apart=True,
            only_mated=not len(non_mated),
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
