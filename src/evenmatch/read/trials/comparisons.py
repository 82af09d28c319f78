"""Reading a system's trial tables as batches of trials, or of attempts.

The *trial tables* are the system's `comparisons`, `impostors` and `attacks`. For each batch of rows, `kinds.py` finds
the people and the kind of trial, `results.py` gives the scores, and `conditions.py` gives the conditions.

- The *plan* is the user's file of settings, and `spec` is its section for one table.
- A *side* is the probe or the reference of a comparison. A `SidedTable` is an input table together with its `namings`,
  which say in which column and how each side identifies its people.
- `SystemLabels` are the groups by which a system chooses among several thresholds.
- A *condition* is a circumstance of capture, such as the device. The *species* of an attack is one too.

Every row of the largest inputs passes through here, so work is done on whole arrays, and is skipped where it can be.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.catalogue.outcomes import SPECIES, Outcome
from evenmatch.errors import InputError
from evenmatch.plan.files import Comparisons
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import Batch, join_batches
from evenmatch.read.inputs import Inputs
from evenmatch.read.limits import MAX_FACT_ROWS
from evenmatch.read.people.columns import SIDES
from evenmatch.read.people.ids import transaction_ids
from evenmatch.read.people.population import Population
from evenmatch.read.trials.attempts import ATTEMPT_SCHEMA, Attempts
from evenmatch.read.trials.conditions import ConditionReader, IdentifiedRows, ReadAllRows, fit_together
from evenmatch.read.trials.drawn import ROWS_WITH_UNUSED, RowDrawer, classify_enough
from evenmatch.read.trials.excluded_rows import (
    method_columns,
    other_methods_question,
    rows_of_other_methods,
    show_no_comparison,
)
from evenmatch.read.trials.facts import sample_facts_of_trials
from evenmatch.read.trials.joined import join_sources
from evenmatch.read.trials.kinds import ClassifiedRows, TrialClassifier
from evenmatch.read.trials.labels import without_words_for_no_attack
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED, Levels, Source, Trials
from evenmatch.read.trials.repeats.listings import ListedColumns, conditions_and_times
from evenmatch.read.trials.repeats.once import repeats_note
from evenmatch.read.trials.results import ResultReader
from evenmatch.read.trials.samples import SampleColumn, TrialSamples, hashes_of_ids
from evenmatch.read.trials.sides import TrialTable, open_trial_tables
from evenmatch.read.trials.spare_columns import spare_columns
from evenmatch.read.trials.spot_check import TrialLister, without_repeats
from evenmatch.read.trials.system_labels import SystemLabels

_ROWS_CHECKED_FOR_METHODS = 200_000


def read_comparisons(plan: Plan, system: str, inputs: Inputs, population: Population) -> Source[Trials]:
    """Return all of a system's trial tables as one source of trials."""
    readers = read_trial_tables(plan, system, inputs, population)
    if [reader.name for reader in readers] == ["comparisons"]:
        return readers[0].trials()
    return join_sources([(reader.name, reader.trials()) for reader in readers], plan.monitor)


def read_trial_tables(
    plan: Plan,
    system: str,
    inputs: Inputs,
    population: Population,
    other_trials: Sequence[tuple[ConditionReader, ReadAllRows]] = (),
) -> list["TrialTableReader"]:
    """Return a reader for each of a system's trial tables.

    They share their periods and the edges of their bins, which the rows of `other_trials` help to set.
    """
    readers = []
    for table in open_trial_tables(plan, system, inputs):
        readers.append(TrialTableReader(plan, system, inputs, population, table))
    fitted = fit_together([*((reader.conditions, reader.classified_rows) for reader in readers), *other_trials])
    for reader, conditions in zip(readers, fitted, strict=False):
        reader.conditions = conditions
    return readers


