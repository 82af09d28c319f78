"""Summary measures, which say in one figure how unevenly an error rate falls on K groups (6.5).

For each of max over geomean, Gini and max over min there is a formula and an interval, joined in a `Summary`. They
share one test, of whether any group differs, and two kinds of simulation: what chance alone would give for equal
groups, and the standard's resampling of trials.

Below, group g has X_g errors in N_g trials, and the rate p_g = X_g / N_g with the limits (l_g, u_g). The intervals
apply the method of variance estimates recovery (MOVER, in `stats.mover`) to several groups. Those constructions are
ours and unpublished.

A `Rate` gives those limits at any one-sided probability `tail`, clustered by person. They are Clopper and Pearson's on
its trials divided by a design effect: `near_effect` for the limit that faces the nearer of 0 and 1, usually the lower
limit, and `far_effect` for the other. Numbers such as 6.5 are clauses of ISO/IEC 19795-10.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, chdtri, ndtr

from evenmatch._arrays import Bools, Floats
from evenmatch.catalogue.measures import MEASURES
from evenmatch.stats import mover, scalar_summaries
from evenmatch.stats.estimate import Interval, Intervals
from evenmatch.stats.rates import Rates

RESAMPLES = 2000
"""The number of draws in either kind of simulation."""
ZeroRule = Literal["one_over_trials", "upper_bound", "rule_of_three"]
"""What stands in for a rate of 0 in a geometric mean. `zero_replacements` gives the formulas."""


@dataclass(frozen=True)
class Summary:
    """The formula and the interval of one summary measure. `summary_of` finds it by the measure's name."""

    formula: Callable[..., Floats]
    """Takes the groups' rates, along the last axis, and returns the figure. NaN where it is undefined."""
    mover_limits: Callable[[Rates, float], Intervals]
    """Takes the groups' rates and alpha, and returns the interval."""
    replaces_zeros: bool = False
    """Whether `formula` takes a second argument: for each group, the value to use if its rate is 0."""

    def estimate(self, values: ArrayLike, zeros: ArrayLike = np.nan) -> Floats:
        """Return the figure for the rates along the last axis.

        `zeros` holds, for each group, the value to use if its rate is 0. It is ignored unless `replaces_zeros` is set.
        """
        if self.replaces_zeros:
            return self.formula(values, zeros)
        return self.formula(values)

    def intervals(self, rates: Rates, alpha: float, zeros: ArrayLike = np.nan) -> Intervals:
        """Return the intervals for the groups along the last axis. Each holds the estimate made with these `zeros`."""
        lower, upper = self.mover_limits(rates, alpha)
        estimates = self.estimate(rates.value, zeros)
        return Intervals(np.fmin(lower, estimates), np.fmax(upper, estimates))

    def limits(self, rates: Any, alpha: float) -> Interval:
        """Return the interval of scalar rates."""
        limits: Interval = getattr(scalar_summaries, self.formula.__name__ + "_interval")(rates, alpha)
        return limits


def summary_of(measure: str) -> Summary:
    """Return the `Summary` of a measure, such as `GINI` for "gini".

    The measure's entry in `MEASURES` gives the name of that constant, in its field `function`.
    """
    constant_name = str(MEASURES[measure].function)
    summary: Summary = globals()[constant_name]
    return summary


# Max over geomean


def max_over_geomean(values: ArrayLike, zeros: ArrayLike = np.nan) -> Floats:
    """Return `max(p) / exp(mean(ln p))` along the last axis, with `zeros` in place of each rate of 0 (6.5.2).

    It is NaN where every rate is 0, and where a stand-in would be the largest rate, since a group without errors would
    then count as the worst. With the default of `zeros`, it is NaN where any rate is 0.
    """
    rates = np.asarray(values, dtype=np.float64)
    logs = np.log(np.where(rates > 0, rates, zeros))
    below_largest = logs.max(axis=-1, keepdims=True) - logs
    return np.where(stand_in_is_largest(rates, zeros), np.nan, np.exp(below_largest.mean(axis=-1)))


