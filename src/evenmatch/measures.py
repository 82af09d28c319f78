"""The plain formulas, for rates that you already have. Rates are error rates, as fractions.

A value that is undefined is NaN. For intervals and tests, use `evenmatch.evaluate`.

Numbers such as 6.4.2 are clauses of the standard.

References:
    ISO/IEC 19795-10:2024. Biometric performance testing and reporting, part 10: quantifying biometric system
    performance variation across demographic groups.
"""

import math
from collections.abc import Sequence
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from evenmatch._arrays import Floats
from evenmatch.errors import InputError, suggestion
from evenmatch.stats import summaries
from evenmatch.stats.aggregates import fdr, garbe, inequity_rate
from evenmatch.stats.summaries import ZeroRule

__all__ = ["difference", "fdr", "garbe", "gini", "inequity_rate", "max_over_geomean", "max_over_min", "ratio"]


def difference(first: float, second: float) -> float:
    """Return `first - second` (6.4.2), from -1 to 1.

    >>> round(difference(0.03, 0.01), 6)
    0.02
    """
    return float(-np.diff(_checked_rates([first, second]))[0])


def ratio(first: float, second: float) -> float:
    """Return the larger rate over the smaller (6.4.3). It is at least 1, and infinite if only one of them is 0.

    >>> ratio(0.01, 0.04)
    4.0
    """
    smaller, larger = sorted(_checked_rates([first, second]).tolist())
    if larger == 0:
        return math.nan
    if smaller == 0:
        return math.inf
    return float(larger / smaller)


def max_over_geomean(
    rates: ArrayLike, trials: Sequence[int] | None = None, zero_rule: ZeroRule = "one_over_trials"
) -> float:
    """Return the worst rate over the geometric mean of all, `max(p) / exp(mean(ln p))` (6.5.2). It is at least 1.

    A rate of 0 leaves it undefined, unless each group's `trials` are given for `zero_rule` to replace it.
    It is NaN if that replacement would be the largest rate, since a group without errors would then count as the worst.

    >>> round(max_over_geomean([0.01, 0.02, 0.04]), 6)
    2.0
    >>> round(max_over_geomean([0.0, 0.09], trials=[100, 100]), 6)
    3.0
    """
    values = _checked_rates(rates)
    if zero_rule not in get_args(ZeroRule):
        raise InputError(f"zero_rule: {zero_rule!r} is not a rule. {suggestion(zero_rule, get_args(ZeroRule))}")
    if trials is None:
        return float(summaries.max_over_geomean(values))
    if len(trials) != len(values) or min(trials) < 1:
        raise InputError(f"trials: give a count of at least 1 for each of the {len(values)} rates.")
    return float(summaries.max_over_geomean(values, summaries.zero_replacements(trials, zero_rule)))


def gini(rates: ArrayLike) -> float:
    """Return the Gini of K groups' rates, `sum |p_i - p_j| / (2 K (K - 1) mean(p))` (6.5.3), from 0 to 1.

    It has the factor K / (K - 1), which lets it reach 1 however few the groups are. It is undefined if every rate is 0.

    >>> round(gini([0.01, 0.03]), 6)
    0.5

    References:
        ISO/IEC 19795-10:2024, clause 6.5.3.
    """
    return float(summaries.gini(_checked_rates(rates)))


def max_over_min(rates: ArrayLike) -> float:
    """Return `max(p) / min(p)`, the worst group's rate over the best group's. Outside ISO/IEC 19795-10.

    At least 1. Like `ratio`, it is infinite if some rates are 0, and undefined if all are.

    >>> max_over_min([0.02, 0.01, 0.04])
    4.0
    """
    values = _checked_rates(rates)
    return ratio(values.max(), values.min())


def _checked_rates(rates: ArrayLike) -> Floats:
    """Return the rates as an array, or raise `InputError` unless they are two or more fractions from 0 to 1."""
    try:
        values = np.asarray(rates, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"rates: give a list of numbers ({error}).") from error
    if values.ndim != 1 or len(values) < 2:
        raise InputError("rates: give a list with the rates of two or more groups.")
    outside = values[~((values >= 0) & (values <= 1))]
    if len(outside):
        raise InputError(f"rates: {outside[0]} is not a fraction from 0 to 1 (0.01 is 1%).")
    return values
