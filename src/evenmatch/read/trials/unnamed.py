"""The people on a side that names nobody, as the test segments of a speaker evaluation."""

import numpy as np
import polars as pl

from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.read.formats.cells import first, shown
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.finder import SampleTable, SubjectNames, has_subject_table
from evenmatch.read.people.ids import IdIndex
from evenmatch.read.trials.columns import Side
from evenmatch.read.trials.model import ATTACK, MATED
from evenmatch.read.trials.sides import OTHER_SIDE, Sides

UNNAMED = "(unnamed) "
"""Begins the id of someone who is known only as the other side of non-mated trials."""


def names_by_side(plan: Plan, inputs: Inputs, sides: Sides) -> dict[Side, tuple[str, SubjectNames]]:
    """For each side, a column and whose its cells are."""
    key = sides.table.key
    names = {side: (naming.column, naming.names(plan, inputs, key)) for side, naming in sides.named.items()}
    if sides.unnamed:
        linked = SubjectNames(plan, inputs, key, samples=unnamed_people(plan, inputs, sides))
        names[sides.unnamed] = _linking_column(sides), linked
    return names


def _linking_column(sides: Sides) -> str:
    """The unnamed side's sample ids. Without any, the impostors of each named person count as one."""
    assert sides.unnamed is not None
    return sides.samples.get(sides.unnamed) or sides.named[OTHER_SIDE[sides.unnamed]].column


def unnamed_people(plan: Plan, inputs: Inputs, sides: Sides) -> SampleTable:
    """Whose each value of the linking column is. A sample belongs to the person with whom it has a mated trial."""
    return inputs.once(("unnamed", sides.table.key), lambda: _link(plan, inputs, sides))


def unnamed_among(people: SampleTable) -> pl.Series:
    return people.subjects.filter(people.subjects.str.starts_with(UNNAMED))


def _link(plan: Plan, inputs: Inputs, sides: Sides) -> SampleTable:
    assert sides.unnamed is not None
    table, side, column = sides.table, sides.unnamed, _linking_column(sides)
    naming = sides.named[OTHER_SIDE[side]]
    names = naming.names(plan, inputs, table.key)
    links = pl.DataFrame(schema={"sample": pl.String, "subject": pl.String})
    for whole in table.batches(list(dict.fromkeys(sides.columns))):
        kinds = sides.labels.of(whole)
        assert kinds is not None
        # Of a non-mated trial only the sample matters.
        owner = np.where(kinds == MATED, whole.distinct(naming.column)[0], -1)
        cells = pl.DataFrame({"sample": whole.distinct(column)[0], "owner": owner, "kind": kinds})
        rows = cells.select(pl.struct(pl.all()).arg_unique()).to_series().to_numpy()
        rows = rows[kinds[rows] != (MATED if column == naming.column else ATTACK)]
        batch, mated = whole.take(rows), np.flatnonzero(kinds[rows] == MATED)
        subjects = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        if len(mated):
            subjects = subjects.scatter(mated, names.ids(batch.take(mated), naming.column))
        fresh = pl.DataFrame({"sample": batch.required(column) + "", "subject": subjects + ""})
        links = pl.concat([links, fresh]).unique()
    links = links.sort("sample", "subject", nulls_last=True)
    links = links.filter(pl.col("subject").is_not_null() | pl.col("sample").is_first_distinct())
    if (row := first(~links["sample"].is_first_distinct())) is not None:
        (sample, one), (_, other) = links[row - 1 : row + 1].rows()
        raise InputError(
            f"{table.name}: the {side} {shown(sample)} is mated with both {shown(one)} and {shown(other)}. If those "
            f"are one person's, name the column in {table.key}.{OTHER_SIDE[side]}, say whose its ids are in a "
            f'[samples] table or `subject_pattern`, and set {side}_subject = "". If not, correct the labels.'
        )
    if unknown := links["subject"].null_count():
        who = f"each of {unknown:,} {side} samples that have no mated trial counts as one more person"
        if column == naming.column:
            who = f"the impostors of each of {unknown:,} people count as one more person"
        groups = "have no group, so their trials are in the overall FMR only"
        if not has_subject_table(plan):
            groups = "take their groups from their rows"
        inputs.note(
            f"The trials do not say whose the {side}s are, so {who}. These {groups}. Where they are in fact fewer "
            "people, the counts of people are too high and the intervals of FMR too narrow."
        )
    subjects = links.select(pl.col("subject").fill_null(UNNAMED + pl.col("sample"))).to_series()
    return SampleTable(table.name, IdIndex(links["sample"]), subjects, len(links), {})
