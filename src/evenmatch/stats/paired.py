"""Two systems tried on the same people: intervals of the gap between them in a rate, and in that rate's Gini.

People who are hard for one system tend to be hard for the other, so the two estimates are correlated. A system's Gini
says how unevenly its error rate falls on the groups, from 0 (equal rates) to 1.

Every limit here is that of a *contrast* `c1 p1 + c2 p2` of the two systems' rates. Its margin is recovered from the
rates' limits for gaps (`Rates.for_gaps`), as in `stats.mover`. With r the correlation::

    margin^2 = (1 - |r|) (a^2 + b^2) + |r| s^2

Here a and b are how far the contrast falls when one rate alone goes to its worse limit. s is how far it falls when both
go to their limits together: the same way if r is positive, and opposite ways if it is negative. For a difference with
r <= 0, or with symmetric limits, this is the usual MOVER margin. Otherwise it lets the lopsidedness that two systems
share cancel, so that near-identical systems get a narrow interval.

That margin, the allowance in `PairedRates.from_sums` and the interval of `PairedGinis` are ours and unpublished.
Everything is a function of arrays, with an item for each comparison.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evenmatch._arrays import Floats, Index, Ints
from evenmatch.stats.estimate import Intervals
from evenmatch.stats.mover import alphas_at_zero
from evenmatch.stats.rates import Rates
from evenmatch.stats.roots import crossings
from evenmatch.stats.summaries import gini

_LEAST_DISAGREEMENT = 2.0
"""The least size of the unseen disagreement. With less, the limits miss too often where two systems seldom disagree."""
_SHARED_NOISE = (0.0, 0.25, 0.5, 0.75, 1.0)
"""The mixes m of `PairedGinis`, each of which gives an order that the second system's groups may truly have."""


class ResidualSums(NamedTuple):
    """What one system's rates bring to a covariance. `stats.rates` defines the symbols."""

    squares: Floats
    """S2, the sum of the squares of the people's residuals."""
    pair_trials_squared: Floats
    """Q, which is 0 for trials of one person."""
    pair_errors_squared: Floats
    """Sxx, which is 0 for trials of one person and where it is unknown."""
    leverage: Floats
    """h, the share of the variance that estimating the mean takes away."""
    cluster: Floats
    """w', the size of the cluster of errors that the limits for gaps assume the sample to have missed."""
    lump: Floats
    """The number of errors that one event is known to bring at once."""


class _Reach(NamedTuple):
    """How far some rates' limits lie below and above them."""

    down: Floats
    up: Floats

    @classmethod
    def of(cls, rates: Rates, tail: ArrayLike) -> "_Reach":
        """Return the distances to the limits for gaps, at the one-sided probability `tail`."""
        limits = rates.for_gaps()
        return cls(rates.value - limits.lower(tail), limits.upper(tail) - rates.value)


def _squared_margins(c1: ArrayLike, first: _Reach, c2: ArrayLike, second: _Reach, r: Floats) -> Floats:
    """Return the squares of the distances from the contrasts `c1 p1 + c2 p2` down to their lower limits."""
    # Each of these is how far the contrast falls when one rate goes to one of its limits.
    first_down, first_up = np.multiply(c1, first.down), -np.multiply(c1, first.up)
    second_down, second_up = np.multiply(c2, second.down), -np.multiply(c2, second.up)
    alone = np.maximum(first_down, first_up) ** 2 + np.maximum(second_down, second_up) ** 2
    same_way = np.maximum(first_down + second_down, first_up + second_up)
    opposite_ways = np.maximum(first_down + second_up, first_up + second_down)
    together = np.maximum(0.0, np.where(r > 0, same_way, opposite_ways))
    return np.asarray((1 - np.abs(r)) * alone + np.abs(r) * together**2)


