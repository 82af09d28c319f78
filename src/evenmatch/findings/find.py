"""The entry point of the package: `find` decides everything that a report asserts, and returns it as `Findings`.

Every output lays out the same `Findings`, and may differ only in how much of each list it has room for. To add a kind
of finding, decide it in a module of this package, give it a field here, and word it in `report/sentences`.

A `Finding` says whether the groups of one variable differ in one metric of one system. If they do significantly, it
shows a *gap*. A *withheld* group enters no comparison, as for having too few people. *In like conditions* means after
an adjustment that gives every group the same mix of some conditions of capture or other variables.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from evenmatch.findings.advice import ThresholdAdvice, find_advice, metric_needing_advice
from evenmatch.findings.caveats import Caveats, find_caveats, head_count
from evenmatch.findings.conditions import Alarm, WorstLevel, find_alarms, find_worst_levels
from evenmatch.findings.confounding import (
    HiddenGap,
    find_confounding,
    find_hidden_gaps,
    without_repeating_intersections,
)
from evenmatch.findings.criteria import GRAVEST_FIRST, CriterionVerdict, judge_criteria
from evenmatch.findings.gaps import Finding
from evenmatch.findings.index import ResultIndex, SystemMetric
from evenmatch.findings.left_out import Outlier, distinct_outliers
from evenmatch.findings.metric_kinds import original_of
from evenmatch.findings.metrics import MetricFindings, find_in_metric, reported_metrics
from evenmatch.findings.standing import (
    ChanceGaps,
    Conclusion,
    conclude,
    distinct_gaps,
    expected_by_chance,
    headline_order,
    most_pressing_first,
    with_chance_gaps_marked,
    without_repeats,
)
from evenmatch.findings.systems import SystemComparison, compare_systems
from evenmatch.result.explain import SubgroupRow
from evenmatch.result.scenario import ConfoundingRow


@dataclass(frozen=True)
class Findings:
    """Everything that a report asserts about a result.

    Some rates, such as the false reject rate, are near-copies of FNMR or FMR and so tend to repeat what those show. A
    list that is "without repeats" has such an item in only one of these rates.
    """

    # Were the groups served equally?
    conclusion: Conclusion
    metrics: list[MetricFindings]
    """The metrics that are reported, ordered by system and metric. Scores are not among them."""
    metrics_with_gap: list[MetricFindings]
    """The reported metrics that show a gap, most pressing first."""
    gaps: list[Finding]
    """The findings that show a gap, most pressing first and without repeats."""
    headline_gaps: list[Finding]
    """Those of `gaps` that deserve a headline, in the order in which they deserve it."""
    chance_gaps: ChanceGaps | None
    """Set if the study makes so many tests that some gaps are to be expected by chance."""
    by_metric: dict[SystemMetric, MetricFindings]
    """Every metric, reported or not."""

    # Who else may be served badly?
    outliers: list[Outlier]
    """The withheld groups that stand out, from the widest gap down and without repeats."""
    gaps_through_withheld: list[Finding]
    """The findings whose only gap lies between the compared groups and the withheld ones."""
    hidden_gaps: list[HiddenGap]
    """The gaps that show only in like conditions, without repeats."""
    subgroup_leads: list[SubgroupRow]
    """The significant results of the search for badly served combinations of attributes, except those that restate a
    gap."""

    # What goes with the gaps, where, and since when?
    confounding: list[ConfoundingRow]
    """The confounded pairs of factors in any system's trials, without intersections that only repeat one of their
    parts."""
    confounding_by_system: dict[str, list[ConfoundingRow]]
    """The confounded pairs in each system's own trials, with those among people's attributes."""
    adjusting_would_help: bool
    """Whether to suggest adjusted rates: the plan asks for none, and some rate whose groups were compared has none."""
    worst_levels: list[WorstLevel]
    """The levels of conditions, such as one site, at which everyone's rate stands out, without repeats."""
    alarms: list[Alarm]
    """The alarms of monitoring over time, one item for each system and metric that has any."""
    distinct_alarms: list[Alarm]
    """The alarms without repeats."""

    # What is to be decided?
    criteria: list[CriterionVerdict]
    """The verdicts in the order of the plan."""
    criteria_gravest_first: list[CriterionVerdict]
    advice: list[ThresholdAdvice]
    metric_needing_advice: str | None
    """A false positive rate that does not pass its limit, where the plan asks for no advice on thresholds."""
    systems: SystemComparison

    # How good is the study itself?
    head_count: int
    """The number of people tested."""
    caveats: Caveats
    requirement_counts: Counter[str]
    """The number of the standard's "shall" requirements that have each status, of those that apply."""

    def of(self, system_metric: SystemMetric) -> MetricFindings:
        """Return the findings of any metric, scores included. They are empty if the result lacks the metric."""
        return self.by_metric.get(system_metric) or MetricFindings(system_metric)

    def other_groups_of_concern(self, system_metric: SystemMetric) -> list[str]:
        """Return the groups that may be served badly in a metric, though no gap names them.

        They are the withheld groups that stand out, and the higher group of each gap that shows only in like
        conditions.
        """
        groups = [outlier.group for outlier in self.outliers if outlier.system_metric == system_metric]
        groups += [gap.higher for gap in self.hidden_gaps if gap.system_metric == system_metric]
        return list(dict.fromkeys(groups))

    def variables_without_any_gap(self, system_metric: SystemMetric) -> list[str]:
        """Return the variables whose groups were all published, and show no gap in a metric even in like conditions.

        Intersections are left out, and so are variables of which no two groups were compared.
        """
        hiding_a_gap = {gap.variable for gap in self.hidden_gaps if gap.system_metric == system_metric}
        return [
            finding.variable
            for finding in self.of(system_metric).without_gap
            if not finding.is_intersection and not finding.suppressed and finding.variable not in hiding_a_gap
        ]


