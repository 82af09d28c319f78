"""Reading a 1:N system's searches, in whichever form the user's plan gives them.

One form is three tables: the searches, their candidates and the gallery's *manifest*, which lists the enrolled
references. That form is read here. The other is a complete list of scores, which `score_list.py` reads. Such a list may
come with a file of *true pairs*, which gives each probe's mated reference in place of subject ids.

- A `Naming` says which column identifies a table's people. A `SubjectIdReader` reads their ids from it, and a
  `SubjectFinder` turns the ids into the people's numbers in the study.
- A `SidedTable` is a table together with its namings.
- An *instance* is one of a person's eyes or fingers.
- `SystemLabels` reads the group by which the system picks a threshold, where it has one for each group.
- `table.find` returns a column's name as the table spells it, or None. `table.column` raises an error in place of None.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import first_true, quote_cell
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.corrected_table import CorrectedTable, corrected_table
from evenmatch.read.people.finder import SubjectFinder
from evenmatch.read.people.ids import IdIndex
from evenmatch.read.people.naming import Naming, SubjectIdReader, columns_of_listed_samples, with_people_corrected
from evenmatch.read.people.population import Population
from evenmatch.read.searches.candidates import (
    CandidateIds,
    SearchSide,
    gallery_people,
    identification_of,
    searches_from_table,
)
from evenmatch.read.searches.model import Searches
from evenmatch.read.searches.score_list import open_score_list
from evenmatch.read.trials.conditions import ConditionReader
from evenmatch.read.trials.instances import has_instance_column, instance_columns, instance_names
from evenmatch.read.trials.sides import SidedTable
from evenmatch.read.trials.system_labels import SystemLabels, threshold_side
from evenmatch.read.views import AnyTable


def read_searches(plan: Plan, system: str, inputs: Inputs, population: Population) -> Searches:
    """Return a system's gallery, searches and candidates."""
    spec, _ = identification_of(plan, system)
    if spec.scores is not None:
        return open_score_list(plan, system, inputs).searches(population)
    return _read_three_tables(plan, system, inputs, population)


def open_search_table(plan: Plan, system: str, inputs: Inputs) -> SidedTable | None:
    """Return the table that gives the subject of each search: the table of searches, or the list of scores.

    The result is None if the list of scores has no subject ids, and only a file of true pairs tells people apart.
    """
    spec, _ = identification_of(plan, system)
    if spec.searches is None:
        return open_score_list(plan, system, inputs).as_comparisons()
    table = _open_searches(plan, system, inputs)
    return SidedTable.of_one_person(table, Naming(table.column(spec.searches.subject, "subject")))


def other_subject_ids(plan: Plan, system: str, inputs: Inputs) -> Iterator[tuple[str, pl.Series]]:
    """Yield the subject ids that `open_search_table` does not give, as pairs of a table's name and some of its ids.

    They are the ids in the gallery's manifest, or those that are made up from a file of true pairs.
    """
    spec, key = identification_of(plan, system)
    if spec.gallery is None:
        score_list = open_score_list(plan, system, inputs)
        only_true_pairs_name_people = score_list.as_comparisons() is None
        if only_true_pairs_name_people:
            yield from score_list.subject_ids()
        return
    table = open_gallery(plan, system, inputs)
    id_reader = SubjectIdReader(plan, inputs, key, Naming(table.column(spec.gallery.subject, "subject")))
    for batch in table.batches([id_reader.column]):
        # A reference without a subject id only pads the gallery.
        named = batch.where(batch.text(id_reader.column).is_not_null().to_numpy(), reason="filler")
        yield table.name, id_reader.ids(named)


def _open_searches(plan: Plan, system: str, inputs: Inputs) -> AnyTable:
    """Return the table of searches, with any corrections made. A search's id is that of its sample."""
    spec, key = identification_of(plan, system)
    assert spec.searches is not None
    table = inputs.table(spec.searches, f"{key}.searches")
    naming = Naming(table.column(spec.searches.subject, "subject"))
    return with_people_corrected(plan, inputs, table, naming, table.column(spec.searches.search, "search"))


def open_gallery(plan: Plan, system: str, inputs: Inputs) -> AnyTable:
    """Return the gallery's manifest, with any corrections made. A reference's id is that of its sample."""
    spec, key = identification_of(plan, system)
    assert spec.gallery is not None
    table = inputs.table(spec.gallery, f"{key}.gallery")
    naming = Naming(table.column(spec.gallery.subject, "subject"))
    return with_people_corrected(plan, inputs, table, naming, table.column(spec.gallery.reference, "reference"))


def _open_candidates(plan: Plan, system: str, inputs: Inputs, searches: AnyTable, manifest: AnyTable) -> AnyTable:
    """Return the table of candidates, without those of any searches and references that corrections exclude."""
    spec, key = identification_of(plan, system)
    assert spec.candidates is not None
    table = inputs.table(spec.candidates, f"{key}.candidates")
    if not isinstance(searches, CorrectedTable) or not isinstance(manifest, CorrectedTable):
        return table
    sides = [
        columns_of_listed_samples(table.column(spec.candidates.search, "search"), *searches.recorded_samples()),
        columns_of_listed_samples(table.column(spec.candidates.reference, "reference"), *manifest.recorded_samples()),
    ]
    return corrected_table(inputs, table, searches.corrections, sides)


