"""About how many more people would settle each inconclusive verdict. Only result rows are read.

A verdict is inconclusive where a row's interval straddles its limit. For such rows this module builds *projections*,
which give the intervals to expect with more people in each group. `stats.power.settle` then searches for the numbers at
which those intervals clear their limits. Rows that have the same formula share a projection, and all share one search.

A projection is a function `project(more, alpha)` of arrays with an item for each row, where `more` is the number of
people added to each group. A `GrowingGroup` is an observed group whose `grown(more)` is its rate with those added.

`ObservedGroups` holds one system's metric in the groups of one variable. There the label `POOL` is all the groups
together, and `rates` is empty for a mean or quantile. A *withheld* group was left out of comparisons.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.analysis.power.groups import POOL, FamilyKey, ObservedGroups, ObservedRate
from evenmatch.catalogue.measures import MEASURES
from evenmatch.plan.model import Plan
from evenmatch.result.base import joined
from evenmatch.result.model import Results
from evenmatch.result.rates import DifferentialRow
from evenmatch.result.refusals import Refusals
from evenmatch.result.verdicts import CriterionRow
from evenmatch.stats import mover
from evenmatch.stats.estimate import Intervals, intervals
from evenmatch.stats.power.settle import (
    MOST_GROWTH,
    GrowingGroup,
    IntervalProjection,
    more_subjects,
    shrinking_intervals,
)
from evenmatch.stats.summaries import summary_of

_USELESS_WIDTH = 0.5
"""A rate whose interval is wider than this says next to nothing."""
_UNEVEN = "A few people have too many of the trials to say how many more would settle this. Spread them more evenly."
_TOO_NEAR = f"This is so near the limit that {MOST_GROWTH:,} times the people would not settle it."

_JudgedRow = TypeVar("_JudgedRow", DifferentialRow, CriterionRow)
_Formula = Literal["shrinking", "pair", "summary", "against_pool", "over_constant"]
"""How a row's interval is projected. All but "shrinking" work the measure out again from grown groups."""


@dataclass(frozen=True, eq=False)
class _OpenVerdict:
    """An inconclusive row whose interval can be projected."""

    row: DifferentialRow | CriterionRow
    limit: float
    groups: ObservedGroups
    labels: Sequence[str | None]
    """The groups that the row is about."""
    formula: _Formula

    @property
    def smallest(self) -> int:
        """The number of people in the smallest of its groups."""
        return min(self.groups.subjects[label] for label in self.labels)

    @property
    def rests_on_few_people(self) -> bool:
        """Whether a few people have so many of a group's trials that the projection cannot be trusted."""
        if not self.groups.rates:
            return False
        # A ratio to the pool depends on all the groups, and not only on the one that its row names.
        involved = self.groups.compared if self.row.measure == "ratio_to_overall" else self.labels
        for label in involved:
            rate = self.groups.rates[label]
            is_useless = rate.has_uneven_trials and rate.interval_width > _USELESS_WIDTH
            if is_useless or label in self.groups.smaller_equivalents:
                return True
        return False


def add_more_subjects(plan: Plan, results: Results, observed: Mapping[FamilyKey, ObservedGroups]) -> None:
    """Fill `more_subjects` in each differential and criterion whose interval straddles its limit."""
    # Each of these holds open verdicts by the position of their row in its table.
    differentials, criteria, guards = {}, {}, {}
    for index, differential in enumerate(results.differentials):
        # `operational` is the verdict against the smallest gap that the plan says matters.
        if differential.operational == "inconclusive" and differential.reason != "unscored":
            limit = plan.effect_limit(differential.metric, differential.measure)
            if limit:
                differentials[index] = _open_verdict(observed, differential, limit)
    refusals = Refusals(results)
    for index, criterion in enumerate(results.criteria):
        # A criterion with a `rule` was decided by a rule on how it must be measured, and not by its interval.
        if criterion.verdict == "inconclusive" and criterion.rule is None and _more_people_can_settle(criterion):
            criteria[index] = _open_verdict(observed, criterion, criterion.limit)
            # A guard is a rate that must pass too: FNMR with the comparisons that gave no score counted as non-matches.
            guard = refusals.guard(criterion.system) if criterion.metric == "fnmr" else None
            if guard is not None and criterion.versus_system is None and criterion.point_verdict != "fail":
                guards[index] = _open_verdict(observed, criterion.model_copy(update={"metric": guard}), criterion.limit)

    verdicts = [*differentials.values(), *criteria.values(), *guards.values()]
    needed = _people_needed(plan, [verdict for verdict in verdicts if verdict and not verdict.rests_on_few_people])
    for index, verdict in differentials.items():
        results.differentials[index] = _with_more_subjects(results.differentials[index], verdict, needed)
    for index, verdict in criteria.items():
        row = _with_more_subjects(results.criteria[index], verdict, needed)
        if index in guards and row.more_subjects is not None:
            for_guard = _with_more_subjects(results.criteria[index], guards[index], needed).more_subjects
            more = None if for_guard is None else max(row.more_subjects, for_guard)
            row = row.model_copy(update={"more_subjects": more})
        results.criteria[index] = row


