"""Whether each finding survives another interval, another threshold, and the loss of a few people or of suspects.

A *finding* here is a differential that is significant, or a result that lies beyond a limit of the plan. Each is
worked out again, among the same groups and comparisons:

- with Korn and Graubard's interval as published;
- at the thresholds one step to either side of the operating one;
- without the people who have most errors;
- without the trials of *suspects*: the pairs of ids, and the samples, that are likely errors of ground truth.

The default interval adds an allowance of our own to Korn and Graubard's, and a *step* is the spacing of the sweep's
grid of thresholds. A *case* is all the findings of one metric and variable. A `Split` holds each person's trials and
errors for each group of a variable, and for their *pool*: all the groups' trials together. *Parity* is the value of a
differential that means no gap, such as 1 for a ratio.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from evenmatch._arrays import Ints
from evenmatch.analysis.differentials import Family, overall_differentials
from evenmatch.analysis.metric import Counts, Metric, Split, unsplit
from evenmatch.analysis.needs import Breakdowns, Needs
from evenmatch.analysis.rates import (
    RateComparison,
    rate_differentials,
    rates_of,
    uses_published_interval,
    with_analysis,
)
from evenmatch.analysis.study import Measurements, Study, WithoutSuspects
from evenmatch.analysis.threads import for_each_variable
from evenmatch.catalogue.measures import MEASURES
from evenmatch.plan.model import Plan
from evenmatch.result.base import joined
from evenmatch.result.model import Results
from evenmatch.result.rates import DifferentialRow, RobustnessRow
from evenmatch.result.verdicts import CriterionRow
from evenmatch.stats.estimate import Interval, intervals

TOP_SUBJECTS = 3
"""How many people with most errors are dropped from each group. All groups lose some, so no side is favoured."""


@dataclass(frozen=True)
class FindingToCheck:
    """One differential that is significant, or one result that failed a limit."""

    variable: str | None
    measure: str
    group: str | None
    versus: str | None
    kind: Literal["significant", "failed"]
    estimate: float | None
    lower: float | None
    upper: float | None
    limit: float = math.nan
    """The limit that the result failed. NaN for a finding of the kind "significant"."""


@dataclass(frozen=True)
class RobustnessCase:
    """The findings of one metric and variable, and the groups and pairs of groups that they were made among."""

    metric: Metric
    variable: str | None
    findings: Sequence[FindingToCheck]
    groups: Sequence[str]
    pairs: Sequence[tuple[str, str]]
    suspects: WithoutSuspects | None = None
    """None unless suspects can move the metric."""

    @property
    def needs_all_trials(self) -> bool:
        """Whether any finding is a `ratio_to_all_trials`, which for FMR needs the pairs across groups too."""
        return any(finding.measure == "ratio_to_all_trials" for finding in self.findings)


class _CaseCounts(NamedTuple):
    """The counts from which a case's findings are worked out again."""

    split: Split
    overall: Counts


class _Check(NamedTuple):
    """One check of one case, with the rates that it gives. It holds no counts by person."""

    case: RobustnessCase
    name: str
    """Such as "without_top_subjects"."""
    note: str | None
    comparison: RateComparison | None
    """The groups' rates, or None if the case has no variable."""
    rows: Sequence[DifferentialRow]
    """The figures that compare no groups: a rate that failed a limit, and everyone's ratio to a benchmark."""


def cases_to_check(plan: Plan, results: Results, measurements: Measurements) -> list[RobustnessCase]:
    """Return a system's findings by metric and variable, or none if the plan skips these checks."""
    cases = []
    if "robustness" not in plan.analysis.skip:
        for metric in measurements.metrics:
            suspects = measurements.suspects.get(metric.name)
            cases += [replace(case, suspects=suspects) for case in cases_of_metric(plan, results, metric)]
    return cases


def needs(cases: Sequence[RobustnessCase]) -> Needs:
    """Return what these checks need: the rates at the neighbouring thresholds, if there is any finding."""
    return Needs(nearby=bool(cases))


