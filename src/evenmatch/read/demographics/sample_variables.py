"""Finding the groups of each *sample variable*, which is one with `per = "sample"` (see `people.sample_groups`).

Every input is read once for its *captures*: the distinct rows of a person and the cells of a value, such as an age.
Each capture is then put in a group just as a person would be, so `bins`, `map`, `missing` and the rest mean what they
mean for any variable.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from evenmatch._arrays import Ints
from evenmatch._sorting import distinct
from evenmatch.errors import InputError, suggestion
from evenmatch.plan.labels import MISSING
from evenmatch.plan.model import Plan
from evenmatch.plan.systems import System
from evenmatch.plan.variables import Intersection
from evenmatch.read.demographics.discovery import (
    SUBJECT,
    declared_decimal_mark,
    first_distinct_rows,
    rows_with_a_person,
    tables_of_people,
)
from evenmatch.read.demographics.group_labels import check_group_labels
from evenmatch.read.demographics.records import PersonRecords
from evenmatch.read.demographics.variables import DemographicRows, VariableReader
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import quote_cell
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.columns import SIDES, Side
from evenmatch.read.people.groups import crossed
from evenmatch.read.people.ids import IdIndex
from evenmatch.read.people.population import Grouping, Population, SampleGrouping
from evenmatch.read.people.sample_groups import GROUP, SampleValues
from evenmatch.read.people.sample_table import open_sample_table
from evenmatch.read.trials.facts import copied_text
from evenmatch.read.trials.model import ATTACK
from evenmatch.read.trials.sample_variables import SideCells, columns_of_cells, locate_cells, read_cells
from evenmatch.read.trials.sides import SidedTable, demographic_columns, suggestible_columns
from evenmatch.read.trials.unnamed import id_readers_by_side


class _LocatedTable(NamedTuple):
    """One system's table, and where its rows have the cells of one variable."""

    system: str
    sided: SidedTable
    cells: Mapping[Side, SideCells]


class _Captures(NamedTuple):
    """The captures of one variable."""

    people: Ints
    """The subject number of each capture."""
    grouping: Grouping
    """Its `codes` have the group of each capture, and not of each person."""
    values: SampleValues


def with_sample_groupings(plan: Plan, inputs: Inputs, population: Population) -> Population:
    """Return the population with the groupings of the plan's sample variables, and of their intersections."""
    reader = VariableReader(plan, inputs, in_baseline=None)
    captures: dict[str, _Captures] = {}
    groupings = {}
    for name, variable in plan.variables.items():
        if variable.per == "sample":
            captures[name] = _read_captures(reader, population, name)
            groupings[name] = _grouping_of_variable(captures[name])
            reader.notes += check_group_labels(name, variable, captures[name].grouping)
    for intersection in plan.intersections:
        for part in captures.keys() & intersection.of:  # There is at most one.
            groupings[intersection.name] = _grouping_of_intersection(intersection, captures[part], population)

    for name, grouping in groupings.items():
        baseline = plan.baseline_of(name)
        if baseline is not None and baseline not in grouping.labels:
            key = f"variables.{name}" if name in plan.variables else "intersections"
            hint = suggestion(baseline, grouping.labels)
            raise InputError(f"{key}.baseline: no sample is in the group {baseline!r} of {name}. {hint}")
    return replace(population, sample_groupings=groupings, notes=(*population.notes, *reader.notes))


