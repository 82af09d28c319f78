"""Arrays of rates, against the single rate whose published vectors are in test_vectors.py."""

import numpy as np
import pytest

from evenmatch.stats.rates import PairSums, RateDesigns, Rates
from evenmatch.stats.scalar_rates import Rate


def _study(rng, paired):
    """Each subject's trials and errors, from none at all to nothing but errors."""
    people, most, p = rng.choice([1, 2, 3, 8, 40]), rng.choice([1, 2, 9]), rng.choice([0, 0.02, 0.3, 0.8, 1])
    if not paired:
        trials = rng.integers(0, most + 1, people)
        return trials, rng.binomial(trials, p), None
    trials = np.triu(rng.integers(0, most + 1, (people, people)), 1)
    errors = rng.binomial(trials, p)
    sums = PairSums(float(np.square(trials).sum()), float(np.square(errors).sum()))
    return (trials + trials.T).sum(axis=0), (errors + errors.T).sum(axis=0), sums


@pytest.mark.parametrize("published", [False, True])
@pytest.mark.parametrize("paired", [False, True])
def test_many_rates_equal_each_alone(paired, published):
    rng = np.random.default_rng(1)
    studies = [_study(rng, paired) for _ in range(300)]
    alone = [Rate.from_subjects(*study, published=published) for study in studies]
    counts = [trials for trials, _, _ in studies]
    residuals = [
        errors - np.nan_to_num(rate.value) * trials for (trials, errors, _), rate in zip(studies, alone, strict=True)
    ]
    q, sxx = ([getattr(pairs, name, 0.0) for _, _, pairs in studies] for name in ("trials_squared", "errors_squared"))
    designs = RateDesigns.from_sums(
        [rate.trials for rate in alone], second=[(m**2).sum() for m in counts], fourth=[(m**4).sum() for m in counts],
        most=[m.max() for m in counts], pair_trials_squared=q if paired else None,
    )  # fmt: skip
    many = Rates.from_sums(
        designs, [rate.errors for rate in alone], second=[(r**2).sum() for r in residuals],
        fourth=[(r**4).sum() for r in residuals], pair_trials_squared=q, pair_errors_squared=sxx, published=published,
    )  # fmt: skip
    assert many.lower(0.025) == pytest.approx([rate.lower(0.025) for rate in alone], abs=1e-12)
    assert many.upper(0.025) == pytest.approx([rate.upper(0.025) for rate in alone], abs=1e-12)
    assert many.freedom == pytest.approx([rate.freedom for rate in alone])
    assert many.degenerate.tolist() == [rate.degenerate for rate in alone]
    assert 0 < many.degenerate.sum() < 200


def test_a_known_lump_of_errors_is_covered_when_the_sample_has_none():
    """Of 100 people, 2% fail all 20 trials and the rest fail 2% of them. One sample in eight has no such person."""
    generator = np.random.default_rng(0)
    trials, truth = np.full(100, 20), 0.02 + 0.98 * 0.02
    covered = {1: 0, 20: 0}
    for _ in range(400):
        errors = np.where(generator.random(100) < 0.02, 20, generator.binomial(trials, 0.02))
        for lump in covered:
            rate = Rate.from_subjects(trials, errors, lump=lump)
            covered[lump] += rate.lower(0.025) <= truth <= rate.upper(0.025)
    assert covered[1] / 400 < 0.935 < covered[20] / 400
