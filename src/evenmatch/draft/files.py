"""A first look at each file: its form, whether it has a header, and some of its rows."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Literal

import polars as pl

from evenmatch.draft.columns import LABELS, MARKS, Column, share_in
from evenmatch.draft.keys import Keys
from evenmatch.draft.names import is_demographic, squashed, suggests, usual_column
from evenmatch.errors import InputError
from evenmatch.outputs import FORMATS
from evenmatch.plan.files import Comparisons, TableFile
from evenmatch.read.embeddings.containers import vector_columns
from evenmatch.read.formats.arrays import array_kind
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.columnar import map_npy
from evenmatch.read.formats.container import fold
from evenmatch.read.formats.header import LONE_COLUMN, UNNAMED, is_number
from evenmatch.read.formats.kaldi import kaldi_kind
from evenmatch.read.formats.layouts import LAYOUTS
from evenmatch.read.formats.matrix import OPENBR_HEADER
from evenmatch.read.formats.table import Table
from evenmatch.read.formats.workbook import sheet_names
from evenmatch.read.inputs import Inputs
from evenmatch.read.trials.protocols import LfwPairs
from evenmatch.read.trials.views import AnyTable

MOST_ROWS = 300_000
_USUAL = ("subject", "sample", "score", "probe", "reference", "probe_subject", "reference_subject", "stage", "search")
_NOT_DATA = {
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
_FEATURE = r"(|[fvxedz]|dim\w*?|emb\w*?|feat\w*?|vec\w*?|col\w*?)[\W_]*\d+\W?"
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_WIDEST_LIST = 12
_UNNAMED = "column {}"


@dataclass(eq=False)
class Seen:
    """A file, or several that make one table."""

    paths: tuple[str, ...]
    """As the plan names them."""
    rows: pl.DataFrame = field(default_factory=pl.DataFrame)
    """As text: the first rows and, of a long file, some later ones."""
    length: int = 0
    """Its number of rows, which is an estimate unless `rows` has them all."""
    form: Literal["table", "vectors", "openbr"] = "table"
    layout: str | None = None
    unnamed: tuple[str, ...] = ()
    """What `rows` calls the columns of a file without a header."""
    table: "AnyTable | None" = None
    extra: Keys = field(default_factory=dict)
    """More keys that it takes to read it."""
    key: "Seen | None" = None
    """The key or pair list whose columns `rows` has too."""
    name: str = ""
    sheet: str | None = None
    settled: dict[str, str] = field(default_factory=dict)
    """By plan key, the columns that were found by their values."""

    def __post_init__(self) -> None:
        self.name = self.name or self.sheet or PurePosixPath(self.paths[0]).name.partition(".")[0] or "system"

    def __str__(self) -> str:
        return self.paths[0] + f" (sheet {self.sheet})" * bool(self.sheet) + " and its like" * (len(self.paths) > 1)

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {cells.name: Column(cells) for cells in self.rows}

    def column(self, key: str) -> str | None:
        return self.settled.get(key) or usual_column(key, self.rows.columns)

    def keys(self, *keys: str) -> Keys:
        """The keys that read it, and each of these whose column does not have the key's own name."""
        found = {key: name for key in keys if (name := self.column(key)) and squashed(name) != key}
        path = self.paths[0] if len(self.paths) == 1 else list(self.paths)
        form: Keys = {"columns": list(self.unnamed)} if self.unnamed else {"layout": self.layout} if self.layout else {}
        form |= {"sheet": self.sheet} if self.sheet else {}
        return {"path": path, **form, **self.extra, **found}

    @property
    def is_dated(self) -> bool:
        """Whether it has dates other than those of birth."""
        return any(own.dates is not None and not is_demographic(name) for name, own in self.columns.items())

    @property
    def undated(self) -> "Seen":
        return replace(self, rows=self.rows.select(name for name, own in self.columns.items() if own.dates is None))

    def likeness(self, path: str) -> int:
        """How many words its path shares with another."""
        return len(set(re.findall(r"[^\W_]+", self.paths[0])) & set(re.findall(r"[^\W_]+", path)))

    def holds(self, other: "Seen") -> bool:
        return other.paths[0] in self.paths and other.sheet == self.sheet

    def rename(self, names: dict[str, str]) -> None:
        self.rows = self.rows.rename(names, strict=False)
        self.unnamed = tuple(names.get(name, name) for name in self.unnamed)
        vars(self).pop("columns", None)

    def read_all(self) -> None:
        """For a table that the evaluation holds whole too."""
        if self.table and len(self.rows) < self.length:
            self.rows = as_text(self.table.whole(self.table.columns))
            self.length = len(self.rows)
            vars(self).pop("columns", None)


