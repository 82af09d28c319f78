"""What is known of the sample behind each vector: its person, role, session, instance and conditions.

The samples are sorted by subject, and then by all that is known of them. Rounding in a matrix product, and a drawn
gallery, depend on their order, which therefore must not depend on the file's.

- `spec` is the embeddings' section of the user's plan, and `key` is the name of that section, for messages.
- A sample's *role* is probe or reference. An *instance* is one of a person's eyes or fingers.
- A *failed template* is a sample for which the model gave no usable vector.
- A *condition* is a circumstance of capture, such as the device, and its *levels* are the values that it takes. A
  `Levels` object holds the names of the levels (`labels`) and each sample's position among them (`codes`), with -1 for
  no level.
- `has_sides` is false where the trials are unordered pairs, so that neither sample is the probe.
- If the plan has a [monitor] section, rates are followed over *periods* such as months, and the first few periods are
  the *baseline*.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.errors import InputError
from evenmatch.plan.files import as_tuple
from evenmatch.plan.model import Plan
from evenmatch.plan.systems import Embeddings
from evenmatch.read.embeddings.corrected import VECTOR, with_vectors_corrected
from evenmatch.read.embeddings.described import open_vectors, row_count_error
from evenmatch.read.embeddings.file_names import FileNames
from evenmatch.read.embeddings.repeats import RepeatFinder
from evenmatch.read.embeddings.scores import Scorer
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import first_true
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.columns import SIDES, Side
from evenmatch.read.people.corrected_table import CorrectedTable
from evenmatch.read.people.finder import SubjectFinder
from evenmatch.read.people.ids import looks_like_summary
from evenmatch.read.people.naming import Naming, Route, SubjectIdReader, choose_route
from evenmatch.read.people.population import Population
from evenmatch.read.people.sample_groups import side_condition
from evenmatch.read.trials.condition_columns import ConditionColumn
from evenmatch.read.trials.condition_locations import DATE
from evenmatch.read.trials.conditions import ConditionReader, IdentifiedRows, combine_sides
from evenmatch.read.trials.instances import PairInstances, instance_columns, instance_names, with_pattern_instances
from evenmatch.read.trials.model import PERIOD, Levels, bands_of
from evenmatch.read.trials.protocols import with_pattern_columns
from evenmatch.read.trials.samples import SampleColumn, hashes_of_ids
from evenmatch.read.trials.scores import Float32Ties
from evenmatch.read.trials.sides import SidedTable
from evenmatch.read.trials.system_labels import SystemLabels
from evenmatch.read.views import AnyTable

_PROBE, _REFERENCE = 0, 1
_ROLE_OF_WORD = {
    **dict.fromkeys(("probe", "query", "search", "test"), _PROBE),
    **dict.fromkeys(("reference", "gallery", "enrol", "enroll", "enrolment", "enrollment"), _REFERENCE),
}

PairRule = Literal["probe", "reference", "lower", "later", "shared"]
"""How a trial gets its level from its two samples: the "probe"'s level, the "reference"'s, the "lower" of the two bins,
the "later" of the two dates, or the level that is "shared" by both, and none if they differ."""


@dataclass(frozen=True)
class SampleConditions:
    """The samples' levels of each condition, from which those of their trials follow."""

    levels: Mapping[str, Levels] = field(default_factory=dict)
    rules: Mapping[str, PairRule] = field(default_factory=dict)
    """For each condition, how a trial gets its level from its two samples."""
    baseline: frozenset[str] | None = None
    """Under [monitor], the names of the baseline periods. Otherwise None."""
    subject_conditions: frozenset[str] = frozenset()
    """The conditions that come from the subject table."""
    quality: Floats | None = None
    """Under [discard], each sample's quality, if the samples have one."""
    quality_rule: PairRule = "probe"

    @classmethod
    def read(
        cls, reader: ConditionReader, batch: Batch, subjects: Ints, is_probe: Bools, has_sides: bool
    ) -> "SampleConditions":
        """Read the conditions of the samples in `batch`, whose people are `subjects`.

        The periods and the quantile edges of continuous conditions are found from all the samples or, under [monitor],
        from those marked in `is_probe`.
        """
        # References may have been enrolled long before monitoring began, so their dates must not make periods.
        rows = np.flatnonzero(is_probe) if reader.monitor else np.arange(len(batch))
        fitted = reader.fitted(
            lambda: [IdentifiedRows(batch.take(rows), probe=subjects[rows], reference=subjects[rows])]
        )
        all_rows = IdentifiedRows(batch, probe=subjects, reference=subjects)
        levels = fitted.levels_of(all_rows)
        rules: dict[str, PairRule] = dict.fromkeys(levels, "probe" if has_sides else "shared")
        for column in reader.located:
            # A continuous condition also has a second form, cut at its deciles, which follows the same rule.
            for name in (column.name, bands_of(column.name)):
                if name in levels:
                    rules[name] = _pair_rule(column, has_sides)
        for variable in reader.sample_variables:
            rules |= {side_condition(variable.values.name, side): side for side in SIDES}
        quality_rule = "probe" if reader.quality is None else _pair_rule(reader.quality, has_sides)
        return cls(levels, rules, fitted.baseline, reader.subject_conditions, reader.quality_of(all_rows), quality_rule)

    def take(self, positions: Ints | Bools) -> "SampleConditions":
        """Return the conditions of some of the samples."""
        levels = {name: replace(levels, codes=levels.codes[positions]) for name, levels in self.levels.items()}
        return replace(self, levels=levels, quality=None if self.quality is None else self.quality[positions])

    def settings_of(self, positions: Ints) -> tuple[Ints, Ints]:
        """Number some samples' combinations of levels. Return a sample of each, and each sample's number."""
        firsts, settings = np.zeros(1, np.intp), np.zeros(len(positions), np.intp)
        for levels in self.levels.values():
            combined = settings * (len(levels.labels) + 1) + levels.codes[positions]
            _, firsts, settings = np.unique(combined, return_index=True, return_inverse=True)
        return positions[firsts], settings

    def quality_of_trials(self, probes: Ints, references: Ints) -> Floats | None:
        """Return the quality of trials, given the positions of their probes and of their references, or None."""
        if self.quality is None:
            return None
        if self.quality_rule == "probe":
            return self.quality[probes]
        if self.quality_rule == "reference":
            return self.quality[references]
        return np.minimum(self.quality[probes], self.quality[references])

    def of_trials(self, probes: Ints, references: Ints) -> dict[str, Levels]:
        """Return the levels of trials, given the positions of their probes and of their references among the samples.

        The two arrays are broadcast, so shapes (n, 1) and (1, m) serve an n by m matrix of trials.
        """
        return {
            name: _pair_levels(levels, self.rules[name], probes, references) for name, levels in self.levels.items()
        }


