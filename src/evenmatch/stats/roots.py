"""Searches for the point at which a monotonic function of one number crosses zero.

Each search solves a whole array of functions at once. `crossings` takes functions that never rise, and finds where they
stop being positive. `least_sufficient` takes functions that rise, such as a study's power minus the power wanted, as a
function of its number of people.
"""

import sys
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from evenmatch._arrays import Floats, Ints

_HUGE, _TINY = 1e100, 1e-100
_INVALID_BRACKET = -1
"""The status that scipy gives to a function that has one sign at both ends."""
_FIRST_LOG_STEP = 0.5


def crossings(
    function: Callable[..., Floats], low: ArrayLike, high: ArrayLike, *arguments: ArrayLike, tolerance: float = 1e-10
) -> Floats:
    """Return the points between `low` and `high` at which an array of functions that never rise stop being positive.

    `function(points, *arguments)` works item by item, and is given only the items that are still being searched. To
    know which those are, pass their positions as an argument. The result is `low` where a function is not positive
    even there, and `high` where it is still positive there.
    """
    from scipy.optimize.elementwise import find_root  # Imported here because it is slow to load.

    def finite_and_never_zero(points: Floats, *items: Floats) -> Floats:
        # A function may be exactly 0 over a whole range, as when it comes from tied values. Taking 0 as negative finds
        # that range's start.
        values = np.nan_to_num(function(points, *items), nan=-_HUGE, posinf=_HUGE, neginf=-_HUGE)
        return np.where(values == 0, -_TINY, values)

    bracket = np.asarray(low, np.float64), np.asarray(high, np.float64)
    found = find_root(finite_and_never_zero, bracket, args=arguments, tolerances={"xatol": tolerance})
    has_no_crossing = found.status == _INVALID_BRACKET
    nearer_end = np.where(found.f_bracket[0] > 0, bracket[1], bracket[0])
    return np.where(has_no_crossing, nearer_end, found.x)


def exact_root(function: Callable[[float], float], low: float, high: float) -> float:
    """Return the point between `low` and `high` at which a function that never rises stops being positive.

    The method is Brent's. The result is `low` if the function is not positive even there, and `high` if it is still
    positive there.
    """
    from scipy.optimize import brentq  # Imported here because it is slow to load.

    @cache
    def never_zero(point: float) -> float:
        # The function may be exactly 0 over a whole range, as when it comes from tied values. Taking 0 as negative
        # finds that range's start.
        return function(point) or -sys.float_info.min

    if not never_zero(low) > 0:
        return low
    if never_zero(high) > 0:
        return high
    return float(brentq(never_zero, low, high, xtol=1e-11, maxiter=500))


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
