"""A forest plot: one line for each estimate, with a marker at the estimate and a bar along its interval.

An arrowhead marks an interval that runs on beyond the edge of the plot.

- A `Span` is an estimate with its interval, as (estimate, lower, upper). Any of the three may be None.
- A `Picture` is a chart that is not drawn yet: a drawing function with its arguments.
- Sizes and margins are in inches, except that fonts, lines and markers are in points.
- A *guide* is an upright reference line, and a *band* is a shaded range of values.
"""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from evenmatch.errors import printable
from evenmatch.report import style
from evenmatch.report.document import Picture
from evenmatch.result.base import Span

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LineKind = Literal["plain", "significant", "significantly_lower", "withheld"]
"""What a line's colour and marker say about its estimate. A `withheld` group enters no comparison."""

_COLOUR_AND_MARKER: dict[LineKind, tuple[str, str]] = {
    "plain": (style.BLUE, "o"),
    "significant": (style.RED, "D"),
    "significantly_lower": (style.BLUE, "D"),
    "withheld": ("#9aa5b0", "x"),
}
_BAND_COLOUR = "#e9f2f8"
_LONGEST_NAME = 29
_PANEL_LINE_HEIGHT = 0.13
_SPACE_BETWEEN_PANELS = 0.28
_LETTERS_PER_INCH_OF_TITLE = 14


class ForestLine(NamedTuple):
    """One line of a forest plot: a name, and an estimate with its interval."""

    name: str
    span: Span
    kind: LineKind = "plain"
    remark: str = ""
    """Words that stand in place of an estimate."""


class Panel(NamedTuple):
    """One of several forest plots that stand side by side, such as that of one system."""

    title: str
    parts: Mapping[str, Sequence[ForestLine]]
    """The lines under each subheading. Every panel has the same subheadings and names."""
    guide: float | None = None


def forest(
    parts: Mapping[str, Sequence[ForestLine]],
    title: str,
    alt: str,
    *,
    guide: float | None = None,
    band: tuple[float, float] | None = None,
    percent: bool = False,
    log: bool = False,
    name: str = "",
) -> Picture:
    """Return the picture of a forest plot.

    Args:
        parts: The lines under each subheading, such as the groups of each variable.
        title: The plot's heading.
        alt: What the picture shows, for a reader who cannot see it.
        guide: Where to draw an upright dashed line, such as at the overall rate.
        band: A range of values to shade.
        percent: Whether the values are rates. The axis is then in per cent, and starts at zero.
        log: Whether the axis is logarithmic.
        name: The words that name the picture's file.
    """
    data = {"parts": parts, "title": title, "guide": guide, "band": band, "percent": percent, "log": log}
    return Picture(name or f"forest {title}", alt, style.HALF_WIDTH, _draw, data)


def forest_panels(panels: Sequence[Panel], title: str, alt: str, *, percent: bool, name: str) -> Picture:
    """Return the picture of forest plots side by side, which share their names and the range of their axes.

    The other arguments are those of `forest`.
    """
    return Picture(name, alt, style.FULL_WIDTH, _draw_panels, {"panels": panels, "title": title, "percent": percent})


def _draw_panels(panels: Sequence[Panel], title: str, percent: bool) -> Axes:
    """Draw the plots that `forest_panels` describes, and return the axes of the first."""
    heading_at_row, line_at_row = _assign_rows(panels[0].parts)
    row_count = len(heading_at_row) + len(line_at_row)
    left = _left_margin(list(panels[0].parts), list(line_at_row.values()))
    step = (style.FULL_WIDTH - left) / len(panels)
    width = step - _SPACE_BETWEEN_PANELS
    titles = [_title_lines(panel.title, step) for panel in panels]
    top = 0.3 + max(map(len, titles)) * style.LINE_HEIGHT
    height = row_count * _PANEL_LINE_HEIGHT + top + 0.24
    first = style.canvas(
        style.FULL_WIDTH, height, left=left, right=style.FULL_WIDTH - left - width, top=top, bottom=0.24
    )
    style.add_heading(first, title)
    _write_names(first, heading_at_row, line_at_row)

    lines_of_panels = [_assign_rows(panel.parts)[1] for panel in panels]
    every_line = [line for lines in lines_of_panels for line in lines.values()]
    guides = [panel.guide for panel in panels if panel.guide is not None]
    low, high = _axis_range(every_line, guides, log=False, from_zero=percent)
    for position, panel in enumerate(panels):
        axes = first
        if position > 0:
            box = first.get_position().translated(position * step / style.FULL_WIDTH, 0)
            axes = first.figure.add_axes(box.bounds)
            axes.set_yticks([])
        axes.set_title("\n".join(titles[position]), size=style.FONT_SIZE, weight="normal", pad=3)
        _draw_lines(axes, lines_of_panels[position], panel.guide, (low, high), row_count, log=False)
        style.set_ticks(axes, "x", percent=percent, most=4)
    return first


