"""A text file as runs of lines, which can be read from the middle where the file allows."""

import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from evenmatch.errors import InputError, TableNote
from evenmatch.read.formats import streams
from evenmatch.read.formats.container import BATCH_ROWS, START, Options, Span, cut, damaged
from evenmatch.read.formats.encoding import decode, encoding_note, encoding_of, recoded

HEAD_BYTES = 1 << 16
MAX_RUN_BYTES = 24_000_000


@dataclass(frozen=True)
class Run:
    data: bytes
    first_line: Callable[[], int]


class TextFile:
    def __init__(self, path: Path, options: Options) -> None:
        self.path, self.name, self.key = path.absolute(), str(path), options.key
        self.size = path.stat().st_size
        self._unpacked_size = streams.unpacked_size(path)
        start = streams.start_of(path)
        self._encoding = encoding_of(start, options.encoding)
        self.notes = (
            {encoding_note(self._encoding.upper(), self.key)} if self._encoding and not options.encoding else set()
        )
        self._old_mac = b"\r" in start and start.count(b"\n") * 2 < start.count(b"\r")
        self._run_bytes = MAX_RUN_BYTES
        self._line_bytes = 1.0

    def head(self) -> list[str]:
        """The first lines, without their ends. They also settle how much is read at a time."""
        data = b""
        with closing(streams.unpacked(self.path, self.name)) as blocks:
            for run in streams.whole_lines(self._as_utf8(blocks), HEAD_BYTES, self.name, quoted=False):
                data += run
                if data.count(b"\n") > 1:
                    break
        end = data.find(b"\n", max(HEAD_BYTES, data.find(b"\n") + 1)) + 1
        data = (data[:end] if end else data).removeprefix(codecs.BOM_UTF8)
        if b"\0" in data:
            raise InputError(
                f"{self.name}: it holds zero bytes, so it is damaged or not a table. Give CSV or other delimited "
                "text, Parquet, Arrow, Excel or JSON Lines."
            )
        lines = [line.rstrip("\r\x1a") for line in self.decode(data).split("\n")]
        self._line_bytes = max(len(data) / len(lines), 1.0)
        self._run_bytes = min(int(self._line_bytes * BATCH_ROWS), MAX_RUN_BYTES)
        return lines

    @property
    def rows(self) -> int:
        size = self._unpacked_size or self.size
        return int(size / self._line_bytes / (2 if (self._encoding or "").startswith("utf-16") else 1)) + 1

    def decode(self, data: bytes) -> str:
        return decode(data, self.name, self.key, self.notes)

    def spans(self, skip: int) -> list[Span | None]:
        """Byte ranges that cover all but the first `skip` lines."""
        if self._unpacked_size is not None or self._encoding or self._old_mac or self.size <= self._run_bytes:
            return [None]
        with self.path.open("rb") as file:
            if file.read(3) != codecs.BOM_UTF8:
                file.seek(0)
            for _ in range(skip):
                file.readline()
            return cut(file.tell(), self.size, self._run_bytes)

    def runs(self, span: Span | None, skip: int, quoted: bool = True) -> Iterator[Run]:
        if span is not None and span is not START:
            yield from self._range(*span)
            return
        line = 1
        with closing(streams.unpacked(self.path, self.name, self._note_other_files)) as blocks:
            content = _after_lines(self._as_utf8(blocks), skip)
            for data in streams.whole_lines(content, HEAD_BYTES if span else self._run_bytes, self.name, quoted):
                yield Run(data, partial(int, skip + line))
                if span:
                    return
                line += streams.count(data, "\n")

    def _note_other_files(self) -> None:
        self.notes.add(TableNote("An archive", self.key, "holds several files, and only its first was read."))

    def _range(self, start: int, stop: int) -> Iterator[Run]:
        """The lines that begin in a byte range."""
        with damaged(self.name, "text"), self.path.open("rb") as file:
            # Only a byte-order mark puts the first line this near the start.
            marked = start == len(codecs.BOM_UTF8) and file.read(start) == codecs.BOM_UTF8
            begin = start if marked else streams.aligned(file, start, self.name)
            for offset in range(start, stop, self._run_bytes):
                end = streams.aligned(file, min(offset + self._run_bytes, stop), self.name)
                if end > begin:
                    file.seek(begin)
                    yield Run(file.read(end - begin), partial(self._line_at, begin))
                    begin = end

    def _line_at(self, offset: int) -> int:
        return streams.lines_before(self.path, offset) + 1

    def _as_utf8(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        if self._encoding:
            blocks = recoded(blocks, self._encoding, self.name, self.key)
        blocks = chain([next(blocks, b"").removeprefix(codecs.BOM_UTF8)], blocks)
        return (re.sub(rb"\r+\n?", b"\n", block) for block in blocks) if self._old_mac else blocks


def _after_lines(blocks: Iterator[bytes], skip: int) -> Iterator[bytes]:
    for block in blocks:
        if skip:
            *lines, rest = block.split(b"\n", skip)
            skip -= len(lines)
            block = b"" if skip else rest
        yield block
