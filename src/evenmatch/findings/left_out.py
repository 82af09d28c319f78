"""The groups that enter no comparison: why they do not, and whether one of them stands out all the same.

A group is *withheld* from the comparisons if it has too few people, if one person is in all its trials, or if it is the
people with no value for the variable. No test is made of it. But a reader should still hear of a withheld group whose
rate is far above everyone else's, and such a group is called an *outlier* here.

A variable's *pool* is all its groups together. A *public edition* is a copy of a result for publication, from which the
figures of some groups are *suppressed*. `candidates` is the number of withheld groups that could have stood out, and
the tests allow for it by Bonferroni's rule.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evenmatch.catalogue.reasons import Reason
from evenmatch.findings.index import ResultIndex, SystemMetric
from evenmatch.findings.metric_kinds import is_rate
from evenmatch.plan.labels import MISSING
from evenmatch.result.base import grouped
from evenmatch.result.values import Value
from evenmatch.stats.screening import binomial_surprise, design_effect_at, pooled_correlation, widened_lower_limit

NOTABLE_RATIO = 1.25
"""The least ratio to everyone else at which a withheld group is pointed out."""
_FAR_RATIO = 2
"""From this ratio on, a withheld group may be pointed out even though its own interval is too wide to show a gap."""


class ErrorTotals(NamedTuple):
    """The errors and trials of one or more groups."""

    errors: int
    trials: int


def error_totals(values: Iterable[Value]) -> ErrorTotals:
    """Add up the errors and the trials of several groups. A missing count adds nothing."""
    errors = trials = 0
    for value in values:
        errors += value.errors or 0
        trials += value.trials or 0
    return ErrorTotals(errors, trials)


def has_suppressed_groups(index: ResultIndex, system_metric: SystemMetric, variable: str) -> bool:
    """Return whether this is a public edition that lacks the rate of some group of the variable."""
    if not index.public or system_metric not in index.rates:
        return False
    pool = index.overall(system_metric, variable)
    groups = index.groups(system_metric, variable)
    if pool is None:
        # The pool is not published. A total that includes suppressed groups has the reason "suppressed".
        everyone = index.overall(system_metric)
        return not groups or everyone is None or everyone.reason == "suppressed"
    # A pool holds the trials of all its groups, so any trials beyond those published belong to suppressed groups.
    return pool.reason == "suppressed" or (pool.trials or 0) > error_totals(groups.values()).trials


def why_not_compared(groups: Mapping[str, Value]) -> list[Reason]:
    """Return the most telling reasons why a variable with these groups has no two of them to compare."""
    reasons = list(dict.fromkeys(value.reason for value in groups.values() if value.withheld and value.reason))
    about_people: list[Reason] = [reason for reason in reasons if reason in ("too_few_subjects", "dominant_subject")]
    if about_people:
        return about_people
    if "no_trials" in reasons:
        return ["no_trials"]
    if reasons and all(value.withheld for value in groups.values()):
        return ["missing_value"]
    return ["too_few_groups"]


@dataclass(frozen=True)
class Outlier:
    """A group that enters no comparison, and whose figure is far above everyone else's. It is a lead, not a finding."""

    system_metric: SystemMetric
    variable: str
    group: str
    value: Value
    others: float
    """The figure that it is set against: the rate of the rest of the variable's pool, or everyone's duration."""


def find_outliers(index: ResultIndex, system_metric: SystemMetric, variable: str) -> list[Outlier]:
    """Return the withheld groups of a variable that stand out in a rate or a duration."""
    groups = index.groups(system_metric, variable)
    withheld = {group: value for group, value in groups.items() if value.withheld and value.estimate}
    if not withheld:
        return []
    # Any withheld group of any variable could have stood out, and the tests allow for that.
    candidates = max(len(withheld), _count_withheld_groups(index, system_metric))
    if is_rate(system_metric.metric):
        return _rate_outliers(index, system_metric, variable, withheld, candidates)
    return _duration_outliers(index, system_metric, variable, withheld, candidates)


def _count_withheld_groups(index: ResultIndex, system_metric: SystemMetric) -> int:
    """Return the number of withheld groups that have trials, over all variables."""
    count = 0
    for variable in index.variables(system_metric):
        groups = index.groups(system_metric, variable)
        count += sum(1 for value in groups.values() if value.withheld and value.trials)
    return count


