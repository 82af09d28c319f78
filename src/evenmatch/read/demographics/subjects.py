"""The population of a study: who is in it, and which groups they are in.

`read_population` takes the people from the subject table or, without one, *discovers* them in the rows of the other
inputs (see `discovery`). Either way it gets rows that describe people, which `variables` turns into groupings.

- The *plan* is the user's file of settings. Its *variables* are the demographic attributes, such as sex, and a
  `Grouping` divides the people by one of them or by an intersection of several.
- `PersonRecords` holds rows that describe people (`batch`), everyone's sorted `ids`, and each row's `person` as a
  position in those. `DemographicRows` adds the means to find a column in those `records`.
- The *ledger* is the report's account of the input rows: how many were used, and how many were left out for each
  reason.
- A *condition* is a circumstance of capture, such as the device.
- If the plan has a [monitor] section, rates are followed over *periods* such as months, and the first few periods are
  the *baseline*. A *baseline group* is something else: the group with which the others are compared.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.errors import InputError, suggestion
from evenmatch.plan.files import Subjects
from evenmatch.plan.labels import MISSING
from evenmatch.plan.model import Plan
from evenmatch.read.demographics.changing_values import ask_about_sample_columns
from evenmatch.read.demographics.corrections import check_corrections
from evenmatch.read.demographics.discovery import (
    SUBJECT,
    DiscoveredPeople,
    baseline_people,
    discover_people,
    tables_of_people,
    unnamed_people_ids,
)
from evenmatch.read.demographics.group_labels import check_group_labels
from evenmatch.read.demographics.records import PersonRecords
from evenmatch.read.demographics.sample_variables import with_sample_groupings
from evenmatch.read.demographics.variables import DemographicRows, VariableReader
from evenmatch.read.formats.batch import Batch
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.columns import SIDES
from evenmatch.read.people.corrected_table import corrected_table
from evenmatch.read.people.corrections import Fate, read_corrections
from evenmatch.read.people.groups import crossed
from evenmatch.read.people.ids import PRECEDENCE, IdIndex, looks_like_summary, normalise_subject_ids
from evenmatch.read.people.naming import Naming, has_subject_table, id_columns
from evenmatch.read.people.population import Grouping, Population
from evenmatch.read.people.sample_table import open_sample_table, read_sample_owners
from evenmatch.read.trials.condition_locations import is_declared, locate_condition, wanted_conditions
from evenmatch.read.trials.levels import period_names, read_timestamps
from evenmatch.read.trials.model import PERIOD
from evenmatch.read.trials.sides import demographic_columns, suggestible_columns, variable_columns

_FOOTER_ROWS = 5
"""How many of the subject table's last rows may be totals or footnotes."""


def read_population(plan: Plan, inputs: Inputs) -> Population:
    """Return the numbered people of a study, with the grouping of each of the plan's variables and intersections."""
    if plan.sample_variable_names:
        tables_of_people(plan, inputs)  # A table is opened once in a run, and must then know of every variable.
    return with_sample_groupings(plan, inputs, _read_people(plan.without_sample_variables(), inputs))


def _read_people(plan: Plan, inputs: Inputs) -> Population:
    """Return the population of a plan whose variables each put a person in one group."""
    ledger = {}
    anonymous = False
    baseline_ids = None
    footnote = None
    if plan.subjects is not None and has_subject_table(plan):
        rows, footnote = _read_subject_table(plan, plan.subjects, inputs)
        ledger["subjects"] = _subject_table_ledger(rows.records)
        _check_conditions_exist(plan, inputs, rows.records.batch.frame.columns)
        if plan.monitor and any(variable.quantiles for variable in plan.variables.values()):
            # Only the people of the baseline periods set the edges of quantiles.
            baseline_ids = baseline_people(plan, inputs)
    else:
        _check_conditions_exist(plan, inputs, subject_columns=())
        corrections = read_corrections(plan, inputs)
        if corrections is not None:
            check_corrections(plan, inputs, corrections)
        ask_about_sample_columns(plan, inputs, list(plan.variables))
        discovered = discover_people(plan, inputs)
        rows = _rows_of_discovered(plan, discovered)
        anonymous = discovered.anonymous  # The trials have no subject ids.
        baseline_ids = discovered.baseline_ids
    records = _first_period_only(plan, inputs, rows.records)
    rows = replace(rows, records=records)
    if plan.samples is not None:
        ledger["samples"] = _sample_table_ledger(plan, inputs, records.ids)

    in_baseline = None if baseline_ids is None else records.ids.is_in(baseline_ids.unique().implode()).to_numpy()
    if footnote is not None:
        in_baseline = (records.ids != footnote).to_numpy() & (True if in_baseline is None else in_baseline)
    reader = VariableReader(plan, inputs, in_baseline)
    rows_elsewhere = _rows_for_other_variables(plan, inputs, rows)
    groupings = reader.groupings({plan.section_of(name): rows_elsewhere.get(name, rows) for name in plan.variables})
    plan = reader.plan  # It has a variable for each answer that shows only in the data.
    for intersection in plan.intersections:
        groupings[intersection.name] = crossed(intersection.name, [groupings[part] for part in intersection.of])
    _check_baseline_groups(plan, groupings)

    notes = list(reader.notes)
    for name, variable in plan.variables.items():
        notes += check_group_labels(name, variable, groupings[name])
    for name, grouping in groupings.items():
        if grouping.labels == (MISSING,) and not anonymous:
            notes.append(f"Nobody has a value for {name}.")
    shows_changes = records.dates is not None and records.has_repeats
    return Population(
        ids=records.ids,
        groupings=groupings,
        columns=_subject_columns(plan, rows),
        changed=reader.changed if shows_changes else None,
        anonymous=anonymous,
        ledger=ledger,
        notes=tuple(notes),
        overruled=frozenset(reader.overruled),
    )


