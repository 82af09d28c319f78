"""Earth Mover's Distance (EMD) and the Kolmogorov-Smirnov distance (KS) between two groups' scores.

Both measure the gap between the groups' cumulative distribution functions (CDFs), F and G. Their values come from
histograms with many *fine* bins. For their uncertainty, the subjects are divided at random into *folds*, each of which
has a histogram on fewer, *coarse* bins. A fold's residual is its cumulative count minus what the whole group's CDF
predicts for it. Sums of the folds' residuals, each times a standard normal number, show how far chance moves the gap.

That is a multiplier bootstrap. The interval that we build on it is our own and unpublished. The distances serve as
score differentials (ISO/IEC 19795-10, 6.9 and 7.5).

References:
    Ramdas, A., García Trillos, N. and Cuturi, M. (2015). On Wasserstein two sample testing and related families of
    nonparametric tests. arXiv:1509.02237.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtr, kolmogorov

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.stats.estimate import Interval
from evenmatch.stats.rates import FULL_LEVERAGE
from evenmatch.stats.roots import crossings

DRAWS = 1000
"""The number of bootstrap draws."""
# An interval's margin is sought as ln(margin / first guess). The search runs from the least of these values to the
# usual one or, if the margin lies beyond that, to the most.
_LEAST_LOG_FACTOR = -0.1
_USUAL_LOG_FACTOR = 0.3
_MOST_LOG_FACTOR = 8
_TINY_CHANCE = 1e-300
"""Stands in for a chance of 0, which has no logarithm."""


@dataclass(frozen=True)
class Histogram:
    """One group's scores in bins. Bin k includes `edges[k]` and excludes `edges[k + 1]`.

    The outer edges are finite.
    """

    edges: Floats
    counts: Ints
    excess: Floats
    """For each bin, the sum of how far its values lie above its lower edge."""

    @property
    def shares(self) -> Floats:
        """Each bin's share of the scores."""
        return np.asarray(self.counts / self.counts.sum())


class Distance(NamedTuple):
    """A distance between two histograms, with a bound on what their bins may hide."""

    value: float
    binning_error: Floats
    """For each bin, the most that the unknown order of its values could add to the distance."""


def earth_movers(first: Histogram, second: Histogram) -> Distance:
    """Return the area between two CDFs, `integral |F - G|`. The histograms must have the same edges.

    The area is exact in each bin inside which the two CDFs do not cross.
    """
    widths = np.diff(first.edges)
    gap_at_start, gap_at_end = _gaps_at_edges(first, second)
    # Inside a bin, the area under a CDF follows from the sum of its values.
    signed_areas = gap_at_end * widths - first.excess / first.counts.sum() + second.excess / second.counts.sum()
    # The two can cross only as far as the gap can get both above 0 and below it.
    deepest_crossing = np.minimum(gap_at_start + first.shares, second.shares - gap_at_start).clip(0)
    binning_error = np.where(_may_hold_several_values(first, second), 2 * deepest_crossing * widths, 0.0)
    return Distance(float(np.abs(signed_areas).sum()), binning_error)


def kolmogorov_smirnov(first: Histogram, second: Histogram) -> Distance:
    """Return the largest gap between two CDFs, `max |F - G|`. The histograms must have the same edges."""
    gap_at_start, gap_at_end = _gaps_at_edges(first, second)
    value = float(np.abs(gap_at_end).max())
    # The gap inside a bin is widest if all of one group's values there come before the other's.
    widest_inside = np.maximum(gap_at_start + first.shares, second.shares - gap_at_start)
    order_unknown = _may_hold_several_values(first, second) & (first.counts > 0) & (second.counts > 0)
    return Distance(value, np.where(order_unknown, widest_inside - value, 0.0).clip(0))


def trial_ks_p_value(distance: float, first_trials: int, second_trials: int) -> float:
    """Return the textbook p-value of a KS distance D between m and n trials, which takes them as independent.

    It is the tail of Kolmogorov's distribution at `D sqrt(m n / (m + n))`.
    """
    return float(kolmogorov(distance * math.sqrt(first_trials * second_trials / (first_trials + second_trials))))


def _gaps_at_edges(first: Histogram, second: Histogram) -> tuple[Floats, Floats]:
    """Return F - G at the start of each bin, and at its end."""
    at_end = np.cumsum(first.counts) / first.counts.sum() - np.cumsum(second.counts) / second.counts.sum()
    at_start = np.concatenate(([0.0], at_end[:-1]))
    return at_start, at_end


def _may_hold_several_values(first: Histogram, second: Histogram) -> Bools:
    """Return, for each bin, whether any of its values lies above its lower edge."""
    return (first.excess > 0) | (second.excess > 0)


