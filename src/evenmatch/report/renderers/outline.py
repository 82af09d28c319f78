"""A document as plain, numbered data, which every renderer takes.

The outline is made of dictionaries, lists and texts, so that a template can read it and it can be sent as JSON. Each
block becomes a node: a dictionary with its "type", which is its class's name in lower case, and its fields. On the way,
empty blocks and columns are dropped, sections, tables and figures are numbered, and all text is made safe to show.

A table cell is a text or a node. The node of a `Mark` has a "tone", that of `Stacked` text has "below", that of `Prose`
has "passages", and that of `Linked` text has only "text" and "link". A table row has either "cells" or, if it is a
title across the table, a "band". Beside its cells are its "dittos": for each cell the label that it leaves blank.

A block that can be linked to has an "id". In place of its `evidence`, a node has a "link" with the "id" and the "label"
of its target, or None if the document has no such evidence. `Linked` text without a target becomes plain text.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import is_dataclass, replace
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
    Text,
    Tiles,
    Verdicts,
)
from evenmatch.report.renderers.links import Target, Targets
from evenmatch.report.renderers.prose import passages
from evenmatch.report.style import images
from evenmatch.report.topics import Topic, clause_topic

Node = dict[str, Any]
"""A whole outline, or any part of one."""

MOST_ROWS = 500
"""The most rows that any table shows."""
ANNEX: Node = {"type": "section", "id": "annex", "number": "", "level": 1, "title": "Annex", "clause": ""}
"""The node of the annex, without its blocks."""
_LONGEST_FILE_NAME = 80
_CLAUSE_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_NOTICE_TONES = {"note": "quiet", "warning": "unsure", "notice": "bad"}

_LEFT_TO_RIGHT_MARK = "\u200e"
_END_OF_RIGHT_TO_LEFT_TEXT = re.compile(r"(?<=[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc])(?= *[!-@“”])")
"""The place after a Hebrew or Arabic letter that a digit or a punctuation mark follows."""
_COMBINING_ACCENT = re.compile("[\u0300-\u036f]")


def outline(document: Document) -> Node:
    """Return the outline of a document."""
    # A document without a list of contents is the four-page brief, which leaves out what is folded.
    builder = _OutlineBuilder(keep_folds=document.contents)
    summary = builder.nodes(document.summary)
    sections = builder.section_nodes(document.sections)
    builder.add_content()
    return {
        "kind": clean(document.kind),
        "title": clean(document.title),
        "subtitle": clean(document.subtitle),
        "summary": summary,
        "sections": sections,
        "contents": document.contents,
    }


def walk(document: Node) -> Iterator[tuple[Node, Node]]:
    """Yield every block of an outline in reading order, each with the innermost section that holds it.

    The blocks of the first page come with a stand-in section, which is titled "Summary".
    """
    first_page = {"id": "summary", "number": "", "title": "Summary"}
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
        self.draw_all([self], image_format)
        return self._images[image_format]

    @staticmethod
    def draw_all(wanted: Iterable["Drawing"], image_format: str) -> None:
        """Make the images that some drawings lack, which is quicker together than one by one."""
        lacking = [drawing for drawing in wanted if image_format not in drawing._images]
        contents = images([drawing._picture for drawing in lacking], image_format)
        for drawing, content in zip(lacking, contents, strict=True):
            drawing._images[image_format] = content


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
    """Turns the blocks of one document into nodes, in two steps, since a link may go to a block that comes later.

    The first step numbers the blocks, names their files and notes their topics. The second adds their content.

    A `Fold` holds blocks that are collapsed on a screen, and that move to the annex on paper. Its tables and figures
    are numbered with those of the annex, as A1, A2 and so on, so that the screen and the paper agree on every number.
    Without `keep_folds`, folds and the annex are dropped with all that they hold.
    """

    def __init__(self, keep_folds: bool) -> None:
        self._keep_folds = keep_folds
        self._numbers: Counter[tuple[str, bool]] = Counter()
        self._file_names: Counter[tuple[str, str]] = Counter()
        self._targets = Targets()
        self._awaiting_content: list[tuple[Node, Block]] = []

    def section_nodes(self, sections: Sequence[Section]) -> list[Node]:
        """Return the nodes of a document's sections: the body, then any annex, and then the closing section."""
        shown = [section for section in sections if not _is_empty(section)]
        body, annexed = _apart_from_annex(shown)
        body = [section for section in body if not _is_empty(section)]
        nodes = self.nodes(section for section in body if not section.is_closing)
        if annexed and self._keep_folds:
            nodes.append(ANNEX | {"blocks": self.nodes(annexed, "A", in_annex=True)})
        return nodes + self.nodes(section for section in body if section.is_closing)

    def nodes(self, blocks: Iterable[Block], section_number: str = "", in_annex: bool = False) -> list[Node]:
        """Return the nodes of the blocks that have something to show, within the section of this number."""
        nodes: list[Node] = []
        subsections = 0
        for block in blocks:
            if _is_empty(block) or (isinstance(block, Fold) and not self._keep_folds):
                continue
            node: Node = {"type": type(block).__name__.lower()}
            if isinstance(block, Section):
                subsections += 1
                number = f"{section_number}.{subsections}" if section_number else str(subsections)
                node |= self._section_fields(block, number, in_annex)
            elif isinstance(block, Fold):
                node["id"] = _anchor(self._next_number("fold", in_annex=True))
                node["title"] = clean(block.title)
                node["blocks"] = self.nodes(block.blocks, section_number, in_annex=True)
            else:
                node |= self._identity(block, section_number, in_annex)
                self._awaiting_content.append((node, block))
            nodes.append(node)
        return nodes

    def add_content(self) -> None:
        """Add to each node its text, rows or entries, with their links."""
        for node, block in self._awaiting_content:
            node |= _ContentBuilder(self._targets, node["id"]).fields(block)

    def _section_fields(self, section: Section, number: str, in_annex: bool) -> Node:
        """Return the fields of the node of a section, whose number is such as "3.1"."""
        target = Target(f"s{number}", f"section {number}", in_annex, is_section=True)
        if section.is_closing:
            number = ""
            target = target._replace(id="closing", label=clean(section.title))
        clauses = [clause_topic(clause) for clause in _CLAUSE_NUMBER.findall(section.clause)]
        self._targets.add(target, [*section.topics, *clauses])
        return {
            "id": target.id,
            "number": number,
            "level": number.count(".") + 1,
            "title": clean(section.title),
            "clause": section.clause,
            "blocks": self.nodes(section.blocks, number, in_annex),
        }

    def _identity(self, block: Block, section_number: str, in_annex: bool) -> Node:
        """Return the "id" of a block that holds no others, and any number and file names. Its topics are noted.

        The id is empty if no link can go to the block. The first page cites evidence, and is never evidence itself.
        """
        fields: Node = {"id": ""}
        label = f"section {section_number}"

        def anchor_of_passage(topics: Sequence[Topic]) -> str:
            if not topics or not section_number:
                return ""
            anchor = _anchor(self._next_number("passage", in_annex))
            self._targets.add(Target(anchor, label, in_annex, is_section=False), topics)
            return anchor

        if isinstance(block, Table | Figure):
            number = self._next_number(type(block).__name__, in_annex)
            fields = {"id": _anchor(number), "number": number}
            if section_number:
                self._targets.add(Target(fields["id"], number, in_annex, is_section=False), block.topics)
        elif isinstance(block, Text | Bullets | Facts):
            fields["id"] = anchor_of_passage(block.topics)

        if isinstance(block, Table):
            fields["name"] = self._file_name("Table", block.name or block.caption)
        elif isinstance(block, Figure):
            fields["pictures"] = [Drawing(self._file_name("Figure", each.name), each) for each in block.pictures]
        elif isinstance(block, Facts):
            fields["entry_ids"] = [anchor_of_passage(block.topics_by_label.get(name, ())) for name, _ in block.items]
        return fields

    def _next_number(self, kind: str, in_annex: bool) -> str:
        """Return the number of the next block of a kind, such as "Table 3", or "Table A3" in the annex."""
        self._numbers[kind, in_annex] += 1
        prefix = "A" if in_annex else ""
        return f"{kind} {prefix}{self._numbers[kind, in_annex]}"

    def _file_name(self, kind: str, words: str) -> str:
        """Return a name that any file system and LaTeX take. Where two would be the same, the later gets a number."""
        unaccented = _COMBINING_ACCENT.sub("", unicodedata.normalize("NFKD", words.casefold()))
        hyphenated = "-".join(re.findall(r"[a-z0-9_]+", unaccented))
        name = hyphenated[:_LONGEST_FILE_NAME].rstrip("-") or kind.lower()
        self._file_names[kind, name] += 1
        uses = self._file_names[kind, name]
        return name if uses == 1 else f"{name}--{uses}"


