"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from evenmatch._arrays import Ints
from evenmatch.errors import InputError, TableNote, suggestion
from evenmatch.read.formats.columnar import InMemory
from evenmatch.read.formats.container import Options, damaged, fold
from evenmatch.read.formats.header import Header, check_header, filled, find_header
from evenmatch.read.formats.sheet_xml import SheetExtras, column_number, sheet_extras
from evenmatch.read.formats.streams import ARCHIVE_ERRORS
from evenmatch.read.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES

_SAMPLE_ROWS = 100
_EXCEL_DIGITS = 1e15
"""From here on, Excel rounds a whole number."""


def is_workbook(path: Path) -> bool:
    """Whether a zip archive is one."""
    with damaged(str(path), "a workbook or zip archive", *ARCHIVE_ERRORS), zipfile.ZipFile(path) as archive:
        return not {"[Content_Types].xml", "content.xml"}.isdisjoint(archive.namelist())


def _check_size(path: Path) -> None:
    sizes = [path.stat().st_size]
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            sizes = [member.file_size for member in archive.infolist()]
            if sum(sizes) <= MAX_WORKBOOK_BYTES:
                for member in archive.namelist():
                    _check_cells(archive.read(member), path)
    if sum(sizes) > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{path}: unpacked, this workbook passes the limit of {MAX_WORKBOOK_BYTES:,} bytes. Save the table "
            "as CSV or Parquet."
        )


def _check_cells(xml: bytes, path: Path) -> None:
    letters = set(re.findall(rb"""c [^<>]{0,200}?r=["']([A-Za-z]+)\d""", xml))
    digits = set(re.findall(rb"""c [^<>]{0,200}?r=["'][A-Za-z]+(\d{4,})""", xml))
    widest = max(letters, key=lambda name: (len(name), name), default=b"A").upper()[:8]
    if column_number(widest) * max((int(row[:12]) for row in digits), default=1000) > MAX_SHEET_CELLS:
        raise InputError(
            f"{path}: a sheet spans more than the limit of {MAX_SHEET_CELLS:,} cells. Delete the stray cells far "
            "from the table, or save it as CSV."
        )


def _load(book: Any, sheet: str, dtype: str, rows: int | None = None) -> pl.DataFrame:
    loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes=dtype)
    return pl.DataFrame(loaded) if loaded.width else pl.DataFrame()


def _first_rows(book: Any, sheet: str) -> list[list[str]]:
    return [[cell or "" for cell in row] for row in _load(book, sheet, "string", _SAMPLE_ROWS).iter_rows()]


