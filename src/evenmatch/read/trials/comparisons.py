"""Reading a table of 1:1 scores or decisions as batches of trials.

For each batch of rows, `_TrialClassifier` finds the people of each row and its *kind*: mated, non-mated or a
presentation attack. It sets aside the rows that are of no kind, such as a sample compared with itself.
`_ComparisonReader` then adds the scores and the conditions.

- The *plan* is the user's file of settings, and `spec` is its section for this table.
- A *side* is the probe or the reference of a comparison. A `SidedTable` is an input table together with its `namings`,
  which say in which column and how each side identifies its people. A side without a naming *names nobody*.
- A *subject number* is a person's position in `Population.ids`, the sorted ids of everyone in the study.
- A row's `labels` are what the table itself says of its kind, as in a column `mated`. `SystemLabels` are something
  else: the groups by which a system chooses among several thresholds.
- To *set aside* a row is to leave it out, and count it in the report under a reason such as "unknown_subject".
- A *condition* is a circumstance of capture, such as the device. An *instance* is one of a person's eyes or fingers.

Every row of the largest inputs passes through here, so work is done on whole arrays, and is skipped where it can be.
"""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.errors import InputError
from evenmatch.plan.files import Comparisons
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import YES_NO_WORDS, Batch
from evenmatch.read.formats.cells import quote_cell
from evenmatch.read.inputs import Inputs
from evenmatch.read.limits import MAX_FACT_ROWS
from evenmatch.read.people.columns import SIDES, Side
from evenmatch.read.people.finder import SubjectFinder
from evenmatch.read.people.ids import IdIndex
from evenmatch.read.people.population import Population
from evenmatch.read.trials.conditions import ConditionReader, IdentifiedRows
from evenmatch.read.trials.facts import sample_facts_of_trials
from evenmatch.read.trials.instances import OTHER_INSTANCE, PairInstances
from evenmatch.read.trials.labels import UNLABELLED
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED, Source, Trials
from evenmatch.read.trials.scores import Float32Ties, ScoreColumn
from evenmatch.read.trials.sides import SidedTable, demographic_columns, group_combination_ids, open_comparisons
from evenmatch.read.trials.spot_check import SpotSampler
from evenmatch.read.trials.system_labels import SystemLabels
from evenmatch.read.trials.unnamed import id_readers_by_side

_MATCH = 1
_NON_MATCH = 0
_NO_DECISION = -1
# The words "-1" and "fail" are left out. Either may mean a failure to compare, so the plan must say.
_DECISION_OF_WORD = {
    **{word: value for word, value in YES_NO_WORDS.items() if not word.startswith("-")},
    "nan": _NO_DECISION,
    **dict.fromkeys(("granted", "allow", "allowed", "pass", "passed", "success"), _MATCH),
    **dict.fromkeys(("denied", "deny"), _NON_MATCH),
}


def read_comparisons(plan: Plan, system: str, inputs: Inputs, population: Population) -> Source[Trials]:
    """Return a system's table of comparisons as a source of trials."""
    reader = _ComparisonReader(plan, system, inputs, population)
    return Source(
        reader=reader,
        parts=reader.table.parts,
        name=reader.table.name,
        rows=reader.table.rows,
        baseline=reader.conditions.baseline,  # If rates are monitored over time: the first periods.
        conditions=reader.conditions.level_order,
        subject_conditions=reader.conditions.subject_conditions,
    )


def without_facts(source: Source[Any]) -> Source[Any]:
    """Return a quicker source of the same trials, whose batches lack three fields of `Trials`.

    Those are `facts` (each person's sample ids), `spot_check` (rows to check for repeats) and `scores_and_decisions`
    (scores beside decisions), which only one pass over the input needs. A source that is not a table of comparisons is
    returned as it is.
    """
    if not isinstance(source.reader, _ComparisonReader):
        return source
    reader = copy(source.reader)
    reader.with_facts = False
    return replace(source, reader=reader)


