"""What PDF and Word share: tables that are measured for a page, and an annex for what a screen folds away.

Widths are estimated in units of the width of one digit of table text.

The document comes as an *outline*: its blocks as nested dictionaries (`Node`). A *fold* is a block that holds detail
which a screen collapses. A table's cell is a text, or a dictionary: a coloured verdict (a *mark*) has a "tone", a
statement from the plan has "passages", a cell of two lines has "below", and one that cites evidence has a "link".
"""

from collections.abc import Sequence
from itertools import groupby, takewhile
from typing import NamedTuple

from evenmatch.report.renderers.outline import ANNEX, Node, cells_by_column, walk

_DEEPEST_LISTED_LEVEL = 2
_MOST_SEPARATE_NOTES = 3
_LONGEST_SHORT_NOTE = 160
"""In characters: a little over a line."""
_LONGEST_HELD_OPENING = 1200
"""In characters: about ten lines."""
_WIDEST_UNBROKEN = 21
"""A mark, or a word in a column's title, is broken over lines if it is wider than this."""
_PAGE_WIDTH = 112
_CELL_PADDING = 1.8
_PADDING_FACTOR_AFTER_NUMBERS = 1.8
"""Text stands further from a column of numbers on its left, since those are aligned right."""
_MARK_PADDING = 1.6
"""The extra width of a mark's coloured background."""
_SAFETY_FACTOR = 1.04
"""Numbers cannot wrap, so they get a little more than their estimated width."""
_BOLD_FACTOR = 1.12
_SECOND_LINE_FACTOR = 0.9
"""A cell's second line is in smaller type."""
_NARROW_CHARACTERS = " .,()[]iltfr"
_WIDE_CHARACTERS = "%mMW"

_WRAP_NO_NARROWER_THAN = {"name": 16, "prose": 20}
"""By the kind of column, the narrowest that its text may be wrapped to."""
_WRAP_BEYOND = {"number": 34, "name": 34, "prose": 90}
"""By the kind of column, the widest that it asks to be for its cells."""


class _ColumnWidths(NamedTuple):
    """The width that a column cannot do without, and the width at which it looks best."""

    least: float
    wanted: float


def for_paper(outline: Node) -> Node:
    """Return a copy of an outline with its tables measured, its folds moved to the annex, and the "listed" sections.

    Each table gets the "widths" of its columns, and its "crowding": its whole width over the page's. The listed
    sections are those that the contents name.
    """
    document = outline | {"summary": _copied(outline["summary"]), "sections": _copied(outline["sections"])}
    for node, _ in walk(document):
        if node["type"] == "table":
            node["widths"] = _column_widths(node)
            node["crowding"] = sum(node["widths"]) / _PAGE_WIDTH
            node["notes"] = _run_together(node["notes"])
    _move_folds_to_annex(document)
    for node, _ in walk(document):
        _hold_opening(node.get("blocks", []))
    document["listed"] = []
    for node, _ in walk(document):
        if node["type"] == "section" and node["level"] <= _DEEPEST_LISTED_LEVEL:
            document["listed"].append({name: node[name] for name in ("id", "number", "level", "title")})
    return document


def _hold_opening(blocks: list[Node]) -> None:
    """Mark as "held" the few paragraphs with which a section opens, if they introduce a table, figure or card.

    They then stay on its page, and so does the heading above them.
    """
    opening = list(takewhile(lambda node: node["type"] in ("text", "notice"), blocks))
    if len(opening) == len(blocks) or blocks[len(opening)]["type"] not in ("table", "figure", "card"):
        return
    if sum(len(node["text"]) for node in opening) <= _LONGEST_HELD_OPENING:
        for node in opening:
            node["held"] = True


def _move_folds_to_annex(document: Node) -> None:
    """Move the folds of a document to its annex, which is added before the closing section if there is none yet.

    The folds of one section become a "part" of the annex, which names it. Each run of folds leaves
    one node of "pointers" behind. A fold that is in the annex already stays where it is.
    """
    sections = document["sections"]
    ids = [section["id"] for section in sections]
    if ANNEX["id"] in ids:
        position = ids.index(ANNEX["id"])
    else:
        position = sum(1 for section in sections if section["number"])  # Only the closing section has no number.
        sections.insert(position, ANNEX | {"blocks": []})
    annex = sections[position]

    first_page = {"id": "", "blocks": document["summary"]}
    parts_before = [part for section in (first_page, *sections[:position]) for part in _take_folds(section)]
    parts_after = [part for section in sections[position + 1 :] for part in _take_folds(section)]
    document["summary"] = first_page["blocks"]
    annex["blocks"] = [*parts_before, *annex["blocks"], *parts_after]
    if not annex["blocks"]:
        del sections[position]


