"""The files and frames of one run."""

import glob
import os
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from evenmatch.errors import InputError, TableNote, suggestion
from evenmatch.plan.files import ScoreFile, TableFile
from evenmatch.read.formats import streams
from evenmatch.read.formats.columnar import InMemory, Scanned, ScoreVector, from_frame
from evenmatch.read.formats.container import Container, Options, damaged, fold
from evenmatch.read.formats.copies import Copy, find_copies
from evenmatch.read.formats.delimited import Delimited
from evenmatch.read.formats.encoding import encoding_of
from evenmatch.read.formats.header import LONE_COLUMN
from evenmatch.read.formats.json_lines import JsonLines
from evenmatch.read.formats.layouts import LAYOUTS
from evenmatch.read.formats.markdown import RULE, from_markdown
from evenmatch.read.formats.matrix import OPENBR_HEADER, Labelled, OpenBr
from evenmatch.read.formats.paths import WithConstants, path_columns
from evenmatch.read.formats.table import Opened, Stamp, Table
from evenmatch.read.formats.workbook import from_workbook, is_workbook

T = TypeVar("T")
_NOT_COLUMNS = {
    "path", "path_pattern", "subject_pattern", "sheet", "decimal", "encoding", "layout", "mask", "direction",
    "failures", "rule",
}  # fmt: skip
_OFTEN_BLANK = ("exception", "duration", "end")
"""Keys of a log."""
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


