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
    width: float = 0.0
    """The width of the rate's interval."""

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
            width=(row.upper or 0) - (row.lower or 0),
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
    def uneven(self) -> bool:
        """Whether a few people have far more of the trials than the rest."""
        return self._appearances < _EVEN_ENOUGH * self.subjects * (self.per_subject or 0)

    def as_planned(self, subject_share: float) -> PlannedGroup:
        """Return a planned group with the same people and trials, spread in the same way, and this subject share."""
        mean_trials = self._appearances / self.subjects
        subject_trials = self.per_subject or mean_trials
        evenness = mean_trials / subject_trials
        sampling = SamplingDesign(subject_trials, self.per_pair, subject_share, PAIR_SHARE, evenness)
        if self.per_pair:
            trials_with_everyone = self.per_pair * (self.subjects - 1)
            if 2 * subject_trials >= trials_with_everyone > 0:
                # Most people met most others, and are taken to go on doing so as the group grows.
                sampling = replace(sampling, per_subject=math.inf, evenness=mean_trials / trials_with_everyone)
        return PlannedGroup(sampling, self.subjects, self.trials, subject_trials)

    def as_growing(self, subject_share: float) -> GrowingGroup:
        """Return the group with its rate and design effect, in the form that can be projected to more people."""
        return GrowingGroup(self.as_planned(subject_share), self.rate, self.design_effect or 1.0)

    def smaller_equivalent(self, subject_share: float, alpha: float) -> PlannedGroup | None:
        """Return a smaller group, of the same sampling design, whose expected interval is as wide as the observed one.

        Return None unless the trials are `uneven`, and the observed interval is over `_FAR_WIDER` times as wide as
        expected for this many people.
        """
        if not self.design_effect or not self.uneven:
            return None
        growing = self.as_growing(subject_share)

        def expected_width(subjects: float) -> float:
            lower, upper = interval(growing.grown(subjects - self.subjects), alpha)
            return upper - lower

        if self.width <= _FAR_WIDER * expected_width(self.subjects):
            return None
        equivalent = rough_root(lambda subjects: expected_width(subjects) - self.width, 2, self.subjects, tolerance=0.5)
        return growing.group.sampling.of(equivalent)


class FamilyKey(NamedTuple):
    """Names one metric of one system, over the groups of a variable. Without a variable it is over everyone."""

    system: str
    variable: str | None
    metric: str


@dataclass(frozen=True)
class ObservedGroups:
    """What a study found of one metric of one system, in the groups of a variable. In `rates`, None is the pool."""

    subjects: Mapping[str | None, int]
    """The people in each group."""
    pooled: Value
    """The value of all the groups together."""
    rates: Mapping[str | None, ObservedRate] = field(default_factory=dict)
    """Each group's rate. Empty for a mean or quantile."""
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
    values = values_of(results)
    for (system, variable, metric), by_group in values.items():
        key = FamilyKey(system, variable, metric)
        if key in rates:
            observed[key] = _groups_of_rate(plan, metric, rates[key], pooled=by_group[None])
        else:
            subjects = {label: value.subjects or 0 for label, value in by_group.items()}
            observed[key] = ObservedGroups(subjects, pooled=values[system, None, metric][None])
    return observed


def _groups_of_rate(plan: Plan, metric: str, rates: Mapping[str | None, ObservedRate], pooled: Value) -> ObservedGroups:
    """Return the groups of an error rate, with the subject share that they show.

    If people have several trials and there are fewer than `ENOUGH_ERRORS` errors, the share is raised to at least the
    one that the plan assumes for sizing a study, or to the default.
    """
    # The pool (label None) is used only if there are no groups, since in it a gap between groups looks like clustering.
    groups = [rate for label, rate in rates.items() if rate.design_effect and (label is not None or len(rates) == 1)]
    share = estimate_subject_share(groups) or 0.0
    note = None
    few_errors = sum(rate.rarer_outcomes for rate in groups) < ENOUGH_ERRORS
    if few_errors and any(rate.as_planned(0).subject_trials > 1 for rate in groups):
        planned = SamplingDesign.planned(metric, subject_share=plan.sample_size.subject_share.get(metric))
        share = max(share, planned.subject_share)
        note = f"Too few errors show how they cluster, so a subject share of {share:.2g} is assumed."
    subjects = {label: round(rate.subjects) for label, rate in rates.items()}
    return ObservedGroups(subjects, pooled, rates, share, note)


def estimate_subject_share(groups: Sequence[ObservedRate]) -> float | None:
    """Return the subject share that would cluster errors as these groups show, or None if they cannot tell.

    It is the share s that solves `sum_g w_g (D_g - predicted_g(s)) = 0`, where D_g is group g's observed design effect
    and w_g its `rarer_outcomes`.
    """
    # A group can tell only if it has errors, and its people have several trials or, for pairs, several partners.
    informative = []
    for rate in groups:
        if rate.rarer_outcomes:
            group = rate.as_planned(0)
            if group.subject_trials > (rate.per_pair or 1):
                informative.append((rate, group))
    if not informative:
        return None

    def unexplained_effect(share: float) -> float:
        weighted_excesses = []
        for rate, group in informative:
            predicted = group.with_share(share).effect(rate.rate)
            weighted_excesses.append(rate.rarer_outcomes * ((rate.design_effect or 1) - predicted))
        return sum(weighted_excesses)

    most = MOST_PAIRED_SHARE if any(rate.per_pair for rate in groups) else MOST_SHARE
    return rough_root(unexplained_effect, 0.0, most, tolerance=1e-4)
