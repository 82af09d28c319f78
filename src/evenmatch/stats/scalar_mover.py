"""Intervals and tests of differences and ratios, by the method of variance estimates recovery (MOVER).

Each side's variance is recovered from its own confidence limits, so a lopsided interval stays lopsided. Below, the two
estimates x and y have the limits (lx, ux) and (ly, uy), and `r` is their correlation, which is 0 for different people.

An `Estimate` is a value that can give its lower and upper confidence limits at any one-sided probability `tail`.

A p-value is the alpha at which an interval just reaches parity, the value that means "no gap", so a test never
contradicts its interval. `holm` adjusts the p-values of several comparisons.

References:
    Donner, A. and Zou, G. Y. (2012). Closed-form confidence intervals for functions of the normal mean and standard
    deviation. Statistical Methods in Medical Research 21(4), 347-359.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from evenmatch._arrays import Floats
from evenmatch.stats.estimate import Estimate, Interval
from evenmatch.stats.mover import MAX_GROUPS_FOR_ALL_PAIRS as MAX_GROUPS_FOR_ALL_PAIRS
from evenmatch.stats.mover import holm as holm
from evenmatch.stats.roots import exact_root

_USUAL_Z = 8.0
"""Most tests have a normal deviate below this, where the quantiles are also quickest to work out."""
_LARGEST_Z = 37.0
"""Past this, a normal tail is smaller than a float can hold."""


def difference(x: Estimate, y: Estimate, alpha: float, r: float = 0.0) -> Interval:
    """Return the MOVER interval of d = x - y.

    With `f(a, b) = sqrt(a^2 + b^2 - 2 r a b)`, its limits are `d - f(x - lx, uy - y)` and `d + f(ux - x, y - ly)`.

    >>> from evenmatch.stats.scalar_rates import Rate
    >>> [round(limit, 3) for limit in difference(Rate.independent(40, 500), Rate.independent(20, 500), 0.05)]
    [0.009, 0.071]
    """
    lower = _difference_lower_limit(x, y, alpha / 2, r)
    upper = -_difference_lower_limit(y, x, alpha / 2, r)
    return Interval(lower, upper)


def _difference_lower_limit(x: Estimate, y: Estimate, tail: float, r: float) -> float:
    """Return the lower limit of x - y, which has x at its lowest and y at its highest."""
    x_down = x.value - x.lower(tail)
    y_up = y.upper(tail) - y.value
    if math.isinf(x_down + y_up):
        return -math.inf
    return x.value - y.value - math.sqrt(max(0.0, x_down**2 + y_up**2 - 2 * r * x_down * y_up))


def ratio(x: Estimate, y: Estimate, alpha: float, r: float = 0.0) -> Interval:
    """Return the MOVER interval of x / y, for values that cannot be negative.

    The upper limit is 1 over the lower limit of y / x, and may be infinite.
    """
    inverse_lower = _ratio_lower_limit(y, x, alpha / 2, r)
    upper = 1 / inverse_lower if inverse_lower else math.inf
    return Interval(_ratio_lower_limit(x, y, alpha / 2, r), upper)


def _ratio_lower_limit(x: Estimate, y: Estimate, tail: float, r: float) -> float:
    """Return the lower limit of x / y, which is `c / (b + sqrt(b^2 - a c))`.

    Here `a = uy (2 y - uy)`, `b = x y - r (x - lx) (uy - y)` and `c = lx (2 x - lx)`. The limit is 0 if x may be
    0 or y has no finite upper limit, and infinite if the denominator is not positive.
    """
    x_lower, y_upper = x.lower(tail), y.upper(tail)
    if x_lower <= 0 or math.isinf(y_upper):
        return 0.0
    a = y_upper * (2 * y.value - y_upper)
    b = x.value * y.value - r * (x.value - x_lower) * (y_upper - y.value)
    c = x_lower * (2 * x.value - x_lower)
    denominator = b + math.sqrt(max(0.0, b**2 - a * c))
    return c / denominator if denominator > 0 else math.inf


def ratio_lower_limits(x: float, x_lower: float, y: Floats, y_upper: Floats) -> Floats:
    """Return the lower limits of one rate x over each of many rates y, which share no people with it.

    This is the formula of `_ratio_lower_limit` with r = 0, for limits that are already known.
    """
    if x_lower <= 0:
        return np.zeros(len(y))
    a = y_upper * (2 * y - y_upper)
    b = x * y
    c = x_lower * (2 * x - x_lower)
    return np.asarray(c / (b + np.sqrt(np.maximum(0.0, b**2 - a * c))))


def ratio_to_pool(group: Estimate, rest: Estimate, share: float, alpha: float) -> Interval:
    """Return the interval of a group's value over that of a pool, in which the group has this `share` of the trials.

    The pool is the group and the `rest` together. With R the ratio of the group to the rest and s the share, the ratio
    to the pool is `R / (s R + 1 - s)`, which is at most 1 / s. The limits of R are mapped in the same way.
    """

    def to_pool(to_rest: float) -> float:
        if not math.isfinite(to_rest):
            return 1 / share
        return to_rest / (share * to_rest + 1 - share)

    lower, upper = ratio(group, rest, alpha)
    return Interval(to_pool(lower), to_pool(upper))


def p_value(interval_at: Callable[[float], Interval], parity: float) -> float:
    """Return the alpha at which `interval_at(alpha)` just reaches `parity`, or 1 if it always includes it."""
    lies_above = interval_at(1.0).lower > parity
    if lies_above:
        return _alpha_at_zero(lambda tail: interval_at(2 * tail).lower - parity)
    return _alpha_at_zero(lambda tail: parity - interval_at(2 * tail).upper)


def difference_p_value(x: Estimate, y: Estimate, r: float = 0.0) -> float:
    """Return the p-value of x = y. It serves the ratio too, which reaches 1 at the alpha where x - y reaches 0."""
    larger, smaller = (x, y) if x.value > y.value else (y, x)
    return _alpha_at_zero(lambda tail: _difference_lower_limit(larger, smaller, tail, r))


def _alpha_at_zero(clearance: Callable[[float], float]) -> float:
    """Return the two-sided alpha at which `clearance(tail)`, the distance of a limit from parity, falls to 0.

    The search is over the normal deviate z of the tail, in which a limit is nearly linear. The result is 1 if the
    clearance is not positive even at z = 0, and 0 if it is still positive at the largest z.
    """
    for low, high in ((0.0, _USUAL_Z), (_USUAL_Z, _LARGEST_Z)):
        z = exact_root(lambda z: clearance(float(ndtr(-z))), low, high)
        # `exact_root` returns `high` itself where the clearance stays positive over the whole range.
        if z < high:
            return 2 * float(ndtr(-z))
    return 0.0
