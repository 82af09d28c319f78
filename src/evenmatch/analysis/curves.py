"""Rates, with their intervals, for several groups at several thresholds at once.

A `Curve` holds one group's errors. `curve.errors` has a row for each person and a column for each threshold.
`curve.counts` has each person's trials, and their errors at the *operating* threshold, which is the one that the plan
sets. A non-mated trial is of a *pair* of people and is counted for both, so a sum over people is divided by
`people_per_trial`, which is then 2 and otherwise 1.

The intervals are Korn and Graubard's: Clopper-Pearson limits on an effective number of trials, which comes from a
variance that is clustered by person. `stats.rates` has the formulas. Their symbols are used below: person i has M_i
trials and X_i errors, and the residual `R_i = X_i - p M_i` at the rate p. Q and Sxx are the sums over pairs of each
pair's squared number of trials, and of errors.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.metric import Counts, Curve, errors_of
from evenmatch.analysis.rates import rates_of, uses_published_interval
from evenmatch.plan.model import Plan
from evenmatch.stats.estimate import intervals
from evenmatch.stats.rates import RateDesigns, Rates

_PEOPLE_AT_ONCE = 2048
"""Residuals are worked out for this many people at a time, so that they stay in the processor's cache."""


@dataclass(frozen=True)
class CurveRates:
    """The rates along some curves. Each array but `trials` has a row for each curve and a column for each threshold."""

    trials: Ints
    """One number for each curve, since the threshold does not change the trials."""
    errors: Ints
    estimate: Floats
    lower: Floats
    upper: Floats


def curve_rates(plan: Plan, curves: Sequence[Curve]) -> CurveRates:
    """Return the rate and its interval at each threshold of each curve.

    The curves must be of one metric and have the same thresholds, and each must have trials.
    """
    people_per_trial = curves[0].counts.people_per_trial
    operating = rates_of(plan, [curve.counts for curve in curves])
    trials = operating.trials.astype(np.int64)[:, None]
    errors = np.array([curve.errors.sum(axis=0, dtype=np.int64) // people_per_trial for curve in curves])
    if curves[0].counts.independent:  # The input has no subject ids.
        rates = Rates.independent(errors, trials)
    else:
        rates = _clustered_rates(plan, curves, trials, errors)
    lower, upper = rates.intervals(plan.analysis.alpha)

    # At a threshold where each person has the same errors as at the operating one, the interval must equal the one
    # that the result reports for the operating threshold. That is worked out from `curve.counts`, whose Sxx comes from
    # the list of pairs with errors, whereas the curve's own Sxx may be only a lower bound. Errors change in one
    # direction along a curve, so thresholds with the same total of errors have the same errors for each person.
    operating_limits = intervals(operating, plan.analysis.alpha).each()
    has_operating_total = errors == operating.errors[:, None]
    for row, step in enumerate(has_operating_total.argmax(axis=1).tolist()):
        if np.array_equal(curves[row].errors[:, step], curves[row].counts.errors):
            lower[row, has_operating_total[row]], upper[row, has_operating_total[row]] = operating_limits[row]
    return CurveRates(trials[:, 0], errors, rates.value, lower, upper)


def pooled_curve(curves: Sequence[Curve], pool: Counts) -> Curve:
    """Return the curve of several groups together. No person may be in two of the groups.

    `pool` holds the counts of all these groups' people, in ascending order of subject number. The rows of errors are
    sorted to match it.
    """
    order = np.argsort(np.concatenate([curve.counts.subjects for curve in curves]), kind="stable")
    errors = errors_of(np.concatenate([curve.errors.T for curve in curves], axis=1).T, order)
    errors_squared = [curve.errors_squared for curve in curves if curve.errors_squared is not None]
    return Curve(pool, errors, np.sum(errors_squared, axis=0) if len(errors_squared) == len(curves) else None)


def _clustered_rates(plan: Plan, curves: Sequence[Curve], trials: Ints, errors: Ints) -> Rates:
    """Return the rates with intervals that allow for the clustering of trials by person.

    `trials` has the shape (curves, 1), and `errors` the shape (curves, thresholds). Both count each trial once.
    """
    pair_trials_squared = [[curve.counts.pairs.trials_squared if curve.counts.pairs else 0.0] for curve in curves]
    # A design is the part of an interval that depends only on how the trials are spread over people.
    designs = RateDesigns.of_groups([curve.counts for curve in curves])[:, None]
    residual_sums = np.array(
        [_residual_sums(curve, rates) for curve, rates in zip(curves, errors / trials, strict=True)]
    )
    # Sxx is given as 0 where it is unknown, which only widens the interval, and where trials are not of pairs.
    zeros_if_unknown = np.zeros(errors.shape[1])
    return Rates.from_sums(
        designs,
        errors,
        second=residual_sums[:, 0],
        fourth=residual_sums[:, 1],
        pair_trials_squared=pair_trials_squared,
        pair_errors_squared=[
            zeros_if_unknown if curve.errors_squared is None else curve.errors_squared for curve in curves
        ],
        published=uses_published_interval(plan),
    )


def _residual_sums(curve: Curve, rates: Floats) -> Floats:
    """Return sum R_i^2 (row 0) and sum R_i^4 (row 1), with a column for each threshold.

    `rates` holds the curve's rate p at each threshold, and the residual of person i is `R_i = X_i - p M_i`.
    """
    sums = np.zeros((2, len(rates)))
    for start in range(0, len(curve.errors), _PEOPLE_AT_ONCE):
        people = slice(start, start + _PEOPLE_AT_ONCE)
        squares = rates[:, None] * curve.counts.trials[people].astype(np.float64)
        squares -= curve.errors[people].T
        squares *= squares
        sums[0] += np.einsum("ij->i", squares)
        sums[1] += np.einsum("ij,ij->i", squares, squares)
    return sums
