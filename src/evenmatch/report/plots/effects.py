"""A regression's fitted outcome along one variable, beside the observed one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.report import style
from evenmatch.report.document import Picture
from evenmatch.report.view import grouped
from evenmatch.result.regression import EffectRow, ObservedRow, Point

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CURVES = 8


def _series(points: Sequence[Point], places: dict[str, int], shift: float) -> tuple[list[float], ...]:
    x = [point.value if point.value is not None else places[point.group or ""] + shift for point in points]
    lower = [point.estimate if point.lower is None else point.lower for point in points]
    upper = [point.estimate if point.upper is None else point.upper for point in points]
    return x, [point.estimate for point in points], lower, upper


def _fitted(axes: Axes, series: tuple[list[float], ...], index: int, continuous: bool) -> Any:
    x, y, lower, upper = series
    look = style.line_style(index)
    if continuous:
        axes.fill_between(x, lower, upper, color=look["color"], alpha=0.16, linewidth=0)
        return axes.plot(x, y, **look)[0]
    axes.vlines(x, lower, upper, color=look["color"])
    return axes.plot(x, y, style.MARKERS[index], color=look["color"])[0]


def effect_plot(fitted: Sequence[EffectRow], observed: Sequence[ObservedRow], title: str, alt: str) -> Picture:
    name = f"effect {fitted[0].system} {fitted[0].metric} {fitted[0].variable} {fitted[0].by or ''}"
    return Picture(name, alt, style.HALF, _plot, {"fitted": fitted, "observed": observed, "title": title})


def _plot(fitted: Sequence[EffectRow], observed: Sequence[ObservedRow], title: str) -> Axes:
    first = fitted[0]
    groups = dict.fromkeys(point.group for point in (*fitted, *observed) if point.group is not None)
    places = {group: index for index, group in enumerate(groups)}
    lines = list(grouped(fitted, lambda row: row.by_group).items())[:MOST_CURVES]
    seen = grouped(observed, lambda row: row.by_group)
    labels = [style.label(f"{first.by} {name}" if name else "fitted") for name, _ in lines]
    labels += ["observed"] * bool(observed)
    names = [style.label(group, 16) for group in groups]
    upright = style.text_width(names) * len(names) > 2.5
    room = style.legend_height(labels) + (style.text_width(names) if upright else 0)
    axes = style.canvas(style.HALF, 2.05 + room, bottom=0.42 + room)
    handles, dots = [], []
    for index, (name, points) in enumerate(lines):
        shift = 0.6 * ((index + 0.5) / len(lines) - 0.5)
        handles.append(_fitted(axes, _series(points, places, shift), index, not places))
        x, y, _, _ = _series(seen.get(name, []), places, shift + 0.15 / len(lines))
        colour = style.line_style(index)["color"]
        dots += axes.plot(x, y, style.MARKERS[index], color=colour, markerfacecolor="white", markersize=3.5)
    style.heading(axes, title)
    axes.set_xlabel(style.label(first.variable, 46))
    if places:
        axes.set_xticks(range(len(names)), names, rotation=90 * upright)
        axes.set_xlim(-0.6, len(names) - 0.4)
    else:
        style.ticks(axes, "x")
    style.ticks(axes, "y", percent=metric_entry(first.metric).kind == "rate")
    style.legend(axes, handles + dots[: bool(observed)], labels)
    return axes
