"""The vectors were worked out from the formulas, apart from this code."""

import numpy as np
import pytest

from evenmatch.stats.estimate import interval
from evenmatch.stats.projection import GroupSums, gallery_fpir, mixed_rate
from evenmatch.stats.rates import Rate


def _group(people, errors):
    return np.full(people, 5), np.array(errors + [0] * (people - len(errors)))


def _mixed(groups, shares):
    return mixed_rate([GroupSums.of(*group, np.ones_like(group[0])) for group in groups], shares)


def test_vector_of_a_mix():
    rate = _mixed([_group(80, [3, 2, 1, 1, 1]), _group(20, [2] * 10)], [0.5, 0.5])
    assert (rate.value, *interval(rate, 0.05)) == pytest.approx((0.11, 0.066521, 0.175817), abs=1e-6)


def test_one_group_alone_keeps_its_interval():
    group = _group(100, [3, 2, 1, 1, 1])
    assert interval(_mixed([group], [1.0]), 0.05) == pytest.approx(interval(Rate.from_subjects(*group), 0.05))


def test_vector_of_a_gallery():
    assert gallery_fpir([[1e-4, 2e-5], [0, 0], [1, 0]], [3000, 7000]) == pytest.approx([0.355974, 0, 1], abs=1e-6)
