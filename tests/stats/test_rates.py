"""Arrays of rates, against a plain loop over the formulas and against exact or simulated coverage."""

import numpy as np
import pytest
from scipy import stats

from evenmatch.analysis.metric import Counts
from evenmatch.stats import mover
from evenmatch.stats.estimate import intervals
from evenmatch.stats.rates import PairSums, Rates
from tests.analysis.helpers import interval
from validation.designs import few_references


def _study(rng, paired):
    """The counts of a study, from no errors to nothing but errors, and the same trials as (people, error)."""
    people, most, p = rng.choice([1, 2, 3, 8, 15]), rng.choice([1, 2, 5]), rng.choice([0, 0.02, 0.3, 0.8, 1])
    shape = (people, people) if paired else (people,)
    trials = rng.integers(0, most + 1, shape)
    if paired:
        trials = np.triu(trials, 1)
        trials[rng.choice([2, people]) :] = 0  # In half of the studies, two people are in all the pairs.
    errors = rng.binomial(trials, p)
    outcomes = []
    for unit in np.ndindex(shape):
        outcomes += [(unit, trial < errors[unit]) for trial in range(trials[unit])]
    if not paired:
        return Counts(np.arange(people), trials, errors), outcomes
    sums = PairSums(float(np.square(trials).sum()), float(np.square(errors).sum()))
    return Counts(np.arange(people), (trials + trials.T).sum(axis=0), (errors + errors.T).sum(axis=0), sums), outcomes


@pytest.mark.parametrize("paired", [False, True])
def test_many_rates_equal_a_plain_loop(paired):
    rng = np.random.default_rng(1)
    groups, outcomes = zip(*(_study(rng, paired) for _ in range(200)), strict=True)
    many = Rates.of_groups(groups)
    for for_gaps, estimates in ((False, many), (True, many.for_gaps())):
        expected = [interval(each, for_gaps) if each else (0, 1) for each in outcomes]
        np.testing.assert_allclose(intervals(estimates, 0.05).each(), expected, atol=1e-10)
    assert 0 < many.degenerate.sum() < 150


@pytest.mark.parametrize("published", [False, True])
@pytest.mark.parametrize("paired", [False, True])
def test_many_rates_equal_each_alone(paired, published):
    rng = np.random.default_rng(2)
    groups = [_study(rng, paired)[0] for _ in range(100)]
    many = Rates.of_groups(groups, published)
    alone = Rates.joined([Rates.from_subjects(g.trials, g.errors, g.pairs, published=published) for g in groups])
    np.testing.assert_allclose(intervals(many, 0.05), intervals(alone, 0.05), atol=1e-12)
    assert many.freedom == pytest.approx(alone.freedom)
    assert many.degenerate.tolist() == alone.degenerate.tolist()


def test_a_known_lump_of_errors_is_covered_when_the_sample_has_none():
    """Of 100 people, 2% fail all 20 trials and the rest fail 2% of them. One sample in eight has no such person."""
    generator = np.random.default_rng(0)
    trials, truth = np.full(100, 20), 0.02 + 0.98 * 0.02
    errors = np.where(generator.random((2000, 100)) < 0.02, 20, generator.binomial(20, 0.02, (2000, 100)))
    covered = {}
    for lump in (1, 20):
        lower, upper = intervals(Rates.from_subjects(trials, errors, lump=lump), 0.05)
        covered[lump] = np.mean((lower <= truth) & (truth <= upper))
    assert covered[1] < 0.935 < covered[20]


@pytest.mark.parametrize(("small", "large"), [(20, 800), (100, 100)])
def test_independent_trials_raise_few_false_alarms_at_any_rate(small, large):
    """The chances are exact, from the binomial distribution. Plain Jeffreys' limits would reach 8.0% and 6.6%."""
    few, many = np.arange(small + 1), np.arange(large + 1)
    lower, upper = mover.difference(Rates.independent(few[:, None], small), Rates.independent(many, large), 0.05)
    alarms = (lower > 0) | (upper < 0)
    for rate in np.linspace(0.01, 0.99, 99):
        assert stats.binom.pmf(few, small, rate) @ alarms @ stats.binom.pmf(many, large, rate) < 0.065


def test_a_few_shared_references_are_covered():
    generator, layout = np.random.default_rng(0), few_references(205, 4, references=5)
    rates = Rates.of_groups([layout.draw(generator, rate=0.02, share=0.5) for _ in range(1500)])
    lower, upper = intervals(rates, 0.05)
    assert np.mean((lower <= 0.02) & (upper >= 0.02)) > 0.945
