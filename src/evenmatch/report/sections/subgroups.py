"""The search for badly served subgroups: combinations of attributes, such as women over 60, with an excess of errors.

A significant subgroup is called a lead and not a finding, because it was picked from the same data that test it.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`).
- `footnotes.cite` records a row's notes for printing under the table, and returns their numbers for the row's cell.
"""

from collections.abc import Iterator

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.index import SystemMetric
from evenmatch.report.document import Block, Cell, Column, Mark, Section, Table, banded, number_columns
from evenmatch.report.sections.layout import Footnotes, explanatory_section
from evenmatch.report.sections.selection import main_metrics_first
from evenmatch.report.sentences.explanations import held_out_sentence
from evenmatch.report.view import View
from evenmatch.report.wording import capital, count, counted, listed, p_value, percent
from evenmatch.result.base import grouped
from evenmatch.result.explain import SubgroupRow

_INTRODUCTION = (
    "Every combination of up to three attributes was searched for an excess of errors. Some subgroup always comes out "
    "worst, and its rate overstates, so it has no interval here. The p-value allows for the search. A lead means that "
    "something like this subgroup deserves a planned study, and no lead does not mean that there is no such subgroup."
)


def subgroups_section(view: View) -> Section:
    """Return the section with each system's subgroups. It is empty if no search was made."""
    return explanatory_section(view, "Search for badly served subgroups", _INTRODUCTION, _system_blocks)


def _system_blocks(view: View, system: str) -> Iterator[Block]:
    """Yield one system's table. For each metric it has the subgroup that stands out most, and any other lead."""
    by_metric = grouped(view.rows(view.results.subgroups, system), lambda row: row.metric)
    if not by_metric:
        return
    footnotes = Footnotes()
    parts = []
    for metric in main_metrics_first(by_metric):
        first, *others = by_metric[metric]
        overall = view.overall(SystemMetric(system, metric))
        title = (
            f"{capital(metric_entry(metric).label)}: {percent(overall.estimate if overall else None)} for everyone; "
            f"{counted(first.candidates, 'subgroup')} searched"
        )
        shown = [first, *(row for row in others if row.significant)]
        parts.append((title, [_subgroup_row(view, row, footnotes) for row in shown]))

    caveats = []
    # A variable is said to go with a factor, such as the site, with which it is confounded.
    confounded = [f"{row.variable} goes with {row.factor}" for row in view.findings.confounding_by_system[system]]
    if confounded:
        caveats.append(f"The search does not allow for this: {listed(confounded, most=4)}.")
    yield Table(
        f"The subgroups that stand out most{view.caption_suffix(system)}",
        [Column("Subgroup", "prose"), *number_columns("People", "Errors", "Rate", "p"), "Verdict", "Note"],
        banded(parts),
        notes=[*caveats, *footnotes.texts],
        name=f"subgroups {view.system_label(system)}",
    )


def _subgroup_row(view: View, row: SubgroupRow, footnotes: Footnotes) -> list[Cell]:
    """Return a subgroup's row.

    A lead's note gives the split-half check: what a search of half the people picks, and how it fares in the other
    half.
    """
    held_out_note = held_out_sentence(view, row) if row.significant else None
    return [
        row.description,
        count(row.subjects),
        count(row.errors),
        percent(row.estimate),
        p_value(row.p_value),
        Mark("a lead", "unsure") if row.significant else "not significant",
        footnotes.cite(held_out_note, row.note),
    ]
