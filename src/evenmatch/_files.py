"""Writing output files so that a failure leaves the earlier ones whole, and a folder never holds two runs' files.

Each file is first written beside its target under a hidden, temporary name, such as `.3f9a61c07b2e.report.html`, and
is then renamed.
"""

import os
import signal
import threading
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path

from evenmatch.errors import InputError

_RANDOM_DIGITS = 12
"""How many random hexadecimal digits start the name of a temporary file."""
_LOCK_NAME = ".evenmatch.lock"
LOCK_SECONDS = 60.0
"""How long to wait for another run that is writing to the same folder."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to. That file replaces `path` only if the `with` block raises no error."""
    with _temporary_beside(path) as temporary, _writing(path):
        yield temporary
        temporary.replace(path)


def abandoned_files(folder: Path, patterns: Collection[str]) -> list[Path]:
    """Return the temporary files that killed runs have left in a folder.

    `patterns` are globs for the names that those files were meant to get, such as `figures/*.svg`.
    """
    any_random_digits = "[0-9a-f]" * _RANDOM_DIGITS
    abandoned = []
    for subfolder in sorted({Path(pattern).parent for pattern in patterns}):
        for path in (folder / subfolder).glob(f".{any_random_digits}.*"):
            _, _, meant_name = path.name.split(".", 2)
            if any(fnmatch(str(subfolder / meant_name), pattern) for pattern in patterns):
                abandoned.append(path)
    return abandoned


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise `InputError` if any output is the same file as one of the run's inputs, even by a link or another path."""
    sources = [path for path in inputs if path.exists()]
    for output in outputs:
        if output.exists() and any(output.samefile(source) for source in sources):
            raise InputError(f"{output}: this output would replace an input. Choose another folder with --out.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder if need be, and keep other runs from writing to it until the `with` block ends."""
    from filelock import FileLock, Timeout  # It is slow to import, and most commands write no folder.

    lock = FileLock(folder / _LOCK_NAME, timeout=LOCK_SECONDS)
    with _writing(folder):
        _make_folder(folder)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"{folder}: another run is writing here.", "Let it finish, or choose another folder with --out."
            ) from None
    try:
        yield
    finally:
        # A waiting run notices that its file is gone. Windows forbids this step, and there `release` deletes the file.
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


def write_files(
    files: Mapping[Path, bytes], inputs: Iterable[Path] = (), move_aside: Mapping[Path, Path] | None = None
) -> None:
    """Write each content to its path: all of them or, after any error or Ctrl-C, none.

    Every old file leaves before the first new one arrives. So even a kill, which nothing can undo, leaves no mixture.

    Args:
        files: The content of each file.
        inputs: The run's inputs. If one of them would be replaced, that is an error.
        move_aside: Where to move some existing files first, in this order. Other files that are in the way are deleted.
    """
    refuse_inputs(files, inputs)
    departures = dict(move_aside or {})
    arrivals = {}
    with ExitStack() as stack:
        for path, content in files.items():
            temporary = stack.enter_context(_temporary_beside(path))
            with _writing(path), temporary.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            arrivals[temporary] = path
        if len(files) == 1 and not departures:  # A lone file is replaced in one step, and so is never absent.
            _move(*arrivals.popitem())
            return
        for path in files:
            if path not in departures and os.path.lexists(path):
                departures[path] = stack.enter_context(_temporary_beside(path))
        with _termination_put_off():
            _move_all_or_none([*departures.items(), *arrivals.items()])
            stack.close()  # This deletes the files that were in the way.


def _move_all_or_none(moves: Sequence[tuple[Path, Path]]) -> None:
    """Move each file to its new path. If one cannot be moved, or at Ctrl-C, move the others back."""
    with ExitStack() as undo:
        for source, target in moves:
            for folder in reversed(target.parents):
                if not folder.exists():
                    with _writing(folder):
                        folder.mkdir()
                    undo.callback(folder.rmdir)
            undo.callback(_move_back, source, target)
            _move(source, target)
        undo.pop_all()


def _move(source: Path, target: Path) -> None:
    try:
        source.replace(target)
    except OSError as error:
        is_temporary = source.name.startswith(".")
        raise InputError(
            f"{target if is_temporary else source}: cannot be replaced ({error.strerror or error}).",
            "If it is open in a program such as Excel, close it. Or choose another folder with --out.",
        ) from error


def _move_back(source: Path, target: Path) -> None:
    if os.path.lexists(target) and not os.path.lexists(source):
        _move(target, source)


@contextmanager
def _termination_put_off() -> Iterator[None]:
    """Hold back a request to end the process, as a batch system or a closed terminal sends, until the block ends."""
    if threading.current_thread() is not threading.main_thread():  # No other may handle signals.
        yield
        return
    received: list[int] = []
    handlers = {}
    for number in signal.Signals:
        # A handler that Python did not install is given as None, and could not be put back.
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) is not None:
            handlers[number] = signal.signal(number, lambda sent, _: received.append(sent))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for sent in received:
            signal.raise_signal(sent)


@contextmanager
def _temporary_beside(path: Path) -> Iterator[Path]:
    """Yield a hidden name in the folder of `path`, and afterwards delete any file that has that name."""
    if path.is_dir():
        raise InputError(f"{path}: a folder has this name. Move it, or choose another output folder.")
    with _writing(path):
        _make_folder(path.parent)
    temporary = path.with_name(f".{uuid.uuid4().hex[:_RANDOM_DIGITS]}.{path.name}")
    try:
        yield temporary
    finally:
        with suppress(OSError):
            temporary.unlink()


def _make_folder(folder: Path) -> None:
    if folder.is_file():
        raise InputError(f"{folder}: this is a file, not a folder. Choose another output folder.")
    folder.mkdir(parents=True, exist_ok=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Turn an error of the file system into an `InputError` that names this path."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror or error}). Free some space, or choose another folder."
        ) from error
