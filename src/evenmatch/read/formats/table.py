"""A table of any container and layout, in one file or several."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from evenmatch.errors import InputError, suggestion
from evenmatch.read.formats.batch import Batch, joined
from evenmatch.read.formats.container import START, Chunk, Columns, Container, Options, Span, fold, same_names
from evenmatch.read.formats.header import LONE_COLUMN, is_number
from evenmatch.read.formats.layouts import ATTACK_COLUMNS, LAYOUTS
from evenmatch.read.formats.paths import WithConstants
from evenmatch.read.limits import MAX_WHOLE_BYTES, MAX_WHOLE_ROWS

Part = tuple[int, Span | None]
"""A file's position in the table, and a range of it."""


@dataclass(frozen=True)
class Stamp:
    """How a file stood when it was first used."""

    path: Path
    absolute: Path
    state: tuple[int, int] | None

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        return cls(path, path.absolute(), _state(path))

    def check(self) -> None:
        state = _state(self.absolute)
        if state is None:
            raise InputError(
                f"{self.path}: this file is gone, or out of reach. Keep it in place until the run ends; on a "
                "cluster, every worker needs it at the same path."
            )
        if state != self.state:
            raise InputError(f"{self.path}: this file changed while it was being read. Run again once it is complete.")


def _state(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class Opened:
    container: Container
    stamps: tuple[Stamp, ...] = ()


class Table:
    """Columns go by the first file's names. Each other file is matched to them by name."""

    def __init__(self, name: str, files: Sequence[Opened], options: Options) -> None:
        self.name, self.key, self.layout = name, options.key, options.layout
        for column in ATTACK_COLUMNS if len(files) > 1 else ():
            files = _with_column(files, column)
        self._files, self._decimal = files, options.decimal
        containers = [file.container for file in files]
        self.columns = containers[0].columns
        self.parts: list[Part] = [(at, span) for at, file in enumerate(containers) for span in file.spans]
        self.rows = sum(file.rows or 0 for file in containers)
        self.numbered = any(getattr(file, "numbered", False) for file in containers)
        """Whether `probe` and `reference` are only positions in a matrix."""
        for file in containers:
            if not file.spans:
                raise self._empty(file)
        self._results = list(filter(None, map(self.find, self.layout.result))) if self.layout else []
        for needed in self.layout.needs if self.layout else ():
            column = self.column(needed, "layout")
            for file in containers[1:]:
                self._in_other_file(column, file)

    def find(self, name: str) -> str | None:
        """The column of that name, regardless of case and spaces, or the one that the layout gives it to."""
        found = self._in_each_file(name)
        if found[0] is None:
            # Taking it for absent would pass over what the other file says.
            for column, file in zip(found, self._files, strict=True):
                if column is not None:
                    raise self._lacking(self._files[0].container, column, file.container)
        return found[0]

    def find_in_all(self, name: str) -> str | None:
        """As `find`, for a column that no rate depends on. None unless every file has it."""
        found = self._in_each_file(name)
        return found[0] if all(found) else None

    def check_same_columns(self) -> None:
        """For a table in which any column may hold data."""
        first, *others = (file.container for file in self._files)
        for other in others:
            for file, model in (other, first), (first, other):
                for column in model.columns:
                    if not same_names(column, file.columns):
                        raise self._lacking(file, column, model)

    def _in_each_file(self, name: str) -> list[str | None]:
        alias = self.layout.header.get(name) if self.layout else None
        return [(alias and _match(alias, file.container)) or _match(name, file.container) for file in self._files]

    def column(self, name: str, key: str | None = None, also: Sequence[str] = ()) -> str:
        """As `find`, for a column that must be there. The error names the plan's `key`, and may suggest `also`."""
        if (found := self.find(name)) is not None:
            return found
        key = key if key is None or "." in key else f"{self.key}.{key}"
        remedy = f" The plan's key for it is {key}." if key else ""
        known = {fold(column) for column in self.columns}
        for layout in LAYOUTS.values() if self.layout is None else ():
            if layout.needs and known.issuperset(map(fold, layout.needs)):
                remedy += f' These are the columns of layout = "{layout.name}".'
        if self.layout is None and (self.columns[0] == LONE_COLUMN or any(map(is_number, self.columns))):
            remedy += " If the file has no header, give its `layout` or `columns`."
        near = suggestion(name, [*self.columns[:500], *also])
        raise InputError(f"{self._files[0].container.name}: no column {name!r}. {near}{remedy}")

    def read(self, part: object, text: Sequence[str] = (), numbers: Sequence[str] = ()) -> Iterator[Batch]:
        """The rows of one of `parts`."""
        assert isinstance(part, tuple)
        return (batch for batch, _ in self._read(part, text, numbers))

    def batches(self, text: Sequence[str] = (), numbers: Sequence[str] = ()) -> Iterator[Batch]:
        for part in self.parts:
            yield from self.read(part, text, numbers)

    def head(self, text: Sequence[str]) -> Batch:
        """Some first rows, for a look at what the columns hold, from the first file where they hold anything."""
        top = None
        for at in range(len(self._files)):
            top = next(filter(len, self.read((at, START), text)), top)
            if top and any(top.raw(name).count() for name in text):
                break
        if (top := top or next(filter(len, self.batches(text)), None)) is None:
            raise self._empty(self._files[0].container)
        return top.take(np.arange(min(START[1], len(top))))

    def whole(self, text: Sequence[str] | None = None, numbers: Sequence[str] = ()) -> Batch:
        """All rows, in order. Without `text`, every column that all the files have."""
        if text is None:
            others = [{fold(name) for name in file.container.columns} for file in self._files[1:]]
            text = [name for name in self.columns if name not in numbers and all(fold(name) in o for o in others)]
        batches, size, rows = [], 0, 0
        # Numbers stay text here, so that one column never joins parsed cells to written ones.
        for at in range(len(self._files)):
            for batch, chunk in self._read((at, None), [*text, *numbers], ()):
                size, rows = size + (chunk.size or int(batch.frame.estimated_size())), rows + len(batch)
                if size > MAX_WHOLE_BYTES or rows > MAX_WHOLE_ROWS:
                    raise InputError(
                        f"{self.name}: this table is held in memory, and passes the limit of {MAX_WHOLE_BYTES:,} "
                        f"bytes unpacked or {MAX_WHOLE_ROWS:,} rows. Check {self.key}, or drop what is not needed."
                    )
                batches.append(batch)
        if not rows:
            raise self._empty(self._files[0].container)
        return joined(batches)

    def _empty(self, file: Container) -> InputError:
        return InputError(
            f"{file.name}: there are no rows under its header.", f"Export it again, or check {self.key}.", key=self.key
        )

    def _read(self, part: Part, text: Sequence[str], numbers: Sequence[str]) -> Iterator[tuple[Batch, Chunk]]:
        at, span = part
        file, stamps = self._files[at].container, self._files[at].stamps
        own = {name: name if at == 0 else self._in_other_file(name, file) for name in (*text, *numbers)}
        typed = {own[name] for name in numbers if name not in text}
        for name in self.layout.success if self.layout else ():
            column = self.column(name)
            own[column] = self._in_other_file(column, file)
        rows = 0
        try:
            for stamp in stamps:
                stamp.check()
            for chunk in file.read(span, list(own.values()), typed):
                rows += len(chunk.frame) + sum(chunk.set_aside.values())
                frame = chunk.frame if at == 0 else pl.DataFrame({a: chunk.frame[b] for a, b in own.items()})
                coded = {a: chunk.dictionaries[b] for a, b in own.items() if b in chunk.dictionaries}
                if len(frame) or chunk.set_aside:
                    columns = Columns(frame, coded)
                    batch = Batch(columns, chunk.place, self.key, chunk.set_aside, self._decimal, file.decimal)
                    yield self._by_layout(batch, [*text, *numbers]), chunk
        except InputError:
            # A file that is being rewritten looks damaged.
            for stamp in stamps:
                stamp.check()
            raise
        for stamp in stamps:
            stamp.check()
        if span is None and not rows:
            raise self._empty(file)

    def _in_other_file(self, name: str, file: Container) -> str:
        if (found := _match(name, file)) is None:
            raise self._lacking(file, name, self._files[0].container)
        return found

    def _lacking(self, file: Container, column: str, other: Container) -> InputError:
        return InputError(
            f"{file.name}: no column {column!r}, which {other.name} has. Give every file of {self.key} the "
            "same columns."
        )

    def _by_layout(self, batch: Batch, wanted: Sequence[str]) -> Batch:
        """Without the results of rows that the layout marks as failed."""
        if self.layout is None or not self.layout.success:
            return batch
        frame = batch.frame[list(dict.fromkeys(wanted))]
        results = [column for column in self._results if column in wanted]
        for name, value in self.layout.success.items():
            if (failed := pl.Series(batch.numbers(self.column(name)) != value)).any():
                frame = frame.with_columns(frame[column].set(failed, None) for column in results)
        return replace(batch, frame=frame)


def _with_column(files: Sequence[Opened], name: str) -> Sequence[Opened]:
    """If some of the files have this column, it is blank in the others."""
    lacking = [_match(name, file.container) is None for file in files]
    return [
        replace(file, container=WithConstants(file.container, {name: None})) if lacks and not all(lacking) else file
        for file, lacks in zip(files, lacking, strict=True)
    ]


def _match(name: str, file: Container) -> str | None:
    found = same_names(name, file.columns)
    if len(found) > 1:
        raise InputError(f"{file.name}: {len(found)} columns are called {name.strip()!r}. Rename all but one.")
    return next(iter(found), None)
