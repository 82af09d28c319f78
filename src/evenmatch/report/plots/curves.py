"""One line for each group."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from evenmatch.report import style
from evenmatch.report.document import Picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Points = Sequence[tuple[float, float | None]]
Limits = Sequence[tuple[float, float | None, float | None]]
"""Places, each with the lower and upper limit there."""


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
    level: float | None = None,
    marked: Mapping[str, Points] | None = None,
    bands: Mapping[str, Limits] | None = None,
    name: str = "",
) -> list[Picture]:
    """A picture, if there is anything to draw. Lines that are not `named` are grey, and have no band.

    `guide` is an upright line, such as the threshold, and `level` a dashed one across, such as a limit.
    """
    drawn = {group: _drawable(points, x, y) for group, points in lines.items()}
    if not any(math.isfinite(b) for points in drawn.values() for _, b in points):
        return []
    data = {
        "lines": drawn, "named": named, "x": x, "y": y, "guide": guide, "level": level, "marked": marked or {},
        "bands": bands or {},
    }  # fmt: skip
    return [Picture(name or f"{y.title} against {x.title}", alt, style.HALF, _plot, data)]


def _plot(
    lines: Mapping[str, Sequence[tuple[float, float]]], named: Sequence[str], x: Axis, y: Axis, guide: float | None,
    level: float | None, marked: Mapping[str, Points], bands: Mapping[str, Limits],
) -> "Axes":  # fmt: skip
    rest = [point for name, points in lines.items() if name not in named for point in (*points, (math.nan,) * 2)]
    shown = [(index, name) for index, name in enumerate(named) if lines.get(name)]
    labels = [style.label(name, 20) for _, name in shown] + ["other groups"] * bool(rest)
    room = style.legend_height(labels)
    axes = style.canvas(style.HALF, 2.05 + room, bottom=0.42 + room)
    handles = []
    for index, name in shown:
        look = style.line_style(index)
        handles += axes.plot(*zip(*lines[name], strict=True), **look)
        if spots := _drawable(marked.get(name, ()), x, y):
            marker = style.MARKERS[index % len(style.MARKERS)]
            axes.plot(*zip(*spots, strict=True), marker, color=look["color"], markersize=5, zorder=3)
    if rest:
        handles += axes.plot(*zip(*rest, strict=True), color="#bcc5ce", linewidth=0.6, zorder=1)
    if guide is not None:
        axes.axvline(guide, color=style.INK, linewidth=0.7)
    if level is not None:
        axes.axhline(level, color=style.GREY, linewidth=0.8, linestyle=(0, (3, 2)))
    style.heading(axes, y.title)
    if y.scale == "linear":
        top = axes.get_ylim()[1]
        axes.set_ylim(-top / 50, top)
    axes.set_xlabel(style.label(x.title, 46))
    style.ticks(axes, "x", percent=x.percent, log=x.scale == "log", whole=x.scale == "whole")
    style.ticks(axes, "y", percent=y.percent, log=y.scale == "log")
    for index, name in shown:
        _shade(axes, bands.get(name, ()), style.line_style(index)["color"])
    style.legend(axes, handles, labels)
    return axes


def _shade(axes: "Axes", limits: Limits, colour: str) -> None:
    """The lines set the range, and a band runs to its edge: a lower limit of 0 has no place on a log axis."""
    if known := [(place, lower, upper) for place, lower, upper in limits if lower is not None and upper is not None]:
        floor, _ = axes.set_ylim(axes.get_ylim())
        axes.set_xlim(axes.get_xlim())
        places, lowers, uppers = zip(*known, strict=True)
        axes.fill_between(places, [max(low, floor) for low in lowers], uppers, color=colour, alpha=0.14, linewidth=0)
