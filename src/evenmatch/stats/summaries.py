"""Summary measures, which say in one figure how unevenly an error rate falls on K groups (6.5).

For each of max over geomean, Gini and max over min there is a formula and an interval, joined in a `Summary`. They
share one test, of whether any group differs (see `stats.equal_rates`). The groups lie along the last axis of a `Rates`,
and any axes before it hold separate studies.

Below, group g has X_g errors in N_g trials, and the rate p_g = X_g / N_g with the limits (l_g, u_g) that
`Rates.for_gaps` gives. The intervals apply the method of variance estimates recovery (MOVER, in `stats.mover`) to
several groups. Those constructions are ours and unpublished.

Chance makes groups look more uneven than they are, since it decides which of two like groups comes out worse. Each
lower limit allows for that only as far as the data leave the order of the groups open. A group is a *contender* for the
highest rate if its upper limit reaches every group's lower limit, and likewise for the lowest rate.

Numbers such as 6.5 are clauses of ISO/IEC 19795-10.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.catalogue.measures import MEASURES
from evenmatch.stats import mover
from evenmatch.stats.beta_limits import BetaLimits
from evenmatch.stats.equal_rates import ratio_shown_by_test
from evenmatch.stats.estimate import Intervals
from evenmatch.stats.rates import Rates

RESAMPLES = 2000
"""The number of draws behind a chance level, or a standard error with trials taken as independent."""
ZeroRule = Literal["one_over_trials", "upper_bound", "rule_of_three"]
"""What stands in for a rate of 0 in a geometric mean. `zero_replacements` gives the formulas."""
_SURE_SHARE_OF_CHANCE = 0.2
"""The share of `_spread_by_chance` that the Gini's upper limit takes off. That figure is right for equal groups, and
nearly three times too large for groups whose true rates are evenly spread."""


@dataclass(frozen=True)
class Summary:
    """The formula and the interval of one summary measure. `summary_of` finds it by the measure's name."""

    formula: Callable[..., Floats]
    """Takes the groups' rates, along the last axis, and returns the figure. NaN where it is undefined."""
    limits_of_many: Callable[[Rates, Floats], Intervals]
    """Takes the rates of three or more groups, and alpha with a last axis of length 1, and returns the limits."""
    replaces_zeros: bool = False
    """Whether `formula` takes a second argument: for each group, the value to use if its rate is 0."""

    def estimate(self, values: ArrayLike, zeros: ArrayLike = np.nan) -> Floats:
        """Return the figure for the rates along the last axis.

        `zeros` holds, for each group, the value to use if its rate is 0. It is ignored unless `replaces_zeros` is set.
        """
        if self.replaces_zeros:
            return self.formula(values, zeros)
        return self.formula(values)

    def intervals(self, rates: Rates, alpha: ArrayLike, zeros: ArrayLike = np.nan) -> Intervals:
        """Return the interval of each study. `alpha` is one number, or one for each study.

        An interval holds the estimate that is made with these `zeros`. It excludes the value of equal groups only where
        the test of equal rates rejects, and does so there unless that estimate has just that value.
        """
        groups = rates.value.shape[-1]
        alphas = np.broadcast_to(np.asarray(alpha, np.float64), rates.value.shape[:-1])
        if groups == 2:
            least_ratio, most_ratio = _larger_over_smaller(rates, alphas)
            lower, upper = self._least_with(least_ratio, groups), self._least_with(most_ratio, groups)
        else:
            lower, upper = self.limits_of_many(rates, alphas[..., None])
            least_ratio = ratio_shown_by_test(rates, alphas)
            least = self._least_with(least_ratio, groups)
            lower = np.where(least_ratio > 1, np.maximum(lower, least), least)
        estimates = self.estimate(rates.value, zeros)
        return Intervals(np.fmin(lower, estimates), np.fmax(upper, estimates))

    def _least_with(self, ratio: Floats, groups: int) -> Floats:
        """Return the least figure of groups whose largest rate is `ratio` times their smallest.

        That is the figure where one group has the smallest rate and all others the largest. Two groups have no other.
        """
        rates = np.ones((*np.shape(ratio), groups))
        rates[..., 0] = 1 / ratio
        # Only an infinite ratio leaves a figure undefined, by a rate of 0.
        figures = self.estimate(rates)
        return np.where(np.isnan(figures), np.inf, figures)


