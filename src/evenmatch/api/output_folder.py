"""Writing a result to a folder, and dealing with what earlier runs left there.

*Leftovers* are files in the folder that have the name of an output, and that this run does not replace. They are never
deleted, since someone may have edited them. Those that come from earlier results are *stale*, and get a warning.

A *public* result is one that was prepared for publication, with systems' names and small groups hidden. It is never
written to a folder that has leftovers, since they may show what it hides. Nor does it share a folder with the files of
`inspect`, which name people.

A results.json may be the only record of an evaluation, so neither a public result nor a diff takes its place.
"""

import json
import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from evenmatch._files import abandoned_files, write_files
from evenmatch.errors import InputError
from evenmatch.outputs import FORMATS, INSPECTION_FILES, check_formats
from evenmatch.report.render import render
from evenmatch.report.renderers.word_template import open_template
from evenmatch.report.wording import listed
from evenmatch.result.model import Results, row_types

_MOST_FILES_LISTED = 8


class WrittenOutputs(NamedTuple):
    """What came of writing a result."""

    paths: list[Path]
    """The files of this result, with results.json first."""
    stale_warning: str | None
    """A warning about outputs of earlier results that are still in the folder, or None if there are none."""


def check_output(folder: Path, formats: Sequence[str], template: Path | None, public: bool = False) -> list[str]:
    """Raise `InputError` if writing is bound to fail, which is worth knowing before a long run.

    Return all the formats to write: those asked for, `json`, and `docx` if there is a template.
    """
    all_formats = ["json", *formats]
    if template:
        all_formats.append("docx")
    check_formats(all_formats)
    if template:
        open_template(template)  # It is opened only for the error that an unusable file raises.
    if public:
        _refuse_beside_public(folder, [*_outputs_in(folder, FORMATS.keys() - all_formats), *_inspection_in(folder)])
        stored = _stored_provenance(folder)
        if stored and not stored.get("public"):
            raise _kept(folder, "is a private result, and a public edition")
    return all_formats


def _check_may_replace(folder: Path, results: Results) -> None:
    """Raise `InputError` if a diff would replace another kind of result, or a revised report its earlier issue."""
    if not results.compared_results:
        return
    stored = _stored_provenance(folder)
    if results.provenance.kind == "diff":
        if stored and stored.get("kind") != "diff":
            raise _kept(folder, "is a result of another kind, and a diff")
        return
    # A public edition holds no hashes, and the editions of one issue share only the time at which it was made.
    superseded, own = results.compared_results
    if stored.get("created") == superseded.created and superseded.created != own.created:
        raise _kept(folder, "is an edition of the issue that is superseded, and this report")


def _kept(folder: Path, clause: str) -> InputError:
    """Return the error that a folder's results.json must stay. `clause` says what it is, and what would replace it."""
    return InputError(
        f"{folder / FORMATS['json'].path}: {clause} will not replace it.",
        "Choose another folder with --out, or move that file away.",
    )


def check_inspection_output(folder: Path) -> None:
    """Raise `InputError` if the files of `inspect` would stand beside a public result, or replace the user's own."""
    if _stored_provenance(folder).get("public"):
        raise InputError(
            f"{folder}: holds a public edition, and the files of inspect name people.",
            "Choose another folder with --out.",
        )
    ours = _inspection_in(folder)
    for name in INSPECTION_FILES.values():
        if (folder / name).is_file() and folder / name not in ours:
            raise InputError(
                f"{folder / name}: inspect did not write this file, so it may be an input, and will not be replaced.",
                "Choose another folder with --out.",
            )


def _stored_provenance(folder: Path) -> dict[str, Any]:
    """Return the provenance in a folder's results.json. It is empty if there is no such result."""
    try:
        return dict(json.loads((folder / FORMATS["json"].path).read_bytes())["provenance"])
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _inspection_in(folder: Path) -> list[Path]:
    """Return the files of `inspect` in a folder, with any that a killed run left half written.

    The user's own tables may have the same names, so a CSV file counts only if it has our columns.
    """
    paths: list[Path] = []
    for name in INSPECTION_FILES.values():
        paths += abandoned_files(folder, name)
        path = folder / name
        if path.is_file() and (path.suffix != ".csv" or {"system", "errors", "suspect"} <= set(_header(path))):
            paths.append(path)
    return paths


def _header(path: Path) -> list[str]:
    """Return the words in the first line of a CSV file. There are none if it cannot be read."""
    if not os.access(path, os.R_OK):
        return []
    with path.open(encoding="utf-8", errors="replace") as file:
        return re.findall(r"\w+", file.readline(10_000))


