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
from typing import NamedTuple

from evenmatch.plan.model import Plan
from evenmatch.result.model import Results
from evenmatch.result.rates import RateRow
from evenmatch.result.values import Value, values_of
from evenmatch.stats.estimate import interval
from evenmatch.stats.power.groups import PAIR_SHARE, PlannedGroup, SamplingDesign
from evenmatch.stats.power.settle import GrowingGroup
from evenmatch.stats.roots import rough_root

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

    def as_planned(self, subject_share: float) -> PlannedGroup:
        """Return a `PlannedGroup` with the same people and trials, spread in the same way, and this subject share.

        Its design says how the trials would grow with more people. Normally each person keeps the same number of
        trials. But if the trials are of pairs, and a person has met at least half of the others, the study is taken to
        pair everyone with everyone, so that each person's trials grow with the group.

        The design's `evenness` is the plain mean of trials per person, divided by the trials that the design gives a
        person. With that factor, the design reproduces the observed number of trials at the observed number of people.
        """
        mean_trials = self._appearances / self.subjects
        sampling = SamplingDesign(
            per_subject=self.subject_trials,
            per_pair=self.per_pair,
            subject_share=subject_share,
            pair_share=PAIR_SHARE,
            evenness=mean_trials / self.subject_trials,
        )
        if self.per_pair:
            trials_if_all_met = self.per_pair * (self.subjects - 1)
            if trials_if_all_met > 0 and self.subject_trials >= trials_if_all_met / 2:
                sampling = replace(sampling, per_subject=_WITH_EVERYONE, evenness=mean_trials / trials_if_all_met)
        return PlannedGroup(sampling, subjects=self.subjects, trials=self.trials, subject_trials=self.subject_trials)

    def as_growing(self, subject_share: float) -> GrowingGroup:
        """Return the group with its rate and design effect, in the form that can be projected to more people."""
        return GrowingGroup(self.as_planned(subject_share), self.rate, self.design_effect or 1.0)

    def smaller_equivalent(self, subject_share: float, alpha: float) -> PlannedGroup | None:
        """Return a smaller group, of the same sampling design, whose expected interval is as wide as the observed one.

        Forecasts of power take all people as alike, and so would overrate a group in which a few people have most of
        the trials. The smaller group, of at least 2 people, stands in for such a group. Return None unless the group
        `has_uneven_trials`, and its interval is over `_FAR_WIDER` times as wide as expected for this many people.
        """
        if not self.design_effect or not self.has_uneven_trials:
            return None
        growing = self.as_growing(subject_share)

        def expected_width(subjects: float) -> float:
            """Return the width of the interval to expect if the group were cut down to this many people."""
            expected_estimate = growing.grown(more=subjects - self.subjects)
            lower, upper = interval(expected_estimate, alpha)
            return upper - lower

        if self.interval_width <= _FAR_WIDER * expected_width(self.subjects):
            return None
        # If even 2 people would give a narrower interval than was observed, the root is taken as 2.
        equivalent_subjects = rough_root(
            lambda subjects: expected_width(subjects) - self.interval_width, low=2, high=self.subjects, tolerance=0.5
        )
        same_design = growing.group.sampling
        return same_design.of(subjects=equivalent_subjects)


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


def observed_groups(plan: Plan, results: Results) -> dict[FamilyKey, ObservedGroups]:
    """Return the groups of every system, variable and metric in a result."""
    rates: dict[FamilyKey, dict[str | None, ObservedRate]] = defaultdict(dict)
    for row in results.rates:
        rates[FamilyKey(row.system, row.variable, row.metric)][row.group] = ObservedRate.of(row)

    observed = {}
    # `values[system, variable, metric][group]` is an estimate with its limits. The variable None is everyone.
    values = values_of(results)
    for (system, variable, metric), by_group in values.items():
        key = FamilyKey(system, variable, metric)
        if key in rates:
            observed[key] = _groups_of_rate(plan, metric, rates[key], pooled=by_group[POOL])
        else:
            subjects = {label: value.subjects or 0 for label, value in by_group.items()}
            # The tables of means and quantiles have no row for a variable's pool, so everyone's value stands in.
            of_everyone = values[system, None, metric][POOL]
            observed[key] = ObservedGroups(subjects, pooled=of_everyone)
    return observed


def _groups_of_rate(plan: Plan, metric: str, rates: Mapping[str | None, ObservedRate], pooled: Value) -> ObservedGroups:
    """Return the groups of an error rate, with the subject share that they show.

    If people have several trials and there are fewer than `ENOUGH_ERRORS` errors, the share is raised to at least the
    one that the plan assumes for sizing a study, or to the default.
    """
    # The pool is used only if there are no groups, since in it a gap between groups looks like clustering.
    groups = [rate for label, rate in rates.items() if rate.design_effect and (label is not POOL or len(rates) == 1)]
    share = estimate_subject_share(groups) or 0.0
    note = None
    few_errors = sum(rate.rarer_outcomes for rate in groups) < ENOUGH_ERRORS
    if few_errors and any(rate.subject_trials > 1 for rate in groups):
        assumed_design = SamplingDesign.planned(metric, subject_share=plan.sample_size.subject_share.get(metric))
        share = max(share, assumed_design.subject_share)
        note = f"Too few errors show how they cluster, so a subject share of {share:.2g} is assumed."
    subjects = {label: round(rate.subjects) for label, rate in rates.items()}
    return ObservedGroups(subjects, pooled, rates, share, note)


def estimate_subject_share(groups: Sequence[ObservedRate]) -> float | None:
    """Return the subject share that would cluster errors as these groups show, or None if they cannot tell.

    It is the share s that solves `sum_g w_g (D_g - predicted_g(s)) = 0`, where D_g is group g's observed design effect
    and w_g its `rarer_outcomes`.
    """
    # A group can tell only if it has errors, and its people have several trials or, for pairs, several partners.
    informative = [rate for rate in groups if rate.rarer_outcomes and rate.subject_trials > (rate.per_pair or 1)]
    if not informative:
        return None

    def unexplained_effect(share: float) -> float:
        weighted_excesses = []
        for rate in informative:
            predicted = rate.as_planned(share).effect(rate.rate)
            weighted_excesses.append(rate.rarer_outcomes * ((rate.design_effect or 1) - predicted))
        return sum(weighted_excesses)

    most = MOST_PAIRED_SHARE if any(rate.per_pair for rate in groups) else MOST_SHARE
    return rough_root(unexplained_effect, low=0.0, high=most, tolerance=1e-4)
