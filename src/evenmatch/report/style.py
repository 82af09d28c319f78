"""The report's colours, the look that all charts share, and the drawing of a picture as an image.

A `Picture` is a chart that is not drawn yet: a drawing function with its arguments. Sizes are in inches, except that
fonts, lines and markers are in points. Matplotlib is slow to import and many runs draw nothing, so each function that
needs it imports it for itself.
"""

from __future__ import annotations

import io
import math
import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Literal

from evenmatch.errors import printable
from evenmatch.outputs import MAKERS_MARK
from evenmatch.report.document import Picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FULL_WIDTH = 6.8
HALF_WIDTH = 3.35
LINE_HEIGHT = 0.15
"""The height of a line of text."""
FONT_SIZE = 7.5
"""The size of text, in points."""
DPI = 300

INK = "#1c2733"
GREY = "#66727f"
FAINT = "#e4e8ec"
BLUE = "#0072b2"
RED = "#c8500a"
TONES = {
    "good": ("0B5A8A", "E1F0F9"),
    "bad": ("9C3A00", "FDE9DB"),
    "unsure": ("6D5500", "FBF3CF"),
    "quiet": ("45515D", "EEF1F4"),
}
"""For each tone of a verdict, the colour of its text and of its background, in every file format."""

COLOURS = (BLUE, RED, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK, "#8c8c8c")
"""The colours of a chart's lines, after Okabe and Ito. They stay apart under the common kinds of colour blindness."""
MOST_COLOURED_LINES = len(COLOURS)
"""A chart can give this many lines a colour and a place in its legend."""
DASHES = ("-", (0, (5, 1.5)), (0, (1, 1)), (0, (4, 1, 1, 1)))
GUIDE_DASHES = (0, (3, 2))
"""The dashes of a line that marks a reference value."""
MARKERS = "osD^vPX*"

_METADATA: dict[str, dict[str, Any]] = {
    "svg": dict.fromkeys(("Creator", "Date", "Format", "Type")),
    "png": {"Software": MAKERS_MARK},
    "pdf": {"CreationDate": None},
}
"""For each image format, the metadata. Dates and versions are left out, so that a chart always gives the same bytes."""
IMAGE_FORMATS = tuple(_METADATA)

# The rough widths of characters at `FONT_SIZE`.
_LETTER_WIDTH = 0.059
_CAPITAL_WIDTH = 0.072
_WIDE_LETTER_WIDTH = 0.1

_PANEL_HEIGHT = 2.5
_LEGEND_ROW_HEIGHT = 0.17
_LEGEND_KEY_WIDTH = 0.42
"""The width that an entry of a legend needs besides its label, for the sample of its line and for spacing."""
_FIRST_EAST_ASIAN_CODE_POINT = 0x2E80
_HEADING_LETTERS_PER_INCH = 15.6
_MOST_TICKS = 5
_LOG_TICK_STEPS = ((1, 1.25, 1.5, 2, 3, 4, 5, 6, 8), (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,))
"""The ticks within one decade of a log axis, from the finest choice to the coarsest."""

_FONTS_FOR_OTHER_SCRIPTS = (
    "DejaVu Sans",
    "Noto Sans CJK JP",
    "Noto Sans Devanagari",
    "Noto Sans Thai",
    "Microsoft YaHei",
    "Arial Unicode MS",
)
_MATPLOTLIB_SETTINGS: dict[Any, Any] = {
    "figure.dpi": 150,
    "svg.fonttype": "none",
    "svg.hashsalt": "evenmatch",
    "text.parse_math": False,
    "font.sans-serif": ["Noto Sans", "Helvetica", "Arial", "DejaVu Sans"],
    "font.size": FONT_SIZE,
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": FONT_SIZE + 0.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "legend.frameon": False,
    "xtick.color": GREY,
    "xtick.major.size": 2,
    "ytick.color": GREY,
    "ytick.major.size": 2,
}

