"""About how many more people would settle an inconclusive verdict, if the true values are those observed.

A verdict says whether a measure meets a requirement, which allows it a range of values. The verdict is settled once the
measure's confidence interval lies wholly inside that range, or wholly outside it. The people already tested keep their
results and only the new ones add noise. Once a study has grown k-fold, its estimate has moved by about sqrt(1 - 1/k) of
its new standard error. The interval must clear the end of the range by that much times the normal quantile of the
power.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scipy.special import ndtr, ndtri

from evenmatch.stats.estimate import Estimate, Interval
from evenmatch.stats.power.groups import PlannedGroup
from evenmatch.stats.roots import least_sufficient

MOST_GROWTH = 1000
"""The search gives up at this many times the people."""
_LARGEST_EXPONENT = 700
"""A little past this, `math.exp` overflows."""

IntervalProjection = Callable[[float, float], Interval]
"""Takes a number of further people in each group and an alpha, and returns the interval to expect with them."""


@dataclass(frozen=True)
class GrowingGroup:
    """A group of a finished study, with the rate and design effect that it showed, to which people could be added."""

    group: PlannedGroup
    """The group's present people and trials, with a model of how its design effect depends on their number."""
    rate: float
    design_effect: float

    def grown(self, more: float, copies: int = 1) -> Estimate:
        """Return the estimate to expect, with its limits, once the group has `more` further people.

        With `copies`, it is the estimate of that many such groups pooled, which can stand for the rest of a study. A
        negative `more` gives the estimate of a smaller group.
        """
        # `sampling.of` lays out a group of any size as the study did, and `at` forecasts its design effect at a rate.
        larger_group = self.group.sampling.of(self.group.subjects + more).times(copies)
        forecast = larger_group.at(self.rate)
        # The model's design effect is fitted to all the groups, and grows with the people if everyone is paired with
        # everyone. If this group's observed effect is above the model's, it is taken to stay above by the same factor.
        # If it is below, the model's is used, since the observed one is likely to rise to it.
        excess = max(1.0, self.design_effect / self.group.effect(self.rate))
        # A cautious estimate has the wider limits of a study that must estimate its design effect.
        return forecast._replace(effect=forecast.effect * excess).estimate(self.rate, cautious=True)


def shrinking_interval(
    estimate: float, limits: Interval, subjects: Sequence[float], alpha: float, log: bool
) -> IntervalProjection:
    """Return the projection of an interval whose variance falls with each group's people, as a mean's does.

    Args:
        estimate: The observed value.
        limits: Its interval.
        subjects: The people in each group that it rests on.
        alpha: The alpha of that interval.
        log: Shrink the margins on the log scale, as suits a ratio.
    """

    def project(more: float, new_alpha: float) -> Interval:
        """Return the interval with `more` further people in each group, at the level `new_alpha`."""
        variance_ratio = sum(1 / (people + more) for people in subjects) / sum(1 / people for people in subjects)
        factor = math.sqrt(variance_ratio) * float(ndtri(new_alpha / 2) / ndtri(alpha / 2))

        def moved(limit: float) -> float:
            if log:
                return estimate * math.exp(min(factor * math.log(limit / estimate), _LARGEST_EXPONENT))
            return estimate + factor * (limit - estimate)

        return Interval(moved(limits.lower), moved(limits.upper))

    return project


def more_subjects(
    project: IntervalProjection, subjects: float, allowed: tuple[float, float], alpha: float, power: float
) -> int | None:
    """Return how many more people each group needs to settle the verdict with the chance `power`.

    The number is rounded up to two significant digits. It is None if more than `MOST_GROWTH` times `subjects` are
    needed. `subjects` is the present size of the smallest group, and `allowed` holds the two ends of the allowed range.
    """
    least, most = allowed
    critical_z = -float(ndtri(alpha / 2))
    power_z = float(ndtri(power))

    def margin(more: float) -> float:
        """Return by how much the projected interval lies wholly inside or outside the range. Negative if neither."""
        # Room for the estimate to drift is made by widening the interval.
        drift = power_z * math.sqrt(more / (subjects + more))
        widened_alpha = 2 * float(ndtr(-critical_z - drift))
        lower, upper = project(more, widened_alpha)
        inside = min(lower - least, most - upper)
        above = lower - most
        below = least - upper
        return max(inside, above, below)

    needed = least_sufficient(margin, start=3 * subjects, least=1, most=MOST_GROWTH * subjects, tolerance=0.02)
    if needed is None:
        return None
    rounding_step = int(10 ** max(0, math.floor(math.log10(needed)) - 1))
    return math.ceil(needed / rounding_step) * rounding_step
