"""A file's bytes, unpacked, in runs of whole lines."""

import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np

from evenmatch.errors import InputError
from evenmatch.read.formats.container import damaged
from evenmatch.read.limits import MAX_LINE_BYTES

_BLOCK_BYTES = 1 << 20
ZIP = b"PK\x03\x04"
ARCHIVE_ERRORS = (
    EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, RuntimeError, ValueError,
)  # fmt: skip
_PARALLEL_ZSTD = rb"[\x50-\x5f]\x2a\x4d\x18"
"""pzstd starts with a frame that xopen does not recognise."""


@contextmanager
def unpacking(
    path: Path, name: str, on_other_files: Callable[[], None] | None = None
) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The content, and the file that it comes from. A packed file that ends early or fails its checksum is an error.

    With `on_other_files`, the rest of a tar archive is read too, for its checksum and to tell of other files in it.
    """
    from xopen import xopen

    with ExitStack() as stack:
        stack.enter_context(damaged(name, "a table"))
        # A file without a name, so that xopen goes by the content alone.
        file = stack.enter_context(os.fdopen(os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb"))
        # Each of the unpackers that xopen may choose has errors of its own.
        stack.enter_context(damaged(name, "a packed file", Exception))
        content: Any
        if (start := file.peek(4)).startswith(ZIP):
            archive = stack.enter_context(zipfile.ZipFile(file))
            if len(names := list(filter(_is_content, archive.namelist()))) != 1:
                raise InputError(f"{name}: this archive holds {len(names)} files. Unpack it and name the table.")
            content = archive.open(names[0])
        else:
            content = xopen(file, "rb", threads=0, format="zst" if re.match(_PARALLEL_ZSTD, start) else None)
        stack.enter_context(content)
        if not re.match(rb".{257}ustar(?:\0|  \0)", content.peek(512), re.DOTALL):
            yield content, file
            return
        tar = stack.enter_context(tarfile.open(fileobj=content, mode="r|"))
        members = (member for member in tar if member.isfile() and _is_content(member.name))
        if (first := next(members, None)) is None or (member := tar.extractfile(first)) is None:
            raise InputError(f"{name}: this archive holds no file. Pack the table again.")
        yield member, file
        if on_other_files is not None:
            if next(members, None):
                on_other_files()
            while content.read(_BLOCK_BYTES):
                pass


def _is_content(name: str) -> bool:
    """False for the hidden files that macOS adds to an archive."""
    return not PurePosixPath(name).name.startswith(".") and not name.endswith("/")


def unpacked(path: Path, name: str, on_other_files: Callable[[], None] | None = None) -> Generator[bytes, None, None]:
    with unpacking(path, name, on_other_files) as (content, _):
        while block := content.read(_BLOCK_BYTES):
            yield block


def start_of(path: Path, size: int = _BLOCK_BYTES) -> bytes:
    with unpacking(path, str(path)) as (content, _):
        return content.read(size)


def unpacked_size(path: Path) -> int | None:
    """An estimate, from how far the first blocks reach into the file. None if it is not packed."""
    with unpacking(path, str(path)) as (content, file):
        if content is file:
            return None
        size = len(content.read(4 * _BLOCK_BYTES))
        return size * path.stat().st_size // file.tell() if size == 4 * _BLOCK_BYTES else size


def count(data: bytes, character: str) -> int:
    # Five times as fast as bytes.count.
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def line_too_long(name: str) -> InputError:
    return InputError(
        f"{name}: a line is longer than the limit of {MAX_LINE_BYTES:,} bytes. Check that this is a table "
        "with one row to a line."
    )


def whole_lines(blocks: Iterable[bytes], size: int, name: str, quoted: bool = True) -> Iterator[bytes]:
    """Runs of about `size` bytes that end with a line, and not inside quotes."""
    held: list[bytes] = []
    length = open_line = quotes = 0
    for block in blocks:
        end = block.rfind(b"\n") + 1
        if open_line + (block.find(b"\n") if end else len(block)) > MAX_LINE_BYTES:
            raise line_too_long(name)
        open_line = len(block) - end if end else open_line + len(block)
        length += len(block)
        quotes += count(block, '"') if quoted and b'"' in block else 0
        if end and length >= size:
            end = _outside_quotes(block, end, quotes) or (end if length > size + MAX_LINE_BYTES else 0)
            if end:
                yield b"".join([*held, block[:end]])
                block, held = block[end:], []
                length, quotes = len(block), count(block, '"') if quoted else 0
        held.append(block)
    if length:
        yield b"".join(held)


def _outside_quotes(block: bytes, end: int, quotes: int) -> int:
    """The end of a late line of the block that has an even number of quotes before it, or 0."""
    if not quotes:
        return end
    quotes -= block.count(b'"', end)
    for _ in range(100):
        if quotes % 2 == 0 or not end:
            return end
        earlier = block.rfind(b"\n", 0, end - 1) + 1
        quotes, end = quotes - block.count(b'"', earlier, end), earlier
    return 0


def aligned(file: IO[bytes], offset: int, name: str) -> int:
    """Where the first line at or after an offset starts."""
    if offset == 0:
        return 0
    file.seek(offset - 1)
    if len(file.readline(MAX_LINE_BYTES + 1)) > MAX_LINE_BYTES:
        raise line_too_long(name)
    return file.tell()


def lines_before(path: Path, offset: int) -> int:
    lines = 0
    with path.open("rb") as file:
        while block := file.read(min(_BLOCK_BYTES, offset - file.tell())):
            lines += count(block, "\n")
    return lines
