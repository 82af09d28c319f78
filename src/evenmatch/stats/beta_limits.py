"""Clopper and Pearson's limits, and Jeffreys', for rates whose effective numbers of trials are known.

A rate has N trials. Its *effective* trials are the fewer independent ones that would hold as much information, which
`stats.rates` works out. A `tail` is the probability that the true rate lies beyond a limit.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainccinv, betaincinv

from evenmatch._arrays import Floats, Index

CLOPPER_PEARSON = 1.0
JEFFREYS = 0.5
"""These are the values of `BetaLimits.added_on_own_side` that give the two kinds of limit."""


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

    def for_gaps(self) -> "BetaLimits":
        """Return these same limits."""
        return self

    def lower(self, tail: ArrayLike) -> Floats:
        """Return the limits that the true rates lie below with the probability `tail`."""
        trials, added = self.lower_trials, self.added_on_own_side
        limits = betaincinv(trials * self.value + (1 - added), trials * (1 - self.value) + added, tail)
        limits = np.minimum(limits, 1 - self._exact_limit_without_errors(tail))
        return np.where(np.isnan(limits), 0.0, np.minimum(limits, self.value))

    def upper(self, tail: ArrayLike) -> Floats:
        """Return the limits that the true rates lie above with the probability `tail`."""
        trials, added = self.upper_trials, self.added_on_own_side
        limits = betainccinv(trials * self.value + added, trials * (1 - self.value) + (1 - added), tail)
        limits = np.maximum(limits, self._exact_limit_without_errors(tail))
        return np.where(np.isnan(limits), 1.0, np.maximum(limits, self.value))

    @np.errstate(divide="ignore")
    def _exact_limit_without_errors(self, tail: ArrayLike) -> Floats:
        """Return the rates at which N independent trials have no error with the probability `tail`."""
        return np.asarray(-np.expm1(np.log(tail) / self.trials))
