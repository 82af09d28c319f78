"""Intervals and tests of differences and ratios, by the method of variance estimates recovery (MOVER).

Each side's variance is recovered from its own confidence limits, so a lopsided interval stays lopsided. Below, the two
estimates x and y have the limits (lx, ux) and (ly, uy), and `r` is their correlation, which is 0 for different people.

`Estimates` are an array of values that can give their confidence limits at any one-sided probability `tail`. The
functions here take two such arrays of one shape, and use the limits that `for_gaps` gives.

A p-value is the alpha at which an interval just reaches parity, the value that means "no gap", so a test never
contradicts its interval. `holm` adjusts the p-values of several comparisons.

References:
    Donner, A. and Zou, G. Y. (2012). Closed-form confidence intervals for functions of the normal mean and standard
    deviation. Statistical Methods in Medical Research 21(4), 347-359.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from evenmatch._arrays import Floats, Ints
from evenmatch.stats.estimate import Estimates, Intervals
from evenmatch.stats.roots import crossings

MAX_GROUPS_FOR_ALL_PAIRS = 12
"""Up to this many groups, every pair is compared. With more, each group is compared with one baseline group."""
_USUAL_Z = 8.0
"""Most tests have a normal deviate below this, where the quantiles are also quickest to work out."""
_LARGEST_Z = 37.0
"""Past this, a normal tail is smaller than a float can hold."""


def difference(x: Estimates, y: Estimates, alpha: float | Floats, r: ArrayLike = 0.0) -> Intervals:
    """Return the MOVER intervals of d = x - y.

    With `f(a, b) = sqrt(a^2 + b^2 - 2 r a b)`, the limits are `d - f(x - lx, uy - y)` and `d + f(ux - x, y - ly)`.

    >>> from evenmatch.stats.rates import Rates
    >>> limits = difference(Rates.independent(40, 500), Rates.independent(20, 500), 0.05)
    >>> [round(float(limit), 3) for limit in limits]
    [0.011, 0.07]
    """
    x, y = x.for_gaps(), y.for_gaps()
    return Intervals(difference_lower_limits(x, y, alpha / 2, r), -difference_lower_limits(y, x, alpha / 2, r))


@np.errstate(invalid="ignore")
def difference_lower_limits(x: Estimates, y: Estimates, tail: ArrayLike, r: ArrayLike = 0.0) -> Floats:
    """Return the lower limits of x - y, which have x at its lowest and y at its highest. Give limits `for_gaps`."""
    x_down = x.value - x.lower(tail)
    y_up = y.upper(tail) - y.value
    margin = np.sqrt(np.maximum(0.0, x_down**2 + y_up**2 - 2 * np.asarray(r) * x_down * y_up))
    return np.where(np.isfinite(x_down + y_up), x.value - y.value - margin, -np.inf)


@np.errstate(divide="ignore")
def ratio(x: Estimates, y: Estimates, alpha: float | Floats, r: ArrayLike = 0.0) -> Intervals:
    """Return the MOVER intervals of x / y, for values that cannot be negative.

    The upper limit is 1 over the lower limit of y / x, and may be infinite.
    """
    x, y, tail = x.for_gaps(), y.for_gaps(), alpha / 2
    lower = ratio_lower_limits(x.value, x.lower(tail), y.value, y.upper(tail), r)
    inverse_lower = ratio_lower_limits(y.value, y.lower(tail), x.value, x.upper(tail), r)
    return Intervals(lower, 1 / inverse_lower)


@np.errstate(divide="ignore", invalid="ignore")
def ratio_lower_limits(x: Floats, x_lower: Floats, y: Floats, y_upper: Floats, r: ArrayLike = 0.0) -> Floats:
    """Return the lower limits of x / y, which are `c / (b + sqrt(b^2 - a c))`. The arrays broadcast.

    Here `a = uy (2 y - uy)`, `b = x y - r (x - lx) (uy - y)` and `c = lx (2 x - lx)`. The limit is 0 where that
    quadratic has no usable root, as when x may be 0 or y has no finite upper limit.
    """
    a = y_upper * (2 * y - y_upper)
    b = x * y - np.asarray(r) * (x - x_lower) * (y_upper - y)
    c = x_lower * (2 * x - x_lower)
    denominator = b + np.sqrt(np.maximum(0.0, b**2 - a * c))
    is_usable = (x_lower > 0) & np.isfinite(y_upper) & (denominator > 0)
    # Rounding could otherwise put the root a little past the estimate.
    return np.where(is_usable, np.minimum(c / denominator, x / y), 0.0)


@np.errstate(divide="ignore")
def ratio_to_pool(
    group: Estimates, rest: Estimates, share: ArrayLike, alpha: float | Floats, r: ArrayLike = 0.0
) -> Intervals:
    """Return the intervals of a group's value over that of a pool, in which the group has this `share` of the trials.

    The pool is the group and the `rest` together. With R the ratio of the group to the rest and s the share, the ratio
    to the pool is `1 / (s + (1 - s) / R)`, which is at most 1 / s. The limits of R are mapped in the same way.
    """
    shares = np.asarray(share, np.float64)
    lower, upper = ratio(group, rest, alpha, r)
    return Intervals(1 / (shares + (1 - shares) / lower), 1 / (shares + (1 - shares) / upper))


def difference_p_values(x: Estimates, y: Estimates, r: ArrayLike = 0.0) -> Floats:
    """Return the p-values of x = y. They serve the ratio too, which reaches 1 at the alpha where x - y reaches 0."""
    shape = np.shape(x.value)
    # A new first axis gives even a single estimate a position to be picked by.
    x, y = x.for_gaps()[None], y.for_gaps()[None]
    correlations = np.broadcast_to(r, (1, *shape))

    def clearance(tails: Floats, positions: Ints) -> Floats:
        index = np.unravel_index(positions, (1, *shape))
        first, second, correlation = x[index], y[index], correlations[index]
        is_above = first.value > second.value
        clearances = np.empty(len(positions))
        for higher, lower, chosen in ((first, second, is_above), (second, first, ~is_above)):
            if chosen.any():
                clearances[chosen] = difference_lower_limits(
                    higher[chosen], lower[chosen], tails[chosen], correlation[chosen]
                )
        return clearances

    return alphas_at_zero(clearance, np.size(x.value)).reshape(shape)


def p_values_against(x: Estimates, parity: ArrayLike) -> Floats:
    """Return the alpha at which each estimate's own interval just reaches a fixed value, `parity`."""
    shape = np.shape(x.value)
    x = x[None]
    parities = np.broadcast_to(parity, shape).ravel()

    def clearance(tails: Floats, positions: Ints) -> Floats:
        some = x[np.unravel_index(positions, (1, *shape))]
        return np.asarray(np.maximum(some.lower(tails) - parities[positions], parities[positions] - some.upper(tails)))

    return alphas_at_zero(clearance, np.size(x.value)).reshape(shape)


