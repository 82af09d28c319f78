"""The two ways in which `evaluate` reports the progress of a pass over the data: a bar, or the user's callback.

A *pass* is one reading of an input. A reporter (`Progress`) is a context manager that takes the label of a pass and its
number of rows, if that is known. It yields a function that any thread calls with the number of rows that it has just
finished.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evenmatch.tally.runner import Progress

ProgressCallback = Callable[[str, int, int | None], object]
"""A user's function of the label of a pass, the rows done so far, and their total or None."""

_DELAY_SECONDS = 0.5  # A pass that is quicker than this shows no bar.


@contextmanager
def progress_bar(label: str, total_rows: int | None) -> Iterator[Callable[[int], None]]:
    """Show a bar on standard error during a long pass, if that is a terminal."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda rows: None
        return
    # rich is imported only where a bar can be shown.
    import rich.console
    import rich.progress

    bar = rich.progress.Progress(
        rich.progress.TextColumn(label),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TextColumn("{task.completed:,} rows"),
        rich.progress.TimeRemainingColumn(),
        console=rich.console.Console(stderr=True),
        transient=True,
    )
    task = bar.add_task(label, total=total_rows)
    start = time.monotonic()
    lock = threading.Lock()
    with ExitStack() as stack:

        def advance(rows: int) -> None:
            with lock:
                bar.advance(task, rows)
                if not bar.live.is_started and time.monotonic() - start > _DELAY_SECONDS:
                    stack.enter_context(bar)

        yield advance


def progress_to_callback(callback: ProgressCallback) -> "Progress":
    """Return a reporter that calls the user's function as each pass starts and advances, one call at a time."""

    @contextmanager
    def report_pass(label: str, total_rows: int | None) -> Iterator[Callable[[int], None]]:
        """Report 0 rows at once, and then the running total whenever a thread finishes some rows."""
        lock = threading.Lock()
        rows_done = 0

        def advance(rows: int) -> None:
            nonlocal rows_done
            with lock:
                rows_done += rows
                callback(label, rows_done, total_rows)

        advance(0)
        yield advance

    return report_pass
