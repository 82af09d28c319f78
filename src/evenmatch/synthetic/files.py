"""Writing the files of a synthetic study, a batch at a time, without ever replacing a file of the user's."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from evenmatch._files import replacing
from evenmatch.errors import InputError
from evenmatch.synthetic.truth import TrueValue

BATCH_ROWS = 1 << 19
"""The number of rows in a batch. Each batch has its own random numbers, so changing this changes the data."""
_RECORD = ".evenmatch-synthetic"
"""A hidden file in the study's folder, which holds the size and the time of each file that was written there."""

FileContent = str | Iterable[pl.DataFrame] | Callable[[Path], None]
"""Text, the batches of a table, or a function that writes the file."""


@dataclass(frozen=True)
class SimulatedSystem:
    """One system's part of a study."""

    files: Mapping[str, FileContent]
    plan: str
    """Its sections of the plan, as TOML."""
    truth: list[TrueValue]
    """Its exact rates and planted effects, for truth.csv."""
    columns: Mapping[str, pl.Series] = field(default_factory=dict)
    """The columns that it adds to the subject table."""


def batches(rows: int, size: int = BATCH_ROWS) -> Iterator[tuple[int, range]]:
    """Yield the number of each batch, and the range of the rows that it holds."""
    for number, start in enumerate(range(0, rows, size)):
        yield number, range(start, min(rows, start + size))


def write_study(folder: Path, files: Mapping[str, FileContent]) -> None:
    """Write the files into a folder, given the content for each name.

    Every file is written in full before any existing file is replaced.

    Raises:
        InputError: `folder` is a file, or it has a file of one of these names that no simulation wrote or that has been
            changed since.
    """
    if folder.is_file():
        raise InputError(f"{folder}: this is a file. Choose a folder with --out.")
    record = _read_record(folder)
    for name in files:
        if (folder / name).is_file() and record.get(name) != _stamp(folder / name):
            raise InputError(
                f"{folder / name}: this file is yours, or you have changed it, and synthetic data would "
                "replace it. Move it, or choose another folder with --out."
            )
    # `replacing` gives a temporary path, whose file takes the real name when the stack closes without an error.
    with ExitStack() as stack:
        record_path = stack.enter_context(replacing(folder / _RECORD))
        for name, content in files.items():
            path = stack.enter_context(replacing(folder / name))
            _write(path, content)
            record[name] = _stamp(path)
        record_path.write_text(json.dumps(record), encoding="utf-8")


def _stamp(path: Path) -> list[int]:
    """Return a file's size and the time of its last change, by which a later change is noticed."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _read_record(folder: Path) -> dict[str, list[int]]:
    """Return the stamp of each file that an earlier simulation wrote in the folder.

    If the record is missing or damaged, the result is empty, so that every file there counts as the user's.
    """
    try:
        return dict(json.loads((folder / _RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _write(path: Path, content: FileContent) -> None:
    """Write one file. A table is written as Parquet if the name says so, and otherwise as CSV."""
    if isinstance(content, str):
        path.write_bytes(content.encode())
    elif callable(content):
        content(path)
    elif path.suffix == ".parquet":
        _write_parquet(path, iter(content))
    else:
        with path.open("wb") as file:
            for number, frame in enumerate(content):
                frame.write_csv(file, include_header=number == 0, datetime_format="%Y-%m-%dT%H:%M:%S%.3f")


def _write_parquet(path: Path, frames: Iterator[pl.DataFrame]) -> None:
    """Stream a table's batches to a Parquet file. The first batch is read beforehand, to get the schema."""
    first = next(frames)

    def source(*_: object) -> Iterator[pl.DataFrame]:
        yield first
        yield from frames

    with path.open("wb") as file:
        try:
            register_io_source(source, schema=first.schema).sink_parquet(file, row_group_size=BATCH_ROWS)
        except pl.exceptions.ComputeError as error:
            # This is how Polars reports a full disk. As an OSError, it gets the usual message.
            raise OSError(str(error)) from error
