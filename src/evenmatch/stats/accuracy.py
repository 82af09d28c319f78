"""Threshold-free figures of accuracy from histograms of scores, with intervals that are clustered by person.

The figures are the equal error rate (EER), FNMR at a given FMR, the minimum detection cost (minDCF), the area under
the ROC curve (AUC) and the log-likelihood-ratio cost (Cllr).

The estimates come from histograms with many *fine* bins, and the error curves are interpolated linearly between the
bins' edges. For the intervals, people are divided at random into *folds*. Each fold has a histogram of its own, on
*coarse* bins that each join several fine ones. The folds then take the place of subjects in the cluster-robust interval
of a rate (`stats.rates`). A fold's *residual* is its errors minus those expected at the overall rate. The intervals are
our own, and unpublished.

EER, FNMR at an FMR and minDCF are functions g of the FNMR and FMR curves. One curve at a time is moved to its limit,
and the two moves a and b are combined as `sqrt(a^2 + b^2 + 2 r a b)`, where r is the correlation of the folds'
residuals at the threshold that gives g, or 0 if that is negative.

1 - AUC and Cllr are means of a loss over trials. Let R_k be fold k's sum of (loss - mean loss), divided by
`N sqrt(1 - h)`, and added up over the mated and the non-mated histogram. Here N is a histogram's number of trials, and
h its leverage, which is about the sum of the folds' squared shares of the trials. The interval is a t interval on the
log scale, with the standard error `sqrt(sum R_k^2) / value`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.stats.estimate import Interval
from evenmatch.stats.rates import LEAST_ERROR_FREEDOM, RateDesigns, Rates

_LEAST_RESIDUALS = 1e-9
"""If the product of the norms of two sets of residuals is below this, it is rounding error, and no correlation is
taken."""


class AccuracyFigure(NamedTuple):
    """One figure of accuracy with its interval. A limit that the data cannot give is NaN."""

    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True)
class FoldedScores:
    """One group's mated or non-mated scores, in fine bins and by fold. Bins ascend, and higher is more alike."""

    edges: Floats
    """The edges between the fine bins, which are the same for mated and non-mated scores."""
    counts: Ints
    """The trials in each fine bin."""
    means: Floats
    """The mean score in each fine bin."""
    starts: Ints
    """For each coarse bin, the index of its first fine bin."""
    folds: Ints
    """The trials by fold (rows) and coarse bin (columns). A non-mated trial is in the folds of both of its people."""
    design: RateDesigns | None
    """The leverage and degrees of freedom that follow from how the trials are spread over people. None if the input has
    no subject ids, so that the trials are taken as independent."""
    pair_trials_squared: float = 0.0
    """For non-mated scores, the sum over pairs of people of the square of their number of trials."""

    @cached_property
    def trials(self) -> int:
        """The number of trials."""
        return int(self.counts.sum())

    @cached_property
    def fold_design(self) -> RateDesigns | None:
        """`design`, with the leverage raised and the degrees of freedom lowered to those of the folds.

        With s_k the share of the trials in fold k, the folds have the leverage `sum s_k^2`. A fold's people are
        independent, so its variance grows as s_k does, and the folds have the degrees of freedom `1 / sum s_k^2 - 1`.
        """
        if self.design is None:
            return None
        fold_leverage = np.square(self.folds.sum(axis=1) / self.folds.sum()).sum()
        fold_freedom = max(1.0, 1 / fold_leverage - 1)
        return replace(
            self.design,
            leverage=np.maximum(self.design.leverage, fold_leverage),
            freedom=np.minimum(self.design.freedom, fold_freedom),
        )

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


