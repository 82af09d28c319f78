"""From the plan's variables, and the rows that describe people, to a grouping for each variable.

The *plan* is the user's file of settings, and a *variable* is a demographic attribute that it defines. A variable is
one of four things: a column of labels; a question with several answers, or one answer to it (see `plan.answers`); one
or more columns of readings, which are cut into bins; or an age, which is worked out from the dates of birth and of
first capture, and is cut into bins too.

- A `Grouping` says which group of a variable each person is in.
- `PersonRecords` holds rows that describe people (`batch`), everyone's sorted `ids`, and each row's `person` as a
  position in those. A person may have several rows, and `one_value_each` picks among them.
- A variable's *kind* is what it measures, such as "age" or "height".
- The *sample table* is the plan's optional [samples] table, which says whose each sample is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats
from evenmatch.errors import InputError, suggestion
from evenmatch.plan.answers import AnswerVariable, answer_name, as_written
from evenmatch.plan.files import DateOrder
from evenmatch.plan.labels import NO, YES
from evenmatch.plan.model import MAX_VARIABLES, Plan
from evenmatch.plan.variables import Variable
from evenmatch.questions import Answer, Question
from evenmatch.read.demographics.changing_values import answers_to_several_values, notes_on_ageing
from evenmatch.read.demographics.checkboxes import Answers, pooled_labels, ticked_answers
from evenmatch.read.demographics.codes import MEASURED_KINDS, check_numbers, keeps_all
from evenmatch.read.demographics.labels import LabelReader, non_answers_among
from evenmatch.read.demographics.records import PersonRecords, rounded_means
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import first_true, quote_cell
from evenmatch.read.formats.container import fold_name
from evenmatch.read.formats.dates import evident_date_order
from evenmatch.read.formats.table import InputTable
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.groups import binned, categorical, quantile_edges
from evenmatch.read.people.ids import IdIndex, normalise_subject_ids
from evenmatch.read.people.population import Grouping
from evenmatch.read.people.sample_table import open_sample_table
from evenmatch.read.trials.levels import date_order_of

_DITTO_MARKS = ('"', "''", "”", "„", "〃", '-"-', "ditto", "Ditto")
_MAX_NUMERIC_CODES = 12
"""More distinct numbers than this are more likely measurements than codes of groups."""
_OLDEST_FROM_DATES = 115
"""A greater age is likelier to come of a stand-in for an unknown date of birth, such as 1900-01-01."""
_MOST_DATES_SHOWN = 5


@dataclass(frozen=True)
class DemographicRows:
    """The rows that variables are read from, and how to find a column in them."""

    records: PersonRecords
    subject_table: InputTable | None = None
    """The table that the rows come from. None for rows that were gathered from the other inputs, whose columns
    already have the plan's names."""
    gathered_from: str = "The rows that describe people"
    """What a question calls such rows."""

    @property
    def source(self) -> str:
        """What a question calls the place that the rows come from."""
        return self.gathered_from if self.subject_table is None else self.subject_table.name

    def find(self, name: str) -> str | None:
        """Return the column that the plan calls `name`, or None. Without a subject table, `name` is taken on trust."""
        return name if self.subject_table is None else self.subject_table.find_in_any(name)

    def require(self, name: str, key: str) -> str:
        """Return a column that some file must have. The error names `key`, the plan's key for it."""
        if self.subject_table is None:
            return name
        column = self.find(name) or self.subject_table.column(name, key)
        if self.subject_table.find_in_all(name) is None:
            self._check_not_renamed(self.subject_table, column)
        return column

    def _check_not_renamed(self, table: InputTable, column: str) -> None:
        """Refuse a column that some files lack, if those have its values under another name, as `gender` for `sex`."""
        batch, person = self.records.batch, self.records.person
        cells = batch.text(column).str.to_lowercase()
        lacks_value = ~np.isin(person, person[cells.is_not_null().to_numpy()])
        for other, dtype in batch.frame.schema.items():
            if dtype.is_nested() or dtype in (pl.Object, pl.Binary) or table.find_in_all(other) is not None:
                continue
            other_cells = batch.text(other).str.to_lowercase()
            in_its_place = other_cells.filter(lacks_value).drop_nulls()
            is_ever_beside = (cells.is_not_null() & other_cells.is_not_null()).any()
            shared = in_its_place.is_in(cells.drop_nulls().unique().implode()).sum()
            if shared > len(in_its_place) / 2 and not is_ever_beside:
                raise Question(
                    f"{table.name}: some of the files have no column {column!r}, and have values like its own in "
                    f"{other!r}, on {len(in_its_place):,} rows.",
                    [
                        Answer("the two are one", deed="give them one name in all the files"),
                        Answer("they are not", deed=f"add an empty column {column!r} to the files that lack it"),
                    ],
                )


