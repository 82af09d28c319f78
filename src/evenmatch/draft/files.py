"""A first look at each file: its form, whether it has a header, and some of its rows.

The result is a `FilePreview`, on which every later guess is made in drafting a plan (the TOML file that configures an
evaluation). Terms used here:

- *Keys* are settings of the plan. A *key file* is something else: a file of the labels or ids that go with scores.
- A *layout* is a known file format of another tool, such as LFW's pairs or a matrix of scores.
- A column's *role* is what it holds, such as "subject" or "score". A *label* says whether a trial is mated.
- `Inputs` opens files as an evaluation does. The tables that it gives are read in `parts`, each in batches of rows.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Literal

import polars as pl

from evenmatch.draft.columns import DataColumn
from evenmatch.draft.forms import (
    PAIR_OF_IDS,
    WIDEST_LIST,
    column_of_pairs,
    holds_vectors,
    is_row_of_data,
    is_score_matrix,
    without_details_of_replies,
)
from evenmatch.draft.keys import Keys
from evenmatch.errors import InputError
from evenmatch.outputs import FORMATS
from evenmatch.plan.files import Comparisons, TableFile
from evenmatch.questions import Question
from evenmatch.read.formats.arrays import array_kind
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.columnar import map_npy
from evenmatch.read.formats.container import fold_name, reading_as
from evenmatch.read.formats.folders import is_versioned_table, live_files
from evenmatch.read.formats.header import LONE_COLUMN
from evenmatch.read.formats.kaldi import kaldi_kind
from evenmatch.read.formats.layouts import LAYOUTS
from evenmatch.read.formats.matrix import OPENBR_HEADER
from evenmatch.read.formats.opening import START_BYTES, is_workbook
from evenmatch.read.formats.other_formats import OtherFormatError
from evenmatch.read.formats.table import InputTable
from evenmatch.read.formats.workbook import sheet_names
from evenmatch.read.inputs import Inputs
from evenmatch.read.trials.protocols import LfwPairs
from evenmatch.read.views import AnyTable
from evenmatch.vocabulary import is_demographic_name, normalised_name, usual_column

# A preview starts with up to `_MOST_ROWS` rows. Many files share four times that number, down to `_LEAST_ROWS` each.
_MOST_ROWS = 300_000
_LEAST_ROWS = 20_000

# Column names by which a header is recognised when other lines come above it.
_HEADER_WORDS = (
    "subject",
    "sample",
    "score",
    "probe",
    "reference",
    "probe_subject",
    "reference_subject",
    "stage",
    "search",
)
_NOT_DATA_SUFFIXES = {
    ".toml",
    ".pdf",
    ".html",
    ".docx",
    ".png",
    ".jpg",
    ".jpeg",
    ".wav",
    ".py",
    ".r",
    ".sh",
    ".ipynb",
    ".yaml",
    ".yml",
}
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

_PLAN_KEY = "path"  # `Inputs` asks for each file's key in the plan, to name in messages. There is no plan yet.


@dataclass(eq=False)
class FilePreview:
    """Some rows of a file, or of several files that make one table, and what is known so far of how to read it."""

    paths: tuple[str, ...]
    """The paths, as the plan will have them."""
    rows: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The first rows and, of a long file, some later ones, all as text. A file of vectors has none here."""
    length: int = 0
    """The number of rows in the files, which is an estimate unless `rows` has them all."""
    form: Literal["table", "vectors", "openbr"] = "table"
    """Whether it is a table, a file of embeddings, or a binary matrix of scores from OpenBR."""
    layout: str | None = None
    made_up_header: tuple[str, ...] = ()
    """For a file without a header, the names given to its columns in `rows`, such as "column 1". Otherwise empty."""
    source: "AnyTable | None" = None
    """The open table, from which the other rows can be read."""
    stacked_files: tuple["FilePreview", ...] = ()
    """For a table of several files, the preview of each."""
    extra_keys: Keys = field(default_factory=dict)
    """Any further keys that a plan needs to read it."""
    key_file: "FilePreview | None" = None
    """For scores, the file of labels or pairs of ids whose columns have been joined to `rows`."""
    columns_of_key: tuple[str, ...] = ()
    """The columns of `rows` that only the `key_file` has."""
    name: str = ""
    """The name for a system that is read from it. By default it is the sheet's or the file's."""
    sheet: str | None = None
    assigned_columns: dict[str, str] = field(default_factory=dict)
    """The name of the column that the draft has chosen for each of some roles, such as "subject"."""

    details: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The columns of a service's replies that are kept out of `rows`."""

    def __post_init__(self) -> None:
        self.name = self.name or self.sheet or PurePosixPath(self.path).name.partition(".")[0] or "system"

    def __str__(self) -> str:
        text = self.path
        if self.sheet:
            text += f" (sheet {self.sheet})"
        if len(self.paths) > 1:
            text += " and its like"
        return text

    @property
    def path(self) -> str:
        """The path of its first or only file."""
        return self.paths[0]

    @cached_property
    def columns(self) -> dict[str, DataColumn]:
        """The columns of `rows`, by name."""
        return {cells.name: DataColumn(cells) for cells in self.rows}

    @property
    def descriptions(self) -> dict[str, str]:
        """What the file says of its columns, such as the text of a survey's questions."""
        source = self.stacked_files[0].source if self.stacked_files else self.source
        return dict(source.descriptions) if isinstance(source, InputTable) else {}

    @property
    def has_all_rows(self) -> bool:
        """Whether `rows` has all the rows of the files."""
        return len(self.rows) == self.length

    @property
    def has_dates(self) -> bool:
        """Whether it has a column of dates that is not named as a demographic variable."""
        return any(column.dates is not None and not is_demographic_name(name) for name, column in self.columns.items())

    @property
    def lacks_id_lists(self) -> bool:
        """Whether it is an OpenBR matrix for which no files name the samples of its rows and columns."""
        return self.form == "openbr" and "probe_list" not in self.extra_keys

    def column_for(self, role: str) -> str | None:
        """Return the name of the column that was assigned a role, or else of one with a usual name for it, or None."""
        return self.assigned_columns.get(role) or usual_column(role, self.rows.columns)

    def plan_keys(self, *roles: str) -> Keys:
        """Return the plan's keys that say how to read this file, such as `path` and `sheet`.

        For each of `roles` whose column is not simply named after the role, a further key gives the column's name.
        """
        keys: Keys = {"path": self.path if len(self.paths) == 1 else list(self.paths)}
        if self.made_up_header:
            keys["columns"] = list(self.made_up_header)
        elif self.layout:
            keys["layout"] = self.layout
        if self.sheet:
            keys["sheet"] = self.sheet
        keys |= self.extra_keys
        for role in roles:
            name = self.column_for(role)
            if name and normalised_name(name) != role:
                keys[role] = name
        return keys

    def without_dates(self) -> "FilePreview":
        """Return a copy without the columns of dates."""
        undated = [name for name, column in self.columns.items() if column.dates is None]
        return replace(self, rows=self.rows.select(undated))

    def words_in_common(self, path: str) -> int:
        """Return how many words its path shares with another path, as a sign that the files belong together."""
        return len(set(re.findall(r"[^\W_]+", self.path)) & set(re.findall(r"[^\W_]+", path)))

    def includes(self, other: "FilePreview") -> bool:
        """Return whether the file (and sheet) of `other` is among the files of this preview."""
        return other.path in self.paths and other.sheet == self.sheet

    def rename(self, new_names: dict[str, str]) -> None:
        """Give some of its columns new names. The mapping is from old to new."""
        self.made_up_header = tuple(new_names.get(name, name) for name in self.made_up_header)
        self._set_rows(self.rows.rename(new_names, strict=False))

    def split_pairs(self, name: str) -> None:
        """Put the columns `reference` and `probe` in place of a column that holds both ids of each trial."""
        self.extra_keys["column_patterns"] = {name: PAIR_OF_IDS}
        sides = self.rows[name].str.extract_groups(PAIR_OF_IDS).struct.unnest()
        self._set_rows(sides.hstack(self.rows.drop(name)))

    def read_all(self) -> None:
        """Read all the rows into `rows`. This is meant for tables of people or samples, which fit in memory."""
        if self.source and len(self.rows) < self.length:
            self._set_rows(as_text(self.source.whole(self.source.columns)))
            self.length = len(self.rows)

    def all_rows(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Yield these columns of all the rows as text, some rows at a time, without keeping them."""
        names = list(dict.fromkeys(names))
        if self.has_all_rows:
            yield self.rows.select(names)
            return
        for file in self.stacked_files or (self,):
            spellings = [file.source.find(name) if file.source else None for name in names]
            found = [spelling for spelling in spellings if spelling]
            if file.source is None or len(found) < len(names):  # Some column is not the file's own, but is joined.
                yield self.rows.select(names)
                return
            for batch in file.source.batches(found):
                yield pl.DataFrame({name: batch.text(spelling) for name, spelling in zip(names, found, strict=True)})

    def _set_rows(self, rows: pl.DataFrame) -> None:
        """Replace its rows, and forget the `columns` that were cached from the old ones."""
        self.rows = rows
        vars(self).pop("columns", None)


def is_made_up_name(name: str) -> bool:
    """Return whether a name is one that is made up for a file without a header: "column 2" or "key column 2"."""
    return re.fullmatch(r"(key )?column \d+", name) is not None


def preview_files(given: Sequence[Path], plan_folder: Path) -> tuple[list[FilePreview], list[str]]:
    """Return the previews of the data among some files and folders, and the paths of the files that hold no data.

    Plans, hidden files and other tools' side files are passed over in silence. A file in a format that is not read is
    an error if it is named itself, and holds no data if it only lies in a folder.
    """
    files: list[Path] = []
    for file_or_folder in given:
        files += _files_in(file_or_folder)
    files = live_files(files)
    most_rows = min(_MOST_ROWS, max(_LEAST_ROWS, 4 * _MOST_ROWS // max(len(files), 1)))
    distinct_files = {file.resolve(): file.absolute() for file in files}.values()

    named_files = {file.absolute() for file in given}

    previews: list[FilePreview] = []
    not_data: list[str] = []
    for file in distinct_files:
        if not file.exists():
            raise InputError(f"{file}: no such file. Give the data files that the plan is to use.")
        path = _path_in_plan(file, plan_folder)
        if file.suffix.casefold() in _NOT_DATA_SUFFIXES or re.match(r"(?i)readme|licen[cs]e", file.name):
            if file.suffix != ".toml":
                not_data.append(path)
        # The side files are OpenBR's masks, Office's lock files, and Spark's mark of a finished job.
        elif file.suffix != ".mask" and not file.name.startswith((".", "~$", "_SUCCESS")):
            try:
                previews += _preview_sheets(file, path, most_rows) or [_preview_file(file, path, most_rows)]
            except OtherFormatError as error:
                if file in named_files:
                    raise
                not_data.append(f"{path} ({error.kind})")
    return previews, not_data


def _preview_file(file: Path, path: str, most_rows: int) -> FilePreview:
    """Return the preview of a file. If its cells are in doubt, the likeliest answer serves, and the trial run asks."""
    try:
        return _Previewer(file, path, most_rows).preview()
    except Question as question:
        return _Previewer(file, path, most_rows, None, **question.answers[0].keys).preview()


def _files_in(path: Path) -> list[Path]:
    """Return the files that a path stands for.

    A folder stands for the files below it, apart from hidden ones and those in a folder of evenmatch's own results. A
    folder of nothing but Parquet files, or a Delta table, is one table, and is returned itself.
    """
    if not path.is_dir():
        return [path]
    holds_our_results = (path / FORMATS["json"].path).exists()  # That file is results.json.
    if holds_our_results:
        return []
    below = [file for file in sorted(path.rglob("[!._]*")) if file.is_file()]
    if is_versioned_table(path) or (below and all(file.suffix == ".parquet" for file in below)):
        return [path]
    files = []
    for child in sorted(path.glob("[!.]*")):
        if child.is_file() or not child.is_symlink():
            files += _files_in(child)
    return files


def _path_in_plan(file: Path, plan_folder: Path) -> str:
    """Return the path of a file from the plan's folder, or its whole path if it is on another drive."""
    try:
        return Path(os.path.relpath(file.parent.resolve(), plan_folder.resolve()), file.name).as_posix()
    except ValueError:
        return file.as_posix()


def _preview_sheets(file: Path, path: str, most_rows: int) -> list[FilePreview]:
    """Return a preview of each table in a workbook that has several sheets, and nothing for any other file."""
    if file.suffix.casefold() not in _WORKBOOK_SUFFIXES:
        return []
    with reading_as(str(file), "a workbook"), file.open("rb") as content:
        if not is_workbook(file, content.read(START_BYTES)):  # Many programs write text or HTML, and call it .xls.
            return []
    sheets = sheet_names(file)
    if len(sheets) <= 1:
        return []
    previews = []
    for sheet in sheets:
        with suppress(InputError):  # A sheet of notes or charts.
            previews.append(_Previewer(file, path, most_rows, sheet).preview())
    return [preview for preview in previews if preview.form == "table"]


class _Previewer:
    """Tries the ways to read one file or sheet in turn. `path` is the file's path as the plan will have it."""

    def __init__(self, file: Path, path: str, most_rows: int, sheet: str | None = None, **keys: object) -> None:
        self.file = file
        self.path = path
        self.most_rows = most_rows
        self.sheet = sheet
        self.inputs = Inputs(file.parent)
        self.spec = TableFile.model_validate({"path": file.name, "sheet": sheet, **keys})

    def preview(self) -> FilePreview:
        """Return the preview of the file, read in the first way that fits it."""
        binary = self._as_binary_file()
        if binary is not None:
            return binary
        try:
            table = self.inputs.table(self.spec, _PLAN_KEY, expect=_HEADER_WORDS)
            top = as_text(table.head(table.columns[:200]))
        except InputError:
            # The search for a header can fail on a file that has none.
            headerless = self._as_lfw_pairs() or self._as_headerless_list()
            if headerless is None:
                raise
            return headerless
        # Rows of unequal length are slow to parse, so words in the second column rule out LFW's list beforehand.
        has_words = top.width > 2 and top[:, 1].count() > 0 and not DataColumn(top[:, 1]).is_numeric
        pairs = None if has_words else self._as_lfw_pairs()
        return pairs or self._as_table(table, top)

    def _as_binary_file(self) -> FilePreview | None:
        """Return the preview of a file of vectors or an OpenBR matrix, if the file is one."""
        if not self.file.is_file():
            return None
        # This is a format such as "npy" or "HDF5", or None if the file holds no arrays.
        array_format = array_kind(self.inputs.path(self.file.name, _PLAN_KEY))
        is_array_of_vectors = array_format is not None
        if array_format == "npy":
            # An array with a single column holds scores or labels, and is read as a table.
            is_array_of_vectors = map_npy(self.file, str(self.file)).shape[1:] not in ((), (1,))
        with self.file.open("rb") as content:
            start = content.read(10_000)
        is_markdown_table = start.startswith(b"|")  # Its lines end in a bar, as those of a Kaldi script may.
        if is_array_of_vectors or (not is_markdown_table and kaldi_kind(self.file) is not None):
            return FilePreview((self.path,), form="vectors")
        if OPENBR_HEADER.match(start):
            # OpenBR's first letter is D for distances, or S for similarities.
            direction = "distance" if start.startswith(b"D") else "similarity"
            return preview_openbr(self.inputs, self.file.name, self.path, {"direction": direction})
        return None

    def _as_lfw_pairs(self) -> FilePreview | None:
        """Return the preview of a list like LFW's pairs.txt, with both mated and non-mated pairs, or else None."""
        with suppress(InputError):
            table = self.inputs.table(self.spec, _PLAN_KEY, layout="lfw")
            if table.columns != LAYOUTS["lfw"].columns:
                return None
            # Each of LFW's pairs starts with a name and then the number of one of that person's images.
            top = table.head(table.columns)
            if not DataColumn(top.text("cell 2")).is_numeric:
                return None
            image_numbers = top.text("cell 2").filter(top.text("cell 3").is_not_null())
            if not image_numbers.str.contains(r"^\d+(\.0)?$").all():  # A header, or scores.
                return None
            pairs = self._read(layout="lfw")
            mated = pairs.rows["probe_subject"] == pairs.rows["reference_subject"]
            if mated.any() and not mated.all() and not pairs.columns["reference_subject"].is_numeric:
                return pairs
        return None

    def _as_headerless_list(self) -> FilePreview | None:
        """Return the preview of a file without a header, or None if the file does not read as one.

        Each number of columns is tried, from the most down to two, until the first row looks like the rows below it.
        """
        for width in range(WIDEST_LIST, 0, -1):
            with suppress(InputError):
                preview = self._read(headerless_width=width)
                if width > 1:
                    first_row = [cell or "" for cell in preview.rows.row(0)]
                    if is_row_of_data(first_row, preview.rows[1:1000]):
                        return preview
        return None

    def _as_table(self, table: InputTable, top: pl.DataFrame) -> FilePreview:
        """Return the preview of a file that could be opened as a `table` with a header. `top` is its first rows."""
        header = set(map(fold_name, table.columns))
        for name, layout in LAYOUTS.items():
            # `needs` has the column names by which a layout's header is recognised.
            if layout.needs and header >= set(map(fold_name, layout.needs)):
                return self._read(layout=name)
        if is_score_matrix(table, top):
            return self._read(layout="matrix")
        if holds_vectors(table, top):
            return FilePreview((self.path,), form="vectors")
        if table.columns == (LONE_COLUMN,):
            # One column without a header is named "score" when it is opened. If it holds labels, it is read again
            # under a made-up name, so that it is not taken for a system's scores or decisions.
            preview = self._read()
            named_as_decisions = re.search("(?i)decision|pred|accept", self.file.name)
            if not preview.columns[LONE_COLUMN].holds_yes_no or named_as_decisions:
                return preview
            return self._read(headerless_width=1)
        first_row = [name.strip() for name in table.columns]
        if is_row_of_data(first_row, top):
            return self._read(headerless_width=len(first_row))
        return self._read()

    def _read(self, layout: str | None = None, headerless_width: int = 0) -> FilePreview:
        """Read the file and return its preview.

        It is read in `layout` if that is given, as `headerless_width` columns without a header if that is above 0, and
        otherwise under its own header.
        """
        header = tuple(f"column {number}" for number in range(1, headerless_width + 1))
        spec = self.spec.model_copy(update={"columns": header or None})
        table = self.inputs.table(spec, _PLAN_KEY, expect=_HEADER_WORDS, layout=layout)
        source = LfwPairs(table) if layout == "lfw" else table
        all_columns, length = _some_rows(source, self.most_rows)
        rows = without_details_of_replies(all_columns)
        preview = FilePreview(
            (self.path,), rows, length, layout=layout, made_up_header=header, source=source, sheet=self.sheet
        )
        preview.details = all_columns.drop(rows.columns)
        if pair_column := None if layout else column_of_pairs(rows):
            preview.split_pairs(pair_column)
        if layout:  # Replace the tool's names for the columns with evenmatch's.
            spellings = {name: source.find(name) for name in LAYOUTS[layout].header}
            preview.rename({spelling: name for name, spelling in spellings.items() if spelling})
        # Of LFW's pairs, only the columns that are worked out from the raw cells are wanted.
        preview.rows = preview.rows.drop(LAYOUTS["lfw"].columns or (), strict=False)
        return preview


def preview_openbr(inputs: Inputs, input_path: str, plan_path: str, keys: Keys) -> FilePreview:
    """Return the preview of an OpenBR matrix, read with these further keys of a plan.

    `input_path` leads to the file from the folder of `inputs`, and `plan_path` leads to it from the plan's folder.
    """
    table = inputs.table(Comparisons.model_validate({"path": input_path, "layout": "matrix", **keys}), _PLAN_KEY)
    rows, length = _some_rows(table, _MOST_ROWS)
    return FilePreview((plan_path,), rows, length, form="openbr", layout="matrix", extra_keys=keys)


def _some_rows(table: AnyTable, most_rows: int) -> tuple[pl.DataFrame, int]:
    """Return some rows of a table as text, and about how many rows the whole table has.

    A long table gives its first `most_rows` rows and, since a file may be sorted, some later ones: the end of the first
    batch of its last part, and the end of the last batch read. `most_rows` is cut for a table of over 30 columns.
    """
    most_rows = min(most_rows, max(1000, 30 * most_rows // len(table.columns)))
    tail = most_rows // 4
    frames = []
    rows_read = 0
    for batch in table.batches(table.columns):
        frames.append(as_text(batch, slice(most_rows - rows_read)))
        rows_read += len(batch)
        if rows_read > most_rows:
            if len(table.parts) > 1:
                for late_batch in islice(table.read(table.parts[-1], table.columns), 1):
                    frames.append(as_text(late_batch, slice(-tail, None)))
            rows_not_taken = rows_read - most_rows
            frames.append(as_text(batch, slice(-min(rows_not_taken, tail), None)))
            rows = pl.concat(frames)
            # `table.rows` is an estimate. The count must exceed the rows kept, to show that the preview is partial.
            return rows, max(rows_read, table.rows, len(rows) + 1)
    if not rows_read:
        raise InputError(f"{table.name}: there are no rows in it. Export it again, or leave it out.")
    return pl.concat(frames), rows_read


def as_text(batch: Batch, rows: slice = slice(None)) -> pl.DataFrame:
    """Return these rows of a batch as text, without any columns of lists or bytes."""
    chosen = batch.take(pl.int_range(len(batch), eager=True)[rows].to_numpy())
    names = [name for name, dtype in chosen.frame.schema.items() if not dtype.is_nested() and dtype != pl.Binary]
    return pl.DataFrame({name: chosen.text(name) for name in names})
