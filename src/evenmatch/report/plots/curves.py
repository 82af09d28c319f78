"""One line for each group."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from evenmatch.report import style
from evenmatch.report.document import Picture

Points = Sequence[tuple[float, float | None]]


class Axis(NamedTuple):
    title: str
    percent: bool = False
    scale: Literal["linear", "log", "whole"] = "linear"


def _drawable(points: Points, x: Axis, y: Axis) -> list[tuple[float, float]]:
    """A log axis has no place for zero, so the line breaks there."""
    return [
        (math.nan, math.nan) if b is None or (y.scale == "log" and b <= 0) or (x.scale == "log" and a <= 0) else (a, b)
        for a, b in points
    ]


def curves(
    lines: Mapping[str, Points],
    named: Sequence[str],
    x: Axis,
    y: Axis,
    alt: str,
    *,
    guide: float | None = None,
    marked: Mapping[str, Points] | None = None,
) -> list[Picture]:
    """A picture, if there is anything to draw. Lines that are not `named` are grey."""
    drawn = {name: _drawable(points, x, y) for name, points in lines.items()}
    if not any(math.isfinite(b) for points in drawn.values() for _, b in points):
        return []
    rest = [point for name, points in drawn.items() if name not in named for point in (*points, (math.nan,) * 2)]
    labels = [style.label(name, 20) for name in named if drawn.get(name)] + ["other groups"] * bool(rest)
    room = style.legend_height(labels)
    with style.canvas(style.HALF, 2.05 + room, bottom=0.42 + room) as axes:
        handles = []
        for index, name in enumerate(named):
            if drawn.get(name):
                look = style.line_style(index)
                handles += axes.plot(*zip(*drawn[name], strict=True), **look)
                if marked and (spots := _drawable(marked.get(name, ()), x, y)):
                    marker = style.MARKERS[index % len(style.MARKERS)]
                    axes.plot(*zip(*spots, strict=True), marker, color=look["color"], markersize=5, zorder=3)
        if rest:
            handles += axes.plot(*zip(*rest, strict=True), color="#bcc5ce", linewidth=0.6, zorder=1)
        if guide is not None:
            axes.axvline(guide, color=style.INK, linewidth=0.7)
        axes.figure.text(0.005, 1 - 0.13 / (2.05 + room), style.label(y.title, 52), weight="bold")
        if y.scale == "linear":
            top = axes.get_ylim()[1]
            axes.set_ylim(-top / 50, top)
        axes.set_xlabel(style.label(x.title, 46))
        style.ticks(axes, "x", percent=x.percent, log=x.scale == "log", whole=x.scale == "whole")
        style.ticks(axes, "y", percent=y.percent, log=y.scale == "log")
        style.legend(axes, handles, labels)
        return [style.picture(axes, alt)]
