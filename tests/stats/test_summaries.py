"""The summaries' formulas against the methods' test vectors, and their limits against plain loops and root searches."""

import math
from itertools import combinations, permutations

import numpy as np
import pytest
from scipy import optimize, stats

from evenmatch.catalogue.measures import MEASURES, SUMMARIES
from evenmatch.stats import mover, summaries
from evenmatch.stats.equal_rates import equal_rates_p_values
from evenmatch.stats.rates import Rates
from evenmatch.stats.summaries import GINI, MAX_OVER_GEOMEAN, MAX_OVER_MIN, summary_of


def some_rates(seed, *shape):
    rng = np.random.default_rng(seed)
    return Rates.from_subjects(np.full(80, 5), rng.binomial(5, rng.uniform(0.02, 0.4, (*shape, 1)), (*shape, 80)))


def odd_rates(groups):
    """Studies with groups of 1 to 10,000 trials, and often with no errors or nothing else."""
    rng = np.random.default_rng(groups)
    trials = rng.choice([1, 3, 20, 300, 10_000], (300, groups))
    chances = rng.choice([0, 0.001, 0.05, 0.5, 2], (300, 1)) * rng.choice([0, 0.5, 1, 1, 1], (300, groups))
    return Rates.independent(rng.binomial(trials, chances.clip(max=1)), trials)


def test_summaries():
    rates = np.array([20, 22, 16, 6]) / 22350
    assert summaries.max_over_geomean(rates) == pytest.approx(1.534588, abs=1e-6)
    assert summaries.gini(rates) == pytest.approx(0.270833, abs=1e-6)
    assert summaries.zero_replacements(300, "upper_bound") == pytest.approx(0.009936, abs=1e-6)
    assert np.isnan(summaries.gini([0, 0])) and np.isnan(summaries.max_over_geomean([0, 0], 0.1))


def test_a_stand_in_for_zero_is_never_the_largest_rate():
    rates = [[0, 0.001, 0.001], [0, 0.005, 0.001], [0, 0.04, 0.005]]
    expected = [math.nan, math.nan, 4]
    assert summaries.max_over_geomean(rates, zeros=0.005) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("key", SUMMARIES)
@pytest.mark.parametrize("groups", [2, 3, 7])
def test_an_interval_keeps_to_its_entry_and_holds_its_estimate(key, groups):
    entry, summary, rates = MEASURES[key], summary_of(key), odd_rates(groups)
    assert summary.estimate([0.1] * groups) == pytest.approx(entry.parity)
    zeros = summaries.zero_replacements(rates.trials, "rule_of_three")
    lower, upper = summary.intervals(rates, 0.05, zeros)
    estimates = summary.estimate(rates.value, zeros)
    assert ((entry.least <= lower) & (lower <= upper) & (upper <= entry.most)).all()
    assert not ((estimates < lower) | (estimates > upper)).any()


@pytest.mark.parametrize("key", SUMMARIES)
@pytest.mark.parametrize("groups", [2, 3, 7])
def test_an_interval_excludes_equal_groups_just_where_the_test_does(key, groups):
    rates = odd_rates(groups)
    lower, _ = summary_of(key).intervals(rates, 0.05)
    assert ((lower > MEASURES[key].parity) == (equal_rates_p_values(rates) < 0.05)).all()


@pytest.mark.parametrize("key", SUMMARIES)
@pytest.mark.parametrize("groups", [2, 5])
def test_many_studies_at_once_are_each_as_alone_and_in_any_order(key, groups):
    rates, alphas = some_rates(0, 2, 3, groups), np.array([0.01, 0.05, 0.2])
    together = summary_of(key).intervals(rates, alphas)
    for row, column in np.ndindex(2, 3):
        alone = summary_of(key).intervals(rates[row, column, ::-1], alphas[column])
        assert alone == pytest.approx((together.lower[row, column], together.upper[row, column]))


def test_summaries_of_two_groups_follow_their_ratio():
    errors = np.array([[3, 2, 1, 1, 1] + [0] * 95, [2] * 10 + [1] * 20 + [0] * 70])
    rates, ratio = Rates.from_subjects(np.full(100, 5), errors), np.array([1.559295, 15.34955])
    assert MAX_OVER_MIN.intervals(rates, 0.05) == pytest.approx(ratio, rel=1e-6)
    assert MAX_OVER_GEOMEAN.intervals(rates, 0.05) == pytest.approx(np.sqrt(ratio), rel=1e-6)
    assert GINI.intervals(rates, 0.05) == pytest.approx((ratio - 1) / (ratio + 1), rel=1e-6)


