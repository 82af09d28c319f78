"""Laying texts out in columns for a terminal.

Widths are in the terminal's cells, of which a Chinese character takes two. Only rich's measures of text are used, since
importing its tables would take longer than all the rest of a summary.
"""

import re
from collections.abc import Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells

SPACE_BETWEEN_COLUMNS = 2


def in_columns(titles: Sequence[str], rows: Sequence[Sequence[str]], most: Sequence[int], width: int) -> list[str]:
    """Return the lines of a table that is at most `width` wide, and whose columns are no wider than `most` says.

    A text that is too long for its column is wrapped, and none is cut. A row may lack its last cells.
    """
    widths = []
    for texts, limit in zip(zip_longest(titles, *rows, fillvalue=""), most, strict=True):
        widths.append(min(limit, max(cell_len(line) for text in texts for line in text.split("\n"))))
    while sum(widths) + SPACE_BETWEEN_COLUMNS * (len(widths) - 1) > width:
        widths[_column_to_narrow(widths)] -= 1

    # The titles stand on their last line, and the cells of the other rows hang from their first.
    wrapped_titles = list(map(_wrapped, titles, widths))
    height = max(map(len, wrapped_titles))
    lines = _side_by_side([[""] * (height - len(title)) + title for title in wrapped_titles], widths)
    for row in rows:
        lines += _side_by_side(list(map(_wrapped, row, widths)), widths)
    return lines


def _column_to_narrow(widths: Sequence[int]) -> int:
    """Return the position of the column that takes most room, counting the space after it."""
    rooms = [*(width + SPACE_BETWEEN_COLUMNS for width in widths[:-1]), widths[-1]]
    return rooms.index(max(rooms))


def _wrapped(text: str, width: int) -> list[str]:
    """Return a text in lines that fit a width. They break between words, and within a word that fits on no line."""
    lines = []
    for given_line in text.split("\n"):
        line = ""
        for word in re.findall(r"\s*\S+\s*", given_line):
            if cell_len(line + word.rstrip()) <= width:
                line += word
                continue
            if line:
                lines.append(line)
            line = word
            if cell_len(word.rstrip()) > width:
                *full_lines, line = chop_cells(word, width)
                lines += full_lines
        lines.append(line)
    return lines


def _side_by_side(cells: Sequence[Sequence[str]], widths: Sequence[int]) -> list[str]:
    """Return the lines of one row, given the lines of each of its cells."""
    lines = []
    for texts in zip_longest(*cells, fillvalue=""):
        line = ""
        for text, width in zip(map(str.rstrip, texts), widths, strict=False):
            line += text + " " * (width + SPACE_BETWEEN_COLUMNS - cell_len(text))
        lines.append(line.rstrip())
    return lines
