"""Rates and differentials across a range of thresholds (7.4.4)."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from evenmatch.analysis.metric import Counts, Metric
from evenmatch.analysis.study import Study
from evenmatch.plan.model import Plan
from evenmatch.result.base import finite
from evenmatch.result.rates import DifferentialRow, RateRow, SweepDifferentialRow, SweepRow
from evenmatch.stats import summaries
from evenmatch.tally.passes import Passes
from evenmatch.tally.treatment import GroupRule

_MEASURES = ("difference", "ratio", "ratio_to_overall", "max_over_geomean", "gini")
_Cell = tuple[str, str | None, str | None, str]


def sweep_rows(study: Study, passes: Passes, fmr: Metric, fnmr: Metric, sign: float) -> Iterator[SweepRow]:
    scores, rule = passes.scores, passes.rule
    thresholds = (
        np.union1d(passes.grid, rule.thresholds) if isinstance(rule, GroupRule) else passes.grid[passes.grid != rule]
    )

    def rows(
        metric: Metric, variable: str | None, group: str | None, counts: Counts, reaching: np.ndarray
    ) -> Iterator[SweepRow]:
        ends = 2 if counts.pairs else 1
        if not (trials := int(counts.trials.sum()) // ends):
            return
        errors = dict(zip(thresholds.tolist(), (reaching if counts.pairs else trials - reaching).tolist(), strict=True))
        if not isinstance(rule, GroupRule):
            errors[rule] = int(counts.errors.sum()) // ends
        for threshold in sorted(errors, reverse=sign < 0):
            yield SweepRow(
                system=metric.system, variable=variable, group=group, metric=metric.name,
                threshold=sign * threshold + 0.0, trials=trials, errors=errors[threshold],
                estimate=errors[threshold] / trials,
            )  # fmt: skip

    for metric, kept in ((fmr, scores.non_mated), (fnmr, scores.mated)):
        yield from rows(metric, None, None, metric.overall, kept.reaching(thresholds, None))
        for variable in study.plan.variable_names:
            split = metric.split(variable)
            reaching = np.array([kept.reaching(thresholds, variable, index) for index in range(len(split.groups))])
            yield from rows(metric, variable, None, split.pool, reaching.sum(axis=0))
            for (group, counts), own in zip(split.groups.items(), reaching, strict=True):
                yield from rows(metric, variable, group, counts, own)


def sweep_differential_rows(
    plan: Plan, sweep: Sequence[SweepRow], rates: Sequence[RateRow], differentials: Sequence[DifferentialRow]
) -> Iterator[SweepDifferentialRow]:
    """Each differential's estimate at each threshold of the sweep."""
    cells: dict[_Cell, dict[float, SweepRow]] = defaultdict(dict)
    for point in sweep:
        cells[point.system, point.variable, point.group, point.metric][point.threshold] = point
    eligible: dict[tuple[str, str | None, str], list[str]] = defaultdict(list)
    for rate in rates:
        if rate.group is not None and not rate.withheld:
            eligible[rate.system, rate.variable, rate.metric].append(rate.group)

    for gap in differentials:
        groups = eligible[gap.system, gap.variable, gap.metric] if gap.group is None else [gap.group, gap.versus]
        curves = [cells.get((gap.system, gap.variable, group, gap.metric)) for group in groups]
        if gap.measure not in _MEASURES or not curves or not all(curves):
            continue
        points = [list(curve.values()) for curve in curves if curve]
        for column, estimate in zip(points[0], _estimates(plan, gap.measure, points), strict=True):
            yield SweepDifferentialRow(
                system=gap.system, variable=gap.variable, metric=gap.metric, measure=gap.measure, group=gap.group,
                versus=gap.versus, threshold=column.threshold, estimate=finite(estimate),
                note=None if math.isfinite(estimate) else "Undefined for want of errors.",
            )  # fmt: skip


def _estimates(plan: Plan, measure: str, points: list[list[SweepRow]]) -> list[float]:
    rates = np.array([[point.estimate for point in curve] for curve in points], np.float64).T
    if measure == "gini":
        values = summaries.gini(rates)
    elif measure == "max_over_geomean":
        zeros = summaries.zero_replacements([curve[0].trials for curve in points], plan.analysis.zero_rule)
        values = summaries.max_over_geomean(rates, zeros)
    elif measure == "difference":
        values = rates[:, 0] - rates[:, 1]
    else:
        values = rates[:, 0] / np.where(rates[:, 1] > 0, rates[:, 1], np.nan)
    return list(map(float, values))
