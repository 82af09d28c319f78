"""Advice: the loosest threshold at which every group meets a limit on its false positives, and the rates there.

The plan's `advice` names a variable and a limit on FMR or FPIR, the *limited* metric. `thresholds_to_try` chooses some
hundred thresholds from the scores. A second pass over the trials counts what `needs` asks for: each person's errors at
each of those thresholds, which for one group is a `Curve`. A *step* is a position among the thresholds.

`rows` then gives the advice on three *bases*:

- "estimate": every group's estimated rate is within the limit.
- "interval": every group's upper confidence limit is within the limit.
- "per_group": each group gets a threshold of its own, at which its estimated rate is within the limit.

Thresholds and scores are on a scale where higher is stricter, with distances negated, unless they are said to be on the
system's *own scale*.
"""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from evenmatch._arrays import Bools, Floats
from evenmatch.analysis.curves import CurveRates, curve_rates
from evenmatch.analysis.decide.unscored import unscored_comparisons, with_unscored
from evenmatch.analysis.differentials import why_withheld
from evenmatch.analysis.metric import EVERYONE, Curve, positions_by_group
from evenmatch.analysis.needs import AtThresholds, Breakdowns, CurvesByVariable, Needs
from evenmatch.analysis.rates import columns_of_rates, rates_by_label
from evenmatch.analysis.study import Measurements, Study, SystemScores
from evenmatch.analysis.thresholds import on_own_scale
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import Reason
from evenmatch.plan.labels import MISSING
from evenmatch.plan.model import Plan
from evenmatch.read.people.population import Grouping
from evenmatch.result.base import joined
from evenmatch.result.decide import AdviceRow, Basis

_TREATMENT = "Thresholds by group are differential treatment (7.4.5)."
_GRID_STEPS = 100
_GRID_RANGE = 100
"""The thresholds tried bring the worst group's rate from the limit down to `limit / _GRID_RANGE`, and then to 0."""
_MOST_GROUP_THRESHOLDS = 64
"""At most this many thresholds are tried for the sake of the basis "per_group"."""


class NoAdvice(NamedTuple):
    """Why a system that has scores gets no advice, although the plan asks for it."""

    reason: Reason
    note: str


def thresholds_to_try(study: Study, measurements: Measurements) -> AtThresholds | NoAdvice | None:
    """Return the thresholds to choose among, or why there are none.

    Return None if the plan asks for no advice, or the system makes neither 1:1 comparisons nor searches.
    """
    plan = study.plan
    system = plan.systems[measurements.system]
    if plan.advice is None or not (system.verifies or system.searches):
        return None
    metric = _limited_metric(plan, measurements.system)
    limit = plan.advice.limits.get(metric)
    rates = measurements.main_rates
    if limit is None:
        return NoAdvice("not_measured", f"The plan gives no limit for this kind of system. Add `{metric}` to [advice].")
    if (
        rates is None
        or plan.threshold_of(measurements.system) is None
        or plan.gives_only_decisions(measurements.system)
    ):
        return NoAdvice("not_measured", "Advice needs scores, and a threshold in the plan.")

    if system.verifies and measurements.scores.histograms is None:
        return NoAdvice("not_measured", "Advice needs the score of every trial, and some non-matches have none.")

    groups = rates.false_positive.split(plan.advice.variable).groups
    trials = {}
    for group, counts in groups.items():
        if group != MISSING and counts.total_trials:
            trials[group] = counts.total_trials
    grouping = study.population.groupings[plan.advice.variable]
    grid = advice_grid(measurements.scores, metric, grouping, trials, limit) if trials else np.empty(0)
    if not len(grid):
        return NoAdvice("no_trials", "No group has non-mated scores to set a threshold on.")
    return AtThresholds(tuple(grid.tolist()))


def needs(tried: AtThresholds | NoAdvice | None) -> Needs:
    """Return what must be counted, given the answer of `thresholds_to_try`."""
    return Needs(at_thresholds=[tried]) if isinstance(tried, AtThresholds) else Needs()


