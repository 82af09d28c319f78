"""The command's entry point. It alone changes settings of the process, which a call from Python must leave alone."""

import atexit
import gc
import os
import sys

from evenmatch._machine import usable_cores

_OBJECTS_BETWEEN_COLLECTIONS = 500_000
"""Nearly every object that the libraries and a result make stays in use, so to search them for garbage as often as
Python does by default is wasted time."""
_UNWRITTEN_OUTPUT_EXIT_STATUS = 120
"""Python's own status for a process whose last output could not be written."""


def run() -> None:
    """Run the command line, under the same name whether it was started as a script or with `python -m`."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Polars follows a container's limit by itself, but not one that a batch system only states.
    os.environ.setdefault("POLARS_MAX_THREADS", str(usable_cores()))
    # The work is shared among our own threads. Those that OpenBLAS starts as it loads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    ending = _PromptEnding()
    atexit.register(ending.leave)  # The libraries register their handlers later, so theirs run before this one.

    from evenmatch.cli import main

    try:
        main(prog_name="evenmatch")
    except SystemExit as stop:
        ending.status = stop.code
        raise


class _PromptEnding:
    """Ends the process without freeing each of its objects in turn, which can take longer than a small evaluation."""

    status: int | str | None = None
    """The exit status that the command asked for. Unless it is a number, as after a crash, Python ends as usual."""

    def leave(self) -> None:
        """Write what is left of the output, and end. By now Python has waited for the other threads."""
        if not isinstance(self.status, int):
            return
        for stream in (sys.stdout, sys.stderr):
            try:
                if stream is not None:
                    stream.flush()
            except OSError as error:
                print(f"Error: the output could not be written ({error.strerror}).", file=sys.stderr)
                self.status = _UNWRITTEN_OUTPUT_EXIT_STATUS
        os._exit(self.status)


if __name__ == "__main__":
    run()
