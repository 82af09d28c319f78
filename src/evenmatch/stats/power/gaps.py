"""Detecting a gap between two groups, or between a group and a benchmark.

`alpha` is always that of one comparison: divide the study's by the number of comparisons first.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

from scipy.special import ndtr, ndtri

from evenmatch.stats.estimate import Interval
from evenmatch.stats.mover import difference, ratio
from evenmatch.stats.power.groups import Forecast, Group, Sampling
from evenmatch.stats.power.search import crossing, fewest
from evenmatch.stats.roots import rough_root

ALL_PAIRS_UP_TO = 12
_FEW_ERRORS = 20
_MOST_DEVIATE = 4.0
_TOLERATED = 0.07
"""The cautious forecast decides only where it puts the power two points or more below the plain one."""

Condition = Callable[[float, float], float]
"""Standard errors to spare, given the worse group's true value and the normal quantile of the power."""


def comparisons_among(groups: int, baseline_named: bool = False) -> int:
    """How many pairs of groups an evaluation compares."""
    return max(1, groups - 1 if baseline_named or groups > ALL_PAIRS_UP_TO else groups * (groups - 1) // 2)


def raised(baseline: float, ratio: float | None, difference: float | None) -> float:
    """The value that lies an effect magnitude above the baseline. Given both forms, the nearer one."""
    return min(
        math.inf if ratio is None else baseline * ratio,
        math.inf if difference is None else baseline + difference,
    )


@dataclass(frozen=True)
class Gap:
    """The test of whether `worse` lies above a baseline: the true value of `better`, or else a constant."""

    baseline: float
    worse: Group
    better: Group | None
    alpha: float
    either: bool = False
    """Either group may turn out to be the worse, and the harder case counts."""

    @classmethod
    def planned(
        cls, sampling: Sampling, subjects: float, baseline: float, alpha: float, benchmark: bool = False
    ) -> "Gap":
        group = sampling.of(subjects)
        return cls(baseline, group, None if benchmark else group, alpha)

    @cached_property
    def _conditions(self) -> list[Condition]:
        """What a study must meet, cheapest first."""
        if self.better is None:
            return [partial(_over_constant, self.baseline, self.worse, self.alpha)]
        sides = [(self.better.at(self.baseline), self.worse)]
        if self.either:
            sides.append((self.worse.at(self.baseline), self.better))
        plain: list[Condition] = [partial(_interval_clears, *both, self.alpha) for both in sides]
        if not self.worse.is_rate:
            return plain
        conditions: list[Condition] = [partial(_normal_test, *both, self.alpha) for both in sides]
        for low, high in sides if max(self.worse.subject_trials, self.better.subject_trials) > 1 else ():
            if low.level * low.group.trials < _FEW_ERRORS:
                # With few errors the upper limit can rise as they fall, so the better group's luck may hurt.
                lucky = low._replace(level=max(0.0, low.level - 0.8 * math.sqrt(low.variance)), variance=0.0)
                conditions.append(partial(_interval_clears, lucky, high, self.alpha, cautious=True))
            conditions.append(partial(_interval_clears, low, high, self.alpha, cautious=True, spare=_TOLERATED))
        return conditions + plain

    def margin(self, level: float, deviate: float) -> float:
        return min(condition(level, deviate) for condition in self._conditions)

    def power(self, level: float) -> float:
        """The chance of finding the gap if the worse group's true value is `level`."""
        deviate = _MOST_DEVIATE
        for condition in self._conditions:
            if condition(level, deviate) < 0:
                deviate = rough_root(partial(condition, level), -_MOST_DEVIATE, deviate, 1e-5)
        return float(ndtr(deviate))

    def detectable(self, power: float, tolerance: float = 1e-4) -> float | None:
        """The least true value that is found with this power. None if not even a rate of 1 is."""
        deviate = float(ndtri(power))
        variance = sum(side.at(self.baseline).variance for side in (self.worse, self.better) if side)
        reach = deviate - float(ndtri(self.alpha / 2))
        guess = reach * math.sqrt(variance) + (reach**2 / self.worse.trials if self.worse.is_rate else 0)
        most = (1 - self.baseline) * (1 - 1e-9) if self.worse.is_rate else guess * 1e6

        def margin(condition: Condition, gap: float) -> float:
            return condition(self.baseline + gap, deviate)

        least = min(guess, most) / 1e3
        for condition in self._conditions:
            if (gap := crossing(partial(margin, condition), guess, least, most, tolerance)) is None:
                return None
            guess = least = gap
        return self.baseline + least

    def expected(self, level: float, alpha: float) -> dict[str, Interval]:
        """The intervals of a study that observes the true values: each side, the difference and the ratio."""
        high = self.worse.at(level).estimate(level, cautious=True)
        limits = Interval(high.lower(alpha / 2), high.upper(alpha / 2))
        if self.better is None:
            scaled = Interval(*sorted(limit / self.baseline for limit in limits))
            return {"worse": limits, "ratio_to_benchmark": scaled}
        low = self.better.at(self.baseline).estimate(self.baseline, cautious=True)
        intervals = {
            "baseline": Interval(low.lower(alpha / 2), low.upper(alpha / 2)),
            "worse": limits,
            "difference": difference(high, low, alpha),
        }
        if self.worse.is_rate or self.worse.sampling.relative:
            intervals["ratio"] = ratio(high, low, alpha)
        return intervals


def _normal_test(low: Forecast, worse: Group, alpha: float, level: float, deviate: float) -> float:
    """The textbook two-sample test, with design effects and a correction for whole clusters of errors.

    `(p2 - p1 - c - z sqrt(p (1 - p) (E1/N1 + E2/N2))) / sqrt(V1 + V2)` must reach the normal quantile of the power.
    Here p is the pooled rate, E a design effect, V a variance and c the mean of `(E + cluster - 1) / N`.
    """
    high, first, second = worse.at(level), low.group.trials, worse.trials
    pooled = (low.level * first + level * second) / (first + second)
    null_error = math.sqrt(pooled * (1 - pooled) * (low.effect / first + high.effect / second))
    steps = (low.effect + low.group.cluster - 1) / first + (high.effect + worse.cluster - 1) / second
    clear = level - low.level - steps / 2 + float(ndtri(alpha / 2)) * null_error
    return clear / math.sqrt(low.variance + high.variance) - deviate


def _interval_clears(
    low: Forecast, worse: Group, alpha: float, level: float, deviate: float, cautious: bool = False, spare: float = 0
) -> float:
    """A study that falls short of the true gap by `deviate` standard errors must still show one."""
    high = worse.at(level)
    error = math.sqrt(low.variance + high.variance)
    unlucky = high.estimate(level - (deviate - spare) * high.variance / error, cautious)
    lucky = low.estimate(low.level + (deviate - spare) * low.variance / error, cautious)
    reach = math.hypot(unlucky.value - unlucky.lower(alpha / 2), lucky.upper(alpha / 2) - lucky.value)
    return (unlucky.value - lucky.value - reach) / error


def _over_constant(benchmark: float, worse: Group, alpha: float, level: float, deviate: float) -> float:
    high = worse.at(level)
    error = math.sqrt(high.variance)
    half_step = high.effect / worse.trials / 2 if worse.is_rate else 0.0
    unlucky = high.estimate(level - deviate * error - half_step, cautious=True)
    return (unlucky.lower(alpha / 2) - benchmark) / error


def required_subjects(
    sampling: Sampling, baseline: float, level: float, alpha: float, power: float, benchmark: bool = False
) -> int | None:
    """People per group to tell `level` from `baseline`. None if no practicable number does."""
    if level <= baseline or (sampling.sd is None and not 0 < baseline < level < 1):
        return None
    deviate = float(ndtri(power))
    return fewest(lambda n: Gap.planned(sampling, n, baseline, alpha, benchmark).margin(level, deviate), 2)
