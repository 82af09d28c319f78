"""A group as it is planned: its people, how trials fall among them, and the interval to expect of it.

The model is that a trial's score is normal, with a part that is due to the person and, for a trial of two people, a
part that is due to the pair. The "subject share" and "pair share" are those parts of the variance. They make one
person's trials alike, and so give a design effect: how many times the variance of independent trials to expect.

A `SamplingDesign` and a number of people make a `PlannedGroup`. That and a true rate or mean, the `level`, make a
`GroupForecast`.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from scipy.special import ndtr, ndtri, owens_t

from evenmatch.catalogue.metrics import base_metric, metric_entry
from evenmatch.stats.estimate import Estimate
from evenmatch.stats.means import Mean
from evenmatch.stats.rates import LEAST_ERROR_FREEDOM
from evenmatch.stats.scalar_rates import Rate

MATED_SHARE = 0.3
"""The default subject share, where a trial belongs to one person."""
NON_MATED_SHARE = 0.1
"""The default subject share of each of the two people of a non-mated trial."""
PAIR_SHARE = 0.1
"""The default pair share."""
MOST_SUBJECTS = 100_000_000
"""The most people per group that a search for a sample size tries."""


@lru_cache(maxsize=64)
def error_correlation(rate: float, share: float) -> float:
    """Return the correlation of two trials' errors, where their normal scores have the correlation `share`.

    It is `(Phi2(q, q; share) - p^2) / (p (1 - p))`, where p is the rate, q its normal quantile and Phi2 the bivariate
    normal distribution function.

    References:
        Owen, D. B. (1956). Tables for computing bivariate normal probabilities. Annals of Mathematical Statistics
        27(4), 1075-1090.
    """
    if share <= 0 or not 0 < rate < 1:
        return 0.0
    # Owen's T gives the chance that the first trial is an error and the second is not.
    only_first_errs = 2 * float(owens_t(ndtri(rate), math.sqrt((1 - share) / (1 + share))))
    return max(0.0, 1 - only_first_errs / (rate * (1 - rate)))


@dataclass(frozen=True)
class SamplingDesign:
    """How trials fall among people, and how alike the trials of one person are, for a group of any size."""

    per_subject: float = 1.0
    """The number of trials that a person is in. Where people have unequal numbers M_i, it is the mean weighted by
    trials, `sum M_i^2 / sum M_i`. Infinity stands for pairing everyone with everyone: the number then depends on the
    size of the group, and `of` works it out."""
    per_pair: float | None = None
    """The trials that a pair of people has. None where a trial belongs to one person."""
    subject_share: float = MATED_SHARE
    """The share of score variance that is due to the person."""
    pair_share: float = PAIR_SHARE
    """The share of score variance that is due to the pair."""
    evenness: float = 1.0
    """The plain mean of people's numbers of trials, divided by `per_subject`. It is 1 if all have equally many, and
    otherwise lower."""
    sd: float | None = None
    """The standard deviation of one trial's value. None for a rate."""
    relative: bool = False
    """Whether `sd` is a multiple of the mean, as it tends to be for durations."""

    @classmethod
    def planned(
        cls,
        metric: str,
        trials: float | None = None,
        *,
        partners: float | None = None,
        subject_share: float | None = None,
        pair_share: float | None = None,
        sd: float | None = None,
        baseline: float = 1.0,
    ) -> "SamplingDesign":
        """Return the design from a planner's figures, with defaults for the rest.

        Args:
            metric: The metric's name.
            trials: The trials of each person or, for a non-mated metric, of each pair. 1 by default.
            partners: For a non-mated metric, how many others a person is paired with. By default, the whole group.
            subject_share: The share of score variance that is due to the person.
            pair_share: The share that is due to the pair.
            sd: The standard deviation of one trial's value, which makes this the design of a mean and not of a rate.
            baseline: For a mean duration, the mean at which `sd` holds.
        """
        entry = metric_entry(metric)
        per_subject = trials or 1.0
        per_pair = None
        if entry.has_two_people:
            per_pair = per_subject
            # Without a number of partners, everyone is paired with everyone, for which `per_subject` is infinite.
            per_subject = per_pair * (partners or math.inf)
        if subject_share is None:
            subject_share = entry.subject_share or (NON_MATED_SHARE if entry.has_two_people else MATED_SHARE)
        if pair_share is None:
            pair_share = PAIR_SHARE
        # A percentile of a duration has the mean duration as its base metric, and so is left out here.
        is_mean_duration = entry.kind == "duration" and base_metric(metric) == metric
        relative = is_mean_duration and sd is not None
        if relative and sd:
            sd = sd / baseline
        return cls(per_subject, per_pair, subject_share, pair_share, sd=sd, relative=relative)

    def of(self, subjects: float) -> "PlannedGroup":
        """Return a group of `subjects` people under this design."""
        if self.per_pair is None:
            trials = subjects * self.per_subject * self.evenness
            return PlannedGroup(self, subjects, trials, subject_trials=self.per_subject)
        # Nobody can have more partners than the rest of the group.
        subject_trials = min(self.per_subject, self.per_pair * (subjects - 1))
        # Summing over people counts each trial twice, once for each of its two people.
        trials = subjects * subject_trials * self.evenness / 2
        return PlannedGroup(self, subjects, trials, subject_trials)


