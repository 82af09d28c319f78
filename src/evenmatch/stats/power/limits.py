"""The power to show that a limit is met, which usually takes more people than finding a gap of that size.

It is found by simulating studies of groups that are truly equal. Here a `limit` is a requirement on a measure, such as
"the ratio of any two groups' rates is at most 2". A study passes if every one of its confidence intervals lies wholly
inside the range that the limit allows.

A `SamplingDesign` says how many trials each person has, and how strongly they are correlated. From it,
`sampling.of(subjects).at(true_value)` gives a `GroupForecast`: the design effect and variance to expect of one group.
The forecast's `level` is that true value. Its `estimate(observed, cautious=True)` gives the confidence limits of a
study that observes that value and has to estimate its design effect.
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
from evenmatch.stats import scalar_mover as mover
from evenmatch.stats.estimate import Estimate, Interval, interval
from evenmatch.stats.power.groups import MOST_SUBJECTS, GroupForecast, SamplingDesign
from evenmatch.stats.rates import NO_RESIDUALS
from evenmatch.stats.roots import least_sufficient
from evenmatch.stats.scalar_rates import Rate
from evenmatch.stats.summaries import summary_of

RUNS = 1000
"""The number of simulated studies."""
_ROUGH_RUNS = RUNS // 20
"""The number of simulated studies in a first, rough search for the sample size."""
_MOST_TRIALS_BY_PERSON = 300
"""With up to this many trials a person, errors are simulated person by person, and beyond it for a whole group."""
_EXTREMES = 3
"""Only this many of the highest groups, and of the lowest, are checked against the limit. All groups are the same size,
so the others seldom decide whether a study passes."""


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
    """Satterthwaite's degrees of freedom of each group's variance. None unless each person's errors were drawn."""

    def estimate(self, group: int) -> Estimate:
        """Return one group's estimate, with its limits."""
        value = float(self.values[group])
        if self.effects is None or self.error_freedoms is None:
            return self.forecast.estimate(value, cautious=True)
        return self.forecast.rate(
            value, effect=float(self.effects[group]), error_freedom=float(self.error_freedoms[group])
        )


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
        """Return the share of `runs` simulated studies that pass, with `subjects` people in each group."""
        forecast = self.sampling.of(math.ceil(subjects)).at(self.baseline)
        least, most = MEASURES[self.measure].allowed_range(self.limit)
        passes = 0
        for study in _simulate(forecast, np.random.default_rng(self.seed), runs, self.groups):
            if all(limits.against(least, most) == "pass" for limits in self._intervals(study)):
                passes += 1
        return passes / runs

    def required_subjects(self, power: float) -> int | None:
        """Return the people per group that give a study the chance `power` of passing, to about 2%.

        Return None if even `MOST_SUBJECTS` are too few.
        """

        def search(runs: int, start: float, tolerance: float) -> float | None:
            return least_sufficient(
                lambda subjects: self.chance(subjects, runs) - power,
                start,
                least=2,
                most=MOST_SUBJECTS,
                tolerance=tolerance,
            )

        rough = search(_ROUGH_RUNS, start=1000, tolerance=0.1)
        if rough is None:
            return None
        needed = search(RUNS, start=rough, tolerance=0.02)
        return None if needed is None else math.ceil(needed)

    def expected(self, subjects: float) -> Interval:
        """Return the measure's interval in a study in which every group shows the true value."""
        forecast = self.sampling.of(subjects).at(self.baseline)
        study = _SimulatedStudy(forecast, values=np.full(self.groups, self.baseline))
        # The groups are all alike, so the first interval stands for all.
        return next(self._intervals(study))

    def _intervals(self, study: _SimulatedStudy) -> Iterator[Interval]:
        """Yield those of a study's intervals of the measure that can decide whether it passes.

        The measure's `computed_from` says what it is worked out from: all groups at once ("summary", such as the Gini),
        one group ("value"), one group against the pool of all groups ("reference"), or two groups.
        """
        highest_first = np.argsort(-study.values).tolist()
        computed_from = MEASURES[self.measure].computed_from
        if computed_from == "summary":
            rates = [cast(Rate, study.estimate(group)) for group in highest_first]
            yield summary_of(self.measure).limits(rates, self.alpha)
        elif computed_from == "value":
            for group in highest_first[: 2 * _EXTREMES]:
                yield interval(study.estimate(group), self.alpha)
        elif computed_from == "reference":
            yield from self._intervals_against_pool(study, highest_first[:_EXTREMES])
        else:
            yield from self._intervals_of_pairs(study, highest_first)

    def _intervals_against_pool(self, study: _SimulatedStudy, groups: list[int]) -> Iterator[Interval]:
        """Yield, for each of these groups, the interval of the ratio of its value to that of all groups pooled."""
        other_groups = self.groups - 1
        # The rest of the study is forecast as one group, made of that many copies of this one.
        rest_forecast = study.forecast.group.times(other_groups).at(self.baseline)
        for group in groups:
            rest_value = float(study.values.sum() - study.values[group]) / other_groups
            rest = rest_forecast.estimate(rest_value, cautious=True)
            yield mover.ratio_to_pool(study.estimate(group), rest, share=1 / self.groups, alpha=self.alpha)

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
    """Return `runs` simulated studies, each with this number of `groups` that all follow the same forecast.

    A mean is normal. For a rate, each person's errors are drawn where that is feasible, so that the design effect
    varies as it does in real studies. Otherwise the errors are binomial on the effective number of trials.
    """
    group = forecast.group
    if not group.is_rate:
        means = rng.normal(forecast.level, math.sqrt(forecast.variance), (runs, groups))
        return [_SimulatedStudy(forecast, values) for values in means]

    # `subject_trials` is the number of trials that each person has, which in a plan need not be whole.
    has_whole_trials = group.subject_trials % 1 == 0
    trials_are_of_pairs = bool(group.sampling.per_pair)
    if not trials_are_of_pairs and has_whole_trials and 1 < group.subject_trials <= _MOST_TRIALS_BY_PERSON:
        error_counts = np.arange(group.subject_trials + 1)
        chances = _error_chances(error_counts, forecast.level, group.sampling.subject_share)
        return [_simulate_people(forecast, error_counts, chances, rng, groups) for _ in range(runs)]

    effective_trials = max(1, round(group.trials / forecast.effect))
    rates = rng.binomial(effective_trials, forecast.level, (runs, groups)) / effective_trials
    return [_SimulatedStudy(forecast, values) for values in rates]


