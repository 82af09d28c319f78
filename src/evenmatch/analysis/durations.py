"""How long transactions take, by group (6.7): the mean, the median and the 95th percentile, and their differentials.

The intervals allow for the clustering of durations by person (see `stats.means`). An estimate is *degenerate* if it has
no durations or only one person's, and it then has no interval. A group is *withheld* if it enters no differential, as
when it has fewer than `analysis.min_subjects` people. A `Family` is the differentials of one metric and variable, whose
p-values are adjusted together.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.differentials import (
    Family,
    mean_differentials,
    overall_differentials,
    reason_code,
    why_withheld,
)
from evenmatch.analysis.metric import positions_by_group
from evenmatch.analysis.study import Study
from evenmatch.plan.model import Plan
from evenmatch.result.base import Row, finite, joined
from evenmatch.result.scenario import DurationRow
from evenmatch.stats.estimate import interval
from evenmatch.stats.means import Mean, Quantile

_FEW_SUBJECTS = 100
"""With fewer people than this, the interval of the mean of long-tailed durations gets a warning."""
_LONG_TAIL = 0.8
"""Durations have a long tail if their standard deviation is more than this share of their mean."""


class DurationEstimates(NamedTuple):
    """The summaries of one group's durations."""

    mean: Mean
    median: Quantile
    p95: Quantile

    def by_metric(self, metric: str) -> dict[str, Mean | Quantile]:
        """Return the mean, the median and the 95th percentile by their names in the result. `metric` is the mean's."""
        return {metric: self.mean, f"{metric}:median": self.median, f"{metric}:p95": self.p95}


def duration_estimates(seconds: Floats, subjects: Ints) -> DurationEstimates:
    """Return the summaries of some durations. `subjects` holds the subject number of each duration."""
    # The people are numbered again, from 0 and without gaps.
    people = (np.cumsum(np.bincount(subjects) > 0) - 1)[subjects]
    sums = np.bincount(people, seconds).astype(float)
    return DurationEstimates(
        Mean.from_subjects(np.bincount(people), sums, float(np.square(seconds).sum())),
        Quantile.from_values(seconds, people, 0.5),
        Quantile.from_values(seconds, people, 0.95),
    )


def long_tail_caution(mean: Mean) -> str | None:
    """Return a warning if long-tailed durations come from few people, since the mean's interval then under-covers."""
    if mean.degenerate or mean.subjects >= _FEW_SUBJECTS or mean.sd <= _LONG_TAIL * mean.value:
        return None
    return (
        "These durations have a long tail and come from few people, so the mean may be higher than its interval "
        "suggests. The median is safer."
    )


def duration_rows(study: Study, system: str, metric: str, seconds: Floats, subjects: Ints) -> Iterator[Row]:
    """Yield the summaries of one duration metric, for everyone and by group, with their differentials.

    `metric` is a name such as `enrol_duration`. `seconds` and `subjects` have an item for each transaction.
    """
    plan = study.plan
    overall = duration_estimates(seconds, subjects)

    def family_of(name: str, variable: str | None) -> Family:
        return Family(plan, system, name, variable, independent=study.population.anonymous)

    yield _duration_row(plan, system, metric, variable=None, group=None, summaries=overall)
    for name, estimate in overall.by_metric(metric).items():
        yield from overall_differentials(family_of(name, variable=None), estimate)
    for variable, grouping in study.population.groupings.items():
        groups = {
            label: duration_estimates(seconds[rows], subjects[rows])
            for label, rows in positions_by_group(grouping, subjects).items()
        }
        for label, summaries in groups.items():
            yield _duration_row(plan, system, metric, variable, label, summaries)
        for name in overall.by_metric(metric):
            estimates = {label: summaries.by_metric(metric)[name] for label, summaries in groups.items()}
            yield from mean_differentials(family_of(name, variable), estimates)


def _duration_row(
    plan: Plan, system: str, metric: str, variable: str | None, group: str | None, summaries: DurationEstimates
) -> DurationRow:
    """Return the row of one group's durations, or of everyone's."""
    mean, median, p95 = summaries
    withheld = None if group is None else why_withheld(plan, group, mean)
    lower, upper = _limits(mean, plan.analysis.alpha)
    median_lower, median_upper = _limits(median, plan.analysis.alpha)
    p95_lower, p95_upper = _limits(p95, plan.analysis.alpha)
    why_no_limit = None
    if mean.trials and mean.degenerate:
        why_no_limit = "One person's durations give no interval."
    elif mean.trials and (median_upper is None or p95_upper is None):
        which = "95th percentile" if median_upper is not None else "median or the 95th percentile"
        why_no_limit = f"These durations are too few to put an upper limit on the {which}."
    return DurationRow(
        system=system,
        variable=variable,
        group=group,
        metric=metric,
        subjects=mean.subjects,
        trials=mean.trials,
        mean=finite(mean.value),
        sd=finite(mean.sd),
        median=finite(median.value),
        p95=finite(p95.value),
        lower=lower,
        upper=upper,
        median_lower=median_lower,
        median_upper=median_upper,
        p95_lower=p95_lower,
        p95_upper=p95_upper,
        withheld=withheld is not None,
        reason=reason_code(withheld, mean),
        note=joined(withheld, why_no_limit, long_tail_caution(mean)),
    )


def _limits(estimate: Mean | Quantile, alpha: float) -> tuple[float | None, float | None]:
    """Return the confidence limits of a duration, with the lower one raised to 0 if it is negative.

    Both are None for a degenerate estimate, and the upper one is None if it is infinite.
    """
    if estimate.degenerate:
        return None, None
    lower, upper = interval(estimate, alpha)
    return max(0.0, lower), finite(upper)