def _read_subject_table(plan: Plan, spec: Subjects, inputs: Inputs) -> tuple[DemographicRows, str | None]:
    """Return the rows of the subject table, and the id of any last row that looks like a footnote.

    The rows have dates if the plan sets `subjects.date`, or if it has a [monitor] and someone has several rows.
    """
    table = inputs.table(spec, "subjects", expect=[column for column, _ in variable_columns(plan)])
    subject_column = table.column(spec.subject, "subject")
    batch = table.whole()
    ids = batch.required_text(subject_column)
    footnote = None
    if _ends_in_footnote(batch, subject_column, ids):
        footnote = normalise_subject_ids(plan, ids[-1:])[0]
        inputs.note(
            "The subject table's last row looks like a footnote, so it sets no quantile. It counts as a person only if "
            "a trial names it."
        )
    precedence = None
    corrections = read_corrections(plan, inputs)
    if corrections is not None:
        sides = [id_columns(plan, inputs, table.key, Naming(subject_column))]
        corrected = corrected_table(inputs, table, corrections, sides).correct(batch)
        check_corrections(plan, inputs, corrections)
        if not len(corrected):
            raise corrections.rows[-1].error("the corrections exclude everyone.", "Remove some of them.")
        precedence = corrected.raw(PRECEDENCE["probe"]).to_numpy()
        batch = replace(corrected, frame=corrected.frame.drop(PRECEDENCE["probe"]))
        ids = batch.text(subject_column)
    # If one side of the trials has no subject ids, its people get made-up ids, which no subject table can list.
    records = _number_people(batch, normalise_subject_ids(plan, ids), unnamed_people_ids(plan, inputs))
    records = replace(records, precedence=precedence)
    rows = DemographicRows(records, table)

    date_column = None
    if spec.date:
        date_column = rows.require(spec.date, "date")
    elif plan.monitor and records.has_repeats:
        date_column = rows.find(plan.monitor.date)
    dates = None if date_column is None else read_timestamps(batch, date_column, spec.date_order)
    remedy = 'Correct one row, or set subjects.date to a column of dates and subjects.rule to "first" or "last".'
    return replace(rows, records=replace(records, dates=dates, rule=spec.rule, remedy=remedy)), footnote


def _ends_in_footnote(batch: Batch, subject_column: str, ids: pl.Series) -> bool:
    """Return whether the subject table's last row looks like a footnote, and refuse a row of totals near its foot.

    A footnote is suspected if the last id has a space in it, and no id above the last `_FOOTER_ROWS` rows has one.
    """
    footer_start = max(len(ids) - _FOOTER_ROWS, 0)
    for row in range(footer_start, len(ids)):
        if looks_like_summary(ids[row]) and not _shares_a_group(batch, subject_column, row):
            raise batch.error(row, f"{ids[row]!r} looks like a summary of the rows above, not a person. Remove it.")
    has_space = ids.str.contains(" ")
    unlike_other_ids = has_space[-1] and not has_space[: max(footer_start, 1)].any()
    return bool(unlike_other_ids) and not _shares_a_group(batch, subject_column, row=-1)


