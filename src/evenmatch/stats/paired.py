"""Two systems tried on the same people: intervals of the gap in a rate, and in its Gini.

Both are MOVER intervals with the correlation that the shared people bring. The allowances for shared pairs,
for an unseen disagreement and for the Gini's bias are ours and unpublished.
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
    """One rate of two systems."""

    first: Rate
    second: Rate
    correlation: float = 0.0

    @classmethod
    def from_residuals(
        cls, first: Rate, second: Rate, products: float, cluster: float, pair_bound: float | None = None
    ) -> "PairedRates":
        """From the sum over people of the products of the two systems' residuals, errors less those expected.

        `cluster` is the size of one person's imagined errors. For trials of pairs, `pair_bound` is the most
        that the same sum over pairs can be.

        The correlation is `sum_i R_i1 R_i2 / sqrt(V_1 V_2)`, with `V = D X (1 - p)` in the notation of `stats.rates`.
        """
        spread = math.sqrt(_variance(first) * _variance(second))
        if not spread or first.degenerate or second.degenerate:
            return cls(first, second)
        if products > 0:
            # A pair's product is counted under both its people. The tallies do not keep it, so the most that it
            # can be comes off.
            products -= 0.0 if pair_bound is None else min(products / 2, pair_bound)
            # Systems that happened to fail the same people may yet differ on the next one.
            products = max(0.0, products - cluster**2 / 2)
        return cls(first, second, max(-1.0, min(1.0, products / spread)))

    def difference(self, alpha: float) -> Interval:
        return mover.difference(self.first, self.second, alpha, self.correlation)

    def ratio(self, alpha: float) -> Interval:
        return mover.ratio(self.first, self.second, alpha, self.correlation)

    def p_value(self) -> float:
        return mover.difference_p_value(self.first, self.second, self.correlation)


@dataclass(frozen=True)
class _Gini:
    """One system's Gini as an estimate."""

    rates: Sequence[Rate]
    value: float
    limits: Callable[[float], Interval]
    subjects: int = 0
    degenerate: bool = False
    trial_sd: float = math.nan

    @classmethod
    def of(cls, rates: Sequence[Rate]) -> "_Gini":
        value = float(summaries.gini([rate.value for rate in rates]))
        return cls(rates, value, cache(lambda tail: summaries.gini_interval(rates, 2 * tail)))

    def lower(self, tail: float) -> float:
        return min(self.value, self.limits(tail).lower)

    def upper(self, tail: float) -> float:
        return self.limits(tail).upper

    def _values_and_errors(self) -> tuple[Floats, Floats]:
        errors = [math.sqrt(_variance(rate)) / rate.trials for rate in self.rates]
        return np.array([rate.value for rate in self.rates]), np.array(errors)

    def influences(self) -> Floats:
        """How far one standard error of each group's rate moves the Gini, up to a common factor."""
        values, errors = self._values_and_errors()
        return np.asarray((np.sign(values[:, None] - values).sum(axis=1) / (len(values) - 1) - self.value) * errors)

    def less_bias(self) -> "_Gini":
        """Without what noise adds to the gaps between groups that may be equal.

        That part always inflates a Gini, so it cannot be left to cancel against the other system's noise.
        """
        values, errors = self._values_and_errors()
        pairs = np.triu_indices(len(values), 1)
        gaps, sds = np.abs(values[:, None] - values)[pairs], np.hypot(errors[:, None], errors)[pairs]
        # One standard error comes off a gap of up to two, and nothing off a gap of more than three.
        excess = np.clip(3 * sds - gaps, 0, sds).sum()
        return replace(self, value=max(0.0, self.value - float(excess / values.sum()) / (len(values) - 1)))


@dataclass(frozen=True)
class PairedGini:
    """The first system's Gini minus the second's. Groups share no one."""

    groups: Sequence[PairedRates]

    @cached_property
    def _ginis(self) -> tuple[_Gini, _Gini]:
        return _Gini.of([pair.first for pair in self.groups]), _Gini.of([pair.second for pair in self.groups])

    @property
    def value(self) -> float:
        """NaN where a system has no errors."""
        return self._ginis[0].value - self._ginis[1].value

    @cached_property
    def correlation(self) -> float:
        first, second = (gini.influences() for gini in self._ginis)
        spread = float(np.linalg.norm(first) * np.linalg.norm(second))
        together = float(first * second @ np.array([pair.correlation for pair in self.groups]))
        return together / spread if spread > 0 else 0.0

    def interval(self, alpha: float) -> Interval:
        if math.isnan(self.value):
            return Interval(-1.0, 1.0)
        first, second = self._ginis
        lower = mover.difference(first.less_bias(), second, alpha, self.correlation).lower
        upper = mover.difference(first, second.less_bias(), alpha, self.correlation).upper
        return Interval(max(-1.0, lower), min(1.0, upper))

    def p_value(self) -> float:
        if math.isnan(self.value):
            return 1.0
        smaller, larger = sorted(self._ginis, key=lambda gini: gini.value)
        larger = larger.less_bias()
        return mover.difference_p_value(larger, smaller, self.correlation) if larger.value > smaller.value else 1.0


def _variance(rate: Rate) -> float:
    """The variance of the number of errors."""
    return rate.design_effect * rate.errors * (1 - rate.value) if rate.trials else 0.0
