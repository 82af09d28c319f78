"""Rates, their differences and ratios, and the ratio to overall."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from evenmatch.analysis.rates import rate_columns
from evenmatch.stats import scalar_mover as mover
from evenmatch.stats.estimate import interval
from validation.designs import CLUSTERING, DESIGNS, Layout, plan_at, pooled
from validation.gaps import of_one, of_two
from validation.measure import PUBLISHED, Outcome, Scenario, covers

SIZES = [
    ("mated", 300, 1), ("mated", 30, 30), ("mated", 300, 5), ("mated, uneven", 100, 20),
    ("all pairs", 30, 4), ("all pairs", 80, 1), ("sparse pairs", 200, 3), ("10 references", 110, 2),
]  # fmt: skip
"""Design, people, and trials for each person or pair."""
ERRORS = (2, 20, 200)


def study(
    layout: Layout, larger: Layout, rate: float, share: float, alpha: float, generator: np.random.Generator
) -> Iterator[Outcome]:
    """A group, a larger one with the same true rate, and one with twice that rate."""
    counts = [each.draw(generator, p, share) for each, p in ((layout, rate), (larger, rate), (layout, 2 * rate))]
    x, equal, worse = (each.rate() for each in counts)
    warned = rate_columns(plan_at(alpha), counts[0], x)["note"] is not None
    yield from of_one("Rate", "fnmr", x, rate, alpha, warned)
    yield covers("Rate", rate, x.value, interval(counts[0].rate(published=True), alpha), PUBLISHED)
    yield from of_two("Rate", "fnmr", worse, x, (2 * rate, rate), alpha, warned)
    yield from of_two("Rate", "fnmr", x, equal, (rate, rate), alpha, warned)

    rest = pooled(counts[:2]).rate()
    part = worse.trials / (worse.trials + rest.trials)
    pool = part * worse.value + (1 - part) * rest.value
    limits = mover.ratio_to_pool(worse, rest, part, alpha)
    yield covers("Ratio to overall", 2 / (1 + part), worse.value / pool if pool else None, limits, warned=warned)


def scenarios() -> Iterator[Scenario]:
    grid = itertools.product(enumerate(SIZES), enumerate(CLUSTERING.items()), enumerate(ERRORS))
    for (i, (design, people, trials)), (j, (clustering, share)), (k, errors) in grid:
        layout, larger = DESIGNS[design](people, trials), DESIGNS[design](people * 3 // 2, trials)
        if errors > 0.25 * layout.total or (share and layout.loads.max() == 1):
            continue
        labels = {
            "design": f"{design}, {people} people by {trials}",
            "clustering": clustering,
            "size": f"{errors} errors",
        }
        for alpha in (0.05, 0.1) if (i + j + k) % 3 == 0 else (0.05,):
            yield Scenario(labels, partial(study, layout, larger, errors / layout.total, share, alpha), 500, alpha)
