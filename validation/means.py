"""Mean scores, and the mean, median and 95th percentile of durations."""

import itertools
import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import ndtri

from evenmatch.analysis.durations import duration_estimates
from evenmatch.stats.means import Means, Quantiles
from validation.designs import CLUSTERING, DESIGNS, Layout
from validation.gaps import of_one, of_two
from validation.measure import Outcome, Scenario

SCORE_SIZES = [("mated", 20, 5), ("mated, uneven", 100, 10), ("all pairs", 25, 2), ("sparse pairs", 100, 2)]
DURATION_SIZES = [("mated", 25, 3), ("mated, uneven", 100, 4), ("mated", 400, 2)]
SPREADS = (0.4, 0.8)
"""The standard deviation of a duration's logarithm. At 0.8 the 95th percentile is 3.7 times the median."""
VERY_LONG_TAIL = (("mated", 25, 3), 1.2)
UNLIKE = [
    (("mated", 20, 5), None, "strong clustering"), (("sparse pairs", 25, 2), None, "strong clustering"),
    (("mated", 20, 1), 0.4, "no clustering"), (("mated", 20, 1), 1.2, "no clustering"),
    (("mated", 25, 3), 1.6, "strong clustering"), (("mated", 100, 1), 1.6, "no clustering"),
]  # fmt: skip
"""The size, spread and clustering of small groups that are compared with one ten times as large."""
STUDIES_AT_ONCE = 150


def mean_of(layout: Layout, values: np.ndarray) -> Means:
    sums = layout.by_person(np.bincount(layout.units, values))
    return Means.from_subjects(layout.loads, sums, float(values @ values), layout.pair_trials_squared)


def score_studies(
    layout: Layout, larger: Layout, shares: tuple[float, float], alpha: float, generator: np.random.Generator
) -> Iterator[Outcome]:
    """Mated scores have a long lower tail, and non-mated ones a long upper tail. `shares` are those of the layouts."""
    sign = -1 if layout.second is None else 1
    truth = 5 + sign * math.exp(0.3**2 / 2)

    def draw(each: Layout, share: float, shift: float) -> Means:
        scores = (5 + sign * np.exp(0.3 * each.scores(generator, share)) + shift for _ in range(STUDIES_AT_ONCE))
        return Means.joined([mean_of(each, values) for values in scores])

    x, equal, shifted = draw(layout, shares[0], 0), draw(larger, shares[1], 0), draw(layout, shares[0], 0.1)
    yield from of_one("Mean score", x, truth, alpha)
    yield from of_two("Mean score", "mated_score", shifted, x, (truth + 0.1, truth), alpha)
    yield from of_two("Mean score", "mated_score", x, equal, (truth, truth), alpha)


def duration_studies(
    layout: Layout, larger: Layout, shares: tuple[float, float], spread: float, alpha: float,
    generator: np.random.Generator,
) -> Iterator[Outcome]:  # fmt: skip
    """Lognormal durations, of which the third group's are half as long again."""

    def draw(each: Layout, share: float, median: float) -> tuple[Means, Quantiles, Quantiles]:
        seconds = (median * np.exp(spread * each.scores(generator, share)) for _ in range(STUDIES_AT_ONCE))
        means, medians, percentiles = zip(*(duration_estimates(values, each.units) for values in seconds), strict=True)
        return Means.joined(means), Quantiles.joined(medians), Quantiles.joined(percentiles)

    groups = draw(layout, shares[0], 10), draw(larger, shares[1], 10), draw(layout, shares[0], 15)
    truths = {
        "Mean duration": 10 * math.exp(spread**2 / 2), "Median duration": 10.0,
        "95th percentile": 10 * math.exp(spread * ndtri(0.95)),
    }  # fmt: skip
    for (name, truth), x, equal, slower in zip(truths.items(), *groups, strict=True):
        yield from of_one(name, x, truth, alpha)
        yield from of_two(name, "enrol_duration", slower, x, (1.5 * truth, truth), alpha)
        yield from of_two(name, "enrol_duration", x, equal, (truth, truth), alpha)


def _scenario(
    size: tuple[str, int, int], spread: float | None, clustering: str, alpha: float, unlike: bool
) -> Scenario:
    """The other group is half as large again or, if it is `unlike`, ten times as large and not clustered."""
    design, people, trials = size
    share = CLUSTERING[clustering]
    layouts = DESIGNS[design](people, trials), DESIGNS[design](people * 10 if unlike else people * 3 // 2, trials)
    shares = share, 0.0 if unlike else share
    labels = {
        "design": f"{design} by {trials}", "size": "up to 25 people" if people <= 25 else "100 or more people",
        "people": f"{people} against {layouts[1].people}", "clustering": clustering,
    }  # fmt: skip
    if spread is None:
        return Scenario(labels, partial(score_studies, *layouts, shares, alpha), 5, alpha, batched=True)
    labels["spread"] = f"durations of log spread {spread}"
    return Scenario(labels, partial(duration_studies, *layouts, shares, spread, alpha), 2, alpha, 6, batched=True)


def scenarios() -> Iterator[Scenario]:
    shapes = (
        [(size, None) for size in SCORE_SIZES] + list(itertools.product(DURATION_SIZES, SPREADS)) + [VERY_LONG_TAIL]
    )
    for (i, (size, spread)), (j, clustering) in itertools.product(enumerate(shapes), enumerate(CLUSTERING)):
        yield _scenario(size, spread, clustering, 0.1 if (i + j) % 4 == 3 else 0.05, unlike=False)
    for size, spread, clustering in UNLIKE:
        yield _scenario(size, spread, clustering, 0.05, unlike=True)
