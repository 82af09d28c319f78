"""Checks that the groups are large enough for what the plan wants to detect (6.10.1, 6.10.3).

Each check takes the `Evidence`, a result with its test plan, and returns an `Assessment`: `met`, `declared` (on the
tester's word), or `unmet(problem, plan key to change)`, which is a *shortfall*.

- The *effect magnitude* of a metric is the smallest gap between groups that the plan says would matter. A comparison's
  *power* is its chance of finding a gap of that size.
- Before there are data, power comes from the result's table `forecast`, and afterwards from its table `detectable`.
- A *target* is the number of people that the plan wants in a group. The *budget* is the most people in all.
- A group is *withheld* if it is kept out of the comparisons, usually for having fewer people than the plan's
  `analysis.min_subjects`.
- The *study's metrics* are those that it set out to measure. A *breakdown* is one metric of one system by one variable.
"""

import math
from collections.abc import Collection
from itertools import product

from evenmatch.conformance import planned
from evenmatch.conformance.assessment import (
    NO_HEAD_COUNT,
    NO_METRICS,
    RUN_AGAIN_KEY,
    Assessment,
    declared,
    met,
    unmet,
    worst,
)
from evenmatch.conformance.checks.common import breakdown_shortfall, missing_metric_shortfalls
from evenmatch.conformance.checks.measures import standard_interval_given
from evenmatch.conformance.checks.planning import planned_in_time
from evenmatch.conformance.evidence import Breakdown, Evidence, breakdown_of
from evenmatch.conformance.wording import count_of, metric_name, quoted_series, series
from evenmatch.result.base import grouped
from evenmatch.result.power import DetectableRow

_PEOPLE_FOR_A_RATIO = 100
"""The fewest people that the standard advises for each group in a ratio."""
_POWER_ROUNDING = 0.005
"""A power that rounds to the planned percentage counts as reaching it."""
_MOST_POWER_CLAIMED = 0.99
"""A higher power is reported as this much "or more", so that rounding never claims 100%."""
_BUDGET_TOLERANCE = 0.1
"""The relative tolerance between the effect that the plan says its budget detects and the forecast of that effect.

It applies to the distance from "no gap": to a ratio less 1, or to a difference.
"""

# ---- Numbers of people


def enough_for_ratios(evidence: Evidence) -> Assessment:
    """Check that every group in a ratio has, or is planned to have, the number of people that the standard advises."""
    plan = evidence.plan
    if evidence.before_data:
        targets = {variable: planned.smallest_target(plan, variable) for variable in plan.variable_names}
        if not any(targets.values()):
            return unmet("The plan has no target sizes.", "sample_size.subjects_per_group")
        too_small = {
            variable: size for variable, size in targets.items() if size is not None and size < _PEOPLE_FOR_A_RATIO
        }
    elif evidence.anonymous:
        return NO_HEAD_COUNT
    else:
        too_small = _groups_too_small_for_ratios(evidence)

    shortfalls = [
        unmet(f"{variable!r} has a group of only {size:,}.", planned.variable_key(plan, variable))
        for variable, size in too_small.items()
    ]
    has = "is to have" if evidence.before_data else "has"
    return worst(shortfalls, if_none=met(f"Every group in a ratio {has} {_PEOPLE_FOR_A_RATIO} people or more."))


def _groups_too_small_for_ratios(evidence: Evidence) -> dict[str, int]:
    """Return the size of the smallest group in the study's ratios, for each variable where that is too small."""
    smallest: dict[str, int] = {}
    for breakdown in dict.fromkeys(breakdown_of(row) for row in evidence.planned_differentials("ratio")):
        size = min((value.subjects or 0 for value in evidence.compared_values(breakdown).values()), default=0)
        if size < smallest.get(breakdown.variable, _PEOPLE_FOR_A_RATIO):
            smallest[breakdown.variable] = size
    return smallest