def rows(
    plan: Plan, measurements: Measurements, tried: AtThresholds | NoAdvice | None, breakdowns: Breakdowns
) -> Iterator[AdviceRow]:
    """Yield the advice, or why there is none, given the answer of `thresholds_to_try`."""
    if plan.advice is None or tried is None:
        return
    system, variable = measurements.system, plan.advice.variable
    metric = _limited_metric(plan, system)
    if isinstance(tried, NoAdvice):
        limit = plan.advice.limits.get(metric)
        row = partial(AdviceRow, system=system, variable=variable, group=None, metric=metric, limit=limit)
        yield row(basis="estimate", reason=tried.reason, note=tried.note)
        yield row(basis="interval", reason=tried.reason, note=tried.note)
        return
    assert measurements.main_rates is not None
    curves = {
        rate.name: _curves_with_trials(breakdowns.curves[rate.name, tried], variable)
        for rate in measurements.main_rates
    }
    thresholds = np.array([on_own_scale(threshold, measurements.scores.sign) for threshold in tried.thresholds])
    unscored = unscored_comparisons(plan, measurements)
    cost_note = None
    if unscored is not None:
        curves["fnmr"] = with_unscored(curves["fnmr"], unscored, variable)
        cost_note = "FNMR here counts the comparisons that gave no score as non-matches."
    limit = plan.advice.limits[metric]
    options = ThresholdOptions(plan, system, variable, thresholds, curves, metric, limit, cost_note)
    yield from options.rows()


def _limited_metric(plan: Plan, system: str) -> str:
    """Return the name of the system's rate of false positives."""
    return "fpir" if plan.systems[system].searches else "fmr"


def _curves_with_trials(curves_of: CurvesByVariable, variable: str) -> dict[str | None, Curve]:
    """Return everyone's curve under None, and then each group's, leaving out those without trials."""
    curves: dict[str | None, Curve] = {None: curves_of(None)[EVERYONE]}
    curves.update(curves_of(variable).items())
    return {group: curve for group, curve in curves.items() if len(curve.counts.subjects)}


def loosest_step(meets_limit: Bools) -> int | None:
    """Return the position of the loosest threshold at which every group meets the limit, or None if there is none.

    `meets_limit` has a row for each group, and a column for each threshold from loose to strict. Every column is looked
    at: an upper confidence limit can jump at a group's first error, so a miss at one threshold does not rule out the
    looser ones.
    """
    steps = np.flatnonzero(meets_limit.all(axis=0))
    return int(steps[0]) if len(steps) else None


