"""Mean scores, and the mean, median and 95th percentile of durations."""

import itertools
import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import ndtri

from evenmatch.analysis.durations import duration_estimates, long_tail_caution
from evenmatch.stats.means import Mean
from validation.designs import CLUSTERING, DESIGNS, Layout
from validation.gaps import of_one, of_two
from validation.measure import Outcome, Scenario

SCORE_SIZES = [("mated", 20, 5), ("mated, uneven", 100, 10), ("all pairs", 25, 2), ("sparse pairs", 100, 2)]
DURATION_SIZES = [("mated", 25, 3), ("mated, uneven", 100, 4), ("mated", 400, 2)]
SPREADS = (0.4, 0.8)
"""The standard deviation of a duration's logarithm. At 0.8 the 95th percentile is 3.7 times the median."""
VERY_LONG_TAIL = (("mated", 25, 3), 1.2)


def mean_of(layout: Layout, values: np.ndarray) -> Mean:
    sums = layout.by_person(np.bincount(layout.units, values))
    return Mean.from_subjects(layout.loads, sums, float(values @ values), layout.pair_trials_squared)


def score_study(
    layout: Layout, larger: Layout, share: float, alpha: float, generator: np.random.Generator
) -> Iterator[Outcome]:
    """Mated scores have a long lower tail, and non-mated ones a long upper tail."""
    sign = -1 if layout.second is None else 1
    truth = 5 + sign * math.exp(0.3**2 / 2)
    x, equal, shifted = (
        mean_of(each, 5 + sign * np.exp(0.3 * each.scores(generator, share)) + shift)
        for each, shift in ((layout, 0), (larger, 0), (layout, 0.1))
    )
    yield from of_one("Mean score", "mated_score", x, truth, alpha)
    yield from of_two("Mean score", "mated_score", shifted, x, (truth + 0.1, truth), alpha)
    yield from of_two("Mean score", "mated_score", x, equal, (truth, truth), alpha)


def duration_study(
    layout: Layout, larger: Layout, spread: float, share: float, alpha: float, generator: np.random.Generator
) -> Iterator[Outcome]:
    """Lognormal durations, of which the third group's are half as long again."""
    groups = [
        duration_estimates(median * np.exp(spread * each.scores(generator, share)), each.units)
        for each, median in ((layout, 10), (larger, 10), (layout, 15))
    ]
    truths = {
        "Mean duration": 10 * math.exp(spread**2 / 2), "Median duration": 10.0,
        "95th percentile": 10 * math.exp(spread * ndtri(0.95)),
    }  # fmt: skip
    for (name, truth), x, equal, slower in zip(truths.items(), *groups, strict=True):
        warned = isinstance(x, Mean) and long_tail_caution(x) is not None
        yield from of_one(name, "enrol_duration", x, truth, alpha, warned)
        yield from of_two(name, "enrol_duration", slower, x, (1.5 * truth, truth), alpha, warned)
        yield from of_two(name, "enrol_duration", x, equal, (truth, truth), alpha, warned)


def scenarios() -> Iterator[Scenario]:
    shapes = (
        [(size, None) for size in SCORE_SIZES] + list(itertools.product(DURATION_SIZES, SPREADS)) + [VERY_LONG_TAIL]
    )
    for i, ((design, people, trials), spread) in enumerate(shapes):
        layouts = DESIGNS[design](people, trials), DESIGNS[design](people * 3 // 2, trials)
        for j, (clustering, share) in enumerate(CLUSTERING.items()):
            alpha = 0.1 if (i + j) % 4 == 3 else 0.05
            labels = {
                "design": f"{design} by {trials}", "size": "up to 25 people" if people <= 25 else "100 or more people",
                "people": f"{people} a group", "clustering": clustering,
            }  # fmt: skip
            if spread is None:
                yield Scenario(labels, partial(score_study, *layouts, share, alpha), 800, alpha)
            else:
                labels["spread"] = f"durations of log spread {spread}"
                yield Scenario(labels, partial(duration_study, *layouts, spread, share, alpha), 300, alpha, rounds=6)
