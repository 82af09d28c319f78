"""How findings stand against each other: which are firm, which come first, which only repeat, and what they add up to.

A `Finding` is what the tests say of one metric of one system by one variable, and a *gap* is a finding that is
significant. `MetricFindings` holds one metric's findings by all the variables.

A gap is significant after Holm's adjustment within its variable. But a study tests many metrics by many variables, so a
significant gap may still be chance. It is *firm* if it stays significant after Bonferroni's adjustment for those too.
Its `may_be_chance_among` is then 0, and is otherwise the number of tests.

If the plan lists its metrics, those are *planned* and any others are *exploratory*. Some rates, such as the false
reject rate, are *near-copies* of FNMR or FMR: they count much the same errors, and so tend to *repeat* its gaps.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Literal, Protocol, TypeVar

from evenmatch.catalogue.metrics import metric_entry, metric_order
from evenmatch.findings.gaps import Finding
from evenmatch.findings.index import ResultIndex, SystemMetric
from evenmatch.findings.metric_kinds import is_percentile, original_of
from evenmatch.findings.metrics import MetricFindings
from evenmatch.result.base import grouped


def with_chance_gaps_marked(metrics: Sequence[MetricFindings], alpha: float) -> list[MetricFindings]:
    """Return copies of the reported metrics, with `may_be_chance_among` set on each gap that is not firm.

    One test is one metric of one system by one variable, and a gap is firm if its p-value times the number of tests is
    below alpha. A gap in a planned metric counts only the tests of planned metrics, so that exploring costs it nothing.
    A gap in an exploratory metric counts all tests. A rate and its near-copies count as one metric.
    """
    all_tests = _count_tests(metrics)
    planned_tests = _count_tests([metric_findings for metric_findings in metrics if not metric_findings.exploratory])

    def judged(finding: Finding) -> Finding:
        test_count = all_tests if finding.exploratory else planned_tests
        # A finding without a gap has the `p_value` 0, and so is never marked.
        if finding.p_value * test_count >= alpha:
            return replace(finding, may_be_chance_among=test_count)
        return finding

    return [
        replace(metric_findings, by_variable=[judged(finding) for finding in metric_findings.by_variable])
        for metric_findings in metrics
    ]


def _count_tests(metrics: Sequence[MetricFindings]) -> int:
    """Return how many times groups were compared: once for each system, variable, and rate with its near-copies."""
    tests = set()
    for metric_findings in metrics:
        system, metric = metric_findings.system_metric
        for finding in metric_findings.by_variable:
            if finding.compared:
                tests.add((system, original_of(metric), finding.variable))
    return len(tests)


@dataclass(frozen=True)
class ChanceGaps:
    """How many of a study's tests would show a gap even if all groups were served equally."""

    tests: int
    expected: float
    """The number of tests times alpha."""


def expected_by_chance(metrics: Sequence[MetricFindings], alpha: float) -> ChanceGaps | None:
    """Return how many gaps chance alone would give. None if that is less than one, or if no gap was found."""
    tests = _count_tests(metrics)
    if tests * alpha < 1 or not any(metric_findings.significant for metric_findings in metrics):
        return None
    return ChanceGaps(tests, tests * alpha)


def most_pressing_first(index: ResultIndex, metrics: Sequence[MetricFindings]) -> list[MetricFindings]:
    """Return the metrics that show a gap, most pressing first.

    Those that name a worst served group come first, and among them the planned ones. Within that, the metrics take
    turns, so that the most urgent system in each metric comes before the second in any. `urgency` gives the order
    within a turn.
    """
    primary_error = index.plan.application.primary_error if index.plan else None

    def urgency(metric_findings: MetricFindings) -> tuple[object, ...]:
        """Return the key that sorts the most urgent first.

        The plan's `primary_error` metric comes first, then all but percentiles, then gaps that are shown to be large
        enough to matter. The catalogue's order breaks ties, with a near-copy in the place of its original and rates of
        whole transactions first. The worst group's value comes last.
        """
        metric = metric_findings.system_metric.metric
        leading = metric_findings.significant[0]  # The gap with the worst served group.
        matters = leading.importance == "exceeds"
        place = metric_order(original_of(metric)), not metric_entry(metric).of_whole_transactions, metric_order(metric)
        return metric != primary_error, is_percentile(metric), not matters, place, -leading.severity

    uneven = sorted((metric_findings for metric_findings in metrics if metric_findings.significant), key=urgency)
    by_metric = grouped(uneven, lambda metric_findings: metric_findings.system_metric.metric)
    in_turns: list[MetricFindings] = []
    for turn in zip_longest(*by_metric.values()):
        in_turns += [metric_findings for metric_findings in turn if metric_findings is not None]
    return sorted(in_turns, key=lambda ranked: (ranked.significant[0].worst is None, ranked.exploratory))