def rows(study: Study, cases: Sequence[RobustnessCase], breakdowns: Breakdowns) -> Iterator[RobustnessRow]:
    """Yield each check of each finding. The differentials of all the checks are worked out together."""
    by_case = for_each_variable(
        lambda case: list(_checks_of_case(study, case, breakdowns)), cases, len(study.population)
    )
    checks: list[_Check] = []
    for case, checks_of_case in zip(cases, by_case, strict=True):
        checks += checks_of_case
        yield from _rows_with_no_suspects(case)
    if not checks:
        return
    comparisons = [check.comparison for check in checks if check.comparison is not None]
    differentials = iter(rate_differentials(comparisons, resample=False))
    for check in checks:
        between_groups = [] if check.comparison is None else next(differentials)
        yield from _check_rows(check, [*check.rows, *between_groups])


def _checks_of_case(study: Study, case: RobustnessCase, breakdowns: Breakdowns) -> Iterator[_Check]:
    """Yield the checks that apply to a case.

    The check by the published interval is skipped if the plan uses that interval anyway. The check without the people
    who have most errors is skipped if the input has no subject ids. Trials are counted by a variable with `per =
    "sample"` only as they stand, so its findings get no check that needs other thresholds or lists of pairs.
    """
    # The same groups are compared as before, even if they are now a little smaller.
    plan = with_analysis(study.plan, min_subjects=1)
    metric = case.metric
    is_by_sample = case.variable in study.population.sample_groupings
    if not uses_published_interval(plan):
        korn_graubard_plan = with_analysis(plan, interval="korn_graubard")
        yield _check(korn_graubard_plan, case, _counts_of(metric, case.variable), "korn_graubard", note=None)
    nearby_rates = () if is_by_sample else breakdowns.nearby.get(metric.name, ())
    for nearby in nearby_rates:
        if math.isnan(nearby.threshold):  # The system has a threshold for each group.
            note = "With every threshold moved alike."
        else:
            note = f"At a threshold of {nearby.threshold:.6g}."
        yield _check(plan, case, _counts_of(nearby.metric, case.variable), nearby.side, note)
    if not metric.overall.independent and not (is_by_sample and metric.pairs):
        scope = "" if case.variable is None else " in each group"
        note = f"Without the {TOP_SUBJECTS} people with most errors{scope}."
        yield _check(plan, case, _without_top_subjects(case), "without_top_subjects", note)
    suspects = None if is_by_sample else case.suspects
    if suspects is not None and suspects.metric is not None and suspects.metric is not metric:
        counts = _counts_of(suspects.metric, case.variable)
        yield _check(plan, case, counts, "without_suspects", joined("Without the suspects’ trials.", suspects.note))


def _rows_with_no_suspects(case: RobustnessCase) -> Iterator[RobustnessRow]:
    """Yield each finding as it stands, if suspects were looked for and none was found, to show that it was checked."""
    if case.suspects is None or case.suspects.metric is not case.metric:
        return
    note = joined("No suspect identity was found behind this rate, so the figures are the same.", case.suspects.note)
    for finding in case.findings:
        yield _row(case, finding, "without_suspects", figures=finding, survives=True, note=note)


def cases_of_metric(plan: Plan, results: Results, metric: Metric) -> list[RobustnessCase]:
    """Return the findings of one rate, as a case for each variable that has any."""
    differentials = [row for row in results.differentials if row.system == metric.system and row.metric == metric.name]
    pairs = defaultdict(list)
    groups = defaultdict(list)
    # Each pair that was compared has one row of `difference`, and each group that was has one of `ratio_to_overall`.
    for row in differentials:
        if row.measure == "difference":
            pairs[row.variable].append((row.group or "", row.versus or ""))
        elif row.measure == "ratio_to_overall":
            groups[row.variable].append(row.group or "")

    by_variable: dict[str | None, dict[tuple[str | None, ...], FindingToCheck]] = defaultdict(dict)
    for finding in (*_differential_findings(plan, differentials), *_failed_criteria(results, metric)):
        key = finding.measure, finding.group, finding.versus, finding.kind
        earlier = by_variable[finding.variable].get(key)
        # If one result fails several limits, only the most lenient is checked, since it is the likeliest to be met.
        if earlier is None or finding.limit > earlier.limit:
            by_variable[finding.variable][key] = finding
    return [
        RobustnessCase(metric, variable, list(findings.values()), groups[variable], pairs[variable])
        for variable, findings in by_variable.items()
    ]


