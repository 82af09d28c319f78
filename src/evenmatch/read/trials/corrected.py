"""Reading a table of comparisons with the tester's corrections made. `people/corrected_table.py` makes them.

A *side* is the probe or the reference of a comparison. Its `Naming` says which column tells whose it is, and a side
without one *names nobody*. An id is *recorded* if it is as the input has it, before any correction.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl

from evenmatch._arrays import Bools
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import Batch
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.columns import OTHER_SIDE, SIDES, Side
from evenmatch.read.people.corrected_table import IdColumns, TrialLabels, corrected_table
from evenmatch.read.people.corrections import read_corrections
from evenmatch.read.people.naming import Naming, columns_of_listed_samples, id_columns
from evenmatch.read.trials.labels import KindLabels
from evenmatch.read.trials.model import ATTACK, MATED
from evenmatch.read.views import AnyTable


def with_corrections(
    plan: Plan,
    inputs: Inputs,
    table: AnyTable,
    namings: Mapping[Side, Naming],
    sample_columns: Mapping[Side, str],
    labels: KindLabels,
    can_change_kind: bool = True,
) -> AnyTable:
    """Return a table of comparisons with the plan's corrections made, or as it is if there are none.

    `can_change_kind` is false for a table that cannot hold both mated and non-mated trials.
    """
    corrections = read_corrections(plan, inputs)
    if corrections is None or not namings:
        return table
    sides = {
        side: id_columns(plan, inputs, table.key, naming, sample_columns.get(side)) for side, naming in namings.items()
    }
    for side in SIDES:
        if side not in sides and side in sample_columns:
            sides[side] = _unnamed_side(table, sample_columns[side], sides[OTHER_SIDE[side]], labels)
    in_order = [sides[side] for side in SIDES if side in sides]
    return corrected_table(inputs, table, corrections, in_order, trial_labels(labels, can_change_kind))


def trial_labels(labels: KindLabels, can_change_kind: bool = True) -> TrialLabels:
    """Return what a corrected table must know of its labels."""
    return TrialLabels(labels.mated_column, labels.columns, partial(_attacks_in, labels), can_change_kind)


def _attacks_in(labels: KindLabels, batch: Batch) -> Bools:
    """Return which rows of a batch are presentation attacks."""
    kinds = labels.kinds(batch)
    return np.zeros(len(batch), np.bool_) if kinds is None else np.asarray(kinds == ATTACK)


def _unnamed_side(table: AnyTable, column: str, named: IdColumns, labels: KindLabels) -> IdColumns:
    """Return the ids of a side that names nobody. A sample is recorded as the person's with whom it is mated."""
    links = pl.DataFrame(schema={"sample": pl.String, "subject": pl.String})
    columns = [name for name in dict.fromkeys([column, named.column, named.sample_column, *labels.columns]) if name]
    for batch in table.batches(columns):
        mated = batch.take(np.flatnonzero(labels.kinds(batch) == MATED))
        rows = pl.DataFrame({"sample": mated.text(column), "subject": named.recorded(mated)[0]})
        links = pl.concat([links, rows]).unique()
    links = links.sort(pl.all())
    return columns_of_listed_samples(column, links["sample"], links["subject"])
