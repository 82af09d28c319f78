"""A text file as runs of whole lines, for the readers of delimited text, JSON Lines and Markdown.

A *run* is as many consecutive lines as are parsed at a time, still as bytes. A *block* is a piece of the file's content
that may begin and end in mid-line.

A plain file can be read from any byte offset, so it is divided into *spans*, ranges of bytes that threads read side by
side. A file that is *packed* (compressed or in an archive), that must be recoded to UTF-8, or whose lines end in a lone
carriage return, can be read only as a *stream*: in order, from its start.
"""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from evenmatch.errors import InputError, TableNote
from evenmatch.read.formats.container import (
    BATCH_ROWS,
    PREVIEW,
    FileSpan,
    ReadOptions,
    batch_rows_of,
    reading_as,
    split_into_spans,
)
from evenmatch.read.formats.encoding import decode_lines, encoding_note, encoding_to_recode, recode_to_utf8
from evenmatch.read.formats.unpacking import BLOCK_BYTES, estimate_unpacked_size, unpacked_blocks, unpacked_start
from evenmatch.read.limits import MAX_LINE_BYTES

DOS_END_MARK = "\x1a"
"""The character with which DOS programs end a text file."""

_HEAD_BYTES = 1 << 16
_MAX_RUN_BYTES = 24_000_000
_MOST_LINES_TO_STEP_BACK = 100


@dataclass(frozen=True)
class LineRun:
    """Some consecutive whole lines of a text file."""

    data: bytes
    first_line: Callable[[], int]
    """A function that returns the first line's number in the file, from 1. It may have to count all earlier lines, so
    it is called only to write a message."""

    def line_count(self) -> int:
        """Return the number of lines, of which the last may have no line break."""
        breaks = count_character(self.data, "\n")
        return breaks if self.data.endswith(b"\n") else breaks + 1


