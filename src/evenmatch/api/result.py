"""The result that users hold: its tables as data frames, its charts, and the files that it writes.

A `Result` wraps the internal `Results`, which is the content of results.json. `row_types()` gives the class of each
table's rows, by the table's name.
"""

from __future__ import annotations

import hashlib
import warnings
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evenmatch.api.arguments import PathLike, choice_list
from evenmatch.api.output_folder import WrittenOutputs, write_outputs
from evenmatch.errors import InputError, suggestion
from evenmatch.findings.table import add_findings, findings_of
from evenmatch.findings.vendors import verdict_rows
from evenmatch.outputs import FORMATS, PlotKind
from evenmatch.plan.model import Plan
from evenmatch.result.local_paths import without_local_folders
from evenmatch.result.model import Results, row_types
from evenmatch.result.storage import read_results

# The commands need no frames and no charts of a result, so their libraries are imported by the methods that give them.
if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class _TableAttributes:
    """The tables of a `Result`, declared so that a type checker refuses a misspelt one.

    A test checks that these are the tables of results.json. At run time, `Result.__getattr__` gives them.
    """

    verdicts: pl.DataFrame
    findings: pl.DataFrame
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
    stages: pl.DataFrame
    funnel: pl.DataFrame
    population: pl.DataFrame
    demographic_changes: pl.DataFrame
    balance: pl.DataFrame
    confounding: pl.DataFrame
    systems: pl.DataFrame
    front_steps: pl.DataFrame
    system_differences: pl.DataFrame
    system_ratios: pl.DataFrame
    aggregates: pl.DataFrame
    aggregate_audit: pl.DataFrame
    aggregate_agreement: pl.DataFrame
    criteria: pl.DataFrame
    conformance: pl.DataFrame
    hypotheses: pl.DataFrame
    departures: pl.DataFrame
    amendments: pl.DataFrame
    forecast: pl.DataFrame
    suppressed: pl.DataFrame
    strata: pl.DataFrame
    stratum_differentials: pl.DataFrame
    adjusted_rates: pl.DataFrame
    adjusted_differentials: pl.DataFrame
    subgroups: pl.DataFrame
    periods: pl.DataFrame
    changes: pl.DataFrame
    accuracy: pl.DataFrame
    accuracy_spread: pl.DataFrame
    advice: pl.DataFrame
    projections: pl.DataFrame
    discard: pl.DataFrame
    suspects: pl.DataFrame
    corrections: pl.DataFrame
    corrected_people: pl.DataFrame
    corrected_figures: pl.DataFrame
    corrected_verdicts: pl.DataFrame
    corrected_findings: pl.DataFrame
    representation: pl.DataFrame
    ledger: pl.DataFrame
    groups: pl.DataFrame
    notes: pl.DataFrame
    compared_results: pl.DataFrame
    vendor_changes: pl.DataFrame
    verdict_changes: pl.DataFrame
    rate_changes: pl.DataFrame
    finding_changes: pl.DataFrame
    plan_changes: pl.DataFrame
    input_changes: pl.DataFrame
    unmatched: pl.DataFrame
    change_notes: pl.DataFrame


