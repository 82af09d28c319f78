"""The population: from the subject table or, without one, from the people whom the inputs name."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.read.batch import Batch, joined
from evenmatch.read.finder import SubjectNames, read_samples, subject_text
from evenmatch.read.groups import crossed
from evenmatch.read.inputs import Inputs
from evenmatch.read.people import People
from evenmatch.read.population import Population
from evenmatch.read.trial_columns import TrialColumns, stand_ins
from evenmatch.read.variables import read_variable

_ID = "\0subject"
"""A name that no column of a user's has."""


def read_population(plan: Plan, inputs: Inputs) -> Population:
    ledger, anonymous = {}, False
    if plan.subjects is not None:
        expect = [column for name, variable in plan.variables.items() for column in variable.columns_of(name)]
        table = inputs.table(plan.subjects, "subjects", expect)
        subject, rows = table.column(plan.subjects.subject, "subject"), table.whole()
        people = People(rows, subject_text(plan, rows.required(subject)), table.column, plan.subjects)
        ledger["subjects"] = {"used": len(rows), **rows.set_aside}
    else:
        rows, anonymous = _discover(plan, inputs)
        people = People(rows, rows.frame[_ID], lambda name, key: name, None)
    groupings = {name: read_variable(plan, inputs, people, name, anonymous) for name in plan.variables}
    for intersection in plan.intersections:
        groupings[intersection.name] = crossed(intersection.name, [groupings[part] for part in intersection.of])
    if plan.samples is not None:
        ledger["samples"] = {"used": read_samples(plan, inputs).rows}
    return Population(
        people.ids, groupings, people.columns().drop(_ID, strict=False),
        people.changed if people.repeated and plan.subjects else None, anonymous, ledger, tuple(people.notes),
    )  # fmt: skip


def _discover(plan: Plan, inputs: Inputs) -> tuple[Batch, bool]:
    """Rows like a subject table's, and whether they only stand in for people."""
    tables = [TrialColumns.of(plan, name, inputs) for name, system in plan.systems.items() if system.comparisons]
    if plan.variables and not tables:
        raise InputError(
            f"{plan.file or 'the plan'}: the variables need a subject table. Add [subjects] with its path."
        )
    found = [rows for columns in tables for rows in _named_in_trials(plan, inputs, columns)]
    others = [ids.drop_nulls().unique() for ids in _named_elsewhere(plan, inputs)]
    nameless = [columns for columns in tables if not columns.people]
    if nameless and (others or len(nameless) < len(tables)):
        raise InputError(
            f"{nameless[0].table.name}: these trials name nobody, while other inputs of the plan name their subjects. "
            "Add the ids, or evaluate this system in a plan of its own."
        )
    if others:
        blank = dict.fromkeys(found[0].frame.columns if found else (), pl.lit(None, pl.String))
        frame = pl.concat(others).unique().to_frame(_ID).select(**blank | {_ID: pl.col(_ID)})
        found.append(Batch(frame, lambda row: "the inputs", "subjects"))
    if not sum(map(len, found)):
        raise InputError(
            f"{tables[0].table.name if tables else 'The inputs'}: no row names a known subject. Check the ids."
        )
    return joined(found), bool(nameless)


def _named_in_trials(plan: Plan, inputs: Inputs, columns: TrialColumns) -> Iterator[Batch]:
    """The first row of each person with each set of demographic values."""
    names = SubjectNames(plan, inputs, columns.table.key, columns.spec.subject_pattern, columns.by_sample)
    sides = columns.demographics(plan)
    wanted = list(dict.fromkeys([*columns.people, *(column for side in sides for column in side.values())]))
    seen = np.empty(0, np.uint64)
    for batch in columns.table.batches(wanted or [columns.mated or columns.result]):
        for index, side in enumerate(sides if len(batch) else ()):
            own = list(dict.fromkeys([*columns.people[index : index + 1], *side.values()])) or batch.frame.columns
            rows = batch.take(batch.frame[own].hash_rows().arg_unique().sort().to_numpy())
            ids = names.ids(rows, columns.people[index]) if columns.people else stand_ins(rows, side)
            frame = pl.DataFrame({_ID: ids} | {name: rows.text(column) for name, column in side.items()})
            hashes = frame.hash_rows().to_numpy()
            new = np.flatnonzero(ids.is_not_null().to_numpy() & ~np.isin(hashes, seen))
            if len(new):
                seen = np.union1d(seen, hashes[new])
                yield replace(rows, frame=frame, set_aside={}).take(new)


def _named_elsewhere(plan: Plan, inputs: Inputs) -> Iterator[pl.Series]:
    from evenmatch.read import embeddings, searches, transactions

    for name, system in plan.systems.items():
        for spec, module in (
            (system.embeddings, embeddings), (system.identification, searches), (system.transactions, transactions)
        ):  # fmt: skip
            if spec is not None:
                yield from module.subject_ids(plan, name, inputs)
