"""JSON Lines: an object to a line."""

import json
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from evenmatch.errors import InputError
from evenmatch.read.formats.container import Chunk, Options, Span, fold
from evenmatch.read.formats.streams import count
from evenmatch.read.formats.text import Run, TextFile


class JsonLines:
    decimal: str | None = None

    def __init__(self, path: Path, options: Options) -> None:
        self._file = TextFile(path, options)
        self.name, self.notes = self._file.name, self._file.notes
        self._file.head()
        # A key that is left out where it has no value may first appear anywhere.
        runs = self._file.runs(None, 0, quoted=False)
        self.columns = tuple(dict.fromkeys(key for run in runs for key in self._keys(run)))
        self.rows: int | None = self._file.rows
        self.spans: Sequence[Span | None] = self._file.spans(0)

    def _keys(self, run: Run) -> list[str]:
        try:
            return pl.scan_ndjson(run.data, infer_schema_length=None).collect_schema().names()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            return list(dict.fromkeys(key for found in self._objects(run) for key in found))

    def _objects(self, run: Run) -> Iterator[dict[str, Any]]:
        first = run.first_line()
        return (self._parse(line, f"line {first + at}") for at, line in self._lines(run))

    def _parse(self, line: str, where: str) -> dict[str, Any]:
        try:
            found = json.loads(line.lstrip("\ufeff"))
            json.dumps(found, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            found = None
        if not isinstance(found, dict):
            raise InputError(
                f"{self.name}, {where}: this is not a whole JSON object. Write one to a line. If it is the last, "
                "the file may be cut short."
            )
        return found

    def read(self, span: Span | None, columns: Sequence[str], numbers: Collection[str]) -> Iterator[Chunk]:
        for column in columns:
            # Lines with the other spelling would seem to have no value.
            if other := next((key for key in self.columns if key != column and fold(key) == fold(column)), None):
                raise InputError(f"{self.name}: it has both the keys {column!r} and {other!r}. Write the key one way.")
        schema = dict.fromkeys(columns, pl.String)
        for run in self._file.runs(span, 0, quoted=False):
            try:
                frame = pl.read_ndjson(run.data, schema=schema)
            except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
                frame = None
            if frame is None or len(frame) != count(run.data, "\n") + (not run.data.endswith(b"\n")):
                frame = pl.DataFrame(list(self._rows(run, columns)), schema=schema, orient="row")
            yield Chunk(frame, partial(self._place, run), len(run.data))

    def _lines(self, run: Run) -> Iterator[tuple[int, str]]:
        return ((at, line) for at, line in enumerate(self._file.decode(run.data).split("\n")) if line.strip())

    def _rows(self, run: Run, columns: Sequence[str]) -> Iterator[list[str | None]]:
        """Python also reads the NaN and Infinity that it writes."""
        for found in self._objects(run):
            values = map(found.get, columns)
            yield [value if value is None or isinstance(value, str) else json.dumps(value) for value in values]

    def _place(self, run: Run, row: int) -> str:
        return f"{self.name}, line {run.first_line() + list(self._lines(run))[row][0]}"
