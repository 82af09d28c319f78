"""Whose each row of a trial table is, and its *kind*: mated, non-mated or a presentation attack.

Rows of no kind, such as a sample compared with itself, are set aside.

- The *plan* is the user's file of settings, and `spec` is its section for this table.
- A *side* is the probe or the reference of a comparison. A `SidedTable` is an input table together with its `namings`,
  which say in which column and how each side identifies its people. A side without a naming *names nobody*.
- A *subject number* is a person's position in `Population.ids`, the sorted ids of everyone in the study.
- A row's `labels` are what the table itself says of its kind, as in a column `mated`.
- To *set aside* a row is to leave it out, and count it in the report under a reason such as "unknown_subject".
- An *instance* is one of a person's eyes or fingers.

Every row of the largest inputs passes through here, so work is done on whole arrays, and is skipped where it can be.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from evenmatch._arrays import Bools, Ints
from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import as_text, quote_cell
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.columns import SIDES, Side
from evenmatch.read.people.corrected_table import changed_rows
from evenmatch.read.people.finder import SubjectFinder
from evenmatch.read.people.ids import IdIndex
from evenmatch.read.people.population import Population
from evenmatch.read.trials.conditions import IdentifiedRows
from evenmatch.read.trials.instances import OTHER_INSTANCE, PairInstances
from evenmatch.read.trials.labels import UNLABELLED, check_all_are_attacks
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED
from evenmatch.read.trials.sides import TrialTable, demographic_columns, group_combination_ids
from evenmatch.read.trials.unnamed import id_readers_by_side


@dataclass(frozen=True)
class ClassifiedRows(IdentifiedRows):
    """A `batch` of comparisons, with the subject numbers of each row's `probe` and `reference`, and its `kind`."""

    kind: Ints
    of_no_kind: Mapping[str, Batch] = field(default_factory=dict)
    """The rows that were set aside though they have one person on both sides, by the reason."""

    def without(self, rows_by_reason: Mapping[str, Ints]) -> "ClassifiedRows":
        """Return the rows that remain when some are set aside.

        `rows_by_reason` has the positions to set aside for each reason. A row is counted under the first reason that
        lists it.
        """
        if not any(len(rows) for rows in rows_by_reason.values()):
            return self
        batch = self.batch
        keep = np.ones(len(batch), np.bool_)
        for reason, rows in rows_by_reason.items():
            still_in_batch = keep.copy()
            keep[rows] = False
            batch = batch.where(keep[still_in_batch], reason)
        return ClassifiedRows(batch, self.probe[keep], self.reference[keep], self.kind[keep], self.of_no_kind)


def _sample_ids_to_compare(trial_table: TrialTable) -> list[str]:
    """Return the two columns in which equal ids mean a sample against itself, or nothing if there are none.

    By default they are the sample ids that name the people. Ids beside columns of subjects may be mere numbers of
    attempts, so they are compared only if the plan says so.
    """
    sided, spec = trial_table.sided, trial_table.spec
    if spec.self_comparisons == "none":
        return []
    namings = [sided.namings[side] for side in SIDES if side in sided.namings and sided.namings[side].by_sample]
    if len(namings) == len(SIDES) and not sided.one_person_per_row:
        return [naming.column for naming in namings]
    if spec.self_comparisons == "same_id":
        return [sided.sample_columns.get(side) or sided.table.column(getattr(spec, side), side) for side in SIDES]
    return []