@pytest.mark.parametrize("groups", [3, 4, 9])
def test_the_gini_limits_are_the_roots_of_their_contrasts(groups):
    rates = some_rates(groups, groups)
    p, low, high = rates.value, rates.for_gaps().lower(0.025), rates.for_gaps().upper(0.025)
    ties_broken = p + 1e-9 * high

    def by_chance(down, up):
        total = 0
        for i, j in combinations(np.argsort(ties_broken), 2):
            error = math.hypot(up[i], down[j])
            total += 2 * error * math.exp(-(((p[j] - p[i]) / error) ** 2) / 2) / math.sqrt(math.pi)
        return total / (groups - 1)

    def root(ranked_by, sign, less):
        def limit(t):
            b = (2 * stats.rankdata(ranked_by, "ordinal") - groups - 1) / (groups - 1) - t
            return b @ p - less + sign * np.linalg.norm(b * np.where(b * sign > 0, high - p, p - low))

        return optimize.brentq(limit, 0, 1)

    errors = np.sqrt(rates.design_effect * p * (1 - p) / 400)
    lower = root(ties_broken, -1, by_chance((p - low) / 1.959964, (high - p) / 1.959964))
    upper = max(root(ranked_by, 1, by_chance(errors, errors) / 5) for ranked_by in (ties_broken, low, high))
    assert GINI.limits_of_many(rates, np.array([0.05])) == pytest.approx((lower, upper))


def test_gini_has_a_lower_limit_with_many_groups():
    rates = Rates.independent([100, 5000] * 100, 10**5)
    lower, upper = GINI.intervals(rates, 0.05)
    assert 0.4 < lower < summaries.gini(rates.value) <= upper < 0.6


def test_max_over_geomean_allows_for_the_contenders_alone():
    errors, trials = np.array([20, 25, 100, 110]), 1000
    logs = np.log((errors + 0.5) / (trials + 0.5))
    jeffreys = stats.beta(errors + 0.5, trials - errors + 0.5)

    def limit(own, others, sign):
        own_margin, margins = np.log(own) - logs, np.log(others) - logs
        return math.exp(logs[3] - logs.mean() + sign * math.hypot(3 * own_margin[3], *margins[:3]) / 4)

    expected = (
        limit(jeffreys.ppf(0.05 / 3), jeffreys.isf(0.05 / 3), -1),
        limit(jeffreys.isf(0.025), jeffreys.ppf(0.025), 1),
    )
    assert MAX_OVER_GEOMEAN.intervals(Rates.independent(errors, trials), 0.05) == pytest.approx(expected)


def test_max_over_min_has_the_largest_limits_of_all_ratios():
    rates = Rates.independent([20, 25, 100, 110], 1000)
    pairs = list(permutations(range(4), 2))
    # Two groups contend for each end, which makes four pairs for the lower limit to allow for.
    lower = max(mover.ratio(rates[x], rates[y], 0.05 / 4).lower for x, y in pairs)
    upper = max(mover.ratio(rates[x], rates[y], 0.05).upper for x, y in pairs)
    assert MAX_OVER_MIN.intervals(rates, 0.05) == pytest.approx((float(lower), float(upper)), rel=1e-12)


def test_max_over_min_keeps_its_lower_limit_over_a_rate_of_zero():
    rates = Rates.independent([0, 30, 90], 1000)
    assert np.isnan(MAX_OVER_MIN.estimate(rates.value))
    lower = float(mover.ratio(rates[2], rates[0], 0.05).lower)
    assert MAX_OVER_MIN.intervals(rates, 0.05) == pytest.approx((lower, math.inf))


def test_chance_levels_and_trial_errors_of_many_studies_ignore_undefined_draws():
    """The expected values are NumPy's own, from its functions that pass over NaN."""
    draws = np.random.default_rng(5).random((6, 40))
    draws[1, :7] = draws[2, -7:] = draws[3, ::2] = draws[4, 1:] = draws[5] = np.nan

    levels, errors = summaries.chance_level(draws), summaries.trial_sd(draws)

    assert levels[:5] == pytest.approx(np.nanpercentile(draws[:5], [50, 95], axis=1).T)
    assert errors[:4] == pytest.approx(np.nanstd(draws[:4], axis=1, ddof=1))
    assert np.isnan(levels[5]).all() and np.isnan(errors[4:]).all()
