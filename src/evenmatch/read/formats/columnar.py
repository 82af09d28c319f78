"""Arrow, NumPy and data frames."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from evenmatch.errors import InputError, TableNote
from evenmatch.read.formats.container import (
    BATCH_ROWS,
    START,
    Chunk,
    Place,
    Span,
    batches_in,
    counted_from,
    cut,
    damaged,
)
from evenmatch.read.limits import MAX_FILE_ROWS


class Scanned:
    """A file that Polars reads by ranges of rows."""

    decimal: str | None = None

    def __init__(self, path: Path, kind: Literal["Arrow", "Parquet"]) -> None:
        self._path, self._kind, self.name = path.absolute(), kind, str(path)
        with damaged(self.name, self._kind):
            self.columns = tuple(self._scan().collect_schema().names())
            length = int(self._scan().select(pl.len()).collect().item())
        if not 0 <= length <= MAX_FILE_ROWS:
            raise InputError(f"{path}: it declares more rows than the limit of {MAX_FILE_ROWS:,} to a file. Split it.")
        self.rows: int | None = length
        self.spans: Sequence[Span | None] = cut(0, length, BATCH_ROWS, most=3)

    def _scan(self) -> pl.LazyFrame:
        scan = pl.scan_ipc if self._kind == "Arrow" else pl.scan_parquet
        return scan(self._path, glob=False, hive_partitioning=False)

    def read(self, span: Span | None, columns: Sequence[str], numbers: Collection[str]) -> Iterator[Chunk]:
        with damaged(self.name, self._kind):
            scan = self._scan().select(pl.nth([self.columns.index(name) for name in columns]))
            for start, stop in batches_in(span, self.rows):
                frame = scan.slice(start, stop - start).collect()
                if len(frame) != stop - start:
                    raise OSError("it has fewer rows than it declares")
                yield Chunk(frame, counted_from(self.name, start + 1))


def map_npy(path: Path, name: str) -> Any:
    """The array of a .npy file, without reading it."""
    try:
        with np.errstate(over="ignore"):
            return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    # A damaged header is parsed as a Python literal, which can fail in many ways.
    except Exception as error:
        raise InputError(
            f"{name}: is cut short, damaged, or holds Python objects, which are never unpickled ({error}). "
            "Save the numbers again with `numpy.save`."
        ) from error


class ScoreVector:
    """A .npy file of one dimension, as a table of one column."""

    decimal: str | None = None

    def __init__(self, path: Path, column: str) -> None:
        self._path, self.name = path.absolute(), str(path)
        self.columns: tuple[str, ...] = (column,)
        array = map_npy(path, self.name)
        if array.size != max(array.shape, default=0) or array.dtype.kind not in "fiub" or array.itemsize > 8:
            raise InputError(
                f"{path}: holds an array of {array.dtype} with shape {array.shape}. As a table, a .npy file must be "
                "one vector of scores. A matrix with a row to each sample goes under `embeddings`."
            )
        self.rows: int | None = array.size
        self.spans: Sequence[Span | None] = cut(0, array.size, BATCH_ROWS)

    def read(self, span: Span | None, columns: Sequence[str], numbers: Collection[str]) -> Iterator[Chunk]:
        scores = map_npy(self._path, self.name).ravel()
        for start, stop in batches_in(span, self.rows):
            some = scores[start:stop].astype(scores.dtype.newbyteorder("="))
            yield Chunk(pl.DataFrame({self.columns[0]: some}), counted_from(self.name, start + 1))


class InMemory:
    decimal: str | None = None

    def __init__(self, name: str, frame: pl.DataFrame, lines: pl.Series | None = None, commented_out: int = 0) -> None:
        """`lines` holds each row's number, where that is not its position."""
        self._set_aside = {"commented_out": commented_out} if commented_out else {}
        self.name, self._frame, self._lines = name, frame, lines
        self.columns = tuple(frame.columns)
        self.notes: set[TableNote] = set()
        self.faults: dict[str, str] = {}
        """By column, the error that reading it gives."""
        self.rows: int | None = len(frame)
        self.spans: Sequence[Span | None] = cut(0, len(frame), BATCH_ROWS)

    def _place(self, offset: int) -> Place:
        if (lines := self._lines) is None:
            return counted_from(self.name, offset + 1)
        return lambda row: f"{self.name}, row {lines[offset + row]}"

    def read(self, span: Span | None, columns: Sequence[str], numbers: Collection[str]) -> Iterator[Chunk]:
        if span is not START and (faults := [self.faults[name] for name in columns if name in self.faults]):
            raise InputError(faults[0])
        frame = pl.DataFrame([self._frame[name] for name in columns])
        for start, stop in batches_in(span, self.rows):
            yield Chunk(frame[start:stop], self._place(start), set_aside={} if start else self._set_aside)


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
