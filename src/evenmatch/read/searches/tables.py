"""Searches from three tables: the searches, their candidates and the gallery's manifest."""

import numpy as np
import polars as pl

from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import first, shown
from evenmatch.read.formats.table import Table
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.finder import SubjectFinder
from evenmatch.read.people.ids import IdIndex
from evenmatch.read.people.population import Population
from evenmatch.read.people.system_labels import SystemLabels
from evenmatch.read.searches.candidates import CandidateReader, Lookup
from evenmatch.read.searches.gallery import enrolled_people
from evenmatch.read.searches.labels import search_labels, side_of
from evenmatch.read.searches.model import Searches
from evenmatch.read.trials.facts import condition_columns, conditions, sample_facts
from evenmatch.read.trials.model import Source


def read_three_tables(plan: Plan, system: str, inputs: Inputs, population: Population) -> Searches:
    spec, key = plan.systems[system].identification, f"systems.{system}.identification"
    assert spec is not None and spec.searches and spec.gallery and spec.candidates
    listed = inputs.table(spec.searches, f"{key}.searches")
    manifest = inputs.table(spec.gallery, f"{key}.gallery")
    table = inputs.table(spec.candidates, f"{key}.candidates")
    by_reference = side_of(plan, system) == "reference"
    labels = SystemLabels.find(plan, system, population, manifest if by_reference else listed)
    label = [labels.column] if labels and labels.column else []

    search = listed.column(spec.searches.search, "search")
    subject = listed.column(spec.searches.subject, "subject")
    captured = condition_columns(listed)
    searches = _one_row_each(listed, "search", [search, subject, *captured.values(), *label * (not by_reference)])
    subjects = SubjectFinder(plan, inputs, population, key, spec.unknown_subjects).numbers(searches, subject)
    search_ids, known = searches.text(search), subjects >= 0
    if not known.any():
        raise InputError(f"{listed.name}: none of its subjects is in the subject table. Check {listed.key}.subject.")
    searches, subjects = searches.where(known, "unknown_subject"), subjects[known]

    reference = manifest.column(spec.gallery.reference, "reference")
    owner = manifest.column(spec.gallery.subject, "subject")
    references = _one_row_each(manifest, "reference", [reference, owner, *label * by_reference])
    people, warnings = enrolled_people(plan, inputs, population, key, references, owner)
    reference_ids, labelled = references.text(reference), people < len(population)

    reader = CandidateReader(
        table,
        table.column(spec.candidates.score, "score"),
        Lookup(
            (table.column(spec.candidates.search, "search"),), IdIndex(search_ids),
            np.where(known, np.cumsum(known) - 1, -1), "search", listed.name,
        ),
        Lookup(
            (table.column(spec.candidates.reference, "reference"),), IdIndex(reference_ids),
            people, "reference", f"the gallery ({manifest.name})",
        ),
        subjects, spec, key,
    )  # fmt: skip
    probes = {"probe_sample": searches.text(search), **conditions(plan, searches, captured)}
    facts = [
        sample_facts(subjects, pl.DataFrame(probes)),
        sample_facts(people[labelled], reference_ids.filter(labelled).to_frame("reference_sample")),
    ]
    return Searches(
        people,
        subjects,
        np.isin(subjects, people),
        Source(reader, table.parts, table.name, table.rows),
        table="candidates",
        complete=False,
        labels=search_labels(labels, searches, subjects, references, people),
        ledger={
            "searches": {"used": len(searches), **searches.set_aside},
            "gallery": {"used": len(references), **references.set_aside},
        },
        facts=pl.concat(facts),
        warnings=warnings,
    )


def _one_row_each(table: Table, kind: str, columns: list[str]) -> Batch:
    """The rows, sorted by the id in the first column. A repeated id must come with the same values."""
    batch = table.whole(columns)
    ids = batch.required(columns[0])
    if ids.n_unique() < len(ids):
        text = pl.DataFrame({column: batch.text(column) for column in columns})
        batch = batch.where(text.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy(), "duplicate")
        ids = batch.text(columns[0])
        if (row := first(~ids.is_first_distinct())) is not None:
            earlier = batch.place(first(ids == ids[row]) or 0)
            raise batch.error(
                row,
                f"{kind} {shown(ids[row])} is also at {earlier}, with another value of "
                f"{' or '.join(map(repr, columns[1:]))}. Give each {kind} an id of its own.",
            )
    return batch.take(ids.arg_sort().to_numpy())
