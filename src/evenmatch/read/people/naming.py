"""How to tell which person a row is of. Comparisons, searches, vectors and logs all follow the rule in this module.

There are three *routes* from a row to a person. In order of precedence (`choose_route`):

1. A `subject_pattern`, which is a regular expression, takes the subject id out of a sample id.
2. A column holds the subject id itself.
3. The plan's [samples] table, called the sample table, says whose a sample id is.

A *side* is the probe or the reference of a comparison. A side *names nobody* if it has no route. A `Naming` is the
route that one side of a table takes, with the column that it starts from. `SubjectIdReader` follows it to subject ids,
and `finder.SubjectFinder` goes on to the people's numbers in the study.

The *plan* is the user's file of settings. `spec` is its section for one table, and `spec.model_fields_set` holds the
settings that the user wrote, as opposed to defaults. A *layout* is the known file format of another tool, such as
Kaldi, which a plan may name in place of listing columns. `table.find` returns a column's name as the table spells it,
or None. `table.column` raises an error in place of None.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

import polars as pl

from evenmatch.errors import InputError
from evenmatch.plan.files import Comparisons
from evenmatch.plan.model import Plan
from evenmatch.plan.systems import CompleteScores
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import first_true, quote_cell
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.columns import OTHER_SIDE, SIDES, Side, find_sample_column, require_sample_column
from evenmatch.read.people.corrected_table import IdColumns, corrected_table
from evenmatch.read.people.corrections import read_corrections, without_corrections
from evenmatch.read.people.ids import IdIndex, gather_or_null, normalise_numbers
from evenmatch.read.people.sample_table import SampleOwners, open_sample_table, read_sample_owners
from evenmatch.read.views import AnyTable

TwoSidedSpec = Comparisons | CompleteScores
"""The plan's section for a table that has a probe and a reference in each row."""


class Route(Enum):
    """A way from a row to the person that it names."""

    PATTERN = auto()
    SUBJECT_COLUMN = auto()
    SAMPLE_TABLE = auto()


@dataclass(frozen=True)
class Naming:
    """How one side of a table names its people."""

    column: str
    """The column of subject ids or, on the other two routes, of sample ids."""
    route: Route = Route.SUBJECT_COLUMN
    pattern: str | None = None
    """The regular expression, if the route is `PATTERN`."""

    @property
    def by_sample(self) -> bool:
        """Whether `column` holds sample ids."""
        return self.route is not Route.SUBJECT_COLUMN


def has_subject_table(plan: Plan) -> bool:
    """Return whether the plan lists its people in a table. A [subjects] section without a path lists nobody."""
    return plan.subjects is not None and plan.subjects.path != ()


def subject_pattern_of(plan: Plan, table: AnyTable, spec: TwoSidedSpec) -> str | None:
    """Return the `subject_pattern` to use for a table, or None.

    A pattern that the plan states comes first. Otherwise the table's layout may supply one, unless the plan has a
    sample table.
    """
    if spec.subject_pattern is None and table.layout and plan.samples is None:
        return table.layout.subject_pattern
    return spec.subject_pattern


def choose_route(plan: Plan, pattern: str | None, *, has_subject_column: bool) -> Route | None:
    """Return the first of the three routes that is available, or None if nothing says whose a row is."""
    if pattern is not None:
        return Route.PATTERN
    if has_subject_column:
        return Route.SUBJECT_COLUMN
    if plan.samples is not None:
        return Route.SAMPLE_TABLE
    return None


