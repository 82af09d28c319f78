"""The rule for suspects, against plain loops and distributions whose tails are known."""

import math

import numpy as np
import pytest

from evenmatch.stats import suspects as rule


def test_majority_scores_equal_a_plain_loop():
    rng = np.random.default_rng(0)
    units = rng.integers(40, size=200)
    scores, trials = rng.normal(size=200), np.bincount(units)
    is_kept = scores > -0.2
    expected = []
    for unit, count in enumerate(trials):
        median = sorted(scores[units == unit], reverse=True)[count // 2] if count else -math.inf
        expected.append(median if median > -0.2 else -math.inf)
    assert rule.majority_scores(scores[is_kept], units[is_kept], trials).tolist() == expected


def test_the_bound_of_an_exponential_tail_is_its_quantile():
    """The score that k of n exponential scores reach is ln(n / k)."""
    tail = rule.UpperTail(np.log(100_000 / np.arange(1000, 0, -1)), total=100_000)
    for tests in (100_000, 10_000_000):
        assert tail.bound(tests) == pytest.approx(math.log(tests / rule.INNOCENTS))


def test_many_duplicates_do_not_hide_each_other():
    rng = np.random.default_rng(1)
    scores = np.concatenate([rng.normal(size=2000), rng.normal(12, 1, 200)])
    tail = rule.innocent_tail(scores, np.arange(2200), total=2200, mate_like=9)
    assert tail.ascending.tolist() == sorted(scores[:2000])


def test_scores_that_are_only_decisions_show_no_tail():
    scores = np.repeat([0.0, 1.0], [1000, 30])
    tail = rule.innocent_tail(scores, np.arange(1030), total=1030, mate_like=1)
    assert tail is None or tail.bound(1030) > 1


def test_many_duplicates_do_not_raise_what_a_mate_scores():
    """Two standard deviations below the mates' mean is 10."""
    rng = np.random.default_rng(2)
    non_mated = np.sort(np.concatenate([rng.normal(size=240), rng.normal(12, 1, 60)]))
    assert rule.MateScores.of(rng.normal(12, 1, 600), non_mated).mate_like == pytest.approx(10, abs=0.3)


@pytest.mark.parametrize("decimals", [0, 1, 2, 9])
def test_the_innocent_tail_is_that_of_putting_units_back_among_all_the_scores(decimals):
    """The expected tail is by brute force: each round takes every score of the units within the cut."""
    generator = np.random.default_rng(decimals)
    scores = np.sort(np.append(generator.exponential(size=20_000), [25.0, 26.0])).round(decimals)
    units = generator.integers(15_000, size=len(scores))
    total, mate_like = 10**6, 0.5
    highest = np.full(15_000, -np.inf)
    np.maximum.at(highest, units, scores)
    cut, expected = max(mate_like, np.median(highest[np.isfinite(highest)])), []
    while len(expected) < np.count_nonzero(highest[units] <= cut):
        expected = scores[highest[units] <= cut]
        tail = rule.UpperTail(expected, total - len(scores) + len(expected))
        cut = max(cut, tail.bound(total)) if tail.can_be_extended else np.inf

    assert np.array_equal(rule.innocent_tail(scores, units, total, mate_like).ascending, expected)
