"""The sweep: rates and differentials across a range of thresholds (7.4.4).

A `Curve` holds each person's errors at each threshold, for one group. A variable's *pool* is the trials of all its
groups together, which for FMR leaves out the pairs across groups. A *withheld* group enters no differential, as when it
has too few people. A *summary* is a differential of all the groups that are not withheld, such as the Gini.

Internally, distances are negated so that higher is always more alike. Rows give thresholds on the system's own scale.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.analysis.curves import CurveRates, curve_rates, pooled_curve
from evenmatch.analysis.metric import Curve, Metric
from evenmatch.analysis.needs import AtThresholds, Breakdowns
from evenmatch.analysis.rows import many_rows
from evenmatch.analysis.study import Measurements
from evenmatch.analysis.summaries import STAND_IN_IS_LARGEST
from evenmatch.analysis.threads import for_each_variable
from evenmatch.analysis.thresholds import on_own_scale
from evenmatch.catalogue.measures import MEASURES, MeasureEntry
from evenmatch.plan.model import Plan
from evenmatch.result.base import grouped
from evenmatch.result.rates import GAP_KEY, DifferentialRow, RateRow, SweepDifferentialRow, SweepRow
from evenmatch.stats import summaries

_UNDEFINED = "Undefined for want of errors."
_PEOPLE_AT_ONCE = 1 << 15
"""Variables are swept together until their curves hold about this many people, so that they share the fixed costs."""
_key_of_gap = attrgetter(*GAP_KEY)

_SweptRow = TypeVar("_SweptRow", bound=SweepRow | SweepDifferentialRow)


class _WhoseRate(NamedTuple):
    """Whose rate is meant: a group's, the variable's pool's if `group` is None, or everyone's if both are None."""

    variable: str | None
    group: str | None


class _Points(NamedTuple):
    """One rate at each threshold, as plain numbers."""

    group: str | None
    trials: int
    errors: list[int]
    estimate: list[float]
    lower: list[float]
    upper: list[float]


class _SweptRate(NamedTuple):
    """One rate's rows of the sweep, with two of their columns."""

    rows: list[SweepRow]
    estimates: Floats
    thresholds: list[float]


def sweep_rows(plan: Plan, measurements: Measurements) -> Iterator[SweepRow]:
    """Yield the sweep of each rate that depends on the threshold: overall, and for each variable's pool and groups."""
    sweep = measurements.scores.sweep
    if sweep is None:
        return
    thresholds = [on_own_scale(threshold, measurements.scores.sign) for threshold in sweep.thresholds]
    yield from rows_at(plan, measurements, measurements.breakdowns, sweep, thresholds)


