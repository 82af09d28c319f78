"""The power to detect a gap between two groups, or between a group and a benchmark.

The worse group's true rate or mean is the `level`, and the value that it is compared with is the `baseline`. Power is
handled as its normal quantile, the `deviate`, which is 0.84 for a power of 80%. A study has that power if it still
shows a significant gap when its observed gap is `deviate` standard errors below the true one.

Several approximations to that test are each a *condition*, and a study must meet them all. A condition's *margin* is
the number of standard errors by which it is met, and is negative if it is not met.

A `PlannedGroup` is a number of people with a number of trials each. Its method `at(level)` gives a `GroupForecast`: the
design effect and the variance to expect at that true value. The forecast's `estimate(observed)` gives the confidence
limits of a study that observes that value. With `cautious=True` those limits are wider, to allow for the design effect
being estimated and not known.

A `SamplingDesign` says how trials fall among people, for a group of any size. Its `sd` is None for a rate.

`alpha` is always that of one comparison: divide the study's by the number of comparisons first.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

from scipy.special import ndtr, ndtri

from evenmatch.stats import scalar_mover as mover
from evenmatch.stats.estimate import Interval, interval
from evenmatch.stats.power.groups import MOST_SUBJECTS, GroupForecast, PlannedGroup, SamplingDesign
from evenmatch.stats.roots import least_sufficient, rough_root

_FEW_ERRORS = 20
"""A better group that expects fewer errors than this is also tried at a rate below its true one."""
_LUCKY_DEVIATE = 0.8
"""How many standard errors below its true rate a better group with few errors is tried."""
_MOST_DEVIATE = 4.0
"""The deviate is sought between minus this and plus this, which is a power from 0.003% to 99.997%."""
_CAUTIOUS_SLACK = 0.07
"""Subtracted from the deviate in the cautious condition, so that this condition decides the result only where it lowers
the power by about two percentage points or more."""

_PowerCondition = Callable[[float, float], float]
"""A condition, as a function that takes the level and the deviate, and returns the margin."""


def comparisons_among(groups: int, baseline_named: bool = False) -> int:
    """Return how many pairs of groups an evaluation compares: all of them, or each group with a baseline group.

    It is the latter if the plan names a baseline group, or if the groups are too many for all pairs.
    """
    if baseline_named or groups > mover.MAX_GROUPS_FOR_ALL_PAIRS:
        return max(1, groups - 1)
    return max(1, groups * (groups - 1) // 2)


def level_with_effect(baseline: float, ratio: float | None, difference: float | None) -> float:
    """Return `baseline * ratio` or `baseline + difference`. Given both, return the smaller; given neither, infinity."""
    by_ratio = math.inf if ratio is None else baseline * ratio
    by_difference = math.inf if difference is None else baseline + difference
    return min(by_ratio, by_difference)


@dataclass(frozen=True)
class GapTest:
    """The test of whether the group `worse` lies above a baseline."""

    baseline: float
    """The true value of the group `better` or, without one, a benchmark."""
    worse: PlannedGroup
    better: PlannedGroup | None
    alpha: float
    either: bool = False
    """Whether either group may turn out to be the worse. The conditions must then hold with the groups swapped too."""

    @classmethod
    def planned(
        cls, sampling: SamplingDesign, subjects: float, baseline: float, alpha: float, benchmark: bool = False
    ) -> "GapTest":
        """Return the test between two groups of `subjects` people each.

        With `benchmark`, it is the test of one such group against `baseline` as a known constant.
        """
        group = sampling.of(subjects)  # A `PlannedGroup` of that many people.
        return cls(baseline, worse=group, better=None if benchmark else group, alpha=alpha)

    @cached_property
    def _conditions(self) -> list[_PowerCondition]:
        """The conditions that a study must meet, with the cheapest to work out first.

        Against a benchmark there is only one. Between two groups, the interval of the difference must exclude 0. Rates
        must also pass the textbook normal test and, if people have several trials, the cautious conditions.
        """
        if self.better is None:
            return [partial(_benchmark_margin, self.baseline, self.worse, self.alpha)]

        # A case is the forecast of the group that is at the baseline, and the group that is to lie above it.
        cases = [(self.better.at(self.baseline), self.worse)]
        if self.either:
            cases.append((self.worse.at(self.baseline), self.better))
        has_repeated_trials = max(self.worse.subject_trials, self.better.subject_trials) > 1

        conditions: list[_PowerCondition] = []
        if self.worse.is_rate:
            conditions += [partial(_normal_test_margin, better, worse, self.alpha) for better, worse in cases]
        if self.worse.is_rate and has_repeated_trials:
            for better, worse in cases:
                conditions += _cautious_conditions(better, worse, self.alpha)
        conditions += [partial(_interval_margin, better, worse, self.alpha) for better, worse in cases]
        return conditions

    def margin(self, level: float, deviate: float) -> float:
        """Return the smallest margin of all the conditions. The study has the power if this is 0 or more."""
        return min(condition(level, deviate) for condition in self._conditions)

    def power(self, level: float) -> float:
        """Return the chance of finding the gap if the worse group's true value is `level`."""
        # The deviate starts high, and each condition that it fails lowers it to where that condition is just met.
        deviate = _MOST_DEVIATE
        for condition in self._conditions:
            if condition(level, deviate) < 0:
                deviate = rough_root(partial(condition, level), -_MOST_DEVIATE, deviate, tolerance=1e-5)
        return float(ndtr(deviate))

    def detectable(self, power: float, tolerance: float = 1e-4) -> float | None:
        """Return the lowest level whose gap from the baseline is found with this `power`.

        Return None if there is none, as when not even a rate of 1 would be found. `tolerance` is relative to the gap.
        """
        deviate = float(ndtri(power))
        guess = self._textbook_gap(deviate)
        # A rate must stay just below 1. A mean has no bound, so the search stops far beyond the guess.
        largest_gap = (1 - self.baseline) * (1 - 1e-9) if self.worse.is_rate else guess * 1e6

        def margin(condition: _PowerCondition, gap: float) -> float:
            return condition(self.baseline + gap, deviate)

        # Each condition can only widen the gap that the earlier ones need, so its search starts from there.
        least_gap = min(guess, largest_gap) / 1e3
        for condition in self._conditions:
            needed = least_sufficient(
                partial(margin, condition), start=guess, least=least_gap, most=largest_gap, tolerance=tolerance
            )
            if needed is None:
                return None
            guess = least_gap = needed
        return self.baseline + least_gap

    def _textbook_gap(self, deviate: float) -> float:
        """Return a first guess at the detectable gap, from the normal approximation at the baseline."""
        variance = sum(group.at(self.baseline).variance for group in (self.worse, self.better) if group is not None)
        standard_errors = deviate - float(ndtri(self.alpha / 2))
        gap = standard_errors * math.sqrt(variance)
        if self.worse.is_rate:
            # This keeps the guess above 0 at a baseline of 0, which has no variance.
            gap += standard_errors**2 / self.worse.trials
        return gap

    def expected(self, level: float, alpha: float) -> dict[str, Interval]:
        """Return the intervals of a study that observes the true values, where the worse group's is `level`.

        For two groups the keys are "baseline", "worse", "difference" and, except for scores, "ratio". Against a
        benchmark they are "worse" and "ratio_to_benchmark".
        """
        worse = self.worse.at(level).estimate(level, cautious=True)
        worse_limits = interval(worse, alpha)
        if self.better is None:
            over_benchmark = Interval(*sorted(limit / self.baseline for limit in worse_limits))
            return {"worse": worse_limits, "ratio_to_benchmark": over_benchmark}

        better = self.better.at(self.baseline).estimate(self.baseline, cautious=True)
        intervals = {
            "baseline": interval(better, alpha),
            "worse": worse_limits,
            "difference": mover.difference(worse, better, alpha),
        }
        is_duration = self.worse.sampling.relative  # Only a duration's spread is relative to its mean.
        if self.worse.is_rate or is_duration:
            intervals["ratio"] = mover.ratio(worse, better, alpha)
        return intervals


