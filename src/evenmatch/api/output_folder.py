"""Writing a result to a folder, and dealing with what earlier runs left there.

A folder holds the outputs of one result. *Leftovers* are files that have the name of an output, and that this run does
not replace. They are never deleted, since someone may have edited them. They move to a subfolder, together with the
other outputs of their result.

A *public* result is one that was prepared for publication, with systems' names and small groups hidden. It is never
written to a folder that has leftovers or such a subfolder, since they may show what it hides. Nor does it share a
folder with the files of `inspect`, which name people.

A results.json may be the only record of an evaluation, so neither a public result nor a diff takes its place.
"""

import json
import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from evenmatch._files import abandoned_files, locked, write_files
from evenmatch.errors import InputError
from evenmatch.outputs import EARLIER_FOLDER, FORMATS, INSPECTION_FILES, MAKERS_MARK, check_formats
from evenmatch.report.render import render
from evenmatch.report.view import View
from evenmatch.report.wording import listed
from evenmatch.result.model import Results, row_types

_MOST_FILES_LISTED = 8
_BYTES_WITH_MARK = 1000


class WrittenOutputs(NamedTuple):
    """What came of writing a result."""

    paths: list[Path]
    """The files of this result, with results.json first."""
    earlier_folder: Path | None
    """The folder that the outputs of an earlier result were moved to, or None if none was moved."""
    view: View
    """The result as its reports saw it, with which a summary need not label it and decide its findings again."""


def check_output(folder: Path, formats: Sequence[str], template: Path | None, public: bool = False) -> list[str]:
    """Raise `InputError` if writing is bound to fail, which is worth knowing before a long run.

    Return all the formats to write: those asked for, `json`, and `docx` if there is a template.
    """
    all_formats = ["json", *formats]
    if template:
        all_formats.append("docx")
    check_formats(all_formats)
    if template:
        from evenmatch.report.renderers.word_template import open_template

        open_template(template)  # It is opened only for the error that an unusable file raises.
    if public:
        leftovers = _outputs_in(folder, FORMATS.keys() - all_formats)
        _refuse_beside_public(folder, [*leftovers, *_inspection_in(folder), *folder.glob(f"{EARLIER_FOLDER}/*")])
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
        paths += abandoned_files(folder, [name])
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
    view = View(results)
    for name, content in render(view, all_formats, brief, template).items():
        contents[folder / name] = content
    paths = list(contents)

    with locked(folder):
        # Another run may have written here while this one was rendering.
        check_output(folder, formats, template, public)
        _check_may_replace(folder, results)
        if public:
            _refuse_beside_public(folder, [path for path in _outputs_in(folder, FORMATS) if path not in contents])
        protected = [*inputs, *_recorded_inputs(results, folder)]
        if template:
            protected.append(template)

        # results.json is not written again if these results were loaded from it, or if it has the same content already.
        is_source = loaded_from is not None and results_file.exists() and results_file.samefile(loaded_from)
        if is_source or _has_content(results_file, contents[results_file]):
            del contents[results_file]
        # An earlier public edition is not kept, since the difference between two can show what each hides.
        earlier = [] if public else _earlier_outputs(folder, contents, protected)
        earlier_folder = _folder_for_earlier(folder)
        moves = {path: earlier_folder / path.relative_to(folder) for path in earlier}
        _remove_abandoned_files(folder)
        write_files(contents, protected, moves)
    return WrittenOutputs(paths, earlier_folder if earlier else None, view)


def _earlier_outputs(folder: Path, new: Collection[Path], inputs: Iterable[Path]) -> list[Path]:
    """Return the files that must move aside before the `new` ones are written.

    results.json comes last, so that whatever a kill leaves behind still has its results beside it.
    """
    results_file = folder / FORMATS["json"].path
    input_paths = {path.resolve() for path in inputs}
    present = [path for path in _outputs_in(folder, FORMATS) if path.resolve() not in input_paths]
    leftovers = [path for path in present if path not in new and _is_ours(path)]
    if results_file not in new:
        # The folder holds these results already, so only what is older than they are can be of others.
        results_written = results_file.stat().st_mtime_ns
        return [path for path in leftovers if path.stat().st_mtime_ns < results_written]
    if not leftovers:
        return []
    replaced = [path for path in present if path in new]
    return sorted([*leftovers, *replaced], key=lambda path: path == results_file)


def _is_ours(path: Path) -> bool:
    """Return whether a file that is named like an output is one, as far as its content can tell."""
    if path.suffix not in (".svg", ".png", ".tex") or not os.access(path, os.R_OK):
        return not _is_users_csv(path)
    with path.open("rb") as file:
        return MAKERS_MARK.encode() in file.read(_BYTES_WITH_MARK)


def _folder_for_earlier(folder: Path) -> Path:
    """Return the next free one of `earlier/1`, `earlier/2` and so on."""
    numbers = [int(path.name) for path in folder.glob(f"{EARLIER_FOLDER}/*") if path.name.isdecimal()]
    return folder / EARLIER_FOLDER / str(max(numbers, default=0) + 1)


def _has_content(path: Path, content: bytes) -> bool:
    """Return whether a file can be read and holds exactly these bytes."""
    try:
        with path.open("rb") as file:
            # The time of a run stands near the start, so the rest of a large file seldom has to be read.
            start = file.read(_BYTES_WITH_MARK)
            return content.startswith(start) and start + file.read() == content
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
    for path in abandoned_files(folder, _output_patterns(FORMATS)):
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


def _file_list(folder: Path, paths: Iterable[Path]) -> str:
    """Return a list in words of some files in a folder: the reports first, then those in subfolders, then the CSV."""
    ordered = sorted(paths, key=lambda path: (path.suffix == ".csv", len(path.parts)))
    return listed([path.relative_to(folder).as_posix() for path in ordered], _MOST_FILES_LISTED)