def _anchor(number: str) -> str:
    """Return the id of the block that has a number such as "Table A3"."""
    return number.lower().replace(" ", "-")


def _apart_from_annex(sections: Sequence[Section]) -> tuple[list[Section], list[Section]]:
    """Return the sections that stay in the body, and those that go to the annex.

    A subsection that leaves its section takes that section's title before its own.
    """
    body, annexed = [], []
    for section in sections:
        if section.in_annex:
            annexed.append(section)
            continue
        staying: list[Block] = []
        for block in section.blocks:
            if not isinstance(block, Section):
                staying.append(block)
                continue
            inner_body, inner_annexed = _apart_from_annex([block])
            staying += inner_body
            annexed += [replace(inner, title=f"{section.title}: {inner.title}") for inner in inner_annexed]
        body.append(replace(section, blocks=staying))
    return body, [section for section in annexed if not _is_empty(section)]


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


class _ContentBuilder:
    """Turns the content of one block into lists, dictionaries and clean text, and its evidence into links."""

    def __init__(self, targets: Targets, block_id: str) -> None:
        self._targets = targets
        self._block_id = block_id

    def fields(self, block: Block) -> Node:
        """Return the fields of a block's node that hold its content."""
        match block:
            case Table():
                return self._table_fields(block)
            case Figure():
                return {"caption": clean(block.caption)}
            case Notice():
                return {**self._plain(block), "label": block.level.capitalize(), "tone": _NOTICE_TONES[block.level]}
            case Bullets() | Facts() | Tiles() | Verdicts() | Signatures():
                return {"entries": self._plain(block.items)}
        fields: Node = self._plain(block)
        return fields

    def _table_fields(self, table: Table) -> Node:
        """Return the caption, columns, rows and notes of a table, without excess rows and empty columns."""
        rows = table.rows[:MOST_ROWS]
        notes = list(table.notes)
        if len(table.rows) > MOST_ROWS:
            notes.append(f"The table stops here. Its other {len(table.rows) - MOST_ROWS:,} rows are in results.json.")
        if isinstance(rows[-1], Band):  # The rows that it was the title of have been cut.
            rows = rows[:-1]

        by_column = zip_longest(*(row for row in rows if not isinstance(row, Band)), fillvalue="")
        filled_positions = []
        for position, cells in enumerate(by_column):
            if any(self._plain(cell) != "" for cell in cells):
                filled_positions.append(position)
        columns = [Column(column) if isinstance(column, str) else column for column in table.columns]

        def row_node(row: Sequence[Cell] | Band) -> Node:
            if isinstance(row, Band):
                return {"band": clean(row.text)}
            cells = [row[position] if position < len(row) else "" for position in filled_positions]
            return {
                "cells": ["" if isinstance(cell, Ditto) else self._plain(cell) for cell in cells],
                "dittos": [clean(cell.text) if isinstance(cell, Ditto) else "" for cell in cells],
                "is_summary": isinstance(row, SummaryRow),
            }

        return {
            "caption": clean(table.caption),
            "columns": [self._plain(columns[position]) for position in filled_positions],
            "rows": [row_node(row) for row in rows],
            "notes": self._plain(notes),
            "is_matrix": table.is_matrix,
        }

    def _plain(self, part: Any) -> Any:
        """Return any part of a block as lists, dictionaries and clean text."""
        if isinstance(part, str):
            return clean(part)
        if isinstance(part, Linked):
            link = self._link(part.evidence, *part.otherwise)
            return {"text": clean(part.text), "link": link} if link else clean(part.text)
        if isinstance(part, Prose):
            text = clean(part.text.replace("\t", "    "))
            return {"text": text, "passages": passages(text)}
        if isinstance(part, list | tuple):
            return [self._plain(item) for item in part]
        if not is_dataclass(part):
            return part
        fields = {}
        for name, value in vars(part).items():
            if name == "evidence":
                fields["link"] = self._link(value) if value else None
            elif name != "topics":
                fields[name] = self._plain(value)
        return fields

    def _link(self, *topics: Topic) -> Node | None:
        """Return the link to the first of these topics that some other block is evidence of, or None."""
        for topic in topics:
            target = self._targets.find(topic)
            if target and target.id != self._block_id:
                return {"id": target.id, "label": target.label}
        return None
