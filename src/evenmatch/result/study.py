"""Tables that account for the inputs."""

from typing import Literal

from evenmatch.catalogue.reasons import NoteCode
from evenmatch.result.base import Row, Tables

NAMELESS = (
    "The trials name nobody, so each is counted as a person of its own. If people took part more than once, the "
    "intervals are too narrow and gaps may be flagged by chance."
)


class LedgerRow(Row):
    key = ("system", "table", "reason")
    system: str | None
    """Null for a table that all systems share."""
    table: str
    reason: str
    """`used`, or why the rows were set aside. The reasons add up to the rows read."""
    rows: int


class GroupRow(Row):
    key = ("variable", "group")
    variable: str
    group: str
    subjects: int
    """People in the subject table, with or without trials."""
    lower_edge: float | None = None
    """For a binned variable. This edge belongs to the group, and the upper one does not."""
    upper_edge: float | None = None


class NoteRow(Row):
    key = ("system", "text")
    system: str | None
    text: str
    """Names no subject and no file path."""
    level: Literal["note", "warning", "notice"] = "warning"
    """A `notice` belongs on the first page of every report."""
    code: NoteCode | None = None
    """What kind of note it is, where a program may need to know."""


class StudyTables(Tables):
    ledger: list[LedgerRow] = []
    """What became of every input row."""
    groups: list[GroupRow] = []
    """The groups of each variable, in display order."""
    notes: list[NoteRow] = []
    """What a reader must know beyond the numbers."""
