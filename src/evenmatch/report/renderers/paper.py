"""What PDF and Word share: tables measured for a page, and an annex for what a screen folds away."""

from copy import copy

from evenmatch.report.renderers.outline import Node, walk

_LINE = 112
"""About how many digits of table text fit across the page."""
_PADDING = 1.8


def _length(cell: str | Node) -> float:
    """In widths of a digit."""
    if isinstance(cell, str):
        return len(cell) - 0.5 * sum(map(cell.count, " .,()[]iltfr")) + 0.5 * sum(map(cell.count, "%mMW"))
    if "passages" in cell:
        return _length(cell["text"])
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


def _copied(nodes: list[Node]) -> list[Node]:
    return [node | {"blocks": _copied(node["blocks"])} if "blocks" in node else copy(node) for node in nodes]


def for_paper(outline: Node) -> Node:
    """The outline with its tables measured, and what is folded moved to an annex."""
    data = outline | {part: _copied(outline[part]) for part in ("summary", "sections")}
    annex: dict[str, list[Node]] = {}
    for node, section in list(walk(data)):
        if node["type"] == "table":
            node["widths"] = _widths(node)
            node["crowding"] = sum(node["widths"]) / _LINE
        elif node["type"] == "fold":
            title = f"From {section['number']} {section['title']}"
            annex.setdefault(title, []).append({"blocks": node.pop("blocks"), **node})
    return data | {"annex": [{"title": title, "folds": folds} for title, folds in annex.items()]}