def widened_for_correlations(rates: Rates, correlations: Floats) -> Rates:
    """Return one study's rates with design effects so large that a summary may take them as independent.

    A summary stays the same when all rates are scaled alike, so it rests on contrasts between them. With R the matrix
    of `correlations`, no contrast has more than L times the variance that it would have among independent groups, where
    L is the largest eigenvalue of R among the contrasts. The design effects are multiplied by L, if it is above 1.
    """
    # Scaling all rates alike moves each by this many of its standard errors, up to a common factor.
    scaling = rates.errors / np.sqrt(np.where(rates.variance_of_errors > 0, rates.variance_of_errors, np.inf))
    contrasts = np.linalg.svd(scaling[None, :]).Vh[1:].T  # Its columns span all that is at right angles to that.
    factor = max(1.0, float(np.linalg.eigvalsh(contrasts.T @ correlations @ contrasts).max()))
    effects = {name: factor * getattr(rates, name) for name in ("near_effect", "far_effect", "gap_effect")}
    return replace(rates, **effects)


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
def _max_over_geomean_limits(rates: Rates, alpha: Floats) -> Intervals:
    """Return the limits of max over geomean: the largest MOVER limits of a group's log rate less the mean log rate.

    With `y_g = ln((X_g + 0.5) / (N_g + 0.5))`, `down_g = y_g - ln l_g` and `up_g = ln u_g - y_g`::

        ln lower = max_g [y_g - mean(y) - sqrt((K - 1)^2 down_g^2 + sum_{k != g} up_k^2) / K]
        ln upper = max_g [y_g - mean(y) + sqrt((K - 1)^2 up_g^2 + sum_{k != g} down_k^2) / K]

    The half error keeps a logarithm finite, and removes a bias that would add up over the groups. To allow for picking
    the worst group, the lower limit takes tails of alpha / (1 + the number of contenders for the highest rate).
    """
    logs = np.log((rates.errors + 0.5) / (rates.trials + 0.5))
    centred = logs - logs.mean(axis=-1, keepdims=True)
    limits = rates.for_gaps()
    lower, upper = limits.lower(alpha / 2), limits.upper(alpha / 2)
    log_upper = centred + _centred_margins(np.log(upper) - logs, logs - np.log(lower))

    for_highest, _ = _contenders(lower, upper)
    tail = alpha / (1 + for_highest.sum(axis=-1, keepdims=True))
    log_lower = centred - _centred_margins(logs - np.log(limits.lower(tail)), np.log(limits.upper(tail)) - logs)
    return Intervals(np.exp(log_lower.max(axis=-1)), np.exp(log_upper.max(axis=-1)))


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
    # A matrix product would round a study differently according to its place among the others.
    spread: Floats = ((ascending - ascending[..., :1]) * _rank_weights(ascending.shape[-1])).sum(axis=-1)
    return spread / np.where(total > 0, total, np.nan)


def _rank_weights(groups: int) -> Floats:
    """Return `(2 rank - K - 1) / (K - 1)` for each rank. The Gini is the rates so weighted, over their sum."""
    return (2 * np.arange(1, groups + 1) - groups - 1) / (groups - 1)


def _gini_limits(rates: Rates, alpha: Floats) -> Intervals:
    """Return the limits of the Gini: the values t at which a MOVER limit of the contrast `sum_g b_g p_g` reaches 0.

    `b_g = (2 rank_g - K - 1) / (K - 1) - t`, so that the contrast is 0 where t is the Gini. The contrast's limits are
    its value plus or minus `sqrt(sum (b_g e_g)^2)`. Here e_g is the distance from p_g to whichever of its two limits
    moves the contrast in that direction. Both limits first take off some of what chance added by choosing the ranks.
    """
    limits = rates.for_gaps()
    values, lower, upper = limits.value, limits.lower(alpha / 2), limits.upper(alpha / 2)

    def in_order(ranking: Ints) -> list[Floats]:
        return [np.take_along_axis(each, ranking, axis=-1) for each in (values, values - lower, upper - values)]

    by_value = np.lexsort((upper, values))
    ranked, down, up = in_order(by_value)
    z = -ndtri(alpha / 2)
    by_chance = _spread_by_chance(ranked, down / z, up / z)
    gini_lower = _gini_limit(ranked, sign=-1, if_positive=down, if_negative=up, less=by_chance)

    # The limits overstate chance, which is cautious only for the lower limit. The upper takes plain standard errors.
    errors = np.take_along_axis(np.sqrt(rates.variance_of_errors) / rates.trials, by_value, axis=-1)
    surely_by_chance = _SURE_SHARE_OF_CHANCE * _spread_by_chance(ranked, errors, errors)
    gini_upper = _gini_limit(ranked, sign=1, if_positive=up, if_negative=down, less=surely_by_chance)
    # A group with a wide interval may truly rank higher than it seems to, or lower.
    for limit in (upper, lower):
        ranked, down, up = in_order(np.lexsort((values, limit)))
        so_ranked = _gini_limit(ranked, sign=1, if_positive=up, if_negative=down, less=surely_by_chance)
        gini_upper = np.maximum(gini_upper, so_ranked)
    return Intervals(gini_lower, gini_upper)


