"""Rendering a result in every format but results.json. Nothing is read but the result, and nothing is written here.

The renderers are imported inside the functions, so that a run loads only the libraries of the formats that it asks for.
"""

from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path

from evenmatch.outputs import FORMATS, MAKERS_MARK, check_formats
from evenmatch.report.view import View
from evenmatch.result.model import Results

_DOCUMENT_FORMATS = {"html", "pdf", "docx", "tex", "svg", "png"}
"""The formats that are made from the report's document: the whole of it, or its tables or figures."""


def render(view: View, formats: Collection[str], brief: bool = False, template: Path | None = None) -> dict[str, bytes]:
    """Return the content of each file of these formats, by its path within the output folder.

    With `brief`, the document is a summary of at most four pages and not the full report. `template` is a Word file
    from which report.docx takes its styles, header and footer.
    """
    check_formats(formats)
    files: dict[str, bytes] = {}
    if _DOCUMENT_FORMATS.intersection(formats):
        files |= _document_files(view, formats, brief, template)
    if "xlsx" in formats:
        from evenmatch.report.renderers.workbook import to_workbook

        files[FORMATS["xlsx"].path] = to_workbook(view)
    if "csv" in formats:
        from evenmatch.report.renderers.csv_tables import csv_tables

        files |= csv_tables(view.raw)
    return files


def _document_files(view: View, formats: Collection[str], brief: bool, template: Path | None) -> dict[str, bytes]:
    """Build the document once, and return it in each of the formats that are made from it."""
    from evenmatch.report.build import build
    from evenmatch.report.document import Document
    from evenmatch.report.labels.file_names import with_plain_file_names
    from evenmatch.report.renderers.cover import cover_of
    from evenmatch.report.renderers.explorer import explorer_data
    from evenmatch.report.renderers.html import to_html
    from evenmatch.report.renderers.latex import latex_tables
    from evenmatch.report.renderers.outline import Drawing, drawings, outline
    from evenmatch.report.renderers.pdf import to_pdf
    from evenmatch.report.renderers.word import to_word
    from evenmatch.report.side_by_side import side_by_side_tables

    # `outline` turns the document into the nested dictionaries, with numbered sections, that the renderers read.
    document = outline(with_plain_file_names(build(view, brief), view.labels))
    document["cover"] = cover_of(view.results)
    document["created"] = _creation_time(view.results)

    files = {}
    if "html" in formats:
        files[FORMATS["html"].path] = to_html(document, explorer_data(view))
    if "pdf" in formats:
        files[FORMATS["pdf"].path] = to_pdf(document)
    if "docx" in formats:
        files[FORMATS["docx"].path] = to_word(document, template, public=view.public)
    if "tex" in formats:
        side_by_side = Document("", "", "", summary=list(side_by_side_tables(view)), sections=[])
        for_papers = outline(with_plain_file_names(side_by_side, view.labels))
        for name, content in (*latex_tables(document), *latex_tables(for_papers)):
            files[FORMATS["tex"].file(name)] = content
    for image_format in ("svg", "png"):
        if image_format in formats:
            Drawing.draw_all(drawings(document), image_format)
            for drawing in drawings(document):
                content = drawing.image(image_format)
                if image_format == "svg":  # A PNG has the mark in its metadata.
                    content = content.replace(b"<svg ", f"<!-- {MAKERS_MARK} -->\n<svg ".encode(), 1)
                files[FORMATS[image_format].file(drawing.name)] = content
    return files


def _creation_time(results: Results) -> datetime:
    """Return when the result was made, taken as UTC if it has no time zone, or now if its date cannot be read."""
    try:
        created = datetime.fromisoformat(results.provenance.created)
    except ValueError:
        return datetime.now(UTC)
    return created if created.tzinfo else created.replace(tzinfo=UTC)