def _pair_rule(column: ConditionColumn, has_sides: bool) -> PairRule:
    """Return how a trial gets its level of one condition from its two samples.

    A date or period is the probe's, or the later one in an unordered pair. An attribute from the subject table must be
    shared, unless the plan states a `side` for it. Any other condition follows its `side` in the plan, except that an
    unordered pair takes the lower bin of a continuous condition and must share the level of any other.
    """
    spec = column.spec
    if column.name in (DATE, PERIOD) and not spec.continuous:
        return "probe" if has_sides else "later"
    if column.location.table == "subjects" and "side" not in spec.model_fields_set:
        return "shared"
    if not has_sides:
        return "lower" if spec.continuous else "shared"
    return spec.side


def _pair_levels(levels: Levels, rule: PairRule, probes: Ints, references: Ints) -> Levels:
    """Return the levels of some trials under a rule, given the levels of all the samples."""
    if rule == "reference":
        return levels.take(references)
    if rule == "probe" or not levels.labels:
        return levels.take(probes)
    probe_levels, reference_levels = levels.take(probes), levels.take(references)
    if rule != "later":
        return combine_sides([probe_levels, reference_levels], lower=rule == "lower")
    # As an unsigned number the code -1 is the greatest, so a trial has no date if either sample has none.
    later = np.maximum(probe_levels.codes.view(np.uint32), reference_levels.codes.view(np.uint32))
    return replace(levels, codes=later.view(np.int32))


