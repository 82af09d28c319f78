"""The confidence interval of an error rate whose trials share people.

It is Clopper and Pearson's interval on an effective number of trials, as Korn and Graubard propose. That number comes
from a variance that is robust to clustering by subject (dyadic, for pairs). We then raise the upper limit to allow for
a cluster of errors that the sample missed, a step that has not been published.

With N trials and X errors, of which subject i has M_i and X_i, and p = X/N::

    R_i = X_i - p M_i;  S2 = sum R_i^2;  S4 = sum R_i^4;  M2 = sum M_i^2;  M4 = sum M_i^4
    Q, Sxx = the sums of squared trials and squared errors over pairs of subjects, or 0 for single-subject trials
    h  = (M2 - Q) / N^2                                      leverage
    P2 = max(0, Sxx - p^2 Q);  W = max((S2 - P2) / (1 - h), P2)
    D  = max(1, W / (N p (1 - p))), or 1 if X is 0 or N      design effect
    v0 = max(1, M2^2 / M4 - 1);  v1 = min(v0, max(3, S2^2 / S4))
    w  = (1 + M2/N) / 2, or for pairs min(max M_i, 1 + Q/N)  the unseen cluster
    T(v) = (t(0.975, v) / z(0.975))^2;  x = min(X, N - X)
    D0 = D T(v0);  D1 = T(v0) + (max(D, (D x + w^2) / (x + w)) - 1) T(v1)

The lower limit is Clopper and Pearson's for N/D0 trials and the upper one for N/D1, the other way round above p = 0.5.
The published interval has D1 = D0. If nobody has two trials, both are 1.

`Rate` is one rate. `Rates` is the same for arrays of them.

References:
    Clopper, C. J. and Pearson, E. S. (1934). The use of confidence or fiducial limits illustrated in the case of the
    binomial. Biometrika 26(4), 404-413.

    Korn, E. L. and Graubard, B. I. (1998). Confidence intervals for proportions with small expected number of positive
    counts estimated from survey data. Survey Methodology 24(2), 193-201.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainccinv, betaincinv, ndtri, stdtrit

from evenmatch._arrays import Bools, Floats, Ints

_Z = float(ndtri(0.975))
_FULL_LEVERAGE = 1 - 1e-9
_NO_RESIDUALS = 1e-12


@dataclass(frozen=True)
class PairSums:
    """Sums over the unordered pairs of subjects of non-mated trials."""

    trials_squared: float
    errors_squared: float | None
    """None where there were too many pairs with errors to keep, which only widens the interval."""


@dataclass(frozen=True)
class Design:
    """How trials are spread over people."""

    trials: float
    leverage: float
    """The share of the variance that estimating the mean takes away. 1 if one person is in every trial."""
    freedom: float
    """The effective number of people, less one."""
    cluster: float
    """The size of the imagined cluster of errors."""

    @classmethod
    def of(cls, trials: Ints | Floats, pairs: PairSums | None) -> "Design":
        squares = np.square(trials, dtype=np.float64)
        second, fourth = float(squares.sum()), float(np.square(squares).sum())
        total = float(trials.sum()) / (2 if pairs else 1)
        shared = pairs.trials_squared if pairs else 0.0
        cluster = min(float(trials.max()), 1 + shared / total) if pairs else (1 + second / total) / 2
        # The formula gives the same, but only where `shared` is exact.
        leverage = 1.0 if trials.max() >= total else (second - shared) / total**2
        return cls(total, leverage, max(1.0, second**2 / fourth - 1), cluster)

    @property
    def degenerate(self) -> bool:
        return self.leverage >= _FULL_LEVERAGE


@dataclass(frozen=True)
class Rate:
    """Errors over trials, with limits at any tail probability.

    >>> errors = np.array([3, 2, 1, 1, 1] + [0] * 95)
    >>> rate = Rate.from_subjects(np.full(100, 5), errors)
    >>> rate.value, round(rate.lower(0.025), 6), round(rate.upper(0.025), 6)
    (0.016, 0.004339, 0.05909)
    """

    errors: float
    trials: float
    subjects: int
    design_effect: float = 1.0
    near_effect: float = 1.0
    """The design effect, with the small-sample factor, on the side that faces the nearer of 0 and 1."""
    far_effect: float = 1.0
    """The same on the other side, with the imagined cluster."""
    freedom: float = math.inf
    degenerate: bool = False
    """One person is in every trial, so nothing is known of how people vary."""

    @classmethod
    def independent(cls, errors: int, trials: int) -> "Rate":
        """Trials that share no one: the Clopper-Pearson interval."""
        return cls(errors, trials, trials)

    @classmethod
    def from_design(
        cls, errors: float, trials: float, subjects: int, *, effect: float, cluster: float,
        freedom: float, error_freedom: float, published: bool = False,
    ) -> "Rate":  # fmt: skip
        """From a design effect, the imagined cluster's size, and the degrees of freedom of people and of errors."""
        near = far = effect * _small_sample_factor(freedom)
        if not published:
            rare = min(errors, trials - errors)
            widened = max(effect, (effect * rare + cluster**2) / (rare + cluster))
            far = _small_sample_factor(freedom) + (widened - 1) * _small_sample_factor(error_freedom)
        return cls(errors, trials, subjects, effect, near, far, freedom)

    @classmethod
    def from_subjects(
        cls, trials: Ints, errors: Ints, pairs: PairSums | None = None, *, published: bool = False
    ) -> "Rate":
        """From each subject's counts. With `pairs`, a trial is counted under both of its subjects."""
        ends = 2 if pairs else 1
        n, x, subjects = int(trials.sum()) // ends, int(errors.sum()) // ends, int(np.count_nonzero(trials))
        if n == 0:
            return cls(0, 0, 0, degenerate=True)
        design = Design.of(trials, pairs)
        if design.degenerate:
            return cls(x, n, subjects, freedom=design.freedom, degenerate=True)
        if trials.max() == 1:
            return cls(x, n, subjects, freedom=design.freedom)
        p = x / n
        squares = np.square(errors - p * trials)
        second, fourth = float(squares.sum()), float(np.square(squares).sum())
        shared = 0.0
        if pairs and pairs.errors_squared is not None:
            shared = max(0.0, pairs.errors_squared - p**2 * pairs.trials_squared)
        variance = max((second - shared) / (1 - design.leverage), shared)
        return cls.from_design(
            x, n, subjects,
            effect=max(1.0, variance / (n * p * (1 - p))) if 0 < x < n else 1.0,
            cluster=design.cluster,
            freedom=design.freedom,
            error_freedom=min(design.freedom, math.inf if fourth < _NO_RESIDUALS else max(3.0, second**2 / fourth)),
            published=published,
        )  # fmt: skip

    @cached_property
    def value(self) -> float:
        return self.errors / self.trials if self.trials else math.nan

    @property
    def trial_sd(self) -> float:
        """The standard error if trials were independent, as 6.10.1 has it."""
        return math.sqrt(self.value * (1 - self.value) / self.trials)

    def lower(self, tail: float) -> float:
        if self.degenerate or self.errors <= 0:
            return 0.0
        n = self.trials / (self.far_effect if self.value > 0.5 else self.near_effect)
        limit = float(betaincinv(n * self.value, n * (1 - self.value) + 1, tail))
        return 0.0 if math.isnan(limit) else limit

    def upper(self, tail: float) -> float:
        if self.degenerate or self.errors >= self.trials:
            return 1.0
        n = self.trials / (self.near_effect if self.value > 0.5 else self.far_effect)
        limit = float(betainccinv(n * self.value + 1, n * (1 - self.value), tail))
        return 1.0 if math.isnan(limit) else limit