def _read_captures(reader: VariableReader, population: Population, name: str) -> _Captures:
    """Return the captures of a variable in all the inputs. Any notes are added to those of `reader`."""
    plan, inputs = reader.plan, reader.inputs
    if population.anonymous:
        raise InputError(
            f"variables.{name}.per: the trials name nobody, so each already has values of its own.", "Remove the key."
        )
    tables = list(_located_tables(plan, inputs, population, name))
    describing = [table for table in tables if table.cells]
    if not any("probe" in table.cells for table in describing):
        raise _no_column_error(plan, inputs, name, tables)
    for table in tables:
        if "probe" not in table.cells and not table.sided.only_attacks:
            inputs.note(f"{table.sided.table.key} does not give {name}, so its rows are in the group {MISSING}.")

    rows = pl.concat(_distinct_captures(plan, inputs, population, table) for table in describing)
    rows = rows.unique().sort(pl.all())
    people, cells = rows[SUBJECT].to_numpy(), rows.drop(SUBJECT)
    ids = population.ids.gather(people)
    source_name = ", ".join(dict.fromkeys(_name_of_source(plan, inputs, table) for table in describing))

    def place(row: int) -> str:
        return f"{source_name}, subject {quote_cell(ids[row])}"

    first_table = describing[0].sided.table
    batch = Batch(cells, place, first_table.key, decimal=declared_decimal_mark(plan))
    has_rows = len(batch) > 0
    records = PersonRecords(batch, ids, person=np.arange(len(batch)))
    grouping = reader.grouping(name, DemographicRows(records, gathered_from=source_name)) if has_rows else None
    if grouping is None or grouping.labels == (MISSING,):
        raise InputError(
            f"{source_name}: no trial has a value for {name}.",
            "Check that its column is filled in, and that sample ids are spelled alike in all the files.",
        )

    labels = tuple(label for label in grouping.labels if label != MISSING)
    groups = cells.with_columns(pl.Series(GROUP, grouping.codes, pl.Int32)).filter(pl.col(GROUP) < len(labels))
    probe_only = frozenset(table.system for table in describing if _lacks_references(plan, table))
    with_references = {
        table.system for table in describing if "reference" in table.cells or plan.systems[table.system].embeddings
    }
    values = SampleValues(
        name,
        labels,
        groups.unique(),
        is_ordered=plan.variables[name].continuous,
        systems_with_references=frozenset(with_references - probe_only),
        probe_only_systems=probe_only,
        unordered_systems=frozenset(system for system in plan.systems if _has_unordered_pairs(plan.systems[system])),
    )
    return _Captures(people, grouping, values)


def _lacks_references(plan: Plan, located: _LocatedTable) -> bool:
    """Return whether a table may have non-mated 1:1 trials, and does not give their references' value."""
    system, sided = plan.systems[located.system], located.sided
    if "reference" in located.cells or system.searches or sided.only_attacks:
        return False
    if sided.holds_comparisons:
        return True
    log = system.transactions
    return bool(log and log.reference_subject and sided.table.find(log.reference_subject))


def _has_unordered_pairs(system: System) -> bool:
    """Return whether neither sample of a system's trials is the probe."""
    return system.embeddings is not None and system.embeddings.trials in ("all_pairs", "same_group")


def _located_tables(plan: Plan, inputs: Inputs, population: Population, name: str) -> Iterator[_LocatedTable]:
    """Yield every table of comparisons, searches, vectors or transactions, with the sources of a variable's cells."""
    own_plan = plan.model_copy(update={"variables": {name: plan.variables[name]}})
    for system, settings in plan.systems.items():
        for sided in tables_of_people(plan.model_copy(update={"systems": {system: settings}}), inputs):
            probe_only = settings.searches or not sided.holds_comparisons
            if not probe_only and not sided.only_attacks:
                for side in SIDES:
                    demographic_columns(own_plan, sided, side)  # This refuses a stated column that the table lacks.
            cells = locate_cells(plan, inputs, population, name, sided.table, sided.sample_columns, probe_only)
            yield _LocatedTable(system, sided, cells)


