"""Folding a source's batches into a tally, on this machine's cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sized
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeVar

from threadpoolctl import ThreadpoolController

from evenmatch.read.trials.model import Reader, Source

_BATCH_BYTES = 1 << 28
"""What a thread needs to read a part, beside its tally."""


class Tally(Protocol):
    """A summary of batches, which must not depend on their order or size."""

    def add(self, batch: Any, /) -> None: ...

    def merge(self, other: Self, /) -> None: ...


T = TypeVar("T", bound=Tally)
B = TypeVar("B")
Progress = Callable[[str, int | None], AbstractContextManager[Callable[[int], None]]]
"""Given a label and a total of rows, a context that gives the function to call as rows are done."""


@contextmanager
def silent(label: str, rows: int | None) -> Iterator[Callable[[int], None]]:
    yield lambda done: None


class Runner(Protocol):
    @property
    def here(self) -> "Runner":
        """A runner for what is already in this process's memory."""

    def fold(self, source: Source[Any], start: Callable[[], T], label: str, size: int = 0) -> T:
        """One pass over the source. `start` makes an empty tally of about `size` bytes, and can be pickled."""

    def held(self, source: Source[B], rows: int) -> Source[B]:
        """The same source, read now and held in memory if it has no more than so many rows."""


class LocalRunner:
    def __init__(self, progress: Progress = silent, threads: int | None = None) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._cores = cores or 1
        self._threads = threads or self._cores
        self._progress, self._libraries = progress, ThreadpoolController()

    @property
    def here(self) -> Runner:
        return self

    def held(self, source: Source[B], rows: int) -> Source[B]:
        if source.rows is None or source.rows > rows:
            return source
        numbered = Source(_Numbering(source.reader), list(enumerate(source.parts)), source.name, source.rows)
        parts = self.fold(numbered, _Parts, "Reading").batches
        return replace(source, reader=InMemory(), parts=[parts[number] for number in sorted(parts)])

    def fold(self, source: Source[Any], start: Callable[[], T], label: str, size: int = 0) -> T:
        parts = iter(enumerate(source.parts))
        lock, stop = threading.Lock(), threading.Event()
        failures: dict[int, Exception] = {}

        def work(advance: Callable[[int], None]) -> T:
            tally = start()
            while not (stop.is_set() or failures):
                with lock:
                    position, part = next(parts, (-1, None))
                if position < 0:
                    break
                try:
                    for batch in source.reader.read(part):
                        if stop.is_set() or min(failures, default=position) < position:
                            break
                        tally.add(batch)
                        advance(len(batch) if isinstance(batch, Sized) else 0)
                except Exception as error:
                    failures[position] = error
            return tally

        threads = max(1, min(self._threads, len(source.parts), _spare_memory() // (size + _BATCH_BYTES)))
        with (
            self._progress(label, source.rows) as advance,
            # Each thread multiplies its own block of embeddings, so BLAS must not start as many again.
            self._libraries.limit(limits=max(1, self._cores // threads), user_api="blas"),
            ThreadPoolExecutor(threads) as pool,
        ):
            try:
                futures = [pool.submit(work, advance) for _ in range(threads)]
                wait(futures, return_when=FIRST_EXCEPTION)
            finally:
                stop.set()
        if failures:
            # The earliest part's error, so that the message does not depend on timing.
            raise failures[min(failures)]
        total, *others = (future.result() for future in futures)
        for other in others:
            total.merge(other)
        return total


class InMemory:
    """The reader of parts that are lists of batches."""

    def read(self, part: Any, /) -> Iterator[Any]:
        yield from part


@dataclass(frozen=True)
class _Numbering:
    reader: Reader[Any]

    def read(self, part: Any, /) -> Iterator[dict[int, list[Any]]]:
        yield {part[0]: list(self.reader.read(part[1]))}


class _Parts:
    def __init__(self) -> None:
        self.batches: dict[int, list[Any]] = {}

    def add(self, part: dict[int, list[Any]]) -> None:
        self.batches |= part

    def merge(self, other: Self) -> None:
        self.add(other.batches)


def _spare_memory() -> int:
    """A third of the machine's, or a guess where the system does not tell."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 3 if hasattr(os, "sysconf") else 1 << 32
