"""The verdict on each acceptance criterion, with its grounds.

The table of criteria has a row for each figure that a criterion covers, such as each group's rate. A row passes if its
whole interval is within the limit, fails if its whole interval is beyond it, and is otherwise inconclusive. Here the
rows of one criterion and one system become one verdict, which is the worst of theirs.

A *withheld* group enters no comparison, as for having too few people. A *span* is an estimate with its limits.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.outcomes import CoveredStage
from evenmatch.catalogue.reasons import Reason
from evenmatch.findings.index import ResultIndex, SystemMetric, adjustment_of, seen_from, span_of
from evenmatch.findings.left_out import why_not_compared
from evenmatch.plan.labels import MISSING
from evenmatch.plan.statements import is_stated
from evenmatch.result.base import Span, Verdict, grouped
from evenmatch.result.rates import RobustnessRow
from evenmatch.result.refusals import RATES_OVER_STAGES
from evenmatch.result.values import Value
from evenmatch.result.verdicts import CriterionRow

GRAVEST_FIRST: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")

_GroupsByVariable = Mapping[str, Mapping[str, Value]]


class AcceptanceRule(NamedTuple):
    """What a criterion demands: a limit on a measure of a metric, or else a condition on how the study was done."""

    metric: str
    measure: str
    limit: float
    level: str = "shall"
    """Whether the criterion is required ("shall") or recommended ("should")."""
    condition: str | None = None
    """The demand on the study, such as "one_threshold". The metric, measure and limit are then blank."""
    versus_system: str | None = None
    """The system whose rate is the divisor, where the limit is on a ratio to another system."""

    @classmethod
    def of(cls, row: CriterionRow) -> Self:
        """Return the rule that a row of the table of criteria applies."""
        if row.rule:
            return cls(metric="", measure="", limit=0, level=row.level, condition=row.rule)
        return cls(row.metric, row.measure, row.limit, row.level, versus_system=row.versus_system)


class OrientedResult(NamedTuple):
    """The groups and figures of a row of the table of criteria, with the group that has the larger value first."""

    groups: list[str]
    """Two groups for a difference or ratio, one for a group's own figure, and none for everyone or for a summary."""
    span: Span


def higher_first(row: CriterionRow) -> OrientedResult:
    """Return a row's groups and figures, reversed if that is needed to put the larger value first."""
    groups = [group for group in (row.group, row.versus) if group]
    no_gap = MEASURES[row.measure].parity or 0  # 1 for a ratio, and 0 for a difference.
    if row.versus and row.estimate is not None and row.estimate < no_gap:
        return OrientedResult(groups[::-1], seen_from(row.versus, row))
    return OrientedResult(groups, span_of(row))


class WithRefusals(NamedTuple):
    """The FNMR of one group or of everyone, with the comparisons that gave no score counted as non-matches."""

    variable: str | None
    group: str | None
    rate: float
    unscored: float | None
    """The share of the attempts that gave no score, or None if the result does not show it."""


@dataclass(frozen=True)
class CriterionVerdict:
    """One criterion, applied to one system."""

    system: str
    rule: AcceptanceRule
    rows: Sequence[CriterionRow]
    """Every row that the criterion covers."""
    verdict: Verdict
    point_verdict: Verdict
    """The verdict by the estimates alone, without their intervals."""
    deciding: CriterionRow
    """The highest of the rows that have the criterion's verdict."""
    adjusted_check: RobustnessRow | None
    """If the deciding row fails, its figure adjusted for a confounder. An adjustment under which it no longer fails
    is preferred. None if there is no adjusted figure."""
    suspects_check: RobustnessRow | None
    """If the deciding row fails and no longer does without the suspect identities, its figure without them."""
    unsettled: dict[Reason | None, list[CriterionRow]]
    """The inconclusive rows by their reason. The reason None is that the interval includes the limit."""
    variables: Sequence[str]
    """The variables that the criterion covers."""
    is_partial: bool
    """Whether the study has variables that the criterion does not cover, so that a pass is not one for every group."""
    untested_groups: Sequence[str]
    """The groups without such trials, of which a pass says nothing."""
    often_missing: Sequence[str]
    """The variables for which over a tenth of the people have no value. A pass says nothing of those people."""
    cannot_fail: Sequence[CriterionRow]
    """The rows that could not have failed. A group with the share s of the trials has a ratio to overall of at most
    1 / s, and for these that is within the limit."""
    baseline_only: Sequence[str]
    """The variables whose groups were each compared with one baseline group, and not with each other."""
    sources: Sequence[str] = ()
    """Who set this limit, as far as the plan says."""
    conditions: Sequence[str] = ()
    """The conditions, such as the phone, at each of whose levels the limit holds."""
    lacking_stages: Collection[CoveredStage] = ()
    """The stages whose failures this rate counts for another system, and cannot count for this one."""
    guard: Value | None = None
    """For FNMR that is unsettled by comparisons without a score, everyone's rate with those counted as non-matches."""
    with_refusals: WithRefusals | None = None
    """The highest such rate among the groups that those comparisons leave unsettled, or else everyone's."""
    frr: Value | None = None
    """For FNMR, everyone's FRR, if a log can show attempts that never reached a comparison."""

    @property
    def is_unmeasured(self) -> bool:
        """Whether the system has no trials at all that give this criterion's figure."""
        is_about_everyone = not any(row.variable or row.by or row.estimate is not None for row in self.rows)
        return is_about_everyone and not self.rule.condition and self.deciding.reason in ("not_measured", "no_trials")

    @property
    def is_flattered_by_refusals(self) -> bool:
        """Whether some estimate meets the limit only because it leaves out the attempts that gave no score."""
        return any(row.point_verdict == "inconclusive" for row in self.unsettled.get("unscored", []))

    @property
    def doubtful(self) -> CriterionRow | None:
        """The inconclusive row that says most about the estimates, or None if no such row has a figure to quote.

        A row whose estimate is beyond the limit comes first, and then the highest. A row that is within the limit and
        cannot pass for another reason than its interval, such as too few people, is not quoted.
        """
        rows = [row for row in self.rows if row.verdict == "inconclusive" and row.point_verdict == "fail"]
        rows = [row for row in rows or self.unsettled.get(None, []) if row.estimate is not None]
        return max(rows, key=lambda row: (row in self.unsettled.get(None, []), _ranking_value(row)), default=None)


