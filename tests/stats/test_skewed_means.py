"""Means with their allowances for skewness, and quantiles."""

import numpy as np
import pytest
from scipy import stats

from evenmatch.stats.estimate import intervals
from evenmatch.stats.means import Means, Quantiles


def interval(estimate, alpha):
    return intervals(estimate, alpha).each()[0]


def mean_of(values):
    return Means.from_subjects(np.ones(len(values), int), values, float(values @ values))


def test_only_the_side_of_the_long_tail_differs_from_scipy():
    values = np.exp(stats.norm.ppf((np.arange(25) + 0.5) / 25))
    plain, found = stats.ttest_1samp(values, 0).confidence_interval(), interval(mean_of(values), 0.05)
    assert found.lower == pytest.approx(plain.low)
    assert found.upper > plain.high + 0.3


def test_negating_the_values_mirrors_the_interval():
    values = np.random.default_rng(0).lognormal(size=30)
    assert interval(mean_of(values).moved(2, -1), 0.05) == pytest.approx(interval(mean_of(-(values + 2)), 0.05))


def test_long_tailed_durations_of_few_people_are_covered():
    """The durations of 20 people are lognormal, with a mean that is known exactly."""
    values, truth = np.random.default_rng(0).lognormal(sigma=1.2, size=(4000, 20)), np.exp(1.2**2 / 2)
    means = Means.from_subjects(np.ones(20, int), values, np.square(values).sum(axis=1))
    assert np.mean(means.upper(0.025) < truth) > 0.065 > np.mean(means.long_tailed().upper(0.025) < truth)
    assert (means.long_tailed().lower(0.025) == means.lower(0.025)).all()


@pytest.mark.parametrize("values", [[], [3.0], [0.0, 0.0, 0.0], [2.0, 2.0]])
def test_durations_without_spread_have_no_interval_or_a_point(values):
    mean = mean_of(np.array(values)).long_tailed()
    if len(values) < 2:
        assert mean.degenerate
    else:
        assert interval(mean, 0.05) == pytest.approx((values[0], values[0]))


def test_quantiles_of_groups_of_any_size_agree_with_numpy_and_with_each_alone():
    generator = np.random.default_rng(0)
    groups = [generator.lognormal(size=size).round(1) for size in (1, 2, 30, 501)]
    parts = [Quantiles.from_values(values, np.arange(len(values)) // 3, [0.5, 0.95]) for values in groups]
    together = Quantiles.joined(parts)
    assert together.value == pytest.approx(np.ravel([np.quantile(values, [0.5, 0.95]) for values in groups]))
    assert intervals(together, 0.05).each() == [interval(together[position], 0.05) for position in range(8)]
    own, narrower = intervals(together, 0.05), intervals(together.for_gaps(), 0.05)
    assert (np.diff([own.lower, narrower.lower, together.value], axis=0) >= 0).all()
    assert ((together.value <= narrower.upper) & (narrower.upper <= own.upper)).all()
