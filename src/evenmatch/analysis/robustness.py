"""Does the finding survive another interval, another threshold, and the loss of a few people?"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from evenmatch._arrays import Ints
from evenmatch.analysis.differentials import Family, estimate_rows
from evenmatch.analysis.metric import Counts, Metric, Split, split_counts, whole
from evenmatch.analysis.needs import Nearby, Steps
from evenmatch.analysis.rates import rate_differentials, rate_of
from evenmatch.analysis.study import Measured, Study
from evenmatch.catalogue.measures import MEASURES
from evenmatch.plan.model import Plan
from evenmatch.result.base import joined
from evenmatch.result.rates import DifferentialRow, RobustnessRow
from evenmatch.result.results import Results
from evenmatch.stats.estimate import Interval, interval

TOP_SUBJECTS = 3
"""From each group, so that no side of a comparison is favoured."""
_Key = tuple[str, str | None, str | None]
"""Measure, group and versus."""


@dataclass(frozen=True)
class Finding:
    variable: str | None
    measure: str
    group: str | None
    versus: str | None
    kind: Literal["significant", "failed"]
    estimate: float | None
    limit: float = math.nan

    @property
    def key(self) -> _Key:
        return self.measure, self.group, self.versus


@dataclass(frozen=True)
class _Case:
    """The findings of one metric and variable, and the comparisons that they were made among."""

    metric: Metric
    variable: str | None
    findings: Sequence[Finding]
    groups: Sequence[str]
    pairs: Sequence[tuple[str, str]]

    @property
    def against_all(self) -> bool:
        return any(finding.measure == "ratio_to_all_trials" for finding in self.findings)

    def counts(self, metric: Metric) -> tuple[Split, Counts]:
        """By group, and overall."""
        return whole(metric.overall) if self.variable is None else metric.split(self.variable), metric.overall


def robustness(study: Study, results: Results, measured: Measured) -> Steps:
    plan = study.plan
    yield []
    cases = (
        []
        if "robustness" in plan.analysis.skip
        else [case for own in measured.metrics for case in _cases(results, own)]
    )
    yield [Nearby()] if cases else []
    for case in cases:
        metric = case.metric
        if plan.analysis.interval != "korn_graubard":
            results.add(
                _check(_with(plan, interval="korn_graubard"), case, *case.counts(metric), "korn_graubard", None)
            )
        for check, (threshold, other) in metric.neighbours.items():
            place = (
                "With every threshold moved alike." if math.isnan(threshold) else f"At a threshold of {threshold:.6g}."
            )
            results.add(_check(plan, case, *case.counts(other), check, place))
        if not metric.overall.independent:
            scope = "" if case.variable is None else " in each group"
            note = f"Without the {TOP_SUBJECTS} people with most errors{scope}."
            results.add(_check(plan, case, *_without_top(study, case), "without_top_subjects", note))


def findings(results: Results, metric: Metric) -> list[Finding]:
    """Each significant differential of a rate, and each result beyond a limit of the plan."""
    return [finding for case in _cases(results, metric) for finding in case.findings]


def _cases(results: Results, metric: Metric) -> Iterator[_Case]:
    assert results.plan is not None
    found: dict[str | None, dict[tuple[_Key, str], Finding]] = defaultdict(dict)
    pairs, groups = defaultdict(list), defaultdict(list)

    def note(finding: Finding) -> None:
        variable = finding.variable
        # Of several limits that one result fails, the widest is the hardest to keep failing.
        earlier = found[variable].get((finding.key, finding.kind))
        if earlier is None or finding.limit > earlier.limit:
            found[variable][finding.key, finding.kind] = finding

    for row in results.differentials:
        if (row.system, row.metric) == (metric.system, metric.name):
            key = row.measure, row.group, row.versus
            if row.measure == "difference":
                pairs[row.variable].append((row.group or "", row.versus or ""))
            elif row.measure == "ratio_to_overall":
                groups[row.variable].append(row.group or "")
            if row.significant:
                note(Finding(row.variable, *key, "significant", row.estimate))
            if row.operational == "exceeds":
                limit = results.plan.effect_limit(metric.name, row.measure)
                note(Finding(row.variable, *key, "failed", row.estimate, limit or 0.0))
    for verdict in results.criteria:
        if (verdict.system, verdict.metric, verdict.verdict) == (
            metric.system,
            metric.name,
            "fail",
        ) and not verdict.rule:
            key = verdict.measure, verdict.group, verdict.versus
            note(Finding(verdict.variable, *key, "failed", verdict.estimate, verdict.limit))
    for variable, findings in found.items():
        yield _Case(metric, variable, list(findings.values()), groups[variable], pairs[variable])


def _without_top(study: Study, case: _Case) -> tuple[Split, Counts]:
    metric, variable = case.metric, case.variable
    gone = np.concatenate([_top(counts) for counts in case.counts(metric)[0].groups.values()])
    if metric.without is not None:
        return metric.without(variable, gone), metric.without(None, gone).pool if case.against_all else metric.overall
    left = metric.overall.take(~np.isin(metric.overall.subjects, gone))
    return whole(left) if variable is None else split_counts(left, study.population.groupings[variable]), left


def _top(counts: Counts) -> Ints:
    erring = np.flatnonzero(counts.errors)
    return counts.subjects[erring[np.argsort(-counts.errors[erring], kind="stable")[:TOP_SUBJECTS]]]


def _with(plan: Plan, **settings: Any) -> Plan:
    return plan.model_copy(update={"analysis": plan.analysis.model_copy(update=settings)})


def _check(
    plan: Plan, case: _Case, split: Split, overall: Counts, check: Any, note: str | None
) -> Iterator[RobustnessRow]:
    # The same groups are compared as before, even if they are now a little smaller.
    plan = _with(plan, min_subjects=1)
    system, name = case.metric.system, case.metric.name
    if case.variable is None:
        rows = estimate_rows(plan, system, name, None, {}, rate_of(plan, split.pool))
    else:
        rates = {label: rate_of(plan, split.groups[label]) for label in case.groups}
        rows = rate_differentials(
            Family(plan, system, name, case.variable, case.pairs),
            split,
            rates,
            False,
            overall if case.against_all else None,
        )
    again = {(row.measure, row.group, row.versus): row for row in rows}
    for finding in case.findings:
        measure, group, versus = finding.key
        row = again.get(finding.key) or DifferentialRow(system=system, variable=None, metric=name, measure=measure)
        if measure == "rate" and (rate := rate_of(plan, split.pool if group is None else split.groups[group])).trials:
            lower, upper = interval(rate, plan.analysis.alpha)
            row = row.model_copy(update={"estimate": rate.value, "lower": lower, "upper": upper})
        yield RobustnessRow(
            system=system, variable=case.variable, metric=name, measure=measure, group=group, versus=versus,
            finding=finding.kind, check=check, estimate=row.estimate, lower=row.lower, upper=row.upper,
            survives=_survives(finding, row), note=joined(note, _why_null(row)),
        )  # fmt: skip


def _why_null(row: DifferentialRow) -> str | None:
    if row.lower is None:
        return "Too few people are left to give a value."
    if row.estimate is None:
        return "A rate of 0 leaves this without an estimate."
    return "A rate of 0 leaves the interval without an upper limit." if row.upper is None else None


def _survives(finding: Finding, row: DifferentialRow) -> bool:
    entry = MEASURES[row.measure]
    if finding.kind == "failed":
        limits = Interval(-math.inf if row.lower is None else row.lower, math.inf if row.upper is None else row.upper)
        holds = limits.against(*entry.allowed_range(finding.limit)) == "fail"
    else:
        holds = bool(row.significant)
    if not entry.signed or entry.parity is None:
        return holds
    # A ratio without an estimate is one over a rate of 0.
    before, after = (estimate is None or estimate > entry.parity for estimate in (finding.estimate, row.estimate))
    return holds and (before == after or (finding.kind == "failed" and row.versus is None))
