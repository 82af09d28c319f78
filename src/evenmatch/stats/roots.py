"""Searches for the point at which a monotonic function of one number crosses zero.

`exact_root` and `rough_root` take a function that never rises, and find where it stops being positive.
`least_sufficient` takes a function that rises, such as a study's power minus the power wanted, as a function of its
number of people.
"""

import math
import sys
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from evenmatch._arrays import Floats

_HUGE, _TINY = 1e100, 1e-100
_INVALID_BRACKET = -1
"""The status that scipy gives to a function that has one sign at both ends."""
_MAX_STEPS = 200
_MAX_INTERPOLATED_STEPS = 20
"""After this many steps `rough_root` only bisects, which is sure to converge."""
_FIRST_LOG_STEP = 0.25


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


def rough_root(function: Callable[[float], float], low: float, high: float, tolerance: float) -> float:
    """Return, to within `tolerance`, the point at which a function that never rises stops being positive.

    This is for functions that are costly or simulated. It narrows the bracket from `low` to `high` until that is no
    wider than `tolerance`, and returns its middle. If the function does not cross 0, it returns the nearer end.

    The method is the Illinois form of regula falsi. It bisects instead where an end's value is infinite or exactly 0.
    Because the search stops early, the last digits of the result depend on the steps taken: another solver would change
    sample sizes that users have already published.
    """
    at_low = function(low)
    if not at_low > 0:
        return low
    at_high = function(high)
    if at_high > 0:
        return high

    last_moved = None
    for step in range(_MAX_STEPS):
        if high - low <= tolerance:
            break
        can_interpolate = math.isfinite(at_low - at_high) and at_high < 0 and step < _MAX_INTERPOLATED_STEPS
        fraction = at_low / (at_low - at_high) if can_interpolate else 0.5
        point = low + (high - low) * fraction
        # Keeping off the ends lets the bracket close from both sides.
        point = min(max(point, low + tolerance / 2), high - tolerance / 2)
        value = function(point)

        # The Illinois rule: when one end moves twice running, the value at the other end is halved.
        if value > 0:
            low, at_low = point, value
            if last_moved == "low":
                at_high = at_high / 2
            last_moved = "low"
        else:
            high, at_high = point, value
            if last_moved == "high":
                at_low = at_low / 2
            last_moved = "high"
    return (low + high) / 2


def least_sufficient(
    margin: Callable[[float], float], start: float, least: float, most: float, tolerance: float = 1e-4
) -> float | None:
    """Return the smallest positive number at which a rising `margin` reaches 0, or None if even `most` falls short.

    The search is on the log scale, so `tolerance` is relative. It goes out from the guess `start` in steps that double
    until it has bracketed the answer, and never leaves the range from `least` to `most`. If even `least` suffices,
    that is the result.
    """

    @cache
    def shortfall(logarithm: float) -> float:
        return -margin(math.exp(logarithm))

    log_least, log_most = math.log(least), math.log(most)
    low = high = min(max(math.log(start), log_least), log_most)
    step = _FIRST_LOG_STEP
    while shortfall(low) <= 0:
        if low <= log_least:
            return least
        high = low
        low = max(low - step, log_least)
        step *= 2
    while shortfall(high) > 0:
        if high >= log_most:
            return None
        low = high
        high = min(high + step, log_most)
        step *= 2
    return math.exp(rough_root(shortfall, low, high, tolerance))
