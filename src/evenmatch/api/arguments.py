"""The kinds of argument that the public calls share: paths, tables and lists of choices.

A table may be given as a data frame in place of a file. A plan holds only text, so each frame gets a name in angle
brackets, such as `<scores>`, which stands in the plan as its path.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from evenmatch.errors import InputError


class FrameLike(Protocol):
    """A Polars frame, lazy or not, a pandas frame, or an Arrow table."""

    @property
    def columns(self) -> Any: ...


class ArrowStream(Protocol):
    """Any object that can give its data as a stream of Arrow batches."""

    def __arrow_c_stream__(self) -> object: ...


PathLike = str | os.PathLike[str]

TableLike: TypeAlias = PathLike | FrameLike | ArrowStream | Sequence[PathLike | FrameLike]
"""One table: a file, a frame, or a list of files or frames that each hold some of its rows."""


def with_text_paths(value: Any, key: str, frames: dict[str, object], tables_only: bool = False) -> Any:
    """Return a copy of nested settings in which every path is text, and every frame is replaced by a name.

    Args:
        value: The settings, or any value within them.
        key: The dotted key of `value`, from which the names of frames are made. It is empty for a whole plan.
        frames: Each frame is added to this, under its name.
        tables_only: Raise `InputError` for a value that is not a path, a frame, None, or a list or mapping of those.
    """
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {
            name: with_text_paths(item, f"{key}.{name}".lstrip("."), frames, tables_only)
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [with_text_paths(item, f"{key}[{number}]", frames, tables_only) for number, item in enumerate(value, 1)]
    if _is_frame(value):
        name = f"<{key.removesuffix('.path')}>"
        frames[name] = value
        return name
    if tables_only and not isinstance(value, str | None):
        raise InputError(f"{key}: give a path or a Polars, pandas or Arrow frame, not {type(value).__name__}.")
    return value


def _is_frame(value: object) -> bool:
    """Return whether a value is a data frame.

    The attributes are looked up on its type, because asking a lazy frame for its `columns` would make it work them out.
    """
    return any(hasattr(type(value), name) for name in ("columns", "__arrow_c_stream__", "__arrow_c_array__"))


def choice_list(choices: str | Sequence[str]) -> list[str]:
    """Return choices as a list in lower case. They may be one text with commas: "HTML, pdf" gives ["html", "pdf"]."""
    names = choices.split(",") if isinstance(choices, str) else choices
    return [name.strip().lower() for name in names if name.strip()]
