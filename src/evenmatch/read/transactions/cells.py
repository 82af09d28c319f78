"""Holding the cells of a whole log in little memory.

A log is read in batches, and threads make each compact while the next is read. Numbers and times are parsed. Words,
such as subject ids and outcomes, are *dictionary-encoded*: each distinct word is stored once, in a *dictionary*, and a
row holds its position there. The batches are then joined into one `Batch`.
"""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import polars as pl

from evenmatch._machine import usable_cores
from evenmatch.errors import InputError
from evenmatch.read.formats.batch import Batch, join_batches
from evenmatch.read.formats.container import EncodedFrame, Place
from evenmatch.read.formats.lookup import distinct_rows
from evenmatch.read.people.ids import transaction_ids
from evenmatch.read.transactions.times import with_iso_times
from evenmatch.read.trials.facts import copied_text
from evenmatch.read.trials.repeats.listings import files_of_parts
from evenmatch.read.views import AnyTable

FILE = "(file)"
"""The column that is added to say which file each row is from."""
TRANSACTION_HASH = "(transaction hash)"
"""The column that is added with a hash of each row's transaction id, or null where that is blank."""
MAX_LOG_ROWS = 50_000_000
"""The rows of a log, which is held in memory."""
_ESTIMATE_MARGIN = 1.5
"""A text file's rows are estimated from its start. It is refused unread only if that is this far past the limit."""


class HeldColumns(NamedTuple):
    """The columns of a log to hold. One that is named twice is held in the first of these ways."""

    words: Collection[str]
    numbers: Collection[str]
    times: Collection[str]
    others: Collection[str]
    """These are held as they are."""
    transaction: str | None
    """The one of them that has the transaction ids, from which `TRANSACTION_HASH` is made."""


class _CompactBatch(NamedTuple):
    """Some rows of a log, in which each column of words holds positions in its own entry of `dictionaries`."""

    rows: Batch
    dictionaries: dict[str, pl.Series]


def read_cells(table: AnyTable, held: HeldColumns) -> Batch:
    """Return some columns of a whole log as one batch, or refuse a log of more than `MAX_LOG_ROWS` rows."""
    if table.rows > _ESTIMATE_MARGIN * MAX_LOG_ROWS:
        raise _too_long_error(table)
    columns = list(dict.fromkeys([*held.words, *held.numbers, *held.times, *held.others]))
    place = partial(_place_of_row, table, columns)
    threads = usable_cores()
    batches = []
    pending: deque[Future[_CompactBatch]] = deque()
    row_count = 0
    with ThreadPoolExecutor(threads) as pool:
        for batch in _batches_with_files(table, columns):
            row_count += len(batch)
            if row_count > MAX_LOG_ROWS:
                raise _too_long_error(table)
            pending.append(pool.submit(_compacted, batch, held, place))
            # Reading stays only a little ahead of the threads, so that few batches are held as text.
            if len(pending) > threads:
                batches.append(pending.popleft().result())
        batches += [future.result() for future in pending]
    if not row_count:
        raise InputError(
            f"{table.name}: there are no rows under its header.",
            f"Export it again, or check {table.key}.",
            key=table.key,
        )
    return _joined(batches, place)


def _batches_with_files(table: AnyTable, columns: Sequence[str]) -> Iterator[Batch]:
    """Yield all the table's rows, in order, with the column `FILE`."""
    files = files_of_parts(table)
    names = pl.Enum(list(dict.fromkeys(files)))
    for part, file in zip(table.parts, files, strict=True):
        for batch in table.read(part, columns):
            yield batch.with_columns(pl.repeat(file, len(batch), dtype=names, eager=True).alias(FILE))


def _too_long_error(table: AnyTable) -> InputError:
    """Return the error for a log that is too long to hold."""
    return InputError(
        f"{table.name}: a log is held in memory, and this one passes the limit of {MAX_LOG_ROWS:,} rows.",
        f"Check {table.key}, or evaluate a shorter period.",
    )


def _place_of_row(table: AnyTable, columns: Sequence[str], row: int) -> str:
    """Return the file and line of a row, for a message.

    The log is read again to find it. A batch's own way of naming its rows would keep all its text in memory.
    """
    for batch in table.batches(columns):
        if row < len(batch):
            return batch.place(row)
        row -= len(batch)
    return table.name


def _compacted(batch: Batch, held: HeldColumns, place: Place) -> _CompactBatch:
    """Return a batch with its words encoded and its numbers and times parsed. `place` then names its rows."""
    if held.transaction is not None:
        ids = transaction_ids(batch, held.transaction)
        batch = batch.with_columns(ids.hash().set(ids.is_null(), None).alias(TRANSACTION_HASH))
    dictionaries = {}
    for column in dict.fromkeys(held.words):
        codes, cells = batch.distinct(column)
        dictionaries[column] = copied_text(cells) if cells.dtype == pl.String else cells
        batch = batch.with_columns(pl.Series(column, codes, pl.UInt32))
    batch = _with_plain_numbers(batch, set(held.numbers) - set(held.words))
    batch = with_iso_times(batch, set(held.times) - set(held.words))
    return _CompactBatch(replace(batch, place=place), dictionaries)


def _with_plain_numbers(batch: Batch, columns: Collection[str]) -> Batch:
    """Return the batch with those of the columns parsed that hold nothing but numbers with a decimal point."""
    if (batch.decimal or batch.likely_decimal) not in (None, "."):
        return batch
    for column in columns:
        cells = batch.raw(column)
        if cells.dtype == pl.String:
            numbers = cells.cast(pl.Float64, strict=False)
            if numbers.null_count() == cells.null_count():
                batch = batch.with_columns(numbers)
    return batch


def _joined(batches: Sequence[_CompactBatch], place: Place) -> Batch:
    """Return all the rows as one batch, with one dictionary for each column of words."""
    rows = [batch.rows for batch in batches]
    joined = {}
    for column in batches[0].dictionaries:
        parts = [batch.dictionaries[column] for batch in batches]
        if len({part.dtype for part in parts}) > 1:
            parts = [replace(rows[0], frame=part.to_frame(column)).text(column) for part in parts]
        cells = pl.concat(parts, rechunk=True)
        first_rows, codes = distinct_rows(cells)
        joined[column] = cells.gather(first_rows)
        new_codes = pl.Series(column, codes, pl.UInt32)
        start = 0
        for position, part in enumerate(parts):
            rows[position] = rows[position].with_columns(new_codes[start:].gather(rows[position].raw(column)))
            start += len(part)
    whole = join_batches(rows)
    return replace(whole, frame=EncodedFrame(whole.frame, joined), place=place)