class GroupRanges(NamedTuple):
    """Where the samples of one group lie, once they are sorted by group."""

    usable: range
    failed: range
    """The failed templates."""


@dataclass(frozen=True)
class VectorSamples:
    """The samples of one system, as aligned arrays with a position for each vector."""

    scorer: Scorer
    """Scores these samples against each other. Its `lengths` are the vectors' lengths, with NaN for failed
    templates."""
    subjects: Ints
    """The number of each sample's person in the study."""
    profiles: Ints
    """A number for each sample's combination of groups, such as (female, north)."""
    is_reference: Bools
    sessions: Ints
    """Each sample's capture session as a number, or -1 where it is not known."""
    identities: Ints
    """A number for each sample, which two entries share only if they are one sample listed twice."""
    labels: Ints | None
    """If the system has a threshold for each group: which one each sample picks, as a position in the plan's
    `threshold.by_group.values`. It is -1 for a sample whose role does not pick the threshold."""
    instances: Ints
    """Each sample's eye or finger as a number, or -1 where it is not known."""
    ids: SampleColumn
    """Each sample's id, with a code for each."""
    conditions: SampleConditions = field(default_factory=SampleConditions)

    def __len__(self) -> int:
        return len(self.subjects)

    @property
    def failed(self) -> Bools:
        """Which samples are failed templates."""
        return np.isnan(self.scorer.lengths)

    def has_failed(self, position: int) -> bool:
        """Return whether the sample at one position is a failed template."""
        return bool(np.isnan(self.scorer.lengths[position]))

    def take(self, positions: Ints | Bools) -> "VectorSamples":
        """Return some of the samples."""
        scorer = self.scorer
        return VectorSamples(
            scorer=replace(scorer, file_rows=scorer.file_rows[positions], lengths=scorer.lengths[positions]),
            subjects=self.subjects[positions],
            profiles=self.profiles[positions],
            is_reference=self.is_reference[positions],
            sessions=self.sessions[positions],
            identities=self.identities[positions],
            labels=None if self.labels is None else self.labels[positions],
            instances=self.instances[positions],
            ids=self.ids_at(positions),
            conditions=self.conditions.take(positions),
        )

    def ids_at(self, positions: Ints | Bools) -> SampleColumn:
        """Return the ids of some of the samples."""
        assert self.ids.codes is not None
        return replace(self.ids, codes=self.ids.codes[positions])

    def sorted_by_group(self, groups: Ints) -> tuple["VectorSamples", list[GroupRanges]]:
        """Return the samples sorted by their `groups`, with failed templates last in each, and where each group lies.

        Within each of those ranges, the samples stay sorted by subject.
        """
        group_count = int(groups.max()) + 1
        keys = 2 * groups.astype(np.intp) + self.failed.astype(np.intp)
        edges = [0, *np.cumsum(np.bincount(keys, minlength=2 * group_count)).tolist()]
        ranges = []
        for group in range(group_count):
            start, first_failed, stop = edges[2 * group : 2 * group + 3]
            ranges.append(GroupRanges(range(start, first_failed), range(first_failed, stop)))
        return self.take(np.argsort(keys, kind="stable")), ranges


