"""Writing cells and plain tables to an Excel file, so that no text is ever run as a formula or silently cut short."""

import io
from collections.abc import Sequence
from functools import cache
from typing import Any

from evenmatch.errors import printable
from evenmatch.report.renderers.csv_tables import as_text

CellStyle = dict[str, Any]
"""The properties of a cell's format, as XlsxWriter names them."""

MOST_CELL_CHARACTERS = 32_767
"""Excel's limit on the length of a cell's text, in UTF-16 units."""
_CUT_REMARK = " [cut at Excel's limit; results.json has the whole text]"
# Widths of columns, in characters.
_WIDEST_COLUMN = 70
_FLOAT_WIDTH = 12
_FILTER_BUTTON_WIDTH = 4


class Spreadsheet:
    """An Excel file that is being written to memory. Its sheets and formats are XlsxWriter's."""

    def __init__(self, target: io.BytesIO) -> None:
        import xlsxwriter  # Imported here because only this format needs it.

        self.file = xlsxwriter.Workbook(target, {"in_memory": True})
        self.title_format = self.file.add_format({"bold": True, "font_size": 14})
        self.header_format = self.file.add_format({"bold": True, "bg_color": "#E4E8EC", "bottom": 1})
        # The number format "@" keeps `=1+1` and `007` as text even after someone edits the cell.
        self._text_format = self.file.add_format({"num_format": "@", "valign": "top"})
        self._long_text_format = self.file.add_format({"text_wrap": True, "valign": "top"})
        self._integer_format = self.file.add_format({"num_format": "#,##0", "valign": "top"})
        self._general_format = self.file.add_format({"valign": "top"})
        self._formats_by_style: dict[str, Any] = {}
        self._cell_text = cache(_cell_text)  # A few names and notes fill most cells.

    def format_for(self, style: CellStyle) -> Any:
        """Return the format that has these properties. It is made on first use."""
        key = repr(style)
        if key not in self._formats_by_style:
            self._formats_by_style[key] = self.file.add_format(style)
        return self._formats_by_style[key]

    def write(self, sheet: Any, row: int, column: int, value: object, cell_format: Any = None) -> None:
        """Write a value to a cell, by default in the format that suits its type. None leaves the cell as it is."""
        if isinstance(value, bool):
            sheet.write_boolean(row, column, value, self._general_format)
        elif isinstance(value, int):
            sheet.write_number(row, column, value, cell_format or self._integer_format)
        elif isinstance(value, float):
            sheet.write_number(row, column, value, cell_format or self._general_format)
        elif value is not None:
            self._write_text(sheet, row, column, as_text(value), cell_format)

    def _write_text(self, sheet: Any, row: int, column: int, text: str, cell_format: Any) -> None:
        """Write a text to a cell as text, whatever it looks like."""
        text = self._cell_text(text)
        if cell_format is None:
            cell_format = self._long_text_format if len(text) > _WIDEST_COLUMN else self._text_format
        if text.startswith("<r>"):
            # XlsxWriter would take this for ready-made XML. Written in fragments, it is escaped.
            sheet.write_rich_string(row, column, text[0], text[1], text[2:], cell_format)
        else:
            sheet.write_string(row, column, text, cell_format)

    def add_table_sheet(
        self, name: str, header: Sequence[str], rows: Sequence[Sequence[object]], frozen_columns: int
    ) -> None:
        """Add a sheet that holds one table with a filter. The header and the first few columns stay in view."""
        sheet = self.file.add_worksheet(name)
        for column, title in enumerate(header):
            self.write(sheet, 0, column, title, self.header_format)
            widest_value = max(map(_display_width, {row[column] for row in rows}))
            width = max(len(title) + _FILTER_BUTTON_WIDTH, widest_value)
            sheet.set_column(column, column, min(_WIDEST_COLUMN, width))
        for row_number, row in enumerate(rows, start=1):
            for column, value in enumerate(row):
                self.write(sheet, row_number, column, value)
        sheet.freeze_panes(1, frozen_columns)
        sheet.autofilter(0, 0, len(rows), len(header) - 1)
        print_one_page_wide(sheet)
        sheet.repeat_rows(0)


def print_one_page_wide(sheet: Any) -> None:
    """Set a sheet to print in landscape, one page wide and as many pages long as it needs."""
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)


def _cell_text(text: str) -> str:
    """Return a text without control characters and within Excel's limit for a cell. A cut one ends in a remark."""
    text = printable(text, keep="\n")
    if len(text) <= MOST_CELL_CHARACTERS // 2:  # A character takes at most two UTF-16 units.
        return text
    bytes_per_unit = 2
    encoded = text.encode("utf-16-le")
    if len(encoded) <= bytes_per_unit * MOST_CELL_CHARACTERS:
        return text
    kept = encoded[: bytes_per_unit * (MOST_CELL_CHARACTERS - len(_CUT_REMARK))]
    return kept.decode("utf-16-le", "ignore") + _CUT_REMARK


def _display_width(value: object) -> int:
    """Return the width of a column that would show a value, with a margin."""
    if value is None:
        return 0
    if isinstance(value, float):
        return _FLOAT_WIDTH
    text = f"{value:,}" if isinstance(value, int) else as_text(value)
    return len(text) + 2
