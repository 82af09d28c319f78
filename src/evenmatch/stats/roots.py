"""Searches for the point at which a monotonic function of one number crosses zero.

Each search solves a whole array of functions at once. `crossings` takes functions that never rise, and finds where they
stop being positive. `least_sufficient` takes functions that rise, such as a study's power minus the power wanted, as a
function of its number of people.

SciPy has such a search too, but loading `scipy.optimize` takes longer than all the searches of a usual study.

References:
    Chandrupatla, T. R. (1997). A new hybrid quadratic/bisection algorithm for finding the zero of a nonlinear function
    without using derivatives. Advances in Engineering Software 28(3), 145-149.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from evenmatch._arrays import Floats, Ints

_HUGE, _TINY = 1e100, 1e-100
_RELATIVE_TOLERANCE = 4 * math.ulp(1.0)
"""A search also ends when its bracket is only a few floats wide."""
_FIRST_LOG_STEP = 0.5


def crossings(
    function: Callable[..., Floats], low: ArrayLike, high: ArrayLike, *arguments: ArrayLike, tolerance: float = 1e-10
) -> Floats:
    """Return the points between `low` and `high` at which an array of functions that never rise stop being positive.

    `function(points, *arguments)` works item by item on flat arrays, and is given only the items that are still being
    searched. To know which those are, pass their positions as an argument. The result is `low` where a function is not
    positive even there, and `high` where it is still positive there.
    """
    lows, highs, *items = np.broadcast_arrays(np.asarray(low, np.float64), np.asarray(high, np.float64), *arguments)
    shape = lows.shape
    lows, highs, items = lows.ravel(), highs.ravel(), [item.ravel() for item in items]

    def values_at(points: Floats, positions: Ints) -> Floats:
        values = function(points, *(item[positions] for item in items))
        # A function may be exactly 0 over a whole range, as when it comes from tied values. Taking 0 as negative finds
        # that range's start. `fmax` takes NaN as negative too.
        return np.where(values == 0, -_TINY, np.minimum(np.fmax(values, -_HUGE), _HUGE))

    everything = np.arange(len(lows))
    at_low, at_high = values_at(lows, everything), values_at(highs, everything)
    found = np.where(at_low > 0, highs, lows)
    searched = np.flatnonzero((at_low > 0) != (at_high > 0))
    # In each of these three, the first row has points and the second has the function's values there.
    newest = np.stack((lows, at_low))[:, searched]
    opposite = np.stack((highs, at_high))[:, searched]
    dropped = np.full_like(newest, np.nan)
    while True:
        best = np.where(np.abs(newest[1]) < np.abs(opposite[1]), newest[0], opposite[0])
        found[searched] = best
        resolution = tolerance + _RELATIVE_TOLERANCE * np.abs(best)
        is_open = np.abs(opposite[0] - newest[0]) >= resolution
        if not is_open.any():
            return found.reshape(shape)
        searched = searched[is_open]
        newest, opposite, dropped = newest[:, is_open], opposite[:, is_open], dropped[:, is_open]

        points = _next_points(newest, opposite, dropped, least_step=resolution[is_open] / 2)
        tried = np.stack((points, values_at(points, searched)))
        is_same_side = (tried[1] > 0) == (newest[1] > 0)
        dropped = np.where(is_same_side, newest, opposite)
        opposite = np.where(is_same_side, opposite, newest)
        newest = tried


@np.errstate(divide="ignore", over="ignore", invalid="ignore")
def _next_points(newest: Floats, opposite: Floats, dropped: Floats, least_step: Floats) -> Floats:
    """Return the next point to try in each bracket, at least `least_step` from both of its ends.

    The ends are `newest` and `opposite`, and `dropped` is the end that was last given up, or NaN at the first step.
    Each has a row of points and a row of values. This is Chandrupatla's rule: inverse quadratic interpolation through
    the three where that is monotonic, and otherwise the bracket's middle.
    """
    (a, at_a), (b, at_b), (c, at_c) = newest, opposite, dropped
    share_of_range = (a - b) / (c - b)
    share_of_rise = (at_a - at_b) / (at_c - at_b)
    is_monotonic = (share_of_rise**2 < share_of_range) & ((1 - share_of_rise) ** 2 < 1 - share_of_range)
    weight_of_b = at_a / (at_b - at_a) * at_c / (at_b - at_c)
    weight_of_c = at_a / (at_c - at_a) * at_b / (at_c - at_b)
    fraction = np.where(is_monotonic, weight_of_b + weight_of_c * (c - a) / (b - a), 0.5)
    least_fraction = least_step / np.abs(b - a)
    return np.asarray(a + np.clip(fraction, least_fraction, 1 - least_fraction) * (b - a))


def joint_crossings(function: Callable[[Floats], Floats], low: ArrayLike, high: ArrayLike, tolerance: float) -> Floats:
    """Return the `crossings` of a function that must be given a point for every item, in the shape of the bounds."""
    points = np.array(np.broadcast_arrays(low, high)[0], np.float64)

    def at_positions(some_points: Floats, positions: Ints) -> Floats:
        points.flat[positions] = some_points
        return np.ravel(function(points))[positions]

    positions = np.arange(points.size).reshape(points.shape)
    return crossings(at_positions, low, high, positions, tolerance=tolerance)


def least_sufficient(
    margins: Callable[[Floats], Floats], start: ArrayLike, least: ArrayLike, most: ArrayLike, tolerance: float
) -> Floats:
    """Return the smallest positive numbers at which rising `margins` reach 0, or NaN where even `most` falls short.

    `margins` takes and returns an array in the shape of the guesses `start`. The search is on the log scale, so
    `tolerance` is relative. It goes out from each guess in steps that double until it has bracketed the answer, and
    never leaves the range from `least` to `most`. Where even `least` suffices, that is the result.
    """

    def shortfalls(logarithms: Floats) -> Floats:
        return -np.nan_to_num(margins(np.exp(logarithms)), nan=-_HUGE)

    log_least, log_most = np.log(least), np.log(most)
    near = far = np.asarray(np.clip(np.log(start), log_least, log_most))
    starts_short = is_short = shortfalls(near) > 0
    end = np.where(starts_short, log_most, log_least)
    step = np.where(starts_short, _FIRST_LOG_STEP, -_FIRST_LOG_STEP)
    while (is_open := (is_short == starts_short) & (far != end)).any():
        near = np.where(is_open, far, near)
        far = np.where(is_open, np.clip(far + step, log_least, log_most), far)
        is_short = shortfalls(far) > 0
        step = step * 2

    found = joint_crossings(shortfalls, np.minimum(near, far), np.maximum(near, far), tolerance)
    return np.where(starts_short & is_short, np.nan, np.where(found > log_least, np.exp(found), least))
