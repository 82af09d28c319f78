"""The projected FPIR, against a count of every gallery that can be drawn from a tiny test."""

import itertools
import math

import numpy as np
import pytest
from scipy.stats import beta

from evenmatch.stats.projection import (
    CrossComparison,
    fpir_without_each_person,
    largest_gallery_shown,
    product_rule_fpir,
    projected_fpir,
)


def comparison(groups, probes, references, matches):
    people = np.arange(len(groups))
    sides = np.array(sorted(matches), np.int64).reshape(-1, 2).T
    return CrossComparison(np.array(groups), np.isin(people, probes), np.isin(people, references), *sides)


def enumerated(groups, probes, references, matches, gallery, without=None):
    """The mean over the probes of the share of all possible galleries in which each has a false match."""
    shares = []
    for probe in set(probes) - {without}:
        others = [person for person in references if person not in (probe, without)]
        choices = [
            itertools.combinations([person for person in others if groups[person] == group], size)
            for group, size in enumerate(gallery)
        ]
        galleries = [sum(parts, ()) for parts in itertools.product(*choices)]
        shares.append(np.mean([any((probe, person) in matches for person in drawn) for drawn in galleries]))
    return np.mean(shares)


def enumerated_interval(groups, probes, references, matches, gallery):
    """The estimate and its 95% limits, written out from the formulas of docs/deciding.md."""
    fpir = enumerated(groups, probes, references, matches, gallery)
    variance = 0
    for group in set(groups):
        people = [person for person in {*probes, *references} if groups[person] == group]
        left_out = [enumerated(groups, probes, references, matches, gallery, person) for person in people]
        variance += (len(people) - 1) * np.var(left_out)
    separate = min(
        sum(groups[person] == group for person in references if person != probe) / size
        for probe in probes
        for group, size in enumerate(gallery)
    )
    searches = min(fpir * (1 - fpir) / variance, len(probes) * separate / 2)
    hits, misses = searches * fpir, searches * (1 - fpir)
    return fpir, beta.ppf(0.025, hits, misses + 1), beta.ppf(0.975, hits + 1, misses)


def random_matches(seed, probes, references, chance):
    rng = np.random.default_rng(seed)
    return {pair for pair in itertools.product(probes, references) if pair[0] != pair[1] and rng.random() < chance}


def test_the_product_rule():
    """1 - (1 - 1e-4)^3000 (1 - 2e-5)^7000, by hand."""
    fpirs = product_rule_fpir([[1e-4, 2e-5], [0, 0], [1, 0]], [3000, 7000])
    assert fpirs == pytest.approx([0.355974, 0, 1], abs=1e-6)


@pytest.mark.parametrize("chance", [0, 0.15, 0.6, 1])
@pytest.mark.parametrize("gallery", [(1, 2, 0), (2, 3, 0), (0, 1, 0)])
@pytest.mark.parametrize("references", [range(11), range(3, 11), [0, *range(2, 11)]], ids=["same", "apart", "both"])
def test_the_estimate_and_the_jackknife_are_those_of_all_galleries(references, gallery, chance):
    groups, probes = [0] * 6 + [1] * 4 + [2], [0, 1, 2]
    design = (groups, probes, references, random_matches(1, probes, references, chance))
    fpir, without_each = fpir_without_each_person(comparison(*design), np.array(gallery))
    assert fpir == pytest.approx(enumerated(*design, gallery))
    assert without_each == pytest.approx([enumerated(*design, gallery, person) for person in range(11)], abs=1e-12)


def test_the_limits_follow_from_the_size_of_the_gallery():
    groups, probes, references = [0] * 6 + [1] * 5, range(6), range(11)
    matches = {(0, 1), (1, 0), (0, 2), (2, 0), (0, 7), (0, 8), (0, 9), (3, 8)}
    test = comparison(groups, probes, references, matches)
    expected = enumerated_interval(groups, probes, references, matches, (2, 1))
    assert projected_fpir(test, np.array([2, 1]), 0.0, 0.05) == pytest.approx(expected)
    # So few people may lack those who draw most false matches, so a higher limit by the product rule is kept.
    assert projected_fpir(test, np.array([2, 1]), 0.99, 0.05).upper == 0.99

    assert largest_gallery_shown(test, np.array([4, 4])).tolist() == [4, 4]
    assert largest_gallery_shown(test, np.array([49, 36])).tolist() == [4, 2]
    _, lower, _ = enumerated_interval(groups, probes, references, matches, (4, 2))
    assert projected_fpir(test, np.array([49, 36]), 0.99, 0.05) == (None, pytest.approx(lower), 0.99)


def test_without_false_matches_the_upper_limit_counts_the_separate_searches():
    test = comparison([0] * 41, range(41), range(41), set())
    searches = 41 * (40 / 10) / 2
    assert projected_fpir(test, np.array([10]), 0.9, 0.05) == pytest.approx((0, 0, 1 - 0.025 ** (1 / searches)))


def test_twins_never_put_the_lower_limit_above_the_upper():
    test = comparison([0] * 200, range(200), range(200), {(person, person ^ 1) for person in range(200)})
    fpir = projected_fpir(test, np.array([200]), 1 - math.exp(-1.2), 0.05)
    assert fpir.estimate is None and 0.9 < fpir.lower < fpir.upper == 1


def test_too_few_people_give_only_the_upper_limit():
    test = comparison([0] * 20 + [1] * 4, range(20), range(24), {(0, 1)})
    assert projected_fpir(test, np.array([2, 1]), 0.3, 0.05) == (None, None, 0.3)
    assert projected_fpir(test, np.array([2, 0]), 0.3, 0.05).estimate == pytest.approx(2 / 19 / 20)
