"""A trend chart: each group's rate in each period, with its intervals and a ring around each alarm.

- A `Span` is an estimate with its interval, as (estimate, lower, upper). Any of the three may be None.
- A `Picture` is a chart that is not drawn yet: a drawing function with its arguments.
- Sizes and margins are in inches, except that fonts, lines and markers are in points.
- An *alarm* marks a period in which a group's rate rose by more than chance explains.
- The *baseline* is the first few periods, which raise no alarm and which later ones are compared with.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from evenmatch.report import style
from evenmatch.report.document import Picture
from evenmatch.result.base import Span

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_MOST_PERIODS_WITH_BARS = 24
"""Over more periods than this, the intervals are drawn as a band and not as a bar for each period."""
_BASELINE_COLOUR = "#f1f4f6"
_NO_RATE = Span(None, None, None)


def trend(
    lines: Mapping[str, Mapping[str, Span]],
    title: str,
    alt: str,
    *,
    alarms: Mapping[str, Collection[str]],
    baseline_count: int,
    name: str = "",
) -> list[Picture]:
    """Return a list with the picture of these trends, or an empty list if no rate is known.

    Args:
        lines: The rate and its interval, by group and then by period. Periods run in the order of their names.
        title: The chart's heading.
        alt: What the picture shows, for a reader who cannot see it.
        alarms: For each group, the periods to ring.
        baseline_count: How many of the first periods to shade as the baseline.
        name: The words that name the picture's file.
    """
    if not _estimates(lines):
        return []
    data = {"lines": lines, "title": title, "alarms": alarms, "baseline_count": baseline_count}
    return [Picture(name or f"trend {title}", alt, style.FULL_WIDTH, _draw, data)]


def _estimates(lines: Mapping[str, Mapping[str, Span]]) -> list[float]:
    """Return every rate that is known, of any group and period."""
    estimates: list[float] = []
    for span_by_period in lines.values():
        estimates.extend(span.estimate for span in span_by_period.values() if span.estimate is not None)
    return estimates


def _draw(
    lines: Mapping[str, Mapping[str, Span]], title: str, alarms: Mapping[str, Collection[str]], baseline_count: int
) -> Axes:
    """Draw the chart that `trend` describes. Periods stand at 0, 1, 2 and so on along the horizontal axis."""
    all_periods: set[str] = set()
    for span_by_period in lines.values():
        all_periods.update(span_by_period)
    periods = sorted(all_periods)
    labels = [style.shortened(group, most_letters=20) for group in lines]
    if any(alarms.get(group) for group in lines):
        labels.append("alarm")
    legend_height = style.legend_height(labels, style.FULL_WIDTH)
    axes = style.canvas(style.FULL_WIDTH, height=2.0 + legend_height, right=0.3, bottom=0.26 + legend_height)

    with_bars = len(periods) <= _MOST_PERIODS_WITH_BARS
    handles = []
    rings = []
    for index, (group, span_by_period) in enumerate(lines.items()):
        # The groups' bars stand side by side, so that none hides another.
        shift = 0.4 * ((index + 0.5) / len(lines) - 0.5) if with_bars else 0.0
        x_values = [position + shift for position in range(len(periods))]
        spans = [span_by_period.get(period, _NO_RATE) for period in periods]
        handles.append(_draw_group(axes, x_values, spans, index, with_bars))
        for period, x, span in zip(periods, x_values, spans, strict=True):
            if period in alarms.get(group, ()):
                rings.append((x, _or_nan(span.estimate)))
    if rings:
        handles += axes.plot(*zip(*rings, strict=True), "o", color=style.INK, markerfacecolor="none", markersize=9)
    if baseline_count:
        axes.axvspan(-0.5, baseline_count - 0.5, color=_BASELINE_COLOUR, linewidth=0, zorder=0)
        axes.text(-0.5, 0.98, "\u00a0baseline", transform=axes.get_xaxis_transform(), va="top", color=style.GREY)

    _limit_height(axes, highest_rate=max(_estimates(lines)))
    style.add_heading(axes, title)
    style.set_ticks(axes, "y", percent=True)
    _label_periods(axes, periods)
    style.add_legend(axes, handles, labels)
    return axes


def _draw_group(axes: Axes, x_values: Sequence[float], spans: Sequence[Span], index: int, with_bars: bool) -> Line2D:
    """Draw one group's line with its intervals, and return what stands for it in the legend."""
    estimates = [_or_nan(span.estimate) for span in spans]
    lowers = [_or_nan(span.lower) for span in spans]
    uppers = [_or_nan(span.upper) for span in spans]
    colour = style.line_colour(index)
    if with_bars:
        axes.vlines(x_values, lowers, uppers, color=colour, linewidth=0.7, alpha=0.7)
    else:
        axes.fill_between(x_values, lowers, uppers, color=colour, alpha=0.14, linewidth=0)
    marker = style.line_marker(index)
    marker_size = 3 if with_bars else 1.5
    (handle,) = axes.plot(x_values, estimates, marker=marker, markersize=marker_size, **style.line_style(index))
    return handle


def _or_nan(value: float | None) -> float:
    """Return the value, or NaN, at which Matplotlib leaves a gap."""
    return math.nan if value is None else value


def _limit_height(axes: Axes, highest_rate: float) -> None:
    """Run the vertical axis from zero to at most twice the highest rate.

    Otherwise the wide interval of one period with few trials would flatten all the lines.
    """
    _, top = axes.get_ylim()
    if highest_rate > 0:
        top = min(top, 2 * highest_rate)
    axes.set_ylim(-top / 50, top)


def _label_periods(axes: Axes, periods: Sequence[str]) -> None:
    """Name the periods along the horizontal axis: every one, or as many as fit."""
    width_of_all_names = len(periods) * (style.text_width(periods) + 0.12)
    room = style.FULL_WIDTH - 0.9 if style.has_own_figure(axes) else style.room_for_names(axes)
    stride = math.ceil(width_of_all_names / room)
    axes.set_xticks(range(0, len(periods), stride), [style.shortened(period) for period in periods[::stride]])
    axes.set_xlim(-0.5, len(periods) - 0.5)
    axes.grid(False, axis="x")
