"""The power to show that a limit is met, which usually takes more people than finding a gap of that size.

It is found by simulating studies of groups that are truly equal. A study passes if every one of its intervals lies
inside the limit.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, product
from typing import cast

import numpy as np
from scipy.special import gammaln, log_ndtr, ndtri

from evenmatch._arrays import Floats
from evenmatch.catalogue.measures import MEASURES
from evenmatch.stats import mover
from evenmatch.stats.estimate import Estimate, Interval, interval
from evenmatch.stats.power.groups import MOST_SUBJECTS, GroupForecast, SamplingDesign
from evenmatch.stats.rates import NO_RESIDUALS, Rate
from evenmatch.stats.roots import least_sufficient
from evenmatch.stats.summaries import summary_of

RUNS = 1000
"""The number of simulated studies."""
_ROUGH_RUNS = RUNS // 20
"""The same in a first, rough search for the sample size."""
_MOST_TRIALS_BY_PERSON = 300
"""With up to this many trials a person, each person's errors are drawn."""
_EXTREMES = 3
"""Groups are the same size, so this many of the highest and of the lowest decide a verdict."""


@dataclass(frozen=True)
class _SimulatedStudy:
    """What one simulated study observes in each of its groups."""

    forecast: GroupForecast
    """What is expected of every group."""
    values: Floats
    """Each group's rate or mean."""
    effects: Floats | None = None
    """Each group's design effect. None unless each person's errors were drawn."""
    error_freedoms: Floats | None = None
    """The degrees of freedom of each group's errors. None likewise."""

    def estimate(self, group: int) -> Estimate:
        """Return one group's estimate, with its limits."""
        value = float(self.values[group])
        if self.effects is None or self.error_freedoms is None:
            return self.forecast.estimate(value, cautious=True)
        return self.forecast.rate(value, float(self.effects[group]), float(self.error_freedoms[group]))


@dataclass(frozen=True)
class LimitTest:
    """The test of whether several equal groups all meet a `limit` on a `measure`."""

    sampling: SamplingDesign
    groups: int
    baseline: float
    """The true value in every group."""
    measure: str
    limit: float
    alpha: float
    seed: int = 0

    def chance(self, subjects: float, runs: int = RUNS) -> float:
        """Return the share of simulated studies, of so many people per group, whose intervals all meet the limit."""
        forecast = self.sampling.of(math.ceil(subjects)).at(self.baseline)
        least, most = MEASURES[self.measure].allowed_range(self.limit)
        passes = 0
        for study in _simulate(forecast, np.random.default_rng(self.seed), runs, self.groups):
            if all(limits.against(least, most) == "pass" for limits in self._intervals(study)):
                passes += 1
        return passes / runs

    def required_subjects(self, power: float) -> int | None:
        """Return the people per group to pass with this chance, to about 2%. None if no practicable number does."""

        def search(runs: int, start: float, tolerance: float) -> float | None:
            return least_sufficient(
                lambda subjects: self.chance(subjects, runs) - power, start, 2, MOST_SUBJECTS, tolerance
            )

        rough = search(_ROUGH_RUNS, start=1000, tolerance=0.1)
        if rough is None:
            return None
        needed = search(RUNS, start=rough, tolerance=0.02)
        return None if needed is None else math.ceil(needed)

    def expected(self, subjects: float) -> Interval:
        """Return the measure's interval in a study in which every group shows the true value."""
        forecast = self.sampling.of(subjects).at(self.baseline)
        return next(self._intervals(_SimulatedStudy(forecast, np.full(self.groups, self.baseline))))

    def _intervals(self, study: _SimulatedStudy) -> Iterator[Interval]:
        """Yield those of a study's intervals of the measure that can decide whether it passes."""
        highest_first = np.argsort(-study.values).tolist()
        arity = MEASURES[self.measure].arity
        if arity == "summary":
            rates = [cast(Rate, study.estimate(group)) for group in highest_first]
            yield summary_of(self.measure).limits(rates, self.alpha)
        elif arity == "value":
            for group in highest_first[: 2 * _EXTREMES]:
                yield interval(study.estimate(group), self.alpha)
        elif arity == "reference":
            yield from self._intervals_against_pool(study, highest_first[:_EXTREMES])
        else:
            yield from self._intervals_of_pairs(study, highest_first)

    def _intervals_against_pool(self, study: _SimulatedStudy, groups: list[int]) -> Iterator[Interval]:
        """Yield the interval of each of these groups over the pool of all groups."""
        other_groups = self.groups - 1
        rest_forecast = study.forecast.group.times(other_groups).at(self.baseline)
        for group in groups:
            rest_value = float(study.values.sum() - study.values[group]) / other_groups
            rest = rest_forecast.estimate(rest_value, cautious=True)
            yield mover.ratio_to_pool(study.estimate(group), rest, 1 / self.groups, self.alpha)

    def _intervals_of_pairs(self, study: _SimulatedStudy, highest_first: list[int]) -> Iterator[Interval]:
        """Yield the interval of the difference or ratio for the pairs of groups that lie furthest apart."""
        highest, lowest = highest_first[:_EXTREMES], highest_first[-_EXTREMES:]
        if self.groups > mover.MAX_GROUPS_FOR_ALL_PAIRS:
            # Each group is compared only with a baseline group, for which the first stands.
            pairs = [(group, 0) for group in highest + lowest]
        else:
            pairs = list(product(highest, reversed(lowest)))
        distinct_pairs = dict.fromkeys((min(pair), max(pair)) for pair in pairs if pair[0] != pair[1])

        compare = mover.difference if MEASURES[self.measure].effect == "difference" else mover.ratio
        estimates = {group: study.estimate(group) for group in set(chain(*pairs))}
        for first, second in distinct_pairs:
            yield compare(estimates[first], estimates[second], self.alpha)


