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
    H  = 1, or for pairs 1 + 7 max(0, 4/(v0 + 1) - h - 0.1)  the hub factor
    D0 = D T(v0)                                             the near effect
    D1 = T(v0) + (max(D, (D x + w^2)/(x + w)) - 1) T(v1) H   the far effect, where x = min(X, N - X)

M2/N is the number of trials of the person behind a trial picked at random, and Q/N the same for its pair. So for
single-subject trials, w lies midway between one error and all of such a person's trials. `(D x + w^2) / (x + w)` is the
mean of D and w, weighted by the x errors that were seen and the w that were not, so it tends to D as errors grow.
Where one event is known to bring several errors at once, as a failure to enrol does in GFRR, w is at least that many.

A *hub* is one of a few people who are in most of the pairs, as when every probe meets the same ten references. A sample
of so few often lacks one who draws many false matches, and H allows for that. Where pairs are spread evenly, h is about
4/(v0 + 1) and H is 1. It is also 1 from an effective 40 people upwards. Its constants were chosen by simulation.

The lower limit is Clopper and Pearson's for N/D0 trials and the upper one for N/D1, the other way round above p = 0.5.
The published interval has D1 = D0. If nobody has two trials, both are 1.

Two such cautious intervals would combine into a far more cautious test. So a *gap* between rates, such as a difference
or a ratio, is built from narrower limits, which `Rates.for_gaps` gives. They are Jeffreys' limits, and for
single-subject trials their D1 takes the smaller cluster `w' = (1 + w) / 2`, which is our own tuning. As in the
modified Jeffreys interval, a rate without errors keeps at least the exact limit for N independent trials.

Everything here is a function of arrays, with an item for each rate. One rate is an array without dimensions.

References:
    Brown, L. D., Cai, T. T. and DasGupta, A. (2001). Interval estimation for a binomial proportion. Statistical
    Science 16(2), 101-133.

    Clopper, C. J. and Pearson, E. S. (1934). The use of confidence or fiducial limits illustrated in the case of the
    binomial. Biometrika 26(4), 404-413.

    Korn, E. L. and Graubard, B. I. (1998). Confidence intervals for proportions with small expected number of positive
    counts estimated from survey data. Survey Methodology 24(2), 193-201.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from evenmatch._arrays import Bools, Floats, Index, Ints
from evenmatch.stats.beta_limits import CLOPPER_PEARSON, JEFFREYS, BetaLimits
from evenmatch.stats.estimate import AlignedArrays, Intervals
from evenmatch.stats.runs import Runs

LEAST_ERROR_FREEDOM = 3.0
"""The floor of v1, the degrees of freedom of a variance to which only a few people's errors contribute."""
FULL_LEVERAGE = 1 - 1e-9
"""A leverage of at least this is taken as 1, allowing for rounding error."""
NO_RESIDUALS = 1e-12
"""An S4 below this is taken as 0, allowing for rounding error."""
_HUB_WEIGHT = 7
_HARMLESS_HUBS = 0.1
"""Pairs that are drawn at random are a little uneven too, and up to this shortfall in leverage H stays 1."""
"""H rises only by as much as the leverage falls more than this below that of evenly spread pairs."""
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


