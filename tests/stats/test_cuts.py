from itertools import product

import numpy as np

from evenmatch.stats.isolation import light_cuts


def test_a_light_cut_is_found_exactly_where_trying_every_cut_finds_one():
    random, found = np.random.default_rng(0), 0
    for _ in range(300):
        size = random.integers(2, 9)
        weights = np.triu(random.choice([0, 0, 0, 2, 5, 9, 14, 40], (size, size)), 1).astype(float)
        weights += weights.T
        cuts = [weights[side][:, ~side].sum() for side in map(np.array, product([True, False], repeat=size))]
        sides = light_cuts(weights, 15)
        assert bool(sides) == any(0 < cut < 15 for cut in cuts)
        assert all(0 < weights[side][:, ~side].sum() < 15 for side in sides)
        found += bool(sides)
    assert 50 < found < 250
