"""One table of the input, whatever its format, and whether it is in one file or several.

A `Container` is the reader of one file or data frame. It divides its file into *spans*, which can be read
independently, and gives their rows as `RawChunk` objects under the file's own column names. A *part* of a table is one
span of one of its files. Threads or cluster workers share out the parts, and get each part's rows as `Batch` objects
under the table's column names.

A `Layout` describes the files of another tool, such as Kaldi: what that tool calls each column, and which *status
columns*, such as a return code, show that a comparison failed. A table has a layout only if the plan names one.

A run may read a table more than once, so each file is checked for changes before and after every reading.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from evenmatch.errors import InputError, TableNote, suggestion
from evenmatch.plan.base import is_like_pattern
from evenmatch.read.formats.batch import Batch, join_batches
from evenmatch.read.formats.container import (
    PREVIEW,
    PREVIEW_ROWS,
    Container,
    EncodedFrame,
    FileSpan,
    RawChunk,
    ReadOptions,
    fold_name,
    matching_columns,
)
from evenmatch.read.formats.dates import year_last_separator
from evenmatch.read.formats.file_dates import DateOrders, DateSource
from evenmatch.read.formats.header import LONE_COLUMN, is_number
from evenmatch.read.formats.layouts import ATTACK_COLUMNS, LAYOUTS
from evenmatch.read.formats.several_files import CopiedFile, FileWithConstants
from evenmatch.read.limits import MAX_WHOLE_BYTES, MAX_WHOLE_ROWS

TablePart = tuple[int, FileSpan | None]
"""A file's position among the table's files, and a span of that file. The span None is the whole file."""

_MOST_COLUMNS_TO_SUGGEST_FROM = 500
_COARSEST_CLOCK = 2_000_000_000
"""Some file systems keep a time of last change only to two seconds."""


@dataclass(frozen=True)
class FileStamp:
    """A file's size and time of last change when it was first used, by which a later change is noticed."""

    path: Path
    """The path as messages give it."""
    absolute: Path
    state: tuple[int, int] | None
    """The size in bytes and the time of last change in nanoseconds, or None if there was no such file."""
    slack: int = 0
    """By how many nanoseconds the time of last change may seem to differ."""

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the stamp for a worker, whose mount may round the time. The client still checks it exactly."""
        return FileStamp, (self.path, self.absolute, self.state, _COARSEST_CLOCK)

    @classmethod
    def of(cls, path: Path) -> "FileStamp":
        """Return the stamp of a file as it is now."""
        return cls(path, path.absolute(), _size_and_time(path))

    def check(self) -> None:
        """Raise an error if the file has gone or changed."""
        size_and_time = _size_and_time(self.absolute)
        if size_and_time is None:
            raise InputError(
                f"{self.path}: this file is gone, or out of reach.",
                "Keep it in place until the run ends; on a cluster, every worker needs it at the same path.",
            )
        size, time = size_and_time
        if self.state is None or size != self.state[0] or abs(time - self.state[1]) > self.slack:
            raise InputError(
                f"{self.path}: this file changed while it was being read.", "Run again once it is complete."
            )


def _size_and_time(path: Path) -> tuple[int, int] | None:
    """Return a file's size and its time of last change, or None if it is out of reach."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class OpenedFile:
    """A container, with the stamps of the files that it reads.

    Usually there is one stamp. A data frame has none, and an OpenBR score matrix with a mask file has two.
    """

    container: Container
    stamps: tuple[FileStamp, ...] = ()
    path_in_plan: str | None = None
    """The file's path from the plan's folder. None for a data frame."""

    def check_unchanged(self) -> None:
        """Raise an error if a file behind the container has gone or changed."""
        for stamp in self.stamps:
            stamp.check()


def _check_column_names(container: Container) -> None:
    """Refuse a file or a frame that has a column whose name Polars would take for a pattern."""
    for column in container.columns:
        if is_like_pattern(column):
            raise InputError(
                f"{container.name}: the name of column {column!r} begins with ^ and ends with $, so it cannot be read.",
                "Rename the column.",
            )


