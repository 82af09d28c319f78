"""Showing that a limit is met, which usually takes more people than finding a gap of that size."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import cast

import numpy as np

from evenmatch.stats.estimate import Interval, allowed_range, interval
from evenmatch.stats.mover import difference, ratio, ratio_to_pool
from evenmatch.stats.power.gaps import ALL_PAIRS_UP_TO
from evenmatch.stats.power.groups import Group, Sampling
from evenmatch.stats.power.search import MOST_SUBJECTS, crossing
from evenmatch.stats.rates import Rate
from evenmatch.stats.summaries import gini_interval, max_over_geomean_interval

RUNS = 1000
SUMMARIES = {"gini": gini_interval, "max_over_geomean": max_over_geomean_interval}


@dataclass(frozen=True)
class Limit:
    """A criterion that every one of several equal groups must pass."""

    sampling: Sampling
    groups: int
    baseline: float
    """The true value in every group."""
    measure: str
    limit: float
    alpha: float
    seed: int = 0

    def chance(self, subjects: float, runs: int = RUNS) -> float:
        """The share of simulated studies in which every interval lies inside the limit."""
        group = self.sampling.of(subjects)
        draws = group.at(self.baseline).draw(np.random.default_rng(self.seed), (runs, self.groups))
        allowed = allowed_range(self.measure, self.limit)

        @cache
        def passes(observed: tuple[float, ...]) -> bool:
            return all(found.against(*allowed) == "pass" for found in self._intervals(group, observed))

        return sum(passes(tuple(observed)) for observed in draws.tolist()) / runs

    def required_subjects(self, power: float) -> int | None:
        """People per group to pass with this chance, to about 2%. None if no practicable number does."""
        rough = crossing(lambda n: self.chance(n, RUNS // 20) - power, 1000, 2, MOST_SUBJECTS, tolerance=0.1)
        found = rough and crossing(lambda n: self.chance(math.ceil(n)) - power, rough, 2, MOST_SUBJECTS, 0.02)
        return math.ceil(found) if found else None

    def expected(self, subjects: float) -> Interval:
        """The interval of a study in which every group shows the true value."""
        return next(self._intervals(self.sampling.of(subjects), [self.baseline] * self.groups))

    def _intervals(self, group: Group, observed: Sequence[float]) -> Iterator[Interval]:
        """The intervals that decide the verdict. Groups are the same size, so the extremes do."""
        forecast = group.at(self.baseline)
        worst = forecast.estimate(max(observed))
        if self.measure == "rate":
            yield interval(worst, self.alpha)
        elif self.measure == "ratio_to_overall":
            others = self.groups - 1
            rest = group.times(others).at(self.baseline).estimate((sum(observed) - max(observed)) / others)
            yield ratio_to_pool(worst, rest, 1 / self.groups, self.alpha)
        elif self.measure in SUMMARIES:
            yield SUMMARIES[self.measure]([cast(Rate, forecast.estimate(x)) for x in observed], self.alpha)
        else:
            compare = difference if self.measure == "difference" else ratio
            best = forecast.estimate(min(observed))
            if self.groups <= ALL_PAIRS_UP_TO:
                yield compare(worst, best, self.alpha)
            else:
                first = forecast.estimate(observed[0])
                yield from (compare(worst, first, self.alpha), compare(first, best, self.alpha))