def _differential_findings(plan: Plan, differentials: Sequence[DifferentialRow]) -> Iterator[FindingToCheck]:
    """Yield the differentials that are significant, and those whose whole interval exceeds the plan's `effect`.

    That is the smallest gap that matters in practice, and serves here as a limit. One row can give both findings.
    """
    for row in differentials:
        if row.significant:
            yield _finding(row, "significant")
        if row.operational == "exceeds":
            yield _finding(row, "failed", limit=plan.effect_limit(row.metric, row.measure) or 0.0)


def _failed_criteria(results: Results, metric: Metric) -> Iterator[FindingToCheck]:
    """Yield a finding for each criterion of the plan whose limit this metric failed.

    A row that has a `rule` judges how the figure was measured, and not its value, so it is skipped. So is a row that
    holds the limit at one level of a condition, or against another system.
    """
    for row in results.criteria:
        is_failed_figure = row.verdict == "fail" and not row.rule and row.by is None and row.versus_system is None
        if (row.system, row.metric) == (metric.system, metric.name) and is_failed_figure:
            yield _finding(row, "failed", row.limit)


def _finding(
    row: DifferentialRow | CriterionRow, kind: Literal["significant", "failed"], limit: float = math.nan
) -> FindingToCheck:
    """Return the finding that a row of the result makes."""
    return FindingToCheck(
        row.variable, row.measure, row.group, row.versus, kind, row.estimate, row.lower, row.upper, limit
    )


def _counts_of(metric: Metric, variable: str | None) -> _CaseCounts:
    """Return a metric's counts by the groups of a variable, and overall. With no variable, everyone is one group."""
    return _CaseCounts(unsplit(metric.overall) if variable is None else metric.split(variable), metric.overall)


def _without_top_subjects(case: RobustnessCase) -> _CaseCounts:
    """Return a case's counts without the people of each group who have most errors."""
    metric, variable = case.metric, case.variable
    whole = _counts_of(metric, variable).split
    dropped = np.concatenate([_top_subjects(counts) for counts in whole.groups.values()])
    if metric.pairs is not None:
        # A trial of two people is lost if either of them is dropped, so their partners' counts fall too.
        split = metric.pairs.split_without(variable, dropped)
        overall = metric.pairs.split_without(None, dropped).pool if case.needs_all_trials else metric.overall
        return _CaseCounts(split, overall)
    overall = metric.overall.without(dropped)
    return _CaseCounts(whole.without(dropped), overall)


def _top_subjects(counts: Counts) -> Ints:
    """Return the `TOP_SUBJECTS` subjects with most errors, leaving out any who have no error."""
    with_errors = np.flatnonzero(counts.errors)
    by_errors = with_errors[np.argsort(-counts.errors[with_errors], kind="stable")]
    return counts.subjects[by_errors[:TOP_SUBJECTS]]


def _check(plan: Plan, case: RobustnessCase, counts: _CaseCounts, name: str, note: str | None) -> _Check:
    """Return the check that works a case's findings out again from `counts`."""
    split = counts.split
    measures = {finding.measure for finding in case.findings}
    family = Family(plan, case.metric.system, case.metric.name, case.variable, case.pairs, measures=measures)
    rate_rows = list(_failed_rate_rows(family, case, split))
    if case.variable is None:
        to_benchmark = overall_differentials(family, rates_of(plan, [split.pool])[0])
        return _Check(case, name, note, comparison=None, rows=[*rate_rows, *to_benchmark])
    if not case.groups:
        return _Check(case, name, note, comparison=None, rows=rate_rows)
    compared = replace(split, groups={label: split.groups[label] for label in case.groups})
    overall = counts.overall if case.needs_all_trials else None
    return _Check(case, name, note, RateComparison.of(family, compared, overall), rate_rows)


