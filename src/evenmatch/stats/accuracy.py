"""Threshold-free figures of accuracy from histograms of scores, with intervals that are clustered by person.

The figures are the equal error rate (EER), FNMR at a given FMR, the minimum detection cost (minDCF), the area under
the ROC curve (AUC) and the log-likelihood-ratio cost (Cllr).

They are read off the curves of `stats.error_curves`, which are interpolated linearly between the edges of *fine* bins.
For the intervals, people are divided at random into *folds*, each with a histogram on *coarse* bins. A fold's
*residual* is its errors minus those expected at the overall rate. The intervals are our own, and unpublished.

EER, FNMR at an FMR and minDCF are functions g of the FNMR and FMR curves. One curve at a time is moved to its limit,
and the two moves a and b are combined as `sqrt(a^2 + b^2 + 2 r a b)`, where r is the correlation of the folds'
residuals at the threshold that gives g, or 0 if that is negative.

1 - AUC and Cllr are means of a loss over trials. Let R_k be fold k's sum of (loss - mean loss), divided by
`N sqrt(1 - h)`, and added up over the mated and the non-mated histogram. Here N is a histogram's number of trials, and
h its leverage, which is about the sum of the folds' squared shares of the trials. The interval is a t interval on the
log scale, with the standard error `sqrt(sum R_k^2) / value`.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from evenmatch._arrays import Floats
from evenmatch.stats.error_curves import Clustering, CurveLimits, ErrorCurve, ErrorCurves, curve_limits
from evenmatch.stats.estimate import Interval
from evenmatch.stats.rates import FULL_LEVERAGE, LEAST_ERROR_FREEDOM

_LEAST_RESIDUALS = 1e-9
"""If the product of the norms of two sets of residuals is below this, it is rounding error, and no correlation is
taken."""


class AccuracyFigure(NamedTuple):
    """One figure of accuracy with its interval. A limit that the data cannot give is NaN."""

    estimate: float
    lower: float
    upper: float


class _CurveReading(NamedTuple):
    """A figure that was read off the FNMR and FMR curves."""

    value: float
    position: float
    """The number of the edge at which it is attained, with a fraction if that is between two edges."""


class TradeOff:
    """One group's FNMR against its FMR, and the figures that sum it up.

    Attributes:
        fnmr: FNMR at every edge between scores, from the loosest threshold to the strictest.
        fmr: FMR at the same edges.

    >>> from evenmatch.stats.error_curves import FoldedScores
    >>> def scores(*counts):
    ...     edges, means, starts = np.zeros(1), np.array([-1.0, 1.0]), np.arange(2)
    ...     return FoldedScores(edges, np.array(counts), means, starts, folds=np.array([counts]))
    >>> curves = ErrorCurves(mated=scores(10, 90), non_mated=scores(90, 10))
    >>> [trade_off] = TradeOff.of_groups([curves], mated=None, non_mated=None, alpha=0.05)
    >>> round(trade_off.eer().estimate, 6), round(trade_off.auc().estimate, 6)
    (0.1, 0.9)
    """

    def __init__(
        self, curves: ErrorCurves, fnmr_limits: CurveLimits, fmr_limits: CurveLimits, tail: float, independent: bool
    ) -> None:
        self.fnmr, self.fmr = curves.fnmr.rates, curves.fmr.rates
        self._curves = curves
        self._mated, self._non_mated = curves.fnmr, curves.fmr
        self._fnmr_limits, self._fmr_limits = fnmr_limits, fmr_limits
        self._tail = tail
        self._independent = independent
        # FNMR - FMR rises with the threshold, so it tells which edges are near each other.
        self._coarse_gaps = (
            curves.fnmr.coarse_errors / curves.fnmr.trials - curves.fmr.coarse_errors / curves.fmr.trials
        )

    @classmethod
    def of_groups(
        cls,
        groups: Sequence[ErrorCurves],
        mated: Clustering | None,
        non_mated: Clustering | None,
        alpha: float,
        published: bool = False,
    ) -> list["TradeOff"]:
        """Return the trade-off of each of at least one group, whose limits are worked out together.

        `mated` and `non_mated` say how the groups' trials are spread over people. They are None if the input has no
        subject ids, so that the trials are taken as independent. `published` is as in `curve_limits`.
        """
        tail = alpha / 2
        fnmr_limits = curve_limits([group.fnmr for group in groups], mated, mated=True, tail=tail, published=published)
        fmr_limits = curve_limits(
            [group.fmr for group in groups], non_mated, mated=False, tail=tail, published=published
        )
        parts = zip(groups, fnmr_limits, fmr_limits, strict=True)
        return [cls(*group_parts, tail, independent=mated is None) for group_parts in parts]

    def eer(self) -> AccuracyFigure:
        """Return the equal error rate, at which FNMR and FMR cross."""
        return self._figure_of_curves(lambda fnmr, fmr: _fnmr_at_crossing(fnmr, gap=fnmr - fmr))

    def fnmr_at(self, target: float) -> AccuracyFigure:
        """Return the least FNMR at which FMR is at most `target`, or 1 if there is none.

        If the target falls among mated and non-mated trials with one and the same score, no threshold can separate
        them. FNMR is then read at the next stricter edge, and is not interpolated.
        """

        def at_target(fnmr: Floats, fmr: Floats) -> _CurveReading:
            crossing = _fnmr_at_crossing(fnmr, gap=target - fmr)
            next_edge = math.ceil(crossing.position)
            if next_edge > crossing.position and self._curves.step_is_tie[next_edge - 1]:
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
            cheapest = int(costs.argmin())
            return _CurveReading(costs.item(cheapest), position=cheapest)

        return self._figure_of_curves(least_cost)

    def auc(self) -> AccuracyFigure:
        """Return the chance that a mated trial scores higher than a non-mated one. A tie counts half."""
        mated = self._mated
        non_mated = self._non_mated
        split = self._curves.split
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

        lower = max(0.0, value - margin(self._fnmr_limits.lower, self._fmr_limits.lower))
        upper = min(1.0, value + margin(self._fnmr_limits.upper, self._fmr_limits.upper))
        return AccuracyFigure(value, lower, upper)

    def _correlation_at(self, edge: int) -> float:
        """Return the correlation between the folds' FNMR residuals and their FMR residuals, or 0 if it is negative.

        `edge` is an index into `fnmr` and `fmr`. The residuals are those at the nearest coarse edge. For independent
        trials the result is 0.
        """
        if self._independent:
            return 0.0
        nearest = np.abs(self._coarse_gaps - (self.fnmr[edge] - self.fmr[edge])).argmin()
        fnmr_residuals = self._mated.residuals[:, nearest]
        fmr_residuals = self._non_mated.residuals[:, nearest]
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

        fnmr_limits, fmr_limits = self._fnmr_limits, self._fmr_limits
        if self._independent:
            variance = float(mated.counts @ np.square(mated_residuals)) / mated.trials**2
            variance += float(non_mated.counts @ np.square(non_mated_residuals)) / non_mated.trials**2
            quantile_down = quantile_up = -float(ndtri(self._tail))
        elif max(fnmr_limits.leverage, fmr_limits.leverage) >= FULL_LEVERAGE:
            return Interval(0.0, math.inf)
        else:
            squares = np.square(
                _fold_residuals(mated, fnmr_limits.leverage, mated_residuals)
                + _fold_residuals(non_mated, fmr_limits.leverage, non_mated_residuals)
            )
            variance = float(squares.sum())
            fourth_powers = float(squares @ squares)
            # The upper limit takes Satterthwaite's degrees of freedom, which are few if a few folds hold most losses.
            freedom = min(fnmr_limits.freedom, fmr_limits.freedom)
            error_freedom = freedom
            if fourth_powers:
                error_freedom = min(freedom, max(LEAST_ERROR_FREEDOM, variance**2 / fourth_powers))
            quantile_down = -float(stdtrit(freedom, self._tail))
            quantile_up = -float(stdtrit(error_freedom, self._tail))
        lower, upper = value * np.exp(np.sqrt(variance) * np.array([-quantile_down, quantile_up]))
        return Interval(float(lower), float(upper))


def _fold_residuals(curve: ErrorCurve, leverage: float, residuals_by_bin: Floats) -> Floats:
    """Return each fold's sum of its trials' residuals, divided by `N sqrt(1 - h)` for N trials and the leverage h."""
    return np.asarray(curve.fold_sums(residuals_by_bin) / (curve.trials * math.sqrt(1 - leverage)))


def _fnmr_at_crossing(fnmr: Floats, gap: Floats) -> _CurveReading:
    """Return FNMR at the point where `gap` first reaches 0, by linear interpolation, or 1 if it never does.

    Both arrays have a value at each edge, and `gap` rises along them. For the EER it is FNMR - FMR.
    """
    after = int((gap >= 0).argmax())
    gap_after = gap.item(after)
    if gap_after < 0:
        return _CurveReading(1.0, position=len(fnmr) - 1)
    if after == 0:
        return _CurveReading(fnmr.item(0), position=0)
    before = after - 1
    gap_before, fnmr_before = gap.item(before), fnmr.item(before)
    fraction = gap_before / (gap_before - gap_after)
    return _CurveReading(fnmr_before + fraction * (fnmr.item(after) - fnmr_before), before + fraction)
