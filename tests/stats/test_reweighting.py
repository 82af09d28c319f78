"""Weighted rates, against Mantel and Haenszel's formula and against the plain rate."""

import numpy as np
import pytest

from evenmatch.stats.estimate import intervals
from evenmatch.stats.rates import Rates
from evenmatch.stats.reweighting import CellCounts, balancing_weights


def one_cell_each(levels, trials, errors):
    people = np.arange(len(levels))
    return CellCounts([levels], trials.astype(float), None, people, people, trials, errors)


def test_two_groups_get_mantel_and_haenszels_risk_ratio():
    random = np.random.default_rng(0)
    groups, days, trials = random.integers(2, size=200), random.integers(60, size=200), random.integers(1, 9, 200)
    errors = random.binomial(trials, 0.2)
    above = below = 0
    for day in set(days):
        first, second = ((days == day) & (groups == group) for group in (0, 1))
        above += errors[first].sum() * trials[second].sum() / trials[days == day].sum()
        below += errors[second].sum() * trials[first].sum() / trials[days == day].sum()
    rates = one_cell_each(days, trials, errors).balanced_rates(groups, 2)
    assert rates.value[0] / rates.value[1] == pytest.approx(above / below)


def test_one_level_gives_the_crude_interval():
    trials, errors = np.full(100, 5), np.tile([3, 1, 1] + [0] * 47, 2)
    rates = one_cell_each(np.zeros(100, int), trials, errors).balanced_rates(np.repeat([0, 1], 50), 2)
    assert intervals(rates, 0.05).each()[0] == pytest.approx(
        intervals(Rates.from_subjects(trials[:50], errors[:50]), 0.05).each()[0]
    )


def test_the_groups_agree_in_every_margin():
    random = np.random.default_rng(1)
    groups = random.integers(2, size=2000)
    margins = [random.binomial(4, 0.35 + 0.3 * groups) for _ in range(2)]
    weights = balancing_weights(groups, margins, np.ones(2000), 2)
    for levels in margins:
        first, second = (np.bincount(levels, weights * (groups == group)) for group in (0, 1))
        assert first.sum() > 100 and first == pytest.approx(second, rel=0.01)


def test_groups_that_share_no_level_have_no_rates():
    groups = np.repeat([0, 1], 20)
    assert one_cell_each(groups, np.full(40, 3), np.ones(40, int)).balanced_rates(groups, 2) is None
