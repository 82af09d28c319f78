"""About how many more people would settle each inconclusive verdict. Only result rows are read.

A verdict is inconclusive where a row's interval straddles its limit. For each such row this module builds a
*projection*, which gives the interval to expect with more people in each group. `stats.power.settle` then searches for
the number at which that interval clears the limit.

A projection is a function `project(more, alpha)`, where `more` is the number of people added to each group. A
`GrowingGroup` is an observed group whose `grown(more)` is its estimate with those people added.

`ObservedGroups` holds one system's metric in the groups of one variable. There the label `POOL` is all the groups
together, and `rates` is empty for a mean or quantile. A *withheld* group was left out of comparisons.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar, cast

from evenmatch.analysis.power.groups import POOL, FamilyKey, ObservedGroups, ObservedRate
from evenmatch.catalogue.measures import MEASURES
from evenmatch.plan.model import Plan
from evenmatch.result.base import joined
from evenmatch.result.model import Results
from evenmatch.result.rates import DifferentialRow
from evenmatch.result.refusals import Refusals
from evenmatch.result.verdicts import CriterionRow
from evenmatch.stats import scalar_mover as mover
from evenmatch.stats.estimate import Interval, interval
from evenmatch.stats.power.settle import (
    MOST_GROWTH,
    GrowingGroup,
    IntervalProjection,
    more_subjects,
    shrinking_interval,
)
from evenmatch.stats.scalar_rates import Rate
from evenmatch.stats.summaries import summary_of

_USELESS_WIDTH = 0.5
"""A rate whose interval is wider than this says next to nothing."""
_UNEVEN = "A few people have too many of the trials to say how many more would settle this. Spread them more evenly."

_JudgedRow = TypeVar("_JudgedRow", DifferentialRow, CriterionRow)


def add_more_subjects(plan: Plan, results: Results, observed: Mapping[FamilyKey, ObservedGroups]) -> None:
    """Fill `more_subjects` in each differential and criterion whose interval straddles its limit."""
    refusals = Refusals(results)
    for index, differential in enumerate(results.differentials):
        # `operational` is the verdict against the smallest gap that the plan says matters.
        if differential.operational == "inconclusive" and differential.reason != "unscored":
            limit = plan.effect_limit(differential.metric, differential.measure)
            if limit:
                results.differentials[index] = _with_more_subjects(plan, observed, differential, limit)
    for index, criterion in enumerate(results.criteria):
        # A criterion with a `rule` was decided by a rule on how it must be measured, and not by its interval.
        if criterion.verdict == "inconclusive" and criterion.rule is None and _more_people_can_settle(criterion):
            guard = refusals.guard(criterion.system) if criterion.metric == "fnmr" else None
            results.criteria[index] = _criterion_with_more_subjects(plan, observed, criterion, guard)


def _more_people_can_settle(row: CriterionRow) -> bool:
    """Return whether more people could settle a verdict, and their number can be worked out.

    They do not make up for refusals, a missing log or another threshold. Rates by level have no projection.
    """
    return row.by is None and row.reason not in ("unscored", "refused", "not_measured", "other_threshold")


def _criterion_with_more_subjects(
    plan: Plan, observed: Mapping[FamilyKey, ObservedGroups], row: CriterionRow, guard: str | None
) -> CriterionRow:
    """Return a criterion's row with `more_subjects`.

    `guard` names any rate that must pass too: FNMR with the comparisons that gave no score counted as non-matches.
    """
    settled = _with_more_subjects(plan, observed, row, row.limit)
    if guard is None or settled.more_subjects is None or row.point_verdict == "fail":
        return settled
    for_guard = _with_more_subjects(plan, observed, row.model_copy(update={"metric": guard}), row.limit).more_subjects
    more = None if for_guard is None else max(settled.more_subjects, for_guard)
    return settled.model_copy(update={"more_subjects": more})


def _with_more_subjects(
    plan: Plan, observed: Mapping[FamilyKey, ObservedGroups], row: _JudgedRow, limit: float
) -> _JudgedRow:
    """Return the row with `more_subjects`, or with a note on why there is no such number.

    The number is never less than it takes to bring the smallest group up to `analysis.min_subjects`. A row whose
    interval cannot be projected comes back unchanged.
    """
    groups = observed.get(FamilyKey(row.system, row.variable, row.metric))
    # A ratio over a rate of 0 has no estimate, but can still be projected if its lower limit is above 0.
    if groups is None or (row.estimate is None and not row.lower):
        return row
    labels: list[str | None] = [label for label in (row.group, row.versus) if label is not None]
    if not labels:
        labels = _compared_labels(groups)
    if not labels or not all(groups.subjects.get(label) for label in labels):
        return row

    if groups.rates:
        project = _projection_of_rates(plan, groups, row, labels)
    else:
        project = _projection_by_shrinking(plan, groups, row, labels)
    if project is None:
        return row
    # A ratio to the pool depends on all the groups, and not only on the one that its row names.
    involved = _compared_labels(groups) if row.measure == "ratio_to_overall" else labels
    if groups.rates and any(_rests_on_few_people(plan, groups, groups.rates[label]) for label in involved):
        return row.model_copy(update={"note": joined(row.note, _UNEVEN)})

    smallest = min(groups.subjects[label] for label in labels)
    allowed = MEASURES[row.measure].allowed_range(limit)
    more = more_subjects(project, smallest, allowed, plan.analysis.alpha, plan.analysis.power)
    if more is None:
        note = f"This is so near the limit that {MOST_GROWTH:,} times the people would not settle it."
        return row.model_copy(update={"note": joined(row.note, note)})
    return row.model_copy(update={"more_subjects": max(more, plan.analysis.min_subjects - smallest)})


def _compared_labels(groups: ObservedGroups) -> list[str | None]:
    """Return the groups behind a row that names none, such as a Gini: those that are not withheld.

    If the row is about everyone, and there are no groups, return `[POOL]`.
    """
    if len(groups.subjects) == 1:
        return [POOL]
    return [label for label, rate in groups.rates.items() if label is not POOL and not rate.withheld]


def _rests_on_few_people(plan: Plan, groups: ObservedGroups, rate: ObservedRate) -> bool:
    """Return whether a few people have so many of a group's trials that its interval cannot be projected."""
    if rate.smaller_equivalent(groups.subject_share, plan.analysis.alpha) is not None:
        return True
    return rate.has_uneven_trials and rate.interval_width > _USELESS_WIDTH


