"""Rates, with their intervals, at several thresholds at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.metric import Counts, Curve
from evenmatch.analysis.rates import rate_of
from evenmatch.plan.model import Plan
from evenmatch.stats.estimate import interval
from evenmatch.stats.rates import Designs, Rates

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class CurveRates:
    """A row for each curve and a column for each threshold."""

    trials: Ints
    errors: Ints
    estimate: Floats
    lower: Floats
    upper: Floats


def curve_rates(plan: Plan, curves: Sequence[Curve]) -> CurveRates:
    """The curves are of one metric, and each has trials."""
    paired = curves[0].counts.pairs is not None
    ends = 2 if paired else 1
    trials = np.array([[curve.counts.trials.sum() // ends] for curve in curves])
    errors = np.array([curve.errors.sum(axis=0, dtype=np.int64) // ends for curve in curves])
    if curves[0].counts.independent:
        rates = Rates.independent(errors, trials)
    else:
        shared = np.array([[curve.counts.pairs.trials_squared if curve.counts.pairs else 0.0] for curve in curves])
        second, fourth, most = np.array([_trial_sums(curve.counts) for curve in curves]).T[..., None]
        designs = Designs.from_sums(
            trials, second=second, fourth=fourth, most=most, pair_trials_squared=shared if paired else None
        )
        residuals = np.array([_residual_sums(curve, p) for curve, p in zip(curves, errors / trials, strict=True)])
        unknown = np.zeros(errors.shape[1])
        rates = Rates.from_sums(
            designs, errors, second=residuals[:, 0], fourth=residuals[:, 1], pair_trials_squared=shared,
            pair_errors_squared=[unknown if curve.errors_squared is None else curve.errors_squared for curve in curves],
            published=plan.analysis.interval == "korn_graubard",
        )  # fmt: skip
    lower, upper = rates.lower(plan.analysis.alpha / 2), rates.upper(plan.analysis.alpha / 2)
    for row, curve in enumerate(curves):
        # More is known of the pairs at the operating threshold, and the interval there must be that of `rates`.
        for column in np.flatnonzero(errors[row] == curve.counts.errors.sum() // ends):
            if np.array_equal(curve.errors[:, column], curve.counts.errors):
                same = errors[row] == errors[row, column]
                lower[row, same], upper[row, same] = interval(rate_of(plan, curve.counts), plan.analysis.alpha)
                break
    return CurveRates(trials[:, 0], errors, rates.value, lower, upper)


def pooled_curve(curves: Sequence[Curve], pool: Counts) -> Curve:
    """The curve of groups that share no person and no pair."""
    order = np.argsort(np.concatenate([curve.counts.subjects for curve in curves]))
    squared = [curve.errors_squared for curve in curves if curve.errors_squared is not None]
    return Curve(
        pool,
        np.concatenate([curve.errors for curve in curves])[order],
        np.sum(squared, axis=0) if len(squared) == len(curves) else None,
    )


def _trial_sums(counts: Counts) -> tuple[float, float, float]:
    squares = np.square(counts.trials, dtype=np.float64)
    return float(squares.sum()), float(squares @ squares), float(counts.trials.max())


def _residual_sums(curve: Curve, rates: Floats) -> Floats:
    """At each threshold, the sums over people of the residuals' second and fourth powers."""
    sums = np.zeros((2, len(rates)))
    for start in range(0, len(curve.errors), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        squares = np.square(curve.errors[rows] - np.outer(curve.counts.trials[rows], rates))
        sums += squares.sum(axis=0), np.square(squares).sum(axis=0)
    return sums