@np.errstate(divide="ignore", invalid="ignore")
def _spread_by_chance(ascending: Floats, errors_down: Floats, errors_up: Floats) -> Floats:
    """Return about how much chance adds to the Gini's numerator, `sum_{i < j} |p_i - p_j| / (K - 1)`.

    The arguments are the rates and their standard errors on either side. Where a gap d has the standard error s,
    `2 s exp(-(d / s)^2 / 2) / sqrt(pi)` is put down to chance. For equal groups that is on average the whole gap, and
    it vanishes for groups that are far apart. The result keeps a last axis, of length 1.
    """
    groups = ascending.shape[-1]
    variances_down, variances_up = np.square(errors_down), np.square(errors_up)
    by_higher_group = np.zeros_like(ascending)
    # Taking the pairs by how many ranks lie between them needs no table of all pairs.
    for step in range(1, groups):
        gaps = ascending[..., step:] - ascending[..., :-step]
        variances = variances_down[..., step:] + variances_up[..., :-step]
        # `fmax` takes the NaN of a gap without any variance as 0.
        by_higher_group[..., step:] += np.fmax(0.0, np.sqrt(variances) * np.exp(-0.5 * gaps * gaps / variances))
    total = by_higher_group.sum(axis=-1, keepdims=True)
    return np.asarray(2 / math.sqrt(math.pi) * total / (groups - 1))


@np.errstate(divide="ignore", invalid="ignore")
def _gini_limit(ranked: Floats, sign: int, if_positive: Floats, if_negative: Floats, less: Floats) -> Floats:
    """Return the first t from 0 to 1 at which one limit of the contrast of `_gini_limits` reaches 0.

    Between two neighbouring rank weights no coefficient b_g changes sign, so the squared margin is a quadratic in t.
    We find the piece in which the limit reaches 0, and solve its quadratic.

    Args:
        ranked: The groups' rates, from the lowest rank to the highest.
        sign: -1 for the lower limit, and 1 for the upper.
        if_positive: Each group's margin e_g where its coefficient is positive.
        if_negative: Its margin otherwise.
        less: What to take off the contrast.
    """
    weights = _rank_weights(ranked.shape[-1])
    total = ranked.sum(axis=-1, keepdims=True)
    spread = (ranked * weights).sum(axis=-1, keepdims=True) - less
    # In piece j, the first j groups have negative coefficients. Its squared margin is `a t^2 - 2 b t + c`.
    a, b, c = (
        _sums_before(if_negative**2 * weights**power) + _sums_from(if_positive**2 * weights**power)
        for power in (0, 1, 2)
    )
    # Only the pieces from t = 0 on are searched. The last of them starts at 1.
    first = np.count_nonzero(weights <= 0)
    starts = np.append(0.0, weights[first:])
    a, b, c = a[..., first:], b[..., first:], c[..., first:]
    at_starts = spread - starts * total + sign * np.sqrt(np.maximum(0.0, a * starts**2 - 2 * b * starts + c))
    starts_passed = np.cumprod(at_starts > 0, axis=-1).sum(axis=-1, keepdims=True)
    piece = np.maximum(0, starts_passed - 1)
    a, b, c = (np.take_along_axis(each, piece, axis=-1) for each in (a, b, c))

    square, linear, constant = total**2 - a, spread * total - b, spread**2 - c
    root = sign * np.sqrt(np.maximum(0.0, linear**2 - square * constant))
    # These are two forms of one solution. Each is taken where it subtracts no nearly equal numbers.
    t = np.where(linear * root >= 0, (linear + root) / square, constant / (linear - root))
    return np.select([starts_passed == 0, starts_passed == len(starts)], [0.0, 1.0], t.clip(0, 1))[..., 0]


GINI = Summary(gini, _gini_limits)


# Max over min


def max_over_min(values: ArrayLike) -> Floats:
    """Return `max(p) / min(p)` along the last axis. NaN where a rate is 0."""
    rates = np.asarray(values, dtype=np.float64)
    smallest = rates.min(axis=-1)
    with np.errstate(over="ignore"):
        return np.asarray(rates.max(axis=-1) / np.where(smallest > 0, smallest, np.nan))