def route_of_side(plan: Plan, table: AnyTable, spec: TwoSidedSpec, side: Side, *, sides_alike: bool) -> Route | None:
    """Return the route of one side of a table of scores, or None if that side names nobody.

    With `sides_alike`, both sides take the same route. 1:N searches need that, since every probe and reference must
    belong to someone, and equal sample ids on the two sides must mean one sample.

    Without it, each side's route depends on the columns that this side has, as when enrolled speakers have subject ids
    and test segments do not. The precedence is that of `choose_route`, except that:

    - A side whose column of subject ids is set to "" in the plan names nobody.
    - A column of subject ids is preferred to a pattern if the side has no sample ids, or if the plan names such a
      column for this side only.
    - A side with no ids at all names nobody if the other side has subject ids, even if there is a sample table.
    """
    pattern = subject_pattern_of(plan, table, spec)
    if sides_alike:
        stated = bool({"probe_subject", "reference_subject"} & spec.model_fields_set)
        has_subject_column = pattern is None and (stated or bool(table.find(spec.probe_subject)))
        return choose_route(plan, pattern, has_subject_column=has_subject_column)

    subject_name = _subject_column_name(spec, side)
    if subject_name == "":
        return None
    # The sides for which the plan names a column of subject ids other than the default.
    renamed_sides = [each for each in SIDES if _subject_column_name(spec, each) not in ("", f"{each}_subject")]
    has_subject_column = bool(table.find(subject_name)) or side in renamed_sides
    has_sample_column = bool(find_sample_column(table, getattr(spec, side)))
    if has_subject_column and (renamed_sides == [side] or not has_sample_column):
        # Any pattern is meant for the other side.
        pattern = None
    route = choose_route(plan, pattern, has_subject_column=has_subject_column)
    if route is Route.SAMPLE_TABLE and not has_sample_column:
        # Beside subject ids on the other side, a side with no ids at all names nobody.
        other_subject_name = _subject_column_name(spec, OTHER_SIDE[side])
        return None if table.find(other_subject_name) else route
    return route


def naming_of_side(plan: Plan, table: AnyTable, spec: TwoSidedSpec, side: Side, route: Route) -> Naming:
    """Return the naming of one side of a table of scores. It is an error if the route's column is absent."""
    if route is Route.SUBJECT_COLUMN:
        return Naming(table.column(_subject_column_name(spec, side), f"{side}_subject"))
    column = require_sample_column(table, getattr(spec, side), side)
    return Naming(column, route, subject_pattern_of(plan, table, spec))


def _subject_column_name(spec: TwoSidedSpec, side: Side) -> str:
    """Return the plan's name for one side's column of subject ids. An empty name means that there is none."""
    return spec.probe_subject if side == "probe" else spec.reference_subject


def pattern_groups(pattern: str, key: str, finds: str = "subject") -> list[str]:
    """Return the names of the capture groups in a pattern for sample ids. An unnamed group is called by its number.

    A pattern that is invalid, or has no group, is an error. `key` is the plan's name for the table that the pattern
    belongs to, and `finds` is "subject" or "instance", for that error.
    """
    try:
        groups = pl.Series([""]).str.extract_groups(pattern).struct.fields
    except pl.exceptions.PolarsError as error:
        # The regex library gives its reason on a line of its own, unless the pattern was too large to compile.
        reasons = [line for line in str(error).splitlines() if line.startswith("error:")]
        cause = reasons[0][len("error: ") :] if reasons else "too large"
        raise InputError(
            f"{key}.{finds}_pattern: {pattern} is not a regular expression that can be used ({cause}). Correct it."
        ) from error
    if not groups:
        part = "subject id" if finds == "subject" else finds
        raise InputError(f"{key}.{finds}_pattern: put the part that is the {part} in parentheses, as in '^([^/]+)/'.")
    return groups