def _cautious_conditions(better: GroupForecast, worse: PlannedGroup, alpha: float) -> list[_PowerCondition]:
    """Return the conditions for rates whose design effects will be estimated from a few people's errors.

    One is `_interval_margin` with cautious limits. If the better group expects few errors, another is the same with
    that group's observed rate fixed a little below its true one.
    """
    conditions: list[_PowerCondition] = []
    if better.level * better.group.trials < _FEW_ERRORS:
        # With few errors, a rate's upper limit can rise as its errors fall. So a better group that happens to have
        # fewer errors than expected can make the gap harder to show.
        lucky_level = max(0.0, better.level - _LUCKY_DEVIATE * math.sqrt(better.variance))
        # With no variance, `_interval_margin` leaves this group at that rate, and puts all the shortfall on the other.
        lucky = better._replace(level=lucky_level, variance=0.0)
        conditions.append(partial(_interval_margin, lucky, worse, alpha, cautious=True))
    conditions.append(partial(_interval_margin, better, worse, alpha, cautious=True, slack=_CAUTIOUS_SLACK))
    return conditions


def _normal_test_margin(
    better: GroupForecast, worse_group: PlannedGroup, alpha: float, level: float, deviate: float
) -> float:
    """Return the margin of the textbook two-sample test of rates, with design effects.

    The margin is `(p2 - p1 - c - z sqrt(p (1 - p) (E1/N1 + E2/N2))) / sqrt(V1 + V2) - deviate`. Here p1 and p2 are the
    better and the worse rate, p is the pooled rate, z the critical value, N a group's trials, E its design effect and V
    its variance. The continuity correction c allows for errors coming in clusters. It is the mean of the two groups'
    `(E + cluster - 1) / N`, where `cluster` is the size of the cluster of errors that a rate's interval allows for.
    """
    worse = worse_group.at(level)
    better_trials, worse_trials = better.group.trials, worse_group.trials
    pooled = (better.level * better_trials + level * worse_trials) / (better_trials + worse_trials)
    null_error = math.sqrt(pooled * (1 - pooled) * (better.effect / better_trials + worse.effect / worse_trials))
    better_step = (better.effect + better.group.cluster - 1) / better_trials
    worse_step = (worse.effect + worse_group.cluster - 1) / worse_trials
    critical_z = -float(ndtri(alpha / 2))
    beyond_critical = level - better.level - (better_step + worse_step) / 2 - critical_z * null_error
    return beyond_critical / math.sqrt(better.variance + worse.variance) - deviate


