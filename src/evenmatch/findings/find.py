"""The entry point of the package: `find` decides everything that a report asserts, and returns it as `Findings`.

Every output lays out the same `Findings`, and may differ only in how much of each list it has room for. To add a kind
of finding, decide it in a module of this package, give it a field here, and word it in `report/sentences`.

A `Finding` says whether the groups of one variable differ in one metric of one system. The table `findings` gives each
that does a *standing*, by the rule in `standing.py`. A *gap* here is an established or a confounded finding, and the
rest are *leads*. A *withheld* group enters no comparison, as for having too few people. *In like conditions* means
after an adjustment that gives every group the same mix of some conditions of capture or other variables.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evenmatch.findings.advice import ThresholdAdvice, find_advice, metric_needing_advice
from evenmatch.findings.caveats import Caveats, find_caveats, head_count
from evenmatch.findings.conditions import Alarm, WorstLevel, find_alarms, find_worst_levels
from evenmatch.findings.confounding import (
    HiddenGap,
    find_confounding,
    find_hidden_gaps,
    without_repeating_intersections,
)
from evenmatch.findings.coverage import Unmeasured, find_unmeasured
from evenmatch.findings.criteria import GRAVEST_FIRST, CriterionVerdict, judge_criteria
from evenmatch.findings.gaps import Finding
from evenmatch.findings.index import ResultIndex, SystemMetric
from evenmatch.findings.left_out import Outlier, distinct_outliers
from evenmatch.findings.metrics import MetricFindings, reported_metrics
from evenmatch.findings.repeats import count_standings, distinct_findings, without_repeats
from evenmatch.findings.standing import PageLevels
from evenmatch.findings.suspects import SystemSuspects, find_suspects
from evenmatch.findings.systems import SystemComparison, compare_systems
from evenmatch.findings.table import examine_metrics, finding_rows, subgroup_leads
from evenmatch.findings.trade_offs import TradeOffs, find_trade_offs
from evenmatch.findings.vendors import VendorVerdict, judge_vendors
from evenmatch.result.explain import SubgroupRow
from evenmatch.result.findings import FindingRow
from evenmatch.result.scenario import ConfoundingRow


@dataclass(frozen=True)
class Findings:
    """Everything that a report asserts about a result.

    Some rates, such as the false reject rate, are near-copies of FNMR or FMR and so tend to repeat what those show. A
    list that is "without repeats" has such an item in only one of these rates.
    """

    # Were the groups served equally?
    table: list[FindingRow]
    """The table `findings` in the order of its ranks: as it was stored, or else as it is worked out."""
    standing_counts: Counter[str]
    """The number of findings of each standing, where a finding and all that repeat it count as one."""
    metrics: list[MetricFindings]
    """The metrics that are reported, ordered by system and metric. Scores are not among them."""
    metrics_with_gap: list[MetricFindings]
    """The reported metrics that show a gap, in the order of their first gaps' ranks."""
    gaps: list[Finding]
    """The gaps between the groups as they came, by rank and without repeats."""
    suppressed: bool
    """Whether this is a public edition that leaves out some results, so that no small group can be identified."""
    by_metric: dict[SystemMetric, MetricFindings]
    """Every metric, reported or not."""

    # Who else may be served badly?
    leads: list[Finding]
    """The findings that are significant only within their variable, by rank and without repeats."""
    outliers: list[Outlier]
    """The withheld groups that stand out, from the widest gap down and without repeats."""
    gaps_through_withheld: list[Finding]
    """The findings whose only gap lies between the compared groups and the withheld ones."""
    hidden_gaps: list[HiddenGap]
    """The gaps that show only in like conditions, without repeats."""
    subgroup_leads: list[SubgroupRow]
    """The significant results of the search for badly served combinations of attributes, except those that restate
    another finding."""

    # What goes with the gaps, where, and since when?
    confounding: list[ConfoundingRow]
    """The confounded pairs of factors in any system's trials, without intersections that only repeat one of their
    parts."""
    confounding_by_system: dict[str, list[ConfoundingRow]]
    """The confounded pairs in each system's own trials, with those among people's attributes."""
    adjusting_would_help: bool
    """Whether to suggest adjusted rates: the plan asks for none, and some rate whose groups were compared has none."""
    suspects: list[SystemSuspects]
    """The likely errors of ground truth, for each system that has any."""
    worst_levels: list[WorstLevel]
    """The levels of conditions, such as one site, at which everyone's rate stands out, without repeats."""
    alarms: list[Alarm]
    """The alarms of monitoring over time, one item for each system and metric that has any."""
    distinct_alarms: list[Alarm]
    """The alarms without repeats."""

    # What is to be decided?
    vendors: list[VendorVerdict]
    """Every vendor in the order of the plan, whether or not it has a verdict."""
    criteria: list[CriterionVerdict]
    """The verdicts in the order of the plan."""
    criteria_gravest_first: list[CriterionVerdict]
    advice: list[ThresholdAdvice]
    metric_needing_advice: str | None
    """A false positive rate that does not pass its limit, where the plan asks for no advice on thresholds."""
    systems: SystemComparison
    trade_offs: TradeOffs
    unmeasured: list[Unmeasured]
    """The outcomes that were measured for a rival, and not for a vendor or for one of its systems."""

    # How good is the study itself?
    head_count: int
    """The number of people tested."""
    caveats: Caveats
    requirement_counts: Counter[str]
    """The number of the standard's "shall" requirements that have each status, of those that apply."""

    def of(self, system_metric: SystemMetric) -> MetricFindings:
        """Return the findings of any metric, scores included. They are empty if the result lacks the metric."""
        return self.by_metric.get(system_metric) or MetricFindings(system_metric)

    def finding_of(self, row: FindingRow) -> Finding | None:
        """Return the finding behind a row of the table, or None unless it is of the groups as they came."""
        by_variable = self.of(SystemMetric(row.system, row.metric)).by_variable
        return next((finding for finding in by_variable if finding.row == row), None)

    def rows_of(self, system_metric: SystemMetric) -> list[FindingRow]:
        """Return a metric's rows of the table, by rank."""
        return [row for row in self.table if (row.system, row.metric) == system_metric]


