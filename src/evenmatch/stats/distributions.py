"""Earth Mover's Distance (EMD) and the Kolmogorov-Smirnov distance (KS) between two groups' scores.

Both measure the gap between the groups' cumulative distribution functions (CDFs), F and G. Their values come from
histograms with many *fine* bins, and `stats.distance_intervals` gives their uncertainty. The distances serve as score
differentials (ISO/IEC 19795-10, 6.9 and 7.5).

References:
    Ramdas, A., García Trillos, N. and Cuturi, M. (2015). On Wasserstein two sample testing and related families of
    nonparametric tests. arXiv:1509.02237.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import kolmogorov

from evenmatch._arrays import Floats, Ints


@dataclass(frozen=True)
class Histogram:
    """One group's scores in bins. Bin k includes `edges[k]` and excludes `edges[k + 1]`.

    The outer edges are finite. Only the bins that hold scores are listed, since a small group leaves most empty.
    """

    edges: Floats
    bins: Ints
    """The numbers of the bins that hold scores, ascending. `counts` and `excess` have an item for each."""
    counts: Ints
    excess: Floats
    """The sum of how far a bin's values lie above its lower edge."""

    @cached_property
    def trials(self) -> int:
        """The number of scores."""
        return int(self.counts.sum())


class Distance(NamedTuple):
    """A distance between two histograms, with a bound on what their bins may hide."""

    value: float
    binning_error: Floats
    """For each of the gap's `bins`, the most that the unknown order of its values could add to the distance."""


class CdfGap:
    """F - G for two histograms that have the same edges.

    Attributes:
        bins: The numbers of the bins in which either has scores. The other arrays have an item for each.
        floors: The bins' lower edges.
        ceilings: Their upper edges.
        at_end: F - G at the end of a bin, where it stays until the next of `bins` starts.
        highest: The most that F - G can be inside a bin, which is if all the first group's values there come first.
        lowest: The least that it can be.
        larger_share: The larger of the two groups' shares of their scores in a bin.
        excess: A bin's excess over its lower edge for each score of the first group, minus that of the second.
        may_hold_several_values: Whether any of a bin's values lies above its lower edge.
        holds_both: Whether a bin holds scores of both groups.
    """

    def __init__(self, first: Histogram, second: Histogram) -> None:
        is_filled = np.zeros(len(first.edges) - 1, bool)
        is_filled[first.bins] = is_filled[second.bins] = True
        self.bins = np.flatnonzero(is_filled)
        self.floors, self.ceilings = first.edges[self.bins], first.edges[1:][self.bins]
        position_of_bin = np.empty(len(is_filled), np.intp)
        position_of_bin[self.bins] = np.arange(len(self.bins))

        def lined_up(histogram: Histogram) -> tuple[Ints, Floats, Floats]:
            """Return a histogram's counts and excesses in `bins`, and its CDF at 0 and at the end of each."""
            positions = position_of_bin[histogram.bins]
            counts, excess = np.zeros(len(self.bins) + 1, np.int64), np.zeros(len(self.bins))
            counts[1:][positions] = histogram.counts
            excess[positions] = histogram.excess
            return counts[1:], excess, counts.cumsum() / histogram.trials

        first_counts, first_excess, first_cdf = lined_up(first)
        second_counts, second_excess, second_cdf = lined_up(second)
        self.at_end = first_cdf[1:] - second_cdf[1:]
        self.highest = first_cdf[1:] - second_cdf[:-1]
        self.lowest = first_cdf[:-1] - second_cdf[1:]
        self.larger_share = np.maximum(np.diff(first_cdf), np.diff(second_cdf))
        self.excess = first_excess / first.trials - second_excess / second.trials
        self.may_hold_several_values = (first_excess > 0) | (second_excess > 0)
        self.holds_both = (first_counts > 0) & (second_counts > 0)


def earth_movers(gap: CdfGap) -> Distance:
    """Return the area between two CDFs, `integral |F - G|`. It is exact in each bin inside which they do not cross."""
    widths = gap.ceilings - gap.floors
    # Inside a bin, the area under a CDF follows from the sum of its values.
    inside_bins = np.abs(gap.at_end * widths - gap.excess).sum()
    between_bins = np.abs(gap.at_end[:-1]) @ (gap.floors[1:] - gap.ceilings[:-1])
    # The two can cross only as far as the gap can get both above 0 and below it.
    deepest_crossing = np.maximum(0.0, np.minimum(gap.highest, -gap.lowest))
    # Nor can it move by more than the larger share in the bin. The lesser of its areas on the two sides of 0 is then
    # greatest if it spends half the bin at half that share on either side.
    lesser_area = np.minimum(deepest_crossing, gap.larger_share / 4) * widths
    return Distance(float(inside_bins + between_bins), 2 * lesser_area * gap.may_hold_several_values)


def kolmogorov_smirnov(gap: CdfGap) -> Distance:
    """Return the largest gap between two CDFs, `max |F - G|`."""
    value = float(np.abs(gap.at_end).max())
    widest_inside = np.maximum(gap.highest, -gap.lowest)
    order_unknown = gap.may_hold_several_values & gap.holds_both
    return Distance(value, np.maximum(0.0, widest_inside - value) * order_unknown)


def trial_ks_p_values(distances: ArrayLike, first_trials: ArrayLike, second_trials: ArrayLike) -> Floats:
    """Return the textbook p-values of KS distances D between m and n trials, which take them as independent.

    Each is the tail of Kolmogorov's distribution at `D sqrt(m n / (m + n))`.
    """
    m, n = np.asarray(first_trials, np.float64), np.asarray(second_trials, np.float64)
    return np.asarray(kolmogorov(distances * np.sqrt(m * n / (m + n))))
