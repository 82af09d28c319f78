"""A copy of a result whose tables and plan hold labels in place of names.

A column is known by what it is called, in whichever table it stands, so a new table is covered if it calls its columns
as the others do. A test fails if a column of text is neither covered nor listed there as free of names.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, Literal, get_origin

from evenmatch.plan.model import Plan
from evenmatch.report.labels.names import Labels
from evenmatch.report.labels.plan import labelled_plan, system_group_label
from evenmatch.report.labels.texts import NoteLabels, labelled_formula, labelled_subgroup
from evenmatch.result.base import Row
from evenmatch.result.comparison import SystemDifferenceRow
from evenmatch.result.model import Results, row_types
from evenmatch.result.verdicts import ConformanceRow

Content = Literal[
    "system",
    "vendor",
    "variable",
    "group",
    "level",
    "system_group",
    "check",
    "formula",
    "subgroup",
    "note",
    "input_note",
]
"""What a column holds. A `group` is of the row's `variable`, and a `level` of its `by` or `factor`. An `input_note`
may speak of the columns of the input files."""

_COLUMNS: dict[Content, tuple[str, ...]] = {
    "system": ("system", "versus_system", "better", "next"),
    "vendor": ("vendor",),
    "variable": ("variable", "variables", "by", "factor", "overlaps"),
    "group": ("group", "versus", "higher", "worst_group", "probe_group", "reference_group", "candidate_group"),
    "level": ("level", "by_level", "by_group"),
    "system_group": ("system_group",),
    "check": ("check",),
    "formula": ("model", "term"),
    "subgroup": ("description", "held_out_description"),
    "note": ("note", "detail"),
    "input_note": ("text",),
}
_CONTEXT_COLUMNS = ("basis", "id")
"""Columns that hold no name, but say how to read those that do."""
_ADJUSTED = "adjusted:"


@cache
def columns_with_names(row_type: type[Row]) -> dict[str, Content]:
    """Return what each of a table's columns holds, for the columns that can hold a name."""
    contents: dict[str, Content] = {}
    for content, columns in _COLUMNS.items():
        for column in columns:
            field = row_type.model_fields.get(column)
            # A column of fixed choices, such as a criterion's `level`, holds no name.
            if field is not None and get_origin(field.annotation) is not Literal:
                contents[column] = content
    if row_type is SystemDifferenceRow:
        contents["versus"] = "system"
    return contents


def labelled_results(results: Results, labels: Labels) -> Results:
    """Return a copy of a result with labels in place of names. It shares the rows that do not change."""
    changes: dict[str, Any] = {"plan": labelled_plan(results.plan, labels)} if results.plan else {}
    labeller = _RowLabeller(results, labels)
    for table, row_type in row_types().items():
        if rows := getattr(results, table):
            changes[table] = labeller.labelled_rows(rows, row_type)
    return results.model_copy(update=changes)


def _names_that_are_columns(plan: Plan | None) -> set[str]:
    """Return the names of the variables and conditions that are read from a column of the same name."""
    if plan is None:
        return set()
    names = {name for name, variable in plan.variables.items() if name in variable.columns_of(name)}
    return names | {name for name, condition in plan.conditions.items() if condition.column in (None, name)}


class _RowLabeller:
    """Puts the labels into the rows of one result."""

    def __init__(self, results: Results, labels: Labels) -> None:
        self._plan = results.plan
        self._labels = labels
        self._notes = NoteLabels(labels)
        self._input_notes = NoteLabels(labels, columns=_names_that_are_columns(results.plan))
        self._variables = self._plan.variable_names if self._plan else []

    def labelled_rows(self, rows: Sequence[Row], row_type: type[Row]) -> list[Row]:
        """Return a table's rows with labels. Many rows name the same things, so each set of names is labelled once."""
        contents = columns_with_names(row_type)
        columns = [*contents, *(column for column in _CONTEXT_COLUMNS if column in row_type.model_fields)]
        changes_by_cells: dict[tuple[Any, ...], dict[str, str]] = {}
        labelled = []
        for row in rows:
            cells = tuple(getattr(row, column) for column in columns)
            if cells not in changes_by_cells:
                changes_by_cells[cells] = self._changes(dict(zip(columns, cells, strict=True)), contents)
            changes = changes_by_cells[cells]
            copy = row.model_copy(update=changes) if changes else row
            if changes and isinstance(copy, ConformanceRow) and isinstance(row, ConformanceRow):
                sentences = [part._replace(text=self._notes.labelled(part.text, ())) for part in row.sentences]
                copy = copy.with_sentences(sentences)
            labelled.append(copy)
        return labelled

    def _changes(self, cells: Mapping[str, Any], contents: Mapping[str, Content]) -> dict[str, str]:
        """Return the new text of each of a row's cells that changes."""
        labellers = self._labellers(cells)
        changes = {}
        for column, content in contents.items():
            if cells[column]:
                label = labellers[content](cells[column])
                if label != cells[column]:
                    changes[column] = label
        return changes

    def _labellers(self, cells: Mapping[str, Any]) -> dict[Content, Callable[[str], str]]:
        """Return the function that labels each kind of cell, in the row that has these cells."""
        labels = self._labels
        labellers: dict[Content, Callable[[str], str]] = {
            "system": labels.system,
            "vendor": labels.vendor,
            "variable": labels.variable,
            "group": lambda group: labels.group(cells.get("variable") or "", group),
            "level": lambda level: labels.group(cells.get("by") or cells.get("factor") or "", level),
            "system_group": lambda group: system_group_label(self._estimated_variable(cells["system"]), group, labels),
            "check": self._check,
            "formula": lambda formula: labelled_formula(formula, self._variables, labels),
            "subgroup": lambda description: labelled_subgroup(description, self._variables, labels),
            "note": lambda note: self._notes.labelled(note, self._variables_of_row(cells)),
            "input_note": lambda note: self._input_notes.labelled(note, ()),
        }
        if cells.get("basis") == "subgroup":  # Such a finding has the description for its group.
            labellers["group"] = labellers["subgroup"]
        return labellers

    def _check(self, check: str) -> str:
        """Return the name of a robustness check, with the label of whatever it holds equal."""
        if check.startswith(_ADJUSTED):
            return _ADJUSTED + self._labels.variable(check.removeprefix(_ADJUSTED))
        return check

    def _estimated_variable(self, system: str) -> str:
        """Return the variable by whose groups a system picks its threshold, or "" if the plan names none."""
        threshold = self._plan.threshold_of(system) if self._plan and system in self._plan.systems else None
        return threshold.by_group.variable if threshold and threshold.by_group else ""

    def _variables_of_row(self, cells: Mapping[str, Any]) -> list[str]:
        """Return the variables and conditions that a row is about. For a hypothesis, the plan says."""
        names = [cells.get(column) for column in ("variable", "by", "factor")]
        if self._plan and "system" in cells:
            names += [hypothesis.variable for hypothesis in self._plan.hypotheses if hypothesis.id == cells.get("id")]
        return [name for name in names if name]
