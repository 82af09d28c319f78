"""The power curve of `evenmatch size`."""

import io
import math
import textwrap
from collections.abc import Sequence

from evenmatch.errors import printable
from evenmatch.report.style import BLUE, FULL, GREY, LINE, RED, canvas, ticks
from evenmatch.report.wording import number

FORMATS = {"svg": {"Date": None}, "png": {}, "pdf": {"CreationDate": None}}
"""Each format, with the metadata that keeps the date out of the file."""


def power_curve(
    places: Sequence[float], chances: Sequence[float], answer: tuple[float, float], title: str,
    x_label: str, y_label: str, kind: str,
) -> bytes:  # fmt: skip
    """A figure of the chances at each place, with the answer marked on it."""
    lines = textwrap.wrap(printable(title), 95)
    with canvas(FULL, 3.6, left=0.65, right=0.3, top=0.15 + LINE * len(lines)) as axes:
        axes.plot(places, chances, color=BLUE, linewidth=1.6)
        axes.axhline(answer[1], color=GREY, linewidth=0.8, linestyle="--")
        if math.isfinite(answer[0]):
            axes.vlines(answer[0], 0, answer[1], color=GREY, linewidth=0.8, linestyle="--")
            axes.plot(*answer, "o", color=RED, markersize=5)
            axes.annotate(number(answer[0]), answer, (6, -11), textcoords="offset points", color=RED, weight="bold")
        axes.set(ylim=(0, 1.02), title="\n".join(lines), xlabel=printable(x_label), ylabel=y_label)
        ticks(axes, "x")
        axes.locator_params(axis="x", nbins=9)
        ticks(axes, "y", percent=True)
        figure, content = axes.get_figure(root=True), io.BytesIO()
        assert figure is not None
        figure.savefig(content, format=kind, dpi=200, metadata=FORMATS[kind])
    return content.getvalue()
