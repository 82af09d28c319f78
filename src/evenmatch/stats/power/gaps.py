"""The power to detect a gap between two groups, or between a group and a benchmark.

The worse group's true rate or mean is the `level`, and the value that it is compared with is the `baseline`. Power is
handled as its normal quantile, the `deviate`, which is 0.84 for a power of 80%. A study has that power if it still
shows a significant gap when its observed gap is `deviate` standard errors below the true one.

A `PlannedGroup` is a number of people with a number of trials each. Its method `at(level)` gives a `GroupForecast`: the
design effect and the variance to expect at that true value. The forecast's `estimate(observed)` gives the confidence
limits of a study that observes that value, and these go into the very test that an evaluation makes.

A `SamplingDesign` says how trials fall among people, for a group of any size. Its `sd` is None for a rate.

`alpha` is always that of one comparison: divide the study's by the number of comparisons first.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from evenmatch._arrays import Floats
from evenmatch.stats import mover
from evenmatch.stats.estimate import Interval, intervals
from evenmatch.stats.power.groups import MOST_SUBJECTS, GroupForecast, Numbers, PlannedGroup, SamplingDesign
from evenmatch.stats.roots import joint_crossings, least_sufficient

_MOST_DEVIATE = 4.0
"""The deviate is sought between minus this and plus this, which is a power from 0.003% to 99.997%."""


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
    """The test of whether the group `worse` lies above a baseline. With arrays, it is many such tests."""

    baseline: Numbers
    """The true value of the group `better` or, without one, a benchmark."""
    worse: PlannedGroup
    better: PlannedGroup | None
    alpha: Numbers

    @classmethod
    def planned(
        cls, sampling: SamplingDesign, subjects: Numbers, baseline: Numbers, alpha: Numbers, benchmark: bool = False
    ) -> "GapTest":
        """Return the test between two groups of `subjects` people each.

        With `benchmark`, it is the test of one such group against `baseline` as a known constant.
        """
        group = sampling.of(subjects)  # A `PlannedGroup` of that many people.
        return cls(baseline, worse=group, better=None if benchmark else group, alpha=alpha)

    @cached_property
    def _at_baseline(self) -> GroupForecast | None:
        """What to expect of the better group, if there is one."""
        return None if self.better is None else self.better.at(self.baseline)

    def margins(self, level: Numbers, deviate: Numbers) -> Floats:
        """Return the gap's lower limit, in standard errors, if the observed gap is `deviate` of them too small.

        The study has the power if this is 0 or more. Two groups share the shortfall in proportion to their variances,
        which is the likeliest way for it to come about.
        """
        worse = self.worse.at(level)
        better = self._at_baseline
        if better is None:
            standard_error = np.sqrt(worse.variance)
            # Errors come in whole numbers, so against a fixed value the power falls and rises as people are added.
            # Taking off half an error keeps to the troughs.
            continuity_correction = 0.5 / self.worse.trials if self.worse.is_rate else 0.0
            worse_seen = worse.estimate(level - deviate * standard_error - continuity_correction)
            return np.asarray((worse_seen.lower(self.alpha / 2) - self.baseline) / standard_error)

        standard_error = np.sqrt(better.variance + worse.variance)
        worse_seen = worse.estimate(level - deviate * worse.variance / standard_error)
        better_seen = better.estimate(self.baseline + deviate * better.variance / standard_error)
        lower = mover.difference_lower_limits(worse_seen.for_gaps(), better_seen.for_gaps(), self.alpha / 2)
        return np.asarray(lower / standard_error)

    def powers(self, level: Numbers) -> Floats:
        """Return the chance of finding the gap if the worse group's true value is `level`."""
        most = np.full(np.broadcast(level, self.worse.trials).shape, _MOST_DEVIATE)
        deviates = joint_crossings(lambda deviate: self.margins(level, deviate), -most, most, tolerance=1e-5)
        return np.asarray(ndtr(deviates))

    def detectable_levels(self, power: float, tolerance: float = 1e-4) -> Floats:
        """Return the lowest level whose gap from the baseline is found with this `power`.

        It is NaN where there is none, as when not even a rate of 1 would be found. `tolerance` is relative to the gap.
        """
        deviate = float(ndtri(power))
        guess = self._textbook_gap(deviate)
        # A rate must stay just below 1. A mean has no bound, so the search stops far beyond the guess.
        largest_gap = (1 - self.baseline) * (1 - 1e-9) if self.worse.is_rate else guess * 1e6
        least_gap = np.minimum(guess, largest_gap) / 1e3

        def margins(gap: Floats) -> Floats:
            return self.margins(self.baseline + gap, deviate)

        return self.baseline + least_sufficient(margins, guess, least_gap, largest_gap, tolerance)

    def detectable(self, power: float) -> float | None:
        """Return the detectable level of a single test as a plain number, or None if there is none."""
        level = float(self.detectable_levels(power))
        return None if math.isnan(level) else level

    def _textbook_gap(self, deviate: float) -> Floats:
        """Return a first guess at the detectable gap, from the normal approximation at the baseline."""
        variance = sum(group.at(self.baseline).variance for group in (self.worse, self.better) if group is not None)
        standard_errors = deviate - ndtri(self.alpha / 2)
        gap = standard_errors * np.sqrt(variance)
        if self.worse.is_rate:
            # This keeps the guess above 0 at a baseline of 0, which has no variance.
            gap = gap + standard_errors**2 / self.worse.trials
        return np.asarray(gap)

    def expected(self, level: float, alpha: float) -> dict[str, Interval]:
        """Return the intervals of a single study that observes the true values, where the worse group's is `level`.

        For two groups the keys are "baseline", "worse", "difference" and, except for scores, "ratio". Against a
        benchmark they are "worse" and "ratio_to_benchmark".
        """
        worse = self.worse.at(level).estimate(level)
        if self.better is None:
            [worse_limits] = intervals(worse, alpha).each()
            over_benchmark = Interval(*sorted(limit / float(self.baseline) for limit in worse_limits))
            return {"worse": worse_limits, "ratio_to_benchmark": over_benchmark}

        better = self.better.at(self.baseline).estimate(self.baseline)
        found = {
            "baseline": intervals(better, alpha),
            "worse": intervals(worse, alpha),
            "difference": mover.difference(worse, better, alpha),
        }
        is_duration = self.worse.sampling.relative  # Only a duration's spread is relative to its mean.
        if self.worse.is_rate or is_duration:
            found["ratio"] = mover.ratio(worse, better, alpha)
        return {name: limits.each()[0] for name, limits in found.items()}


