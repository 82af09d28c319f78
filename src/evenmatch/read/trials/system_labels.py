"""The label that picks a trial's threshold, where a system varies its threshold by group (ISO/IEC 19795-10, 7.4.5).

The label is the system's own idea of a person's group, which need not be the study's. In the user's plan, the section
`threshold.by_group` (a `GroupThresholds`) has three settings that matter here: `column` names the column of labels,
`side` says whether the probe's or the reference's label counts, and `values` maps each label to its threshold. A
label's *position* is its place in `values`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.errors import InputError, suggestion
from evenmatch.plan.model import Plan
from evenmatch.plan.systems import GroupThresholds
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import quote_cell
from evenmatch.read.formats.container import fold_name, matching_columns
from evenmatch.read.people.columns import side_column
from evenmatch.read.people.population import Population
from evenmatch.read.views import AnyTable


def group_thresholds_of(plan: Plan, system: str) -> GroupThresholds | None:
    """Return a system's thresholds by group, or None if it has one threshold for everyone."""
    threshold = plan.threshold_of(system)
    return threshold.by_group if threshold else None


def threshold_side(plan: Plan, system: str) -> str | None:
    """Return whose label picks a system's threshold, "probe" or "reference", or None if it has a single threshold."""
    thresholds = group_thresholds_of(plan, system)
    return thresholds.side if thresholds else None


def label_column(thresholds: GroupThresholds, table: AnyTable) -> str | None:
    """Return the table's column of labels, or None. A name with the side in it, such as `probe_sex`, comes first."""
    return side_column(table, thresholds.side, thresholds.column) or table.find(thresholds.column)


def _label_positions(text: pl.Series, labels: Sequence[str]) -> Ints:
    """Return each cell's position in `labels`, or -1. Case is ignored, unless it alone tells two labels apart."""
    by_folded = {fold_name(label): position for position, label in enumerate(labels)}
    distinct = text.drop_nulls().unique()
    if len(by_folded) == len(labels):
        positions = [by_folded.get(fold_name(cell), -1) for cell in distinct]
    else:
        by_spelling = {label.strip(): position for position, label in enumerate(labels)}
        positions = [by_spelling.get(cell, -1) for cell in distinct]
    return text.replace_strict(distinct, positions, default=-1, return_dtype=pl.Int64).to_numpy()


@dataclass(frozen=True)
class SystemLabels:
    """Gives the system's label for each row of a table: from a column of its own, or else from the subject table."""

    thresholds: GroupThresholds
    column: str | None
    """The table's own column of labels, if it has one."""
    subject_ids: pl.Series
    subject_labels: pl.Series
    """Each subject's label as the subject table writes it. Empty where there is a `column`."""
    subject_positions: Ints
    """The position of each of `subject_labels`, or -1 if it has no threshold. One more -1 follows, for anyone who is
    not a subject of the study."""

    @classmethod
    def find(cls, plan: Plan, system: str, population: Population, table: AnyTable) -> "SystemLabels | None":
        """Return the labels for a table's rows, or None for a system with one threshold."""
        thresholds = group_thresholds_of(plan, system)
        if thresholds is None:
            return None
        column = label_column(thresholds, table)
        subject_labels = pl.Series(dtype=pl.String)
        if column is None:
            subject_table = population.columns
            matches = matching_columns(thresholds.column, subject_table.columns)
            if not matches:
                known = [*table.columns, *subject_table.columns]
                raise InputError(
                    f"{table.name}: no column {thresholds.column!r} here or in the subject table "
                    f"(threshold.by_group.column). {suggestion(thresholds.column, known)}"
                )
            subject_labels = subject_table[matches[0]]
        positions = np.append(_label_positions(subject_labels, list(thresholds.values)), -1)
        return cls(thresholds, column, population.ids, subject_labels, positions)

    @property
    def by_reference(self) -> bool:
        """Whether the reference's label picks the threshold, and not the probe's."""
        return self.thresholds.side == "reference"

    def positions(self, batch: Batch, subjects: Ints, needed: Bools | None = None) -> Ints:
        """Return the position of each row's label among the thresholds.

        `subjects` numbers each row's person on the side that picks the threshold. An unknown person is -1, and someone
        who only pads a gallery has a number past the last subject's. `needed` marks the rows that must have a
        threshold, by default all. It is an error if one of those has none, and the other rows get -1.
        """
        if self.column is None:
            positions = self.subject_positions[np.minimum(subjects, len(self.subject_labels))]
        else:
            positions = _label_positions(batch.text(self.column), list(self.thresholds.values))
        lacking = positions < 0 if needed is None else needed & (positions < 0)
        rows = np.flatnonzero(lacking)
        if len(rows):
            raise self._no_threshold_error(batch, int(rows[0]), int(subjects[rows[0]]))
        if needed is None:
            return positions.astype(np.intp, copy=False)
        return np.where(needed, positions, -1)

    def _no_threshold_error(self, batch: Batch, row: int, person: int) -> InputError:
        """Return the error for a row whose label is blank, or is not among those that have a threshold."""
        who = f"this {self.thresholds.side}"
        label = None
        if self.column is not None:
            label = batch.text(self.column)[row]
        elif 0 <= person < len(self.subject_ids):
            who = f"subject {quote_cell(self.subject_ids[person])}"
            label = self.subject_labels[person]
        if label is None:
            return batch.error(
                row, f"{who} has no label to pick a threshold: {self.thresholds.column!r} is blank. Fill it in."
            )
        return batch.error(
            row,
            f"{who} has the label {quote_cell(label)}, which has no threshold. Add it to threshold.by_group.values.",
        )