@dataclass(frozen=True)
class ThresholdOptions:
    """One system's errors at each threshold that was tried."""

    plan: Plan
    system: str
    variable: str
    thresholds: Floats
    """From loose to strict, on the system's own scale."""
    curves: Mapping[str, Mapping[str | None, Curve]]
    """By metric and group, where None is everyone."""
    metric: str
    """The limited metric, "fmr" or "fpir"."""
    limit: float
    cost_note: str | None = None
    """A note for the rows of the other metric, which is the cost of meeting the limit."""

    @cached_property
    def _limited_curves(self) -> dict[str, Curve]:
        """The curves of the limited metric, for the groups that must meet the limit."""
        curves = self.curves[self.metric]
        return {group: curves[group] for group in curves if group is not None and group != MISSING}

    @cached_property
    def _limited_rates(self) -> CurveRates:
        """Those groups' rates with their confidence limits, by group and threshold."""
        return curve_rates(self.plan, list(self._limited_curves.values()))

    @cached_property
    def _reasons(self) -> list[Reason | None]:
        """For each of those groups, why it is left out of comparisons, such as having too few people, or None."""
        rates = rates_by_label(self.plan, {group: curve.counts for group, curve in self._limited_curves.items()})
        withheld = [why_withheld(self.plan, group, rate) for group, rate in rates.items()]
        return [why.reason if why else None for why in withheld]

    def meets_limit(self) -> dict[Basis, Bools]:
        """Return whether each group meets the limit at each threshold, on the bases "estimate" and "interval"."""
        # A group that is too small for a differential is too small to trust its interval.
        is_trusted = np.array([reason is None for reason in self._reasons])
        return {
            "estimate": self._limited_rates.estimate <= self.limit,
            "interval": (self._limited_rates.upper <= self.limit) & is_trusted[:, None],
        }

    def rows(self) -> Iterator[AdviceRow]:
        """Yield the advice on each basis: the rates at the advised threshold or, without one, the groups in the way."""
        meets_limit = self.meets_limit()
        with_any_trials = dict.fromkeys(group for curves in self.curves.values() for group in curves)
        for basis, meets in meets_limit.items():
            step = loosest_step(meets)
            if step is None:
                yield from self._obstacle_rows(basis, meets)
            else:
                yield from self._rows_at(basis, dict.fromkeys(with_any_trials, step))

        own_steps: dict[str | None, int] = {}
        for position, group in enumerate(self._limited_curves):
            step = loosest_step(meets_limit["estimate"][[position]])
            if step is not None:
                own_steps[group] = step
        yield from self._rows_at("per_group", own_steps)

    def _row(self, basis: Basis, group: str | None, metric: str, **columns: object) -> AdviceRow:
        """Return a row with these columns. Only the rows of the limited metric state the limit."""
        key = {"system": self.system, "variable": self.variable, "basis": basis, "group": group, "metric": metric}
        limit = self.limit if metric == self.metric else None
        return AdviceRow.model_validate({**key, "limit": limit, **columns})

    def _rows_at(self, basis: Basis, steps: Mapping[str | None, int]) -> Iterator[AdviceRow]:
        """Yield each group's rate of each metric at the group's step, or an empty row if it has no such trials."""
        rates = {}
        for metric, curves in self.curves.items():
            counts = {group: curves[group].at(step) for group, step in steps.items() if group in curves}
            rates[metric] = dict(zip(counts, columns_of_rates(self.plan, list(counts.values())), strict=True))
        for group, step in steps.items():
            for metric in self.curves:
                yield self._rate_row(basis, group, metric, step, rates[metric].get(group))

    def _rate_row(
        self, basis: Basis, group: str | None, metric: str, step: int, rate: Mapping[str, Any] | None
    ) -> AdviceRow:
        """Return the row of a group's `rate`, which is None if the group has no trials of that metric."""
        row = partial(self._row, basis, group, metric, threshold=self.thresholds[step])
        if rate is None:
            lacking = f"This group has no {metric_entry(metric).unit}."
            if metric == self.metric:
                lacking += " The advice says nothing about it."
            return row(reason="no_trials", note=lacking)
        note = _TREATMENT if basis == "per_group" else None
        if metric != self.metric:
            note = joined(note, self.cost_note)
        elif group == MISSING:
            note = "People without a value are not held to the limit."
        return row(estimate=rate["estimate"], lower=rate["lower"], upper=rate["upper"], note=joined(note, rate["note"]))

    def _obstacle_rows(self, basis: Basis, meets: Bools) -> Iterator[AdviceRow]:
        """Yield a row that says that no threshold will do, and one for each group that misses even at the strictest.

        `meets` says whether the groups meet the limit on this basis, by group and threshold.
        """
        groups, rates = list(self._limited_curves), self._limited_rates
        group_rows = []
        for position in np.flatnonzero(~meets[:, -1]).tolist():
            reason = self._reasons[position] or "too_few_subjects"
            least_upper = float(rates.upper[position].min())
            if rates.estimate[position, -1] > self.limit:
                reason = "not_measured"
                note = "No threshold that was tried brings this group within the limit."
            elif reason == "dominant_subject":
                note = "One person is in all of this group's trials, so they cannot show how people vary."
            elif least_upper <= self.limit:
                note = f"It takes at least {self.plan.analysis.min_subjects} people to show that a group meets a limit."
            else:
                note = (
                    f"At the strictest threshold this group's upper limit is still {least_upper / self.limit:.3g} "
                    "times the limit. It needs more people, and their trials."
                )
            group_rows.append(self._row(basis, groups[position], self.metric, reason=reason, note=note))
        note = "No threshold can be shown to keep every group within the limit."
        yield self._row(basis, None, self.metric, reason=group_rows[0].reason, note=note)
        yield from group_rows


class _GridChoices(NamedTuple):
    """What the thresholds to try are picked from."""

    advisable: Floats
    """The thresholds that may be advised, ascending. Empty if there is no score."""
    least_needed: Floats
    """By group (rows) and target rate (columns), the lowest threshold that keeps the group within that rate."""