class SubjectIdReader:
    """Follows a naming from the rows of a batch to their subject ids, as text."""

    def __init__(
        self, plan: Plan, inputs: Inputs, key: str, naming: Naming, owners: SampleOwners | None = None
    ) -> None:
        """Prepare to read subject ids.

        `key` is the plan's name for the table, such as `systems.a.comparisons`, for messages. `owners` lists samples
        with their people, and if given is used in place of the plan's sample table.
        """
        self.key = key
        self.column = naming.column
        self.pattern = naming.pattern
        self.numeric_ids = plan.subjects.numeric_ids if plan.subjects else None
        """Whether ids that are whole numbers are written plainly, as 123 for 00123. None if the plan does not say."""
        self.ignore_case = plan.subjects.ignore_case if plan.subjects else None
        """Whether ids are written in lower case. None if the plan does not say."""
        self.owners = owners
        self._corrections = read_corrections(plan, inputs) if self.pattern is not None else None
        """On the other routes the corrections have been made already, in the table itself or in the sample table."""
        self._group = 1
        """Which capture group of the pattern is the subject id: the one named `subject`, or else the first."""
        if self.pattern is not None:
            groups = pattern_groups(self.pattern, key)
            if "subject" in groups:
                self._group = groups.index("subject") + 1
        elif naming.route is Route.SAMPLE_TABLE and owners is None:
            assert plan.samples is not None
            table = open_sample_table(plan, inputs)
            if table.find_in_any(plan.samples.subject) is None:
                table.column(plan.samples.subject, "subject")  # This raises the error for an absent column.
            self.owners = read_sample_owners(plan, inputs)

    @property
    def rule(self) -> Hashable:
        """What decides the subject id of a cell, other than any `owners`. Readers with one rule give the same ids."""
        return self.pattern, self.numeric_ids, self.ignore_case, self._corrections is None

    def ids(self, batch: Batch) -> pl.Series:
        """Return each row's subject id, or null for a sample that the sample table lacks."""
        cells = batch.required_text(self.column)
        ids = self.ids_of_cells(cells)
        if self.pattern is not None and self.owners is None:
            row = first_true(ids.is_null() | (ids == ""))
            if row is not None:
                raise batch.error(
                    row,
                    f"the pattern {self.pattern} finds no subject in {quote_cell(cells[row])}. Change "
                    f"{self.key}.subject_pattern.",
                )
        return self._corrections.apply(ids, cells).subjects if self._corrections else ids

    def ids_of_cells(self, cells: pl.Series) -> pl.Series:
        """Return the subject id that each of some cells of `column` gives, or null if it gives none."""
        if self.owners is not None:
            return _owners_of(self.owners.index, self.owners.subjects, cells)
        ids = cells if self.pattern is None else cells.str.extract(self.pattern, self._group)
        if self.ignore_case:
            ids = ids.str.to_lowercase()
        return normalise_numbers(ids) if self.numeric_ids else ids


def _owners_of(listed: IdIndex, subjects: pl.Series, samples: pl.Series) -> pl.Series:
    """Return whose some samples are, given the subject id of each `listed` sample. It is null for any other."""
    return gather_or_null(subjects, listed.exact_positions(samples))


def id_columns(plan: Plan, inputs: Inputs, key: str, naming: Naming, sample_column: str | None = None) -> IdColumns:
    """Return how a corrected table reads the ids of one side, as they were recorded."""
    reader = SubjectIdReader(without_corrections(plan), inputs, key, naming)
    if naming.by_sample:
        return IdColumns(naming.column, reader.ids_of_cells, False, sample_column or naming.column)
    return IdColumns(naming.column, reader.ids_of_cells, True, sample_column)


def columns_of_listed_samples(column: str, samples: pl.Series, subjects: pl.Series) -> IdColumns:
    """Return how a corrected table reads a column of sample ids, given the recorded subject id of each sample."""
    return IdColumns(column, partial(_owners_of, IdIndex(samples), subjects), False, column)


def with_people_corrected(
    plan: Plan, inputs: Inputs, table: AnyTable, naming: Naming, sample_column: str | None = None
) -> AnyTable:
    """Return a table of one person to a row with the plan's corrections made, or as it is if there are none."""
    corrections = read_corrections(plan, inputs)
    if corrections is None:
        return table
    return corrected_table(inputs, table, corrections, [id_columns(plan, inputs, table.key, naming, sample_column)])
