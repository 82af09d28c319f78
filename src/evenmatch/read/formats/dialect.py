"""How a text file separates its cells, from its first lines."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evenmatch.errors import InputError
from evenmatch.read.formats.container import Options
from evenmatch.read.formats.header import LONE_COLUMN, Header, check_header, filled, find_header, named
from evenmatch.read.formats.layouts import LAYOUTS
from evenmatch.read.limits import MAX_PREAMBLE_LINES

WHITESPACE = " "
_SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)
_LONE_NUMBER = re.compile(r'"?[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan?|inf)"?', re.IGNORECASE)
_SAMPLE_LINES = 100
_MOST_LINES_IN_A_ROW = 20


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: Header
    rows: Sequence[Sequence[str]]
    """The first rows of data."""


def find_dialect(lines: list[str], options: Options, name: str) -> Dialect:
    separators: Sequence[str] = _SEPARATORS
    if declared := re.fullmatch(r'"?sep=([\t ,;:|^~])"?[,;\t]*', lines[0], re.IGNORECASE):
        separators, lines = [declared[1]], ["", *lines[1:]]
    preamble = next((at for at, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), 0)
    lines = lines[: min(preamble, MAX_PREAMBLE_LINES) + _SAMPLE_LINES]
    if options.names is None and options.layout is None and (vector := _score_vector(lines, options, name)):
        return vector
    found = []
    for separator in separators:
        rows = _rows(lines, separator)
        header = find_header(rows, options)
        if header is not None and header.cells is not None:
            header = _with_row_names(header, lines, rows, options)
        found.append((_rank(header, rows, separator), separator, header, rows))
    _, separator, header, rows = max(found, key=lambda option: option[0])
    header = check_header(header, rows, name, options.key)
    return Dialect(separator, header, rows[header.skip :])


def _score_vector(lines: list[str], options: Options, name: str) -> Dialect | None:
    """Of a file with one number to a line and no header. Words among the numbers may stand for failures."""
    body = [(at, line.strip()) for at, line in enumerate(lines) if line.strip()[:1] not in ("", "#")]
    cells = [cell for _, cell in body]
    if not cells or not _LONE_NUMBER.fullmatch(cells[0]) or any(re.search(r"[\s,;|]", cell) for cell in cells):
        return None
    if cells[0] == "0" and len(cells) > 1 and all("." in cell for cell in cells[1:]):
        raise InputError(
            f"{name}, line {body[0][0] + 1}: this 0 may be a score, or the header that pandas writes.",
            f"If it is a header, change it to {LONE_COLUMN}. If it is a score, set {options.key}.columns = "
            f'["{LONE_COLUMN}"].',
            key=f"{options.key}.columns",
        )
    return Dialect(",", Header((LONE_COLUMN,), body[0][0], agreement=1.0), [[cell] for cell in cells])


def _rank(header: Header | None, rows: list[list[str]], separator: str) -> tuple[float, ...]:
    """Best where the header has most of the expected names, and the rows below are as wide as it is."""
    if header is None:
        return ()
    if header.cells is None:
        return header.agreement, header.agreement == 0 and max(map(filled, rows)), separator == ","
    regular, several = header.agreement >= 0.5, len(header.names) > 1
    lone_comma = separator == "," and not several
    fit = round(header.agreement, 1)
    return header.matches * regular, several and regular, header.matches, fit, -header.skip, several, lone_comma


def _with_row_names(header: Header, lines: list[str], rows: list[list[str]], options: Options) -> Header:
    """R writes no name above its first column, and a matrix may lack its corner."""
    cells, below = header.cells or (), [row for row in rows[header.skip :] if filled(row)]
    quoted = all(line.startswith('"') for line in lines[header.skip - 1 :] if line.strip())
    if not (options.layout is LAYOUTS["matrix"] or (quoted and all(row[0].isdigit() for row in below))):
        return header
    if below and all(len(row) == len(cells) + 1 for row in below) and any(row[-1].strip() for row in below):
        return replace(header, names=named(("", *cells)), agreement=1.0)
    return header


def prepared(line: str, separator: str) -> str:
    """A line without the spaces that the csv module would keep or refuse."""
    line = line.rstrip("\r")
    if separator == WHITESPACE:
        return line.replace("\t", " ").strip(" ")
    return re.sub(rf'" +(?={re.escape(separator)}|$)', '"', line) if '" ' in line else line


def _rows(lines: list[str], separator: str) -> list[list[str]]:
    """A row to each line. One with line breaks in its cells stands at its last line, after empty ones."""
    lines = [prepared(line, separator) + "\n" for line in lines]
    rows: list[list[str]] = []
    while (at := len(rows)) < len(lines):
        some = lines[at : at + _MOST_LINES_IN_A_ROW]
        reader = csv.reader(some, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
            rows += [*[[]] * (reader.line_num - 1), cells]
        except csv.Error:
            rows.append([lines[at].strip()])
    return rows
