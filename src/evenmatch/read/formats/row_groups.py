"""The sizes of a Parquet file's row groups, which Polars does not tell.

They only decide where batches are cut, so that no group is decoded twice. A footer that makes no sense here
costs speed and nothing else.
"""

import os
from collections.abc import Iterator
from pathlib import Path

_MAX_FOOTER_BYTES = 200_000_000
_SMALL_GROUP_ROWS = 20_000
# Thrift's compact types, and the numbers of two of Parquet's fields.
_BYTE, _I64, _DOUBLE, _BINARY, _LIST, _SET, _STRUCT = 3, 6, 7, 8, 9, 10, 12
_ROW_GROUPS, _NUM_ROWS = 4, 3


class _Footer:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def byte(self) -> int:
        self._at += 1
        return self._data[self._at - 1]

    def varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise ValueError

    def fields(self) -> Iterator[tuple[int, int]]:
        """The number and type of each field of a struct. The caller reads or skips its value."""
        number = 0
        while byte := self.byte():
            number = number + (byte >> 4) if byte >> 4 else self.varint() >> 1
            yield number, byte & 0x0F

    def items(self) -> tuple[int, int]:
        """The length of a list, and the type of its items."""
        byte = self.byte()
        return self.varint() if byte >> 4 == 15 else byte >> 4, max(byte & 0x0F, _BYTE)

    def skip(self, kind: int) -> None:
        if kind == _STRUCT:
            for _, inner in self.fields():
                self.skip(inner)
        elif _BYTE < kind <= _I64:
            self.varint()
        elif kind in (_BYTE, _DOUBLE, _BINARY):
            length = self.varint() if kind == _BINARY else 1 if kind == _BYTE else 8
            self._at += length - 1
            self.byte()  # Fails past the end.
        elif kind in (_LIST, _SET):
            length, inner = self.items()
            for _ in range(length):
                self.skip(inner)
        elif kind > _BYTE:
            raise ValueError

    def group_rows(self) -> int:
        rows = 0
        for number, kind in self.fields():
            if (number, kind) == (_NUM_ROWS, _I64):
                rows = self.varint() >> 1
            else:
                self.skip(kind)
        return rows


def row_groups(path: Path, rows: int) -> list[int] | None:
    """None if they cannot be had, or are too small to matter."""
    try:
        with path.open("rb") as file:
            file.seek(-8, os.SEEK_END)
            length = min(int.from_bytes(file.read(4), "little"), _MAX_FOOTER_BYTES)
            file.seek(-8 - length, os.SEEK_END)
            footer = _Footer(file.read(length))
        for number, kind in footer.fields():
            if number == _ROW_GROUPS:
                count, _ = footer.items()
                sizes = [footer.group_rows() for _ in range(count if count * _SMALL_GROUP_ROWS <= rows else 0)]
                return sizes if sum(sizes) == rows else None
            footer.skip(kind)
    except (OSError, IndexError, ValueError, RecursionError):
        pass
    return None
