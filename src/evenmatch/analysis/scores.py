"""Score differentials (6.9, 7.5): means, Earth Mover's Distance and Kolmogorov-Smirnov."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.analysis.differentials import Family, estimate_rows, why_withheld
from evenmatch.analysis.false_matches import FalseMatches
from evenmatch.analysis.metric import Counts, per_subject
from evenmatch.analysis.study import Measured, Study, Totals
from evenmatch.result.base import Row, finite
from evenmatch.result.rates import DifferentialRow
from evenmatch.result.scores import ScoreBinRow, ScoreRow
from evenmatch.stats import distributions
from evenmatch.stats.distributions import Histogram, Wobble
from evenmatch.stats.estimate import interval
from evenmatch.stats.means import Mean
from evenmatch.tally.passes import Passes
from evenmatch.tally.scores import ClassTally, Scale

TOLERANCE = 0.001
"""Of KS, and of EMD in pooled standard deviations."""
_MOST_REFINEMENTS = 3
_MOST_REFINED_BINS = 1024
_PLOT_BINS = 40
_PLOT_TAIL = 0.0005


@dataclass(frozen=True)
class _Group:
    """One group's mated or non-mated scores."""

    counts: Counts
    mean: Mean
    histogram: Histogram
    folds: np.ndarray


def measure_scores(study: Study, measured: Measured, passes: Passes, false_matches: FalseMatches, sign: float) -> None:
    for refinements_left in reversed(range(_MOST_REFINEMENTS + 1)):
        scores = passes.tally.scores
        assert scores is not None
        classes = [
            _Scores(study, measured.system, passes, false_matches, kept, sign)
            for kept in (scores.mated, scores.non_mated)
        ]
        rows = [row for each in classes for row in each.rows()]
        if not refinements_left or not any(each.slack.any() for each in classes):
            break
        passes.rescore(*(each.finer_scale() for each in classes))
    measured.rows += rows
    assert scores is not None
    counts = passes.tally.attempts.mated - passes.tally.attempts.failed
    measured.totals["mated_score"] = Totals(
        counts, sign * (scores.mated.subject_sums + scores.mated.scale.centre * counts)
    )


