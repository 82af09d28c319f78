"""Parquet files, read with pyarrow.

A Parquet file is stored in *row groups*, and in each of them a text column is usually stored as a *dictionary* of its
distinct values and a *code* for each row, its position in the dictionary. Those codes are passed on as they are, so
that an id is looked up once for each row group and not once for each row.

Small row groups are joined into *blocks* of about one *batch*, which is `BATCH_ROWS` rows, and their dictionaries are
laid end to end. A *span* is a range of blocks that one thread reads, and a *chunk* (`RawChunk`) is the data frame of
one batch, with its dictionaries.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from evenmatch._arrays import Ints
from evenmatch.errors import InputError
from evenmatch.read.formats.arrow_types import as_series, holds_objects
from evenmatch.read.formats.columnar import ScannedFile, check_declared_rows
from evenmatch.read.formats.container import (
    BATCH_ROWS,
    PREVIEW,
    PREVIEW_ROWS,
    Container,
    FileSpan,
    Place,
    RawChunk,
    batch_rows_of,
    reading_as,
    rows_numbered_from,
    split_into_spans,
)

_FEWEST_CODED_ROWS = 5000
"""Row groups with fewer rows are read as plain text, since each dictionary takes some time however short it is."""
_MOST_CODED_BYTES_PER_ROW = 8
"""A column that takes this many bytes for each row is read as plain text. It has few repeated values, or was partly
stored without its dictionary, so making codes for it would cost more than looking each row up."""
_MOST_BLOCK_ROWS = BATCH_ROWS * 1.1
"""Row groups are joined while the block stays within this size. A single group may be larger."""
_MOST_BLOCK_BYTES = 1 << 25
"""Nor may joined groups pass this size, unpacked. pandas writes all of a column's categories into each row group, so
that few rows can take much room."""
_BUFFER_BYTES = 1 << 16
"""The least that is read from disk at a time. A page of the file is mostly larger, and is then read whole."""


def open_parquet(path: Path) -> Container:
    """Open a Parquet file with pyarrow, or with Polars if it has a type that pyarrow lacks, such as Int128."""
    try:
        return ParquetRowGroups(path)
    except InputError as error:
        if not isinstance(error.__cause__, pa.ArrowNotImplementedError):
            raise
    return ScannedFile(path, "Parquet")


class ParquetRowGroups(Container):
    """A Parquet file, whose spans are ranges of its blocks of row groups."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self.name = str(path)
        with self._reading():
            metadata = self._metadata
            schema = metadata.schema.to_arrow_schema()
            self.columns = tuple(schema.names)
            self.nested = {field.name: holds_objects(field.type) for field in schema if field.type.num_fields}
            group_rows = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
            group_bytes = [metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups)]
            if min(group_rows, default=0) < 0 or sum(group_rows) != metadata.num_rows:
                raise OSError("its row groups do not add up to its rows")
        self.rows = sum(group_rows)
        self._is_worth_coding: dict[str, bool] = {}  # This is found out for a column when it is first read.
        check_declared_rows(self.rows, self.name)
        self._group_starts = list(accumulate(group_rows, initial=0))
        self._block_edges = _block_edges(self._group_starts, list(accumulate(group_bytes, initial=0)))
        blocks = len(self._block_edges) - 1
        self.spans = split_into_spans(0, blocks, batch_size=1, most_batches=3) if self.rows else []

    def _reading(self) -> AbstractContextManager[None]:
        """Return a context in which pyarrow's errors become an `InputError` about this file."""
        return reading_as(self.name, "Parquet", pa.ArrowException, ValueError)

    @cached_property
    def _metadata(self) -> Any:
        """The file's footer, which describes its columns and row groups."""
        with pa.OSFile(str(self._path)) as file:
            return pq.read_metadata(file)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the footer out of what is sent to a cluster's worker, which reads it again from the file."""
        return {name: value for name, value in vars(self).items() if name != "_metadata"}

    def read(self, span: FileSpan | None, columns: Sequence[str], numbers: Collection[str]) -> Iterator[RawChunk]:
        """Yield the named `columns` of each block in the span, in chunks of about equal size.

        The span None is the whole file, and the constant `PREVIEW` asks for one short chunk from its start.
        """
        edges = self._block_edges if span is None else self._block_edges[span[0] : span[1] + 1]
        with self._reading(), pa.OSFile(str(self._path)) as file:
            for first_group, stop_group in pairwise(edges):
                row = self._group_starts[first_group]
                stop_row = self._group_starts[stop_group]
                batches = max(round((stop_row - row) / batch_rows_of(span)), 1)
                batch_rows = PREVIEW_ROWS if span is PREVIEW else max(math.ceil((stop_row - row) / batches), 1)
                reader = pq.ParquetFile(
                    file,
                    metadata=self._metadata,
                    read_dictionary=self._columns_to_keep_coded(file, first_group, columns),
                    buffer_size=_BUFFER_BYTES,
                    pre_buffer=False,
                    page_checksum_verification=True,
                )
                groups = range(first_group, stop_group)
                pieces = reader.iter_batches(batch_rows, groups, list(columns), use_threads=False)
                for of_batch in _gathered(pieces, batch_rows):
                    yield _as_chunk(of_batch, columns, rows_numbered_from(self.name, row + 1))
                    if span is PREVIEW:
                        return
                    row += sum(map(len, of_batch))
                if row != stop_row:
                    raise OSError("it does not have the rows that it declares")

    def _columns_to_keep_coded(self, file: Any, group: int, columns: Sequence[str]) -> list[str]:
        """Return those of the columns that hold text and are worth reading as codes in this row group."""
        if self._metadata.row_group(group).num_rows < _FEWEST_CODED_ROWS:
            return []
        for column in columns:
            if column not in self._is_worth_coding:
                self._is_worth_coding[column] = self._has_few_texts(file, column)
        return [column for column in columns if self._is_worth_coding[column]]

    def _has_few_texts(self, file: Any, column: str) -> bool:
        """Return whether a column holds text with many repeats, going by the file's largest row group."""
        group_rows = [stop - start for start, stop in pairwise(self._group_starts)]
        group = group_rows.index(max(group_rows))
        for position in range(self._metadata.num_columns):
            declared = self._metadata.schema.column(position)
            if declared.path == column and declared.physical_type == "BYTE_ARRAY":
                # Asked to describe a column whose entry in the footer is damaged, pyarrow aborts the whole process.
                # Asked to read it, pyarrow raises an error. So one row is read first.
                reader = pq.ParquetFile(file, metadata=self._metadata, buffer_size=_BUFFER_BYTES, pre_buffer=False)
                next(reader.iter_batches(1, [group], [column], use_threads=False), None)
                stored = self._metadata.row_group(group).column(position)
                is_small = stored.total_uncompressed_size < _MOST_CODED_BYTES_PER_ROW * group_rows[group]
                return bool(stored.has_dictionary_page and is_small)
        return False


