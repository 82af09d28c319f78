"""Does the finding survive another interval, another threshold, and the loss of a few people?"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from evenmatch._arrays import Ints
from evenmatch.analysis.differentials import Family, estimate_rows
from evenmatch.analysis.metric import Counts, Metric, Split, split_counts
from evenmatch.analysis.rates import rate_differentials, rate_of
from evenmatch.analysis.study import Study
from evenmatch.plan.model import Plan
from evenmatch.result.base import finite, joined
from evenmatch.result.rates import DifferentialRow, RobustnessRow
from evenmatch.result.results import Results
from evenmatch.stats.estimate import Interval, allowed_range, interval

TOP_SUBJECTS = 3
"""From each group, so that no side of a comparison is favoured."""
_Key = tuple[str, str | None, str | None]
"""Measure, group and versus."""


@dataclass(frozen=True)
class _Finding:
    key: _Key
    kind: Literal["significant", "failed"]
    estimate: float | None
    limit: float = math.nan


@dataclass(frozen=True)
class _Case:
    """The findings of one metric and variable, and the comparisons that they were made among."""

    metric: Metric
    variable: str | None
    findings: Sequence[_Finding]
    groups: Sequence[str]
    pairs: Sequence[tuple[str, str]]

    def split(self, metric: Metric) -> Split:
        return _whole(metric.overall) if self.variable is None else metric.split(self.variable)


def robustness_rows(study: Study, results: Results, metrics: Sequence[Metric]) -> Iterator[RobustnessRow]:
    """For the rates of one system, once its differentials and criteria are in `results`."""
    plan = study.plan
    cases = [list(_cases(results, metric)) for metric in metrics]
    # For all metrics first: the pass that this may take also serves their neighbouring thresholds.
    thinned = [_without_top(study, metric, own) for metric, own in zip(metrics, cases, strict=True)]
    for metric, own, without in zip(metrics, cases, thinned, strict=True):
        neighbours = metric.neighbours() if own and metric.neighbours else {}
        for case in own:
            if plan.analysis.interval != "korn_graubard":
                yield from _check(
                    _with(plan, interval="korn_graubard"), case, case.split(metric), "korn_graubard", None
                )
            for check, (threshold, other) in neighbours.items():
                place = (
                    f"At a threshold of {threshold:.6g}."
                    if finite(threshold) is not None
                    else "With every threshold moved alike."
                )
                yield from _check(plan, case, case.split(other), check, place)
            if case.variable in without:
                scope = "" if case.variable is None else " in each group"
                note = f"Without the {TOP_SUBJECTS} people with most errors{scope}."
                yield from _check(plan, case, without[case.variable], "without_top_subjects", note)


def _cases(results: Results, metric: Metric) -> Iterator[_Case]:
    assert results.plan is not None
    found: dict[str | None, dict[tuple[_Key, str], _Finding]] = defaultdict(dict)
    pairs, groups = defaultdict(list), defaultdict(list)

    def note(variable: str | None, finding: _Finding) -> None:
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
                note(row.variable, _Finding(key, "significant", row.estimate))
            if row.operational == "exceeds":
                effect = results.plan.effect[metric.name]
                limit = effect.difference if row.measure == "difference" else effect.ratio
                note(row.variable, _Finding(key, "failed", row.estimate, limit or 0.0))
    for verdict in results.criteria:
        if (verdict.system, verdict.metric, verdict.verdict) == (metric.system, metric.name, "fail"):
            key = verdict.measure, verdict.group, verdict.versus
            note(verdict.variable, _Finding(key, "failed", verdict.estimate, verdict.limit))
    for variable, findings in found.items():
        yield _Case(metric, variable, list(findings.values()), groups[variable], pairs[variable])


def _without_top(study: Study, metric: Metric, cases: Sequence[_Case]) -> Mapping[str | None, Split]:
    if not cases or metric.overall.independent:
        return {}
    people = {
        case.variable: np.concatenate([_top(counts) for counts in case.split(metric).groups.values()]) for case in cases
    }
    if metric.without is not None:
        return metric.without(people)
    splits = {}
    for variable, gone in people.items():
        left = metric.overall.take(~np.isin(metric.overall.subjects, gone))
        splits[variable] = (
            _whole(left) if variable is None else split_counts(left, study.population.groupings[variable])
        )
    return splits


def _top(counts: Counts) -> Ints:
    erring = np.flatnonzero(counts.errors)
    return counts.subjects[erring[np.argsort(-counts.errors[erring], kind="stable")[:TOP_SUBJECTS]]]


def _whole(counts: Counts) -> Split:
    return Split({"": counts}, counts, lambda label: counts.take(np.empty(0, np.intp)))


def _with(plan: Plan, **settings: Any) -> Plan:
    return plan.model_copy(update={"analysis": plan.analysis.model_copy(update=settings)})


def _check(plan: Plan, case: _Case, split: Split, check: Any, note: str | None) -> Iterator[RobustnessRow]:
    # The same groups are compared as before, even if they are now a little smaller.
    plan = _with(plan, min_subjects=1)
    system, name = case.metric.system, case.metric.name
    if case.variable is None:
        rows = estimate_rows(plan, system, name, None, {}, rate_of(plan, split.pool))
    else:
        rates = {label: rate_of(plan, split.groups[label]) for label in case.groups}
        rows = rate_differentials(Family(plan, system, name, case.variable, case.pairs), split, rates, resample=False)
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


def _survives(finding: _Finding, row: DifferentialRow) -> bool:
    if finding.kind == "failed":
        limits = Interval(-math.inf if row.lower is None else row.lower, math.inf if row.upper is None else row.upper)
        holds = limits.against(*allowed_range(row.measure, finding.limit)) == "fail"
    else:
        holds = bool(row.significant)
    if row.measure in ("rate", "gini", "max_over_geomean"):
        return holds
    # A ratio without an estimate is one over a rate of 0.
    parity = 0 if row.measure == "difference" else 1
    before, after = (estimate is None or estimate > parity for estimate in (finding.estimate, row.estimate))
    return holds and (before == after or (finding.kind == "failed" and row.versus is None))
