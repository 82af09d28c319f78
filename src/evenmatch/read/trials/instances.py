"""Instances: which eye or finger a sample is of.

A comparison of one person's different instances is neither mated nor non-mated, so it is left out. The instance is read
from a column that the user's plan names, or else from one called `instance` or by one of `INSTANCE_COLUMNS`, such as
`eye`. A column that only seems to hold instances is not read, and the user gets a note about it.

- A *side* is the probe or the reference of a comparison.
- The *sample table* is the plan's optional [samples] table, which says whose each sample is.
- `table.find_in_all` returns a column's name as the table spells it, or None unless all its files have that column.
  `table.column` raises an error for an absent one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import first_true
from evenmatch.read.formats.container import fold_name
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.columns import SIDES, Side, side_column, side_names
from evenmatch.read.people.ids import IdIndex, normalise_numbers
from evenmatch.read.people.sample_table import open_sample_table, read_sample_columns, read_sample_owners
from evenmatch.read.views import AnyTable, preview_text_columns
from evenmatch.vocabulary import INSTANCE_COLUMNS, LEFT_OR_RIGHT, LEFT_OR_RIGHT_CONDITIONS, mentions_eye_or_finger

OTHER_INSTANCE = "other_instance"
"""The reason under which the report counts the rows left out for comparing one person's different instances."""

_COLUMNS_OF_BARE_TABLE = 3
"""A table of two ids and a score has no room for instances, so its cells need not be looked at."""


def has_instance_column(table: AnyTable, stated: str | None) -> bool:
    """Return whether `instance_columns` has anything to read in a table. `stated` is as in that function."""
    if stated is not None:
        return stated != ""
    return any(table.find_in_all(name) for name in ("instance", *INSTANCE_COLUMNS))


def instance_columns(inputs: Inputs, table: AnyTable, stated: str | None, key: str) -> list[str]:
    """Return the columns that give the instance, such as `hand` and `finger`, in a table with a row to each sample.

    `stated` is the value of the plan's setting `key`: a column's name, "" for no column, or None to go by the columns'
    names. The result is empty if there are no such columns.
    """
    if stated is not None:
        return [table.column(stated, key)] if stated else []
    column = table.find_in_all("instance")
    if column:
        return [column]
    columns = [column for column in map(table.find_in_all, INSTANCE_COLUMNS) if column]
    if columns:
        _note_guessed_columns(inputs, columns, key)
    return columns


def instance_names(batch: Batch, columns: Sequence[str]) -> pl.Series:
    """Return each row's instance as one name that joins its cells, or null where they are all blank.

    Spellings are made alike, so that "Left" and "L" are one instance, and so are "02" and "2".
    """
    parts = [normalise_numbers(batch.text(column).str.to_lowercase()).replace(LEFT_OR_RIGHT) for column in columns]
    name = pl.concat_str(pl.all(), separator=" ", ignore_nulls=True).replace("", None)
    return pl.DataFrame(parts).select(name).to_series()


def _note_guessed_columns(inputs: Inputs, columns: Sequence[str], key: str) -> None:
    """Add a note that instances were read from columns which the plan's `key` does not name."""
    inputs.note(
        f"Which eye or finger a sample is of was read from {' and '.join(map(repr, columns))}, so that one person's "
        f'different ones are not mated. To confirm that, name the column in {key}; to undo it, set that key to "".'
    )


