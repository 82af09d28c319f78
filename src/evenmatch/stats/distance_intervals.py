"""The intervals and tests of Earth Mover's Distance (EMD) and the Kolmogorov-Smirnov distance (KS).

Both measure the gap between two groups' cumulative distribution functions (CDFs). For their uncertainty, the subjects
are divided at random into *folds*, each of which has a histogram on *coarse* bins. A fold's residual is its cumulative
count minus what the whole group's CDF predicts for it. Sums of the folds' residuals, each times a standard normal
number, show how far chance moves the gap. The *size* of such a drawn error is its area for EMD, and its maximum for KS.

That is a multiplier bootstrap. The interval that we build on it is our own and unpublished. Both distances are norms of
the gap, so by the triangle inequality neither is off by more than the size of the gap's error. The errors' scale is
itself estimated. So each drawn size is divided by `sqrt(chi-squared / freedom)`, as in Student's t, and the chance that
it then exceeds a distance is averaged over the draws.

The draws are made in single precision, whose seven digits are far more than a thousand draws can settle.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import gammainc, gammaln

from evenmatch._arrays import Floats, Ints
from evenmatch.stats.mover import MAX_GROUPS_FOR_ALL_PAIRS
from evenmatch.stats.rates import FULL_LEVERAGE

DRAWS = 1000
"""The number of bootstrap draws."""
EMD, KS = 0, 1
"""The columns of the arrays that have a row for each pair of groups."""
_PAIRS_AT_ONCE = 32
"""So many pairs' draws fit the processor's cache."""
_LEAST_LOG_FACTOR, _MOST_LOG_FACTOR = -0.1, 8.0
"""A margin is sought in this range of ln(margin / the draws' own quantile). It is high with few degrees of freedom."""
_RUN_STARTS = DRAWS - np.unique(np.geomspace(1, DRAWS, 28).round().astype(np.intp))[::-1]
"""These divide the ascending draws into runs that get shorter towards the largest, which matter most to a margin."""
_LAST_STEP = 0.02
"""A search ends with a step that is below this share of the standard deviation of `ln sqrt(chi-squared / freedom)`. The
error that it leaves is about the cube of that share."""
_LEAST_LOG_RANGE = 1e-10
_MOST_STEPS = 100


@dataclass(frozen=True)
class SampledCdf:
    """One group's CDF on coarse bins, with the parts of its sampling error."""

    curve: Floats
    """The CDF at the end of each bin."""
    residuals: Floats
    """A row for each independent part of the error, and a column for each bin. A bootstrap draw of the error is the sum
    of the rows, each times a standard normal number."""
    freedom: float
    """The degrees of freedom with which the size of that error is known."""

    @classmethod
    def from_folds(cls, folds: Ints, people_freedom: float, pairs: bool = False) -> "SampledCdf":
        """Return the CDF from counts of trials by fold (rows) and coarse bin (columns).

        With `pairs`, the trials are non-mated, and each is counted in the folds of both of its subjects.
        `people_freedom` is the effective number of people, less one.

        Let R_k be fold k's residual divided by the number of trials, and s_k the fold's share of the counts. A draw is
        `sum_k z_k R_k / sqrt(1 - h)`, for standard normal z_k and the leverage `h = sum s_k^2`, which is doubled for
        pairs. The degrees of freedom are those of the folds, `1 / sum s_k^2 - 1`, or of the people if those are fewer.
        """
        times_counted = 2 if pairs else 1
        cumulative = folds.cumsum(axis=1).astype(np.float64)
        fold_sizes = cumulative[:, -1]
        total = fold_sizes.sum()
        curve = cumulative.sum(axis=0) / total

        fold_shares = fold_sizes / total
        sum_of_squared_shares = float(fold_shares @ fold_shares)
        # The leverage is kept just below 1, since the draws are divided by sqrt(1 - leverage).
        leverage = min(sum_of_squared_shares * times_counted, FULL_LEVERAGE)
        freedom = max(1.0, min(people_freedom, 1 / sum_of_squared_shares - 1))
        residuals = (cumulative - fold_sizes[:, None] * curve) * (times_counted / total / math.sqrt(1 - leverage))
        return cls(curve, residuals.astype(np.float32), freedom)

    @classmethod
    def independent(cls, counts: Ints) -> "SampledCdf":
        """Return the CDF of independent trials from their counts by bin.

        Its error is a Brownian bridge, which takes an independent step in each bin.
        """
        trials = int(counts.sum())
        curve = np.cumsum(counts) / trials
        is_past_step = np.triu(np.ones((len(counts), len(counts))))
        residuals = (is_past_step - curve) * np.sqrt(counts)[:, None] / trials
        return cls(curve, residuals.astype(np.float32), freedom=max(1.0, trials - 1.0))


class DistanceIntervals(NamedTuple):
    """The uncertainty of some distances. Each array has a row for each pair of groups, with the columns EMD and KS."""

    lower: Floats
    upper: Floats
    p_value: Floats
    """The p-value of the two groups being alike."""
    chance_median: Floats
    """About the median of the distance between two groups that are truly alike. It is for display, not a test."""
    chance_p95: Floats
    """Likewise, its 95th percentile."""


def distance_intervals(
    cdfs: Mapping[str, SampledCdf],
    pairs: Sequence[tuple[str, str]],
    values: Floats,
    centres: Floats,
    alpha: float,
    seed: int,
) -> DistanceIntervals:
    """Return the intervals and tests of the distances between some pairs of groups.

    If the draws show no sampling error at all, an interval has no margin, and the p-value is 0 for any gap and
    otherwise 1.

    Args:
        cdfs: The groups' CDFs, by label.
        pairs: The labels of the groups that are compared.
        values: The distances, with a row for each pair and the columns EMD and KS.
        centres: The mean value in each coarse bin.
        alpha: The significance level.
        seed: The seed of the draws.
    """
    if not pairs:
        return DistanceIntervals(*np.empty((5, 0, 2)))
    widths = np.diff(centres)
    # The errors are drawn on the coarse bins, so the lower limit and the p-value use the distance on those bins.
    gaps = np.abs([cdfs[first].curve - cdfs[second].curve for first, second in pairs])
    coarse_values = np.minimum(values, np.column_stack((gaps[:, :-1] @ widths, gaps.max(axis=1))))

    bootstrap = _Bootstrap(cdfs, widths, seed)
    margins, p_values, medians, p95s = np.empty((4, len(pairs), 2))
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        rows = slice(start, start + _PAIRS_AT_ONCE)
        drawn = [bootstrap.error_sizes(*pair) for pair in pairs[rows]]
        sizes = np.concatenate([pair_sizes for pair_sizes, _ in drawn])
        sizes.sort(axis=1)
        freedom = np.repeat([pair_freedom for _, pair_freedom in drawn], 2)
        margins[rows] = _margins(sizes, freedom, alpha).reshape(-1, 2)
        p_values[rows] = _p_values(sizes, freedom, coarse_values[rows].ravel()).reshape(-1, 2)
        medians[rows] = _quantiles(sizes, 0.5).reshape(-1, 2)
        p95s[rows] = _quantiles(sizes, 0.95).reshape(-1, 2)

    upper = values + margins
    upper[:, KS] = np.minimum(1.0, upper[:, KS])
    return DistanceIntervals(np.maximum(0.0, coarse_values - margins), upper, p_values, medians, p95s)


class _Bootstrap:
    """Draws the errors of the gaps between some groups' CDFs.

    All pairs share two sets of normal numbers: one for the group whose label sorts first, and one for the other. So the
    two groups of a pair are independent, and its draws do not depend on which other groups are compared.
    """

    def __init__(self, cdfs: Mapping[str, SampledCdf], widths: Floats, seed: int) -> None:
        """`widths` are the distances between the centres of neighbouring coarse bins."""
        self._cdfs = cdfs
        self._widths = widths
        normals = _normal_numbers(seed, max(len(cdf.residuals) for cdf in cdfs.values()))
        # Few groups' draws are kept, since those of a thousand groups would take hundreds of megabytes.
        self._draws = lru_cache(2 * MAX_GROUPS_FOR_ALL_PAIRS)(partial(_draws_of_cdf, cdfs, normals))
        self._gap_errors = np.empty((len(widths) + 1, DRAWS), np.float32)

    def error_sizes(self, first: str, second: str) -> tuple[Floats, float]:
        """Return the drawn sizes of a gap's error, with the rows EMD and KS, and Satterthwaite's degrees of freedom."""
        first, second = sorted((first, second))
        first_draws, first_variance = self._draws(first, 0)
        second_draws, second_variance = self._draws(second, 1)
        errors = np.subtract(first_draws, second_draws, out=self._gap_errors)
        np.abs(errors, out=errors)

        # Scores can span more than single precision does, so the widths are scaled by the largest that has an error.
        # Any one draw shows which those are.
        widths = np.where(errors[:-1, 0] > 0, self._widths, 0.0)
        unit = widths.max(initial=0.0) or 1.0
        sizes = np.empty((2, DRAWS))
        sizes[EMD] = (widths / unit).astype(np.float32) @ errors[:-1]
        sizes[EMD] *= unit
        sizes[KS] = errors.max(axis=0)

        denominator = first_variance**2 / self._cdfs[first].freedom + second_variance**2 / self._cdfs[second].freedom
        return sizes, (first_variance + second_variance) ** 2 / denominator if denominator else 1.0


def _draws_of_cdf(cdfs: Mapping[str, SampledCdf], normals: Floats, label: str, side: int) -> tuple[Floats, float]:
    """Return a CDF's errors, with a row for each bin and a column for each draw, and the sum of their squares."""
    residuals = cdfs[label].residuals
    draws = residuals.T @ normals[: len(residuals), side]
    return draws, float(np.vdot(draws, draws))


@lru_cache(8)
def _normal_numbers(seed: int, parts: int) -> Floats:
    """Return standard normal numbers by part of the error, side of the pair and draw. More parts only add numbers."""
    numbers = np.random.default_rng(seed).standard_normal((parts, 2, DRAWS), np.float32)
    numbers.flags.writeable = False
    return numbers


def _quantiles(ascending: Floats, share: float) -> Floats:
    """Return what `np.quantile` gives for each row of draws, which are already sorted."""
    below, fraction = divmod(share * (DRAWS - 1), 1)
    lower, upper = ascending[:, int(below)], ascending[:, min(int(below) + 1, DRAWS - 1)]
    return lower + fraction * (upper - lower)


def _p_values(ascending: Floats, freedom: Floats, distances: Floats) -> Floats:
    """Return, for each row of error sizes, the chance of an error larger than that row's distance."""
    p_values = np.ones(len(distances))
    has_gap = distances > 0
    shape = freedom[has_gap, None] / 2
    p_values[has_gap] = gammainc(shape, shape * np.square(ascending[has_gap] / distances[has_gap, None])).mean(axis=1)
    return p_values


def _margins(ascending: Floats, freedom: Floats, alpha: float) -> Floats:
    """Return, for each row of error sizes, the margin that the error exceeds with the chance `alpha`."""
    quantiles = _quantiles(ascending, 1 - alpha)
    # The search is for a multiple of a guess, so the guess must not be 0.
    margins = np.where(quantiles > 0, quantiles, ascending[:, -1])
    has_error = margins > 0
    sizes, freedom = ascending[has_error] / margins[has_error, None], freedom[has_error]

    # A step over all the draws is costly. The means of a few runs of them come so near that one such step will do.
    run_lengths = np.diff(_RUN_STARTS, append=DRAWS)
    run_means = np.add.reduceat(sizes, _RUN_STARTS, axis=1) / run_lengths
    near = _log_margins(run_means, run_lengths / DRAWS, freedom, alpha, start=1 / freedom)
    margins[has_error] *= np.exp(_log_margins(sizes, np.full(DRAWS, 1 / DRAWS), freedom, alpha, start=near))
    return margins


@np.errstate(divide="ignore", over="ignore", invalid="ignore")
def _log_margins(sizes: Floats, weights: Floats, freedom: Floats, alpha: float, start: Floats) -> Floats:
    """Return, for each row of weighted error sizes, the logarithm of the margin that is exceeded with chance `alpha`.

    The search is Halley's, for the root of ln(chance / alpha). Unlike that of `stats.roots` it uses the derivatives,
    which cost far less than the chance itself. A step that would leave the bracket halves the bracket instead.
    """
    found = start.copy()
    low, high = np.full(len(found), _LEAST_LOG_FACTOR), np.full(len(found), _MOST_LOG_FACTOR)
    rows = np.arange(len(found))
    for _ in range(_MOST_STEPS):
        points = found[rows]
        log_chance, slope, curvature = _log_chances(sizes[rows], weights, freedom[rows], points)
        excess = log_chance - math.log(alpha)
        low, high = np.where(excess > 0, points, low), np.where(excess > 0, high, points)
        newton_step = -excess / slope
        stepped = points + newton_step / np.clip(1 + newton_step * curvature / (2 * slope), 0.5, 2)
        is_inside = (low <= stepped) & (stepped <= high)
        found[rows] = np.where(is_inside, stepped, (low + high) / 2)

        is_last_step = is_inside & (np.abs(newton_step) * np.sqrt(2 * freedom[rows]) < _LAST_STEP)
        is_open = ~is_last_step & (high - low > _LEAST_LOG_RANGE)
        if not is_open.any():
            break
        rows, low, high = rows[is_open], low[is_open], high[is_open]
    return found


def _log_chances(sizes: Floats, weights: Floats, freedom: Floats, log_margins: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the logarithm of each row's chance of an error beyond a margin, and its two derivatives by `log_margins`.

    With `a = freedom / 2` and `x = a (size / margin)^2`, a draw's chance is the gamma distribution's P(a, x). Its first
    derivative is `-2 d` and its second `4 d (a - x)`, where `d = x^a exp(-x) / Gamma(a)`.
    """
    shape = freedom / 2
    x = np.square(sizes) * (shape * np.exp(-2 * log_margins))[:, None]
    chance = gammainc(shape[:, None], x) @ weights
    densities = np.exp(shape[:, None] * np.log(x) - x - gammaln(shape)[:, None])
    density = densities @ weights
    slope = -2 * density / chance
    curvature = 4 * (shape * density - (densities * x) @ weights) / chance - slope**2
    return np.log(chance), slope, curvature
