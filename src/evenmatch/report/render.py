"""Every output but results.json, from the result alone."""

from collections.abc import Sequence

from evenmatch.result.results import Results


def check_formats(formats: Sequence[str]) -> None:
    """Refuse a format whose extra is missing. Call it before a long run."""
    if "pdf" in formats:
        from evenmatch.report.renderers.pdf import require_typst

        require_typst()


def render(results: Results, formats: Sequence[str]) -> dict[str, bytes]:
    """The content of each file, by its name."""
    check_formats(formats)
    files: dict[str, bytes] = {}
    if "html" in formats or "pdf" in formats:
        from evenmatch.report.build import build
        from evenmatch.report.renderers.html import to_html
        from evenmatch.report.renderers.pdf import to_pdf

        document = build(results)
        if "html" in formats:
            files["report.html"] = to_html(document)
        if "pdf" in formats:
            files["report.pdf"] = to_pdf(document, results.provenance.created)
    if "xlsx" in formats:
        from evenmatch.report.renderers.workbook import workbook

        files["results.xlsx"] = workbook(results)
    if "csv" in formats:
        from evenmatch.report.renderers.csv_tables import csv_tables

        files |= csv_tables(results)
    return files
