"""Two systems tried on the same people: intervals of the gap between them in a rate, and in that rate's Gini.

People who are hard for one system tend to be hard for the other, so the two estimates are correlated. Both intervals
are those of `stats.mover` (the method of variance estimates recovery) with that correlation. A system's Gini says how
unevenly its error rate falls on the groups, from 0 (equal rates) to 1.

Three allowances make the intervals more cautious, and are ours and unpublished. Two lower the correlation
(`PairedRates.from_residuals`), and one is for the Gini's upward bias (`_GiniEstimate.without_bias`).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.stats import scalar_mover as mover
from evenmatch.stats import summaries
from evenmatch.stats.estimate import Interval
from evenmatch.stats.scalar_rates import Rate


@dataclass(frozen=True)
class PairedRates:
    """The same error rate of two systems, and the correlation of the two estimates."""

    first: Rate
    second: Rate
    correlation: float = 0.0

    @classmethod
    def from_residuals(
        cls, first: Rate, second: Rate, products: float, cluster: float, pair_bound: float | None = None
    ) -> "PairedRates":
        """Return the two rates with the correlation `C / sqrt(V_1 V_2)`, where V is the variance of a count of errors.

        Let R_i be person i's residual, their errors minus those expected at the system's rate. The covariance C is
        `products`, from which two allowances are subtracted if it is positive:
        `C = max(0, products - min(products / 2, pair_bound) - cluster^2 / 2)`. The correlation is 0 if either rate has
        no variance, or has one person in all its trials.

        Args:
            first: One system's rate.
            second: The other's.
            products: `sum_i R_i1 R_i2`.
            cluster: The size of the cluster of errors that a rate's interval assumes the sample to have missed (see
                `stats.rates`). Here it stands for one untested person, on whom the systems would disagree.
            pair_bound: For non-mated trials, an upper bound on the sum of the products of the two systems' residuals
                over pairs of people. None for other trials, which need no such allowance.
        """
        scale = math.sqrt(first.variance_of_errors * second.variance_of_errors)
        if not scale or first.degenerate or second.degenerate:
            return cls(first, second)
        covariance = products
        if products > 0:
            if pair_bound is not None:
                # A sum over people counts each pair's product twice. The sum of those products is unknown, so its
                # upper bound is subtracted.
                covariance -= min(products / 2, pair_bound)
            # Systems that happened to fail the same people may yet differ on the next one.
            covariance = max(0.0, covariance - cluster**2 / 2)
        return cls(first, second, correlation=max(-1.0, min(1.0, covariance / scale)))

    def difference(self, alpha: float) -> Interval:
        """Return the interval of the first rate minus the second."""
        return mover.difference(self.first, self.second, alpha, self.correlation)

    def ratio(self, alpha: float) -> Interval:
        """Return the interval of the first rate over the second."""
        return mover.ratio(self.first, self.second, alpha, self.correlation)

    def p_value(self) -> float:
        """Return the p-value of the two rates being equal."""
        return mover.difference_p_value(self.first, self.second, self.correlation)


@dataclass(frozen=True)
class _GiniEstimate:
    """One system's Gini over some groups, in the form of an `Estimate`, so that `stats.mover` can compare two."""

    rates: Sequence[Rate]
    value: float
    limits_at: Callable[[float], Interval]
    """Takes a tail probability, and returns the Gini's interval."""
    # Every `Estimate` has these three, but a difference does not use them.
    subjects: int = 0
    degenerate: bool = False
    trial_sd: float = math.nan

    @classmethod
    def of(cls, rates: Sequence[Rate]) -> "_GiniEstimate":
        """Return the Gini of the groups' rates."""

        @cache
        def limits_at(tail: float) -> Interval:
            return summaries.gini_interval(rates, alpha=2 * tail)

        return cls(rates, float(summaries.gini([rate.value for rate in rates])), limits_at)

    def lower(self, tail: float) -> float:
        """Return the lower limit, but at most `value`, which `without_bias` may have moved below the limit."""
        return min(self.value, self.limits_at(tail).lower)

    def upper(self, tail: float) -> float:
        """Return the upper limit."""
        return self.limits_at(tail).upper

    def influences(self) -> Floats:
        """Return how far one standard error of each group's rate moves the Gini, up to a common factor.

        The Gini is `G = sum w_g p_g / sum p_g`, where the weights w_g run from -1 to 1 by the rank of the rate p_g. Its
        derivative in p_g is therefore in proportion to `w_g - G`.
        """
        values, standard_errors = self._values_and_standard_errors()
        rank_weights = np.sign(values[:, None] - values).sum(axis=1) / (len(values) - 1)
        return np.asarray((rank_weights - self.value) * standard_errors)

    def without_bias(self) -> "_GiniEstimate":
        """Return a copy whose value is lowered by an estimate of the Gini's upward bias. The limits stay as they are.

        Sampling noise opens gaps between groups that are truly equal, and every gap adds to a Gini. Noise thus always
        inflates a Gini, and cannot be left to cancel against the other system's noise.
        """
        values, standard_errors = self._values_and_standard_errors()
        pairs = np.triu_indices(len(values), 1)
        gaps = np.abs(values[:, None] - values)[pairs]
        gap_standard_errors = np.hypot(standard_errors[:, None], standard_errors)[pairs]
        # A gap of up to two standard errors is reduced by one standard error. The reduction falls linearly to nothing
        # at a gap of three.
        noise = np.clip(3 * gap_standard_errors - gaps, 0, gap_standard_errors).sum()
        bias = float(noise / values.sum()) / (len(values) - 1)
        return replace(self, value=max(0.0, self.value - bias))

    def _values_and_standard_errors(self) -> tuple[Floats, Floats]:
        """Return the groups' rates, and their standard errors."""
        values = [rate.value for rate in self.rates]
        standard_errors = [math.sqrt(rate.variance_of_errors) / rate.trials for rate in self.rates]
        return np.array(values), np.array(standard_errors)


