"""Writing outputs so that a failure leaves the earlier ones whole."""

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from evenmatch.errors import InputError

_MARK = 12
"""How many random hexadecimal digits mark a temporary file."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path to write to, which takes the place of `path` only if the block ends well."""
    temporary = path.with_name(f".{uuid.uuid4().hex[:_MARK]}.{path.name}")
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


def abandoned(folder: Path, pattern: str) -> Iterator[Path]:
    """The temporary files of paths that match a glob, which only a killed `replacing` leaves behind."""
    target = Path(pattern)
    return folder.glob(str(target.with_name(f".{'[0-9a-f]' * _MARK}.{target.name}")))


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Stop if any output would replace one of the run's inputs, under whatever name."""
    sources = [path for path in inputs if path.exists()]
    for output in outputs:
        if output.exists() and any(output.samefile(source) for source in sources):
            raise InputError(f"{output}: this output would replace an input. Choose another folder with --out.")


def write_files(files: Mapping[Path, bytes], inputs: Iterable[Path] = ()) -> None:
    """Write every file in full before any replaces its predecessor."""
    refuse_inputs(files, inputs)
    with ExitStack() as stack:
        for path, content in files.items():
            with stack.enter_context(replacing(path)).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
