"""A table of 1:1 trials as clean batches."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.errors import InputError
from evenmatch.plan.files import DateOrder
from evenmatch.plan.model import Plan
from evenmatch.read.batch import FLAGS, Batch
from evenmatch.read.cells import shown
from evenmatch.read.finder import SubjectFinder
from evenmatch.read.ids import IdIndex
from evenmatch.read.inputs import Inputs
from evenmatch.read.population import Population
from evenmatch.read.searches_labels import SystemLabels, condition_columns, sample_facts
from evenmatch.read.trial_columns import SIDES, TrialColumns, stand_ins
from evenmatch.read.trials import Source, Trials


def read_comparisons(plan: Plan, system: str, inputs: Inputs, population: Population) -> Source[Trials]:
    columns = TrialColumns.of(plan, system, inputs)
    table = columns.table
    return Source(_Reader(plan, system, inputs, population, columns), table.parts, table.name, table.rows or None)


class _Reader:
    def __init__(self, plan: Plan, system: str, inputs: Inputs, population: Population, columns: TrialColumns) -> None:
        self._columns, spec, table = columns, columns.spec, columns.table
        self._finder = SubjectFinder(
            plan, inputs, population, table.key, spec.unknown_subjects, spec.subject_pattern, columns.by_sample
        )
        self._stand_ins = [] if columns.people else columns.demographics(plan)
        self._index = None if columns.people else IdIndex(population.ids)
        self._labels = SystemLabels.of(plan, system, population, table)
        self._conditions = condition_columns(table) if columns.people else {}
        self._date_order = plan.subjects.date_order if plan.subjects else None
        text = [
            *columns.people, *columns.samples.values(), *self._conditions.values(), columns.mated,
            *(column for side in self._stand_ins for column in side.values()),
            self._labels and self._labels.column, columns.result if spec.decision else None,
        ]  # fmt: skip
        self._text = list(dict.fromkeys(filter(None, text)))

    def read(self, part: object) -> Iterator[Trials]:
        numbers = [] if self._columns.spec.decision else [self._columns.result]
        for batch in self._columns.table.read(part, self._text, numbers):
            yield self._trials(batch)

    def _trials(self, batch: Batch) -> Trials:
        columns = self._columns
        if columns.by_sample:
            probes, references = map(batch.required, columns.people)
            batch = batch.where((probes != references).to_numpy(), "self_comparison")
        if self._index is not None:
            probe, reference = (self._index.exact(stand_ins(batch, side)) for side in self._stand_ins)
        else:
            probe, reference = (self._finder.numbers(batch, column) for column in columns.people)
        if columns.spec.unknown_subjects == "exclude" and not (known := (probe >= 0) & (reference >= 0)).all():
            batch, probe, reference = batch.where(known, "unknown_subject"), probe[known], reference[known]
        label = None
        if self._labels is not None:
            label = self._labels.read(
                batch, reference if self._labels.by_reference else probe, np.ones(len(batch), bool)
            )
        mated = self._mated(batch, probe, reference)
        return Trials(
            probe, reference, self._scores(batch), mated, label, batch.set_aside, self._facts(batch, probe, reference)
        )

    def _scores(self, batch: Batch) -> Floats:
        spec, column = self._columns.spec, self._columns.result
        if spec.decision:
            failures = {
                (value if isinstance(value, str) else f"{value:g}").strip().lower(): -1 for value in spec.failure_values
            }
            expected = (
                f"1 or 0, true or false, match or non-match, accept or reject, or listed in {batch.key}.failure_values"
            )
            decided = batch.choice(column, FLAGS | {"nan": -1} | failures, expected)
            return np.where(decided < 0, np.nan, decided)
        score = batch.numbers(column, spec.failure_values, key=f"{batch.key}.failure_values")
        if (infinite := np.isinf(score)).any():
            score = np.where(infinite, np.nan, score)
        return -score if spec.direction == "distance" else score

    def _mated(self, batch: Batch, probe: Ints, reference: Ints) -> Bools:
        same: Bools = probe == reference
        if (column := self._columns.mated) is None:
            return same
        labels = batch.flags(column)
        if not self._columns.people:
            if len(blank := np.flatnonzero(labels < 0)):
                raise batch.error(
                    blank[0], f"column {column!r} is blank, and no ids say whether the trial is mated. Fill it in."
                )
            return np.asarray(labels == 1)
        if len(wrong := np.flatnonzero((labels >= 0) & (labels != same))):
            row = int(wrong[0])
            ids = " and ".join(shown(batch.frame[side][row]) for side in self._columns.people)
            raise batch.error(
                row,
                f"column {column!r} calls this trial {'non-mated' if same[row] else 'mated'}, but {ids} are "
                f"{'one person' if same[row] else 'different people'}. Correct the label or the ids ({batch.key}.mated).",
            )
        return same

    def _facts(self, batch: Batch, probe: Ints, reference: Ints) -> pl.DataFrame | None:
        wanted = [
            (f"{side}_sample", self._columns.samples[side], subjects)
            for side, subjects in zip(SIDES, (probe, reference), strict=True)
            if side in self._columns.samples
        ]
        wanted += [(name, column, probe) for name, column in self._conditions.items()]
        facts = []
        for name, column, subjects in wanted if len(batch) else ():
            keys = batch.frame[column].hash().to_numpy() + subjects.astype(np.uint64)
            rows = pl.Series(keys).arg_unique().to_numpy()
            distinct = batch.take(rows)
            values = _days(distinct, column, self._date_order) if name == "date" else distinct.text(column)
            facts.append(sample_facts(subjects[rows], values.to_frame(name)))
        return pl.concat(facts) if facts else None


def _days(batch: Batch, column: str, order: DateOrder | None) -> pl.Series:
    """ISO days. No rate rests on them, so a batch whose dates cannot be read gives none."""
    try:
        return batch.dates(column, order).dt.strftime("%Y-%m-%d")
    except InputError:
        return pl.repeat(None, len(batch), dtype=pl.String, eager=True)
