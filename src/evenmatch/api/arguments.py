"""The kinds of argument that the public calls share: paths, tables and lists of choices."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias


class FrameLike(Protocol):
    """A Polars frame, lazy or not, a pandas frame, or an Arrow table."""

    @property
    def columns(self) -> Any: ...


class ArrowStream(Protocol):
    """Any object that can give its data as a stream of Arrow batches."""

    def __arrow_c_stream__(self) -> object: ...


class HasArray(Protocol):
    """A NumPy array, a pandas or Polars series, a tensor, or anything else that NumPy can read."""

    def __array__(self) -> Any: ...


PathLike = str | os.PathLike[str]

ColumnLike: TypeAlias = HasArray | Sequence[Any]
"""A value for each row: an array, a series or a list."""

TableLike: TypeAlias = PathLike | FrameLike | ArrowStream | Sequence[PathLike | FrameLike] | Mapping[str, ColumnLike]
"""One table: a file, a frame, a mapping of its columns, or a list of files or frames that each hold some rows."""

VectorsLike: TypeAlias = PathLike | FrameLike | ColumnLike
"""A vector for each row: a matrix, a frame of numbers, a list or a series of vectors, or a file."""


def choice_list(choices: str | Sequence[str]) -> list[str]:
    """Return choices as a list in lower case. They may be one text with commas: "HTML, pdf" gives ["html", "pdf"]."""
    names = choices.split(",") if isinstance(choices, str) else choices
    return [name.strip().lower() for name in names if name.strip()]
