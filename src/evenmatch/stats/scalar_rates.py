"""One rate at a time. `stats.rates` has the same formulas for arrays."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import betainccinv, betaincinv, ndtri, stdtrit

from evenmatch._arrays import Floats, Ints
from evenmatch.stats.rates import FULL_LEVERAGE, LEAST_ERROR_FREEDOM, NO_RESIDUALS, PairSums, people_per_trial

_Z_975 = float(ndtri(0.975))


def freedom_of_errors(freedom: float, s2: float, s4: float) -> float:
    """Return v1, Satterthwaite's degrees of freedom of the residuals, given those of the people (v0), S2 and S4."""
    if s4 < NO_RESIDUALS:
        return freedom
    return min(freedom, max(LEAST_ERROR_FREEDOM, s2**2 / s4))


@dataclass(frozen=True)
class RateDesign:
    """How a rate's trials are spread over people. It does not depend on the errors."""

    trials: float
    leverage: float
    """h, the share of the variance that estimating the mean takes away. 1 if one person is in every trial."""
    freedom: float
    """v0, the effective number of people, less one."""
    cluster: float
    """w, the size of the unseen cluster of errors."""

    @classmethod
    def of(cls, trials: Ints | Floats, pairs: PairSums | None) -> "RateDesign":
        """Return the design, given each subject's number of `trials`. There must be at least one trial.

        `pairs` is None where each trial belongs to one subject. Otherwise `trials` counts a trial for both subjects.
        """
        squares = np.square(trials, dtype=np.float64)
        m2 = float(squares.sum())
        m4 = float(np.square(squares).sum())
        total = float(trials.sum()) / people_per_trial(pairs)
        if pairs is None:
            q = 0.0
            cluster = (1 + m2 / total) / 2
        else:
            q = pairs.trials_squared
            cluster = min(float(trials.max()), 1 + q / total)
        # With one person in every trial the formula gives 1 too, but only where Q is exact and not from a sample.
        leverage = 1.0 if trials.max() >= total else (m2 - q) / total**2
        return cls(total, leverage, freedom=max(1.0, m2**2 / m4 - 1), cluster=cluster)

    @property
    def degenerate(self) -> bool:
        """Whether one person is in every trial."""
        return self.leverage >= FULL_LEVERAGE


