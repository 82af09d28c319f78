"""Where a rising function of a positive number reaches zero."""

import math
from collections.abc import Callable
from functools import cache

from evenmatch.stats.roots import rough_root

MOST_SUBJECTS = 100_000_000


def crossing(
    margin: Callable[[float], float], start: float, least: float, most: float, tolerance: float = 1e-4
) -> float | None:
    """The least x in a range with `margin(x) >= 0`, to a relative tolerance. None if there is none."""

    @cache
    def shortfall(logarithm: float) -> float:
        return -margin(math.exp(logarithm))

    bottom, top, step = math.log(least), math.log(most), 0.25
    low = high = min(max(math.log(start), bottom), top)
    while shortfall(low) <= 0:
        if low <= bottom:
            return least
        high, low, step = low, max(low - step, bottom), 2 * step
    while shortfall(high) > 0:
        if high >= top:
            return None
        low, high, step = high, min(high + step, top), 2 * step
    return math.exp(rough_root(shortfall, low, high, tolerance))


def fewest(margin: Callable[[float], float], least: int) -> int | None:
    """The smallest whole number of people with `margin(people) >= 0`."""
    found = crossing(margin, 500, least, MOST_SUBJECTS, tolerance=1e-9)
    return None if found is None else math.ceil(found)