def rows_at(
    plan: Plan, measurements: Measurements, breakdowns: Breakdowns, counted: AtThresholds, wanted: Collection[float]
) -> Iterator[SweepRow]:
    """Yield the rows of a sweep at those of the `counted` thresholds that are `wanted`, on the system's own scale."""
    thresholds = [on_own_scale(threshold, measurements.scores.sign) for threshold in counted.thresholds]
    steps = [step for step, threshold in enumerate(thresholds) if threshold in wanted]
    kept = [thresholds[step] for step in steps]
    for metric in measurements.metrics:
        curves_of = breakdowns.curves.get((metric.name, counted))
        if curves_of is None or not len(metric.overall.subjects):
            continue
        points_of = partial(_points_by_variable, plan, metric, curves_of, steps)
        points = points_of([None])
        people, variables = len(metric.overall.subjects), plan.person_variable_names
        at_once = max(1, _PEOPLE_AT_ONCE // people)
        batches = [variables[start : start + at_once] for start in range(0, len(variables), at_once)]
        for of_batch in for_each_variable(points_of, batches, people):
            points |= of_batch
        for variable, own_points in points.items():
            if variable is not None and metric.overall.pairs is None:  # Trials of one person are all in the pool.
                yield from many_rows(SweepRow, _sweep_columns(metric, variable, points.get(None, []), kept))
            yield from many_rows(SweepRow, _sweep_columns(metric, variable, own_points, kept))


def _at_steps(curve: Curve, steps: list[int]) -> Curve:
    """Return a curve with only these of its thresholds, given by their positions."""
    if len(steps) == curve.errors.shape[1]:
        return curve
    errors_squared = None if curve.errors_squared is None else curve.errors_squared[steps]
    return Curve(curve.counts, curve.errors[:, steps], errors_squared)


def with_further_thresholds(table: Sequence[_SweptRow], further: Iterable[_SweptRow]) -> list[_SweptRow]:
    """Return a table of the sweep with further rows, each in its place among those of the same rate or gap."""

    if not table:
        return []
    curve_of = attrgetter(*(column for column in table[0].key if column != "threshold"))
    further_by_curve = grouped(further, curve_of)
    rows = []
    for curve, points in grouped(table, curve_of).items():
        rows += sorted([*points, *further_by_curve.get(curve, [])], key=attrgetter("threshold"))
    return rows


def _points_by_variable(
    plan: Plan,
    metric: Metric,
    curves_of: Callable[[str | None], Mapping[str, Curve]],
    steps: list[int],
    variables: Sequence[str | None],
) -> dict[str | None, list[_Points]]:
    """Return the sweep of each variable's groups that have trials, at the thresholds whose positions are `steps`.

    For trials of pairs, that of the variable's pool comes first. The variable None has only the sweep of everyone.
    """
    curves: dict[_WhoseRate, Curve] = {}
    for variable in variables:
        with_trials = {}
        for label, curve in curves_of(variable).items():
            if len(curve.counts.subjects):
                with_trials[_WhoseRate(variable, None if variable is None else label)] = _at_steps(curve, steps)
        if with_trials and variable is not None and metric.overall.pairs is not None:
            pool = pooled_curve(list(with_trials.values()), metric.split(variable).pool)
            curves[_WhoseRate(variable, group=None)] = pool
        curves |= with_trials
    if not curves:
        return {}

    rates = curve_rates(plan, list(curves.values()))
    by_variable = defaultdict(list)
    for whose, points in zip(curves, _points_of([whose.group for whose in curves], rates), strict=True):
        by_variable[whose.variable].append(points)
    return by_variable


def _points_of(groups: Sequence[str | None], rates: CurveRates) -> list[_Points]:
    """Return the rates along each curve, given the group of each. None is a pool or everyone."""
    columns = rates.trials, rates.errors, rates.estimate, rates.lower, rates.upper
    return list(map(_Points, groups, *(column.tolist() for column in columns)))


def _sweep_columns(
    metric: Metric, variable: str | None, curves: Sequence[_Points], thresholds: Sequence[float]
) -> Iterator[dict[str, Any]]:
    """Yield the columns of each curve's rows by ascending threshold. `thresholds` are on the system's own scale."""
    steps = np.argsort(thresholds).tolist()  # On their own scale, distances are in the reverse order.
    for group, trials, errors, estimates, lower, upper in curves:
        for step in steps:
            yield {
                "system": metric.system,
                "variable": variable,
                "group": group,
                "metric": metric.name,
                "threshold": thresholds[step],
                "trials": trials,
                "errors": errors[step],
                "estimate": estimates[step],
                "lower": lower[step],
                "upper": upper[step],
            }


def sweep_differential_rows(
    plan: Plan, sweep: Sequence[SweepRow], rates: Sequence[RateRow], differentials: Sequence[DifferentialRow]
) -> Iterator[SweepDifferentialRow]:
    """Yield each differential's estimate at each threshold of the sweep, without an interval.

    The last three arguments are the result's tables of those names. A differential is skipped if a rate that it
    compares has no sweep, or if it is a ratio to a benchmark.
    """
    return many_rows(SweepDifferentialRow, _differential_columns(plan, sweep, rates, differentials))


def _differential_columns(
    plan: Plan, sweep: Sequence[SweepRow], rates: Sequence[RateRow], differentials: Sequence[DifferentialRow]
) -> Iterator[dict[str, Any]]:
    """Yield the columns of each of the `sweep_differential_rows`."""
    swept = {}
    for key, rows in grouped(sweep, attrgetter("system", "metric", "variable", "group")).items():
        estimates = np.array([row.estimate for row in rows], np.float64)
        swept[key] = _SweptRate(rows, estimates, [row.threshold for row in rows])
    compared_groups: dict[tuple[str, str, str | None], list[_WhoseRate]] = defaultdict(list)
    for rate in rates:
        if rate.group is not None and not rate.withheld:
            compared_groups[rate.system, rate.metric, rate.variable].append(_WhoseRate(rate.variable, rate.group))

    for gap in differentials:
        measure = MEASURES[gap.measure]
        compared = (
            compared_groups[gap.system, gap.metric, gap.variable]
            if measure.computed_from == "summary"
            else _two_rates(gap)
        )
        keys = [(gap.system, gap.metric, variable, group) for variable, group in compared]
        if not keys or not all(key in swept for key in keys):
            continue
        curves = [swept[key] for key in keys]
        # Each row's columns start as a copy of these, which is quicker than making a dictionary anew.
        of_gap = dict(zip(GAP_KEY, _key_of_gap(gap), strict=True), threshold=None, estimate=None, note=None)
        replaces_zeros = measure.computed_from == "summary" and summaries.summary_of(measure.key).replaces_zeros
        thresholds = curves[0].thresholds
        for step, estimate in enumerate(_estimates(plan, measure, curves).tolist()):
            columns = of_gap.copy()
            columns["threshold"] = thresholds[step]
            if math.isfinite(estimate):
                columns["estimate"] = estimate
            else:
                stand_in_is_largest = replaces_zeros and any(curve.rows[step].errors for curve in curves)
                columns["note"] = STAND_IN_IS_LARGEST if stand_in_is_largest else _UNDEFINED
            yield columns


def _two_rates(gap: DifferentialRow) -> list[_WhoseRate]:
    """Return the two rates that a differential compares, or none if one side is a constant, such as a benchmark."""
    group = _WhoseRate(gap.variable, gap.group)
    if gap.versus is not None:
        return [group, _WhoseRate(gap.variable, gap.versus)]
    if gap.measure == "ratio_to_overall":
        return [group, _WhoseRate(gap.variable, group=None)]
    if gap.measure == "ratio_to_all_trials":
        return [group, _WhoseRate(variable=None, group=None)]
    return []


def _estimates(plan: Plan, measure: MeasureEntry, curves: Sequence[_SweptRate]) -> Floats:
    """Return a measure's value at each threshold, given the sweep of each rate that it compares.

    A summary takes any number of curves. A difference is the first curve minus the second, and a ratio is the first
    over the second, or NaN where the second is 0.
    """
    if measure.computed_from == "summary":
        # What stands in for each group's rate where that is 0, if the summary needs its logarithm.
        trials = [curve.rows[0].trials for curve in curves]
        replacements = summaries.zero_replacements(trials, plan.analysis.zero_rule)
        rates = np.array([curve.estimates for curve in curves]).T
        return summaries.summary_of(measure.key).estimate(rates, replacements)
    first, second = curves
    is_difference = measure.in_metric_units
    if is_difference:
        return first.estimates - second.estimates
    return first.estimates / np.where(second.estimates > 0, second.estimates, np.nan)
