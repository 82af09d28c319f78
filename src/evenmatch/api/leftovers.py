"""What earlier runs left in an output folder."""

import math
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from evenmatch._files import abandoned
from evenmatch.errors import InputError
from evenmatch.outputs import FORMATS
from evenmatch.report.wording import listed
from evenmatch.result.results import Results, row_types


def _patterns(formats: Iterable[str]) -> list[str]:
    # CSV files stand among the user's own, so only the names of our tables count.
    return [FORMATS[kind].file(name) for kind in formats for name in (row_types() if kind == "csv" else "*")]


def outputs_in(folder: Path, formats: Iterable[str] = FORMATS) -> list[Path]:
    """The files that have the name of an output."""
    found = (path for pattern in _patterns(formats) for path in folder.glob(pattern))
    return sorted(path for path in found if path.is_file() and not path.name.startswith("."))


def _is_foreign(path: Path) -> bool:
    """Whether it is a user's own CSV file with the name of a table, as scores.csv often is."""
    if path.suffix != ".csv" or not os.access(path, os.R_OK):
        return False
    with path.open(encoding="utf-8", errors="replace") as file:
        header = re.findall(r"\w+", file.readline(10_000))
    key = list(row_types()[path.stem].key)
    return header[: len(key)] != key


def recorded_inputs(results: Results, folder: Path) -> list[Path]:
    """Files in the folder that look like the data behind stored results, which no table may replace."""
    names = {PurePosixPath(file.path).name for file in results.provenance.inputs}
    return [path for path in outputs_in(folder, ["csv"]) if path.name in names and _is_foreign(path)]


def clear_abandoned(folder: Path) -> None:
    """Remove the hidden, half-written outputs of a run that was killed."""
    for path in [path for pattern in _patterns(FORMATS) for path in abandoned(folder, pattern)]:
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(
                f"{path}: an interrupted run left this, and it cannot be removed ({error.strerror}). "
                "Remove it, or choose another folder with --out."
            ) from error


def refuse_beside_public(folder: Path, left: Collection[Path]) -> None:
    if left:
        raise InputError(
            f"{folder}: holds {_named(folder, left)}, which this run would not replace and which may not be fit to "
            "publish. Move that away, or choose another folder with --out."
        )


def stale_warning(folder: Path, left: Iterable[Path], inputs: Iterable[Path], same_results: bool) -> str | None:
    """A warning for files from before the folder's results.json. They stay, since someone may have edited them."""
    since = (folder / FORMATS["json"].path).stat().st_mtime_ns if same_results else math.inf
    used = {path.resolve() for path in inputs}
    older = (path for path in left if path.stat().st_mtime_ns < since)
    if stale := [path for path in older if path.resolve() not in used and not _is_foreign(path)]:
        return (
            f"{folder} still holds {_named(folder, stale)} from before these results, which may say something else. "
            "Write that again with --format, or move it away."
        )
    return None


def _named(folder: Path, paths: Iterable[Path]) -> str:
    shallow_first = sorted(paths, key=lambda path: (path.suffix == ".csv", len(path.parts)))
    return listed([path.relative_to(folder).as_posix() for path in shallow_first], 8)