def advice_grid(
    scores: SystemScores, metric: str, grouping: Grouping, trials: Mapping[str, int], limit: float
) -> Floats:
    """Return the ascending thresholds to try, given the number of `trials` of each group that must meet the limit.

    The target rates run from the limit down to a hundredth of it, in even steps of the logarithm, and then to 0. For
    each, the grid has the loosest threshold that keeps every group within it. It also has each group's own threshold
    for the limit or, if those are very many, an evenly spaced choice of them. It is empty if there is no score.
    """
    target_rates = np.append(np.geomspace(limit, limit / _GRID_RANGE, _GRID_STEPS), 0.0)
    allowed = {group: _allowed_errors(target_rates, count) for group, count in trials.items()}
    is_of_searches = metric in scores.deciding
    if is_of_searches:
        advisable, least_needed = _choices_from_searches(scores, metric, grouping, allowed)
    else:
        advisable, least_needed = _choices_from_histograms(scores, grouping, allowed)
    if not len(advisable):
        return advisable
    # By group and target rate, the needed threshold rounded up to one that may be advised.
    chosen = advisable[np.searchsorted(advisable, least_needed).clip(max=len(advisable) - 1)]
    for_worst_group = chosen.max(axis=0)
    at_limit = np.unique(chosen[:, 0])
    at_limit = at_limit[np.linspace(0, len(at_limit) - 1, _MOST_GROUP_THRESHOLDS).astype(np.intp)]
    return np.union1d(at_limit, for_worst_group)


def _allowed_errors(rates: Floats, trials: int) -> Floats:
    """Return the most errors in so many trials that stay within each rate."""
    # Rounding the product down would not do: it can fall just short of a whole number, as 0.29 * 100 does.
    nearest = np.rint(rates * trials)
    return np.where(nearest / trials > rates, nearest - 1, nearest)


def _choices_from_searches(
    scores: SystemScores, metric: str, grouping: Grouping, allowed: Mapping[str, Floats]
) -> _GridChoices:
    """Return the choices for a 1:N system, given each group's `allowed` number of errors at each target rate.

    A search's *deciding* score is the one that is held against the threshold, or minus infinity if it has none. To
    allow k errors, the threshold must lie just above the group's (k + 1)-th highest. Any deciding score may be advised,
    and so may the next float above the highest.
    """
    deciding = scores.deciding[metric]
    positions = positions_by_group(grouping, deciding.subjects)
    least_needed = []
    for group, errors in allowed.items():
        descending = np.append(np.sort(deciding.scores[positions[group]])[::-1], -np.inf)
        first_too_many = descending[errors.astype(np.intp).clip(max=len(descending) - 1)]
        least_needed.append(_just_above(first_too_many))
    observed = np.unique(np.concatenate([values[values > -np.inf] for _, values in scores.deciding.values()]))
    return _GridChoices(np.append(observed, _just_above(observed[-1:])), np.array(least_needed))


def _choices_from_histograms(scores: SystemScores, grouping: Grouping, allowed: Mapping[str, Floats]) -> _GridChoices:
    """Return the choices for a 1:1 system, given each group's `allowed` number of errors at each target rate.

    To allow k errors, the threshold is the first upper edge of a bin that has at most k of the group's non-mated scores
    above it. The histograms' edges, which are observed scores, may be advised, and so may one threshold above them all.
    """
    assert scores.histograms is not None
    everyone = scores.histograms.on_shared_edges(variable=None, index=0)
    if not any(bins.counts.any() for bins in everyone):
        return _GridChoices(np.empty(0), np.empty(0))
    edges = everyone.mated.edges
    highest = np.max([edges[-1], everyone.mated.means[-1], everyone.non_mated.means[-1]])
    upper_bounds = np.append(edges, _just_above(highest))
    least_needed = []
    for position, group in enumerate(grouping.labels):
        if group in allowed:
            counts = scores.histograms.on_shared_edges(grouping.name, position).non_mated.counts
            above_bin = counts.sum() - np.cumsum(counts)
            least_needed.append(upper_bounds[np.searchsorted(-above_bin, -allowed[group])])
    # The report's sweep of thresholds adds round numbers to the edges. They are not advised unless they were observed
    # as scores: typed into a plan, a round number also matches the float32 score just below it, and so gives other
    # counts. An edge counts as observed if the bin that starts at it has scores, and their mean is the edge itself.
    is_observed = np.any([(bins.counts[1:] > 0) & (bins.means[1:] == edges) for bins in everyone], axis=0)
    is_round = np.isin(edges, scores.sweep.thresholds if scores.sweep else ())
    return _GridChoices(np.append(edges[is_observed | ~is_round], upper_bounds[-1]), np.array(least_needed))


def _just_above(scores: Floats) -> Floats:
    """Return the next float above each score."""
    return np.nextafter(scores, sys.float_info.max)