def judge_criteria(index: ResultIndex) -> list[CriterionVerdict]:
    """Return the verdict on each criterion for each system, in the order of the table."""
    by_rule = grouped(index.results.criteria, lambda row: (row.system, AcceptanceRule.of(row)))
    return [_judge(index, system, rule, rows) for (system, rule), rows in by_rule.items()]


def _judge(index: ResultIndex, system: str, rule: AcceptanceRule, rows: Sequence[CriterionRow]) -> CriterionVerdict:
    """Return the verdict that one system's rows give on one criterion."""
    system_metric = SystemMetric(system, rule.metric)
    verdict = worst_verdict(row.verdict for row in rows)
    deciding = max((row for row in rows if row.verdict == verdict), key=_ranking_value)
    inconclusive = [row for row in rows if row.verdict == "inconclusive"]
    variables = list(dict.fromkeys(row.variable for row in rows if row.variable))
    groups = {variable: index.groups(system_metric, variable) for variable in variables}
    covers_all = set(variables) >= set(index.variables(system_metric))
    # A rule on how the study was done, or a metric without trials, has rows with no variable and no estimate.
    covers_anything = any(row.variable or row.estimate is not None for row in rows)
    in_all_trials = [row for row in rows if not row.by]
    refusals = index.refusals
    guard = refusals.guard(system) if rule.metric == "fnmr" and any(row.reason == "unscored" for row in rows) else None
    has_frr_beside = rule.metric == "fnmr" and refusals.has_frr_beside_fnmr(system)
    rivals = {row.system for row in index.results.criteria if row.metric == rule.metric and not row.versus_system}
    if rule.versus_system:
        rivals = {rule.versus_system}
    return CriterionVerdict(
        system=system,
        rule=rule,
        rows=rows,
        verdict=verdict,
        point_verdict=worst_verdict(row.point_verdict for row in rows),
        deciding=deciding,
        adjusted_check=_adjusted_check(index, deciding),
        suspects_check=_lost_without_suspects(index, deciding),
        unsettled=grouped(inconclusive, lambda row: _why_unsettled(index, row)),
        variables=variables,
        is_partial=covers_anything and not covers_all,
        untested_groups=_untested_groups(index, groups),
        often_missing=[variable for variable in variables if _is_often_missing(groups[variable])],
        cannot_fail=_rows_that_cannot_fail(index, system_metric, rule, in_all_trials, variables),
        baseline_only=_compared_with_baseline_only(in_all_trials, groups),
        sources=_sources(index, system, rows),
        conditions=list(dict.fromkeys(row.by for row in rows if row.by)),
        lacking_stages=refusals.lacking_stages(system, rivals) if rule.metric in RATES_OVER_STAGES else (),
        guard=index.overall(SystemMetric(system, guard)) if guard else None,
        with_refusals=_highest_with_refusals(index, SystemMetric(system, guard), rows) if guard else None,
        frr=index.overall(SystemMetric(system, "frr")) if has_frr_beside else None,
    )


def _highest_with_refusals(
    index: ResultIndex, guard: SystemMetric, rows: Sequence[CriterionRow]
) -> WithRefusals | None:
    """Return the highest rate of `guard` among the people of the rows that unscored comparisons leave unsettled."""
    places: list[tuple[str | None, str | None]] = []
    for row in rows:
        if row.reason == "unscored" and row.variable:
            groups = [group for group in (row.group, row.versus) if group] or list(index.groups(guard, row.variable))
            places += [(row.variable, group) for group in groups]
    found = []
    for variable, group in dict.fromkeys([*places, (None, None)]):
        counted = index.value(guard, variable, group)
        if counted is None or counted.estimate is None or (group and counted.withheld):
            continue
        scored = index.value(SystemMetric(guard.system, "fnmr"), variable, group)
        unscored = 1 - scored.trials / counted.trials if scored and scored.trials and counted.trials else None
        found.append(WithRefusals(variable, group, counted.estimate, unscored))
    return max(found, key=lambda one: (one.group is not None, one.rate), default=None)


