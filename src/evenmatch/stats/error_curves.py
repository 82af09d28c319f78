"""A group's FNMR and FMR at every threshold, from histograms of its scores, with limits that are clustered by person.

The curves come from histograms with many *fine* bins. For the limits, people are divided at random into *folds*. Each
fold has a histogram of its own, on *coarse* bins that each join several fine ones. The folds then take the place of
subjects in the cluster-robust interval of a rate (`stats.rates`). A fold's *residual* is its errors minus those
expected at the overall rate. `stats.accuracy` reads its figures off these curves.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.stats.rates import RateDesigns, Rates

_SAME_SCORE = 1e-14
"""Two scores that differ by less than this share are equal but for rounding error."""


@dataclass(frozen=True)
class FoldedScores:
    """One group's mated or non-mated scores, in fine bins and by fold. Bins ascend, and higher is more alike."""

    edges: Floats
    """The edges between the fine bins, which are the same for mated and non-mated scores."""
    counts: Ints
    """The trials in each fine bin."""
    means: Floats
    """The mean score in each fine bin. An empty bin has its lower edge."""
    starts: Ints
    """For each coarse bin, the index of its first fine bin."""
    folds: Ints
    """The trials by fold (rows) and coarse bin (columns). A non-mated trial is in the folds of both of its people."""


class Clustering(NamedTuple):
    """How some groups' mated trials, or their non-mated ones, are spread over people, with an item for each group."""

    designs: RateDesigns
    pair_trials_squared: Floats
    """The sum over pairs of people of the square of their number of trials. It is 0 for mated trials."""


class SplitBins(NamedTuple):
    """The fine bins that hold a lone trial of one kind, mated or non-mated, among trials of the other kind.

    Where errors are few, one trial moves a figure by several per cent, so its place within its bin is worked out. The
    bin is split in three: the other kind's trials below the lone one, that one, and those above it.
    """

    bins: Ints
    lone_is_mated: Bools
    others_below: Ints
    """For each such bin, how many of its trials of the other kind score below the lone one."""


@dataclass(frozen=True)
class ErrorCurve:
    """One group's FNMR or FMR. It leaves out the bins and the folds in which the group has no trial of either kind."""

    trials: int
    counts: Ints
    """The trials in each fine bin."""
    means: Floats
    """The mean score in each fine bin. One without trials of this kind has its lower edge."""
    starts: Ints
    """For each coarse bin, the index of its first fine bin."""
    folds: Ints
    """The trials by fold (rows) and coarse bin (columns)."""
    rates: Floats
    """The rate at the edges of the fine bins and within split bins, from the loosest threshold to the strictest."""
    coarse_errors: Floats
    """The errors at each coarse edge, from below every score to above them all."""
    residuals: Floats
    """By fold and coarse edge, the fold's errors minus those expected of its trials at the group's rate."""

    def mean_of(self, by_bin: Floats) -> float:
        """Return the mean over trials of a quantity that has one value in each fine bin."""
        return float(by_bin @ (self.counts / self.trials))

    def fold_sums(self, by_bin: Floats) -> Floats:
        """Return each fold's sum, over its trials, of a quantity that has one value in each fine bin.

        Folds are known only by coarse bin, so each trial is given the quantity's mean in its coarse bin.
        """
        totals = np.add.reduceat(by_bin * self.counts, self.starts)
        counts = np.add.reduceat(self.counts, self.starts)
        return np.asarray(self.folds @ (totals / np.maximum(counts, 1)))