def _more_people_can_settle(row: CriterionRow) -> bool:
    """Return whether more people could settle a verdict, and their number can be worked out.

    They do not make up for refusals, a missing log or another threshold. Rates by level have no projection.
    """
    beyond_help = ("unscored", "refused", "baseline_refused", "not_measured", "other_threshold")
    return row.by is None and row.reason not in beyond_help


def _with_more_subjects(
    row: _JudgedRow, verdict: _OpenVerdict | None, needed: Mapping[_OpenVerdict, int]
) -> _JudgedRow:
    """Return the row with `more_subjects`, or with a note on why there is none. Without a `verdict` it is unchanged."""
    if verdict is None:
        return row
    if verdict in needed:
        return row.model_copy(update={"more_subjects": needed[verdict]})
    return row.model_copy(update={"note": joined(row.note, _UNEVEN if verdict.rests_on_few_people else _TOO_NEAR)})


def _open_verdict(
    observed: Mapping[FamilyKey, ObservedGroups], row: DifferentialRow | CriterionRow, limit: float
) -> _OpenVerdict | None:
    """Return a row with what its projection needs, or None if its interval cannot be projected."""
    groups = observed.get(FamilyKey(row.system, row.variable, row.metric))
    # A ratio over a rate of 0 has no estimate, but can still be projected if its lower limit is above 0.
    if groups is None or (row.estimate is None and not row.lower):
        return None
    labels: list[str | None] = [label for label in (row.group, row.versus) if label is not None]
    if not labels:
        labels = groups.compared
    if not labels or not all(groups.subjects.get(label) for label in labels):
        return None
    formula = _formula_of_rates(groups, row.measure, labels) if groups.rates else "shrinking"
    if formula is None or (formula == "shrinking" and None in (row.estimate, row.lower, row.upper)):
        return None
    return _OpenVerdict(row, limit, groups, labels, formula)


def _formula_of_rates(groups: ObservedGroups, measure: str, labels: Sequence[str | None]) -> _Formula | None:
    """Return how a measure of these groups' rates is projected, or None if it cannot be.

    The measure's `computed_from` is "pair" if it compares two groups, and "summary" if it sums up all of them.
    """
    rates = [groups.rates[label] for label in labels]
    if any(rate.design_effect is None for rate in rates):  # No trials, or one person is in all of them.
        return None
    computed_from = MEASURES[measure].computed_from
    if computed_from == "system":  # The two systems are taken to keep their correlation.
        return "shrinking"
    if computed_from == "pair" and len(rates) == 2:
        return "pair"
    if computed_from == "summary" and len(rates) > 1:
        return "summary"
    if measure == "ratio_to_all_trials" and rates[0].per_pair:
        # The pairs across groups are taken to grow as the group's own do.
        return "shrinking"
    if measure in ("ratio_to_overall", "ratio_to_all_trials"):
        other, _ = _rest_of_pool(groups, rates[0])
        return "against_pool" if other.trials and other.subjects >= 2 else None
    return "over_constant" if measure in ("rate", "ratio_to_benchmark") else None


def _rest_of_pool(groups: ObservedGroups, rate: ObservedRate) -> tuple[ObservedRate, int]:
    """Return the average of the pool's groups other than this one, and how many of them there are.

    The rest of the pool is taken as several groups of that size, each of which grows. One large group would not do for
    non-mated trials, since it would gain pairs across groups too.
    """
    pool = groups.rates[POOL]
    count = max(1, len(groups.compared) - 1)
    average = replace(
        pool,
        subjects=(pool.subjects - rate.subjects) / count,
        trials=(pool.trials - rate.trials) / count,
        errors=(pool.errors - rate.errors) / count,
    )
    return average, count