class TextFile:
    """A text file, which may be packed and need not be UTF-8."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.name = str(path)
        self.notes: set[TableNote] = set()
        self._path = path.absolute()
        self._key = options.key
        self._size = path.stat().st_size
        self._unpacked_size = estimate_unpacked_size(path)  # None if the file is not packed.
        start = unpacked_start(path)
        self._recode_from = encoding_to_recode(start, options.encoding)  # None if it needs no recoding.
        if self._recode_from and not options.encoding:
            self.notes.add(encoding_note(self._recode_from.upper(), self._key))
        self._has_cr_line_ends = start.count(b"\r") > 2 * start.count(b"\n")
        # `read_head` sets these two from the length of the first lines.
        self._bytes_per_line = 1.0
        self._bytes_per_run = _MAX_RUN_BYTES

    def read_head(self) -> list[str]:
        """Return the file's first lines, without their line breaks. A file with zero bytes among them is refused.

        This also measures the mean length of a line, which sets the size of a run and `estimated_rows`.
        """
        data = self._head_bytes()
        if b"\0" in data:
            raise InputError(
                f"{self.name}: this is not text, as it has zero bytes in it. It is damaged, or in an unknown format.",
                "Give CSV or other delimited text, Parquet, Arrow, Excel, JSON, SPSS or Stata.",
            )
        lines = [line.rstrip("\r" + DOS_END_MARK) for line in self.decode(data).split("\n")]
        self._bytes_per_line = max(len(data) / len(lines), 1.0)
        self._bytes_per_run = min(int(self._bytes_per_line * BATCH_ROWS), _MAX_RUN_BYTES)
        return lines

    def _head_bytes(self) -> bytes:
        """Return whole lines from the start of the file: about `_HEAD_BYTES` of them, and two lines at least."""
        data = b""
        with closing(unpacked_blocks(self._path, self.name)) as blocks:
            for lines in _gather_lines(self._normalised(blocks), _HEAD_BYTES, self.name, respect_quotes=False):
                data += lines
                if data.count(b"\n") > 1:
                    break
        second_line = data.find(b"\n") + 1
        last_break = data.find(b"\n", max(_HEAD_BYTES, second_line))
        if last_break >= 0:
            data = data[: last_break + 1]
        return data.removeprefix(codecs.BOM_UTF8)

    @property
    def estimated_rows(self) -> int:
        """About how many lines the file has, from its size and the length of its first lines."""
        size = self._unpacked_size or self._size
        bytes_per_character = 2 if (self._recode_from or "").startswith("utf-16") else 1
        return int(size / self._bytes_per_line / bytes_per_character) + 1

    def decode(self, data: bytes) -> str:
        """Return whole lines of this file, such as those of a run, as text."""
        return decode_lines(data, self.name, self._key, self.notes)

    def whole_text(self, most_bytes: int, kind: str) -> str:
        """Return all the text of a file that can only be parsed at once, or refuse one of more than `most_bytes`.

        `kind` names its format, for that message.
        """
        blocks = []
        size = 0
        for block in self._normalised(unpacked_blocks(self._path, self.name)):
            blocks.append(block)
            size += len(block)
            if size > most_bytes:
                raise InputError(f"{self.name}: {kind} passes the limit of {most_bytes:,} bytes.", "Save it as CSV.")
        return self.decode(b"".join(blocks))

    def spans(self, skip_lines: int) -> list[FileSpan | None]:
        """Return byte ranges that together cover the file after its first `skip_lines` lines.

        If the file fits in one run or must be read as a stream, the result is `[None]`, where None is the whole file.
        """
        is_stream = self._unpacked_size is not None or self._recode_from or self._has_cr_line_ends
        if is_stream or self._size <= self._bytes_per_run:
            return [None]
        with self._path.open("rb") as file:
            if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
                file.seek(0)
            for _ in range(skip_lines):
                file.readline()
            return split_into_spans(file.tell(), self._size, self._bytes_per_run)

    def runs(self, span: FileSpan | None, skip_lines: int, respect_quotes: bool = True) -> Iterator[LineRun]:
        """Yield the runs of lines in a span.

        `span` is one of the ranges that `spans` returned, or None for the whole file, or the constant `PREVIEW` for one
        short run from the start. The file's first `skip_lines` lines are left out. With `respect_quotes`, a stream is
        not cut at a line break that lies inside double quotes.
        """
        if span is not None and span is not PREVIEW:
            run_bytes = min(int(self._bytes_per_line * batch_rows_of(span)), self._bytes_per_run)
            yield from self._runs_in_range(*span, run_bytes)
            return
        run_bytes = _HEAD_BYTES if span is PREVIEW else self._bytes_per_run
        line_number = skip_lines + 1
        with closing(unpacked_blocks(self._path, self.name)) as blocks:
            content = _without_first_lines(self._normalised(blocks), skip_lines)
            for data in _gather_lines(content, run_bytes, self.name, respect_quotes):
                yield LineRun(data, first_line=partial(int, line_number))  # A function that returns this number.
                if span is PREVIEW:
                    return
                line_number += count_character(data, "\n")

    def _runs_in_range(self, start: int, stop: int, run_bytes: int) -> Iterator[LineRun]:
        """Yield runs of the lines that begin in a range of bytes. The last line may end beyond the range."""
        with reading_as(self.name, "text"), self._path.open("rb") as file:
            follows_byte_order_mark = start == len(codecs.BOM_UTF8) and file.read(start) == codecs.BOM_UTF8
            begin = start if follows_byte_order_mark else _next_line_start(file, start, self.name)
            for offset in range(start, stop, run_bytes):
                end = _next_line_start(file, min(offset + run_bytes, stop), self.name)
                if end > begin:
                    file.seek(begin)
                    yield LineRun(file.read(end - begin), first_line=partial(self._line_number_at, begin))
                    begin = end

    def _line_number_at(self, offset: int) -> int:
        """Return the number of the line that starts at a byte offset, by counting the line breaks before it."""
        line_number = 1
        with self._path.open("rb") as file:
            while block := file.read(min(BLOCK_BYTES, offset - file.tell())):
                line_number += count_character(block, "\n")
        return line_number

    def _normalised(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """Return the blocks recoded if need be, without a byte-order mark, and with a line feed to end each line."""
        if self._recode_from:
            blocks = recode_to_utf8(blocks, self._recode_from, self.name, self._key)
        first_block = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
        blocks = chain([first_block], blocks)
        if self._has_cr_line_ends:
            return (re.sub(rb"\r+\n?", b"\n", block) for block in blocks)
        return blocks


def count_character(data: bytes, character: str) -> int:
    """Return how often an ASCII character occurs. This is five times as fast as `bytes.count`."""
    return sum(int(np.count_nonzero(block == ord(character))) for block in _blocks_of(data))


def has_lone_carriage_return(data: bytes) -> bool:
    """Return whether a carriage return is followed by anything but a line feed."""
    blocks = _blocks_of(data, overlap=1)
    return any(((block[:-1] == ord("\r")) & (block[1:] != ord("\n"))).any() for block in blocks)


def _blocks_of(data: bytes, overlap: int = 0) -> list[NDArray[np.uint8]]:
    """Return some bytes as arrays that are small enough for what is worked out from them to stay in the cache."""
    characters = np.frombuffer(data, np.uint8)
    return [characters[start : start + BLOCK_BYTES + overlap] for start in range(0, len(data), BLOCK_BYTES)]


def _without_first_lines(blocks: Iterator[bytes], skip_lines: int) -> Iterator[bytes]:
    """Yield the blocks, with the first `skip_lines` lines taken out of them."""
    for block in blocks:
        if skip_lines:
            *skipped, rest = block.split(b"\n", skip_lines)
            skip_lines -= len(skipped)
            block = b"" if skip_lines else rest
        yield block


def _gather_lines(blocks: Iterable[bytes], size: int, name: str, respect_quotes: bool) -> Iterator[bytes]:
    """Join blocks into pieces of about `size` bytes, each of which ends where a line ends.

    With `respect_quotes`, a piece does not end inside double quotes, unless a quote stays open for more than
    `MAX_LINE_BYTES`. A line that is longer than that limit is an error, in which the file is called `name`.
    """
    pending: list[bytes] = []
    pending_bytes = 0
    pending_quotes = 0
    unfinished_line_bytes = 0
    for block in blocks:
        last_line_end = block.rfind(b"\n") + 1  # 0 if the block has no line break.
        first_line_bytes = block.find(b"\n") if last_line_end else len(block)
        if unfinished_line_bytes + first_line_bytes > MAX_LINE_BYTES:
            raise _line_too_long(name)
        if last_line_end:
            unfinished_line_bytes = len(block) - last_line_end
        else:
            unfinished_line_bytes += len(block)

        pending_bytes += len(block)
        if respect_quotes and b'"' in block:
            pending_quotes += count_character(block, '"')
        if last_line_end and pending_bytes >= size:
            cut = _line_end_outside_quotes(block, last_line_end, pending_quotes)
            if not cut and pending_bytes > size + MAX_LINE_BYTES:
                cut = last_line_end
            if cut:
                yield b"".join([*pending, block[:cut]])
                block = block[cut:]
                pending = []
                pending_bytes = len(block)
                pending_quotes = count_character(block, '"') if respect_quotes else 0
        pending.append(block)
    if pending_bytes:
        yield b"".join(pending)


def _line_end_outside_quotes(block: bytes, line_end: int, quotes: int) -> int:
    """Return the offset in `block` of the last line end, at or before `line_end`, that is not inside double quotes.

    The result is 0 if there is none within `_MOST_LINES_TO_STEP_BACK` lines. `quotes` is the number of double quotes
    from the start of the piece that is being gathered to the end of the block. A line end is outside quotes if an even
    number of them come before it.
    """
    if not quotes:
        return line_end
    quotes_before = quotes - block.count(b'"', line_end)
    for _ in range(_MOST_LINES_TO_STEP_BACK):
        if quotes_before % 2 == 0 or not line_end:
            return line_end
        previous_end = block.rfind(b"\n", 0, line_end - 1) + 1
        quotes_before -= block.count(b'"', previous_end, line_end)
        line_end = previous_end
    return 0


def _next_line_start(file: IO[bytes], offset: int, name: str) -> int:
    """Return the offset of the first line that starts at or after `offset`."""
    if offset == 0:
        return 0
    file.seek(offset - 1)
    if len(file.readline(MAX_LINE_BYTES + 1)) > MAX_LINE_BYTES:
        raise _line_too_long(name)
    return file.tell()


def _line_too_long(name: str) -> InputError:
    return InputError(
        f"{name}: a line is longer than the limit of {MAX_LINE_BYTES:,} bytes.",
        "Check that this is a table with one row to a line.",
    )