class ErrorCurves:
    """One group's FNMR and FMR at the same thresholds. Both kinds of score must have trials.

    Attributes:
        fnmr: The curve of the mated scores.
        fmr: The curve of the non-mated scores.
        split: The bins that are split in three. They take three steps along the curves, and the others one.
        step_is_tie: For each step, whether its mated and non-mated scores are the same, so that no threshold can
            separate them.
    """

    def __init__(self, mated: FoldedScores, non_mated: FoldedScores) -> None:
        filled = np.flatnonzero(mated.counts + non_mated.counts > 0)
        first_bins = np.searchsorted(filled, mated.starts)
        self._filled_coarse = np.flatnonzero(first_bins < np.append(first_bins[1:], len(filled)))
        self._starts = first_bins[self._filled_coarse]
        self._filled_folds = np.flatnonzero(mated.folds.sum(axis=1) + non_mated.folds.sum(axis=1))

        mated_counts, non_mated_counts = mated.counts[filled], non_mated.counts[filled]
        mated_means, non_mated_means = mated.means[filled], non_mated.means[filled]
        is_tie = _same_score(mated_means, non_mated_means)
        bins = np.flatnonzero((np.minimum(mated_counts, non_mated_counts) == 1) & ~is_tie)
        self.split = SplitBins(bins, mated_counts[bins] == 1, _others_below(mated, non_mated, filled[bins]))
        self._steps_per_bin = np.ones(len(filled), np.intp)
        self._steps_per_bin[bins] = 3
        self.step_is_tie = is_tie.repeat(self._steps_per_bin)

        self.fnmr = self._curve(mated_counts, mated_means, mated.folds, mated=True)
        self.fmr = self._curve(non_mated_counts, non_mated_means, non_mated.folds, mated=False)

    def _curve(self, counts: Ints, means: Floats, all_folds: Ints, *, mated: bool) -> ErrorCurve:
        """Return FNMR (if `mated`) or FMR, from the counts and means of the bins that are kept."""
        trials = int(counts.sum())
        # A split bin's three steps are the trials below its lone one, that one, and the trials above it.
        has_lone_trial = self.split.lone_is_mated == mated
        below_lone = np.where(has_lone_trial, 0, self.split.others_below)
        first_steps = self.split.bins + 2 * np.arange(len(self.split.bins))
        steps = counts.repeat(self._steps_per_bin)
        steps[first_steps] = below_lone
        steps[first_steps + 1] = has_lone_trial
        steps[first_steps + 2] -= below_lone + has_lone_trial
        rates = _errors_at_edges(steps, mated=mated) / trials

        folds = all_folds[self._filled_folds][:, self._filled_coarse]
        coarse_errors = _errors_at_edges(np.add.reduceat(counts, self._starts), mated=mated)
        errors_by_fold = _errors_at_edges(folds, mated=mated)
        fold_sizes = errors_by_fold[:, -1 if mated else 0]
        residuals = errors_by_fold - fold_sizes[:, None] * (coarse_errors / trials)
        return ErrorCurve(trials, counts, means, self._starts, folds, rates, coarse_errors, residuals)


class CurveLimits(NamedTuple):
    """The confidence limits of an `ErrorCurve` at each of its `rates`, and what its folds can show."""

    lower: Floats
    upper: Floats
    leverage: float
    """The leverage of the people or of the folds, whichever is higher. It is 0 for independent trials."""
    freedom: float
    """The degrees of freedom of the people or of the folds, whichever are fewer."""


def curve_limits(
    curves: Sequence[ErrorCurve], clustering: Clustering | None, *, mated: bool, tail: float, published: bool
) -> list[CurveLimits]:
    """Return the limits of some groups' FNMR (if `mated`) or FMR, with the probability `tail` beyond each limit.

    `clustering` is None if the input has no subject ids, so that the trials are taken as independent. `published` takes
    Korn and Graubard's interval as published, without the allowance that `stats.rates` adds for a cluster of errors
    that the sample missed. Many groups cost little more than one.

    The limits are worked out at the coarse edges, and interpolated on a square-root scale, where they run almost
    straight.
    """
    # Limits are worked out once for each distinct number of errors, in ascending order.
    edges = [_distinct_edges(curve.coarse_errors, mated=mated) for curve in curves]
    sizes = [len(own_edges) for own_edges in edges]
    owners = np.repeat(np.arange(len(curves)), sizes)
    errors = np.concatenate([curve.coarse_errors[own_edges] for curve, own_edges in zip(curves, edges, strict=True)])

    leverages: Floats
    freedoms: Floats
    if clustering is None:
        rates = Rates.independent(errors, np.array([curve.trials for curve in curves])[owners])
        leverages, freedoms = np.zeros(len(curves)), np.full(len(curves), np.inf)
    else:
        designs = _fold_designs(curves, clustering.designs)
        leverages, freedoms = designs.leverage, designs.freedom
        second, fourth = np.hstack([_residual_sums(*pair) for pair in zip(curves, edges, strict=True)])
        rates = Rates.from_sums(
            designs[owners],
            errors,
            second=second,
            fourth=fourth,
            pair_trials_squared=clustering.pair_trials_squared[owners],
            # The errors of each pair of people are unknown here. The number of errors is a lower bound on the sum of
            # their squares.
            pair_errors_squared=0 if mated else errors,
            published=published,
        )

    known = np.sqrt([rates.value, *rates.intervals(2 * tail)])
    limits = []
    for position, (values, lower, upper) in enumerate(np.split(known, np.cumsum(sizes)[:-1], axis=1)):
        wanted = np.sqrt(curves[position].rates)
        lower_limits = np.square(np.interp(wanted, values, lower))
        upper_limits = np.square(np.interp(wanted, values, upper))
        limits.append(CurveLimits(lower_limits, upper_limits, float(leverages[position]), float(freedoms[position])))
    return limits