def _simulate(forecast: GroupForecast, rng: np.random.Generator, runs: int, groups: int) -> list[_SimulatedStudy]:
    """Return so many `runs` of a study in which every group follows the same forecast.

    A mean is normal. For a rate, each person's errors are drawn where that is feasible, so that the design effect
    varies as it does in real studies. Otherwise the errors are binomial on the effective number of trials.
    """
    group = forecast.group
    if not group.is_rate:
        means = rng.normal(forecast.level, math.sqrt(forecast.variance), (runs, groups))
        return [_SimulatedStudy(forecast, values) for values in means]

    has_whole_trials = group.subject_trials % 1 == 0
    if not group.sampling.per_pair and has_whole_trials and 1 < group.subject_trials <= _MOST_TRIALS_BY_PERSON:
        error_counts = np.arange(group.subject_trials + 1)
        chances = _error_chances(error_counts, forecast.level, group.sampling.subject_share)
        return [_simulate_people(forecast, error_counts, chances, rng, groups) for _ in range(runs)]

    effective_trials = max(1, round(group.trials / forecast.effect))
    rates = rng.binomial(effective_trials, forecast.level, (runs, groups)) / effective_trials
    return [_SimulatedStudy(forecast, values) for values in rates]


def _simulate_people(
    forecast: GroupForecast, error_counts: Floats, chances: Floats, rng: np.random.Generator, groups: int
) -> _SimulatedStudy:
    """Return one study in which each person has one of `error_counts` errors, with these `chances`."""
    group = forecast.group
    # By group and number of errors, the people who have that many.
    people = rng.multinomial(int(group.subjects), chances, groups)
    rates = people @ error_counts / group.trials
    squared_residuals = np.square(error_counts - group.subject_trials * rates[:, None])
    sums_of_squares = (people * squared_residuals).sum(axis=1)
    fourth_powers = (people * squared_residuals**2).sum(axis=1)

    binomial_variances = group.trials * rates * (1 - rates) * (1 - 1 / group.subjects)
    effects = np.maximum(1, sums_of_squares / np.maximum(binomial_variances, NO_RESIDUALS))
    satterthwaite = sums_of_squares**2 / np.maximum(fourth_powers, NO_RESIDUALS)
    error_freedoms = np.where(fourth_powers > NO_RESIDUALS, satterthwaite, np.inf)
    return _SimulatedStudy(forecast, rates, effects, error_freedoms)


def _error_chances(error_counts: Floats, rate: float, share: float) -> Floats:
    """Return the chance that one person has each of `error_counts`, which run from 0 to their number of trials.

    It is a binomial, mixed over a grid of people's normal scores, which make up this `share` of the variance.
    """
    person_scores = np.linspace(-9, 9, 2001)[:, None]
    # The normal quantile of each such person's own error rate.
    deviates = (ndtri(rate) + math.sqrt(share) * person_scores) / math.sqrt(1 - share)
    success_counts = error_counts[::-1]
    log_binomial = (
        error_counts * log_ndtr(deviates)
        + success_counts * log_ndtr(-deviates)
        - gammaln(error_counts + 1)
        - gammaln(success_counts + 1)
        + gammaln(len(error_counts))
    )
    chances = np.exp(log_binomial - person_scores**2 / 2).sum(axis=0)
    return np.asarray(chances / chances.sum())