class TrialTableReader:
    """Reads any part of one trial table. `read_trial_tables` makes it, and fits its `conditions`."""

    def __init__(self, plan: Plan, system: str, inputs: Inputs, population: Population, opened: TrialTable) -> None:
        spec, sided = opened.spec, opened.sided
        table = sided.table
        self.name = opened.name
        """The table's key in the system's section of the plan, such as "impostors"."""
        self.sided = sided
        self.table = table
        self._with_facts = True
        self._results = ResultReader(plan, system, opened)
        # Rows cannot be left out of a list whose absent pairs are added.
        if not sided.only_attacks and (sided.one_person_per_row or spec.absent != "non_match"):
            inputs.once(("methods", table.key), partial(self._check_methods, spec, ("systems", system, self.name)))
        self._classifier = TrialClassifier(plan, inputs, population, opened)
        self._system_labels = SystemLabels.find(plan, system, population, table)
        self.conditions = ConditionReader.find(plan, inputs, population, table, sided.sample_columns, probe_only=False)

        self.transaction_column = _column_of_key(opened, "transaction")
        self._attempt_column = _column_of_key(opened, "attempt")
        self._attempt_is_stated = "attempt" in spec.model_fields_set

        sample_columns = sided.sample_columns if sided.namings and not sided.only_attacks else {}
        self._all_sample_columns = sample_columns
        self._counts_samples = bool(sample_columns) and table.rows <= MAX_FACT_ROWS
        if sample_columns and not self._counts_samples:
            inputs.note(
                f"Distinct samples are not counted in a table of more than {MAX_FACT_ROWS:,} comparisons, since that "
                "would hold too much of it in memory. No rate depends on them."
            )
            # The first pass then has only the sample ids that are read anyway, to identify people.
            read_anyway = sided.identifying_columns
            sample_columns = {side: column for side, column in sample_columns.items() if column in read_anyway}
        self._sample_columns = sample_columns
        self.first_pass_reads_samples = sample_columns == sided.sample_columns
        """Whether the first pass reads every column of sample ids that the table has."""

        self.instances = self._classifier.instances
        self.unused_columns: Sequence[str] = ()
        """The columns that say neither whose a trial is nor how it ended, for this system or any other."""
        self._drawer = None
        if not sided.only_attacks:
            find_unused = partial(self._find_unused_columns, plan, spec)
            self.unused_columns = inputs.once(("unused columns", table.key), find_unused)
            self._drawer = RowDrawer(table.rows, self._results, sample_columns)
            if self.unused_columns and table.rows <= ROWS_WITH_UNUSED:
                self._drawer = RowDrawer(None, self._results, sample_columns, self.unused_columns)
        self._position_of_part = {part: position for position, part in enumerate(table.parts)}
        self._perfect_score = None
        """The score from which a mated trial is of a sample with itself, where higher is more alike."""
        if isinstance(spec.self_comparisons, float):
            is_distance = plan.systems[system].direction == "distance"
            self._perfect_score = -spec.self_comparisons if is_distance else spec.self_comparisons

        self._lister = TrialLister(self.name, table, self._listed_columns(spec.repeats == "once"), len(population))
        self._repeats: dict[object, Ints] = {}
        """For each part, the positions of its rows that repeat earlier ones, and are set aside."""
        find_repeats = partial(self._lister.find_repeats, spec.repeats, self._scored_rows)
        self._repeats = inputs.once(("repeated rows", table.key), find_repeats)
        if self._repeats:
            inputs.note(repeats_note(table.key, sum(map(len, self._repeats.values()))))

    def _find_unused_columns(self, plan: Plan, spec: Comparisons) -> list[str]:
        """Return the `unused_columns`."""
        names = [*self.deciding_columns, *spec.ignore_columns]
        for system in plan.systems.values():
            if system.comparisons is not None and system.comparisons.path == spec.path:
                names.append(system.comparisons.decision or system.comparisons.score)
        return spare_columns(self.table, names)

    def _check_methods(self, spec: Comparisons, section: tuple[str, ...]) -> None:
        """Raise a `Question` if some of the table's first rows seem to be no biometric attempts."""
        of_attacks = [*self.sided.labels.columns, *(self.sided.species.columns if self.sided.species else ())]
        columns = [column for column in method_columns(spec, self.table) if column not in of_attacks]
        if not columns:
            return
        text, numbers = self._results.columns(with_check=False)
        batches = []
        for batch in self.table.batches(list(dict.fromkeys([*columns, *text, *numbers]))):
            batches.append(batch)
            if sum(map(len, batches)) >= _ROWS_CHECKED_FOR_METHODS:
                break
        first_rows = join_batches(batches)
        for column in columns:
            rows = rows_of_other_methods(spec, first_rows, column)
            if any(self._show_no_comparison(first_rows.take(positions)) for positions in rows.values()):
                raise other_methods_question(spec, section, first_rows, column, rows)

    def _show_no_comparison(self, batch: Batch) -> bool:
        """Return whether the rows of one method have no scores of their own, or never fail."""
        try:
            results = self._results.read(batch, is_attack=None, labels=None, with_check=False)
        except InputError:  # They have a word of their own in place of a score or a decision.
            return True
        return show_no_comparison(None if self._results.by_decision else results.score, results.outcomes)

    def _listed_columns(self, counts_once: bool) -> ListedColumns:
        """Return the columns that tell the table's rows apart, besides their people and results."""
        conditions, times = conditions_and_times(self.table, self.conditions)
        if self.sided.species is not None:
            conditions += self.sided.species.columns
        visits = [column for column in (self.transaction_column, self._attempt_column) if column]
        # In a very large table, sample ids are read for this only if rows are to be set aside.
        samples = self.sided.sample_columns if counts_once or self.sided.only_attacks else self._sample_columns
        return ListedColumns([samples.get(side) for side in SIDES], conditions, times, visits)

    def _scored_rows(self, part: object) -> Iterator[tuple[ClassifiedRows, Floats]]:
        """Yield the batches of one part with their scores, and with the columns that tell their rows apart."""
        reader = self.without_facts()
        reader._perfect_score = None  # The positions of repeats count every classified row.
        for rows in reader._rows_of(part, self._lister.columns.names):
            yield rows, self._scores_of(rows)

    def trials(self) -> Source[Trials]:
        """Return the table as a source of trials."""
        conditions = self.conditions.level_order
        if self.sided.species is not None:
            conditions[SPECIES] = None
        return Source(
            reader=self,
            parts=self.table.parts,
            name=self.table.name,
            rows=self.table.rows,
            baseline=self.conditions.baseline,  # If rates are monitored over time: the first periods.
            conditions=conditions,
            subject_conditions=self.conditions.subject_conditions,
        )

    def attempts(self) -> Source[Attempts]:
        """Return the table as a source of attempts, with one for each trial."""
        trials = self.trials()
        reader = _AttemptReader(self.without_facts())
        return Source(reader, trials.parts, trials.name, trials.rows, trials.baseline, trials.conditions)

    def without_facts(self, with_samples: bool = False) -> Self:
        """Return the quicker reader that `model.without_facts` describes."""
        reader = copy(self)
        reader._with_facts = False
        reader._sample_columns = self._all_sample_columns if with_samples else {}
        return reader

    def classified_rows(self) -> Iterator[IdentifiedRows]:
        """Return all the table's batches, classified and with the columns of conditions."""
        columns = list(dict.fromkeys([*self._classifier.columns, *self.conditions.columns]))
        for part in self.table.parts:
            yield from self._classified(part, columns)

    def read(self, part: object, /) -> Iterator[Trials]:
        """Yield the batches of trials in one of the table's parts."""
        is_sampled = self._with_facts and bool(self.sided.namings)
        start = 0
        for rows in self._rows_with_any_unused(part, self._lister.columns.names if is_sampled else []):
            trials, _ = self._trials_of(rows)
            if self._with_facts and self._drawer is not None:
                offered = self._drawer.offer(rows, trials.score, self._position_of_part[part])
                trials = replace(trials, offered=(self.table.key, offered))
            if is_sampled:
                trials = replace(trials, spot_check=self._lister.sample(part, start, rows, trials.score))
                start += len(trials)
            yield trials

    def _rows_with_any_unused(self, part: object, further_columns: Sequence[str]) -> Iterable[ClassifiedRows]:
        """Return what `_rows_of` does, with the unused columns as well if the table is small and they can be read."""
        if self._with_facts and self._drawer is not None and self._drawer.unused_columns:
            # A column that nothing uses may hold anything, and must not stop the run by being unreadable.
            with suppress(InputError):
                return list(self._rows_of(part, [*further_columns, *self.unused_columns]))
        return self._rows_of(part, further_columns)

    @property
    def deciding_columns(self) -> list[str]:
        """The columns that say whose a trial is, which samples it compares and how it ended."""
        result_text, numbers = self._results.columns(with_check=True)
        return [*self._classifier.columns, *self.sided.sample_columns.values(), *result_text, *numbers]

    def offers_with_unused(self, position: int) -> Iterator[pl.DataFrame]:
        """Yield what `RowDrawer` offers of the first rows of the part at a position, with the unused columns."""
        samples, columns = self.sided.sample_columns, self.unused_columns
        drawer = RowDrawer(None, self._results, samples, columns)
        most_rows = ROWS_WITH_UNUSED
        result_text, numbers = self._results.columns(with_check=False)
        text = list(dict.fromkeys([*self._classifier.columns, *samples.values(), *result_text, *columns]))
        for batch in self.table.read(self.table.parts[position], text, numbers):
            rows = classify_enough(batch, self._classifier.classify)
            if self._perfect_score is not None:
                rows = self._without_perfect_scores(rows)
            yield drawer.offer(rows, self._scores_of(rows), position)
            most_rows -= len(batch)
            if most_rows <= 0:
                break

    def read_attempts(self, part: object) -> Iterator[Attempts]:
        """Yield the batches of attempts in one of the table's parts."""
        columns = [column for column in (self.transaction_column, self._attempt_column) if column]
        for rows in self._rows_of(part, columns):
            batch = rows.batch
            trials, outcomes = self._trials_of(rows)
            frame = pl.DataFrame({"subject": trials.probe, "reference": trials.reference, "kind": trials.kind})
            transactions = transaction_ids(batch, self.transaction_column) if self.transaction_column else None
            frame = frame.with_columns(
                transaction=transactions,
                attempt=pl.Series(self._attempt_numbers(batch), nan_to_null=True),
                outcome=None if outcomes is None else self._outcome_column(outcomes),
                row=pl.int_range(pl.len()),
            )
            scores = None if self._results.by_decision else trials.score
            yield Attempts(frame.cast(ATTEMPT_SCHEMA), trials.conditions, scores, trials.label, place=batch.place)

    def _attempt_numbers(self, batch: Batch) -> Floats:
        """Return each row's number among the attempts of its transaction, or NaN."""
        if self._attempt_column is not None:
            try:
                return batch.numbers(self._attempt_column)
            except InputError:
                # A column that the plan does not name may hold something else, such as an id.
                if self._attempt_is_stated:
                    raise
        return np.full(len(batch), np.nan)

    def _outcome_column(self, outcomes: Ints) -> pl.Series:
        """Return the rows' own outcomes. A row without one is left to its score or, failing that, has no result."""
        column = pl.Series(outcomes, dtype=pl.Int16)
        return column.set(column < 0, int(Outcome.NO_SCORE) if self._results.by_decision else None)

    def _rows_of(self, part: object, further_columns: Sequence[str] = ()) -> Iterator[ClassifiedRows]:
        """Return the batches of one part, classified, with every column that their trials need."""
        result_text, numbers = self._results.columns(with_check=self._with_facts)
        text = [*self._classifier.columns, *self.conditions.columns, *result_text, *further_columns]
        if self.sided.species is not None:
            text += self.sided.species.columns
        if self._system_labels and self._system_labels.column:
            text.append(self._system_labels.column)
        text += self._sample_columns.values()
        batches = self._classified(part, list(dict.fromkeys(text)), numbers)
        return batches if self._perfect_score is None else map(self._without_perfect_scores, batches)

    def _scores_of(self, rows: ClassifiedRows) -> Floats:
        """Return the rows' scores, which are right for all but attacks."""
        return self._results.read(rows.batch, is_attack=None, labels=None, with_check=False).score

    def _without_perfect_scores(self, rows: ClassifiedRows) -> ClassifiedRows:
        """Set aside the mated rows whose score shows that they compare a sample with itself."""
        assert self._perfect_score is not None
        scores = self._scores_of(rows)
        is_perfect = (rows.kind == MATED) & np.isfinite(scores) & (scores >= self._perfect_score)
        return rows.without({"self_comparison": np.flatnonzero(is_perfect)})

    def _classified(self, part: object, text: Sequence[str], numbers: Sequence[str] = ()) -> Iterator[ClassifiedRows]:
        """Return some columns of one part in batches, classified, and without the rows that repeat earlier ones."""
        batches: Iterable[Batch] = self.table.read(part, text, numbers)
        if self._with_facts and self._counts_samples:
            # The pattern, the facts and the samples' keys all need a batch's distinct sample ids.
            batches = (batch.with_codes(self._classifier.matched_columns) for batch in batches)
        return without_repeats(map(self._classifier.classify, batches), self._repeats.get(part))

    def _trials_of(self, rows: ClassifiedRows) -> tuple[Trials, Ints | None]:
        """Return the trials in a batch of the table's rows, and their own outcomes as in `RowResults`."""
        batch = rows.batch
        is_attack = rows.kind == ATTACK if self.sided.labels.may_mark_attacks else None
        threshold_positions = None
        if self._system_labels is not None:
            people = rows.reference if self._system_labels.by_reference else rows.probe
            threshold_positions = self._system_labels.positions(batch, people)
        results = self._results.read(batch, is_attack, threshold_positions, with_check=self._with_facts)
        conditions = self.conditions.levels_of(rows)
        if is_attack is not None:
            conditions |= self._species_levels(batch, is_attack, conditions)
        trials = Trials(
            probe=rows.probe,
            reference=rows.reference,
            score=results.score,
            kind=rows.kind,
            label=threshold_positions,
            set_aside=batch.set_aside,
            conditions=conditions,
            samples=self._samples_of(batch),
            quality=self.conditions.quality_of(rows),
        )
        if results.outcomes is not None:
            is_explained = (rows.kind == NON_MATED) & np.isnan(results.score) & (results.outcomes >= 0)
            trials = replace(trials, explained_failures=int(np.count_nonzero(is_explained)))
        if self._with_facts:
            trials = replace(
                trials,
                facts=self._sample_facts(rows) if self._counts_samples else None,
                scores_and_decisions=results.scores_and_decisions,
            )
        return trials, results.outcomes

    def _samples_of(self, batch: Batch) -> TrialSamples | None:
        """Return which samples the rows of a batch compare, or None if no sample ids are read."""
        if not self._sample_columns:
            return None
        columns = {}
        for side, column in self._sample_columns.items():
            codes, values = batch.encoded(column)
            hashes = None
            if codes is not None and values.dtype == pl.String and self._counts_samples:
                hashes = hashes_of_ids(values)  # Such a table is small enough for every entry to be hashed.
            columns[side] = SampleColumn(codes, values, hashes)
        return TrialSamples(columns.get("probe"), columns.get("reference"), len(batch))

    def _species_levels(self, batch: Batch, is_attack: Bools, conditions: dict[str, Levels]) -> dict[str, Levels]:
        """Return the condition `SPECIES`, and any of the other `conditions` that is the plan's own name for it."""
        species = self.sided.species
        if species is None:
            return {}
        levels = {SPECIES: species.levels(batch, is_attack)}
        for column in self.conditions.located:
            if column.name == SPECIES and column.location.table != "rows":
                levels[SPECIES] = conditions[SPECIES]  # The plan takes the species from the sample table.
            elif column.name != SPECIES and column.location.first_column in species.name_columns:
                levels[column.name] = without_words_for_no_attack(conditions[column.name])
        return levels

    def _sample_facts(self, rows: ClassifiedRows) -> pl.DataFrame:
        """Return which samples each person gave in these rows. Attacks are left out, as their samples are nobody's."""
        rows = rows.without({"presentation_attack": np.flatnonzero(rows.kind == ATTACK)})
        people = {"probe": rows.probe, "reference": rows.reference}
        return pl.concat(
            sample_facts_of_trials(rows.batch, column, people[side], side)
            for side, column in self._sample_columns.items()
        )


def _column_of_key(opened: TrialTable, key: str) -> str | None:
    """Return the column for the key `transaction` or `attempt`. It must be there if the plan names it."""
    name, table = getattr(opened.spec, key), opened.sided.table
    if not name:
        return None
    is_required = key in opened.spec.model_fields_set and not opened.sided.only_attacks
    return table.column(name, key) if is_required else table.find_in_all(name)


@dataclass(frozen=True)
class _AttemptReader:
    """Reads any part of a trial table as attempts."""

    table_reader: TrialTableReader

    def read(self, part: object, /) -> Iterator[Attempts]:
        """Return the batches of attempts in one of the table's parts."""
        return self.table_reader.read_attempts(part)
