"""Data frames in place of files. Each gets a name in angle brackets, which stands in the plan as its path."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from evenmatch.errors import InputError


class Frame(Protocol):
    """A Polars frame, lazy or not, a pandas frame, or an Arrow table."""

    @property
    def columns(self) -> Any: ...


class ArrowStream(Protocol):
    def __arrow_c_stream__(self) -> object: ...


Table: TypeAlias = str | os.PathLike[str] | Frame | ArrowStream | Sequence[str | os.PathLike[str] | Frame]
"""One table: a file or a frame, or a list of its parts."""


def _is_frame(value: object) -> bool:
    # Asked of the type, since a lazy frame would work out its columns.
    return any(hasattr(type(value), name) for name in ("columns", "__arrow_c_stream__", "__arrow_c_array__"))


def with_paths(value: Any, key: str, frames: dict[str, object], is_table: bool = False) -> Any:
    """A copy of nested settings in which every path is text, and every frame has moved to `frames`."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {name: with_paths(item, f"{key}.{name}".lstrip("."), frames, is_table) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [with_paths(item, f"{key}[{number}]", frames, is_table) for number, item in enumerate(value, 1)]
    if _is_frame(value):
        frames[name := f"<{key.removesuffix('.path')}>"] = value
        return name
    if is_table and not isinstance(value, str | None):
        raise InputError(f"{key}: give a path or a Polars, pandas or Arrow frame, not {type(value).__name__}.")
    return value
