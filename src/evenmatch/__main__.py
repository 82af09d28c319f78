"""The command's entry point. It alone changes settings of the process, which a call from Python must leave alone."""

import atexit
import ctypes
import gc
import math
import os
import platform
import sys

from evenmatch._machine import usable_cores

_OBJECTS_BETWEEN_COLLECTIONS = 3_000_000
"""Nearly every object that the libraries and a result make stays in use, so to search them for garbage as often as
Python does by default is wasted time."""
_SECONDS_BETWEEN_TURNS = 0.0005
"""How long a reading thread waits for the interpreter's lock, after each call of NumPy or Polars, while the main thread
is busy with imports."""

# The numbers of three options of the GNU C library's `mallopt`, and the values that they get.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_MOST_KEPT_BYTES = 256 << 20
_LARGEST_REUSED_BYTES = 32 << 20
_CORES_TO_A_HEAP = 4

_UNWRITTEN_OUTPUT_EXIT_STATUS = 120
"""Python's own status for a process whose last output could not be written."""


def run() -> None:
    """Run the command line, under the same name whether it was started as a script or with `python -m`."""
    _set_up_threads()
    _set_up_memory()
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # To find them it searches every installed package.
    ending = _PromptEnding()
    atexit.register(ending.leave)  # The libraries register their handlers later, so theirs run before this one.

    from evenmatch.cli import main

    try:
        main(prog_name="evenmatch")
    except SystemExit as stop:
        ending.status = stop.code
        raise


def _set_up_threads() -> None:
    """Say how many threads the libraries start, and how ours take turns."""
    # Polars follows a container's limit by itself, but not one that a batch system only states.
    os.environ.setdefault("POLARS_MAX_THREADS", str(usable_cores()))
    # The work is shared among our own threads. Those that OpenBLAS starts as it loads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.setswitchinterval(_SECONDS_BETWEEN_TURNS)


def _set_up_memory() -> None:
    """Make the allocators keep freed memory for the next batch, since each fresh page costs a call on the system."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:5000")  # This is for the allocator within Polars.
    if platform.libc_ver()[0] != "glibc":
        return
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow and NumPy then reuse each other's memory.
    set_option = ctypes.CDLL(None).mallopt
    set_option(_M_MMAP_THRESHOLD, _LARGEST_REUSED_BYTES)
    set_option(_M_TRIM_THRESHOLD, _MOST_KEPT_BYTES)
    set_option(_M_ARENA_MAX, math.ceil(usable_cores() / _CORES_TO_A_HEAP))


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
