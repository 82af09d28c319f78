"""The document as a Word file.

A Word file is a package of XML parts. The template `templates/word.xml` writes the text, and python-docx keeps the
package around it. python-docx is imported inside the functions, since it is slow to load and only this format needs it.

The document comes as an *outline*: its blocks as nested dictionaries (`Node`). Two things are called a template: the
Jinja template `word.xml`, and a laboratory's own Word file, which the argument `template` names.

Word measures pictures in English Metric Units (EMU), and columns in twips, which are twentieths of a point.
"""

import io
from itertools import count
from pathlib import Path
from typing import Any

from evenmatch.report.renderers.outline import Drawing, Node, drawings
from evenmatch.report.renderers.paper import for_paper
from evenmatch.report.renderers.templates import fill_template
from evenmatch.report.renderers.word_template import add_missing_styles, default_template, open_template

_EMU_PER_INCH = 914_400
_EMU_PER_TWIP = 635
_A4_WIDTH = 8.27 * _EMU_PER_INCH
_DESIGN_TEXT_WIDTH = 6.8 * _EMU_PER_INCH
"""The width of text that figures are drawn for."""
_NARROWEST_TEXT_WIDTH = 2 * _EMU_PER_INCH
_FIRST_ID = 10_000
"""The ids of our pictures and bookmarks start well above any in a template's header or footer."""
_LONGEST_PROPERTY = 255
"""The most characters that a property of the file, such as its title, may have."""


def to_word(outline: Node, template: Path | None, public: bool = False) -> bytes:
    """Return the content of report.docx, given an outline with its "cover" and the time that it was "created".

    A laboratory's `template` gives the styles, the page, the header and the footer. A `public` edition takes only its
    styles and its page.
    """
    from docx.oxml import parse_xml

    word_file = open_template(template, keep_headers=not public) if template else default_template()
    document = for_paper(outline)
    Drawing.draw_all(drawings(document), "png")
    values = document | {
        "styles": add_missing_styles(word_file),
        "package": _WordPackage(word_file),
    }
    body, footer = parse_xml(fill_template("word.xml", values))
    page_settings = word_file.element.body.sectPr  # They must stay the last element of the body.
    for element in list(body):
        page_settings.addprevious(element)
    if template is None or public:
        section = word_file.sections[0]
        # A document without a list of contents is the four-page brief, which has no cover page.
        has_cover_page = bool(document["cover"] and document["contents"])
        section.different_first_page_header_footer = has_cover_page
        section.footer._element[:] = list(footer)

    properties = word_file.core_properties
    properties.title = document["title"][:_LONGEST_PROPERTY]
    properties.subject = document["kind"]
    properties.last_modified_by = "evenmatch"
    properties.language = "en-GB"
    properties.created = document["created"]
    properties.modified = document["created"]

    content = io.BytesIO()
    word_file.save(content)
    return content.getvalue()


class _WordPackage:
    """What `word.xml` needs from the package: the page's width, and ids for pictures and lists."""

    def __init__(self, word_file: Any) -> None:
        self._main_part = word_file.part
        self._ids = count(_FIRST_ID)

        section = word_file.sections[0]
        margins = (section.left_margin or _EMU_PER_INCH) + (section.right_margin or _EMU_PER_INCH)
        self._text_width = max(_NARROWEST_TEXT_WIDTH, (section.page_width or _A4_WIDTH) - margins)
        self.scale = min(1, self._text_width / _DESIGN_TEXT_WIDTH)
        """The factor by which figures shrink to fit a page that is narrower than ours."""

        bullet_definition, self._number_definition = _add_list_definitions(self._main_part)
        self._numbering = self._main_part.numbering_part.element
        self.bullet_list_id = self._numbering.add_num(bullet_definition).numId
        """The id that all bulleted lists share."""

    def new_id(self) -> int:
        """Return an id for a picture or a bookmark."""
        return next(self._ids)

    def add_numbered_list(self, start: int, level: int) -> int:
        """Add a list that counts from `start` at this level of nesting, and return its id."""
        numbered_list = self._numbering.add_num(self._number_definition)
        numbered_list.add_lvlOverride(level).add_startOverride(start)
        return int(numbered_list.numId)

    def add_picture(self, png: bytes, inches: float) -> Node:
        """Add a picture, and return the "link" to it, its "id" and its size in EMU.

        `inches` is its width before it is scaled to the page.
        """
        link, image = self._main_part.get_or_add_image(io.BytesIO(png))
        width = inches * _EMU_PER_INCH * self.scale
        height = width * image.px_height / image.px_width
        return {"link": link, "id": self.new_id(), "width": int(width), "height": int(height)}

    def column_twips(self, shares: list[float]) -> list[int]:
        """Divide the width of the text among columns in proportion to `shares`, and return their widths in twips."""
        return [int(self._text_width / _EMU_PER_TWIP * share / sum(shares)) for share in shares]


def _add_list_definitions(main_part: Any) -> tuple[int, int]:
    """Add our definitions of a bulleted and of a numbered list to a package, and return their two ids."""
    from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
    from docx.opc.packuri import PackURI
    from docx.oxml import parse_xml
    from docx.oxml.ns import qn
    from docx.parts.numbering import NumberingPart

    our_numbering = parse_xml(fill_template("word_lists.xml", {}))
    bullets, numbers = our_numbering
    if not any(link.reltype == RELATIONSHIP_TYPE.NUMBERING for link in main_part.rels.values()):
        address = PackURI("/word/numbering.xml")
        part = NumberingPart(address, CONTENT_TYPE.WML_NUMBERING, our_numbering, main_part.package)
        main_part.relate_to(part, RELATIONSHIP_TYPE.NUMBERING)
    for definition in (bullets, numbers):
        # Word insists that definitions come before the lists that use them.
        main_part.numbering_part.element.insert_element_before(definition, "w:num", "w:numIdMacAtCleanup")
    return int(bullets.get(qn("w:abstractNumId"))), int(numbers.get(qn("w:abstractNumId")))
