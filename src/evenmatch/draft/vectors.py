"""A system of embeddings: whose its vectors are, and which pairs to compare."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from evenmatch._arrays import Floats
from evenmatch.draft.attributes import describe_rows, instance_columns, instance_key, pattern_of
from evenmatch.draft.columns import Column, share_in
from evenmatch.draft.comparisons import list_keys
from evenmatch.draft.files import Seen, as_text
from evenmatch.draft.keys import Draft, Keys, Noted, Open, path_or_keys
from evenmatch.draft.lookups import Lookups
from evenmatch.draft.names import names_people, probe_likeness, squashed
from evenmatch.draft.roles import id_columns, label_column
from evenmatch.draft.sides import Evidence, Link, best_link
from evenmatch.errors import InputError
from evenmatch.plan.embeddings import Embeddings
from evenmatch.read.embeddings.containers import vector_columns
from evenmatch.read.embeddings.file import open_vectors
from evenmatch.read.inputs import Inputs

_MOST_COMPARED = 400


@dataclass(frozen=True)
class Vectors:
    seen: Seen
    keys: Keys
    rows: Seen | None = None
    """The table with a row to each vector."""
    link: Link | None = None


def read_vectors(seen: Seen, lookups: Lookups, folder: Path) -> Vectors:
    found = list(_described(seen, lookups, folder))
    linked = [vectors for vectors in found if vectors.link]
    if best := next((vectors for vectors in linked if vectors.link and vectors.link.roster), next(iter(linked), None)):
        return best
    if found:
        question = "cannot tell whose the vectors are. Name the column of people, or put `subject_pattern` in its place"
        return replace(found[0], keys=found[0].keys | {"subject": Open("subject", question)})
    question = "name a table with a row for each vector, in order, and the column subject"
    return Vectors(seen, seen.keys() | {"samples": Open("samples", question)})


def _described(seen: Seen, lookups: Lookups, folder: Path) -> Iterator[Vectors]:
    """With the ids in the file, and with each table that has a row for each vector."""
    inputs = Inputs(folder)
    listed = [found.table for found in lookups.samples]
    # Each model may have its own list, in its own order, beside its vectors.
    tables = sorted(lookups.tables, key=lambda table: (-table.likeness(seen.paths[0]), table not in listed))
    for number, table in enumerate([None, *tables]):
        if table is not None and len(table.unnamed) == 1:
            table.rename({table.unnamed[0]: "sample" if table.rows[:, 0].is_unique().all() else "subject"})
        keys = seen.keys() | ({"samples": path_or_keys(table.keys())} if table else {})
        try:
            file, own = open_vectors(Embeddings.model_validate(keys), inputs, f"embeddings {number}")
            numbers = {name for run in vector_columns(own, None) if len(run) > 3 or not table for name in run}
            numbers = numbers if len(numbers) != 2 else set()
            rows = table or Seen(seen.paths, as_text(own.whole([name for name in own.columns if name not in numbers])))
        except InputError:
            continue
        if len(rows.rows) == len(matrix := file.matrix()):
            yield _linked(Vectors(seen, keys, rows), rows, matrix, lookups)


def _linked(vectors: Vectors, rows: Seen, matrix: Floats, lookups: Lookups) -> Vectors:
    """The ids are tried as those of scores are, on all pairs of the first vectors."""
    ids = id_columns(rows)
    keys, unique = dict(vectors.keys), [column for column in ids if column.is_unique]
    sample = next((own for own in unique if own.name == rows.column("sample")), next(iter(unique), None))
    keys |= {"sample": sample.name} if sample and squashed(sample.name) != "sample" else {}
    people = [own for own in ids if names_people(own.name)] or [
        own for own in ids if not own.is_unique and (own.name == rows.column("subject") or lookups.roster_of(own.cells))
    ]
    if people:
        keys |= {"subject": people[0].name} if squashed(people[0].name) != "subject" else {}
        return replace(vectors, keys=keys, link=Link.of_one(people[0], lookups))
    for column in sorted(ids, key=lambda own: own is not sample):
        chosen = np.sort(column.cells.arg_sort().to_numpy()[:_MOST_COMPARED])
        with np.errstate(all="ignore"):
            some = np.asarray(matrix[chosen], np.float64)
            some /= np.linalg.norm(some, axis=1, keepdims=True)
            first, second = np.triu_indices(len(some), 1)
            scores = (some @ some.T)[first, second]
        pairs = pl.DataFrame({"probe": column.cells[chosen[first]], "reference": column.cells[chosen[second]]})
        link = best_link(Evidence(Seen(rows.paths, pairs), lookups, scores, None), [])
        if link and all(side.cut for side in link.sides) and column is sample:
            return replace(vectors, keys=keys, link=link.along(column))
        if link and all(side.is_direct for side in link.sides):
            return replace(vectors, keys=keys | {"subject": column.name}, link=Link.of_one(column, lookups))
    return replace(vectors, keys=keys)


def add_vectors(draft: Draft, vectors: Vectors, lists: Sequence[Seen]) -> Seen | None:
    """Gives the pair list that it used."""
    keys, rows, link, used = dict(vectors.keys), vectors.rows, vectors.link, None
    if link is not None and (pattern := pattern_of(draft, link)):
        keys["subject_pattern"] = pattern
    if rows is not None and link is not None:
        sample = rows.columns.get(str(keys.get("sample", rows.column("sample"))))
        taken = {link.sides[0].column.name, *([sample.name] if sample else [])}
        instances = instance_columns(rows.columns.values())
        keys |= instance_key(instances)
        taken |= {*instances, "labels"}
        taken |= describe_rows(draft, rows.undated, link, taken | {"role"})
        draft.note_unused(str(rows), (name for name in rows.columns if name not in taken | set(draft.variables)))
        for table in sorted(lists, key=lambda own: not (own.layout or label_column(own))):
            if sample and table is not rows and (pairs := _pair_list(table, sample)):
                keys |= {"trials": "pair_list", "pairs": path_or_keys(pairs)}
                used = table
                break
    keys["metric"] = Noted("cosine", 'or "dot", "euclidean"')
    draft.add_system(vectors.seen.name, {"embeddings": keys})
    return used


def _pair_list(table: Seen, sample: Column) -> Keys | None:
    if table.layout == "lfw":
        return table.keys()
    sides = [column for column in id_columns(table) if share_in(column.distinct, sample.distinct) > 0.5]
    label = label_column(table)
    if len(sides) != 2:
        # A list that does not fit is for the run to refuse. Without it, all pairs would be compared.
        sides = id_columns(table) if label else []
    if len(sides) != 2:
        return None
    reference, probe = sides if table.unnamed else sorted(sides, key=lambda own: probe_likeness(own.name))
    names = {reference.name: "reference", probe.name: "probe"}
    if not table.unnamed:
        return table.keys() | {key: name for name, key in names.items() if squashed(name) != key}
    return list_keys(table, names | ({label.name: "mated"} if label else {}))
