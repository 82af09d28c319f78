"""The groups of a finished study, as the power calculations need them. Only result rows are read, and no trials.

One person's trials are alike, so a rate's variance is that of independent trials times a *design effect*. The power
calculations describe this by a *subject share*: the share of the variance of scores that is due to the person. It is
estimated here as the share that would give the design effects that the groups showed. A non-mated trial has two people,
and a further fixed `PAIR_SHARE` of its variance is due to the pair.

A `PlannedGroup` is a number of people with a `SamplingDesign`, which says how trials fall among them. It predicts the
design effect at any rate. A `GrowingGroup` adds the observed rate, and predicts the interval with more people.

The *pool* of a variable is the trials of all its groups together.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.model import Plan
from evenmatch.result.model import Results
from evenmatch.result.rates import RateRow
from evenmatch.result.values import Value, values_of
from evenmatch.stats.estimate import intervals
from evenmatch.stats.power.groups import PAIR_SHARE, PlannedGroup, SamplingDesign
from evenmatch.stats.power.settle import GrowingGroup
from evenmatch.stats.roots import joint_crossings

POOL = None
"""The label under which the pool is kept among the groups. Where there is no variable, the pool is everyone."""
ENOUGH_ERRORS = 30
"""With fewer errors than this in all the groups together, the data say little of how errors cluster."""
MOST_SHARE = 0.99
"""The largest subject share that is ever estimated."""
MOST_PAIRED_SHARE = (MOST_SHARE - PAIR_SHARE) / 2
"""The largest estimate for non-mated trials, where two people's shares and the pair's add up to `MOST_SHARE`."""
_EVEN_ENOUGH = 0.75
"""Trials are evenly spread if the plain mean of trials per person is at least this share of `per_subject`."""
_FAR_WIDER = 1.5
"""An interval is far wider than expected at more than this many times the width."""
_WITH_EVERYONE = math.inf
"""As a design's trials per person, this means that each person is paired with all the others, however many they are."""


@dataclass(frozen=True)
class ObservedRate:
    """What the power calculations need of one row of the table `rates`."""

    label: str | None
    """The group, or None for the pool or for everyone."""
    subjects: float
    trials: float
    errors: float
    design_effect: float | None
    """None where there are no trials, or one person is in all of them."""
    per_subject: float | None
    """The trials per person, averaged over trials: `sum m_i^2 / sum m_i`, where person i is in m_i trials."""
    per_pair: float | None
    """The trials per pair of people, averaged over trials. None where a trial belongs to one person."""
    withheld: bool
    """Whether the group is left out of comparisons, as for having too few people."""
    interval_width: float = 0.0
    fails_whole: bool = False
    """Whether one event is known to fail all of a person's trials at once, as a failure to enrol does in GFRR."""

    @classmethod
    def of(cls, row: RateRow) -> "ObservedRate":
        """Return the figures of a row, with 0 for a count that it lacks."""
        return cls(
            label=row.group,
            subjects=row.subjects or 0,
            trials=row.trials or 0,
            errors=row.errors or 0,
            design_effect=row.design_effect,
            per_subject=row.trials_per_subject,
            per_pair=row.trials_per_pair,
            withheld=row.withheld,
            interval_width=(row.upper or 0) - (row.lower or 0),
            fails_whole=metric_entry(row.metric).needs_log,
        )

    @property
    def rate(self) -> float:
        """Errors over trials."""
        return self.errors / self.trials

    @property
    def rarer_outcomes(self) -> float:
        """The number of errors, or of successes if they are fewer. 0 for a group without a design effect.

        This measures how much the group can tell about clustering.
        """
        if not self.design_effect:
            return 0
        return min(self.errors, self.trials - self.errors)

    @property
    def _appearances(self) -> float:
        """The sum over people of the trials that they are in, which counts a pair's trial twice."""
        return self.trials * 2 if self.per_pair else self.trials

    @property
    def subject_trials(self) -> float:
        """The trials that one person is in: `per_subject` or, where the row lacks that, the plain mean."""
        return self.per_subject or self._appearances / self.subjects

    @property
    def has_uneven_trials(self) -> bool:
        """Whether a few people have far more of the trials than the rest."""
        return self._appearances < _EVEN_ENOUGH * self.subjects * (self.per_subject or 0)

    def as_planned(self, subject_share: float, as_if_alike: bool = False) -> PlannedGroup:
        """Return a `PlannedGroup` with the same people and trials, spread in the same way, and this subject share.

        Its design says how the trials would grow with more people. Normally each person keeps the same number of
        trials. But if the trials are of pairs, and a person has met at least half of the others, the study is taken to
        pair everyone with everyone, so that each person's trials grow with the group.

        The design's `evenness` is the plain mean of trials per person, divided by the trials that the design gives a
        person. With that factor, the design reproduces the observed number of trials at the observed number of people.
        With `as_if_alike`, every person counts fully towards the degrees of freedom, however uneven the trials are.
        """
        mean_trials = self._appearances / self.subjects
        evenness = mean_trials / self.subject_trials
        sampling = SamplingDesign(
            per_subject=self.subject_trials,
            per_pair=self.per_pair or 0.0,
            subject_share=subject_share,
            pair_share=PAIR_SHARE,
            evenness=evenness,
            # A row does not hold its degrees of freedom. Their share is never above the evenness, and is about its cube
            # for lognormal numbers of trials. The floor serves where the people with many trials are all alike.
            effective_share=1.0 if as_if_alike else evenness * max(evenness**2, 0.25),
            fails_whole=self.fails_whole,
        )
        if self.per_pair:
            trials_if_all_met = self.per_pair * (self.subjects - 1)
            if trials_if_all_met > 0 and self.subject_trials >= trials_if_all_met / 2:
                sampling = replace(sampling, per_subject=_WITH_EVERYONE, evenness=mean_trials / trials_if_all_met)
        return PlannedGroup(sampling, subjects=self.subjects, trials=self.trials, subject_trials=self.subject_trials)

    def as_growing(self, subject_share: float, as_if_alike: bool = False) -> GrowingGroup:
        """Return the group with its rate and design effect, in the form that can be projected to more people."""
        return GrowingGroup(self.as_planned(subject_share, as_if_alike), self.rate, self.design_effect or 1.0)


