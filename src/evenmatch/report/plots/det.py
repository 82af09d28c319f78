"""The detection error trade-off (DET) curves of several systems in one chart, each with its operating point.

- A `Picture` is a chart that is not drawn yet: a drawing function with its arguments.
- A `Span` is an estimate with its interval, as (estimate, lower, upper).
- Sizes and margins are in inches, except that fonts, lines and markers are in points.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from evenmatch.report import style
from evenmatch.report.document import Picture
from evenmatch.result.base import Span

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NAMED = 3 * style.MOST_COLOURED_LINES
"""This many systems have a look of their own, and a place in the legend. Any others are grey."""
_MOST_AT_HALF_WIDTH = 5
_LONGEST_NAME = 40
_MARKER_FILLS = ("full", "none", "left")
_OTHER_SYSTEMS_LOOK: dict[str, Any] = {
    "color": "#bcc5ce",
    "linewidth": 0.6,
    "marker": "o",
    "markersize": 3,
    "zorder": 1,
}


class DetCurve(NamedTuple):
    """One system's curve and operating point."""

    name: str
    points: Sequence[tuple[float, float]]
    """The false positive and the false negative rate at each threshold. It is empty if there is only the one point."""
    false_positive: Span
    """The rate at the operating point, as is `false_negative`."""
    false_negative: Span

    @property
    def operating_point(self) -> tuple[float, float]:
        """Where the marker stands. A log axis has no 0, so a rate of 0 stands at the upper limit of its interval."""
        x, y = self.false_positive, self.false_negative
        return x.estimate or x.upper or math.nan, y.estimate or y.upper or math.nan


def det_of_systems(curves: Sequence[DetCurve], x_title: str, y_title: str, alt: str, name: str) -> list[Picture]:
    """Return a list with the picture of these curves, or an empty list if no operating point can be drawn.

    `y_title` is the chart's heading, `alt` says what it shows, and `name` names its file.
    """
    if not any(math.isfinite(sum(curve.operating_point)) for curve in curves):
        return []
    width = style.HALF_WIDTH if len(curves) <= _MOST_AT_HALF_WIDTH else style.FULL_WIDTH
    data = {"curves": curves, "x_title": x_title, "y_title": y_title, "width": width}
    return [Picture(name or "det", alt, width, _draw, data)]


def _draw(curves: Sequence[DetCurve], x_title: str, y_title: str, width: float) -> Axes:
    """Draw the chart that `det_of_systems` describes."""
    labels = [_label(curve) for curve in curves[:MOST_NAMED]]
    if len(curves) > MOST_NAMED:
        labels.append("other systems")
    legend_height = style.legend_height(labels, width)
    axes = style.canvas(width, height=1.5 + 0.35 * width + legend_height, bottom=0.42 + legend_height)

    handles = []
    for index, curve in enumerate(curves):
        look = _look(index)
        on_log_axes = [(x, y) if x > 0 and y > 0 else (math.nan, math.nan) for x, y in curve.points]
        if not on_log_axes:
            look["linestyle"] = "none"
        # The operating point is the line's first point and its only marker, so that the legend shows both.
        points = [curve.operating_point, (math.nan, math.nan), *on_log_axes]
        handles += axes.plot(*zip(*points, strict=True), markevery=[0], **look)

    style.add_heading(axes, y_title)
    axes.set_xlabel(x_title)
    style.set_ticks(axes, "x", percent=True, log=True)
    style.set_ticks(axes, "y", percent=True, log=True)
    style.add_legend(axes, handles[: len(labels)], labels)
    return axes


def _label(curve: DetCurve) -> str:
    """Return a system's name for the legend, with a warning if its marker stands at an upper limit."""
    name = style.shortened(curve.name, _LONGEST_NAME)
    if curve.false_positive.estimate and curve.false_negative.estimate:
        return name
    return f"{name} (0 is drawn at its upper limit)"


def _look(index: int) -> dict[str, Any]:
    """Return the Matplotlib keywords of a system's line. Once the colours run out, they return with other markers."""
    if index >= MOST_NAMED:
        return dict(_OTHER_SYSTEMS_LOOK)
    turn = index // style.MOST_COLOURED_LINES
    return {
        "color": style.line_colour(index),
        "linestyle": style.DASHES[(index + turn) % len(style.DASHES)],
        "linewidth": 1.0,
        "marker": style.line_marker(index + turn),
        "markersize": 6,
        "fillstyle": _MARKER_FILLS[turn],
    }