def zero_replacements(trials: ArrayLike, rule: ZeroRule) -> Floats:
    """Return what stands in for a rate of 0 in N trials (6.5.2): `1 / N`, the 95% bound `1 - 0.05^(1/N)` or `3 / N`."""
    trial_counts = np.asarray(trials, dtype=np.float64)
    if rule == "upper_bound":
        return -np.expm1(math.log(0.05) / trial_counts)
    assumed_errors = 3 if rule == "rule_of_three" else 1
    return np.minimum(1.0, assumed_errors / trial_counts)


def stand_in_is_largest(values: ArrayLike, zeros: ArrayLike) -> Bools:
    """Return whether what stands in for a rate of 0 is as large as every observed rate, along the last axis."""
    rates = np.asarray(values, dtype=np.float64)
    return np.asarray(((rates == 0) & (zeros >= rates.max(axis=-1, keepdims=True))).any(axis=-1))


@np.errstate(divide="ignore", over="ignore")
def _max_over_geomean_limits(rates: Rates, alpha: float) -> Intervals:
    groups = rates.value.shape[-1]
    if groups == 2:
        return Intervals(*np.sqrt(_larger_over_smaller(rates, alpha)))
    logs = np.log(np.maximum(rates.errors, 0.5) / rates.trials)
    centred = logs - logs.mean(axis=-1, keepdims=True)
    limits = rates.for_gaps()
    down, up = logs - np.log(limits.lower(alpha / groups)), np.log(limits.upper(alpha / groups)) - logs
    log_lower = (centred - _centred_margins(down, up)).max(axis=-1)
    down, up = logs - np.log(limits.lower(alpha / 2)), np.log(limits.upper(alpha / 2)) - logs
    log_upper = (centred + _centred_margins(up, down)).max(axis=-1)
    return Intervals(np.exp(np.maximum(0.0, log_lower)), np.exp(log_upper))


def _centred_margins(margins: Floats, opposite_margins: Floats) -> Floats:
    """Return, for each group g, `sqrt((K - 1)^2 margins_g^2 + sum_{k != g} opposite_margins_k^2) / K`.

    That is the MOVER margin of g's log rate minus the mean log rate. It moves furthest when g goes to its limit on one
    side (`margins`) and all the other groups go to their limits on the opposite side.
    """
    groups = margins.shape[-1]
    # Subtracting g's own square from a total would give NaN where a margin is infinite.
    squares = opposite_margins**2
    of_others = _sums_before(squares)[..., :-1] + _sums_from(squares)[..., 1:]
    return np.asarray(np.sqrt((groups - 1) ** 2 * margins**2 + of_others) / groups)


def _sums_before(values: Floats) -> Floats:
    """Return the sums of the first 0, 1, ..., K values along the last axis."""
    return np.concatenate((np.zeros_like(values[..., :1]), np.cumsum(values, axis=-1)), axis=-1)


def _sums_from(values: Floats) -> Floats:
    """Return the sums of all but the first 0, 1, ..., K values along the last axis."""
    return _sums_before(values[..., ::-1])[..., ::-1]


MAX_OVER_GEOMEAN = Summary(max_over_geomean, _max_over_geomean_limits, replaces_zeros=True)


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


def _gini_limits(rates: Rates, alpha: float) -> Intervals:
    values, limits = rates.value, rates.for_gaps()
    groups = values.shape[-1]
    if groups == 2:
        lower_ratio, upper_ratio = _larger_over_smaller(rates, alpha)
        return Intervals(1 - 2 / (lower_ratio + 1), 1 - 2 / (upper_ratio + 1))
    lower, upper = limits.lower(alpha / 2), limits.upper(alpha / 2)
    by_value, by_upper_limit = np.lexsort((upper, values)), np.lexsort((values, upper))
    tail = ndtr(-math.sqrt(chdtri(groups - 1, alpha)))
    gini_lower = _gini_limit(values, by_value, -1, values - limits.lower(tail), limits.upper(tail) - values)
    gini_upper = np.maximum(
        _gini_limit(values, by_value, 1, upper - values, values - lower),
        _gini_limit(values, by_upper_limit, 1, upper - values, values - lower),
    )
    return Intervals(gini_lower, gini_upper)


