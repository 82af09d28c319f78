"""Which findings only say again what another one says.

Some rates, such as the false reject rate, are *near-copies* of FNMR or FMR: they count much the same errors, and so
tend to repeat its gaps. An *intersection*, such as sex by age, tends to repeat the gap of one of its *parts*. A
`Finding` is what the tests say of one metric of one system by one variable.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from itertools import product
from typing import Protocol, TypeVar

from evenmatch.catalogue.metrics import base_metric, metric_order
from evenmatch.findings.gaps import Finding
from evenmatch.findings.index import ResultIndex, SystemMetric
from evenmatch.findings.metric_kinds import is_percentile, original_of
from evenmatch.plan.variables import crossed_label
from evenmatch.result.base import grouped
from evenmatch.result.findings import FindingRow


class _AboutMetric(Protocol):
    """Anything that was found in one metric of one system."""

    @property
    def system_metric(self) -> SystemMetric: ...


Observation = TypeVar("Observation", bound=_AboutMetric)


def without_repeats(
    index: ResultIndex, observations: Sequence[Observation], topic: Callable[[Observation], Hashable]
) -> list[Observation]:
    """Return the observations, with only one metric's where a rate and its near-copies say the same.

    Two observations on one system say the same if `topic` gives the same value for both, such as the same variable and
    group. A planned metric is kept before an exploratory one, and then the original rate before its copies.
    """

    def subject_of(observation: Observation) -> Hashable:
        system, metric = observation.system_metric
        return system, original_of(metric), topic(observation)

    def preference(observation: Observation) -> tuple[object, ...]:
        metric = observation.system_metric.metric
        return index.is_exploratory(metric), metric_order(metric)

    kept = {subject: min(alike, key=preference) for subject, alike in grouped(observations, subject_of).items()}
    return [
        observation
        for observation in observations
        if observation.system_metric == kept[subject_of(observation)].system_metric
    ]


def distinct_findings(findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings, which are given in the order of their ranks, without those that repeat a better one.

    Left out are a near-copy that names the same group as an earlier finding, an intersection that one of its parts
    explains, and a gap in FNMR that is overruled by a rate which has a finding of its own.
    """
    listed = {(*finding.system_metric, finding.variable) for finding in findings}
    distinct: dict[Hashable, Finding] = {}
    for place, finding in enumerate(findings):
        system, metric = finding.system_metric
        gives_way = finding.explained_by or (system, finding.overruled_by, finding.variable) in listed
        if place == 0 or not gives_way:
            distinct.setdefault((system, original_of(metric), finding.variable, finding.worst), finding)
    return list(distinct.values())


def count_standings(table: Sequence[FindingRow], findings: Sequence[Finding]) -> Counter[str]:
    """Count the rows of the table `findings`, which are in the order of their ranks, by their standing.

    A rate and its near-copies count once for a system and a variable, at their firmest standing, as do a duration and
    its percentiles. An intersection that one of its parts explains is not counted.
    """
    explained = [finding.row for finding in findings if finding.explained_by]
    firmest: dict[Hashable, str] = {}
    for row in table:
        if row.rank == 1 or row not in explained:
            outcome = base_metric(row.metric) if is_percentile(row.metric) else original_of(row.metric)
            firmest.setdefault((row.system, outcome, row.variable), row.standing)
    return Counter(firmest.values())


def explaining_part(index: ResultIndex, finding: Finding, same_metric: Sequence[Finding]) -> str | None:
    """Return the part of an intersection that explains its gap, or None if none does or it is no intersection.

    A part explains the gap if it shows one that is as firm, and the intersection shows none that is as firm among
    people of the same group of that part. `same_metric` has the metric's findings by every variable.
    """
    if not (finding.is_intersection and finding.significant):
        return None
    parts = index.results.parts_of(finding.variable)
    # A label such as "58+" may hold a plus sign, so the intersection's labels are built from its parts' and not split.
    labels_of_parts = [list(index.groups(finding.system_metric, part)) for part in parts]
    crossed_group = index.plan.crossed_group if index.plan else crossed_label
    labels_of = {crossed_group(labels): labels for labels in product(*labels_of_parts)}
    firm_pairs = [pair for pair in finding.pairs if pair.significant]
    firm_parts = [other.variable for other in same_metric if other.significant]
    if finding.passes_level:
        firm_pairs = [pair for pair in firm_pairs if finding.level.is_passed_by(pair.tested)]
        firm_parts = [other.variable for other in same_metric if other.passes_level]
    known_pairs = [pair for pair in firm_pairs if pair.higher in labels_of and pair.lower in labels_of]

    for position, part in enumerate(parts):
        differs_within = any(
            labels_of[pair.higher][position] == labels_of[pair.lower][position] for pair in known_pairs
        )
        if part in firm_parts and not differs_within:
            return part
    return None