class InputTable:
    """A table in one or more files.

    It has every column that any of the files has, named as in the first of those. The columns of the other files are
    matched to those by name. A column is read as blank in a file that lacks it, so the way in which a column is found
    says whether that may be: `find` and `column` refuse such a column, `find_in_any` takes it, and `find_in_all`
    passes it over.
    """

    def __init__(
        self, name: str, files: Sequence[OpenedFile], options: ReadOptions, notes: set[TableNote] | None = None
    ) -> None:
        """Join the files, and refuse any that has no rows or lacks a column that the layout needs.

        Presentation attacks often come in a file of their own. So if only some files have a column that marks attacks
        (one of `ATTACK_COLUMNS`), the other files are given a blank column of that name.

        `notes` is added to whenever a column that some files lack is taken.
        """
        self._files_as_given = files
        self._options = options
        self._notes = set() if notes is None else notes
        if len(files) > 1:
            for column in ATTACK_COLUMNS:
                files = _blank_where_absent(files, column)
        self._files = files
        self._containers = [file.container for file in files]
        self._declared_decimal = options.decimal

        self.name = name
        self.key = options.key
        """Where the plan names this table, such as `systems.a.comparisons`. Messages quote it."""
        self.layout = options.layout
        self.columns = _columns_of_any(self._containers)
        self.descriptions = self._containers[0].descriptions
        """What the first file says of its columns, such as the text of a survey's questions."""
        self.paths = [file.path_in_plan or file.container.name for file in files]
        """Each file's path, as the plan would give it."""
        self._date_orders = DateOrders([container.name for container in self._containers], self._cells_of_file)
        self.rows = sum(container.rows for container in self._containers)
        """The number of rows. For text files it is an estimate."""
        self.ids_are_positions = any(container.ids_are_positions for container in self._containers)
        """Whether it is a score matrix without ids, so that `probe` and `reference` hold row and column numbers."""
        self.parts: list[TablePart] = []
        for position, container in enumerate(self._containers):
            _check_column_names(container)
            if not container.spans:
                raise self._no_rows_error(container)
            self.parts += [(position, span) for span in container.spans]

        self._result_columns: list[str] = []
        """The columns, such as the score, that are read as blank on a row whose status column shows a failure."""
        if self.layout is not None:
            self._result_columns = list(filter(None, map(self.find, self.layout.result)))
            for needed in self.layout.needs:
                self.column(needed, "layout")

    # Other tables that are made from this one.

    @property
    def files(self) -> Sequence[OpenedFile]:
        """The table's files, from which another table can be made."""
        return self._files_as_given

    @property
    def has_copies(self) -> bool:
        """Whether some of its files repeat others, and so give no rows."""
        return any(isinstance(file.container, CopiedFile) for file in self._files_as_given)

    def by_file(self) -> list["InputTable"]:
        """Return a table for each of the files, with just the columns that this file has."""
        return [self.of_files([position]) for position in range(len(self._files))]

    def of_files(self, positions: Sequence[int]) -> "InputTable":
        """Return the table of the files at these positions."""
        files = [self._files_as_given[position] for position in positions]
        return InputTable(files[0].container.name if len(files) == 1 else self.name, files, self._options, self._notes)

    def with_blank_where_absent(self, column: str) -> "InputTable":
        """Return the table with a blank column of this name in each file that lacks it, if any file has it."""
        return InputTable(self.name, _blank_where_absent(self._files_as_given, column), self._options, self._notes)

    # Finding columns.

    def find(self, name: str) -> str | None:
        """Return the table's spelling of the column called `name`, ignoring case and spaces, or None if no file has it.

        With a layout, `name` also finds the column by the other tool's name for it: "score" may find `simScore`. It is
        an error if only some of the files have the column, since an id or a score would then be blank without a word.
        """
        matches = self._match_in_each_file(name)
        if any(matches) and None in matches:
            holder = next(position for position, match in enumerate(matches) if match)
            lacking = self._containers[matches.index(None)]
            raise self._lacks_column_error(lacking, matches[holder] or name, self._containers[holder])
        return matches[0]

    def find_in_any(self, name: str) -> str | None:
        """Return the table's spelling of a column that any file has, or None. A note tells of files that lack it.

        This is for a column that describes a row, such as its site, and whose blank means only that it is not known.
        """
        matches = self._match_in_each_file(name)
        column = next(filter(None, matches), None)
        if column is not None and None in matches:
            part = f"{matches.count(None):,} of the {len(matches):,} files"
            self._notes.add(TableNote(part, self.key, f"had no column {column!r}, so it is blank in those rows."))
        return column

    def find_in_all(self, name: str) -> str | None:
        """Return the table's spelling of a column if every file has the column, and otherwise None.

        Unlike `find`, this raises no error if only some files have it. It is for optional columns that change no rate.
        """
        matches = self._match_in_each_file(name)
        return matches[0] if all(matches) else None

    def column(self, name: str, key: str | None = None, also: Sequence[str] = ()) -> str:
        """Return the table's spelling of the column called `name`, or raise an error if there is no such column.

        The other arguments only shape that error. `key` is the setting of the plan that names the column. Without a
        dot, as in "score", it is taken to be inside this table's section. `also` holds names to consider, besides the
        table's columns, when the error suggests the nearest one.
        """
        column = self.find(name)
        if column is not None:
            return column
        advice = [suggestion(name, [*self.columns[:_MOST_COLUMNS_TO_SUGGEST_FROM], *also])]
        if key is not None:
            key = key if "." in key else f"{self.key}.{key}"
            advice.append(f"The plan's key for it is {key}.")
        if self.layout is None:
            advice += self._layout_hints()
        raise InputError(f"{self._containers[0].name}: no column {name!r}.", " ".join(advice), key=key)

    def _layout_hints(self) -> list[str]:
        """Return advice to set `layout` in the plan, if the columns look like another tool's or there is no header."""
        hints = []
        folded_columns = {fold_name(column) for column in self.columns}
        for layout in LAYOUTS.values():
            if layout.needs and folded_columns.issuperset(map(fold_name, layout.needs)):
                hints.append(f'These are the columns of layout = "{layout.name}".')
        if self.columns[0] == LONE_COLUMN or any(map(is_number, self.columns)):
            hints.append("If the file has no header, give its `layout` or `columns`.")
        return hints

    def check_same_columns(self) -> None:
        """Refuse files that differ in any column. This is for a table in which every column may hold data."""
        first_file, *other_files = self._containers
        for other_file in other_files:
            self._check_has_columns_of(other_file, first_file)
            self._check_has_columns_of(first_file, other_file)

    def _check_has_columns_of(self, file: Container, other_file: Container) -> None:
        """Raise an error if `file` lacks any column of `other_file`."""
        for column in other_file.columns:
            if not matching_columns(column, file.columns):
                raise self._lacks_column_error(file, column, other_file)

    def _match_in_each_file(self, name: str) -> list[str | None]:
        """Return what each file calls a column, or None for one that lacks it. The layout's name is tried first."""
        layout_name = self.layout.header.get(name) if self.layout else None
        matches = []
        for container in self._containers:
            match = _only_match(layout_name, container) if layout_name else None
            matches.append(match or _only_match(name, container))
        return matches

    # Reading rows. In each method, `text` and `numbers` together name the columns to read. A column in `numbers` may
    # arrive as floats, where that is faster, or as text. `Batch.numbers` reads it in either case.

    def read(self, part: object, text: Sequence[str] = (), numbers: Sequence[str] = ()) -> Iterator[Batch]:
        """Yield the rows of one of `parts`, in batches."""
        assert isinstance(part, tuple)
        for batch, _ in self._read_part(part, text, numbers):
            yield batch

    def batches(self, text: Sequence[str] = (), numbers: Sequence[str] = ()) -> Iterator[Batch]:
        """Yield all the rows, in order, in batches."""
        for part in self.parts:
            yield from self.read(part, text, numbers)

    def previews(self, text: Sequence[str]) -> Iterator[Batch]:
        """Yield the first rows of each file that has any."""
        for position in range(len(self._files)):
            # The special span `PREVIEW` asks for only a file's first rows.
            first_rows = _first_with_rows(self.read((position, PREVIEW), text))
            if first_rows is not None:
                yield first_rows

    def head(self, text: Sequence[str]) -> Batch:
        """Return up to `PREVIEW_ROWS` first rows of the columns named in `text`, for a look at what they hold.

        The rows come from the first file in whose first rows those columns are not all blank. If they are blank in
        every file, the blank rows are returned.
        """
        preview = None
        for preview in self.previews(text):
            if any(preview.raw(name).count() for name in text):
                break
        if preview is None:
            # Each file may start with nothing but rows that are left out, such as comments, so look further on.
            preview = _first_with_rows(self.batches(text))
        if preview is None:
            raise self._no_rows_error(self._containers[0])
        return preview.take(np.arange(min(PREVIEW_ROWS, len(preview))))

    def whole(self, text: Sequence[str] | None = None, numbers: Sequence[str] = ()) -> Batch:
        """Return all the rows, in order, as one batch, or refuse a table that is too large to hold in memory.

        If `text` is None, the batch has every column.
        """
        if text is None:
            text = [name for name in self.columns if name not in numbers]
        batches = []
        total_bytes = 0
        total_rows = 0
        for position in range(len(self._files)):
            # No column is parsed while reading, or it could be floats in one batch and text in the next.
            whole_file = (position, None)
            for batch, chunk in self._read_part(whole_file, text=[*text, *numbers], numbers=()):
                total_bytes += chunk.text_bytes or int(batch.frame.estimated_size())
                total_rows += len(batch)
                if total_bytes > MAX_WHOLE_BYTES or total_rows > MAX_WHOLE_ROWS:
                    raise InputError(
                        f"{self.name}: this table is held in memory, and passes the limit of {MAX_WHOLE_BYTES:,} "
                        f"bytes unpacked or {MAX_WHOLE_ROWS:,} rows.",
                        f"Check {self.key}, or drop what is not needed.",
                    )
                batches.append(batch)
        if not total_rows:
            raise self._no_rows_error(self._containers[0])
        return join_batches(batches)

    def _cells_of_file(self, column: str, position: int) -> Iterator[pl.Series]:
        """Yield a column's cells in one file, those of its first rows first. A file without the column yields none."""
        if _only_match(column, self._containers[position]) is not None:
            for span in (PREVIEW, *self._containers[position].spans):
                for batch, _ in self._read_as_written((position, span), [column], ()):
                    yield batch.raw(column)

    def _read_part(
        self, part: TablePart, text: Sequence[str], numbers: Sequence[str]
    ) -> Iterator[tuple[Batch, RawChunk]]:
        """Yield what `_read_as_written` does, with the dates rewritten if the files write theirs in different ways."""
        for batch, chunk in self._read_as_written(part, text, numbers):
            dates = []
            if len(self._files) > 1:
                dates = [name for name in text if year_last_separator(batch.encoded(name)[1])]
            texts = [cells for cells in map(batch.raw, dates) if cells.dtype == pl.String]
            rewritten = [self._date_orders.rewritten(cells, position=part[0]) for cells in texts]
            yield (batch.with_columns(*rewritten) if rewritten else batch), chunk

    def _read_as_written(
        self, part: TablePart, text: Sequence[str], numbers: Sequence[str]
    ) -> Iterator[tuple[Batch, RawChunk]]:
        """Yield each batch of a part, with the file's chunk that it was made from.

        A batch with no rows is yielded only if it counts rows that were left out, such as comments (`set_aside`).
        It is an error if the file has changed, or if the part is a whole file that has no rows.
        """
        position, span = part
        file = self._files[position]
        wanted = [*text, *numbers]
        container, names_in_file = self._names_to_read(wanted, position)
        numbers_in_file = {names_in_file[name] for name in numbers if name not in text}
        rows_read = 0
        try:
            file.check_unchanged()
            for chunk in container.read(span, list(names_in_file.values()), numbers_in_file):
                rows_read += chunk.rows_read
                frame = _under_table_names(chunk, names_in_file, is_first_file=position == 0)
                has_rows = len(frame.stored) > 0
                if has_rows or chunk.set_aside:
                    batch = Batch(
                        frame=frame,
                        place=chunk.place,  # A function that names the file and line of a row.
                        key=self.key,
                        set_aside=chunk.set_aside,
                        decimal=self._declared_decimal,
                        likely_decimal=file.container.decimal,
                        date_sources=(DateSource(self._date_orders, position),),
                    )
                    yield self._with_failed_results_blank(batch, wanted), chunk
        except InputError:
            file.check_unchanged()  # A file that is being rewritten looks damaged, so say that it changed.
            raise
        file.check_unchanged()
        if span is None and not rows_read:
            raise self._no_rows_error(file.container)

    def _names_to_read(self, wanted: Sequence[str], position: int) -> tuple[Container, dict[str, str]]:
        """Return the file at a position, and its name for each column to be read, by the table's name for that column.

        The columns to be read are the wanted ones and the layout's status columns. The file is given a blank column
        for each that only other files have.
        """
        container = self._containers[position]
        if self.layout is not None:
            wanted = [*wanted, *map(self.column, self.layout.success)]  # Its keys name the status columns.
        own_columns = set(container.columns)
        names = {}
        blanks: dict[str, None] = {}
        for name in wanted:
            match = name if name in own_columns else _only_match(name, container)
            if match is None:
                blanks[name] = None
            names[name] = match or name
        return FileWithConstants(container, blanks) if blanks else container, names

    def _with_failed_results_blank(self, batch: Batch, wanted: Sequence[str]) -> Batch:
        """Return the batch with the result, such as the score, blank on each row whose status column shows a failure.

        Status columns that are not among the `wanted` columns are dropped. If the layout has no status columns, or
        there is no layout, the batch is returned as it is.
        """
        if self.layout is None or not self.layout.success:
            return batch
        frame = batch.frame[list(dict.fromkeys(wanted))]
        result_columns = [column for column in self._result_columns if column in wanted]
        for name, value_on_success in self.layout.success.items():
            failed = pl.Series(batch.numbers(self.column(name)) != value_on_success)
            if failed.any():
                frame = frame.with_columns(frame[column].set(failed, None) for column in result_columns)
        return replace(batch, frame=frame)

    def _no_rows_error(self, file: Container) -> InputError:
        problem = f"{file.name}: there are no rows under its header."
        return InputError(problem, f"Export it again, or check {self.key}.", key=self.key)

    def _lacks_column_error(self, file: Container, column: str, file_with_it: Container) -> InputError:
        problem = f"{file.name}: no column {column!r}, which {file_with_it.name} has."
        return InputError(problem, f"Give every file of {self.key} the same columns.")


