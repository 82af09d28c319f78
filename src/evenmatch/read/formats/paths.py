"""What a file's path says about its rows: partition folders, and the named groups of a pattern."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import unquote

import polars as pl

from evenmatch.errors import InputError
from evenmatch.read.formats.container import Chunk, Container, Span, same_names

_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def path_columns(path: str, pattern: str | None, file: Container, key: str) -> dict[str, str | None]:
    """`path` is as the plan has it, with forward slashes. A partition that the file holds too is left to the file."""
    folders = (folder.partition("=") for folder in PurePosixPath(path).parent.parts)
    found = {
        unquote(name): None if value == _NO_PARTITION else unquote(value)
        for name, equals, value in folders
        if name and equals and not same_names(unquote(name), file.columns)
    }
    if pattern is None:
        return found
    try:
        groups = pl.Series([path]).str.extract_groups(pattern).struct.unnest()
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{key}.path_pattern: {pattern} is not a regular expression. Correct it.") from error
    named = {group.name: group[0] for group in groups if not group.name.isdigit()}
    if not named:
        raise InputError(f"{key}.path_pattern: name each part that is to be a column, as in '(?P<sex>[FM])_'.")
    if not pl.Series([path]).str.contains(pattern)[0]:
        raise InputError(
            f"{file.name}: the pattern {pattern} does not match {path!r}. Change {key}.path_pattern, or leave the "
            f"file out of {key}.path."
        )
    if twice := [name for name in named if same_names(name, file.columns)]:
        raise InputError(
            f"{file.name}: it has a column {twice[0]!r}, and {key}.path_pattern gives another. Rename that group."
        )
    return found | named


class WithConstants:
    """A file with more columns, each of which holds one value."""

    def __init__(self, file: Container, constants: Mapping[str, str | None]) -> None:
        self._file, self._constants = file, constants
        self.name, self.rows, self.decimal, self.spans = file.name, file.rows, file.decimal, file.spans
        self.columns = (*file.columns, *constants)
        self.numbered = getattr(file, "numbered", False)

    def read(self, span: Span | None, columns: Sequence[str], numbers: Collection[str]) -> Iterator[Chunk]:
        added = {
            name: pl.Series(name, [self._constants[name]], pl.String) for name in columns if name in self._constants
        }
        own = [name for name in columns if name not in added] or self._file.columns[:1]
        for chunk in self._file.read(span, own, set(numbers).difference(added)):
            codes = pl.zeros(len(chunk.frame), pl.UInt8, eager=True)
            frame = pl.DataFrame({name: codes if name in added else chunk.frame[name] for name in columns})
            coded = {name: values for name, values in chunk.dictionaries.items() if name in columns}
            yield replace(chunk, frame=frame, dictionaries=coded | added)