_GIVEN_AXES: ContextVar[Axes | None] = ContextVar("given_axes", default=None)
"""The axes that `draw_into` is filling. While it is set, `canvas` returns them, so every chart can be drawn there."""


# Drawing a picture


def image(picture: Picture, image_format: str) -> bytes:
    """Draw the picture, and return it as the content of an `svg`, `png` or `pdf` file."""
    return images([picture], image_format)[0]


def images(pictures: Sequence[Picture], image_format: str) -> list[bytes]:
    """Return the `image` of each of some pictures."""
    if not pictures:
        return []
    with _house_style(image_format):
        figures = map(_drawn, pictures)
        if image_format == "png":
            return _as_bitmaps(figures)
        return [_as_vectors(figure, image_format) for figure in figures]


def _drawn(picture: Picture) -> Figure:
    figure = _figure_of(picture.plot(**picture.data))
    _fix_empty_labels(figure)
    return figure


def _as_vectors(figure: Figure, image_format: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=image_format, dpi=DPI, metadata=_METADATA[image_format])
    return content.getvalue()


def _as_bitmaps(figures: Iterable[Figure]) -> list[bytes]:
    """Return each figure as a PNG file. A second thread compresses the pixels of one while the next is drawn."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    compressing: list[Future[bytes]] = []
    with ThreadPoolExecutor(1) as executor:
        for figure in figures:
            figure.set_dpi(DPI)
            pixels, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
            wait(compressing[-1:])  # Pixels take much memory, so few may be waiting.
            compressing.append(executor.submit(_compressed, pixels, *size))
    return [future.result() for future in compressing]


def _compressed(pixels: bytes, width: int, height: int) -> bytes:
    from matplotlib.image import imsave

    content = io.BytesIO()
    rows = memoryview(pixels).cast("B", (height, width, 4))
    # A chart is mostly runs of one colour, which this way of compressing packs nearly as well in far less time.
    options = {"compress_type": zlib.Z_RLE}
    imsave(content, rows, format="png", origin="upper", dpi=DPI, metadata=_METADATA["png"], pil_kwargs=options)
    return content.getvalue()


def _fix_empty_labels(figure: Figure) -> None:
    """Fix the place of each empty label of an axis, so that Matplotlib does not measure the ticks to find one."""
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if not axis.get_label_text():
                axis.set_label_coords(0, 0)


def draw_into(picture: Picture, axes: Axes) -> Figure:
    """Draw the picture into these axes, with the fonts and the grid that they have, and return their figure."""
    import matplotlib

    # A group's name may hold dollar signs, which are no mathematics.
    for label in (*axes.get_xticklabels(), *axes.get_yticklabels()):
        label.set_parse_math(False)
    token = _GIVEN_AXES.set(axes)
    try:
        with matplotlib.rc_context({"text.parse_math": False}):
            return _figure_of(picture.plot(**picture.data))
    finally:
        _GIVEN_AXES.reset(token)


def has_own_figure(axes: Axes) -> bool:
    """Return whether a chart's axes have a figure to themselves, so that it may write in the figure's margins."""
    return axes is not _GIVEN_AXES.get()


def room_for_names(axes: Axes) -> float:
    """Return the `text_width` of the names that fit along given axes, whose ticks may have a font of any size."""
    font_size = axes.xaxis.get_major_ticks()[0].label1.get_fontproperties().get_size_in_points()
    return axes.bbox.width / axes.figure.dpi * FONT_SIZE / font_size


def live_figure(*pictures: Picture) -> Figure:
    """Return a Matplotlib figure that a user can change, save or show in a notebook, with a panel for each picture."""
    from matplotlib.figure import Figure

    with _house_style("png"):
        if len(pictures) == 1:
            figure = _figure_of(pictures[0].plot(**pictures[0].data))
        else:
            rows = math.ceil(len(pictures) / 2)
            figure = Figure(figsize=(FULL_WIDTH, rows * _PANEL_HEIGHT), layout="constrained")
            for number, picture in enumerate(pictures, 1):
                draw_into(picture, figure.add_subplot(rows, 2, number))
        # Matplotlib makes the ticks on the first drawing, with the settings of that moment.
        figure.draw_without_rendering()
    # Without this method, a notebook would show the figure only once pyplot is in use.
    figure._repr_png_ = partial(_as_png, figure)  # type: ignore[attr-defined]
    return figure


def _as_png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png")
    return content.getvalue()


@contextmanager
def _house_style(image_format: str) -> Iterator[None]:
    """Apply the Matplotlib settings under which every chart is drawn and saved, whatever the user's own are."""
    import matplotlib.style

    # In SVG text stays text, so the viewer's fonts supply the glyphs that Matplotlib's lack.
    families = ["sans-serif"] if image_format == "svg" else _installed_font_families()
    settings = ["default", _MATPLOTLIB_SETTINGS, {"font.family": families}]
    with matplotlib.style.context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", message=".*(Glyph .* missing|does not support).*")
        yield


