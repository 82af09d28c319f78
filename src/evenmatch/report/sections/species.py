"""The rate at which each species of presentation attack, such as a print or a mask, was accepted.

`view` holds the result's tables (`view.results`) and look-ups into them. The table `strata` has a rate at each `level`
of a condition, and the species is such a condition.
"""

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.report.document import Table, number_columns
from evenmatch.report.sections.layout import Footnotes, counts_and_rate_cells, under_label
from evenmatch.report.sections.outcomes import Outcome
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import count


def species_table(view: View, outcome: Outcome) -> Table:
    """Return the table of everyone's rate for each system and species. Only a metric of attacks gives rows."""
    footnotes = Footnotes()
    rows = []
    for system_metric in outcome.measured:
        system_rows = [
            [row.level, count(row.subjects), *counts_and_rate_cells(row), footnotes.cite(row.note)]
            for row in view.by_species(system_metric)
        ]
        rows += under_label(view.system_label(system_metric.system), system_rows)
    columns = number_columns("People attacked", "Attacks", "Accepted", "Rate", f"{view.confidence_label} interval, %")
    return Table(
        f"{metric_entry(outcome.metric).label} for each species of attack",
        ["System", "Species", *columns, "Note"],
        rows,
        notes=[
            "An attacker can choose the species that works best. An attack without a score was stopped.",
            *footnotes.texts,
        ],
        name=f"species {outcome.metric}",
        topics=[topic("conditions", outcome.metric, system, SPECIES) for system in outcome.systems],
    )
