"""Distances against SciPy on the raw scores, and their intervals against the definition, worked out draw by draw."""

from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from scipy import optimize, stats

from evenmatch.stats.distance_intervals import DRAWS, EMD, KS, SampledCdf, distance_intervals
from evenmatch.stats.distributions import CdfGap, Histogram, earth_movers, kolmogorov_smirnov

BINS = 12


def _histogram(scores, edges):
    bins, positions, counts = np.unique(
        np.searchsorted(edges, scores, side="right") - 1, return_inverse=True, return_counts=True
    )
    return Histogram(edges, bins, counts, np.bincount(positions, scores - edges[bins][positions]))


@pytest.mark.parametrize("edge_count", [4, 40, 4000])
@pytest.mark.parametrize("digits", [0, 9])
def test_the_true_distance_lies_within_what_the_bins_may_hide(edge_count, digits):
    rng = np.random.default_rng(edge_count)
    edges = np.linspace(-8, 8, edge_count + 1)
    for _ in range(20):
        x, y = (rng.normal(rng.random(), size=rng.integers(2, 60)).round(digits) for _ in range(2))
        gap = CdfGap(_histogram(x, edges), _histogram(y, edges))
        emd, ks = earth_movers(gap), kolmogorov_smirnov(gap)
        assert -1e-12 < stats.wasserstein_distance(x, y) - emd.value < emd.binning_error.sum() + 1e-12
        assert stats.ks_2samp(x, y, method="asymp").statistic > ks.value - 1e-12
        assert stats.ks_2samp(x, y, method="asymp").statistic < ks.value + ks.binning_error.max() + 1e-12


def test_the_bound_on_what_one_bin_hides_is_never_passed_and_is_reached():
    # Every way to put two and three scores, or two and two, at four places in a bin. SciPy has the true distances.
    edges, places, shares_of_bound = np.array([0.0, 1.0]), (0, 0.25, 0.5, 1 - 1e-9), []
    for size in 2, 3:
        for x, y in product(combinations_with_replacement(places, 2), combinations_with_replacement(places, size)):
            emd = earth_movers(CdfGap(_histogram(np.array(x), edges), _histogram(np.array(y), edges)))
            hidden = stats.wasserstein_distance(x, y) - emd.value
            shares_of_bound.append(hidden / max(emd.binning_error.sum(), 1e-12))
    assert max(shares_of_bound) == pytest.approx(1)


def _by_definition(first, second, centres, column, value, alpha, seed):
    """Return the limits, the p-value and the chance levels of one distance, in double precision."""
    normals = np.random.default_rng(seed).standard_normal((64, 2, DRAWS), np.float32).astype(float)
    draws = [normals[: len(cdf.residuals), side].T @ cdf.residuals for side, cdf in enumerate((first, second))]
    u, v = (np.square(own_draws).sum() for own_draws in draws)
    freedom = (u + v) ** 2 / (u**2 / first.freedom + v**2 / second.freedom)

    def size(gap):
        return np.abs(gap).max(axis=-1) if column == KS else np.abs(gap)[..., :-1] @ np.diff(centres)

    sizes = size(draws[0] - draws[1])

    def chance(distance):
        return stats.chi2.cdf(freedom * (sizes / distance) ** 2, freedom).mean()

    margin = optimize.brentq(lambda distance: chance(distance) - alpha, sizes.min(), 1e3 * sizes.max(), xtol=1e-300)
    coarse = min(value, size(first.curve - second.curve))
    upper = min(value + margin, 1 if column == KS else np.inf)
    return max(0, coarse - margin), upper, chance(coarse), *np.percentile(sizes, [50, 95])


@pytest.mark.parametrize("alpha", [0.001, 0.05, 0.2])
@pytest.mark.parametrize(("folds", "unit"), [(2, 1.0), (5, 1e60), (64, 1e-60), (None, 1.0)])
def test_intervals_and_p_values_are_those_of_the_definition(alpha, folds, unit):
    rng = np.random.default_rng(1)
    centres = unit * np.sort(rng.normal(size=BINS))
    cdfs = {}
    for label in "abc":
        counts = rng.poisson(rng.uniform(4, 8, BINS), (folds or 10, BINS))
        cdfs[label] = SampledCdf.from_folds(counts, 100) if folds else SampledCdf.independent(counts.sum(axis=0))
    pairs = [("a", "b"), ("c", "a"), ("b", "c")]
    values = rng.uniform(0.02, 0.2, (3, 2)) * [unit, 1]
    found = np.array(distance_intervals(cdfs, pairs, values, centres, alpha, seed=7))
    for row, pair in enumerate(pairs):
        for column, scale in ((EMD, unit), (KS, 1)):
            first, second = (cdfs[label] for label in sorted(pair))
            expected = _by_definition(first, second, centres, column, values[row, column], alpha, seed=7)
            assert found[:, row, column] == pytest.approx(expected, rel=1e-5, abs=1e-7 * min(scale, 1))


def test_a_pair_has_the_same_interval_among_many_others():
    rng = np.random.default_rng(2)
    cdfs = {f"g{number}": SampledCdf.from_folds(rng.poisson(3, (3 + number, BINS)), 100) for number in range(40)}
    pairs = [(label, "g0") for label in cdfs if label != "g0"]
    values, centres = np.full((len(pairs), 2), 0.1), np.arange(BINS, dtype=float)
    together = np.array(distance_intervals(cdfs, pairs, values, centres, 0.05, seed=0))
    two_groups = {label: cdfs[label] for label in pairs[35]}
    alone = np.array(distance_intervals(two_groups, [pairs[35]], values[:1], centres, 0.05, seed=0))
    assert together[:, 35] == pytest.approx(alone[:, 0], rel=1e-9)


def test_without_sampling_error_there_is_no_margin():
    cdfs = {label: SampledCdf.from_folds(np.array([counts] * 4), 3) for label, counts in (("a", [2, 0]), ("b", [0, 2]))}
    values = np.array([[3.0, 1.0], [0.0, 0.0]])
    found = distance_intervals(cdfs, [("a", "b"), ("a", "a")], values, np.array([0.0, 3.0]), 0.05, seed=0)
    assert found.lower.tolist() == found.upper.tolist() == values.tolist()
    assert found.p_value.tolist() == [[0, 0], [1, 1]]
