"""The section on suspect identities: how many were found, and what share of each group's errors they made.

A *suspect* is a likely error of ground truth: two ids that score like one person, or a sample that scores like a mate
of someone else. The report only counts them.
"""

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.findings.metric_kinds import original_of
from evenmatch.report.document import (
    EMPTY_SECTION,
    Block,
    Bullets,
    Cell,
    Section,
    Table,
    Text,
    banded,
    folded_if_long,
    number_columns,
)
from evenmatch.report.sections.layout import group_row
from evenmatch.report.sentences.study import with_system_names
from evenmatch.report.sentences.suspects import WHAT_TO_DO, suspect_sentences
from evenmatch.report.topics import topic
from evenmatch.report.view import View
from evenmatch.report.wording import count, paragraph, percent
from evenmatch.result.base import grouped
from evenmatch.result.suspects import SuspectRow

_INTRODUCTION = "The scores were searched for one person under two ids, and for samples filed under the wrong person."
_LONGEST_UNFOLDED_TABLE = 12
_MOST_ROWS_OF_A_RATE = 40


def suspects_section(view: View) -> Section:
    """Return the section. It is empty if no system was searched, as when none gives scores."""
    if not view.results.suspects:
        return EMPTY_SECTION
    notes = with_system_names(view, [(row.system, row.note) for row in view.results.suspects if row.note])
    blocks: list[Block]
    if view.findings.suspects:
        blocks = [
            Text(paragraph(_INTRODUCTION, WHAT_TO_DO, *notes)),
            Bullets(suspect_sentences(view)),
            folded_if_long(_suspects_table(view), _LONGEST_UNFOLDED_TABLE),
        ]
    elif any(row.searched for row in view.results.suspects):
        blocks = [Text(paragraph(_INTRODUCTION, "No suspect was found.", *notes))]
    else:
        blocks = [Text(paragraph(*notes))]  # They say why no search could be made.
    return Section("Suspect identities", blocks, clause="5.2.1", topics=[topic("suspects")])


def _suspects_table(view: View) -> Table:
    """Return the table of the suspects' errors in each main rate, for everyone and for each group that has any."""
    shown = [
        row
        for row in view.results.suspects
        if row.errors and original_of(row.metric) == row.metric and _is_everyone_or_plain_group(view, row)
    ]
    bands = []
    for (system, metric), rows in grouped(shown, lambda row: (row.system, row.metric)).items():
        title = metric_entry(metric).title + view.caption_suffix(system)
        bands.append((title, [_cells(row) for row in rows[:_MOST_ROWS_OF_A_RATE]]))
    return Table(
        "Errors that come from suspect identities",
        ["Group", *number_columns("Pairs of ids", "Samples", "Their errors", "Share of the group’s errors")],
        banded(bands),
        name="suspects",
    )


def _is_everyone_or_plain_group(view: View, row: SuspectRow) -> bool:
    """Return whether a row is of everyone, or of a group of a variable that is no intersection."""
    return row.variable is None or (row.group is not None and not view.results.is_intersection(row.variable))


def _cells(row: SuspectRow) -> list[Cell]:
    group = None if row.variable is None else f"{row.group} ({row.variable})"
    return group_row(group, [count(row.pairs), count(row.samples), count(row.errors), percent(row.share)])