def _shares_a_group(batch: Batch, subject_column: str, row: int) -> bool:
    """Return whether a row looks like a person's, in that it seems to share a group with other rows.

    That is so if, in some column other than the ids, at least a tenth of the other rows have its value, but not all of
    them. Totals and footnotes seldom pass this test.
    """
    other_rows = len(batch) - 1
    for cells in batch.frame.drop(subject_column):
        if cells.dtype.is_nested() or cells[row] in (None, ""):
            continue
        sharing = cells.eq(cells.gather([row])).sum() - 1
        if other_rows / 10 <= sharing < other_rows:
            return True
    return False


def _number_people(batch: Batch, row_ids: pl.Series, other_ids: Sequence[pl.Series] = ()) -> PersonRecords:
    """Return the records of some rows, given each row's subject id. `other_ids` are of people who have no row."""
    all_ids = pl.concat([series.alias("subject") for series in (row_ids, *other_ids)], rechunk=True)
    order = all_ids.arg_sort()
    ascending = all_ids.gather(order)
    is_new = ascending.ne_missing(ascending.shift()).to_numpy()
    people = np.empty(len(all_ids), np.intp)
    people[order.to_numpy()] = np.cumsum(is_new) - 1
    return PersonRecords(batch, ascending.filter(is_new), people[: len(row_ids)])


def _rows_of_discovered(plan: Plan, discovered: DiscoveredPeople) -> DemographicRows:
    """Return the rows that describe people in a study that has no subject table."""
    records = _number_people(discovered.rows, discovered.rows.frame[SUBJECT])
    rule = plan.subjects.rule if plan.subjects else None
    remedy = (
        "Correct the rows or, if people's values change, set subjects.date to the rows' column of dates and "
        'subjects.rule to "first" or "last". For that, [subjects] needs no path.'
    )
    records = replace(records, dates=discovered.dates, rule=rule, remedy=remedy, precedence=discovered.precedence)
    return DemographicRows(records)


def _rows_for_other_variables(plan: Plan, inputs: Inputs, rows: DemographicRows) -> dict[str, DemographicRows]:
    """For each variable that the subject table lacks, return the rows to read it from, keyed by the variable's name.

    The rows are discovered in the other inputs. An example is a variable that a `subject_pattern` takes from the folder
    of each sample. The result is empty unless the other inputs have all the lacking variables. The caller then looks in
    the subject table, and the error says that the column is missing from there.
    """
    lacking = {}
    for name, variable in plan.variables.items():
        if not rows.find(variable.columns_of(name)[0]):
            lacking[name] = variable
    if not lacking:
        return {}
    ask_about_sample_columns(plan, inputs, list(lacking))
    plan = plan.model_copy(update={"variables": lacking})
    available: set[str] = set()
    for table in tables_of_people(plan, inputs):
        for side in SIDES:
            available.update(demographic_columns(plan, table, side))
    if any(column not in available for column, _ in variable_columns(plan)):
        return {}

    discovered = discover_people(plan, inputs)
    ids = rows.records.ids
    person = IdIndex(ids).exact_positions(discovered.rows.raw(SUBJECT))
    listed = np.flatnonzero(person >= 0)
    if not len(listed):
        return {}
    remedy = "Correct the rows, or put the variable in the subject table."
    precedence = None if discovered.precedence is None else discovered.precedence[listed]
    records = PersonRecords(discovered.rows.take(listed), ids, person[listed], remedy=remedy, precedence=precedence)
    if plan.monitor and discovered.dates is not None:
        records = _first_period_only(plan, inputs, replace(records, dates=discovered.dates.gather(listed)))
    return dict.fromkeys(lacking, DemographicRows(records))


def _first_period_only(plan: Plan, inputs: Inputs, records: PersonRecords) -> PersonRecords:
    """Under [monitor], return the records with only the rows of each person's first period marked as `counted`.

    Later periods then cannot change a person's groups. Undated rows stay counted, and the `rule` becomes "first".
    Without [monitor], or without dates, the records are returned unchanged.
    """
    if not plan.monitor or records.dates is None:
        return records
    if records.rule == "last":
        inputs.note('Under [monitor] a person\'s groups come from their first row, so rule = "last" was not applied.')
    rows = pl.DataFrame({"person": records.person, "period": period_names(records.dates, plan.monitor.period)})
    frame = records.batch.frame
    if SUBJECT in frame and frame.width > 1:
        # A discovered row with an id and no demographics must not decide which period is a person's first.
        describes = frame.select(pl.any_horizontal(pl.exclude(SUBJECT).is_not_null())).to_series()
        rows = rows.with_columns(pl.when(describes).then("period"))
    rows = rows.with_columns(recorded_id=0 if records.precedence is None else records.precedence)
    in_first_period = pl.col("period") == pl.col("period").min().over("person", "recorded_id")
    counted = rows.select(in_first_period.fill_null(True)).to_series().to_numpy()
    return replace(records, rule="first", counted=counted)


