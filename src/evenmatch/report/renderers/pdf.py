"""The document as a PDF/A file, typeset by Typst.

The document comes as an *outline*: its blocks as nested dictionaries (`Node`), with a `Drawing` for each chart.
All text reaches the fixed template, `templates/report.typ`, as JSON, so that none of it can be read as markup. Typst
and Matplotlib are imported inside the functions, since they are slow to load and only a PDF needs them here.
"""

import json
import re
import shutil
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from evenmatch.errors import InputError
from evenmatch.report.renderers.outline import Drawing, Node, drawings
from evenmatch.report.renderers.paper import for_paper
from evenmatch.report.style import TONES

_MISSING_GLYPH_MESSAGE = re.compile(r"the text `?(?P<text>.+?)`? (?:could not be displayed|contains)")
"""Typst's error for a character that no font has, which PDF/A does not allow."""


def to_pdf(document: Node) -> bytes:
    """Return the content of report.pdf, given an outline with its "cover" and the time that it was "created"."""
    import typst

    template = files("evenmatch.report").joinpath("templates", "report.typ").read_bytes()
    on_paper = for_paper(document)
    Drawing.draw_all(drawings(on_paper), "svg")
    document_json = json.dumps(on_paper | {"tones": TONES}, default=_as_json)
    try:
        with TemporaryDirectory(ignore_cleanup_errors=True) as font_folder:
            return typst.compile(
                template,
                sys_inputs={"document": document_json},
                font_paths=_fonts(Path(font_folder)),
                pdf_standards=["a-2b"],
                timestamp=int(document["created"].timestamp()),
            )
    except typst.TypstError as error:
        if missing := _MISSING_GLYPH_MESSAGE.search(error.message):
            raise InputError(
                f"report.pdf: no installed font can show {missing['text']}. Install a font that has it, such as "
                "one of the Noto family, or leave `pdf` out of --format."
            ) from None
        raise


def _as_json(value: Drawing | bytes | datetime) -> object:
    """Return the JSON form of the parts of an outline that have none: pictures, the logo's bytes and the date."""
    if isinstance(value, Drawing):
        return {"svg": value.image("svg").decode(), "width": value.width, "alt": value.alt}
    if isinstance(value, bytes):
        return list(value)
    return str(value)


def _fonts(empty_folder: Path) -> Any:
    """Return the machine's fonts, together with Matplotlib's DejaVu Sans for a machine that has none.

    DejaVu Sans is copied into `empty_folder`, which must last until the PDF is made.
    """
    import matplotlib
    import typst

    # DejaVu is copied out, since Matplotlib's folder also has a font of boxes that would hide a missing character.
    for font in Path(matplotlib.get_data_path(), "fonts", "ttf").glob("DejaVuSans[.-]*"):
        shutil.copy(font, empty_folder)
    return typst.Fonts(font_paths=[empty_folder])
