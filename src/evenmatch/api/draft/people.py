"""The subject table, the sample table and the variables of a draft."""

import re
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from evenmatch.api.draft.tables import Keys, Noted, Seen, squashed
from evenmatch.errors import InputError
from evenmatch.plan.variables import Kind, Variable
from evenmatch.read.formats.batch import Batch

_MOST_GROUPS = 50
_QUARTILES = Noted(4, "or cut points of your own, such as bins = [30, 50]")
_MOST_CODES = 12
_MOST_VARIABLES = 20
_NOT_DEMOGRAPHIC = {
    "device", "site", "operator", "date", "form", "formversion", "method", "role", "session", "set", "split",
    "name", "notes", "comment", "visit", "sample",
}  # fmt: skip
_OTHER_NAMES: dict[str, Kind] = {
    "skintone": "skin_lightness", "skincolour": "skin_lightness", "skincolor": "skin_lightness",
    "monk": "skin_lightness", "fitzpatrick": "skin_lightness", "lstar": "skin_lightness",
    "skinl": "skin_lightness", "skinlstar": "skin_lightness", "skintype": "skin_lightness",
    "ethnicgroup": "ethnicity", "countryofbirth": "birthplace", "placeofbirth": "birthplace",
    "countryofresidence": "residence", "language": "native_language", "firstlanguage": "native_language",
    "agegroup": "age", "ageband": "age", "ageyears": "age", "heightcm": "height", "weightkg": "weight",
}  # fmt: skip


@dataclass
class People:
    """What the tables of people and samples say."""

    subjects: Keys | None = None
    samples: Keys | None = None
    variables: dict[str, Keys] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    """Columns that did not become variables."""
    ids: pl.Series | None = None
    owners: pl.DataFrame | None = None
    """The sample table's `sample` and `subject`."""


def read_people(subjects: Seen | None, samples: Seen | None, named: Sequence[pl.Series]) -> People:
    """`named` holds columns of the other tables, which help to find the column of ids."""
    people = People()
    if samples is not None:
        _read_samples(people, samples)
    if (table := subjects or samples) is None or "utt2spk" in table.layouts:
        return people
    columns = [column for column in table.columns if column != table.vector]
    batch = table.table().whole(columns)
    key = _id_column(table, batch, named)
    variables, left_out = variables_in(batch, key, [column for column in columns if column != key])
    born, captured = table.column("birth_date"), table.column("capture_date")
    if born and captured and "age" not in variables:
        variables["age"] = {"birth_date": born, "capture_date": captured, "quantiles": _QUARTILES}
        left_out = [column for column in left_out if column not in (born, captured)]
    if subjects is not None or variables:
        people.subjects = {"path": table.path} | ({} if squashed(key) == "subject" else {"subject": key})
        people.ids, people.variables, people.left_out = batch.text(key).unique(), variables, left_out
    return people


def _read_samples(people: People, samples: Seen) -> None:
    kaldi = "utt2spk" in samples.layouts
    columns = ["sample", "subject"] if kaldi else [samples.column("sample"), samples.column("subject")]
    if columns[0] and columns[1]:
        batch = samples.table("utt2spk" if kaldi else None).whole([columns[0], columns[1]])
        people.owners = pl.DataFrame({"sample": batch.text(columns[0]), "subject": batch.text(columns[1])})
        people.samples = {"path": samples.path, "layout": "utt2spk"} if kaldi else samples.keys("sample", "subject")


def _id_column(table: Seen, batch: Batch, named: Sequence[pl.Series]) -> str:
    if column := table.column("subject"):
        return column

    def merit(column: str) -> tuple[bool, bool, bool]:
        ids = batch.text(column)
        known = ids.drop_nulls().unique().to_list()
        used = any(values.head(200).str.contains_any(known).all() for values in named)
        return ids.n_unique() == len(ids), used, squashed(column).endswith("id")

    return max(batch.frame.columns, key=merit)


def variables_in(batch: Batch, key: str, columns: Sequence[str]) -> tuple[dict[str, Keys], list[str]]:
    """A variable for each column that looks demographic, and the other columns."""
    variables: dict[str, Keys] = {}
    left_out = []
    ids = batch.text(key)
    for column in columns:
        values = batch.text(column)
        name = _name_of(column, variables)
        kind = Variable().kind_of(name) or _OTHER_NAMES.get(squashed(name))
        answers = pl.DataFrame({"id": ids, "value": values.str.to_lowercase()}).drop_nulls().unique()
        per_person = answers["id"].n_unique() == len(answers)
        wanted = name and name not in variables and squashed(column) not in _NOT_DEMOGRAPHIC
        room = kind is not None or len(variables) < _MOST_VARIABLES
        grouping = _grouping(batch, column, ids.n_unique()) if wanted and per_person and room else None
        if grouping is None or name.endswith("_method"):
            left_out.append(column)
            continue
        variables[name] = {} if name == column.strip().casefold() else {"column": column}
        if Variable().kind_of(name) is None and kind is not None:
            variables[name]["kind"] = kind
        variables[name] |= grouping
    return variables, left_out


def _name_of(column: str, taken: Container[str]) -> str:
    """A name that reads well in a report: `Age (years)` is `age`, unless that is taken."""
    bare = re.sub(r"\(.*\)\s*$", "", column)
    short, full = ("_".join(re.sub(r"[+*()\[\]?:]", " ", text).casefold().split()) for text in (bare, column))
    return short if short and short not in taken else full


def _grouping(batch: Batch, column: str, people: int) -> Keys | None:
    values = batch.text(column).drop_nulls()
    spellings = values.value_counts(name="rows").sort("rows", values.name, descending=[True, False])[values.name]
    groups = sorted({label.casefold(): label for label in reversed(spellings.to_list())}.values())
    words = [label for label in groups if not any(character.isdigit() for character in label)]
    if len(groups) > _MOST_CODES and len(words) <= 3:
        with suppress(InputError):
            numbers = batch.numbers(column, missing=tuple(words))
            # Whole numbers that never repeat are ids.
            if len(groups) < people or np.nanmax(numbers % 1) > 0:
                unknown = {"missing": Noted(words, "cells that are not numbers")} if words else {}
                return {"quantiles": _QUARTILES, **unknown}
    if 2 <= len(groups) <= min(_MOST_GROUPS, max(2, people // 2)):
        return {"groups": Noted(groups, "as found in the data")}
    return None
