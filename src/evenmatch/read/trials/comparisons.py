"""A table of 1:1 scores or decisions, as batches of trials."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import FLAGS, Batch
from evenmatch.read.formats.cells import shown
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.finder import SubjectFinder
from evenmatch.read.people.ids import IdIndex
from evenmatch.read.people.population import Population
from evenmatch.read.people.system_labels import SystemLabels
from evenmatch.read.trials.facts import find_facts
from evenmatch.read.trials.model import Source, Trials
from evenmatch.read.trials.sides import SIDES, combination, demographics, open_comparisons

# A decision of -1 may be a failure, so the plan must say.
_DECISIONS = {word: value for word, value in FLAGS.items() if not word.startswith("-")} | {"nan": -1}


def read_comparisons(plan: Plan, system: str, inputs: Inputs, population: Population) -> Source[Trials]:
    reader = _Reader(plan, system, inputs, population)
    return Source(reader, reader.table.parts, reader.table.name, reader.table.rows)


def without_facts(source: Source[Any]) -> Source[Any]:
    """The same trials, for a pass that has no use for `Trials.facts`. Any other source is returned as it is."""
    if not isinstance(source.reader, _Reader) or source.reader.facts is None:
        return source
    reader = copy(source.reader)
    reader.facts = None
    return replace(source, reader=reader)


class _Reader:
    def __init__(self, plan: Plan, system: str, inputs: Inputs, population: Population) -> None:
        self._sides = sides = open_comparisons(plan, system, inputs)
        self.table, self._spec, self._ids = sides.table, sides.spec, population.ids
        table, spec = sides.table, sides.spec
        self._result = table.column(spec.decision or spec.score, "decision" if spec.decision else "score")
        self._finder = SubjectFinder(
            plan, inputs, population, table.key, spec.unknown_subjects, spec.subject_pattern, sides.by_sample
        )
        self._described = [] if sides.ids else [demographics(plan, sides, side) for side in SIDES]
        self._combinations = IdIndex(population.ids)
        self._labels = SystemLabels.find(plan, system, population, table)
        self.facts = find_facts(plan, inputs, sides)

    def read(self, part: object, /) -> Iterator[Trials]:
        sides, result = self._sides, [self._result]
        text = [
            *(sides.ids or ()),
            *(column for own in self._described for column in own.values()),
            *filter(None, [sides.mated, self._labels.column if self._labels else None]),
            *(self.facts.columns.values() if self.facts else ()),
        ]
        words = self._spec.decision or any(isinstance(value, str) for value in self._spec.failure_values)
        for batch in self.table.read(part, text + result if words else text, () if words else result):
            yield self._trials(batch)

    def _trials(self, batch: Batch) -> Trials:
        if self._sides.ids is None:
            probe, reference = (self._combinations.exact(combination(batch, own)) for own in self._described)
            mated = self._unchecked_labels(batch)
        else:
            batch, probe, reference = self._named(batch, self._sides.ids)
            mated = probe == reference
            self._check_labels(batch, mated, probe, reference)
        labels, facts = self._labels, self.facts
        return Trials(
            probe,
            reference,
            self._decisions(batch) if self._spec.decision else self._scores(batch),
            mated.view(np.uint8),
            None if labels is None else labels.of(batch, reference if labels.by_reference else probe),
            batch.set_aside,
            None if facts is None else facts.of(batch, probe, reference),
        )

    def _named(self, batch: Batch, columns: tuple[str, str]) -> tuple[Batch, Ints, Ints]:
        probe, reference = (self._finder.numbers(batch, column) for column in columns)
        if self._spec.unknown_subjects == "exclude" and not (known := (probe | reference) >= 0).all():
            batch, probe, reference = batch.where(known, "unknown_subject"), probe[known], reference[known]
        if self._sides.by_sample:
            rows = np.flatnonzero(probe == reference)
            mated = batch.take(rows)
            if len(rows := rows[(mated.text(columns[0]) == mated.text(columns[1])).to_numpy()]):
                keep = np.ones(len(batch), np.bool_)
                keep[rows] = False
                batch, probe, reference = batch.where(keep, "self_comparison"), probe[keep], reference[keep]
        return batch, probe, reference

    def _unchecked_labels(self, batch: Batch) -> Bools:
        assert self._sides.mated is not None
        labels = batch.flags(self._sides.mated)
        if len(rows := np.flatnonzero(labels < 0)):
            raise batch.error(rows[0], "nothing says whether this trial is mated. Fill in its label.")
        mated: Bools = labels == 1
        return mated

    def _check_labels(self, batch: Batch, mated: Bools, probe: Ints, reference: Ints) -> None:
        if self._sides.mated is None:
            return
        if len(rows := np.flatnonzero(batch.flags(self._sides.mated) == ~mated)):
            row = rows[0]
            one, other = (shown(self._ids[int(side[row])]) for side in (probe, reference))
            says = f"non-mated, but both sides are subject {one}"
            if not mated[row]:
                says = f"mated, but the subjects are {one} and {other}"
            raise batch.error(
                row,
                f"column {self._sides.mated!r} says {says}. Correct the row, or check the ids and {batch.key}.mated.",
            )

    def _scores(self, batch: Batch) -> Floats:
        scores = batch.numbers(self._result, self._spec.failure_values, key=f"{batch.key}.failure_values")
        if (infinite := np.isinf(scores)).any():
            scores = np.where(infinite, np.nan, scores)
        return -scores if self._spec.direction == "distance" else scores

    def _decisions(self, batch: Batch) -> Floats:
        failures = {
            value.strip().lower() if isinstance(value, str) else spelling: -1
            for value in self._spec.failure_values
            for spelling in (str(value), str(value).removesuffix(".0"))
        }
        expected = (
            f"1 or 0, true or false, match or non-match, accept or reject, or listed in {batch.key}.failure_values"
        )
        decisions = batch.choice(self._result, _DECISIONS | failures, expected)
        return np.where(decisions < 0, np.nan, decisions)
