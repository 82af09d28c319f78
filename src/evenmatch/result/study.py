"""The tables that account for a study's inputs, and the notes that a reader must see beside its numbers.

The *ledger* counts the rows of each input by what became of them: used, or set aside for some reason. The *subject
table* is the input that lists people with their demographics.
"""

from collections.abc import Mapping
from typing import Literal, Self

from evenmatch.catalogue.reasons import NoteCode, NoteKind
from evenmatch.result.base import Row, Tables

NAMELESS = (
    "The trials name nobody, so each is counted as a person of its own. If people took part more than once, the "
    "intervals are too narrow and gaps may be flagged by chance."
)
NOT_AN_EVALUATION = (
    "This compares figures that were measured elsewhere. It is not an evaluation that conforms to "
    "ISO/IEC 19795-10, and it cannot confirm that the systems faced the same trials."
)
_TREATMENT = "This system sets its threshold by demographic group, which is differential treatment (7.4.5)."

REASONS_THAT_LOSE_NO_DATA = ("used", "presentation_attack", "repeated", "merged_id")
"""The ledger's reasons that do not count as lost data.

Presentation attacks are set aside but get a rate of their own, and a repeated row only duplicates one that was used.
So does the subject table's row of an id that a correction merged into another.
"""


class LedgerRow(Row):
    """How many rows of one input table were used, or were set aside for one reason."""

    key = ("system", "table", "reason")
    system: str | None
    """Null for a table that all systems share."""
    table: str
    reason: str
    """`used`, or why the rows were set aside. The reasons add up to the rows read."""
    rows: int
    changed: int = 0
    """For the reasons `merged_id` and `reassigned_sample`: the rows that such corrections gave to another person. They
    are among the `rows` of the table's other reasons."""


class GroupRow(Row):
    """One group of a variable, with its size in the subject table."""

    key = ("variable", "group")
    variable: str
    group: str
    subjects: int
    """People in the subject table, with or without trials."""
    lower_edge: float | None = None
    """For a binned variable. This edge belongs to the group, and the upper one does not."""
    upper_edge: float | None = None


class NoteRow(Row):
    """A remark, a warning or a notice about one system or about the whole study."""

    key = ("system", "text")
    system: str | None
    text: str
    """Names no subject and no file path."""
    level: Literal["note", "warning", "notice"] = "warning"
    """A `notice` belongs on the first page of every report."""
    code: NoteCode | None = None
    """What kind of note it is, where a program may need to know."""

    _unstored_kind: NoteKind | None = None

    @property
    def kind(self) -> NoteKind | None:
        """What kind of note it is: its `code`, or a kind that results.json has no code for."""
        return self.code or self._unstored_kind

    def as_kind(self, kind: NoteKind) -> Self:
        """Return a copy of the note marked with this kind. The mark is kept in memory, and not in results.json."""
        note = self.model_copy()
        note._unstored_kind = kind
        return note


def nameless_notice() -> NoteRow:
    """Return the notice for a study whose trials have no subject ids."""
    return NoteRow(system=None, level="notice", code="nameless", text=NAMELESS)


def not_an_evaluation_notice() -> NoteRow:
    """Return the notice that opens a comparison of figures that were measured elsewhere."""
    return NoteRow(system=None, level="notice", text=NOT_AN_EVALUATION).as_kind("not_an_evaluation")


def treatment_notice(system: str) -> NoteRow:
    """Return the notice that a system's threshold depends on the group, in words that are fit to publish."""
    return NoteRow(system=system, level="notice", code="differential_treatment", text=_TREATMENT)


def lacking_trials_notice(system: str, total: int | None, by_group: Mapping[tuple[str, str], int]) -> NoteRow:
    """Return the notice that a system lacks mated trials which another has. It names the groups that lack most.

    `by_group` has their number by variable and group. `total` is None if it may not be shown.
    """
    ranked = sorted(by_group.items(), key=lambda item: -item[1])
    named = [f"{count:,} in “{group}” ({variable})" for (variable, group), count in ranked[:3] if count]
    how_many = "some" if total is None else f"{total:,}"
    where = f", with {', '.join(named)}" if named else ""
    text = (
        f"It lacks a score for {how_many} of the genuine attempts that another system faced{where}. Its rate of wrong "
        "rejections (FNMR) leaves them out and may flatter it, so they count as rejected attempts before anything is "
        "said in its favour."
    )
    return NoteRow(system=system, level="notice", code="lacking_trials", text=text)


class StudyTables(Tables):
    """The tables that account for a study's inputs."""

    ledger: list[LedgerRow] = []
    """What became of every input row."""
    groups: list[GroupRow] = []
    """The groups of each variable, in display order."""
    notes: list[NoteRow] = []
    """What a reader must know beyond the numbers."""