@dataclass(frozen=True)
class _ClassifiedRows(IdentifiedRows):
    """A `batch` of comparisons, with the subject numbers of each row's `probe` and `reference`, and its `kind`."""

    kind: Ints

    def without(self, rows_by_reason: Mapping[str, Ints]) -> "_ClassifiedRows":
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
        return _ClassifiedRows(batch, self.probe[keep], self.reference[keep], self.kind[keep])


class _TrialClassifier:
    """Says whose each row of a table of comparisons is, and whether it is mated, non-mated or an attack."""

    def __init__(
        self, plan: Plan, inputs: Inputs, population: Population, sided: SidedTable, spec: Comparisons
    ) -> None:
        self._sided = sided
        self._spec = spec
        self._index = IdIndex(population.ids)
        self._finders = {
            side: SubjectFinder(
                id_reader, inputs, population, spec.unknown_subjects, subject_column_key=f"{side}_subject"
            )
            for side, id_reader in id_readers_by_side(plan, inputs, sided).items()
        }
        # If neither side names anybody, a side's combination of groups, such as (F, north), serves as its subject id.
        self._group_columns: dict[Side, dict[str, str]] = {}
        if not sided.namings:
            self._group_columns = {side: demographic_columns(plan, sided, side) for side in SIDES}
        self.instances = PairInstances.find(
            plan, inputs, sided.table, sided.sample_columns, spec.probe_instance, spec.reference_instance
        )
        """Reads which eye or finger each side is of. None if nothing says."""

        self.columns = sided.identifying_columns
        """The columns that `classify` reads."""
        for columns in self._group_columns.values():
            self.columns += columns.values()
        if self.instances:
            self.columns += self.instances.columns

    def classify(self, batch: Batch) -> _ClassifiedRows:
        """Return the rows with their people and kinds. Rows of no kind, or of excluded people, are set aside.

        A trial is mated if its two subject numbers are equal, and a label that says otherwise is an error. If neither
        side names anybody, the labels alone give the kinds. Attacks are always known from the labels.
        """
        namings = self._sided.namings
        labels = self._sided.labels.kinds(batch)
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
        rows = _ClassifiedRows(batch, probe, reference, kind)

        rows_to_set_aside: dict[str, Ints] = {}
        if self._spec.unknown_subjects == "exclude":
            # The bitwise or is negative if either number is.
            rows_to_set_aside["unknown_subject"] = np.flatnonzero((probe | reference) < 0)
        rows_to_set_aside |= self._rows_of_no_kind(rows, labels)
        if labels is not None and namings:
            opposite_kind = 1 - kind.view(np.int8)
            contradicted = labels == opposite_kind
            contradicted[np.concatenate([attacks, *rows_to_set_aside.values()])] = False
            if contradicted.any():
                raise self._contradiction_error(rows, int(contradicted.argmax()))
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

    def _rows_of_no_kind(self, rows: _ClassifiedRows, labels: Ints | None) -> dict[str, Ints]:
        """Return, by reason, the positions of the rows that have one person on both sides and yet are not mated.

        Such a row compares a sample with itself, or one eye or finger with another. If the plan sets
        `instance_by_label`, a row of one person that is labelled non-mated is taken for the latter.
        """
        namings = self._sided.namings
        both_have_sample_ids = len(namings) == len(SIDES) and all(naming.by_sample for naming in namings.values())
        compares_samples = both_have_sample_ids and not self._sided.one_person_per_row
        instance_by_label = self._spec.instance_by_label and labels is not None and bool(namings)
        if not (compares_samples or self.instances or instance_by_label):
            return {}

        same_person = np.flatnonzero(rows.kind == MATED)
        same_person = same_person[rows.probe[same_person] >= 0]
        batch = rows.batch.take(same_person)
        rows_by_reason = {}
        if compares_samples:
            same_sample = batch.text(namings["probe"].column) == batch.text(namings["reference"].column)
            rows_by_reason["self_comparison"] = same_person[same_sample.to_numpy()]
        other_instance = self.instances.differ(batch) if self.instances else np.zeros(len(same_person), np.bool_)
        if instance_by_label and labels is not None:
            other_instance = other_instance | (labels[same_person] == NON_MATED)
        rows_by_reason[OTHER_INSTANCE] = same_person[other_instance]
        return rows_by_reason

    def _contradiction_error(self, rows: _ClassifiedRows, row: int) -> InputError:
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