@dataclass(frozen=True)
class PairedRates:
    """The same error rates of two systems, and the correlation of each two estimates. All have one shape.

    The difference excludes 0 exactly where the ratio excludes 1 and the p-value is below alpha, since all three ask
    whether the limits of the contrast `p1 - p2` exclude 0.

    >>> both = PairedRates(Rates.independent(111, 10_000), Rates.independent(110, 10_000), np.array(0.99))
    >>> [round(float(limit), 2) for limit in both.ratio(0.05)]
    [0.98, 1.04]
    """

    first: Rates
    second: Rates
    correlation: Floats

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def from_sums(
        cls,
        first: Rates,
        second: Rates,
        *,
        sums: tuple[ResidualSums, ResidualSums],
        products: Floats,
        pair_products: Floats | None,
    ) -> "PairedRates":
        """Return the rates with their correlations, which are 0 where either rate has no variance or is degenerate.

        The covariance C is estimated in the same way as a rate's variance W, so that identical systems have C = W.
        A positive `C / sqrt(W1 W2)` is then lowered, at most to 0, to allow for one untested person on whom the systems
        would disagree by k errors. That adds `k^2` to the variance of the difference between their numbers of errors.
        k is w', but at most one more than the larger design effect, which is the size of the clusters that were seen.
        It is at least 2, and at least the number of errors that one event is known to bring.

        Args:
            first: One system's rates.
            second: The other's.
            sums: The sums behind the variance of each.
            products: S, the sum over people of the products of their residuals under the two systems.
            pair_products: The sum over pairs of people of the products of their errors under the two systems. It is
                None for trials of one person, and where a list of false matches was not kept.
        """
        one, other = sums
        first_within = np.maximum(0.0, one.pair_errors_squared - first.value**2 * one.pair_trials_squared)
        second_within = np.maximum(0.0, other.pair_errors_squared - second.value**2 * other.pair_trials_squared)
        first_unfloored = (one.squares - first_within) / (1 - one.leverage)
        second_unfloored = (other.squares - second_within) / (1 - other.leverage)
        first_variance = np.maximum(first_unfloored, first_within)
        second_variance = np.maximum(second_unfloored, second_within)

        # A sum over people counts twice the covariance within pairs, P.
        share_left = np.sqrt((1 - one.leverage) * (1 - other.leverage))
        if pair_products is None:
            # This bound on P leaves all the variance within pairs in the variance of the difference.
            covariance = (products - (first_within + second_within) / 2) / share_left
        else:
            by_chance = first.value * second.value * np.sqrt(one.pair_trials_squared * other.pair_trials_squared)
            within = np.maximum(0.0, pair_products - by_chance)
            covariance = (products - within) / share_left
            # P is the floor of the covariance, but raises it no further than their floors raised the variances.
            most_raised = np.sqrt((first_variance - first_unfloored) * (second_variance - second_unfloored))
            covariance = covariance + np.clip(within - covariance, 0.0, most_raised)

        seen = np.clip(covariance / np.sqrt(first_variance * second_variance), -1.0, 1.0)
        cluster_seen = np.maximum(first.design_effect, second.design_effect)
        cluster = np.minimum(np.maximum(one.cluster, other.cluster), 1 + cluster_seen)
        disagreement = np.maximum(np.maximum(cluster, _LEAST_DISAGREEMENT), np.maximum(one.lump, other.lump))
        allowance = disagreement**2 / 2 / np.sqrt(first.variance_of_errors * second.variance_of_errors)
        correlation = np.where(seen > 0, np.maximum(0.0, seen - allowance), seen)
        is_known = np.isfinite(correlation) & (first_variance * second_variance > 0)
        return cls(first, second, np.where(is_known & ~first.degenerate & ~second.degenerate, correlation, 0.0))

    @classmethod
    def joined(cls, parts: Sequence["PairedRates"]) -> "PairedRates":
        """Return the comparisons of all the parts, one after another, in one dimension."""
        first, second = Rates.joined([part.first for part in parts]), Rates.joined([part.second for part in parts])
        return cls(first, second, np.concatenate([np.ravel(part.correlation) for part in parts]))

    def __getitem__(self, index: Index) -> "PairedRates":
        return PairedRates(self.first[index], self.second[index], np.asarray(self.correlation[index]))

    def swapped(self) -> "PairedRates":
        """Return the same comparisons with the second system first."""
        return PairedRates(self.second, self.first, self.correlation)

    def difference(self, alpha: float) -> Intervals:
        """Return the intervals of the first rate minus the second."""
        lower, upper = self._difference_limits(alpha / 2)
        return Intervals(np.maximum(-1.0, lower), np.minimum(1.0, upper))

    @np.errstate(divide="ignore", invalid="ignore")
    def ratio(self, alpha: float) -> Intervals:
        """Return the intervals of the first rate over the second. An upper limit may be infinite.

        The lower limit is the t at which the lower limit of the contrast `p1 - t p2` is 0, as in Fieller's method.
        The upper limit is 1 over the lower limit of the inverse ratio.
        """
        both_ways = PairedRates.joined([self, self.swapped()])
        lower, inverse_lower = both_ways._ratio_lower_limits(alpha / 2).reshape(2, *self.correlation.shape)
        # Rounding could otherwise put a limit a little past the estimate.
        estimate = self.first.value / self.second.value
        return Intervals(np.fmin(lower, estimate), np.fmax(1 / inverse_lower, estimate))

    def p_values(self) -> Floats:
        """Return the p-values of the two rates being equal: the alpha at which their difference just reaches 0."""
        flat = PairedRates.joined([self])

        def clearance(tails: Floats, positions: Ints) -> Floats:
            lower, upper = flat[positions]._difference_limits(tails)
            return np.asarray(np.maximum(lower, -upper))

        return alphas_at_zero(clearance, self.correlation.size).reshape(self.correlation.shape)

    def _difference_limits(self, tail: ArrayLike) -> Intervals:
        """Return the limits of the contrast `p1 - p2`, each at the one-sided probability `tail`."""
        first, second = _Reach.of(self.first, tail), _Reach.of(self.second, tail)
        difference = self.first.value - self.second.value
        below = np.sqrt(_squared_margins(1.0, first, -1.0, second, self.correlation))
        above = np.sqrt(_squared_margins(-1.0, first, 1.0, second, self.correlation))
        return Intervals(difference - below, difference + above)

    @np.errstate(divide="ignore", invalid="ignore")
    def _ratio_lower_limits(self, tail: float) -> Floats:
        """Return the lower limits of the ratios, for comparisons that lie in one dimension.

        The search is over the weight `t / (1 + t)`, which runs from 0 to 1. The contrast's limit is concave in it and
        is not negative at 0, so it crosses 0 once.
        """
        x, y = self.first.value, self.second.value
        x_reach, y_reach = _Reach.of(self.first, tail), _Reach.of(self.second, tail)

        def contrast_limits(weights: Floats, at: Ints) -> Floats:
            first, second = _Reach(x_reach.down[at], x_reach.up[at]), _Reach(y_reach.down[at], y_reach.up[at])
            margins = np.sqrt(_squared_margins(1 - weights, first, -weights, second, self.correlation[at]))
            return np.asarray((1 - weights) * x[at] - weights * y[at] - margins)

        at_estimate = np.nan_to_num(x / (x + y))
        weights = crossings(contrast_limits, 0.0, at_estimate, np.arange(len(x)), tolerance=1e-14)
        return np.where(x > 0, weights / (1 - weights), 0.0)