class Inputs:
    def __init__(
        self, folder: Path, frames: Mapping[str, object] | None = None, on_use: Callable[[Path], None] | None = None
    ) -> None:
        """A path that is a key of `frames` means that frame. Others are relative to `folder`.

        `on_use` hears of each file as it is first used.
        """
        self._on_use = on_use
        self._folder, self._frames = folder, dict(frames or {})
        self._stamps: dict[Path, Stamp] = {}
        self._kept: dict[Hashable, Any] = {}
        self._notes: list[str | TableNote] = []
        self._file_notes: list[set[TableNote]] = []

    @property
    def notes(self) -> list[str]:
        """What the reader should know of the inputs so far. They name plan keys, and no file."""
        return list(dict.fromkeys(map(str, (*self._notes, *self.table_notes))))

    @property
    def table_notes(self) -> list[TableNote]:
        """The notes on how tables were read, with their parts as fields."""
        notes = [note for note in self._notes if isinstance(note, TableNote)]
        for file_notes in self._file_notes:
            notes += sorted(file_notes, key=str)
        return list(dict.fromkeys(notes))

    @property
    def files(self) -> list[Path]:
        """Every file that has been used so far."""
        return list(self._stamps)

    def check_unchanged(self) -> None:
        for stamp in self._stamps.values():
            stamp.check()

    def note(self, text: str | TableNote) -> None:
        self._notes.append(text)

    def once(self, name: Hashable, make: Callable[[], T]) -> T:
        """What several readers need, made the first time only."""
        if name not in self._kept:
            self._kept[name] = make()
        kept: T = self._kept[name]
        return kept

    def is_frame(self, path: str) -> bool:
        return path in self._frames

    def path(self, relative: str, key: str) -> Path:
        """One file, which must exist."""
        return self._register(self._locate(relative), key)

    def _locate(self, relative: str) -> Path:
        path = self._folder / os.path.expanduser(relative)  # noqa: PTH111  # Path's raises for an unknown user.
        if "\\" in relative and not os.path.lexists(path):  # A plan that was written on Windows.
            return self._locate(relative.replace("\\", "/"))
        return path

    def _register(self, path: Path, key: str) -> Path:
        if not os.path.exists(path):  # noqa: PTH110  # Path's raises for a name that is too long.
            near = suggestion(path.name, sorted(map(os.path.basename, _matches(path.parent, "*"))))
            raise InputError(f"{path}: no such file ({key}). {near if near.endswith('?') else 'Check the path.'}")
        if path.is_dir():
            raise InputError(f'{path}: this is a folder ({key}). Name a file, or a glob such as "scores/*.csv".')
        if not path.is_file():
            raise InputError(f"{path}: a pipe or device cannot be read twice ({key}). Save it to a file first.")
        if path not in self._stamps:
            self._stamps[path] = Stamp.of(path)
            if self._on_use:
                self._on_use(path)
        return path

    def _expand(self, pattern: str, key: str) -> list[Path]:
        path = self._locate(pattern)
        if os.path.isdir(path) and (parts := _parquet_parts(path)):  # noqa: PTH112
            return [self._register(part, key) for part in parts]
        if os.path.lexists(path) or not glob.has_magic(pattern):
            return [self._register(path, key)]
        found = [self._folder / name for name in _matches(self._folder, pattern.replace("\\", "/"))]
        # Excel keeps a lock file beside an open workbook.
        if not (found := [file for file in found if not file.is_dir() and not file.name.startswith("~$")]):
            raise InputError(f"{path}: no file matches this glob ({key}). Check the path.")
        return [self._register(file, key) for file in found]

    def table(
        self,
        spec: TableFile | str | tuple[str, ...],
        key: str,
        expect: Iterable[str] = (),
        layout: str | None = None,
    ) -> Table:
        """`key` is the plan's key, for messages. `expect` helps to find the header, as do the spec's columns."""
        if not isinstance(spec, TableFile):
            spec = TableFile(path=spec)
        options = _options(spec, key, expect, layout)
        patterns = (spec.path,) if isinstance(spec.path, str) else spec.path
        if not patterns:
            raise InputError(f"{key}: the list of files is empty. Name at least one.")
        files: list[Opened] = []
        seen: set[Path] = set()
        constants: dict[Path, Hashable] = {}
        empty: list[Opened] = []
        for pattern in patterns:
            if pattern in self._frames:
                frame = self.once(("frame", pattern), lambda: from_frame(pattern, self._frames[pattern]))  # noqa: B023
                files.append(Opened(_laid_out(frame, options)))
                continue
            for path in self._expand(pattern, key):
                if path.resolve() in seen:
                    raise InputError(f"{path}: {key} names this file twice, which would count its rows twice.")
                seen.add(path.resolve())
                file = self._open(path, spec, options)
                written = path.relative_to(self._folder) if path.is_relative_to(self._folder) else path
                added = path_columns(written.as_posix(), spec.path_pattern, file.container, key)
                files.append(replace(file, container=WithConstants(file.container, added)) if added else file)
                # Spark and others write a part for each worker, even one that had no rows.
                if file.container.rows == 0 and path.suffix == ".parquet":
                    empty.append(files.pop())
                elif len(file.stamps) == 1:
                    constants[path] = tuple(added.items())
        files = self._without_copies(files, constants, key) or empty
        return Table(files[0].container.name if len(files) == 1 else ", ".join(patterns), files, options)

    def _without_copies(self, files: list[Opened], constants: Mapping[Path, Hashable], key: str) -> list[Opened]:
        """Files whose paths give their rows different values are no copies."""
        copies = self.once(("copies", *constants.items()), lambda: find_copies(constants))
        if not copies:
            return files
        self.note(
            TableNote(
                f"{len(copies):,} of the {len(files):,} files",
                key,
                "repeated another byte for byte, so those rows count once. The ledger has the repeats as copied_file.",
            )
        )
        return [
            replace(file, container=Copy(file.container)) if file.stamps and file.stamps[0].path in copies else file
            for file in files
        ]

    def _open(self, path: Path, spec: TableFile, options: Options) -> Opened:
        stamp = self._stamps[path]
        stamp.check()
        with damaged(str(path), "a table"), path.open("rb") as file:
            start = file.read(10_000)
        if not OPENBR_HEADER.match(start):
            container = self.once((path, repr(options)), lambda: _container(path, start, options))
            self._file_notes.append(getattr(container, "notes", set()))
            return Opened(_laid_out(container, options), (stamp,))
        if options.layout is not LAYOUTS["matrix"]:
            raise InputError(
                f"{path}: this is an OpenBR matrix.",
                f'Set layout = "matrix" in {options.key}.',
                key=f"{options.key}.layout",
            )
        if start.startswith(b"D") and "direction" in type(spec).model_fields.keys() - spec.model_fields_set:
            raise InputError(
                f'{path}: its first line, D2, says that it holds distances. Set {options.key}.direction = "distance".'
            )
        scores = spec if isinstance(spec, ScoreFile) else ScoreFile(path=spec.path)
        mask = self._locate(scores.mask) if scores.mask else path.with_suffix(".mask")
        masks = [self._register(mask, f"{options.key}.mask")] if scores.mask or mask.exists() else []
        lists = {"probe_list": scores.probe_list, "reference_list": scores.reference_list}
        ids = [self._id_list(file, f"{options.key}.{key}") for key, file in lists.items() if file]
        matrix = OpenBr(path, next(iter(masks), None), ids, options.key)
        return Opened(matrix, (stamp, *(self._stamps[file] for file in masks)))

    def _id_list(self, path: str, key: str) -> pl.Series:
        return self.table(TableFile(path=path, columns=("sample",)), key).whole().required("sample")


