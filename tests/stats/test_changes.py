"""Changes between periods. The vectors were worked out by a separate implementation of the formulas."""

import math

import pytest

from evenmatch.stats.changes import RatioChange, alarm_window, look_tail, looks
from tests.stats.test_standardised import people

FEW, MANY, NONE = people(100, 5, [3, 2, 1, 1, 1]), people(100, 5, [2] * 10 + [1] * 20), people(100, 5, [0])


def test_the_change_between_two_periods_of_the_same_people():
    (look,) = looks([FEW, MANY], baseline=1)
    assert (look.latest.correlation, look.latest.value, *look.latest.limits(0.05)) == pytest.approx(
        (0.487442, 5, 1.48450, 15.3147), rel=1e-5
    )


def test_the_first_look_after_a_baseline_of_three():
    *baseline, look = looks([FEW, FEW, FEW, MANY], baseline=3)
    tail = look_tail(0.05, 1, 1)
    assert [each.windows for each in baseline] == [{}, {}]
    assert look.windows[1].limits(2 * tail).lower == pytest.approx(1.08779, abs=1e-5)
    assert alarm_window(look.windows, tail) == 1


def test_the_tails_of_all_looks_add_up_to_alpha():
    spent = sum(look_tail(0.05, look, 1) * min(4, look.bit_length()) for look in range(1, 100_000))
    assert 0.04999 < spent < 0.05


def test_a_fall_raises_no_alarm_for_a_rate_and_one_for_a_ratio():
    falling, steady = (list(looks([MANY, later], baseline=1))[-1].windows[1] for later in (FEW, MANY))
    assert alarm_window({1: falling}, 0.025) is None
    assert (
        alarm_window({1: RatioChange(falling, steady)}, 0.025)
        == alarm_window({1: RatioChange(steady, falling)}, 0.025)
        == 1
    )


def test_a_ratio_has_no_limits_without_errors_and_a_rate_none_without_trials():
    to_none, absent, steady = (next(looks([MANY, later], baseline=1)).latest for later in (NONE, None, MANY))
    assert RatioChange(to_none, steady).limits(0.05) == absent.limits(0.05) == (0, math.inf)
    assert math.isnan(absent.value)
