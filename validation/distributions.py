"""Earth Mover's Distance and Kolmogorov-Smirnov, from histograms and folds as the tally keeps them."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import ndtr

from evenmatch._arrays import Floats
from evenmatch.stats.distance_intervals import EMD, KS, SampledCdf, distance_intervals
from evenmatch.stats.distributions import CdfGap, Histogram, earth_movers, kolmogorov_smirnov, trial_ks_p_values
from evenmatch.stats.rates import RateDesigns
from evenmatch.tally.edges import quantile_edges
from evenmatch.tally.kernel import FOLDS
from validation.designs import CLUSTERING, DESIGNS, Layout
from validation.measure import TRIAL_LEVEL, Outcome, Scenario, alarms, covers

SIZES = [("mated", 20, 10), ("mated, uneven", 200, 8), ("all pairs", 30, 2), ("sparse pairs", 150, 2)]
SHIFT, STRETCH = 0.4, 1.5


def true_distances(shift: float, stretch: float) -> tuple[float, float]:
    """EMD and KS between a standard normal and a shifted, stretched one."""
    grid = np.linspace(-12, 12, 48001)
    gap = np.abs(ndtr(grid) - ndtr((grid - shift) / stretch))
    return float(np.trapezoid(gap, grid)), float(gap.max())


def summarise(
    layout: Layout, scores: Floats, fine: Floats, coarse: Floats, generator: np.random.Generator
) -> tuple[Histogram, SampledCdf]:
    bins = np.searchsorted(fine[1:-1], scores, side="right")
    counts, excess = (np.bincount(bins, weights, len(fine) - 1) for weights in (None, scores - fine[bins]))
    cells, width = np.searchsorted(coarse, scores, side="right"), len(coarse) + 1
    # Folds are dealt without regard to groups, so those of one group among many are as uneven as chance makes them.
    fold = generator.integers(FOLDS, size=layout.people)
    sides = [side for side in (layout.first, layout.second) if side is not None]
    keys = np.concatenate([fold[side[layout.units]] * width + cells for side in sides])
    folds = np.bincount(keys, minlength=FOLDS * width).reshape(FOLDS, width)
    freedom = float(RateDesigns.of(layout.loads, None).freedom)
    cdf = SampledCdf.from_folds(folds, freedom, pairs=len(sides) == 2)
    filled = np.flatnonzero(counts)
    return Histogram(fine, filled, counts[filled], excess[filled].astype(float)), cdf


def study(
    layout: Layout, share: float, change: tuple[float, float], truths: tuple[float, float], alpha: float,
    generator: np.random.Generator,
) -> Iterator[Outcome]:  # fmt: skip
    """A group, its equal, and one whose scores are shifted or stretched."""
    scores = [layout.scores(generator, share) for _ in range(3)]
    scores[2] = change[0] + change[1] * scores[2]
    ordered = np.sort(np.concatenate(scores))
    fine, coarse = np.append(quantile_edges(ordered, 2048), ordered[-1] + 1), quantile_edges(ordered, 64)
    cells = np.searchsorted(coarse, ordered, side="right")
    sizes = np.bincount(cells)
    centres = np.where(sizes > 0, np.bincount(cells, ordered) / np.maximum(sizes, 1), ordered[0])
    histograms, cdfs = {}, {}
    for label, own_scores in zip(("x", "equal", "changed"), scores, strict=True):
        histograms[label], cdfs[label] = summarise(layout, own_scores, fine, coarse, generator)
    pairs = [("x", "changed"), ("x", "equal")]
    gaps = [CdfGap(histograms[first], histograms[second]) for first, second in pairs]
    values = np.array([[earth_movers(gap).value, kolmogorov_smirnov(gap).value] for gap in gaps])
    found = distance_intervals(cdfs, pairs, values, centres, alpha, seed=int(generator.integers(1 << 62)))
    for name, column in (("EMD", EMD), ("KS", KS)):
        lower, upper = found.lower[:, column].tolist(), found.upper[:, column].tolist()
        yield covers(name, truths[column], float(values[0, column]), (lower[0], upper[0]))
        yield covers(f"{name} of equal groups", 0, None, (lower[1], upper[1]))
        yield alarms(name, bool(found.p_value[1, column] < alpha))
    trial_p_value = float(trial_ks_p_values(values[1, KS], layout.total, layout.total))
    yield alarms("KS", trial_p_value < alpha, TRIAL_LEVEL)


def scenarios() -> Iterator[Scenario]:
    for (i, (design, people, trials)), (j, (clustering, share)) in itertools.product(
        enumerate(SIZES), enumerate(CLUSTERING.items())
    ):
        change, alpha = ((SHIFT, 1.0), (0.0, STRETCH))[(i + j) % 2], 0.1 if (i + j) % 4 == 3 else 0.05
        labels = {
            "design": f"{design}, {people} people by {trials}", "clustering": clustering,
            "size": "up to 30 people" if people <= 30 else "150 or more people",
            "truth": "shifted" if change[0] else "stretched",
        }  # fmt: skip
        run = partial(study, DESIGNS[design](people, trials), share, change, true_distances(*change), alpha)
        yield Scenario(labels, run, 200, alpha, rounds=5)