class _ComparisonReader:
    """Reads any part of a system's table of comparisons as trials.

    The trials' scores come from the column of decisions if the plan names one, and otherwise from that of scores. If
    the table has both, the other is read too, so that `decisions.py` can compare them.

    Setting `with_facts` to false skips that second column, the sample ids and the spot check (see `without_facts`).
    """

    def __init__(self, plan: Plan, system: str, inputs: Inputs, population: Population) -> None:
        spec = plan.systems[system].comparisons
        assert spec is not None
        sided = open_comparisons(plan, system, inputs)
        table = sided.table
        self.table = table
        self.with_facts = True
        self._spec = spec

        score_name = table.find_in_all(spec.score) if spec.decision else table.column(spec.score, "score")
        self._scores = None
        if score_name is not None:
            # This makes a float32 score of 0.7, which is really 0.699999988, match at the threshold 0.7.
            ties = Float32Ties.of_system(plan, system, spec.direction)
            self._scores = ScoreColumn(score_name, spec.direction, spec.failure_values, table.key, ties)
        self._decision_column = (
            table.column(spec.decision, "decision") if spec.decision else table.find_in_all("decision")
        )
        self._classifier = _TrialClassifier(plan, inputs, population, sided, spec)
        self._system_labels = SystemLabels.find(plan, system, population, table)
        unfitted = ConditionReader.find(plan, inputs, population, table, sided.sample_columns, probe_only=False)
        self.conditions = unfitted.fitted(lambda: self._classified_rows(unfitted.columns))

        sample_columns = sided.sample_columns if sided.namings else {}
        self._counts_samples = bool(sample_columns) and table.rows <= MAX_FACT_ROWS
        if sample_columns and not self._counts_samples:
            inputs.note(
                f"Distinct samples are not counted in a table of more than {MAX_FACT_ROWS:,} comparisons, since that "
                "would hold too much of it in memory. No rate depends on them."
            )
            # The spot check for repeated trials then uses only the sample ids that are read anyway, to identify people.
            read_anyway = sided.identifying_columns
            sample_columns = {side: column for side, column in sample_columns.items() if column in read_anyway}
        self._sample_columns = sample_columns

        self._spot_sampler = None
        # Decisions tie too often to show a repeated trial, unless the samples are named.
        if sided.namings and (not spec.decision or len(sample_columns) == len(SIDES)):
            look_for_eyes = spec.probe_instance is None and self._classifier.instances is None
            self._spot_sampler = SpotSampler.draw(len(population), table.rows, sample_columns, look_for_eyes)

    def _classified_rows(self, condition_columns: list[str]) -> Iterator[IdentifiedRows]:
        """Return all the table's batches, classified and with `condition_columns`.

        The reader of conditions goes through them to find its periods and the edges of its bins.
        """
        columns = list(dict.fromkeys([*self._classifier.columns, *condition_columns]))
        return map(self._classifier.classify, self.table.batches(columns))

    def read(self, part: object, /) -> Iterator[Trials]:
        """Return the batches of trials in one of the table's parts."""
        uses_decisions = bool(self._spec.decision)
        text = [*self._classifier.columns, *self.conditions.columns]
        if self._system_labels and self._system_labels.column:
            text.append(self._system_labels.column)
        if self.with_facts:
            text += self._sample_columns.values()
        if self._decision_column and (uses_decisions or self.with_facts):
            text.append(self._decision_column)
        numbers = []
        if self._scores and (not uses_decisions or self.with_facts):
            may_hold_words = uses_decisions or any(isinstance(value, str) for value in self._spec.failure_values)
            if may_hold_words:
                text.append(self._scores.name)
            else:
                numbers.append(self._scores.name)
        return map(self._trials_of, self.table.read(part, list(dict.fromkeys(text)), numbers))

    def _trials_of(self, batch: Batch) -> Trials:
        """Return the trials in a batch of the table's rows."""
        rows = self._classifier.classify(batch)
        batch = rows.batch
        if self._spec.decision or self._scores is None:
            decisions = self._read_decisions(batch)
            score: Floats = np.where(decisions < 0, np.nan, decisions)
        else:
            score = self._scores.read(batch)
        threshold_positions = None
        if self._system_labels is not None:
            people = rows.reference if self._system_labels.by_reference else rows.probe
            threshold_positions = self._system_labels.positions(batch, people)
        conditions = self.conditions.levels_of(rows)
        trials = Trials(
            probe=rows.probe,
            reference=rows.reference,
            score=score,
            kind=rows.kind,
            label=threshold_positions,
            set_aside=batch.set_aside,
            conditions=conditions,
        )
        if not self.with_facts:
            return trials
        return replace(
            trials,
            facts=self._sample_facts(rows) if self._counts_samples else None,
            spot_check=self._spot_sampler.rows_to_check(batch, trials) if self._spot_sampler else None,
            scores_and_decisions=self._scores_and_decisions(batch, score),
        )

    def _sample_facts(self, rows: _ClassifiedRows) -> pl.DataFrame:
        """Return which samples each person gave in these rows. Attacks are left out, as their samples are nobody's."""
        rows = rows.without({"presentation_attack": np.flatnonzero(rows.kind == ATTACK)})
        people = {"probe": rows.probe, "reference": rows.reference}
        return pl.concat(
            sample_facts_of_trials(rows.batch, column, people[side], side)
            for side, column in self._sample_columns.items()
        )

    def _scores_and_decisions(self, batch: Batch, trial_scores: Floats) -> tuple[Floats, Ints] | None:
        """Return the scores and the system's own decisions, or None unless the table has both and both can be read.

        `trial_scores` are the scores of the batch's trials. They are reused, unless they were made from the decisions.
        """
        if self._scores is None or self._decision_column is None:
            return None
        try:
            scores = self._scores.read(batch) if self._spec.decision else trial_scores
            return scores, self._read_decisions(batch).astype(np.int8)
        except InputError:
            # The plan asked for only one of the two columns, so the other may hold anything.
            return None

    def _read_decisions(self, batch: Batch) -> Ints:
        """Return each row's decision: 1 for a match, 0 for a non-match, and -1 for none.

        The plan's `values` give the meaning of further words. Its `failure_values` mean no decision, but only if the
        plan asks for the decisions. Otherwise they are about the scores.
        """
        assert self._decision_column is not None
        meanings = dict(_DECISION_OF_WORD)
        for word, meaning in self._spec.values.items():
            meanings[word.strip().lower()] = _MATCH if meaning == "match" else _NON_MATCH
        if self._spec.decision:
            for value in self._spec.failure_values:
                if isinstance(value, str):
                    meanings[value.strip().lower()] = _NO_DECISION
                else:
                    meanings[str(value)] = _NO_DECISION
                    meanings[str(value).removesuffix(".0")] = _NO_DECISION
        expected = (
            f"1 or 0, true or false, match or non-match, accept or reject, or listed in {batch.key}.failure_values. "
            f'Give the meaning of other words in {batch.key}.values, as in {{ "Face mismatch" = "non_match" }}'
        )
        return batch.choice(self._decision_column, meanings, expected)
