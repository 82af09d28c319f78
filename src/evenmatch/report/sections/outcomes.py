"""Which outcomes a report has, and how much room each gets.

An *outcome* is one metric, such as FNMR, over all the systems. The body of a report has the outcomes that the plan
asks about, and those in which a gap was found.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`).
- A metric is *exploratory* if the plan lists its metrics and names this one nowhere.
- The standard asks for some metrics *by name*: the four main error rates, FtER, FtAR, the mean durations and the
  exceptions. The report has each group's figure in them, whatever the plan names.
- A *finding* is a row of the table `findings`. It is a *gap* if established or confounded, and otherwise a *lead*.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from evenmatch.catalogue.metrics import is_exception, metric_entry, metric_order
from evenmatch.conformance.checks.measures import TRANSACTION_METRICS
from evenmatch.findings.index import SystemMetric
from evenmatch.findings.metric_kinds import is_percentile, is_score
from evenmatch.report.sections.selection import has_thresholds_by_group
from evenmatch.report.topics import Subject, Topic, topic
from evenmatch.report.view import View
from evenmatch.result.base import grouped
from evenmatch.result.findings import FindingRow


@dataclass(frozen=True)
class Outcome:
    """One metric, with the systems and variables that its tables show."""

    metric: str
    systems: Sequence[str]
    """The systems in the plan's order. Those of the kind that the metric is for are here even if they lack it."""
    unmeasured: Sequence[str]
    """Those of `systems` whose inputs do not give the metric."""
    variables: Sequence[str]
    """All the variables or, if neither the plan nor the standard names the metric, those in which something stood out.
    """
    variables_left_out: Sequence[str]
    findings: Sequence[FindingRow]
    is_exploratory: bool
    is_abridged: bool
    """Whether the body has only what stood out. That is so if it is exploratory, but not under thresholds by group."""

    @property
    def measured(self) -> list[SystemMetric]:
        """The metric of each system that has it."""
        return [SystemMetric(system, self.metric) for system in self.systems if system not in self.unmeasured]

    @property
    def has_gap(self) -> bool:
        """Whether any system has an established or a confounded gap."""
        return any(row.standing != "lead" for row in self.findings)

    @property
    def has_section(self) -> bool:
        """Whether the body of the report gives it a section. Every exception has one, since clause 7.6 asks for it."""
        return self.has_gap or not self.is_abridged or is_exception(self.metric)

    def finding(self, system: str, variable: str | None) -> FindingRow | None:
        """Return what stood out in one system by one variable, if anything did."""
        return next((row for row in self.findings if (row.system, row.variable) == (system, variable)), None)

    def topics(self, subject: Subject) -> list[Topic]:
        """Return the topics of a table that has all the outcome's systems and variables."""
        variables = [None, *self.variables]
        return [topic(subject, self.metric, system, variable) for system in self.systems for variable in variables]

    def in_parts(self, most_systems: int) -> list[Self]:
        """Split the outcome by its systems into parts of like size, none of which has more than `most_systems`."""
        part_count = math.ceil(len(self.systems) / max(1, most_systems))
        size = math.ceil(len(self.systems) / part_count)
        parts = []
        for start in range(0, len(self.systems), size):
            systems = self.systems[start : start + size]
            unmeasured = [system for system in systems if system in self.unmeasured]
            findings = [row for row in self.findings if row.system in systems]
            parts.append(replace(self, systems=systems, unmeasured=unmeasured, findings=findings))
        return parts


def find_outcomes(view: View) -> list[Outcome]:
    """Return the outcomes that any system has trials of: first those of the plan, in the order of the catalogue.

    Scores have a section of their own. A percentile is shown with the mean of its duration, unless the plan names it
    or it has a finding.
    """
    with_trials = [key for key in view.system_metrics if not is_score(key.metric) and view.findings.of(key).measured]
    findings_of = grouped(view.findings.table, lambda row: row.metric)
    outcomes = []
    for metric, measured in grouped(with_trials, lambda key: key.metric).items():
        if not is_percentile(metric) or metric in view.named_metrics or metric in findings_of:
            outcomes.append(_outcome(view, measured, findings_of.get(metric, [])))
    return sorted(outcomes, key=lambda outcome: (outcome.is_exploratory, metric_order(outcome.metric)))


def _outcome(view: View, measured: Sequence[SystemMetric], findings: Sequence[FindingRow]) -> Outcome:
    """Return the outcome of one metric, given the systems that have it and its findings."""
    metric = measured[0].metric
    measured_systems = {key.system for key in measured}
    kinds = {_kind_of(view, system) for system in measured_systems}
    systems = []
    for system in view.systems:
        if system in measured_systems or any(kind & _kind_of(view, system) for kind in kinds):
            systems.append(system)

    every_variable = list(dict.fromkeys(variable for key in measured for variable in view.variables(key)))
    variables = every_variable
    if view.is_exploratory(metric) and not _is_asked_for_by_name(metric):
        variables = [variable for variable in variables if any(row.variable == variable for row in findings)]
    return Outcome(
        metric=metric,
        systems=systems,
        unmeasured=[system for system in systems if system not in measured_systems],
        variables=variables,
        variables_left_out=[variable for variable in every_variable if variable not in variables],
        findings=findings,
        is_exploratory=view.is_exploratory(metric),
        is_abridged=view.is_exploratory(metric) and not has_thresholds_by_group(view, metric),
    )


def _is_asked_for_by_name(metric: str) -> bool:
    """Return whether the standard itself asks for a metric by group (6.2, 6.6, 6.7 and 7.6)."""
    is_of_logs = metric in TRANSACTION_METRICS and not is_percentile(metric)
    return is_of_logs or is_exception(metric) or metric_entry(metric).error_type is not None


def _kind_of(view: View, system: str) -> frozenset[str]:
    """Return what a system does, as far as its figures show: "search" a gallery, "verify" people, or both.

    A system with neither kind of error rate, such as one that has only a log of enrolments, counts as verifying.
    """
    entries = [metric_entry(key.metric) for key in view.system_metrics_by_system[system]]
    kinds = {"search" if entry.is_of_searches else "verify" for entry in entries if entry.error_type}
    return frozenset(kinds or {"verify"})
