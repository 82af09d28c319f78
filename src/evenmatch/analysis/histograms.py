"""The histograms of 1:1 scores, read back from their tally group by group.

Mated and non-mated scores are each a *class*. A class has some thousands of *fine* bins, with edges of its own, for
comparing groups, and it can also be read on edges that both classes share, for figures such as EER. For intervals,
people are dealt into *folds*, and each fold is counted in some 150 *coarse* bins. A bin keeps its count and its
*excess*: the sum of its scores' distances from its lower edge.

Histograms are on the scale where higher is more alike.

A *tally* is the counts that a pass over the trials made (see `tally.scores`). A group is named by its variable and its
`index` among that variable's groups. Everyone together is the variable None with the index 0. `Counts` and `Metric`
serve here only for each person's number of trials.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.metric import Counts, Metric
from evenmatch.stats.distributions import Histogram
from evenmatch.stats.means import Means

if TYPE_CHECKING:  # It brings the compiled counting loops, which only 1:1 trials need.
    from evenmatch.tally.scores import GroupHistogram, ScoreClassTally, ScoreTally

_MOST_REFINED_BINS = 1024
"""One refinement splits at most this many bins."""
_NEW_EDGES = 4096
"""One refinement shares about this many new edges among the bins that it splits, unless that gives each too few."""
_LEAST_NEW_EDGES_PER_BIN = 16
_PLOT_BINS = 40
_PLOT_TAIL = 0.0005
"""The share of the scores at either end that a plot leaves out."""


class GroupScores(NamedTuple):
    """One group's scores of one class."""

    histogram: Histogram
    folds: Ints
    """The number of scores in each fold that has any (rows) and each coarse bin (columns)."""


