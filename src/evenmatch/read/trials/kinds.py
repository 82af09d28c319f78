"""Whose each row of a table of comparisons is, and which kind of trial."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from evenmatch._arrays import Bools, Ints
from evenmatch.plan.files import Comparisons
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import shown
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.finder import SubjectFinder
from evenmatch.read.people.ids import IdIndex
from evenmatch.read.people.population import Population
from evenmatch.read.trials.columns import SIDES, Side
from evenmatch.read.trials.conditions import Rows
from evenmatch.read.trials.instances import OTHER_INSTANCE, Instances
from evenmatch.read.trials.labels import UNLABELLED
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED
from evenmatch.read.trials.sides import OTHER_SIDE, Sides, combination, demographics
from evenmatch.read.trials.unnamed import names_by_side


@dataclass(frozen=True)
class Classified(Rows):
    """Rows with their people and their kind."""

    kind: Ints

    def without(self, reasons: Mapping[str, Ints]) -> "Classified":
        """Less some rows, each of which is counted under the first reason that lists it."""
        if not any(map(len, reasons.values())):
            return self
        batch, keep = self.batch, np.ones(len(self.batch), np.bool_)
        for reason, rows in reasons.items():
            before = keep.copy()
            keep[rows] = False
            batch = batch.where(keep[before], reason)
        return Classified(batch, self.probe[keep], self.reference[keep], self.kind[keep])


class Classifier:
    """Says whose each row is and of which kind, and sets aside those that are of none."""

    def __init__(self, plan: Plan, inputs: Inputs, population: Population, sides: Sides, spec: Comparisons) -> None:
        self._sides, self._spec, self._ids = sides, spec, population.ids
        self._finders = {
            side: (column, SubjectFinder(own, inputs, population, spec.unknown_subjects, f"{side}_subject"))
            for side, (column, own) in names_by_side(plan, inputs, sides).items()
        }
        self._described = [] if sides.named else [demographics(plan, sides, side) for side in SIDES]
        self._combinations = IdIndex(population.ids)
        stated = spec.probe_instance, spec.reference_instance
        self.instances = Instances.find(plan, inputs, sides.table, sides.samples, stated)
        self.columns = [*sides.columns, *(column for own in self._described for column in own.values())]
        self.columns += self.instances.columns if self.instances else []

    def classify(self, batch: Batch) -> Classified:
        sides = self._sides
        labels = sides.labels.of(batch)
        if len(sides.named) < len(SIDES):
            assert labels is not None
            if len(blank := np.flatnonzero(labels == UNLABELLED)):
                raise batch.error(blank[0], "nothing says whether this trial is mated. Fill in its label.")
        attacks = np.flatnonzero(labels == ATTACK) if labels is not None else np.empty(0, np.intp)
        probe, reference = self._people(batch, labels, attacks)
        kind = (probe == reference).view(np.uint8) if sides.named or labels is None else labels.astype(np.uint8)
        kind[attacks] = ATTACK
        rows = Classified(batch, probe, reference, kind)
        aside: dict[str, Ints] = {}
        if self._spec.unknown_subjects == "exclude":
            aside["unknown_subject"] = np.flatnonzero((probe | reference) < 0)
        aside |= self._neither_kind(rows, labels)
        if labels is not None and sides.named:
            wrong = labels == 1 - kind.view(np.int8)
            wrong[np.concatenate([attacks, *aside.values()])] = False
            self._refuse_contradiction(rows, wrong)
        return rows.without(aside)

    def _people(self, batch: Batch, labels: Ints | None, attacks: Ints) -> tuple[Ints, Ints]:
        """An attack's two sides are the person attacked. Its sample need not be anybody's."""
        sides = self._sides
        if not sides.named:
            probe, reference = (self._combinations.exact(combination(batch, own)) for own in self._described)
            probe[attacks] = reference[attacks]
            return probe, reference
        claimed: Side = OTHER_SIDE[sides.unnamed] if sides.unnamed else "reference"
        column, finder = self._finders[claimed]
        known = other = finder.numbers(batch, column)
        column, finder = self._finders[OTHER_SIDE[claimed]]
        if sides.unnamed or (len(attacks) and not sides.one_person):
            rows = np.flatnonzero(labels == NON_MATED if sides.unnamed else labels != ATTACK)
            other = known.copy()
            other[rows] = finder.numbers(batch.take(rows), column)
        elif not sides.one_person:
            other = finder.numbers(batch, column)
        return (other, known) if claimed == "reference" else (known, other)

    def _neither_kind(self, rows: Classified, labels: Ints | None) -> dict[str, Ints]:
        """The rows of one person that compare a sample with itself, or one eye or finger with another."""
        named = self._sides.named
        by_sample = sum(naming.by_sample for naming in named.values()) == len(SIDES) and not self._sides.one_person
        by_label = self._spec.instance_by_label and labels is not None and bool(named)
        if not (by_sample or self.instances or by_label):
            return {}
        same = np.flatnonzero(rows.kind == MATED)
        same = same[rows.probe[same] >= 0]
        batch, found = rows.batch.take(same), {}
        if by_sample:
            probes, references = (batch.text(named[side].column) for side in SIDES)
            found["self_comparison"] = same[(probes == references).to_numpy()]
        differ = self.instances.differ(batch) if self.instances else np.zeros(len(same), np.bool_)
        if by_label and labels is not None:
            differ = differ | (labels[same] == NON_MATED)
        return found | {OTHER_INSTANCE: same[differ]}

    def _refuse_contradiction(self, rows: Classified, wrong: Bools) -> None:
        if not wrong.any():
            return
        row, key = int(wrong.argmax()), rows.batch.key
        one, other = (shown(self._ids[int(side[row])]) for side in (rows.probe, rows.reference))
        says = f"column {self._sides.labels.mated!r} says"
        if rows.kind[row] == NON_MATED:
            problem = f"{says} mated, but the subjects are {one} and {other}. Correct the row, or check the ids and"
            raise rows.batch.error(row, f"{problem} {key}.mated.")
        remedy = f"If such rows compare a person's different eyes or fingers, set {key}.instance_by_label = true."
        if self._sides.one_person:
            remedy = (
                f'If such rows are impostors who claim that id, set reference_subject = "{self._spec.subject}" and '
                'probe_subject = "" in place of `subject`.'
            )
        raise rows.batch.error(
            row,
            f"{says} non-mated, but both sides are subject {one}. Correct the row, or check the ids and {key}.mated. "
            + remedy,
        )