@dataclass
class VariableReader:
    """Makes the grouping of each variable, and gathers notes on them as it goes."""

    plan: Plan
    inputs: Inputs
    in_baseline: Bools | None
    """Whose values set the edges of quantiles, or None for everyone's. If the plan monitors rates over time, they are
    the people who were seen in the first (baseline) periods."""
    notes: list[str] = field(default_factory=list)
    changed: dict[str, int] = field(default_factory=dict)
    """For each variable, how many people have rows with different values."""
    overruled: set[int] = field(default_factory=set)
    """The merged ids that had a value other than the one that stands, each by its `PersonRecords.precedence`."""
    _answers: dict[str, Answers] = field(default_factory=dict)
    """For each question that has been read: which rows give each of its answers."""

    def groupings(self, rows_by_section: Mapping[str, DemographicRows]) -> dict[str, Grouping]:
        """Return the grouping of every variable, given the rows for each section of the plan's `[variables]`.

        `plan` gains a variable for each answer that shows only in the data. If several variables raise a question, the
        first is raised, with the others in its message, so that all can be settled at once.
        """
        groupings = {}
        questions = []
        for section, rows in rows_by_section.items():
            try:
                self._add_answers_given(section, rows)
                for name in self.plan.variables:
                    if self.plan.section_of(name) == section:
                        groupings[name] = self.grouping(name, rows)
            except Question as question:
                questions.append(question)
        if questions:
            questions[0].args = ("\n".join(map(str, questions)),)
            raise questions[0]
        return groupings

    def grouping(self, name: str, rows: DemographicRows) -> Grouping:
        """Return the grouping of the plan's variable of that name."""
        variable = self.plan.variables[name]
        if isinstance(variable, AnswerVariable):
            return self._grouping_by_answer(name, variable, rows)
        columns = _columns_of(name, variable, rows)
        if not variable.continuous:
            return self._grouping_by_label(name, rows, columns[0])
        if variable.birth_date is not None:
            values = self._ages(name, rows, columns[0])
        else:
            values = self._measurements(name, rows, columns)

        baseline_values = values if self.in_baseline is None else values[self.in_baseline]
        edges = variable.bins or quantile_edges(baseline_values, variable.quantiles or 1)
        if variable.quantiles and len(edges) + 1 < variable.quantiles:
            self.notes.append(
                f"So many people share a value of {name} that its {variable.quantiles} quantiles make only "
                f"{len(edges) + 1} group{'s' if edges else ''}."
            )
        return binned(name, values, edges)

    def _missing_values(self, variable: Variable) -> tuple[str | float, ...]:
        """Return the values that mean "unknown": the variable's own, and those of the whole subject table."""
        if self.plan.subjects:
            return (*variable.missing, *self.plan.subjects.missing)
        return tuple(variable.missing)

    def _one_value_each(self, name: str, rows: DemographicRows, values: pl.Series) -> pl.Series:
        """Return each person's value, given each row's, and record how many people's values changed."""
        records = rows.records
        self.changed[name] = records.count_varying(values)
        self.overruled |= records.overruled(values)
        try:
            return records.one_value_each(values, name)
        except InputError as error:
            extent = f"Rows disagree for {self.changed[name]:,} of the {len(records.ids):,} people."
            answers = answers_to_several_values(self.plan, self.inputs, name, rows.subject_table)
            raise Question(f"{error.problem} {extent}", answers) from error

    def _label_reader(self, name: str, variable: Variable, rows: DemographicRows, column: str) -> LabelReader:
        """Return the reader of a column of labels, which must have no ditto mark."""
        missing = self._missing_values(variable)
        ditto_marks = [mark for mark in _DITTO_MARKS if mark not in (*variable.map, *missing, *variable.keep)]
        batch = rows.records.batch
        row = first_true(batch.text(column).is_in(ditto_marks))
        if row is not None:
            raise batch.error(row, f"column {column!r} holds a ditto mark. Write the value out in each row.")
        return LabelReader(rows.source, name, variable, missing, self.notes)

    def _answers_to(self, name: str, question: Variable, rows: DemographicRows) -> Answers:
        """Return which rows give each answer to a question with `checkboxes` or `multi_select`."""
        if name not in self._answers:
            columns = _columns_of(name, question, rows)
            texts = [rows.records.batch.text(column).alias(column) for column in columns]
            if question.checkboxes:
                answers = ticked_answers(rows.source, name, question, texts, self._missing_values(question))
            else:
                answers = self._label_reader(name, question, rows, columns[0]).answers(texts[0], rows.records.person)
            self._answers[name] = answers
        return self._answers[name]

    def _add_answers_given(self, name: str, rows: DemographicRows) -> None:
        """If the section of that name has `multiple = "each"`, give the plan a variable for each answer in the rows."""
        question = as_written(self.plan.variables)[name]
        if question.multiple != "each":
            return
        answers = self._answers_to(name, question, rows)
        self.plan = self.plan.with_answers([answer_name(name, answer) for answer in answers])
        if len(self.plan.variable_names) > MAX_VARIABLES:
            raise InputError(
                f"variables.{name}: its {len(answers):,} answers take the plan past the limit of {MAX_VARIABLES} "
                "variables.",
                "Merge the rare ones with `map`.",
                key=f"variables.{name}.map",
            )

    def _grouping_by_answer(self, name: str, variable: AnswerVariable, rows: DemographicRows) -> Grouping:
        """Return who gave one answer, who gave only others, and who gave none."""
        question, records = variable.question, rows.records
        answers = self._answers_to(variable.question_name, question, rows)
        given = {fold_name(answer): ticks for answer, ticks in answers.items()}.get(fold_name(variable.answer))
        if given is None and variable.answer not in question.listed_answers():
            raise InputError(
                f"The plan names {name!r}, and nobody gave that answer to {variable.question_name}.",
                suggestion(variable.answer, answers),
            )
        if given is None:
            gave_others = pooled_labels(answers, len(records.person)).is_not_null()
            given = gave_others.replace_strict({True: False}, default=None, return_dtype=pl.Boolean)
        row_labels = given.replace_strict({True: YES, False: NO}, default=None, return_dtype=pl.String)
        return categorical(name, self._one_value_each(name, rows, row_labels), first=YES)

    def _grouping_by_label(self, name: str, rows: DemographicRows, column: str) -> Grouping:
        """Return the grouping of a variable that has no bins, so that each distinct label is a group.

        If all the labels are numbers and the variable is a measurement, such as age, the grouping keeps those too.
        """
        variable, records = self.plan.variables[name], rows.records
        if variable.checkboxes:
            row_labels = pooled_labels(self._answers_to(name, variable, rows), len(records.person))
        else:
            reader = self._label_reader(name, variable, rows, column)
            row_labels = reader.labels(records.batch.text(column), records.person)
        labels = self._one_value_each(name, rows, row_labels)

        numbers = labels.cast(pl.Float64, strict=False)
        some_label_is_no_number = numbers.null_count() != labels.null_count()
        if some_label_is_no_number:
            return categorical(name, labels)
        if advice := advice_to_cut(name, labels):
            self.notes.append(advice)
        if variable.kind_of(name) not in MEASURED_KINDS:
            return categorical(name, labels)
        values = numbers.to_numpy()
        return categorical(name, labels, np.where(np.isinf(values), np.nan, values))

    def _measurements(self, name: str, rows: DemographicRows, columns: Sequence[str]) -> Floats:
        """Return each person's value of a measured variable, or NaN.

        Several columns are repeated readings, and are averaged within a row. A person's several rows are averaged too
        if the variable sets `average`. Otherwise they must agree, or the plan's rule picks one by date.
        """
        variable, records = self.plan.variables[name], rows.records
        missing, key = self._missing_values(variable), f"variables.{name}.missing"
        for column in columns:
            if not records.batch.raw(column).dtype.is_numeric():
                missing += tuple(non_answers_among(variable, records.batch.text(column)))
        readings = np.column_stack([records.batch.numbers(column, missing, key=key) for column in columns])
        infinite_rows = np.flatnonzero(np.isinf(readings).any(axis=1))
        if len(infinite_rows):
            raise records.batch.error(infinite_rows[0], f"{name} is infinite. Correct it, or leave the cell blank.")
        by_person = pl.DataFrame({"person": np.repeat(records.person, len(columns)), "value": readings.ravel()})
        if records.has_repeats or len(columns) > 1:
            by_person = by_person.unique()
        check_numbers(rows.source, name, variable, by_person["value"].to_numpy())

        row_sums = np.nansum(readings, axis=1)
        row_counts = (~np.isnan(readings)).sum(axis=1)
        if variable.average:
            return records.means(pl.Series(row_sums), row_counts).to_numpy()
        row_values = readings[:, 0] if len(columns) == 1 else rounded_means(row_sums, row_counts)
        return self._one_value_each(name, rows, pl.Series(row_values).fill_nan(None)).to_numpy()

    def _ages(self, name: str, rows: DemographicRows, birth_column: str) -> Floats:
        """Return each person's age at first capture. The dates of capture are in these rows or in the sample table."""
        variable, records = self.plan.variables[name], rows.records
        assert variable.capture_date is not None
        if self.plan.samples:
            capture_column = rows.find(variable.capture_date)
        else:
            capture_column = rows.require(variable.capture_date, f"variables.{name}.capture_date")
        columns = [birth_column, capture_column] if capture_column else [birth_column]
        batch = records.batch.blanked(columns, self._missing_values(variable))
        dates = _read_dates(batch, columns, date_order_of(self.plan))
        if capture_column:
            captures = pl.DataFrame({"person": records.person, "date": dates[1]})
        else:
            captures = self._captures_in_sample_table(name, variable.capture_date, records.ids)
        self.overruled |= records.overruled(dates[0].dt.date())
        ages = _ages_at_first_capture(records, name, dates[0], captures).to_numpy()
        self.notes += notes_on_ageing(name, variable, captures)
        _check_birth_dates(rows.source, name, variable, ages[records.person], batch.text(birth_column))
        return ages

    def _captures_in_sample_table(self, name: str, date_name: str, ids: pl.Series) -> pl.DataFrame:
        """Return the `person` and `date` of each sample in the sample table whose owner is among `ids`."""
        plan = self.plan
        assert plan.samples is not None
        table = open_sample_table(plan, self.inputs)
        subject_column = table.column(plan.samples.subject, "subject")
        date_column = table.column(date_name, f"variables.{name}.capture_date")
        batch = table.whole([subject_column, date_column])
        person = IdIndex(ids).exact_positions(normalise_subject_ids(plan, batch.required_text(subject_column)))
        dates = batch.dates(date_column, date_order_of(plan))
        return pl.DataFrame({"person": person, "date": dates}).filter(pl.col("person") >= 0)


