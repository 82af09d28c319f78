"""Writing output files so that a failure leaves the earlier ones whole.

Each file is first written beside its target under a hidden, temporary name, such as `.3f9a61c07b2e.report.html`, and
is then renamed.
"""

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from evenmatch.errors import InputError

_RANDOM_DIGITS = 12
"""How many random hexadecimal digits start the name of a temporary file."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to. That file replaces `path` only if the `with` block raises no error."""
    temporary = path.with_name(f".{uuid.uuid4().hex[:_RANDOM_DIGITS]}.{path.name}")
    try:
        if path.is_dir():
            raise InputError(f"{path}: a folder has this name. Move it, or choose another output folder.")
        if path.parent.is_file():
            raise InputError(f"{path.parent}: this is a file, not a folder. Choose another output folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        temporary.replace(path)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror or error}). Free some space, or choose another folder."
        ) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def abandoned_files(folder: Path, pattern: str) -> Iterator[Path]:
    """Return the temporary files that killed runs have left in a folder.

    `pattern` is a glob for the names that those files were meant to get, such as `figures/*.svg`.
    """
    target = Path(pattern)
    any_random_digits = "[0-9a-f]" * _RANDOM_DIGITS
    return folder.glob(str(target.with_name(f".{any_random_digits}.{target.name}")))


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise `InputError` if any output is the same file as one of the run's inputs, even by a link or another path."""
    sources = [path for path in inputs if path.exists()]
    for output in outputs:
        if output.exists() and any(output.samefile(source) for source in sources):
            raise InputError(f"{output}: this output would replace an input. Choose another folder with --out.")


def write_files(files: Mapping[Path, bytes], inputs: Iterable[Path] = ()) -> None:
    """Write each content to its path.

    No existing file is replaced until all the new ones have been written. If a path is one of the run's `inputs`, that
    is an error, and nothing is written.
    """
    refuse_inputs(files, inputs)
    with ExitStack() as stack:
        for path, content in files.items():
            temporary = stack.enter_context(replacing(path))
            with temporary.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
