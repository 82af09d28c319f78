"""How long transactions take, by group (6.7)."""

from collections.abc import Iterator

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.differentials import estimate_rows, why_null, why_withheld
from evenmatch.analysis.metric import members
from evenmatch.analysis.study import Study
from evenmatch.result.base import Row, finite, joined
from evenmatch.result.scenario import DurationRow
from evenmatch.stats.estimate import interval
from evenmatch.stats.means import Mean, Quantile

Estimates = tuple[Mean, Quantile, Quantile]
_SUFFIXES = ("", ":median", ":p95")
_FEW_SUBJECTS = 100
_LONG_TAIL = 0.8
"""The standard deviation over the mean."""


def estimates(seconds: Floats, subjects: Ints) -> Estimates:
    """The mean, the median and the 95th percentile, from each duration and its subject's number."""
    people = np.unique(subjects, return_inverse=True)[1]
    sums = np.bincount(people, seconds).astype(float)
    return (
        Mean.from_subjects(np.bincount(people), sums, float(np.square(seconds).sum())),
        Quantile.from_values(seconds, people, 0.5),
        Quantile.from_values(seconds, people, 0.95),
    )


def caution(mean: Mean) -> str | None:
    """Where the mean's interval is known to cover less often than it should."""
    if mean.degenerate or mean.subjects >= _FEW_SUBJECTS or mean.sd <= _LONG_TAIL * mean.value:
        return None
    return (
        "These durations have a long tail and come from few people, so the mean may be higher than its interval "
        "suggests. The median is safer."
    )


def duration_rows(study: Study, system: str, metric: str, seconds: Floats, subjects: Ints) -> Iterator[Row]:
    plan, anonymous = study.plan, study.population.anonymous

    def limits(estimate: Mean | Quantile) -> tuple[float | None, float | None]:
        if estimate.degenerate:
            return None, None
        lower, upper = interval(estimate, plan.analysis.alpha)
        return max(0.0, lower), finite(upper)

    def row(variable: str | None, label: str | None, found: Estimates) -> DurationRow:
        mean, median, p95 = found
        withheld = None if label is None else why_withheld(plan, label, mean)
        (lower, upper), (median_lower, median_upper), (p95_lower, p95_upper) = limits(mean), limits(median), limits(p95)
        lacking = None
        if mean.trials and mean.degenerate:
            lacking = "One person's durations give no interval."
        elif mean.trials and None in (median_upper, p95_upper):
            which = "95th percentile" if median_upper is not None else "median or the 95th percentile"
            lacking = f"These durations are too few to put an upper limit on the {which}."
        return DurationRow(
            system=system, variable=variable, group=label, metric=metric, subjects=mean.subjects,
            trials=mean.trials, mean=finite(mean.value), sd=finite(mean.sd), median=finite(median.value),
            p95=finite(p95.value), lower=lower, upper=upper, median_lower=median_lower, median_upper=median_upper,
            p95_lower=p95_lower, p95_upper=p95_upper, withheld=withheld is not None, reason=why_null(withheld, mean),
            note=joined(withheld, lacking, caution(mean)),
        )  # fmt: skip

    def differentials(variable: str | None, groups: dict[str, Estimates]) -> Iterator[Row]:
        for position, suffix in enumerate(_SUFFIXES):
            own = {label: found[position] for label, found in groups.items()}
            yield from estimate_rows(plan, system, metric + suffix, variable, own, overall[position], anonymous)

    overall = estimates(seconds, subjects)
    yield row(None, None, overall)
    yield from differentials(None, {})
    for variable, grouping in study.population.groupings.items():
        groups = {
            label: estimates(seconds[rows], subjects[rows]) for label, rows in members(grouping, subjects).items()
        }
        yield from (row(variable, label, found) for label, found in groups.items())
        yield from differentials(variable, groups)
