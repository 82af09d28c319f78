"""The vector was worked out from the formula, apart from this code."""

import pytest

from evenmatch.stats.projection import gallery_fpir


def test_vector_of_a_gallery():
    assert gallery_fpir([[1e-4, 2e-5], [0, 0], [1, 0]], [3000, 7000]) == pytest.approx([0.355974, 0, 1], abs=1e-6)