def _failed_rate_rows(family: Family, case: RobustnessCase, split: Split) -> Iterator[DifferentialRow]:
    """Yield each rate that failed a limit and still has trials, in the form of a differential."""
    labels = [finding.group for finding in case.findings if finding.measure == "rate"]
    if not labels:
        return
    rates = rates_of(family.plan, [split.pool if label is None else split.groups[label] for label in labels])
    limits = intervals(rates, family.alpha).each()
    for label, value, (lower, upper) in zip(labels, rates.value.tolist(), limits, strict=True):
        if not math.isnan(value):
            yield DifferentialRow(
                system=family.system,
                variable=family.variable,
                metric=family.metric,
                measure="rate",
                group=label,
                estimate=value,
                lower=lower,
                upper=upper,
            )


def _check_rows(check: _Check, differentials: Sequence[DifferentialRow]) -> Iterator[RobustnessRow]:
    """Yield a row for each finding of a check, with its value among these `differentials` and whether it survives."""
    case = check.case
    system, name = case.metric.system, case.metric.name
    recomputed = {(row.measure, row.group, row.versus): row for row in differentials}
    for finding in case.findings:
        row = recomputed.get((finding.measure, finding.group, finding.versus))
        if row is None:
            # These counts do not give this differential, so an empty row stands in for it.
            row = DifferentialRow(system=system, variable=None, metric=name, measure=finding.measure)
        note = joined(check.note, _missing_number_note(row))
        yield _row(case, finding, check.name, figures=row, survives=_survives(finding, row), note=note)


def _row(
    case: RobustnessCase,
    finding: FindingToCheck,
    check: str,
    figures: DifferentialRow | FindingToCheck,
    survives: bool,
    note: str | None,
) -> RobustnessRow:
    """Return the row of one check of one finding. `figures` has the estimate and the limits that the check gave."""
    return RobustnessRow(
        system=case.metric.system,
        variable=case.variable,
        metric=case.metric.name,
        measure=finding.measure,
        group=finding.group,
        versus=finding.versus,
        finding=finding.kind,
        check=check,
        estimate=figures.estimate,
        lower=figures.lower,
        upper=figures.upper,
        survives=survives,
        note=note,
    )


def _missing_number_note(row: DifferentialRow) -> str | None:
    """Return why a recomputed differential lacks its estimate or a limit, if it does."""
    if row.lower is None:
        return "Too few people are left to give a value."
    if row.estimate is None:
        return "A rate of 0 leaves this without an estimate."
    if row.upper is None:
        return "A rate of 0 leaves the interval without an upper limit."
    return None


def _survives(finding: FindingToCheck, row: DifferentialRow) -> bool:
    """Return whether a finding still holds in the recomputed `row`.

    A significant differential must still be significant, and a failed result must still have its whole interval beyond
    the limit. For a measure that can fall on either side of parity, the estimate must also be on the same side as
    before, unless the finding is a failed limit that does not compare two groups.
    """
    entry = MEASURES[row.measure]
    if finding.kind == "failed":
        limits = Interval(-math.inf if row.lower is None else row.lower, math.inf if row.upper is None else row.upper)
        still_holds = limits.against(*entry.allowed_range(finding.limit)) == "fail"
    else:
        still_holds = bool(row.significant)
    can_fall_on_either_side = entry.signed
    if not can_fall_on_either_side or entry.parity is None:
        return still_holds
    if finding.kind == "failed" and row.versus is None:
        # Only a comparison of two groups can fail its limit the other way round.
        return still_holds
    # A ratio without an estimate is one over a rate of 0, and so lies above parity.
    was_above = finding.estimate is None or finding.estimate > entry.parity
    is_above = row.estimate is None or row.estimate > entry.parity
    return still_holds and was_above == is_above
