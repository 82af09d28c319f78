"""Each significant gap in a duration worked out again, adjusted for what its groups are unbalanced in.

This does for the mean, the median and the 95th percentile what `rechecks` does for rates. A *stratum* is the
transactions at one level of each *factor* that is held equal, such as the site. The two groups of a gap are given one
mix of strata by Mantel and Haenszel's weights (see `stats.reweighting`).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Bools, Ints
from evenmatch.analysis.explain.held_equal import FactorFinder, confounders_by_variable
from evenmatch.analysis.explain.rechecks import level_to_survive, unplanned_factors
from evenmatch.analysis.study import Durations, Measurements, Study
from evenmatch.plan.labels import MISSING
from evenmatch.plan.model import Plan
from evenmatch.plan.variables import crossed_name
from evenmatch.read.people.population import Grouping
from evenmatch.result.base import finite, grouped, joined
from evenmatch.result.model import Results
from evenmatch.result.rates import DifferentialRow, Remainder, RobustnessRow
from evenmatch.stats import mover
from evenmatch.stats.means import Means, Quantiles
from evenmatch.stats.reweighting import balancing_weights
from evenmatch.stats.standardised import LEAST_SUBJECTS, remainder
from evenmatch.stats.weighted_values import weighted_mean, weighted_quantiles

_GAP_REMAINS = ("still_there", "smaller")

_Summaries = dict[str, Means | Quantiles]
"""One group's adjusted figures, by what follows the colon in their metric's name. The mean has the empty text."""


class _Strata(NamedTuple):
    """The stratum of each transaction, and whether it takes part."""

    numbers: Ints
    is_used: Bools


def rows(study: Study, results: Results, measurements: Measurements) -> Iterator[RobustnessRow]:
    """Yield a row of the table `robustness` for each significant gap between two groups' durations, and adjustment."""
    plan = study.plan
    if "robustness" in plan.analysis.skip or not measurements.durations:
        return
    confounders = confounders_by_variable(plan, results, measurements.system)
    finder = FactorFinder(study, measurements)
    of_pairs = [row for row in results.differentials if row.system == measurements.system and row.versus]
    for name, durations in measurements.durations.items():
        significant = [row for row in of_pairs if row.significant and row.metric.partition(":")[0] == name]
        for variable, gaps in grouped(significant, lambda row: row.variable or "").items():
            grouping = study.population.groupings[variable]
            for by in dict.fromkeys(unplanned_factors(plan, confounders.get(variable, []), has_findings=True)):
                ways = _ways_to_stratify(finder, durations, by)
                checks = [list(_checks(plan, durations, grouping, strata, by, gaps)) for strata in ways]
                fewest_survive = min(checks, key=lambda some: sum(row.survives for row in some), default=[])
                if len(by) == 1 or any(row.estimate is not None for row in fewest_survive):
                    yield from fewest_survive


def _ways_to_stratify(finder: FactorFinder, durations: Durations, by: Sequence[str]) -> list[_Strata]:
    """Return the strata without blank circumstances and with them, as `rechecks` does. The log may lack a factor."""
    numbers = np.zeros(len(durations.subjects), np.intp)
    is_blank = np.zeros(len(numbers), bool)
    has_groups = np.ones(len(numbers), bool)
    for name in by:
        factor = finder.factor(name)
        if isinstance(factor, Grouping):
            codes = factor.codes[durations.subjects]
            lacks_value = (np.array(factor.labels) == MISSING)[codes]
        elif factor is not None and factor in durations.conditions:
            codes = durations.conditions[factor].codes[durations.is_timed] + 1
            lacks_value = codes == 0
        else:
            return []
        if lacks_value.all():
            return []
        numbers = np.unique(numbers * (int(codes.max()) + 1) + codes, return_inverse=True)[1]
        if name in finder.study.plan.variables:
            has_groups &= ~lacks_value
        else:
            is_blank |= lacks_value
    is_known = has_groups & ~is_blank
    if is_blank.any() and len(np.unique(numbers[is_known])) > 1:
        return [_Strata(numbers, is_known), _Strata(numbers, has_groups)]
    return [_Strata(numbers, has_groups)]


