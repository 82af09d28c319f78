"""What a table needs when it comes in several files: columns from each file's path, and no file counted twice.

A path gives a column through a *partition*, a folder with a name such as `device=webcam`, or through a named group of
the plan's `path_pattern`. A *copy* is a file with the same content as an earlier one, as when a glob also matches a
backup or a compressed version of a file.

A `Container` is the reader of one file. Its `read` yields the rows of a *span*, a part of the file, in *chunks*. A
chunk also counts the rows that were *set aside*: read and left out. The results report those counts by reason, in a
table called the *ledger*.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import polars as pl

from evenmatch.errors import InputError
from evenmatch.read.formats.container import Container, FileSpan, RawChunk, matching_columns
from evenmatch.read.formats.unpacking import open_unpacked

_BLANK_PARTITION = "__HIVE_DEFAULT_PARTITION__"
"""What Hive and Spark write in a folder's name for a missing value."""
_QUICK_DIGEST_BYTES = 1 << 16


def path_columns(path: str, pattern: str | None, file: Container, key: str) -> dict[str, str | None]:
    """Return the name and value of each column that a file's path gives. The value None is a blank.

    `path` is relative to the plan, with forward slashes. `pattern` is the table's `path_pattern`, and `key` is where
    the plan names the table, for messages. A partition is ignored if the file has a column of that name itself.
    """
    columns: dict[str, str | None] = {}
    for folder in PurePosixPath(path).parent.parts:
        name, equals_sign, value = folder.partition("=")
        if name and equals_sign and not matching_columns(unquote(name), file.columns):
            columns[unquote(name)] = None if value == _BLANK_PARTITION else unquote(value)
    if pattern is not None:
        columns |= _pattern_columns(path, pattern, file, key)
    return columns


def _pattern_columns(path: str, pattern: str, file: Container, key: str) -> dict[str, str | None]:
    """Return what each named group of a regular expression matches in a file's path.

    It is an error if the pattern has no named group, does not match, or names a column that the file has already.
    """
    pattern_key = f"{key}.path_pattern"
    try:
        groups = pl.Series([path]).str.extract_groups(pattern).struct.unnest()
    except pl.exceptions.PolarsError as error:
        problem = f"{pattern_key}: {pattern} is not a regular expression."
        raise InputError(problem, "Correct it.", key=pattern_key) from error
    columns = {group.name: group[0] for group in groups if not group.name.isdigit()}
    if not columns:
        problem = f"{pattern_key}: name each part that is to be a column, as in '(?P<sex>[FM])_'."
        raise InputError(problem, key=pattern_key)
    if not pl.Series([path]).str.contains(pattern)[0]:
        raise InputError(
            f"{file.name}: the pattern {pattern} does not match {path!r}.",
            f"Change {pattern_key}, or leave the file out of {key}.path.",
            key=pattern_key,
        )
    for name in columns:
        if matching_columns(name, file.columns):
            problem = f"{file.name}: it has a column {name!r}, and {pattern_key} gives another."
            raise InputError(problem, "Rename that group.", key=pattern_key)
    return columns


class FileWithConstants(Container):
    """A file with further columns, each of which holds the same value on every row."""

    def __init__(self, file: Container, constants: Mapping[str, str | None]) -> None:
        self._file = file
        self._constants = constants
        self.name = file.name
        self.columns = (*file.columns, *constants)
        self.rows = file.rows
        self.spans = file.spans
        self.decimal = file.decimal
        self.ids_are_positions = file.ids_are_positions

    def read(self, span: FileSpan | None, columns: Sequence[str], numbers: Collection[str]) -> Iterator[RawChunk]:
        """Yield the file's chunks with the constant columns added.

        To save memory, such a column is stored as a list of its one value, and the position 0 on every row.
        """
        constants = {
            name: pl.Series(name, [self._constants[name]], pl.String) for name in columns if name in self._constants
        }
        # Even if only constants are wanted, some column must be read, to count the rows.
        file_columns = [name for name in columns if name not in constants] or self._file.columns[:1]
        for chunk in self._file.read(span, file_columns, set(numbers).difference(constants)):
            zeros = pl.zeros(len(chunk.frame), pl.UInt8, eager=True)
            frame = pl.DataFrame({name: zeros if name in constants else chunk.frame[name] for name in columns})
            dictionaries = {name: values for name, values in chunk.dictionaries.items() if name in columns}
            yield replace(chunk, frame=frame, dictionaries=dictionaries | constants)


def find_copies(files: Mapping[Path, Hashable]) -> set[Path]:
    """Return the files that are copies of a file that comes earlier in `files`.

    `files` maps each path to whatever else tells two files apart, such as the columns that their paths give. A file is
    a copy only if both its content and that value are the same as the earlier file's.
    """
    # The files' first bytes are compared first, so that only those which start alike are read to the end.
    suspects = [list(files)]
    whole_content = None
    for size in (_QUICK_DIGEST_BYTES, whole_content):
        alike = defaultdict(list)
        for group in suspects:
            if len(group) > 1:
                for path in group:
                    alike[files[path], _content_digest(path, size)].append(path)
        suspects = list(alike.values())
    copies = set()
    for group in suspects:
        copies.update(group[1:])
    return copies


def _content_digest(path: Path, size: int | None) -> bytes:
    """Return the SHA-256 of the first `size` bytes of a file's unpacked content, or of all of it if `size` is None."""

    def digest(stream: Any) -> bytes:
        if size is None:
            return hashlib.file_digest(stream, "sha256").digest()
        return hashlib.sha256(stream.read(size)).digest()

    try:
        with open_unpacked(path, str(path)) as (content, _):
            return digest(content)
    except InputError:  # A workbook is an archive of several files, so it is hashed as it is.
        with path.open("rb") as file:
            return digest(file)


class CopiedFile(Container):
    """A file that repeats another. It gives no rows, and is read only so that the ledger can count them."""

    def __init__(self, file: Container) -> None:
        self._file = file
        self.name = file.name
        self.columns = file.columns
        self.rows = 0
        self.spans = file.spans
        self.decimal = file.decimal

    def read(self, span: FileSpan | None, columns: Sequence[str], numbers: Collection[str]) -> Iterator[RawChunk]:
        """Yield the file's chunks, with all their rows set aside."""
        for chunk in self._file.read(span, columns, numbers):
            set_aside = {"copied_file": chunk.rows_read}
            yield RawChunk(chunk.frame.clear(), chunk.place, set_aside=set_aside, dictionaries=chunk.dictionaries)