class FamilyKey(NamedTuple):
    """Names one metric of one system, over the groups of a variable. Without a variable it is over everyone."""

    system: str
    variable: str | None
    metric: str


@dataclass(frozen=True)
class ObservedGroups:
    """What a study found of one metric of one system, in the groups of a variable."""

    subjects: Mapping[str | None, int]
    """The people in each group."""
    pooled: Value
    """The value of all the groups together."""
    rates: Mapping[str | None, ObservedRate] = field(default_factory=dict)
    """Each group's rate, and the pool's under `POOL`. Empty for a mean or quantile."""
    subject_share: float = 0.0
    """The share of score variance that is due to the person."""
    note: str | None = None
    """A sentence for the reader, if the errors were too few to estimate `subject_share` and it was assumed."""
    smaller_equivalents: dict[str | None, float] = field(default_factory=dict)
    """For each group in which a few people have most of the trials, the number of people that it is worth."""

    @cached_property
    def compared(self) -> list[str | None]:
        """The groups behind a row that names none, such as a Gini: those that are not withheld.

        If the family is about everyone, and there are no groups, this is `[POOL]`.
        """
        if len(self.subjects) == 1:
            return [POOL]
        return [label for label, rate in self.rates.items() if label is not POOL and not rate.withheld]

    def planned(self, label: str | None) -> PlannedGroup:
        """Return a group as a forecast of power should take it: as it was, or as the smaller group that it is worth."""
        rate = self.rates[label]
        if label in self.smaller_equivalents:
            return rate.as_planned(self.subject_share, as_if_alike=True).sampling.of(self.smaller_equivalents[label])
        return rate.as_planned(self.subject_share)


def observed_groups(plan: Plan, results: Results) -> dict[FamilyKey, ObservedGroups]:
    """Return the groups of every system, variable and metric in a result."""
    rates: dict[FamilyKey, dict[str | None, ObservedRate]] = defaultdict(dict)
    for row in results.rates:
        rates[FamilyKey(row.system, row.variable, row.metric)][row.group] = ObservedRate.of(row)

    shares = dict(zip(rates, estimate_subject_shares([_clustered(family) for family in rates.values()]), strict=True))
    observed = {}
    # `values[system, variable, metric][group]` is an estimate with its limits. The variable None is everyone.
    values = values_of(results)
    for (system, variable, metric), by_group in values.items():
        key = FamilyKey(system, variable, metric)
        if key in rates:
            observed[key] = _groups_of_rate(plan, metric, rates[key], by_group[POOL], shares[key] or 0.0)
        else:
            subjects = {label: value.subjects or 0 for label, value in by_group.items()}
            # The tables of means and quantiles have no row for a variable's pool, so everyone's value stands in.
            of_everyone = values[system, None, metric][POOL]
            observed[key] = ObservedGroups(subjects, pooled=of_everyone)
    _add_smaller_equivalents(list(observed.values()), plan.analysis.alpha)
    return observed