@dataclass(frozen=True)
class PairInstances:
    """Gives the instance of the probe and of the reference, in a table that has both in each row."""

    columns_of_side: Mapping[Side, Sequence[str]]
    """Each side's columns of instances or, if those come from the sample table, its column of sample ids."""
    sample_index: IdIndex | None = None
    """The sample table's ids, if the instances come from there."""
    instance_of_sample: pl.Series | None = None
    """The instance of each of those samples, and then a null for the position -1."""

    @classmethod
    def find(
        cls,
        plan: Plan,
        inputs: Inputs,
        table: AnyTable,
        sample_columns: Mapping[Side, str],
        stated_probe: str | None = None,
        stated_reference: str | None = None,
    ) -> "PairInstances | None":
        """Return a reader of the instances in a table's rows, or None if nothing gives them.

        `stated_probe` and `stated_reference` are the columns that the plan names. They come first, and "" turns
        instances off. Then come pairs of columns such as `probe_eye` and `reference_eye`, and then the sample table,
        which is reached through `sample_columns`, each side's column of sample ids. If nothing gives instances
        but two columns look as if they do, the user gets a note.
        """
        key = f"{table.key}.probe_instance"
        if "" in (stated_probe, stated_reference):
            return None
        if stated_probe and stated_reference:
            probe_column = table.column(stated_probe, "probe_instance")
            reference_column = table.column(stated_reference, "reference_instance")
            return cls({"probe": [probe_column], "reference": [reference_column]})

        pairs = _columns_on_both_sides(table, ["instance"])
        if not pairs:
            pairs = _columns_on_both_sides(table, INSTANCE_COLUMNS)
            if pairs:
                _note_guessed_columns(inputs, [column for pair in pairs for column in pair], key)
        if pairs:
            return cls({"probe": [probe for probe, _ in pairs], "reference": [reference for _, reference in pairs]})

        if len(sample_columns) == len(SIDES):
            instances = cls.from_sample_table(plan, inputs, sample_columns["probe"], sample_columns["reference"])
            if instances:
                return instances
        if len(table.columns) > _COLUMNS_OF_BARE_TABLE:
            suspects = _columns_like_instances(plan, table)
            if len(suspects) > 1:
                inputs.note(
                    f"The columns {suspects[0]!r} and {suspects[1]!r} seem to name an eye or a finger, and were not "
                    "read, so every trial with one person on both sides counts as mated. If they do, name them in "
                    f'{key} and reference_instance; if not, set the first key to "".'
                )
        return None

    @classmethod
    def from_sample_table(cls, plan: Plan, inputs: Inputs, probe: str, reference: str) -> "PairInstances | None":
        """Return a reader that looks instances up in the sample table, or None if that table gives none.

        `probe` and `reference` name the columns of sample ids to look up.
        """
        if plan.samples is None:
            return None
        table = open_sample_table(plan, inputs)
        columns = instance_columns(inputs, table, plan.samples.instance, "samples.instance")
        if columns:
            names = instance_names(read_sample_columns(plan, inputs, columns), columns)
            index = read_sample_owners(plan, inputs).index
            return cls(
                columns_of_side={"probe": [probe], "reference": [reference]},
                sample_index=index,
                instance_of_sample=names.extend_constant(None, 1),
            )
        if plan.samples.instance is None:
            suspects = _columns_like_instances(plan, table)
            if suspects:
                inputs.note(
                    f"The sample table's column {suspects[0]!r} seems to name an eye or a finger, and was not read, so "
                    "all of one person's samples count as mated. If it does, name it in samples.instance; if not, set "
                    'that key to "".'
                )
        return None

    @property
    def columns(self) -> list[str]:
        """The columns to read, of both sides."""
        return [*self.columns_of_side["probe"], *self.columns_of_side["reference"]]

    def names(self, batch: Batch, side: Side) -> pl.Series:
        """Return one side's instance in each row, or null where it is not known."""
        columns = self.columns_of_side[side]
        if self.sample_index is None or self.instance_of_sample is None:
            return instance_names(batch, columns)
        return self.instance_of_sample.gather(self.sample_index.positions_in(batch, columns[0]))

    def differ(self, batch: Batch) -> Bools:
        """Return which rows compare different instances, given rows that have one person on both sides.

        Two unknown instances count as the same. It is an error if only one of the two is known.
        """
        probe, reference = self.names(batch, "probe"), self.names(batch, "reference")
        row = first_true(probe.is_null() != reference.is_null())
        if row is not None:
            where = "the sample table" if self.sample_index else " and ".join(map(repr, self.columns))
            raise batch.error(
                row,
                f"the eye or finger of only one side is known, so this trial may or may not be mated. Fill in {where}.",
            )
        return probe.ne_missing(reference).to_numpy()


def _columns_on_both_sides(table: AnyTable, names: Sequence[str]) -> list[tuple[str, str]]:
    """Return the probe's and the reference's column for each of the names that both sides have."""
    pairs = []
    for name in names:
        probe, reference = side_column(table, "probe", name), side_column(table, "reference", name)
        if probe and reference:
            pairs.append((probe, reference))
    return pairs


def _columns_like_instances(plan: Plan, table: AnyTable) -> list[str]:
    """Return the columns that are named like an eye or a finger, or whose first cells say only left and right."""
    # A condition or a variable, such as a camera or a pose, may be left and right too.
    other_things = [*plan.condition_names, *plan.variables, *LEFT_OR_RIGHT_CONDITIONS]
    other_things += [condition.column for condition in plan.conditions.values() if condition.column]
    explained: set[str] = set()
    for name in other_things:
        explained.update(map(fold_name, [name, *side_names("probe", name), *side_names("reference", name)]))

    left_and_right = []
    for cells in preview_text_columns(table, [name for name in table.columns if fold_name(name) not in explained]):
        if cells.count() and cells.drop_nulls().replace(LEFT_OR_RIGHT).is_in(["l", "r"]).all():
            left_and_right.append(cells.name)
    return [name for name in table.columns if name in left_and_right or mentions_eye_or_finger(name)]


def only_other_instances_enrolled(
    probe_people: Ints,
    probe_instances: pl.Series,
    reference_people: Ints,
    reference_instances: pl.Series,
    is_also_reference: Bools | None = None,
) -> Bools:
    """Return which probes of a search are of someone who is in the gallery, but only with other eyes or fingers.

    The arguments give each probe's and each reference's person and instance, with null for an unknown instance. An
    unknown instance may be any, so a probe is never marked if its own instance, or that of one of its person's
    references, is unknown. `is_also_reference` marks the probes that are in the gallery themselves. Such a probe's own
    entry there is ignored.
    """
    references = pl.DataFrame({"subject": reference_people, "instance": reference_instances})
    probes = pl.DataFrame({"subject": probe_people, "instance": probe_instances})

    def count_references(wanted: pl.DataFrame, on: list[str]) -> Ints:
        """Return how many references equal each wanted row in the given columns."""
        counts = wanted.join(references.group_by(on).len(), on, "left", nulls_equal=True, maintain_order="left")
        return counts["len"].fill_null(0).to_numpy()

    without_instance = probes.with_columns(instance=pl.lit(None, probe_instances.dtype))
    of_unknown_instance = count_references(without_instance, ["subject", "instance"])
    of_same_instance = count_references(probes, ["subject", "instance"])
    of_same_person = count_references(probes, ["subject"])
    own_entries = 0 if is_also_reference is None else is_also_reference.astype(np.intp)
    has_no_mate = (of_unknown_instance == 0) & (of_same_instance <= own_entries)
    return np.asarray(probe_instances.is_not_null().to_numpy() & has_no_mate & (of_same_person > own_entries))
