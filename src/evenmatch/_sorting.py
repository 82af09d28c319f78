"""Sorting and grouping long arrays."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

_Integer = TypeVar("_Integer", bound=np.integer[Any])


def distinct(numbers: NDArray[_Integer]) -> NDArray[_Integer]:
    """Return the different values of an array of integers, in ascending order.

    This is what `np.unique` returns, but that hashes integers, which for many values takes 100 times as long as a sort.
    """
    ascending = np.sort(numbers, axis=None)
    is_new = np.ones(len(ascending), np.bool_)
    is_new[1:] = ascending[1:] != ascending[:-1]
    return ascending[is_new]