def _columns_of(name: str, variable: Variable, rows: DemographicRows) -> list[str]:
    """Return the columns that hold the variable of that name, as the rows spell them."""
    key = "column"
    if variable.birth_date or variable.checkboxes:
        key = "birth_date" if variable.birth_date else "checkboxes"
    return [rows.require(column, f"variables.{name}.{key}") for column in variable.columns_of(name)]


def _check_birth_dates(source: str, name: str, variable: Variable, ages: Floats, birth_dates: pl.Series) -> None:
    """Ask about the dates of birth that make someone older than people get. Both are given for each row."""
    dates = birth_dates.filter(ages > _OLDEST_FROM_DATES).drop_nulls().unique().sort()
    doubtful = [date for date in dates if date not in variable.keep]
    if not doubtful or keeps_all(variable):
        return
    section = ("variables", name)
    raise Question(
        f"{source}: {birth_dates.is_in(doubtful).sum():,} of the rows have a date of birth that gives an age above "
        f"{_OLDEST_FROM_DATES}: {', '.join(doubtful[:_MOST_DATES_SHOWN])}.",
        [
            Answer('such a date stands for "unknown"', section, {"missing": [*variable.missing, *doubtful]}),
            Answer("it is meant", section, {"keep": [*variable.keep, *doubtful]}),
        ],
    )


