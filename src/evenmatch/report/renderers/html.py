"""The document as one HTML file that needs no network, and is complete without its script.

The document comes as an *outline*: its blocks as nested dictionaries (`Node`). The *explorer* is the part of the page
in which a reader moves the threshold and sees each group's rates change.
"""

from evenmatch.report.renderers.outline import Drawing, Node, drawings, outline
from evenmatch.report.renderers.templates import fill_template, script_values
from evenmatch.report.summary import first_page
from evenmatch.report.view import View
from evenmatch.result.model import Results


def to_html(document: Node, explorer: Node | None) -> bytes:
    """Return the content of report.html, given an outline with its "cover", and the explorer's data if it has any."""
    Drawing.draw_all(drawings(document), "svg")
    values = (
        document | {"explorer": explorer} | script_values("links.js", "sorting.js", "explorer_tables.js", "explorer.js")
    )
    return fill_template("report.html", values).encode()


def summary_html(results: Results) -> str:
    """Return the report's first page as a fragment of HTML, for a notebook."""
    page = first_page(View(results))
    return fill_template("notebook.html", outline(page))
