"""The confidence interval of an error rate whose trials share people.

One person's trials are correlated, so a study holds less information than its number of trials suggests. The interval
is Clopper and Pearson's on an effective number of trials, as Korn and Graubard propose. That number comes from a
variance that is robust to clustering by subject (dyadic, where each trial is of a pair of subjects, as a non-mated
trial is). We then raise the upper limit to allow for one more cluster of errors than the sample showed, such as a rare
person who fails again and again. This is the "unseen cluster". That step has not been published, and the argument
`published=True` leaves it out.

With N trials and X errors, of which subject i has M_i and X_i, and p = X/N::

    R_i = X_i - p M_i                                        a subject's residual
    S2 = sum R_i^2;  S4 = sum R_i^4;  M2 = sum M_i^2;  M4 = sum M_i^4
    Q, Sxx = the sums of squared trials and squared errors over pairs of subjects, or 0 for single-subject trials
    h  = (M2 - Q) / N^2                                      leverage
    P2 = max(0, Sxx - p^2 Q)                                 the variance within pairs, which S2 counts twice
    W  = max((S2 - P2) / (1 - h), P2)                        the variance of X
    D  = max(1, W / (N p (1 - p))), or 1 if X is 0 or N      design effect
    v0 = max(1, M2^2 / M4 - 1)                               degrees of freedom of the people
    v1 = min(v0, max(3, S2^2 / S4))                          degrees of freedom of the errors
    w  = (1 + M2/N) / 2, or for pairs min(max M_i, 1 + Q/N)  the size of the unseen cluster
    T(v) = (t(0.975, v) / z(0.975))^2                        the small-sample factor
    D0 = D T(v0)                                             the near effect
    D1 = T(v0) + (max(D, (D x + w^2) / (x + w)) - 1) T(v1)   the far effect, where x = min(X, N - X)

M2/N is the number of trials of the person behind a trial picked at random, and Q/N the same for its pair. So for
single-subject trials, w lies midway between one error and all of such a person's trials. `(D x + w^2) / (x + w)` is the
mean of D and w, weighted by the x errors that were seen and the w that were not, so it tends to D as errors grow.
Where one event is known to bring several errors at once, as a failure to enrol does in GFRR, w is at least that many.

The lower limit is Clopper and Pearson's for N/D0 trials and the upper one for N/D1, the other way round above p = 0.5.
The published interval has D1 = D0. If nobody has two trials, both are 1.

`RateDesign` and `Rate` are for one rate. `RateDesigns` and `Rates` apply the same formulas to arrays of rates.

References:
    Clopper, C. J. and Pearson, E. S. (1934). The use of confidence or fiducial limits illustrated in the case of the
    binomial. Biometrika 26(4), 404-413.

    Korn, E. L. and Graubard, B. I. (1998). Confidence intervals for proportions with small expected number of positive
    counts estimated from survey data. Survey Methodology 24(2), 193-201.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainccinv, betaincinv, ndtri, stdtrit

from evenmatch._arrays import Bools, Floats, Ints

LEAST_ERROR_FREEDOM = 3.0
"""The floor of v1, the degrees of freedom of a variance to which only a few people's errors contribute."""
FULL_LEVERAGE = 1 - 1e-9
"""A leverage of at least this is taken as 1, allowing for rounding error."""
NO_RESIDUALS = 1e-12
"""An S4 below this is taken as 0, allowing for rounding error."""
_Z_975 = float(ndtri(0.975))


@dataclass(frozen=True)
class PairSums:
    """Sums over the unordered pairs of subjects of non-mated trials."""

    trials_squared: float
    """Q, the sum of the squares of each pair's trials."""
    errors_squared: float | None
    """Sxx, the sum of the squares of each pair's errors. It is None where the pairs with errors were too many to store.
    P2 is then taken as 0, which widens the interval."""

    def variance_within_pairs(self, rate: float) -> float:
        """Return P2, the part of the variance of the errors that a sum over people counts twice. 0 without Sxx."""
        if self.errors_squared is None:
            return 0.0
        return max(0.0, self.errors_squared - rate**2 * self.trials_squared)