@dataclass(frozen=True)
class Designs:
    """`Design` for many rates. The arrays broadcast against each other."""

    trials: Floats
    leverage: Floats
    freedom: Floats
    cluster: Floats
    independent: Bools
    """Nobody has two trials."""

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def from_sums(
        cls, trials: ArrayLike, *, second: ArrayLike, fourth: ArrayLike, most: ArrayLike,
        pair_trials_squared: ArrayLike | None = None,
    ) -> "Designs":  # fmt: skip
        """From N, M2, M4, the largest M_i and, for pairs, Q."""
        n, m2, m4, largest = (np.asarray(values, np.float64) for values in (trials, second, fourth, most))
        q = np.asarray(0.0 if pair_trials_squared is None else pair_trials_squared, np.float64)
        cluster = (1 + m2 / n) / 2 if pair_trials_squared is None else np.minimum(largest, 1 + q / n)
        leverage = np.where(largest >= n, 1.0, (m2 - q) / n**2)
        return cls(n, leverage, np.where(n > 0, np.maximum(1.0, m2**2 / m4 - 1), np.inf), cluster, largest == 1)

    @classmethod
    def of(cls, trials: Ints, pairs: PairSums | None) -> "Designs":
        """One design, to broadcast over many counts of errors in the same trials."""
        squares = np.square(trials, dtype=np.float64)
        return cls.from_sums(
            trials.sum() // (2 if pairs else 1), second=squares.sum(), fourth=np.square(squares).sum(),
            most=trials.max(initial=0), pair_trials_squared=pairs.trials_squared if pairs else None,
        )  # fmt: skip

    @property
    def degenerate(self) -> Bools:
        return self.leverage >= _FULL_LEVERAGE


