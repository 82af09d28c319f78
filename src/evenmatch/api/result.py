"""The result that users hold: tables as data frames, figures, and the files that it writes."""

import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from evenmatch._files import write_files
from evenmatch.api import leftovers
from evenmatch.errors import suggestion
from evenmatch.outputs import FORMATS, check_formats
from evenmatch.plan.model import Plan
from evenmatch.report.notebook import PlotKind, group_summary, plot
from evenmatch.report.render import render
from evenmatch.report.renderers.word_template import open_template
from evenmatch.result.frames import as_frame
from evenmatch.result.results import Results, read_results, row_types

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PathLike = str | os.PathLike[str]


class _Tables:
    """For type checkers, which then refuse a misspelt table. A test holds it to the tables of results.json."""

    thresholds: pl.DataFrame
    rates: pl.DataFrame
    cross_group: pl.DataFrame
    differentials: pl.DataFrame
    zero_rules: pl.DataFrame
    sweep: pl.DataFrame
    sweep_differentials: pl.DataFrame
    robustness: pl.DataFrame
    treatment: pl.DataFrame
    label_agreement: pl.DataFrame
    scores: pl.DataFrame
    score_bins: pl.DataFrame
    detectable: pl.DataFrame
    regression_models: pl.DataFrame
    regression_coefficients: pl.DataFrame
    regression_effects: pl.DataFrame
    regression_observed: pl.DataFrame
    gallery: pl.DataFrame
    ranks: pl.DataFrame
    false_alerts: pl.DataFrame
    durations: pl.DataFrame
    funnel: pl.DataFrame
    population: pl.DataFrame
    demographic_changes: pl.DataFrame
    balance: pl.DataFrame
    confounding: pl.DataFrame
    systems: pl.DataFrame
    front_steps: pl.DataFrame
    system_differences: pl.DataFrame
    aggregates: pl.DataFrame
    aggregate_audit: pl.DataFrame
    aggregate_agreement: pl.DataFrame
    criteria: pl.DataFrame
    conformance: pl.DataFrame
    hypotheses: pl.DataFrame
    departures: pl.DataFrame
    forecast: pl.DataFrame
    suppressed: pl.DataFrame
    strata: pl.DataFrame
    adjusted_rates: pl.DataFrame
    adjusted_differentials: pl.DataFrame
    subgroups: pl.DataFrame
    periods: pl.DataFrame
    changes: pl.DataFrame
    accuracy: pl.DataFrame
    accuracy_spread: pl.DataFrame
    advice: pl.DataFrame
    projections: pl.DataFrame
    representation: pl.DataFrame
    ledger: pl.DataFrame
    groups: pl.DataFrame
    notes: pl.DataFrame


class Result(_Tables):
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
        """What `--strict` tests: each "shall" unmet or deviated from, each criterion not passed, and each alarm."""
        from evenmatch.conformance.judge import strict_failures

        return strict_failures(self._results)

    def public(self) -> "Result":
        """This result with systems blinded and small groups suppressed, for publication."""
        from evenmatch.result.public.edition import make_public

        return Result(make_public(self._results), self._inputs)

    def summary(self, variable: str | None = None, *, system: str | None = None) -> pl.DataFrame:
        """A row to a group: its name, its people, and each rate with the limits of its interval.

        Args:
            variable: Default: the first.
            system: Default: all, side by side, with each column's name led by its system's.
        """
        return group_summary(self._results, variable, system)

    def plot(
        self, kind: PlotKind = "forest", *, metric: str | None = None, variable: str | None = None,
        system: str | None = None,
    ) -> "Figure":  # fmt: skip
        """One chart, as a Matplotlib figure.

        Args:
            kind: `forest`, `det`, `sweep`, `cross_group`, `distributions` or `trend`.
            metric: Default: the first that the chart can show. For `distributions`, the mated scores.
            variable: Default: the first.
            system: Default: all of them, but the first for `cross_group`.
        """
        return plot(self._results, kind, metric, variable, system)

    def write(
        self, out: PathLike = "evenmatch-report", formats: str | Sequence[str] = ("json", "html"), *,
        brief: bool = False, template: PathLike | None = None,
    ) -> list[Path]:  # fmt: skip
        """Write results.json and the other formats to a folder, and give their paths.

        Nothing is replaced until every file has been written in full. Outputs of an earlier run that stay in the
        folder get a warning, and a public result refuses to stand beside them.

        Args:
            out: The folder.
            formats: Any of `html`, `pdf`, `docx`, `xlsx`, `csv`, `tex`, `svg` and `png`.
            brief: Write the brief in place of the full report.
            template: A Word file whose styles, header and footer report.docx takes. It implies `docx`.
        """
        paths, stale = self._write(Path(out), listed(formats), brief, None if template is None else Path(template))
        if stale:
            warnings.warn(stale, stacklevel=2)
        return paths

    def _write(
        self, out: Path, formats: Sequence[str], brief: bool, template: Path | None
    ) -> tuple[list[Path], str | None]:
        """The paths, and any warning of stale files."""
        public = self._results.provenance.public
        formats = check_output(out, formats, template, public)
        stored = out / FORMATS["json"].path
        files = {stored: self._results.to_json()}
        files |= {out / name: content for name, content in render(self._results, formats, brief, template).items()}
        paths = list(files)
        left = [path for path in leftovers.outputs_in(out) if path not in files]
        if public:
            leftovers.refuse_beside_public(out, left)
        if _holds(stored, files[stored]) or (self._source and stored.exists() and stored.samefile(self._source)):
            # Reports may join the results.json that they are rendered from, which stays as it is.
            del files[stored]
        inputs = [*self._inputs, *leftovers.recorded_inputs(self._results, out), *([template] if template else [])]
        leftovers.clear_abandoned(out)
        write_files(files, inputs)
        return paths, leftovers.stale_warning(out, left, inputs, same_results=stored not in files)

    if not TYPE_CHECKING:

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
    file = Path(path) / FORMATS["json"].path if Path(path).is_dir() else Path(path)
    result = Result(read_results(file), [file])
    result._source = file.absolute()
    return result


def listed(choices: str | Sequence[str]) -> list[str]:
    """A list of choices, which may be written as on the command line."""
    names = choices.split(",") if isinstance(choices, str) else choices
    return [name.strip().lower() for name in names if name.strip()]


def check_output(out: Path, formats: Sequence[str], template: Path | None, public: bool = False) -> list[str]:
    """All the formats to write. It refuses what would fail later, so call it before a long run."""
    wanted = ["json", *formats, *(["docx"] if template else [])]
    check_formats(wanted)
    if template:
        open_template(template)
    if public:
        leftovers.refuse_beside_public(out, leftovers.outputs_in(out, FORMATS.keys() - wanted))
    return wanted


def _holds(path: Path, content: bytes) -> bool:
    try:
        return path.stat().st_size == len(content) and path.read_bytes() == content
    except OSError:
        return False
