"""Two systems tried on the same people: intervals of the gap between them in a rate, and in that rate's Gini.

People who are hard for one system tend to be hard for the other, so the two estimates are correlated. Both intervals
are those of `stats.mover` (the method of variance estimates recovery) with that correlation. The allowances for shared
pairs, for an unseen disagreement and for the Gini's bias are ours and unpublished.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.stats import mover, summaries
from evenmatch.stats.estimate import Interval
from evenmatch.stats.rates import Rate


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
        """Return the two rates with the correlation `sum_i R_i1 R_i2 / sqrt(V_1 V_2)`, less two allowances.

        R_i is person i's residual, their errors less those expected at the system's rate, and V is the variance of a
        system's number of errors.

        Args:
            first: One system's rate.
            second: The other's.
            products: `sum_i R_i1 R_i2`.
            cluster: The size of the unseen cluster of errors (see `stats.rates`), here of one person on whom the
                systems have yet to disagree.
            pair_bound: For trials of pairs, the most that the same sum of products over pairs can be.
        """
        scale = math.sqrt(first.variance_of_errors * second.variance_of_errors)
        if not scale or first.degenerate or second.degenerate:
            return cls(first, second)
        covariance = products
        if products > 0:
            if pair_bound is not None:
                # A pair's product is counted under both its people. The tallies do not keep it, so the most that it
                # can be comes off.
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
            return summaries.gini_interval(rates, 2 * tail)

        return cls(rates, float(summaries.gini([rate.value for rate in rates])), limits_at)

    def lower(self, tail: float) -> float:
        """Return the lower limit, or the value itself if `without_bias` has put that lower."""
        return min(self.value, self.limits_at(tail).lower)

    def upper(self, tail: float) -> float:
        """Return the upper limit."""
        return self.limits_at(tail).upper

    def influences(self) -> Floats:
        """Return how far one standard error of each group's rate moves the Gini, up to a common factor."""
        values, standard_errors = self._values_and_standard_errors()
        rank_weights = np.sign(values[:, None] - values).sum(axis=1) / (len(values) - 1)
        return np.asarray((rank_weights - self.value) * standard_errors)

    def without_bias(self) -> "_GiniEstimate":
        """Return the Gini less what noise adds to the gaps between groups that may be equal.

        That part always inflates a Gini, so it cannot be left to cancel against the other system's noise.
        """
        values, standard_errors = self._values_and_standard_errors()
        pairs = np.triu_indices(len(values), 1)
        gaps = np.abs(values[:, None] - values)[pairs]
        gap_errors = np.hypot(standard_errors[:, None], standard_errors)[pairs]
        # One standard error comes off a gap of up to two, and nothing off a gap of more than three.
        noise = np.clip(3 * gap_errors - gaps, 0, gap_errors).sum()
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
        """Return the interval of the difference. For each limit, the bias comes off the Gini that would tighten it."""
        if math.isnan(self.value):
            return Interval(-1.0, 1.0)
        lower = mover.difference(self._first.without_bias(), self._second, alpha, self.correlation).lower
        upper = mover.difference(self._first, self._second.without_bias(), alpha, self.correlation).upper
        return Interval(max(-1.0, lower), min(1.0, upper))

    def p_value(self) -> float:
        """Return the p-value of the two Ginis being equal, once the bias has come off the larger."""
        if math.isnan(self.value):
            return 1.0
        smaller, larger = sorted((self._first, self._second), key=lambda gini: gini.value)
        larger = larger.without_bias()
        if larger.value > smaller.value:
            return mover.difference_p_value(larger, smaller, self.correlation)
        return 1.0