@np.errstate(divide="ignore")
def _max_over_min_limits(rates: Rates, alpha: Floats) -> Intervals:
    """Return the limits of the largest of the ratios between groups, which are the largest of those ratios' limits.

    The upper limit needs only the interval of the truly largest ratio to hold. To allow for picking that ratio, the
    lower limit divides alpha by the number of pairs of contenders, one for the highest rate and one for the lowest.
    """
    limits = rates.for_gaps()
    for_highest, for_lowest = _contenders(limits.lower(alpha / 2), limits.upper(alpha / 2))
    groups = rates.value.shape[-1]
    pairs = for_highest.sum(axis=-1, keepdims=True) * for_lowest.sum(axis=-1, keepdims=True)
    _, lower = _range_of_lower_limits(limits, tail=alpha / 2 / np.minimum(pairs, math.comb(groups, 2)))
    # The upper limit of a ratio is one over the lower limit of its inverse.
    inverse_upper, _ = _range_of_lower_limits(limits, tail=alpha / 2)
    return Intervals(lower, 1 / inverse_upper)


def _range_of_lower_limits(limits: BetaLimits, tail: Floats) -> tuple[Floats, Floats]:
    """Return the smallest and the largest lower limit of the ratio of one group's rate to another's."""
    values, lower, upper = limits.value, limits.lower(tail), limits.upper(tail)
    smallest, largest = np.full(values.shape, np.inf), np.zeros(values.shape)
    groups = values.shape[-1]
    # A slice of a doubled array is the array rolled round.
    twice_values, twice_upper = np.concatenate((values, values), axis=-1), np.concatenate((upper, upper), axis=-1)
    for step in range(1, groups):
        others = slice(step, step + groups)
        ratios = mover.ratio_lower_limits(values, lower, twice_values[..., others], twice_upper[..., others])
        smallest, largest = np.minimum(smallest, ratios), np.maximum(largest, ratios)
    return smallest.min(axis=-1), largest.max(axis=-1)


MAX_OVER_MIN = Summary(max_over_min, _max_over_min_limits)


# What the summaries share


def chance_level(draws: Floats) -> Floats:
    """Return the median and 95th percentile of a summary measure if the groups were truly equal, along the last axis.

    The last axis of `draws` holds the measure's value for each row of `equal_rates.equal_group_draws`. NaNs are
    ignored. The two figures are for display, and are not a test.
    """
    levels = np.full((*draws.shape[:-1], 2), np.nan)
    for studies, defined in _defined_draws(draws, fewest=1):
        levels[studies] = np.percentile(defined, [50, 95], axis=-1).T
    return levels


def _defined_draws(draws: Floats, fewest: int) -> Iterator[tuple[Bools, Floats]]:
    """Yield the studies that have equally many draws that are not NaN, at least `fewest`, with a row of them each."""
    is_defined = ~np.isnan(draws)
    counts = is_defined.sum(axis=-1)
    for count in set(counts[counts >= fewest].tolist()):
        studies = counts == count
        yield studies, draws[is_defined & studies[..., None]].reshape(-1, count)


def resampled_trials(rates: Rates, seed: int) -> Floats:
    """Return the groups' rates in bootstrap resamples of each one's trials, with a row for each resample (6.10.1).

    Each is `Binomial(N_g, p_g) / N_g`, which takes the trials as independent.
    """
    sizes = rates.trials.astype(np.int64)
    errors = np.random.default_rng(seed).binomial(sizes, rates.value, (RESAMPLES, len(sizes)))
    return np.asarray(errors / sizes)


def trial_sd(draws: Floats) -> Floats:
    """Return a summary measure's standard error if trials were independent.

    The last axis of `draws` holds the measure's value for each row of `resampled_trials`. NaNs are ignored.
    """
    errors = np.full(draws.shape[:-1], np.nan)
    for studies, defined in _defined_draws(draws, fewest=2):
        errors[studies] = defined.std(axis=-1, ddof=1)
    return errors


@np.errstate(divide="ignore")
def _larger_over_smaller(rates: Rates, alpha: Floats) -> Intervals:
    """Return the intervals of `max(R, 1 / R)`, where R is the ratio of two groups' true rates.

    The lower limit is 1 if the interval of R includes 1.
    """
    lower, upper = mover.ratio(rates[..., 0], rates[..., 1], alpha)
    return Intervals(np.maximum(1.0, np.maximum(lower, 1 / upper)), np.maximum(upper, 1 / lower))


def _contenders(lower: Floats, upper: Floats) -> tuple[Bools, Bools]:
    """Return which groups are contenders for the highest rate, and which for the lowest, given their limits."""
    return upper >= lower.max(axis=-1, keepdims=True), lower <= upper.min(axis=-1, keepdims=True)


def _sums_before(values: Floats) -> Floats:
    """Return the sums of the first 0, 1, ..., K values along the last axis."""
    return np.concatenate((np.zeros_like(values[..., :1]), np.cumsum(values, axis=-1)), axis=-1)


def _sums_from(values: Floats) -> Floats:
    """Return the sums of all but the first 0, 1, ..., K values along the last axis."""
    return _sums_before(values[..., ::-1])[..., ::-1]