@dataclass(frozen=True)
class PlannedGroup:
    """A group of a given size under a sampling design. Its numbers of people and trials need not be whole."""

    sampling: SamplingDesign
    subjects: float
    trials: float
    subject_trials: float
    """The number of trials that a person is in. It is `sampling.per_subject`, capped by the partners available."""

    @property
    def is_rate(self) -> bool:
        """Whether it is measured by a rate, and not by a mean."""
        return self.sampling.sd is None

    @property
    def cluster(self) -> float:
        """The size of a cluster of errors that a study may miss, for which a rate's upper limit allows.

        This is w, the "unseen cluster" of `stats.rates`.
        """
        if self.sampling.per_pair is None:
            return (1 + self.subject_trials) / 2
        return min(self.subject_trials, 1 + self.sampling.per_pair)

    def times(self, copies: int) -> "PlannedGroup":
        """Return `copies` such groups pooled into one, with no trials between people of different copies."""
        return replace(self, subjects=self.subjects * copies, trials=self.trials * copies)

    def effect(self, level: float) -> float:
        """Return the design effect where the true rate or mean is `level`.

        It is `1 + (m - 1) rho_subject` for m trials a person. For pairs, with d partners and m trials a pair, it is
        `1 + (m - 1) rho_pair + 2 m (d - 1) rho_subject`. Each rho is the correlation of two trials that share a person
        or a pair: that of their scores for a mean, and their `error_correlation` for a rate.

        References:
            Rao, J. N. K. and Scott, A. J. (1992). A simple method for the analysis of clustered binary data.
            Biometrics 48(2), 577-585.
        """
        rho_subject = self._correlation(level, self.sampling.subject_share)
        if self.sampling.per_pair is None:
            return 1 + (self.subject_trials - 1) * rho_subject
        trials_with_other_partners = max(0.0, self.subject_trials - self.sampling.per_pair)
        return self.pair_effect(level) + 2 * trials_with_other_partners * rho_subject

    def pair_effect(self, level: float) -> float:
        """Return the part of the design effect that lies within pairs, `1 + (m - 1) rho_pair`, or 0 without pairs.

        A sum over people counts this part twice.
        """
        per_pair = self.sampling.per_pair
        if per_pair is None:
            return 0.0
        # Two trials of one pair share both people and the pair.
        score_correlation = 2 * self.sampling.subject_share + self.sampling.pair_share
        # With one trial a pair, rho_pair is multiplied by 0, and so need not be worked out.
        rho_pair = self._correlation(level, score_correlation) if per_pair > 1 else score_correlation
        return 1 + (per_pair - 1) * rho_pair

    def _correlation(self, level: float, score_correlation: float) -> float:
        """Return the correlation of two trials' outcomes, given that of their scores."""
        return error_correlation(level, score_correlation) if self.is_rate else score_correlation

    def at(self, level: float) -> "GroupForecast":
        """Return what to expect of the group where its true rate or mean is `level`."""
        effect = self.effect(level)
        sd = self.sampling.sd
        if sd is None:
            trial_variance = level * (1 - level)
        elif self.sampling.relative:
            trial_variance = (sd * level) ** 2
        else:
            trial_variance = sd**2
        return GroupForecast(self, level, effect, variance=trial_variance * effect / self.trials)


