"""Turning the bytes of a text file into text.

charset_normalizer names the encoding, from among the documented ones, and Python's codecs decode.

UTF-16 and UTF-32 show in a file's first bytes, and such a file is recoded to UTF-8 as it is read. UTF-8 and
Windows-1252 do not: a file may be plain ASCII for megabytes before its first accented letter. So those two are told
apart for each run of whole lines, and only when Polars, which reads valid UTF-8 directly, has not read the run.
"""

import codecs
import math
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from evenmatch.errors import InputError, TableNote

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

_WITH_BYTE_ORDER_MARK = ["utf_16", "utf_32"]
_WITH_ZERO_BYTES = [*_WITH_BYTE_ORDER_MARK, "utf_16_le", "utf_16_be"]
_WINDOWS_1252 = "cp1252"
_SAMPLE_BYTES = 4096
_NOT_WESTERN = re.compile(rb"[\x80-\x9f\xa1-\xff]{4}")
"""More accented letters in a row than western words have. Cyrillic or Japanese looks like this in Windows-1252."""


def _best_match(data: bytes, candidates: list[str], mess_limit: float) -> "CharsetMatch | None":
    """Return the candidate encoding that suits the bytes best, or None if none of them does.

    A candidate is rejected if it cannot decode the bytes, or if the library's measure of how garbled the text looks
    reaches `mess_limit`. For prose the library sets that at 0.2, but a table of codes and signs can pass it.
    """
    from charset_normalizer import from_bytes  # Imported here, since a run on Parquet files never needs it.

    matches = from_bytes(data, cp_isolation=candidates, threshold=mess_limit, preemptive_behaviour=False)
    # The best match comes first. Almost any bytes are valid Windows-1252, so that is always the last choice.
    return min(matches, key=lambda match: match.encoding == _WINDOWS_1252, default=None)


def encoding_to_recode(start: bytes, declared: str | None) -> str | None:
    """Return the encoding from which a whole file must be recoded, or None if it is UTF-8 or Windows-1252.

    `start` is the file's first bytes, and `declared` the plan's `encoding`. A byte-order mark outranks the plan.
    """
    if start.startswith(codecs.BOM_UTF8):
        return None
    candidates = _WITH_ZERO_BYTES if 0 in start[:2] else _WITH_BYTE_ORDER_MARK
    match = _best_match(start[:_SAMPLE_BYTES], candidates, mess_limit=1)
    if match is None or (declared and not match.bom):
        return declared
    return match.encoding.replace("_", "-")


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
    match = _best_match(data, ["utf_8", _WINDOWS_1252], mess_limit=math.inf)
    if match is not None and match.encoding != _WINDOWS_1252:
        return data.decode(match.encoding)
    if match is None or _NOT_WESTERN.search(data):
        raise _unknown_encoding(f"{name}: this is not UTF-8, UTF-16 or Windows-1252 text.", key)
    if not data.decode("utf-8", "ignore").isascii():
        raise _unknown_encoding(f"{name}: some of this text looks like UTF-8, and some is not UTF-8.", key)
    notes.add(encoding_note("Windows-1252", key))
    return data.decode(match.encoding)


def _unknown_encoding(problem: str, key: str) -> InputError:
    remedy = f'Save it as UTF-8, or name its encoding in {key}.encoding, such as "cp1251" or "shift_jis".'
    return InputError(problem, remedy, key=f"{key}.encoding")


def encoding_note(encoding: str, key: str) -> TableNote:
    """Return the note that a file of the table `key` was read in an encoding which the plan did not declare."""
    remedy = f'If its names or labels look wrong, give its encoding in {key}.encoding, such as "cp1250".'
    return TableNote("A file", key, f"is not UTF-8, and was read as {encoding}.", remedy, f"{key}.encoding")
