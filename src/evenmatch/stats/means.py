"""Means and quantiles of values that share people."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from evenmatch._arrays import Floats, Ints
from evenmatch.stats.rates import Design, PairSums, Rate

_HARMLESS_SKEWNESS = 0.1
_SKEW_WEIGHT = 4
_ROUNDING = 1e-12
"""How far rounding may move a sum, as a share of it. In a long one it grows with the number of terms."""


@dataclass(frozen=True)
class Mean:
    """A mean over trials, with a t interval on its cluster-robust variance.

    A sample that missed a long tail has both a low mean and a low variance, so a plain t interval falls short
    on that side. Where people's residuals are clearly skewed, that side is lengthened by a multiple of the
    Edgeworth term of the t statistic. The multiple and the cut-off are ours, chosen by simulation.

    With N values, of which subject i has M_i that add up to S_i, and the leverage h and degrees of freedom v0 of
    `stats.rates`::

        R_i = S_i - mean M_i;  standard error = sqrt(sum R_i^2 / (1 - h)) / N;  g = sum R_i^3 / (sum R_i^2)^1.5
        t = the t quantile on v0, plus 4 max(0, |g| - 0.1) (2 t^2 + 1) / 6 on the side of the skew

    References:
        Aronow, P. M., Samii, C. and Assenova, V. A. (2015). Cluster-robust variance estimation for dyadic data.
        Political Analysis 23(4), 564-577.
    """

    value: float
    trials: int
    subjects: int
    sd: float
    """Of single values."""
    standard_error: float
    freedom: float
    degenerate: bool = False
    skewness: float = 0.0
    """Of the mean itself, not of single values."""
    rounding: float = 0.0
    """The least margin. Without it, two groups whose values are all the same could differ in the last digit."""

    @classmethod
    def independent(cls, trials: int, total: float, sum_of_squares: float) -> "Mean":
        """Of trials that share no one."""
        if trials < 2:
            return cls(total if trials else math.nan, trials, trials, math.nan, math.inf, 1.0, degenerate=True)
        value, noise = total / trials, max(_ROUNDING, trials * math.ulp(1.0))
        spread = sum_of_squares - total * value
        sd = math.sqrt(spread / (trials - 1)) if spread > noise * sum_of_squares else 0.0
        return cls(value, trials, trials, sd, sd / math.sqrt(trials), trials - 1, rounding=noise * abs(value))

    @classmethod
    def from_subjects(
        cls, counts: Ints, sums: Floats, sum_of_squares: float, pair_trials_squared: float | None = None
    ) -> "Mean":
        """From each subject's number of values and their sum.

        With `pair_trials_squared`, a trial is counted under both of its subjects, but once in `sum_of_squares`.
        """
        pairs = None if pair_trials_squared is None else PairSums(pair_trials_squared, None)
        ends = 2 if pairs else 1
        plain = cls.independent(int(counts.sum()) // ends, float(sums.sum()) / ends, sum_of_squares)
        plain = replace(plain, subjects=int(np.count_nonzero(counts)))
        if plain.degenerate or (design := Design.of(counts, pairs)).degenerate:
            return replace(plain, standard_error=math.inf, degenerate=True)
        residuals = sums - plain.value * counts
        spread = float(np.linalg.norm(residuals)) if plain.sd else 0.0
        return replace(
            plain,
            standard_error=spread / math.sqrt(1 - design.leverage) / plain.trials,
            freedom=design.freedom,
            skewness=float(np.sum((residuals / spread) ** 3)) if spread else 0.0,
        )

    def moved(self, offset: float, sign: float) -> "Mean":
        """The mean of `sign * (value + offset)`."""
        return replace(self, value=sign * (self.value + offset), skewness=sign * self.skewness)

    @property
    def trial_sd(self) -> float:
        return self.sd / math.sqrt(self.trials)

    def lower(self, tail: float) -> float:
        return self.value - self._margin(tail, -self.skewness)

    def upper(self, tail: float) -> float:
        return self.value + self._margin(tail, self.skewness)

    def _margin(self, tail: float, skewness: float) -> float:
        if self.degenerate:
            return math.inf
        if not self.standard_error:
            return self.rounding
        t = abs(float(stdtrit(self.freedom, tail)))
        if skewness > _HARMLESS_SKEWNESS:
            t += _SKEW_WEIGHT * (skewness - _HARMLESS_SKEWNESS) * (2 * t * t + 1) / 6
        return max(self.rounding, t * self.standard_error)


@dataclass(frozen=True, eq=False)
class Quantile:
    """A quantile of durations, by Woodruff's method: the limits of the share below it, turned into values.

    Where that share has the limits (l, u) among n values, the quantile has as limits the values of rank
    `floor(l (n + 1))` and `ceil(u (n + 1))`.

    References:
        Woodruff, R. S. (1952). Confidence intervals for medians and other position measures. Journal of the American
        Statistical Association 47(260), 635-646.
    """

    value: float
    ordered: Floats
    below: Rate

    @classmethod
    def from_values(cls, values: Floats, subjects: Ints, share: float) -> "Quantile":
        """From each value and the number of its subject."""
        if len(values) == 0:
            return cls(math.nan, values, Rate(0, 0, 0, degenerate=True))
        value = float(np.quantile(values, share))
        people = np.unique(subjects, return_inverse=True)[1]
        counts = np.bincount(people)
        # Among ties, either side of the value may show how people cluster. The wider one is kept.
        sides = [
            Rate.from_subjects(counts, np.bincount(people[side], minlength=len(counts)))
            for side in (values <= value, values < value)
        ]
        below = max(sides, key=lambda rate: rate.design_effect)
        return cls(value, np.sort(values), replace(below, errors=share * len(values)))

    @property
    def subjects(self) -> int:
        return self.below.subjects

    @property
    def degenerate(self) -> bool:
        return self.below.degenerate

    @property
    def trial_sd(self) -> float:
        shares = np.clip(self.below.value + np.array([-2, 2]) * self.below.trial_sd, 0, 1)
        return float(np.ptp(np.quantile(self.ordered, shares))) / 4

    def lower(self, tail: float) -> float:
        rank = math.floor(self.below.lower(tail) * (len(self.ordered) + 1))
        return min(self.value, float(self.ordered[rank - 1])) if rank >= 1 else 0.0

    def upper(self, tail: float) -> float:
        """Infinite where the data are too few to rule out a value above all that were seen."""
        rank = math.ceil(self.below.upper(tail) * (len(self.ordered) + 1))
        return max(self.value, float(self.ordered[rank - 1])) if rank <= len(self.ordered) else math.inf