@dataclass(frozen=True)
class PairedGinis:
    """The first system's Ginis minus the second's. The groups lie along the last axis, and share no people.

    With q each group's share of the sum of a system's rates, its Gini is `sum w q`, where the weights w run from -1 to
    1 by rank. Any other order of the weights gives less. So a Gini has a kink wherever two groups change places, and
    noise that both systems share may widen the gap of one while it closes or reverses that of the other.

    The lower limit is therefore the least of the limits of `sum w q1 - sum v q2` over several orders v that the second
    system's groups may truly have. They are the orders of `(1 - m) q2 - m q1`, from the one seen (m = 0) to the
    reverse of the first system's (m = 1). An order that the data rule out gives a high limit, and so has no effect.
    Sampling noise inflates gaps, so an allowance comes off those of the first system, and off those of the second
    that an order reverses.

    Whatever the true orders, the difference is also at least `sum v (q1 - q2)` with v in the order of `q2 - q1`. The
    lower limit of that is used where it is higher. It is never positive, but is near 0 for near-identical systems.
    The upper limit is found in the same way with the systems swapped.
    """

    groups: PairedRates

    @cached_property
    def value(self) -> Floats:
        """The differences, or NaN where a system has no errors."""
        return gini(self.groups.first.value) - gini(self.groups.second.value)

    @property
    @np.errstate(divide="ignore", invalid="ignore")
    def correlation(self) -> Floats:
        """The correlations of the two Ginis if the groups are truly in the orders seen. No limit depends on them."""
        influences = []
        for rates in (self.groups.first, self.groups.second):
            _, slopes = _linearised(rates.value, _weights_as_seen(rates))
            influences.append(slopes * _standard_errors(rates))
        first, second = influences
        scale = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
        return np.where(scale > 0, (first * second * self.groups.correlation).sum(axis=-1) / scale, 0.0)

    def intervals(self, alpha: float) -> Intervals:
        """Return the intervals of the differences. Where a system has no errors, they run from -1 to 1."""
        first, second = _Reach.of(self.groups.first, alpha / 2), _Reach.of(self.groups.second, alpha / 2)
        lower = _gini_lower_limits(self.groups, first, second)
        upper = -_gini_lower_limits(self.groups.swapped(), second, first)
        # Rounding could otherwise put a limit a little past the estimate.
        return Intervals(np.fmin(lower, self.value), np.fmax(upper, self.value))

    def p_values(self) -> Floats:
        """Return the p-values of the two Ginis being equal. They are 1 where a system has no errors."""
        count, size = self.value.size, self.groups.correlation.size
        both_ways = PairedRates.joined([self.groups, self.groups.swapped()])
        # Each row of these positions is one comparison, with the system of the larger Gini first.
        rows = np.arange(size).reshape(count, -1) + np.where(self.value.reshape(count, 1) < 0, size, 0)

        def clearance(tails: Floats, positions: Ints) -> Floats:
            some, tail = both_ways[rows[positions]], tails[..., None]
            return _gini_lower_limits(some, _Reach.of(some.first, tail), _Reach.of(some.second, tail))

        return alphas_at_zero(clearance, count).reshape(self.value.shape)


