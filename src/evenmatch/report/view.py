"""What every part of a report is built from: a result's indexed tables, its findings, and how to name its systems.

- A `SystemMetric` is a (system, metric) pair, which the report's text calls an outcome.
- `ResultIndex`, the base class, has the result's tables (`results`), its `plan`, and look-ups by system, metric,
  variable and group.
- The *findings* are what is concluded from the tables, such as which gaps between groups are significant.
"""

from functools import cached_property

from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.findings.find import Findings, find
from evenmatch.findings.index import ResultIndex, SystemMetric
from evenmatch.report.labels.names import Labels
from evenmatch.report.labels.tables import LongTable, RowLabeller, labelled_results
from evenmatch.report.wording import stated_percent, system_name
from evenmatch.result.explain import StratumRow
from evenmatch.result.model import Results


class View(ResultIndex):
    """A result as a report sees it. Make one for a whole report, so that its findings are decided once.

    Its `results` and `plan` hold the plan's labels wherever the stored result holds the name of a system, a variable, a
    condition or a group. So whatever is taken from them can be shown as it is. The tables `cross_group`, `sweep`,
    `sweep_differentials` and `score_bins` are not in `results`, but are attributes of the view.
    """

    def __init__(self, results: Results) -> None:
        self.raw = results
        """The result as it is stored, with names and not labels. Plan keys, such as `variables.age`, go by its plan."""
        self.labels = Labels(results)
        """The label of each name, and the name behind each label."""
        labeller = RowLabeller(results, self.labels)
        super().__init__(labelled_results(results, labeller))
        self.cross_group = LongTable(results.cross_group, labeller)
        self.sweep = LongTable(results.sweep, labeller)
        self.sweep_differentials = LongTable(results.sweep_differentials, labeller)
        self.score_bins = LongTable(results.score_bins, labeller)
        self._variables_by_table: dict[str, set[str]] = {}

    @cached_property
    def findings(self) -> Findings:
        """What is concluded from the result's tables."""
        return find(self)

    @cached_property
    def confidence_label(self) -> str:
        """The confidence level of the intervals as a reader sees it, such as "95%".

        It is the plan's. A result without a plan has it in its provenance, or else takes the default.
        """
        if self.plan is None and self.results.provenance.confidence:
            return stated_percent(self.results.provenance.confidence)
        return stated_percent(self.analysis.confidence)

    def variables_in(self, table: str) -> set[str]:
        """Return the labels of the variables that have rows in the table of results.json with this name."""
        if table not in self._variables_by_table:
            names = {row.variable for row in getattr(self.raw, table)}
            self._variables_by_table[table] = {self.labels.variable(name) for name in names if name}
        return self._variables_by_table[table]

    def by_species(self, system_metric: SystemMetric) -> list[StratumRow]:
        """Return everyone's rate for each species of attack, the highest first. Only a rate of attacks has any."""
        system, metric = system_metric
        strata = self.rows(self.results.strata, system)
        rows = [row for row in strata if (row.metric, row.by, row.variable) == (metric, SPECIES, None) and row.trials]
        return sorted(rows, key=lambda row: -(row.estimate or 0))

    def caption_suffix(self, system: str | None) -> str:
        """Return the end of a caption that names a system, such as ", system “a”".

        It is empty if `system` is None or the result has only one system.
        """
        if system is None or len(self.systems) <= 1:
            return ""
        return f", {system_name(system)}"

    def system_label(self, system: str | None) -> str:
        """Return a system's name for a table cell or a file name. It is "" for None, or if there is one system."""
        if system is None or len(self.systems) <= 1:
            return ""
        return system

    def file_name(self, kind: str, system_metric: SystemMetric, variable: str | None = None) -> str:
        """Return the words that name the file of a table or figure, such as "rates a fnmr" for the kind "rates"."""
        parts = [kind, self.system_label(system_metric.system), system_metric.metric, variable]
        return " ".join(part for part in parts if part)
