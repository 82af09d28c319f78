"""Rates and differentials across a range of thresholds (7.4.4)."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.analysis.curves import curve_rates, pooled_curve
from evenmatch.analysis.metric import Metric
from evenmatch.analysis.needs import AtThresholds
from evenmatch.analysis.study import Measured
from evenmatch.catalogue.measures import MEASURES, MeasureEntry
from evenmatch.plan.model import Plan
from evenmatch.result.rates import GAP_KEY, DifferentialRow, RateRow, SweepDifferentialRow, SweepRow
from evenmatch.stats import summaries

_UNDEFINED = "Undefined for want of errors."
_Cell = tuple[str | None, str | None]
"""A variable and a group, as in `rates`."""


def swept_rows(plan: Plan, measured: Measured) -> Iterator[SweepRow]:
    """Every rate that the threshold moves: overall, and then for each variable's pool and groups."""
    for metric in measured.metrics:
        if measured.sweep is not None and measured.sweep in metric.curves and len(metric.overall.subjects):
            for variable in (None, *plan.variable_names):
                yield from _variable_rows(plan, metric, variable, measured.sweep, measured.sign)


def _variable_rows(
    plan: Plan, metric: Metric, variable: str | None, sweep: AtThresholds, sign: float
) -> Iterator[SweepRow]:
    tested = {label: curve for label, curve in metric.curves[sweep](variable).items() if len(curve.counts.subjects)}
    if not tested:
        return
    groups: list[str | None] = [None]
    curves = list(tested.values())
    if variable is not None:
        groups, curves = [None, *tested], [pooled_curve(curves, metric.split(variable).pool), *curves]
    rates, order = curve_rates(plan, curves), slice(None, None, int(sign))
    thresholds = [sign * threshold + 0.0 for threshold in sweep.thresholds[order]]
    tables = (table[:, order].tolist() for table in (rates.errors, rates.estimate, rates.lower, rates.upper))
    for group, trials, *columns in zip(groups, rates.trials.tolist(), *tables, strict=True):
        for threshold, errors, estimate, lower, upper in zip(thresholds, *columns, strict=True):
            yield SweepRow(
                system=metric.system, variable=variable, group=group, metric=metric.name, threshold=threshold,
                trials=trials, errors=errors, estimate=estimate, lower=lower, upper=upper,
            )  # fmt: skip


def sweep_differential_rows(
    plan: Plan, sweep: Sequence[SweepRow], rates: Sequence[RateRow], differentials: Sequence[DifferentialRow]
) -> Iterator[SweepDifferentialRow]:
    """Each differential's estimate at each threshold of the sweep."""
    swept: dict[tuple[str, str, _Cell], list[SweepRow]] = defaultdict(list)
    for point in sweep:
        swept[point.system, point.metric, (point.variable, point.group)].append(point)
    eligible: dict[tuple[str, str, str | None], list[_Cell]] = defaultdict(list)
    for rate in rates:
        if rate.group is not None and not rate.withheld:
            eligible[rate.system, rate.metric, rate.variable].append((rate.variable, rate.group))

    for gap in differentials:
        measure = MEASURES[gap.measure]
        cells = eligible[gap.system, gap.metric, gap.variable] if measure.arity == "summary" else _compared(gap)
        curves = [swept.get((gap.system, gap.metric, cell), []) for cell in cells]
        if not curves or not all(curves):
            continue
        key = {column: getattr(gap, column) for column in GAP_KEY}
        for point, estimate in zip(curves[0], _estimates(plan, measure, curves).tolist(), strict=True):
            if math.isfinite(estimate):
                yield SweepDifferentialRow(**key, threshold=point.threshold, estimate=estimate)
            else:
                yield SweepDifferentialRow(**key, threshold=point.threshold, estimate=None, note=_UNDEFINED)


def _compared(gap: DifferentialRow) -> list[_Cell]:
    """The two rates that a differential compares, or none if one of them is a constant."""
    wholes: dict[str, _Cell] = {"ratio_to_overall": (gap.variable, None), "ratio_to_all_trials": (None, None)}
    other = wholes.get(gap.measure) if gap.versus is None else (gap.variable, gap.versus)
    return [] if other is None else [(gap.variable, gap.group), other]


def _estimates(plan: Plan, measure: MeasureEntry, curves: list[list[SweepRow]]) -> Floats:
    rates = np.array([[point.estimate for point in curve] for curve in curves], np.float64).T
    if measure.arity == "summary":
        zeros = summaries.zero_replacements([curve[0].trials for curve in curves], plan.analysis.zero_rule)
        return summaries.summary_of(measure.key).estimate(rates, zeros)
    if measure.in_metric_units:
        return rates[:, 0] - rates[:, 1]
    return rates[:, 0] / np.where(rates[:, 1] > 0, rates[:, 1], np.nan)