@dataclass(frozen=True)
class SystemVectors:
    """A system's samples as they were read, before any trials or searches are made of them."""

    samples: VectorSamples
    """Sorted by subject, and as yet without their conditions."""
    sample_ids: pl.Series
    """The id of each sample. One that has none is named after its row of the matrix, counted from 0, as "#12"."""
    table: AnyTable
    """The table that describes the vectors."""
    rows: Batch
    """The row of each sample in that table."""
    condition_reader: ConditionReader
    excluded_ids: pl.Series
    """The sample ids of the vectors whose subject is not in the subject table."""
    set_aside: Mapping[str, int]
    """How many rows of that table were dropped in reading or as repeats, by reason."""
    ids_by_row: pl.Series
    """The sample id of every row of the matrix, as in `sample_ids`."""
    file_names: FileNames | None
    """Finds the samples by the names of their files, if those are their ids."""

    def with_conditions(self, is_probe: Bools, has_sides: bool = True) -> VectorSamples:
        """Return the samples with their conditions. The arguments are those of `SampleConditions.read`."""
        conditions = SampleConditions.read(self.condition_reader, self.rows, self.samples.subjects, is_probe, has_sides)
        return replace(self.samples, conditions=conditions)


def embeddings_of(plan: Plan, system: str) -> tuple[Embeddings, str]:
    """Return a system's [embeddings] section, and its key in the plan."""
    spec = plan.systems[system].embeddings
    assert spec is not None
    return spec, f"systems.{system}.embeddings"


def open_vector_table(plan: Plan, system: str, inputs: Inputs) -> SidedTable:
    """Return the table that has a row for each of a system's vectors, with how it names people.

    A `Naming` is a column and a `Route` from it to the person: the column holds subject ids, or it holds sample ids for
    a pattern or the [samples] table to resolve. The result has the same naming for the probe and the reference.
    """
    spec, key = embeddings_of(plan, system)
    table = open_vectors(spec, inputs, key).table
    pattern = spec.subject_pattern
    route = choose_route(plan, pattern, has_subject_column=pattern is None and table.find(spec.subject) is not None)
    if route is None and spec.subject == "subject" and table.find(spec.sample):
        raise InputError(
            f"{table.name}: no column 'subject', so nothing says whose these samples are. Give {key}.subject_pattern "
            f"or a [samples] table (Kaldi's utt2spk will do), or name another column of subject ids in {key}.subject."
        )
    if route is None or route is Route.SUBJECT_COLUMN:
        naming = Naming(table.column(spec.subject, f"{key}.subject"))
    else:
        naming = Naming(table.column(spec.sample, f"{key}.sample"), route, pattern)
    sample_column = table.find(spec.sample)
    sample_columns: dict[Side, str] = {"probe": sample_column} if sample_column else {}
    no_prefix = ""  # The pattern's other named groups become columns, under their own names.
    described = with_pattern_columns(table, pattern, {no_prefix: naming.column})
    sided = SidedTable.of_one_person(with_vectors_corrected(plan, inputs, described, naming, sample_column), naming)
    return replace(sided, sample_columns=sample_columns)


def _profiles(population: Population) -> Ints:
    """Number each subject's combination of groups. The numbers sort first by the variables with the most groups."""
    profiles = np.zeros(len(population), np.intp)
    for grouping in sorted(population.groupings.values(), key=lambda grouping: -len(grouping.labels)):
        _, profiles = np.unique(profiles * len(grouping.labels) + grouping.codes, return_inverse=True)
    return profiles


