"""Changes between periods. Expected values come from plain loops over the formulas of `stats.changes`."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from evenmatch.analysis.metric import Counts
from evenmatch.stats.changes import SeriesChanges, alarm_windows, look_tails, looks
from evenmatch.stats.rates import PairSums, Rates
from tests.stats.test_standardised import people

FEW, MANY, NONE = people(100, 5, [3, 2, 1, 1, 1]), people(100, 5, [2] * 10 + [1] * 20), people(100, 5, [0])


def by_hand(errors, each, periods=1):
    """The rate of people with `each` trials, its residuals, its variance, and its limits as a function of the tail."""
    count, x = len(errors), sum(errors)
    n = count * each
    p = x / n
    residuals = [own - p * each for own in errors]
    s2, s4 = (sum(residual**power for residual in residuals) for power in (2, 4))
    d = max(1, s2 / (1 - 1 / count) / (n * p * (1 - p)))
    freedoms = count - 1, min(count - 1, max(3, s2**2 / s4))
    t0, t1 = (stats.t.ppf(0.975, freedoms) / stats.norm.ppf(0.975)) ** 2
    w = (1 + (1 + each) / 2) / 2 / math.sqrt(periods)
    low, high = n / (d * t0), n / (t0 + (max(d, (d * x + w**2) / (x + w)) - 1) * t1)

    def limits(tail):
        return [stats.beta.ppf(q, m * p + 0.5, m * (1 - p) + 0.5) for q, m in ((tail, low), (1 - tail, high))]

    return p, np.array(residuals), max(d * x * (1 - p), s2), limits


def least_change(now, before, tail):
    """Donner and Zou's lower limit of a ratio."""
    (x, x_residuals, x_variance, x_limits), (y, y_residuals, y_variance, y_limits) = now, before
    r = x_residuals @ y_residuals / math.sqrt(x_variance * y_variance)
    lx, uy = x_limits(tail)[0], y_limits(tail)[1]
    b = x * y - r * (x - lx) * (uy - y)
    return (b - math.sqrt(b**2 - lx * uy * (2 * x - lx) * (2 * y - uy))) / (uy * (2 * y - uy))


def test_the_change_between_two_periods_of_the_same_people():
    change = looks([[FEW, MANY]], baseline=1).latest[0, 1]
    few, many = by_hand(FEW.errors, 5), by_hand(MANY.errors, 5)
    expected = 0.487442, 5, least_change(many, few, 0.025), 1 / least_change(few, many, 0.025)
    assert (change.correlation, change.value, *change.limits(0.05)) == pytest.approx(expected, rel=1e-5)


def test_the_first_look_after_a_baseline_of_three():
    tail = look_tails(0.05, 1, 1)
    windows = SeriesChanges.of_rates(looks([[FEW, FEW, FEW, MANY]], baseline=3).windows, 2 * tail)
    expected = least_change(by_hand(MANY.errors, 5), by_hand(3 * FEW.errors, 15, periods=3), tail)
    assert windows.lower[0, 3].tolist() == pytest.approx([expected, 0, 0, 0])
    assert alarm_windows(windows, both_ways=False).tolist() == [[-1, -1, -1, 0]]


def test_the_tails_of_all_looks_add_up_to_alpha():
    numbers = range(1, 100_000)
    spent = look_tails(0.05, numbers, 1) @ [min(4, look.bit_length()) for look in numbers]
    assert 0.04999 < spent < 0.05


def test_a_fall_raises_no_alarm_for_a_rate_and_one_for_a_ratio():
    rates = SeriesChanges.of_rates(looks([[MANY, FEW], [MANY, MANY]], baseline=1).windows, 0.05)
    assert alarm_windows(rates, both_ways=False)[:, 1].tolist() == [-1, -1]
    assert alarm_windows(rates.of_ratios([0, 1], [1, 0]), both_ways=True)[:, 1].tolist() == [0, 0]


def test_a_ratio_has_no_limits_without_errors_and_a_rate_none_without_trials():
    rates = SeriesChanges.of_rates(looks([[MANY, NONE], [MANY, None], [MANY, MANY]], baseline=1).latest[:, 1], 0.05)
    ratio = rates.of_ratios(0, 2)
    assert (ratio.lower, ratio.upper) == (rates.lower[1], rates.upper[1]) == (0, math.inf)
    assert math.isnan(rates.value[1]) and math.isnan(ratio.value)


def test_pairs_that_return_have_the_unseen_cluster_of_all_their_trials():
    ring = Counts(np.arange(50), np.full(50, 4), np.zeros(50, int), PairSums(50 * 2**2, 0))
    at_once = replace(ring, trials=3 * ring.trials, pairs=PairSums(50 * 6**2, 0))
    before = looks([[ring] * 4], baseline=3).latest.before[0, 3]
    assert before.for_gaps().upper(0.025) == pytest.approx(Rates.of_groups([at_once]).for_gaps().upper(0.025)[0])
