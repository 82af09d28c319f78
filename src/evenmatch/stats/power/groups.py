"""A group as it is planned: its people, how trials fall among them, and the interval to expect of it."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, owens_t, stdtrit

from evenmatch.stats.estimate import Estimate
from evenmatch.stats.rates import Rate

PAIRED_METRICS = ("fmr", "non_mated_score")
MATED_SHARE = 0.3
NON_MATED_SHARE = 0.1
PAIR_SHARE = 0.1


def error_correlation(rate: float, share: float) -> float:
    """The correlation of two trials' errors, where their normal scores have the correlation `share`."""
    if share <= 0 or not 0 < rate < 1:
        return 0.0
    # Owen's T gives the chance that just one of the two trials errs.
    apart = 2 * float(owens_t(ndtri(rate), math.sqrt((1 - share) / (1 + share))))
    return max(0.0, 1 - apart / (rate * (1 - rate)))


@dataclass(frozen=True)
class Sampling:
    """How trials fall among people, and how alike the trials of one person are."""

    per_subject: float = 1.0
    """The trials that a person is in. Infinite where everyone is paired with everyone."""
    per_pair: float | None = None
    """The trials that a pair of people has. None where a trial belongs to one person."""
    subject_share: float = MATED_SHARE
    """The share of score variance that is due to the person."""
    pair_share: float = PAIR_SHARE
    evenness: float = 1.0
    """Mean trials per person over `per_subject`. Below 1 where some people have more trials than others."""
    sd: float | None = None
    """The standard deviation of one trial's value. None for a rate."""
    relative: bool = False
    """`sd` is a multiple of the mean, as it tends to be for durations."""

    @classmethod
    def planned(
        cls, metric: str, trials: float | None = None, *, partners: float | None = None,
        subject_share: float | None = None, pair_share: float | None = None, sd: float | None = None,
        baseline: float = 1.0,
    ) -> "Sampling":  # fmt: skip
        """From a planner's figures, with defaults for the rest.

        `trials` is each person's or, for a non-mated metric, each pair's. `sd` makes it a mean, and for a
        duration is taken to hold at the mean `baseline`.
        """
        paired, relative = metric in PAIRED_METRICS, metric.endswith("_duration") and sd is not None
        trials = trials or 1.0
        if subject_share is None:
            subject_share = NON_MATED_SHARE if paired else MATED_SHARE
        return cls(
            trials * (partners or math.inf) if paired else trials, trials if paired else None, subject_share,
            PAIR_SHARE if pair_share is None else pair_share,
            sd=sd / baseline if sd and relative else sd, relative=relative,
        )  # fmt: skip

    def of(self, subjects: float) -> "Group":
        if self.per_pair is None:
            return Group(self, subjects, subjects * self.per_subject * self.evenness, self.per_subject)
        load = min(self.per_subject, self.per_pair * (subjects - 1))
        return Group(self, subjects, subjects * load * self.evenness / 2, load)


@dataclass(frozen=True)
class Group:
    sampling: Sampling
    subjects: float
    trials: float
    load: float
    """The trials that a person is in."""

    @property
    def is_rate(self) -> bool:
        return self.sampling.sd is None

    @property
    def cluster(self) -> float:
        """The size of the interval's imagined cluster of errors."""
        pair = self.sampling.per_pair
        return (1 + self.load) / 2 if pair is None else min(self.load, 1 + pair)

    def times(self, copies: int) -> "Group":
        """Several such groups together, with no trials between them."""
        return Group(self.sampling, self.subjects * copies, self.trials * copies, self.load)

    def with_share(self, subject_share: float) -> "Group":
        return replace(self, sampling=replace(self.sampling, subject_share=subject_share))

    def effect(self, level: float) -> float:
        """The design effect: how many times the variance of independent trials to expect."""
        share, pair = self.sampling.subject_share, self.sampling.per_pair
        subject = error_correlation(level, share) if self.is_rate else share
        if pair is None:
            return 1 + (self.load - 1) * subject
        both = 2 * share + self.sampling.pair_share
        same_pair = error_correlation(level, both) if self.is_rate and pair > 1 else both
        return 1 + (pair - 1) * same_pair + 2 * max(0.0, self.load - pair) * subject

    def at(self, level: float) -> "Forecast":
        """What to expect where the true rate or mean is `level`."""
        effect, sd = self.effect(level), self.sampling.sd
        if sd is None:
            return Forecast(self, level, effect, level * (1 - level) * effect / self.trials)
        sd *= level if self.sampling.relative else 1
        return Forecast(self, level, effect, sd**2 * effect / self.trials)


class Forecast(NamedTuple):
    group: Group
    level: float
    effect: float
    variance: float
    """Of the group's estimate."""

    def estimate(self, observed: float) -> Estimate:
        """The estimate, with its limits, that the study would give on observing this value."""
        group = self.group
        people, freedom = round(group.subjects), max(1.0, group.subjects - 1)
        if not group.is_rate:
            return ExpectedMean(observed, math.sqrt(self.variance), people, freedom)
        errors = group.trials * min(max(observed, 0.0), 1.0)
        if group.load <= 1:
            return Rate(errors, group.trials, people)
        return Rate.from_design(
            errors, group.trials, people, effect=self.effect, cluster=group.cluster, freedom=freedom,
            error_freedom=min(freedom, max(3.0, min(errors, group.trials - errors) / self.effect)),
        )  # fmt: skip

    def draw(self, generator: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        """The values that simulated studies observe."""
        if not self.group.is_rate:
            return generator.normal(self.level, math.sqrt(self.variance), shape)
        independent = max(1, round(self.group.trials / self.effect))
        return np.asarray(generator.binomial(independent, self.level, shape) / independent)


@dataclass(frozen=True)
class ExpectedMean:
    """A t interval of a given standard error."""

    value: float
    error: float
    subjects: int
    freedom: float
    degenerate: bool = False

    @property
    def trial_sd(self) -> float:
        return self.error

    def lower(self, tail: float) -> float:
        return self.value + float(stdtrit(self.freedom, tail)) * self.error

    def upper(self, tail: float) -> float:
        return 2 * self.value - self.lower(tail)