def find(index: ResultIndex) -> Findings:
    """Decide what a result shows."""
    levels = PageLevels(index)
    every_metric = examine_metrics(index, levels)
    rows = index.results.findings if index.results.has_findings else finding_rows(index, every_metric, levels)
    table = sorted(rows, key=lambda row: row.rank)
    row_of = {(SystemMetric(row.system, row.metric), row.variable): row for row in table}
    every_metric = [_with_rows(metric, row_of) for metric in every_metric]
    metrics = reported_metrics(every_metric)
    findings = [finding for metric in metrics for finding in metric.by_variable]
    distinct = distinct_findings(sorted((finding for finding in findings if finding.row), key=lambda gap: gap.rank))
    hidden_gaps = [gap for gap in find_hidden_gaps(index) if (gap.system_metric, gap.variable) in row_of]
    subgroups = {(row.system, row.metric) for row in table if row.basis == "subgroup"}

    outliers = distinct_outliers([outlier for metric in metrics for outlier in metric.outliers])
    alarms = find_alarms(index)
    criteria = judge_criteria(index)
    criteria_gravest_first = sorted(criteria, key=lambda criterion: GRAVEST_FIRST.index(criterion.verdict))
    vendors = judge_vendors(index, criteria)
    systems = compare_systems(index, metrics)

    return Findings(
        table=table,
        standing_counts=count_standings(table, findings),
        metrics=metrics,
        metrics_with_gap=sorted((metric for metric in metrics if metric.gaps), key=lambda metric: metric.gaps[0].rank),
        gaps=[finding for finding in distinct if not finding.is_lead],
        suppressed=index.results.provenance.suppressed or any(metric.suppressed for metric in metrics),
        by_metric={metric.system_metric: metric for metric in every_metric},
        leads=[finding for finding in distinct if finding.is_lead],
        outliers=without_repeats(index, outliers, topic=lambda outlier: (outlier.variable, outlier.group)),
        gaps_through_withheld=[finding for finding in findings if finding.rests_on_withheld_groups],
        hidden_gaps=without_repeats(index, hidden_gaps, topic=lambda gap: (gap.variable, gap.by, gap.higher)),
        subgroup_leads=[row for row in subgroup_leads(index) if (row.system, row.metric) in subgroups],
        confounding=without_repeating_intersections(index, find_confounding(index)),
        confounding_by_system={system: find_confounding(index, system) for system in index.systems},
        adjusting_would_help=_adjusting_would_help(index, metrics),
        suspects=find_suspects(index),
        worst_levels=without_repeats(
            index, find_worst_levels(index), topic=lambda level: (level.row.by, level.row.level)
        ),
        alarms=alarms,
        distinct_alarms=without_repeats(index, alarms, topic=lambda alarm: (alarm.leading.group, alarm.leading.period)),
        vendors=vendors,
        criteria=criteria,
        criteria_gravest_first=criteria_gravest_first,
        advice=find_advice(index),
        metric_needing_advice=metric_needing_advice(index, criteria_gravest_first),
        systems=systems,
        trade_offs=find_trade_offs(index, systems),
        unmeasured=find_unmeasured(index, vendors),
        head_count=head_count(index),
        caveats=find_caveats(index, metrics),
        requirement_counts=_requirement_counts(index),
    )


def _with_rows(metric: MetricFindings, row_of: Mapping[tuple[SystemMetric, str], FindingRow]) -> MetricFindings:
    """Return a copy of a metric's findings in which each has its row of the table, if that is about its groups."""
    by_variable = []
    for finding in metric.by_variable:
        row = row_of.get((metric.system_metric, finding.variable))
        by_variable.append(replace(finding, row=row) if row and row.basis == "groups" else finding)
    return replace(metric, by_variable=by_variable)


def _adjusting_would_help(index: ResultIndex, metrics: Sequence[MetricFindings]) -> bool:
    """Return whether the plan asks for no adjustment, and some rate whose groups were compared has no adjusted rates.

    It is always False for a public edition, the copy of a result that is meant for publication.
    """
    if index.public or (index.plan and index.plan.adjust):
        return False
    adjusted = {SystemMetric(row.system, row.metric) for row in index.results.adjusted_rates}
    compared = [metric.system_metric for metric in metrics if metric.compared]
    compared_rates = [system_metric for system_metric in compared if system_metric in index.rates]
    return any(system_metric not in adjusted for system_metric in compared_rates)


def _requirement_counts(index: ResultIndex) -> Counter[str]:
    """Count the statuses of the standard's mandatory requirements that apply."""
    rows = index.results.conformance
    return Counter(row.status for row in rows if row.level == "shall" and row.status != "not_applicable")