def _block_edges(group_starts: Sequence[int], bytes_before: Sequence[int]) -> list[int]:
    """Return the first row group of each block, and then the number of groups.

    `group_starts` holds the first row of each group, and then the number of rows. `bytes_before` is alike, for bytes.

    So block i holds the row groups from `edges[i]` up to, but not including, `edges[i + 1]`.
    """
    groups = len(group_starts) - 1
    edges = [0]
    for group in range(1, groups):
        rows_with_this_group = group_starts[group + 1] - group_starts[edges[-1]]
        bytes_with_this_group = bytes_before[group + 1] - bytes_before[edges[-1]]
        if rows_with_this_group > _MOST_BLOCK_ROWS or bytes_with_this_group > _MOST_BLOCK_BYTES:
            edges.append(group)
    return [*edges, groups]


def _gathered(pieces: Iterable[Any], rows: int) -> Iterator[list[Any]]:
    """Yield pyarrow's batches, which end wherever a dictionary does, in lists that have so many rows together."""
    waiting = []
    waiting_rows = 0
    for piece in pieces:
        waiting.append(piece)
        waiting_rows += len(piece)
        if waiting_rows >= rows:
            yield waiting
            waiting, waiting_rows = [], 0
    if waiting:
        yield waiting


def _as_chunk(pieces: Sequence[Any], columns: Sequence[str], place: Place) -> RawChunk:
    """Return some of pyarrow's batches of rows as one chunk, after checking that their arrays are not damaged.

    A coded column stays as codes in the chunk's frame, and its values go in the chunk's `dictionaries`.
    """
    stored = {}
    dictionaries = {}
    for column in columns:
        arrays = [piece.column(column) for piece in pieces]
        if pa.types.is_dictionary(arrays[0].type):
            stored[column], dictionary = _codes_and_dictionary(arrays)
            dictionaries[column] = dictionary.alias(column)
        else:
            stored[column] = _checked_series(arrays)
    return RawChunk(pl.DataFrame(stored), place, dictionaries=dictionaries)


def _checked_series(arrays: Sequence[Any]) -> pl.Series:
    """Return some arrays as one series, or raise an error if one of them is damaged."""
    for array in arrays:
        array.validate(full=True)
    return as_series(arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays))


def _codes_and_dictionary(arrays: Sequence[Any]) -> tuple[pl.Series, pl.Series]:
    """Return the codes and the values of some dictionary arrays, joined. A null becomes a last entry of the values."""
    dictionary = _checked_series([array.dictionary for array in arrays])
    pieces = []
    start = 0
    for array in arrays:
        codes = as_series(array.indices)
        entries = len(array.dictionary)
        # The codes are checked here, since Arrow's own check of them takes a tenth of the reading.
        present = _unsigned(codes.drop_nulls() if codes.has_nulls() else codes)
        if len(present) and present.max() >= entries:
            raise OSError("a code lies outside its dictionary")
        if codes.has_nulls():
            present = _unsigned(codes.cast(pl.Int32).fill_null(len(dictionary) - start))
        pieces.append(present + np.uint32(start) if start else present)
        start += entries
    if any(array.null_count for array in arrays):
        dictionary = dictionary.extend_constant(None, 1)
    return pl.Series(pieces[0] if len(pieces) == 1 else np.concatenate(pieces)), dictionary


def _unsigned(codes: pl.Series) -> Ints:
    """Return codes without a sign, so that a negative one is very large."""
    return codes.to_numpy().astype(np.int32, copy=False).view(np.uint32)
