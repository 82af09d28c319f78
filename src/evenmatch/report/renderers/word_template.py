"""An empty Word file for the report to fill: a laboratory's template without its text and properties, or our own.

A Word file is a zip archive of XML parts that refer to each other by relationships. Of a template, only the parts that
give it its look are kept. python-docx is imported inside the functions, since it is slow to load.
"""

import io
import zipfile
import zlib
from pathlib import Path
from typing import Any

from evenmatch.errors import InputError
from evenmatch.report.renderers.templates import fill_template

MAX_TEMPLATE_BYTES = 20_000_000
MAX_UNPACKED_BYTES = 100_000_000
_ERRORS_OF_A_DAMAGED_FILE = (
    OSError,
    EOFError,
    zipfile.BadZipFile,
    zlib.error,
    SyntaxError,
    KeyError,
    ValueError,
    TypeError,
    AttributeError,
    RuntimeError,
)
"""What unpacking and python-docx raise for a file that is not what it claims to be."""
_PARTS_OF_THE_LOOK = {"styles", "numbering", "settings", "theme", "fontTable"}
"""The parts of a template that are kept besides its headers and footers. The others belong to its text."""
_SETTINGS_OF_THE_TEXT = (
    "docVars",
    "attachedTemplate",
    "mailMerge",
    "footnotePr",
    "endnotePr",
    "trackRevisions",
    "updateFields",
)
"""The settings that belong to the template's own text and history, and must not pass to a report."""


def open_template(path: Path, keep_headers: bool = True) -> Any:
    """Open a .docx or .dotx file, and return it emptied as a python-docx document.

    Without `keep_headers` it loses its headers and footers too, which may name the laboratory or its customer.
    """
    import docx

    try:
        if not path.is_file():
            raise InputError(f"{path}: no such file (--template). Check the path.")
        word_file = docx.Document(_read_as_docx(path))
        if not keep_headers:
            _detach_headers_and_footers(word_file)
        _remove_content(word_file)
    except InputError:
        raise
    except _ERRORS_OF_A_DAMAGED_FILE as error:
        raise InputError(
            f"{path}: cannot be read as a Word document (--template). "
            "Save it from Word as a .docx or .dotx file, without macros or a password."
        ) from error
    return word_file


def default_template() -> Any:
    """Return an empty A4 document. It has only Word's default styles, so that `add_missing_styles` adds all of ours."""
    import docx
    from docx.shared import Mm, Pt

    word_file = docx.Document()
    _remove_content(word_file)
    section = word_file.sections[0]
    section.page_width = Mm(210)
    section.page_height = Mm(297)
    section.left_margin = Mm(18.5)
    section.right_margin = Mm(18.5)
    section.top_margin = Mm(13)
    section.bottom_margin = Mm(16)
    section.header_distance = Mm(8)
    section.footer_distance = Mm(8)

    for style in list(word_file.styles):
        if not style.element.default:
            style.delete()
    normal = word_file.styles["Normal"]
    normal.font.name = "Arial"
    normal.font.size = Pt(9)
    normal.paragraph_format.space_after = Pt(5)
    normal.paragraph_format.line_spacing = 1.05
    return word_file


def add_missing_styles(word_file: Any) -> dict[str, str]:
    """Add those of our styles that a template lacks, and return every style's id by its name in lower case.

    Styles are matched by name, because names are the same in every language of Word and ids are not.
    """
    from docx.enum.style import WD_STYLE_TYPE
    from docx.oxml import parse_xml

    styles = word_file.styles.element
    ids = {style.name_val.lower(): style.styleId for style in styles.style_lst if style.name_val}
    normal = styles.default_for(WD_STYLE_TYPE.PARAGRAPH)
    our_styles = parse_xml(fill_template("word_styles.xml", {"normal": "" if normal is None else normal.styleId}))
    for style in list(our_styles):
        name = style.name_val.lower()
        if name in ids:
            continue
        while style.styleId in ids.values():  # The template uses this id for a style of another name.
            style.styleId += "x"
        ids[name] = style.styleId
        styles.append(style)
    return ids


def _read_as_docx(path: Path) -> io.BytesIO:
    """Return a copy of a .docx or .dotx file that python-docx can open. A .dotx differs only in its declared type."""
    too_large = InputError(
        f"{path}: larger than the limit for a template, {MAX_TEMPLATE_BYTES:,} bytes or {MAX_UNPACKED_BYTES:,} "
        "unpacked. Delete its text and large pictures: only its styles, header and footer are used."
    )
    if path.stat().st_size > MAX_TEMPLATE_BYTES:
        raise too_large
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy, "w") as target:
        if sum(member.file_size for member in source.infolist()) > MAX_UNPACKED_BYTES:
            raise too_large
        for name in source.namelist():
            content = source.read(name)
            if name == "[Content_Types].xml":
                content = content.replace(b"wordprocessingml.template.main", b"wordprocessingml.document.main")
            target.writestr(name, content)
    return copy


def _remove_content(word_file: Any) -> None:
    """Remove a document's text, and all the parts, properties and settings that belong to it."""
    from docx.opc.constants import RELATIONSHIP_TYPE

    body = word_file.element.body
    last_section = body.get_or_add_sectPr()
    _inherit_headers_and_footers(body, last_section)
    body.clear_content()

    main_part = word_file.part
    in_use = set(last_section.xpath(".//@r:id"))  # These include the headers and footers.
    for link_id, link in list(main_part.rels.items()):
        _, _, kind = link.reltype.rpartition("/")
        if link_id not in in_use and kind not in _PARTS_OF_THE_LOOK:
            del main_part.rels[link_id]
    # What the package holds beside the main part is its properties, such as the author, and its thumbnail.
    package = main_part.package
    for link_id, link in list(package.rels.items()):
        if link.is_external or link.target_part is not main_part:
            del package.rels[link_id]

    settings = word_file.settings.element
    for setting in settings.xpath(" | ".join(f"w:{name}" for name in _SETTINGS_OF_THE_TEXT)):
        settings.remove(setting)
    main_part.part_related_by(RELATIONSHIP_TYPE.SETTINGS).rels.clear()


def _detach_headers_and_footers(word_file: Any) -> None:
    """Make no section refer to a header, a footer or any other part, so that `_remove_content` drops them all."""
    for element in word_file.element.xpath("w:background | .//w:sectPr/*[descendant-or-self::*/@r:id]"):
        element.getparent().remove(element)
    word_file.settings.odd_and_even_pages_header_footer = False


def _inherit_headers_and_footers(body: Any, last_section: Any) -> None:
    """Give the last section, which is the one that is kept, each header and footer that it takes from earlier ones."""
    from docx.oxml.ns import qn

    def role(element: Any) -> tuple[str, str | None]:
        """Return whether this is a header or a footer, and whether for the first page, even pages or the rest."""
        return element.tag, element.get(qn("w:type"))

    for section in reversed(body.xpath(".//w:sectPr")):
        for reference in section.xpath("w:headerReference | w:footerReference"):
            if role(reference) not in [role(element) for element in last_section]:
                last_section.insert(0, reference)
