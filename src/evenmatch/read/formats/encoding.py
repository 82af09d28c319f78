"""Turning the bytes of a table into text, a piece at a time, since a file may be larger than memory.

UTF-16 and UTF-32 show in a file's first bytes, and such a file is recoded to UTF-8 as it is read. UTF-8 and
Windows-1252 do not: a file may be plain ASCII for megabytes before its first accented letter. So those two are told
apart for each run of whole lines, and only when Polars, which reads valid UTF-8 directly, has not read the run.
"""

import codecs
import re
from collections.abc import Iterable, Iterator

from evenmatch._encodings import WINDOWS_1252, encoding_of
from evenmatch.errors import InputError, TableNote

_SAMPLE_BYTES = 4096
_NOT_WESTERN = re.compile(rb"[\x80-\x9f\xa1-\xff]{4}")
"""More accented letters in a row than western words have. Cyrillic or Japanese looks like this in Windows-1252."""
_UTF8_LETTER = re.compile(rb"[\xc2-\xc5\xce-\xd1][\x80-\xbf]|[\xe0-\xef][\x80-\x9f\xa1-\xbf][\x80-\xbf]")
"""A character in UTF-8, which Windows-1252 would garble. This leaves out bytes that are valid UTF-8 but are likelier to
be a western word's last letter and a quotation mark or no-break space, as in "JOSÉ’S"."""


def encoding_to_recode(start: bytes, declared: str | None) -> str | None:
    """Return the encoding from which a whole file must be recoded, or None if it is UTF-8 or Windows-1252.

    `start` is the file's first bytes, and `declared` the plan's `encoding`. A byte-order mark outranks the plan.
    """
    if start.startswith(codecs.BOM_UTF8):
        return None
    encoding = encoding_of(start[:_SAMPLE_BYTES])
    has_mark = encoding in ("utf_16", "utf_32")  # Without a byte-order mark, the name would end in the byte order.
    if encoding in (None, "utf_8", WINDOWS_1252) or (declared and not has_mark):
        return declared
    return str(encoding).replace("_", "-")


def recode_to_utf8(blocks: Iterable[bytes], encoding: str, name: str, key: str) -> Iterator[bytes]:
    """Yield a file's blocks of bytes as UTF-8. Messages give the file's `name` and its table's `key` in the plan."""
    try:
        for text in codecs.iterdecode(blocks, encoding):
            yield text.encode()
    except UnicodeError as error:
        raise InputError(
            f"{name}: this is not {encoding} text, or it is cut short.",
            f"Save it as UTF-8, or set {key}.encoding.",
            key=f"{key}.encoding",
        ) from error


def decode_lines(data: bytes, name: str, key: str, notes: set[TableNote]) -> str:
    """Return whole lines of UTF-8 or Windows-1252 as text. For Windows-1252, a note is added to `notes`.

    Bytes that Windows-1252 would garble are refused. Messages give the file's `name` and its table's `key`.
    """
    encoding = encoding_of(data)
    if encoding == "utf_8":
        return data.decode()
    if encoding != WINDOWS_1252 or _NOT_WESTERN.search(data):
        raise InputError(
            f"{name}: this is not UTF-8, UTF-16 or Windows-1252 text.",
            f'Save it as UTF-8, or name its encoding in {key}.encoding, such as "cp1251" or "shift_jis".',
            key=f"{key}.encoding",
        )
    if _UTF8_LETTER.search(data):
        raise InputError(
            f"{name}: some of this text looks like UTF-8, and some is not UTF-8.",
            f'Save it all as UTF-8. If it is all in one other encoding, name that in {key}.encoding, such as "cp1252".',
            key=f"{key}.encoding",
        )
    notes.add(encoding_note("Windows-1252", key))
    return data.decode(WINDOWS_1252)


def encoding_note(encoding: str, key: str) -> TableNote:
    """Return the note that a file of the table `key` was read in an encoding which the plan did not declare."""
    remedy = f'If its names or labels look wrong, give its encoding in {key}.encoding, such as "cp1250".'
    return TableNote("A file", key, f"is not UTF-8, and was read as {encoding}.", remedy, f"{key}.encoding")
