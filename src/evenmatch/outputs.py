"""Every output format. The command line imports this for its help, so it stays light."""

from collections.abc import Iterable
from importlib.util import find_spec
from typing import NamedTuple

from evenmatch.errors import InputError, suggestion


class Format(NamedTuple):
    path: str
    """Within the output folder. A `*` stands for the name of a table or figure."""
    needs: str | None = None
    """The module that the extra of the format's own name installs."""

    def file(self, name: str) -> str:
        return self.path.replace("*", name)


FORMATS = {
    "json": Format("results.json"),
    "html": Format("report.html"),
    "pdf": Format("report.pdf", "typst"),
    "docx": Format("report.docx", "docx"),
    "xlsx": Format("results.xlsx"),
    "csv": Format("*.csv"),
    "tex": Format("tables/*.tex"),
    "svg": Format("figures/*.svg"),
    "png": Format("figures/*.png"),
}


def check_formats(names: Iterable[str]) -> None:
    """Refuse a format that is unknown, or whose extra is missing."""
    for name in names:
        if name not in FORMATS:
            raise InputError(f"{name!r} is not a format. {suggestion(name, FORMATS)}")
        if (module := FORMATS[name].needs) and find_spec(module) is None:
            raise InputError(
                f"{FORMATS[name].path} needs the `{name}` extra. Install it with: pip install 'evenmatch[{name}]'"
            )
