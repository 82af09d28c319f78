"""The arguments `embeddings`, `labels`, `groups` and `samples` of `evaluate`, as the inputs of an ordinary plan.

Each model's matrix becomes a system. The other three become one *sample table* with a row for each vector, which all
the systems share. The faults that a caller is likely to make are caught here, so that the message can name their own
arguments and rows. Rows are counted from 0, as in Python.
"""

import os
import warnings
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import polars as pl

from evenmatch.api.arrays import has_named_columns, named_columns, to_column, to_matrix
from evenmatch.errors import InputError, suggestion
from evenmatch.plan.load import ONLY_SYSTEM
from evenmatch.read.demographics.variables import advice_to_cut
from evenmatch.read.embeddings.file import failed_templates
from evenmatch.read.formats.cells import BadCellError, as_text, check_float_ids, first_true, quote_cell
from evenmatch.read.formats.container import matching_columns

_SAMPLE_TABLE = "<labels and groups>"
_UNNAMED_GROUPS = "group"
"""The variable's name where `groups` is one array without a name."""
_FEW_PEOPLE = 12
"""In a study of no more people than this, each may well be alone in a group."""
_CALLS_BELOW_CALLER = 5
"""How deep `_checked_matrix` lies below the line that called `evaluate`, which a warning should point to."""


def group_columns(groups: Any) -> dict[str, Any]:
    """Return the argument `groups` as columns by their names."""
    if groups is None:
        return {}
    if isinstance(groups, Mapping) or has_named_columns(groups):
        return named_columns(groups)
    names = [groups] if isinstance(groups, str) else groups
    if isinstance(names, list | tuple) and len(names) == 1:
        raise InputError(
            "groups: give the values, one for each row, as in groups={'sex': sexes}.", "Names of columns go in by=."
        )
    name = getattr(groups, "name", None)
    return {name if name and isinstance(name, str) else _UNNAMED_GROUPS: groups}


def chosen_groups(columns: Mapping[str, Any], names: Collection[str], has_subject_table: bool) -> dict[str, Any]:
    """Return the columns of `groups` that have these names. Any other name must be left to a subject table."""
    chosen = {}
    for name in names:
        matches = matching_columns(name, list(columns))
        if matches:
            chosen[name] = columns[matches[0]]
        elif not has_subject_table:
            remedy = suggestion(name, columns) if columns else f"Give groups={{{name!r}: ...}}, a value for each row."
            raise InputError(f"by: {name!r} is not among the `groups`.", remedy)
    return chosen


def embedding_systems(
    embeddings: Any, table: pl.DataFrame, metric: str | None, direction: str | None, frames: dict[str, object]
) -> dict[str, dict[str, Any]]:
    """Return the plan's section `systems` for one matrix or a mapping of several, and add what it names to `frames`.

    `table` is the sample table.
    """
    settings = {"samples": _SAMPLE_TABLE, **_metric_setting(metric, direction)}
    is_named = isinstance(embeddings, Mapping)
    if is_named and not embeddings:
        raise InputError("embeddings: this mapping is empty.", "Give a matrix for each model.")
    systems = {}
    for system, vectors in (embeddings if is_named else {ONLY_SYSTEM: embeddings}).items():
        if isinstance(vectors, str | os.PathLike):
            path = os.fspath(vectors)
        else:
            path = f"<embeddings.{system}>" if is_named else "<embeddings>"
            frames[path] = _checked_matrix(vectors, f"embeddings[{system!r}]" if is_named else "embeddings", len(table))
        systems[str(system)] = {"embeddings": {"path": path, **settings}}
    frames[_SAMPLE_TABLE] = table
    return systems


def _metric_setting(metric: str | None, direction: str | None) -> dict[str, str]:
    """Return the plan's key `metric`, if the arguments set it. Of the metrics, only "euclidean" is a distance."""
    if direction not in (None, "similarity", "distance"):
        raise InputError(f"direction: {direction!r} is neither 'similarity' nor 'distance'.")
    if metric is None:
        return {"metric": "euclidean"} if direction == "distance" else {}
    if direction is not None and (direction == "distance") != (metric == "euclidean"):
        raise InputError(
            f"metric={metric!r} does not give a {direction}.",
            "Leave out `direction`. For a cosine distance of d, the threshold is 1 - d.",
        )
    return {"metric": metric}


