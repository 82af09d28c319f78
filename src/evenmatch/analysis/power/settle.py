"""About how many more people would settle each inconclusive verdict. Only result rows are read."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar, cast

from evenmatch.analysis.power.groups import Families, Family, ObservedRate
from evenmatch.catalogue.measures import MEASURES
from evenmatch.plan.model import Plan
from evenmatch.result.base import joined
from evenmatch.result.rates import DifferentialRow
from evenmatch.result.results import Results
from evenmatch.result.verdicts import CriterionRow
from evenmatch.stats import mover
from evenmatch.stats.estimate import Interval, interval
from evenmatch.stats.power.settle import MOST_GROWTH, Observed, Projection, more_subjects, shrinking
from evenmatch.stats.rates import Rate
from evenmatch.stats.summaries import summary_of

_SAYS_NOTHING = 0.5
"""The width of a rate's interval."""
_UNEVEN = "A few people have too many of the trials to say how many more would settle this. Spread them more evenly."

Judged = TypeVar("Judged", DifferentialRow, CriterionRow)


def add_more_subjects(plan: Plan, results: Results, families: Families) -> None:
    for index, row in enumerate(results.differentials):
        if row.operational == "inconclusive" and (limit := plan.effect_limit(row.metric, row.measure)):
            results.differentials[index] = _settled(plan, families, row, limit)
    for index, criterion in enumerate(results.criteria):
        if criterion.verdict == "inconclusive" and criterion.rule is None:
            results.criteria[index] = _settled(plan, families, criterion, criterion.limit)


def _settled(plan: Plan, families: Families, row: Judged, limit: float) -> Judged:
    family = families.get((row.system, row.variable, row.metric))
    if family is None or (row.estimate is None and not row.lower):
        return row
    labels: list[str | None] = [label for label in (row.group, row.versus) if label is not None]
    labels = labels or _counted_in(family)
    if any(not family.subjects.get(label) for label in labels) or not labels:
        return row
    project = _of_rates(plan, family, row, labels) if family.rates else _of_means(plan, family, row, labels)
    if project is None:
        return row
    behind = _counted_in(family) if row.measure == "ratio_to_overall" else labels
    if family.rates and any(_rests_on_few(plan, family, family.rates[label]) for label in behind):
        return row.model_copy(update={"note": joined(row.note, _UNEVEN)})
    smallest, analysis = min(family.subjects[label] for label in labels), plan.analysis
    allowed = MEASURES[row.measure].allowed_range(limit)
    more = more_subjects(project, smallest, allowed, analysis.alpha, analysis.power)
    if more is None:
        note = f"This is so near the limit that {MOST_GROWTH:,} times the people would not settle it."
        return row.model_copy(update={"note": joined(row.note, note)})
    return row.model_copy(update={"more_subjects": max(more, analysis.min_subjects - smallest)})


def _counted_in(family: Family) -> list[str | None]:
    """What a row that names no group rests on: the groups of a summary, or else everyone."""
    if len(family.subjects) == 1:
        return [None]
    return [label for label, rate in family.rates.items() if label is not None and not rate.withheld]


def _rests_on_few(plan: Plan, family: Family, rate: ObservedRate) -> bool:
    smaller = rate.smaller_equivalent(family.share, plan.analysis.alpha)
    return smaller is not None or (rate.uneven and rate.width > _SAYS_NOTHING)


def _of_means(plan: Plan, family: Family, row: Judged, labels: list[str | None]) -> Projection | None:
    if row.estimate is None or row.lower is None or row.upper is None:
        return None
    sizes = [family.subjects[label] for label in labels]
    log = row.measure in ("ratio", "ratio_to_all_trials") and row.lower > 0
    return shrinking(row.estimate, Interval(row.lower, row.upper), sizes, plan.analysis.alpha, log)


def _of_rates(plan: Plan, family: Family, row: Judged, labels: list[str | None]) -> Projection | None:
    rates = [family.rates[label] for label in labels]
    if any(rate.effect is None for rate in rates):
        return None
    groups = [_observed(rate, family) for rate in rates]
    entry = MEASURES[row.measure]
    if entry.arity == "pair" and len(groups) == 2:
        compare: Callable[..., Interval] = mover.difference if entry.effect == "difference" else mover.ratio
        return lambda more, alpha: compare(groups[0].grown(more), groups[1].grown(more), alpha)
    if entry.arity == "summary" and len(groups) > 1:
        summary = summary_of(row.measure).limits
        return lambda more, alpha: summary([cast(Rate, group.grown(more)) for group in groups], alpha)
    if row.measure == "ratio_to_all_trials" and rates[0].per_pair:
        # The pairs across groups are taken to grow as the group's own do.
        return _of_means(plan, family, row, labels)
    if row.measure in ("ratio_to_overall", "ratio_to_all_trials"):
        return _to_overall(family, rates[0], groups[0])
    if row.measure in ("rate", "ratio_to_benchmark"):
        levels = {benchmark.metric: benchmark.value for benchmark in plan.benchmarks}
        level = 1.0 if row.measure == "rate" else levels[row.metric]
        return lambda more, alpha: Interval(*(limit / level for limit in interval(groups[0].grown(more), alpha)))
    return None


def _observed(rate: ObservedRate, family: Family) -> Observed:
    return Observed(rate.group(family.share), rate.rate, rate.effect or 1.0)


def _to_overall(family: Family, rate: ObservedRate, group: Observed) -> Projection | None:
    """The rest of the pool grows as the sum of its groups, which for pairs is not as one large group."""
    pool, others = family.rates[None], max(1, len(_counted_in(family)) - 1)
    trials, errors = pool.trials - rate.trials, pool.errors - rate.errors
    people = (pool.subjects - rate.subjects) / others
    if not trials or people < 2:
        return None
    typical = _observed(replace(pool, subjects=people, trials=trials / others, errors=errors / others), family)

    def project(more: float, alpha: float) -> Interval:
        own, rest = cast(Rate, group.grown(more)), cast(Rate, typical.grown(more, copies=others))
        return mover.ratio_to_pool(own, rest, own.trials / (own.trials + rest.trials), alpha)

    return project
