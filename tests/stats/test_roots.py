"""The array searches, on functions whose roots are known in closed form."""

import numpy as np
import pytest

from evenmatch.stats.roots import crossings, joint_crossings, least_sufficient


def test_each_item_has_its_own_crossing_or_the_nearer_end():
    roots = np.array([[-1.0, 0.25], [0.5, 3.0]])
    found = joint_crossings(lambda points: roots**3 - points**3, 0, np.ones((2, 2)), tolerance=1e-9)
    assert found == pytest.approx(np.clip(roots, 0, 1))


def test_a_smooth_crossing_takes_far_fewer_steps_than_halving_would():
    roots = np.random.default_rng(0).uniform(0, 8, 500)
    steps = []

    def falling(points, own_roots):
        steps.append(len(points))
        return np.exp(own_roots) - np.exp(points)

    assert crossings(falling, 0, 8, roots) == pytest.approx(roots, abs=1e-10)
    assert len(steps) < 18  # Halving takes 39.


@pytest.mark.parametrize("beyond", [0.0, -1.0, -np.inf, np.nan])
def test_a_jump_is_found_whatever_lies_beyond_it(beyond):
    jumps = np.array([0.1, 0.5, 0.999])
    found = crossings(lambda points, own: np.where(points < own, np.inf, beyond), 0, 1, jumps, tolerance=1e-20)
    assert found == pytest.approx(jumps, abs=1e-14)


def test_a_search_keeps_the_shape_of_one_item_or_of_none():
    assert crossings(lambda points: 0.25 - points, 0, 1).shape == ()
    assert crossings(lambda points: 0.25 - points, 0, np.ones((0, 3))).shape == (0, 3)


def test_the_least_sufficient_numbers_lie_on_either_side_of_the_guess_and_within_the_range():
    needed = np.array([0.5, 3, 100, 7e5, 2e6])
    found = least_sufficient(lambda numbers: np.sqrt(numbers / needed) - 1, np.full(5, 100.0), 2, 1e6, tolerance=1e-8)
    assert found == pytest.approx([2, 3, 100, 7e5, np.nan], nan_ok=True)


def test_a_margin_that_is_unknown_is_not_sufficient():
    assert np.isnan(least_sufficient(lambda numbers: numbers * np.nan, 10, 1, 100, tolerance=0.01))