def _gini_lower_limits(groups: PairedRates, first_reach: _Reach, second_reach: _Reach) -> Floats:
    """Return the lower limits that `PairedGinis` describes, which are -1 where a system has no errors."""

    def limits_in_order(first_weights: Floats, second_weights: Floats) -> Floats:
        """Return the lower limits of `sum w q1 - sum v q2`, which is a sum of one contrast for each group."""
        first, first_slopes = _linearised(groups.first.value, first_weights)
        second, second_slopes = _linearised(groups.second.value, second_weights)
        squares = _squared_margins(first_slopes, first_reach, -second_slopes, second_reach, groups.correlation)
        return np.asarray(first - second - np.sqrt(squares.sum(axis=-1)))

    first_shares, second_shares = _shares(groups.first.value), _shares(groups.second.value)
    as_seen = _weights_as_seen(groups.first)
    mixes = np.stack([(1 - mix) * second_shares - mix * first_shares for mix in _SHARED_NOISE])
    orders = _rank_weights(mixes, ties=-as_seen)
    # Another order lowers the second system's sum by the gaps that it reverses, and noise has inflated those too.
    lowered_by = gini(groups.second.value) - (orders * second_shares).sum(axis=-1)
    limits = limits_in_order(as_seen, orders) - np.minimum(lowered_by, _upward_bias(groups.second))
    least = limits.min(axis=0) - _upward_bias(groups.first)

    most_adverse = _rank_weights(second_shares - first_shares, ties=as_seen)
    from_likeness = np.minimum(0.0, limits_in_order(most_adverse, most_adverse))
    return np.asarray(np.fmax(-1.0, np.maximum(least, from_likeness)))


def _linearised(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return `sum w q` for some rates, and its derivative in each of them."""
    weighted = (weights * _shares(values)).sum(axis=-1, keepdims=True)
    return weighted[..., 0], (weights - weighted) / _totals(values)


def _upward_bias(rates: Rates) -> Floats:
    """Return an allowance for the gaps that sampling noise opens between equal groups, each of which adds to a Gini."""
    values, errors = rates.value, _standard_errors(rates)
    group_count = values.shape[-1]
    noise = np.zeros(values.shape[:-1])
    for group in range(1, group_count):
        gaps = np.abs(values[..., :group] - values[..., group, None])
        gap_errors = np.hypot(errors[..., :group], errors[..., group, None])
        # A gap of up to two standard errors loses one of them, or all of itself if that is less. The loss falls
        # linearly to nothing at a gap of three.
        noise += np.clip(3 * gap_errors - gaps, 0, np.minimum(gaps, gap_errors)).sum(axis=-1)
    return np.asarray(noise / _totals(values)[..., 0] / (group_count - 1))


def _weights_as_seen(rates: Rates) -> Floats:
    """Return the Gini's weights w. Of two equal rates, the one on fewer effective trials ranks higher."""
    return _rank_weights(rates.value, ties=rates.gap_effect / rates.trials)


def _rank_weights(values: Floats, ties: Floats) -> Floats:
    """Return weights from -1 for the least to 1 for the greatest along the last axis. `ties` orders equal values."""
    ascending = np.lexsort((np.broadcast_to(ties, values.shape), values))
    return np.asarray(2 * np.argsort(ascending) / (values.shape[-1] - 1) - 1)


def _shares(values: Floats) -> Floats:
    """Return q, each rate over the sum of the rates along the last axis."""
    return values / _totals(values)


def _totals(values: Floats) -> Floats:
    """Return the sums along the last axis, which is kept. They are NaN where a system has no errors."""
    totals = values.sum(axis=-1, keepdims=True)
    return np.where(totals > 0, totals, np.nan)


def _standard_errors(rates: Rates) -> Floats:
    return np.asarray(np.sqrt(rates.variance_of_errors) / rates.trials)
