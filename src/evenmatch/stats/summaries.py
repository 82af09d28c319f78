"""Max over geomean and Gini (6.5): values, intervals, their test, and what chance alone would give."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, chdtri, ndtr

from evenmatch._arrays import Floats
from evenmatch.stats import mover
from evenmatch.stats.estimate import Interval
from evenmatch.stats.rates import Rate

Summary = Callable[[Floats], Floats]
RESAMPLES = 2000


def gini(values: ArrayLike) -> Floats:
    """Gini with the small-sample factor, along the last axis. NaN where every value is 0."""
    ordered = np.sort(np.asarray(values, dtype=np.float64))
    total = ordered.sum(axis=-1)
    # The weights add up to 0, so taking off the smallest value changes only the rounding: equal rates give 0.
    spread: Floats = (ordered - ordered[..., :1]) @ _rank_weights(ordered.shape[-1])
    return spread / np.where(total > 0, total, np.nan)


def max_over_geomean(values: ArrayLike, zeros: ArrayLike = np.nan) -> Floats:
    """The largest value over the geometric mean, along the last axis, with `zeros` in place of each 0.

    NaN where every value is 0.
    """
    rates = np.asarray(values, dtype=np.float64)
    logs = np.log(np.where(rates > 0, rates, zeros))
    return np.where(rates.any(axis=-1), np.exp((logs.max(axis=-1, keepdims=True) - logs).mean(axis=-1)), np.nan)


def zero_replacements(trials: ArrayLike, rule: Literal["one_over_trials", "upper_bound", "rule_of_three"]) -> Floats:
    """What stands in for a rate of 0 in this many trials (6.5.2)."""
    n = np.asarray(trials, dtype=np.float64)
    if rule == "upper_bound":
        return -np.expm1(math.log(0.05) / n)
    return np.minimum(1.0, (3 if rule == "rule_of_three" else 1) / n)


def max_over_geomean_interval(rates: Sequence[Rate], alpha: float) -> Interval:
    k = len(rates)
    if k == 2:
        return Interval(*map(math.sqrt, _larger_over_smaller(rates, alpha)))
    logs = np.log([max(rate.errors, 0.5) / rate.trials for rate in rates])
    centred = logs - logs.mean()

    def margins(tail: float) -> tuple[Floats, Floats]:
        lower, upper = _limits(rates, tail)
        with np.errstate(divide="ignore"):
            return logs - np.log(lower), np.log(upper) - logs

    def spread(own: Floats, others: Floats) -> Floats:
        rest = np.where(np.eye(k, dtype=bool), 0.0, others**2).sum(axis=1)
        return np.asarray(np.sqrt((k - 1) ** 2 * own**2 + rest) / k)

    least = float((centred - spread(*margins(alpha / k))).max())
    down, up = margins(alpha / 2)
    most = float((centred + spread(up, down)).max())
    return Interval(math.exp(max(0.0, least)), math.exp(most) if most < 700 else math.inf)


def gini_interval(rates: Sequence[Rate], alpha: float) -> Interval:
    k = len(rates)
    if k == 2:
        return Interval(*(1 - 2 / (limit + 1) for limit in _larger_over_smaller(rates, alpha)))
    values = np.array([rate.value for rate in rates])
    lower, upper = _limits(rates, alpha / 2)
    # Ranking by the data could pick any contrast, so the lower limit holds for all of them at once (Scheffé).
    wide_lower, wide_upper = _limits(rates, float(ndtr(-math.sqrt(chdtri(k - 1, alpha)))))

    def root(order: np.ndarray, sign: int, if_above: Floats, if_below: Floats) -> float:
        weights = np.empty(k)
        weights[order] = _rank_weights(k)

        def excess(level: float) -> float:
            b = weights - level
            return float(b @ values + sign * np.linalg.norm(b * np.where(b > 0, if_above, if_below)))

        low, high = 0.0, 1.0
        for _ in range(36):
            middle = (low + high) / 2
            low, high = (middle, high) if excess(middle) > 0 else (low, middle)
        return low if sign < 0 else high

    by_value, by_upper = np.lexsort((upper, values)), np.lexsort((values, upper))
    most = [root(order, 1, upper - values, values - lower) for order in (by_value, by_upper)]
    return Interval(root(by_value, -1, values - wide_lower, wide_upper - values), max(*most, float(gini(values))))


def any_differs(rates: Sequence[Rate]) -> float:
    """The p-value of equal rates in all groups: a chi-squared test on effective numbers of trials."""
    if len(rates) == 2:
        return mover.difference_p_value(rates[0], rates[1])
    pooled, effect = _pooled(rates)
    if not 0 < pooled < 1:
        return 1.0
    values = np.array([rate.value for rate in rates])
    sizes = np.array(
        [rate.trials / (max(rate.far_effect, effect) if rate.value < pooled else rate.near_effect) for rate in rates]
    )
    mean = sizes @ values / sizes.sum()
    return float(chdtrc(len(rates) - 1, sizes @ (values - mean) ** 2 / (mean * (1 - mean))))


def chance_level(summary: Summary, rates: Sequence[Rate], seed: int) -> tuple[float, float]:
    """The median and 95th percentile of a summary of groups that are truly equal. For display, not a test."""
    pooled, effect = _pooled(rates)
    sizes = np.maximum(1, np.round([rate.trials / effect for rate in rates])).astype(np.int64)
    draws = _defined(summary(np.random.default_rng(seed).binomial(sizes, pooled, (RESAMPLES, len(rates))) / sizes))
    median, high = np.percentile(draws, [50, 95]) if len(draws) else (math.nan, math.nan)
    return float(median), float(high)


def trial_sd(summary: Summary, rates: Sequence[Rate], seed: int) -> float:
    """The standard deviation of a summary over resamples of each group's trials, as 6.10.1 has it."""
    sizes = np.array([rate.trials for rate in rates], dtype=np.int64)
    errors = np.random.default_rng(seed).binomial(sizes, [rate.value for rate in rates], (RESAMPLES, len(rates)))
    draws = _defined(summary(errors / sizes))
    return float(draws.std(ddof=1)) if len(draws) > 1 else math.nan


def _defined(draws: Floats) -> Floats:
    return draws[~np.isnan(draws)]


def _rank_weights(k: int) -> Floats:
    return (2 * np.arange(1, k + 1) - k - 1) / (k - 1)


def _limits(rates: Sequence[Rate], tail: float) -> tuple[Floats, Floats]:
    return np.array([rate.lower(tail) for rate in rates]), np.array([rate.upper(tail) for rate in rates])


def _larger_over_smaller(rates: Sequence[Rate], alpha: float) -> Interval:
    lower, upper = mover.ratio(rates[0], rates[1], alpha)
    return Interval(max(1.0, lower, 1 / upper), max(upper, 1 / lower if lower else math.inf))


def _pooled(rates: Sequence[Rate]) -> tuple[float, float]:
    """The rate of all groups together, and their design effect weighted by errors."""
    errors = sum(rate.errors for rate in rates)
    effect = sum(rate.near_effect * rate.errors for rate in rates) / errors if errors else 1.0
    return errors / sum(rate.trials for rate in rates), effect