def is_unnamed(column: str) -> bool:
    return re.fullmatch(r"(key )?column \d+", column) is not None


def look_at(files: Sequence[Path], folder: Path) -> tuple[list[Seen], list[str]]:
    """The data files, and the names of the others."""
    seen, others = [], []
    files = [file for path in files for file in _files_in(path)]
    most = min(MOST_ROWS, max(20_000, 4 * MOST_ROWS // max(len(files), 1)))
    for file in {path.resolve(): path.absolute() for path in files}.values():
        if not file.exists():
            raise InputError(f"{file}: no such file. Give the data files that the plan is to use.")
        try:
            path = Path(os.path.relpath(file.parent.resolve(), folder.resolve()), file.name).as_posix()
        except ValueError:  # On another drive.
            path = file.as_posix()
        if file.suffix.casefold() in _NOT_DATA or re.match(r"(?i)readme|licen[cs]e", file.name):
            others += [path] * (file.suffix != ".toml")
        elif file.suffix != ".mask" and not file.name.startswith((".", "~$", "_SUCCESS")):
            seen += _sheets(file, path, most) or [_look(file, path, most)]
    return seen, others


def _sheets(file: Path, path: str, most: int) -> list[Seen]:
    """The tables of a workbook that has several sheets."""
    sheets, found = sheet_names(file) if file.suffix.casefold() in _WORKBOOKS else [], []
    for sheet in sheets if len(sheets) > 1 else ():
        with suppress(InputError):  # A sheet of notes or charts.
            found.append(_look(file, path, most, sheet))
    return [seen for seen in found if seen.form == "table"]


def _files_in(path: Path) -> list[Path]:
    """A folder stands for its files, apart from hidden ones and earlier reports. One of Parquet parts is a table."""
    if not path.is_dir():
        return [path]
    if (path / FORMATS["json"].path).exists():
        return []
    files = [own for own in sorted(path.rglob("[!._]*")) if own.is_file()]
    if files and all(file.suffix == ".parquet" for file in files):
        return [path]
    inside = (own for own in sorted(path.glob("[!.]*")) if own.is_file() or not own.is_symlink())
    return [file for own in inside for file in _files_in(own)]


def _look(file: Path, path: str, most: int, sheet: str | None = None) -> Seen:
    inputs, spec = Inputs(file.parent), TableFile(path=file.name, sheet=sheet)

    def opened(layout: str | None = None, width: int = 0) -> Seen:
        names = tuple(_UNNAMED.format(at + 1) for at in range(width))
        table = inputs.table(spec.model_copy(update={"columns": names or None}), "path", _USUAL, layout)
        view = LfwPairs(table) if layout == "lfw" else table
        seen = Seen((path,), *sample(view, most), layout=layout, unnamed=names, table=view, sheet=sheet)
        seen.rename({own: name for name in LAYOUTS[layout].header if (own := view.find(name))} if layout else {})
        seen.rows = seen.rows.drop(LAYOUTS["lfw"].columns or (), strict=False)
        return seen

    if file.is_file() and (other := _not_a_table(inputs, file, path)):
        return other
    with suppress(InputError):
        if _may_be_lfw(inputs.table(spec, "path", layout="lfw")) and _is_lfw(pairs := opened("lfw")):
            return pairs
    try:
        table = inputs.table(spec, "path", _USUAL)
        top = as_text(table.head(table.columns[:200]))
    except InputError:
        # The search for a header can fail on a file that has none.
        for width in range(_WIDEST_LIST, 0, -1):
            with suppress(InputError):
                rows = (seen := opened(width=width)).rows
                if width > 1 and _is_data([cell or "" for cell in rows.row(0)], rows[1:1000]):
                    return seen
        raise
    header = set(map(fold, table.columns))
    for name, layout in LAYOUTS.items():
        if layout.needs and header >= set(map(fold, layout.needs)):
            return opened(name)
    if _is_matrix(table, top):
        return opened("matrix")
    if _holds_vectors(table, top):
        return Seen((path,), form="vectors")
    if table.columns == (LONE_COLUMN,):
        is_decision = re.search("(?i)decision|pred|accept", file.name)
        return lone if (lone := opened()).columns[LONE_COLUMN].labels is None or is_decision else opened(width=1)
    own = [name.strip() for name in table.columns]
    return opened(width=len(own) if _is_data(own, top) else 0)


def _not_a_table(inputs: Inputs, file: Path, path: str) -> Seen | None:
    kind = array_kind(inputs.path(file.name, "path"))
    is_matrix = kind and (kind != "npy" or map_npy(file, str(file)).shape[1:] not in ((), (1,)))
    with file.open("rb") as content:
        start = content.read(10_000)
    if is_matrix or (not start.startswith(b"|") and kaldi_kind(file)):
        return Seen((path,), form="vectors")
    if OPENBR_HEADER.match(start):
        return openbr(inputs, file.name, path, {"direction": "distance" if start[:1] == b"D" else "similarity"})
    return None


def openbr(inputs: Inputs, name: str, path: str, keys: Keys) -> Seen:
    table = inputs.table(Comparisons.model_validate({"path": name, "layout": "matrix", **keys}), "path")
    return Seen((path,), *sample(table, MOST_ROWS), form="openbr", layout="matrix", extra=keys)


def sample(table: AnyTable, most: int) -> tuple[pl.DataFrame, int]:
    """Some rows, and about how many there are. The last part is looked at too, since a file may be sorted."""
    most = min(most, max(1000, 30 * most // len(table.columns)))
    frames, rows = [], 0
    for batch in table.batches(table.columns):
        frames.append(as_text(batch, slice(most - rows)))
        if (rows := rows + len(batch)) > most:
            for last in islice(table.read(table.parts[-1], table.columns), int(len(table.parts) > 1)):
                frames.append(as_text(last, slice(-(most // 4), None)))
            found = pl.concat([*frames, as_text(batch, slice(max(most - rows, -(most // 4)), None))])
            return found, max(rows, table.rows, len(found) + 1)
    if not rows:
        raise InputError(f"{table.name}: there are no rows in it. Export it again, or leave it out.")
    return pl.concat(frames), rows


def as_text(batch: Batch, rows: slice = slice(None)) -> pl.DataFrame:
    some = batch.take(pl.int_range(len(batch), eager=True)[rows].to_numpy())
    flat = [name for name, kind in some.frame.schema.items() if not kind.is_nested() and kind != pl.Binary]
    return pl.DataFrame({name: some.text(name) for name in flat})


def _may_be_lfw(table: Table) -> bool:
    return table.columns == LAYOUTS["lfw"].columns and Column(table.head(table.columns).text("cell 2")).is_numeric


def _is_lfw(pairs: Seen) -> bool:
    same = pairs.rows["probe_subject"] == pairs.rows["reference_subject"]
    return bool(same.any()) and not same.all() and not pairs.columns["reference_subject"].is_numeric


def _shapes(cells: pl.Series) -> pl.Series:
    return cells.str.replace_all(r"[^\W\d_]+", "a").str.replace_all(r"\d+", "9")


def _is_data(first: Sequence[str], below: pl.DataFrame) -> bool:
    """Whether a table's first row is like those below it."""
    alike = []
    for cell, cells in zip(first, below, strict=False):
        if cell.casefold() in MARKS or cell.casefold().endswith("inf") or cell.startswith(UNNAMED[:7]):
            continue
        if (column := Column(cells)).is_numeric and not is_number(cell) and cell not in column.words:
            return False
        shape = _shapes(pl.Series([cell]))[0]
        alike.append(
            any(cell in other for other in below)
            or (is_number(cell) and column.is_numeric)
            or (column.labels is not None and cell.casefold() in LABELS and not usual_column("mated", [cell]))
            or (bool(re.search(r"\d\d|\d.*[./]|/", cell)) and shape in _shapes(cells))
        )
    return any(alike) and not usual_column("subject", first)


def _is_matrix(table: AnyTable, top: pl.DataFrame) -> bool:
    corner, *names = table.columns
    if len(names) < 2 or top.width < 3 or not top[:, 0].is_unique().all() or Column(top[:, 0]).is_fractional:
        return False
    if not all(Column(cells).is_numeric or not cells.count() for cells in top[:, 1:20]):
        return False
    shared = share_in(top[:, 0], pl.Series(names))
    if all(re.fullmatch(_FEATURE, name.casefold()) for name in names):
        return shared > 0.9 and abs(table.rows - len(names)) <= len(names) / 4 + 2
    if shared > 0.5 and not is_number(corner):
        return True
    ids = all(re.search(r"\d", name) and not suggests(name, "score", "system", "person", "sample") for name in names)
    return ids and not all(map(is_number, names)) and (corner == UNNAMED.format(1) or len(names) > _WIDEST_LIST)


def _holds_vectors(table: Table, top: pl.DataFrame) -> bool:
    if len(table.columns) > 8 and all(is_number(name) for name in table.columns[1:]):
        return True
    for found in vector_columns(table, None):
        numbered = len(found) > 7 and not suggests(found[0], "score", "system")
        if numbered or (len(found) == 1 and (found[0] not in top or not Column(top[found[0]]).is_numeric)):
            return True
    return False
