"""Waiting for other threads in a way that Ctrl-C can end."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

_SECONDS_BETWEEN_LOOKS = 0.1


def wait_for(futures: Collection[Future[Any]]) -> None:
    """Return when all the futures are done, or one has failed.

    Polars asks the system to resume whatever Ctrl-C interrupts, so a wait without a limit would never notice it.
    """
    while True:
        done, pending = wait(futures, _SECONDS_BETWEEN_LOOKS, return_when=FIRST_EXCEPTION)
        if not pending or any(future.exception() for future in done):
            return


@contextmanager
def meanwhile(check: Callable[[], None]) -> Iterator[None]:
    """Run a short check in another thread during a `with` block. Its error comes first, as if it had run beforehand."""
    with ThreadPoolExecutor(1) as executor:
        checking = executor.submit(check)
        try:
            yield
        finally:
            wait_for([checking])
            checking.result()
