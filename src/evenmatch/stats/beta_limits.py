"""Clopper and Pearson's limits, and Jeffreys', for rates whose effective numbers of trials are known.

A rate has N trials. Its *effective* trials are the fewer independent ones that would hold as much information, which
`stats.rates` works out. A `tail` is the probability that the true rate lies beyond a limit.

References:
    Abramowitz, M. and Stegun, I. A. (1964). Handbook of Mathematical Functions, formula 26.5.22. National Bureau of
    Standards.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betainccinv, betaincinv, ndtri

from evenmatch._arrays import Floats, Index, Ints

CLOPPER_PEARSON = 1.0
JEFFREYS = 0.5
"""These are the values of `BetaLimits.added_on_own_side` that give the two kinds of limit."""
_LARGE_SHAPE = 1000.0
_LEAST_TAIL_OF_LARGE = 1e-16
"""From that shape and this tail on, two corrections make the normal approximation good to about 12 digits."""


@dataclass(frozen=True)
class BetaLimits:
    """Some rates with limits that are quantiles of a beta distribution, on effective numbers of trials.

    A limit never lies on the wrong side of its rate. Where the effective trials are NaN, the limits are 0 and 1.
    """

    value: Floats
    trials: Floats
    """N. No limit rules out a rate at which so many independent trials could well all have had one outcome."""
    lower_trials: Floats
    upper_trials: Floats
    added_on_own_side: float
    """How much of one more trial is an error for the upper limit, and is not one for the lower limit."""

    def __getitem__(self, index: Index) -> "BetaLimits":
        arrays = self.value, self.trials, self.lower_trials, self.upper_trials
        value, trials, lower_trials, upper_trials = (values[index] for values in arrays)
        return BetaLimits(value, trials, lower_trials, upper_trials, self.added_on_own_side)

    def distinct(self) -> tuple["BetaLimits", Ints]:
        """Return the rates that differ, in one dimension, and the position among them of each of these rates."""
        figures = np.stack((self.value, self.trials, self.lower_trials, self.upper_trials)).reshape(4, -1)
        order = np.lexsort(figures)
        is_new = np.ones(len(order), bool)
        is_new[1:] = (figures[:, order[1:]] != figures[:, order[:-1]]).any(axis=0)
        positions = np.empty_like(order)
        positions[order] = np.cumsum(is_new) - 1
        value, trials, lower_trials, upper_trials = figures[:, order[is_new]]
        distinct = BetaLimits(value, trials, lower_trials, upper_trials, self.added_on_own_side)
        return distinct, positions.reshape(self.value.shape)

    def for_gaps(self) -> "BetaLimits":
        """Return these same limits."""
        return self

    def lower(self, tail: ArrayLike) -> Floats:
        """Return the limits that the true rates lie below with the probability `tail`."""
        trials, added = self.lower_trials, self.added_on_own_side
        limits = beta_quantiles(trials * self.value + (1 - added), trials * (1 - self.value) + added, tail)
        limits = np.minimum(limits, 1 - self._exact_limit_without_errors(tail))
        return np.where(np.isnan(limits), 0.0, np.minimum(limits, self.value))

    def upper(self, tail: ArrayLike) -> Floats:
        """Return the limits that the true rates lie above with the probability `tail`."""
        trials, added = self.upper_trials, self.added_on_own_side
        limits = beta_quantiles(trials * self.value + added, trials * (1 - self.value) + (1 - added), tail, above=True)
        limits = np.maximum(limits, self._exact_limit_without_errors(tail))
        return np.where(np.isnan(limits), 1.0, np.maximum(limits, self.value))

    @np.errstate(divide="ignore")
    def _exact_limit_without_errors(self, tail: ArrayLike) -> Floats:
        """Return the rates at which N independent trials have no error with the probability `tail`."""
        return np.asarray(-np.expm1(np.log(tail) / self.trials))


def beta_quantiles(a: Floats, b: Floats, tail: ArrayLike, above: bool = False) -> Floats:
    """Return the points that have the probability `tail` below them, or `above` them, in beta distributions.

    SciPy's search is ten times slower where both shapes are large, which is just where the distribution is nearly
    normal. So those points come from `_nearly_normal_odds`.
    """
    search = betainccinv if above else betaincinv
    is_nearly_normal = (np.minimum(a, b) >= _LARGE_SHAPE) & np.greater_equal(tail, _LEAST_TAIL_OF_LARGE)
    if not is_nearly_normal.any():
        return np.asarray(search(a, b, tail))
    a, b, tails = np.broadcast_arrays(a, b, tail)
    points = np.asarray(search(np.where(is_nearly_normal, np.nan, a), b, tails))
    a, b, tails = a[is_nearly_normal], b[is_nearly_normal], tails[is_nearly_normal]
    # The odds of a point with the tail above it are 1 over those of the mirrored distribution's point.
    odds = 1 / _nearly_normal_odds(b, a, tails) if above else _nearly_normal_odds(a, b, tails)
    points[is_nearly_normal] = odds / (1 + odds)
    return points


def _nearly_normal_odds(a: Floats, b: Floats, tails: Floats) -> Floats:
    """Return `x / (1 - x)` for the points x that have these tails below them, in beta distributions of large shapes.

    An approximation turns a normal deviate into a point. The deviate is corrected by as much as the exact tail of that
    point is off.
    """
    inverse_a, inverse_b = 1 / (2 * a - 1), 1 / (2 * b - 1)
    harmonic_mean = 2 / (inverse_a + inverse_b)
    skew, shift = inverse_b - inverse_a, 5 / 6 - 2 / (3 * harmonic_mean)

    def odds_at(deviates: Floats) -> Floats:
        curvature = (deviates**2 - 3) / 6
        half_log = deviates * np.sqrt(harmonic_mean + curvature) / harmonic_mean + skew * (curvature + shift)
        return np.asarray(a / b * np.exp(2 * half_log))

    deviates = wanted = ndtri(tails)
    for _ in range(2):
        odds = odds_at(deviates)
        deviates = deviates + wanted - ndtri(betainc(a, b, odds / (1 + odds)))
    return odds_at(deviates)