@dataclass(frozen=True)
class SampledCdf:
    """One group's CDF on coarse bins, with bootstrap draws of its sampling error."""

    curve: Floats
    """The CDF at the end of each bin."""
    draws: Floats
    """Simulated sampling errors of the curve, with a row for each bootstrap draw and a column for each bin."""
    freedom: float
    """The degrees of freedom with which the size of that error is known."""

    @classmethod
    def from_folds(
        cls, folds: Ints, rng: np.random.Generator, people_freedom: float, pairs: bool = False
    ) -> "SampledCdf":
        """Return the CDF and its bootstrap draws, from counts of trials by fold (rows) and coarse bin (columns).

        With `pairs`, the trials are non-mated, and each is counted in the folds of both of its subjects.
        `people_freedom` is the effective number of people, less one.

        Let R_k be fold k's residual divided by the number of trials, and s_k the fold's share of the counts. A draw is
        `sum_k z_k R_k / sqrt(1 - h)`, for standard normal z_k and the leverage `h = sum s_k^2`, which is doubled for
        pairs. The degrees of freedom are those of the folds, `1 / sum s_k^2 - 1`, or of the people if those are fewer.
        """
        times_counted = 2 if pairs else 1
        folds = folds[folds.any(axis=1)]
        cumulative = np.cumsum(folds, axis=1, dtype=np.float64)
        fold_sizes = cumulative[:, -1]
        total = fold_sizes.sum()
        curve = cumulative.sum(axis=0) / total
        residuals = (cumulative - np.outer(fold_sizes, curve)) * times_counted / total

        fold_shares = fold_sizes / total
        sum_of_squared_shares = fold_shares @ fold_shares
        # The leverage is kept just below 1, since the draws are divided by sqrt(1 - leverage).
        leverage = min(float(sum_of_squared_shares) * times_counted, FULL_LEVERAGE)
        freedom = max(1.0, min(people_freedom, 1 / float(sum_of_squared_shares) - 1))

        multipliers = rng.standard_normal((DRAWS, len(folds)))
        return cls(curve, multipliers @ residuals / math.sqrt(1 - leverage), freedom)

    @classmethod
    def independent(cls, counts: Ints, rng: np.random.Generator) -> "SampledCdf":
        """Return the CDF of independent trials from their counts by bin. Its error is drawn as a Brownian bridge."""
        trials = int(counts.sum())
        curve = np.cumsum(counts) / trials
        steps = rng.standard_normal((DRAWS, len(counts))) * np.sqrt(counts)
        walk = np.cumsum(steps, axis=1) / trials
        bridge = walk - np.outer(walk[:, -1], curve)
        return cls(curve, bridge, freedom=max(1.0, trials - 1.0))


def chance_level(first: SampledCdf, second: SampledCdf, centres: Floats | None) -> tuple[float, float]:
    """Return about the median and 95th percentile of the distance between two groups that are truly alike.

    The distance is EMD given `centres`, the coarse bins' mean values, and KS without. This is for display, not a test.
    """
    median, p95 = np.percentile(_size_of_gap(first.draws - second.draws, centres), [50, 95])
    return float(median), float(p95)


def interval_and_p_value(
    value: float, first: SampledCdf, second: SampledCdf, centres: Floats | None, alpha: float
) -> tuple[Interval, float]:
    """Return the interval of a distance that has this `value`, and the p-value of the two groups being alike.

    The distance is EMD given `centres`, the coarse bins' mean values, and KS without. Both are norms of the gap
    between the CDFs, so by the triangle inequality neither is off by more than the norm of the gap's error.

    If the draws show no sampling error at all, the interval has no margin, and the p-value is 0 for any gap and
    otherwise 1.
    """
    error_sizes = _size_of_gap(first.draws - second.draws, centres)
    # The errors were drawn on the coarse bins, so the lower limit and the p-value use the distance on those bins.
    coarse_value = min(value, float(_size_of_gap(first.curve - second.curve, centres)))
    largest_error = float(error_sizes.max())
    if largest_error <= 0:
        return Interval(coarse_value, value), 1.0 if coarse_value <= 0 else 0.0
    freedom = _satterthwaite_freedom(first, second)

    def chance_of_larger_error(distance: float) -> float:
        # The errors' scale is itself estimated. So each drawn error is divided by sqrt(chi-squared / freedom), as in
        # Student's t, and the chance that it then exceeds the distance is averaged over the draws.
        if distance > 0:
            return float(chdtr(freedom, freedom * np.square(error_sizes / distance)).mean())
        return 1.0

    # The search multiplies its guess by a factor, so the guess must not be 0.
    guess = float(np.quantile(error_sizes, 1 - alpha)) or largest_error
    margin = _margin_at(alpha, chance_of_larger_error, guess)
    is_ks = centres is None
    largest_possible = 1.0 if is_ks else math.inf
    limits = Interval(max(0.0, coarse_value - margin), min(largest_possible, value + margin))
    return limits, chance_of_larger_error(coarse_value)


def _size_of_gap(gap: Floats, centres: Floats | None) -> Floats:
    """Return the size of a gap between CDFs, along the last axis: its area given `centres`, or else its maximum."""
    if centres is None:
        return np.asarray(np.abs(gap).max(axis=-1))
    return np.asarray(np.abs(gap[..., :-1]) @ np.diff(centres))


def _satterthwaite_freedom(first: SampledCdf, second: SampledCdf) -> float:
    """Return the degrees of freedom of the sum of the two CDFs' variances."""
    first_variance = float(np.square(first.draws).sum())
    second_variance = float(np.square(second.draws).sum())
    denominator = first_variance**2 / first.freedom + second_variance**2 / second.freedom
    return (first_variance + second_variance) ** 2 / denominator


def _margin_at(alpha: float, chance_of_larger_error: Callable[[float], float], guess: float) -> float:
    """Return the margin that the error exceeds with the chance `alpha`, by a search around a `guess`."""

    @cache
    def log_chance_over_alpha(log_factor: float) -> float:
        chance = chance_of_larger_error(guess * math.exp(log_factor))
        return math.log(max(chance, _TINY_CHANCE) / alpha)

    # With few degrees of freedom the margin lies far above the draws' own quantile.
    is_near_guess = log_chance_over_alpha(_USUAL_LOG_FACTOR) < 0
    high = _USUAL_LOG_FACTOR if is_near_guess else _MOST_LOG_FACTOR
    return guess * math.exp(crossings(np.vectorize(log_chance_over_alpha), _LEAST_LOG_FACTOR, high))
