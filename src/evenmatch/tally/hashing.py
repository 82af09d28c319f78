"""A hash of integers, for drawing samples that do not depend on the order of the rows."""

import numpy as np
from numpy.typing import NDArray

from evenmatch._arrays import Ints


def scramble(numbers: Ints) -> NDArray[np.uint64]:
    """Return a random-looking 64-bit number for each integer, by the finaliser of the SplitMix64 generator."""
    mixed = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed
