"""The oracle removes every set of a few people in turn, and sees whether the groups' matrix loses rank."""

from itertools import combinations, product

import numpy as np

from evenmatch.stats.isolation import isolates_few, light_cuts

LEAST = 4


def by_brute_force(members, people):
    rank, rare = np.linalg.matrix_rank(members), np.flatnonzero(people < LEAST)
    sets = (list(few) for size in range(1, LEAST) for few in combinations(rare, size))
    return any(np.linalg.matrix_rank(np.delete(members, few, 0)) < rank for few in sets if people[few].sum() < LEAST)


def test_it_agrees_with_trying_every_set_of_people():
    found = []
    for seed in range(200):
        random = np.random.default_rng(seed)
        first, second, third = random.integers(0, 4, (3, 60))
        made_of_both = ((first == 0) | ((second == 0) & (first > 0))) ^ (np.arange(60) < random.integers(0, 6))
        groups = [first < 4, first == 0, (second == 0) & (first > 0), third == 0, third == 1, made_of_both]
        members, people = np.unique(np.column_stack(groups).astype(float), axis=0, return_counts=True)
        found.append(isolates_few(members, people.astype(float), LEAST))
        assert found[-1] == by_brute_force(members, people), seed
    assert 50 < sum(found) < 150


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
