"""The search for badly served subgroups: combinations of attributes, such as women over 60, with an excess of errors.

A significant subgroup is called a lead and not a finding, because it was picked from the same data that test it.

- `view` holds the result's tables (`view.results`), look-ups into them, and what was concluded from them
  (`view.findings`).
- `footnotes.cite` records a row's notes for printing under the table, and returns their numbers for the row's cell.
"""

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.index import SystemMetric
from evenmatch.report.document import (
    Cell,
    Column,
    Mark,
    Section,
    Table,
    banded,
    number_columns,
)
from evenmatch.report.sections.explanation import (
    explaining_section,
    of_system,
    tabled_systems,
    untabled_note,
)
from evenmatch.report.sections.layout import Footnotes
from evenmatch.report.sections.selection import main_metrics_first
from evenmatch.report.sentences.explanations import held_out_sentence
from evenmatch.report.topics import topic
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
    """Return the section with the systems' subgroups. It is empty if no search was made."""
    blocks = [_subgroups_table(view)] if view.results.subgroups else []
    return explaining_section("Search for badly served subgroups", "subgroups", _INTRODUCTION, blocks)


def _subgroups_table(view: View) -> Table:
    """Return the table that has, for each system and metric, the subgroup that stands out most, and any other lead."""
    footnotes = Footnotes()
    parts = []
    topics = []
    confounded = []
    for system in tabled_systems(view):
        by_metric = grouped(view.rows(view.results.subgroups, system), lambda row: row.metric)
        for metric in main_metrics_first(by_metric):
            first, *others = by_metric[metric]
            overall = view.overall(SystemMetric(system, metric))
            everyones_rate = percent(overall.estimate if overall else None)
            title = (
                f"{capital(metric_entry(metric).label)} is {everyones_rate} for everyone; "
                f"{counted(first.candidates, 'subgroup')} searched"
            )
            shown = [first, *(row for row in others if row.significant)]
            parts.append((of_system(view, system, title), [_subgroup_row(view, row, footnotes) for row in shown]))
            topics.append(topic("subgroups", metric, system))
        if by_metric:
            # A variable is said to go with a factor, such as the site, with which it is confounded.
            confounded += [
                f"{row.variable} goes with {row.factor}" for row in view.findings.confounding_by_system[system]
            ]

    caveats = []
    if confounded:
        caveats.append(f"The search does not allow for this: {listed(list(dict.fromkeys(confounded)), most=4)}.")
    return Table(
        "The subgroups that stand out most",
        [Column("Subgroup", "prose"), "Verdict", *number_columns("People", "Errors", "Rate", "p"), "Note"],
        banded(parts),
        notes=[*caveats, *footnotes.texts, *untabled_note(view, "subgroups")],
        name="subgroups",
        topics=topics,
    )


def _subgroup_row(view: View, row: SubgroupRow, footnotes: Footnotes) -> list[Cell]:
    """Return a subgroup's row.

    A lead's note gives the split-half check: what a search of half the people picks, and how it fares in the other
    half.
    """
    held_out_note = held_out_sentence(view, row) if row.significant else None
    return [
        row.description,
        Mark("a lead", "unsure") if row.significant else "not significant",
        count(row.subjects),
        count(row.errors),
        percent(row.estimate),
        p_value(row.p_value),
        footnotes.cite(held_out_note, row.note),
    ]