def _checks(
    plan: Plan,
    durations: Durations,
    grouping: Grouping,
    strata: _Strata,
    by: tuple[str, ...],
    gaps: Sequence[DifferentialRow],
) -> Iterator[RobustnessRow]:
    """Yield the check of each of one variable's significant gaps."""
    codes = grouping.codes[durations.subjects]
    for (group, versus), of_pair in grouped(gaps, lambda row: (row.group or "", row.versus or "")).items():
        sides = [np.flatnonzero(strata.is_used & (codes == grouping.labels.index(label))) for label in (group, versus)]
        summaries = _at_one_mix(durations, strata.numbers, sides)
        for same_metric in grouped(of_pair, lambda row: row.metric).values():
            yield from _rows_of_metric(plan, by, same_metric, summaries)


def _at_one_mix(durations: Durations, strata: Ints, sides: Sequence[Ints]) -> list[_Summaries]:
    """Return two groups' figures at one mix of strata, given their transactions, or none if too few people remain."""
    positions = np.concatenate(sides)
    side_numbers = np.repeat([0, 1], [len(side) for side in sides])
    weights = balancing_weights(side_numbers, [strata[positions]], np.ones(len(positions)), group_count=2)
    summaries: list[_Summaries] = []
    for number in range(2):
        is_kept = (side_numbers == number) & (weights > 0)
        seconds = durations.seconds[positions[is_kept]]
        subjects, people = np.unique(durations.subjects[positions[is_kept]], return_inverse=True)
        if len(subjects) < LEAST_SUBJECTS:
            return []
        mean = weighted_mean(seconds, people, weights[is_kept]).long_tailed()
        quantiles = weighted_quantiles(seconds, people, weights[is_kept], [0.5, 0.95])
        summaries.append({"": mean, "median": quantiles[0], "p95": quantiles[1]})
    return summaries


def _rows_of_metric(
    plan: Plan, by: tuple[str, ...], gaps: Sequence[DifferentialRow], summaries: Sequence[_Summaries]
) -> Iterator[RobustnessRow]:
    """Yield the checks of the difference and the ratio of two groups in one metric."""
    name = crossed_name(by)
    figures: dict[str, tuple[float, float, float]] = {}
    remains: Remainder = "cannot_tell"
    note: str | None = (
        f"The levels of {name} that the groups share have under {LEAST_SUBJECTS} people of some group, so the two "
        "cannot be told apart."
    )
    if summaries:
        first, second = (side[gaps[0].metric.partition(":")[2]] for side in summaries)
        alpha, level = plan.analysis.alpha, level_to_survive(plan, by)
        limits = mover.ratio(first, second, alpha).each()[0]
        figures["ratio"] = (float(first.value / second.value) if second.value else np.nan, *limits)
        figures["difference"] = (float(first.value - second.value), *mover.difference(first, second, alpha).each()[0])
        # A crude ratio has no estimate if it is over 0.
        crude = next((gap.estimate for gap in gaps if gap.measure == "ratio"), None)
        if crude is None:
            crude = np.inf if gaps[0].higher == gaps[0].group else 0.0
        remains = remainder(crude, limits)
        note = f"With transactions weighted so that both groups agree in “{name}”. A level that one lacks is left out."
        at_level = remainder(crude, mover.ratio(first, second, level).each()[0])
        if remains in _GAP_REMAINS and at_level not in _GAP_REMAINS:
            remains = "cannot_tell"
            note = joined(f"The interval only just excludes no gap. To survive, a gap needs p < {level:g}.", note)
    for gap in gaps:
        estimate, lower, upper = figures.get(gap.measure, (np.nan, np.nan, np.nan))
        yield RobustnessRow(
            system=gap.system,
            variable=gap.variable,
            metric=gap.metric,
            measure=gap.measure,
            group=gap.group,
            versus=gap.versus,
            finding="significant",
            check=f"adjusted:{name}",
            estimate=finite(estimate),
            lower=finite(lower),
            upper=finite(upper),
            survives=remains in _GAP_REMAINS,
            remainder=remains,
            note=note,
        )
