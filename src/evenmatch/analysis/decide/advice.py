"""The loosest threshold at which every group meets a limit on its false positives, and what it costs each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from evenmatch._arrays import Bools, Floats
from evenmatch.analysis.curves import CurveRates, curve_rates
from evenmatch.analysis.decide.grid import advice_grid
from evenmatch.analysis.decide.rates import main_rates
from evenmatch.analysis.differentials import why_withheld
from evenmatch.analysis.metric import Curve, Metric
from evenmatch.analysis.needs import AtThresholds, Steps
from evenmatch.analysis.rates import counted, rate_of
from evenmatch.analysis.study import Measured, Study
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import Reason
from evenmatch.plan.decide import Advice
from evenmatch.plan.model import Plan
from evenmatch.read.people.population import MISSING
from evenmatch.result.base import joined
from evenmatch.result.decide import AdviceRow, Basis
from evenmatch.result.results import Results

_TREATMENT = "Thresholds by group are differential treatment (7.4.5)."


def advise(study: Study, advice: Advice, results: Results, measured: Measured) -> Steps:
    plan, system, variable = study.plan, study.plan.systems[measured.system], advice.variable
    if not (system.verifies or system.searches):
        return
    name = "fpir" if system.searches else "fmr"
    limit, rates = advice.limits.get(name), main_rates(measured)

    def decline(reason: Reason, note: str) -> None:
        row = partial(AdviceRow, system=measured.system, variable=variable, group=None, metric=name, limit=limit)
        results.add([row(basis="estimate", reason=reason, note=note), row(basis="interval", reason=reason, note=note)])

    if limit is None:
        return decline("not_measured", f"The plan gives no limit for this kind of system. Add `{name}` to [advice].")
    if rates is None or plan.threshold_of(measured.system) is None:
        return decline("not_measured", "Advice needs scores, and a threshold in the plan.")
    limited = {
        group: trials
        for group, counts in rates[0].split(variable).groups.items()
        if group != MISSING and (trials := int(rate_of(plan, counts).trials))
    }
    grouping = study.population.groupings[variable]
    grid = advice_grid(measured, name, grouping, limited, limit) if limited else np.empty(0)
    if not len(grid):
        return decline("no_trials", "No group has non-mated scores to set a threshold on.")
    need = AtThresholds(tuple(grid.tolist()))
    yield [need]
    curves = {metric.name: _curves(metric, need, variable) for metric in rates}
    results.add(Options(plan, measured.system, variable, measured.sign * grid + 0.0, curves, name, limit).rows())


def _curves(metric: Metric, need: AtThresholds, variable: str) -> dict[str | None, Curve]:
    """Everyone's, and then each group's, where there are trials."""
    curves = [(None, metric.curves[need](None)[""]), *metric.curves[need](variable).items()]
    return {group: curve for group, curve in curves if len(curve.counts.subjects)}


def loosest(meets: Bools) -> int | None:
    """The first threshold, a column, at which every group, a row, meets the limit.

    An upper limit can jump at a group's first error, so a miss at one threshold does not rule out the looser ones.
    """
    steps = np.flatnonzero(meets.all(axis=0))
    return int(steps[0]) if len(steps) else None


@dataclass(frozen=True)
class Options:
    """One system's errors at each threshold that was tried."""

    plan: Plan
    system: str
    variable: str
    thresholds: Floats
    """From loose to strict, on the system's own scale."""
    curves: Mapping[str, Mapping[str | None, Curve]]
    """By metric and group."""
    metric: str
    """The one that is limited."""
    limit: float

    def rows(self) -> Iterator[AdviceRow]:
        own = self.curves[self.metric]
        groups = [group for group in own if group is not None and group != MISSING]
        rates = curve_rates(self.plan, [own[group] for group in groups])
        # A group that is too small for a differential is too small to trust its interval.
        withheld = [why_withheld(self.plan, group, rate_of(self.plan, own[group].counts)) for group in groups]
        reasons = [why.reason if why else None for why in withheld]
        meets: dict[Basis, Bools] = {"estimate": rates.estimate <= self.limit}
        meets["interval"] = (rates.upper <= self.limit) & np.array([[reason is None] for reason in reasons])
        everyone = list(dict.fromkeys(group for curves in self.curves.values() for group in curves))
        for basis, met in meets.items():
            if (step := loosest(met)) is None:
                yield from self._in_the_way(basis, groups, rates, met, reasons)
            else:
                yield from (row for group in everyone for row in self._at(basis, group, step))
        for group, met in zip(groups, meets["estimate"], strict=True):
            if (step := loosest(met[None])) is not None:
                yield from self._at("per_group", group, step)

    def _row(self, basis: Basis, group: str | None, metric: str, **columns: object) -> AdviceRow:
        key = {"system": self.system, "variable": self.variable, "basis": basis, "group": group, "metric": metric}
        return AdviceRow.model_validate(key | {"limit": self.limit if metric == self.metric else None} | columns)

    def _at(self, basis: Basis, group: str | None, step: int) -> Iterator[AdviceRow]:
        for metric, curves in self.curves.items():
            row = partial(self._row, basis, group, metric, threshold=self.thresholds[step])
            if group not in curves:
                limited = " The advice says nothing about it." if metric == self.metric else ""
                yield row(reason="no_trials", note=f"This group has no {metric_entry(metric).unit}.{limited}")
                continue
            rate = counted(self.plan, curves[group].at(step))
            note = _TREATMENT if basis == "per_group" else None
            if group == MISSING and metric == self.metric:
                note = "People without a value are not held to the limit."
            yield row(
                estimate=rate["estimate"], lower=rate["lower"], upper=rate["upper"], note=joined(note, rate["note"])
            )

    def _in_the_way(
        self, basis: Basis, groups: Sequence[str], rates: CurveRates, met: Bools, reasons: Sequence[Reason | None]
    ) -> Iterator[AdviceRow]:
        """The groups that miss the limit even at the strictest threshold."""
        rows = []
        for index in np.flatnonzero(~met[:, -1]).tolist():
            reason, least = reasons[index] or "too_few_subjects", float(rates.upper[index].min())
            if rates.estimate[index, -1] > self.limit:
                reason, note = "not_measured", "No threshold that was tried brings this group within the limit."
            elif reason == "dominant_subject":
                note = "One person is in all of this group's trials, so they cannot show how people vary."
            elif least <= self.limit:
                note = f"It takes at least {self.plan.analysis.min_subjects} people to show that a group meets a limit."
            else:
                note = (
                    f"At the strictest threshold this group's upper limit is still {least / self.limit:.3g} times the "
                    "limit. It needs more people, and their trials."
                )
            rows.append(self._row(basis, groups[index], self.metric, reason=reason, note=note))
        note = "No threshold can be shown to keep every group within the limit."
        yield self._row(basis, None, self.metric, reason=rows[0].reason, note=note)
        yield from rows