@dataclass(frozen=True)
class Rate:
    """An error rate, with confidence limits at any tail probability.

    >>> errors = np.array([3, 2, 1, 1, 1] + [0] * 95)
    >>> rate = Rate.from_subjects(np.full(100, 5), errors)
    >>> rate.value, round(rate.lower(0.025), 6), round(rate.upper(0.025), 6)
    (0.016, 0.004339, 0.05909)
    """

    errors: float
    trials: float
    subjects: int
    design_effect: float = 1.0
    """D, the variance of the rate over the variance that independent trials would give."""
    near_effect: float = 1.0
    """D0, which divides the trials for the limit that faces the nearer of 0 and 1. That is usually the lower limit."""
    far_effect: float = 1.0
    """D1, which divides the trials for the other limit, and allows for the unseen cluster."""
    freedom: float = math.inf
    """v0, the effective number of people, less one."""
    degenerate: bool = False
    """Whether there are no trials or one person is in all of them, so that nothing is known of how people vary."""

    @classmethod
    def independent(cls, errors: int, trials: int) -> "Rate":
        """Return the rate of independent trials, which has the plain Clopper-Pearson interval."""
        return cls(errors, trials, subjects=trials)

    @classmethod
    def from_design(
        cls,
        errors: float,
        trials: float,
        subjects: int,
        *,
        effect: float,
        cluster: float,
        freedom: float,
        error_freedom: float,
        published: bool = False,
    ) -> "Rate":
        """Return the rate whose design effect is already known.

        Args:
            errors: X.
            trials: N.
            subjects: The number of people.
            effect: D, the design effect.
            cluster: w, the size of the unseen cluster.
            freedom: v0, the degrees of freedom of the people.
            error_freedom: v1, the degrees of freedom of the errors.
            published: Give Korn and Graubard's interval as published, without the unseen cluster.
        """
        near_effect = effect * _small_sample_factor(freedom)
        if published:
            far_effect = near_effect
        else:
            rarer_outcomes = min(errors, trials - errors)
            with_cluster = max(effect, (effect * rarer_outcomes + cluster**2) / (rarer_outcomes + cluster))
            far_effect = _small_sample_factor(freedom) + (with_cluster - 1) * _small_sample_factor(error_freedom)
        return cls(
            errors,
            trials,
            subjects,
            design_effect=effect,
            near_effect=near_effect,
            far_effect=far_effect,
            freedom=freedom,
        )

    @classmethod
    def from_subjects(
        cls, trials: Ints, errors: Ints, pairs: PairSums | None = None, *, published: bool = False, lump: int = 1
    ) -> "Rate":
        """Return the rate from each subject's numbers of trials and errors.

        With `pairs`, a trial is counted under both of its subjects. `published` leaves out the unseen cluster.
        `lump` is the number of errors that one event is known to bring at once, and the unseen cluster is no smaller.
        If nobody has two trials, the interval is plain Clopper-Pearson. If there are no trials, or one person is in all
        of them, the rate is `degenerate` and its interval runs from 0 to 1.
        """
        total_trials = int(trials.sum()) // people_per_trial(pairs)
        total_errors = int(errors.sum()) // people_per_trial(pairs)
        subjects = int(np.count_nonzero(trials))
        if total_trials == 0:
            return cls(errors=0, trials=0, subjects=0, degenerate=True)
        design = RateDesign.of(trials, pairs)
        if design.degenerate:
            return cls(total_errors, total_trials, subjects, freedom=design.freedom, degenerate=True)
        if trials.max() == 1:
            return cls(total_errors, total_trials, subjects, freedom=design.freedom)

        rate = total_errors / total_trials
        squared_residuals = np.square(errors - rate * trials)
        s2 = float(squared_residuals.sum())
        s4 = float(np.square(squared_residuals).sum())
        within_pairs = 0.0 if pairs is None else pairs.variance_within_pairs(rate)
        variance = max((s2 - within_pairs) / (1 - design.leverage), within_pairs)
        effect = 1.0
        if 0 < total_errors < total_trials:
            effect = max(1.0, variance / (total_trials * rate * (1 - rate)))
        return cls.from_design(
            total_errors,
            total_trials,
            subjects,
            effect=effect,
            cluster=max(design.cluster, lump),
            freedom=design.freedom,
            error_freedom=freedom_of_errors(design.freedom, s2, s4),
            published=published,
        )

    @cached_property
    def value(self) -> float:
        """Errors over trials, or NaN without trials."""
        return self.errors / self.trials if self.trials else math.nan

    @property
    def trial_sd(self) -> float:
        """The standard error if trials were independent, as in clause 6.10.1 of ISO/IEC 19795-10."""
        return math.sqrt(self.value * (1 - self.value) / self.trials)

    @property
    def variance_of_errors(self) -> float:
        """The variance of the number of errors, `D X (1 - p)`."""
        if not self.trials:
            return 0.0
        return self.design_effect * self.errors * (1 - self.value)

    def lower(self, tail: float) -> float:
        """Return Clopper and Pearson's lower limit on the effective number of trials."""
        if self.degenerate or self.errors <= 0:
            return 0.0
        effective = self.trials / (self.far_effect if self.value > 0.5 else self.near_effect)
        limit = float(betaincinv(effective * self.value, effective * (1 - self.value) + 1, tail))
        return 0.0 if math.isnan(limit) else limit

    def upper(self, tail: float) -> float:
        """Return Clopper and Pearson's upper limit on the effective number of trials."""
        if self.degenerate or self.errors >= self.trials:
            return 1.0
        effective = self.trials / (self.near_effect if self.value > 0.5 else self.far_effect)
        limit = float(betainccinv(effective * self.value + 1, effective * (1 - self.value), tail))
        return 1.0 if math.isnan(limit) else limit


@lru_cache(maxsize=256)
def _small_sample_factor(freedom: float) -> float:
    """Return T(v), the factor that inflates a variance because it is estimated on only v degrees of freedom."""
    return (float(stdtrit(freedom, 0.975)) / _Z_975) ** 2
