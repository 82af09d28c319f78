"""The workbook's first sheet: the report's first page, then each group's rates, for a reader and not for a program.

The sheet has the nine columns that a table of rates needs. Text and other tables are laid out by merging those columns.

- The first page comes as an *outline*: nested dictionaries (`Node`), one for each block, which has its kind as "type".
- A *tile* is a headline number, a *card* is a box of text on one gap between groups, and a *band* is a row across a
  table that titles the rows under it.
- The *matrix* is the table of each vendor's or system's verdict on each criterion.
- A *tone*, such as "good" or "bad", sets the colours of a verdict.
- A `sheet` is an XlsxWriter worksheet, and `view` is a result with look-ups into its tables.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.reasons import REASONS
from evenmatch.report.renderers.cover import cover_of
from evenmatch.report.renderers.outline import Node, cell_text, outline, walk
from evenmatch.report.renderers.spreadsheet import CellStyle, Spreadsheet, print_one_page_wide
from evenmatch.report.style import TONES
from evenmatch.report.summary import first_page
from evenmatch.report.view import View
from evenmatch.report.wording import EVERYONE
from evenmatch.result.rates import RateRow

_MOST_RATES = 5000
_COLUMN_WIDTHS = (32, 13, 13, 13, 13, 13, 13, 13, 34)
"""The width of each of the sheet's columns, in characters of the default font."""
_ALL_COLUMNS = len(_COLUMN_WIDTHS)
_MOST_DECIMALS = 8

# Sizes, in points.
_DEFAULT_FONT_SIZE = 11
_DEFAULT_ROW_HEIGHT = 15.0
_TALLEST_ROW = 409  # This is Excel's limit.
_LINE_SPACING = 1.36

_NAVY = "#123A5C"
_GREY = "#56626E"
_TONE_STYLES = {
    tone: {"font_color": f"#{text}", "bg_color": f"#{background}"} for tone, (text, background) in TONES.items()
}
_STYLES: dict[str, CellStyle] = {
    "title": {"bold": True, "font_size": 16, "font_color": _NAVY},
    "lead": {"font_size": 13},
    "heading": {"bold": True, "font_size": 12, "font_color": _NAVY},
    "aside": {"font_color": _GREY, "font_size": 10},
    "header": {"bold": True, "font_color": _NAVY, "bottom": 1, "valign": "bottom"},
    "band": {"bold": True, "bg_color": "#F4F6F8"},
    "flag": _TONE_STYLES["unsure"] | {"bold": True},
    "row": {"bottom": 1, "bottom_color": "#DFE4E9"},
}
_INDENTED: CellStyle = {"align": "left", "indent": 1}
_RIGHT_ALIGNED: CellStyle = {"align": "right"}
_CENTRED: CellStyle = {"align": "center"}


class _SheetCell(NamedTuple):
    """A value with its style, and the number of the sheet's columns that it spans."""

    value: object
    style: CellStyle
    span: int = 1


def write_buyers_sheet(spreadsheet: Spreadsheet, sheet: Any, view: View) -> None:
    """Fill an empty sheet with the first page and the rates. Beyond `_MOST_RATES`, it points to the sheet of rates."""
    sheet.hide_gridlines(2)  # On the screen and on paper.
    print_one_page_wide(sheet)
    for column, width in enumerate(_COLUMN_WIDTHS):
        sheet.set_column(column, column, width)

    writer = _BuyersSheetWriter(spreadsheet, sheet)
    page = outline(first_page(view))
    writer.write_text(page["title"], "title")
    writer.write_text(f"{page['kind']} · {page['subtitle']}", "aside")
    if cover := cover_of(view.results):
        writer.write_facts(cover["facts"])
    for node, _ in walk(page):
        writer.write_block(node)

    rates_written = 0
    for system_metric in view.system_metrics:
        rates = [row for row in view.rates.get(system_metric, []) if row.trials != 0 and not _is_pool(row)]
        rates_written += len(rates)
        if rates_written > _MOST_RATES:
            writer.write_text("The other rates are in the sheet “rates”.", "heading")
            break
        if rates:
            title = metric_entry(system_metric.metric).title + view.caption_suffix(system_metric.system)
            writer.write_rates(title, rates, view.confidence_label)