def advice_to_cut(name: str, labels: pl.Series) -> str | None:
    """Return advice for a variable without bins, if its labels, which are text, are many different numbers."""
    distinct = labels.drop_nulls().unique()
    if len(distinct) <= _MAX_NUMERIC_CODES or distinct.cast(pl.Float64, strict=False).has_nulls():
        return None
    return (
        f"Each of the {len(distinct):,} different numbers in {name} is a group of its own. To have ranges, set "
        f"variables.{name}.bins or quantiles in a plan, or pass bins={{'{name}': [...]}} to evaluate."
    )


def _read_dates(batch: Batch, columns: Sequence[str], stated_order: DateOrder | None) -> list[pl.Series]:
    """Return some columns as dates.

    Whether the day or the month comes first is taken from `stated_order`, or else from the column's own cells (as
    31/01/2024 shows it), or else from the first of the other columns that shows it.
    """
    shown_orders = [evident_date_order(batch.text(column)) for column in columns]
    shared_order = next((order for order in shown_orders if order), None)
    return [
        batch.dates(column, stated_order or shown_order or shared_order)
        for column, shown_order in zip(columns, shown_orders, strict=True)
    ]


def _ages_at_first_capture(
    records: PersonRecords, name: str, birth_dates: pl.Series, captures: pl.DataFrame
) -> pl.Series:
    """Return each person's age in completed years at their first capture.

    `birth_dates` has a date for each row of `records`, and `captures` has the columns `person` and `date`.
    """
    earliest = captures.group_by("person").agg(pl.col("date").min())
    captured = records.for_everyone(earliest["person"], earliest["date"]).dt.date()
    born = records.one_value_each(birth_dates.dt.date(), "the date of birth")
    person = first_true(born > captured)
    if person is not None:
        raise records.batch.error(
            int(np.argmax(records.person == person)),
            f"subject {quote_cell(records.ids[person])} was born on {born[person]}, after their first capture on "
            f"{captured[person]}. Correct the date, or list it in variables.{name}.missing.",
        )
    before_birthday = (_month_and_day(captured) < _month_and_day(born)).cast(pl.Int32)
    return (captured.dt.year() - born.dt.year() - before_birthday).cast(pl.Float64)


def _month_and_day(dates: pl.Series) -> pl.Series:
    """Return numbers that order dates within their year, such as 314 for 14 March."""
    return dates.dt.month().cast(pl.Int32) * 100 + dates.dt.day()