def people_per_trial(pairs: PairSums | None) -> int:
    """Return how many times a sum over people counts each trial: twice for trials of pairs, and otherwise once."""
    return 1 if pairs is None else 2


class SubjectCounts(Protocol):
    """One rate's trials and errors, for each subject who has trials. A pair's trial counts for both subjects."""

    @property
    def subjects(self) -> Ints:
        """The subjects' numbers, ascending."""

    @property
    def trials(self) -> Ints:
        """Each subject's number of trials."""

    @property
    def errors(self) -> Ints:
        """Each subject's number of errors."""

    @property
    def pairs(self) -> PairSums | None:
        """The sums over pairs of subjects, or None where each trial belongs to one subject."""

    @property
    def independent(self) -> bool:
        """Whether the input has no subject ids, so that each trial is treated as coming from a different person."""

    @property
    def lump(self) -> int:
        """The number of errors that one event is known to bring at once. It is 1 for most rates."""


def total_trials_and_errors(counts: SubjectCounts) -> tuple[int, int]:
    """Return N and X, the numbers of trials and of errors, with a pair's trial counted once."""
    times_counted = people_per_trial(counts.pairs)
    return int(counts.trials.sum()) // times_counted, int(counts.errors.sum()) // times_counted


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


@dataclass(frozen=True)
class RateDesigns:
    """The fields of `RateDesign` for many rates. The arrays broadcast against each other."""

    trials: Floats
    leverage: Floats
    freedom: Floats
    cluster: Floats
    independent: Bools
    """Whether nobody has two trials."""

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def from_sums(
        cls,
        trials: ArrayLike,
        *,
        second: ArrayLike,
        fourth: ArrayLike,
        most: ArrayLike,
        pair_trials_squared: ArrayLike | None = None,
    ) -> "RateDesigns":
        """Return the designs of many rates, from sums over each rate's subjects.

        Args:
            trials: N.
            second: M2, the sum of the second powers of the subjects' numbers of trials.
            fourth: M4, the sum of their fourth powers.
            most: The most trials that one subject has.
            pair_trials_squared: Q, or None where each trial belongs to one subject.
        """
        total = _floats(trials)
        m2, m4 = _floats(second), _floats(fourth)
        most_trials = _floats(most)
        if pair_trials_squared is None:
            q = _floats(0.0)
            cluster = (1 + m2 / total) / 2
        else:
            q = _floats(pair_trials_squared)
            cluster = np.minimum(most_trials, 1 + q / total)
        leverage = np.where(most_trials >= total, 1.0, (m2 - q) / total**2)
        freedom = np.where(total > 0, np.maximum(1.0, m2**2 / m4 - 1), np.inf)
        return cls(total, leverage, freedom, cluster, independent=most_trials == 1)

    @classmethod
    def of(cls, trials: Ints, pairs: PairSums | None) -> "RateDesigns":
        """Return one design from each subject's trials, to broadcast over many counts of errors in those trials."""
        squares = np.square(trials, dtype=np.float64)
        return cls.from_sums(
            trials.sum() // people_per_trial(pairs),
            second=squares.sum(),
            fourth=np.square(squares).sum(),
            most=trials.max(initial=0),
            pair_trials_squared=pairs.trials_squared if pairs else None,
        )

    @property
    def degenerate(self) -> Bools:
        """Whether there are no trials, or one person is in all of them."""
        return self.leverage >= FULL_LEVERAGE