def _distinct_edges(errors: Floats, *, mated: bool) -> Ints:
    """Return the first edge that has each distinct number of errors, from the fewest errors to the most."""
    is_first = np.ones(len(errors), bool)
    is_first[1:] = errors[1:] != errors[:-1]
    edges = np.flatnonzero(is_first)
    return edges if mated else edges[::-1]


def _residual_sums(curve: ErrorCurve, edges: Ints) -> Floats:
    """Return the sums of the second (row 0) and of the fourth powers (row 1) of the folds' residuals at some edges."""
    squares = np.square(curve.residuals)
    return np.array([squares.sum(axis=0)[edges], np.square(squares).sum(axis=0)[edges]])


def _fold_designs(curves: Sequence[ErrorCurve], designs: RateDesigns) -> RateDesigns:
    """Return the designs with the leverage raised and the degrees of freedom lowered to those of the folds.

    With s_k the share of the trials in fold k, the folds have the leverage `sum s_k^2`. A fold's people are
    independent, so its variance grows as s_k does, and the folds have the degrees of freedom `1 / sum s_k^2 - 1`.
    """
    fold_leverage = np.empty(len(curves))
    for position, curve in enumerate(curves):
        sizes = curve.folds.sum(axis=1)
        fold_leverage[position] = np.square(sizes / sizes.sum()).sum()
    return replace(
        designs,
        leverage=np.maximum(designs.leverage, fold_leverage),
        freedom=np.minimum(designs.freedom, np.maximum(1.0, 1 / fold_leverage - 1)),
    )


@np.errstate(divide="ignore", over="ignore", invalid="ignore")
def _others_below(mated: FoldedScores, non_mated: FoldedScores, bins: Ints) -> Ints:
    """Return, for some bins with a lone trial of one kind, how many of the other kind's trials score below it.

    A lone trial's score is known, since it is the mean of its kind in the bin. The other kind's scores are taken as
    uniform about their own mean, reaching as far as the nearer edge of the bin. That is exact for one trial of each
    kind.
    """
    lone_is_mated = mated.counts[bins] == 1
    mated_means, non_mated_means = mated.means[bins], non_mated.means[bins]
    lone_score = np.where(lone_is_mated, mated_means, non_mated_means)
    others_mean = np.where(lone_is_mated, non_mated_means, mated_means)

    edges = np.concatenate(([-np.inf], mated.edges, [np.inf]))
    half_range = np.abs(np.minimum(others_mean - edges[bins], edges[bins + 1] - others_mean))
    share_below = 0.5 + (lone_score - others_mean) / (2 * half_range)
    share_below = np.where(np.isnan(share_below), 0.5, np.minimum(np.maximum(share_below, 0.0), 1.0))
    other_trials = mated.counts[bins] + non_mated.counts[bins] - 1
    return np.asarray(np.rint(share_below * other_trials), np.int64)


@np.errstate(over="ignore", invalid="ignore")
def _same_score(first: Floats, second: Floats) -> Bools:
    """Return where two arrays of scores are equal to within rounding error."""
    return np.asarray((first == second) | (np.abs(first - second) < _SAME_SCORE * np.abs(second)))


def _errors_at_edges(counts: Ints, *, mated: bool) -> Floats:
    """Return the errors with the threshold at each edge and at both ends, from counts by bin along the last axis.

    A mated trial is an error below the threshold, and a non-mated one above it.
    """
    below = np.zeros((*counts.shape[:-1], counts.shape[-1] + 1))
    below[..., 1:] = counts.cumsum(axis=-1)
    if mated:
        return below
    return np.asarray(below[..., -1:] - below)
