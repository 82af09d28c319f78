"""The expected values come from Python's own sets."""

import numpy as np
import pytest

from evenmatch._sorting import distinct


@pytest.mark.parametrize("count", [0, 1, 500])
def test_distinct_integers_are_sorted(count):
    numbers = np.random.default_rng(0).integers(-40, 40, count)
    assert distinct(numbers).tolist() == sorted(set(numbers.tolist()))