def headline_order(gaps: Sequence[Finding]) -> list[Finding]:
    """Return the gaps that deserve a headline, the most deserving first, given `gaps` most pressing first.

    Each metric's first gap comes before any metric's further gaps. A further gap by an intersection of variables gets
    no headline. But all the metrics that have a firm gap come before those that have none.
    """
    by_metric = grouped(gaps, lambda gap: gap.system_metric)
    candidates = [metric_gaps[0] for metric_gaps in by_metric.values()]
    for metric_gaps in by_metric.values():
        candidates += [gap for gap in metric_gaps[1:] if not gap.is_intersection]
    with_firm_gap = {gap.system_metric for gap in gaps if not gap.may_be_chance_among}
    return sorted(candidates, key=lambda gap: gap.system_metric not in with_firm_gap)


class _AboutMetric(Protocol):
    """Anything that was found in one metric of one system."""

    @property
    def system_metric(self) -> SystemMetric: ...


Observation = TypeVar("Observation", bound=_AboutMetric)


def without_repeats(
    index: ResultIndex,
    observations: Sequence[Observation],
    topic: Callable[[Observation], Hashable],
    weakness: Callable[[Observation], tuple[bool, ...]] | None = None,
) -> list[Observation]:
    """Return the observations, with only one metric's where a rate and its near-copies say the same.

    Two observations on one system say the same if `topic` gives the same value for both, such as the same variable and
    worst group. A planned metric is kept before an exploratory one, then the observation with the least `weakness`,
    and then the original rate before its copies.
    """

    def subject_of(observation: Observation) -> Hashable:
        system, metric = observation.system_metric
        return system, original_of(metric), topic(observation)

    def preference(observation: Observation) -> tuple[object, ...]:
        metric = observation.system_metric.metric
        return index.results.is_exploratory(metric), weakness(observation) if weakness else (), metric_order(metric)

    kept = {subject: min(alike, key=preference) for subject, alike in grouped(observations, subject_of).items()}
    return [
        observation
        for observation in observations
        if observation.system_metric == kept[subject_of(observation)].system_metric
    ]


def distinct_gaps(index: ResultIndex, gaps: Sequence[Finding]) -> list[Finding]:
    """Return the gaps without repeats, each in the rate that is closest to what people experience.

    That is a rate of whole transactions, unless the plan's `primary_error` shows the gap, or another rate shows it more
    firmly or with an adjustment for confounders. An overruled gap in FNMR gives way to the one that overrules it.
    """
    primary_error = index.plan.application.primary_error if index.plan else None

    def weakness(gap: Finding) -> tuple[bool, ...]:
        metric = gap.system_metric.metric
        is_of_attempts = not metric_entry(metric).of_whole_transactions
        return bool(gap.may_be_chance_among), metric != primary_error, not gap.remaining_gaps, is_of_attempts

    shown = {(*gap.system_metric, gap.variable) for gap in gaps if not gap.exploratory}
    standing = [gap for gap in gaps if (gap.system_metric.system, gap.overruled_by, gap.variable) not in shown]
    return without_repeats(index, standing, lambda gap: (gap.variable, gap.worst), weakness)


ConclusionKind = Literal["firm_gaps", "possible_gaps", "exploratory_gaps", "no_gap", "suppressed", "not_compared"]
"""The strongest thing that a study shows. "possible_gaps" are in planned metrics, and none of them is firm. With
"suppressed" and "not_compared", no groups are compared at all."""


@dataclass(frozen=True)
class Conclusion:
    """The answer to the study's question: were the groups served equally?"""

    kind: ConclusionKind
    gaps: Sequence[Finding]
    """The gaps in planned metrics that the answer rests on: the firm ones, or all of them if none is firm."""
    exploratory_gaps: Sequence[Finding]
    """The gaps in metrics that the plan does not name."""
    suppressed: bool
    """Whether this is a public edition that leaves out some results, so that no small group can be identified."""

    @property
    def leading_metric_gaps(self) -> list[Finding]:
        """Those of `gaps` that are in the same system and metric as the first."""
        return [gap for gap in self.gaps if gap.system_metric == self.gaps[0].system_metric]

    @property
    def overturned(self) -> Finding | None:
        """The first of `leading_metric_gaps` that is reversed or mostly gone once adjusted for a confounder, if any."""
        for gap in self.leading_metric_gaps:
            # The adjustment that takes most from the gap comes first.
            if gap.remaining_gaps and gap.remaining_gaps[0].overturns:
                return gap
        return None


def conclude(index: ResultIndex, metrics: Sequence[MetricFindings], gaps: Sequence[Finding]) -> Conclusion:
    """Return what the reported metrics and their gaps, given most pressing first, add up to."""
    planned = [gap for gap in gaps if not gap.exploratory]
    exploratory = [gap for gap in gaps if gap.exploratory]
    firm = [gap for gap in planned if not gap.may_be_chance_among]
    suppressed = bool(index.results.provenance.suppressed) or any(metric.suppressed for metric in metrics)

    kind: ConclusionKind
    if firm:
        kind = "firm_gaps"
    elif planned:
        kind = "possible_gaps"
    elif exploratory:
        kind = "exploratory_gaps"
    elif any(metric.compared for metric in metrics):
        kind = "no_gap"
    elif suppressed:
        kind = "suppressed"
    else:
        kind = "not_compared"
    return Conclusion(kind, firm or planned, exploratory, suppressed)
