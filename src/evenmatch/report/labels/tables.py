"""A copy of a result whose tables and plan hold labels in place of names.

A column is known by what it is called, in whichever table it stands, so a new table is covered if it calls its columns
as the others do. A test fails if a column of text is neither covered nor listed there as free of names.

The *long tables* hold the points of charts. They have nearly all the rows of a result, and a report shows few of those,
so their rows are labelled only when they are asked for.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from itertools import chain
from operator import itemgetter
from typing import Any, Generic, Literal, TypeVar, get_origin

from evenmatch.plan.model import Plan
from evenmatch.report.labels.names import Labels
from evenmatch.report.labels.plan import labelled_plan, system_group_label
from evenmatch.report.labels.texts import FormulaLabels, NoteLabels, SubgroupLabels
from evenmatch.result.base import Row
from evenmatch.result.comparison import SystemDifferenceRow
from evenmatch.result.model import Results, row_types
from evenmatch.result.values import by_system_and_variable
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
_CONTEXT_COLUMNS: dict[Content, tuple[str, ...]] = {
    "group": ("variable", "basis"),
    "level": ("by", "factor"),
    "system_group": ("system",),
    "note": ("variable", "by", "factor", "id"),
}
"""The other columns of a row on which the label of each kind of cell depends."""
_LONG_TABLES = ("cross_group", "sweep", "sweep_differentials", "score_bins")
_ADJUSTED = "adjusted:"

_RowT = TypeVar("_RowT", bound=Row)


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


def labelled_results(results: Results, labeller: "RowLabeller") -> Results:
    """Return a copy of a result with labels in place of names. It shares the rows that do not change.

    The copy lacks the long tables, so that reading one raises an error. `LongTable` gives their rows.
    """
    changes: dict[str, Any] = {"plan": labelled_plan(results.plan, labeller.labels)} if results.plan else {}
    for table in row_types():
        if table not in _LONG_TABLES and (rows := getattr(results, table)):
            changes[table] = labeller.labelled_rows(rows)
    labelled = results.model_copy(update=changes)
    labelled.conformance = list(map(labeller.with_sentences, labelled.conformance, results.conformance))
    for table in _LONG_TABLES:
        delattr(labelled, table)
    return labelled


class LongTable(Generic[_RowT]):
    """One of the long tables, in a part for each system and variable. The methods take labels."""

    def __init__(self, rows: Sequence[_RowT], labeller: "RowLabeller") -> None:
        self._rows = rows
        self._labeller = labeller
        self._labelled_parts: dict[tuple[str, str | None], list[_RowT]] = {}

    def __bool__(self) -> bool:
        return bool(self._rows)

    @cached_property
    def _parts(self) -> dict[str, dict[Any, list[_RowT]]]:
        labels = self._labeller.labels
        parts = {}
        for system, by_variable in by_system_and_variable(self._rows).items():
            parts[labels.system(system)] = {name and labels.variable(name): rows for name, rows in by_variable.items()}
        return parts

    def stored(self, system: str) -> dict[Any, list[_RowT]]:
        """Return a system's rows as they are stored, with names in them, by the label of their variable."""
        return self._parts.get(system, {})

    def all_stored(self, system: str) -> Iterable[_RowT]:
        """Return a system's rows of every variable as they are stored, from which to read numbers and metrics."""
        return chain.from_iterable(self.stored(system).values())

    def rows(self, system: str, variable: str | None) -> list[_RowT]:
        """Return a system's rows of one variable, or with None of everyone, with labels."""
        if (system, variable) not in self._labelled_parts:
            self._labelled_parts[system, variable] = self.labelled(self.stored(system).get(variable, []))
        return self._labelled_parts[system, variable]

    def labelled(self, stored_rows: Iterable[_RowT]) -> list[_RowT]:
        """Return some of the stored rows with labels."""
        return self._labeller.labelled_rows(list(stored_rows))


def _names_that_are_columns(plan: Plan | None) -> set[str]:
    """Return the names of the variables and conditions that are read from a column of the same name."""
    if plan is None:
        return set()
    names = {name for name, variable in plan.variables.items() if name in variable.columns_of(name)}
    return names | {name for name, condition in plan.conditions.items() if condition.column in (None, name)}


class RowLabeller:
    """Puts the labels into the rows of one result."""

    def __init__(self, results: Results, labels: Labels) -> None:
        self.labels = labels
        self._plan = results.plan
        self._notes = NoteLabels(labels)
        self._input_notes = NoteLabels(labels, columns=_names_that_are_columns(results.plan))
        self._variables = self._plan.variable_names if self._plan else []

    @cached_property
    def _formulas(self) -> FormulaLabels:
        return FormulaLabels(self._variables, self.labels)

    @cached_property
    def _subgroups(self) -> SubgroupLabels:
        return SubgroupLabels(self._variables, self.labels)

    def labelled_rows(self, rows: Sequence[_RowT]) -> list[_RowT]:
        """Return some rows of one table with labels."""
        if not rows:
            return []
        cells = list(map(vars, rows))
        changes: dict[int, dict[str, str]] = defaultdict(dict)
        for column, content in columns_with_names(type(rows[0])).items():
            for position, label in self._new_labels(cells, column, content):
                changes[position][column] = label
        labelled = list(rows)
        for position, change in changes.items():
            labelled[position] = rows[position].model_copy(update=change)
        return labelled

    def _new_labels(self, rows: Sequence[dict[str, Any]], column: str, content: Content) -> list[tuple[int, str]]:
        """Return the position and the label of each cell of a column that does not hold its label already.

        Many rows name the same thing, so each name is labelled once.
        """
        context = [other for other in _CONTEXT_COLUMNS.get(content, ()) if other in rows[0]]
        keys = list(map(itemgetter(column, *context), rows))
        new_labels = {}
        for key, row in dict(zip(keys, rows, strict=True)).items():
            text = row[column]
            if text and (label := self._label(text, content, row)) != text:
                new_labels[key] = label
        if not new_labels:
            return []
        return [(position, new_labels[key]) for position, key in enumerate(keys) if key in new_labels]

    def with_sentences(self, labelled: ConformanceRow, row: ConformanceRow) -> ConformanceRow:
        """Return a labelled row of the conformance table, with labels in the sentences of its detail too."""
        if labelled is row:
            return row
        return labelled.with_sentences(
            part._replace(text=self._notes.labelled(part.text, ())) for part in row.sentences
        )

    def _label(self, text: str, content: Content, cells: Mapping[str, Any]) -> str:
        """Return the label of a text that stands in the row with these cells."""
        match content:
            case "system":
                return self.labels.system(text)
            case "vendor":
                return self.labels.vendor(text)
            case "variable":
                return self.labels.variable(text)
            case "group" if cells.get("basis") != "subgroup":
                return self.labels.group(cells.get("variable") or "", text)
            case "group" | "subgroup":  # The finding of a subgroup has the description for its group.
                return self._subgroups.labelled(text)
            case "level":
                return self.labels.group(cells.get("by") or cells.get("factor") or "", text)
            case "system_group":
                return system_group_label(self._estimated_variable(cells["system"]), text, self.labels)
            case "check":
                return self._check(text)
            case "formula":
                return self._formulas.labelled(text)
            case "note":
                return self._notes.labelled(text, self._variables_of_row(cells))
            case "input_note":
                return self._input_notes.labelled(text, ())

    def _check(self, check: str) -> str:
        """Return the name of a robustness check, with the label of whatever it holds equal."""
        if check.startswith(_ADJUSTED):
            return _ADJUSTED + self.labels.variable(check.removeprefix(_ADJUSTED))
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
