"""A heat map of a rate for each pairing of two groups, such as the FMR of a probe's group against a reference's.

Darker is higher, on a log scale. A pairing without errors is grey, and one without trials is hatched.

- A `Picture` is a chart that is not drawn yet: a drawing function with its arguments. Its `alt` text describes it for a
  reader who cannot see it.
- Sizes and margins are in inches, except that fonts, lines and markers are in points.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evenmatch.report import style
from evenmatch.report.document import Picture
from evenmatch.report.wording import per_10000

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import QuadMesh
    from matplotlib.colors import LogNorm

_MOST_COLUMNS_AT_HALF_WIDTH = 6
_MOST_COLUMNS_WITH_NUMBERS = 12
"""Up to this many columns, each cell shows its rate. A wider map has a colour bar instead."""
_NO_ERRORS_COLOUR = "#f4f6f8"
_HATCH_COLOUR = "#c9d0d7"
_DARK_SHADE = 0.55
"""Beyond this share of the colour scale, a cell's number is written in white."""


class _HeatCanvas(NamedTuple):
    """Axes that are sized for a heat map, and how the groups' names fit along them."""

    axes: Axes
    name_size: float
    """The font size of the groups' names."""
    column_name_rotation: int
    """90 degrees where the names are too wide for their columns, or else 0."""


def heat_map(
    rates: Mapping[tuple[str, str], float],
    rows: Sequence[str],
    columns: Sequence[str],
    row_title: str,
    column_title: str,
    alt: str,
    *,
    name: str = "",
) -> Picture:
    """Return the picture of `rates`, which are keyed by (row, column), for these rows and columns in their order.

    A pairing that `rates` lacks has no trials. `name` gives the words that name the picture's file.
    """
    width = style.HALF_WIDTH if len(columns) <= _MOST_COLUMNS_AT_HALF_WIDTH else style.FULL_WIDTH
    data = {
        "rates": rates,
        "rows": rows,
        "columns": columns,
        "row_title": row_title,
        "column_title": column_title,
        "width": width,
    }
    return Picture(name or f"cross_group {column_title}", alt, width, _draw, data)


def _draw(
    rates: Mapping[tuple[str, str], float],
    rows: Sequence[str],
    columns: Sequence[str],
    row_title: str,
    column_title: str,
    width: float,
) -> Axes:
    """Draw the map that `heat_map` describes."""
    values = np.empty((len(rows), len(columns)))
    for index, row in enumerate(rows):
        values[index] = [rates.get((row, column), math.nan) for column in columns]
    row_names = [style.shortened(row, most_letters=20) for row in rows]
    column_names = [style.shortened(column, most_letters=20) for column in columns]
    has_numbers = len(columns) <= _MOST_COLUMNS_WITH_NUMBERS

    canvas = _canvas(row_names, column_names, width, has_numbers)
    axes = canvas.axes
    scale = _colour_scale(values)
    # Many small cells would make a vector image large and slow, so they are stored as pixels.
    cells = _colour_cells(axes, values, scale, rasterized=not has_numbers)
    if has_numbers:
        _write_numbers(axes, values, scale)

    rotation = canvas.column_name_rotation
    axes.set_xticks(np.arange(len(columns)) + 0.5, column_names, rotation=rotation, size=canvas.name_size)
    axes.set_yticks(np.arange(len(rows)) + 0.5, row_names, size=canvas.name_size)
    axes.tick_params(length=0, labelcolor=style.INK)
    axes.set(
        ylabel=style.shortened(row_title, most_letters=30),
        xlabel=style.shortened(column_title, most_letters=40),
        ylim=(len(rows), 0),
    )
    axes.spines[:].set_visible(False)
    if not has_numbers:
        _add_colour_bar(axes, cells, scale)
    return axes


def _canvas(row_names: Sequence[str], column_names: Sequence[str], width: float, has_numbers: bool) -> _HeatCanvas:
    """Return axes with room for the cells, for the names and, if the cells have no numbers, for a colour bar."""
    left = style.text_width(row_names) + 0.36
    least_right = 0.1 if has_numbers else 0.9
    cell_width = min(0.62, (width - left - least_right) / len(column_names))
    right = width - left - cell_width * len(column_names)

    names_upright = style.text_width(column_names) > cell_width
    names_height = style.text_width(column_names) if names_upright else 0.12
    bottom = names_height + 0.32

    # A cell is no taller than it is wide, unless it would be too low for a name.
    wanted_cell_height = max(0.26, 0.9 / len(row_names))
    cell_height = max(0.11, min(cell_width, wanted_cell_height))
    height = len(row_names) * cell_height + bottom + 0.08

    axes = style.canvas(width, height, left=left, right=right, top=0.08, bottom=bottom)
    axes.grid(False)
    if not style.has_own_figure(axes):
        names_upright = style.text_width(column_names) > style.room_for_names(axes) / len(column_names)
    return _HeatCanvas(
        axes,
        name_size=style.FONT_SIZE if cell_width > 0.15 else 6,
        column_name_rotation=90 if names_upright else 0,
    )


def _colour_scale(values: NDArray[np.float64]) -> LogNorm:
    """Return a log scale over the rates above zero. It spans at least a factor of 4, so that close rates look alike."""
    from matplotlib.colors import LogNorm

    positive = values[values > 0]
    highest = float(positive.max()) if positive.size else 1.0
    lowest = float(positive.min(initial=highest))
    return LogNorm(min(lowest, highest / 4), highest)


def _colour_cells(axes: Axes, values: NDArray[np.float64], scale: LogNorm, rasterized: bool) -> QuadMesh:
    """Fill every cell, and return the mesh of those whose rate is above zero."""
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap

    if np.isnan(values).any():
        # The hatched background shows wherever no cell covers it.
        axes.patch.set(hatch="////", edgecolor=_HATCH_COLOUR, linewidth=0)
    zeros = np.ma.masked_where(values != 0, values)
    axes.pcolormesh(zeros, cmap=ListedColormap([_NO_ERRORS_COLOUR]), rasterized=rasterized)
    positive = np.ma.masked_where(~(values > 0), values)
    blues = ListedColormap(colormaps["Blues"](np.linspace(0.12, 0.95, 128)))
    return axes.pcolormesh(positive, cmap=blues, norm=scale, rasterized=rasterized)


def _write_numbers(axes: Axes, values: NDArray[np.float64], scale: LogNorm) -> None:
    """Write each cell's rate in it, per 10,000."""
    for (row, column), value in np.ndenumerate(values):
        if not math.isnan(value):
            colour = "white" if value > 0 and scale(value) > _DARK_SHADE else style.INK
            axes.text(column + 0.5, row + 0.5, per_10000(value), ha="center", va="center", color=colour)


def _add_colour_bar(axes: Axes, cells: QuadMesh, scale: LogNorm) -> None:
    """Put the colour scale to the right of the map, with ticks per 10,000."""
    from matplotlib.ticker import FuncFormatter, NullFormatter

    assert scale.vmin is not None and scale.vmax is not None
    bar = axes.figure.colorbar(cells, cax=axes.inset_axes((1.03, 0.2, 0.025, 0.6)))
    bar.ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: per_10000(value)))
    bar.ax.set_yticks(style.log_ticks(scale.vmin, scale.vmax))
    bar.ax.yaxis.set_minor_formatter(NullFormatter())
