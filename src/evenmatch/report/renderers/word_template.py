"""An empty Word document to fill: a laboratory's template without its text and properties, or our own."""

import io
import zipfile
import zlib
from pathlib import Path
from typing import Any

from evenmatch.errors import InputError
from evenmatch.report.renderers.templates import fill

MAX_TEMPLATE_BYTES = 20_000_000
MAX_UNPACKED_BYTES = 100_000_000
_DAMAGE = (
    OSError, EOFError, zipfile.BadZipFile, zlib.error, SyntaxError, KeyError, ValueError, TypeError, AttributeError,
    RuntimeError,
)  # fmt: skip
"""What unpacking and python-docx raise for a file that is not what it claims."""
_KEPT_PARTS = {"styles", "numbering", "settings", "theme", "fontTable", "header", "footer"}
"""All else belongs to the template's own text, such as its pictures, comments and footnotes."""
_OWN_SETTINGS = (
    "docVars",
    "attachedTemplate",
    "mailMerge",
    "footnotePr",
    "endnotePr",
    "trackRevisions",
    "updateFields",
)


def open_template(path: Path) -> Any:
    """A .docx or .dotx file, emptied."""
    import docx

    remedy = "Save it from Word as a .docx or .dotx file, without macros or a password."
    try:
        if not path.is_file():
            raise InputError(f"{path}: no such file (--template). Check the path.")
        document = docx.Document(_as_document(path))
        _empty(document)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path}: cannot be read as a Word document (--template). {remedy}") from error
    return document


def _as_document(path: Path) -> io.BytesIO:
    """A .dotx file differs from a document only in the type that it declares."""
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


def _empty(document: Any) -> None:
    from docx.opc.constants import RELATIONSHIP_TYPE
    from docx.oxml.ns import qn

    body = document.element.body
    last = body.get_or_add_sectPr()
    # A section without a header of its own has that of the section before it.
    for section in reversed(body.xpath(".//w:sectPr")):
        for reference in section.xpath("w:headerReference | w:footerReference"):
            if not any(
                (own.tag, own.get(qn("w:type"))) == (reference.tag, reference.get(qn("w:type"))) for own in last
            ):
                last.insert(0, reference)
    body.clear_content()
    used = set(last.xpath(".//@r:id"))
    for key, link in list(document.part.rels.items()):
        kind = link.reltype.rpartition("/")[2]
        if key not in used and (kind not in _KEPT_PARTS or kind in ("header", "footer")):
            del document.part.rels[key]
    package = document.part.package
    for key, link in list(package.rels.items()):
        if link.is_external or link.target_part is not document.part:
            del package.rels[key]
    settings = document.settings.element
    for found in settings.xpath(" | ".join(f"w:{name}" for name in _OWN_SETTINGS)):
        settings.remove(found)
    document.part.part_related_by(RELATIONSHIP_TYPE.SETTINGS).rels.clear()


def own_template() -> Any:
    """A4, with none of the styles that `with_styles` would add."""
    import docx
    from docx.shared import Mm, Pt

    document = docx.Document()
    _empty(document)
    page = document.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = Mm(18.5)
    page.top_margin, page.bottom_margin = Mm(18), Mm(20)
    for style in list(document.styles):
        if not style.element.default:
            style.delete()
    normal = document.styles["Normal"]
    normal.font.name, normal.font.size = "Arial", Pt(9.5)
    normal.paragraph_format.space_after, normal.paragraph_format.line_spacing = Pt(6), 1.05
    return document


def with_styles(document: Any) -> dict[str, str]:
    """Add the styles that the template lacks, and give every style's id by its name in lower case.

    Names are the same in every language of Word, and ids are not.
    """
    from docx.enum.style import WD_STYLE_TYPE
    from docx.oxml import parse_xml

    styles = document.styles.element
    ids = {style.name_val.lower(): style.styleId for style in styles.style_lst if style.name_val}
    normal = styles.default_for(WD_STYLE_TYPE.PARAGRAPH)
    for style in list(parse_xml(fill("word_styles.xml", {"normal": "" if normal is None else normal.styleId}))):
        if (name := style.name_val.lower()) not in ids:
            while style.styleId in ids.values():
                style.styleId += "x"
            ids[name] = style.styleId
            styles.append(style)
    return ids