class TrialClassifier:
    """Says whose each row of a table of comparisons is, and whether it is mated, non-mated or an attack."""

    def __init__(self, plan: Plan, inputs: Inputs, population: Population, trial_table: TrialTable) -> None:
        sided, spec = trial_table.sided, trial_table.spec
        self._table_name = trial_table.name
        self._sided = sided
        self._spec = spec
        self._index = IdIndex(population.ids)
        id_readers = id_readers_by_side(plan, inputs, sided)
        self._finders = {
            side: SubjectFinder(
                id_reader, inputs, population, spec.unknown_subjects, subject_column_key=f"{side}_subject"
            )
            for side, id_reader in id_readers.items()
        }
        self.matched_columns = sorted({reader.column for reader in id_readers.values() if reader.pattern is not None})
        """The columns of sample ids out of which a pattern takes the people."""
        # If neither side names anybody, a side's combination of groups, such as (F, north), serves as its subject id.
        self._group_columns: dict[Side, dict[str, str]] = {}
        if not sided.namings:
            self._group_columns = {side: demographic_columns(plan, sided, side) for side in SIDES}
        # This reads which eye or finger each side is of, if anything says so. An attack has none of its own.
        self.instances = None
        if not sided.only_attacks:
            self.instances = PairInstances.of_trials(plan, inputs, sided.table, sided.sample_columns, spec)

        self._compared_ids = _sample_ids_to_compare(trial_table)

        self.columns = [*sided.identifying_columns, *self._compared_ids]
        """The columns that `classify` reads."""
        for columns in self._group_columns.values():
            self.columns += columns.values()
        if self.instances:
            self.columns += self.instances.columns
        # In a table of attacks, these columns must not say that a row is something else.
        self._attack_type_columns = sided.species.name_columns if sided.only_attacks and sided.species else ()
        self.columns += self._attack_type_columns

    def classify(self, batch: Batch) -> ClassifiedRows:
        """Return the rows with their people and kinds. Rows of no kind, or of excluded people, are set aside.

        A trial is mated if its two subject numbers are equal, and a label that says otherwise is an error. If neither
        side names anybody, the labels alone give the kinds. Attacks are always known from the labels.
        """
        namings = self._sided.namings
        labels = self._sided.labels.kinds(batch)
        if self._attack_type_columns:
            check_all_are_attacks(batch, self._attack_type_columns, blank_is_attack=self._table_name == "attacks")
        if len(namings) < len(SIDES):
            assert labels is not None
            unlabelled = np.flatnonzero(labels == UNLABELLED)
            if len(unlabelled):
                raise batch.error(unlabelled[0], "nothing says whether this trial is mated. Fill in its label.")
        attacks = np.empty(0, np.intp) if labels is None else np.flatnonzero(labels == ATTACK)
        probe, reference = self._people(batch, labels, attacks)
        # NON_MATED is 0 and MATED is 1, so the bytes of the comparison serve as kinds without a copy.
        kind = (probe == reference).view(np.uint8) if namings or labels is None else labels.astype(np.uint8)
        kind[attacks] = ATTACK
        rows = ClassifiedRows(batch, probe, reference, kind)

        rows_to_set_aside: dict[str, Ints] = {}
        if self._spec.unknown_subjects == "exclude":
            # The bitwise or is negative if either number is.
            rows_to_set_aside["unknown_subject"] = np.flatnonzero((probe | reference) < 0)
        of_no_kind = self._rows_of_no_kind(rows, labels)
        rows_to_set_aside |= of_no_kind
        if self._sided.labels.default_kind == NON_MATED:
            self._check_none_is_mated(rows, rows_to_set_aside)
        if labels is not None and namings:
            opposite_kind = 1 - kind.view(np.int8)
            contradicted = labels == opposite_kind
            contradicted[np.concatenate([attacks, *rows_to_set_aside.values()])] = False
            if contradicted.any() and self._sided.labels.default_kind == NON_MATED:
                contradicted &= ~changed_rows(batch)
            if contradicted.any():
                raise self._contradiction_error(rows, int(contradicted.argmax()))
        batches = {reason: batch.take(positions) for reason, positions in of_no_kind.items() if len(positions)}
        rows = replace(rows, of_no_kind=batches)
        return rows.without(rows_to_set_aside)

    def _people(self, batch: Batch, labels: Ints | None, attacks: Ints) -> tuple[Ints, Ints]:
        """Return the subject numbers of the probes and of the references, with -1 for an unknown, excluded subject.

        `labels` has each row's labelled kind, if any, and `attacks` has the positions of the attacks. Both sides of an
        attack are the person attacked, so the attack's own sample need not belong to anyone. A side that names nobody
        has the other side's person, except in non-mated trials. If neither side names anybody, each combination of
        groups is numbered as if it were a person.
        """
        sided = self._sided
        if not sided.namings:
            probe = self._index.exact_positions(group_combination_ids(batch, self._group_columns["probe"]))
            reference = self._index.exact_positions(group_combination_ids(batch, self._group_columns["reference"]))
            probe[attacks] = reference[attacks]
            return probe, reference
        if sided.unnamed_side == "reference":
            probe = self._finders["probe"].numbers(batch)
            return probe, self._same_person_except(probe, "reference", batch, labels == NON_MATED)

        reference = self._finders["reference"].numbers(batch)
        if sided.unnamed_side == "probe":
            probe = self._same_person_except(reference, "probe", batch, labels == NON_MATED)
        elif sided.one_person_per_row:
            probe = reference
        elif len(attacks):
            probe = self._same_person_except(reference, "probe", batch, labels != ATTACK)
        else:
            probe = self._finders["probe"].numbers(batch)
        return probe, reference

    def _same_person_except(self, other_side: Ints, side: Side, batch: Batch, to_look_up: Bools | bool) -> Ints:
        """Return the subject numbers of `side`: a copy of `other_side`, with the rows in `to_look_up` looked up."""
        rows = np.flatnonzero(to_look_up)
        people = other_side.copy()
        people[rows] = self._finders[side].numbers(batch.take(rows))
        return people

    def _rows_of_no_kind(self, rows: ClassifiedRows, labels: Ints | None) -> dict[str, Ints]:
        """Return, by reason, the positions of the rows that have one person on both sides and yet are not mated.

        Such a row compares a sample with itself, or one eye or finger with another. If the plan sets
        `instance_by_label`, a row of one person that is labelled non-mated is taken for the latter.
        """
        namings = self._sided.namings
        instance_by_label = self._spec.instance_by_label and labels is not None and bool(namings)
        if not (self._compared_ids or self.instances or instance_by_label):
            return {}

        same_person = np.flatnonzero(rows.kind == MATED)
        same_person = same_person[rows.probe[same_person] >= 0]
        rows_by_reason = {}
        if self._compared_ids:
            probe_ids, reference_ids = (
                as_text(rows.batch.untidied_text(name, same_person)) for name in self._compared_ids
            )
            rows_by_reason["self_comparison"] = same_person[(probe_ids == reference_ids).fill_null(False).to_numpy()]
        other_instance = np.zeros(len(same_person), np.bool_)
        if self.instances:
            other_instance = self.instances.differ(rows.batch.take(same_person))
        if instance_by_label and labels is not None:
            other_instance = other_instance | (labels[same_person] == NON_MATED)
        rows_by_reason[OTHER_INSTANCE] = same_person[other_instance]
        return rows_by_reason

    def _check_none_is_mated(self, rows: ClassifiedRows, rows_to_set_aside: Mapping[str, Ints]) -> None:
        """Refuse a mated row in a table of impostors, unless it is to be set aside or a correction made it so."""
        mated = (rows.kind == MATED) & ~changed_rows(rows.batch)
        for positions in rows_to_set_aside.values():
            mated[positions] = False
        if not mated.any():
            return
        row = int(mated.argmax())
        evidence = "this trial is labelled mated"
        if self._sided.namings:
            evidence = f"both sides are subject {quote_cell(self._index.ids[int(rows.probe[row])])}"
        raise rows.batch.error(
            row,
            f"{evidence}, and {rows.batch.key} holds only non-mated trials.",
            "Correct or remove the row, or give the table as `comparisons`.",
        )

    def _contradiction_error(self, rows: ClassifiedRows, row: int) -> InputError:
        """Return the error for a row whose label says mated and whose ids do not, or the other way round."""
        key, column = rows.batch.key, self._sided.labels.mated_column
        probe_id = quote_cell(self._index.ids[int(rows.probe[row])])
        reference_id = quote_cell(self._index.ids[int(rows.reference[row])])
        remedy = f"Correct the row, or check the ids and {key}.mated."
        if rows.kind[row] == NON_MATED:
            return rows.batch.error(
                row, f"column {column!r} says mated, but the subjects are {probe_id} and {reference_id}. {remedy}"
            )
        if self._sided.one_person_per_row:
            advice = (
                f'If such rows are impostors who claim that id, set reference_subject = "{self._spec.subject}" and '
                'probe_subject = "" in place of `subject`.'
            )
        else:
            advice = f"If such rows compare a person's different eyes or fingers, set {key}.instance_by_label = true."
        return rows.batch.error(
            row, f"column {column!r} says non-mated, but both sides are subject {probe_id}. {remedy} {advice}"
        )