def _is_pool(rate: RateRow) -> bool:
    """Return whether a rate is that of all of a variable's groups together, which mostly repeats everyone's."""
    return bool(rate.variable) and not rate.group


class _BuyersSheetWriter:
    """Writes blocks to a sheet, each below the last."""

    def __init__(self, spreadsheet: Spreadsheet, sheet: Any) -> None:
        self._spreadsheet = spreadsheet
        self._sheet = sheet
        self._row = 0

    def write_block(self, node: Node) -> None:
        """Write a block of the first page's outline."""
        match node["type"]:
            case "text":
                self.write_text(node["text"], node["style"])
            case "prose":
                self._write_statement(node)
            case "bullets":
                for entry in node["entries"]:
                    self.write_text(f"• {cell_text(entry)}")
            case "notice":
                text = f"{node['label']}. {node['text']}"
                self._write_row([_SheetCell(text, _TONE_STYLES[node["tone"]], _ALL_COLUMNS)])
            case "verdicts":
                self._write_verdicts(node["entries"])
            case "tiles":
                for tile in node["entries"]:
                    self._write_tile(tile)
            case "facts":
                self.write_facts(node["entries"])
            case "card":
                self._write_card(node)
            case "table":
                self._write_table(node)

    def write_text(self, text: str, style: str = "plain") -> None:
        """Write a text across the whole sheet, unless it is empty. A heading has a blank row above it."""
        if style == "heading":
            self._row += 1
        if text:
            self._write_row([_SheetCell(text, _STYLES.get(style, {}), _ALL_COLUMNS)])

    def write_facts(self, facts: Sequence[tuple[str, str | Node]]) -> None:
        """Write a row for each label and its value."""
        for label, value in facts:
            label_cell = _SheetCell(label, {"font_color": _GREY})
            self._write_row([label_cell, _SheetCell(cell_text(value), {}, _ALL_COLUMNS - 1)])

    def write_rates(self, title: str, rates: Sequence[RateRow], confidence_label: str) -> None:
        """Write a table of one metric's rates, as numbers, with a band for each variable.

        `confidence_label` is the confidence level as text, such as "95%".
        """
        self.write_text(title, "heading")
        header = _STYLES["header"]
        number_titles = [
            "Rate",
            f"{confidence_label} interval from",
            "to",
            "Errors per 10,000",
            "People",
            "Trials",
            "Errors",
        ]
        number_headers = [_SheetCell(number_title, header | _RIGHT_ALIGNED) for number_title in number_titles]
        self._write_row([_SheetCell("Group", header), *number_headers, _SheetCell("Note", header | _INDENTED)])
        variable = None
        for rate in rates:
            if rate.variable != variable:
                variable = rate.variable
                self.write_text(variable or "", "band")
            self._write_row(_rate_cells(rate))

    def _write_verdicts(self, boxes: Sequence[Node]) -> None:
        """Write each vendor's verdict, with a blank row before each and after the last."""
        for box in boxes:
            self._row += 1
            self._write_verdict(box)
        self._row += 1

    def _write_verdict(self, box: Node) -> None:
        """Write a vendor's name and coloured verdict, and under them any amendments and the reasons."""
        verdict_style = _TONE_STYLES[box["verdict"]["tone"]] | _CENTRED | {"bold": True, "font_size": 12}
        name = _SheetCell(box["name"], _STYLES["heading"])
        verdict = _SheetCell(cell_text(box["verdict"]), verdict_style, span=2)
        detail = _SheetCell(box["detail"], _STYLES["aside"] | _INDENTED, _ALL_COLUMNS - name.span - verdict.span)
        self._write_row([name, verdict, detail])
        for flag in box["flags"]:
            self._write_row([_SheetCell(None, {}), _SheetCell(cell_text(flag), _STYLES["flag"], _ALL_COLUMNS - 1)])
        for reason in box["reasons"]:
            self._write_row([_SheetCell(None, {}), _SheetCell(cell_text(reason), {}, _ALL_COLUMNS - 1)])

    def _write_tile(self, tile: Node) -> None:
        """Write a headline figure as a row of its label, its coloured value and its detail."""
        label = _SheetCell(tile["label"], {})
        value = _SheetCell(tile["value"], _TONE_STYLES[tile["tone"]] | {"bold": True}, span=2)
        detail = _SheetCell(tile["detail"], _INDENTED, _ALL_COLUMNS - label.span - value.span)
        self._write_row([label, value, detail])

    def _write_card(self, card: Node) -> None:
        """Write the words and marks of a finding's card, without its bars."""
        self._write_row([_SheetCell(card["title"], {"bold": True}, _ALL_COLUMNS)])
        self.write_text(card["text"])
        self.write_text(card["aside"], "aside")
        self.write_text(" · ".join(mark["text"] for mark in card["marks"]), "aside")

    def _write_statement(self, statement: Node) -> None:
        """Write a statement from the plan, with a row for each paragraph or list item and without its emphasis.

        A *passage* is a paragraph or a list. Each of its entries is a list of *runs*: pieces of text with one emphasis.
        """
        for passage in statement["passages"]:
            for number, runs in enumerate(passage["entries"], passage["start"]):
                markers = {"paragraph": "", "bullets": "• ", "numbers": f"{number}. "}
                self.write_text(markers[passage["kind"]] + "".join(run["text"] for run in runs))

    def _write_table(self, table: Node) -> None:
        """Write a table of the first page, with its caption and notes.

        A table with more columns than the sheet is written in parts, each of which repeats the first column.
        """
        self.write_text(table["caption"], "heading")
        others = range(1, len(table["columns"]))
        for start in range(0, max(1, len(others)), _ALL_COLUMNS - 1):
            self._write_columns(table, [0, *others[start : start + _ALL_COLUMNS - 1]])
        for note in table["notes"]:
            self.write_text(cell_text(note), "aside")

    def _write_columns(self, table: Node, positions: Sequence[int]) -> None:
        """Write the header and the rows of the columns at these positions of a table."""
        columns = [table["columns"][position] for position in positions]
        is_matrix = table["is_matrix"]
        self._write_row(_table_cells([column["title"] for column in columns], columns, _STYLES["header"], is_matrix))
        for row in table["rows"]:
            if "band" in row:
                self.write_text(row["band"], "band")
                continue
            # A label that the report leaves blank under its like is written out, since rows get copied from a sheet.
            cells = [row["cells"][position] or row["dittos"][position] for position in positions]
            style = _STYLES["row"] | {"bold": row["is_summary"]}
            self._write_row(_table_cells(cells, columns, style, is_matrix))

    def _write_row(self, cells: Sequence[_SheetCell]) -> None:
        """Write the next row and make it tall enough, since a spreadsheet does not fit merged cells to their text."""
        column = 0
        height = _DEFAULT_ROW_HEIGHT
        for value, style, span in cells:
            cell_format = self._spreadsheet.format_for({"text_wrap": True, "valign": "top"} | style)
            if span > 1:
                last_column = column + span - 1
                self._sheet.merge_range(self._row, column, self._row, last_column, data="", cell_format=cell_format)
            self._sheet.write_blank(self._row, column, None, cell_format)  # An empty cell keeps its rule and colour.
            self._spreadsheet.write(self._sheet, self._row, column, value, cell_format)
            if isinstance(value, str):
                width = sum(_COLUMN_WIDTHS[column : column + span])
                height = max(height, _text_height(value, width, style.get("font_size", _DEFAULT_FONT_SIZE)))
            column += span
        self._sheet.set_row(self._row, min(height + 1, _TALLEST_ROW))
        self._row += 1


