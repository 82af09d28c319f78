"""The test that K groups have equal error rates, and the rates that equal groups would show by chance.

The groups lie along the last axis of a `Rates`, and any axes before it hold separate studies. A group's *effective*
trials are its trials over a design effect, which allows for trials that share people (see `stats.rates`). The *pooled
design effect* is the mean of the groups' `near_effect`, weighted by their errors.

With three or more groups the test is chi-squared on effective trials n_g, as Rao and Scott propose. Two steps are our
own and unpublished:

- A group below the pooled rate may owe its few errors to having missed a cluster of them. So its design effect is moved
  a quarter of the way from `near_effect` to `gap_effect`, and is at least the pooled one.
- Group g adds z_g^2 to the statistic, where z_g is the normal deviate of the mid-p binomial tail of its errors at the
  common rate. With many errors that is Pearson's term. Unlike that, it holds where a group expects less than one error.

References:
    Lancaster, H. O. (1961). Significance tests in discrete distributions. Journal of the American Statistical
    Association 56(294), 223-234.

    Rao, J. N. K. and Scott, A. J. (1992). A simple method for the analysis of clustered binary data. Biometrics 48(2),
    577-585.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, chdtrc, chdtri, ndtri

from evenmatch._arrays import Floats
from evenmatch.stats import mover
from evenmatch.stats.rates import Rates

_SHARE_OF_UNSEEN_CLUSTER = 0.25
"""How much of the allowance for an unseen cluster a group below the pooled rate gets. With none, false alarms reach 8%
where only one group's errors cluster."""
_SMALLEST_TAIL = 1e-300
"""Stands in for a tail that is too small for a float."""


def equal_rates_p_values(rates: Rates) -> Floats:
    """Return the p-values of equal rates in all groups. Two groups take the test of their difference.

    >>> round(float(equal_rates_p_values(Rates.independent([20, 30, 45], 1000))), 4)
    0.0061
    """
    groups = rates.value.shape[-1]
    if groups == 2:
        return mover.difference_p_values(rates[..., 0], rates[..., 1])
    return np.asarray(chdtrc(groups - 1, _chi_squared(rates)))


@np.errstate(divide="ignore", invalid="ignore")
def ratio_shown_by_test(rates: Rates, alpha: ArrayLike) -> Floats:
    """Return cautious lower limits of the largest rate over the smallest, which exceed 1 just where the test rejects.

    The limit is `R ^ (1 - sqrt(critical value / statistic))`, where R is the rate of the groups above the pooled rate
    over that pooled rate. There must be three or more groups.
    """
    pooled_rate, _ = _pooled_rate_and_effect(rates)
    is_high = rates.value >= pooled_rate
    high_rate = (rates.errors * is_high).sum(axis=-1) / (rates.trials * is_high).sum(axis=-1)
    share_beyond_chance = 1 - np.sqrt(chdtri(rates.value.shape[-1] - 1, alpha) / _chi_squared(rates))
    return np.where(share_beyond_chance > 0, (high_rate / pooled_rate[..., 0]) ** share_beyond_chance, 1.0)


def equal_group_draws(rates: Rates, draws: int, seed: int) -> Floats:
    """Return simulated rates of one study's groups if they were truly equal, with a row for each draw.

    Each is `Binomial(n, p) / n`, where p is the pooled rate and n is the group's trials over the pooled design effect.
    """
    pooled_rate, pooled_effect = _pooled_rate_and_effect(rates)
    sizes = np.maximum(1, np.round(rates.trials / pooled_effect)).astype(np.int64)
    errors = np.random.default_rng(seed).binomial(sizes, pooled_rate, (draws, len(sizes)))
    return np.asarray(errors / sizes)


def _chi_squared(rates: Rates) -> Floats:
    """Return the statistic, which has K - 1 degrees of freedom. It is 0 if no trial is an error, or every trial is."""
    pooled_rate, pooled_effect = _pooled_rate_and_effect(rates)
    # Above a half it is the trials without an error that are rare, and that a group may have missed.
    has_fewer = np.where(pooled_rate > 0.5, rates.value > pooled_rate, rates.value < pooled_rate)
    with_cluster = rates.near_effect + _SHARE_OF_UNSEEN_CLUSTER * np.maximum(0, rates.gap_effect - rates.near_effect)
    trials = rates.trials / np.where(has_fewer, np.maximum(with_cluster, pooled_effect), rates.near_effect)
    errors = trials * rates.value
    common_rate = errors.sum(axis=-1, keepdims=True) / trials.sum(axis=-1, keepdims=True)

    # A small tail is precise and one near 1 is not, so each group counts the outcome of which it has too many.
    is_high = rates.value > common_rate
    count = np.where(is_high, errors, trials - errors)
    chance = np.where(is_high, common_rate, 1 - common_rate)
    as_many = np.where(count > 0, betainc(count, trials - count + 1, chance), 1.0)
    more = np.where(count < trials, betainc(count + 1, trials - count, chance), 0.0)
    deviates = ndtri(np.clip((as_many + more) / 2, _SMALLEST_TAIL, 0.5))
    return np.asarray(np.square(deviates).sum(axis=-1))


@np.errstate(invalid="ignore")
def _pooled_rate_and_effect(rates: Rates) -> tuple[Floats, Floats]:
    """Return the rate of all groups together, and the pooled design effect, which is 1 if there are no errors.

    Both keep a last axis, of length 1.
    """
    errors = rates.errors.sum(axis=-1, keepdims=True)
    effect = (rates.near_effect * rates.errors).sum(axis=-1, keepdims=True) / errors
    return errors / rates.trials.sum(axis=-1, keepdims=True), np.where(errors > 0, effect, 1.0)
