"""The test of equal rates, against SciPy's binomial and chi-squared distributions."""

import numpy as np
import pytest
from scipy import stats

from evenmatch.stats.equal_rates import equal_rates_p_values
from evenmatch.stats.rates import Rates


@pytest.mark.parametrize("errors", [[0, 3, 30], [10, 20, 70], [100, 190, 380]])
def test_each_group_adds_the_square_of_its_mid_p_deviate(errors):
    trials = np.array([100, 200, 400])
    binomial = stats.binom(trials, sum(errors) / 700)
    deviates = stats.norm.ppf(binomial.cdf(errors) - binomial.pmf(errors) / 2)
    assert equal_rates_p_values(Rates.independent(errors, trials)) == pytest.approx(
        stats.chi2.sf(deviates @ deviates, 2)
    )


def test_with_many_errors_it_is_pearsons_test():
    errors = np.array([10_000, 10_200, 9_900, 10_150])
    expected = stats.chi2_contingency([errors, 10**6 - errors]).pvalue
    assert equal_rates_p_values(Rates.independent(errors, 10**6)) == pytest.approx(expected, rel=0.02)


def test_groups_that_expect_less_than_one_error_raise_no_more_false_alarms():
    trials = np.array([200] * 15 + [6000])
    errors = np.random.default_rng(0).binomial(trials, 0.0005, (2000, 16))
    assert (equal_rates_p_values(Rates.independent(errors, trials)) < 0.05).mean() < 0.05


def test_the_extremes():
    errors = [[0, 0, 0], [10**6] * 3, [0, 10, 10**6]]
    assert equal_rates_p_values(Rates.independent(errors, 10**6)) == pytest.approx([1, 1, 0])
