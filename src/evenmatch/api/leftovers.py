"""What earlier runs left in an output folder."""

from collections.abc import Collection, Iterable
from pathlib import Path

from evenmatch._files import abandoned
from evenmatch.errors import InputError
from evenmatch.outputs import FORMATS
from evenmatch.report.wording import listed
from evenmatch.result.results import row_types


def _patterns(formats: Iterable[str]) -> list[str]:
    # CSV files stand among the user's own, so only the names of our tables count.
    return [FORMATS[kind].file(name) for kind in formats for name in (row_types() if kind == "csv" else "*")]


def outputs_in(folder: Path, formats: Iterable[str] = FORMATS) -> list[Path]:
    """The files that have the name of an output."""
    return sorted(path for pattern in _patterns(formats) for path in folder.glob(pattern) if path.is_file())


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


def stale_warning(folder: Path, left: Iterable[Path], inputs: Iterable[Path]) -> str | None:
    """A warning for the files that are older than the folder's results.json. Someone may have edited them."""
    since = (folder / FORMATS["json"].path).stat().st_mtime_ns
    used = {path.resolve() for path in inputs}
    if stale := [path for path in left if path.stat().st_mtime_ns < since and path.resolve() not in used]:
        return (
            f"{folder} still holds {_named(folder, stale)} from before these results, and so perhaps other figures. "
            "Write them again with --format, or move them away."
        )
    return None


def _named(folder: Path, paths: Iterable[Path]) -> str:
    shallow_first = sorted(paths, key=lambda path: (path.suffix == ".csv", len(path.parts)))
    return listed([path.relative_to(folder).as_posix() for path in shallow_first], 8)
