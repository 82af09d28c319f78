"""Means and quantiles of values, such as scores or durations, with intervals that are clustered by person.

Both give a confidence limit at any `tail`, which is the probability that the true value lies beyond that limit.
Everything here is a function of arrays, with an item for each estimate. One estimate is an array without dimensions.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from evenmatch._arrays import Bools, Floats, Index, Ints
from evenmatch.stats.estimate import AlignedArrays, Estimates
from evenmatch.stats.rates import PairSums, RateDesigns, Rates, SubjectCounts, people_per_trial
from evenmatch.stats.runs import Runs

_HARMLESS_SKEWNESS = 0.1
"""A mean's skewness g lengthens its interval only by as much as it exceeds this."""
_SKEW_WEIGHT = 4
"""The multiple of the Edgeworth term that is added to the t quantile."""
_LOGNORMAL_SHARE = 0.75
"""The share of a lognormal's skewness that a mean of durations is taken to have at least."""
_ROUNDING = 1e-12
"""The least relative rounding error that a sum is assumed to have. A sum of very many terms is allowed more."""


@dataclass(frozen=True)
class Means(AlignedArrays):
    """Some means over trials, with t intervals on their cluster-robust variances. Every array has the same shape.

    A sample that missed a long tail has both a low mean and a low variance, so a plain t interval falls short
    on that side. Where people's residuals are clearly skewed, that side is lengthened by a multiple of the
    Edgeworth term of the t statistic. The multiple and the cut-off are ours, chosen by simulation.

    Take N values, of which subject i has M_i that add up to S_i. As in `stats.rates`, the leverage h is about
    `sum M_i^2 / N^2`, and the degrees of freedom v0 are the effective number of people minus 1::

        R_i = S_i - mean M_i;  standard error = sqrt(sum R_i^2 / (1 - h)) / N;  g = sum R_i^3 / (sum R_i^2)^1.5
        t = the t quantile on v0, plus 4 max(0, |g| - 0.1) (2 t^2 + 1) / 6 on the side of the skew

    References:
        Aronow, P. M., Samii, C. and Assenova, V. A. (2015). Cluster-robust variance estimation for dyadic data.
        Political Analysis 23(4), 564-577.
    """

    value: Floats
    trials: Floats
    subjects: Floats
    sd: Floats
    """The standard deviation of single values."""
    standard_error: Floats
    freedom: Floats
    """The degrees of freedom of the standard error."""
    degenerate: Bools
    """Whether there are fewer than two trials, or one person is in all of them. The limits are then infinite."""
    skewness: Floats
    """g, the skewness of the mean itself and not of single values."""
    rounding: Floats
    """The least distance from the mean to a limit, which covers rounding error. Without it, two groups whose values are
    all the same could differ significantly, by their last digit."""

    @classmethod
    def of(
        cls,
        value: ArrayLike,
        *,
        trials: ArrayLike,
        subjects: ArrayLike,
        standard_error: ArrayLike,
        freedom: ArrayLike,
        sd: ArrayLike = np.nan,
        skewness: ArrayLike = 0.0,
        rounding: ArrayLike = 0.0,
    ) -> "Means":
        """Return the means with these figures, which broadcast. An infinite standard error makes a mean degenerate."""
        figures = (value, trials, subjects, sd, standard_error, freedom, skewness, rounding)
        arrays = np.broadcast_arrays(*(np.asarray(figure, np.float64) for figure in figures))
        value, trials, subjects, sd, standard_error, freedom, skewness, rounding = arrays
        degenerate = np.asarray(np.isinf(standard_error))
        return cls(value, trials, subjects, sd, standard_error, freedom, degenerate, skewness, rounding)

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def independent(cls, trials: ArrayLike, total: ArrayLike, sum_of_squares: ArrayLike) -> "Means":
        """Return the means of independent trials, from their numbers, their sums and their sums of squares.

        A spread so small that it could be rounding error is taken as 0.
        """
        count, sums, squares = (np.asarray(figure, np.float64) for figure in (trials, total, sum_of_squares))
        value = np.where(count > 0, sums / count, np.nan)
        relative_rounding = np.maximum(_ROUNDING, count * math.ulp(1.0))
        squared_deviations = squares - sums * value
        sd = np.sqrt(np.where(squared_deviations > relative_rounding * squares, squared_deviations, 0.0) / (count - 1))
        return cls.of(
            value,
            trials=count,
            subjects=count,
            sd=np.where(count > 1, sd, np.nan),
            standard_error=np.where(count > 1, sd / np.sqrt(count), np.inf),
            freedom=np.maximum(1.0, count - 1),
            rounding=relative_rounding * np.abs(value),
        )

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def from_subjects(
        cls, counts: Ints, sums: Floats, sum_of_squares: ArrayLike, pair_trials_squared: float | None = None
    ) -> "Means":
        """Return the means from each subject's number of values and their sum, which lie along the last axis.

        For trials of pairs, give `pair_trials_squared`, the sum of the squares of each pair's trials. A trial is then
        counted under both of its subjects in `counts` and `sums`, but once in `sum_of_squares`.
        """
        pairs = None if pair_trials_squared is None else PairSums(pair_trials_squared, errors_squared=None)
        # A rate's design depends only on how trials are spread over people, so it gives h and v0 for a mean too.
        designs = RateDesigns.of(counts, pairs)
        plain = cls.independent(designs.trials, sums.sum(axis=-1) / people_per_trial(pairs), sum_of_squares)
        residuals = sums - plain.value[..., None] * counts
        return cls._clustered(plain, designs, residuals, sum_by_mean=partial(np.sum, axis=-1), owners=(..., None))

    @classmethod
    def of_groups(cls, groups: Sequence[SubjectCounts], sums: Floats, sums_of_squares: ArrayLike) -> "Means":
        """Return the mean of each group, whose trials each have one value. Groups may have different numbers of people.

        `sums` holds the sum of each person's values, for one group after another. A trial of a pair is in it twice, but
        only once in its group's item of `sums_of_squares`.
        """
        designs = RateDesigns.of_groups(groups)
        people = Runs([len(group.trials) for group in groups])
        owners = np.repeat(np.arange(len(groups)), people.lengths)
        times_counted = 2 if any(group.pairs for group in groups) else 1
        plain = cls.independent(designs.trials, people.sums(sums) / times_counted, sums_of_squares)
        if any(group.independent for group in groups):
            return plain
        residuals = sums - plain.value[owners] * np.concatenate([np.empty(0), *(group.trials for group in groups)])
        return cls._clustered(plain, designs, residuals, people.sums, owners)

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def _clustered(
        cls,
        plain: "Means",
        designs: RateDesigns,
        residuals: Floats,
        sum_by_mean: Callable[[Floats], Any],
        owners: Index,
    ) -> "Means":
        """Return the `plain` means of independent trials with the errors that follow from people's `residuals`.

        `sum_by_mean` adds up an array like `residuals` over each mean's people. Indexing an array of the means with
        `owners` lines it up with `residuals`.
        """
        # If all the values are the same, the residuals are only rounding error.
        residual_norm = np.where(plain.sd > 0, np.sqrt(sum_by_mean(np.square(residuals))), 0.0)
        standard_error = residual_norm / np.sqrt(1 - designs.leverage) / designs.trials
        scaled = residuals / residual_norm[owners]
        return cls.of(
            plain.value,
            trials=designs.trials,
            subjects=designs.subjects,
            sd=plain.sd,
            standard_error=np.where(designs.degenerate, np.inf, standard_error),
            freedom=designs.freedom,
            skewness=np.where(residual_norm > 0, sum_by_mean(scaled * scaled * scaled), 0.0),
            rounding=plain.rounding,
        )

    def moved(self, offset: float, sign: float) -> "Means":
        """Return the means that would result if every value x became `sign * (x + offset)`. `sign` is 1 or -1."""
        return replace(self, value=sign * (self.value + offset), skewness=sign * self.skewness)

    @np.errstate(divide="ignore", invalid="ignore")
    def long_tailed(self) -> "Means":
        """Return the means with an allowance for a long upper tail, for values that cannot be negative.

        A few people's durations often lack the rare long one, and then show too little skew. So g is raised to at least
        three quarters of what it would be if people's means were lognormal with the spread that was seen. With c their
        coefficient of variation and n the effective number of people, that is `(3 + c^2) c / sqrt(n)`. No sample shows
        a g above 1, hence the tanh. The share is ours, chosen by simulation.
        """
        relative_error = self.standard_error / self.value
        variation = relative_error * np.sqrt(self.freedom + 1)
        if_lognormal = (3 + variation**2) * relative_error
        raised = np.fmax(self.skewness, np.tanh(_LOGNORMAL_SHARE * if_lognormal))
        # A clear skew the other way, as when most durations end at a time limit, is left as it is.
        return replace(self, skewness=np.where(self.skewness < -_HARMLESS_SKEWNESS, self.skewness, raised))

    @property
    def trial_sd(self) -> Floats:
        """The standard errors if trials were independent."""
        return np.asarray(self.sd / np.sqrt(np.maximum(self.trials, 1)))

    def for_gaps(self) -> "Means":
        """Return these same means, whose limits serve for gaps too."""
        return self

    def lower(self, tail: ArrayLike) -> Floats:
        """Return the lower limits, which a negative skew moves further out."""
        return np.asarray(self.value - self._margins(tail, -self.skewness))

    def upper(self, tail: ArrayLike) -> Floats:
        """Return the upper limits, which a positive skew moves further out."""
        return np.asarray(self.value + self._margins(tail, self.skewness))

    @np.errstate(invalid="ignore", over="ignore")
    def _margins(self, tail: ArrayLike, skewness: Floats) -> Floats:
        """Return the distance from each mean to one limit, given the skewness towards that limit."""
        t = np.abs(stdtrit(self.freedom, tail))
        lengthened = t + _SKEW_WEIGHT * (skewness - _HARMLESS_SKEWNESS) * (2 * t * t + 1) / 6
        margins = np.where(skewness > _HARMLESS_SKEWNESS, lengthened, t) * self.standard_error
        # `fmax` passes over the NaN that a standard error of 0 gives at an infinite t.
        return np.where(self.degenerate, np.inf, np.fmax(self.rounding, margins))


