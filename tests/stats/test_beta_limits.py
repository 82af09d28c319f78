"""Beta quantiles, checked by putting them back into the distribution function, which shares no code with the search."""

import numpy as np
import pytest
from scipy.special import betainc, betaincc

from evenmatch.stats.beta_limits import beta_quantiles
from evenmatch.stats.rates import Rates


@pytest.mark.parametrize("tail", [0.5, 0.025, 1e-6, 1e-15, 1e-40])
def test_a_quantile_has_its_tail_whether_the_shapes_are_small_or_large(tail):
    a, b = np.meshgrid([3.5, 999.5, 1000.5, 2e4, 3e5], [40.5, 1200.0, 5e5, 1e8])

    assert betainc(a, b, beta_quantiles(a, b, tail)) == pytest.approx(tail, rel=1e-6, abs=0)
    assert betaincc(a, b, beta_quantiles(a, b, tail, above=True)) == pytest.approx(tail, rel=1e-6, abs=0)


def test_the_intervals_of_a_table_of_rates_are_those_of_each_rate_alone():
    generator = np.random.default_rng(0)
    rates = Rates.independent(generator.choice([0, 1, 7, 2000], (6, 9)), generator.choice([2000, 9000], (6, 1)))

    lower, upper = rates.intervals(0.05)

    for index in np.ndindex(6, 9):
        assert lower[index] == rates[index].lower(0.025)
        assert upper[index] == rates[index].upper(0.025)
