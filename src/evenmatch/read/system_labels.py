"""The label that picks a trial's threshold, where a system varies it by group (7.4.5)."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evenmatch._arrays import Ints
from evenmatch.errors import InputError, suggestion
from evenmatch.plan.systems import GroupThresholds
from evenmatch.read.batch import Batch
from evenmatch.read.cells import shown
from evenmatch.read.container import fold, same_names
from evenmatch.read.population import Population
from evenmatch.read.sides import side_column
from evenmatch.read.table import Table


def label_positions(text: pl.Series, labels: Sequence[str]) -> Ints:
    """Regardless of case, unless that is all that tells two labels apart. -1 for no label."""
    folded = {fold(label): at for at, label in enumerate(labels)}
    exact = {label.strip(): at for at, label in enumerate(labels)}
    loose = len(folded) == len(labels)
    distinct = text.drop_nulls().unique()
    codes = [folded.get(fold(cell), -1) if loose else exact.get(cell, -1) for cell in distinct]
    return text.replace_strict(distinct, codes, default=-1, return_dtype=pl.Int64).to_numpy()


class SystemLabels:
    """From a column of the trial rows if there is one, or else of the subject table."""

    def __init__(self, rule: GroupThresholds, table: Table, population: Population) -> None:
        self._labels, self.side, self._ids = list(rule.values), rule.side, population.ids
        self.column = side_column(table, rule.side, rule.column) or table.find(rule.column)
        if self.column is None:
            if not (found := same_names(rule.column, population.columns.columns)):
                known = [*table.columns, *population.columns.columns]
                raise InputError(
                    f"{table.name}: no column {rule.column!r} here or in the subject table "
                    f"(threshold.by_group.column). {suggestion(rule.column, known)}"
                )
            self._of_subject = population.columns[found[0]]
            self._codes = label_positions(self._of_subject, self._labels)

    def of(self, batch: Batch, subjects: Ints) -> Ints:
        """Each row's position among the thresholds. `subjects` are those of the side that picks it."""
        codes = self._codes[subjects] if self.column is None else label_positions(batch.text(self.column), self._labels)
        if len(rows := np.flatnonzero(codes < 0)):
            row, person = int(rows[0]), int(subjects[rows[0]])
            label = self._of_subject[person] if self.column is None else batch.text(self.column)[row]
            whose = f"subject {shown(self._ids[person])}" if self.column is None else "this trial"
            if label is None:
                raise batch.error(
                    row, f"{whose} has no label to pick a threshold (threshold.by_group.column). Fill it in."
                )
            raise batch.error(
                row,
                f"{whose} has the label {shown(label)}, which has no threshold. Add it to threshold.by_group.values.",
            )
        return codes.astype(np.intp, copy=False)
