"""Showing that a limit is met, which usually takes more people than finding a gap of that size."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy.special import gammaln, log_ndtr, ndtri

from evenmatch._arrays import Floats
from evenmatch.catalogue.measures import MEASURES
from evenmatch.stats.estimate import Estimate, Interval, interval
from evenmatch.stats.mover import difference, ratio, ratio_to_pool
from evenmatch.stats.power.gaps import ALL_PAIRS_UP_TO
from evenmatch.stats.power.groups import Forecast, Sampling
from evenmatch.stats.power.search import MOST_SUBJECTS, crossing
from evenmatch.stats.rates import Rate
from evenmatch.stats.summaries import summary_of

RUNS = 1000
_MOST_TRIALS_BY_PERSON = 300
_EXTREMES = 3
"""Groups are the same size, so this many of the highest and of the lowest decide a verdict."""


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
        forecast = self.sampling.of(math.ceil(subjects)).at(self.baseline)
        studies = _tallies(forecast, np.random.default_rng(self.seed), (runs, self.groups))
        allowed = MEASURES[self.measure].allowed_range(self.limit)
        return sum(
            all(found.against(*allowed) == "pass" for found in self._intervals(forecast, study))
            for study in studies
        ) / runs  # fmt: skip

    def required_subjects(self, power: float) -> int | None:
        """People per group to pass with this chance, to about 2%. None if no practicable number does."""
        rough = crossing(lambda n: self.chance(n, RUNS // 20) - power, 1000, 2, MOST_SUBJECTS, tolerance=0.1)
        found = rough and crossing(lambda n: self.chance(n) - power, rough, 2, MOST_SUBJECTS, 0.02)
        return math.ceil(found) if found else None

    def expected(self, subjects: float) -> Interval:
        """The interval of a study in which every group shows the true value."""
        forecast = self.sampling.of(subjects).at(self.baseline)
        return next(self._intervals(forecast, np.full((self.groups, 1), self.baseline)))

    def _intervals(self, forecast: Forecast, study: Floats) -> Iterator[Interval]:
        def estimate(index: int) -> Estimate:
            value, *measured = study[index].tolist()
            return forecast.rate(value, *measured) if measured else forecast.estimate(value, cautious=True)

        order = np.argsort(-study[:, 0]).tolist()
        entry = MEASURES[self.measure]
        if entry.arity == "summary":
            yield summary_of(self.measure).limits([cast(Rate, estimate(index)) for index in order], self.alpha)
        elif entry.arity == "value":
            yield from (interval(estimate(index), self.alpha) for index in order[: 2 * _EXTREMES])
        elif entry.arity == "reference":
            others = self.groups - 1
            rest = forecast.group.times(others).at(self.baseline)
            for index in order[:_EXTREMES]:
                mean = float(study[:, 0].sum() - study[index, 0]) / others
                yield ratio_to_pool(estimate(index), rest.estimate(mean, cautious=True), 1 / self.groups, self.alpha)
        else:
            pairs = [(high, low) for high in order[:_EXTREMES] for low in order[::-1][:_EXTREMES]]
            if self.groups > ALL_PAIRS_UP_TO:
                pairs = [(index, 0) for index in (*order[:_EXTREMES], *order[-_EXTREMES:])]
            compare = difference if entry.effect == "difference" else ratio
            estimates = {index: estimate(index) for index in set(itertools.chain(*pairs))}
            for first, second in dict.fromkeys(tuple(sorted(pair)) for pair in pairs if pair[0] != pair[1]):
                yield compare(estimates[first], estimates[second], self.alpha)


def _tallies(forecast: Forecast, generator: np.random.Generator, shape: tuple[int, int]) -> Floats:
    """By study and group, the observed value and then, where people's errors are drawn, their design effect
    and degrees of freedom."""
    group, level = forecast.group, forecast.level
    if not group.is_rate:
        return generator.normal(level, math.sqrt(forecast.variance), (*shape, 1))
    if group.sampling.per_pair or group.subject_trials % 1 or not 1 < group.subject_trials <= _MOST_TRIALS_BY_PERSON:
        independent = max(1, round(group.trials / forecast.effect))
        return np.asarray(generator.binomial(independent, level, (*shape, 1)) / independent)
    errors = np.arange(group.subject_trials + 1)
    chances = _error_chances(errors, level, group.sampling.subject_share)
    found = np.empty((*shape, 3))
    for study in found:
        people = generator.multinomial(int(group.subjects), chances, shape[1])
        rates = people @ errors / group.trials
        squares = np.square(errors - group.subject_trials * rates[:, None])
        second, fourth = (people * squares).sum(axis=1), (people * squares**2).sum(axis=1)
        binomial = group.trials * rates * (1 - rates) * (1 - 1 / group.subjects)
        effects = np.maximum(1, second / np.maximum(binomial, 1e-12))
        freedoms = np.where(fourth > 1e-12, second**2 / np.maximum(fourth, 1e-12), np.inf)
        study[:] = np.column_stack((rates, effects, freedoms))
    return found


def _error_chances(errors: Floats, rate: float, share: float) -> Floats:
    """The chance of each number of errors for one person: a binomial, mixed over people's normal scores."""
    people = np.linspace(-9, 9, 2001)[:, None]
    deviates = (ndtri(rate) + math.sqrt(share) * people) / math.sqrt(1 - share)
    rest = errors[::-1]
    logs = errors * log_ndtr(deviates) + rest * log_ndtr(-deviates) - gammaln(errors + 1) - gammaln(rest + 1)
    chances = np.exp(logs + gammaln(len(errors)) - people**2 / 2).sum(axis=0)
    return np.asarray(chances / chances.sum())