def _clustered(rates: Mapping[str | None, ObservedRate]) -> list[ObservedRate]:
    """Return the groups that show how errors cluster.

    The pool is used only if there are no groups, since in it a gap between groups looks like clustering.
    """
    return [rate for label, rate in rates.items() if rate.design_effect and (label is not POOL or len(rates) == 1)]


def _groups_of_rate(
    plan: Plan, metric: str, rates: Mapping[str | None, ObservedRate], pooled: Value, share: float
) -> ObservedGroups:
    """Return the groups of an error rate, with the subject `share` that they show.

    If people have several trials and there are fewer than `ENOUGH_ERRORS` errors, the share is raised to at least the
    one that the plan assumes for sizing a study, or to the default.
    """
    groups = _clustered(rates)
    note = None
    few_errors = sum(rate.rarer_outcomes for rate in groups) < ENOUGH_ERRORS
    if few_errors and any(rate.subject_trials > 1 for rate in groups):
        assumed_design = SamplingDesign.planned(metric, subject_share=plan.sample_size.subject_share.get(metric))
        share = max(share, float(assumed_design.subject_share))
        note = f"Too few errors show how they cluster, so a subject share of {share:.2g} is assumed."
    subjects = {label: round(rate.subjects) for label, rate in rates.items()}
    return ObservedGroups(subjects, pooled, rates, share, note)


def estimate_subject_shares(families: Sequence[Sequence[ObservedRate]]) -> list[float | None]:
    """Return, for each family of groups, the subject share that would cluster errors as they show. None if unknown.

    It is the share s that solves `sum_g w_g (D_g - predicted_g(s)) = 0`, where D_g is group g's observed design effect
    and w_g its `rarer_outcomes`.
    """
    informative, family_of = [], []
    for position, family in enumerate(families):
        for rate in family:
            # A group can tell only if it has errors, and its people have several trials or, for pairs, partners.
            if rate.rarer_outcomes and rate.subject_trials > (rate.per_pair or 1):
                informative.append(rate)
                family_of.append(position)
    if not informative:
        return [None] * len(families)
    observed = GrowingGroup.stacked([rate.as_growing(subject_share=0.0) for rate in informative])
    weights = np.array([rate.rarer_outcomes for rate in informative])

    def unexplained_effects(shares: Floats) -> Floats:
        sampling = replace(observed.group.sampling, subject_share=shares[family_of])
        predicted = replace(observed.group, sampling=sampling).effect(observed.rate)
        return np.bincount(family_of, weights * (observed.design_effect - predicted), len(families)).astype(float)

    most = [MOST_PAIRED_SHARE if any(rate.per_pair for rate in family) else MOST_SHARE for family in families]
    shares = joint_crossings(unexplained_effects, 0.0, most, tolerance=1e-4).tolist()
    known = set(family_of)
    return [share if position in known else None for position, share in enumerate(shares)]


def _add_smaller_equivalents(families: Sequence[ObservedGroups], alpha: float) -> None:
    """Fill in `smaller_equivalents`: the people at which a group's expected interval is as wide as its observed one.

    Forecasts of power would overrate a group in which a few people have most of the trials. A smaller group, of at
    least 2 people, stands in for one that `has_uneven_trials`, and whose interval is over `_FAR_WIDER` times as wide as
    it would be if its people were alike.
    """
    uneven = []
    for family in families:
        uneven += [(family, rate) for rate in family.rates.values() if rate.design_effect and rate.has_uneven_trials]
    if not uneven:
        return
    growing = GrowingGroup.stacked([rate.as_growing(family.subject_share, as_if_alike=True) for family, rate in uneven])
    widths = np.array([rate.interval_width for _, rate in uneven])
    present = np.asarray(growing.group.subjects)

    def expected_widths(subjects: Floats) -> Floats:
        lower, upper = intervals(growing.grown(more=subjects - present), alpha)
        return upper - lower

    far_wider = np.flatnonzero(widths > _FAR_WIDER * expected_widths(present))
    if not len(far_wider):
        return
    equivalents = joint_crossings(lambda subjects: expected_widths(subjects) - widths, 2, present, tolerance=0.5)
    for position in far_wider:
        family, rate = uneven[position]
        family.smaller_equivalents[rate.label] = float(equivalents[position])
