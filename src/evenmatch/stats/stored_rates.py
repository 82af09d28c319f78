"""Rates rebuilt from their stored counts and intervals, so that two runs can be compared without their trials.

A rate's interval is Clopper and Pearson's on an *effective* number of trials for each limit (see `stats.rates`).
Solving a stored limit for that number gives back all that the interval knew of how people differ, at any confidence
level. The *effect* of a limit is the number of trials over the effective number.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc

from evenmatch._arrays import Floats
from evenmatch.stats.rates import Rates
from evenmatch.stats.roots import crossings

_LARGEST_LOG_EFFECT = 30.0


def rates_from_intervals(
    errors: ArrayLike, trials: ArrayLike, lower: ArrayLike, upper: ArrayLike, alpha: float
) -> Rates:
    """Return the rates whose two-sided intervals at `alpha` have these limits. Every rate must have trials.

    A gap between such rates allows for the whole unseen cluster, since the smaller one of `Rates.for_gaps` is not
    stored. It is therefore a little more cautious than a gap within one evaluation.

    >>> rate = Rates.from_subjects(np.full(100, 5), np.array([3, 2, 1, 1, 1] + [0] * 95))
    >>> again = rates_from_intervals([8], [500], [rate.lower(0.025)], [rate.upper(0.025)], alpha=0.05)
    >>> bool(np.allclose(again.upper(0.001), rate.upper(0.001)))
    True
    """
    rates = Rates.independent(errors, trials)
    # The upper limit of a rate is 1 less the lower limit of its complement.
    lower_effect = _effects_of_lower_limits(rates.errors, rates.trials, np.asarray(lower), alpha / 2)
    upper_effect = _effects_of_lower_limits(rates.trials - rates.errors, rates.trials, 1 - np.asarray(upper), alpha / 2)
    is_high = rates.value > 0.5
    near_effect = np.where(is_high, upper_effect, lower_effect)
    far_effect = np.where(is_high, lower_effect, upper_effect)
    # Where all trials had one outcome, the near limit is the rate itself and shows no effect.
    has_one_outcome = (rates.errors == 0) | (rates.errors == rates.trials)
    near_effect = np.where(has_one_outcome, far_effect, near_effect)
    return replace(
        rates, design_effect=near_effect, near_effect=near_effect, far_effect=far_effect, gap_effect=far_effect
    )


def _effects_of_lower_limits(errors: Floats, trials: Floats, limits: Floats, tail: float) -> Floats:
    """Return the effects, from 1 upwards, at which Clopper and Pearson's lower limits fall where they were stored."""

    def shortfall(log_effects: Floats, errors: Floats, trials: Floats, limits: Floats) -> Floats:
        effects = np.exp(log_effects)
        return np.asarray(tail - betainc(errors / effects, (trials - errors) / effects + 1, limits))

    return np.exp(crossings(shortfall, 0.0, _LARGEST_LOG_EFFECT, errors, trials, limits))


def with_added_variance(rates: Rates, variance: ArrayLike) -> Rates:
    """Return the same rates with limits that allow for a further variance of each, from an independent cause."""
    variance_of_one_trial = rates.value * (1 - rates.value)
    added_effect = (
        rates.trials * np.asarray(variance) / np.where(variance_of_one_trial > 0, variance_of_one_trial, np.inf)
    )
    return replace(
        rates,
        design_effect=rates.design_effect + added_effect,
        near_effect=rates.near_effect + added_effect,
        far_effect=rates.far_effect + added_effect,
        gap_effect=rates.gap_effect + added_effect,
    )


def with_added_errors(rates: Rates, added: ArrayLike) -> Rates:
    """Return the rates with some more trials that are all errors, and with the same effects."""
    return replace(rates, errors=rates.errors + np.asarray(added), trials=rates.trials + np.asarray(added))
