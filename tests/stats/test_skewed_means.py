"""A mean's allowance for skewness."""

import numpy as np
import pytest
from scipy import stats

from evenmatch.stats.estimate import interval
from evenmatch.stats.means import Mean


def mean_of(values):
    return Mean.from_subjects(np.ones(len(values), int), values, float(values @ values))


def test_only_the_side_of_the_long_tail_differs_from_scipy():
    values = np.exp(stats.norm.ppf((np.arange(25) + 0.5) / 25))
    plain, found = stats.ttest_1samp(values, 0).confidence_interval(), interval(mean_of(values), 0.05)
    assert found.lower == pytest.approx(plain.low)
    assert found.upper > plain.high + 0.3


def test_negating_the_values_mirrors_the_interval():
    values = np.random.default_rng(0).lognormal(size=30)
    assert interval(mean_of(values).moved(2, -1), 0.05) == pytest.approx(interval(mean_of(-(values + 2)), 0.05))
