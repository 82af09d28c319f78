"""The small text file that was read last, so that the next pass need not unpack and parse it again."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from evenmatch.read.formats.container import Chunk, Container

_MOST_ROWS = 1_000_000
_MOST_BYTES = 64_000_000


class Recent:
    """A run has one, and it holds one file, so memory does not grow with the files or the systems."""

    def __init__(self) -> None:
        self._kept: tuple[object, list[Chunk]] = None, []

    def __reduce__(self) -> tuple[Any, ...]:
        return Recent, ()

    def read(self, file: Container, columns: Sequence[str], numbers: Collection[str]) -> Iterator[Chunk]:
        wanted = file, frozenset(columns), frozenset(numbers)
        held, kept = self._kept
        if held == wanted:
            yield from kept
            return
        self._kept, kept = (None, []), []
        room = _MOST_BYTES if (file.rows or 0) <= _MOST_ROWS else 0
        for chunk in file.read(None, columns, numbers):
            # Only text has a size.
            room -= chunk.size or room
            kept = [*kept, chunk] if room > 0 else []
            yield chunk
        if room > 0:
            self._kept = wanted, kept