def alphas_at_zero(clearance: Callable[[Floats, Ints], Floats], count: int) -> Floats:
    """Return, for each of `count` intervals, the two-sided alpha at which it just reaches parity.

    `clearance(tails, positions)` gives how far the intervals at these positions lie from parity, each at its own
    one-sided tail. The search is over the normal deviate z of the tail, in which a limit is nearly linear. The result
    is 1 where the clearance is not positive even at z = 0, and 0 where it is still positive at the largest z.
    """

    def at_deviates(z: Floats, positions: Ints) -> Floats:
        return clearance(ndtr(-z), positions)

    deviates = crossings(at_deviates, 0.0, _USUAL_Z, np.arange(count))
    beyond = np.flatnonzero(deviates >= _USUAL_Z)
    if len(beyond):
        deviates[beyond] = crossings(at_deviates, _USUAL_Z, _LARGEST_Z, beyond)
    return np.where(deviates < _LARGEST_Z, 2 * ndtr(-deviates), 0.0)


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p-values after Holm's step-down adjustment, in the order given.

    With m p-values in ascending order, the i-th becomes the largest of `min(1, (m - j + 1) p_j)` over j <= i.

    >>> holm([0.04, 0.01, 0.5])
    [0.08, 0.03, 0.5]

    References:
        Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics
        6(2), 65-70.
    """
    count = len(p_values)
    ascending = sorted(range(count), key=lambda index: p_values[index])
    adjusted = [1.0] * count
    largest_so_far = 0.0
    for rank, index in enumerate(ascending):
        largest_so_far = max(largest_so_far, min(1.0, (count - rank) * p_values[index]))
        adjusted[index] = largest_so_far
    return adjusted
