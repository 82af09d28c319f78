"""Kaldi's archives of vectors (ark), and the scripts that index them (scp)."""

import re
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Floats
from evenmatch.errors import InputError
from evenmatch.read.formats.container import damaged

_KEY = re.compile(rb"\s*(\S+) ")
_BINARY = re.compile(rb"\0B([FD])(?:V |M \x04\x01\0\0\0)\x04(.{4})", re.DOTALL)
"""A vector, or a matrix of one row: its precision and its length."""
_TEXT = re.compile(rb"\s*\[\s*([^\]\n]*)\]")
_ARK = re.compile(rb"\S+ (?:\0B|\s*\[\s)")
_SCP = re.compile(rb"\S+[ \t]+(?:[^\s,;]+:\d+(?:\[.*\])?|[^|\n]*\s.*\|)[ \t\r]*(?:\n|$)")


class Entry(NamedTuple):
    key: str
    file: str
    offset: int


def kaldi_kind(path: Path) -> str | None:
    with damaged(str(path), "vectors"), path.open("rb") as file:
        start = file.read(10_000).lstrip()
    return "ark" if _ARK.match(start) else "scp" if _SCP.match(start) or path.suffix == ".scp" else None


def read_script(path: Path) -> list[Entry]:
    with damaged(str(path), "a Kaldi script", UnicodeError):
        lines = path.read_text("utf-8-sig").splitlines()
    entries = []
    for number, line in enumerate(lines, 1):
        if not (cells := line.strip().split(maxsplit=1)):
            continue
        if "|" in (cells[-1][0], cells[-1][-1]) or cells[-1] == "-":
            raise InputError(
                f"{path}, line {number}: this entry is a command, and commands are never run. Write the vectors to "
                "an archive with Kaldi's copy-vector, and name that."
            )
        if len(cells) < 2 or cells[1].endswith("]"):
            raise InputError(
                f"{path}, line {number}: this is not an id and a place, such as utt1 xvector.ark:7. Mend it."
            )
        place = re.fullmatch(r"(.*?)(?::(\d{1,18}))?", cells[1])
        assert place is not None
        entries.append(Entry(cells[0], place[1], int(place[2] or 0)))
    return entries


def read_entries(entries: Iterable[Entry]) -> list[tuple[str, Floats]]:
    vectors = []
    for file, some in groupby(entries, lambda entry: entry.file):
        data = _mapped(Path(file), file)
        vectors += [(entry.key, _vector(data, entry.offset, file, entry.key)[0]) for entry in some]
    return vectors


def read_archive(path: Path, name: str) -> list[tuple[str, Floats]]:
    data, at, vectors = _mapped(path, name), 0, []
    while found := _KEY.match(data, at):
        key = found[1].decode(errors="replace")
        vector, at = _vector(data, found.end(), name, key)
        vectors.append((key, vector))
    if bytes(data[at:]).strip():
        raise InputError(f"{name}: it ends in the middle of an entry, so it is cut short. Copy it again.")
    return vectors


def _mapped(path: Path, name: str) -> memoryview:
    with damaged(name, "a Kaldi archive", ValueError):
        return np.memmap(path, np.uint8, "r").data


def _vector(data: memoryview, at: int, name: str, key: str) -> tuple[Floats, int]:
    """The vector that starts at an offset, and where it ends."""
    try:
        if found := _BINARY.match(data, at):
            length = int.from_bytes(found[2], "little")
            vector = np.frombuffer(data, "<f4" if found[1] == b"F" else "<f8", length, found.end()).copy()
            return vector, found.end() + vector.nbytes
        if found := _TEXT.match(data, at):
            return np.array(found[1].split(), np.float64), found.end()
    except ValueError:
        pass
    raise InputError(
        f"{name}, byte {at:,}: the entry {key!r} is not one whole vector. The file may be cut short, may have changed "
        "since its script was written, or may hold matrices of frames. Write one vector for each sample again."
    )
