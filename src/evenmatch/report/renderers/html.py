"""The document as one HTML file that needs no network, and is complete without its script."""

import hashlib
from base64 import b64encode
from importlib.resources import files

from evenmatch.report.renderers.outline import Node, outline
from evenmatch.report.renderers.templates import fill
from evenmatch.report.summary import first_page
from evenmatch.report.view import View
from evenmatch.result.results import Results


def to_html(data: Node, explorer: Node | None) -> bytes:
    folder = files("evenmatch.report") / "templates"
    script = "".join((folder / name).read_text("utf-8") for name in ("sorting.js", "explorer.js"))
    # The page's policy lets this one script run, by its hash.
    digest = b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return fill("report.html", data | {"explorer": explorer, "script": script, "digest": digest}).encode()


def summary_html(results: Results) -> str:
    """The report's first page, as a fragment for a notebook."""
    return fill("notebook.html", outline(first_page(View(results))))
