"""The section that discloses the tester's corrections: what they were, whom they touched, and what they changed.

A *correction* excludes a person or a sample, or says that an id or a sample is another person's. *Before* is the same
study without any. The section names nobody.
"""

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.report.document import Block, Bullets, Cell, Column, Section, Table, Text, banded, folded_if_long
from evenmatch.report.sentences.corrections import NOT_COMPARED, changed_findings, changed_verdicts, corrections_made
from evenmatch.report.view import View
from evenmatch.report.wording import NO_VALUE, capital, count, counted, paragraph, people, percent, score
from evenmatch.result.base import grouped
from evenmatch.result.corrections import CorrectedFigureRow, CorrectedPeopleRow

_KIND_WORDS = {
    ("exclude", "subject"): "Person excluded",
    ("exclude", "sample"): "Sample excluded",
    ("same_as", "subject"): "Id merged into another",
    ("same_as", "sample"): "Sample given to another person",
}
_LONGEST_UNFOLDED = 16


def corrections_section(view: View) -> Section:
    """Return the section on the tester's corrections, which is empty if there are none."""
    results = view.results
    if not results.corrections:
        return Section("Corrections", [])
    changes = [f"{capital(change)}." for change in (*changed_verdicts(view), *changed_findings(view))]
    effect = "They changed these conclusions:" if changes else ""
    if not results.corrected_figures and not results.provenance.suppressed:
        effect = NOT_COMPARED
    elif not changes and not view.public:
        effect = "They changed no verdict and no established gap."
    opening = f"All other figures in this report follow the tester’s corrections: {corrections_made(view)}."
    blocks: list[Block] = [
        Text(paragraph(opening, effect)),
        Bullets(changes),
        _reasons_table(view),
        _people_table(view),
    ]
    for system, figures in grouped(results.corrected_figures, lambda row: row.system).items():
        blocks.append(_figures_table(view, system, figures))
    return Section("Corrections", blocks)


def _reasons_table(view: View) -> Block:
    """Return the table of the corrections by kind and reason."""
    corrections = view.results.corrections
    rows = [[_KIND_WORDS[row.action, row.scope], row.reason, count(row.corrections)] for row in corrections]
    notes = []
    disagreed = sum(row.disagreed for row in corrections)
    if disagreed:
        notes.append(
            f"The demographics of {counted(disagreed, 'merged id')} disagreed with those of the id that was kept, "
            "whose values stand."
        )
    columns: list[Column | str] = ["Correction", Column("The tester’s reason", "prose"), Column("Number", "number")]
    return folded_if_long(Table("The corrections and their reasons", columns, rows, notes), _LONGEST_UNFOLDED)


def _people_table(view: View) -> Block:
    """Return the table of the people whom the corrections touched, for the groups that have any."""
    rows = []
    for row in view.results.corrected_people:
        touched = (row.excluded, row.merged, row.with_samples)
        if any(touched):
            size = NO_VALUE if row.subjects is None else people(row.subjects)
            rows.append([_group_words(row), size, *map(count, touched)])
    titles = ("Before", "Excluded", "Merged into another", "With a sample corrected")
    columns: list[Column | str] = ["Group", *(Column(title, "number") for title in titles)]
    return folded_if_long(Table("The people whom the corrections touched", columns, rows), _LONGEST_UNFOLDED)


def _figures_table(view: View, system: str, figures: list[CorrectedFigureRow]) -> Block:
    """Return the table of one system's threshold and main rates, before and after.

    Those are its false positive and false negative rates, or all its rates if it has neither. results.json has all.
    """
    thresholds = [row for row in figures if row.metric == "threshold"]
    rates = [row for row in figures if row.metric != "threshold"]
    main_rates = [row for row in rates if metric_entry(row.metric).error_type] or rates
    threshold_rows: list[list[Cell]] = [
        [row.system_group or "Everyone", score(row.before), score(row.after)] for row in thresholds
    ]
    parts = [("Threshold", threshold_rows)]
    for metric, rows in grouped(main_rates, lambda row: row.metric).items():
        cells: list[list[Cell]] = [[_group_words(row), percent(row.before), percent(row.after)] for row in rows]
        parts.append((metric_entry(metric).short, cells))
    caption = f"The main figures before and after the corrections{view.caption_suffix(system)}"
    columns: list[Column | str] = ["Group", Column("Before", "number"), Column("After", "number")]
    return folded_if_long(Table(caption, columns, banded(parts)), _LONGEST_UNFOLDED)


def _group_words(row: CorrectedFigureRow | CorrectedPeopleRow) -> str:
    """Name a row's group with its variable, or everyone."""
    return "Everyone" if row.variable is None else f"{row.variable}: {row.group}"
