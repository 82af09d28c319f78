"""About how many more people would settle an inconclusive verdict, if the true values are those observed.

The people already tested keep their results and only the new ones add noise. Once a study has grown k-fold,
its estimate has moved by about sqrt(1 - 1/k) of its new standard error. The interval must clear the limit by
that much times the normal quantile of the power.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scipy.special import ndtr, ndtri

from evenmatch.stats.estimate import Estimate, Interval
from evenmatch.stats.power.groups import Group
from evenmatch.stats.power.search import crossing

MOST_GROWTH = 1000
Projection = Callable[[float, float], Interval]
"""The interval to expect with so many more people in each group, at some alpha."""


@dataclass(frozen=True)
class Observed:
    """A group's rate, as far as the study got."""

    group: Group
    rate: float
    effect: float

    def grown(self, more: float, copies: int = 1) -> Estimate:
        """Its estimate after more people of the same kind, or that of several such groups together."""
        forecast = self.group.sampling.of(self.group.subjects + more).times(copies).at(self.rate)
        # With all pairs the design effect grows with the people. Otherwise it stays as it was measured.
        # One that was measured below what all the groups suggest is likely to rise.
        effect = forecast.effect * max(1.0, self.effect / self.group.effect(self.rate))
        return forecast._replace(effect=effect).estimate(self.rate, cautious=True)


def shrinking(estimate: float, limits: Interval, subjects: Sequence[float], alpha: float, log: bool) -> Projection:
    """The projection of an interval whose variance falls with each group's people, as a mean's does."""

    def project(more: float, new_alpha: float) -> Interval:
        variance = sum(1 / (n + more) for n in subjects) / sum(1 / n for n in subjects)
        factor = math.sqrt(variance) * float(ndtri(new_alpha / 2) / ndtri(alpha / 2))
        if log:
            return Interval(*(estimate * math.exp(min(factor * math.log(x / estimate), 700)) for x in limits))
        return Interval(*(estimate + factor * (x - estimate) for x in limits))

    return project


def more_subjects(
    project: Projection, subjects: float, allowed: tuple[float, float], alpha: float, power: float
) -> int | None:
    """More people in each group, where the smallest has `subjects`. None past `MOST_GROWTH` times as many."""
    least, most = allowed
    z, deviate = -float(ndtri(alpha / 2)), float(ndtri(power))

    def margin(more: float) -> float:
        drift = deviate * math.sqrt(more / (subjects + more))
        lower, upper = project(more, 2 * float(ndtr(-z - drift)))
        return max(min(lower - least, most - upper), lower - most, least - upper)

    found = crossing(margin, 3 * subjects, 1, MOST_GROWTH * subjects, tolerance=0.02)
    if found is None:
        return None
    unit = int(10 ** max(0, math.floor(math.log10(found)) - 1))
    return math.ceil(found / unit) * unit
