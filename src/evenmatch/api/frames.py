"""Taking the data frames and arrays out of a caller's settings.

A table may be given as a data frame or as a mapping of columns in place of a file, and vectors as an array. A plan
holds only text, so each of those gets a name in angle brackets, such as `<scores>`, which stands in the plan as its
path.
"""

import os
from collections.abc import Mapping
from typing import Any

from evenmatch.api.arrays import has_named_columns, is_array, named_columns, to_frame, to_matrix
from evenmatch.errors import InputError

_KEYS_OF_TABLES = (".path", "embeddings.samples", "embeddings.pairs", "subjects.corrections")
"""The ends of the keys at which a plan takes a mapping of columns."""


def with_text_paths(value: Any, key: str, frames: dict[str, object], tables_only: bool = False) -> Any:
    """Return a copy of nested settings in which every path is text, and every frame or array is replaced by a name.

    Args:
        value: The settings, or any value within them.
        key: The dotted key of `value`, from which the names of frames are made. It is empty for a whole plan.
        frames: Each frame is added to this, under its name.
        tables_only: Raise `InputError` for a value that is not a path, a frame, None, or a list or mapping of those.
    """
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if key.endswith("embeddings.path") and _holds_values(value):
        return _named(to_matrix(value, key), key, frames)
    if (tables_only or key.endswith(_KEYS_OF_TABLES)) and _is_table_of_arrays(value, key):
        return _named(to_frame(named_columns(value), key), key, frames)
    if isinstance(value, Mapping):
        return {
            name: with_text_paths(item, f"{key}.{name}".lstrip("."), frames, tables_only)
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [with_text_paths(item, f"{key}[{number}]", frames, tables_only) for number, item in enumerate(value, 1)]
    if _is_frame(value):
        return _named(value, key, frames)
    if tables_only and not isinstance(value, str | None):
        raise InputError(
            f"{key}: give a path or a Polars, pandas or Arrow frame, not {type(value).__name__}.",
            "Arrays go in a mapping from each column's name to its values.",
        )
    return value


def _named(data: object, key: str, frames: dict[str, object]) -> str:
    """Add a frame or an array to `frames`, and return the name that stands for it in the plan."""
    name = f"<{key.removesuffix('.path')}>"
    frames[name] = data
    return name


def _holds_values(value: object) -> bool:
    """Return whether a value is an array, or a list of anything but paths and frames."""
    if isinstance(value, list | tuple):
        return any(
            not isinstance(item, str | os.PathLike) and (is_array(item) or not _is_frame(item)) for item in value
        )
    return is_array(value)


def _is_table_of_arrays(value: object, key: str) -> bool:
    """Return whether the value at a key is a mapping of columns or a NumPy array of records.

    Lists of text are columns too, except where they may be files: in `scores`, which may map each system to its files,
    and in a section of a plan, which has a `path`.
    """
    if isinstance(value, Mapping):
        may_list_files = key == "scores" or "path" in value
        has_lists = any(isinstance(item, list | tuple) for item in value.values())
        return any(map(_holds_values, value.values())) or (has_lists and not may_list_files)
    return has_named_columns(value) and not _is_frame(value)


def _is_frame(value: object) -> bool:
    """Return whether a value is a data frame.

    The attributes are looked up on its type, because asking a lazy frame for its `columns` would make it work them out.
    """
    return any(hasattr(type(value), name) for name in ("columns", "__arrow_c_stream__", "__arrow_c_array__"))