def _text_height(text: str, width: int, font_size: float) -> float:
    """Estimate the height in points of a text that is wrapped in a cell of this width."""
    characters_in_line = width * _DEFAULT_FONT_SIZE / font_size
    lines = sum(max(1, math.ceil(len(line) / characters_in_line)) for line in text.split("\n"))
    return _LINE_SPACING * font_size * lines


def _table_cells(
    cells: Sequence[str | Node], columns: Sequence[Node], row_style: CellStyle, is_matrix: bool
) -> list[_SheetCell]:
    """Return a row of a table as cells of the sheet, aligned by their column and coloured by any verdict."""
    sheet_cells = []
    spans = _matrix_spans(len(columns)) if is_matrix else _column_spans(columns)
    for position, (cell, column, span) in enumerate(zip(cells, columns, spans, strict=True)):
        style = dict(row_style)
        text = cell_text(cell)
        if is_matrix and isinstance(cell, dict) and cell.get("below"):
            text = f"{cell['text']}\n{cell['below']}"
        if position > 0 and is_matrix:
            style |= _CENTRED
        elif position > 0:
            style |= _RIGHT_ALIGNED if column["kind"] == "number" else _INDENTED
        if isinstance(cell, dict) and "tone" in cell:
            style |= _TONE_STYLES[cell["tone"]]
        sheet_cells.append(_SheetCell(text, style, span))
    return sheet_cells