def read_system_vectors(plan: Plan, system: str, inputs: Inputs, population: Population) -> SystemVectors:
    """Return a system's vectors with what is known of each, sorted by subject."""
    spec, key = embeddings_of(plan, system)
    file, recorded_table, _, file_names = open_vectors(spec, inputs, key)
    fingerprints = file.fingerprints()
    vector_count = len(fingerprints.lengths)
    sided = open_vector_table(plan, system, inputs)
    table = sided.table
    condition_reader = ConditionReader.find(plan, inputs, population, table, sided.sample_columns, probe_only=True)
    frame, batch = _read_table(plan, system, inputs, population, sided, condition_reader.columns)
    row_count = len(table.recorded_samples()[0]) if isinstance(table, CorrectedTable) else len(frame)
    if row_count != vector_count:
        raise row_count_error(table, row_count, file.name, vector_count, key)

    # The two differ where corrections have left rows out.
    vector_of_row = batch.raw(VECTOR).to_numpy() if batch.has(VECTOR) else np.arange(len(frame))
    frame = frame.with_columns(hash=fingerprints.hashes[vector_of_row], vector=vector_of_row).with_row_index("row")
    excluded_ids = frame.filter(pl.col("subject") < 0)["sample"]
    leading = ["subject", "sample", "session", "hash"]
    frame = frame.filter(pl.col("subject") >= 0).sort(*leading, pl.exclude("row", "vector", *leading))
    if frame.is_empty():
        raise InputError(f"{table.name}: none of its subjects is in the subject table. Check {key}.subject.")
    listed_count = len(frame)
    descriptions = frame.drop("row", "vector", "subject", "sample", "hash").columns
    frame = RepeatFinder(spec, key, inputs, file, fingerprints, population.ids).settle(frame, descriptions)
    frame = frame.with_columns(
        session=pl.col("session").rank("dense").cast(pl.Int64).fill_null(-1),
        instance=pl.col("instance").rank("dense").cast(pl.Int64).fill_null(-1),
        sample=pl.col("sample").fill_null(pl.format("#{}", "vector")),
    )

    rows = frame["row"].to_numpy().astype(np.intp)
    subjects = frame["subject"].to_numpy().astype(np.intp)
    samples = VectorSamples(
        scorer=Scorer(
            file=file,
            metric=spec.metric,
            file_rows=vector_of_row[rows],
            lengths=np.where(frame["failed"].to_numpy(), np.nan, fingerprints.lengths[vector_of_row[rows]]),
            ties=Float32Ties.of_system(plan, system, spec.direction),
        ),
        subjects=subjects,
        profiles=_profiles(population)[subjects],
        is_reference=frame["is_reference"].to_numpy(),
        sessions=frame["session"].to_numpy(),
        identities=frame["identity"].to_numpy(),
        labels=frame["label"].to_numpy() if "label" in frame.columns else None,
        instances=frame["instance"].to_numpy(),
        ids=SampleColumn(np.arange(len(frame)), frame["sample"], hashes_of_ids(frame["sample"])),
    )
    return SystemVectors(
        samples=samples,
        sample_ids=frame["sample"],
        table=table,
        rows=batch.take(rows),
        condition_reader=condition_reader,
        excluded_ids=excluded_ids,
        set_aside={**batch.set_aside, "repeated": listed_count - len(frame)},
        ids_by_row=_ids_by_row(recorded_table, spec, vector_count),
        file_names=file_names,
    )


def _ids_by_row(table: AnyTable, spec: Embeddings, count: int) -> pl.Series:
    """Return the id of every vector, before any correction, if a list of pairs may need them. Otherwise return none."""
    if spec.pairs is None:
        return pl.Series(dtype=pl.String)
    numbered = "#" + pl.int_range(count, eager=True).cast(pl.String)
    column = table.find(spec.sample)
    return table.whole([column]).text(column).fill_null(numbered) if column else numbered


