"""The label that picks a trial's threshold, where a system varies it by group (7.4.5)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.errors import InputError, suggestion
from evenmatch.plan.model import Plan
from evenmatch.plan.systems import GroupThresholds
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import shown
from evenmatch.read.formats.container import fold, same_names
from evenmatch.read.people.population import Population
from evenmatch.read.trials.columns import side_column
from evenmatch.read.trials.views import AnyTable


def group_rule(plan: Plan, system: str) -> GroupThresholds | None:
    threshold = plan.threshold_of(system)
    return threshold.by_group if threshold else None


def label_column(rule: GroupThresholds, table: AnyTable) -> str | None:
    return side_column(table, rule.side, rule.column) or table.find(rule.column)


def _positions(text: pl.Series, labels: Sequence[str]) -> Ints:
    """Regardless of case, unless that is all that tells two labels apart. -1 for no label."""
    folded = {fold(label): at for at, label in enumerate(labels)}
    exact = {label.strip(): at for at, label in enumerate(labels)}
    loose = len(folded) == len(labels)
    distinct = text.drop_nulls().unique()
    codes = [folded.get(fold(cell), -1) if loose else exact.get(cell, -1) for cell in distinct]
    return text.replace_strict(distinct, codes, default=-1, return_dtype=pl.Int64).to_numpy()


@dataclass(frozen=True)
class SystemLabels:
    """From a column of a table's own rows if there is one, or else of the subject table."""

    rule: GroupThresholds
    column: str | None
    ids: pl.Series
    of_subject: pl.Series
    """Each subject's label as it is written. Empty where there is a `column`."""
    codes: Ints
    """Their positions among the thresholds, and then -1 for anyone who is not a subject."""

    @classmethod
    def find(cls, plan: Plan, system: str, population: Population, table: AnyTable) -> "SystemLabels | None":
        """None for a system with one threshold."""
        if (rule := group_rule(plan, system)) is None:
            return None
        of_subject = pl.Series(dtype=pl.String)
        if (column := label_column(rule, table)) is None:
            if not (found := same_names(rule.column, population.columns.columns)):
                known = [*table.columns, *population.columns.columns]
                raise InputError(
                    f"{table.name}: no column {rule.column!r} here or in the subject table "
                    f"(threshold.by_group.column). {suggestion(rule.column, known)}"
                )
            of_subject = population.columns[found[0]]
        return cls(rule, column, population.ids, of_subject, np.append(_positions(of_subject, list(rule.values)), -1))

    @property
    def by_reference(self) -> bool:
        return self.rule.side == "reference"

    def of(self, batch: Batch, subjects: Ints, needed: Bools | None = None) -> Ints:
        """Each row's position among the thresholds, or -1 where it is not `needed`.

        `subjects` are those of the side that picks it. They may be unknown (-1) or filler.
        """
        if self.column is None:
            codes = self.codes[np.minimum(subjects, len(self.of_subject))]
        else:
            codes = _positions(batch.text(self.column), list(self.rule.values))
        if len(rows := np.flatnonzero(codes < 0 if needed is None else needed & (codes < 0))):
            raise self._unlabelled(batch, int(rows[0]), int(subjects[rows[0]]))
        return codes.astype(np.intp, copy=False) if needed is None else np.where(needed, codes, -1)

    def _unlabelled(self, batch: Batch, row: int, person: int) -> InputError:
        whose, label = f"this {self.rule.side}", None
        if self.column is not None:
            label = batch.text(self.column)[row]
        elif 0 <= person < len(self.ids):
            whose, label = f"subject {shown(self.ids[person])}", self.of_subject[person]
        if label is None:
            return batch.error(
                row, f"{whose} has no label to pick a threshold: {self.rule.column!r} is blank. Fill it in."
            )
        return batch.error(
            row, f"{whose} has the label {shown(label)}, which has no threshold. Add it to threshold.by_group.values."
        )
