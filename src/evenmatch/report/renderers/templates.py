"""Filling in the Jinja templates of HTML and Word, which are in `report/templates`. Every value is escaped."""

from base64 import b64encode

from evenmatch.report.renderers.outline import Node
from evenmatch.report.style import TONES


def fill_template(name: str, values: Node) -> str:
    """Return the text of the template with this file name. It can use `values`, and the colours in `tones`."""
    from jinja2 import Environment, PackageLoader, StrictUndefined  # Imported here to keep it out of start-up.

    environment = Environment(
        loader=PackageLoader("evenmatch.report"), autoescape=True, trim_blocks=True, undefined=StrictUndefined
    )
    environment.filters["data_url"] = _data_url
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(name).render(values, tones=TONES).lstrip()


def _data_url(content: bytes, image_type: str) -> str:
    """Return a `data:` URL that holds an image.

    An SVG that is embedded in this way cannot run a script, and its ids cannot clash with those of another SVG.
    """
    return f"data:image/{image_type};base64,{b64encode(content).decode()}"
