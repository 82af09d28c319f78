"""The tables that disclose the tester's corrections. They name nobody.

A *correction* is a row of the file that the plan's `subjects.corrections` names. It excludes a person or a sample, or
says that an id or a sample is another person's. *Before* is the same study without any of them, and *after* is the
study that all the other tables describe.
"""

from typing import ClassVar, Literal

from evenmatch.result.base import GroupValue, Row, Tables, Verdict
from evenmatch.result.findings import Standing
from evenmatch.result.verdicts import CriterionRow, CriterionRule


class CorrectionRow(Row):
    """How many corrections of one kind were made for one reason."""

    key = ("action", "scope", "reason")
    action: Literal["exclude", "same_as"]
    """What was done."""
    scope: Literal["subject", "sample"]
    """Whether it was done to a whole id or to one sample."""
    reason: str
    """The tester's words, with `[id]` in place of whatever may be an id."""
    corrections: int
    """How many there are."""
    disagreed: int = 0
    """How many of these merged ids had a value of some variable that the other id's value overruled."""


class CorrectedPeopleRow(Row):
    """How many people of one group the corrections touched. The groups are those before the corrections."""

    key = ("variable", "group")
    variable: str | None
    """Null for everyone."""
    group: str | None
    """Null for everyone."""
    subjects: int | None
    """The people before the corrections. Null if the inputs cannot be read without them."""
    excluded: int
    """People who were excluded."""
    merged: int
    """Ids that were merged into another."""
    with_samples: int
    """People of whom a sample was excluded or given to someone else."""


class CorrectedFigureRow(GroupValue):
    """An error rate, or a threshold, before and after the corrections."""

    key: ClassVar[tuple[str, ...]] = (*GroupValue.key, "system_group")
    metric: str
    """The rate's name, or `threshold`."""
    system_group: str | None = None
    """The system's own label, where it varies its threshold."""
    before: float | None
    """The figure without the corrections. Null if there is none."""
    after: float | None
    """The figure with them."""


class CorrectedVerdictRow(Row):
    """A row of `criteria` whose verdict the corrections changed."""

    key = CriterionRow.key
    system: str
    variable: str | None
    group: str | None
    versus: str | None
    """The other group of a difference or ratio."""
    metric: str
    measure: str
    """The form of the metric that is limited."""
    limit: float
    """The most that is allowed."""
    versus_system: str | None = None
    """The system that this one is held against."""
    rule: CriterionRule | None = None
    """As in `criteria`."""
    by: str | None = None
    """The condition, where the limit is held at one of its levels."""
    by_level: str | None = None
    """That level."""
    before: Verdict | None
    """The verdict without the corrections. Null if there was no such row."""
    after: Verdict | None
    """The verdict with them. Null if there is no such row, as when a whole group was excluded."""


class CorrectedFindingRow(Row):
    """A gap that the corrections gave, or cost, the standing `established` or `confounded`."""

    key = ("system", "variable", "metric", "group")
    system: str
    variable: str
    metric: str
    group: str | None
    """The group that fared worse, if one is shown to."""
    before: Standing | None
    """The standing without the corrections. Null if it did not stand out."""
    after: Standing | None
    """The standing with them."""


class CorrectionTables(Tables):
    """The tables of corrections."""

    corrections: list[CorrectionRow] = []
    """The tester's corrections, counted by kind and reason."""
    corrected_people: list[CorrectedPeopleRow] = []
    """The people whom they touched, by group."""
    corrected_figures: list[CorrectedFigureRow] = []
    """The error rates and thresholds before and after. Empty if the inputs cannot be evaluated without corrections."""
    corrected_verdicts: list[CorrectedVerdictRow] = []
    """The verdicts that the corrections changed."""
    corrected_findings: list[CorrectedFindingRow] = []
    """The findings that the corrections changed."""
