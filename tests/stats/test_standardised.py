"""Standardised rates. The vectors were worked out by a separate implementation of the formulas."""

import math
from dataclasses import replace

import numpy as np
import pytest

from evenmatch.analysis.metric import Counts
from evenmatch.stats.estimate import Interval, intervals
from evenmatch.stats.rates import PairSums, Rates
from evenmatch.stats.standardised import has_enough_people, overlap_weights, remainder, standardised_rates


def people(count, trials, errors, first=0):
    return Counts(first + np.arange(count), np.full(count, trials), np.pad(errors, (0, count - len(errors))))


def standardised_rate(strata, weights, **options):
    return standardised_rates([strata], weights, **options)[0]


def interval(rate, alpha):
    return intervals(rate, alpha).each()[0]


@pytest.mark.parametrize("lump", [1, 4])
def test_one_stratum_gives_the_crude_limits_for_gaps(lump):
    groups = [replace(people(100, 5, errors), lump=lump) for errors in ([3, 2, 1, 1, 1], [2] * 10 + [1] * 20, [0])]
    adjusted = standardised_rates([[counts] for counts in groups], [1]).for_gaps()
    assert np.array(intervals(adjusted, 0.05)) == pytest.approx(
        np.array(intervals(Rates.of_groups(groups).for_gaps(), 0.05))
    )


def test_strata_of_people():
    strata = [people(80, 5, [3, 2, 1, 1, 1]), people(20, 5, [2] * 10, first=80)]
    rate = standardised_rate(strata, [0.5, 0.5])
    assert (rate.value, rate.design_effect, rate.near_effect, rate.far_effect, *interval(rate, 0.05)) == pytest.approx(
        (0.11, 2.81086, 3.053886, 3.284422, 0.066521, 0.170813), abs=5e-6
    )
    assert standardised_rate(strata, [0.5, 0.5], target_mix=True).upper(0.025) == pytest.approx(0.175817, abs=1e-6)


@pytest.mark.parametrize("target_mix", [False, True])
def test_strata_of_trials(target_mix):
    strata = [people(100, 4, [3, 2, 1, 1, 1]), people(100, 1, [1] * 10)]
    rate = standardised_rate(strata, [0.5, 0.5], target_mix=target_mix)
    assert (rate.value, rate.design_effect, *interval(rate, 0.05)) == pytest.approx(
        (0.06, 3.035676, 0.028684, 0.114288), abs=1e-6
    )


def test_one_stratum_of_pairs_gives_the_crude_interval():
    errors = np.pad([5, 3, 1, 1, 2, 2], (0, 24))
    counts = Counts(np.arange(30), np.full(30, 116), errors, PairSums(435 * 16, 15))
    assert interval(standardised_rate([counts], [1]), 0.05) == pytest.approx((0.000380, 0.027930), abs=1e-6)


def test_one_stratum_of_pairs_with_few_references_gives_the_crude_interval():
    trials, errors = np.repeat([50, 6], [6, 50]), np.pad([3, 1, 0, 0, 0, 0, 2, 1, 1], (0, 47))
    counts = Counts(np.arange(56), trials, errors, PairSums(300, 4))
    assert interval(standardised_rate([counts], [1]), 0.05) == pytest.approx(interval(Rates.of_groups([counts]), 0.05))


def test_trials_that_name_nobody_count_as_people_with_one_trial_each():
    nameless = [Counts(np.array([0]), np.array([n]), np.array([x]), independent=True) for n, x in ((90, 4), (30, 9))]
    named = [people(90, 1, [1] * 4), people(30, 1, [1] * 9, first=90)]
    first, second = (interval(standardised_rate(strata, [0.4, 0.6]), 0.05) for strata in (nameless, named))
    assert first == pytest.approx(second)


@pytest.mark.parametrize("errors", [0, 3])
def test_no_errors_and_only_errors_keep_their_limits_in_range(errors):
    strata = [people(count, 3, [errors] * count, first=100 * count) for count in (7, 11, 13)]
    rate = standardised_rate(strata, overlap_weights([[21, 33, 39], [5, 50, 17]]))
    lower, upper = interval(rate, 0.05)
    assert rate.value == errors / 3 and 0 <= lower < upper <= 1 and upper - lower < 0.5


def test_a_stratum_needs_five_people_and_nobody_in_every_pair():
    hub = Counts(np.arange(6), np.array([5, 1, 1, 1, 1, 1]), np.zeros(6, int), PairSums(5, 0))
    assert [has_enough_people(counts) for counts in (people(4, 9, [1]), people(5, 1, [1]), hub)] == [False, True, False]


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ((0.5, 0.9), "reversed"), ((1.1, 5), "still_there"), ((1.1, 3.9), "smaller"),
        ((0.8, 1.9), "mostly_accounted_for"), ((0.8, 2.1), "cannot_tell"),
    ],
)  # fmt: skip
def test_what_is_left_of_a_fourfold_gap_either_way_up(limits, expected):
    assert remainder(4, Interval(*limits)) == remainder(0.25, Interval(1 / limits[1], 1 / limits[0])) == expected


def test_a_gap_over_no_errors_is_never_called_accounted_for():
    assert remainder(math.inf, Interval(0.5, 30)) == remainder(0, Interval(0, 2)) == "cannot_tell"
