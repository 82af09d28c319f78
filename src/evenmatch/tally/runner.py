"""Running one pass over an input on this machine's cores.

A `Source` is an input cut into *parts* that can be read independently, with a `reader` that turns a part into batches
of rows. A *pass* reads every part once, and adds all the batches to one `Tally`. Each thread takes parts in turn
and fills a tally of its own, and the tallies are merged at the end.
"""

import threading
from collections.abc import Callable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeVar

from threadpoolctl import ThreadpoolController

from evenmatch._machine import usable_cores, usable_memory
from evenmatch._waiting import wait_for
from evenmatch.read.trials.model import Reader, Source

_BYTES_TO_READ_A_PART = 1 << 28
"""The memory that a thread needs beside its tally."""
_HELD_ROWS_PER_THREAD = 500_000
"""Fewer rows that are in memory take less time to count than a further tally takes to make and merge."""
_SHARE_OF_MEMORY = 1 / 3
"""The share of the memory that the threads of a pass may fill."""


class Tally(Protocol):
    """A summary of batches, which must not depend on their order or size."""

    def add(self, batch: Any, /) -> None:
        """Count one batch."""

    def merge(self, other: Self, /) -> None:
        """Take in what another tally of the same kind has counted."""


TallyT = TypeVar("TallyT", bound=Tally)
BatchT = TypeVar("BatchT")
Progress = Callable[[str, int | None], AbstractContextManager[Callable[[int], None]]]
"""Shows the progress of a pass. Given a label and the total rows, it opens a context whose value is a function to
call with each further number of rows done."""


@contextmanager
def no_progress(label: str, rows: int | None) -> Iterator[Callable[[int], None]]:
    """Show nothing of a pass."""
    yield lambda done: None


class Runner(Protocol):
    """Something that runs passes, on this machine or on a cluster."""

    @property
    def here(self) -> "Runner":
        """The runner for trials that are already in this process's memory."""

    def run_pass(self, source: Source[Any], make_empty: Callable[[], TallyT], label: str, size: int = 0) -> TallyT:
        """Make one pass over the source, and return the tally of all its batches.

        `make_empty` must be picklable, and its tally takes about `size` bytes. `label` names the pass.
        """

    def read_into_memory(self, source: Source[BatchT], rows: int, label: str = "Reading") -> Source[BatchT]:
        """Return a copy of the source that is held in memory, so that later passes need not read its files.

        Return the source itself if it has more than `rows` rows, or if this runner would gain nothing by the copy.
        """


class LocalRunner:
    """A `Runner` that uses a thread for each core, or fewer where their tallies would not fit in memory."""

    def __init__(self, progress: Progress = no_progress, threads: int | None = None) -> None:
        self._threads = threads or usable_cores()
        self._spare_bytes = int(usable_memory() * _SHARE_OF_MEMORY)
        self._progress = progress
        self._libraries = ThreadpoolController()
        """Sets how many threads the numerical libraries start for themselves."""

    @property
    def here(self) -> Runner:
        return self

    def read_into_memory(self, source: Source[BatchT], rows: int, label: str = "Reading") -> Source[BatchT]:
        """Return a copy of the source in memory if it is known to have at most `rows` rows, or else the source."""
        if source.rows is None or source.rows > rows:
            return source
        numbered = Source(_WholePartReader(source.reader), list(enumerate(source.parts)), source.name, source.rows)
        batches_of_part = self.run_pass(numbered, _WholeParts, label).batches_of_part
        parts = [batches_of_part[number] for number in sorted(batches_of_part)]
        return replace(source, reader=InMemory(), parts=parts)

    def run_pass(self, source: Source[Any], make_empty: Callable[[], TallyT], label: str, size: int = 0) -> TallyT:
        """Make one pass over the source, and return the tally of all its batches.

        `make_empty` returns a new tally, which takes about `size` bytes. `label` is shown with the progress.
        """
        threads_that_fit = self._spare_bytes // (size + _BYTES_TO_READ_A_PART)
        threads = min(self._threads, len(source.parts), threads_that_fit)
        if isinstance(source.reader, InMemory) and source.rows is not None:
            threads = min(threads, source.rows // _HELD_ROWS_PER_THREAD)
        threads = max(1, threads)
        work = _SharedParts(source)
        with (
            self._progress(label, source.rows) as advance,
            # Each thread multiplies its own block of embeddings. Threads within BLAS would also change how sums round.
            self._libraries.limit(limits=1, user_api="blas"),
            ThreadPoolExecutor(threads) as pool,
        ):
            try:
                futures = [pool.submit(work.fill_tally, make_empty, advance) for _ in range(threads)]
                wait_for(futures)
            finally:
                work.stop.set()
        if work.failures:
            # The earliest part's error is raised, so that the message does not depend on timing.
            raise work.failures[min(work.failures)]
        total, *others = [future.result() for future in futures]
        for other in others:
            total.merge(other)
        return total


class _SharedParts:
    """The parts of a source, which several threads take in order."""

    def __init__(self, source: Source[Any]) -> None:
        self._reader = source.reader
        self._parts = enumerate(source.parts)
        self._lock = threading.Lock()
        self.stop = threading.Event()
        """Set to make the threads end after the batch that they are on, as after Ctrl-C."""
        self.failures: dict[int, Exception] = {}
        """The error that each failed part raised, by its position."""

    def fill_tally(self, make_empty: Callable[[], TallyT], advance: Callable[[int], None]) -> TallyT:
        """Take parts until none is left or one has failed, and return a new tally of their batches.

        `advance` is called with the rows of each batch, to show progress. An error in a part is not raised, but stored
        in `failures`.
        """
        tally = make_empty()
        while not self.stop.is_set() and not self.failures:
            with self._lock:
                numbered_part = next(self._parts, None)
            if numbered_part is None:
                break
            position, part = numbered_part
            try:
                for batch in self._reader.read(part):
                    # A later part's failure does not stop this one, which may hold an earlier error.
                    earlier_part_failed = min(self.failures, default=position) < position
                    if self.stop.is_set() or earlier_part_failed:
                        break
                    tally.add(batch)
                    advance(len(batch) if isinstance(batch, Sized) else 0)
            except Exception as error:
                self.failures[position] = error
        return tally


class InMemory:
    """The reader of a source that is held in memory, each of whose parts is a list of batches."""

    def read(self, part: Any, /) -> Iterator[Any]:
        yield from part


@dataclass(frozen=True)
class _WholePartReader:
    """A reader of numbered parts, which gives all of a part's batches at once, under the part's number."""

    reader: Reader[Any]

    def read(self, numbered_part: Any, /) -> Iterator[dict[int, list[Any]]]:
        number, part = numbered_part
        yield {number: list(self.reader.read(part))}


class _WholeParts:
    """A tally that keeps everything that a `_WholePartReader` gives."""

    def __init__(self) -> None:
        self.batches_of_part: dict[int, list[Any]] = {}

    def add(self, batches_of_part: dict[int, list[Any]]) -> None:
        self.batches_of_part |= batches_of_part

    def merge(self, other: Self) -> None:
        self.add(other.batches_of_part)