def _subject_table_ledger(records: PersonRecords) -> dict[str, int]:
    """Return what became of the subject table's rows."""
    people = int(np.count_nonzero(np.bincount(records.person)))
    merged = 0
    if records.precedence is not None:
        has_own_row = np.isin(records.person, records.person[records.precedence == 0])
        merged = int(np.count_nonzero(has_own_row & (records.precedence > 0)))
    counts = _row_counts(used=people, rows=len(records.person) - merged)
    if merged:
        counts[Fate.MERGED_ID.ledger_reason] = merged
    return counts | dict(records.batch.set_aside)


def _sample_table_ledger(plan: Plan, inputs: Inputs, ids: pl.Series) -> dict[str, int]:
    """Return what became of the sample table's rows, given the ids of the population."""
    owners = read_sample_owners(plan, inputs)
    unknown = int((IdIndex(ids).exact_positions(owners.subjects.drop_nulls()) < 0).sum())
    return _row_counts(used=len(owners.subjects) - unknown, rows=owners.rows, unknown=unknown) | dict(owners.set_aside)


def _row_counts(used: int, rows: int, unknown: int = 0) -> dict[str, int]:
    """Return a table's entry in the ledger. The rows that are neither used nor of unknown subjects are repeats."""
    counts = {"used": used}
    repeated = rows - used - unknown
    if repeated:
        counts["repeated"] = repeated
    if unknown:
        counts["unknown_subject"] = unknown
    return counts


def _subject_columns(plan: Plan, rows: DemographicRows) -> pl.DataFrame:
    """Return the subject table as text, with one row for each person. It is empty if there is no such table.

    A cell is null where a person's rows disagree. That is an error only in a column that picks a system's threshold.
    """
    if not has_subject_table(plan):
        return pl.DataFrame()
    threshold_columns = set()
    for system in plan.systems:
        threshold = plan.threshold_of(system)
        if threshold and threshold.by_group:
            threshold_columns.add(rows.find(threshold.by_group.column))
    batch = rows.records.batch
    columns = {}
    for name, dtype in batch.frame.schema.items():
        if not dtype.is_nested() and dtype not in (pl.Object, pl.Binary):
            columns[name] = rows.records.one_value_each(batch.text(name), name, strict=name in threshold_columns)
    return pl.DataFrame(columns)


def _check_conditions_exist(plan: Plan, inputs: Inputs, subject_columns: Sequence[str]) -> None:
    """Refuse a declared condition, or a monitor's column of dates, that no input has."""
    for name, spec in wanted_conditions(plan).items():
        if not is_declared(plan, name):
            continue
        tables = tables_of_people(plan, inputs)
        logs = [system.transactions for system in plan.systems.values() if system.transactions]
        if name == SPECIES and (any(sided.species for sided in tables) or any(log.attack_type for log in logs)):
            continue
        locations = (
            locate_condition(
                plan,
                inputs,
                name,
                sided.table,
                sided.sample_columns,
                subject_columns,
                probe_only=not sided.holds_comparisons,
            )
            for sided in tables
        )
        if not tables or any(locations):
            continue
        known = suggestible_columns(tables)
        if plan.samples:
            known += open_sample_table(plan, inputs).columns
        known += subject_columns
        column = spec.column or name
        if column in known:
            remedy = "The sample table has it, and the trials need their sample ids: set `probe` and `reference`."
        else:
            key = "monitor.date" if name == PERIOD else f"conditions.{name}.column"
            remedy = f"{suggestion(column, dict.fromkeys(known))} The plan's key for it is {key}."
        raise InputError(f"{tables[0].table.name}: no column {column!r} here or in the plan's other inputs. {remedy}")


def _check_baseline_groups(plan: Plan, groupings: Mapping[str, Grouping]) -> None:
    """Refuse a baseline group that nobody is in."""
    for name, grouping in groupings.items():
        baseline = plan.baseline_of(name)
        labels = [label for label in grouping.labels if label != MISSING]
        if baseline is not None and baseline not in labels:
            key = f"variables.{name}" if name in plan.variables else "intersections"
            raise InputError(
                f"{key}.baseline: nobody is in the group {baseline!r} of {name}. {suggestion(baseline, labels)}"
            )
