"""What the workbook library does not tell of a sheet: its merged cells, and its formulas that have no value."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

Cell = tuple[int, int]
"""A row and a column, from 0."""
_MERGED = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})""")
_FORMULA = re.compile(
    rb"""<(?:\w+:)?c ([^<>]*)>\s*<(?:\w+:)?f\b[^<>]*?(?:/>|>[^<>]*</[^<>]*>)\s*(?:<(?:\w+:)?v>([^<>]*))?"""
)
_REFERENCE = re.compile(rb"""\br=["']([A-Z]{1,3})(\d{1,7})""")


@dataclass(frozen=True)
class SheetExtras:
    merged: list[tuple[Cell, int]]
    """The first cell of each merged range, and how many rows it spans."""
    uncalculated: list[Cell]


def column_number(letters: bytes) -> int:
    """A is 1."""
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))


def sheet_extras(path: Path, sheet: str) -> SheetExtras | None:
    """None for the binary kinds of workbook."""
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        if "content.xml" in archive.namelist():
            return _of_open_document(archive.read("content.xml"), sheet)
        if "xl/workbook.xml" not in archive.namelist():
            return None
        book = archive.read("xl/workbook.xml")
        entry = next(
            entry for entry in ElementTree.fromstring(book).iterfind(".//{*}sheet") if entry.get("name") == sheet
        )
        link = next(value for name, value in entry.items() if name.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
        xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    merged = [
        ((int(top) - 1, column_number(letters) - 1), int(bottom) - int(top) + 1)
        for letters, top, bottom in _MERGED.findall(xml)
    ]
    formulas = _FORMULA.findall(xml)
    # XlsxWriter stores 0 for every formula, and asks for them all to be calculated when the file is opened.
    placeholders = b'fullCalcOnLoad="1"' in book and all(value in (b"", b"0") for _, value in formulas)
    cells = (_REFERENCE.search(head) for head, value in formulas if placeholders or not (value or b'"str"' in head))
    return SheetExtras(merged, [(int(cell[2]) - 1, column_number(cell[1]) - 1) for cell in cells if cell])


def _of_open_document(xml: bytes, sheet: str) -> SheetExtras:
    merged = []
    table = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
    sheets = ElementTree.fromstring(xml).iter(f"{table}table") if b"number-rows-spanned" in xml else ()
    row = 0
    for cells in (
        cells for each in sheets if each.get(f"{table}name") == sheet for cells in each.iter(f"{table}table-row")
    ):
        column = 0
        for cell in cells:
            merged.append(((row, column), int(cell.get(f"{table}number-rows-spanned", 1))))
            column += int(cell.get(f"{table}number-columns-repeated", 1))
        row += int(cells.get(f"{table}number-rows-repeated", 1))
    return SheetExtras([(cell, rows) for cell, rows in merged if rows > 1], [])
