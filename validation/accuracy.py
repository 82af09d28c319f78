"""Threshold-free accuracy, from histograms and folds as the tally keeps them."""

import itertools
import math
from collections.abc import Iterator
from functools import cache, partial

import numpy as np
from scipy.special import ndtr, ndtri

from evenmatch._arrays import Floats, Ints
from evenmatch.stats.accuracy import TradeOff
from evenmatch.stats.error_curves import Clustering, ErrorCurves, FoldedScores
from evenmatch.stats.rates import PairSums, RateDesigns
from evenmatch.tally.kernel import FOLDS
from validation.designs import CLUSTERING, Layout, all_pairs, mated, sparse, uneven
from validation.measure import Outcome, Scenario, covers

SIZES = {"50 people": (mated(50, 20), all_pairs(50, 2)), "400 people": (uneven(400, 8), sparse(400, 2, 20))}
EERS = (0.01, 0.08)
PRIOR, TARGET_FMR = 0.05, 0.01
_FINE_BINS, _BINS_TO_A_COARSE_ONE = 2048, 16


@cache
def truths(distance: float) -> dict[str, float]:
    """For unit normal scores whose means are this far apart."""
    grid = np.linspace(-10, 10, 20001)
    costs = ndtr(grid - distance) + (1 - PRIOR) / PRIOR * ndtr(-grid)
    losses = np.logaddexp(0, -distance * (grid + distance / 2)) * np.exp(-(grid**2) / 2) / math.sqrt(2 * math.pi)
    return {
        "EER": float(ndtr(-distance / 2)),
        "FNMR at 1% FMR": float(ndtr(-ndtri(TARGET_FMR) - distance)),
        "minDCF": float(costs.min()),
        "AUC": float(ndtr(distance / math.sqrt(2))),
        "Cllr": float(np.trapezoid(losses, grid)) / math.log(2),
    }


def binned(layout: Layout, scores: Floats, edges: Floats, fold: Ints) -> FoldedScores:
    bins = np.searchsorted(edges, scores, side="right")
    counts, sums = (np.bincount(bins, weights, _FINE_BINS) for weights in (None, scores))
    width = _FINE_BINS // _BINS_TO_A_COARSE_ONE
    sides = [side for side in (layout.first, layout.second) if side is not None]
    keys = np.concatenate([fold[side[layout.units]] * width + bins // _BINS_TO_A_COARSE_ONE for side in sides])
    return FoldedScores(
        edges, counts, sums / np.maximum(counts, 1), np.arange(0, _FINE_BINS, _BINS_TO_A_COARSE_ONE),
        np.bincount(keys, minlength=FOLDS * width).reshape(FOLDS, width),
    )  # fmt: skip


def clustering_of(layout: Layout) -> Clustering:
    shared = layout.pair_trials_squared
    designs = RateDesigns.of(layout.loads[None], PairSums(shared, None) if shared else None)
    return Clustering(designs, np.array([shared or 0.0]))


def study(
    layouts: tuple[Layout, Layout], distance: float, share: float, generator: np.random.Generator
) -> Iterator[Outcome]:
    """The scores are log-likelihood ratios."""
    edges = distance * np.linspace(-1, 1, _FINE_BINS - 1) * (4 + distance / 2)
    # Folds are dealt without regard to groups, so those of one group among many are as uneven as chance makes them.
    fold = generator.integers(FOLDS, size=layouts[0].people)
    genuine, impostor = (
        binned(layout, distance * (layout.scores(generator, share) + side * distance / 2), edges, fold)
        for layout, side in zip(layouts, (1, -1), strict=True)
    )
    [curve] = TradeOff.of_groups(
        [ErrorCurves(genuine, impostor)], clustering_of(layouts[0]), clustering_of(layouts[1]), 0.05
    )
    figures = (curve.eer(), curve.fnmr_at(TARGET_FMR), curve.min_dcf(PRIOR), curve.auc(), curve.cllr())
    for (name, truth), (estimate, *limits) in zip(truths(distance).items(), figures, strict=True):
        yield covers(name, truth, estimate, [None if math.isnan(limit) else limit for limit in limits])


def scenarios() -> Iterator[Scenario]:
    for (size, layouts), (clustering, share), eer in itertools.product(SIZES.items(), CLUSTERING.items(), EERS):
        labels = {"size": size, "clustering": clustering, "truth": f"EER {eer:.0%}"}
        yield Scenario(labels, partial(study, layouts, -2 * float(ndtri(eer)), share), 800, rounds=3)
