"""Folding a source's batches into a tally, on this machine's cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sized
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol, Self, TypeVar

from threadpoolctl import ThreadpoolController

from evenmatch.read.trials.model import Source

_MAX_THREADS = 4
"""Each thread holds a tally, so memory grows with their number. Polars and BLAS still use every core."""


class Tally(Protocol):
    """A summary of batches, which must not depend on their order or size."""

    def add(self, batch: Any, /) -> None: ...

    def merge(self, other: Self, /) -> None: ...


T = TypeVar("T", bound=Tally)
Progress = Callable[[str, int | None], AbstractContextManager[Callable[[int], None]]]
"""Given a label and a total of rows, a context that gives the function to call as rows are done."""


@contextmanager
def silent(label: str, rows: int | None) -> Iterator[Callable[[int], None]]:
    yield lambda done: None


class Runner(Protocol):
    def fold(self, source: Source[Any], start: Callable[[], T], label: str) -> T:
        """One pass over the source. `start` makes an empty tally, and can be pickled."""


class LocalRunner:
    def __init__(self, progress: Progress = silent, threads: int | None = None) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._cores = cores or 1
        self._threads = threads or min(self._cores, _MAX_THREADS)
        self._progress, self._libraries = progress, ThreadpoolController()

    def fold(self, source: Source[Any], start: Callable[[], T], label: str) -> T:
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

        threads = max(1, min(self._threads, len(source.parts)))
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
