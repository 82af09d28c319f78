"""The report's section on conformance with the standard.

It counts the requirements by level ("shall", "should" or "may") and by status, and then lists them in three tables: the
gaps, those that are met or declared, and those that do not apply.

- *Met* was checked by evenmatch, and *declared* is the tester's word.
- A *gap* is a requirement that is unmet, or a *deviation*: a shortfall that the tester disclosed. Its `plan_keys` are
  the settings of the plan that would close it.
- A *public edition* is a copy of a result made for publishing, which has no explanations.
- A *band* is a row across a table that titles the rows under it.
"""

import re
from collections import Counter
from collections.abc import Sequence

from evenmatch.report.document import (
    EMPTY_SECTION,
    Block,
    Cell,
    Section,
    Stacked,
    Table,
    Text,
    banded,
    folded,
    number_columns,
    prose_columns,
)
from evenmatch.report.sentences.criteria import conformance_sentence
from evenmatch.report.view import View
from evenmatch.report.wording import capital, count
from evenmatch.result.base import grouped
from evenmatch.result.verdicts import ConformanceRow

_LEVELS = ("shall", "should", "may")
_STATUSES = ("met", "declared", "deviation", "unmet", "not_applicable")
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
    if view.public:
        gaps_caption = "The gaps. The full report says why"
    else:
        gaps_caption = "The gaps, and the plan field that closes each"
    gaps = [row for row in rows if row.falls_short]
    upheld = [row for row in rows if row.status in ("met", "declared")]
    inapplicable = [row for row in rows if row.status == "not_applicable"]
    blocks: list[Block] = [
        introduction,
        _counts_table(rows, awaits_data),
        _requirements_table(view, gaps_caption, gaps),
        folded(_requirements_table(view, "Requirements that are met or declared", upheld)),
        folded(_inapplicable_table(inapplicable, awaits_data)),
    ]
    return Section("Conformance", blocks)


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


def _requirements_table(view: View, caption: str, rows: Sequence[ConformanceRow]) -> Table:
    """Return a table of requirements with their grounds, in bands by level and then from the worst status to the best.

    A public edition has no grounds beyond the status itself, so there that column is blank.
    """
    ordered = sorted(rows, key=lambda row: (_LEVELS.index(row.level), -_STATUSES.index(row.status)))
    bands = []
    for (level, status), band_rows in grouped(ordered, lambda row: (row.level, row.status)).items():
        cells = [[row.id, row.requirement, "" if view.public else _grounds(row)] for row in band_rows]
        bands.append((f"“{capital(level)}”: {status.replace('_', ' ')}", cells))
    return Table(caption, ["Id", *prose_columns("Requirement", "Grounds")], banded(bands))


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
    """Return a table of the requirements that do not apply, in bands by the reason why."""
    caption = "Requirements that do not apply"
    if awaits_data:
        caption += ", or that await the data"
    bands = []
    for reason, band_rows in grouped(rows, lambda row: row.detail).items():
        bands.append((reason, [[row.id, row.requirement] for row in band_rows]))
    return Table(caption, ["Id", *prose_columns("Requirement")], banded(bands))