def _distinct_captures(plan: Plan, inputs: Inputs, population: Population, located: _LocatedTable) -> pl.DataFrame:
    """Return the distinct rows of `SUBJECT`, which is a subject number, and the cells. This reads the table once."""
    sided = located.sided
    id_readers = id_readers_by_side(plan, inputs, sided)
    index = IdIndex(population.ids)
    to_read = [*sided.labels.columns, *(id_reader.column for id_reader in id_readers.values())]
    for cells in located.cells.values():
        to_read += columns_of_cells(cells)

    cell_names = next(iter(located.cells.values()))
    frames = [pl.DataFrame(schema={SUBJECT: pl.Int64} | dict.fromkeys(cell_names, pl.String))]
    for batch in sided.table.batches(list(dict.fromkeys(to_read))):
        kinds = sided.labels.kinds(batch)
        for side, id_reader in id_readers.items():
            rows = rows_with_a_person(sided, side, kinds, len(batch))
            cells = located.cells.get(side, {})
            if side == "reference" and not cells and kinds is not None:
                # An attack is a trial of the person attacked, so the value on its row is theirs.
                rows, cells = np.flatnonzero(kinds == ATTACK), located.cells["probe"]
            if not cells:
                continue
            chosen = batch.take(first_distinct_rows(batch, [id_reader.column, *columns_of_cells(cells)], rows))
            people = index.exact_positions(id_reader.ids(chosen))
            frame = read_cells(cells, chosen, people).insert_column(0, pl.Series(SUBJECT, people, pl.Int64))
            frames.append(frame.filter(people >= 0).unique().with_columns(copied_text(pl.col(pl.String))))
        if sum(map(len, frames)) > 2 * len(frames[0]):
            frames = [pl.concat(frames).unique()]
    return pl.concat(frames)


def _name_of_source(plan: Plan, inputs: Inputs, located: _LocatedTable) -> str:
    """Return what a message calls the file that holds a table's cells."""
    for cells in located.cells.values():
        if any(source.sample_index is not None for source in cells.values()):
            return open_sample_table(plan, inputs).name
    return located.sided.table.name


def _no_column_error(plan: Plan, inputs: Inputs, name: str, tables: Sequence[_LocatedTable]) -> InputError:
    """Return the error for a variable whose value no input gives for its probes."""
    variable = plan.variables[name]
    column = variable.capture_date or variable.columns_of(name)[0]
    known = suggestible_columns(table.sided for table in tables)
    in_sample_table = open_sample_table(plan, inputs).columns if plan.samples else ()
    if variable.birth_date:
        wanted = f"the columns {variable.birth_date!r} and {column!r}, of which only the first may be"
    else:
        wanted = f"the column {column!r}, which may not be"
    problem = f'variables.{name}: with per = "sample", every trial needs {wanted} in the subject table.'
    if column in in_sample_table and not variable.birth_date:
        return InputError(
            problem, "The sample table has it, and the trials need their sample ids: set `probe` and `reference`."
        )
    hint = "" if column in known else suggestion(column, dict.fromkeys([*known, *in_sample_table]))
    remedy = f"Put it in a [samples] table, or in the trials' own rows as {column!r} or 'probe_{column}'."
    return InputError(problem, f"{hint} {remedy}".strip())


def _grouping_of_variable(captures: _Captures) -> SampleGrouping:
    """Return the grouping of a sample variable itself."""
    values, bounds = captures.values, captures.grouping.bounds
    label_of: dict[tuple[str, str | None], str] = {(label, None): label for label in values.labels}
    counts = [len(distinct(captures.people[captures.grouping.codes == code])) for code in range(len(values.labels))]
    return SampleGrouping(
        values.name,
        values.labels,
        values,
        of_people=None,
        label_of=label_of,
        bounds=bounds,
        people_counts=tuple(counts),
    )


def _grouping_of_intersection(
    intersection: Intersection, captures: _Captures, population: Population
) -> SampleGrouping:
    """Return the grouping of an intersection, one of whose parts is the variable that these captures are of."""
    own = captures.grouping
    parts, other_parts = [], []
    for name in intersection.of:
        if name == own.name:
            parts.append(own)
        else:
            other = population.groupings[name]
            other_parts.append(other)
            parts.append(Grouping(name, other.labels, other.codes[captures.people]))
    of_captures = crossed(intersection.name, parts)
    of_people = crossed(f"({intersection.name} of people)", other_parts)

    label_of: dict[tuple[str, str | None], str] = {}
    _, first_captures = np.unique(of_captures.codes, return_index=True)
    for label, capture in zip(of_captures.labels, first_captures, strict=True):
        if label != MISSING:
            person = captures.people[capture]
            label_of[own.labels[own.codes[capture]], of_people.labels[of_people.codes[person]]] = label
    return SampleGrouping(intersection.name, tuple(label_of.values()), captures.values, of_people, label_of)
