"""Folding a source's batches into a tally on a Dask cluster."""

import copy
import logging
import os
import pickle
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from typing import Any

from evenmatch import __version__
from evenmatch.errors import InputError
from evenmatch.read.trials.model import Reader, Source
from evenmatch.tally.runner import B, LocalRunner, Progress, T

CONNECT_SECONDS = 10.0
WORKER_SECONDS = 600.0
"""How long a cluster may be without workers, as when they wait in a job queue."""
_TASKS_PER_THREAD = 4
_FAN_IN = 4


@contextmanager
def connect(scheduler: Any, progress: Progress) -> Iterator["ClusterRunner"]:
    """A runner on a Dask client, on the scheduler at an address, or on workers started here (`"local"`)."""
    try:
        from distributed import Client, LocalCluster
    except ImportError as error:
        raise InputError("Running on a cluster needs Dask. Install it with: pip install 'evenmatch[dask]'") from error
    with ExitStack() as stack:
        if scheduler == "local":
            scheduler = stack.enter_context(
                LocalCluster(
                    host="127.0.0.1", n_workers=min(os.cpu_count() or 1, 8), threads_per_worker=1,
                    dashboard_address=None, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                    silence_logs=logging.CRITICAL,
                )
            )  # fmt: skip
        if not isinstance(scheduler, Client):
            try:
                scheduler = stack.enter_context(Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False))
            except (OSError, ValueError, TypeError) as error:
                raise InputError(
                    f"{scheduler}: no Dask scheduler answers there. Give the address that `dask scheduler` prints, "
                    "such as tcp://HOST:8786, or `local`."
                ) from error
        yield ClusterRunner(scheduler, progress)


class ClusterRunner:
    """Every task can be run again from what the scheduler holds, so a lost worker costs only time."""

    def __init__(self, client: Any, progress: Progress) -> None:
        self._client, self._progress = client, progress
        self.here = LocalRunner(progress)
        self._sent: dict[int, tuple[object, Any]] = {}
        """By its id, each reader (kept, so that the id is not used again) and its copy on the cluster."""

    def held(self, source: Source[B], rows: int) -> Source[B]:
        return source

    def fold(self, source: Source[Any], start: Callable[[], T], label: str, size: int = 0) -> T:
        from distributed import CancelledError, KilledWorker

        try:
            return self._fold(source, start, label)
        except KilledWorker as error:
            raise InputError(
                f"{source.name}: one part brought down several workers in turn. Give the workers more memory."
            ) from error
        except (OSError, CancelledError) as error:
            raise InputError(f"The cluster stopped answering ({error}). Check the scheduler, and run again.") from error
        except ImportError as error:
            raise InputError(
                f"A worker lacks {error.name}. Install evenmatch {__version__} on every worker."
            ) from error

    def _fold(self, source: Source[Any], start: Callable[[], T], label: str) -> T:
        if not source.parts:
            return start()
        tasks = min(len(source.parts), _TASKS_PER_THREAD * self._wait_for_workers())
        if id(source.reader) not in self._sent:
            self._sent[id(source.reader)] = source.reader, self._send(source.reader)
        shared = self._sent[id(source.reader)][1], self._send(start)
        cuts = [len(source.parts) * index // tasks for index in range(tasks + 1)]
        level = [
            self._client.submit(fold_parts, *shared, pickle.dumps(list(source.parts[first:last])), pure=False)
            for first, last in pairwise(cuts)
        ]
        leaves = list(level)
        while len(level) > 1:
            groups = (level[first : first + _FAN_IN] for first in range(0, len(level), _FAN_IN))
            level = [self._client.submit(merged, group, pure=False) for group in groups]
        with self._progress(label, source.rows) as advance:
            while True:
                with suppress(TimeoutError):
                    # A copy, since arrays that arrive over the network may be read-only.
                    tally: T = copy.deepcopy(level[0].result(timeout=1))
                    return tally
                # Letting go of a finished leaf lets its worker free the tally once that is merged.
                waiting = [leaf for leaf in leaves if not leaf.done()]
                advance((source.rows or 0) * (len(leaves) - len(waiting)) // tasks)
                leaves = waiting
                self._wait_for_workers()

    def _send(self, shared: object) -> Any:
        # A task and not `scatter`, whose data would be lost with the worker that held them.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(received, pickle.dumps(shared), __version__, pure=False)

    def _wait_for_workers(self) -> int:
        deadline = time.monotonic() + WORKER_SECONDS
        while not (threads := sum(self._client.nthreads().values())):
            if time.monotonic() > deadline:
                raise InputError(
                    "The Dask cluster has no workers. Start some with `dask worker ADDRESS`, and run again."
                )
            time.sleep(0.2)
        return int(threads)


def received(pickled: bytes, version: str) -> Any:
    if version != __version__:
        raise InputError(f"A worker runs evenmatch {__version__}. Install {version} on every worker.")
    return pickle.loads(pickled)


def fold_parts(reader: Reader[Any], start: Callable[[], T], parts: bytes) -> T:
    tally = start()
    for part in pickle.loads(parts):
        for batch in reader.read(part):
            tally.add(batch)
    return tally


def merged(tallies: Sequence[T]) -> T:
    # Dask may use a task's inputs again, so they are not changed.
    total = copy.deepcopy(tallies[0])
    for other in tallies[1:]:
        total.merge(other)
    return total
