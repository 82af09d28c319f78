"""Intervals and tests of differences and ratios, by the method of variance estimates recovery (MOVER).

Each side's variance is recovered from its own confidence limits, so a lopsided interval stays lopsided. Below, x and y
have the limits (lx, ux) and (ly, uy), and `r` is their correlation, which is 0 for different people.

References:
    Donner, A. and Zou, G. Y. (2012). Closed-form confidence intervals for functions of the normal mean and standard
    deviation. Statistical Methods in Medical Research 21(4), 347-359.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtr

from evenmatch._arrays import Floats
from evenmatch.stats.estimate import Estimate, Interval
from evenmatch.stats.roots import exact_root

_LARGEST_Z = 37.0
"""Past this, a normal tail is smaller than a float can hold."""


def difference(x: Estimate, y: Estimate, alpha: float, r: float = 0.0) -> Interval:
    """The limits of d = x - y.

    With `f(a, b) = sqrt(a^2 + b^2 - 2 r a b)`, they are `d - f(x - lx, uy - y)` and `d + f(ux - x, y - ly)`.

    >>> from evenmatch.stats.rates import Rate
    >>> [round(limit, 3) for limit in difference(Rate.independent(40, 500), Rate.independent(20, 500), 0.05)]
    [0.009, 0.071]
    """
    return Interval(_least_difference(x, y, alpha / 2, r), -_least_difference(y, x, alpha / 2, r))


def ratio(x: Estimate, y: Estimate, alpha: float, r: float = 0.0) -> Interval:
    """The limits of x / y, for values that cannot be negative. The upper one may be infinite.

    The lower one is `C / (B + sqrt(B^2 - A C))`, with `A = uy (2 y - uy)`, `B = x y - r (x - lx) (uy - y)` and
    `C = lx (2 x - lx)`. The upper one is 1 over the lower limit of y / x.
    """
    inverse = _least_ratio(y, x, alpha / 2, r)
    return Interval(_least_ratio(x, y, alpha / 2, r), 1 / inverse if inverse else math.inf)


def least_ratios(value: float, lower: float, values: Floats, uppers: Floats) -> Floats:
    """The lower limit of `ratio` for one rate over each of many others, from their limits. They share no one."""
    if lower <= 0:
        return np.zeros(len(values))
    a, b, c = uppers * (2 * values - uppers), value * values, lower * (2 * value - lower)
    return np.asarray(c / (b + np.sqrt(np.maximum(0.0, b**2 - a * c))))


def ratio_to_pool(group: Estimate, rest: Estimate, share: float, alpha: float) -> Interval:
    """The limits of a group's value over that of a pool in which it has this share. At most 1 / share.

    With R its ratio to the rest and s its share, the value is `R / (s R + 1 - s)`, and R's limits are mapped alike.
    """
    lower, upper = (
        limit / (share * limit + 1 - share) if math.isfinite(limit) else 1 / share
        for limit in ratio(group, rest, alpha)
    )
    return Interval(lower, upper)


def p_value(interval_at: Callable[[float], Interval], parity: float) -> float:
    """The alpha at which an interval just reaches parity, or 1 if it always includes it."""
    if interval_at(1.0).lower > parity:
        return _alpha_at_zero(lambda tail: interval_at(2 * tail).lower - parity)
    return _alpha_at_zero(lambda tail: parity - interval_at(2 * tail).upper)


def difference_p_value(x: Estimate, y: Estimate, r: float = 0.0) -> float:
    """The p-value of x = y. The difference reaches 0 at the same alpha as the ratio reaches 1."""
    larger, smaller = (x, y) if x.value > y.value else (y, x)
    return _alpha_at_zero(lambda tail: _least_difference(larger, smaller, tail, r))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, in the order given.

    With m p-values in ascending order, the i-th becomes the largest of `min(1, (m - j + 1) p_j)` over j <= i.

    >>> holm([0.04, 0.01, 0.5])
    [0.08, 0.03, 0.5]

    References:
        Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics
        6(2), 65-70.
    """
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted


def _alpha_at_zero(margin: Callable[[float], float]) -> float:
    # A limit is nearly linear in z. Most roots lie below 8, where the quantiles are also quickest.
    for low, high in ((0.0, 8.0), (8.0, _LARGEST_Z)):
        z = exact_root(lambda z: margin(float(ndtr(-z))), low, high)
        if z < high:
            return 2 * float(ndtr(-z))
    return 0.0


def _least_difference(x: Estimate, y: Estimate, tail: float, r: float) -> float:
    down, up = x.value - x.lower(tail), y.upper(tail) - y.value
    if math.isinf(down + up):
        return -math.inf
    return x.value - y.value - math.sqrt(max(0.0, down**2 + up**2 - 2 * r * down * up))


def _least_ratio(x: Estimate, y: Estimate, tail: float, r: float) -> float:
    low, high = x.lower(tail), y.upper(tail)
    if low <= 0 or math.isinf(high):
        return 0.0
    a = high * (2 * y.value - high)
    b = x.value * y.value - r * (x.value - low) * (high - y.value)
    c = low * (2 * x.value - low)
    denominator = b + math.sqrt(max(0.0, b**2 - a * c))
    return c / denominator if denominator > 0 else math.inf
