"""Threshold-free accuracy from histograms of scores, with intervals that count people.

Estimates come from fine bins, and curves are straight between their edges. Intervals come from coarse bins that are
kept for each fold of people, and take the folds for the subjects of `stats.rates`. They are our own, and unpublished.

EER, FNMR at an FMR and minDCF are functions g of the FNMR and FMR curves. One curve at a time is moved to its limit,
and the two moves a and b are combined as `sqrt(a^2 + b^2 + 2 r a b)`, where r is the correlation of the folds'
residuals at the threshold that gives g, or 0 if that is negative.

1 - AUC and Cllr are means over trials. With R_k the sum of fold k's residuals in both histograms, each over
`N sqrt(1 - h)`, the interval is a t interval on the log scale with the standard error `sqrt(sum R_k^2) / value`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.stats.rates import Designs, Rates


class Figure(NamedTuple):
    """A limit that the data cannot give is NaN."""

    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Scores:
    """One group's mated or non-mated scores, in ascending bins where higher is more alike."""

    edges: Floats
    """Between the bins, and the same for both kinds."""
    counts: Ints
    means: Floats
    """Each bin's mean score."""
    starts: Ints
    """The first bin of each coarse bin."""
    folds: Ints
    """Counts by fold and coarse bin. A non-mated trial is in the folds of both of its people."""
    design: Designs | None
    """How the trials are spread over people. None if they name nobody, and are taken as independent."""
    pair_trials_squared: float = 0.0

    @cached_property
    def trials(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def fold_design(self) -> Designs | None:
        """The design, allowing for there being fewer folds than people."""
        if self.design is None:
            return None
        squares = np.square(self.folds.sum(axis=1) / self.folds.sum())
        return replace(
            self.design,
            leverage=np.maximum(self.design.leverage, squares.sum()),
            freedom=np.minimum(self.design.freedom, max(1.0, squares.sum() ** 2 / (squares @ squares) - 1)),
        )


class _ErrorCurve:
    """FNMR or FMR at each coarse edge, from below every score to above them all."""

    def __init__(self, scores: Scores, mated: bool, tail: float, published: bool) -> None:
        by_fold = _errors(scores.folds, mated)
        errors = _errors(np.add.reduceat(scores.counts, scores.starts), mated)
        self.rates = errors / scores.trials
        self.residuals = by_fold - np.outer(scores.folds.sum(axis=1), self.rates)
        distinct, columns = np.unique(errors, return_index=True)
        if scores.fold_design is None:
            rates = Rates.independent(distinct, scores.trials)
        else:
            squares = np.square(self.residuals[:, columns])
            rates = Rates.from_sums(
                scores.fold_design, distinct, second=squares.sum(axis=0), fourth=np.square(squares).sum(axis=0),
                pair_trials_squared=scores.pair_trials_squared, pair_errors_squared=0 if mated else distinct,
                published=published,
            )  # fmt: skip
        self._known, self._limits = rates.value, (rates.lower(tail), rates.upper(tail))

    def limits(self, rates: Floats) -> list[Floats]:
        """The lower and upper limits between the coarse edges. On a square-root scale they run almost straight."""
        roots, known = np.sqrt(rates), np.sqrt(self._known)
        return [np.square(np.interp(roots, known, np.sqrt(side))) for side in self._limits]


class TradeOff:
    """One group's FNMR against its FMR, and the figures that sum it up. Both kinds of score must have trials.

    >>> def scores(*counts):
    ...     return Scores(np.zeros(1), np.array(counts), np.array([-1.0, 1.0]), np.arange(2), np.array([counts]), None)
    >>> curve = TradeOff(mated=scores(10, 90), non_mated=scores(90, 10), alpha=0.05)
    >>> round(curve.eer().estimate, 6), round(curve.auc().estimate, 6)
    (0.1, 0.9)
    """

    def __init__(self, mated: Scores, non_mated: Scores, alpha: float, published: bool = False) -> None:
        self._mated, self._non_mated, self._tail = mated, non_mated, alpha / 2
        self._coarse = (
            _ErrorCurve(mated, True, alpha / 2, published),
            _ErrorCurve(non_mated, False, alpha / 2, published),
        )
        self._split, self._lone_mated, self._others_below = _lone_trials(mated, non_mated)
        self.fnmr, self.fmr = self._corners()
        self._limits = list(zip(self._coarse[0].limits(self.fnmr), self._coarse[1].limits(self.fmr), strict=True))

    def eer(self) -> Figure:
        """The rate at which FNMR and FMR cross."""
        return self._of_curves(lambda fnmr, fmr: _at_crossing(fnmr, fnmr - fmr))

    def fnmr_at(self, target: float) -> Figure:
        """The least FNMR at which FMR is at most the target, or 1 if there is none. No threshold splits a tie."""
        filled = self._mated.counts + self._non_mated.counts > 0
        tied = _same_score(self._mated.means, self._non_mated.means)
        # A split bin is three steps of the curve, and none of them is a tie.
        tied = np.repeat(tied, filled + 2 * np.isin(np.arange(len(tied)), self._split))

        def at_target(fnmr: Floats, fmr: Floats) -> tuple[float, float]:
            value, position = _at_crossing(fnmr, target - fmr)
            edge = math.ceil(position)
            return (float(fnmr[edge]), edge) if edge > position and tied[edge - 1] else (value, position)

        return self._of_curves(at_target)

    def min_dcf(self, prior: float) -> Figure:
        """The least of `(prior FNMR + (1 - prior) FMR) / min(prior, 1 - prior)` over all thresholds."""

        def least(fnmr: Floats, fmr: Floats) -> tuple[float, float]:
            costs = (prior * fnmr + (1 - prior) * fmr) / min(prior, 1 - prior)
            return float(costs.min()), float(costs.argmin())

        return self._of_curves(least)

    def auc(self) -> Figure:
        """The chance that a mated trial scores higher than a non-mated one. A tie counts half."""
        mated, non_mated = self._mated, self._non_mated
        wrong = np.full(len(mated.counts), 0.5)
        below = self._others_below / (mated.counts[self._split] + non_mated.counts[self._split] - 1)
        wrong[self._split] = np.where(self._lone_mated, 1 - below, below)
        fmr = (non_mated.trials - np.cumsum(non_mated.counts) + wrong * non_mated.counts) / non_mated.trials
        fnmr = (np.cumsum(mated.counts) - (1 - wrong) * mated.counts) / mated.trials
        value = min(1.0, float(fmr @ mated.counts) / mated.trials)
        lower, upper = self._of_means(value, fmr, fnmr)
        return Figure(1 - value, 1 - float(np.minimum(upper, 1.0)), 1 - lower)

    def cllr(self) -> Figure:
        """Half the mean of `log2(1 + exp(-s))` over mated scores s, plus half the same of -s over non-mated ones."""
        costs = [np.logaddexp(0, llr) / math.log(4) for llr in (-self._mated.means, self._non_mated.means)]
        value = float(costs[0] @ (self._mated.counts / self._mated.trials))
        value += float(costs[1] @ (self._non_mated.counts / self._non_mated.trials))
        return Figure(value, *self._of_means(value, *costs))

    def _corners(self) -> tuple[Floats, Floats]:
        """FNMR and FMR at every edge between scores."""
        filled = np.flatnonzero(self._mated.counts + self._non_mated.counts)
        places = np.searchsorted(filled, self._split)

        def rates(scores: Scores, lone: Bools, mated: bool) -> Floats:
            # A split bin becomes three: the other kind's trials below the lone one, that one, and those above it.
            counts, first = scores.counts[filled], np.column_stack((self._others_below * ~lone, lone))
            counts[places] -= first.sum(axis=1)
            return _errors(np.insert(counts, places.repeat(2), first.ravel()), mated) / scores.trials

        return rates(self._mated, self._lone_mated, True), rates(self._non_mated, ~self._lone_mated, False)

    def _of_curves(self, function: Callable[[Floats, Floats], tuple[float, float]]) -> Figure:
        """`function` gives a figure, and the position among the edges at which it is attained."""
        value, position = function(self.fnmr, self.fmr)
        r = self._correlation(round(position))
        margins = []
        for fnmr, fmr in self._limits:
            a, b = abs(function(fnmr, self.fmr)[0] - value), abs(function(self.fnmr, fmr)[0] - value)
            margins.append(math.sqrt(a**2 + b**2 + 2 * r * a * b))
        return Figure(value, max(0.0, value - margins[0]), min(1.0, value + margins[1]))

    def _correlation(self, edge: int) -> float:
        if self._mated.design is None:
            return 0.0
        fnmr, fmr = self._coarse
        nearest = np.abs(fnmr.rates - fmr.rates - (self.fnmr[edge] - self.fmr[edge])).argmin()
        first, second = fnmr.residuals[:, nearest], fmr.residuals[:, nearest]
        scale = math.sqrt((first @ first) * (second @ second))
        return max(0.0, float(first @ second) / scale) if scale > 1e-9 else 0.0

    @np.errstate(over="ignore", invalid="ignore")
    def _of_means(self, value: float, *by_bin: Floats) -> tuple[float, float]:
        """The limits of a sum of the mated and non-mated trials' residuals, given each bin's value for either kind."""
        if not 0 < value < math.inf:
            return math.nan, math.nan
        kinds = list(zip((self._mated, self._non_mated), by_bin, strict=True))
        centred = [(scores, (y - y @ (scores.counts / scores.trials)) / value) for scores, y in kinds]
        designs = [design for scores, _ in kinds if (design := scores.fold_design) is not None]
        if not designs:
            variance = sum(float(scores.counts @ np.square(y)) / scores.trials**2 for scores, y in centred)
            down = up = -float(ndtri(self._tail))
        elif any(design.degenerate for design in designs):
            return 0.0, math.inf
        else:
            residuals = [
                scores.folds @ _coarse_means(scores, y) / (scores.trials * np.sqrt(1 - design.leverage))
                for (scores, y), design in zip(centred, designs, strict=True)
            ]
            squares = np.square(residuals[0] + residuals[1])
            variance, fourth = float(squares.sum()), float(squares @ squares)
            freedom = min(float(design.freedom) for design in designs)
            error_freedom = min(freedom, max(3.0, variance**2 / fourth)) if fourth else freedom
            down, up = (-float(stdtrit(degrees, self._tail)) for degrees in (freedom, error_freedom))
        lower, upper = value * np.exp(np.sqrt(variance) * np.array([-down, up]))
        return float(lower), float(upper)


@np.errstate(divide="ignore", over="ignore", invalid="ignore")
def _lone_trials(mated: Scores, non_mated: Scores) -> tuple[Ints, Bools, Ints]:
    """The bins with just one trial of a kind, whether it is mated, and how many of the other kind score below it.

    Where errors are few, one trial moves a figure by several per cent. A lone trial's score is its bin's mean, and
    the others are taken as evenly spread about theirs. That is exact for one trial of each kind.
    """
    bins = np.flatnonzero(np.minimum(mated.counts, non_mated.counts) == 1)
    bins = bins[~_same_score(mated.means[bins], non_mated.means[bins])]
    is_mated = mated.counts[bins] == 1
    means = np.array([mated.means[bins], non_mated.means[bins]])
    lone, others = np.where(is_mated, means, means[::-1])
    edges = np.concatenate(([-np.inf], mated.edges, [np.inf]))
    reach = np.abs(np.minimum(others - edges[bins], edges[bins + 1] - others))
    share = np.nan_to_num(0.5 + (lone - others) / (2 * reach), nan=0.5).clip(0, 1)
    return bins, is_mated, np.rint(share * (mated.counts[bins] + non_mated.counts[bins] - 1)).astype(np.int64)


def _same_score(first: Floats, second: Floats) -> Bools:
    return np.isclose(first, second, rtol=1e-14, atol=0)


def _errors(counts: Ints, mated: bool) -> Floats:
    """From counts by bin, along the last axis, to errors at each edge and at both ends."""
    below = np.concatenate((np.zeros((*counts.shape[:-1], 1)), np.cumsum(counts, axis=-1)), axis=-1)
    return np.asarray(below if mated else below[..., -1:] - below)


def _at_crossing(fnmr: Floats, gap: Floats) -> tuple[float, float]:
    """FNMR where a gap first rises to 0, and that position."""
    after = int((gap >= 0).argmax())
    if gap[after] < 0:
        return 1.0, len(fnmr) - 1
    if after == 0:
        return float(fnmr[0]), 0
    share = float(gap[after - 1] / (gap[after - 1] - gap[after]))
    return float(fnmr[after - 1] + share * (fnmr[after] - fnmr[after - 1])), after - 1 + share


def _coarse_means(scores: Scores, by_bin: Floats) -> Floats:
    totals, counts = (np.add.reduceat(terms, scores.starts) for terms in (by_bin * scores.counts, scores.counts))
    return np.asarray(totals / np.maximum(counts, 1))