@dataclass(frozen=True)
class RateDesigns:
    """How the trials of some rates are spread over people. The arrays broadcast against each other."""

    trials: Floats
    subjects: Floats
    leverage: Floats
    """h, the share of the variance that estimating the mean takes away. 1 if one person is in every trial."""
    freedom: Floats
    """v0, the effective number of people, less one."""
    cluster: Floats
    """w, the size of the unseen cluster of errors."""
    gap_cluster: Floats
    """w', the size that it is given in the limits for gaps."""
    independent: Bools
    """Whether nobody has two trials."""
    hub_factor: Floats | float = 1.0
    """H, which widens the far limit where a few people are in most of the pairs."""

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def from_sums(
        cls,
        trials: ArrayLike,
        *,
        second: ArrayLike,
        fourth: ArrayLike,
        most: ArrayLike,
        subjects: ArrayLike = np.nan,
        pair_trials_squared: ArrayLike | None = None,
        lump: ArrayLike = 1,
    ) -> "RateDesigns":
        """Return the designs of some rates, from sums over each rate's subjects.

        Args:
            trials: N.
            second: M2, the sum of the second powers of the subjects' numbers of trials.
            fourth: M4, the sum of their fourth powers.
            most: The most trials that one subject has.
            subjects: The number of people. No limit depends on it.
            pair_trials_squared: Q, or None where each trial belongs to one subject.
            lump: The number of errors that one event is known to bring at once. The unseen cluster is no smaller.
        """
        total = _floats(trials)
        m2, m4 = _floats(second), _floats(fourth)
        most_trials = _floats(most)
        if pair_trials_squared is None:
            q = _floats(0.0)
            cluster = (1 + m2 / total) / 2
            gap_cluster = (1 + cluster) / 2
        else:
            q = _floats(pair_trials_squared)
            cluster = gap_cluster = np.minimum(most_trials, 1 + q / total)
        # With one person in every trial the formula gives 1 too, but only where Q is exact and not from a sample.
        leverage = np.where(most_trials >= total, 1.0, (m2 - q) / total**2)
        freedom = np.where(total > 0, np.maximum(1.0, m2**2 / m4 - 1), np.inf)
        return cls(
            total,
            _floats(subjects),
            leverage,
            freedom,
            cluster=np.maximum(cluster, lump),
            gap_cluster=np.maximum(gap_cluster, lump),
            independent=most_trials == 1,
            hub_factor=1.0 if pair_trials_squared is None else hub_factors(leverage, freedom),
        )

    @classmethod
    def of(cls, trials: Ints | Floats, pairs: PairSums | None, lump: int = 1) -> "RateDesigns":
        """Return the design of each subject's `trials`, which lie along the last axis.

        With `pairs`, a trial is counted under both of its subjects.
        """
        squares = np.square(trials, dtype=np.float64)
        return cls.from_sums(
            trials.sum(axis=-1) / people_per_trial(pairs),
            second=squares.sum(axis=-1),
            fourth=np.square(squares).sum(axis=-1),
            most=trials.max(axis=-1, initial=0),
            subjects=np.count_nonzero(trials, axis=-1),
            pair_trials_squared=pairs.trials_squared if pairs else None,
            lump=lump,
        )

    @classmethod
    def of_groups(cls, groups: Sequence[SubjectCounts]) -> "RateDesigns":
        """Return the design of each of one metric's groups, which may have different numbers of people."""
        people = Runs([len(group.trials) for group in groups])
        trials: Floats = np.concatenate([np.empty(0), *(group.trials for group in groups)])
        squared_trials = np.square(trials)
        are_pairs = any(group.pairs for group in groups)
        pair_trials_squared = [group.pairs.trials_squared if group.pairs else 0.0 for group in groups]
        return cls.from_sums(
            people.sums(trials) / (2 if are_pairs else 1),
            second=people.sums(squared_trials),
            fourth=people.sums(np.square(squared_trials)),
            most=people.largest(trials),
            subjects=people.sums(trials > 0),
            pair_trials_squared=pair_trials_squared if are_pairs else None,
            lump=max((group.lump for group in groups), default=1),
        )

    def __getitem__(self, index: Index) -> "RateDesigns":
        arrays = np.broadcast_arrays(*(getattr(self, field.name) for field in fields(self)))
        return RateDesigns(*(values[index] for values in arrays))

    @property
    def degenerate(self) -> Bools:
        """Whether there are no trials, or one person is in all of them."""
        return self.leverage >= FULL_LEVERAGE


