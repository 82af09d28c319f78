"""A small root finder. Importing `scipy.optimize` would take longer than a small evaluation does."""

import math
from collections.abc import Callable


def falling_root(function: Callable[[float], float], low: float, high: float, tolerance: float = 1e-9) -> float:
    """Where a function that never rises stops being positive, or the nearer end if it does not cross.

    The Illinois method, which bisects across steps and infinite values.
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
