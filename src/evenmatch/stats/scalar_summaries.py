"""The summaries of scalar rates, kept until their callers take arrays."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, chdtri, ndtr

from evenmatch._arrays import Floats, Ints
from evenmatch.stats import scalar_mover as mover
from evenmatch.stats.estimate import Interval
from evenmatch.stats.roots import exact_root
from evenmatch.stats.scalar_rates import Rate

RESAMPLES = 2000
"""The number of draws in either kind of simulation."""
ZeroRule = Literal["one_over_trials", "upper_bound", "rule_of_three"]
"""What stands in for a rate of 0 in a geometric mean. `zero_replacements` gives the formulas."""
_LARGEST_EXPONENT = 700
"""A little past this, `math.exp` overflows."""


# Max over geomean


def max_over_geomean(values: ArrayLike, zeros: ArrayLike = np.nan) -> Floats:
    """Return `max(p) / exp(mean(ln p))` along the last axis, with `zeros` in place of each rate of 0 (6.5.2).

    It is NaN where every rate is 0. With the default of `zeros`, it is NaN where any rate is 0.
    """
    rates = np.asarray(values, dtype=np.float64)
    logs = np.log(np.where(rates > 0, rates, zeros))
    below_largest = logs.max(axis=-1, keepdims=True) - logs
    return np.where(rates.any(axis=-1), np.exp(below_largest.mean(axis=-1)), np.nan)


def zero_replacements(trials: ArrayLike, rule: ZeroRule) -> Floats:
    """Return what stands in for a rate of 0 in N trials (6.5.2): `1 / N`, the 95% bound `1 - 0.05^(1/N)` or `3 / N`."""
    trial_counts = np.asarray(trials, dtype=np.float64)
    if rule == "upper_bound":
        return -np.expm1(math.log(0.05) / trial_counts)
    assumed_errors = 3 if rule == "rule_of_three" else 1
    return np.minimum(1.0, assumed_errors / trial_counts)


def max_over_geomean_interval(rates: Sequence[Rate], alpha: float) -> Interval:
    """Return the interval of max over geomean: the largest MOVER limits of a group's log rate less the mean log rate.

    With `y_g = ln(max(X_g, 0.5) / N_g)`, `down_g = y_g - ln l_g` and `up_g = ln u_g - y_g`::

        ln lower = max_g [y_g - mean(y) - sqrt((K - 1)^2 down_g^2 + sum_{k != g} up_k^2) / K], at least 0
        ln upper = max_g [y_g - mean(y) + sqrt((K - 1)^2 up_g^2 + sum_{k != g} down_k^2) / K]

    A group with no errors is given half of one, so that its logarithm is finite. The lower limit takes tails of
    alpha / K, to allow for picking the worst group. For K = 2 the limits are the square roots of those of the larger
    rate over the smaller.
    """
    if len(rates) == 2:
        lower, upper = _larger_over_smaller(rates, alpha)
        return Interval(math.sqrt(lower), math.sqrt(upper))
    logs = np.log([max(rate.errors, 0.5) / rate.trials for rate in rates])
    centred = logs - logs.mean()

    down, up = _log_margins(rates, logs, tail=alpha / len(rates))
    log_lower = float((centred - _centred_margins(down, up)).max())
    down, up = _log_margins(rates, logs, tail=alpha / 2)
    log_upper = float((centred + _centred_margins(up, down)).max())

    upper = math.exp(log_upper) if log_upper < _LARGEST_EXPONENT else math.inf
    return Interval(math.exp(max(0.0, log_lower)), upper)


def _log_margins(rates: Sequence[Rate], logs: Floats, tail: float) -> tuple[Floats, Floats]:
    """Return how far each group's limits lie below and above its log rate, on the log scale."""
    lower, upper = _limits(rates, tail)
    with np.errstate(divide="ignore"):
        return logs - np.log(lower), np.log(upper) - logs


def _centred_margins(margins: Floats, opposite_margins: Floats) -> Floats:
    """Return, for each group g, `sqrt((K - 1)^2 margins_g^2 + sum_{k != g} opposite_margins_k^2) / K`.

    That is the MOVER margin of g's log rate minus the mean log rate. It moves furthest when g goes to its limit on one
    side (`margins`) and all the other groups go to their limits on the opposite side.
    """
    groups = len(margins)
    # The sum over the other groups is that over the groups before g plus that over those after it. Subtracting g's
    # own square from a total would give NaN where a margin is infinite.
    squares = np.pad(opposite_margins**2, 1)
    before = np.cumsum(squares)[:-2]
    after = np.cumsum(squares[::-1])[::-1][2:]
    of_others = before + after
    return np.asarray(np.sqrt((groups - 1) ** 2 * margins**2 + of_others) / groups)


# Gini


