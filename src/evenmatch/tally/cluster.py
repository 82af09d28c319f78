"""Running one pass over an input on a Dask cluster.

A *pass* reads the whole input once and adds it to a *tally*, an object that counts batches of trials (`add`) and can
take in another tally's counts (`merge`). The input is a `Source`: a list of *parts* that can be read independently, and
a `reader` that turns a part into batches.

The parts are shared among some Dask tasks, each of which fills a tally of its own. Further tasks merge the tallies, a
few at a time, until one is left. The functions at the end of this file are the tasks, which run on the workers.
"""

import copy
import logging
import pickle
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from typing import Any

from evenmatch._machine import usable_cores, usable_memory
from evenmatch.errors import InputError
from evenmatch.read.trials.model import Reader, Source
from evenmatch.tally.installation import check_this_worker, check_workers, installation
from evenmatch.tally.runner import BatchT, LocalRunner, Progress, TallyT

CONNECT_SECONDS = 10.0
"""How many seconds to wait for the scheduler to answer."""
WORKER_SECONDS = 600.0
"""How many seconds to wait for a cluster that has no workers, as when they are still in a job queue."""
_TASKS_PER_THREAD = 4
_TALLIES_PER_MERGE = 4
_MOST_LOCAL_WORKERS = 8
_BYTES_OF_A_WORKER = 2 << 30