class Result(_TableAttributes):
    """What `evaluate`, `compare`, `diff`, `check` and `load` return.

    Each table of results.json is an attribute that gives a Polars frame: `rates`, `differentials`, and the others
    that `tables` names.
    """

    def __init__(self, results: Results, inputs: Iterable[Path] = ()) -> None:
        self._results = without_local_folders(results)
        self._plan = results.plan  # It keeps its paths, so that it can be run again.
        self._inputs = tuple(path.absolute() for path in inputs)  # No output may replace these files.
        self._loaded_from: Path | None = None
        self._loaded_sha256: str | None = None

    def _file_sha256(self) -> str:
        """Return the hash of the results.json that this was loaded from, or else of the one that it would write."""
        return self._loaded_sha256 or hashlib.sha256(self._results.to_json()).hexdigest()

    @property
    def tables(self) -> list[str]:
        """The names of the tables that have rows."""
        return [name for name in row_types() if getattr(self._results, name)]

    @property
    def plan(self) -> Plan | None:
        """The plan that was run. A comparison of published figures has none, and a diff has the new one."""
        return self._plan

    @property
    def provenance(self) -> dict[str, Any]:
        """The version, seed, hashes and command of the run."""
        return self._results.provenance.model_dump(mode="json")

    @property
    def failures(self) -> list[str]:
        """What `--strict` tests: each "shall" unmet or deviated from, each criterion not passed, and each alarm.

        For a diff, it is what got worse.
        """
        from evenmatch.conformance.failures import failures_on  # Most uses of a result need no judging.

        return failures_on(self._results)

    def failures_on(self, *kinds: str) -> list[str]:
        """Return those of `failures` that `--fail-on` tests, and warn if the plan could never give such a failure.

        Args:
            kinds: Any of `fail`, `inconclusive`, `conformance` and `alarm`. For a diff or a revised report, `worse`.
        """
        from evenmatch.conformance.failures import failures_on, idle_warnings

        failures = failures_on(self._results, kinds)
        for warning in idle_warnings(self._results, kinds):
            warnings.warn(warning, stacklevel=2)
        return failures

    def public(self) -> Result:
        """Return this result with systems blinded and small groups suppressed, for publication."""
        from evenmatch.result.public.edition import make_public  # Most runs make no public edition.
        from evenmatch.result.public.revision import public_revision_rows

        if self._results.provenance.kind == "diff":
            raise InputError(
                "A diff has no public edition, since the changes in a small group's rates could show a few people.",
                "Evaluate the new data with `supersedes` under [report], and publish that report.",
            )
        public = make_public(self._results, findings_of)
        public.verdicts = verdict_rows(public)
        if not self._results.provenance.public:
            public.add(public_revision_rows(self._results, public))
        return Result(public, self._inputs)

    def summary(self, variable: str | None = None, *, system: str | None = None) -> pl.DataFrame:
        """Return a row for each group that took part: its name, its people, and each rate with its interval.

        Args:
            variable: Default: the first.
            system: Default: all, side by side, with each column's name led by its system's.
        """
        from evenmatch.report.notebook import group_summary

        return group_summary(self._results, variable, system)

    def plot(
        self,
        kind: PlotKind = "forest",
        *,
        metric: str | None = None,
        variable: str | None = None,
        system: str | None = None,
        ax: Axes | Iterable[Axes] | None = None,
    ) -> Figure:
        """Return one chart, as a Matplotlib figure.

        Args:
            kind: `forest`, `det`, `sweep`, `cross_group`, `distributions`, `trend` or `discard`.
            metric: Default: the first that the chart can show. For `distributions`, the mated scores. The rates of
                transactions `frr`, `gfrr` and `far` hold at one threshold, so only `forest` and `trend` take them.
            variable: Default: the first.
            system: Default: all of them, but the first for `cross_group`.
            ax: Matplotlib axes to draw into, whose figure is then returned. `sweep` and `distributions` have a panel
                for each system unless all have one threshold, and then take a list of axes. `discard` takes two, for
                FNMR and for the share that each group loses, or one for FNMR alone.
        """
        from evenmatch.report.notebook import plot

        return plot(self._results, kind, metric, variable, system, ax)

    def write(
        self,
        out: PathLike = "evenmatch-report",
        formats: str | Sequence[str] = ("json", "html"),
        *,
        brief: bool = False,
        template: PathLike | None = None,
    ) -> list[Path]:
        """Write results.json and the other formats to a folder, and return their paths.

        All the files are written, or none. If an earlier result has outputs that these do not replace, all of its
        outputs move to the subfolder `earlier`. A public result refuses to stand beside them.

        Args:
            out: The folder.
            formats: Any of `html`, `pdf`, `docx`, `xlsx`, `csv`, `tex`, `svg` and `png`.
            brief: Write the brief in place of the full report.
            template: A Word file whose styles, header and footer report.docx takes. It implies `docx`.
        """
        template_path = None if template is None else Path(template)
        written = write_result(self, Path(out), choice_list(formats), brief, template_path)
        return written.paths

    if not TYPE_CHECKING:  # A type checker that saw this would accept any name as a table.

        def __getattr__(self, name: str) -> pl.DataFrame:
            """Return the table with this name."""
            if name not in row_types():
                raise AttributeError(f"A result has no table {name!r}. {suggestion(name, row_types())}")
            from evenmatch.result.frames import as_frame

            return as_frame(row_types()[name], getattr(self._results, name))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *row_types()]

    def __repr__(self) -> str:
        return f"<evenmatch.Result: {', '.join(self.tables)}>"

    def _repr_html_(self) -> str:
        """Return the summary that a notebook shows for the result."""
        from evenmatch.report.renderers.html import summary_html  # Its templates are slow to import.

        return summary_html(self._results)


def load(path: PathLike) -> Result:
    """Open a results.json, or the folder that holds one."""
    file = Path(path)
    if file.is_dir():
        file /= FORMATS["json"].path
    results = read_results(file)
    add_findings(results)  # An earlier release did not store these tables.
    result = Result(results, [file])
    result._loaded_from = file.absolute()
    result._loaded_sha256 = _sha256_of(file)
    return result


# `results_of` and `write_result` serve the command line. As methods of `Result` they would be part of the public API.


def results_of(result: Result) -> Results:
    """Return the internal results that a `Result` wraps."""
    return result._results


def _sha256_of(file: Path) -> str | None:
    """Return the hash of a file, or None if it cannot be read."""
    try:
        return hashlib.sha256(file.read_bytes()).hexdigest()
    except OSError:
        return None


def check_keeps_results(folder: Path, hashes: Collection[str]) -> None:
    """Raise `InputError` if the folder's results.json has one of these hashes, which are of results that must stay."""
    file = folder / FORMATS["json"].path
    if hashes and _sha256_of(file) in hashes:
        raise InputError(
            f"{file}: this report supersedes that result or compares it with another, and will not replace it.",
            "Choose another folder with --out.",
        )


def write_result(
    result: Result, folder: Path, formats: Sequence[str], brief: bool, template: Path | None
) -> WrittenOutputs:
    """Write a result as `Result.write` does, and also say where any earlier outputs went."""
    check_keeps_results(folder, [row.sha256 for row in result._results.compared_results if row.sha256])
    return write_outputs(
        result._results, folder, formats, brief, template, inputs=result._inputs, loaded_from=result._loaded_from
    )