def _sources(index: ResultIndex, system: str, rows: Sequence[CriterionRow]) -> list[str]:
    """Return the `source` of each of the plan's criteria that these rows of one system come from."""
    if index.plan is None:
        return []
    limits = {(row.metric, row.measure, row.limit, row.level, row.versus_system) for row in rows}
    sources = []
    for criterion in index.plan.criteria:
        limit = (criterion.metric, criterion.measure, criterion.limit, criterion.level, criterion.versus_system)
        binds_system = not criterion.named_systems or system in criterion.named_systems
        if limit in limits and binds_system and is_stated(criterion.source):
            sources.append(criterion.source)
    return list(dict.fromkeys(sources))


def worst_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the gravest of some verdicts."""
    return min(verdicts, key=GRAVEST_FIRST.index, default="pass")


def worst_of(criteria: Iterable[CriterionVerdict]) -> CriterionVerdict:
    """Return the gravest of several systems' verdicts on one criterion, and among equals the highest figure."""
    return min(criteria, key=lambda one: (GRAVEST_FIRST.index(one.verdict), -_ranking_value(one.deciding)))


def _ranking_value(row: CriterionRow) -> float:
    """Return the value by which rows are ranked: the estimate, with the higher of two groups first.

    A ratio of some errors to none has no estimate, and goes by its lower limit. A row with neither gets -1, so
    that it ranks lowest.
    """
    span = higher_first(row).span
    if span.estimate is not None:
        return span.estimate
    return -1 if span.lower is None else span.lower


def _adjusted_check(index: ResultIndex, row: CriterionRow) -> RobustnessRow | None:
    """Return a failed row's figure as adjusted for a confounder, preferring an adjustment that undoes the failure."""
    # A check works the figure out again under other assumptions, and `survives` if the figure still fails.
    checks = index.checks(row, finding="failed")
    adjusted = [check for check in checks if adjustment_of(check) is not None and check.lower is not None]
    return min(adjusted, key=lambda check: check.survives, default=None)


def _lost_without_suspects(index: ResultIndex, row: CriterionRow) -> RobustnessRow | None:
    """Return a failed row's figure without the suspect identities, if that no longer fails."""
    if row.verdict != "fail":
        return None
    for check in index.checks(row, finding="failed"):
        if check.check == "without_suspects" and not check.survives:
            return check
    return None


def _why_unsettled(index: ResultIndex, row: CriterionRow) -> Reason | None:
    """Return the root cause of an inconclusive row, or None if it is that the interval includes the limit."""
    # Say why so few groups are left. An edition for publication may lack the groups that would tell.
    if row.reason == "too_few_groups" and row.variable and not row.by and not index.public:
        groups = index.groups(SystemMetric(row.system, row.metric), row.variable)
        return why_not_compared(groups)[0]
    if row.reason in ("zero_rate", "zero_replaced"):  # A rate of zero only widens the interval.
        return None
    return row.reason


def _untested_groups(index: ResultIndex, groups: _GroupsByVariable) -> list[str]:
    """Return the groups that have no trials, apart from the people without a value and the cells of intersections."""
    untested = []
    for variable, values in groups.items():
        if not index.results.is_intersection(variable):
            untested += [group for group, value in values.items() if value.trials == 0 and group != MISSING]
    return untested


def _is_often_missing(groups: Mapping[str, Value]) -> bool:
    """Return whether over a tenth of the people have no value for the variable that has these groups."""
    if MISSING not in groups:
        return False
    everyone = sum(value.subjects or 0 for value in groups.values())
    return 10 * (groups[MISSING].subjects or 0) > everyone


def _rows_that_cannot_fail(
    index: ResultIndex,
    system_metric: SystemMetric,
    rule: AcceptanceRule,
    rows: Sequence[CriterionRow],
    variables: Sequence[str],
) -> list[CriterionRow]:
    """Return the rows whose highest possible value, given the group's share of the trials, is within the limit."""
    capped = set()
    for variable in variables:
        for gap in index.gaps(system_metric, variable, rule.measure):
            if gap.ceiling is not None and gap.ceiling <= rule.limit:
                capped.add((gap.variable, gap.group))
    return [row for row in rows if (row.variable, row.group) in capped]


def _compared_with_baseline_only(rows: Sequence[CriterionRow], groups: _GroupsByVariable) -> list[str]:
    """Return the variables of which the rows cover some pairs of compared groups, but not all."""
    pairs_covered = Counter(row.variable for row in rows if row.versus)
    variables = []
    for variable, values in groups.items():
        compared_groups = sum(1 for value in values.values() if not value.withheld)
        if 0 < pairs_covered[variable] < math.comb(compared_groups, 2):
            variables.append(variable)
    return variables