def _title_lines(title: str, width: float) -> list[str]:
    """Break a panel's title into one or two lines that fit its width."""
    letters = int(width * _LETTERS_PER_INCH_OF_TITLE)
    first, *others = textwrap.wrap(printable(title), letters) or [""]
    lines = [first, " ".join(others)] if others else [first]
    return [style.shortened(line, letters) for line in lines]


def _draw(
    parts: Mapping[str, Sequence[ForestLine]],
    title: str,
    guide: float | None,
    band: tuple[float, float] | None,
    percent: bool,
    log: bool,
) -> Axes:
    """Draw the plot that `forest` describes. Each subheading and each line takes one row, counted from the top."""
    heading_at_row, line_at_row = _assign_rows(parts)
    lines = list(line_at_row.values())
    row_count = len(heading_at_row) + len(line_at_row)
    height = row_count * style.LINE_HEIGHT + 0.55
    left = _left_margin(list(parts), lines)
    axes = style.canvas(style.HALF_WIDTH, height, left=left, right=0.2, top=0.24, bottom=0.24)
    style.add_heading(axes, title)

    landmarks = [] if guide is None else [guide]
    landmarks.extend(band or ())
    low, high = _axis_range(lines, landmarks, log, from_zero=percent)

    _write_names(axes, heading_at_row, line_at_row)
    if band:
        axes.axvspan(*band, color=_BAND_COLOUR, linewidth=0, zorder=0)
    _draw_lines(axes, line_at_row, guide, (low, high), row_count, log)
    style.set_ticks(axes, "x", percent=percent, log=log)
    return axes


def _draw_lines(
    axes: Axes,
    line_at_row: Mapping[int, ForestLine],
    guide: float | None,
    axis_range: tuple[float, float],
    row_count: int,
    log: bool,
) -> None:
    """Draw the guide, and each line's estimate and interval or else its remark."""
    low, high = axis_range
    for row, line in line_at_row.items():
        if line.remark:
            x = low if guide is None else guide
            alignment = "left" if _more_room_on_the_right(x, low, high, log) else "right"
            axes.text(x, row, f"\u00a0{line.remark}\u00a0", ha=alignment, va="center", size=6.3, color=style.GREY)
    if guide is not None:
        axes.axvline(guide, color=style.GREY, linewidth=0.7, linestyle=style.GUIDE_DASHES)
    for kind in _COLOUR_AND_MARKER:
        span_at_row = {row: line.span for row, line in line_at_row.items() if line.kind == kind}
        _draw_spans(axes, span_at_row, kind, low, high)
    axes.set(xlim=(low, high), ylim=(row_count - 0.4, -0.5))
    axes.spines["left"].set_visible(False)


def _write_names(axes: Axes, heading_at_row: Mapping[int, str], line_at_row: Mapping[int, ForestLine]) -> None:
    """Write the subheadings and the lines' names to the left of the axes."""
    from matplotlib.transforms import blended_transform_factory

    headings = {row: style.shortened(heading, most_letters=44) for row, heading in heading_at_row.items()}
    names = {row: style.shortened(line.name, _LONGEST_NAME) for row, line in line_at_row.items()}
    if not style.has_own_figure(axes):
        # As the labels of ticks, they get their room from the layout of the user's figure.
        axes.set_yticks([*headings, *names], [*headings.values(), *names.values()])
        axes.tick_params(axis="y", length=0)
        for label in axes.get_yticklabels()[: len(headings)]:
            label.set(style="italic", color=style.GREY)
        return
    # They are placed across the figure from its left edge, and down it by their row.
    margin = blended_transform_factory(axes.figure.transFigure, axes.transData)
    for row, text in headings.items():
        axes.text(0.005, row, text, transform=margin, va="center", style="italic", color=style.GREY)
    for row, text in names.items():
        axes.text(0.03, row, text, transform=margin, va="center")
    axes.set_yticks([])