def _read_three_tables(plan: Plan, system: str, inputs: Inputs, population: Population) -> Searches:
    """Return the searches that a table of searches, a table of candidates and a gallery's manifest describe."""
    spec, key = identification_of(plan, system)
    assert spec.searches and spec.gallery and spec.candidates
    search_table = _open_searches(plan, system, inputs)
    manifest = open_gallery(plan, system, inputs)
    candidate_table = _open_candidates(plan, system, inputs, search_table, manifest)

    by_reference = threshold_side(plan, system) == "reference"
    system_labels = SystemLabels.find(plan, system, population, manifest if by_reference else search_table)
    label_columns = [system_labels.column] if system_labels and system_labels.column else []
    search_column = search_table.column(spec.searches.search, "search")
    probe_naming = Naming(search_table.column(spec.searches.subject, "subject"))
    conditions = ConditionReader.find(plan, inputs, population, search_table, sample_columns={}, probe_only=True)

    # Eyes and fingers are of use only if both tables name them.
    probe_instance_columns, reference_instance_columns = [], []
    probes_have_instances = has_instance_column(search_table, spec.searches.instance)
    if probes_have_instances and has_instance_column(manifest, spec.gallery.instance):
        instance_key = f"{search_table.key}.instance and gallery.instance"
        probe_instance_columns = instance_columns(inputs, search_table, spec.searches.instance, instance_key)
        reference_instance_columns = instance_columns(inputs, manifest, spec.gallery.instance, instance_key)

    columns = [search_column, probe_naming.column, *conditions.columns, *probe_instance_columns]
    search_rows = _one_row_each(search_table, "search", columns if by_reference else columns + label_columns)
    finder = SubjectFinder(SubjectIdReader(plan, inputs, key, probe_naming), inputs, population, spec.unknown_subjects)
    subjects = finder.numbers(search_rows)
    if (subjects < 0).all():
        raise InputError(
            f"{search_table.name}: none of its subjects is in the subject table. Check {search_table.key}.subject."
        )

    reference_column = manifest.column(spec.gallery.reference, "reference")
    reference_naming = Naming(manifest.column(spec.gallery.subject, "subject"))
    columns = [reference_column, reference_naming.column, *reference_instance_columns]
    reference_rows = _one_row_each(manifest, "reference", columns + label_columns if by_reference else columns)
    id_reader = SubjectIdReader(plan, inputs, key, reference_naming)
    people, unknown_ids, warnings = gallery_people(id_reader, inputs, population, reference_rows)

    search_ids = search_rows.text(search_column)
    probes = SearchSide(
        rows=search_rows,
        people=subjects,
        sample_ids=search_ids,
        instances=instance_names(search_rows, probe_instance_columns) if probe_instance_columns else None,
        candidate_ids=CandidateIds(
            columns=(candidate_table.column(spec.candidates.search, "search"),),
            index=IdIndex(search_ids),
            noun="search",
            listed_in=search_table.name,
        ),
    )
    reference_ids = reference_rows.text(reference_column)
    references = SearchSide(
        rows=reference_rows,
        people=people,
        sample_ids=reference_ids,
        instances=instance_names(reference_rows, reference_instance_columns) if reference_instance_columns else None,
        candidate_ids=CandidateIds(
            columns=(candidate_table.column(spec.candidates.reference, "reference"),),
            index=IdIndex(reference_ids),
            noun="reference",
            listed_in=f"the gallery ({manifest.name})",
        ),
        unknown_ids=unknown_ids,
    )
    is_also_reference = np.zeros(
        len(subjects), np.bool_
    )  # In this form, no probe is taken to be in the gallery itself.
    searches = searches_from_table(
        plan, system, population, candidate_table, probes, references, conditions, system_labels, is_also_reference
    )
    return replace(searches, warnings=warnings)


def _one_row_each(table: AnyTable, noun: str, columns: list[str]) -> Batch:
    """Return some columns of a table with one row for each id, sorted by id. The ids are in `columns[0]`.

    Exact duplicates are dropped and counted. An id that is repeated with other values is an error, in which `noun` says
    what it is the id of.
    """
    columns = list(dict.fromkeys(columns))
    batch = table.whole(columns)
    ids = batch.required_text(columns[0])
    if ids.n_unique() < len(ids):
        text = pl.DataFrame({column: batch.text(column) for column in columns})
        is_first = text.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
        batch = batch.where(is_first, "duplicate")
        ids = batch.text(columns[0])
        row = first_true(~ids.is_first_distinct())
        if row is not None:
            earlier = batch.place(first_true(ids == ids[row]) or 0)
            raise batch.error(
                row,
                f"{noun} {quote_cell(ids[row])} is also at {earlier}, with another value of "
                f"{' or '.join(map(repr, columns[1:]))}. Give each {noun} an id of its own.",
            )
    return batch.take(ids.arg_sort().to_numpy())
