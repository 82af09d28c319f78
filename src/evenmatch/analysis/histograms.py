"""One class of scores, mated or non-mated, read back from its tally group by group."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.metric import Counts
from evenmatch.stats.distributions import Histogram
from evenmatch.stats.means import Mean
from evenmatch.tally.scores import ClassTally, Histograms, Scale

_MOST_REFINED_BINS = 1024
_PLOT_BINS = 40
_PLOT_TAIL = 0.0005


@dataclass(frozen=True)
class GroupScores:
    counts: Counts
    mean: Mean
    """On the system's own scale. The histogram is on the tally's, where higher is more alike."""
    histogram: Histogram
    folds: Ints


@dataclass(frozen=True)
class ClassScores:
    kept: ClassTally
    sign: float

    @cached_property
    def edges(self) -> Floats:
        inner = self.kept.scale.bins.edges
        return np.concatenate(([min(self.kept.lowest, inner[0])], inner, [max(self.kept.highest, inner[-1])]))

    def group(self, variable: str | None, index: int, counts: Counts) -> GroupScores:
        """Given the group's trials that have a score."""
        kept, sums = self.kept, self.kept.of(variable, index)
        if kept.mated:
            totals = kept.subject_sums[counts.subjects]
        else:
            totals = kept.partner_sums.of(counts.subjects, variable, index)
        if counts.independent:
            total = float(totals.sum()) / (1 if kept.mated else 2)
            mean = Mean.independent(int(sums.counts.sum()), total, float(sums.squares))
        else:
            shared = counts.pairs.trials_squared if counts.pairs else None
            mean = Mean.from_subjects(counts.trials, totals, float(sums.squares), shared)
        return GroupScores(counts, mean.moved(kept.scale.centre, self.sign), self._histogram(sums), sums.folds)

    @cached_property
    def centres(self) -> Floats:
        """The mean score of each coarse bin. An empty one takes that of the bin below."""
        coarse, counts = self.kept.scale.coarse, self._whole.counts
        sizes, sums = np.bincount(coarse, counts), np.bincount(coarse, self._means * counts)
        return np.maximum.accumulate(np.where(sizes > 0, sums / np.maximum(sizes, 1), self._means[counts > 0][0]))

    def plotted(self, histogram: Histogram) -> list[tuple[float, float, float]]:
        """The start, end and share of each of a plot's bins, on the system's own scale."""
        edges = self._plot_edges
        shares = np.histogram(self._means, edges, weights=histogram.shares)[0]
        starts, ends = np.sort(self.sign * np.column_stack((edges[:-1], edges[1:]))).T
        return sorted(zip(starts.tolist(), ends.tolist(), shares.tolist(), strict=True))

    def finer_scale(self, slack: Floats) -> Scale:
        """With more edges in the bins that have most slack."""
        worst = np.argsort(-slack, kind="stable")[: min(np.count_nonzero(slack), _MOST_REFINED_BINS)]
        low, high = self.edges[worst], self.edges[worst + 1]
        between = np.linspace(low, high, max(16, 4096 // max(1, len(worst))))
        return self.kept.scale.refined(np.concatenate((between.ravel(), np.nextafter(low, np.inf))))

    def _histogram(self, sums: Histograms) -> Histogram:
        # The lowest bin's sums were taken from its upper edge.
        sums.excess[0] += sums.counts[0] * (self.edges[1] - self.edges[0])
        return Histogram(self.edges, sums.counts, sums.excess)

    @cached_property
    def _whole(self) -> Histogram:
        return self._histogram(self.kept.of(None))

    @cached_property
    def _means(self) -> Floats:
        """Each fine bin's mean score, which stands for it in the coarse bins and in the plots."""
        return np.asarray(self.edges[:-1] + self._whole.excess / np.maximum(self._whole.counts, 1))

    @cached_property
    def _plot_edges(self) -> Floats:
        low, high = self._means[np.searchsorted(np.cumsum(self._whole.shares), [_PLOT_TAIL, 1 - _PLOT_TAIL])]
        least = 2 * _PLOT_BINS * np.spacing(abs(low)) if high > low else 1e-9 * (1 + abs(low))
        return np.linspace(low, max(high, low + least), _PLOT_BINS + 1)
