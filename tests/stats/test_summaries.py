"""Every summary against its catalogue entry, and max over min against a loop over the pairs."""

import math
from itertools import permutations

import numpy as np
import pytest

from evenmatch.catalogue.measures import MEASURES, SUMMARIES
from evenmatch.stats import scalar_mover as mover
from evenmatch.stats.scalar_rates import Rate
from evenmatch.stats.summaries import MAX_OVER_MIN, summary_of


def some_rates(seed, groups):
    rng = np.random.default_rng(seed)
    return [Rate.from_subjects(np.full(80, 5), rng.binomial(5, rng.uniform(0.02, 0.4), 80)) for _ in range(groups)]


@pytest.mark.parametrize("key", SUMMARIES)
@pytest.mark.parametrize("groups", [2, 3, 7])
def test_a_summary_keeps_to_its_entry(key, groups):
    entry, summary, rates = MEASURES[key], summary_of(key), some_rates(groups, groups)
    assert summary.estimate([0.1] * groups) == pytest.approx(entry.parity)
    lower, upper = summary.limits(rates, 0.05)
    assert entry.least <= lower <= summary.estimate([rate.value for rate in rates]) <= upper <= entry.most


@pytest.mark.parametrize("groups", [2, 3, 6])
def test_max_over_min_has_the_largest_limits_of_all_ratios_at_a_bonferroni_level(groups):
    rates = some_rates(1, groups)
    ratios = [mover.ratio(x, y, 0.05 / math.comb(groups, 2)) for x, y in permutations(rates, 2)]
    expected = max(1, *(ratio.lower for ratio in ratios)), max(ratio.upper for ratio in ratios)
    assert MAX_OVER_MIN.limits(rates, 0.05) == pytest.approx(expected, rel=1e-12)


def test_max_over_min_keeps_its_lower_limit_over_a_rate_of_zero():
    rates = [Rate.independent(errors, 1000) for errors in (0, 30, 60)]
    lower, upper = MAX_OVER_MIN.limits(rates, 0.05)
    assert np.isnan(MAX_OVER_MIN.estimate([0, 0.03, 0.06]))
    assert (lower, upper) == (pytest.approx(mover.ratio(rates[2], rates[0], 0.05 / 3).lower), math.inf)