@dataclass(frozen=True)
class PairedGini:
    """The first system's Gini minus the second's, over the same groups. Different groups share no people."""

    groups: Sequence[PairedRates]

    @cached_property
    def _first(self) -> _GiniEstimate:
        return _GiniEstimate.of([group.first for group in self.groups])

    @cached_property
    def _second(self) -> _GiniEstimate:
        return _GiniEstimate.of([group.second for group in self.groups])

    @property
    def value(self) -> float:
        """The difference, or NaN where a system has no errors."""
        return self._first.value - self._second.value

    @cached_property
    def correlation(self) -> float:
        """The correlation of the two Ginis, from those of the groups' rates, by linearisation."""
        first, second = self._first.influences(), self._second.influences()
        scale = float(np.linalg.norm(first) * np.linalg.norm(second))
        group_correlations = np.array([group.correlation for group in self.groups])
        covariance = float((first * second) @ group_correlations)
        return covariance / scale if scale > 0 else 0.0

    def interval(self, alpha: float) -> Interval:
        """Return the interval of the difference, widened to allow for the upward bias of each Gini.

        The lower limit takes the first Gini without its bias, and the upper limit takes the second without its bias.
        If a system has no errors it has no Gini, and the interval is the whole range from -1 to 1.
        """
        if math.isnan(self.value):
            return Interval(-1.0, 1.0)
        lower = mover.difference(self._first.without_bias(), self._second, alpha, self.correlation).lower
        upper = mover.difference(self._first, self._second.without_bias(), alpha, self.correlation).upper
        return Interval(max(-1.0, lower), min(1.0, upper))

    def p_value(self) -> float:
        """Return the p-value of the two Ginis being equal, after subtracting its bias from the larger one.

        It is 1 if a system has no errors, or if the bias accounts for the whole difference.
        """
        if math.isnan(self.value):
            return 1.0
        smaller, larger = sorted((self._first, self._second), key=lambda gini: gini.value)
        larger = larger.without_bias()
        if larger.value > smaller.value:
            return mover.difference_p_value(larger, smaller, self.correlation)
        return 1.0