@dataclass(frozen=True)
class Quantiles:
    """Some quantiles of durations, with Woodruff's intervals: the limits of the share below each, turned into values.

    Where that share has the limits (l, u) among n values, the quantile has as limits the values of rank
    `floor(l (n + 1))` and `ceil(u (n + 1))`.

    References:
        Woodruff, R. S. (1952). Confidence intervals for medians and other position measures. Journal of the American
        Statistical Association 47(260), 635-646.
    """

    value: Floats
    ranked: NDArray[Any]
    """For each quantile, an array of all its group's values by rank. Rank 0 holds 0, and rank n + 1 infinity."""
    share_below: Rates
    """The share of the values that lie below each quantile, as a rate with an interval that is clustered by person.
    The rate's "errors" are the values below the quantile."""
    narrower: bool = False
    """Whether the limits come from that share's narrower limits, which are those for gaps."""

    @classmethod
    def from_values(cls, values: Floats, subjects: Ints, shares: Sequence[float]) -> "Quantiles":
        """Return the quantiles that have these `shares` of one group's `values` below them.

        `subjects` says whose each value is. With no values, the quantiles are NaN.
        """
        by_rank = np.concatenate(([0.0], np.sort(values), [np.inf]))
        quantiles = _interpolated(by_rank, np.asarray(shares))
        values_per_person = np.bincount(subjects)
        # Values that equal a quantile can be counted as below it or as above. The larger design effect is kept.
        below = np.zeros((2, len(shares), len(values_per_person)), np.int64)
        for position, quantile in enumerate(quantiles):
            below[0, position] = np.bincount(subjects[values <= quantile], minlength=len(values_per_person))
            below[1, position] = np.bincount(subjects[values < quantile], minlength=len(values_per_person))
        both_ways = Rates.from_subjects(values_per_person, below)
        clustered = both_ways[both_ways.design_effect.argmax(axis=0), np.arange(len(shares))]
        ranked = np.empty(len(shares), object)
        ranked.fill(by_rank)
        # Only the design effects are used: the share below a quantile is known by definition.
        return cls(quantiles, ranked, replace(clustered, errors=np.asarray(shares) * len(values)))

    @classmethod
    def joined(cls, parts: Sequence["Quantiles"]) -> "Quantiles":
        """Return the quantiles of all the parts, one after another, in one dimension."""
        return cls(
            np.concatenate([part.value for part in parts], axis=None),
            np.concatenate([part.ranked for part in parts], axis=None),
            Rates.joined([part.share_below for part in parts]),
        )

    def __getitem__(self, index: Index) -> "Quantiles":
        # Indexing by position keeps even one quantile's values inside an array of objects.
        positions = np.arange(self.ranked.size).reshape(self.ranked.shape)[index]
        ranked = self.ranked.ravel()[np.ravel(positions)].reshape(np.shape(positions))
        return Quantiles(np.asarray(self.value[index]), ranked, self.share_below[index], self.narrower)

    @property
    def subjects(self) -> Floats:
        """The number of people who have a value."""
        return self.share_below.subjects

    @property
    def degenerate(self) -> Bools:
        """Whether there are no values, or all are one person's."""
        return self.share_below.degenerate

    @property
    def trial_sd(self) -> Floats:
        """The standard errors if trials were independent.

        With s the binomial standard error of the share below a quantile, it is a quarter of the distance between the
        sample's quantiles at `share - 2 s` and at `share + 2 s`.
        """
        margins = np.multiply.outer(np.ravel(self.share_below.trial_sd), [-2, 2])
        shares = np.clip(self.share_below.value.reshape(-1, 1) + margins, 0, 1)
        ends = np.array([_interpolated(by_rank, two) for by_rank, two in zip(self.ranked.flat, shares, strict=True)])
        return np.asarray((ends[:, 1] - ends[:, 0]) / 4).reshape(self.ranked.shape)

    def for_gaps(self) -> "Quantiles":
        """Return the quantiles with the narrower limits from which a gap between them is built."""
        return replace(self, narrower=True)

    @property
    def _share_limits(self) -> Estimates:
        return self.share_below.for_gaps() if self.narrower else self.share_below

    def lower(self, tail: ArrayLike) -> Floats:
        """Return the lower limits. One is 0 where the data are too few to rule out a value below all that were seen."""
        ranks = np.floor(self._share_limits.lower(tail) * (self.share_below.trials + 1))
        return np.asarray(np.minimum(self.value, self._at(ranks)))

    def upper(self, tail: ArrayLike) -> Floats:
        """Return the upper limits. One is infinite where the data are too few to rule out a value above all seen."""
        ranks = np.ceil(self._share_limits.upper(tail) * (self.share_below.trials + 1))
        return np.asarray(np.maximum(self.value, self._at(ranks)))

    def _at(self, ranks: Floats) -> Floats:
        """Return, for each quantile, its group's value of this rank."""
        ranked = np.broadcast_to(self.ranked, np.shape(ranks))
        values = [by_rank[int(rank)] for by_rank, rank in zip(ranked.flat, np.ravel(ranks), strict=True)]
        return np.array(values, np.float64).reshape(ranked.shape)


def _interpolated(by_rank: Floats, shares: Floats) -> Floats:
    """Return what `np.quantile` gives for values that are laid out as in `Quantiles.ranked`, or NaN without values."""
    ordered = by_rank[1:-1]
    if not len(ordered):
        return np.full(len(shares), np.nan)
    positions = shares * (len(ordered) - 1)
    below, above = ordered[np.floor(positions).astype(int)], ordered[np.ceil(positions).astype(int)]
    return np.asarray(below + (above - below) * (positions % 1))