class _CoarseErrorCurve:
    """FNMR or FMR at each coarse edge, from below every score to above them all, with its confidence limits.

    Attributes:
        rates: The rate at each edge.
        residuals: By fold and edge, the fold's errors minus those expected of its trials at that rate.
    """

    def __init__(self, scores: FoldedScores, *, mated: bool, tail: float, published: bool) -> None:
        """Work out FNMR if the scores are `mated`, and otherwise FMR, with the probability `tail` beyond each limit.

        `published` is as in `TradeOff`.
        """
        errors = _errors_at_edges(np.add.reduceat(scores.counts, scores.starts), mated=mated)
        self.rates = errors / scores.trials
        expected_by_fold = np.outer(scores.folds.sum(axis=1), self.rates)
        self.residuals = _errors_at_edges(scores.folds, mated=mated) - expected_by_fold

        # Limits are worked out once for each distinct number of errors, at the first edge that has it.
        distinct_errors, first_edges = np.unique(errors, return_index=True)
        if scores.fold_design is None:
            rates = Rates.independent(distinct_errors, scores.trials)
        else:
            squares = np.square(self.residuals[:, first_edges])
            # `second` and `fourth` are the sums of those powers of the folds' residuals.
            rates = Rates.from_sums(
                scores.fold_design,
                distinct_errors,
                second=squares.sum(axis=0),
                fourth=np.square(squares).sum(axis=0),
                pair_trials_squared=scores.pair_trials_squared,
                # The errors of each pair of people are unknown here. The number of errors is a lower bound on the
                # sum of their squares.
                pair_errors_squared=0 if mated else distinct_errors,
                published=published,
            )
        self._distinct_rates = rates.value
        self._lower = rates.lower(tail)
        self._upper = rates.upper(tail)

    def limits(self, rates: Floats) -> tuple[Floats, Floats]:
        """Return the lower and upper limits of any rates on this curve, by interpolation between the coarse edges.

        The interpolation is on a square-root scale, where the limits run almost straight.
        """
        wanted, known = np.sqrt(rates), np.sqrt(self._distinct_rates)
        lower = np.square(np.interp(wanted, known, np.sqrt(self._lower)))
        upper = np.square(np.interp(wanted, known, np.sqrt(self._upper)))
        return lower, upper


class _SplitBins(NamedTuple):
    """The fine bins that hold a lone trial of one kind, mated or non-mated, among trials of the other kind.

    Where errors are few, one trial moves a figure by several per cent, so its place within its bin is worked out. The
    bin is split in three: the other kind's trials below the lone one, that one, and those above it.
    """

    bins: Ints
    lone_is_mated: Bools
    others_below: Ints
    """For each such bin, how many of its trials of the other kind score below the lone one."""


class _CurveReading(NamedTuple):
    """A figure that was read off the FNMR and FMR curves."""

    value: float
    position: float
    """The number of the edge at which it is attained, with a fraction if that is between two edges."""


