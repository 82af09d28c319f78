"""A progress bar for long passes, on standard error and only on a terminal."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_DELAY_SECONDS = 0.5


@contextmanager
def progress_bar(label: str, rows: int | None) -> Iterator[Callable[[int], None]]:
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn(label),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.completed:,} rows"),
        TimeRemainingColumn(),
    )
    bar = Progress(*columns, console=Console(stderr=True), transient=True)
    task, start, lock = bar.add_task(label, total=rows), time.monotonic(), threading.Lock()
    with ExitStack() as stack:

        def advance(done: int) -> None:
            with lock:
                bar.advance(task, done)
                if not bar.live.is_started and time.monotonic() - start > _DELAY_SECONDS:
                    stack.enter_context(bar)

        yield advance
