"""From a text file's bytes to UTF-8."""

import codecs
import re
from collections.abc import Iterable, Iterator

from evenmatch.errors import InputError, TableNote

_WIDE, _NARROW = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"], ["utf_8", "cp1252"]
_WINDOWS_1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") for byte in range(128, 256)}
# Bytes that Windows-1252 lacks, or more accented letters in a row than western words have.
_NOT_WESTERN = re.compile("[\udc81\udc8d\udc8f\udc90\udc9d]|[\udc80-\udc9f\udca1-\udcff]{4}")


def encoding_of(start: bytes, declared: str | None) -> str | None:
    """None where `decode` serves. A byte-order mark outranks the plan."""
    from charset_normalizer import from_bytes

    found = from_bytes(start[:4096], cp_isolation=_WIDE if 0 in start[:2] else _WIDE + _NARROW, threshold=1).best()
    if found is None or (declared and not found.bom):
        return declared
    wide = found.encoding in _WIDE and (found.bom or 0 in start[:2])
    return found.encoding.replace("_", "-") if wide else None


def encoding_note(encoding: str, key: str) -> TableNote:
    remedy = f'If its names or labels look wrong, give its encoding in {key}.encoding, such as "cp1250".'
    return TableNote("A file", key, f"is not UTF-8, and was read as {encoding}.", remedy, f"{key}.encoding")


def recoded(blocks: Iterable[bytes], encoding: str, name: str, key: str) -> Iterator[bytes]:
    try:
        yield from (text.encode() for text in codecs.iterdecode(blocks, encoding))
    except UnicodeError as error:
        raise InputError(
            f"{name}: this is not {encoding} text, or it is cut short.",
            f"Save it as UTF-8, or set {key}.encoding.",
            key=f"{key}.encoding",
        ) from error


def decode(data: bytes, name: str, key: str, notes: set[TableNote]) -> str:
    """UTF-8 with Windows-1252 for its stray bytes, so that a line reads the same in any batch of any file."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        text = data.decode(errors="surrogateescape")
    if _NOT_WESTERN.search(text):
        raise InputError(
            f"{name}: this is not UTF-8, UTF-16 or Windows-1252 text.",
            f'Save it as UTF-8, or name its encoding in {key}.encoding, such as "cp1251" or "shift_jis".',
            key=f"{key}.encoding",
        )
    notes.add(encoding_note("Windows-1252", key))
    return text.translate(_WINDOWS_1252)