class TradeOff:
    """One group's FNMR against its FMR, and the figures that sum it up. Both kinds of score must have trials.

    `published` takes the curves' limits from Korn and Graubard's interval as published, without the allowance that
    `stats.rates` adds for a cluster of errors that the sample missed.

    Attributes:
        fnmr: FNMR at every edge between scores, from the loosest threshold to the strictest.
        fmr: FMR at the same edges.

    >>> def scores(*counts):
    ...     edges, means, starts = np.zeros(1), np.array([-1.0, 1.0]), np.arange(2)
    ...     return FoldedScores(edges, np.array(counts), means, starts, folds=np.array([counts]), design=None)
    >>> curve = TradeOff(mated=scores(10, 90), non_mated=scores(90, 10), alpha=0.05)
    >>> round(curve.eer().estimate, 6), round(curve.auc().estimate, 6)
    (0.1, 0.9)
    """

    def __init__(self, mated: FoldedScores, non_mated: FoldedScores, alpha: float, published: bool = False) -> None:
        self._mated = mated
        self._non_mated = non_mated
        self._tail = alpha / 2
        self._split = _split_bins(mated, non_mated)
        self.fnmr = self._fine_curve(mated=True)
        self.fmr = self._fine_curve(mated=False)

        self._coarse_fnmr = _CoarseErrorCurve(mated, mated=True, tail=self._tail, published=published)
        self._coarse_fmr = _CoarseErrorCurve(non_mated, mated=False, tail=self._tail, published=published)
        self._fnmr_lower, self._fnmr_upper = self._coarse_fnmr.limits(self.fnmr)
        self._fmr_lower, self._fmr_upper = self._coarse_fmr.limits(self.fmr)

    def eer(self) -> AccuracyFigure:
        """Return the equal error rate, at which FNMR and FMR cross."""
        return self._figure_of_curves(lambda fnmr, fmr: _fnmr_at_crossing(fnmr, gap=fnmr - fmr))

    def fnmr_at(self, target: float) -> AccuracyFigure:
        """Return the least FNMR at which FMR is at most `target`, or 1 if there is none.

        If the target falls among mated and non-mated trials with one and the same score, no threshold can separate
        them. FNMR is then read at the next stricter edge, and is not interpolated.
        """
        # The curves have one step for each bin with trials, and three for a split bin. A step is a tie if its bin's
        # mated and non-mated scores have the same mean, which is never so in a split bin.
        steps_per_bin = np.where(self._mated.counts + self._non_mated.counts > 0, 1, 0)
        steps_per_bin[self._split.bins] = 3
        step_is_tie = np.repeat(_same_score(self._mated.means, self._non_mated.means), steps_per_bin)

        def at_target(fnmr: Floats, fmr: Floats) -> _CurveReading:
            crossing = _fnmr_at_crossing(fnmr, gap=target - fmr)
            next_edge = math.ceil(crossing.position)
            if next_edge > crossing.position and step_is_tie[next_edge - 1]:
                return _CurveReading(float(fnmr[next_edge]), position=next_edge)
            return crossing

        return self._figure_of_curves(at_target)

    def min_dcf(self, prior: float, cost_miss: float = 1.0, cost_false_alarm: float = 1.0) -> AccuracyFigure:
        """Return the least of `(a FNMR + b FMR) / min(a, b)` over all thresholds.

        `prior` is the chance that a trial is mated. `a` is `cost_miss prior`, and `b` is
        `cost_false_alarm (1 - prior)`. The divisor is the lesser of the costs of accepting and of rejecting everyone.
        """
        miss_weight = cost_miss * prior
        false_alarm_weight = cost_false_alarm * (1 - prior)

        def least_cost(fnmr: Floats, fmr: Floats) -> _CurveReading:
            costs = (miss_weight * fnmr + false_alarm_weight * fmr) / min(miss_weight, false_alarm_weight)
            return _CurveReading(float(costs.min()), position=float(costs.argmin()))

        return self._figure_of_curves(least_cost)

    def auc(self) -> AccuracyFigure:
        """Return the chance that a mated trial scores higher than a non-mated one. A tie counts half."""
        mated = self._mated
        non_mated = self._non_mated
        split = self._split
        # The chance that a mated and a non-mated trial of the same bin are in the wrong order.
        misordered = np.full(len(mated.counts), 0.5)
        share_below_lone = split.others_below / (mated.counts[split.bins] + non_mated.counts[split.bins] - 1)
        misordered[split.bins] = np.where(split.lone_is_mated, 1 - share_below_lone, share_below_lone)

        # For a trial in each bin, the share of the other kind's trials that are on the wrong side of it.
        non_mated_above = non_mated.trials - np.cumsum(non_mated.counts) + misordered * non_mated.counts
        mated_below = np.cumsum(mated.counts) - (1 - misordered) * mated.counts
        mated_losses = non_mated_above / non_mated.trials
        non_mated_losses = mated_below / mated.trials

        one_minus_auc = min(1.0, float(mated_losses @ mated.counts) / mated.trials)
        lower, upper = self._interval_of_mean_loss(one_minus_auc, mated_losses, non_mated_losses)
        return AccuracyFigure(1 - one_minus_auc, lower=1 - float(np.minimum(upper, 1.0)), upper=1 - lower)

    def cllr(self) -> AccuracyFigure:
        """Return Cllr, taking the scores s as natural-log likelihood ratios.

        It is half the mean of `log2(1 + exp(-s))` over the mated scores, plus half the mean of `log2(1 + exp(s))` over
        the non-mated ones.
        """
        # Dividing by ln 4 both halves the loss and turns it to base 2.
        mated_losses = np.logaddexp(0, -self._mated.means) / math.log(4)
        non_mated_losses = np.logaddexp(0, self._non_mated.means) / math.log(4)
        value = self._mated.mean_of(mated_losses) + self._non_mated.mean_of(non_mated_losses)
        return AccuracyFigure(value, *self._interval_of_mean_loss(value, mated_losses, non_mated_losses))

    def _fine_curve(self, *, mated: bool) -> Floats:
        """Return FNMR (if `mated`) or FMR at the edges of every fine bin that has trials, and within split bins."""
        scores = self._mated if mated else self._non_mated
        filled_bins = np.flatnonzero(self._mated.counts + self._non_mated.counts)
        counts = scores.counts[filled_bins]

        # Each split bin keeps the trials above its lone one. Two bins go in before it: those below, and the lone one.
        has_lone_trial = self._split.lone_is_mated == mated
        below_lone = np.where(has_lone_trial, 0, self._split.others_below)
        lone = np.where(has_lone_trial, 1, 0)
        positions = np.searchsorted(filled_bins, self._split.bins)
        counts[positions] -= below_lone + lone
        counts = np.insert(counts, positions.repeat(2), np.column_stack((below_lone, lone)).ravel())
        return _errors_at_edges(counts, mated=mated) / scores.trials

    def _figure_of_curves(self, read: Callable[[Floats, Floats], _CurveReading]) -> AccuracyFigure:
        """Return the figure that `read(fnmr, fmr)` gives, with its confidence limits.

        For the lower limit, the figure is read again with the FNMR curve at its lower limits, and once more with the
        FMR curve at its lower limits. The two moves are combined as the module's docstring says. The upper limit is
        found likewise.
        """
        value, position = read(self.fnmr, self.fmr)
        correlation = self._correlation_at(round(position))

        def margin(fnmr_limit: Floats, fmr_limit: Floats) -> float:
            fnmr_move = abs(read(fnmr_limit, self.fmr).value - value)
            fmr_move = abs(read(self.fnmr, fmr_limit).value - value)
            return math.sqrt(fnmr_move**2 + fmr_move**2 + 2 * correlation * fnmr_move * fmr_move)

        lower = max(0.0, value - margin(self._fnmr_lower, self._fmr_lower))
        upper = min(1.0, value + margin(self._fnmr_upper, self._fmr_upper))
        return AccuracyFigure(value, lower, upper)

    def _correlation_at(self, edge: int) -> float:
        """Return the correlation between the folds' FNMR residuals and their FMR residuals, or 0 if it is negative.

        `edge` is an index into `fnmr` and `fmr`. The residuals are those at the nearest coarse edge. For independent
        trials the result is 0.
        """
        if self._mated.design is None:
            return 0.0
        # FNMR - FMR rises with the threshold, so it tells which edges are near each other.
        coarse_gaps = self._coarse_fnmr.rates - self._coarse_fmr.rates
        nearest = np.abs(coarse_gaps - (self.fnmr[edge] - self.fmr[edge])).argmin()
        fnmr_residuals = self._coarse_fnmr.residuals[:, nearest]
        fmr_residuals = self._coarse_fmr.residuals[:, nearest]
        scale = math.sqrt((fnmr_residuals @ fnmr_residuals) * (fmr_residuals @ fmr_residuals))
        if scale > _LEAST_RESIDUALS:
            return max(0.0, float(fnmr_residuals @ fmr_residuals) / scale)
        return 0.0

    @np.errstate(over="ignore", invalid="ignore")
    def _interval_of_mean_loss(self, value: float, mated_losses: Floats, non_mated_losses: Floats) -> Interval:
        """Return the interval of `value`, whose sampling error is that of a mean mated loss plus a mean non-mated loss.

        The two arrays hold the loss of one trial in each fine bin. The limits are
        `value * exp(-/+ t * standard error)`, with the standard error of the module's docstring. Independent trials
        take the usual variance of a mean, and a normal quantile. The limits are NaN if `value` is 0 or infinite, and 0
        to infinity if one person or fold is in every trial.
        """
        if not 0 < value < math.inf:
            return Interval(math.nan, math.nan)
        mated, non_mated = self._mated, self._non_mated
        # Dividing by the value puts a residual on the log scale (the delta method).
        mated_residuals = (mated_losses - mated.mean_of(mated_losses)) / value
        non_mated_residuals = (non_mated_losses - non_mated.mean_of(non_mated_losses)) / value

        mated_design, non_mated_design = mated.fold_design, non_mated.fold_design
        if mated_design is None or non_mated_design is None:
            variance = float(mated.counts @ np.square(mated_residuals)) / mated.trials**2
            variance += float(non_mated.counts @ np.square(non_mated_residuals)) / non_mated.trials**2
            quantile_down = quantile_up = -float(ndtri(self._tail))
        elif mated_design.degenerate or non_mated_design.degenerate:
            return Interval(0.0, math.inf)
        else:
            squares = np.square(
                _fold_residuals(mated, mated_design, mated_residuals)
                + _fold_residuals(non_mated, non_mated_design, non_mated_residuals)
            )
            variance = float(squares.sum())
            fourth_powers = float(squares @ squares)
            # The upper limit takes Satterthwaite's degrees of freedom, which are few if a few folds hold most losses.
            freedom = min(float(mated_design.freedom), float(non_mated_design.freedom))
            error_freedom = freedom
            if fourth_powers:
                error_freedom = min(freedom, max(LEAST_ERROR_FREEDOM, variance**2 / fourth_powers))
            quantile_down = -float(stdtrit(freedom, self._tail))
            quantile_up = -float(stdtrit(error_freedom, self._tail))
        lower, upper = value * np.exp(np.sqrt(variance) * np.array([-quantile_down, quantile_up]))
        return Interval(float(lower), float(upper))