@np.errstate(divide="ignore", invalid="ignore")
def _gini_limit(values: Floats, ranking: Any, sign: int, if_positive: Floats, if_negative: Floats) -> Floats:
    """Return the t from 0 to 1 at which one limit of the contrast `sum_g (w_g - t) p_g` is 0.

    The squared margin is a quadratic in t between any two neighbouring rank weights w_g, where no coefficient changes
    sign. So we find the piece in which the limit crosses 0, and solve its quadratic.

    Args:
        values: The groups' rates.
        ranking: The groups' positions in `values`, from the lowest rank to the highest.
        sign: -1 for the lower limit, and 1 for the upper.
        if_positive: Each group's margin e_g where its coefficient is positive.
        if_negative: Its margin otherwise.
    """
    weights = _rank_weights(values.shape[-1])
    ranked, positive, negative = (np.take_along_axis(each, ranking, -1) for each in (values, if_positive, if_negative))
    total, spread = ranked.sum(axis=-1, keepdims=True), (ranked @ weights)[..., None]
    # Piece j has t between the weights j - 1 and j. Its squared margin is `a t^2 - 2 b t + c`.
    a, b, c = (
        _sums_before(negative**2 * weights**power) + _sums_from(positive**2 * weights**power) for power in (0, 1, 2)
    )
    margins_at_weights = np.sqrt(np.maximum(0.0, a[..., 1:] * weights**2 - 2 * b[..., 1:] * weights + c[..., 1:]))
    is_before_crossing = (spread - weights * total + sign * margins_at_weights > 0) | (weights <= 0)
    piece = np.cumprod(is_before_crossing, axis=-1).sum(axis=-1, keepdims=True)
    a, b, c = (np.take_along_axis(each, piece, -1) for each in (a, b, c))

    square, linear, constant = total**2 - a, spread * total - b, spread**2 - c
    root = sign * np.sqrt(np.maximum(0.0, linear**2 - square * constant))
    # These are two forms of one root. Each is taken where it subtracts no nearly equal numbers.
    t = np.where(linear * root > 0, (linear + root) / square, constant / (linear - root))
    starts_above_zero = spread + sign * np.sqrt(_sums_at_zero(weights, positive, negative)) > 0
    t = np.where(piece == len(weights), 1.0, np.nan_to_num(t).clip(0, 1))
    return np.where(starts_above_zero, t, 0.0)[..., 0]


def _sums_at_zero(weights: Floats, positive: Floats, negative: Floats) -> Floats:
    return np.asarray(np.square(weights * np.where(weights > 0, positive, negative)).sum(axis=-1, keepdims=True))


GINI = Summary(gini, _gini_limits)


# Max over min


def max_over_min(values: ArrayLike) -> Floats:
    """Return `max(p) / min(p)` along the last axis. NaN where a rate is 0."""
    rates = np.asarray(values, dtype=np.float64)
    smallest = rates.min(axis=-1)
    with np.errstate(over="ignore"):
        return np.asarray(rates.max(axis=-1) / np.where(smallest > 0, smallest, np.nan))


@np.errstate(divide="ignore")
def _max_over_min_limits(rates: Rates, alpha: float) -> Intervals:
    values, limits = rates.value, rates.for_gaps()
    groups = values.shape[-1]

    def lower_limits_of_pairs(tail: float) -> Floats:
        lower, upper = limits.lower(tail), limits.upper(tail)
        pairs = mover.ratio_lower_limits(values[..., None], lower[..., None], values[..., None, :], upper[..., None, :])
        return pairs[..., ~np.eye(groups, dtype=bool)]

    lower = lower_limits_of_pairs(alpha / groups / (groups - 1)).max(axis=-1)
    return Intervals(np.maximum(1.0, lower), 1 / lower_limits_of_pairs(alpha / 2).min(axis=-1))


