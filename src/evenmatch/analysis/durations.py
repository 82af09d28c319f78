"""How long transactions take, by group (6.7): the mean, the median and the 95th percentile, and their differentials.

The intervals allow for the clustering of durations by person (see `stats.means`). An estimate is *degenerate* if it has
no durations or only one person's, and it then has no interval. A group is *withheld* if it enters no differential, as
when it has fewer than `analysis.min_subjects` people. A `Family` is the differentials of one metric and variable, whose
p-values are adjusted together.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.differentials import (
    Family,
    FamilyGroups,
    mean_differentials,
    reason_code,
    why_withheld,
)
from evenmatch.analysis.metric import EVERYONE, positions_by_group
from evenmatch.analysis.study import Study
from evenmatch.result.base import Row, finite, joined
from evenmatch.result.scenario import DurationRow
from evenmatch.stats.estimate import intervals
from evenmatch.stats.means import Means, Quantiles

_FEW_SUBJECTS = 100
"""With fewer people than this, the interval of the mean of long-tailed durations gets a warning."""
_LONG_TAIL = 0.8
"""Durations have a long tail if their standard deviation is more than this share of their mean."""
_VALUES_AT_ONCE = 1 << 22
"""Variables are worked on together while their sorted copies of the durations hold no more values than this."""


class DurationEstimates(NamedTuple):
    """The summaries of one group's durations, each as an array without dimensions."""

    mean: Means
    median: Quantiles
    p95: Quantiles


def duration_estimates(seconds: Floats, subjects: Ints) -> DurationEstimates:
    """Return the summaries of some durations. `subjects` holds the subject number of each duration."""
    # The people are numbered again, from 0 and without gaps.
    people = (np.cumsum(np.bincount(subjects) > 0) - 1)[subjects]
    sums = np.bincount(people, seconds).astype(float)
    mean = Means.from_subjects(np.bincount(people), sums, np.square(seconds).sum())
    quantiles = Quantiles.from_values(seconds, people, [0.5, 0.95])
    return DurationEstimates(mean.long_tailed(), quantiles[0], quantiles[1])


def long_tail_caution(mean: Means) -> str | None:
    """Return a warning if long-tailed durations come from few people, who may lack the longest altogether."""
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
    family = Family(study.plan, system, metric, variable=None, independent=study.population.anonymous)
    yield from _rows_of_variables(family, {None: {EVERYONE: duration_estimates(seconds, subjects)}})

    variables = list(study.population.groupings)
    at_once = max(1, _VALUES_AT_ONCE // max(1, len(seconds)))
    for start in range(0, len(variables), at_once):
        by_variable: dict[str | None, dict[str, DurationEstimates]] = {}
        for variable in variables[start : start + at_once]:
            positions = positions_by_group(study.population.groupings[variable], subjects)
            by_variable[variable] = {
                label: duration_estimates(seconds[rows], subjects[rows]) for label, rows in positions.items()
            }
        yield from _rows_of_variables(family, by_variable)


def _rows_of_variables(
    of_everyone: Family, by_variable: Mapping[str | None, Mapping[str, DurationEstimates]]
) -> Iterator[Row]:
    """Yield the summaries and the differentials of the groups of some variables. The variable None is everyone."""
    of_means: list[FamilyGroups] = []
    of_quantiles: list[FamilyGroups] = []
    for variable, groups in by_variable.items():
        family = replace(of_everyone, variable=variable)
        yield from _summary_rows(family, groups)
        of_means.append((family, {label: group.mean for label, group in groups.items()}))
        medians = {label: group.median for label, group in groups.items()}
        of_quantiles.append((replace(family, metric=f"{family.metric}:median"), medians))
        percentiles = {label: group.p95 for label, group in groups.items()}
        of_quantiles.append((replace(family, metric=f"{family.metric}:p95"), percentiles))

    quantile_rows = mean_differentials(of_quantiles)
    for rows in zip(mean_differentials(of_means), quantile_rows[::2], quantile_rows[1::2], strict=True):
        yield from chain(*rows)


def _summary_rows(family: Family, groups: Mapping[str, DurationEstimates]) -> Iterator[DurationRow]:
    """Yield the row of each group's durations, or of everyone's if the family has no variable."""
    if not groups:
        return
    mean_limits = _limits(Means.joined([group.mean for group in groups.values()]), family.alpha)
    median_limits = _limits(Quantiles.joined([group.median for group in groups.values()]), family.alpha)
    p95_limits = _limits(Quantiles.joined([group.p95 for group in groups.values()]), family.alpha)
    for position, (label, (mean, median, p95)) in enumerate(groups.items()):
        group = None if family.variable is None else label
        withheld = None if group is None else why_withheld(family.plan, group, mean)
        lower, upper = mean_limits[position]
        median_lower, median_upper = median_limits[position]
        p95_lower, p95_upper = p95_limits[position]
        why_no_limit = None
        if mean.trials and mean.degenerate:
            why_no_limit = "One person's durations give no interval."
        elif mean.trials and (median_upper is None or p95_upper is None):
            which = "95th percentile" if median_upper is not None else "median or the 95th percentile"
            why_no_limit = f"These durations are too few to put an upper limit on the {which}."
        yield DurationRow(
            system=family.system,
            variable=family.variable,
            group=group,
            metric=family.metric,
            subjects=int(mean.subjects),
            trials=int(mean.trials),
            mean=finite(float(mean.value)),
            sd=finite(float(mean.sd)),
            median=finite(float(median.value)),
            p95=finite(float(p95.value)),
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


def _limits(estimates: Means | Quantiles, alpha: float) -> list[tuple[float | None, float | None]]:
    """Return the confidence limits of each of some durations, with the lower one raised to 0 if it is negative.

    Both are None for a degenerate estimate, and the upper one is None if it is infinite.
    """
    return [
        (None, None) if degenerate else (max(0.0, lower), finite(upper))
        for degenerate, (lower, upper) in zip(estimates.degenerate, intervals(estimates, alpha).each(), strict=True)
    ]
