"""The content of a file that may be compressed, or packed in a zip or tar archive.

The file's first bytes decide how it is unpacked, and not its name. A file that is not packed is read as it is.
"""

import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader
from pathlib import Path, PurePosixPath
from typing import IO, Any

from evenmatch.errors import InputError
from evenmatch.read.formats.container import reading_as

BLOCK_BYTES = 1 << 20
ZIP_SIGNATURE = b"PK\x03\x04"
ARCHIVE_ERRORS = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, RuntimeError, ValueError)
"""What the standard library may raise for a damaged archive."""

_PARALLEL_ZSTD_SIGNATURE = rb"[\x50-\x5f]\x2a\x4d\x18"
"""pzstd starts its files with a frame that xopen does not recognise."""
_TAR_HEADER = rb".{257}ustar(?:\0|  \0)"
_TAR_HEADER_BYTES = 512
_SIZE_SAMPLE_BYTES = 4 * BLOCK_BYTES


@contextmanager
def open_unpacked(
    path: Path, name: str, on_other_files: Callable[[], None] | None = None
) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Open a file, and give two streams: its unpacked content, and the file as it is on disk.

    If the file is not packed, they are the same object. A packed file that ends early or fails its checksum is an
    error, in which the file is called `name`.

    A zip archive must hold just one file. The content of a tar archive is its first file. If `on_other_files` is given,
    then on leaving the context the rest of the tar archive is read, so that its checksum is checked, and
    `on_other_files` is called if the archive holds more files.
    """
    with ExitStack() as stack:
        stack.enter_context(reading_as(name, "a table"))
        # A file object without a name, so that xopen goes by the content alone.
        file = stack.enter_context(os.fdopen(os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb"))
        # Each of the unpackers that xopen may choose has errors of its own.
        stack.enter_context(reading_as(name, "a packed file", Exception))
        content = stack.enter_context(_decompressed(file, name, stack))
        if not re.match(_TAR_HEADER, content.peek(_TAR_HEADER_BYTES), re.DOTALL):
            yield content, file
            return

        tar = stack.enter_context(tarfile.open(fileobj=content, mode="r|"))
        members = (member for member in tar if member.isfile() and _is_visible_file(member.name))
        first_member = next(members, None)
        first_file = None if first_member is None else tar.extractfile(first_member)
        if first_file is None:
            raise InputError(f"{name}: this archive holds no file.", "Pack the table again.")
        yield first_file, file
        if on_other_files is not None:
            if next(members, None):
                on_other_files()
            while content.read(BLOCK_BYTES):
                pass


def _decompressed(file: BufferedReader, name: str, stack: ExitStack) -> Any:
    """Return a stream of the one file in a zip archive, or of a compressed file's content, or else the file itself.

    A zip archive is entered on `stack`, so that it stays open until the caller closes the stack.
    """
    from xopen import xopen  # Imported here, since a run on Parquet files never needs it.

    start = file.peek(len(ZIP_SIGNATURE))
    if not start.startswith(ZIP_SIGNATURE):
        return xopen(file, "rb", threads=0, format="zst" if re.match(_PARALLEL_ZSTD_SIGNATURE, start) else None)
    archive = stack.enter_context(zipfile.ZipFile(file))
    members = [member for member in archive.namelist() if _is_visible_file(member)]
    if len(members) != 1:
        raise InputError(f"{name}: this archive holds {len(members)} files.", "Unpack it and name the table.")
    return archive.open(members[0])


def _is_visible_file(member: str) -> bool:
    """Return whether a member of an archive is neither a folder nor a hidden file, such as macOS adds."""
    return not PurePosixPath(member).name.startswith(".") and not member.endswith("/")


def unpacked_blocks(
    path: Path, name: str, on_other_files: Callable[[], None] | None = None
) -> Generator[bytes, None, None]:
    """Yield a file's unpacked content in blocks. The arguments are those of `open_unpacked`."""
    with open_unpacked(path, name, on_other_files) as (content, _):
        while block := content.read(BLOCK_BYTES):
            yield block


def unpacked_start(path: Path, size: int = BLOCK_BYTES) -> bytes:
    """Return the first `size` bytes of a file's unpacked content."""
    with open_unpacked(path, str(path)) as (content, _):
        return content.read(size)


def estimate_unpacked_size(path: Path) -> int | None:
    """Estimate a packed file's unpacked size from how well its start is compressed. Return None if it is not packed."""
    with open_unpacked(path, str(path)) as (content, file):
        if content is file:
            return None
        sampled = len(content.read(_SIZE_SAMPLE_BYTES))
        if sampled < _SIZE_SAMPLE_BYTES:
            return sampled
        return sampled * path.stat().st_size // file.tell()
