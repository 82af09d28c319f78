"""The document as one HTML file that needs no network and runs no script."""

from base64 import b64encode

from evenmatch.report.document import Document
from evenmatch.report.renderers.outline import outline
from evenmatch.report.summary import first_page
from evenmatch.report.view import View
from evenmatch.result.results import Results


def _data_url(svg: str) -> str:
    # As an image, an SVG can neither run a script nor clash with another's ids.
    return "data:image/svg+xml;base64," + b64encode(svg.encode()).decode()


def _fill(template: str, document: Document) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("evenmatch.report"), autoescape=True, trim_blocks=True, undefined=StrictUndefined
    )
    environment.filters["data_url"] = _data_url
    return environment.get_template(template).render(outline(document)).lstrip()


def to_html(document: Document) -> bytes:
    return _fill("report.html", document).encode()


def summary_html(results: Results) -> str:
    """The report's first page, as a fragment for a notebook."""
    return _fill("notebook.html", first_page(View(results)))