def _matches(folder: Path, pattern: str) -> list[str]:
    try:
        return sorted(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207  # Path's takes no absolute pattern.
    except (ValueError, OSError):
        return []


def _parquet_parts(folder: Path) -> list[Path]:
    """The files under a folder, if all are Parquet. Names that start with a dot or an underscore are bookkeeping."""
    parts = []
    for name in glob.iglob("**", root_dir=folder, recursive=True):  # noqa: PTH207
        path = folder / name
        if path.is_file() and not any(step.startswith("_") and "=" not in step for step in Path(name).parts):
            with damaged(str(path), "Parquet"), path.open("rb") as file:
                if file.read(4) != b"PAR1" and path.suffix != ".parquet":
                    return []
            parts.append(path)
    return sorted(parts)


def _options(spec: TableFile, key: str, expect: Iterable[str], layout_name: str | None) -> Options:
    layout = LAYOUTS.get(layout_name or getattr(spec, "layout", None) or "")
    named = [value for field, value in spec if isinstance(value, str) and field not in _NOT_COLUMNS]
    expected = frozenset(map(fold, [*expect, *named, *(layout.needs if layout else ())]))
    optional = frozenset(fold(value) for field, value in spec if field in _OFTEN_BLANK and isinstance(value, str))
    options = Options(key, expected, spec.columns, layout, spec.sheet, spec.decimal, spec.encoding, optional)
    if layout is LAYOUTS["matrix"]:
        return replace(options, expect=frozenset())
    return replace(options, names=layout.columns) if layout and layout.columns else options


def _container(path: Path, start: bytes, options: Options) -> Container:
    if start.startswith(b"PAR1"):
        from evenmatch.read.formats.parquet import open_parquet

        return open_parquet(path)
    if start.startswith(b"\x93NUMPY"):
        return ScoreVector(path, options.names[0] if options.names else LONE_COLUMN)
    if start.startswith(b"ARROW1"):
        return Scanned(path, "Arrow")
    if start.startswith(b"\xff\xff\xff\xff"):
        with damaged(str(path), "Arrow"), path.open("rb") as file:
            file.seek(-8, os.SEEK_END)
            if file.read() != b"\xff\xff\xff\xff\0\0\0\0":
                raise OSError("the stream has no end marker")
            return InMemory(str(path), pl.read_ipc_stream(path.read_bytes()))
    if start.startswith(_OLD_EXCEL) or (start.startswith(streams.ZIP) and is_workbook(path)):
        return from_workbook(path, options)
    content = streams.start_of(path, 10_000)
    text = content.decode(encoding_of(content, None) or "utf-8", "ignore").lstrip("\ufeff \t\r\n")
    if re.match(r'(?:(?://|#|```).*\s+)*\{\s*"', text):
        return JsonLines(path, options)
    if text.startswith("[") and text[1:].lstrip().startswith("{"):
        raise InputError(f"{path}: this is a JSON array. Save it as JSON Lines, one object to a line, or as CSV.")
    return (
        from_markdown(path, options)
        if RULE.search(text.replace("\r", "\n").rpartition("\n")[0])
        else Delimited(path, options)
    )


def _laid_out(container: Container, options: Options) -> Container:
    return Labelled(container) if options.layout is LAYOUTS["matrix"] else container
