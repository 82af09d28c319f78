"""Means and quantiles of values, such as scores or durations, with intervals that are clustered by person.

Both give a confidence limit at any `tail`, which is the probability that the true value lies beyond that limit.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.stats.rates import PairSums, people_per_trial
from evenmatch.stats.scalar_rates import Rate, RateDesign

_HARMLESS_SKEWNESS = 0.1
"""A mean's skewness g lengthens its interval only by as much as it exceeds this."""
_SKEW_WEIGHT = 4
"""The multiple of the Edgeworth term that is added to the t quantile."""
_ROUNDING = 1e-12
"""The least relative rounding error that a sum is assumed to have. A sum of very many terms is allowed more."""


@dataclass(frozen=True)
class Mean:
    """A mean over trials, with a t interval on its cluster-robust variance.

    A sample that missed a long tail has both a low mean and a low variance, so a plain t interval falls short
    on that side. Where people's residuals are clearly skewed, that side is lengthened by a multiple of the
    Edgeworth term of the t statistic. The multiple and the cut-off are ours, chosen by simulation.

    Take N values, of which subject i has M_i that add up to S_i. As in `stats.rates`, the leverage h is about
    `sum M_i^2 / N^2`, and the degrees of freedom v0 are the effective number of people minus 1::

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
    """The standard deviation of single values."""
    standard_error: float
    freedom: float
    """The degrees of freedom of the standard error."""
    degenerate: bool = False
    """Whether there are fewer than two trials, or one person is in all of them. The limits are then infinite."""
    skewness: float = 0.0
    """g, the skewness of the mean itself and not of single values."""
    rounding: float = 0.0
    """The least distance from the mean to a limit, which covers rounding error. Without it, two groups whose values are
    all the same could differ significantly, by their last digit."""

    @classmethod
    def independent(cls, trials: int, total: float, sum_of_squares: float) -> "Mean":
        """Return the mean of independent trials, from their number, their sum and their sum of squares.

        A spread so small that it could be rounding error is taken as 0.
        """
        if trials < 2:
            value = total if trials else math.nan
            return cls(
                value, trials, subjects=trials, sd=math.nan, standard_error=math.inf, freedom=1.0, degenerate=True
            )
        value = total / trials
        relative_rounding = max(_ROUNDING, trials * math.ulp(1.0))
        squared_deviations = sum_of_squares - total * value
        sd = 0.0
        if squared_deviations > relative_rounding * sum_of_squares:
            sd = math.sqrt(squared_deviations / (trials - 1))
        return cls(
            value,
            trials,
            subjects=trials,
            sd=sd,
            standard_error=sd / math.sqrt(trials),
            freedom=trials - 1,
            rounding=relative_rounding * abs(value),
        )

    @classmethod
    def from_subjects(
        cls, counts: Ints, sums: Floats, sum_of_squares: float, pair_trials_squared: float | None = None
    ) -> "Mean":
        """Return the mean from each subject's number of values and their sum.

        For trials of pairs, give `pair_trials_squared`, the sum of the squares of each pair's trials. A trial is then
        counted under both of its subjects in `counts` and `sums`, but once in `sum_of_squares`.
        """
        pairs = None if pair_trials_squared is None else PairSums(pair_trials_squared, errors_squared=None)
        trials = int(counts.sum()) // people_per_trial(pairs)
        total = float(sums.sum()) / people_per_trial(pairs)
        mean = replace(cls.independent(trials, total, sum_of_squares), subjects=int(np.count_nonzero(counts)))
        if mean.degenerate:
            return mean
        # A rate's design depends only on how trials are spread over people, so it gives h and v0 for a mean too.
        design = RateDesign.of(counts, pairs)
        if design.degenerate:
            return replace(mean, standard_error=math.inf, degenerate=True)

        residuals = sums - mean.value * counts
        # If all the values are the same, the residuals are only rounding error.
        residual_norm = float(np.linalg.norm(residuals)) if mean.sd else 0.0
        return replace(
            mean,
            standard_error=residual_norm / math.sqrt(1 - design.leverage) / mean.trials,
            freedom=design.freedom,
            skewness=float(np.sum((residuals / residual_norm) ** 3)) if residual_norm else 0.0,
        )

    def moved(self, offset: float, sign: float) -> "Mean":
        """Return the `Mean` that would result if every value x became `sign * (x + offset)`. `sign` is 1 or -1."""
        return replace(self, value=sign * (self.value + offset), skewness=sign * self.skewness)

    @property
    def trial_sd(self) -> float:
        """The standard error if trials were independent."""
        return self.sd / math.sqrt(self.trials)

    def lower(self, tail: float) -> float:
        """Return the lower limit, which a negative skew moves further out."""
        return self.value - self._margin(tail, -self.skewness)

    def upper(self, tail: float) -> float:
        """Return the upper limit, which a positive skew moves further out."""
        return self.value + self._margin(tail, self.skewness)

    def _margin(self, tail: float, skewness: float) -> float:
        """Return the distance from the mean to one limit, given the skewness towards that limit."""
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
    """A quantile of durations, with Woodruff's interval: the limits of the share below it, turned into values.

    Where that share has the limits (l, u) among n values, the quantile has as limits the values of rank
    `floor(l (n + 1))` and `ceil(u (n + 1))`.

    References:
        Woodruff, R. S. (1952). Confidence intervals for medians and other position measures. Journal of the American
        Statistical Association 47(260), 635-646.
    """

    value: float
    ordered: Floats
    """All the values, ascending."""
    share_below: Rate
    """The share of the values that lie below the quantile, as a `Rate` with an interval that is clustered by person.
    The rate's "errors" are the values below the quantile."""

    @classmethod
    def from_values(cls, values: Floats, subjects: Ints, share: float) -> "Quantile":
        """Return the quantile that has this `share` of the `values` below it. `subjects` says whose each value is.

        With no values, the quantile is NaN.
        """
        if len(values) == 0:
            return cls(math.nan, values, Rate(errors=0, trials=0, subjects=0, degenerate=True))
        value = float(np.quantile(values, share))
        person_of_value = (np.cumsum(np.bincount(subjects) > 0) - 1)[subjects]
        values_per_person = np.bincount(person_of_value)

        def rate_of(is_below: Bools) -> Rate:
            below_per_person = np.bincount(person_of_value[is_below], minlength=len(values_per_person))
            return Rate.from_subjects(values_per_person, below_per_person)

        # Values that equal the quantile can be counted as below it or as above. The larger design effect is kept.
        clustered = max(rate_of(values <= value), rate_of(values < value), key=lambda rate: rate.design_effect)
        # Only its design effects are used: the share below the quantile is `share` by definition.
        share_below = replace(clustered, errors=share * len(values))
        return cls(value, ordered=np.sort(values), share_below=share_below)

    @property
    def subjects(self) -> int:
        """The number of people who have a value."""
        return self.share_below.subjects

    @property
    def degenerate(self) -> bool:
        """Whether there are no values, or all are one person's."""
        return self.share_below.degenerate

    @property
    def trial_sd(self) -> float:
        """The standard error if trials were independent.

        With s the binomial standard error of the share below the quantile, it is a quarter of the distance between the
        sample's quantiles at `share - 2 s` and at `share + 2 s`.
        """
        shares = np.clip(self.share_below.value + np.array([-2, 2]) * self.share_below.trial_sd, 0, 1)
        return float(np.ptp(np.quantile(self.ordered, shares))) / 4

    def lower(self, tail: float) -> float:
        """Return the lower limit. It is 0 where the data are too few to rule out a value below all that were seen."""
        rank = math.floor(self.share_below.lower(tail) * (len(self.ordered) + 1))
        if rank < 1:
            return 0.0
        return min(self.value, float(self.ordered[rank - 1]))

    def upper(self, tail: float) -> float:
        """Return the upper limit. It is infinite where the data are too few to rule out a value above all seen."""
        rank = math.ceil(self.share_below.upper(tail) * (len(self.ordered) + 1))
        if rank > len(self.ordered):
            return math.inf
        return max(self.value, float(self.ordered[rank - 1]))