def targets_reached(evidence: Evidence) -> Assessment:
    """Check that every group has its target number of people. A census, of everyone who uses the system, needs none."""
    plan = evidence.plan
    if plan.population == "census":
        return declared("Everyone took part.")
    if evidence.anonymous:
        return NO_HEAD_COUNT
    without_target = [variable for variable in plan.variable_names if planned.smallest_target(plan, variable) is None]
    if without_target:
        problem = f"There is no target to hold {quoted_series(without_target)} against."
        return unmet(problem, "sample_size.subjects_per_group")
    shortfalls = []
    for variable, groups in evidence.short_groups.items():
        sizes = series(f"{group.label!r} ({group.people:,} of {group.target:,})" for group in groups)
        shortfalls.append(unmet(f"{variable!r} is short in {sizes}.", planned.target_key(plan, variable)))
    return worst(shortfalls, if_none=met("Every group reached its target."))


def cell_sizes_known(evidence: Evidence) -> Assessment:
    """Check that each intersection of variables has its detectable effect, and say how many people its cells have.

    A cell is one combination of groups, such as women over 50.
    """
    intersections = evidence.plan.intersections
    names = {intersection.name for intersection in intersections}
    with_effect = {breakdown_of(row) for row in evidence.results.detectable}
    lacking = [
        breakdown
        for breakdown in evidence.breakdowns()
        if breakdown.variable in names and breakdown not in with_effect and len(evidence.compared_values(breakdown)) > 1
    ]
    if lacking:
        return breakdown_shortfall("There is no detectable effect", lacking, RUN_AGAIN_KEY)

    sentences = []
    for intersection in intersections:
        sizes = evidence.group_sizes[intersection.name]
        possible_cells = math.prod(len(evidence.group_sizes[part]) for part in intersection.of)
        sentences.append(
            f"{intersection.name!r} has people in {len(sizes):,} of {count_of(possible_cells, 'cell')}, "
            f"with {min(sizes.values(), default=0):,} in the smallest."
        )
    return met(*sentences)


# ---- What the sizes are designed around


def effect_and_expectation_stated(evidence: Evidence) -> Assessment:
    """Check that the plan has an effect magnitude and an expected value for each of the study's metrics."""
    if not evidence.metrics:
        return NO_METRICS
    shortfalls = missing_metric_shortfalls(evidence, plan_section="effect")
    shortfalls += missing_metric_shortfalls(evidence, plan_section="expected")
    both_stated = met(f"The plan has an effect magnitude and an expected value for {series(evidence.metrics)}.")
    return worst(shortfalls, if_none=both_stated)


def effect_and_expectation_chosen_early(evidence: Evidence) -> Assessment:
    """Check that the effect magnitudes and expected values date from before the trials, and have not changed since."""
    assessments = [effect_and_expectation_stated(evidence), planned_in_time(evidence)]
    # A plan may still change freely if no trial is known to have been made.
    has_started = not evidence.before_data or evidence.results.provenance.first_trial or evidence.plan.data.started
    if has_started:
        for row in evidence.results.departures:
            plan_section = row.field.partition(".")[0]
            if row.source == "plan" and plan_section in ("effect", "expected"):
                shortfall = unmet(
                    f"{row.field} has changed since the plan was registered.", row.field, key_is_in_text=True
                )
                assessments.append(shortfall.as_deviation() if row.reason else shortfall)
    return worst(assessments)


def targets_suffice(evidence: Evidence) -> Assessment:
    """Check that each target size reaches the size that the plan's own figures call for."""
    plan = evidence.plan
    if plan.population == "census":
        return declared("The plan says that everyone takes part, so no sample can be too small.")
    if not evidence.metrics:
        return NO_METRICS
    forecasts = {(row.variable, row.metric): row for row in evidence.results.forecast}
    shortfalls = []
    for variable, metric in product(plan.variable_names, evidence.metrics):
        forecast = forecasts.get((variable, metric))
        # A forecast's `subjects` is the target size of the smallest group.
        if forecast is None or forecast.subjects is None or forecast.required_subjects is None:
            plan_key = planned.key_lacking_for_forecast(plan, variable, metric)
            problem = f"The size for {metric} cannot be worked out without a usable {plan_key}."
            shortfalls.append(unmet(problem, plan_key, key_is_in_text=True))
        elif forecast.subjects < forecast.required_subjects:
            problem = (
                f"{metric_name(metric)} by {variable!r} needs {forecast.required_subjects:,} people a group, "
                f"and the target is {forecast.subjects:,}."
            )
            shortfalls.append(unmet(problem, planned.target_key(plan, variable)))
    most_needed = max((forecast.required_subjects or 0 for forecast in forecasts.values()), default=0)
    sufficient = met(f"Every target reaches the size that it needs, which is {most_needed:,} people a group at most.")
    return worst(shortfalls, if_none=sufficient)