def gini(values: ArrayLike) -> Floats:
    """Return `sum_ij |p_i - p_j| / (2 K (K - 1) mean(p))` along the last axis (6.5.3). NaN where every rate is 0.

    This is the Gini coefficient times the small-sample factor K / (K - 1), so that it reaches 1 for any K.

    References:
        ISO/IEC 19795-10:2024, clause 6.5.3.
    """
    ascending = np.sort(np.asarray(values, dtype=np.float64))
    total = ascending.sum(axis=-1)
    # The weights add up to 0, so taking off the smallest value changes only the rounding: equal rates give 0.
    spread: Floats = (ascending - ascending[..., :1]) @ _rank_weights(ascending.shape[-1])
    return spread / np.where(total > 0, total, np.nan)


def _rank_weights(groups: int) -> Floats:
    """Return `(2 rank - K - 1) / (K - 1)` for each rank. The Gini is the rates so weighted, over their sum."""
    return (2 * np.arange(1, groups + 1) - groups - 1) / (groups - 1)


def gini_interval(rates: Sequence[Rate], alpha: float) -> Interval:
    """Return the interval of the Gini: the values t at which a MOVER limit of the contrast `sum_g b_g p_g` reaches 0.

    `b_g = (2 rank_g - K - 1) / (K - 1) - t`, so that the contrast is 0 where t is the Gini. The contrast's limits are
    its value plus or minus `sqrt(sum (b_g e_g)^2)`. Here e_g is the distance from p_g to whichever of its two limits
    moves the contrast in that direction. For K = 2, each limit R of the larger rate over the smaller gives the limit
    `1 - 2 / (R + 1)`.

    References:
        Scheffé, H. (1953). A method for judging all contrasts in the analysis of variance. Biometrika 40(1/2),
        87-104.
    """
    if len(rates) == 2:
        lower_ratio, upper_ratio = _larger_over_smaller(rates, alpha)
        return Interval(1 - 2 / (lower_ratio + 1), 1 - 2 / (upper_ratio + 1))
    values = _values(rates)
    lower, upper = _limits(rates, alpha / 2)
    # Two rankings of the groups, in each of which the other quantity breaks ties.
    by_value = np.lexsort((upper, values))
    by_upper_limit = np.lexsort((values, upper))

    # Ranking by the data could pick any contrast, so the lower limit holds for all of them at once (Scheffé).
    scheffe_tail = float(ndtr(-math.sqrt(chdtri(len(rates) - 1, alpha))))
    wide_lower, wide_upper = _limits(rates, scheffe_tail)
    gini_lower = _gini_limit(
        values, by_value, sign=-1, if_positive=values - wide_lower, if_negative=wide_upper - values
    )

    # A group with a wide interval may truly rank higher than it seems to, so both rankings are tried.
    gini_upper = max(
        _gini_limit(values, by_value, sign=1, if_positive=upper - values, if_negative=values - lower),
        _gini_limit(values, by_upper_limit, sign=1, if_positive=upper - values, if_negative=values - lower),
        float(gini(values)),
    )
    return Interval(gini_lower, gini_upper)


def _gini_limit(values: Floats, ranking: Ints, sign: int, if_positive: Floats, if_negative: Floats) -> float:
    """Return the t of `gini_interval` at which one limit of the contrast is 0.

    Args:
        values: The groups' rates.
        ranking: The groups' positions in `values`, from the lowest rank to the highest.
        sign: -1 for the lower limit, and 1 for the upper.
        if_positive: Each group's margin e_g where its coefficient b_g is positive.
        if_negative: Its margin otherwise.
    """
    weights = np.empty(len(values))
    weights[ranking] = _rank_weights(len(values))

    def limit_of_contrast(t: float) -> float:
        coefficients = weights - t
        margins = np.where(coefficients > 0, if_positive, if_negative)
        return float(coefficients @ values + sign * np.linalg.norm(coefficients * margins))

    return exact_root(limit_of_contrast, 0.0, 1.0)


# Max over min


def max_over_min(values: ArrayLike) -> Floats:
    """Return `max(p) / min(p)` along the last axis. NaN where a rate is 0."""
    rates = np.asarray(values, dtype=np.float64)
    smallest = rates.min(axis=-1)
    with np.errstate(over="ignore"):
        return np.asarray(rates.max(axis=-1) / np.where(smallest > 0, smallest, np.nan))


def max_over_min_interval(rates: Sequence[Rate], alpha: float) -> Interval:
    """Return the interval of the largest of the ratios between K groups.

    Each of the K (K - 1) / 2 pairs gets a MOVER interval at alpha over their number, so that by Bonferroni's inequality
    all hold at once. The largest ratio then lies between the largest lower limit, or 1, and the largest upper limit.
    """
    values = _values(rates)
    lower, upper = _limits(rates, alpha / 2 / math.comb(len(rates), 2))
    smallest_lower_limit = math.inf
    largest_lower_limit = 1.0
    for group in range(len(rates)):
        over_all_groups = mover.ratio_lower_limits(values[group], lower[group], values, upper)
        over_others = np.delete(over_all_groups, group)
        smallest_lower_limit = min(smallest_lower_limit, float(over_others.min()))
        largest_lower_limit = max(largest_lower_limit, float(over_others.max()))
    # The upper limit of a ratio is one over the lower limit of its inverse.
    largest_upper_limit = 1 / smallest_lower_limit if smallest_lower_limit else math.inf
    return Interval(largest_lower_limit, largest_upper_limit)


