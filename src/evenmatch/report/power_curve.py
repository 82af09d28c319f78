"""The power curve of `evenmatch size`."""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from evenmatch.errors import printable
from evenmatch.report.document import Picture
from evenmatch.report.style import BLUE, FULL, GREY, LINE, RED, UNDATED, canvas, image, ticks
from evenmatch.report.wording import number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = tuple(UNDATED)


def power_curve(
    places: Sequence[float], chances: Sequence[float], answer: tuple[float, float], title: str,
    x_label: str, y_label: str, kind: str,
) -> bytes:  # fmt: skip
    """A figure of the chances at each place, with the answer marked on it."""
    data = {"places": places, "chances": chances, "answer": answer, "title": title, "labels": (x_label, y_label)}
    return image(Picture("power", title, FULL, _plot, data), kind)


def _plot(
    places: Sequence[float], chances: Sequence[float], answer: tuple[float, float], title: str, labels: tuple[str, str]
) -> "Axes":
    lines = textwrap.wrap(printable(title), 95)
    axes = canvas(FULL, 3.6, left=0.65, right=0.3, top=0.15 + LINE * len(lines))
    axes.plot(places, chances, color=BLUE, linewidth=1.6)
    axes.axhline(answer[1], color=GREY, linewidth=0.8, linestyle="--")
    if math.isfinite(answer[0]):
        axes.vlines(answer[0], 0, answer[1], color=GREY, linewidth=0.8, linestyle="--")
        axes.plot(*answer, "o", color=RED, markersize=5)
        axes.annotate(number(answer[0]), answer, (6, -11), textcoords="offset points", color=RED, weight="bold")
    axes.set(ylim=(0, 1.02), title="\n".join(lines), xlabel=printable(labels[0]), ylabel=labels[1])
    ticks(axes, "x")
    axes.locator_params(axis="x", nbins=9)
    ticks(axes, "y", percent=True)
    return axes
