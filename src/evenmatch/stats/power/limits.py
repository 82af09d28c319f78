"""The power to show that a limit is met, which usually takes more people than finding a gap of that size.

It is found by simulating studies of groups that are truly equal. Here a `limit` is a requirement on a measure, such as
"the ratio of any two groups' rates is at most 2". A study passes if every one of its confidence intervals lies wholly
inside the range that the limit allows.

A `SamplingDesign` says how many trials each person has, and how strongly they are correlated. From it,
`sampling.of(subjects).at(true_value)` gives a `GroupForecast`: the design effect and variance to expect of one group.
The forecast's `level` is that true value. Its `estimate(observed)` gives the confidence limits of a study that observes
that value.
"""

import math
from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy.special import gammaln, log_ndtr, ndtri

from evenmatch._arrays import Floats
from evenmatch.catalogue.measures import MEASURES
from evenmatch.stats import mover
from evenmatch.stats.estimate import Estimates, Interval, Intervals, intervals
from evenmatch.stats.power.groups import MOST_SUBJECTS, GroupForecast, SamplingDesign
from evenmatch.stats.rates import Rates
from evenmatch.stats.roots import least_sufficient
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
_GROUPS_AT_ONCE = 4000
"""Studies are simulated in batches of about this many groups, which bounds the memory that they take."""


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
        generator = np.random.default_rng(self.seed)
        batch = max(1, _GROUPS_AT_ONCE // self.groups)
        passes = 0
        for done in range(0, runs, batch):
            studies = _simulate(forecast, generator, (min(batch, runs - done), self.groups))
            lower, upper = self._intervals(forecast, studies)
            passes += int(((least <= lower) & (upper <= most)).all(axis=1).sum())
        return passes / runs

    def required_subjects(self, power: float) -> int | None:
        """Return the people per group that give a study the chance `power` of passing, to about 2%.

        Return None if even `MOST_SUBJECTS` are too few.
        """
        needed = 1000.0
        for runs, tolerance in ((_ROUGH_RUNS, 0.1), (RUNS, 0.02)):
            needed = self._search(power, runs, needed, tolerance)
            if math.isnan(needed):
                return None
        # With few errors the chance rises in jumps, and the search may have stopped just short of one.
        while needed < MOST_SUBJECTS and self.chance(needed) < power:
            needed = math.ceil(needed * 1.02)
        return math.ceil(needed)

    def _search(self, power: float, runs: int, start: float, tolerance: float) -> float:
        """Return the people per group at which the share `power` of `runs` studies pass, or NaN if there are none."""

        def margin(subjects: Floats) -> Floats:
            return np.asarray(self.chance(float(subjects), runs) - power)

        return float(least_sufficient(margin, start, least=2, most=MOST_SUBJECTS, tolerance=tolerance))

    def expected(self, subjects: float) -> Interval:
        """Return the measure's interval in a study in which every group shows the true value."""
        forecast = self.sampling.of(subjects).at(self.baseline)
        study = forecast.estimate(np.full((1, self.groups), self.baseline))
        # The groups are all alike, so the first interval stands for all.
        return self._intervals(forecast, study).each()[0]

    def _intervals(self, forecast: GroupForecast, studies: Estimates) -> Intervals:
        """Return the intervals of the measure that can decide whether each study passes, with a row for each study.

        `studies` has a column for each group. The measure's `computed_from` says what it is worked out from: all groups
        at once ("summary", such as the Gini), one group ("value"), one group against the pool of all groups
        ("reference"), or two groups.
        """
        entry = MEASURES[self.measure]
        if entry.computed_from == "summary":
            return summary_of(self.measure).intervals(cast(Rates, studies[:, None]), self.alpha)

        each_study = np.arange(len(studies.value))[:, None]
        ranked = studies[each_study, np.argsort(-studies.value)]  # The highest group comes first.
        if entry.computed_from == "value":
            return intervals(ranked[:, : 2 * _EXTREMES], self.alpha)
        if entry.computed_from == "reference":
            highest = ranked[:, :_EXTREMES]
            other_groups = self.groups - 1
            rest_values = (studies.value.sum(axis=1, keepdims=True) - highest.value) / other_groups
            # The rest of the study is forecast as one group, made of that many copies of this one.
            rest = forecast.group.times(other_groups).at(self.baseline).estimate(rest_values)
            return mover.ratio_to_pool(highest, rest, share=1 / self.groups, alpha=self.alpha)

        compare = mover.difference if entry.effect == "difference" else mover.ratio
        if self.groups > mover.MAX_GROUPS_FOR_ALL_PAIRS:
            # Each group is compared only with a baseline group, for which the first stands.
            others = studies[each_study, 1 + np.argsort(studies.value[:, 1:])]
            return compare(others[:, np.r_[:_EXTREMES, -_EXTREMES:0]], studies[:, :1], self.alpha)
        higher, lower = np.triu_indices(self.groups, 1)
        is_far_apart = (higher < _EXTREMES) & (lower >= self.groups - _EXTREMES)
        return compare(ranked[:, higher[is_far_apart]], ranked[:, lower[is_far_apart]], self.alpha)


def _simulate(forecast: GroupForecast, generator: np.random.Generator, shape: tuple[int, ...]) -> Estimates:
    """Return the estimates of an array of simulated groups, which all follow the forecast of a single group.

    A mean is normal. For a rate, each person's errors are drawn where that is feasible, so that the design effect
    varies as it does in real studies. Otherwise the errors are binomial on the effective number of trials.
    """
    group = forecast.group
    if not group.is_rate:
        return forecast.estimate(generator.normal(forecast.level, np.sqrt(forecast.variance), shape))

    trials_each = float(group.subject_trials)  # In a plan, this need not be whole.
    if group.sampling.per_pair or not trials_each.is_integer() or not 1 < trials_each <= _MOST_TRIALS_BY_PERSON:
        effective_trials = max(1, round(float(group.trials / forecast.effect)))
        return forecast.estimate(generator.binomial(effective_trials, forecast.level, shape) / effective_trials)

    error_counts = np.arange(trials_each + 1)
    chances = _error_chances(error_counts, float(forecast.level), float(group.sampling.subject_share))
    # By group and number of errors, the people who have that many.
    people = generator.multinomial(int(group.subjects), chances, shape)
    errors = people @ error_counts
    squared_residuals = np.square(error_counts - (errors / group.subjects)[..., None])
    second, fourth = (people * squared_residuals).sum(axis=-1), (people * squared_residuals**2).sum(axis=-1)
    return Rates.from_sums(group.rate_designs, errors, second=second, fourth=fourth)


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
