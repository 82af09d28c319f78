"""What else the rows of searches, references and vectors may say: the system's label and the conditions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.errors import InputError, suggestion
from evenmatch.plan.model import Plan
from evenmatch.plan.systems import GroupThresholds
from evenmatch.read.batch import Batch
from evenmatch.read.container import same_names
from evenmatch.read.facts import CONDITIONS
from evenmatch.read.inputs import Inputs
from evenmatch.read.population import Population
from evenmatch.read.sides import side_column
from evenmatch.read.system_labels import label_positions
from evenmatch.read.table import Table


@dataclass(frozen=True)
class SystemLabels:
    """The label that picks a row's threshold: from its own table, or else the subject table."""

    spec: GroupThresholds
    column: str | None
    by_subject: pl.Series | None

    @classmethod
    def of(cls, plan: Plan, system: str, population: Population, table: Table) -> "SystemLabels | None":
        threshold = plan.threshold_of(system)
        if threshold is None or (spec := threshold.by_group) is None:
            return None
        if column := side_column(table, spec.side, spec.column) or table.find(spec.column):
            return cls(spec, column, None)
        if found := same_names(spec.column, population.columns.columns):
            return cls(spec, None, population.columns[found[0]])
        raise InputError(
            f"{table.name}: neither it nor the subject table has the column {spec.column!r}. "
            f"{suggestion(spec.column, [*table.columns, *population.columns.columns])} "
            "Name the system's label in threshold.by_group.column."
        )

    @property
    def by_reference(self) -> bool:
        return self.spec.side == "reference"

    def of_side(self, searches: Batch, subjects: Ints, references: Batch, people: Ints) -> Ints:
        """In the form of `Searches.labels`."""
        if not self.by_reference:
            return self.read(searches, subjects, np.ones(len(searches), bool))
        labels = self.read(references, people, np.ones(len(references), bool))
        return label_of_each_person(people, labels, self.spec, references.key)

    def read(self, batch: Batch, subjects: Ints, needed: Bools) -> Ints:
        """Positions among `by_group.values`, and -1 where none is needed. Subjects may be unknown."""
        if self.column is not None:
            text = batch.text(self.column)
        else:
            assert self.by_subject is not None
            unknown = pl.Series((subjects < 0) | (subjects >= len(self.by_subject)))
            text = self.by_subject.gather(pl.Series(subjects).set(unknown, None))
        labels = label_positions(text, list(self.spec.values))
        if len(lacking := np.flatnonzero(needed & (labels < 0))):
            row = int(lacking[0])
            cause = "is blank" if text[row] is None else f"is {text[row]!r}, which has no threshold"
            raise batch.error(
                row,
                f"the system's label ({self.spec.column}) for this {self.spec.side} {cause}. Give each one a "
                f"label that threshold.by_group.values lists: {', '.join(map(repr, self.spec.values))}.",
            )
        return np.where(needed, labels, -1)


def side_of(plan: Plan, system: str) -> str | None:
    """Whose label picks the threshold, where it varies by group."""
    threshold = plan.threshold_of(system)
    return threshold.by_group.side if threshold and threshold.by_group else None


def label_of_each_person(people: Ints, labels: Ints, spec: GroupThresholds, name: str) -> Ints:
    """From each reference's label. -1 for people who are not enrolled."""
    by_person = np.full(int(people.max()) + 1, -1)
    by_person[people] = labels
    if conflicts := len(np.unique(people[by_person[people] != labels])):
        raise InputError(
            f"{name}: the references of {conflicts:,} enrolled people disagree on {spec.column!r}. A person "
            "is ranked by their best reference and needs one threshold, so give all their references one "
            "label."
        )
    return by_person


def condition_columns(table: Table) -> dict[str, str]:
    """The conditions of capture that a table has, and their columns."""
    return {name: column for name in CONDITIONS if (column := table.find(name))}


def conditions(plan: Plan, inputs: Inputs, rows: Batch, columns: Mapping[str, str]) -> dict[str, pl.Series]:
    """As text, with dates as ISO days."""
    found = {name: rows.text(column) for name, column in columns.items() if name != "date"}
    if "date" in columns:
        try:
            days = rows.dates(columns["date"], plan.subjects.date_order if plan.subjects else None)
            found["date"] = days.dt.strftime("%Y-%m-%d")
        except InputError:
            # No rate depends on this column, and the plan did not ask for it.
            inputs.notes.append(
                f"The dates of {rows.key} are unreadable or ambiguous, so their balance across groups was "
                "not checked. Write them as 2024-12-31."
            )
    return found


def sample_facts(subjects: Ints, values: pl.DataFrame) -> pl.DataFrame:
    """Columns of text, a row to a sample, in the form of `Trials.facts`."""
    long = values.with_columns(subject=pl.Series(subjects, dtype=pl.Int64)).unpivot(
        index="subject", variable_name="fact"
    )
    return long.drop_nulls().unique()
