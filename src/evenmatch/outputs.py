"""The formats in which a result can be written.

The command line imports this module to print its help, so it must import nothing that is slow to load.
"""

from collections.abc import Iterable
from importlib.util import find_spec
from typing import Literal, NamedTuple

from evenmatch.errors import InputError, suggestion


class OutputFormat(NamedTuple):
    """Where the files of one format go, and what it takes to write them."""

    path: str
    """The path within the output folder. A `*` stands for the name of a table or figure."""
    required_module: str | None = None
    """A module that the format needs and that may not be installed. `pip install 'evenmatch[FORMAT]'` installs it."""

    @property
    def has_many_files(self) -> bool:
        """Whether it has a file for each table or figure."""
        return "*" in self.path

    def file(self, name: str) -> str:
        """Return the path of the file for the table or figure with this name."""
        return self.path.replace("*", name)


FORMATS = {
    "json": OutputFormat("results.json"),
    "html": OutputFormat("report.html"),
    "pdf": OutputFormat("report.pdf", required_module="typst"),
    "docx": OutputFormat("report.docx", required_module="docx"),
    "xlsx": OutputFormat("results.xlsx"),
    "csv": OutputFormat("*.csv"),
    "tex": OutputFormat("tables/*.tex"),
    "svg": OutputFormat("figures/*.svg"),
    "png": OutputFormat("figures/*.png"),
}

PlotKind = Literal["forest", "det", "sweep", "cross_group", "distributions", "trend", "discard"]
"""The charts that `Result.plot` draws."""

MAKERS_MARK = "Made by evenmatch"
"""What each figure and LaTeX table says near its start, by which it is told from the user's own in the same folder."""
EARLIER_FOLDER = "earlier"
"""The subfolder that the outputs of earlier results move to."""

INSPECTION_FILES = {"people": "people.csv", "samples": "samples.csv", "pairs": "pairs.csv", "page": "inspection.html"}
"""The files that `inspect` writes. No other output holds ids."""
INSPECTION_FOLDER = "evenmatch-inspection"


def check_formats(names: Iterable[str]) -> None:
    """Raise `InputError` for a format that is unknown, or whose extra is not installed."""
    for name in names:
        if name not in FORMATS:
            raise InputError(f"{name!r} is not a format. {suggestion(name, FORMATS)}")
        output = FORMATS[name]
        if output.required_module and find_spec(output.required_module) is None:
            raise InputError(
                f"{output.path} needs the `{name}` extra. Install it with: pip install 'evenmatch[{name}]'"
            )
