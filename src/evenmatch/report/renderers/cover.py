"""The cover of a laboratory's report, and its logo.

The logo is read when the study is run and is kept in results.json, so that a report can be rendered from that alone.
"""

import base64
import io
import warnings
from pathlib import Path
from typing import NamedTuple

from evenmatch.errors import InputError
from evenmatch.plan.statements import is_stated
from evenmatch.report.renderers.outline import Node, clean
from evenmatch.result.model import Results

MAX_LOGO_BYTES = 5_000_000
MAX_LOGO_PIXELS = 25_000_000
_LARGEST_KEPT_SIZE = (1000, 1000)
"""The largest width and height of a stored logo, in pixels. A larger logo is scaled down."""
# The limits of the logo's size on the cover, in inches.
_WIDEST_ON_COVER = 2.4
_TALLEST_ON_COVER = 1.1
_IN_ONE_LINE = ("Customer", "Report number", "Revision")
_DATA_URL_PREFIX = "data:image/png;base64,"


class _Png(NamedTuple):
    """The content of a PNG file, and its size in pixels."""

    content: bytes
    width: int
    height: int


def cover_of(results: Results) -> Node | None:
    """Return what the cover shows, as a dictionary for the templates, or None for a report without a cover.

    A report has a cover if its plan gives a customer, a report number or a logo. A placeholder such as "TODO" does not
    count. A public edition, which is the copy of a result that is made for publishing, never has a cover.
    """
    plan = results.plan
    provenance = results.provenance
    if plan is None or provenance.public:
        return None
    if not (provenance.logo or is_stated(plan.report.customer) or is_stated(plan.report.number)):
        return None
    given = {
        "Laboratory": plan.laboratory,
        "Customer": plan.report.customer,
        "Report number": plan.report.number,
        "Revision": "" if plan.report.revision is None else str(plan.report.revision),
        "Date": provenance.created[: len("YYYY-MM-DD")],
    }
    facts = {label: clean(text.strip()) for label, text in given.items() if is_stated(text)}
    return {
        "facts": list(facts.items()),
        # A screen and the four-page brief have no cover page, and show this line with the subtitle, which already has
        # the laboratory and the date.
        "line": " · ".join(f"{label}: {facts[label]}" for label in _IN_ONE_LINE if label in facts),
        "number": facts.get("Report number", ""),
        "logo": _stored_logo(provenance.logo) if provenance.logo else None,
    }


def read_logo(path: Path) -> str:
    """Read a PNG or JPEG file, and return it as the `data:` URL that results.json keeps."""
    source = f"{path} (report.logo)"
    try:
        if not path.is_file():
            raise InputError(f"{source}: no such file. Check the path, which is relative to the plan.")
        with path.open("rb") as file:
            logo = _as_png(file.read(MAX_LOGO_BYTES + 1), source)
    except OSError as error:
        raise InputError(f"{source}: cannot be read ({error.strerror}). Check the path.") from error
    return _DATA_URL_PREFIX + base64.b64encode(logo.content).decode()


def _stored_logo(data_url: str) -> Node:
    """Return the logo in a result, with its size on the cover in inches. It is checked again, like any input."""
    source = "results.json (provenance.logo)"
    _, _, encoded = data_url.partition(",")
    try:
        stored = base64.b64decode(encoded, validate=True)
    except ValueError as error:
        raise InputError(f"{source}: not a picture. Give the results.json that evenmatch wrote.") from error
    logo = _as_png(stored, source)
    width = min(_WIDEST_ON_COVER, _TALLEST_ON_COVER * logo.width / logo.height)
    return {"png": logo.content, "width": width, "height": width * logo.height / logo.width}


def _as_png(content: bytes, source: str) -> _Png:
    """Return a PNG or JPEG picture as a PNG that every format can show: upright, in RGBA and without metadata.

    `source` names the picture in error messages.
    """
    from PIL import Image, ImageOps  # Imported here because only a report with a logo needs it.

    too_large = InputError(
        f"{source}: larger than the limit of {MAX_LOGO_BYTES:,} bytes or {MAX_LOGO_PIXELS:,} pixels for a logo. "
        "Save a smaller copy."
    )
    if len(content) > MAX_LOGO_BYTES:
        raise too_large
    picture = None  # It stays None if it has too many pixels to unpack.
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(content), formats=("PNG", "JPEG")) as opened,
        ):
            if opened.width * opened.height <= MAX_LOGO_PIXELS:
                picture = ImageOps.exif_transpose(opened)
    except Image.DecompressionBombError:
        pass
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{source}: not a whole PNG or JPEG picture. Save the logo as one.") from error
    if picture is None:
        raise too_large

    picture = picture.convert("RGBA")
    picture.thumbnail(_LARGEST_KEPT_SIZE)
    picture.info.clear()
    saved = io.BytesIO()
    picture.save(saved, "PNG")
    return _Png(saved.getvalue(), picture.width, picture.height)