def _fold_residuals(scores: FoldedScores, design: RateDesigns, residuals_by_bin: Floats) -> Floats:
    """Return each fold's sum of its trials' residuals, divided by `N sqrt(1 - h)` for N trials and the leverage h."""
    return np.asarray(scores.fold_sums(residuals_by_bin) / (scores.trials * np.sqrt(1 - design.leverage)))


@np.errstate(divide="ignore", over="ignore", invalid="ignore")
def _split_bins(mated: FoldedScores, non_mated: FoldedScores) -> _SplitBins:
    """Return the bins with a lone trial of one kind, and where that trial lies among those of the other kind.

    A lone trial's score is known, since it is the mean of its kind in the bin. The other kind's scores are taken as
    uniform about their own mean, reaching as far as the nearer edge of the bin. That is exact for one trial of each
    kind. A bin in which the two kinds have the same mean holds a tie, and is not split.
    """
    bins = np.flatnonzero(np.minimum(mated.counts, non_mated.counts) == 1)
    bins = bins[~_same_score(mated.means[bins], non_mated.means[bins])]
    lone_is_mated = mated.counts[bins] == 1
    lone_score = np.where(lone_is_mated, mated.means[bins], non_mated.means[bins])
    others_mean = np.where(lone_is_mated, non_mated.means[bins], mated.means[bins])

    edges = np.concatenate(([-np.inf], mated.edges, [np.inf]))
    half_range = np.abs(np.minimum(others_mean - edges[bins], edges[bins + 1] - others_mean))
    share_below = np.nan_to_num(0.5 + (lone_score - others_mean) / (2 * half_range), nan=0.5).clip(0, 1)
    other_trials = mated.counts[bins] + non_mated.counts[bins] - 1
    return _SplitBins(bins, lone_is_mated, np.rint(share_below * other_trials).astype(np.int64))


