"""Parquet, Arrow and data frames."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from evenmatch.errors import InputError
from evenmatch.read.container import BATCH_ROWS, Chunk, Place, Span, counted_from, cut, damaged


class Scanned:
    """A Parquet or Arrow file, which is read by ranges of rows."""

    decimal: str | None = None

    def __init__(self, path: Path, kind: str) -> None:
        self._path, self._kind, self.name = path.absolute(), kind, str(path)
        with damaged(self.name, kind):
            scan = self._scan()
            self.columns = tuple(scan.collect_schema().names())
            self._length = int(scan.select(pl.len()).collect().item())
        self.rows: int | None = self._length
        self.spans: Sequence[Span | None] = cut(0, self._length, BATCH_ROWS, most=16)

    def _scan(self) -> pl.LazyFrame:
        scan = pl.scan_parquet if self._kind == "Parquet" else pl.scan_ipc
        return scan(self._path, glob=False, hive_partitioning=False)

    def read(self, span: Span | None, columns: Sequence[str], numbers: Collection[str]) -> Iterator[Chunk]:
        start, stop = span or (0, self._length)
        with damaged(self.name, self._kind):
            scan = self._scan().select(pl.nth([self.columns.index(name) for name in columns]))
            for offset in range(start, stop, BATCH_ROWS):
                length = min(BATCH_ROWS, stop - offset)
                frame = scan.slice(offset, length).collect()
                if len(frame) != length:
                    raise pl.exceptions.ComputeError("it has fewer rows than it declares")
                yield Chunk(frame, counted_from(self.name, offset + 1))


class InMemory:
    decimal: str | None = None

    def __init__(self, name: str, frame: pl.DataFrame, lines: pl.Series | None = None) -> None:
        """`lines` holds each row's number, where that is not its position."""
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
            yield Chunk(frame[offset : min(offset + BATCH_ROWS, stop)], self._place(offset))


def from_frame(name: str, frame: object) -> InMemory:
    with damaged(name, "a data frame", TypeError, ValueError):
        if isinstance(frame, pl.LazyFrame):
            return InMemory(name, frame.collect())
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
