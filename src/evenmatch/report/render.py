"""Every output but results.json, from the result alone."""

from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path

from evenmatch.outputs import FORMATS, check_formats
from evenmatch.result.results import Results

_OF_THE_DOCUMENT = {"html", "pdf", "docx", "tex", "svg", "png"}


def render(
    results: Results, formats: Collection[str], brief: bool = False, template: Path | None = None
) -> dict[str, bytes]:
    """The content of each file, by its path within the output folder."""
    check_formats(formats)
    files = _document(results, formats, brief, template) if _OF_THE_DOCUMENT.intersection(formats) else {}
    if "xlsx" in formats:
        from evenmatch.report.renderers.workbook import workbook

        files[FORMATS["xlsx"].path] = workbook(results)
    if "csv" in formats:
        from evenmatch.report.renderers.csv_tables import csv_tables

        files |= csv_tables(results)
    return files


def _moment(results: Results) -> datetime:
    try:
        moment = datetime.fromisoformat(results.provenance.created)
    except ValueError:
        moment = datetime.now(UTC)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _document(results: Results, formats: Collection[str], brief: bool, template: Path | None) -> dict[str, bytes]:
    from evenmatch.report.build import build
    from evenmatch.report.renderers.cover import cover_of
    from evenmatch.report.renderers.explorer import explorer_data
    from evenmatch.report.renderers.html import to_html
    from evenmatch.report.renderers.latex import latex_tables
    from evenmatch.report.renderers.outline import drawings, outline
    from evenmatch.report.renderers.pdf import to_pdf
    from evenmatch.report.renderers.word import to_word
    from evenmatch.report.view import View

    data = outline(build(View(results), brief)) | {"cover": cover_of(results), "created": _moment(results)}
    files = {}
    if "html" in formats:
        files[FORMATS["html"].path] = to_html(data, explorer_data(results))
    if "pdf" in formats:
        files[FORMATS["pdf"].path] = to_pdf(data)
    if "docx" in formats:
        files[FORMATS["docx"].path] = to_word(data, template)
    if "tex" in formats:
        files |= {FORMATS["tex"].file(name): content for name, content in latex_tables(data)}
    for kind in ("svg", "png"):
        if kind in formats:
            files |= {FORMATS[kind].file(drawing.name): drawing.image(kind) for drawing in drawings(data)}
    return files