class _Scores:
    """The rows of one class of scores, and the bins that were too wide for the tolerance."""

    def __init__(
        self,
        study: Study,
        system: str,
        passes: Passes,
        false_matches: FalseMatches,
        kept: ClassTally,
        sign: float,
    ) -> None:
        self._study, self._system, self._kept, self._sign = study, system, kept, sign
        self._attempts = attempts = passes.tally.attempts
        self._metric = "mated_score" if kept.mated else "non_mated_score"
        scored = attempts.mated - attempts.failed
        self._trials = (
            per_subject(system, self._metric, study.population, scored, scored) if kept.mated else false_matches
        )
        inner = kept.scale.bins.edges
        self._edges = np.concatenate(([min(kept.lowest, inner[0])], inner, [max(kept.highest, inner[-1])]))
        self.slack = np.zeros(kept.scale.bins.count)

    def rows(self) -> Iterator[Row]:
        plan = self._study.plan
        overall = self._group(None, 0, self._trials.overall)
        if not overall.mean.trials:
            return
        whole = overall.histogram
        # Each fine bin's mean score stands for it in the coarse bins and in the plots.
        means = whole.edges[:-1] + whole.excess / np.maximum(whole.counts, 1)
        sizes = np.bincount(self._kept.scale.coarse, whole.counts)
        centres = np.maximum.accumulate(
            np.where(
                sizes > 0,
                np.bincount(self._kept.scale.coarse, means * whole.counts) / np.maximum(sizes, 1),
                means[0],
            )
        )
        ends = means[np.searchsorted(np.cumsum(whole.shares), [_PLOT_TAIL, 1 - _PLOT_TAIL])]
        plot = (
            means,
            np.histogram_bin_edges([], _PLOT_BINS, (ends[0], max(ends[1], ends[0] + 1e-9 * (1 + abs(ends[0]))))),
        )
        yield from self._describe(None, None, overall, *plot)
        yield from estimate_rows(plan, self._system, self._metric, None, {}, overall.mean)
        for variable in plan.variable_names:
            split = self._trials.split(variable).groups
            groups = {label: self._group(variable, index, split[label]) for index, label in enumerate(split)}
            for label, group in groups.items():
                yield from self._describe(variable, label, group, *plot)
            estimates = {label: group.mean for label, group in groups.items()}
            yield from estimate_rows(plan, self._system, self._metric, variable, estimates, overall.mean)
            family = Family(plan, self._system, self._metric, variable)
            yield from family.adjusted(list(self._distances(family, groups, centres)))

    def finer_scale(self) -> Scale:
        worst = np.argsort(-self.slack, kind="stable")[: min(np.count_nonzero(self.slack), _MOST_REFINED_BINS)]
        low, high = self._edges[worst], self._edges[worst + 1]
        between = np.linspace(low, high, max(16, 4096 // max(1, len(worst))))
        return self._kept.scale.refined(np.concatenate((between.ravel(), np.nextafter(low, np.inf))))

    def _group(self, variable: str | None, index: int, counts: Counts) -> _Group:
        kept, sums = self._kept, self._kept.of(variable, index)
        if kept.mated:
            totals = kept.subject_sums[counts.subjects]
        else:
            totals = kept.partner_sums.of(counts.subjects, variable, index)
            if self._attempts.count_failures:
                counts = replace(
                    counts,
                    trials=counts.trials - self._attempts.failed_pairs.of(counts.subjects, variable, index),
                )
        trials = int(sums.counts.sum())
        if counts.independent:
            mean = Mean.independent(trials, float(totals.sum()) / (1 if kept.mated else 2), float(sums.squares))
        else:
            shared = counts.pairs.trials_squared if counts.pairs else None
            mean = Mean.from_subjects(counts.trials, totals, float(sums.squares), shared)
        # The lowest bin's sums were taken from its upper edge.
        sums.excess[0] += sums.counts[0] * (self._edges[1] - self._edges[0])
        mean = mean.moved(kept.scale.centre, self._sign)
        return _Group(counts, mean, Histogram(self._edges, sums.counts, sums.excess), sums.folds)

    def _describe(
        self, variable: str | None, label: str | None, group: _Group, means: Floats, edges: Floats
    ) -> Iterator[Row]:
        mean, plan = group.mean, self._study.plan
        cell = {"system": self._system, "variable": variable, "group": label, "metric": self._metric}
        withheld = why_withheld(plan, label or "", mean) if label is not None or mean.degenerate else None
        lower, upper = interval(mean, plan.analysis.alpha)
        effect = (mean.standard_error / mean.trial_sd) ** 2 if not mean.degenerate and mean.sd else None
        yield ScoreRow(
            **cell, subjects=mean.subjects, trials=mean.trials, mean=finite(mean.value), sd=finite(mean.sd),
            lower=finite(lower), upper=finite(upper), design_effect=effect, withheld=bool(withheld and label),
            note=withheld, **(group.counts.sharing() if mean.trials else {}),
        )  # fmt: skip
        if label is None or not withheld:
            shares = np.histogram(means, edges, weights=group.histogram.shares)[0]
            spans = np.sort(self._sign * np.column_stack((edges[:-1], edges[1:])))
            for (start, end), share in sorted(zip(spans.tolist(), shares.tolist(), strict=True)):
                yield ScoreBinRow(**cell, start=start, end=end, share=round(share, 9))

    def _distances(self, family: Family, groups: Mapping[str, _Group], centres: Floats) -> Iterator[DifferentialRow]:
        pairs = family.pairs({label: group.mean for label, group in groups.items()})
        rng = np.random.default_rng(family.plan.analysis.seed)
        wobbles = {
            label: Wobble.independent(group.folds.sum(axis=0) // (1 if self._kept.mated else 2), rng)
            if group.counts.independent
            else Wobble.from_folds(group.folds, rng, pairs=not self._kept.mated)
            for label, group in groups.items()
            if any(label in pair for pair in pairs)
        }
        for label, versus in pairs:
            x, y = groups[label], groups[versus]
            emd = distributions.earth_movers(x.histogram, y.histogram)
            ks = distributions.kolmogorov_smirnov(x.histogram, y.histogram)
            pooled_sd = math.sqrt(np.average([x.mean.sd**2, y.mean.sd**2], weights=[x.mean.trials, y.mean.trials]))
            trial_level = {
                "trial_statistic": ks.value,
                "trial_p_value": distributions.trial_ks_p_value(ks.value, x.mean.trials, y.mean.trials),
            }
            for measure, distance, slack, allowed, grid, columns in (
                ("emd", emd, float(emd.slack.sum()), TOLERANCE * pooled_sd, centres, {}),
                ("ks", ks, float(ks.slack.max()), TOLERANCE, None, trial_level),
            ):
                note = None
                if slack > allowed > 0:
                    self.slack = np.maximum(self.slack, distance.slack / allowed)
                    note = f"The histograms' bins may leave this up to {slack:.2g} too low."
                limits, p_value = distributions.uncertainty(
                    distance.value, wobbles[label], wobbles[versus], grid, family.alpha
                )
                yield family.row(
                    measure, distance.value, limits, math.nan, p_value, group=label, versus=versus,
                    magnitude=distance.value, note=note, **columns,
                )  # fmt: skip
