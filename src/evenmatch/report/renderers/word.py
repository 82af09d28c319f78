"""The document as a Word file. python-docx keeps the package, and a template writes the text."""

import io
from itertools import count
from pathlib import Path
from typing import Any

from evenmatch.report.renderers.outline import Node, walk
from evenmatch.report.renderers.paper import for_paper
from evenmatch.report.renderers.templates import fill
from evenmatch.report.renderers.word_template import open_template, own_template, with_styles

_EMU_PER_INCH, _EMU_PER_TWIP = 914_400, 635
_FULL_LINE = 6.8 * _EMU_PER_INCH
"""The width of text that figures are drawn for."""
_LONGEST_PROPERTY = 255


class _Parts:
    """What the text refers to by id: pictures, and the numbering of lists."""

    def __init__(self, document: Any) -> None:
        from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
        from docx.opc.packuri import PackURI
        from docx.oxml import parse_xml
        from docx.parts.numbering import NumberingPart

        self._part, self.new_id = document.part, count(10_000).__next__
        page = document.sections[0]
        margins = (page.left_margin or _EMU_PER_INCH) + (page.right_margin or _EMU_PER_INCH)
        self.line = max(2 * _EMU_PER_INCH, (page.page_width or 8.27 * _EMU_PER_INCH) - margins)
        self.scale = min(1, self.line / _FULL_LINE)
        ours = parse_xml(fill("word_lists.xml", {}))
        kinds = list(ours)
        if not any(link.reltype == RELATIONSHIP_TYPE.NUMBERING for link in self._part.rels.values()):
            part = NumberingPart(PackURI("/word/numbering.xml"), CONTENT_TYPE.WML_NUMBERING, ours, self._part.package)
            self._part.relate_to(part, RELATIONSHIP_TYPE.NUMBERING)
        self._numbering = self._part.numbering_part.element
        for kind in kinds:
            self._numbering.insert_element_before(kind, "w:num", "w:numIdMacAtCleanup")
        self._bullet_kind, self._number_kind = (int(kind.values()[0]) for kind in kinds)
        self.bullets = self._numbering.add_num(self._bullet_kind).numId

    def numbered_from(self, start: int, level: int) -> int:
        numbering = self._numbering.add_num(self._number_kind)
        numbering.add_lvlOverride(level).add_startOverride(start)
        return int(numbering.numId)

    def picture(self, png: bytes, inches: float) -> Node:
        link, image = self._part.get_or_add_image(io.BytesIO(png))
        width = inches * _EMU_PER_INCH * self.scale
        height = width * image.px_height / image.px_width
        return {"link": link, "id": self.new_id(), "width": int(width), "height": int(height)}

    def twips(self, shares: list[float]) -> list[int]:
        """The line, shared out among columns."""
        return [int(self.line / _EMU_PER_TWIP * share / sum(shares)) for share in shares]


def to_word(outline: Node, template: Path | None) -> bytes:
    from docx.oxml import parse_xml

    document = open_template(template) if template else own_template()
    data = for_paper(outline)
    values = data | {
        "styles": with_styles(document),
        "parts": _Parts(document),
        "headings": [node for node, _ in walk(data) if node["type"] == "section"],
    }
    text, footer = parse_xml(fill("word.xml", values))
    end = document.element.body.sectPr
    for block in list(text):
        end.addprevious(block)
    if template is None:
        page = document.sections[0]
        page.different_first_page_header_footer = bool(data["cover"] and data["contents"])
        page.footer._element[:] = list(footer)
    properties = document.core_properties
    properties.title, properties.subject = data["title"][:_LONGEST_PROPERTY], data["kind"]
    properties.last_modified_by, properties.language = "evenmatch", "en-GB"
    properties.created = properties.modified = data["created"]
    document.save(content := io.BytesIO())
    return content.getvalue()
