"""A plot of systems by their error rate and their unevenness, with the Pareto front as a staircase.

The front, or *short list*, holds the systems that no other beats on error rate or on unevenness without losing on the
other. If there are few systems, each is named and drawn with its intervals. If there are many, only those on the front
are labelled, by their number on the short list.

- A `Span` is an estimate with its interval, as (estimate, lower, upper). Any of the three may be None.
- A `Picture` is a chart that is not drawn yet: a drawing function with its arguments.
- Sizes and margins are in inches, except that fonts, lines and markers are in points.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from evenmatch.report import style
from evenmatch.report.document import Picture
from evenmatch.report.wording import listed
from evenmatch.result.base import Span

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NAMED_SYSTEMS = 8
"""Up to this many systems are named in the plot and drawn with their intervals."""
MOST_NUMBERED_SYSTEMS = 40
"""Where there are too many systems to name, up to this many of those on the front are numbered."""

_POINTS_PER_INCH = 72
_LABEL_DIRECTIONS = ((-1, -1), (1, 1), (-1, 0), (0, -1), (1, 0), (-1, 1), (1, -1), (0, 1))
"""Where a label may stand beside its marker, as steps to the right and upwards. The first are preferred."""
_LABEL_GAPS = (2.5, 9)
"""How far from its marker a label may stand, in points."""
_COST_OF_LEAVING_THE_PLOT = 1000
"""The penalty for a label that sticks out of the plot. It is on the scale of an overlap, in square points."""


class PlottedSystem(NamedTuple):
    """One system's place in the plot."""

    system: str
    error_rate: Span
    unevenness: Span
    """A measure that is 0 where all groups fare alike, such as the Gini."""
    rank: int | None
    """The system's number on the short list, or None if it is off the front."""

    @property
    def x(self) -> float:
        return self.error_rate.estimate or 0.0

    @property
    def y(self) -> float:
        return self.unevenness.estimate or 0.0


class _Rectangle(NamedTuple):
    """An area of the figure, in typographic points from its bottom left corner."""

    left: float
    bottom: float
    right: float
    top: float

    def overlap(self, other: _Rectangle) -> float:
        """Return the area that this rectangle shares with another."""
        width = min(self.right, other.right) - max(self.left, other.left)
        height = min(self.top, other.top) - max(self.bottom, other.bottom)
        return max(0.0, width) * max(0.0, height)

    def contains(self, other: _Rectangle) -> bool:
        """Return whether another rectangle lies wholly within this one."""
        within_width = self.left <= other.left and other.right <= self.right
        within_height = self.bottom <= other.bottom and other.top <= self.top
        return within_width and within_height


class _LabelPlacement(NamedTuple):
    """A place that a label could take."""

    cost: float
    """How bad the place is: the area of markers and labels that it covers, plus penalties for distance and for sticking
    out of the plot.
    """
    offset: tuple[float, float]
    """From the marker to the centre of the label, in points."""
    area: _Rectangle


def front_plot(points: Sequence[PlottedSystem], title: str, x_title: str, y_title: str, name: str) -> Picture:
    """Return the picture of these systems. `name` gives the words that name its file."""
    front_names = listed([point.system for point in _on_the_front(points)]) or "none"
    alt = f"{y_title} against {x_title} for {len(points)} systems. On the front: {front_names}."
    data = {"points": points, "title": title, "x_title": x_title, "y_title": y_title}
    return Picture(name, alt, style.HALF_WIDTH, _draw, data)


def _on_the_front(points: Sequence[PlottedSystem]) -> list[PlottedSystem]:
    """Return the systems on the front, from the most accurate on."""
    return sorted((point for point in points if point.rank), key=lambda point: (point.x, point.y))