@dataclass(frozen=True)
class Rates:
    """The fields and limits of `Rate` for many rates at once. Every array has the same shape."""

    errors: Floats
    trials: Floats
    design_effect: Floats
    near_effect: Floats
    far_effect: Floats
    freedom: Floats
    degenerate: Bools

    @classmethod
    def independent(cls, errors: ArrayLike, trials: ArrayLike) -> "Rates":
        """Return the rates of independent trials, which have plain Clopper-Pearson intervals."""
        error_counts, trial_counts = np.broadcast_arrays(_floats(errors), _floats(trials))
        shape = error_counts.shape
        ones = np.ones(shape)
        return cls(
            error_counts,
            trial_counts,
            design_effect=ones,
            near_effect=ones,
            far_effect=ones,
            freedom=np.full(shape, np.inf),
            degenerate=np.zeros(shape, bool),
        )

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def from_sums(
        cls,
        designs: RateDesigns,
        errors: ArrayLike,
        *,
        second: ArrayLike,
        fourth: ArrayLike,
        pair_trials_squared: ArrayLike = 0.0,
        pair_errors_squared: ArrayLike = 0.0,
        published: bool = False,
    ) -> "Rates":
        """Return the rates from sums over each rate's subjects. All the arrays broadcast against each other.

        Args:
            designs: How each rate's trials are spread over people.
            errors: X.
            second: S2, the sum of the second powers of the subjects' residuals.
            fourth: S4, the sum of their fourth powers.
            pair_trials_squared: Q, for trials of pairs.
            pair_errors_squared: Sxx, for trials of pairs. Give 0 where it is unknown.
            published: Give Korn and Graubard's interval as published, without the unseen cluster.
        """
        error_counts = _floats(errors)
        s2, s4 = _floats(second), _floats(fourth)
        trials = designs.trials
        rates = error_counts / trials

        within_pairs = np.maximum(0.0, _floats(pair_errors_squared) - rates**2 * _floats(pair_trials_squared))
        variance = np.maximum((s2 - within_pairs) / (1 - designs.leverage), within_pairs)
        has_both_outcomes = (error_counts > 0) & (error_counts < trials)
        effect = np.where(has_both_outcomes, np.maximum(1.0, variance / (trials * rates * (1 - rates))), 1.0)

        factor = _small_sample_factors(designs.freedom)
        near_effect = effect * factor
        if published:
            far_effect = near_effect
        else:
            rarer_outcomes = np.minimum(error_counts, trials - error_counts)
            cluster = designs.cluster
            with_cluster = np.maximum(effect, (effect * rarer_outcomes + cluster**2) / (rarer_outcomes + cluster))
            satterthwaite = np.where(s4 < NO_RESIDUALS, np.inf, np.maximum(LEAST_ERROR_FREEDOM, s2**2 / s4))
            error_freedom = np.minimum(designs.freedom, satterthwaite)
            far_effect = factor + (with_cluster - 1) * _small_sample_factors(error_freedom)

        has_no_effect = designs.degenerate | designs.independent
        effects = [np.where(has_no_effect, 1.0, values) for values in (effect, near_effect, far_effect)]
        return cls(*np.broadcast_arrays(error_counts, trials, *effects, designs.freedom, designs.degenerate))

    @cached_property
    def value(self) -> Floats:
        """Errors over trials, or NaN without trials."""
        return self.errors / np.where(self.trials > 0, self.trials, np.nan)

    def lower(self, tail: float) -> Floats:
        """Return Clopper and Pearson's lower limits on the effective numbers of trials."""
        effective = self.trials / np.where(self.value > 0.5, self.far_effect, self.near_effect)
        limits = betaincinv(effective * self.value, effective * (1 - self.value) + 1, tail)
        return np.where(self.degenerate | (self.errors <= 0) | np.isnan(limits), 0.0, limits)

    def upper(self, tail: float) -> Floats:
        """Return Clopper and Pearson's upper limits on the effective numbers of trials."""
        effective = self.trials / np.where(self.value > 0.5, self.near_effect, self.far_effect)
        limits = betainccinv(effective * self.value + 1, effective * (1 - self.value), tail)
        return np.where(self.degenerate | (self.errors >= self.trials) | np.isnan(limits), 1.0, limits)


@lru_cache(maxsize=256)
def _small_sample_factor(freedom: float) -> float:
    """Return T(v), the factor that inflates a variance because it is estimated on only v degrees of freedom."""
    return (float(stdtrit(freedom, 0.975)) / _Z_975) ** 2


def _small_sample_factors(freedom: Floats) -> Floats:
    """Return T(v) for an array. The t quantile is slow, so each distinct value is worked out once."""
    distinct, positions = np.unique(freedom, return_inverse=True)
    factors: Floats = np.square(stdtrit(distinct, 0.975) / _Z_975)
    return factors[positions].reshape(np.shape(freedom))


def _floats(values: ArrayLike) -> Floats:
    return np.asarray(values, np.float64)