def _simulate_people(
    forecast: GroupForecast, error_counts: Floats, chances: Floats, rng: np.random.Generator, groups: int
) -> _SimulatedStudy:
    """Return one study in which each person has one of `error_counts` errors, with these `chances`.

    With n people, N trials, the rate p, and R a person's errors minus those expected at p, a group's design effect is
    `sum R^2 / (N p (1 - p) (1 - 1/n))` and at least 1. Its degrees of freedom are `(sum R^2)^2 / sum R^4`.
    """
    group = forecast.group
    # By group and number of errors, the people who have that many.
    people = rng.multinomial(int(group.subjects), chances, groups)
    rates = people @ error_counts / group.trials
    squared_residuals = np.square(error_counts - group.subject_trials * rates[:, None])
    sums_of_squares = (people * squared_residuals).sum(axis=1)
    fourth_powers = (people * squared_residuals**2).sum(axis=1)

    # `NO_RESIDUALS` is a tiny number, which here keeps a group with no errors from dividing by 0.
    binomial_variances = group.trials * rates * (1 - rates) * (1 - 1 / group.subjects)
    effects = np.maximum(1, sums_of_squares / np.maximum(binomial_variances, NO_RESIDUALS))
    satterthwaite = sums_of_squares**2 / np.maximum(fourth_powers, NO_RESIDUALS)
    error_freedoms = np.where(fourth_powers > NO_RESIDUALS, satterthwaite, np.inf)
    return _SimulatedStudy(forecast, rates, effects, error_freedoms)


def _error_chances(error_counts: Floats, rate: float, share: float) -> Floats:
    """Return the chance that one person has each of `error_counts`, which run from 0 to their number of trials.

    The model is a probit-normal mixture of binomials. A person has a standard normal effect u, which makes up this
    `share` of the variance of their scores. Their own error rate is
    `Phi((Phi^-1(rate) + sqrt(share) u) / sqrt(1 - share))`. The binomial chances are averaged over a grid of u.
    """
    person_effects = np.linspace(-9, 9, 2001)[:, None]
    # The normal quantile of each such person's own error rate.
    deviates = (ndtri(rate) + math.sqrt(share) * person_effects) / math.sqrt(1 - share)
    success_counts = error_counts[::-1]
    log_binomial = (
        error_counts * log_ndtr(deviates)
        + success_counts * log_ndtr(-deviates)
        - gammaln(error_counts + 1)
        - gammaln(success_counts + 1)
        + gammaln(len(error_counts))
    )
    # Each u is weighted by its normal density.
    chances = np.exp(log_binomial - person_effects**2 / 2).sum(axis=0)
    return np.asarray(chances / chances.sum())
