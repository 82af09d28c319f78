"""Writing a synthetic study, a batch at a time."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from evenmatch._files import replacing
from evenmatch.errors import InputError
from evenmatch.synthetic.truth import Fact

BATCH_ROWS = 1 << 19
"""Each batch has a random stream of its own, so changing this changes the data."""
_RECORD = ".evenmatch-synthetic"

Content = str | Iterable[pl.DataFrame] | Callable[[Path], None]
"""Text, the batches of a table, or a function that writes the file."""


@dataclass(frozen=True)
class SimulatedSystem:
    files: Mapping[str, Content]
    plan: str
    """Its sections of the plan."""
    truth: list[Fact]
    columns: Mapping[str, pl.Series] = field(default_factory=dict)
    """What it adds to the subject table."""


def batches(rows: int, size: int = BATCH_ROWS) -> Iterator[tuple[int, range]]:
    """Each batch's number and rows."""
    for number, start in enumerate(range(0, rows, size)):
        yield number, range(start, min(rows, start + size))


def write_study(folder: Path, files: Mapping[str, Content]) -> None:
    """Write every file in full before any replaces its predecessor, which must be ours and untouched."""
    if folder.is_file():
        raise InputError(f"{folder}: this is a file. Choose a folder with --out.")
    record = _read_record(folder)
    for name in files:
        if (folder / name).is_file() and record.get(name) != _stamp(folder / name):
            raise InputError(
                f"{folder / name}: this file is yours, or you have changed it, and synthetic data would "
                "replace it. Move it, or choose another folder with --out."
            )
    with ExitStack() as stack:
        record_path = stack.enter_context(replacing(folder / _RECORD))
        for name, content in files.items():
            path = stack.enter_context(replacing(folder / name))
            _write(path, content)
            record[name] = _stamp(path)
        record_path.write_text(json.dumps(record), encoding="utf-8")


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _read_record(folder: Path) -> dict[str, list[int]]:
    try:
        return dict(json.loads((folder / _RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _write(path: Path, content: Content) -> None:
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
    first = next(frames)

    def source(*_: object) -> Iterator[pl.DataFrame]:
        yield first
        yield from frames

    with path.open("wb") as file:
        try:
            register_io_source(source, schema=first.schema).sink_parquet(file, row_group_size=BATCH_ROWS)
        except pl.exceptions.ComputeError as error:
            raise OSError(str(error)) from error
