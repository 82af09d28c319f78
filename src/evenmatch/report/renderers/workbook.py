"""A result as an Excel workbook: a summary, a list of sheets, a sheet to a table, and a key to the columns."""

import io
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from evenmatch._descriptions import descriptions
from evenmatch.errors import printable
from evenmatch.report.renderers.buyers_sheet import write_summary
from evenmatch.report.renderers.csv_tables import as_text
from evenmatch.result.frames import columns, meaning
from evenmatch.result.public.edition import public_notices
from evenmatch.result.results import Results, row_types

SHEET_ROWS = 1_048_575
"""Excel's limit, less the header."""
CELL_CHARACTERS = 32_767
_CUT = " [cut at Excel's limit; results.json has the whole text]"
_WIDEST = 70


class Book:
    def __init__(self, target: io.BytesIO) -> None:
        import xlsxwriter

        self.file = xlsxwriter.Workbook(target, {"in_memory": True})
        style = self.file.add_format
        self.title = style({"bold": True, "font_size": 14})
        self.header = style({"bold": True, "bg_color": "#E4E8EC", "bottom": 1})
        # The text format keeps `=1+1` and `007` as text even after someone edits the cell.
        self.text = style({"num_format": "@", "valign": "top"})
        self.prose = style({"text_wrap": True, "valign": "top"})
        self.count = style({"num_format": "#,##0", "valign": "top"})
        self.number = style({"valign": "top"})
        self._styles: dict[str, Any] = {}

    def style(self, look: dict[str, Any]) -> Any:
        if (key := repr(look)) not in self._styles:
            self._styles[key] = self.file.add_format(look)
        return self._styles[key]

    def write(self, sheet: Any, row: int, column: int, value: object, style: Any = None) -> None:
        if isinstance(value, bool):
            sheet.write_boolean(row, column, value, self.number)
        elif isinstance(value, int | float):
            sheet.write_number(row, column, value, style or (self.count if isinstance(value, int) else self.number))
        elif value is not None:
            text = _fitted(printable(as_text(value), keep="\n"))
            style = style or (self.prose if len(text) > _WIDEST else self.text)
            if text.startswith("<r>"):
                # XlsxWriter would take this for ready-made XML. In fragments it is escaped.
                sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
            else:
                sheet.write_string(row, column, text, style)

    def table(self, name: str, header: Sequence[str], rows: Sequence[Sequence[object]], frozen: int) -> None:
        sheet = self.file.add_worksheet(name)
        for column, title in enumerate(header):
            self.write(sheet, 0, column, title, self.header)
            widths = (_width(row[column]) for row in rows)
            # The filter's button takes some of the header's room.
            sheet.set_column(column, column, min(_WIDEST, max(len(title) + 4, *widths)))
        for number, row in enumerate(rows, 1):
            for column, value in enumerate(row):
                self.write(sheet, number, column, value)
        sheet.freeze_panes(1, frozen)
        sheet.autofilter(0, 0, len(rows), len(header) - 1)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        sheet.repeat_rows(0)


def workbook(results: Results, sheet_rows: int = SHEET_ROWS) -> bytes:
    """The content of results.xlsx. A table longer than a sheet goes on in further sheets."""
    target = io.BytesIO()
    book = Book(target)
    write_summary(book, book.file.add_worksheet("Summary"), results)
    about = book.file.add_worksheet("About")
    contents, key = [], []
    for name, kind in row_types().items():
        names, rows = columns(kind), getattr(results, name)
        for part, start in enumerate(range(0, len(rows), sheet_rows), 1):
            cells = [[getattr(row, column) for column in names] for row in rows[start : start + sheet_rows]]
            title = name if part == 1 else f"{name} ({part})"
            book.table(title, names, cells, min(len(kind.key), 3))
            described = descriptions(Results)[name]
            if len(rows) > sheet_rows:
                described += f" Rows {start + 1:,} to {start + len(cells):,} of {len(rows):,}."
            contents.append((title, described, len(cells)))
        if rows:
            key += [(name, column, meaning(kind, column)) for column in names]
    if key := [entry for entry in key if entry[2]]:
        book.table("Columns", ("sheet", "column", "meaning"), key, 0)
        contents.append(("Columns", "What the columns mean.", len(key)))
    _introduce(book, about, results, contents)
    with suppress(ValueError):
        book.file.set_properties({"created": datetime.fromisoformat(results.provenance.created)})
    book.file.close()
    return target.getvalue()


def _introduce(book: Book, sheet: Any, results: Results, contents: Sequence[tuple[str, str, int]]) -> None:
    made = results.provenance
    notices = [*public_notices(results), *(note.text for note in results.notes if note.level == "notice")]
    facts = [
        *(("Notice", text) for text in dict.fromkeys(notices)),
        ("Units", "Rates are fractions: 0.01 is 1%. Durations are in seconds."),
        ("Intervals", f"`lower` and `upper` are {made.confidence * 100:g}% confidence limits."),
        ("Empty cells", "Undefined, withheld, infinite or not applicable. See the row's note."),
        ("Made by", f"evenmatch {made.version}, {made.created}, seed {made.seed}"),
        ("Command", made.command),
        ("Plan SHA-256", made.plan_sha256),
        *(("Input", f"{file.path} (SHA-256 {file.sha256})" if file.sha256 else file.path) for file in made.inputs),
    ]
    sheet.hide_gridlines(2)
    sheet.set_column(0, 0, 24)
    sheet.set_column(1, 1, 100)
    sheet.set_column(2, 2, 12)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    book.write(sheet, 0, 0, (results.plan and results.plan.title) or "Demographic differentials", book.title)
    for column, title in enumerate(("Sheet", "What it holds", "Rows")):
        book.write(sheet, 2, column, title, book.header)
    for row, (title, described, length) in enumerate(contents, 3):
        sheet.write_url(row, 0, f"internal:'{title}'!A1", string=title)
        book.write(sheet, row, 1, described)
        book.write(sheet, row, 2, length)
    for row, fact in enumerate((fact for fact in facts if fact[1]), len(contents) + 4):
        for column, text in enumerate(fact):
            book.write(sheet, row, column, text)


def _fitted(text: str) -> str:
    # Excel counts in UTF-16 units.
    if len(text) <= CELL_CHARACTERS // 2 or len(units := text.encode("utf-16-le")) <= 2 * CELL_CHARACTERS:
        return text
    return units[: 2 * (CELL_CHARACTERS - len(_CUT))].decode("utf-16-le", "ignore") + _CUT


def _width(value: object) -> int:
    if isinstance(value, float):
        return 12
    return 0 if value is None else len(f"{value:,}" if isinstance(value, int) else as_text(value)) + 2