def subjects_for_gaps(
    sampling: SamplingDesign, baseline: Numbers, level: Numbers, alpha: Numbers, power: float, benchmark: bool = False
) -> Floats:
    """Return the people per group that it takes to tell each `level` from a lower `baseline`.

    The result is NaN where no practicable number does. With `benchmark`, the baseline is a constant and not the true
    value of a second group.
    """
    deviate = float(ndtri(power))

    def margins(subjects: Floats) -> Floats:
        return GapTest.planned(sampling, subjects, baseline, alpha, benchmark).margins(level, deviate)

    start = np.full(np.shape(level), 500.0)
    return np.ceil(least_sufficient(margins, start, least=2, most=MOST_SUBJECTS, tolerance=1e-8))


def required_subjects(
    sampling: SamplingDesign, baseline: float, level: float, alpha: float, power: float, benchmark: bool = False
) -> int | None:
    """Return `subjects_for_gaps` of a single gap as a plain number, or None if no practicable number will do.

    The result is None too if `level` is not above `baseline`, or if either is a rate that is not strictly between 0
    and 1.
    """
    is_rate = sampling.sd is None
    if level <= baseline or (is_rate and not 0 < baseline < level < 1):
        return None
    needed = float(subjects_for_gaps(sampling, baseline, level, alpha, power, benchmark))
    return None if math.isnan(needed) else int(needed)