class GroupForecast(NamedTuple):
    """What a study should find for a planned group whose true rate or mean is `level`."""

    group: PlannedGroup
    level: float
    effect: float
    """The design effect."""
    variance: float
    """The variance of the group's estimate."""

    def estimate(self, observed: float, cautious: bool = False) -> Estimate:
        """Return the estimate, with its limits, that the study would give on observing this value.

        By default a rate's design effect is taken as known. `cautious` allows for its being estimated from a few
        people's errors, as it is in a real study, which widens the interval. It makes no difference to a mean.
        """
        group = self.group
        if not group.is_rate:
            return self._mean(observed)
        observed = min(max(observed, 0.0), 1.0)
        rarer_outcomes = group.trials * min(observed, 1 - observed)
        if not cautious:
            # The errors' degrees of freedom are taken as their effective number.
            return self.rate(observed, self.effect, error_freedom=rarer_outcomes / self.effect)
        # These are Satterthwaite's degrees of freedom, (sum R^2)^2 / sum R^4 over people's residuals R, if a person's
        # errors are negative binomial. With the mean m and the variance E m, for the design effect E, its fourth
        # cumulant is m E^2 (6 E - 6 + 1 / E).
        scaled_fourth_cumulant = 6 * self.effect - 6 + 1 / self.effect
        error_freedom = rarer_outcomes / (scaled_fourth_cumulant + 3 * rarer_outcomes / group.subjects)
        return self.rate(observed, self._mean_estimated_effect(), error_freedom)

    def _mean_estimated_effect(self) -> float:
        """Return the design effect that a study estimates on average.

        The estimate is noisy and is never taken below 1, so it runs high. The result is the mean of `max(1, X)`, where
        X is normal around the true design effect, with the relative standard error of a variance, `sqrt(2 / people)`.
        """
        # The noise is that of a sum over people, in which the part within pairs comes twice.
        standard_error = (self.effect + self.group.pair_effect(self.level)) * math.sqrt(2 / self.group.subjects)
        z = (self.effect - 1) / standard_error
        normal_density = math.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
        return 1 + standard_error * (z * float(ndtr(z)) + normal_density)

    def rate(self, observed: float, effect: float, error_freedom: float) -> Rate:
        """Return the `Rate`, with its limits, of a study that observes the rate `observed` and the design `effect`.

        `error_freedom` is Satterthwaite's degrees of freedom of the variance of the errors. If nobody has two trials,
        it and `effect` are ignored, and the interval is Clopper and Pearson's.
        """
        group = self.group
        errors = group.trials * observed
        people = round(group.subjects)
        if group.subject_trials <= 1:
            return Rate(errors, group.trials, people)
        freedom = max(1.0, group.subjects - 1)
        return Rate.from_design(
            errors,
            group.trials,
            people,
            effect=effect,
            cluster=group.cluster,
            freedom=freedom,
            error_freedom=min(freedom, max(LEAST_ERROR_FREEDOM, error_freedom)),
        )

    def _mean(self, observed: float) -> Mean:
        """Return the `Mean`, with its limits, of a study that observes this value.

        A real study estimates the variance by a sum over people, which counts the part within pairs twice. The standard
        error here is enlarged to match.
        """
        group = self.group
        standard_error = math.sqrt(self.variance * (1 + group.pair_effect(self.level) / self.effect))
        skewness = 0.0
        if group.sampling.relative:
            # People's mean durations are taken as lognormal, whose skewness follows from the coefficient of variation.
            # No sample shows a skewness of its mean above 1, hence the tanh.
            variation = standard_error / self.level * math.sqrt(group.subjects)
            skewness = math.tanh((3 + variation**2) * variation / math.sqrt(group.subjects))
        return Mean(
            value=observed,
            trials=round(group.trials),
            subjects=round(group.subjects),
            sd=math.nan,  # The limits do not use it.
            standard_error=standard_error,
            freedom=max(1.0, group.subjects - 1),
            skewness=skewness,
        )
