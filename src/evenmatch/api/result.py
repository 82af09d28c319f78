"""The result that users hold: tables as data frames, and the files that it writes."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from evenmatch._files import write_files
from evenmatch.errors import InputError, suggestion
from evenmatch.plan.model import Plan
from evenmatch.report.render import check_formats, render
from evenmatch.result.frames import as_frame
from evenmatch.result.results import Results, read_results, row_types

PathLike = str | os.PathLike[str]
_FORMATS = ("json", "html", "pdf", "xlsx", "csv")


class Result:
    """What `evaluate`, `compare`, `check` and `load` return.

    Each table of results.json is an attribute that gives a Polars frame: `rates`, `differentials`, and the others
    that `tables` names.
    """

    def __init__(self, results: Results, inputs: Iterable[Path] = ()) -> None:
        self._results = results
        self._inputs = tuple(path.absolute() for path in inputs)
        self._source: Path | None = None

    @property
    def tables(self) -> list[str]:
        """The names of the tables that have rows."""
        return [name for name in row_types() if getattr(self._results, name)]

    @property
    def plan(self) -> Plan | None:
        """The plan that was run. A comparison of published figures has none."""
        return self._results.plan

    @property
    def provenance(self) -> dict[str, Any]:
        """The version, seed, hashes and command of the run."""
        return self._results.provenance.model_dump(mode="json")

    @property
    def failures(self) -> list[str]:
        """Each "shall" that is unmet or a deviation, and each criterion that does not pass: what `--strict` tests."""
        from evenmatch.conformance.judge import strict_failures

        return strict_failures(self._results)

    def public(self) -> "Result":
        """This result with systems blinded and small groups suppressed, for publication."""
        from evenmatch.result.public.edition import make_public

        return Result(make_public(self._results), self._inputs)

    def write(self, out: PathLike = "evenmatch-report", formats: str | Sequence[str] = ("json", "html")) -> list[Path]:
        """Write results.json and any of `html`, `pdf`, `xlsx` and `csv` to a folder, and give their paths.

        Nothing is replaced until every file has been written in full.
        """
        wanted = listed(formats)
        if unknown := [name for name in wanted if name not in _FORMATS]:
            raise InputError(f"{unknown[0]!r} is not a format. {suggestion(unknown[0], _FORMATS)}")
        check_formats(wanted)
        contents = {"results.json": self._results.to_json(), **render(self._results, wanted)}
        files = {Path(out) / name: content for name, content in contents.items()}
        if self._results.provenance.public:
            _refuse_private_leftovers(Path(out), files)
        paths = list(files)
        if self._source and paths[0].exists() and paths[0].samefile(self._source):
            # Reports may join the results.json that they are rendered from, which stays as it is.
            del files[paths[0]]
        write_files(files, self._inputs)
        return paths

    def __getattr__(self, name: str) -> pl.DataFrame:
        if name not in row_types():
            raise AttributeError(f"A result has no table {name!r}. {suggestion(name, row_types())}")
        return as_frame(row_types()[name], getattr(self._results, name))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *row_types()]

    def __repr__(self) -> str:
        return f"<evenmatch.Result: {', '.join(self.tables)}>"

    def _repr_html_(self) -> str:
        from evenmatch.report.renderers.html import summary_html

        return summary_html(self._results)


def load(path: PathLike) -> Result:
    """Open a results.json, or the folder that holds one."""
    file = Path(path) / "results.json" if Path(path).is_dir() else Path(path)
    result = Result(read_results(file), [file])
    result._source = file.absolute()
    return result


def listed(choices: str | Sequence[str]) -> list[str]:
    """A list of choices, which may be written as on the command line."""
    names = choices.split(",") if isinstance(choices, str) else choices
    return [name.strip().lower() for name in names if name.strip()]


def _refuse_private_leftovers(out: Path, files: Iterable[Path]) -> None:
    names = ["report.html", "report.pdf", "results.xlsx", *(f"{table}.csv" for table in row_types())]
    if left := [name for name in names if (out / name).exists() and out / name not in files]:
        raise InputError(
            f"{out}: holds {left[0]} from an earlier run, which may not be fit to publish. "
            "Remove it, or choose another folder with --out."
        )
