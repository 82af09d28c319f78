"""A group as it is planned: its people, how trials fall among them, and the interval to expect of it.

The model is that a trial's score is normal, with a part that is due to the person and, for a trial of two people, a
part that is due to the pair. The "subject share" and "pair share" are those parts of the variance. They make one
person's trials alike, and so give a design effect: how many times the variance of independent trials to expect.

A `SamplingDesign` and a number of people make a `PlannedGroup`. That and a true rate or mean, the `level`, make a
`GroupForecast`. Every figure may be an array, so that one object stands for many groups, which are worked out together.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, owens_t

from evenmatch._arrays import Bools, Floats
from evenmatch.catalogue.metrics import base_metric, metric_entry
from evenmatch.stats.estimate import Estimates
from evenmatch.stats.means import Means
from evenmatch.stats.rates import LEAST_ERROR_FREEDOM, RateDesigns, Rates

Numbers = float | Floats
"""One number, or an array with an item for each group."""

MATED_SHARE = 0.3
"""The default subject share, where a trial belongs to one person."""
NON_MATED_SHARE = 0.1
"""The default subject share of each of the two people of a non-mated trial."""
PAIR_SHARE = 0.1
"""The default pair share."""
MOST_SUBJECTS = 100_000_000
"""The most people per group that a search for a sample size tries."""


@np.errstate(divide="ignore", invalid="ignore")
def error_correlation(rate: Numbers, share: Numbers) -> Floats:
    """Return the correlation of two trials' errors, where their normal scores have the correlation `share`.

    It is `(Phi2(q, q; share) - p^2) / (p (1 - p))`, where p is the rate, q its normal quantile and Phi2 the bivariate
    normal distribution function.

    References:
        Owen, D. B. (1956). Tables for computing bivariate normal probabilities. Annals of Mathematical Statistics
        27(4), 1075-1090.
    """
    # Owen's T gives the chance that the first trial is an error and the second is not.
    only_first_errs = 2 * owens_t(ndtri(rate), np.sqrt((1 - share) / (1 + share)))
    correlation = 1 - only_first_errs / (rate * (1 - rate))
    return np.where((share > 0) & (correlation > 0), correlation, 0.0)


@dataclass(frozen=True)
class SamplingDesign:
    """How trials fall among people, and how alike the trials of one person are, for a group of any size."""

    per_subject: Numbers = 1.0
    """The number of trials that a person is in. Where people have unequal numbers M_i, it is the mean weighted by
    trials, `sum M_i^2 / sum M_i`. Infinity stands for pairing everyone with everyone: the number then depends on the
    size of the group, and `of` works it out."""
    per_pair: Numbers = 0.0
    """The trials that a pair of people has. It is 0 where a trial belongs to one person."""
    subject_share: Numbers = MATED_SHARE
    """The share of score variance that is due to the person."""
    pair_share: Numbers = PAIR_SHARE
    """The share of score variance that is due to the pair."""
    evenness: Numbers = 1.0
    """The plain mean of people's numbers of trials, divided by `per_subject`. It is 1 if all have equally many, and
    otherwise lower."""
    effective_share: Numbers = 1.0
    """The share of the people that count towards the degrees of freedom. It is below 1 where trials are uneven."""
    fails_whole: bool | Bools = False
    """Whether one event is known to fail all of a person's trials at once, as a failure to enrol does in GFRR."""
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
        per_pair = 0.0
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
        return cls(
            per_subject, per_pair, subject_share, pair_share, fails_whole=entry.needs_log, sd=sd, relative=relative
        )

    def of(self, subjects: Numbers) -> "PlannedGroup":
        """Return a group of `subjects` people under this design."""
        are_pairs = self.per_pair > 0
        # Nobody can have more partners than the rest of the group.
        most_trials = np.where(are_pairs, self.per_pair * (subjects - 1), np.inf)
        subject_trials = np.minimum(self.per_subject, most_trials)
        # Summing over people counts a pair's trial twice, once for each of its two people.
        trials = subjects * subject_trials * self.evenness / np.where(are_pairs, 2, 1)
        return PlannedGroup(self, subjects, trials, subject_trials)