@dataclass(frozen=True)
class Rates:
    """`Rate` for many rates at once. Every array has the same shape."""

    errors: Floats
    trials: Floats
    design_effect: Floats
    near_effect: Floats
    far_effect: Floats
    freedom: Floats
    degenerate: Bools

    @classmethod
    def independent(cls, errors: ArrayLike, trials: ArrayLike) -> "Rates":
        """Trials that share no one: Clopper-Pearson intervals."""
        x, n = np.broadcast_arrays(np.asarray(errors, np.float64), np.asarray(trials, np.float64))
        ones = np.ones(x.shape)
        return cls(x, n, ones, ones, ones, np.full(x.shape, np.inf), np.zeros(x.shape, bool))

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def from_sums(
        cls, designs: Designs, errors: ArrayLike, *, second: ArrayLike, fourth: ArrayLike,
        pair_trials_squared: ArrayLike = 0.0, pair_errors_squared: ArrayLike = 0.0, published: bool = False,
    ) -> "Rates":  # fmt: skip
        """From X, S2, S4 and, for pairs, Q and Sxx. Give 0 for an Sxx that is unknown."""
        x, s2, s4, q, sxx = (
            np.asarray(values, np.float64)
            for values in (errors, second, fourth, pair_trials_squared, pair_errors_squared)
        )
        n, p, w = designs.trials, x / designs.trials, designs.cluster
        shared = np.maximum(0.0, sxx - p**2 * q)
        variance = np.maximum((s2 - shared) / (1 - designs.leverage), shared)
        effect = np.where((x > 0) & (x < n), np.maximum(1.0, variance / (n * p * (1 - p))), 1.0)
        factor = _small_sample_factors(designs.freedom)
        near = far = effect * factor
        if not published:
            rare = np.minimum(x, n - x)
            widened = np.maximum(effect, (effect * rare + w**2) / (rare + w))
            spread = np.where(s4 < _NO_RESIDUALS, np.inf, np.maximum(3.0, s2**2 / s4))
            far = factor + (widened - 1) * _small_sample_factors(np.minimum(designs.freedom, spread))
        effects = (np.where(designs.degenerate | designs.independent, 1.0, values) for values in (effect, near, far))
        return cls(*np.broadcast_arrays(x, n, *effects, designs.freedom, designs.degenerate))

    @cached_property
    def value(self) -> Floats:
        return self.errors / np.where(self.trials > 0, self.trials, np.nan)

    def lower(self, tail: float) -> Floats:
        n = self.trials / np.where(self.value > 0.5, self.far_effect, self.near_effect)
        limits = betaincinv(n * self.value, n * (1 - self.value) + 1, tail)
        return np.where(self.degenerate | (self.errors <= 0) | np.isnan(limits), 0.0, limits)

    def upper(self, tail: float) -> Floats:
        n = self.trials / np.where(self.value > 0.5, self.near_effect, self.far_effect)
        limits = betainccinv(n * self.value + 1, n * (1 - self.value), tail)
        return np.where(self.degenerate | (self.errors >= self.trials) | np.isnan(limits), 1.0, limits)


def _small_sample_factors(freedom: Floats) -> Floats:
    distinct, positions = np.unique(freedom, return_inverse=True)
    factors: Floats = np.square(stdtrit(distinct, 0.975) / _Z)
    return factors[positions].reshape(np.shape(freedom))


@lru_cache(maxsize=256)
def _small_sample_factor(freedom: float) -> float:
    return (float(stdtrit(freedom, 0.975)) / _Z) ** 2
