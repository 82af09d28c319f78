"""The record of what it takes to repeat a run: the version, the settings, the command and the hashes of the files."""

import glob
import hashlib
from collections.abc import Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, Literal, Self

from evenmatch import __version__
from evenmatch._machine import usable_cores
from evenmatch._waiting import wait_for
from evenmatch.errors import InputError
from evenmatch.plan.base import PlanSection
from evenmatch.plan.model import Plan
from evenmatch.result.model import InputFile, Provenance

# After each read the thread waits for the interpreter's lock. With small blocks, hashing would all but stop while the
# main thread runs Python, as it does during imports.
_HASH_BLOCK_BYTES = 16 * 1024 * 1024
_MOST_THREADS = 4


class BackgroundHashes:
    """Works out the SHA-256 of files in other threads, so that a large input is hashed while it is being analysed.

    Use it in a `with` block. Leaving the block abandons any hashing that has not finished.
    """

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(max(1, min(usable_cores() - 1, _MOST_THREADS)))
        self._opened_files: list[BinaryIO] = []
        self._digests: dict[Path, Future[str]] = {}
        self._early_digests: dict[Hashable, Future[str]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        # Closing a file ends its hashing, so that a run that fails does not wait for a large input.
        for file in self._opened_files:
            file.close()

    def start_early(self, plan: Plan) -> None:
        """Start on the files that a plan's systems seem to name, while the readers are still being imported.

        This is only a guess. A file's hash is recorded if the file is then given to `add`, and has not changed.
        """
        for system in plan.systems.values():
            for pattern in _paths_in(system):
                with suppress(OSError, ValueError):  # The readers say what is wrong with a path.
                    for path in _files_matching(plan_folder(plan), pattern):
                        version = _version(path)
                        if version not in self._early_digests:
                            self._early_digests[version] = self._start(path)

    def add(self, path: Path) -> None:
        """Record a file as an input, and start to hash it unless that has been started already."""
        if path not in self._digests:
            self._digests[path] = self._early_digests.get(_version(path)) or self._start(path)

    def _start(self, path: Path) -> Future[str]:
        return self._pool.submit(_sha256, path, self._opened_files)

    def input_files(self, plan: Plan | None) -> tuple[InputFile, ...]:
        """Wait for the hashes, and return each with its path. A path inside the plan's folder is relative to that."""
        wait_for(self._digests.values())
        folder = plan_folder(plan)
        files = []
        for path, digest in self._digests.items():
            path_in_plan = path.relative_to(folder) if path.is_relative_to(folder) else path
            files.append(InputFile(path=path_in_plan.as_posix(), sha256=digest.result()))
        return tuple(files)


def _paths_in(section: PlanSection) -> Iterator[str]:
    """Yield what the keys `path` say, in a section of a plan and in the sections within it."""
    for key, value in section:
        if isinstance(value, PlanSection):
            yield from _paths_in(value)
        elif key == "path":
            yield from [value] if isinstance(value, str) else value


def _files_matching(folder: Path, pattern: str) -> list[Path]:
    """Return the ordinary files that a name or a glob matches, or the Parquet files under a folder of that name."""
    if (folder / pattern).is_dir():
        pattern += "/**/*.parquet"
    names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207  # Path's takes no absolute pattern.
    return [folder / name for name in names if (folder / name).is_file()]


def _version(path: Path) -> Hashable:
    """Return a file's path with its size and the time of its last change, if it is still there."""
    try:
        status = path.stat()
    except OSError:
        return path
    return path, status.st_size, status.st_mtime_ns


def _sha256(path: Path, opened_files: list[BinaryIO]) -> str:
    """Return the SHA-256 of a file. The open file is added to `opened_files`, so that another thread can close it."""
    digest = hashlib.sha256()
    try:
        with path.open("rb") as file:
            opened_files.append(file)
            block = memoryview(bytearray(min(_HASH_BLOCK_BYTES, path.stat().st_size + 1)))
            while size := file.readinto(block):
                digest.update(block[:size])
    except OSError as error:
        raise InputError(f"{path}: can no longer be read ({error.strerror}). Put it back, and run again.") from error
    return digest.hexdigest()


def provenance(
    kind: Literal["evaluation", "comparison", "plan", "diff"],
    plan: Plan | None,
    files: Iterable[Path],
    command: str | None,
) -> Provenance:
    """Return the provenance of a run that is made now, with the hashes of these input files and of any plan."""
    with BackgroundHashes() as hashes:
        for path in files:
            hashes.add(path)
        inputs = hashes.input_files(plan)
    created = datetime.now(UTC).isoformat(timespec="seconds")
    record = Provenance(version=__version__, created=created, kind=kind, command=command, inputs=inputs)
    if plan is None:
        return record
    if plan.file:
        plan_hash = _sha256(plan.file, opened_files=[])
    else:
        plan_hash = hashlib.sha256(plan.model_dump_json(exclude_unset=True).encode()).hexdigest()
    return record.model_copy(
        update={"seed": plan.analysis.seed, "confidence": plan.analysis.confidence, "plan_sha256": plan_hash}
    )


def plan_folder(plan: Plan | None) -> Path:
    """Return the folder from which a plan's paths start: that of its file, or else the working folder."""
    return plan.file.parent if plan and plan.file else Path()


def plan_logo(plan: Plan) -> str | None:
    """Return the logo that a plan names for its reports as a `data:` URL, or None if it names none."""
    if not plan.report.logo:
        return None
    from evenmatch.report.renderers.cover import read_logo

    return read_logo(plan_folder(plan) / plan.report.logo)
