"""One class of scores, mated or non-mated, read back from its tally group by group."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.binned import Binned
from evenmatch.analysis.metric import Counts, Metric
from evenmatch.stats.distributions import Histogram
from evenmatch.stats.means import Mean

if TYPE_CHECKING:  # It brings the compiler, which only 1:1 trials need.
    from evenmatch.tally.scores import ClassTally, Histograms, ScoreTally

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
    kept: "ClassTally"
    sign: float

    @cached_property
    def edges(self) -> Floats:
        inner = self.kept.scale.edges
        return np.concatenate(([min(self.kept.lowest, inner[0])], inner, [max(self.kept.highest, inner[-1])]))

    def group(self, variable: str | None, index: int, counts: Counts) -> GroupScores:
        """Given the group's trials that have a score."""
        kept, sums = self.kept, self.kept.on_own_edges(variable, index)
        totals = kept.totals(counts.subjects, variable)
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

    def finer_edges(self, slack: Floats) -> Floats:
        """More edges, in the bins that have most slack."""
        worst = np.argsort(-slack, kind="stable")[: min(np.count_nonzero(slack), _MOST_REFINED_BINS)]
        low, high = self.edges[worst], self.edges[worst + 1]
        between = np.linspace(low, high, max(16, 4096 // max(1, len(worst))))
        return np.concatenate((between.ravel(), np.nextafter(low, np.inf)))

    def _histogram(self, sums: "Histograms") -> Histogram:
        # The lowest bin's sums were taken from its upper edge.
        sums.excess[0] += sums.counts[0] * (self.edges[1] - self.edges[0])
        return Histogram(self.edges, sums.counts, sums.excess)

    @cached_property
    def _whole(self) -> Histogram:
        return self._histogram(self.kept.on_own_edges(None))

    @cached_property
    def _means(self) -> Floats:
        """Each fine bin's mean score, which stands for it in the coarse bins and in the plots."""
        return np.asarray(self.edges[:-1] + self._whole.excess / np.maximum(self._whole.counts, 1))

    @cached_property
    def _plot_edges(self) -> Floats:
        low, high = self._means[np.searchsorted(np.cumsum(self._whole.shares), [_PLOT_TAIL, 1 - _PLOT_TAIL])]
        least = 2 * _PLOT_BINS * np.spacing(abs(low)) if high > low else 1e-9 * (1 + abs(low))
        return np.linspace(low, max(high, low + least), _PLOT_BINS + 1)


class BinnedScores:
    """Any group's mated and non-mated scores, on the edges that they share."""

    def __init__(self, tally: "ScoreTally", scored: Sequence[Metric], counted: Sequence[Metric] | None) -> None:
        """`counted` is the trials of FNMR and FMR, where they include failed comparisons that `scored` lacks."""
        self._kinds, self._scored, self._counted = (tally.mated, tally.non_mated), scored, counted
        self._failed: tuple[str | None, list[list[Ints]]] | None = None

    def __call__(self, variable: str | None, group: int) -> tuple[Binned, Binned]:
        return self._binned(0, variable, group), self._binned(1, variable, group)

    @np.errstate(over="ignore", invalid="ignore")
    def _binned(self, kind: int, variable: str | None, group: int) -> Binned:
        kept = self._kinds[kind]
        found, scale = kept.on_shared_edges(variable, group), kept.shared
        means = scale.floors + found.excess / np.maximum(found.counts, 1)
        failed: Ints = np.zeros(len(found.folds), np.int64)
        if self._counted is not None:
            if self._failed is None or self._failed[0] != variable:
                self._failed = variable, [self._failures(each, self._counted[each], variable) for each in range(2)]
            failed = self._failed[1][kind][group]
        return Binned(scale.edges, found.counts, means, scale.coarse_edges, found.folds, failed)

    def _failures(self, kind: int, counted: Metric, variable: str | None) -> list[Ints]:
        def by_fold(metric: Metric) -> list[Ints]:
            groups = [metric.overall] if variable is None else metric.split(variable).groups.values()
            return [self._kinds[kind].by_fold(counts.subjects, counts.trials, variable) for counts in groups]

        return list(map(np.subtract, by_fold(counted), by_fold(self._scored[kind])))
