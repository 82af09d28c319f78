"""A document as plain, numbered data, which every renderer takes.

The outline is made of dictionaries, lists and texts, so that a template can read it and it can be sent as JSON. Each
block becomes a node: a dictionary with its "type", which is its class's name in lower case, and its fields. On the way,
empty blocks and columns are dropped, sections, tables and figures are numbered, and all text is made safe to show.

A table cell is a text or a node. The node of a `Mark` has a "tone", that of `Stacked` text has "below", and that of
`Prose` has "passages". A table row has either "cells" or, if it is a title across the table, a "band". Beside
its cells are its "dittos": for each cell the label that it leaves blank, if any.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import is_dataclass
from itertools import zip_longest
from typing import Any

from evenmatch.errors import printable
from evenmatch.report.document import (
    Band,
    Block,
    Bullets,
    Cell,
    Column,
    Ditto,
    Document,
    Facts,
    Figure,
    Fold,
    Linked,
    Notice,
    Picture,
    Prose,
    Section,
    Signatures,
    SummaryRow,
    Table,
    Tiles,
    Verdicts,
)
from evenmatch.report.renderers.prose import passages
from evenmatch.report.style import image

Node = dict[str, Any]
"""A whole outline, or any part of one."""

MOST_ROWS = 500
"""The most rows that any table shows."""
_LONGEST_FILE_NAME = 80
_NOTICE_TONES = {"note": "quiet", "warning": "unsure", "notice": "bad"}

_LEFT_TO_RIGHT_MARK = "\u200e"
_END_OF_RIGHT_TO_LEFT_TEXT = re.compile(r"(?<=[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc])(?= *[!-@“”])")
"""The place after a Hebrew or Arabic letter that a digit or a punctuation mark follows."""
_COMBINING_ACCENT = re.compile("[\u0300-\u036f]")


def outline(document: Document) -> Node:
    """Return the outline of a document."""
    # A document without a list of contents is the four-page brief, which leaves out what is folded.
    builder = _OutlineBuilder(keep_folds=document.contents)
    return {
        "kind": clean(document.kind),
        "title": clean(document.title),
        "subtitle": clean(document.subtitle),
        "summary": builder.nodes(document.summary),
        "sections": builder.nodes(document.sections),
        "contents": document.contents,
    }


def walk(document: Node) -> Iterator[tuple[Node, Node]]:
    """Yield every block of an outline in reading order, each with the innermost section that holds it.

    The blocks of the first page come with a stand-in section, which is titled "Summary".
    """
    first_page = {"number": "", "title": "Summary"}
    return _walk([*document["summary"], *document["sections"]], first_page)


def _walk(nodes: list[Node], section: Node) -> Iterator[tuple[Node, Node]]:
    for node in nodes:
        yield node, section
        yield from _walk(node.get("blocks", []), node if node["type"] == "section" else section)


class Drawing:
    """A picture with the name of its file. It is drawn once in each image format, however many outputs show it."""

    def __init__(self, name: str, picture: Picture) -> None:
        self.name = name
        self.alt = clean(picture.alt)
        self.width = picture.width
        self._picture = picture
        self._images: dict[str, bytes] = {}

    def image(self, image_format: str) -> bytes:
        """Return the content of the picture as "svg" or "png"."""
        if image_format not in self._images:
            self._images[image_format] = image(self._picture, image_format)
        return self._images[image_format]


def drawings(document: Node) -> Iterator[Drawing]:
    """Yield every picture of an outline."""
    for node, _ in walk(document):
        yield from node.get("pictures", [])


def clean(text: str) -> str:
    """Return a text that is safe to put in a document.

    Control characters other than line breaks are spelled out. After Arabic or Hebrew letters, a left-to-right
    mark is added where a following number or punctuation mark would otherwise be shown on the wrong side.
    """
    if text.isascii() and text.isprintable():
        return text
    text = printable(text.replace("\r\n", "\n"), keep="\n")
    return _END_OF_RIGHT_TO_LEFT_TEXT.sub(_LEFT_TO_RIGHT_MARK, text)


def cell_text(cell: str | Node) -> str:
    """Return a table cell as plain text, with any second line in brackets."""
    if isinstance(cell, str):
        return cell
    return f"{cell['text']} ({cell['below']})" if cell.get("below") else cell["text"]


def cells_by_column(table: Node) -> list[tuple[str | Node, ...]]:
    """Return the cells of each column of a table, without the bands."""
    rows = [row["cells"] for row in table["rows"] if "cells" in row]
    return list(zip(*rows, strict=True))


class _OutlineBuilder:
    """Turns the blocks of one document into nodes, and keeps the counts that number them and name their files.

    A `Fold` holds blocks that are collapsed on a screen, and that move to an annex on paper. Its tables and figures are
    numbered apart, as A1, A2 and so on, so that the screen and the paper agree on every number. Without `keep_folds`,
    folds are dropped with all that they hold.
    """

    def __init__(self, keep_folds: bool) -> None:
        self._keep_folds = keep_folds
        self._numbers: Counter[tuple[str, bool]] = Counter()
        self._file_names: Counter[tuple[str, str]] = Counter()

    def nodes(self, blocks: Iterable[Block], section_number: str = "", folded: bool = False) -> list[Node]:
        """Return the nodes of the blocks that have something to show, within the section of this number."""
        nodes: list[Node] = []
        subsections = 0
        for block in blocks:
            if _is_empty(block) or (isinstance(block, Fold) and not self._keep_folds):
                continue
            if isinstance(block, Section):
                subsections += 1
                number = f"{section_number}.{subsections}" if section_number else str(subsections)
                fields = self._section_fields(block, number)
            else:
                fields = self._block_fields(block, folded)
            nodes.append({"type": type(block).__name__.lower(), **fields})
        return nodes

    def _section_fields(self, section: Section, number: str) -> Node:
        """Return the fields of the node of a section, whose number is such as "3.1"."""
        return {
            "number": number,
            "level": number.count(".") + 1,
            "title": clean(section.title),
            "clause": section.clause,
            "blocks": self.nodes(section.blocks, number),
        }

    def _block_fields(self, block: Block, folded: bool) -> Node:
        """Return the fields of the node of any block but a section."""
        match block:
            case Fold():
                anchor = self._next_number("fold", folded=True).replace(" ", "-")
                return {"id": anchor, "title": clean(block.title), "blocks": self.nodes(block.blocks, folded=True)}
            case Table():
                name = self._file_name("Table", block.name or block.caption)
                return {"number": self._next_number("Table", folded), "name": name, **_table_fields(block)}
            case Figure():
                pictures = [Drawing(self._file_name("Figure", picture.name), picture) for picture in block.pictures]
                number = self._next_number("Figure", folded)
                return {"number": number, "caption": clean(block.caption), "pictures": pictures}
            case Notice():
                label = block.level.capitalize()
                return {"text": clean(block.text), "label": label, "tone": _NOTICE_TONES[block.level]}
            case Bullets() | Facts() | Tiles() | Verdicts() | Signatures():
                return {"entries": _as_plain_data(block.items)}
        fields: Node = _as_plain_data(block)
        return fields

    def _next_number(self, kind: str, folded: bool) -> str:
        """Return the number of the next block of a kind, such as "Table 3", or "Table A3" if it is folded."""
        self._numbers[kind, folded] += 1
        prefix = "A" if folded else ""
        return f"{kind} {prefix}{self._numbers[kind, folded]}"

    def _file_name(self, kind: str, words: str) -> str:
        """Return a name that any file system and LaTeX take. Where two would be the same, the later gets a number."""
        unaccented = _COMBINING_ACCENT.sub("", unicodedata.normalize("NFKD", words.casefold()))
        hyphenated = "-".join(re.findall(r"[a-z0-9_]+", unaccented))
        name = hyphenated[:_LONGEST_FILE_NAME].rstrip("-") or kind.lower()
        self._file_names[kind, name] += 1
        uses = self._file_names[kind, name]
        return name if uses == 1 else f"{name}--{uses}"


def _is_empty(block: Block) -> bool:
    """Return whether a block has nothing to show."""
    match block:
        case Section() | Fold():
            return all(_is_empty(inner) for inner in block.blocks)
        case Table():
            return not block.rows
        case Figure():
            return not block.pictures
        case Bullets() | Facts() | Tiles() | Verdicts() | Signatures():
            return not block.items
    return False


def _table_fields(table: Table) -> Node:
    """Return the caption, columns, rows and notes of a table, without excess rows and empty columns."""
    rows = table.rows[:MOST_ROWS]
    notes = list(table.notes)
    if len(table.rows) > MOST_ROWS:
        notes.append(f"The table stops here. Its other {len(table.rows) - MOST_ROWS:,} rows are in results.json.")
    if isinstance(rows[-1], Band):  # The rows that it was the title of have been cut.
        rows = rows[:-1]

    by_column = zip_longest(*(row for row in rows if not isinstance(row, Band)), fillvalue="")
    filled_positions = [position for position, cells in enumerate(by_column) if any(cell != "" for cell in cells)]
    columns = [Column(column) if isinstance(column, str) else column for column in table.columns]

    def row_node(row: Sequence[Cell] | Band) -> Node:
        if isinstance(row, Band):
            return {"band": clean(row.text)}
        cells = [row[position] if position < len(row) else "" for position in filled_positions]
        return {
            "cells": ["" if isinstance(cell, Ditto) else _as_plain_data(cell) for cell in cells],
            "dittos": [clean(cell.text) if isinstance(cell, Ditto) else "" for cell in cells],
            "is_summary": isinstance(row, SummaryRow),
        }

    return {
        "caption": clean(table.caption),
        "columns": [_as_plain_data(columns[position]) for position in filled_positions],
        "rows": [row_node(row) for row in rows],
        "notes": _as_plain_data(notes),
        "is_matrix": table.is_matrix,
    }


def _as_plain_data(part: Any) -> Any:
    """Return any part of a document as lists, dictionaries and clean text."""
    if isinstance(part, str):
        return clean(part)
    if isinstance(part, Linked):
        return clean(part.text)
    if isinstance(part, Prose):
        text = clean(part.text.replace("\t", "    "))
        return {"text": text, "passages": passages(text)}
    if isinstance(part, list | tuple):
        return [_as_plain_data(item) for item in part]
    if is_dataclass(part):
        return {name: _as_plain_data(value) for name, value in vars(part).items()}
    return part
