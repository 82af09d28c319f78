"""The interval of an error rate whose trials share people.

The variance is cluster-robust (dyadic, for pairs), and becomes an effective number of trials as Korn and Graubard
propose. We then raise the upper limit to allow for a cluster of errors that the sample missed, a step that has not
been published.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import betainccinv, betaincinv, ndtri, stdtrit

from evenmatch._arrays import Floats, Ints

_Z = float(ndtri(0.975))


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
        return self.leverage >= 1 - 1e-9


@dataclass(frozen=True)
class Rate:
    """Errors over trials, with limits at any tail probability."""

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
            error_freedom=design.freedom if fourth < 1e-12 else min(design.freedom, max(3.0, second**2 / fourth)),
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


@lru_cache(maxsize=256)
def _small_sample_factor(freedom: float) -> float:
    return (float(stdtrit(freedom, 0.975)) / _Z) ** 2