def write_outputs(
    results: Results,
    folder: Path,
    formats: Sequence[str],
    brief: bool,
    template: Path | None,
    inputs: Sequence[Path],
    loaded_from: Path | None,
) -> WrittenOutputs:
    """Write results.json and the other formats to a folder.

    Args:
        results: What to write.
        folder: Where to write it.
        formats: Names from `FORMATS`. `json` is always added.
        brief: Write the short report in place of the full one.
        template: A Word file whose styles report.docx takes.
        inputs: The files that the results were made from. No output may replace one.
        loaded_from: The results.json that the results were read from, or None if they were just worked out.
    """
    public = results.provenance.public
    all_formats = check_output(folder, formats, template, public)
    _check_may_replace(folder, results)
    results_file = folder / FORMATS["json"].path
    contents = {results_file: results.to_json()}
    for name, content in render(results, all_formats, brief, template).items():
        contents[folder / name] = content
    paths = list(contents)

    leftovers = [path for path in _outputs_in(folder, FORMATS) if path not in contents]
    if public:
        _refuse_beside_public(folder, leftovers)
    # results.json is not written again if these results were loaded from it, or if it has the same content already.
    is_source = loaded_from is not None and results_file.exists() and results_file.samefile(loaded_from)
    same_results = is_source or _has_content(results_file, contents[results_file])
    if same_results:
        del contents[results_file]

    protected = [*inputs, *_recorded_inputs(results, folder)]
    if template:
        protected.append(template)
    _remove_abandoned_files(folder)
    write_files(contents, protected)
    return WrittenOutputs(paths, _stale_warning(folder, leftovers, protected, same_results))


def _has_content(path: Path, content: bytes) -> bool:
    """Return whether a file can be read and holds exactly these bytes."""
    try:
        return path.stat().st_size == len(content) and path.read_bytes() == content
    except OSError:
        return False


def _output_patterns(formats: Iterable[str]) -> list[str]:
    """Return glob patterns for the files of these formats."""
    patterns = []
    for name in formats:
        if name == "csv":
            # CSV files stand among the user's own, so only the names of our tables count.
            patterns += [FORMATS[name].file(table) for table in row_types()]
        else:
            patterns.append(FORMATS[name].path)
    return patterns


def _outputs_in(folder: Path, formats: Iterable[str]) -> list[Path]:
    """Return the files in a folder that have the name of an output in one of these formats."""
    paths: list[Path] = []
    for pattern in _output_patterns(formats):
        paths += folder.glob(pattern)
    return sorted(path for path in paths if path.is_file() and not path.name.startswith("."))


def _is_users_csv(path: Path) -> bool:
    """Return whether a file that is named like one of our CSV tables is the user's own, as a scores.csv often is.

    It is the user's if its header does not start with that table's key columns. Return False for a file that is not a
    CSV file or cannot be read.
    """
    if path.suffix != ".csv" or not os.access(path, os.R_OK):
        return False
    # These are the columns that identify a row of our table of that name, and that come first in its CSV file.
    key_columns = list(row_types()[path.stem].key)
    return _header(path)[: len(key_columns)] != key_columns


def _recorded_inputs(results: Results, folder: Path) -> list[Path]:
    """Return the CSV files in the folder that seem to be inputs of these results, so that no output replaces them.

    Results that were loaded from results.json know their inputs only from the provenance. A file is taken for an input
    if it has the name of one, and a header that is not ours.
    """
    input_names = {PurePosixPath(file.path).name for file in results.provenance.inputs}
    return [path for path in _outputs_in(folder, ["csv"]) if path.name in input_names and _is_users_csv(path)]


def _remove_abandoned_files(folder: Path) -> None:
    """Remove the hidden, half-written outputs of a run that was killed."""
    for pattern in _output_patterns(FORMATS):
        for path in list(abandoned_files(folder, pattern)):
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise InputError(
                    f"{path}: an interrupted run left this, and it cannot be removed ({error.strerror}). "
                    "Remove it, or choose another folder with --out."
                ) from error


def _refuse_beside_public(folder: Path, leftovers: Collection[Path]) -> None:
    """Raise `InputError` if any earlier outputs would stay in the folder of a public result."""
    if leftovers:
        raise InputError(
            f"{folder}: holds {_file_list(folder, leftovers)}, which this run would not replace and which may not be "
            "fit to publish. Move that away, or choose another folder with --out."
        )


def _stale_warning(folder: Path, leftovers: Iterable[Path], inputs: Iterable[Path], same_results: bool) -> str | None:
    """Return a warning about the leftovers that come from earlier results, or None if there are none.

    `same_results` says that the folder's results.json already held these results before this run. In that case only the
    leftovers that are older than that file are stale, and otherwise all are. Inputs and the user's own CSV files are
    never stale.
    """
    older = list(leftovers)
    if same_results:
        results_written = (folder / FORMATS["json"].path).stat().st_mtime_ns
        older = [path for path in older if path.stat().st_mtime_ns < results_written]
    input_paths = {path.resolve() for path in inputs}
    stale = [path for path in older if path.resolve() not in input_paths and not _is_users_csv(path)]
    if not stale:
        return None
    return (
        f"{folder} still holds {_file_list(folder, stale)} from before these results, which may say something else. "
        "Write that again with --format, or move it away."
    )


def _file_list(folder: Path, paths: Iterable[Path]) -> str:
    """Return a list in words of some files in a folder: the reports first, then those in subfolders, then the CSV."""
    ordered = sorted(paths, key=lambda path: (path.suffix == ".csv", len(path.parts)))
    return listed([path.relative_to(folder).as_posix() for path in ordered], _MOST_FILES_LISTED)