def _projection_by_shrinking(
    plan: Plan, groups: ObservedGroups, row: _JudgedRow, labels: Sequence[str | None]
) -> IntervalProjection | None:
    """Return a projection that narrows the row's own interval with the square root of the number of people.

    A ratio is narrowed on the log scale. Return None if the row lacks its estimate or one of its limits.
    """
    if row.estimate is None or row.lower is None or row.upper is None:
        return None
    sizes = [groups.subjects[label] for label in labels]
    on_log_scale = row.measure in ("ratio", "ratio_to_all_trials") and row.lower > 0
    return shrinking_interval(row.estimate, Interval(row.lower, row.upper), sizes, plan.analysis.alpha, on_log_scale)


def _projection_of_rates(
    plan: Plan, groups: ObservedGroups, row: _JudgedRow, labels: Sequence[str | None]
) -> IntervalProjection | None:
    """Return the projection that works out the row's measure again from grown groups. None if that cannot be done.

    The measure's `computed_from` is "pair" if it compares two groups, and "summary" if it sums up all of them.
    """
    rates = [groups.rates[label] for label in labels]
    if any(rate.design_effect is None for rate in rates):  # No trials, or one person is in all of them.
        return None
    growing = [rate.as_growing(groups.subject_share) for rate in rates]
    entry = MEASURES[row.measure]
    if entry.computed_from == "pair" and len(growing) == 2:
        compare = mover.difference if entry.effect == "difference" else mover.ratio
        return _projection_of_pair(growing[0], growing[1], compare)
    if entry.computed_from == "summary" and len(growing) > 1:
        return _projection_of_summary(growing, row.measure)
    trials_are_of_pairs = bool(rates[0].per_pair)
    if row.measure == "ratio_to_all_trials" and trials_are_of_pairs:
        # The pairs across groups are taken to grow as the group's own do.
        return _projection_by_shrinking(plan, groups, row, labels)
    if row.measure in ("ratio_to_overall", "ratio_to_all_trials"):
        return _projection_against_pool(groups, rates[0])
    if row.measure == "rate":
        return _projection_over_constant(growing[0], constant=1.0)
    if row.measure == "ratio_to_benchmark":
        benchmarks = {benchmark.metric: benchmark.value for benchmark in plan.benchmarks}
        return _projection_over_constant(growing[0], benchmarks[row.metric])
    return None


def _projection_of_pair(
    first: GrowingGroup, second: GrowingGroup, compare: Callable[..., Interval]
) -> IntervalProjection:
    """Return the projection of two groups' difference or ratio, whose interval `compare` gives."""

    def project(more: float, alpha: float) -> Interval:
        return compare(first.grown(more), second.grown(more), alpha)

    return project


def _projection_of_summary(groups: Sequence[GrowingGroup], measure: str) -> IntervalProjection:
    """Return the projection of a summary measure of several groups' rates."""

    def project(more: float, alpha: float) -> Interval:
        return summary_of(measure).limits([cast(Rate, group.grown(more)) for group in groups], alpha)

    return project


def _projection_over_constant(group: GrowingGroup, constant: float) -> IntervalProjection:
    """Return the projection of a group's rate over a constant."""

    def project(more: float, alpha: float) -> Interval:
        lower, upper = interval(group.grown(more), alpha)
        return Interval(lower / constant, upper / constant)

    return project


def _projection_against_pool(groups: ObservedGroups, rate: ObservedRate) -> IntervalProjection | None:
    """Return the projection of a group's rate over the pool's.

    The rest of the pool is taken as several groups of its average size, each of which grows. One large group would not
    do for non-mated trials, since it would gain pairs across groups too. Return None if the rest has no trials, or
    fewer than two people to a group.
    """
    pool = groups.rates[POOL]
    other_group_count = max(1, len(_compared_labels(groups)) - 1)
    average_other = replace(
        pool,
        subjects=(pool.subjects - rate.subjects) / other_group_count,
        trials=(pool.trials - rate.trials) / other_group_count,
        errors=(pool.errors - rate.errors) / other_group_count,
    )
    if not average_other.trials or average_other.subjects < 2:
        return None
    growing_group = rate.as_growing(groups.subject_share)
    growing_other = average_other.as_growing(groups.subject_share)

    def project(more: float, alpha: float) -> Interval:
        group = cast(Rate, growing_group.grown(more))
        rest = cast(Rate, growing_other.grown(more, copies=other_group_count))
        return mover.ratio_to_pool(group, rest, group.trials / (group.trials + rest.trials), alpha)

    return project