def _draw(points: Sequence[PlottedSystem], title: str, x_title: str, y_title: str) -> Axes:
    """Draw the plot that `front_plot` describes."""
    front = _on_the_front(points)
    others = [point for point in points if not point.rank]
    few_systems = len(points) <= MOST_NAMED_SYSTEMS
    legend_labels = ["On the front", "Off the front"] if others else ["On the front"]
    legend_height = style.legend_height(legend_labels)
    axes = style.canvas(style.HALF_WIDTH, height=2.9 + legend_height, bottom=0.42 + legend_height)

    if few_systems:
        for point in points:
            _draw_intervals(axes, point)
    (others_handle,) = axes.plot(
        [point.x for point in others],
        [point.y for point in others],
        "o",
        color=style.GREY,
        markerfacecolor="white",
        markersize=3.2,
        markeredgewidth=0.6,
    )
    (front_handle,) = axes.plot(
        [point.x for point in front],
        [point.y for point in front],
        "o-",
        color=style.BLUE,
        drawstyle="steps-post",
        linewidth=0.9,
    )

    rates = [point.x for point in points]
    spans_over_a_decade = min(rates) > 0 and max(rates) > 10 * min(rates)
    axes.margins(0.09)
    style.set_ticks(axes, "x", percent=True, log=spans_over_a_decade)
    axes.set_xlim(left=max(0.0, axes.get_xlim()[0]))
    style.set_ticks(axes, "y")
    axes.set(title=title, xlabel=x_title, ylabel=y_title)

    if few_systems:
        labels = [(point, style.shortened(point.system, most_letters=16)) for point in points]
    else:
        labels = [(point, str(point.rank)) for point in front[:MOST_NUMBERED_SYSTEMS]]
    _write_labels(axes, labels, points)
    style.add_legend(axes, [front_handle, others_handle] if others else [front_handle], legend_labels)
    return axes


def _draw_intervals(axes: Axes, point: PlottedSystem) -> None:
    """Draw thin lines along a system's two intervals, where it has them."""
    colour = style.BLUE if point.rank else style.GREY
    _, left, right = point.error_rate
    if left is not None and right is not None:
        axes.plot([left, right], [point.y, point.y], color=colour, linewidth=0.6, alpha=0.45)
    _, bottom, top = point.unevenness
    if bottom is not None and top is not None:
        axes.plot([point.x, point.x], [bottom, top], color=colour, linewidth=0.6, alpha=0.45)


def _write_labels(axes: Axes, labels: Sequence[tuple[PlottedSystem, str]], all_points: Sequence[PlottedSystem]) -> None:
    """Write each label on the side of its marker where it covers least of the markers and the earlier labels."""
    axes.get_ylim()  # This makes Matplotlib settle the limits, which the transform below needs.
    points_per_pixel = _POINTS_PER_INCH / axes.figure.dpi
    left, bottom, right, top = [edge * points_per_pixel for edge in axes.bbox.extents]
    # A label may reach a little into the right margin.
    plot_area = _Rectangle(left, bottom, right + 6, top)

    markers = axes.transData.transform([(point.x, point.y) for point in all_points]) * points_per_pixel
    # Each marker is taken as a square of 4 points.
    occupied = [_Rectangle(x - 2, y - 2, x + 2, y + 2) for x, y in markers.tolist()]
    for point, text in labels:
        x, y = axes.transData.transform((point.x, point.y)) * points_per_pixel
        placement = _best_placement(text, float(x), float(y), occupied, plot_area)
        occupied.append(placement.area)
        axes.annotate(
            text, (point.x, point.y), placement.offset, textcoords="offset points", ha="center", va="center_baseline"
        )


def _best_placement(
    text: str, x: float, y: float, occupied: Sequence[_Rectangle], plot_area: _Rectangle
) -> _LabelPlacement:
    """Return the best place for the label of the marker at (x, y): inside the plot, clear of the rest, and close."""
    half_width = _POINTS_PER_INCH / 2 * style.text_width([text]) + 0.5
    half_height = style.FONT_SIZE / 2
    reach_x, reach_y = 2 * half_width + max(_LABEL_GAPS), 2 * half_height + max(_LABEL_GAPS)
    within_reach = _Rectangle(x - reach_x, y - reach_y, x + reach_x, y + reach_y)
    nearby = [other for other in occupied if within_reach.overlap(other)]
    placements = []
    for gap in _LABEL_GAPS:
        for rightwards, upwards in _LABEL_DIRECTIONS:
            dx = rightwards * (half_width + gap)
            dy = upwards * (half_height + gap)
            area = _Rectangle(x + dx - half_width, y + dy - half_height, x + dx + half_width, y + dy + half_height)
            cost = sum(area.overlap(other) for other in nearby)
            if not plot_area.contains(area):
                cost += _COST_OF_LEAVING_THE_PLOT
            placements.append(_LabelPlacement(cost + gap, (dx, dy), area))
    return min(placements, key=lambda placement: placement.cost)
