"""Finding the header among a table's first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from evenmatch.errors import InputError
from evenmatch.read.formats.container import Options, fold
from evenmatch.read.formats.layouts import Layout
from evenmatch.read.limits import MAX_COLUMNS, MAX_PREAMBLE_LINES

Cells = Sequence[str]
_NUMBER = re.compile(r"\s*[-+−]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?\s*")
UNNAMED = "(column {})"
LONE_COLUMN = "score"
"""The column of a file that is nothing but numbers, one to a line."""


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    skip: int
    """How many rows come before the data."""
    matches: int = 0
    """How many of its names were expected."""
    agreement: float = 0
    """The share of the following rows that are as wide. A shorter row counts half."""
    cells: tuple[str, ...] | None = None
    """The row as it is written. None if the file has no header."""


def is_number(cell: str) -> bool:
    return len(cell) < 400 and _NUMBER.fullmatch(cell) is not None


def is_comment(cells: Cells) -> bool:
    """#12 is an id. Backticks are the fence of a table that was pasted from Markdown."""
    start = cells[0].lstrip() if cells else ""
    return (start.startswith("#") and not start[1:2].isdigit()) or (start.startswith("```") and len(cells) == 1)


def filled(cells: Cells) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _width(cells: Cells) -> int:
    return max((position + 1 for position, cell in enumerate(cells) if cell.strip()), default=0)


def find_header(rows: Sequence[Cells], options: Options) -> Header | None:
    """The row with most of the expected names, or else the first that is about as full as the rows below it."""
    body = [at for at, cells in enumerate(rows) if filled(cells) and not is_comment(cells)]
    if options.names is not None:
        return _declared(rows, body, options.names, options.layout or Layout(""))
    candidates = [
        (len(options.expect.intersection(map(fold, cells))), -at, cells)
        for at, row in enumerate(rows[: MAX_PREAMBLE_LINES + 1])
        for cells in ([row, _uncommented(row)] if is_comment(row) else [row])
        if not is_comment(row) or _heads(cells, rows, body, at)
    ]
    matches, at, cells = max(candidates, key=lambda found: found[:2], default=(0, 0, ()))
    at = -at
    usual = Counter(filled(rows[at]) for at in body).most_common(1)[0][0] if body else 0
    if not matches or (filled(cells) == 1 and usual > 1 and _width(cells) == 1):
        if not body:
            return None
        at = next(at for at in body if filled(rows[at]) > usual / 2 or _spans_row(rows[at], usual))
        cells = rows[at]
        matches = len(options.expect.intersection(map(fold, cells)))
    below = [rows[later] for later in body if later > at]
    widths = {len(row) for row in below}
    if len(widths) == 1 and _width(cells) <= min(widths):
        cells = cells[: min(widths)]  # The header alone may end in a separator.
    fits = [1 if len(row) == len(cells) else 0.5 * (1 < len(row) < len(cells) and matches > 0) for row in below]
    agreement = sum(fits) / len(below) if below else 1.0
    return Header(named(cells), at + 1, matches, agreement, tuple(cells))


def _spans_row(cells: Cells, usual: int) -> bool:
    """True for the header of a matrix with one column, whose corner is blank."""
    return usual == 2 and _width(cells) == 2


def _heads(cells: Cells, rows: Sequence[Cells], body: Sequence[int], at: int) -> bool:
    """Whether a comment can be the header, as NumPy writes it."""
    return not body or (at < body[0] and len(cells) == len(rows[body[0]]))


def _uncommented(cells: Cells) -> Cells:
    first = cells[0].lstrip().lstrip("#")
    return [first, *cells[1:]] if first.strip() else cells[1:]


def named(cells: Cells) -> tuple[str, ...]:
    """Distinct names. A repeated one gets trailing spaces, so that asking for it is found ambiguous."""
    seen: Counter[str] = Counter()
    names = []
    for position, cell in enumerate(cells, 1):
        name = cell.replace("\ufeff", "").strip() or UNNAMED.format(position)
        names.append(name + " " * seen[name])
        seen[name] += 1
    return tuple(names)


def _declared(rows: Sequence[Cells], body: Sequence[int], names: Cells, layout: Layout) -> Header | None:
    if not body:
        return None
    if layout.ragged:
        return Header(named(names), body[0], 0, sum(1 < _width(rows[at]) <= len(names) for at in body) / len(body))
    width = Counter(_width(rows[at]) for at in body).most_common(1)[0][0]
    if len(names) - layout.optional <= width < len(names):
        names = names[:width]
    agreement = sum(_width(rows[at]) <= len(names) <= len(rows[at]) for at in body) / len(body)
    repeats_names = [fold(cell) for cell in rows[body[0]]] == [fold(name) for name in names]
    # A row that was commented out is left for the ledger to count.
    start = next(at for at, cells in enumerate(rows) if at == body[0] or len(names) == filled(cells) > 1)
    return Header(named(names), body[0] + 1 if repeats_names else start, 0, agreement)


def check_header(header: Header | None, rows: Sequence[Cells], name: str, key: str) -> Header:
    """Refuses a header that is absent or too wide, or that has data above it."""
    if header is None:
        raise InputError(
            f"{name}: there are no rows in it, or none near its start.", f"Check {key}.path.", key=f"{key}.path"
        )
    if len(header.names) > MAX_COLUMNS:
        raise InputError(
            f"{name}: {len(header.names):,} columns pass the limit of {MAX_COLUMNS:,}. Give one row to a trial."
        )
    first = next((row for row in rows[header.skip :] if filled(row)), None)
    if header.cells is None or first is None:
        return header
    shape = [is_number(cell) for cell in first]
    alike = [
        at
        for at, row in enumerate(rows[: header.skip - 1])
        if not is_comment(row) and filled(row) >= max(filled(first), 2) and list(map(is_number, row)) == shape
    ]
    if alike and (any(shape) or len(alike) > 3):
        raise InputError(
            f"{name}, line {alike[0] + 1}: this looks like data, but the header is below it, on line "
            f"{header.skip}. Move the header to the top, or start the line with #."
        )
    return header