def _choose_sheet(book: Any, path: Path, options: Options) -> str:
    if options.sheet is not None:
        for sheet in book.sheet_names:
            if fold(sheet) == fold(options.sheet):
                return str(sheet)
        raise InputError(
            f"{path}: no sheet {options.sheet!r} ({options.key}.sheet).",
            suggestion(options.sheet, book.sheet_names),
            key=f"{options.key}.sheet",
        )
    ranks = {}
    for sheet in book.sheet_names:
        rows = _first_rows(book, sheet)
        if header := find_header(rows, options):
            # A cover or a page of notes has one column, or nothing under its first row.
            has_rows = any(map(filled, rows[header.skip :]))
            ranks[sheet] = header.matches, header.agreement > 0, has_rows and filled(header.cells or ()) != 1
    best = [str(sheet) for sheet, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1:
        raise InputError(
            f"{path}: the table may be on any of the sheets {', '.join(map(repr, best))}.",
            f"Name one in {options.key}.sheet.",
            key=f"{options.key}.sheet",
        )
    if not best:
        raise InputError(f"{path}: there are no rows in it.", f"Check {options.key}.path.", key=f"{options.key}.path")
    return best[0]


def _cells(book: Any, sheet: str) -> list[pl.Series]:
    """Exact text. The library rounds a number when it gives it as text, and drops text when it gives numbers."""
    columns: list[pl.Series] = []
    booleans = None
    for text, numbers in zip(_load(book, sheet, "string"), _load(book, sheet, "float"), strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != numbers) & numbers.is_not_nan()
        text = numbers.cast(pl.String).zip_with(rounded.fill_null(False), text)
        if (long := numbers.is_finite() & (numbers.abs() >= _EXCEL_DIGITS)).any():
            # Only cells that are stored as numbers load as booleans. These are shown as having lost digits.
            booleans = _load(book, sheet, "boolean") if booleans is None else booleans
            rows = (long & booleans.to_series(len(columns)).is_not_null()).arg_true()
            text = text.scatter(rows, [f"{number:.16e}" for number in numbers.gather(rows)]) if len(rows) else text
        columns.append(text)
    return columns


def _filled_down(grid: list[pl.Series], extras: SheetExtras, left: int, skip: int) -> list[pl.Series]:
    """A merged cell's value on each of its rows. `left` is the sheet's column at which the grid starts."""
    sources: dict[int, Ints] = {}
    for (row, column), rows in extras.merged:
        if row >= skip and 0 <= column - left < len(grid):
            if column - left not in sources:
                sources[column - left] = np.arange(len(grid[0]))
            sources[column - left][row : row + rows] = row
    return [cells.gather(sources[at]) if at in sources else cells for at, cells in enumerate(grid)]


def _table(name: str, grid: list[pl.Series], header: Header, options: Options) -> InMemory:
    if options.layout and options.layout.ragged:
        grid += [grid[0].clear(len(grid[0]))] * (len(header.names) - len(grid))
    key = options.key
    if any(column[header.skip :].count() for column in grid[len(header.names) :]) or len(grid) < len(header.names):
        raise InputError(f"{name}: {len(grid)} columns, where {key} has {len(header.names)}. Check its layout.")
    frame = pl.DataFrame(dict(zip(header.names, grid, strict=False)))[header.skip :]
    stripped = [column.str.strip_chars().fill_null("") for column in frame]
    skipped = pl.all_horizontal(column == "" for column in stripped)
    leading = next((column for column in stripped if (column != "").any()), stripped[0])
    comment = pl.lit(leading.str.contains(r"^#[#\s]"))
    commented_out = pl.select((comment & (pl.sum_horizontal(column != "" for column in stripped) > 1)).sum()).item()
    skipped |= comment
    if header.cells:
        skipped |= pl.all_horizontal(a == b.strip() for a, b in zip(stripped, header.cells, strict=True))
    kept = pl.select(~skipped).to_series().arg_true()
    return InMemory(name, frame[kept], kept + header.skip + 1, commented_out)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import fastexcel

    with damaged(
        str(path), "a workbook", fastexcel.FastExcelError, SyntaxError, KeyError, StopIteration, *ARCHIVE_ERRORS
    ):
        _check_size(path)
        yield fastexcel.read_excel(path.read_bytes())


def sheet_names(path: Path) -> list[str]:
    with _opened(path) as book:
        return list(book.sheet_names)


def from_workbook(path: Path, options: Options) -> InMemory:
    with _opened(path) as book:
        sheet = _choose_sheet(book, path, options)
        name = f"{path}, sheet {sheet!r}"
        rows = _first_rows(book, sheet)
        header = check_header(find_header(rows, options), rows, name, options.key)
        grid = _cells(book, sheet)
        extras = sheet_extras(path, sheet)
        left = book.load_sheet(sheet, header_row=None, n_rows=1, dtypes="string").available_columns()[0].absolute_index
    if extras is None:
        table = _table(name, grid, header, options)
        if any(column[header.skip :].has_nulls() for column in grid):
            table.notes.add(
                TableNote(
                    "The workbook",
                    options.key,
                    "has blank cells.",
                    "In this kind of file a merged cell fills only its first row, "
                    "so if any are merged, save it as .xlsx.",
                )
            )
        return table
    table = _table(name, _filled_down(grid, extras, left, header.skip), header, options)
    for row, column in reversed(extras.uncalculated):
        if row >= header.skip and 0 <= column - left < len(header.names):
            table.faults[header.names[column - left]] = (
                f"{name}, row {row + 1}: column {header.names[column - left]!r} holds a formula that was never "
                "calculated. Open the workbook in a spreadsheet program, recalculate it and save it."
            )
    return table