def _only_match(name: str, file: Container) -> str | None:
    """Return the one column of a file that a name stands for, or None. It is an error if there are several."""
    matches = matching_columns(name, file.columns)
    if len(matches) > 1:
        raise InputError(f"{file.name}: {len(matches)} columns are called {name.strip()!r}.", "Rename all but one.")
    return matches[0] if matches else None


def _columns_of_any(files: Sequence[Container]) -> tuple[str, ...]:
    """Return the first file's columns, followed by those that only later files have."""
    columns = files[0].columns
    for file in files[1:]:
        known = set(columns)
        columns += tuple(name for name in file.columns if name not in known and not matching_columns(name, columns))
    return columns


def _blank_where_absent(files: Sequence[OpenedFile], column: str) -> Sequence[OpenedFile]:
    """Return the files, with a blank column of this name added to those that lack it, provided that any file has it."""
    has_column = [_only_match(column, file.container) is not None for file in files]
    if not any(has_column):
        return files
    return [
        file if has_it else replace(file, container=FileWithConstants(file.container, {column: None}))
        for file, has_it in zip(files, has_column, strict=True)
    ]


def _under_table_names(chunk: RawChunk, names_in_file: Mapping[str, str], is_first_file: bool) -> EncodedFrame:
    """Return a chunk's columns renamed from its file's names to the table's. The first file's need no renaming.

    `names_in_file` maps the table's name of each column to the file's name for it.

    A column may be dictionary-encoded: the frame then holds each row's position in a list of values, and
    `chunk.dictionaries` holds that list under the column's name. The result keeps both, and both are renamed.
    """
    frame = chunk.frame
    if not is_first_file:
        frame = pl.DataFrame({name: frame[name_in_file] for name, name_in_file in names_in_file.items()})
    dictionaries = {}
    for name, name_in_file in names_in_file.items():
        if name_in_file in chunk.dictionaries:
            dictionaries[name] = chunk.dictionaries[name_in_file]
    return EncodedFrame(frame, dictionaries)


def _first_with_rows(batches: Iterator[Batch]) -> Batch | None:
    return next((batch for batch in batches if len(batch)), None)