@dataclass(frozen=True)
class Rates(AlignedArrays):
    """Some error rates, with confidence limits at any tail probability. Every array has the same shape.

    >>> errors = np.array([3, 2, 1, 1, 1] + [0] * 95)
    >>> rate = Rates.from_subjects(np.full(100, 5), errors)
    >>> [round(float(figure), 6) for figure in (rate.value, rate.lower(0.025), rate.upper(0.025))]
    [0.016, 0.004339, 0.05909]
    >>> [round(float(limit), 7) for limit in (rate.for_gaps().lower(0.025), rate.for_gaps().upper(0.025))]
    [0.0053927, 0.0479315]
    """

    errors: Floats
    trials: Floats
    subjects: Floats
    design_effect: Floats
    """D, the variance of the rate over the variance that independent trials would give."""
    near_effect: Floats
    """D0, which divides the trials for the limit that faces the nearer of 0 and 1. That is usually the lower limit."""
    far_effect: Floats
    """D1, which divides the trials for the other limit, and allows for the unseen cluster."""
    gap_effect: Floats
    """D1 for the limits from which gaps are built."""
    freedom: Floats
    """v0, the effective number of people, less one."""
    degenerate: Bools
    """Whether there are no trials or one person is in all of them, so that nothing is known of how people vary."""

    @classmethod
    def independent(cls, errors: ArrayLike, trials: ArrayLike) -> "Rates":
        """Return the rates of independent trials, which have plain Clopper-Pearson intervals."""
        error_counts, trial_counts = np.broadcast_arrays(_floats(errors), _floats(trials))
        ones = np.ones(error_counts.shape)
        return cls(
            error_counts,
            trial_counts,
            subjects=trial_counts,
            design_effect=ones,
            near_effect=ones,
            far_effect=ones,
            gap_effect=ones,
            freedom=ones * np.inf,
            degenerate=trial_counts == 0,
        )

    @classmethod
    def from_subjects(
        cls,
        trials: Ints | Floats,
        errors: Ints | Floats,
        pairs: PairSums | None = None,
        *,
        published: bool = False,
        lump: int = 1,
    ) -> "Rates":
        """Return the rates from each subject's trials and errors, which lie along the last axis and broadcast.

        With `pairs`, a trial is counted under both of its subjects. `published` leaves out the unseen cluster, and
        `lump` is the number of errors that one event is known to bring at once.
        """
        designs = RateDesigns.of(trials, pairs, lump)
        total_errors = errors.sum(axis=-1) / people_per_trial(pairs)
        values = total_errors / np.maximum(designs.trials, 1)
        squared_residuals = np.square(errors - values[..., None] * trials)
        return cls.from_sums(
            designs,
            total_errors,
            second=squared_residuals.sum(axis=-1),
            fourth=np.square(squared_residuals).sum(axis=-1),
            pair_trials_squared=pairs.trials_squared if pairs else 0.0,
            pair_errors_squared=(pairs.errors_squared if pairs else None) or 0.0,
            published=published,
        )

    @classmethod
    def of_groups(cls, groups: Sequence[SubjectCounts], published: bool = False) -> "Rates":
        """Return the rate of each of one metric's groups, which may have different numbers of people."""
        people = Runs([len(group.trials) for group in groups])
        trials: Floats = np.concatenate([np.empty(0), *(group.trials for group in groups)])
        errors: Floats = np.concatenate([np.empty(0), *(group.errors for group in groups)])
        designs = RateDesigns.of_groups(groups)
        total_errors = people.sums(errors) / (2 if any(group.pairs for group in groups) else 1)
        if any(group.independent for group in groups):
            return cls.independent(total_errors, designs.trials)

        pair_sums = [group.pairs or PairSums(0.0, 0.0) for group in groups]
        values = total_errors / np.maximum(designs.trials, 1)
        squared_residuals = np.square(errors - values.repeat(people.lengths) * trials)
        return cls.from_sums(
            designs,
            total_errors,
            second=people.sums(squared_residuals),
            fourth=people.sums(np.square(squared_residuals)),
            pair_trials_squared=[pairs.trials_squared for pairs in pair_sums],
            pair_errors_squared=[pairs.errors_squared or 0.0 for pairs in pair_sums],
            published=published,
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
        error_counts, trials = _floats(errors), designs.trials
        values = error_counts / trials
        within_pairs = np.maximum(0.0, _floats(pair_errors_squared) - values**2 * _floats(pair_trials_squared))
        variance = np.maximum((_floats(second) - within_pairs) / (1 - designs.leverage), within_pairs)
        has_both_outcomes = (error_counts > 0) & (error_counts < trials)
        effect = np.where(has_both_outcomes, np.maximum(1.0, variance / (trials * values * (1 - values))), 1.0)
        error_freedom = freedom_of_errors(designs.freedom, second, fourth)
        return cls.from_design(designs, error_counts, effect=effect, error_freedom=error_freedom, published=published)

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def from_design(
        cls,
        designs: RateDesigns,
        errors: ArrayLike,
        *,
        effect: ArrayLike,
        error_freedom: ArrayLike,
        published: bool = False,
    ) -> "Rates":
        """Return the rates whose design `effect` D, and whose `error_freedom` v1, are already known.

        `published` gives a rate's own interval without the unseen cluster. It does not change the limits for gaps.
        """
        error_counts, design_effect = _floats(errors), _floats(effect)
        people_factor = _small_sample_factors(designs.freedom)
        error_factor = _small_sample_factors(_floats(error_freedom)) * designs.hub_factor
        rarer_outcomes = np.minimum(error_counts, designs.trials - error_counts)

        def allowing_for(cluster: Floats) -> Floats:
            with_cluster = (design_effect * rarer_outcomes + cluster**2) / (rarer_outcomes + cluster)
            return _floats(people_factor + (np.maximum(design_effect, with_cluster) - 1) * error_factor)

        near_effect = design_effect * people_factor
        far_effect = near_effect if published else allowing_for(designs.cluster)
        has_no_effect = designs.degenerate | designs.independent
        effects = [
            np.where(has_no_effect, 1.0, values)
            for values in (design_effect, near_effect, far_effect, allowing_for(designs.gap_cluster))
        ]
        columns = (error_counts, designs.trials, designs.subjects, *effects, designs.freedom, designs.degenerate)
        return cls(*np.broadcast_arrays(*columns))

    @cached_property
    def value(self) -> Floats:
        """Errors over trials, or NaN without trials."""
        return np.asarray(self.errors / np.where(self.trials > 0, self.trials, np.nan))

    @property
    def trial_sd(self) -> Floats:
        """The standard error if trials were independent, as in clause 6.10.1 of ISO/IEC 19795-10."""
        return _floats(np.sqrt(self.value * (1 - self.value) / np.maximum(self.trials, 1)))

    @property
    def variance_of_errors(self) -> Floats:
        """The variance of the number of errors, `D X (1 - p)`. It is 0 without trials."""
        return np.where(self.trials > 0, self.design_effect * self.errors * (1 - self.value), 0.0)

    def lower(self, tail: ArrayLike) -> Floats:
        """Return the lower limits of the rates' own intervals."""
        return self._own_limits.lower(tail)

    def upper(self, tail: ArrayLike) -> Floats:
        """Return the upper limits of the rates' own intervals."""
        return self._own_limits.upper(tail)

    def intervals(self, alpha: float) -> Intervals:
        """Return the rates' own two-sided intervals. This suits a large table, in which many rates are alike."""
        distinct, positions = self._own_limits.distinct()
        return Intervals(distinct.lower(alpha / 2)[positions], distinct.upper(alpha / 2)[positions])

    def for_gaps(self) -> "BetaLimits":
        """Return the rates with the narrower limits from which a gap between them is built."""
        return self._limits(self.gap_effect, added_on_own_side=JEFFREYS)

    @cached_property
    def _own_limits(self) -> "BetaLimits":
        return self._limits(self.far_effect, added_on_own_side=CLOPPER_PEARSON)

    def _limits(self, far_effect: Floats, added_on_own_side: float) -> "BetaLimits":
        """Return the limits on N/D0 trials towards the nearer of 0 and 1, and on `N/far_effect` the other way."""
        known_trials = np.where(self.degenerate, np.nan, self.trials)
        near, far = known_trials / self.near_effect, known_trials / far_effect
        is_high = self.value > 0.5
        lower_trials, upper_trials = np.where(is_high, far, near), np.where(is_high, near, far)
        return BetaLimits(self.value, known_trials, lower_trials, upper_trials, added_on_own_side)


@np.errstate(divide="ignore", invalid="ignore")
def freedom_of_errors(freedom: ArrayLike, second: ArrayLike, fourth: ArrayLike) -> Floats:
    """Return v1, Satterthwaite's degrees of freedom of the residuals, given those of the people (v0), S2 and S4."""
    s2, s4 = _floats(second), _floats(fourth)
    satterthwaite = np.where(s4 < NO_RESIDUALS, np.inf, np.maximum(LEAST_ERROR_FREEDOM, s2**2 / s4))
    return np.minimum(_floats(freedom), satterthwaite)


def hub_factors(leverage: ArrayLike, freedom: ArrayLike) -> Floats:
    """Return H for trials of pairs, given h and v0."""
    leverage_if_spread_evenly = 4 / (_floats(freedom) + 1)
    shortfall = leverage_if_spread_evenly - _floats(leverage)
    return _floats(1 + _HUB_WEIGHT * np.maximum(0.0, shortfall - _HARMLESS_HUBS))


def _small_sample_factors(freedom: Floats) -> Floats:
    """Return T(v), the factor that inflates a variance because it is estimated on only v degrees of freedom.

    The t quantile is slow, so each distinct value is worked out once.
    """
    distinct = np.unique(freedom)
    factors: Floats = np.square(stdtrit(distinct, 0.975) / _Z_975)
    return _floats(factors[distinct.searchsorted(freedom)])


def _floats(values: ArrayLike) -> Floats:
    return np.asarray(values, np.float64)
