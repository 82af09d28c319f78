"""Running the statistics on several cores. Threads gain only while NumPy and SciPy work on large arrays."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from evenmatch._machine import usable_cores
from evenmatch._waiting import wait_for

_MOST_THREADS = 4
_FEWEST_PEOPLE_FOR_THREADS = 10_000
"""With fewer people the arrays are so short that threads would spend their time waiting for Python's lock."""

_Variable = TypeVar("_Variable")
_Result = TypeVar("_Result")


@contextmanager
def _pool(threads: int) -> Iterator[Executor]:
    """Provide some threads. After an error or Ctrl-C, the work that has not begun is dropped."""
    pool = ThreadPoolExecutor(max(1, min(threads, _MOST_THREADS)))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def background_threads() -> Iterator[Executor]:
    """Provide threads for the cores that the calling thread leaves idle."""
    with _pool(usable_cores() - 1) as pool:
        yield pool


def result_of(future: Future[_Result]) -> _Result:
    """Wait for a future in a way that Ctrl-C can end, and return its result or raise its error."""
    wait_for([future])
    return future.result()


def for_each_variable(
    work: Callable[[_Variable], _Result], variables: Sequence[_Variable], people: int
) -> list[_Result]:
    """Return `work(variable)` for each variable, in order. Where there are many `people`, several run at once.

    So `work` must change nothing that another variable's work reads.
    """
    if people < _FEWEST_PEOPLE_FOR_THREADS or len(variables) < 2:
        return [work(variable) for variable in variables]
    with _pool(usable_cores()) as pool:
        futures = [pool.submit(work, variable) for variable in variables]
        return [result_of(future) for future in futures]