def _take_folds(section: Node) -> list[Node]:
    """Put pointers in place of the folds of a section and its subsections, and return their parts of the annex."""
    parts: list[Node] = []
    blocks: list[Node] = []
    own_part = None  # The part that takes this section's folds, until a subsection's part follows it.
    for node in section["blocks"]:
        if node["type"] == "section":
            parts += _take_folds(node)
        if node["type"] != "fold":
            blocks.append(node)
            continue
        if not blocks or blocks[-1]["type"] != "pointers":
            blocks.append({"type": "pointers", "entries": []})
        blocks[-1]["entries"].append({"id": node["id"], "title": node["title"]})
        if not parts or parts[-1] is not own_part:
            own_part = _annex_part(section)
            parts.append(own_part)
        parts[-1]["blocks"].append(node)
    section["blocks"] = blocks
    return parts


def _annex_part(section: Node) -> Node:
    """Return an empty part of the annex for the folds of a section, or of the first page, which has no id."""
    title = f"For section {section['number']}: {section['title']}" if section["id"] else "For the summary"
    return {"type": "part", "title": title, "section_id": section["id"], "blocks": []}


def _run_together(notes: list[str]) -> list[str]:
    """Return the paragraphs of a table's notes. Where the notes are many, each run of short ones shares a paragraph."""
    if len(notes) <= _MOST_SEPARATE_NOTES:
        return notes
    paragraphs = []
    for is_short, run in groupby(notes, lambda note: len(note) <= _LONGEST_SHORT_NOTE):
        if is_short:
            paragraphs.append(" ".join(run))
        else:
            paragraphs.extend(run)
    return paragraphs


def _copied(nodes: list[Node]) -> list[Node]:
    """Copy some blocks and the blocks within them, so that their fields can be changed. Table rows are not copied."""
    copies = []
    for node in nodes:
        copy = dict(node)
        if "blocks" in node:
            copy["blocks"] = _copied(node["blocks"])
        copies.append(copy)
    return copies


def _column_widths(table: Node) -> list[float]:
    """Return each column's width.

    Each column gets the least width that it needs. What is left of the page is then shared out so that every column
    gets the same fraction of the further width that it wants.
    """
    widths = []
    previous_kind = ""
    for column, cells in zip(table["columns"], cells_by_column(table), strict=True):
        padding = _CELL_PADDING
        if previous_kind == "number" and column["kind"] != "number":
            padding *= _PADDING_FACTOR_AFTER_NUMBERS
        widths.append(_measure_column(column, cells, padding))
        previous_kind = column["kind"]

    least_total = sum(width.least for width in widths)
    spare = max(0, _PAGE_WIDTH - least_total)
    asked_for = sum(width.wanted for width in widths) - least_total
    share = min(1, spare / asked_for) if asked_for else 0
    return [least + share * (wanted - least) for least, wanted in widths]


def _measure_column(column: Node, cells: Sequence[str | Node], padding: float) -> _ColumnWidths:
    """Measure one column. Text wraps on a narrow page, but numbers do not, nor do marks and title words if short."""
    kind = column["kind"]
    longest_cell = max(_cell_width(cell) for cell in cells)
    longest_title_word = max((_text_width(word) for word in column["title"].split()), default=0) * _BOLD_FACTOR
    longest_mark = max((_mark_width(cell) for cell in cells if isinstance(cell, dict) and "tone" in cell), default=0)
    content = longest_cell * _SAFETY_FACTOR if kind == "number" else min(longest_cell, _WRAP_NO_NARROWER_THAN[kind])
    least = max(min(max(longest_title_word, longest_mark), _WIDEST_UNBROKEN), content) + padding

    title_on_two_lines = 0.65 * _text_width(column["title"])
    comfortable = max(min(longest_cell, _WRAP_BEYOND[kind]), title_on_two_lines) + padding
    return _ColumnWidths(least, max(least, comfortable))


def _cell_width(cell: str | Node) -> float:
    """Estimate the width of a table cell that is not wrapped."""
    if isinstance(cell, str):
        return _text_width(cell)
    if "passages" in cell:
        return _text_width(cell["text"])
    if "tone" in cell:
        return max(_mark_width(cell), _SECOND_LINE_FACTOR * _text_width(cell["below"]))
    if "link" in cell:
        return _text_width(f"{cell['text']} ({cell['link']['label']})")
    return max(_text_width(cell["text"]), _SECOND_LINE_FACTOR * _text_width(cell["below"]))


def _mark_width(mark: Node) -> float:
    """Estimate the width of a mark with its coloured background, without any line below it."""
    return _text_width(mark["text"]) + _MARK_PADDING


def _text_width(text: str) -> float:
    """Estimate the width of a text. A narrow character counts as half a digit, and a wide one as one and a half."""
    narrow = sum(map(text.count, _NARROW_CHARACTERS))
    wide = sum(map(text.count, _WIDE_CHARACTERS))
    return len(text) - 0.5 * narrow + 0.5 * wide
