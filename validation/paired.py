"""Two systems on the same trials: the gap in a rate, and in its Gini."""

import itertools
import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import ndtri

from evenmatch.analysis.comparison.paired import paired_rates
from evenmatch.analysis.metric import Counts
from evenmatch.stats import scalar_mover as mover
from evenmatch.stats import summaries
from evenmatch.stats.paired import PairedGini
from validation.designs import CLUSTERING, DESIGNS, Layout
from validation.measure import Outcome, Scenario, alarms, covers

SIZES = [("mated", 150, 8), ("all pairs", 35, 2), ("sparse pairs", 100, 3)]
CORRELATIONS = (0.0, 0.5, 0.9, 0.99)
ERRORS = (8, 100)
SPREAD = np.array([0.6, 1.0, 1.4])
UNPAIRED = "unpaired"


def systems(
    layout: Layout, rates: list[float], share: float, correlation: float, generator: np.random.Generator
) -> list[Counts]:
    """The first system at the first rate, and a second one, with correlated scores, at each of the others."""
    first = layout.scores(generator, share)
    second = correlation * first + math.sqrt(1 - correlation**2) * layout.scores(generator, share)
    wrong = [(second if index else first) < ndtri(rate) for index, rate in enumerate(rates)]
    return [layout.counts(np.bincount(layout.units[each], minlength=len(layout.trials))) for each in wrong]


def study(
    layout: Layout, rate: float, share: float, correlation: float, alpha: float, generator: np.random.Generator
) -> Iterator[Outcome]:
    """Three groups. The second system is the first one's equal, or else is worse and less even."""
    truths = rate * SPREAD
    worse = truths * (1, 1.3, 2)
    groups = [systems(layout, [p, p, q], share, correlation, generator) for p, q in zip(truths, worse, strict=True)]
    equal, unequal = [paired_rates(a, b) for a, b, _ in groups], [paired_rates(a, c) for a, _, c in groups]
    for both, p, q in zip(unequal[1:], truths[1:], worse[1:], strict=True):
        x, y = both.first, both.second
        yield covers("Difference of systems", p - q, x.value - y.value, both.difference(alpha))
        yield covers("Difference of systems", p - q, x.value - y.value, mover.difference(x, y, alpha), UNPAIRED)
        yield covers("Ratio of systems", p / q, x.value / y.value if y.value else None, both.ratio(alpha), log=True)
    yield alarms("Rate of two systems", equal[1].p_value() < alpha)
    ginis, truth = PairedGini(unequal), float(summaries.gini(truths) - summaries.gini(worse))
    yield covers("Difference of Ginis", truth, ginis.value, ginis.interval(alpha))
    # Where one system is exactly even, its Gini is all noise and never errs downwards.
    even = [paired_rates(a, b) for a, b in (systems(layout, [rate, p], share, correlation, generator) for p in truths)]
    yield covers(
        "Difference of Ginis, one of them 0", -float(summaries.gini(truths)), None, PairedGini(even).interval(alpha)
    )
    # The test inverts this interval, and its p-value takes ten times as long to find.
    yield alarms("Gini of two systems", not covers("", 0, 0, PairedGini(equal).interval(alpha)).hit)


def scenarios() -> Iterator[Scenario]:
    grid = itertools.product(enumerate(SIZES), enumerate(CLUSTERING.items()), enumerate(CORRELATIONS))
    for (i, (design, people, trials)), (j, (clustering, share)), (k, correlation) in grid:
        layout, errors = DESIGNS[design](people, trials), ERRORS[(i + j + k) % 2]
        alpha = 0.1 if (i + j + 2 * k) % 5 == 4 else 0.05
        labels = {
            "design": f"{design}, {people} people by {trials}", "clustering": clustering,
            "correlation": f"correlation {correlation}", "size": f"{errors} errors",
        }  # fmt: skip
        yield Scenario(labels, partial(study, layout, errors / layout.total, share, correlation, alpha), 150, alpha)
