"""The report's section on conformance with the standard.

It counts the requirements by level ("shall", "should" or "may") and by status, and lists the gaps. The annex has every
requirement: first those that apply, each with a link to its evidence, and then those that do not.

- *Met* was checked by evenmatch, and *declared* is the tester's word.
- A *gap* is a requirement that is unmet, or a *deviation*: a shortfall that the tester disclosed. Its `plan_keys` are
  the settings of the plan that would close it.
- A *public edition* is a copy of a result made for publishing, which has no explanations.
- A *band* is a row across a table that titles the rows under it.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from evenmatch.report.document import (
    EMPTY_SECTION,
    Block,
    Cell,
    Column,
    Linked,
    Section,
    Stacked,
    Table,
    Text,
    banded,
    folded,
    number_columns,
    prose_columns,
)
from evenmatch.report.sections.requirement_evidence import evidence_links
from evenmatch.report.sentences.criteria import conformance_sentence
from evenmatch.report.topics import topic
from evenmatch.report.verdicts import mark
from evenmatch.report.view import View
from evenmatch.report.wording import capital, count
from evenmatch.result.base import grouped
from evenmatch.result.verdicts import ConformanceRow

_GAPS = (*topic("conformance"), "gaps")
"""The topic of the table of the requirements that fall short."""
_LEVELS = ("shall", "should", "may")
_STATUSES = ("met", "declared", "deviation", "unmet", "not_applicable")
_LONGEST_REPEATED_GROUNDS = 90
"""Grounds with more characters than this are given once in a table, and later rows refer to that row."""
_SPACE_OR_COMMA = re.compile(r"[\s,]")


def conformance_section(view: View) -> Section:
    """Return the section. It is empty for a result that was not judged against the standard."""
    rows = view.results.conformance
    if not rows:
        return EMPTY_SECTION
    introduction = Text(
        f"{conformance_sentence(view)} “Met” was computed, or checked against the data or the plan’s entries. "
        "“Declared” is the tester’s word, which software cannot verify. A deviation is disclosed, but still does not "
        "conform. Conformance is about how the evaluation was done and reported, not about how well the system did, "
        "and this table is no certificate."
    )
    # Before there are data, "not_applicable" also covers the requirements that cannot be judged yet.
    awaits_data = view.results.provenance.kind == "plan"
    links = evidence_links(view)
    applicable = [row for row in rows if row.status != "not_applicable"]
    inapplicable = [row for row in rows if row.status == "not_applicable"]
    blocks: list[Block] = [
        introduction,
        _counts_table(rows, awaits_data),
        _gaps_table(view, [row for row in rows if row.falls_short], links),
        folded(_applicable_table(view, applicable, links)),
        folded(_inapplicable_table(inapplicable, awaits_data)),
    ]
    return Section("Conformance", blocks, topics=[topic("conformance")])


def _counts_table(rows: Sequence[ConformanceRow], awaits_data: bool) -> Table:
    """Return the table of how many requirements of each level have each status."""
    titles = {status: capital(status.replace("_", " ")) for status in _STATUSES}
    if awaits_data:
        titles["not_applicable"] += " or awaiting data"
    counts: Counter[tuple[str, str]] = Counter((row.level, row.status) for row in rows)
    table_rows = []
    for level in _LEVELS:
        table_rows.append([level, *(count(counts[level, status]) for status in _STATUSES)])
    return Table("Requirements of clauses 5 to 7", ["Level", *number_columns(*titles.values())], table_rows)


def _gaps_table(view: View, gaps: Sequence[ConformanceRow], links: Mapping[str, Linked | str]) -> Table:
    """Return the table of the requirements that fall short, in bands by level and then with the unmet ones first."""
    ordered = sorted(gaps, key=lambda row: (_LEVELS.index(row.level), -_STATUSES.index(row.status)))
    grounds = _grounds_by_id(view, ordered)
    bands = []
    for (level, status), rows in grouped(ordered, lambda row: (row.level, row.status)).items():
        cells = [[row.id, row.requirement, grounds[row.id], links[row.id]] for row in rows]
        bands.append((f"“{capital(level)}”: {status}", cells))
    caption = "The gaps. The full report says why" if view.public else "The gaps, and the plan field that closes each"
    columns: list[Column | str] = ["Id", "Requirement", *prose_columns("Grounds"), "Evidence"]
    return Table(caption, columns, banded(bands), topics=[_GAPS])


def _applicable_table(view: View, rows: Sequence[ConformanceRow], links: Mapping[str, Linked | str]) -> Table:
    """Return the table of every requirement that applies, in bands by level and then in the order of the standard."""
    ordered = sorted(rows, key=lambda row: _LEVELS.index(row.level))
    grounds = _grounds_by_id(view, [row for row in ordered if not row.falls_short])
    among_the_gaps = "" if view.public else Linked("Given with the gaps", _GAPS)
    bands = []
    for level, level_rows in grouped(ordered, lambda row: row.level).items():
        cells: list[list[Cell]] = []
        for row in level_rows:
            row_grounds = among_the_gaps if row.falls_short else grounds[row.id]
            cells.append([row.id, row.requirement, mark(row.status), row_grounds, links[row.id]])
        bands.append((f"“{capital(level)}”", cells))
    columns: list[Column | str] = ["Id", *prose_columns("Requirement"), "Status", *prose_columns("Grounds"), "Evidence"]
    return Table("Every requirement that applies", columns, banded(bands))


def _grounds_by_id(view: View, rows: Sequence[ConformanceRow]) -> dict[str, Cell]:
    """Return the cell of each row's grounds. A public edition has none beyond the status, so there they are blank."""
    cells: dict[str, Cell] = {}
    first_id_with: dict[Cell, str] = {}
    for row in rows:
        grounds = "" if view.public else _grounds(row)
        if grounds in first_id_with:
            cells[row.id] = f"As for {first_id_with[grounds]}."
            continue
        cells[row.id] = grounds
        if not view.public and len(row.detail) > _LONGEST_REPEATED_GROUNDS:
            first_id_with[grounds] = row.id
    return cells


def _grounds(row: ConformanceRow) -> Cell:
    """Return what a status rests on, and under it the plan's keys that close the gap, unless the text names them."""
    named_keys: set[str] = set()
    for sentence in row.sentences:
        named_keys.update(sentence.named_keys)
    # Inside a sentence, a reader cannot tell where a key with a space or a comma ends.
    if all(key in named_keys and not _SPACE_OR_COMMA.search(key) for key in row.plan_keys):
        return row.detail
    return Stacked(row.detail, f"Plan field: {row.field}")  # `field` is the plan keys as one text.


def _inapplicable_table(rows: Sequence[ConformanceRow], awaits_data: bool) -> Table:
    """Return a table of the requirements that do not apply, each with the reason why."""
    caption = "Requirements that do not apply"
    if awaits_data:
        caption += ", or that await the data"
    table_rows = [[row.id, row.requirement, row.detail] for row in rows]
    return Table(caption, ["Id", *prose_columns("Requirement", "Why not")], table_rows)