# ---- Budgets


def _budget_effect(evidence: Evidence, metric: str) -> float | None:
    """Return the smallest effect in a metric that the budget can detect in every variable, or None if that is unknown.

    It is the largest of the variables' detectable effects: a ratio or, for a score, a difference.
    """
    by_variable = {row.variable: row.budget_effect for row in evidence.results.forecast if row.metric == metric}
    effects = [by_variable.get(variable) for variable in evidence.plan.variable_names]
    if None in effects:
        return None
    return max((effect for effect in effects if effect), default=None)


def budget_effect_known(evidence: Evidence) -> Assessment:
    """Check that the plan says enough to work out what effect its budget can detect in each metric."""
    plan = evidence.plan
    assessments = []
    for metric in evidence.metrics:
        effect = _budget_effect(evidence, metric)
        if effect is None:
            plan_key = planned.key_lacking_for_forecast(plan, plan.variable_names[0], metric, from_budget=True)
            assessments.append(unmet(f"What the budget detects of {metric} cannot be worked out.", plan_key))
        else:
            measure = "difference" if planned.is_score(metric) else "ratio"
            assessments.append(met(f"The budget detects a {measure} of {effect:.3g} in {metric}."))
    return worst(assessments, if_none=NO_METRICS)


def budget_effect_stated(evidence: Evidence) -> Assessment:
    """Check that the plan states the effect that its budget can detect, within `_BUDGET_TOLERANCE` of the forecast."""
    if not evidence.metrics:
        return NO_METRICS
    stated_effects = evidence.plan.sample_size.detectable_effect
    shortfalls = []
    for metric in evidence.metrics:
        plan_key = f"sample_size.detectable_effect.{metric}"
        effect = _budget_effect(evidence, metric)
        if effect is None:
            shortfalls.append(unmet(f"There is no figure for {metric} to hold a statement against.", plan_key))
            continue
        no_gap = 0 if planned.is_score(metric) else 1  # Scores have differences, and other metrics have ratios.
        stated_gap = stated_effects.get(metric, no_gap) - no_gap
        if not math.isclose(stated_gap, effect - no_gap, rel_tol=_BUDGET_TOLERANCE):
            says = f"says {stated_effects[metric]:g}" if metric in stated_effects else "states nothing"
            shortfalls.append(unmet(f"The budget detects {effect:.3g} in {metric}, and the plan {says}.", plan_key))
    return worst(shortfalls, if_none=met("The plan's detectable effects agree with its budget."))


# ---- Power


def groups_adequate(evidence: Evidence) -> Assessment:
    """Check that all the groups, withheld or not, are large enough to show the plan's effect with its power.

    Before there are data, the target sizes are checked in their place.
    """
    if evidence.before_data:
        return targets_suffice(evidence)
    return _assess_power(evidence, evidence.metrics, include_withheld=True)


def small_groups_withheld(evidence: Evidence) -> Assessment:
    """Check that no group below `min_subjects` was compared, and that those that were have the planned power."""
    too_small = [breakdown for breakdown in evidence.compared_groups if _has_small_group(evidence, breakdown)]
    if too_small:
        minimum_size = breakdown_shortfall("A group below `min_subjects` was compared", too_small, RUN_AGAIN_KEY)
    else:
        minimum_size = met("Groups below `min_subjects` enter no differential.")
    power = _assess_power(evidence, evidence.metrics, include_withheld=False, plan_key="analysis.min_subjects")
    return worst([minimum_size, power])


