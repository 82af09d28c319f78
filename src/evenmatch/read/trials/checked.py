"""Checking how a system's trial tables were read, against a sample of their rows.

The first pass over the trials draws rows from every batch (see `drawn.py`), with the ids that it reads anyway. It reads
the unused columns only of a small table. If a large one has any, a second sample is therefore drawn with them, from a
few of the parts in which the first found each kind of trial. `read.checks` has the checks themselves.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from evenmatch._arrays import Floats
from evenmatch.errors import InputError
from evenmatch.plan.files import as_tuple
from evenmatch.plan.model import Plan
from evenmatch.questions import Answer
from evenmatch.read.checks.conditions import in_hard_conditions
from evenmatch.read.checks.failures import check_failure_column
from evenmatch.read.checks.mated import check_all_set_aside, check_guessed_instances, one_or_list
from evenmatch.read.checks.mating import check_mating
from evenmatch.read.checks.sample import ConditionColumns, Reading, SampleColumns, TrialSample, recorded_sexes
from evenmatch.read.checks.self_comparisons import check_equal_ids, check_self_comparisons
from evenmatch.read.checks.separation import check_separation
from evenmatch.read.checks.strangers import check_strangers
from evenmatch.read.checks.unused_columns import ColumnsInUse, check_key_in_step, check_label_column, check_score_column
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.columns import SIDES, side_column
from evenmatch.read.people.ids import gather_or_null
from evenmatch.read.people.naming import Route, has_subject_table
from evenmatch.read.people.population import Population
from evenmatch.read.people.sample_table import open_sample_table, read_sample_columns, read_sample_owners
from evenmatch.read.trials.comparisons import TrialTableReader
from evenmatch.read.trials.conditions import ConditionReader
from evenmatch.read.trials.drawn import HIGHEST, OTHER_FINGER, ROWS_WITH_UNUSED, SAME_ID, DrawnRows, text_or_blank
from evenmatch.read.trials.instances import instance_columns
from evenmatch.read.trials.model import MATED, NON_MATED
from evenmatch.read.trials.sides import TrialTable, open_trial_tables
from evenmatch.read.trials.spare_columns import spare_columns
from evenmatch.read.views import AnyTable

_MOST_PARTS = 32


def table_checkers(
    plan: Plan, system: str, inputs: Inputs, population: Population, drawn: Mapping[str, DrawnRows]
) -> list["TableChecker"]:
    """Return a checker for each of a system's tables of comparisons or impostors.

    `drawn` has the rows that the first pass drew from each table, under the table's key in the plan.
    """
    tables = [table for table in open_trial_tables(plan, system, inputs) if not table.sided.only_attacks]
    rows = {table.name: drawn[table.sided.table.key].rows() for table in tables if table.sided.table.key in drawn}
    has_mated = any(MATED in of_table["kind"] for of_table in rows.values() if not of_table.is_empty())
    checkers = []
    for table in tables:
        if table.name not in rows or rows[table.name].is_empty():
            continue
        other_non_mated = np.empty(0)
        for name, other_rows in rows.items():
            if name != table.name:
                other_non_mated = _finite(other_rows.filter(kind=NON_MATED))["score"].to_numpy()
        checker = TableChecker(plan, system, inputs, population, table, rows[table.name], other_non_mated, has_mated)
        checkers.append(checker)
    return checkers


def _finite(rows: pl.DataFrame) -> pl.DataFrame:
    """Return drawn rows without the matches that have no score, and with the lowest score for such non-matches."""
    lowest = pl.col("score").filter(pl.col("score").is_finite()).min()
    return rows.with_columns(pl.max_horizontal("score", lowest)).filter(pl.col("score").is_finite())


class TableChecker:
    """Runs the checks on one trial table."""

    def __init__(
        self,
        plan: Plan,
        system: str,
        inputs: Inputs,
        population: Population,
        opened: TrialTable,
        rows: pl.DataFrame,
        other_non_mated: Floats,
        has_mated: bool,
    ) -> None:
        """Take the `rows` that the first pass drew, and the non-mated scores of the system's other table.

        `has_mated` says whether either table has a mated trial.
        """
        self._has_mated = has_mated
        self._plan = plan
        self._system = system
        self._inputs = inputs
        self._population = population
        self._spec = opened.spec
        self._sided = opened.sided
        self._reader = TrialTableReader(plan, system, inputs, population, opened)
        self._sign = -1.0 if plan.systems[system].direction == "distance" else 1.0
        self._reading = self._reading_of(("systems", system, opened.name))
        self._drawn = _finite(rows)
        self._samples = [replace(sample, other_non_mated=other_non_mated) for sample in self._samples_of(rows)]
        if len(self._samples) > 1 and in_hard_conditions(self._samples[0], self._reading).any():
            del self._samples[1:]  # That sample lacks the columns which explain the low scores.

    def check_failures(self) -> None:
        """Raise a `Question` if an unused column seems to mark failed comparisons."""
        spec = self._spec
        if self._plan.systems[self._system].has_scores:
            for sample in self._samples:
                check_failure_column(sample, self._reading, self._sign, spec.failed_where, spec.ignore_columns)

    def check_reading(self) -> None:
        """Raise a `Question` if the data speak against the way in which the table was read, and show why."""
        for sample in self._samples:
            self._check_sample(sample, self._drawn)

    def check_unexplained(self) -> None:
        """Raise a `Question` if the scores do not bear out who is mated, though no other check has found a cause."""
        # The first sample has any unused columns, which may explain the scores, and the last is drawn from all rows.
        if self._samples:
            check_strangers(self._samples[0], self._reading)
            check_separation(self._samples[-1], self._reading)

    def _samples_of(self, rows: pl.DataFrame) -> list[TrialSample]:
        """Return a sample with any unused columns, and the rows of the first pass unless those have them."""
        unused = self._reader.unused_columns
        if "unused 0" in rows.columns:
            samples = [self._sample(rows, unused)]
        else:
            samples = [self._sample(rows, unused=())]
            if self._sided.table.rows > ROWS_WITH_UNUSED and (unused or not self._reader.first_pass_reads_samples):
                # A column that nothing uses may hold anything, and must not stop the run by being unreadable.
                with suppress(InputError):
                    samples.insert(0, self._sample(self._drawn_again(self._parts_to_read_again(rows)), unused))
        return [sample for sample in samples if len(sample.rows)]

    def _check_sample(self, sample: TrialSample, drawn: pl.DataFrame) -> None:
        """Run every check that suits the table. `drawn` has the rows of the first pass, with those that it set aside.

        The scores are checked first, since the checks of the people rely on them.
        """
        spec, sided, reading = self._spec, self._sided, self._reading
        if not self._has_mated:
            check_all_set_aside(sample, drawn.filter(kind=OTHER_FINGER)["score"].to_numpy(), reading, "probe_instance")
        if self._plan.systems[self._system].has_scores:
            in_use = ColumnsInUse(
                score=sided.table.column(spec.score),
                score_is_named="score" in spec.model_fields_set or spec.layout is not None,
                label=sided.labels.mated_column,
                has_ids=len(sided.namings) == len(SIDES),
                ignored=spec.ignore_columns,
            )
            check_score_column(sample, reading, in_use)
            if spec.self_comparisons is None:
                check_equal_ids(sample, drawn.filter(kind=SAME_ID)["score"].to_numpy(), reading)
            if spec.self_comparisons in (None, "same_id") and not sided.one_person_per_row:
                check_self_comparisons(sample, reading, self._sign)
            self._check_guessed_instances(sample, drawn.filter(kind=OTHER_FINGER)["score"].to_numpy())
            check_mating(sample, reading)
            check_label_column(sample, reading, in_use)
        else:
            check_mating(sample, reading)
        if spec.key is not None and spec.key.on is None:
            check_key_in_step(sample, reading)

    def _check_guessed_instances(self, sample: TrialSample, set_aside: Floats) -> None:
        """Check the scores of the rows that were set aside as other instances, if no key of the plan asks for that."""
        instances = self._reader.instances
        if instances is None or not instances.guessed or instances.patterns:
            return
        confirming: dict[str, object] = {}
        if instances.sample_index is None:
            section = self._reading.section
            for side in SIDES:
                confirming[f"{side}_instance"] = one_or_list(list(instances.columns_of_side[side]))
        else:
            section = ("samples",)
            confirming["instance"] = one_or_list(list(instances.guessed))
        columns = " and ".join(map(repr, instances.guessed))
        answers = [
            Answer(f"they are mated, whatever is in {columns}", section, {next(iter(confirming)): ""}),
            Answer("they do compare different eyes or fingers", section, confirming),
        ]
        check_guessed_instances(sample, set_aside, answers)

    def _reading_of(self, section: tuple[str, ...]) -> Reading:
        """Return the table's settings in the form that the checks take."""
        plan, spec, sided = self._plan, self._spec, self._sided
        namings = list(sided.namings.values())
        by_columns = len(namings) == len(SIDES) and not any(naming.by_sample for naming in namings)
        instances = self._reader.instances
        own_columns: list[tuple[str, str]] = []
        if instances is not None and instances.sample_index is None:
            own_columns += zip(instances.columns_of_side["probe"], instances.columns_of_side["reference"], strict=True)
        denied_for_samples = plan.samples is not None and plan.samples.instance == ""
        return Reading(
            section=section,
            confirmed=spec.confirmed,
            subject_pattern=next((naming.pattern for naming in namings if naming.route is Route.PATTERN), None),
            subject_columns=(namings[0].column, namings[1].column) if by_columns else None,
            subject_keys=sorted({"probe_subject", "reference_subject"} & spec.model_fields_set),
            listed_people=self._population.ids if has_subject_table(plan) else None,
            sexes=recorded_sexes(plan, self._population),
            placeholder_ids=plan.subjects.placeholder_ids if plan.subjects else (),
            direction=plan.systems[self._system].direction,
            is_labelled=sided.labels.mated_column is not None or sided.labels.default_kind == NON_MATED,
            instance_patterns=as_tuple(spec.instance_pattern),
            instance_columns=own_columns,
            states_self_comparisons=spec.self_comparisons is not None,
            denies_instances="" in (spec.probe_instance, spec.instance_pattern) or denied_for_samples,
            conditions=condition_columns(self._reader.conditions, sided.table),
        )

    # ---- The second sample

    def _parts_to_read_again(self, rows: pl.DataFrame) -> list[int]:
        """Return the positions of a few parts, spread over those with mated trials and over those with others."""
        table = self._sided.table
        rows_per_part = max(1, table.rows / len(table.parts))
        wanted = int(np.clip(0.5 * ROWS_WITH_UNUSED / rows_per_part + 0.5, 1, _MOST_PARTS))
        parts: set[int] = set()
        for kind in (MATED, NON_MATED):
            holding = rows.filter(kind=kind)["part"].unique().sort().to_list()
            count = min(wanted, len(holding))
            parts.update(holding[(2 * step + 1) * len(holding) // (2 * count)] for step in range(count))
        return sorted(parts)

    def _drawn_again(self, parts: Sequence[int]) -> pl.DataFrame:
        """Return rows that are drawn from the starts of some parts, with the unused columns."""
        drawn = DrawnRows()
        for position in parts:
            for offered in self._reader.offers_with_unused(position):
                drawn.add(offered)
        return drawn.rows()

    # ---- From drawn rows to a sample

    def _sample(self, drawn: pl.DataFrame, unused: Sequence[str]) -> TrialSample:
        """Return drawn rows as a sample, with the people's ids in place of their numbers."""
        # If no trial is mated, some that should be may be too rare for a random sample. They have the highest scores.
        kinds = [MATED, NON_MATED] if (drawn["kind"] == MATED).any() else [NON_MATED, HIGHEST]
        trials = _finite(drawn.filter(pl.col("kind").is_in(kinds)))
        rows = trials.select("score", "probe", "reference", mated=pl.col("kind") == MATED)
        for side in SIDES:
            people = self._population.ids.gather(trials[f"{side}_subject"])
            if not self._sided.namings:
                people = people.clear(len(people))
            rows = rows.with_columns(people.alias(f"{side}_subject"))
        columns = pl.DataFrame({name: trials[f"unused {position}"] for position, name in enumerate(unused)})
        described = None
        with suppress(InputError):
            described = self._described(rows)
        return TrialSample(self._sided.table.name, rows, columns, described, threshold=self._threshold())

    def _threshold(self) -> float | None:
        """Return the plan's one threshold on the scale of the drawn scores, in which decisions are 1 and 0, or None."""
        if not self._plan.systems[self._system].has_scores:
            return 1.0
        threshold = self._plan.threshold_of(self._system)
        return None if threshold is None or threshold.value is None else self._sign * threshold.value

    def _described(self, rows: pl.DataFrame) -> SampleColumns | None:
        """Return what the sample table's spare columns say of both sides of some trials, or None if it has none."""
        plan, inputs = self._plan, self._inputs
        if plan.samples is None or len(self._sided.sample_columns) < len(SIDES):
            return None
        table = open_sample_table(plan, inputs)
        instance = []
        if self._reader.instances is not None and self._reader.instances.sample_index is not None:
            instance = instance_columns(inputs, table, plan.samples.instance, "samples.instance")
        spare = spare_columns(table, [plan.samples.sample, plan.samples.subject, *instance])
        if not spare or table.rows > ROWS_WITH_UNUSED:
            return None
        batch, index = read_sample_columns(plan, inputs, spare), read_sample_owners(plan, inputs).index
        cells = {name: text_or_blank(batch, name) for name in spare}
        sides = []
        for side in SIDES:
            positions = index.exact_positions(rows[side])
            sides.append(pl.DataFrame({name: gather_or_null(cells[name], positions) for name in spare}))
        return SampleColumns(("samples",), sides[0], sides[1], instance)


def condition_columns(reader: ConditionReader, table: AnyTable) -> list[ConditionColumns]:
    """Return the columns of the conditions of a table's rows or samples, with those of a side that does not decide."""
    conditions = []
    for condition in reader.located:
        if condition.location.table == "subjects":
            continue
        names = list(dict.fromkeys(condition.location.columns.values()))
        with suppress(InputError):
            of_sides = [side_column(table, side, condition.spec.column or condition.name) for side in SIDES]
            if all(of_sides) and names[0] in of_sides:
                names = [name for name in of_sides if name]
        conditions.append(ConditionColumns(names, condition.declared))
    return conditions
