"""The power curve of `evenmatch size`: a chance against the number of people, or against the size of the gap.

The chance is that of detecting a gap between groups, or of passing a limit. Sizes and margins are in inches.
"""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from evenmatch.errors import printable
from evenmatch.report import style
from evenmatch.report.document import Picture
from evenmatch.report.wording import number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLE_LETTERS_PER_LINE = 95


def power_curve(
    x_values: Sequence[float],
    chances: Sequence[float],
    answer: tuple[float, float],
    title: str,
    x_label: str,
    y_label: str,
    image_format: str,
) -> bytes:
    """Draw the chance at each of `x_values`, and return the content of an image file.

    `answer` is the point to mark, as (x, chance). Its x is NaN where no value reaches that chance. `image_format` is
    one of `style.IMAGE_FORMATS`.
    """
    data = {
        "x_values": x_values,
        "chances": chances,
        "answer": answer,
        "title": title,
        "x_label": x_label,
        "y_label": y_label,
    }
    return style.image(Picture("power", alt=title, width=style.FULL_WIDTH, plot=_draw, data=data), image_format)


def _draw(
    x_values: Sequence[float],
    chances: Sequence[float],
    answer: tuple[float, float],
    title: str,
    x_label: str,
    y_label: str,
) -> Axes:
    """Draw the curve that `power_curve` describes."""
    title_lines = textwrap.wrap(printable(title), _TITLE_LETTERS_PER_LINE)
    top = 0.15 + style.LINE_HEIGHT * len(title_lines)
    axes = style.canvas(style.FULL_WIDTH, height=3.6, left=0.65, right=0.3, top=top)
    axes.plot(x_values, chances, color=style.BLUE, linewidth=1.6)

    answer_x, answer_chance = answer
    axes.axhline(answer_chance, color=style.GREY, linewidth=0.8, linestyle="--")
    if math.isfinite(answer_x):
        axes.vlines(answer_x, 0, answer_chance, color=style.GREY, linewidth=0.8, linestyle="--")
        axes.plot(answer_x, answer_chance, "o", color=style.RED, markersize=5)
        axes.annotate(number(answer_x), answer, (6, -11), textcoords="offset points", color=style.RED, weight="bold")

    axes.set(ylim=(0, 1.02), title="\n".join(title_lines), xlabel=printable(x_label), ylabel=y_label)
    style.set_ticks(axes, "x")
    axes.locator_params(axis="x", nbins=9)
    style.set_ticks(axes, "y", percent=True)
    return axes
