"""Checking who is mated among a system's vectors, by the checks that tables of scores pass too (see `read.checks`).

The checks are given the scores of a few pairs: those at the start of a list of pairs, or else pairs drawn at random. A
*position* is a sample's place in `VectorSamples`.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from evenmatch._arrays import Ints
from evenmatch.plan.files import as_tuple
from evenmatch.plan.model import Plan
from evenmatch.read.checks.mated import check_all_set_aside
from evenmatch.read.checks.mating import check_mating
from evenmatch.read.checks.sample import SAMPLE_ROWS, Reading, SampleColumns, TrialSample, recorded_sexes
from evenmatch.read.checks.strangers import check_strangers
from evenmatch.read.embeddings.alignment import Pairs, check_alignment, draw_mated, draw_non_mated
from evenmatch.read.embeddings.described import open_vectors
from evenmatch.read.embeddings.samples import SystemVectors, embeddings_of
from evenmatch.read.inputs import Inputs
from evenmatch.read.paired_files import section_of
from evenmatch.read.people.naming import has_subject_table
from evenmatch.read.people.population import Population
from evenmatch.read.trials.checked import condition_columns
from evenmatch.read.trials.drawn import text_or_blank
from evenmatch.read.trials.instances import instance_columns
from evenmatch.read.trials.model import MATED, NON_MATED, Source, Trials
from evenmatch.read.trials.spare_columns import spare_columns

_MOST_ROWS_READ_AGAIN = 1_000_000


def check_vectors(
    plan: Plan,
    system: str,
    inputs: Inputs,
    population: Population,
    vectors: SystemVectors,
    listed: Source[Trials] | None = None,
) -> None:
    """Raise a question if the scores speak against whose the vectors are. `listed` are the trials of a pair list."""
    spec, key = embeddings_of(plan, system)
    check_alignment(vectors, spec, key)

    samples = vectors.samples
    if listed is None:
        chosen = [draw_mated(samples, SAMPLE_ROWS), draw_non_mated(samples, SAMPLE_ROWS)]
    else:
        chosen = _first_listed_pairs(listed)
    probe = np.concatenate([pairs.first for pairs in chosen])
    reference = np.concatenate([pairs.second for pairs in chosen])
    ids = vectors.sample_ids
    ids = ids.set(ids.str.contains(r"^#\d+$"), None)  # Such an id only stands in for a lacking one.
    rows = pl.DataFrame(
        {
            "score": samples.scorer.of_pairs(probe, reference),
            "mated": samples.subjects[probe] == samples.subjects[reference],
            "probe_subject": population.ids.gather(samples.subjects[probe]),
            "reference_subject": population.ids.gather(samples.subjects[reference]),
            "probe": ids.gather(probe),
            "reference": ids.gather(reference),
        }
    )
    reading = Reading(
        section=section_of(key),
        confirmed=spec.confirmed,
        subject_pattern=spec.subject_pattern,
        subject_keys=sorted({"subject"} & spec.model_fields_set),
        listed_people=population.ids if has_subject_table(plan) else None,
        sexes=recorded_sexes(plan, population),
        placeholder_ids=plan.subjects.placeholder_ids if plan.subjects else (),
        instance_patterns=as_tuple(spec.instance_pattern),
        denies_instances="" in (spec.instance, spec.instance_pattern),
        conditions=condition_columns(vectors.condition_reader, vectors.table),
    )
    file_rows = samples.scorer.file_rows
    described = _described(plan, system, inputs, file_rows[probe], file_rows[reference])
    sample = TrialSample(samples.scorer.file.name, rows, described=described)
    if not sample.mated.any() and not len(draw_mated(samples, SAMPLE_ROWS).first):
        of_one_person = draw_mated(replace(samples, instances=np.zeros_like(samples.instances)), SAMPLE_ROWS)
        if len(of_one_person.first):
            check_all_set_aside(sample, samples.scorer.of_pairs(*of_one_person), reading, "instance")
    check_mating(sample, reading)
    check_strangers(sample, reading)


def _first_listed_pairs(source: Source[Trials]) -> list[Pairs]:
    """Return some of a list's mated pairs and some of its non-mated ones, from the starts of up to three parts."""
    count = len(source.parts)
    parts = [source.parts[position] for position in sorted({0, count // 2, count - 1})]
    chosen = [Pairs(np.empty(0, np.intp), np.empty(0, np.intp))]
    for part in parts:
        trials = next(source.reader.read(part), None)
        if trials is None or trials.samples is None:
            continue
        probes, references = trials.samples.probe, trials.samples.reference
        # The codes of the samples' ids are their positions.
        assert probes and references and probes.codes is not None and references.codes is not None
        for kind in (MATED, NON_MATED):
            rows = np.flatnonzero((trials.kind == kind) & ~np.isnan(trials.score))
            rows = np.random.default_rng(0).permutation(rows)[: SAMPLE_ROWS // len(parts)]
            chosen.append(Pairs(probes.codes[rows], references.codes[rows]))
    return chosen


def _described(plan: Plan, system: str, inputs: Inputs, probe_rows: Ints, reference_rows: Ints) -> SampleColumns | None:
    """Return what the unused columns of the vectors' table say of the samples in some of its rows, if it has any."""
    spec, key = embeddings_of(plan, system)
    _, table, other_columns, _ = open_vectors(spec, inputs, key)
    instance = instance_columns(inputs, table, spec.instance, f"{key}.instance")
    used = [spec.subject, spec.sample, spec.role, *instance]
    spare = [column for column in spare_columns(table, used) if column in other_columns]
    if not spare or table.rows > _MOST_ROWS_READ_AGAIN:
        return None
    batch = table.whole(spare)
    cells = pl.DataFrame({name: text_or_blank(batch, name) for name in spare})
    return SampleColumns(section_of(key), cells[probe_rows], cells[reference_rows], instance)