def _interval_margin(
    better: GroupForecast,
    worse_group: PlannedGroup,
    alpha: float,
    level: float,
    deviate: float,
    cautious: bool = False,
    slack: float = 0,
) -> float:
    """Return the MOVER lower limit of worse minus better, in standard errors, when the observed gap is too small.

    The observed gap is `deviate - slack` standard errors below the true one. The two groups share that shortfall in
    proportion to their variances. `cautious` widens each group's limits, as the module's docstring says.
    """
    worse = worse_group.at(level)
    standard_error = math.sqrt(better.variance + worse.variance)
    shortfall = deviate - slack
    worse_seen = worse.estimate(level - shortfall * worse.variance / standard_error, cautious)
    better_seen = better.estimate(better.level + shortfall * better.variance / standard_error, cautious)
    worse_down = worse_seen.value - worse_seen.lower(alpha / 2)
    better_up = better_seen.upper(alpha / 2) - better_seen.value
    return (worse_seen.value - better_seen.value - math.hypot(worse_down, better_up)) / standard_error


def _benchmark_margin(benchmark: float, worse_group: PlannedGroup, alpha: float, level: float, deviate: float) -> float:
    """Return by how many standard errors the group's lower limit exceeds a benchmark, when it observes too little.

    The observed value is `deviate` standard errors below the true `level`. A rate is lowered by half an effective trial
    more, as a continuity correction.
    """
    worse = worse_group.at(level)
    standard_error = math.sqrt(worse.variance)
    continuity_correction = worse.effect / worse_group.trials / 2 if worse_group.is_rate else 0.0
    worse_seen = worse.estimate(level - deviate * standard_error - continuity_correction, cautious=True)
    return (worse_seen.lower(alpha / 2) - benchmark) / standard_error


def required_subjects(
    sampling: SamplingDesign, baseline: float, level: float, alpha: float, power: float, benchmark: bool = False
) -> int | None:
    """Return the people per group that it takes to tell `level` from `baseline`. None if no practicable number does.

    With `benchmark`, the baseline is a constant and not the true value of a second group. The result is None too
    if `level` is not above `baseline`, or if either is a rate that is not strictly between 0 and 1.
    """
    is_rate = sampling.sd is None
    if level <= baseline or (is_rate and not 0 < baseline < level < 1):
        return None
    deviate = float(ndtri(power))

    def margin(subjects: float) -> float:
        return GapTest.planned(sampling, subjects, baseline, alpha, benchmark).margin(level, deviate)

    needed = least_sufficient(margin, start=500, least=2, most=MOST_SUBJECTS, tolerance=1e-9)
    return None if needed is None else math.ceil(needed)
