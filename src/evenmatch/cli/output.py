"""What the commands print about a result. This imports the reports, so a command imports it only when it runs."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

import click

from evenmatch.api.result import Result, results_of, write_result
from evenmatch.catalogue.reasons import FAILURE_KINDS
from evenmatch.conformance.failures import failures_on, idle_warnings
from evenmatch.conformance.registration import registered_path
from evenmatch.errors import printable
from evenmatch.outputs import FORMATS
from evenmatch.report.terminal import print_summary
from evenmatch.report.view import View
from evenmatch.report.wording import counted

_MOST_FAILURES_SHOWN = 10


def summarise(result: Result) -> None:
    """Print the main findings of a result."""
    print_summary(View(results_of(result)))


def write_and_summarise(
    result: Result,
    folder: Path,
    formats: Sequence[str],
    public: bool = False,
    brief: bool = False,
    template: Path | None = None,
) -> None:
    """Write a result to a folder, and then print its main findings and what was written.

    With `public`, both use the edition for publication, in which the systems' names and small groups are hidden. For
    `brief` and `template`, see `Result.write`.
    """
    if public:
        result = result.public()
    written = write_result(result, folder, formats, brief, template)
    print_summary(written.view)
    print()
    _print_safely(f"Wrote {_describe_files(written.paths)} in {folder}", sys.stdout)
    if written.earlier_folder:
        _print_safely(f"Moved the earlier outputs to {written.earlier_folder}", sys.stdout)


def _describe_files(paths: Sequence[Path]) -> str:
    """Return a list of some outputs in words, such as "results.json, report.html, 12 CSV files"."""
    descriptions = []
    for name, output in FORMATS.items():
        count = len([path for path in paths if path.suffix == f".{name}"])
        if count:
            descriptions.append(counted(count, f"{name.upper()} file") if output.has_many_files else output.path)
    return ", ".join(descriptions)


def _print_safely(line: str, stream: TextIO) -> None:
    """Print a line, with escapes for control characters."""
    print(printable(line), file=stream)


def print_lines(lines: Sequence[str], stream: TextIO | None = None) -> None:
    """Print lines that may hold the user's text, by default to standard output."""
    for line in lines:
        _print_safely(line, stream or sys.stdout)


def print_json(result: Result) -> None:
    """Print a result in the form of results.json."""
    click.echo(results_of(result).to_json(), nl=False)


def print_registration(result: Result, plan: Path, to_stderr: bool) -> None:
    """Print when a plan was registered, and where its copy is."""
    copy = printable(str(registered_path(plan)))
    click.echo(f"Registered on {result.provenance['registered']} as {copy}", err=to_stderr)


def print_gate(result: Result, fail_on: Sequence[str], strict: bool, public: bool) -> bool:
    """Print to standard error what trips `--fail-on` or `--strict`, and return whether anything does.

    With `public`, only the number of failures is printed, since their details could name the systems.
    """
    results = results_of(result)
    option = "--strict" if strict else f"--fail-on {','.join(fail_on)}"
    failures = failures_on(results, FAILURE_KINDS if strict else fail_on)
    lines = [f"Warning: {warning}" for warning in idle_warnings(results, fail_on)]
    if failures:
        lines.append(f"{option}: {len(failures)} not met or not passed.")
        if not public:
            lines += [f"  {failure}" for failure in failures[:_MOST_FAILURES_SHOWN]]
            if len(failures) > _MOST_FAILURES_SHOWN:
                lines.append(f"  And {len(failures) - _MOST_FAILURES_SHOWN} more, in the report.")
    elif unpassed := failures_on(results, ("fail", "inconclusive")):
        # A status of 0 must not be taken for a pass.
        criteria = counted(len(unpassed), "criterion", "criteria")
        lines.append(f"{option}: not tripped, but {criteria} did not pass. To stop on that, give fail,inconclusive.")
    sys.stdout.flush()  # In a log that holds both streams, these lines then come last.
    for line in lines:
        _print_safely(line, sys.stderr)
    return bool(failures)
