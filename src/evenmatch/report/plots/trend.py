"""A figure for each period, with its interval and any alarm."""

import math
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from evenmatch.report import style
from evenmatch.report.document import Picture
from evenmatch.report.plots.curves import Axis
from evenmatch.report.view import Span

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_WITH_BARS = 24
"""Over more periods, intervals are drawn as a band."""


def trend(
    lines: Mapping[str, Mapping[str, Span]],
    y: Axis,
    alt: str,
    *,
    alarms: Mapping[str, Collection[str]] | None = None,
    baseline: int = 0,
    level: float | None = None,
    width: float = style.FULL,
    name: str = "",
) -> list[Picture]:
    """A picture, if there is anything to draw, of each group's value by period.

    Periods run in the order of their names. `alarms` has the periods to ring for each group, the first `baseline`
    periods are shaded, and `level` is a dashed line across.
    """
    if all(span.estimate is None for spans in lines.values() for span in spans.values()):
        return []
    data = {"lines": lines, "y": y, "alarms": alarms or {}, "baseline": baseline, "level": level, "width": width}
    return [Picture(name or f"trend {y.title}", alt, width, _plot, data)]


def _plot(
    lines: Mapping[str, Mapping[str, Span]], y: Axis, alarms: Mapping[str, Collection[str]], baseline: int,
    level: float | None, width: float,
) -> "Axes":  # fmt: skip
    periods = sorted({period for spans in lines.values() for period in spans})
    labels = [style.label(group, 20) for group in lines] + ["alarm"] * any(alarms.get(group) for group in lines)
    room = style.legend_height(labels, width)
    axes = style.canvas(width, 2.0 + room, right=0.3, bottom=0.26 + room)
    bars = len(periods) <= MOST_WITH_BARS
    handles, rings = [], []
    for index, (group, spans) in enumerate(lines.items()):
        look = style.line_style(index)
        places = [place + 0.4 * bars * ((index + 0.5) / len(lines) - 0.5) for place in range(len(periods))]
        values, lowers, uppers = (
            [math.nan if value is None else value for value in column]
            for column in zip(*(spans.get(period, (None,) * 3) for period in periods), strict=True)
        )
        if bars:
            axes.vlines(places, lowers, uppers, color=look["color"], linewidth=0.7, alpha=0.7)
        else:
            axes.fill_between(places, lowers, uppers, color=look["color"], alpha=0.14, linewidth=0)
        marker = style.MARKERS[index % len(style.MARKERS)]
        handles += axes.plot(places, values, marker=marker, markersize=3 if bars else 1.5, **look)
        rings += [(places[at], values[at]) for at, period in enumerate(periods) if period in alarms.get(group, ())]
    if rings:
        handles += axes.plot(*zip(*rings, strict=True), "o", color=style.INK, markerfacecolor="none", markersize=9)
    if baseline:
        axes.axvspan(-0.5, baseline - 0.5, color="#f1f4f6", linewidth=0, zorder=0)
        axes.text(-0.5, 0.98, "\u00a0baseline", transform=axes.get_xaxis_transform(), va="top", color=style.GREY)
    if level is not None:
        axes.axhline(level, color=style.GREY, linewidth=0.8, linestyle=(0, (3, 2)))
    if y.scale == "linear":
        # One thin period's interval must not flatten all the lines.
        highest = max(span.estimate or 0 for spans in lines.values() for span in spans.values())
        top = min(axes.get_ylim()[1], 2 * max(highest, level or 0) or math.inf)
        axes.set_ylim(-top / 50, top)
    style.heading(axes, y.title)
    style.ticks(axes, "y", percent=y.percent, log=y.scale == "log")
    stride = math.ceil(len(periods) * (style.text_width(periods) + 0.12) / (width - 0.9))
    axes.set_xticks(range(0, len(periods), stride), [style.label(period) for period in periods[::stride]])
    axes.set_xlim(-0.5, len(periods) - 0.5)
    axes.grid(False, axis="x")
    style.legend(axes, handles, labels)
    return axes