@cache
def _installed_font_families() -> list[str]:
    """Return the usual font family, and then the installed fonts for other scripts.

    An SVG leaves it to the viewer to find missing glyphs, but a PNG or PDF must be drawn with fonts that have them.
    """
    from matplotlib.font_manager import fontManager

    installed = {font.name for font in fontManager.ttflist}
    return ["sans-serif", *(name for name in _FONTS_FOR_OTHER_SCRIPTS if name in installed)]


def _figure_of(axes: Axes) -> Figure:
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure


# The parts of a chart


def canvas(
    width: float = HALF_WIDTH,
    height: float = 2.3,
    *,
    left: float = 0.58,
    right: float = 0.12,
    top: float = 0.26,
    bottom: float = 0.42,
) -> Axes:
    """Return the axes of a new figure of this size, inside these margins. Under `draw_into`, return its axes.

    The margins are fixed because Matplotlib's layout engines would double the time of drawing.
    """
    from matplotlib.figure import Figure

    given_axes = _GIVEN_AXES.get()
    if given_axes is not None:
        return given_axes
    box = (left / width, bottom / height, 1 - (left + right) / width, 1 - (top + bottom) / height)
    return Figure(figsize=(width, height)).add_axes(box)


def add_heading(axes: Axes, text: str) -> None:
    """Write a title in the top left corner of the figure, shortened to fit its width, or else above the axes."""
    if not has_own_figure(axes):
        axes.set_title(printable(text))
        return
    figure = _figure_of(axes)
    most_letters = int(_HEADING_LETTERS_PER_INCH * figure.get_figwidth())
    figure.text(0.005, 1 - 0.13 / figure.get_figheight(), shortened(text, most_letters), weight="bold")


def line_colour(index: int) -> str:
    """Return the colour of a chart's line, counting lines from 0."""
    return COLOURS[index % len(COLOURS)]


def line_marker(index: int) -> str:
    """Return the marker for the points of a chart's line, counting lines from 0."""
    return MARKERS[index % len(MARKERS)]


def line_style(index: int) -> dict[str, Any]:
    """Return the colour and dashes of a chart's line as Matplotlib keywords. Dashes tell lines apart in grey."""
    return {"color": line_colour(index), "linestyle": DASHES[index % len(DASHES)]}


def legend_height(labels: Sequence[str], width: float = HALF_WIDTH) -> float:
    """Return the height to add to both `height` and `bottom` of a canvas to make room for a legend of these labels."""
    rows = math.ceil(len(labels) / _legend_columns(labels, width))
    return rows * _LEGEND_ROW_HEIGHT + 0.04


