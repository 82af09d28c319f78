"""The findings of one metric of one system over all its variables, and the choice of the metrics that are reported.

A `Finding` says whether the groups of one variable differ in the metric. If they do significantly, it shows a *gap*. A
*withheld* group enters no comparison, as for having too few people. A *public edition* is a copy of a result for
publication, from which the figures of some groups are *suppressed*.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from evenmatch.catalogue.metrics import base_metric
from evenmatch.catalogue.reasons import Reason
from evenmatch.findings.confounding import find_confounding
from evenmatch.findings.gaps import Finding, find_gap
from evenmatch.findings.index import GroupPair, ResultIndex, SystemMetric
from evenmatch.findings.left_out import Outlier, find_outliers
from evenmatch.findings.metric_kinds import is_percentile, is_score
from evenmatch.findings.sensitivity import DetectionLimit, LowPower, detection_limit, low_power
from evenmatch.result.values import Value


@dataclass(frozen=True)
class MetricFindings:
    """What was found in one metric of one system."""

    system_metric: SystemMetric
    by_variable: Sequence[Finding] = ()
    """One finding for each variable, whether or not it shows a gap."""
    overall: Value | None = None
    """The value for everyone."""
    exploratory: bool = False
    """Whether the plan lists its metrics, and names this one nowhere."""
    outliers: Sequence[Outlier] = ()
    """The withheld groups whose value is far above everyone else's, variable by variable."""
    detection_limit: DetectionLimit | None = None
    """The smallest gap that the study would detect, over all the variables."""
    low_power: LowPower | None = None
    """Set if the study had too little power for the variables in which it found no gap."""

    @property
    def measured(self) -> bool:
        """Whether the metric has trials. One without an overall figure is taken to have them."""
        return self.overall is None or self.overall.trials != 0

    @property
    def compared(self) -> bool:
        """Whether any two groups were compared."""
        return any(finding.compared for finding in self.by_variable)

    @property
    def suppressed(self) -> bool:
        """Whether a public edition leaves out some of the groups, or a whole variable."""
        if self.overall is not None and self.overall.reason == "suppressed":
            return True
        return any(finding.suppressed for finding in self.by_variable)

    @property
    def why_not_compared(self) -> list[Reason]:
        """The reasons why no groups were compared by any variable. It is empty if some were."""
        if self.compared:
            return []
        reasons: list[Reason] = ["suppressed"] if self.suppressed else []
        for finding in self.by_variable:
            reasons += finding.why_not_compared
        return list(dict.fromkeys(reasons))

    @property
    def significant(self) -> list[Finding]:
        """The findings whose groups differ significantly within their variable, whatever their standing, by rank."""
        return sorted((finding for finding in self.by_variable if finding.significant), key=lambda gap: gap.rank)

    @property
    def gaps(self) -> list[Finding]:
        """The established and the confounded findings, by rank."""
        in_table = [finding for finding in self.by_variable if finding.row and not finding.is_lead]
        return sorted(in_table, key=lambda gap: gap.rank)

    @property
    def without_gap(self) -> list[Finding]:
        """The findings of the variables whose groups were compared, and were not shown to differ."""
        return [finding for finding in self.by_variable if finding.compared and not finding.significant]

    @property
    def clearest_mean_gap(self) -> tuple[Finding, GroupPair] | None:
        """For scores, the significant difference of two means with the highest lower limit, and its finding."""
        candidates = []
        for finding in self.significant:
            for pair in finding.pairs:
                row = pair.rows.get("mean_difference")
                if row is not None and row.significant:
                    candidates.append((finding, pair))

        def lower_limit(candidate: tuple[Finding, GroupPair]) -> float:
            _, pair = candidate
            return pair.span("mean_difference").lower or 0

        return max(candidates, key=lower_limit, default=None)


def find_in_metric(index: ResultIndex, system_metric: SystemMetric, level: float) -> MetricFindings:
    """Return the findings of one metric. A p-value must be below `level` once all the page's tests are counted."""
    confounding = find_confounding(index, system_metric.system)
    variables = index.variables(system_metric)
    is_rate = system_metric in index.rates
    if index.public and index.plan and is_rate:
        # A variable may have lost every row to suppression. It still gets a finding, which says so.
        variables = list(dict.fromkeys([*variables, *index.plan.variable_names]))
    findings = [find_gap(index, system_metric, variable, confounding, level) for variable in variables]
    without_gap = [finding for finding in findings if finding.compared and not finding.significant]

    outliers: list[Outlier] = []
    if not is_score(system_metric.metric):
        for variable in variables:
            outliers += find_outliers(index, system_metric, variable)

    overall = index.overall(system_metric)
    return MetricFindings(
        system_metric=system_metric,
        by_variable=findings,
        overall=overall,
        exploratory=index.is_exploratory(system_metric.metric),
        outliers=outliers,
        detection_limit=detection_limit(findings, overall),
        low_power=low_power(without_gap, index.analysis.power),
    )


def reported_metrics(metrics: Sequence[MetricFindings]) -> list[MetricFindings]:
    """Return the metrics that findings are reported for: the error rates and durations that have trials.

    Scores are left out, since a gap in scores harms nobody until a threshold turns it into errors. A percentile of a
    duration is reported only if it shows a gap more firmly than the mean of that duration does.
    """
    # A metric counts 2 if it has a gap once all the page's tests are counted, 1 with any lesser gap, and otherwise 0.
    firmness = {
        metric.system_metric: max((1 + gap.passes_level for gap in metric.significant), default=0) for metric in metrics
    }

    def is_reported(metric_findings: MetricFindings) -> bool:
        """Return whether findings are reported for this metric."""
        system, metric = metric_findings.system_metric
        if is_score(metric) or not metric_findings.measured:
            return False
        if is_percentile(metric):
            return firmness[metric_findings.system_metric] > firmness.get(SystemMetric(system, base_metric(metric)), 0)
        return True

    return [metric_findings for metric_findings in metrics if is_reported(metric_findings)]
