"""Expected values are the test vectors of the methods' specification, computed apart from this code."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from evenmatch.catalogue.measures import MEASURES
from evenmatch.stats import mover
from evenmatch.stats.estimate import Interval, intervals
from evenmatch.stats.rates import PairSums, Rates


def interval(rate, alpha):
    return intervals(rate, alpha).each()[0]


def mated(errors, published=False):
    return Rates.from_subjects(np.full(100, 5), np.pad(errors, (0, 100 - len(errors))), published=published)


G1, G2, G3 = mated([3, 2, 1, 1, 1]), mated([2] * 10 + [1] * 20), mated([1] * 12)


def test_interval_of_a_mated_rate():
    assert np.array([G1.design_effect, G1.near_effect, G1.far_effect]) == pytest.approx(
        (1.97093, 2.02001, 4.32469), abs=1e-5
    )
    assert interval(G1, 0.05) == pytest.approx((0.004339, 0.059090), abs=1e-6)
    assert interval(mated([0]), 0.05) == pytest.approx((0, 0.022429), abs=1e-6)


def test_published_form_uses_one_design_effect():
    n = 500 / 2.02001
    expected = stats.beta.ppf(0.975, n * 0.016 + 1, n * 0.984)
    assert mated([3, 2, 1, 1, 1], published=True).upper(0.025) == pytest.approx(expected, rel=1e-5)


def test_interval_of_a_non_mated_rate():
    pairs = {(0, 1): 3, (0, 2): 1, (0, 3): 1, (4, 5): 2}
    errors = np.array([sum(x for pair, x in pairs.items() if i in pair) for i in range(30)])
    rate = Rates.from_subjects(np.full(30, 29 * 4), errors, PairSums(435 * 16, 15))
    assert rate.design_effect == pytest.approx(3.72701, abs=1e-5)
    assert interval(rate, 0.05) == pytest.approx((0.000380, 0.027930), abs=1e-6)
    assert interval(rate.for_gaps(), 0.05) == pytest.approx((0.00073779, 0.0227957), rel=1e-5)


def test_limits_for_gaps_of_a_mated_rate():
    assert G1.gap_effect == pytest.approx(3.600074, abs=1e-6)
    assert interval(G1.for_gaps(), 0.05) == pytest.approx((0.0053927, 0.0479315), abs=1e-7)
    assert interval(mated([0]).for_gaps(), 0.05) == pytest.approx((0, 0.0102347), abs=1e-7)


def test_one_trial_each_is_clopper_pearson():
    rate = Rates.from_subjects(np.ones(80, int), (np.arange(80) < 7).astype(int))
    assert interval(rate, 0.1) == pytest.approx(tuple(stats.binomtest(7, 80).proportion_ci(0.9)))


def test_successes_mirror_errors():
    flipped = Rates.from_subjects(np.full(100, 5), 5 - np.pad([3, 2, 1, 1, 1], (0, 95)))
    assert interval(flipped, 0.05) == pytest.approx((1 - 0.059090, 1 - 0.004339), abs=1e-6)
    assert interval(flipped.for_gaps(), 0.05) == pytest.approx((1 - 0.0479315, 1 - 0.0053927), abs=1e-7)


def test_one_person_in_every_trial_rules_nothing_out():
    alone = Rates.from_subjects(np.array([50]), np.array([5]))
    hub = Rates.from_subjects(np.array([30] + [1] * 30), np.array([2, 1, 1] + [0] * 28), PairSums(30, 2))
    assert interval(alone, 0.05) == interval(hub, 0.05) == (0, 1)


def test_difference_and_ratio():
    assert mover.difference(G2, G1, 0.05).each()[0] == pytest.approx((0.0243621, 0.0960034), abs=1e-7)
    assert mover.ratio(G2, G1, 0.05).each()[0] == pytest.approx((1.559295, 15.34955), rel=1e-6)


def test_a_ratio_over_no_errors_keeps_its_lower_limit():
    lower, upper = mover.ratio(G2, mated([0]), 0.05)
    assert 1 < lower < upper == np.inf


def test_p_value_is_where_the_intervals_reach_parity():
    pairs = list(combinations([G1, G2, mated([4] * 30), mated([0])], 2))
    x, y = (Rates.joined(side) for side in zip(*pairs, strict=True))
    p_values = mover.difference_p_values(x, y)
    assert np.abs(mover.difference(x, y, p_values)).min(axis=0) == pytest.approx(0, abs=1e-8)
    assert np.abs(np.subtract(mover.ratio(x, y, p_values), 1)).min(axis=0) == pytest.approx(0, abs=1e-6)


def test_a_benchmark_is_tested_by_the_own_interval():
    assert mover.p_values_against(Rates.joined([G1, G1]), [0.004339, 0.059090]) == pytest.approx(0.05, abs=1e-4)


def test_p_value_at_the_extremes():
    assert mover.difference_p_values(G1, G1) == 1
    assert mover.difference_p_values(Rates.independent(10**6, 10**7), Rates.independent(10**3, 10**7)) == 0


def test_holm_agrees_with_statsmodels():
    p_values = [0.01, 0.4, 0.012, 0.03, 0.01, 1.0]
    assert mover.holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


@pytest.mark.parametrize(
    ("measure", "limits", "verdict"),
    [
        ("ratio", (0.85, 1.2), "pass"),
        ("ratio", (0.5, 0.79), "fail"),
        ("ratio", (0.7, 1.0), "inconclusive"),
        ("ratio_to_overall", (0.5, 0.79), "pass"),
        ("difference", (-2, -1.3), "fail"),
    ],
)
def test_limits_are_two_sided_only_between_two_groups(measure, limits, verdict):
    assert Interval(*limits).against(*MEASURES[measure].allowed_range(1.25)) == verdict
