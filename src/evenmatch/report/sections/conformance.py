"""The section on conformance with the standard."""

from collections import Counter
from collections.abc import Sequence

from evenmatch.report.document import (
    Block,
    Cell,
    Column,
    Section,
    Stacked,
    Table,
    Text,
    banded,
    numbers,
)
from evenmatch.report.sections.parts import folded
from evenmatch.report.sentences.decisions import conformance_sentence
from evenmatch.report.view import View, grouped
from evenmatch.report.wording import capital, count
from evenmatch.result.verdicts import ConformanceRow

_LEVELS = ("shall", "should", "may")
_STATUSES = ("met", "declared", "deviation", "unmet", "not_applicable")


def _grounds(row: ConformanceRow) -> Cell:
    named = set(row.detail.replace(",", " ").replace(". ", " ").rstrip(".").split())
    if row.field is None or named.issuperset(row.field.split(", ")):
        return row.detail
    return Stacked(row.detail, f"Plan field: {row.field}")


def _requirements(view: View, caption: str, rows: Sequence[ConformanceRow]) -> Table:
    """Under their level and status. A public edition has no grounds but the status itself."""
    ordered = sorted(rows, key=lambda row: (_LEVELS.index(row.level), -_STATUSES.index(row.status)))
    parts = (
        (
            f"“{capital(level)}”: {status.replace('_', ' ')}",
            [[row.id, row.requirement, "" if view.public else _grounds(row)] for row in alike],
        )
        for (level, status), alike in grouped(ordered, lambda row: (row.level, row.status)).items()
    )
    return Table(caption, ["Id", Column("Requirement", "prose"), Column("Grounds", "prose")], banded(parts))


def _idle(caption: str, rows: Sequence[ConformanceRow]) -> Table:
    """Under the reason why."""
    reasons = grouped(rows, lambda row: row.detail).items()
    parts = ((why, [[row.id, row.requirement] for row in alike]) for why, alike in reasons)
    return Table(caption, ["Id", Column("Requirement", "prose")], banded(parts))


def conformance_section(view: View) -> Section:
    rows = view.results.conformance
    if not rows:
        return Section("", [])
    counts: Counter[tuple[str, str]] = Counter((row.level, row.status) for row in rows)
    tally = [[level, *(count(counts[level, status]) for status in _STATUSES)] for level in _LEVELS]
    # A plan cannot yet tell what will not apply from what waits for the data.
    later = " or awaiting data" if view.results.provenance.kind == "plan" else ""
    titles = [capital(name.replace("_", " ")) + later * (name == "not_applicable") for name in _STATUSES]
    intro = Text(
        f"{conformance_sentence(view)} “Met” was computed, or checked against the data or the plan’s entries. "
        "“Declared” is the tester’s word, which software cannot verify. A deviation is disclosed, but still does not "
        "conform. Conformance is about how the evaluation was done and reported, not about how well the system did, "
        "and this table is no certificate."
    )
    gaps = "The gaps. The full report says why" if view.public else "The gaps, and the plan field that closes each"
    upheld = [row for row in rows if row.status in ("met", "declared")]
    idle = "Requirements that do not apply" + ", or that await the data" * bool(later)
    blocks: list[Block] = [
        intro,
        Table("Requirements of clauses 5 to 7", ["Level", *numbers(*titles)], tally),
        _requirements(view, gaps, [row for row in rows if row.falls_short]),
        folded(_requirements(view, "Requirements that are met or declared", upheld)),
        folded(_idle(idle, [row for row in rows if row.status == "not_applicable"])),
    ]
    return Section("Conformance", blocks)