def _has_small_group(evidence: Evidence, breakdown: Breakdown) -> bool:
    """Return whether a breakdown's differentials name a group with fewer people than the plan's `min_subjects`."""
    values = evidence.values.get(breakdown, {})
    sizes = [values[label].subjects or 0 for label in evidence.compared_groups[breakdown] if label in values]
    return any(size < evidence.plan.analysis.min_subjects for size in sizes)


def sized_for_geomean(evidence: Evidence) -> Assessment:
    """Check that max over geomean rests on groups of adequate size or, as 6.5.2 allows, has a bootstrapped variance."""
    metrics = {row.metric for row in evidence.planned_differentials("max_over_geomean")}
    power = _assess_power(evidence, metrics or evidence.metrics, include_withheld=False)
    check_bootstrap = standard_interval_given("max_over_geomean")  # The standard's interval of it is a bootstrap.
    if power.falls_short and not check_bootstrap(evidence).falls_short:
        return met("The groups are not shown to be of adequate size, so the variance is bootstrapped in its place.")
    return power


def _assess_power(
    evidence: Evidence, metrics: Collection[str], *, include_withheld: bool, plan_key: str | None = None
) -> Assessment:
    """Assess whether every comparison of these metrics has the planned power.

    It is also unmet if any of the study's metrics has no effect magnitude, or if a comparison's power is not known. A
    census, of everyone who uses the system, needs no power.

    Args:
        include_withheld: Whether a group that was too small to be compared counts as a shortfall, or is passed over.
        plan_key: The plan key that a shortfall names as its remedy. The default is the key of the variable concerned.
    """
    plan = evidence.plan
    if plan.population == "census":
        return declared("The plan says that everyone took part, so no sample can be too small.")
    if evidence.anonymous:
        return NO_HEAD_COUNT
    if not metrics:
        return NO_METRICS
    effects_lacking = missing_metric_shortfalls(evidence, plan_section="effect")
    if effects_lacking:
        return worst(effects_lacking).reworded("Without an effect magnitude, no size can be called adequate.")

    comparisons = [
        row
        for row in evidence.results.detectable
        if row.metric in metrics
        and (include_withheld or not row.withheld)
        and row.group not in evidence.untested_groups(row.variable)
    ]
    shortfalls = []
    least_power = plan.analysis.power - _POWER_ROUNDING
    weak = [row for row in comparisons if row.withheld or (row.power or 0) < least_power]
    for (variable, _), rows in grouped(weak, lambda row: (row.variable, row.metric)).items():
        shortfalls.append(_lack_of_power(rows, plan_key or planned.variable_key(plan, variable)))

    with_known_power = {breakdown_of(row) for row in comparisons}
    for breakdown in evidence.breakdowns(*metrics):
        if breakdown not in with_known_power and (include_withheld or len(evidence.compared_values(breakdown)) > 1):
            problem = f"The power for {breakdown.metric} by {breakdown.variable!r} is not known."
            shortfalls.append(unmet(problem, plan_key or planned.variable_key(plan, breakdown.variable)))

    if shortfalls:
        return worst(shortfalls)
    if not comparisons:
        return met("No groups were compared.")
    names = series(sorted(metric_name(metric) for metric in metrics))
    power = min(_lowest_power(comparisons), _MOST_POWER_CLAIMED)
    return met(f"Every comparison of {names} has a power of {power:.0%} or more.")


def _lack_of_power(rows: list[DetectableRow], plan_key: str) -> Assessment:
    """Return the shortfall for some comparisons that lack power, all of which are of one variable and one metric."""
    problem = (
        f"{metric_name(rows[0].metric)} by {rows[0].variable!r} is short of people in "
        f"{count_of(len(rows), 'comparison')}, with power as low as {_lowest_power(rows):.0%}."
    )
    shortfall = unmet(problem, plan_key)
    # `contradicted` holds the plan's expected value if that lies outside the interval of the observed one.
    if any(row.contradicted is not None for row in rows):
        return shortfall.followed_by("That is at the observed value, since the data contradict the expected one.")
    return shortfall


def _lowest_power(rows: list[DetectableRow]) -> float:
    """Return the lowest power of these comparisons. One whose power is unknown counts as having none."""
    return min(row.power or 0 for row in rows)
