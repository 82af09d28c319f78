"""Rates, their differences and ratios, and the ratio to overall."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from evenmatch.analysis.metric import Counts
from evenmatch.stats import mover
from evenmatch.stats.estimate import intervals
from evenmatch.stats.rates import Rates
from validation.designs import CLUSTERING, DESIGNS, Layout, pooled
from validation.gaps import of_one, of_two
from validation.measure import PUBLISHED, Outcome, Scenario, covers

STUDIES_AT_ONCE = 250
SIZES = [
    ("mated", 300, 1), ("mated", 30, 30), ("mated", 300, 5), ("mated, uneven", 100, 20),
    ("all pairs", 30, 4), ("all pairs", 80, 1), ("sparse pairs", 200, 3), ("10 references", 110, 2),
]  # fmt: skip
"""Design, people, and trials for each person or pair."""
ERRORS = (2, 20, 200)
HIGH_SIZES = [("mated", 30, 10), ("mated, uneven", 100, 20), ("all pairs", 30, 4)]
HIGH_RATES = {0.55: 0.7, 0.95: 0.99}
"""Rates above a half, each with that of the group that is worse."""
UNLIKE_SIZES = [
    ("mated", 40, 1, 1600), ("mated", 25, 20, 500), ("mated, uneven", 40, 10, 400), ("all pairs", 20, 4, 60),
    ("5 references", 205, 4, 605), ("10 references", 210, 10, 410),
]  # fmt: skip
"""Design, people, trials, and the people of a far larger group whose trials are not clustered."""
UNLIKE_ERRORS = (2.6, 12, 120)
"""Jeffreys' limits are at their weakest where about 2.6 errors are expected, and none may be seen."""


class Group(NamedTuple):
    layout: Layout
    rate: float
    share: float

    def draw(self, generator: np.random.Generator) -> list[Counts]:
        return [self.layout.draw(generator, self.rate, self.share) for _ in range(STUDIES_AT_ONCE)]


def studies(
    group: Group, larger: Group, worse_rate: float, alpha: float, generator: np.random.Generator
) -> Iterator[Outcome]:
    """A group, a larger one with the same true rate, and one like the first with a worse rate."""
    rate = group.rate
    counts, larger_counts = group.draw(generator), larger.draw(generator)
    x, equal = Rates.of_groups(counts), Rates.of_groups(larger_counts)
    worse = Rates.of_groups(group._replace(rate=worse_rate).draw(generator))
    yield from of_one("Rate", x, rate, alpha)
    published = intervals(Rates.of_groups(counts, published=True), alpha)
    for value, limits in zip(x.value.tolist(), published.each(), strict=True):
        yield covers("Rate", rate, value, limits, PUBLISHED)
    yield from of_two("Rate", "fnmr", worse, x, (worse_rate, rate), alpha)
    yield from of_two("Rate", "fnmr", x, equal, (rate, rate), alpha)

    rest = Rates.of_groups([pooled(list(both)) for both in zip(counts, larger_counts, strict=True)])
    part = group.layout.total / (2 * group.layout.total + larger.layout.total)
    truth = worse_rate / (part * worse_rate + (1 - part) * rate)
    pools = (part * worse.value + (1 - part) * rest.value).tolist()
    to_pool = mover.ratio_to_pool(worse, rest, part, alpha).each()
    for value, pool, limits in zip(worse.value.tolist(), pools, to_pool, strict=True):
        yield covers("Ratio to overall", truth, value / pool if pool else None, limits)


def _scenario(
    design: str, clustering: str, size: str, *groups: Group, worse_rate: float, alpha: float = 0.05
) -> Scenario:
    labels = {"design": design, "clustering": clustering, "size": size}
    return Scenario(labels, partial(studies, *groups, worse_rate, alpha), 2, alpha, batched=True)


def _like_groups() -> Iterator[Scenario]:
    grid = itertools.product(enumerate(SIZES), enumerate(CLUSTERING.items()), enumerate(ERRORS))
    for (i, (design, people, trials)), (j, (clustering, share)), (k, errors) in grid:
        layout, larger = DESIGNS[design](people, trials), DESIGNS[design](people * 3 // 2, trials)
        if errors > 0.25 * layout.total or (share and layout.loads.max() == 1):
            continue
        rate = errors / layout.total
        groups = Group(layout, rate, share), Group(larger, rate, share)
        name = f"{design}, {people} people by {trials}"
        for alpha in (0.05, 0.1) if (i + j + k) % 3 == 0 else (0.05,):
            yield _scenario(name, clustering, f"{errors} errors", *groups, worse_rate=2 * rate, alpha=alpha)


def _high_rates() -> Iterator[Scenario]:
    grid = itertools.product(HIGH_SIZES, ("no clustering", "strong clustering"), HIGH_RATES.items())
    for (design, people, trials), clustering, (rate, worse_rate) in grid:
        groups = [Group(DESIGNS[design](size, trials), rate, CLUSTERING[clustering]) for size in (people, 2 * people)]
        name = f"a rate of {rate:.0%}, {people} people by {trials}, {design}"
        yield _scenario(name, clustering, "rates above a half", *groups, worse_rate=worse_rate)


def _unlike_groups() -> Iterator[Scenario]:
    for (design, people, trials, more_people), errors in itertools.product(UNLIKE_SIZES, UNLIKE_ERRORS):
        layout, larger = DESIGNS[design](people, trials), DESIGNS[design](more_people, trials)
        if errors > 0.31 * layout.total:
            continue
        rate = errors / layout.total
        name = f"{people} people against {more_people} unclustered, by {trials}, {design}, {errors} errors"
        for clustering in ("mild clustering", "strong clustering") if trials > 1 else ("no clustering",):
            groups = Group(layout, rate, CLUSTERING[clustering]), Group(larger, rate, 0.0)
            yield _scenario(name, clustering, "unlike groups", *groups, worse_rate=2 * rate)


def scenarios() -> Iterator[Scenario]:
    yield from _like_groups()
    yield from _high_rates()
    yield from _unlike_groups()
