"""Rates, with their intervals, for several groups at several thresholds at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.metric import Counts, Curve
from evenmatch.analysis.rates import rate_of, uses_published_interval
from evenmatch.plan.model import Plan
from evenmatch.stats.estimate import interval
from evenmatch.stats.rates import RateDesigns, Rates

_PEOPLE_AT_ONCE = 4096


@dataclass(frozen=True)
class CurveRates:
    """The rates along some curves. Each table has a row for each curve and a column for each threshold."""

    trials: Ints
    """One number for each curve, since the threshold does not change the trials."""
    errors: Ints
    estimate: Floats
    lower: Floats
    upper: Floats


def curve_rates(plan: Plan, curves: Sequence[Curve]) -> CurveRates:
    """Return the rates along some curves. They are all of one metric, and each has trials."""
    people_per_trial = curves[0].counts.people_per_trial
    trials = np.array([[curve.counts.total_trials] for curve in curves])
    errors = np.array([curve.errors.sum(axis=0, dtype=np.int64) // people_per_trial for curve in curves])
    if curves[0].counts.independent:
        rates = Rates.independent(errors, trials)
    else:
        rates = _rates_by_person(plan, curves, trials, errors)
    lower = rates.lower(plan.analysis.alpha / 2)
    upper = rates.upper(plan.analysis.alpha / 2)

    # More is known of the pairs at the operating threshold, and the interval there must be that of the table `rates`.
    for row, curve in enumerate(curves):
        as_many_errors = errors[row] == curve.counts.total_errors
        if any(np.array_equal(curve.errors[:, step], curve.counts.errors) for step in np.flatnonzero(as_many_errors)):
            limits = interval(rate_of(plan, curve.counts), plan.analysis.alpha)
            lower[row, as_many_errors], upper[row, as_many_errors] = limits
    return CurveRates(trials[:, 0], errors, rates.value, lower, upper)


def pooled_curve(curves: Sequence[Curve], pool: Counts) -> Curve:
    """Return the curve of several groups together, which share no person and no pair. `pool` has their trials."""
    order = np.argsort(np.concatenate([curve.counts.subjects for curve in curves]))
    errors = np.concatenate([curve.errors for curve in curves])[order]
    errors_squared = [curve.errors_squared for curve in curves if curve.errors_squared is not None]
    return Curve(pool, errors, np.sum(errors_squared, axis=0) if len(errors_squared) == len(curves) else None)


def _rates_by_person(plan: Plan, curves: Sequence[Curve], trials: Ints, errors: Ints) -> Rates:
    """Return rates whose intervals count people, given each curve's total trials (a column) and total errors."""
    of_pairs = curves[0].counts.pairs is not None
    pair_trials_squared = np.array(
        [[curve.counts.pairs.trials_squared if curve.counts.pairs else 0.0] for curve in curves]
    )
    trial_sums = np.array([_trial_sums(curve.counts) for curve in curves])
    designs = RateDesigns.from_sums(
        trials,
        second=trial_sums[:, 0:1],
        fourth=trial_sums[:, 1:2],
        most=trial_sums[:, 2:3],
        pair_trials_squared=pair_trials_squared if of_pairs else None,
    )
    residual_sums = np.array(
        [_residual_sums(curve, rates) for curve, rates in zip(curves, errors / trials, strict=True)]
    )
    unknown = np.zeros(errors.shape[1])
    return Rates.from_sums(
        designs,
        errors,
        second=residual_sums[:, 0],
        fourth=residual_sums[:, 1],
        pair_trials_squared=pair_trials_squared,
        pair_errors_squared=[unknown if curve.errors_squared is None else curve.errors_squared for curve in curves],
        published=uses_published_interval(plan),
    )


def _trial_sums(counts: Counts) -> tuple[float, float, float]:
    """Return the sums over people of their trials' second and fourth powers, and the most trials of one person."""
    squares = np.square(counts.trials, dtype=np.float64)
    return float(squares.sum()), float(squares @ squares), float(counts.trials.max())


def _residual_sums(curve: Curve, rates: Floats) -> Floats:
    """Return two rows: at each threshold, the sums over people of their residuals' second and fourth powers.

    A person's residual is their errors less those that the curve's rate would give them.
    """
    sums = np.zeros((2, len(rates)))
    for start in range(0, len(curve.errors), _PEOPLE_AT_ONCE):
        rows = slice(start, start + _PEOPLE_AT_ONCE)
        squares = np.square(curve.errors[rows] - np.outer(curve.counts.trials[rows], rates))
        sums[0] += squares.sum(axis=0)
        sums[1] += np.square(squares).sum(axis=0)
    return sums