@dataclass(frozen=True)
class PlannedGroup:
    """A group of a given size under a sampling design. Its numbers of people and trials need not be whole."""

    sampling: SamplingDesign
    subjects: Numbers
    trials: Numbers
    subject_trials: Numbers
    """The number of trials that a person is in. It is `sampling.per_subject`, capped by the partners available."""

    @classmethod
    def stacked(cls, groups: Sequence["PlannedGroup"], shape: tuple[int, ...] = (-1,)) -> "PlannedGroup":
        """Return single groups that are measured by rates as one array of groups, which has this `shape`."""

        def array(values: Sequence[Numbers | Bools]) -> Floats:
            return np.array(values, np.float64).reshape(shape)

        designs = [group.sampling for group in groups]
        sampling = SamplingDesign(
            per_subject=array([design.per_subject for design in designs]),
            per_pair=array([design.per_pair for design in designs]),
            subject_share=array([design.subject_share for design in designs]),
            pair_share=array([design.pair_share for design in designs]),
            evenness=array([design.evenness for design in designs]),
            effective_share=array([design.effective_share for design in designs]),
            fails_whole=array([design.fails_whole for design in designs]) > 0,
        )
        return cls(
            sampling,
            subjects=array([group.subjects for group in groups]),
            trials=array([group.trials for group in groups]),
            subject_trials=array([group.subject_trials for group in groups]),
        )

    @property
    def is_rate(self) -> bool:
        """Whether it is measured by a rate, and not by a mean."""
        return self.sampling.sd is None

    @cached_property
    def rate_designs(self) -> RateDesigns:
        """The group as the limits of a rate need it: its degrees of freedom, and the size of its unseen cluster."""
        are_pairs = self.sampling.per_pair > 0
        mean_trials = self.trials * np.where(are_pairs, 2, 1) / self.subjects
        second = self.subjects * mean_trials * self.subject_trials

        def designs(pair_trials_squared: Numbers | None) -> RateDesigns:
            return RateDesigns.from_sums(
                self.trials,
                second=second,
                fourth=second**2 / (self.subjects * self.sampling.effective_share),
                most=np.maximum(1.0, self.subject_trials),
                subjects=self.subjects,
                pair_trials_squared=pair_trials_squared,
                lump=np.where(self.sampling.fails_whole, mean_trials, 1.0),
            )

        of_people, of_pairs = designs(None), designs(self.trials * self.sampling.per_pair)
        return replace(
            of_people,
            leverage=np.asarray(1 / self.subjects),  # A forecast has no one person who is in every trial.
            cluster=np.where(are_pairs, of_pairs.cluster, of_people.cluster),
            gap_cluster=np.where(are_pairs, of_pairs.gap_cluster, of_people.gap_cluster),
            hub_factor=np.where(are_pairs, of_pairs.hub_factor, of_people.hub_factor),
        )

    def times(self, copies: Numbers) -> "PlannedGroup":
        """Return `copies` such groups pooled into one, with no trials between people of different copies."""
        return replace(self, subjects=self.subjects * copies, trials=self.trials * copies)

    def effect(self, level: Numbers) -> Floats:
        """Return the design effect where the true rate or mean is `level`.

        It is `1 + (m - 1) rho_subject` for m trials a person. For pairs, with d partners and m trials a pair, it is
        `1 + (m - 1) rho_pair + 2 m (d - 1) rho_subject`. Each rho is the correlation of two trials that share a person
        or a pair: that of their scores for a mean, and their `error_correlation` for a rate.

        References:
            Rao, J. N. K. and Scott, A. J. (1992). A simple method for the analysis of clustered binary data.
            Biometrics 48(2), 577-585.
        """
        rho_subject = self._correlation(level, self.sampling.subject_share)
        of_people = 1 + (self.subject_trials - 1) * rho_subject
        trials_with_other_partners = np.maximum(0.0, self.subject_trials - self.sampling.per_pair)
        of_pairs = self.pair_effect(level) + 2 * trials_with_other_partners * rho_subject
        return np.where(self.sampling.per_pair > 0, of_pairs, of_people)

    def pair_effect(self, level: Numbers) -> Floats:
        """Return the part of the design effect that lies within pairs, `1 + (m - 1) rho_pair`, or 0 without pairs.

        A sum over people counts this part twice.
        """
        per_pair = self.sampling.per_pair
        # Two trials of one pair share both people and the pair.
        score_correlation = 2 * self.sampling.subject_share + self.sampling.pair_share
        return np.where(per_pair > 0, 1 + (per_pair - 1) * self._correlation(level, score_correlation), 0.0)

    def _correlation(self, level: Numbers, score_correlation: Numbers) -> Numbers:
        """Return the correlation of two trials' outcomes, given that of their scores."""
        return error_correlation(level, score_correlation) if self.is_rate else score_correlation

    def at(self, level: Numbers) -> "GroupForecast":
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
    level: Numbers
    effect: Floats
    """The design effect."""
    variance: Floats
    """The variance of the group's estimate."""

    def rate(self) -> Rates:
        """Return the rate, with its limits, of a study that observes just this level and design effect.

        The limits allow for the design effect being estimated from a few people's errors, as it is in a real study.
        """
        group = self.group
        errors = group.trials * self.level
        # A pair's error counts for both its people, and so the variance within pairs comes twice in their errors.
        times_counted = np.where(group.sampling.per_pair > 0, 2, 1)
        rarer_outcomes = times_counted * np.minimum(errors, group.trials - errors)
        effect_of_sum = self.effect + group.pair_effect(self.level)
        dispersion = effect_of_sum / times_counted
        # These are Satterthwaite's degrees of freedom, (sum R^2)^2 / sum R^4 over people's residuals R, if a person's
        # errors are negative binomial. With the mean m and the variance E m, for the dispersion E, its fourth
        # cumulant is m E^2 (6 E - 6 + 1 / E). As nobody has more errors than their M trials, it is at most m E M^2.
        scaled_fourth_cumulant = np.minimum(6 * dispersion - 6 + 1 / dispersion, group.subject_trials**2 / dispersion)
        satterthwaite = rarer_outcomes / (scaled_fourth_cumulant + 3 * rarer_outcomes / group.subjects)
        # Where trials are uneven, the few people with most of them also have most of the errors.
        satterthwaite = satterthwaite * np.sqrt(group.sampling.effective_share)
        designs = group.rate_designs
        error_freedom = np.minimum(designs.freedom, np.maximum(LEAST_ERROR_FREEDOM, satterthwaite))
        estimated_effect = _mean_estimated_effect(self.effect, effect_of_sum * np.sqrt(2 / group.subjects))
        return Rates.from_design(designs, errors, effect=estimated_effect, error_freedom=error_freedom)

    def estimate(self, observed: Numbers) -> Estimates:
        """Return the rate or mean, with its limits, that the study would give on observing this value.

        A study that sees more errors also sees them cluster more, so a rate has the design effect of what is observed.
        """
        if self.group.is_rate:
            return self.group.at(np.clip(observed, 0.0, 1.0)).rate()
        return self._mean(observed)

    def _mean(self, observed: Numbers) -> Means:
        """Return the mean, with its limits, of a study that observes this value.

        A real study estimates the variance by a sum over people, which counts the part within pairs twice. The standard
        error here is enlarged to match.
        """
        group = self.group
        standard_error = np.sqrt(self.variance * (1 + group.pair_effect(self.level) / self.effect))
        skewness = np.zeros_like(standard_error)
        if group.sampling.relative:
            # People's mean durations are taken as lognormal, whose skewness follows from the coefficient of variation.
            # No sample shows a skewness of its mean above 1, hence the tanh.
            variation = standard_error / self.level * np.sqrt(group.subjects)
            skewness = np.tanh((3 + variation**2) * variation / np.sqrt(group.subjects))
        return Means.of(
            observed,
            trials=group.trials,
            subjects=group.subjects,
            standard_error=standard_error,
            freedom=np.maximum(1.0, group.subjects - 1),
            skewness=skewness,
        )


def _mean_estimated_effect(effect: Floats, standard_error: Floats) -> Floats:
    """Return the design effect that a study estimates on average, given the true one and the estimate's noise.

    The estimate is never taken below 1, so it runs high. The result is the mean of `max(1, X)`, where X is normal.
    """
    z = (effect - 1) / standard_error
    normal_density = np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    return np.asarray(1 + standard_error * (z * ndtr(z) + normal_density))