# The test and the simulations that every summary shares


def equal_rates_p_value(rates: Sequence[Rate]) -> float:
    """Return the p-value of equal rates in all groups, by a chi-squared test on effective numbers of trials.

    The statistic is `sum n_g (p_g - m)^2 / (m (1 - m))` on K - 1 degrees of freedom, where n_g is N_g over a design
    effect and m is the mean of the rates weighted by n_g. That is Rao and Scott's test. We add that a group below the
    pooled rate takes the larger of the pooled design effect and that of its upper limit, since its few errors hide
    how they cluster. Two groups take the test of their difference. With more, the p-value is 1 if no trial is an error
    or every trial is.

    References:
        Rao, J. N. K. and Scott, A. J. (1992). A simple method for the analysis of clustered binary data. Biometrics
        48(2), 577-585.
    """
    if len(rates) == 2:
        return mover.difference_p_value(rates[0], rates[1])
    pooled_rate, pooled_effect = _pooled_rate_and_effect(rates)
    if not 0 < pooled_rate < 1:
        return 1.0

    def effective_trials(rate: Rate) -> float:
        if rate.value < pooled_rate:
            return rate.trials / max(rate.far_effect, pooled_effect)
        return rate.trials / rate.near_effect

    values = _values(rates)
    sizes = np.array([effective_trials(rate) for rate in rates])
    mean = sizes @ values / sizes.sum()
    statistic = sizes @ (values - mean) ** 2 / (mean * (1 - mean))
    return float(chdtrc(len(rates) - 1, statistic))


def equal_group_draws(rates: Sequence[Rate], seed: int) -> Floats:
    """Return simulated rates of these groups if they were truly equal, with a row for each draw.

    Each is `Binomial(n, p) / n`, where p is the pooled rate and n is the group's trials over the pooled design effect.
    """
    pooled_rate, pooled_effect = _pooled_rate_and_effect(rates)
    sizes = np.maximum(1, np.round([rate.trials / pooled_effect for rate in rates])).astype(np.int64)
    errors = np.random.default_rng(seed).binomial(sizes, pooled_rate, (RESAMPLES, len(rates)))
    return np.asarray(errors / sizes)


def chance_level(draws: Floats) -> tuple[float, float]:
    """Return the median and 95th percentile of a summary measure if the groups were truly equal.

    `draws` holds the measure's value for each row of `equal_group_draws`. NaNs are ignored. The two figures are for
    display, and are not a test.
    """
    defined = draws[~np.isnan(draws)]
    if not len(defined):
        return math.nan, math.nan
    median, p95 = np.percentile(defined, [50, 95])
    return float(median), float(p95)


def resampled_trials(rates: Sequence[Rate], seed: int) -> Floats:
    """Return the groups' rates in bootstrap resamples of each one's trials, with a row for each resample (6.10.1).

    Each is `Binomial(N_g, p_g) / N_g`, which takes the trials as independent.
    """
    sizes = np.array([rate.trials for rate in rates], dtype=np.int64)
    errors = np.random.default_rng(seed).binomial(sizes, _values(rates), (RESAMPLES, len(rates)))
    return np.asarray(errors / sizes)


def trial_sd(draws: Floats) -> float:
    """Return a summary measure's standard error if trials were independent.

    `draws` holds the measure's value for each row of `resampled_trials`. NaNs are ignored.
    """
    defined = draws[~np.isnan(draws)]
    return float(defined.std(ddof=1)) if len(defined) > 1 else math.nan


def _values(rates: Sequence[Rate]) -> Floats:
    return np.array([rate.value for rate in rates])


def _limits(rates: Sequence[Rate], tail: float) -> tuple[Floats, Floats]:
    """Return the groups' lower limits, and their upper limits."""
    return np.array([rate.lower(tail) for rate in rates]), np.array([rate.upper(tail) for rate in rates])


def _larger_over_smaller(rates: Sequence[Rate], alpha: float) -> Interval:
    """Return the interval of `max(R, 1 / R)`, where R is the ratio of two groups' true rates.

    The lower limit is 1 if the interval of R includes 1.
    """
    lower, upper = mover.ratio(rates[0], rates[1], alpha)
    inverse_upper = 1 / lower if lower else math.inf
    return Interval(max(1.0, lower, 1 / upper), max(upper, inverse_upper))


def _pooled_rate_and_effect(rates: Sequence[Rate]) -> tuple[float, float]:
    """Return the rate of all groups together, and the mean of their `near_effect`s weighted by their errors.

    That mean is the *pooled design effect*. It is 1 if there are no errors.
    """
    errors = sum(rate.errors for rate in rates)
    trials = sum(rate.trials for rate in rates)
    effect = sum(rate.near_effect * rate.errors for rate in rates) / errors if errors else 1.0
    return errors / trials, effect
