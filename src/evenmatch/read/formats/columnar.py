"""Parquet, Arrow and data frames."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import polars as pl

from evenmatch.errors import InputError
from evenmatch.read.formats.container import BATCH_ROWS, Chunk, Place, Span, counted_from, cut, damaged
from evenmatch.read.formats.row_groups import row_groups
from evenmatch.read.limits import MAX_FILE_ROWS

_MOST_DECODED_ROWS = 4 * BATCH_ROWS + BATCH_ROWS // 2


class Scanned:
    """A Parquet or Arrow file, which is read by ranges of rows."""

    decimal: str | None = None

    def __init__(self, path: Path, kind: str) -> None:
        self._path, self._kind, self.name = path.absolute(), kind, str(path)
        with damaged(self.name, kind):
            self.columns = tuple(self._scan.collect_schema().names())
            length = int(self._scan.select(pl.len()).collect().item())
        if not 0 <= length <= MAX_FILE_ROWS:
            raise InputError(f"{path}: it declares more rows than the limit of {MAX_FILE_ROWS:,} to a file. Split it.")
        self.rows: int | None = length
        groups = row_groups(path, length) if kind == "Parquet" and length > BATCH_ROWS else None
        self._edges = edges = _edges(groups or [length], _MOST_DECODED_ROWS if groups else BATCH_ROWS)
        steps = cut(0, len(edges) - 1, 1, most=3)
        self.spans: Sequence[Span | None] = [(edges[step[0]], edges[step[1]]) for step in steps if step]

    @cached_property
    def _scan(self) -> pl.LazyFrame:
        """Kept, since it remembers the footer once it has been asked for its schema."""
        reader = pl.scan_parquet if self._kind == "Parquet" else pl.scan_ipc
        scan = reader(self._path, glob=False, hive_partitioning=False)
        scan.collect_schema()
        return scan

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_scan"}

    def read(self, span: Span | None, columns: Sequence[str], numbers: Collection[str]) -> Iterator[Chunk]:
        edges = self._edges
        if span is not None:
            edges = edges[bisect_left(edges, span[0]) : bisect_right(edges, span[1])]
        with damaged(self.name, self._kind):
            scan = self._scan.select(pl.nth([self.columns.index(name) for name in columns]))
            for start, stop in pairwise(edges):
                frame = scan.slice(start, stop - start).collect()
                if len(frame) != stop - start:
                    raise pl.exceptions.ComputeError("it has fewer rows than it declares")
                step = -(-len(frame) // max(round(len(frame) / BATCH_ROWS), 1))
                for offset in range(0, len(frame), step):
                    yield Chunk(frame[offset : offset + step], counted_from(self.name, start + offset + 1))


def _edges(groups: Sequence[int], most: int) -> list[int]:
    """Where to cut: between row groups, and inside only those with more than `most` rows."""
    edges = [0]
    for start, stop in pairwise(accumulate(groups, initial=0)):
        if start > edges[-1] and stop - edges[-1] > BATCH_ROWS * 1.1:
            edges.append(start)
        edges += range(start + most, stop, most)
    return [*edges, sum(groups)] if any(groups) else edges


class InMemory:
    decimal: str | None = None

    def __init__(self, name: str, frame: pl.DataFrame, lines: pl.Series | None = None, commented_out: int = 0) -> None:
        """`lines` holds each row's number, where that is not its position."""
        self._set_aside = {"commented_out": commented_out} if commented_out else {}
        self.name, self._frame, self._lines = name, frame, lines
        self.columns = tuple(frame.columns)
        self.rows: int | None = len(frame)
        self.spans: Sequence[Span | None] = cut(0, len(frame), BATCH_ROWS)

    def _place(self, offset: int) -> Place:
        if (lines := self._lines) is None:
            return counted_from(self.name, offset + 1)
        return lambda row: f"{self.name}, row {lines[offset + row]}"

    def read(self, span: Span | None, columns: Sequence[str], numbers: Collection[str]) -> Iterator[Chunk]:
        start, stop = span or (0, len(self._frame))
        frame = pl.DataFrame([self._frame[name] for name in columns])
        for offset in range(start, stop, BATCH_ROWS):
            rows = frame[offset : min(offset + BATCH_ROWS, stop)]
            yield Chunk(rows, self._place(offset), set_aside={} if offset else self._set_aside)


class Lazy:
    """A Polars query, which runs again for each pass and is never held whole."""

    decimal: str | None = None
    spans: Sequence[Span | None] = (None,)

    def __init__(self, name: str, query: pl.LazyFrame) -> None:
        self.name, self._query = name, query
        self.columns = tuple(query.collect_schema().names())
        self.rows: int | None = query.select(pl.len()).collect().item()

    def read(self, span: Span | None, columns: Sequence[str], numbers: Collection[str]) -> Iterator[Chunk]:
        query, row = self._query.select(pl.nth([self.columns.index(name) for name in columns])), 1
        with damaged(self.name, "a data frame"):
            for frame in query.collect_batches(chunk_size=BATCH_ROWS):
                yield Chunk(frame, counted_from(self.name, row))
                row += len(frame)


def from_frame(name: str, frame: object) -> InMemory | Lazy:
    with damaged(name, "a data frame", TypeError, ValueError):
        if isinstance(frame, pl.LazyFrame):
            return Lazy(name, frame)
        if isinstance(frame, pl.DataFrame):
            return InMemory(name, frame)
        if type(frame).__module__.startswith("pandas") and hasattr(frame, "columns"):
            return InMemory(name, _from_pandas(frame))
        if hasattr(frame, "__arrow_c_stream__") or hasattr(frame, "__arrow_c_array__"):
            return InMemory(name, pl.DataFrame(frame))  # type: ignore[arg-type]
    raise InputError(f"{name}: give a path or a Polars, pandas or Arrow frame, not {type(frame).__name__}.")


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column, since one column of mixed objects must not spoil the rest."""
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    columns = []
    for name, column in frame.items():
        try:
            converted = pl.from_pandas(column.to_frame("cells")).to_series()
        except (TypeError, ValueError, OverflowError, ImportError, pl.exceptions.PolarsError):
            text = [None if gap else str(value) for value, gap in zip(column, column.isna(), strict=True)]
            converted = pl.Series(text, dtype=pl.String)
        columns.append(converted.alias(str(name)))
    return pl.DataFrame(columns)