def _checked_matrix(vectors: Any, name: str, label_count: int) -> object:
    """Return one model's vectors as a matrix with a row for each label, and warn of any that cannot be scored."""
    matrix = to_matrix(vectors, name)
    if len(matrix) != label_count:
        remedy = "Give one label for each row."
        if matrix.shape[1] == label_count:
            remedy += " If the samples are in the columns, transpose the matrix."
        raise InputError(f"{name} has {len(matrix):,} rows, and labels has {label_count:,} values.", remedy)
    failed_rows = np.flatnonzero(failed_templates(matrix))
    if len(failed_rows) == len(matrix):
        raise InputError(f"{name}: every row is all zeros or has a NaN or an infinity.", "Check the model's output.")
    if len(failed_rows):
        warnings.warn(
            f"{name}: {len(failed_rows):,} of the {len(matrix):,} rows are all zeros or have a NaN or an infinity, and "
            f"the first is row {failed_rows[0]}. They count as failed templates: their comparisons are left out of "
            "FMR and FNMR, and the rates template_failure and false_reject show them.",
            stacklevel=_CALLS_BELOW_CALLER,
        )
    return matrix


def sample_table(labels: Any, groups: Mapping[str, Any], samples: Any) -> pl.DataFrame:
    """Return the table with each vector's `subject`, its `sample` and its groups. By default a sample is its row."""
    if labels is None:
        raise InputError("embeddings needs labels.", "Give labels=, which says whose each row is.")
    subjects = _ids(labels, "labels")
    if not subjects.is_duplicated().any():
        raise InputError(
            f"labels: all {len(subjects):,} are different, so no two rows are of one person.",
            "A label names the person, and must repeat on each of their rows. Names of samples go in samples=.",
        )
    if subjects.n_unique() == 1:
        raise InputError("labels: all are the same, so no two rows are of different people.", "Give several people.")

    columns = {"subject": subjects, "sample": pl.int_range(len(subjects), eager=True)}
    if samples is not None:
        columns["sample"] = _ids(samples, "samples")
        _check_length(columns["sample"], "samples", subjects)
    for variable, values in groups.items():
        name = f"groups[{variable!r}]"
        column = to_column(values, name)
        _check_length(column, name, subjects)
        _check_describes_people(column, name, subjects)
        if variable in columns:
            raise InputError(f"{name}: that name is kept for ids.", "Rename it, or name the other groups in by=.")
        columns[variable] = column
    return pl.DataFrame(columns)


def warn_of_uncut_numbers(table: pl.DataFrame, variables: Collection[str]) -> None:
    """Warn of each of these variables, which have no bins, whose column of the sample table holds many numbers."""
    for variable in variables:
        if advice := advice_to_cut(variable, as_text(table[variable].alias(""))):
            warnings.warn(advice, stacklevel=_CALLS_BELOW_CALLER - 1)


def _ids(values: Any, name: str) -> pl.Series:
    """Return ids as text, in which 3 and 3.0 are alike. None may be missing."""
    column = to_column(values, name)
    try:
        check_float_ids(column)
    except BadCellError as error:
        raise InputError(f"{name}: row {error.row} {error.problem}") from None
    ids = as_text(column)
    if ids.has_nulls():
        raise InputError(
            f"{name}: row {first_true(ids.is_null())} has no value ({ids.null_count():,} of {len(ids):,} are missing).",
            "Fill them in, or leave those rows out of every argument.",
        )
    return ids


def _check_length(column: pl.Series, name: str, subjects: pl.Series) -> None:
    """Refuse a column that does not have a value for each label."""
    if len(column) == len(subjects):
        return
    remedy = "Give one value for each row of the embeddings."
    if len(column) == subjects.n_unique():
        remedy += " A table with a row for each person goes in subjects=, with their labels in a column 'subject'."
    raise InputError(f"{name} has {len(column):,} values, and labels has {len(subjects):,}.", remedy)


def _check_describes_people(column: pl.Series, name: str, subjects: pl.Series) -> None:
    """Refuse a column of groups in which a person has two values, or whose values would name the people."""
    text = as_text(column)
    # Spellings that differ only in case are read as one group.
    rows = pl.DataFrame({"subject": subjects, "value": text.str.to_lowercase()}).with_row_index("row")
    firsts = rows.drop_nulls().unique(["subject", "value"], keep="first", maintain_order=True)
    conflict = first_true(~firsts["subject"].is_first_distinct())
    if conflict is not None:
        row, subject, _ = firsts.row(conflict)
        earlier = firsts.filter(subject=subject)["row"][0]
        raise InputError(
            f"{name}: rows {earlier} and {row} both have the label {quote_cell(subject)}, but one has "
            f"{quote_cell(text[earlier])} and the other {quote_cell(text[row])}.",
            "A group describes a person, so give all of their rows one value. If this column is no group, name those "
            "that are in by=.",
        )
    is_measurement = text.cast(pl.Float64, strict=False).count() == text.count() and not text.equals(subjects)
    if firsts["value"].n_unique() == subjects.n_unique() > _FEW_PEOPLE and not is_measurement:
        raise InputError(
            f"{name}: every person has a value of their own, so these are ids and not groups.",
            "Leave it out, or name the columns that are groups in by=.",
        )