def find(index: ResultIndex) -> Findings:
    """Decide what a result shows."""
    alpha = index.analysis.alpha
    confounding_by_system = {system: find_confounding(index, system) for system in index.systems}

    every_metric = []
    # A comparison of earlier results is about the systems, and reports no gaps within any one of them.
    if index.results.provenance.kind == "evaluation":
        every_metric = [find_in_metric(index, key, confounding_by_system[key.system]) for key in index.system_metrics]
    metrics = with_chance_gaps_marked(reported_metrics(every_metric), alpha)
    # The reported metrics come last, so that they replace their earlier copies, which lack `may_be_chance_among`.
    by_metric = {metric.system_metric: metric for metric in [*every_metric, *metrics]}
    findings = [finding for metric in metrics for finding in metric.by_variable]

    uneven = most_pressing_first(index, metrics)
    every_gap = [finding for metric in uneven for finding in metric.significant]
    gaps = distinct_gaps(index, every_gap)

    outliers = distinct_outliers([outlier for metric in metrics for outlier in metric.outliers])
    alarms = find_alarms(index)
    criteria = judge_criteria(index)
    criteria_gravest_first = sorted(criteria, key=lambda criterion: GRAVEST_FIRST.index(criterion.verdict))

    return Findings(
        conclusion=conclude(index, metrics, gaps),
        metrics=metrics,
        metrics_with_gap=uneven,
        gaps=gaps,
        headline_gaps=headline_order(gaps),
        chance_gaps=expected_by_chance(metrics, alpha),
        by_metric=by_metric,
        outliers=without_repeats(index, outliers, topic=lambda outlier: (outlier.variable, outlier.group)),
        gaps_through_withheld=[finding for finding in findings if finding.rests_on_withheld_groups],
        hidden_gaps=without_repeats(
            index, find_hidden_gaps(index), topic=lambda gap: (gap.variable, gap.by, gap.higher)
        ),
        subgroup_leads=_subgroup_leads(index, every_gap),
        confounding=without_repeating_intersections(index, find_confounding(index)),
        confounding_by_system=confounding_by_system,
        adjusting_would_help=_adjusting_would_help(index, metrics),
        worst_levels=without_repeats(
            index, find_worst_levels(index), topic=lambda level: (level.row.by, level.row.level)
        ),
        alarms=alarms,
        distinct_alarms=without_repeats(index, alarms, topic=lambda alarm: (alarm.leading.group, alarm.leading.period)),
        criteria=criteria,
        criteria_gravest_first=criteria_gravest_first,
        advice=find_advice(index),
        metric_needing_advice=metric_needing_advice(index, criteria_gravest_first),
        systems=compare_systems(index, metrics),
        head_count=head_count(index),
        caveats=find_caveats(index, metrics),
        requirement_counts=_requirement_counts(index),
    )


def _subgroup_leads(index: ResultIndex, gaps: Sequence[Finding]) -> list[SubgroupRow]:
    """Return each metric's top subgroup if it is significant, unless its variable shows a gap in that metric.

    Subgroups come from a search for badly served combinations of attributes, such as "sex = F and age > 61". A
    near-copy of FNMR or FMR would be one more search of the same errors, so it gives a lead only if the plan names it.
    """
    with_gap = {(*gap.system_metric, gap.variable) for gap in gaps}
    leads = []
    for row in index.results.subgroups:
        counts = original_of(row.metric) == row.metric or row.metric in index.results.planned_metrics
        if counts and row.rank == 1 and row.significant and (row.system, row.metric, row.variables) not in with_gap:
            leads.append(row)
    return leads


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
