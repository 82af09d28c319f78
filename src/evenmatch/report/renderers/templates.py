"""Filling in the Jinja templates of HTML and Word, which are in `report/templates`. Every value is escaped."""

import hashlib
from base64 import b64encode
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from evenmatch.report.renderers.outline import Node
from evenmatch.report.style import TONES

if TYPE_CHECKING:
    from jinja2 import Environment


def fill_template(name: str, values: Node) -> str:
    """Return the text of the template with this file name. It can use `values`, and the colours in `tones`."""
    return _environment().get_template(name).render(values, tones=TONES).lstrip()


@cache
def _environment() -> "Environment":
    """Return the one environment, which keeps each template once it is compiled."""
    from jinja2 import Environment, PackageLoader, StrictUndefined  # Imported here to keep it out of start-up.

    environment = Environment(
        loader=PackageLoader("evenmatch.report"),
        autoescape=True,
        trim_blocks=True,
        undefined=StrictUndefined,
        optimized=False,  # A template is filled too seldom to repay the time.
    )
    environment.filters["data_url"] = data_url
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def script_values(*names: str) -> Node:
    """Return a template's values `script`, which joins the scripts with these file names, and `digest`.

    A page's content security policy lets that one script run, and knows it by the digest.
    """
    folder = files("evenmatch.report") / "templates"
    script = "".join((folder / name).read_text("utf-8") for name in names)
    return {"script": script, "digest": b64encode(hashlib.sha256(script.encode()).digest()).decode()}


def data_url(content: bytes, media_type: str) -> str:
    """Return a `data:` URL that holds a file.

    An SVG that is embedded in this way cannot run a script, and its ids cannot clash with those of another SVG.
    """
    return f"data:{media_type};base64,{b64encode(content).decode()}"
