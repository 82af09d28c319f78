"""The document as PDF/A. All text reaches the fixed template as JSON, so none is read as markup."""

import json
import re
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from evenmatch.errors import InputError
from evenmatch.report.document import Document
from evenmatch.report.renderers.outline import Node, outline

_LINE = 112
"""About how many digits of table text fit across the page."""
_PADDING = 1.8


def require_typst() -> None:
    if find_spec("typst") is None:
        raise InputError("PDF output needs the `pdf` extra. Install it with: pip install 'evenmatch[pdf]'")


def _length(cell: str | Node) -> float:
    """In widths of a digit."""
    if isinstance(cell, str):
        return len(cell) - 0.5 * sum(map(cell.count, " .,()[]iltfr")) + 0.5 * sum(map(cell.count, "%mMW"))
    if "tone" in cell:
        return _length(cell["text"]) + 1.6
    return max(_length(cell["text"]), 0.9 * _length(cell["below"]))


def _widths(table: Node) -> list[float]:
    """Each column's share of the page. Text gives way where the page is too narrow, and numbers do not."""
    least, wanted = [], []
    by_column = zip(*(row["cells"] for row in table["rows"] if "cells" in row), strict=True)
    previous = ""
    for column, cells in zip(table["columns"], by_column, strict=True):
        kind, longest = column["kind"], max(map(_length, cells))
        padding = _PADDING * (1.8 if previous == "number" != kind else 1)
        title = max(map(_length, column["title"].split()), default=0) * 1.12
        marks = max((_length(cell) for cell in cells if isinstance(cell, dict) and "tone" in cell), default=0)
        floor = {"number": longest * 1.04, "name": min(longest, 16), "prose": min(longest, 20)}[kind]
        least.append(max(title, marks, floor) + padding)
        comfortable = max(min(longest, 90 if kind == "prose" else 34), 0.65 * _length(column["title"]))
        wanted.append(max(least[-1], comfortable + padding))
        previous = kind
    spare, asked = max(0, _LINE - sum(least)), sum(wanted) - sum(least)
    share = min(1, spare / asked) if asked else 0
    return [low + share * (high - low) for low, high in zip(least, wanted, strict=True)]


def _walk(nodes: list[Node], section: Node) -> Iterator[tuple[Node, Node]]:
    """Every node, with the section that holds it."""
    for node in nodes:
        yield node, section
        yield from _walk(node.get("blocks", []), node if node["type"] == "section" else section)


def _for_paper(document: Document) -> Node:
    """The outline with its tables measured, and what is folded moved to an annex."""
    data = outline(document)
    annex: dict[str, list[Node]] = {}
    for node, section in list(_walk([*data["summary"], *data["sections"]], {"number": "", "title": "Summary"})):
        if node["type"] == "table":
            node["widths"] = _widths(node)
            node["crowding"] = max(1, sum(node["widths"]) / _LINE)
        elif node["type"] == "fold":
            title = f"From {section['number']} {section['title']}"
            annex.setdefault(title, []).append({"blocks": node.pop("blocks"), **node})
    return data | {"annex": [{"title": title, "folds": folds} for title, folds in annex.items()]}


def _timestamp(created: str) -> int:
    try:
        moment = datetime.fromisoformat(created)
    except ValueError:
        moment = datetime.now(UTC)
    return int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())


def _fonts(folder: Path) -> Any:
    """The machine's fonts, and Matplotlib's DejaVu Sans for a machine that has none."""
    import matplotlib
    import typst

    # Its folder also has a font of placeholder boxes, which would hide a missing character.
    for font in Path(matplotlib.get_data_path(), "fonts", "ttf").glob("DejaVuSans[.-]*"):
        shutil.copy(font, folder)
    return typst.Fonts(font_paths=[folder])


def to_pdf(document: Document, created: str) -> bytes:
    require_typst()
    import typst

    try:
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            return typst.compile(
                files("evenmatch.report").joinpath("templates", "report.typ").read_bytes(),
                sys_inputs={"document": json.dumps(_for_paper(document))},
                font_paths=_fonts(Path(folder)),
                pdf_standards=["a-2b"],
                timestamp=_timestamp(created),
            )
    except typst.TypstError as error:
        if missing := re.search(r"the text `?(.+?)`? (?:could not be displayed|contains)", error.message):
            raise InputError(
                f"report.pdf: no installed font can show {missing[1]}. Install a font that has it, such as "
                "one of the Noto family, or leave `pdf` out of --format."
            ) from None
        raise
