"""Detecting a gap between two groups, or between a group and a benchmark.

`alpha` is always that of one comparison: divide the study's by the number of comparisons first.
"""

import math
from dataclasses import dataclass

from scipy.special import ndtr, ndtri

from evenmatch.stats.estimate import Interval
from evenmatch.stats.mover import difference, ratio
from evenmatch.stats.power.groups import Forecast, Group, Sampling
from evenmatch.stats.power.search import crossing, fewest
from evenmatch.stats.roots import falling_root

ALL_PAIRS_UP_TO = 12
_FEW_ERRORS = 20
_TOLERATED = 0.07
"""The cautious forecast decides only where it puts the power two points or more below the plain one."""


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

    @classmethod
    def planned(
        cls, sampling: Sampling, subjects: float, baseline: float, alpha: float, benchmark: bool = False
    ) -> "Gap":
        group = sampling.of(subjects)
        return cls(baseline, group, None if benchmark else group, alpha)

    def margin(self, level: float, deviate: float) -> float:
        """Standard errors to spare at this true value, for the power whose normal quantile is `deviate`."""
        high = self.worse.at(level)
        if self.better is None:
            return self._margin_over_constant(high, deviate)
        low = self.better.at(self.baseline)
        margin = self._interval_margin(low, high, deviate)
        if not low.group.is_rate:
            return margin
        margin = min(margin, self._normal_margin(low, high) / math.sqrt(low.variance + high.variance) - deviate)
        if max(low.group.load, high.group.load) <= 1:
            return margin
        margin = min(margin, self._interval_margin(low, high, deviate - _TOLERATED, cautious=True))
        if low.level * low.group.trials < _FEW_ERRORS:
            # With few errors the upper limit can rise as they fall, so the better group's good luck may hurt.
            lucky = low._replace(level=max(0.0, low.level - 0.8 * math.sqrt(low.variance)), variance=0.0)
            margin = min(margin, self._interval_margin(lucky, high, deviate, cautious=True))
        return margin

    def _interval_margin(self, low: Forecast, high: Forecast, deviate: float, cautious: bool = False) -> float:
        """A study that falls short of the true gap by `deviate` standard errors must still show one."""
        error, tail = math.sqrt(low.variance + high.variance), self.alpha / 2
        unlucky = high.estimate(high.level - deviate * high.variance / error, cautious)
        lucky = low.estimate(low.level + deviate * low.variance / error, cautious)
        reach = math.hypot(unlucky.value - unlucky.lower(tail), lucky.upper(tail) - lucky.value)
        return (unlucky.value - lucky.value - reach) / error

    def _normal_margin(self, low: Forecast, high: Forecast) -> float:
        """The textbook two-sample test, with design effects and a correction for whole clusters of errors."""
        first, second = low.group.trials, high.group.trials
        pooled = (low.level * first + high.level * second) / (first + second)
        null_variance = pooled * (1 - pooled) * (low.effect / first + high.effect / second)
        steps = sum((side.effect + side.group.cluster - 1) / side.group.trials for side in (low, high))
        return high.level - low.level - steps / 2 + float(ndtri(self.alpha / 2)) * math.sqrt(null_variance)

    def _margin_over_constant(self, high: Forecast, deviate: float) -> float:
        error = math.sqrt(high.variance)
        half_step = high.effect / high.group.trials / 2 if high.group.is_rate else 0.0
        unlucky = high.estimate(high.level - deviate * error - half_step, cautious=True)
        return (unlucky.lower(self.alpha / 2) - self.baseline) / error

    def power(self, level: float) -> float:
        """The chance of finding the gap if the worse group's true value is `level`."""
        return float(ndtr(falling_root(lambda deviate: self.margin(level, deviate), -4.0, 4.0, 1e-6)))

    def detectable(self, power: float) -> float | None:
        """The least true value that is found with this power. None if not even a rate of 1 is."""
        deviate = float(ndtri(power))
        variance = sum(side.at(self.baseline).variance for side in (self.worse, self.better) if side)
        reach = deviate - float(ndtri(self.alpha / 2))
        guess = reach * math.sqrt(variance) + (reach**2 / self.worse.trials if self.worse.is_rate else 0)
        most = (1 - self.baseline) * (1 - 1e-9) if self.worse.is_rate else guess * 1e6
        gap = crossing(lambda gap: self.margin(self.baseline + gap, deviate), guess, min(guess, most) / 1e3, most)
        return None if gap is None else self.baseline + gap

    def expected(self, level: float, alpha: float) -> dict[str, Interval]:
        """The intervals of a study that observes the true values: each side, the difference and the ratio."""
        high = self.worse.at(level).estimate(level, cautious=True)
        limits = Interval(high.lower(alpha / 2), high.upper(alpha / 2))
        if self.better is None:
            scaled = Interval(limits.lower / self.baseline, limits.upper / self.baseline)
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


def required_subjects(
    sampling: Sampling, baseline: float, level: float, alpha: float, power: float, benchmark: bool = False
) -> int | None:
    """People per group to tell `level` from `baseline`. None if no practicable number does."""
    if level <= baseline or (sampling.sd is None and not 0 < baseline < level < 1):
        return None
    deviate = float(ndtri(power))
    return fewest(lambda n: Gap.planned(sampling, n, baseline, alpha, benchmark).margin(level, deviate), 2)
