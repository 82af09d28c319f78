"""Searches from three tables: the searches, their candidates and the gallery's manifest."""

import numpy as np
import polars as pl

from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import first, shown
from evenmatch.read.formats.table import Table
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.finder import SubjectFinder, SubjectNames
from evenmatch.read.people.ids import IdIndex
from evenmatch.read.people.population import Population
from evenmatch.read.people.system_labels import SystemLabels
from evenmatch.read.searches.candidates import CandidateReader, Lookup, search_numbers
from evenmatch.read.searches.gallery import enrolled_people
from evenmatch.read.searches.labels import search_labels, side_of
from evenmatch.read.searches.model import Searches
from evenmatch.read.trials.conditions import Conditions
from evenmatch.read.trials.facts import condition_facts, sample_facts
from evenmatch.read.trials.instances import OTHER_INSTANCE, instance_columns, instance_names, not_enrolled
from evenmatch.read.trials.model import Source
from evenmatch.read.trials.scores import ScoreColumn, Ties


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
    found = Conditions.find(plan, inputs, population, listed)
    enrolled_as = instance_columns(inputs, manifest, spec.gallery.instance, f"{manifest.key}.instance")
    searched_as = instance_columns(inputs, listed, spec.searches.instance, f"{listed.key}.instance")
    searches = _one_row_each(
        listed, "search", [search, subject, *found.columns, *searched_as, *label * (not by_reference)]
    )
    finder = SubjectFinder(SubjectNames(plan, inputs, key), inputs, population, spec.unknown_subjects)
    subjects = finder.numbers(searches, subject)
    search_ids, known = searches.text(search), subjects >= 0
    if not known.any():
        raise InputError(f"{listed.name}: none of its subjects is in the subject table. Check {listed.key}.subject.")

    reference = manifest.column(spec.gallery.reference, "reference")
    owner = manifest.column(spec.gallery.subject, "subject")
    references = _one_row_each(manifest, "reference", [reference, owner, *enrolled_as, *label * by_reference])
    people, warnings = enrolled_people(plan, inputs, population, key, references, owner)
    reference_ids, labelled = references.text(reference), people < len(population)

    other = np.zeros(len(subjects), np.bool_)
    if searched_as and enrolled_as:
        other = not_enrolled(
            subjects, instance_names(searches, searched_as), people, instance_names(references, enrolled_as)
        )
    searches = searches.where(known, "unknown_subject").where(~other[known], OTHER_INSTANCE)
    subjects = subjects[known & ~other]
    conditions, baseline = found.of_whole(searches, subjects)

    score = table.column(spec.candidates.score, "score")
    reader = CandidateReader(
        table,
        ScoreColumn(score, spec.direction, spec.failure_values, key, Ties.of(plan, system, spec.direction)),
        Lookup(
            (table.column(spec.candidates.search, "search"),), IdIndex(search_ids),
            search_numbers(known, other), "search", listed.name,
        ),
        Lookup(
            (table.column(spec.candidates.reference, "reference"),), IdIndex(reference_ids),
            people, "reference", f"the gallery ({manifest.name})",
        ),
        subjects,
    )  # fmt: skip
    facts = [
        sample_facts(subjects, searches.text(search).to_frame("probe_sample")),
        condition_facts(subjects, conditions, found.of_people),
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
        conditions=conditions,
        baseline=baseline,
        of_people=found.of_people,
    )


def _one_row_each(table: Table, kind: str, columns: list[str]) -> Batch:
    """The rows, sorted by the id in the first column. A repeated id must come with the same values."""
    columns = list(dict.fromkeys(columns))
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
