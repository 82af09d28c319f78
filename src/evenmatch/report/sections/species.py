"""The rate at which each species of presentation attack, such as a print or a mask, was accepted.

`view` holds the result's tables (`view.results`) and look-ups into them. The table `strata` has a rate at each `level`
of a condition, and the species is such a condition.
"""

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.index import SystemMetric
from evenmatch.report.document import Table, number_columns
from evenmatch.report.sections.layout import Footnotes, counts_and_rate_cells
from evenmatch.report.view import View
from evenmatch.report.wording import count


def species_table(view: View, system_metric: SystemMetric) -> Table:
    """Return the table of everyone's rate for each species. It has no rows unless the metric is one of attacks."""
    system, metric = system_metric
    footnotes = Footnotes()
    rows = [
        [row.level, count(row.subjects), *counts_and_rate_cells(row), footnotes.cite(row.note)]
        for row in view.by_species(system_metric)
    ]
    columns = number_columns("People attacked", "Attacks", "Accepted", "Rate", f"{view.confidence_label} interval, %")
    return Table(
        f"{metric_entry(metric).label} for each species of attack{view.caption_suffix(system)}",
        ["Species", *columns, "Note"],
        rows,
        notes=[
            "An attacker can choose the species that works best. An attack without a score was stopped.",
            *footnotes.texts,
        ],
        name=view.file_name("species", system_metric),
    )
