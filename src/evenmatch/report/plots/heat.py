"""A rate for each pairing of groups."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from evenmatch.report import style
from evenmatch.report.document import Picture
from evenmatch.report.wording import per_10000

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LABELLED = 12


def heat_map(
    rates: Mapping[tuple[str, str], float],
    rows: Sequence[str],
    columns: Sequence[str],
    titles: tuple[str, str],
    alt: str,
    *,
    name: str = "",
) -> Picture:
    """Darker is higher, on a log scale. No trials is hatched, and no errors is grey."""
    width = style.HALF if len(columns) <= 6 else style.FULL
    data = {"rates": rates, "rows": rows, "columns": columns, "titles": titles, "width": width}
    return Picture(name or f"cross_group {titles[1]}", alt, width, _plot, data)


def _plot(
    rates: Mapping[tuple[str, str], float], rows: Sequence[str], columns: Sequence[str], titles: tuple[str, str],
    width: float,
) -> "Axes":  # fmt: skip
    import numpy as np
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap, LogNorm
    from matplotlib.ticker import FuncFormatter, NullFormatter

    values = np.array([[rates.get((row, column), math.nan) for column in columns] for row in rows])
    positive = values[values > 0]
    high = float(positive.max()) if positive.size else 1.0
    norm = LogNorm(min(float(positive.min(initial=high)), high / 4), high)
    colours = ListedColormap(colormaps["Blues"](np.linspace(0.12, 0.95, 128)))
    across, down = ([style.label(name, 20) for name in names] for names in (columns, rows))
    labelled = len(columns) <= MOST_LABELLED
    left = style.text_width(down) + 0.36
    cell = min(0.62, (width - left - (0.1 if labelled else 0.9)) / len(columns))
    upright = style.text_width(across) > cell
    bottom = (style.text_width(across) if upright else 0.12) + 0.32
    body = len(rows) * max(0.11, min(cell, max(0.26, 0.9 / len(rows))))
    right = width - left - cell * len(columns)
    axes = style.canvas(width, body + bottom + 0.08, left=left, right=right, top=0.08, bottom=bottom)
    axes.grid(False)
    if np.isnan(values).any():
        axes.patch.set(hatch="////", edgecolor="#c9d0d7", linewidth=0)
    axes.pcolormesh(np.ma.masked_where(values != 0, values), cmap=ListedColormap(["#f4f6f8"]), rasterized=not labelled)
    mesh = axes.pcolormesh(np.ma.masked_where(~(values > 0), values), cmap=colours, norm=norm, rasterized=not labelled)
    for (y, x), value in np.ndenumerate(values):
        if labelled and not math.isnan(value):
            colour = "white" if value > 0 and norm(value) > 0.55 else style.INK
            axes.text(x + 0.5, y + 0.5, per_10000(value), ha="center", va="center", color=colour)
    size = style.FONT_SIZE if cell > 0.15 else 6
    axes.set_xticks(np.arange(len(columns)) + 0.5, across, rotation=90 * upright, size=size)
    axes.set_yticks(np.arange(len(rows)) + 0.5, down, size=size)
    axes.tick_params(length=0, labelcolor=style.INK)
    axes.set(ylabel=style.label(titles[0], 30), xlabel=style.label(titles[1], 40), ylim=(len(rows), 0))
    axes.spines[:].set_visible(False)
    if not labelled:
        bar = axes.figure.colorbar(mesh, cax=axes.inset_axes((1.03, 0.2, 0.025, 0.6)))
        bar.ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: per_10000(value)))
        bar.ax.set_yticks(style.log_ticks(norm.vmin or high, high))
        bar.ax.yaxis.set_minor_formatter(NullFormatter())
    return axes
