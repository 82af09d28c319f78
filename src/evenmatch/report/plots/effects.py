"""An effect plot: the outcome that a regression fits along one variable, beside the outcome that was observed.

The variable is either continuous, which gives a curve with a band, or categorical, which gives a point with a bar for
each group. Where it interacts with a second variable (`by` in the rows), each group of that one has its own series.

- A `Picture` is a chart that is not drawn yet: a drawing function with its arguments. Its `alt` text describes it for a
  reader who cannot see it.
- Sizes and margins are in inches, except that fonts, lines and markers are in points.
- A fitted or observed row (a `Point`) has a `value` if the variable is continuous, and a `group` if it is categorical.
  Its `by_group` is the group of the second variable, or None.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.report import style
from evenmatch.report.document import Picture
from evenmatch.result.base import grouped
from evenmatch.result.regression import EffectRow, ObservedRow, Point

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_ROOM_FOR_GROUP_NAMES = 2.5
"""The width that the groups' names may take along the horizontal axis. If they need more, they are turned upright."""


class _EffectSeries(NamedTuple):
    """The coordinates of a series of points, with the limits of their intervals."""

    x: list[float]
    y: list[float]
    lower: list[float]
    upper: list[float]


def effect_plot(fitted: Sequence[EffectRow], observed: Sequence[ObservedRow], title: str, alt: str) -> Picture:
    """Return the picture of the fitted and observed rows of one regression and one variable."""
    first = fitted[0]
    name = f"effect {first.system} {first.metric} {first.variable} {first.by or ''}"
    return Picture(name, alt, style.HALF_WIDTH, _draw, {"fitted": fitted, "observed": observed, "title": title})


def _draw(fitted: Sequence[EffectRow], observed: Sequence[ObservedRow], title: str) -> Axes:
    """Draw the chart that `effect_plot` describes."""
    first = fitted[0]
    # A continuous variable has no groups.
    groups = dict.fromkeys(point.group for point in (*fitted, *observed) if point.group is not None)
    positions = {group: index for index, group in enumerate(groups)}
    fitted_series = list(grouped(fitted, lambda row: row.by_group).items())[: style.MOST_COLOURED_LINES]
    observed_series = grouped(observed, lambda row: row.by_group)

    labels = [style.shortened(f"{first.by} {by_group}" if by_group else "fitted") for by_group, _ in fitted_series]
    if observed:
        labels.append("observed")
    group_names = [style.shortened(group, most_letters=16) for group in groups]
    names_upright = style.text_width(group_names) * len(group_names) > _ROOM_FOR_GROUP_NAMES
    extra_height = style.legend_height(labels)
    if names_upright:
        extra_height += style.text_width(group_names)
    axes = style.canvas(style.HALF_WIDTH, height=2.05 + extra_height, bottom=0.42 + extra_height)

    handles = []
    observed_handles = []
    for index, (by_group, points) in enumerate(fitted_series):
        # Groups are 1 apart. At each, the series stand side by side within a width of 0.6, and each has its observed
        # point just to its right.
        shift = 0.6 * ((index + 0.5) / len(fitted_series) - 0.5)
        handles.append(_draw_fitted(axes, _coordinates(points, positions, shift), index, continuous=not groups))
        observed_shift = shift + 0.15 / len(fitted_series)
        observed_points = _coordinates(observed_series.get(by_group, []), positions, observed_shift)
        observed_handles.append(_draw_observed(axes, observed_points, index))
    if observed:
        handles.append(observed_handles[0])

    style.add_heading(axes, title)
    axes.set_xlabel(style.shortened(first.variable, most_letters=46))
    if groups:
        axes.set_xticks(range(len(group_names)), group_names, rotation=90 if names_upright else 0)
        axes.set_xlim(-0.6, len(group_names) - 0.4)
    else:
        style.set_ticks(axes, "x")
    style.set_ticks(axes, "y", percent=metric_entry(first.metric).kind == "rate")
    style.add_legend(axes, handles, labels)
    return axes


def _coordinates(points: Sequence[Point], positions: Mapping[str, int], shift: float) -> _EffectSeries:
    """Return where to draw these points: at their value, or else `shift` from the position of their group.

    A missing limit is drawn at the estimate.
    """
    series = _EffectSeries(x=[], y=[], lower=[], upper=[])
    for point in points:
        if point.value is None:
            series.x.append(positions[point.group or ""] + shift)
        else:
            series.x.append(point.value)
        series.y.append(point.estimate)
        series.lower.append(point.estimate if point.lower is None else point.lower)
        series.upper.append(point.estimate if point.upper is None else point.upper)
    return series


def _draw_fitted(axes: Axes, series: _EffectSeries, index: int, continuous: bool) -> Line2D:
    """Draw fitted values as a curve in a band or as points on bars, and return what stands for them in the legend."""
    colour = style.line_colour(index)
    if continuous:
        axes.fill_between(series.x, series.lower, series.upper, color=colour, alpha=0.16, linewidth=0)
        (handle,) = axes.plot(series.x, series.y, **style.line_style(index))
    else:
        axes.vlines(series.x, series.lower, series.upper, color=colour)
        (handle,) = axes.plot(series.x, series.y, style.line_marker(index), color=colour)
    return handle


def _draw_observed(axes: Axes, series: _EffectSeries, index: int) -> Line2D:
    """Draw observed values as hollow markers, and return what stands for them in the legend."""
    marker = style.line_marker(index)
    colour = style.line_colour(index)
    (handle,) = axes.plot(series.x, series.y, marker, color=colour, markerfacecolor="white", markersize=3.5)
    return handle