@contextmanager
def connect(scheduler: Any, progress: Progress) -> Iterator["ClusterRunner"]:
    """Open a runner on a cluster, and on leaving close whatever was started for it.

    `scheduler` is a Dask client, the address of a scheduler, or "local" to start workers on this machine.
    """
    try:
        from distributed import Client, LocalCluster
    except ImportError as error:
        raise InputError("Running on a cluster needs Dask. Install it with: pip install 'evenmatch[dask]'") from error
    with ExitStack() as stack:
        if scheduler == "local":
            cluster = LocalCluster(
                host="127.0.0.1",
                n_workers=max(1, min(usable_cores(), usable_memory() // _BYTES_OF_A_WORKER, _MOST_LOCAL_WORKERS)),
                threads_per_worker=1,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
            )
            scheduler = stack.enter_context(cluster)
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
    """Runs passes on a Dask cluster. It has the methods of the protocol `Runner`.

    Every task can be run again from what the scheduler holds, so a lost worker costs only time.
    """

    def __init__(self, client: Any, progress: Progress) -> None:
        self._client = client
        self._progress = progress
        self.here = LocalRunner(progress)
        """The runner for trials that are already in this process's memory, and are not worth sending to the cluster."""
        self._sent_readers: dict[int, tuple[object, Any]] = {}
        """By its `id`, each reader and its copy on the cluster. The reader is kept so that its `id` is not reused."""

    def read_into_memory(self, source: Source[BatchT], rows: int, label: str = "Reading") -> Source[BatchT]:
        """Return the source as it is. A local runner would read a small one into memory, but workers read their own."""
        return source

    def run_pass(self, source: Source[Any], make_empty: Callable[[], TallyT], label: str, size: int = 0) -> TallyT:
        """Make one pass over the source, and return the tally of all its batches.

        `make_empty` returns a new tally, and `label` is shown with the progress. `size`, a tally's bytes, matters only
        to a local runner. A fault of the cluster is raised as an `InputError` that says what to do.
        """
        from distributed import CancelledError, KilledWorker

        try:
            return self._run_tasks(source, make_empty, label)
        except KilledWorker as error:
            raise InputError(
                f"{source.name}: one part brought down several workers in turn. Give the workers more memory."
            ) from error
        except (OSError, CancelledError) as error:
            raise InputError(f"The cluster stopped answering ({error}). Check the scheduler, and run again.") from error
        except ImportError as error:
            check_workers(self._client)
            raise InputError(f"A worker lacks {error.name}. Install it on every worker.") from error
        except Exception:
            check_workers(self._client)  # A worker that joined late with other code may fail in any way.
            raise

    def _run_tasks(self, source: Source[Any], make_empty: Callable[[], TallyT], label: str) -> TallyT:
        """Submit the tasks of a pass, and show their progress until the last tally arrives."""
        if not source.parts:
            return make_empty()
        counting = self._submit_counting(source, make_empty)
        task_count = len(counting)
        total = self._submit_merging(counting)
        with self._progress(label, source.rows) as advance:
            while True:
                with suppress(TimeoutError):
                    # It is copied, since arrays that arrive over the network may be read-only.
                    tally: TallyT = copy.deepcopy(total.result(timeout=1))
                    return tally
                # Letting go of a finished task lets its worker free the tally once that is merged.
                unfinished = [task for task in counting if not task.done()]
                advance((source.rows or 0) * (len(counting) - len(unfinished)) // task_count)
                counting = unfinished
                self._wait_for_workers()  # Raises if the cluster has lost all its workers, and none comes.

    def _submit_counting(self, source: Source[Any], make_empty: Callable[[], Any]) -> list[Any]:
        """Share the source's parts among some tasks, and return the future of each task's tally."""
        threads = self._wait_for_workers()
        check_workers(self._client)
        task_count = min(len(source.parts), _TASKS_PER_THREAD * threads)
        if id(source.reader) not in self._sent_readers:
            self._sent_readers[id(source.reader)] = source.reader, self._send(source.reader)
        _, sent_reader = self._sent_readers[id(source.reader)]
        sent_make_empty = self._send(make_empty)

        boundaries = [len(source.parts) * index // task_count for index in range(task_count + 1)]
        futures = []
        for first, last in pairwise(boundaries):
            parts = pickle.dumps(list(source.parts[first:last]))
            futures.append(self._submit(count_parts, sent_reader, sent_make_empty, parts))
        return futures

    def _submit_merging(self, futures: list[Any]) -> Any:
        """Submit a tree of tasks that merge some tallies, and return the future of their total."""
        while len(futures) > 1:
            merges = []
            for first in range(0, len(futures), _TALLIES_PER_MERGE):
                tallies = futures[first : first + _TALLIES_PER_MERGE]
                merges.append(self._submit(merge_tallies, tallies))
            futures = merges
        return futures[0]

    def _send(self, shared: object) -> Any:
        """Send an object that many tasks need to the cluster once, and return its future."""
        # It goes as a task and not by `scatter`, whose data would be lost with the worker that held them.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._submit(receive, pickle.dumps(shared))

    def _submit(self, task: Callable[..., object], *arguments: object) -> Any:
        """Submit a task that refuses to run on a worker with another installation, and return its future."""
        name = f"{task.__name__}-{uuid.uuid4().hex}"
        return self._client.submit(run_checked, installation(), task, *arguments, key=name)

    def _wait_for_workers(self) -> int:
        """Wait until the cluster has a worker, and return how many threads its workers have.

        Raise `InputError` if none comes within `WORKER_SECONDS`.
        """
        deadline = time.monotonic() + WORKER_SECONDS
        while True:
            threads = sum(self._client.nthreads().values())
            if threads:
                return int(threads)
            if time.monotonic() > deadline:
                raise InputError(
                    "The Dask cluster has no workers. Start some with `dask worker ADDRESS`, and run again."
                )
            time.sleep(0.2)


def run_checked(installation_of_client: str, task: Callable[..., object], *arguments: object) -> object:
    """Run a task, provided that this worker has the same installation as the client. Workers may join at any time."""
    check_this_worker(installation_of_client)
    return task(*arguments)


def receive(pickled: bytes) -> Any:
    """Unpickle an object that the client sent."""
    return pickle.loads(pickled)


def count_parts(reader: Reader[Any], make_empty: Callable[[], TallyT], parts: bytes) -> TallyT:
    """Read a pickled list of parts, and return a new tally of their batches."""
    tally = make_empty()
    for part in pickle.loads(parts):
        for batch in reader.read(part):
            tally.add(batch)
    return tally


def merge_tallies(tallies: Sequence[TallyT]) -> TallyT:
    """Return the sum of some tallies. They are left unchanged, since Dask may use a task's inputs again."""
    total = copy.deepcopy(tallies[0])
    for other in tallies[1:]:
        total.merge(other)
    return total
