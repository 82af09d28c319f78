"""JSON Lines: a text file with one JSON object to a line, whose keys are the table's columns.

The file is read in *runs* of consecutive whole lines (`LineRun`). Polars parses each run. Where it objects or skips a
line, Python's json module parses that run again, and either copes or names the line. For example, only the json module
reads the NaN and Infinity that Python itself writes.
"""

import json
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from evenmatch.errors import InputError
from evenmatch.read.formats.container import POLARS_ERRORS, Container, FileSpan, RawChunk, ReadOptions, fold_name
from evenmatch.read.formats.text import LineRun, TextFile


class JsonLinesFile(Container):
    """A file of JSON Lines. Every value is read as text."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._file = TextFile(path, options)
        self.name = self._file.name
        self.notes = self._file.notes
        self._file.read_head()  # This refuses a binary file, and settles the size of a run.
        # A key that is left out where it has no value may first appear anywhere, so the whole file is searched.
        keys = []
        for run in self._file.runs(span=None, skip_lines=0, respect_quotes=False):
            keys += self._keys(run)
        self.columns = tuple(dict.fromkeys(keys))
        self.rows = self._file.estimated_rows
        self.spans = self._file.spans(skip_lines=0)

    def read(self, span: FileSpan | None, columns: Sequence[str], numbers: Collection[str]) -> Iterator[RawChunk]:
        """Yield the named `columns`, as text, for each run of lines in a span: a range of bytes, or None for all."""
        self._check_one_spelling(columns)
        schema = dict.fromkeys(columns, pl.String)
        for run in self._file.runs(span, skip_lines=0, respect_quotes=False):
            try:
                frame = pl.read_ndjson(run.data, schema=schema)
            except POLARS_ERRORS:
                frame = None
            if frame is None or len(frame) != run.line_count():
                rows = [_as_cells(record, columns) for record in self._records(run)]
                frame = pl.DataFrame(rows, schema=schema, orient="row")
            yield RawChunk(frame, place=partial(self._place, run), text_bytes=len(run.data))

    def _check_one_spelling(self, columns: Sequence[str]) -> None:
        """Refuse a key that is spelled in two ways, since lines with the other spelling would seem to have no value."""
        for column in columns:
            for key in self.columns:
                if key and key != column and fold_name(key) == fold_name(column):
                    raise InputError(
                        f"{self.name}: it has both the keys {column!r} and {key!r}.", "Write the key one way."
                    )

    def _keys(self, run: LineRun) -> list[str]:
        """Return the keys that occur in a run, in the order in which they first do."""
        try:
            return pl.scan_ndjson(run.data, infer_schema_length=None).collect_schema().names()
        except POLARS_ERRORS:
            keys: dict[str, None] = {}
            for record in self._records(run):
                keys.update(dict.fromkeys(record))
            return list(keys)

    def _filled_lines(self, run: LineRun) -> list[tuple[int, str]]:
        """Return the position in the run, from 0, and the text of each line that is not blank."""
        lines = self._file.decode(run.data).split("\n")
        return [(position, line) for position, line in enumerate(lines) if line.strip()]

    def _records(self, run: LineRun) -> Iterator[dict[str, Any]]:
        """Yield the object on each line of a run, as the json module parses it."""
        for position, line in self._filled_lines(run):
            try:
                record = json.loads(line.lstrip("\ufeff"))
                json.dumps(record, ensure_ascii=False).encode()  # This fails on an escape that is half a character.
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(
                    f"{self.name}, line {run.first_line() + position}: this is not a whole JSON object.",
                    "Write one to a line. If it is the last, the file may be cut short.",
                )
            yield record

    def _place(self, run: LineRun, row: int) -> str:
        """Name the file and the line of a run's row."""
        position, _ = self._filled_lines(run)[row]
        return f"{self.name}, line {run.first_line() + position}"


def _as_cells(record: dict[str, Any], columns: Sequence[str]) -> list[str | None]:
    """Return an object's values for these keys as text, with None where it has no value."""
    values = (record.get(column) for column in columns)
    return [value if value is None or isinstance(value, str) else json.dumps(value) for value in values]