MAX_OVER_MIN = Summary(max_over_min, _max_over_min_limits)


# The test and the simulations that every summary shares


@np.errstate(divide="ignore", invalid="ignore")
def equal_rates_p_values(rates: Rates) -> Floats:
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
    values = rates.value
    if values.shape[-1] == 2:
        return mover.difference_p_values(rates[..., 0], rates[..., 1])
    pooled_rate, pooled_effect = _pooled_rate_and_effect(rates)
    sizes = rates.trials / np.where(
        values < pooled_rate, np.maximum(rates.gap_effect, pooled_effect), rates.near_effect
    )
    mean = (sizes * values).sum(axis=-1, keepdims=True) / sizes.sum(axis=-1, keepdims=True)
    statistic = (sizes * (values - mean) ** 2 / (mean * (1 - mean))).sum(axis=-1)
    return np.asarray(chdtrc(values.shape[-1] - 1, np.nan_to_num(statistic)))


gini_interval = scalar_summaries.gini_interval
equal_rates_p_value = scalar_summaries.equal_rates_p_value


def equal_group_draws(rates: Rates, seed: int) -> Floats:
    """Return simulated rates of these groups if they were truly equal, with a row for each draw.

    Each is `Binomial(n, p) / n`, where p is the pooled rate and n is the group's trials over the pooled design effect.
    """
    pooled_rate, pooled_effect = _pooled_rate_and_effect(rates)
    sizes = np.maximum(1, np.round(rates.trials / pooled_effect)).astype(np.int64)
    errors = np.random.default_rng(seed).binomial(sizes, pooled_rate, (RESAMPLES, len(sizes)))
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


def resampled_trials(rates: Rates, seed: int) -> Floats:
    """Return the groups' rates in bootstrap resamples of each one's trials, with a row for each resample (6.10.1).

    Each is `Binomial(N_g, p_g) / N_g`, which takes the trials as independent.
    """
    sizes = rates.trials.astype(np.int64)
    errors = np.random.default_rng(seed).binomial(sizes, rates.value, (RESAMPLES, len(sizes)))
    return np.asarray(errors / sizes)


def trial_sd(draws: Floats) -> float:
    """Return a summary measure's standard error if trials were independent.

    `draws` holds the measure's value for each row of `resampled_trials`. NaNs are ignored.
    """
    defined = draws[~np.isnan(draws)]
    return float(defined.std(ddof=1)) if len(defined) > 1 else math.nan


@np.errstate(divide="ignore")
def _larger_over_smaller(rates: Rates, alpha: float) -> Intervals:
    """Return the intervals of `max(R, 1 / R)`, where R is the ratio of two groups' true rates.

    The lower limit is 1 if the interval of R includes 1.
    """
    lower, upper = mover.ratio(rates[..., 0], rates[..., 1], alpha)
    return Intervals(np.maximum(1.0, np.maximum(lower, 1 / upper)), np.maximum(upper, 1 / lower))


@np.errstate(invalid="ignore")
def _pooled_rate_and_effect(rates: Rates) -> tuple[Floats, Floats]:
    """Return the rate of all groups together, and the mean of their `near_effect`s weighted by their errors.

    That mean is the *pooled design effect*. It is 1 if there are no errors. Both keep a last axis, of length 1.
    """
    errors = rates.errors.sum(axis=-1, keepdims=True)
    effect = (rates.near_effect * rates.errors).sum(axis=-1, keepdims=True) / errors
    return errors / rates.trials.sum(axis=-1, keepdims=True), np.where(errors > 0, effect, 1.0)
