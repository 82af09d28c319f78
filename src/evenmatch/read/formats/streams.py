"""A file's bytes, unpacked, as UTF-8, in runs of whole lines."""

import bz2
import codecs
import gzip
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np

from evenmatch.errors import InputError
from evenmatch.read.formats.container import damaged
from evenmatch.read.limits import MAX_LINE_BYTES

_BLOCK_BYTES = 1 << 20
_TAR_BLOCK = 512
_PACKING = {
    rb"\x1f\x8b": "gzip",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "zstd",
    rb"BZh[1-9]1AY&SY": "bzip2",
    rb"\xfd7zXZ\0": "xz",
    rb"PK\x03\x04": "zip",
    rb".{257}ustar(?:\0|  \0)": "tar",
}
_OPENERS: dict[str | None, Callable[..., Any]] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
ARCHIVE_ERRORS = (
    EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, RuntimeError, ValueError,
)  # fmt: skip
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_WINDOWS_1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") for byte in range(128, 256)}
# Bytes that Windows-1252 lacks, or more accented letters in a row than western words have.
_NOT_WESTERN = re.compile("[\udc81\udc8d\udc8f\udc90\udc9d]|[\udc80-\udc9f\udca1-\udcff]{4}")


def packing_of(start: bytes) -> str | None:
    return next((name for magic, name in _PACKING.items() if re.match(magic, start, re.DOTALL)), None)


def unpacked(path: Path, name: str) -> Generator[bytes, None, None]:
    """The content in blocks. A packed file that ends early or fails its checksum is an error."""
    with damaged(name, "a table"), path.open("rb") as file:
        yield from _content(file, name)


def _unpacked_once(file: IO[bytes], name: str) -> tuple[Iterator[bytes], bool]:
    """The blocks, and whether they are those of a tar archive."""
    packing = packing_of(file.read(_TAR_BLOCK))
    file.seek(0)
    if packing == "zstd":
        blocks = _joined(_zstd(file))
    elif packing == "zip":
        blocks = _zip_member(file, name)
    else:
        blocks = _blocks(_OPENERS[packing](file) if packing in _OPENERS else file)
    first = next(blocks, b"")
    return chain([first], blocks), packing_of(first) == "tar"


def _content(file: IO[bytes], name: str) -> Generator[bytes, None, None]:
    with damaged(name, "a packed file", *ARCHIVE_ERRORS):
        blocks, is_tar = _unpacked_once(file, name)
        yield from _first_of_tar(blocks) if is_tar else blocks


def has_unread_members(path: Path) -> bool:
    """Whether it is a tar archive of several files."""
    with damaged(str(path), "a packed file", *ARCHIVE_ERRORS), path.open("rb") as file:
        blocks, is_tar = _unpacked_once(file, str(path))
        if not is_tar:
            return False
        with _tar(blocks) as archive:
            return len(list(islice(_members(archive), 2))) > 1


def unpacked_size(path: Path, name: str) -> int:
    """An estimate, from how far the first blocks reach into the file."""
    with damaged(name, "a table"), path.open("rb") as file, closing(_content(file, name)) as blocks:
        size = sum(map(len, islice(blocks, 4)))
        return size * path.stat().st_size // file.tell() if size >= 4 * _BLOCK_BYTES else size


def start_of(path: Path) -> bytes:
    with closing(unpacked(path, str(path))) as blocks:
        return next(blocks, b"")


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    while block := file.read(_BLOCK_BYTES):
        yield block


def _joined(pieces: Iterable[bytes]) -> Iterator[bytes]:
    held = bytearray()
    for piece in pieces:
        held += piece
        if len(held) >= _BLOCK_BYTES:
            yield bytes(held)
            held.clear()
    yield bytes(held)


def _zstd(file: IO[bytes]) -> Iterator[bytes]:
    # The library's stream reader takes a file that was cut short for a whole one.
    import zstandard

    frame = None
    try:
        # Small reads bound what one call can unpack.
        while data := file.read(4096):
            while data:
                if frame is None or frame.eof:
                    frame = zstandard.ZstdDecompressor().decompressobj()
                yield frame.decompress(data)
                data = frame.unused_data if frame.eof else b""
    except zstandard.ZstdError as error:
        raise ValueError(error) from error
    if frame is None or not frame.eof:
        raise EOFError("the file ends before its data do")


def _is_content(name: str) -> bool:
    """False for the hidden files that macOS adds to an archive."""
    return not PurePosixPath(name).name.startswith(".") and not name.endswith("/")


def _zip_member(file: IO[bytes], name: str) -> Iterator[bytes]:
    with zipfile.ZipFile(file) as archive:
        names = list(filter(_is_content, archive.namelist()))
        if len(names) != 1:
            raise InputError(f"{name}: this archive holds {len(names)} files. Unpack it and name the table.")
        with archive.open(names[0]) as member:
            yield from _blocks(member)


class _Stream:
    """Blocks as a file, for tarfile."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks

    def read(self, size: int) -> bytes:
        return next(self._blocks, b"")


def _tar(blocks: Iterator[bytes]) -> tarfile.TarFile:
    stream: Any = _Stream(blocks)
    return tarfile.TarFile.open(fileobj=stream, mode="r|")


def _members(archive: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    return (entry for entry in archive if entry.isfile() and _is_content(entry.name))


def _first_of_tar(blocks: Iterator[bytes]) -> Iterator[bytes]:
    with _tar(blocks) as archive:
        member = next(_members(archive), None)
        if member is not None and (content := archive.extractfile(member)) is not None:
            yield from _blocks(content)
    for _ in blocks:  # The checksum comes last.
        pass


def encoding_of(start: bytes, declared: str | None) -> str | None:
    """None stands for UTF-8, with any other byte taken as Windows-1252."""
    if start.startswith(codecs.BOM_UTF8):
        return None
    if marked := next((name for mark, name in _BYTE_ORDER_MARKS.items() if start.startswith(mark)), None):
        return marked
    even, odd = start[0:400:2].count(0), start[1:400:2].count(0)
    if declared is None and max(even, odd) > len(start[:400]) / 4 and min(even, odd) == 0:
        return "utf-16-be" if even else "utf-16-le"
    return declared


def recoded(blocks: Iterable[bytes], encoding: str, name: str, key: str) -> Iterator[bytes]:
    try:
        yield from (text.encode() for text in codecs.iterdecode(blocks, encoding))
    except UnicodeError as error:
        raise InputError(
            f"{name}: this is not {encoding} text, or it is cut short. Save it as UTF-8, or set {key}.encoding."
        ) from error


def decode(data: bytes, name: str, key: str) -> str:
    """UTF-8 with Windows-1252 for its stray bytes, so that a line reads the same in any batch."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        text = data.decode(errors="surrogateescape")
    if _NOT_WESTERN.search(text):
        raise InputError(
            f"{name}: this is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8, or name its encoding "
            f'in {key}.encoding, such as "cp1251" or "shift_jis".'
        )
    return text.translate(_WINDOWS_1252)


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