def _read_table(
    plan: Plan, system: str, inputs: Inputs, population: Population, sided: SidedTable, condition_columns: list[str]
) -> tuple[pl.DataFrame, Batch]:
    """Return what the table says of each vector, in the table's order, and the rows that it comes from.

    The frame has `subject` (a person's number, or -1 if unknown), `is_reference`, `sample`, `session`, `instance`, the
    cells of the conditions, and `label` where thresholds vary by group.
    """
    spec, key = embeddings_of(plan, system)
    table, naming = sided.table, sided.namings["probe"]
    needs_roles = spec.trials == "probe_reference" or (spec.trials == "searches" and spec.gallery is None)
    role_column = table.column(spec.role, f"{key}.role") if needs_roles else None
    needs_ids = bool(spec.instance_pattern) or "sample" in spec.model_fields_set
    sample_column = table.column(spec.sample, f"{key}.sample") if needs_ids else table.find(spec.sample)
    session_column = table.column(spec.session, f"{key}.session") if spec.session else None
    system_labels = SystemLabels.find(plan, system, population, table)
    label_column = system_labels.column if system_labels else None
    table_instance_columns = instance_columns(inputs, table, spec.instance, f"{key}.instance")
    wanted = [naming.column, role_column, sample_column, session_column, label_column]
    wanted += [*table_instance_columns, *condition_columns]
    rows = table.whole(list(dict.fromkeys(column for column in wanted if column)))

    _refuse_summary_row(plan, rows, naming.column)
    finder = SubjectFinder(SubjectIdReader(plan, inputs, key, naming), inputs, population, spec.unknown_subjects)
    subjects = finder.numbers(rows)
    is_reference = np.zeros(len(rows), bool)
    if role_column:
        rows.required_text(role_column)  # This raises the error for a blank cell.
        is_reference = rows.choice(role_column, _ROLE_OF_WORD, "probe or reference") == _REFERENCE
    if sample_column and spec.pairs is not None:
        rows.required_text(sample_column)  # A list of pairs needs every sample's id, so a blank is an error.

    blank = pl.lit(None, pl.String)
    instances = None
    if table_instance_columns:
        instances = instance_names(rows, table_instance_columns)
    elif spec.instance is None and sample_column:
        # This reader is made for pairs of samples. Here it gets the one column on both sides, and one side is read.
        in_sample_table = PairInstances.from_sample_table(plan, inputs, probe=sample_column, reference=sample_column)
        if in_sample_table:
            instances = in_sample_table.names(rows, "probe")
    if spec.instance_pattern and sample_column:
        instances = with_pattern_instances(instances, rows.text(sample_column), as_tuple(spec.instance_pattern), key)
    frame = pl.DataFrame({"subject": subjects, "is_reference": is_reference}).with_columns(
        sample=rows.text(sample_column) if sample_column else blank,
        session=rows.text(session_column).str.to_lowercase() if session_column else blank,
        instance=blank if instances is None else instances,
        **{f"condition {number}": rows.text(column) for number, column in enumerate(condition_columns)},
    )
    _refuse_partly_known_instances(frame, rows)

    if system_labels is not None:
        # Only the samples of known people, in the role whose label picks the threshold, need a label.
        needed = subjects >= 0
        if role_column is not None:
            needed &= is_reference == system_labels.by_reference
        frame = frame.with_columns(label=system_labels.positions(rows, subjects, needed))
    return frame, rows


def _refuse_summary_row(plan: Plan, rows: Batch, id_column: str) -> None:
    """Refuse a last row such as "Total" or "Mean", which without a subject table would pass for a person."""
    ids_from_last = rows.text(id_column).reverse()
    if plan.subjects and plan.subjects.path:
        return
    last_id_occurs_once = ids_from_last.is_unique().head(1).any()
    if last_id_occurs_once and looks_like_summary(ids_from_last[0] or ""):
        raise rows.error(
            len(rows) - 1, f"{ids_from_last[0]!r} sums up the rows above, and is nobody's vector. Remove the row."
        )


def _refuse_partly_known_instances(frame: pl.DataFrame, rows: Batch) -> None:
    """Refuse a sample without an instance if its person's other samples have one."""
    person_has_instances = pl.col("instance").count().over("subject") > 0
    lacking = pl.col("instance").is_null() & person_has_instances & (pl.col("subject") >= 0)
    row = first_true(frame.select(lacking).to_series())
    if row is not None:
        raise rows.error(row, "this person's other samples say which eye or finger they are of. Fill in this one's.")
