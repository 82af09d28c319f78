"""What every part of a report is built from: a result's indexed tables, its findings, and how to name its systems."""

from functools import cached_property

from evenmatch.findings.find import Findings, find
from evenmatch.findings.index import ResultIndex, SystemMetric
from evenmatch.report.wording import stated_percent, system_name


class View(ResultIndex):
    """A result as a report sees it. Make one for a whole report, so that its findings are decided once."""

    @cached_property
    def findings(self) -> Findings:
        """What the result shows."""
        return find(self)

    @cached_property
    def level(self) -> str:
        """The confidence level of the intervals as a reader sees it, such as "95%"."""
        if self.plan is None and self.results.provenance.confidence:
            return stated_percent(self.results.provenance.confidence)
        return stated_percent(self.analysis.confidence)

    def caption_suffix(self, system: str | None) -> str:
        """Return the end of a caption that names a system, such as ", system “a”". It is empty if there is only one."""
        if system is None or len(self.systems) <= 1:
            return ""
        return f", {system_name(system)}"

    def system_label(self, system: str | None) -> str:
        """Return a system's name for a table cell or a file name. It is empty if there is only one system."""
        if system is None or len(self.systems) <= 1:
            return ""
        return system

    def file_name(self, kind: str, system_metric: SystemMetric, variable: str | None = None) -> str:
        """Return what a table or figure of this kind is called where it has a file of its own."""
        parts = [kind, self.system_label(system_metric.system), system_metric.metric, variable]
        return " ".join(part for part in parts if part)
