"""A line chart with one curve for each group, such as error rates against the threshold.

- A `Picture` is a chart that is not drawn yet: a drawing function with its arguments.
- Sizes and margins are in inches, except that fonts, lines and markers are in points.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from evenmatch.report import style
from evenmatch.report.document import Picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Points = Sequence[tuple[float, float | None]]
"""The (x, y) points of a curve. A y of None breaks the curve."""
IntervalBand = Sequence[tuple[float, float | None, float | None]]
"""The interval around a curve, as (x, lower limit, upper limit) at each point."""

_BREAK = (math.nan, math.nan)
"""Matplotlib breaks a line at this point."""
_OTHER_GROUPS_COLOUR = "#bcc5ce"


class Axis(NamedTuple):
    """The title and scale of an axis. With `percent`, 0.01 is shown as 1%. A `whole` scale counts in whole numbers."""

    title: str
    percent: bool = False
    scale: Literal["linear", "log", "whole"] = "linear"


def curves(
    lines: Mapping[str, Points],
    coloured: Sequence[str],
    x: Axis,
    y: Axis,
    alt: str,
    *,
    guide: float | None = None,
    marked: Mapping[str, Points] | None = None,
    bands: Mapping[str, IntervalBand] | None = None,
    name: str = "",
) -> list[Picture]:
    """Return a list with the picture of these curves, or an empty list if no point can be drawn.

    Args:
        lines: Each group's curve.
        coloured: The groups that get a colour and a place in the legend, in that order. The curves of the other groups
            are thin and grey, and have neither markers nor a band.
        x: The horizontal axis.
        y: The vertical axis. Its title is the chart's heading.
        alt: What the picture shows, for a reader who cannot see it.
        guide: Where to draw an upright line, such as at the threshold.
        marked: For each group, the points that get a marker.
        bands: For each group, the interval to shade around its curve.
        name: The words that name the picture's file.
    """
    drawable = {group: _with_breaks(points, x, y) for group, points in lines.items()}
    if not any(map(_has_a_point, drawable.values())):
        return []
    data = {
        "lines": drawable,
        "coloured": coloured,
        "x": x,
        "y": y,
        "guide": guide,
        "marked": marked or {},
        "bands": bands or {},
    }
    return [Picture(name or f"{y.title} against {x.title}", alt, style.HALF_WIDTH, _draw, data)]


def _with_breaks(points: Points, x: Axis, y: Axis) -> list[tuple[float, float]]:
    """Return the points with a break in place of each that has no value, or is zero or less on a log axis."""
    drawable = []
    for x_value, y_value in points:
        if y_value is None or (y.scale == "log" and y_value <= 0) or (x.scale == "log" and x_value <= 0):
            drawable.append(_BREAK)
        else:
            drawable.append((x_value, y_value))
    return drawable


def _has_a_point(points: Sequence[tuple[float, float]]) -> bool:
    """Return whether a curve holds anything but breaks."""
    return any(math.isfinite(y_value) for _, y_value in points)


def _draw(
    lines: Mapping[str, Sequence[tuple[float, float]]],
    coloured: Sequence[str],
    x: Axis,
    y: Axis,
    guide: float | None,
    marked: Mapping[str, Points],
    bands: Mapping[str, IntervalBand],
) -> Axes:
    """Draw the chart that `curves` describes."""
    # A group's colour comes from its place in `coloured`, so it stays the same where other groups have no curve.
    drawn_in_colour = [(index, group) for index, group in enumerate(coloured) if lines.get(group)]
    grey_points = _as_one_line([points for group, points in lines.items() if group not in coloured])

    labels = [style.shortened(group, most_letters=28) for _, group in drawn_in_colour]
    if grey_points:
        labels.append("other groups")
    legend_height = style.legend_height(labels)
    axes = style.canvas(style.HALF_WIDTH, height=2.05 + legend_height, bottom=0.42 + legend_height)

    handles = []
    for index, group in drawn_in_colour:
        handles += axes.plot(*zip(*lines[group], strict=True), **style.line_style(index))
        _mark_points(axes, _with_breaks(marked.get(group, ()), x, y), index)
    if grey_points:
        handles += axes.plot(*zip(*grey_points, strict=True), color=_OTHER_GROUPS_COLOUR, linewidth=0.6, zorder=1)
    if guide is not None:
        axes.axvline(guide, color=style.INK, linewidth=0.7)

    _set_up_axes(axes, x, y)
    # The bands come last, so that the curves alone set the range of the axes.
    for index, group in drawn_in_colour:
        _shade_band(axes, bands.get(group, ()), style.line_colour(index))
    style.add_legend(axes, handles, labels)
    return axes


def _as_one_line(lines: Sequence[Sequence[tuple[float, float]]]) -> list[tuple[float, float]]:
    """Return several curves as one, with a break after each. One line is much quicker to draw than hundreds."""
    joined: list[tuple[float, float]] = []
    for points in lines:
        joined.extend(points)
        joined.append(_BREAK)
    return joined


def _mark_points(axes: Axes, points: Sequence[tuple[float, float]], line_index: int) -> None:
    """Draw markers at these points, in the shape and colour of the line that they lie on."""
    if points:
        x_values, y_values = zip(*points, strict=True)
        colour = style.line_colour(line_index)
        axes.plot(x_values, y_values, style.line_marker(line_index), color=colour, markersize=5, zorder=3)


def _set_up_axes(axes: Axes, x: Axis, y: Axis) -> None:
    """Give the drawn curves their titles, scales and ticks. A linear y axis starts just under zero."""
    style.add_heading(axes, y.title)
    if y.scale == "linear":
        _, top = axes.get_ylim()
        axes.set_ylim(-top / 50, top)
    axes.set_xlabel(style.shortened(x.title, most_letters=46))
    style.set_ticks(axes, "x", percent=x.percent, log=x.scale == "log", whole=x.scale == "whole")
    style.set_ticks(axes, "y", percent=y.percent, log=y.scale == "log")


def _shade_band(axes: Axes, band: IntervalBand, colour: str) -> None:
    """Shade an interval without changing the range of the axes.

    A lower limit of 0 has no place on a log axis, so the band then runs to the foot of the chart.
    """
    complete = [(x_value, lower, upper) for x_value, lower, upper in band if lower is not None and upper is not None]
    if not complete:
        return
    # Setting the limits to what they are stops Matplotlib from widening them for the band.
    foot, _ = axes.set_ylim(axes.get_ylim())
    axes.set_xlim(axes.get_xlim())
    x_values, lowers, uppers = zip(*complete, strict=True)
    visible_lowers = [max(lower, foot) for lower in lowers]
    axes.fill_between(x_values, visible_lowers, uppers, color=colour, alpha=0.14, linewidth=0)