def _rate_outliers(
    index: ResultIndex, system_metric: SystemMetric, variable: str, withheld: Mapping[str, Value], candidates: int
) -> list[Outlier]:
    """Return the withheld groups whose rate stands out from that of the rest of the pool.

    Such a group has at least two errors, at least `NOTABLE_RATIO` times the rate of the rest, and one of these:

    - Its lower limit, widened for the number of `candidates`, is above the rate of the rest.
    - It has at least `_FAR_RATIO` times that rate, and the binomial chance of so many errors is below
      `alpha / candidates`. That chance is Chernoff's bound, on the trials divided by the expected design effect.
    """
    alpha = index.analysis.alpha
    pool = _pool_totals(index, system_metric, variable)
    design_effects = _expected_design_effects(index, system_metric, variable)
    outliers = []
    for group, value in withheld.items():
        errors, trials = error_totals([value])
        other_trials = pool.trials - trials
        # A single error can happen to anyone.
        if other_trials <= 0 or errors == 1:
            continue
        rate = value.estimate or 0
        other_rate = (pool.errors - errors) / other_trials
        if rate < NOTABLE_RATIO * other_rate:
            continue
        # The interval of a few people is too wide to show anything, which is why their trials are tested too.
        # `surprise` is minus the log of the chance. If nobody else had an error, the rest are given half an error.
        surprise = binomial_surprise(errors, trials, max(other_rate, 0.5 / other_trials))
        is_surprising = surprise > design_effects[group] * math.log(candidates / alpha)
        is_far_above = rate >= _FAR_RATIO * other_rate and is_surprising
        if is_far_above or widened_lower_limit(value.estimate, value.lower, alpha, candidates) > other_rate:
            outliers.append(Outlier(system_metric, variable, group, value, other_rate))
    return outliers


def _pool_totals(index: ResultIndex, system_metric: SystemMetric, variable: str) -> ErrorTotals:
    """Return the errors and trials of all of a variable's groups, including any that a public edition suppresses.

    If the edition has no row for the pool, both are 0, and no group can then stand out.
    """
    if not has_suppressed_groups(index, system_metric, variable):
        return error_totals(index.groups(system_metric, variable).values())
    pool = index.overall(system_metric, variable)
    return ErrorTotals(0, 0) if pool is None else error_totals([pool])


def _expected_design_effects(index: ResultIndex, system_metric: SystemMetric, variable: str) -> dict[str | None, float]:
    """Return each group's design effect, if one person's errors are as correlated as in the groups that are compared.

    It is Kish's `1 + (m - 1) rho`, for m trials a person and the correlation rho that those groups show.
    """
    rows = [row for row in index.rates.get(system_metric, []) if row.variable == variable and row.group]
    compared = [row for row in rows if not row.withheld]
    correlation = pooled_correlation(
        trials=[row.trials or 0 for row in compared],
        design_effects=[row.design_effect or 1 for row in compared],
        trials_per_subject=[row.trials_per_subject or 1 for row in compared],
    )
    return {row.group: design_effect_at(row.trials_per_subject or 1, correlation) for row in rows}


def _duration_outliers(
    index: ResultIndex, system_metric: SystemMetric, variable: str, withheld: Mapping[str, Value], candidates: int
) -> list[Outlier]:
    """Return the withheld groups whose duration stands out from everyone's.

    Such a group has several transactions, and at least `NOTABLE_RATIO` times everyone's duration. It also has either
    `_FAR_RATIO` times that, or a lower limit above it after widening for the number of `candidates`.
    """
    everyone = index.overall(system_metric)
    if everyone is None or everyone.estimate is None:
        return []
    outliers = []
    for group, value in withheld.items():
        duration = value.estimate or 0
        # A single slow transaction can happen to anyone.
        if value.trials == 1 or duration < NOTABLE_RATIO * everyone.estimate:
            continue
        if (
            duration >= _FAR_RATIO * everyone.estimate
            or widened_lower_limit(value.estimate, value.lower, index.analysis.alpha, candidates) > everyone.estimate
        ):
            outliers.append(Outlier(system_metric, variable, group, value, everyone.estimate))
    return outliers


def distinct_outliers(outliers: Sequence[Outlier]) -> list[Outlier]:
    """Return the outliers from the widest gap down, with the same people listed only once.

    The same few people may be a withheld group of several variables. Two outliers in one metric are taken to be the
    same people if they have the same size and estimate, and both or neither are the people without a value.
    """

    def same_people(outlier: Outlier) -> tuple[object, ...]:
        return outlier.system_metric, outlier.group == MISSING, outlier.value.subjects, outlier.value.estimate

    distinct = [alike[0] for alike in grouped(outliers, same_people).values()]
    # The smaller the others' figure over the group's own, the wider the gap.
    return sorted(distinct, key=lambda outlier: outlier.others / (outlier.value.estimate or 1))
