"""Where a function that never rises stops being positive."""

import math
import sys
from collections.abc import Callable
from functools import cache


def exact_root(function: Callable[[float], float], low: float, high: float) -> float:
    """That point, by SciPy's `brentq`, or the nearer end if the function does not cross 0."""
    from scipy.optimize import brentq

    # A limit made of tied values can lie at 0 over a whole range, whose start is wanted.
    signed = cache(lambda x: function(x) or -sys.float_info.min)
    if not signed(low) > 0:
        return low
    return high if signed(high) > 0 else float(brentq(signed, low, high, xtol=1e-11, maxiter=500))


def rough_root(function: Callable[[float], float], low: float, high: float, tolerance: float) -> float:
    """The middle of a bracket of that point, no wider than `tolerance`, for functions that are costly or simulated.

    The Illinois form of regula falsi, which bisects across steps and infinite values. Where a search stops so early,
    its last digits follow from its steps: another solver would move sample sizes that users have already published.
    """
    at_low = function(low)
    if not at_low > 0:
        return low
    at_high = function(high)
    if at_high > 0:
        return high
    moved = 0
    for step in range(200):
        if high - low <= tolerance:
            break
        smooth = math.isfinite(at_low - at_high) and at_high < 0 and step < 20
        middle = low + (high - low) * (at_low / (at_low - at_high) if smooth else 0.5)
        # Keeping off the ends lets the bracket close from both sides.
        middle = min(max(middle, low + tolerance / 2), high - tolerance / 2)
        value = function(middle)
        if value > 0:
            low, at_low, at_high, moved = middle, value, at_high / 2 if moved > 0 else at_high, 1
        else:
            high, at_high, at_low, moved = middle, value, at_low / 2 if moved < 0 else at_low, -1
    return (low + high) / 2