def add_legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Put a legend under the axes, or inside them if they share a figure. `handles` has a line or marker to a label."""
    figure = _figure_of(axes)
    # Matplotlib may drop an entry whose label begins with "_", so the real labels are set afterwards.
    placeholders = ["x"] * len(labels)
    if has_own_figure(axes):
        legend = figure.legend(
            handles,
            placeholders,
            ncols=_legend_columns(labels, figure.get_figwidth()),
            loc="lower center",
            borderaxespad=0,
            borderpad=0.1,
            columnspacing=1.1,
            handletextpad=0.5,
            labelspacing=0.3,
        )
    else:
        legend = axes.legend(handles, placeholders)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def _legend_columns(labels: Sequence[str], width: float) -> int:
    """Return how many entries of a legend stand side by side in a figure of this width."""
    entry_width = text_width(labels) + _LEGEND_KEY_WIDTH
    entries_that_fit = int((width - 0.2) / entry_width)
    return max(1, min(len(labels), entries_that_fit))


def set_ticks(
    axes: Axes,
    which: Literal["x", "y"],
    *,
    percent: bool = False,
    log: bool = False,
    whole: bool = False,
    most: int = _MOST_TICKS,
) -> None:
    """Give an axis a few ticks in plain decimals. Call this once the data are drawn, since it reads their range.

    `percent` shows 0.01 as 1%, `log` makes the axis logarithmic, and `whole` keeps the ticks to whole numbers.
    Evenly spaced ticks divide the axis into `most` steps at most.
    """
    from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

    if log and which == "x":
        axes.set_xscale("log")
    elif log:
        axes.set_yscale("log")

    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = sorted(axis.get_view_interval())
    # Over a narrow range, evenly spaced ticks suit a log axis too.
    if log and high > 2.5 * low:
        axis.set_major_locator(FixedLocator(log_ticks(low, high)))
    else:
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole))
    axis.set_minor_locator(NullLocator())

    def tick_label(value: float, _position: int) -> str:
        text = f"{value * 100:,.7g}%" if percent else f"{value:,.7g}"
        return text.replace("-", "−")

    axis.set_major_formatter(FuncFormatter(tick_label))


def log_ticks(low: float, high: float) -> list[float]:
    """Return at most five round values from `low` to `high`, as ticks for a log axis."""
    for steps in _LOG_TICK_STEPS:
        ticks = _round_values(steps, low, high)
        if len(ticks) <= _MOST_TICKS:
            return ticks

    # Even the powers of ten are too many, so some are skipped. The value 1 is kept if it is in the range.
    stride = math.ceil(len(ticks) / _MOST_TICKS)
    start = ticks.index(1) % stride if 1 in ticks else 0
    return ticks[start::stride]


def _round_values(steps: Sequence[float], low: float, high: float) -> list[float]:
    """Return the values from `low` to `high` that are one of `steps` times a power of ten."""
    values = []
    for power in range(-12, 13):
        for step in steps:
            value = step * 10.0**power
            if low <= value <= high:
                values.append(value)
    return values


# Measuring text without drawing it


def text_width(texts: Sequence[str]) -> float:
    """Return about how wide the longest of these texts is when it is drawn."""
    return max(map(_estimated_width, texts), default=0)


def shortened(text: str, most_letters: int = 24) -> str:
    """Return a user's text with control characters spelled out, and at most about `most_letters` letters wide.

    A long text is cut in the middle, since both ends help to tell names apart.
    """
    whole = printable(text)
    shown = whole
    kept_at_each_end = most_letters // 2
    while _estimated_width(shown) > (most_letters + 2) * _LETTER_WIDTH and kept_at_each_end > 1:
        shown = f"{whole[:kept_at_each_end]}…{whole[-kept_at_each_end:]}"
        kept_at_each_end -= 1
    return shown


def _estimated_width(text: str) -> float:
    return sum(map(_character_width, text))


def _character_width(character: str) -> float:
    if character in "MWm…" or ord(character) >= _FIRST_EAST_ASIAN_CODE_POINT:
        return _WIDE_LETTER_WIDTH
    if character.isupper():
        return _CAPITAL_WIDTH
    return _LETTER_WIDTH