def _people_needed(plan: Plan, verdicts: Sequence[_OpenVerdict]) -> dict[_OpenVerdict, int]:
    """Return the further people per group for each verdict that some number would settle.

    The number is never less than it takes to bring the smallest group up to `analysis.min_subjects`.
    """
    if not verdicts:
        return {}
    alike: dict[tuple[str, str, int], list[_OpenVerdict]] = defaultdict(list)
    for verdict in verdicts:
        alike[verdict.formula, verdict.row.measure, len(verdict.labels)].append(verdict)
    ordered = [verdict for batch in alike.values() for verdict in batch]
    projections = [_projection(plan, batch) for batch in alike.values()]
    starts = np.cumsum([len(batch) for batch in alike.values()])[:-1]

    def project_all(more: Floats, alpha: Floats) -> Intervals:
        batches = zip(projections, np.split(more, starts), np.split(alpha, starts), strict=True)
        return Intervals(*np.hstack([project(its_more, its_alpha) for project, its_more, its_alpha in batches]))

    sizes = np.array([verdict.smallest for verdict in ordered], np.float64)
    allowed = np.array([MEASURES[verdict.row.measure].allowed_range(verdict.limit) for verdict in ordered])
    found = more_subjects(project_all, sizes, Intervals(*allowed.T), plan.analysis.alpha, plan.analysis.power)
    found = np.maximum(found, plan.analysis.min_subjects - sizes)
    return {verdict: int(more) for verdict, more in zip(ordered, found, strict=True) if not math.isnan(more)}


def _projection(plan: Plan, verdicts: Sequence[_OpenVerdict]) -> IntervalProjection:
    """Return the projection of verdicts that have the same formula, measure and number of groups."""
    formula, measure = verdicts[0].formula, verdicts[0].row.measure
    if formula == "shrinking":
        return _projection_by_shrinking(plan, verdicts)
    if formula == "against_pool":
        return _projection_against_pool(verdicts)
    groups = []
    for verdict in verdicts:
        groups += [verdict.groups.rates[label].as_growing(verdict.groups.subject_share) for label in verdict.labels]
    # There is a row for each verdict, and a column for each of its groups.
    growing = GrowingGroup.stacked(groups, (len(verdicts), -1))
    constants = np.ones(len(verdicts))
    if measure == "ratio_to_benchmark":
        benchmarks = {benchmark.metric: benchmark.value for benchmark in plan.benchmarks}
        constants = np.array([benchmarks[verdict.row.metric] for verdict in verdicts])

    def project(more: Floats, alpha: Floats) -> Intervals:
        rates = growing.grown(more[:, None])
        if formula == "summary":
            return summary_of(measure).intervals(rates, alpha)
        if formula == "pair":
            compare = mover.difference if MEASURES[measure].effect == "difference" else mover.ratio
            return compare(rates[:, 0], rates[:, 1], alpha)
        lower, upper = intervals(rates[:, 0], alpha)
        return Intervals(lower / constants, upper / constants)

    return project


def _projection_by_shrinking(plan: Plan, verdicts: Sequence[_OpenVerdict]) -> IntervalProjection:
    """Return a projection that narrows each row's own interval with the square root of the number of people.

    A ratio is narrowed on the log scale.
    """
    rows = [verdict.row for verdict in verdicts]
    estimates, lower, upper = np.array([(row.estimate, row.lower, row.upper) for row in rows]).T
    sizes = np.array([[verdict.groups.subjects[label] for label in verdict.labels] for verdict in verdicts])
    on_log_scale = (lower > 0) & (rows[0].measure in ("ratio", "ratio_to_all_trials", "ratio_to_system"))
    return shrinking_intervals(estimates, Intervals(lower, upper), sizes, plan.analysis.alpha, on_log_scale)


def _projection_against_pool(verdicts: Sequence[_OpenVerdict]) -> IntervalProjection:
    """Return the projection of each group's rate over its pool's."""
    groups, copies = [], []
    for verdict in verdicts:
        rate = verdict.groups.rates[verdict.labels[0]]
        other, count = _rest_of_pool(verdict.groups, rate)
        groups += [rate.as_growing(verdict.groups.subject_share), other.as_growing(verdict.groups.subject_share)]
        copies.append([1, count])
    # There is a row for each verdict, with its group in the first column and the rest of the pool in the second.
    growing = GrowingGroup.stacked(groups, (-1, 2))
    copies_of_each = np.array(copies, np.float64)

    def project(more: Floats, alpha: Floats) -> Intervals:
        rates = growing.grown(more[:, None], copies_of_each)
        return mover.ratio_to_pool(rates[:, 0], rates[:, 1], rates.trials[:, 0] / rates.trials.sum(axis=1), alpha)

    return project