def _matrix_spans(column_count: int) -> list[int]:
    """Return how many of the sheet's columns each column of the matrix spans. All but the first are equally wide.

    The sheet's last column is wider than those before it, so the matrix leaves it out unless it is needed.
    """
    others = column_count - 1
    room = _ALL_COLUMNS - 1 if column_count < _ALL_COLUMNS else _ALL_COLUMNS
    span = 2 if 2 * others < room else 1
    return [room - span * others, *[span] * others]


def _column_spans(columns: Sequence[Node]) -> list[int]:
    """Return how many of the sheet's nine columns each of a table's columns spans.

    Each gets one. The spare ones go in turn to the columns of prose, or if there are none to those of names, or else to
    the first column.
    """
    prose = [position for position, column in enumerate(columns) if column["kind"] == "prose"]
    names = [position for position, column in enumerate(columns) if column["kind"] == "name"]
    widened = prose or names or [0]
    spans = [1] * len(columns)
    for spare in range(_ALL_COLUMNS - len(columns)):
        spans[widened[spare % len(widened)]] += 1
    return spans


def _rate_cells(rate: RateRow) -> list[_SheetCell]:
    """Return a group's name, its rate and limits, its errors per 10,000, its counts, and why it is not compared."""
    style = _STYLES["row"]
    cells = [_SheetCell(rate.group or EVERYONE, style)]
    for fraction in (rate.estimate, rate.lower, rate.upper):
        cells.append(_SheetCell(fraction, style | {"num_format": _three_digit_format(fraction, scale=100) + "%"}))
    per_10000 = None if rate.estimate is None else rate.estimate * 10_000
    cells.append(_SheetCell(per_10000, style | {"num_format": _three_digit_format(per_10000)}))
    for total in (rate.subjects, rate.trials, rate.errors):
        cells.append(_SheetCell(total, style | {"num_format": "#,##0"}))
    note = None
    if rate.withheld:  # The group enters no comparison, for instance because it has too few people.
        note = f"Not compared: {REASONS[rate.reason]}" if rate.reason else "Not compared"
    cells.append(_SheetCell(note, style | _STYLES["aside"] | _INDENTED))
    return cells


def _three_digit_format(value: float | None, scale: float = 1) -> str:
    """Return the Excel number format that shows `value * scale` to three significant digits."""
    if value is None or value <= 0:
        return "#,##0"
    decimals = 2 - math.floor(math.log10(value * scale))
    if decimals <= 0:
        return "#,##0"
    return "#,##0." + "0" * min(decimals, _MOST_DECIMALS)
