"""The sweep's intervals, and how often an advised threshold leaves a group above the limit."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from evenmatch._arrays import Floats
from evenmatch.analysis.curves import curve_rates
from evenmatch.analysis.decide.advice import ThresholdOptions, advice_grid, loosest_step
from evenmatch.analysis.metric import Curve
from evenmatch.analysis.study import DecidingScores, SystemScores
from evenmatch.read.people.population import Grouping
from validation.designs import CLUSTERING, DESIGNS, Layout, plan_at
from validation.measure import OURS, Outcome, Scenario, covers

SIZES = [("fmr", "all pairs", 60, 2), ("fmr", "all pairs", 200, 1), ("fpir", "mated, uneven", 400, 10)]
"""Metric, design, people, and trials for each pair or person."""
LIMITS = {"fmr": 0.01, "fpir": 0.02}
SWEPT = (0.1, 0.01, 0.001)
GROUPS = {"one group": (0.0,), "three groups, one worse": (0.0, -0.3, -0.3)}
"""Each group's mean score."""


def curve(layout: Layout, scores: Floats, thresholds: Floats) -> Curve:
    """Errors by person, with nothing kept of the pairs, which is the least that the tally has."""
    steps, width = np.searchsorted(thresholds, scores, side="right"), len(thresholds) + 1
    sides = [side for side in (layout.first, layout.second) if side is not None]
    keys = np.concatenate([side[layout.units] * width + steps for side in sides])
    by_step = np.bincount(keys, minlength=layout.people * width).reshape(-1, width)
    errors = layout.loads[:, None] - by_step.cumsum(axis=1)[:, :-1]
    counts = layout.counts(np.zeros_like(layout.trials))
    return Curve(counts, errors, errors.sum(axis=0) / 2 if counts.pairs else None)


def study(
    metric: str, layout: Layout, means: tuple[float, ...], share: float, generator: np.random.Generator
) -> Iterator[Outcome]:
    plan, limit = plan_at(0.05), LIMITS[metric]
    scores = {str(group): mean + layout.scores(generator, share) for group, mean in enumerate(means)}
    swept = curve_rates(plan, [curve(layout, scores["0"], -ndtri(np.array(SWEPT)))])
    for truth, estimate, *limits in zip(SWEPT, swept.estimate[0], swept.lower[0], swept.upper[0], strict=True):
        yield covers(f"Sweep at a rate of {truth:.1%}", truth, estimate, limits)

    # Given as raw scores, the grid can follow the data as closely as it ever does.
    owners = np.repeat(np.arange(len(means)), layout.total)
    system_scores = SystemScores(deciding={metric: DecidingScores(owners, np.concatenate(list(scores.values())))})
    grouping = Grouping("group", tuple(scores), np.arange(len(means)))
    grid = advice_grid(system_scores, metric, grouping, dict.fromkeys(scores, layout.total), limit)
    curves: dict[str | None, Curve] = {group: curve(layout, own, grid) for group, own in scores.items()}
    meets_limit = ThresholdOptions(plan, "a", "group", grid, {metric: curves}, metric, limit).meets_limit()
    for basis, method in (("interval", OURS), ("estimate", "by the estimates")):
        step = loosest_step(meets_limit[basis])
        if step is not None:
            yield Outcome("wrong advice", f"Threshold for {metric.upper()}", bool(ndtr(-grid[step]) > limit), method)


def scenarios() -> Iterator[Scenario]:
    for (metric, design, people, trials), (clustering, share), (groups, means) in itertools.product(
        SIZES, CLUSTERING.items(), GROUPS.items()
    ):
        labels = {"design": f"{design}, {people} people by {trials}", "clustering": clustering, "truth": groups}
        yield Scenario(labels, partial(study, metric, DESIGNS[design](people, trials), means, share), 500, rounds=3)
