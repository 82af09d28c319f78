"""About how many more people would settle an inconclusive verdict, if the true values are those observed.

A verdict says whether a measure meets a requirement, which allows it a range of values. The verdict is settled once the
measure's confidence interval lies wholly inside that range, or wholly outside it. The people already tested keep their
results and only the new ones add noise. Once a study has grown k-fold, its estimate has moved by about sqrt(1 - 1/k) of
its new standard error. The interval must clear the end of the range by that much times the normal quantile of the
power.

Many verdicts are worked out at once, with an item of each array for each verdict.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from evenmatch._arrays import Bools, Floats
from evenmatch.stats.estimate import Intervals
from evenmatch.stats.power.groups import Numbers, PlannedGroup
from evenmatch.stats.rates import Rates
from evenmatch.stats.roots import least_sufficient

MOST_GROWTH = 1000
"""The search gives up at this many times the people."""

IntervalProjection = Callable[[Floats, Floats], Intervals]
"""Takes each verdict's number of further people in each group and its alpha, and returns the intervals to expect."""


@dataclass(frozen=True)
class GrowingGroup:
    """A group of a finished study, with the rate and design effect that it showed, to which people could be added."""

    group: PlannedGroup
    """The group's present people and trials, with a model of how its design effect depends on their number."""
    rate: Numbers
    design_effect: Numbers

    @classmethod
    def stacked(cls, groups: Sequence["GrowingGroup"], shape: tuple[int, ...] = (-1,)) -> "GrowingGroup":
        """Return single groups as one array of groups, which has this `shape`."""
        return cls(
            PlannedGroup.stacked([growing.group for growing in groups], shape),
            rate=np.reshape([growing.rate for growing in groups], shape),
            design_effect=np.reshape([growing.design_effect for growing in groups], shape),
        )

    @cached_property
    def _excess(self) -> Floats:
        """How many times the model's design effect the group is taken to have.

        The model's is fitted to all the groups, and grows with the people if everyone is paired with everyone. If this
        group's observed effect is above the model's, it is taken to stay above by the same factor. If it is below, the
        model's is used, since the observed one is likely to rise to it.
        """
        return np.asarray(np.maximum(1.0, self.design_effect / self.group.effect(self.rate)))

    def grown(self, more: Numbers, copies: Numbers = 1) -> Rates:
        """Return the rate to expect, with its limits, once the group has `more` further people.

        With `copies`, it is the rate of that many such groups pooled, which can stand for the rest of a study. A
        negative `more` gives the rate of a smaller group.
        """
        # `sampling.of` lays out a group of any size as the study did, and `at` forecasts its design effect at a rate.
        forecast = self.group.sampling.of(self.group.subjects + more).times(copies).at(self.rate)
        return forecast._replace(effect=forecast.effect * self._excess).rate()


def shrinking_intervals(
    estimates: Floats, limits: Intervals, subjects: Floats, alpha: float, on_log_scale: Bools
) -> IntervalProjection:
    """Return the projection of intervals whose variance falls with each group's people, as a mean's does.

    Args:
        estimates: The observed values.
        limits: Their intervals.
        subjects: The people in each group, with a row for each interval and a column for each group that it rests on.
        alpha: The alpha of those intervals.
        on_log_scale: Whether to shrink each interval's margins on the log scale, as suits a ratio.
    """

    @np.errstate(divide="ignore", invalid="ignore", over="ignore")
    def project(more: Floats, new_alpha: Floats) -> Intervals:
        variance_ratio = (1 / (subjects + more[:, None])).sum(axis=1) / (1 / subjects).sum(axis=1)
        factor = np.sqrt(variance_ratio) * ndtri(new_alpha / 2) / ndtri(alpha / 2)

        def moved(limit: Floats) -> Floats:
            by_ratio = estimates * (limit / estimates) ** factor
            by_difference = estimates + factor * (limit - estimates)
            return np.asarray(np.where(on_log_scale, by_ratio, by_difference))

        return Intervals(moved(limits.lower), moved(limits.upper))

    return project


def more_subjects(
    project: IntervalProjection, subjects: Floats, allowed: Intervals, alpha: float, power: float
) -> Floats:
    """Return how many more people each group needs to settle each verdict with the chance `power`.

    The numbers are rounded up to two significant digits, and are NaN where more than `MOST_GROWTH` times `subjects` are
    needed. `subjects` is the present size of the smallest group, and `allowed` holds the two ends of the allowed range.
    """
    least, most = allowed
    critical_z = -float(ndtri(alpha / 2))
    power_z = float(ndtri(power))

    @np.errstate(invalid="ignore")
    def margins(more: Floats) -> Floats:
        """Return by how much each projected interval lies wholly inside or outside its range. Negative if neither."""
        # Room for the estimate to drift is made by widening the interval.
        drift = power_z * np.sqrt(more / (subjects + more))
        lower, upper = project(more, 2 * ndtr(-critical_z - drift))
        # An infinite limit at an infinite end of the range gives NaN, which `fmin` and `fmax` pass over.
        inside = np.fmin(lower - least, most - upper)
        outside = np.fmax(lower - most, least - upper)
        return np.asarray(np.fmax(inside, outside))

    needed = least_sufficient(margins, start=3 * subjects, least=1, most=MOST_GROWTH * subjects, tolerance=0.01)
    rounding_step = 10 ** np.maximum(0, np.floor(np.log10(needed)) - 1)
    return np.asarray(np.ceil(needed / rounding_step) * rounding_step)
