"""Drafting a plan, trying it on the data and writing it to a file: the whole work of `evenmatch init`.

A plan is the TOML file that configures an evaluation, and its settings are called keys. In a draft, an `Assumed` key is
a guess for the user to check. An `Open` key is a question that the user must answer, and has a stand-in value until
then. The *dry run* reads the data as the draft says, and counts the people and trials.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from evenmatch._files import write_files
from evenmatch.draft.assemble import assemble, example_draft
from evenmatch.draft.dry_run import DryRunReport, try_draft
from evenmatch.draft.keys import Assumed, Open
from evenmatch.draft.text import plan_text
from evenmatch.errors import InputError

# These keys do not affect which people are in which trials, so the dry run's counts are shown even if they are open.
_KEYS_NOT_AFFECTING_COUNTS = {"value", "direction", "failure_values", "missing", "date_order", "path_pattern", "absent"}


class WrittenDraft(NamedTuple):
    """What the user should be told about a draft that has been written."""

    lines: list[str]
    """What was counted, noted, assumed and left open, and any error that stops the plan."""
    can_be_evaluated: bool
    """Whether the plan can be evaluated as it stands."""


def write_draft(files: Sequence[Path], path: Path) -> WrittenDraft:
    """Draft a plan for these data files, or an example if there are none, and write it to the new file `path`."""
    if path.exists() or path.is_symlink():
        raise InputError(f"{path}: already exists, and init replaces nothing. Choose another name with --out.")
    # The plan's folder is made first, since a path such as `../scores.csv` can be followed only if the folder exists.
    new_folders = _make_folder_of(path)
    try:
        draft = assemble(files, path.parent) if files else example_draft()
        report = try_draft(draft, path.parent) if files else DryRunReport()  # An empty report.
    except InputError:
        for folder in new_folders:
            folder.rmdir()
        raise

    # If any other key is open, the dry run's counts and error rest on a stand-in value, and would mislead.
    if not draft.open_keys <= _KEYS_NOT_AFFECTING_COUNTS:
        report = DryRunReport()
    elif draft.has_open_codes:  # The stand-in for a code may be what the reader refused.
        report.error = None
    summary = _count_lines(report) + [f"Note: {note}" for note in dict.fromkeys(draft.notes)]
    problems = [f"The draft does not run yet. {report.error}"] if report.error else []
    write_files({path: plan_text(draft, summary + problems).encode()})

    assumptions = [f"Check {line}" for line in draft.remarks(Assumed)]
    questions = [f"Open: {line}" for line in draft.remarks(Open)]
    return WrittenDraft(summary + assumptions + questions + problems, can_be_evaluated=not questions and not problems)


def _make_folder_of(path: Path) -> list[Path]:
    """Make the folder that a file is to go in, and return the folders that had to be made, innermost first."""
    new_folders = [folder for folder in (path.parent, *path.parent.parents) if not folder.exists()]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: its folder cannot be made ({error.strerror}). Choose another with --out.") from error
    return new_folders


def _count_lines(report: DryRunReport) -> list[str]:
    """Return the counts of a dry run under a heading, or nothing if there are none."""
    if not report.counts:
        return []
    heading = "Tried on a sample of the rows, since the files are long" if report.used_excerpts else "Tried on the data"
    return [f"{heading}:", *(f"  {line}" for line in report.counts)]