def _assign_rows(parts: Mapping[str, Sequence[ForestLine]]) -> tuple[dict[int, str], dict[int, ForestLine]]:
    """Return the subheadings by their row, and the lines by their row."""
    heading_at_row = {}
    line_at_row = {}
    row = 0
    for heading, lines in parts.items():
        heading_at_row[row] = heading
        row += 1
        for line in lines:
            line_at_row[row] = line
            row += 1
    return heading_at_row, line_at_row


def _left_margin(headings: Sequence[str], lines: Sequence[ForestLine]) -> float:
    """Return the width to leave for the names. A long subheading may run on into the plot, since its row is empty."""
    for_names = style.text_width([style.shortened(line.name, _LONGEST_NAME) for line in lines]) + 0.2
    for_headings = min(0.9, style.text_width(headings) + 0.08)
    return min(max(for_names, for_headings), 2.05)


def _more_room_on_the_right(x: float, low: float, high: float, log: bool) -> bool:
    """Return whether `x` lies in the left half of an axis from `low` to `high`."""
    if log:
        return high / x > x / low
    return high - x > x - low


def _axis_range(
    lines: Sequence[ForestLine], landmarks: Sequence[float], log: bool, from_zero: bool
) -> tuple[float, float]:
    """Return the two ends of an axis that holds the estimates and the `landmarks`: the guide and the ends of the band.

    On a log axis or one from zero, a very wide interval is cut off so that it does not squeeze the rest. An axis from
    zero ends near 2.5 times the highest estimate or landmark at most. The lines of withheld groups are ignored unless
    there are no others.
    """
    spans = [line.span for line in lines if line.kind != "withheld"]
    if not spans:
        spans = [line.span for line in lines]
    points = [*landmarks, *(span.estimate for span in spans if span.estimate is not None)]
    points_and_limits = list(points)
    for span in spans:
        points_and_limits.extend(limit for limit in (span.lower, span.upper) if limit is not None)

    if log:
        return _log_range(points, points_and_limits)
    low = min(points_and_limits, default=0)
    high = max(points_and_limits, default=1)
    if from_zero:
        cut_off = min(high, 2.5 * max(points, default=0))
        # If every estimate is zero, the limits set the range.
        high = (cut_off or high or 1) * 1.04
        return -high / 60, high
    padding = (high - low) / 16 or 1
    return low - padding, high + padding


def _log_range(points: Sequence[float], points_and_limits: Sequence[float]) -> tuple[float, float]:
    """Return the ends of a log axis, with a little padding.

    The axis holds all the `points` (estimates and landmarks). It holds the intervals' limits only as far as a factor of
    4 beyond the outermost points.
    """
    points = [value for value in points if value > 0] or [1]
    points_and_limits = [value for value in points_and_limits if value > 0] or [1]
    low = max(min(points_and_limits), min(points) / 4)
    high = min(max(points_and_limits), max(points) * 4)
    padding = max(1.1, (high / low) ** 0.06)
    return low / padding, high * padding


def _draw_spans(axes: Axes, span_at_row: Mapping[int, Span], kind: LineKind, low: float, high: float) -> None:
    """Draw the bars, markers and arrowheads of all lines of one kind, on an axis from `low` to `high`."""
    colour, marker = _COLOUR_AND_MARKER[kind]
    bars: list[tuple[float, int]] = []  # All bars are one Matplotlib line, which a NaN breaks.
    estimates = []
    left_arrows = []
    right_arrows = []
    for row, span in span_at_row.items():
        if span.lower is not None:
            upper = math.inf if span.upper is None else span.upper  # Without an upper limit, the interval has no end.
            bars += [(_clamp(span.lower, low, high), row), (_clamp(upper, low, high), row), (math.nan, row)]
            if span.lower < low:
                left_arrows.append((low, row))
            if upper > high:
                right_arrows.append((high, row))
        if span.estimate is not None and low <= span.estimate <= high:
            estimates.append((span.estimate, row))

    if bars:
        axes.plot(*zip(*bars, strict=True), color=colour, solid_capstyle="butt")
    for points, shape, size in ((estimates, marker, 4), (left_arrows, "<", 3), (right_arrows, ">", 3)):
        if points:
            axes.plot(*zip(*points, strict=True), shape, color=colour, markersize=size, clip_on=False)


def _clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
