"""Files of one table that hold the same bytes, as when a glob also matches a copy or a packed twin."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from evenmatch.errors import InputError
from evenmatch.read.formats import streams
from evenmatch.read.formats.container import Chunk, Container, Span

_START_BYTES = 1 << 16


def find_copies(files: Mapping[Path, Hashable]) -> set[Path]:
    """All but the first of the files that have the same content and the same value in the mapping."""
    alike: list[list[Path]] = [list(files)]
    for size in (_START_BYTES, None):
        groups = defaultdict(list)
        for path in (path for group in alike if len(group) > 1 for path in group):
            groups[files[path], _digest(path, size)].append(path)
        alike = list(groups.values())
    return {path for group in alike for path in group[1:]}


def _digest(path: Path, size: int | None) -> bytes:
    def of(content: Any) -> bytes:
        return (hashlib.sha256(content.read(size)) if size else hashlib.file_digest(content, "sha256")).digest()

    try:
        with streams.unpacking(path, str(path)) as (content, _):
            return of(content)
    except InputError:  # A workbook is an archive of several files.
        with path.open("rb") as file:
            return of(file)


class Copy:
    """A file whose rows are all set aside."""

    def __init__(self, file: Container) -> None:
        self._file = file
        self.name, self.columns, self.decimal, self.spans = file.name, file.columns, file.decimal, file.spans
        self.rows: int | None = 0

    def read(self, span: Span | None, columns: Sequence[str], numbers: Collection[str]) -> Iterator[Chunk]:
        for chunk in self._file.read(span, columns, numbers):
            rows = len(chunk.frame) + sum(chunk.set_aside.values())
            yield Chunk(chunk.frame.clear(), chunk.place, 0, {"copied_file": rows}, chunk.dictionaries)