@dataclass(frozen=True)
class ClassScores:
    """One class of scores on its own fine bins."""

    tally: "ScoreClassTally"
    sign: float
    """The factor that puts a score on the system's own scale: -1 if it gives distances, and otherwise 1."""

    @cached_property
    def edges(self) -> Floats:
        """The edges of the fine bins, from the lowest score to the highest."""
        inner = self.tally.scale.edges
        return np.concatenate(([min(self.tally.lowest, inner[0])], inner, [max(self.tally.highest, inner[-1])]))

    def means(self, variable: str | None, counts: Sequence[Counts]) -> Means:
        """Return the mean score of each of a variable's groups, given each group's trials that have a score.

        The means are on the system's own scale, on which a distance is not negated as it is in the histograms.
        """
        tally = self.tally
        subjects = np.concatenate([np.empty(0, np.intp), *(group.subjects for group in counts)])
        means = Means.of_groups(counts, tally.totals(subjects, variable), tally.squares(variable, len(counts)))
        # The tally sums the scores' distances from a centre, which keeps their squares accurate.
        return means.moved(offset=tally.scale.centre, sign=self.sign)

    def group(self, variable: str | None, index: int) -> GroupScores:
        """Return one group's histograms."""
        if variable is None:
            return self._everyone
        return self._on_own_edges(self.tally.on_shared_edges(variable, index))

    @cached_property
    def coarse_means(self) -> Floats:
        """The mean score of each coarse bin. An empty one takes that of the bin below."""
        everyone = self._everyone.histogram
        filled, counts = everyone.bins, everyone.counts
        coarse_bin, fine_means = self.tally.scale.coarse[filled], self._fine_means[filled]
        sizes = np.bincount(coarse_bin, counts, len(self._coarse_starts))
        sums = np.bincount(coarse_bin, fine_means * counts, len(self._coarse_starts))
        return np.maximum.accumulate(np.where(sizes > 0, sums / np.maximum(sizes, 1), fine_means[0]))

    @cached_property
    def plot_bins(self) -> list[list[float]]:
        """The start and the end of each bin of a plot, in ascending order on the system's own scale."""
        edges = np.sort(self.sign * self._plot_edges)
        return list(np.column_stack((edges[:-1], edges[1:])).tolist())

    def plot_shares(self, histogram: Histogram) -> Floats:
        """Return the share of a group's scores in each of `plot_bins`."""
        shares = (
            np.bincount(self._plot_bin_of[histogram.bins], histogram.counts, _PLOT_BINS + 2)[1:-1] / histogram.trials
        )
        return shares if self.sign > 0 else shares[::-1]

    def finer_edges(self, too_wide_by: Floats) -> Floats:
        """Return new edges that split the fine bins that are too wide into equal parts.

        `too_wide_by` has a number for each fine bin, which is 0 if the bin is narrow enough. The bins with the largest
        numbers are split, up to `_MOST_REFINED_BINS` of them.
        """
        worst = np.argsort(-too_wide_by, kind="stable")[: min(np.count_nonzero(too_wide_by), _MOST_REFINED_BINS)]
        low, high = self.edges[worst], self.edges[worst + 1]
        between = np.linspace(low, high, max(_LEAST_NEW_EDGES_PER_BIN, _NEW_EDGES // max(1, len(worst))))
        # An edge just above the lower one gives the scores that are tied there a bin to themselves.
        return np.concatenate((between.ravel(), np.nextafter(low, np.inf)))

    def _on_own_edges(self, binned: "GroupHistogram") -> GroupScores:
        """Return a group's histograms on the shared edges with their bins merged into this class's own."""
        filled = np.flatnonzero(binned.counts > 0)
        counts, own_bins = binned.counts[filled], self._own_bin_of[filled]
        excess = binned.excess[filled] + counts * (self.tally.shared.floors[filled] - self.edges[own_bins])
        is_first = np.ones(len(filled), bool)
        is_first[1:] = own_bins[1:] > own_bins[:-1]
        starts = np.flatnonzero(is_first)
        histogram = Histogram(
            self.edges, own_bins[starts], np.add.reduceat(counts, starts), np.add.reduceat(excess, starts)
        )
        folds = np.add.reduceat(binned.folds[binned.folds.any(axis=1)], self._coarse_starts, axis=1)
        return GroupScores(histogram, folds)

    @cached_property
    def _own_bin_of(self) -> Ints:
        """For each bin on the shared edges, the fine bin of this class that it lies in."""
        return np.append(0, np.searchsorted(self.tally.scale.edges, self.tally.shared.edges, side="right"))

    @cached_property
    def _coarse_starts(self) -> Ints:
        """For each coarse bin of this class, the first of the shared coarse bins that lie in it."""
        return np.append(0, np.searchsorted(self.tally.shared.coarse_edges, self.tally.scale.coarse_edges) + 1)

    @cached_property
    def _everyone(self) -> GroupScores:
        return self._on_own_edges(self.tally.on_shared_edges(variable=None))

    @cached_property
    def _fine_means(self) -> Floats:
        """Each fine bin's mean score, which stands for the bin in the coarse bins and in the plots."""
        means = self.edges[:-1].copy()
        everyone = self._everyone.histogram
        means[everyone.bins] += everyone.excess / everyone.counts
        return means

    @cached_property
    def _plot_bin_of(self) -> Ints:
        """For each fine bin, its bin of the plot from 1 up. It is 0 below the plot, and `_PLOT_BINS + 1` above it."""
        starts, end = self._plot_edges[:-1], self._plot_edges[-1]
        return np.where(self._fine_means > end, _PLOT_BINS + 1, np.searchsorted(starts, self._fine_means, side="right"))

    @cached_property
    def _plot_edges(self) -> Floats:
        """The edges of `_PLOT_BINS` bins of equal width, over all the scores but the `_PLOT_TAIL` at either end."""
        everyone = self._everyone.histogram
        shares_so_far = np.cumsum(everyone.counts / everyone.trials)
        ends = everyone.bins[np.searchsorted(shares_so_far, [_PLOT_TAIL, 1 - _PLOT_TAIL])]
        low, high = self._fine_means[ends]
        # Even if the scores are all equal, or nearly so, the edges must be different floats.
        least_width = 2 * _PLOT_BINS * np.spacing(abs(low)) if high > low else 1e-9 * (1 + abs(low))
        return np.linspace(low, max(high, low + least_width), _PLOT_BINS + 1)


@dataclass(frozen=True)
class SharedBins:
    """One group's scores of one class, on the edges that both classes share.

    Bin k runs from `edges[k - 1]` up to, and without, `edges[k]`. There is one more bin than there are edges.
    """

    edges: Floats
    """Some thousands, closer together in the tails. A score with many ties has a bin to itself."""
    counts: Ints
    means: Floats
    """Each bin's mean score. An empty bin has its lower edge."""
    coarse_edges: Floats
    """Some 150 of the edges."""
    folds: Ints
    """The counts by fold and coarse bin. A non-mated trial is in the folds of both of its people."""
    failed: Ints
    """For each fold, the comparisons that gave no score and count as non-matches. They are in no bin."""


class BothClasses(NamedTuple):
    """One group's mated and non-mated scores."""

    mated: SharedBins
    non_mated: SharedBins


class ScoreHistograms:
    """A system's histograms, with the trials that they hold."""

    def __init__(self, tally: "ScoreTally", scored: Sequence[Metric], with_failures: Sequence[Metric] | None) -> None:
        """Take the tally, and the trials behind it.

        `scored` is two metrics: the mated trials that have a score, and the non-mated trials that have one.
        `with_failures` is the same two including the comparisons that gave no score, or None unless the plan counts
        those as non-matches.
        """
        self.tally = tally
        self.scored = scored
        self._with_failures = with_failures
        self._remembered_failures: dict[str | None, list[list[Ints]]] = {}

    def on_shared_edges(self, variable: str | None, index: int) -> BothClasses:
        """Return the scores of a variable's group at `index`, or with no variable those of everyone."""
        mated_failures = non_mated_failures = None
        if self._with_failures is not None:
            # Groups are asked for variable by variable, so only the latest variable's failures are kept.
            failures = self._remembered_failures.get(variable)
            if failures is None:
                failures = self._failures_by_fold(self._with_failures, variable)
                self._remembered_failures = {variable: failures}
            mated_by_group, non_mated_by_group = failures
            mated_failures, non_mated_failures = mated_by_group[index], non_mated_by_group[index]
        return BothClasses(
            _shared_bins(self.tally.mated, variable, index, mated_failures),
            _shared_bins(self.tally.non_mated, variable, index, non_mated_failures),
        )

    def _failures_by_fold(self, with_failures: Sequence[Metric], variable: str | None) -> list[list[Ints]]:
        """Return the number of failed comparisons as `[class][group][fold]`, with the mated class first."""
        by_class: list[list[Ints]] = []
        tallies = self.tally.mated, self.tally.non_mated
        for tally, all_trials, scored in zip(tallies, with_failures, self.scored, strict=True):
            by_group = zip(_by_fold(tally, all_trials, variable), _by_fold(tally, scored, variable), strict=True)
            by_class.append([trials - with_score for trials, with_score in by_group])
        return by_class


def _by_fold(tally: "ScoreClassTally", metric: Metric, variable: str | None) -> list[Ints]:
    """Return the trials in each fold, for each group of a variable or for everyone."""
    groups = [metric.overall] if variable is None else metric.split(variable).groups.values()
    return [tally.by_fold(counts.subjects, counts.trials, variable) for counts in groups]


@np.errstate(over="ignore", invalid="ignore")
def _shared_bins(tally: "ScoreClassTally", variable: str | None, index: int, failed: Ints | None) -> SharedBins:
    """Return one group's scores of one class. `failed` is None where failed comparisons are left out."""
    binned, scale = tally.on_shared_edges(variable, index), tally.shared
    lower_edges = scale.floors
    means = lower_edges + binned.excess / np.maximum(binned.counts, 1)
    if failed is None:
        failed = np.zeros(len(binned.folds), np.int64)
    return SharedBins(scale.edges, binned.counts, means, scale.coarse_edges, binned.folds, failed)
