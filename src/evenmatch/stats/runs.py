"""Sums over the people of many groups at once, where each group's people lie together in one array."""

import numpy as np
from numpy.typing import ArrayLike

from evenmatch._arrays import Bools, Floats


class Runs:
    """Consecutive runs of an array, such as the people of one group after another. A run may be empty."""

    def __init__(self, lengths: ArrayLike) -> None:
        self.lengths = np.asarray(lengths, np.intp)
        self._is_filled = self.lengths > 0
        self._starts = (np.cumsum(self.lengths) - self.lengths)[self._is_filled]

    def sums(self, values: Floats | Bools) -> Floats:
        """Return the sum of each run."""
        return self._reduced(np.add, values)

    def largest(self, values: Floats) -> Floats:
        """Return the largest value of each run, or 0 for an empty one."""
        return self._reduced(np.maximum, values)

    def _reduced(self, function: np.ufunc, values: Floats | Bools) -> Floats:
        results = np.zeros(len(self.lengths))
        results[self._is_filled] = function.reduceat(values, self._starts, dtype=np.float64)
        return results
