"""A group as it is planned: its people, how trials fall among them, and the interval to expect of it."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from scipy.special import ndtr, ndtri, owens_t

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.stats.estimate import Estimate
from evenmatch.stats.means import Mean
from evenmatch.stats.rates import Rate

MATED_SHARE = 0.3
NON_MATED_SHARE = 0.1
PAIR_SHARE = 0.1


@lru_cache(maxsize=64)
def error_correlation(rate: float, share: float) -> float:
    """The correlation of two trials' errors, where their normal scores have the correlation `share`.

    `(Phi2(q, q; share) - p^2) / (p (1 - p))`, where p is the rate, q its normal quantile and Phi2 the bivariate normal
    distribution function.

    References:
        Owen, D. B. (1956). Tables for computing bivariate normal probabilities. Annals of Mathematical Statistics
        27(4), 1075-1090.
    """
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
        entry = metric_entry(metric)
        paired, relative = entry.paired, entry.kind == "duration" and ":" not in metric and sd is not None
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
        subject_trials = min(self.per_subject, self.per_pair * (subjects - 1))
        return Group(self, subjects, subjects * subject_trials * self.evenness / 2, subject_trials)


@dataclass(frozen=True)
class Group:
    sampling: Sampling
    subjects: float
    trials: float
    subject_trials: float
    """The trials that a person is in."""

    @property
    def is_rate(self) -> bool:
        return self.sampling.sd is None

    @property
    def cluster(self) -> float:
        """The size of the interval's imagined cluster of errors."""
        pair = self.sampling.per_pair
        return (1 + self.subject_trials) / 2 if pair is None else min(self.subject_trials, 1 + pair)

    def times(self, copies: int) -> "Group":
        """Several such groups together, with no trials between them."""
        return Group(self.sampling, self.subjects * copies, self.trials * copies, self.subject_trials)

    def with_share(self, subject_share: float) -> "Group":
        return replace(self, sampling=replace(self.sampling, subject_share=subject_share))

    def effect(self, level: float) -> float:
        """The design effect: how many times the variance of independent trials to expect.

        `1 + (m - 1) rho` for m trials a person. For pairs, with d partners and m trials a pair, it is
        `1 + (m - 1) rho_pair + 2 m (d - 1) rho_subject`. For a rate each rho is an `error_correlation`.

        References:
            Rao, J. N. K. and Scott, A. J. (1992). A simple method for the analysis of clustered binary data.
            Biometrics 48(2), 577-585.
        """
        share, pair = self.sampling.subject_share, self.sampling.per_pair
        subject = error_correlation(level, share) if self.is_rate else share
        if pair is None:
            return 1 + (self.subject_trials - 1) * subject
        return self.pair_effect(level) + 2 * max(0.0, self.subject_trials - pair) * subject

    def pair_effect(self, level: float) -> float:
        """The part of it that lies within pairs, which a sum over people counts twice. 0 without pairs."""
        pair, share = self.sampling.per_pair, 2 * self.sampling.subject_share + self.sampling.pair_share
        if pair is None:
            return 0.0
        return 1 + (pair - 1) * (error_correlation(level, share) if self.is_rate and pair > 1 else share)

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

    def estimate(self, observed: float, cautious: bool = False) -> Estimate:
        """The estimate, with its limits, that the study would give on observing this value.

        The plain one takes a rate's design effect as known. The cautious one allows for its being estimated
        from a few people's errors, which widens the real interval.
        """
        group = self.group
        if not group.is_rate:
            return self._mean(observed)
        observed = min(max(observed, 0.0), 1.0)
        rare = group.trials * min(observed, 1 - observed)
        if not cautious:
            return self.rate(observed, self.effect, rare / self.effect)
        # People's errors are given the fourth cumulant of a negative binomial.
        heaviness = 6 * self.effect - 6 + 1 / self.effect
        error_freedom = rare / (heaviness + 3 * rare / group.subjects)
        # An estimated design effect is noisy and is never taken below 1, so on average it is too high.
        noise = (self.effect + group.pair_effect(self.level)) * math.sqrt(2 / group.subjects)
        excess = (self.effect - 1) / noise
        floored = excess * float(ndtr(excess)) + math.exp(-(excess**2) / 2) / math.sqrt(2 * math.pi)
        return self.rate(observed, 1 + noise * floored, error_freedom)

    def rate(self, observed: float, effect: float, error_freedom: float) -> Rate:
        group = self.group
        errors, people, freedom = group.trials * observed, round(group.subjects), max(1.0, group.subjects - 1)
        if group.subject_trials <= 1:
            return Rate(errors, group.trials, people)
        return Rate.from_design(
            errors, group.trials, people, effect=effect, cluster=group.cluster, freedom=freedom,
            error_freedom=min(freedom, max(3.0, error_freedom)),
        )  # fmt: skip

    def _mean(self, observed: float) -> Mean:
        group, skewness = self.group, 0.0
        error = math.sqrt(self.variance * (1 + group.pair_effect(self.level) / self.effect))
        if group.sampling.relative:
            # People's mean durations are taken as lognormal. No sample shows a skewness above 1.
            variation = error / self.level * math.sqrt(group.subjects)
            skewness = math.tanh((3 + variation**2) * variation / math.sqrt(group.subjects))
        return Mean(
            observed, round(group.trials), round(group.subjects), math.nan, error, max(1.0, group.subjects - 1),
            skewness=skewness,
        )  # fmt: skip