def _same_score(first: Floats, second: Floats) -> Bools:
    """Return where two arrays of scores are equal to within rounding error."""
    return np.isclose(first, second, rtol=1e-14, atol=0)


def _errors_at_edges(counts: Ints, *, mated: bool) -> Floats:
    """Return the errors with the threshold at each edge and at both ends, from counts by bin along the last axis.

    A mated trial is an error below the threshold, and a non-mated one above it.
    """
    none_below = np.zeros((*counts.shape[:-1], 1))
    below = np.concatenate((none_below, np.cumsum(counts, axis=-1)), axis=-1)
    if mated:
        return np.asarray(below)
    return np.asarray(below[..., -1:] - below)


def _fnmr_at_crossing(fnmr: Floats, gap: Floats) -> _CurveReading:
    """Return FNMR at the point where `gap` first reaches 0, by linear interpolation, or 1 if it never does.

    Both arrays have a value at each edge, and `gap` rises along them. For the EER it is FNMR - FMR.
    """
    after = int((gap >= 0).argmax())
    if gap[after] < 0:
        return _CurveReading(1.0, position=len(fnmr) - 1)
    if after == 0:
        return _CurveReading(float(fnmr[0]), position=0)
    before = after - 1
    fraction = float(gap[before] / (gap[before] - gap[after]))
    return _CurveReading(float(fnmr[before] + fraction * (fnmr[after] - fnmr[before])), before + fraction)
