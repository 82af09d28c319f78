"""A comparison of systems from published figures or earlier results."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from evenmatch.analysis.comparison.sources import compare_sources
from evenmatch.api.frames import Table
from evenmatch.api.provenance import provenance
from evenmatch.api.result import Result
from evenmatch.errors import InputError
from evenmatch.read.inputs import Inputs
from evenmatch.read.published.columns import HEADER_WORDS
from evenmatch.read.published.rates import Published, read_published
from evenmatch.result.results import InputFile, Results, read_results
from evenmatch.stats.aggregates import check_weight


def compare(
    tables: Table | Result | Sequence[Table | Result], *, aggregate: bool = False, weight: float = 0.5
) -> Result:
    """Compare systems by their error rates in each group, and find the Pareto fronts.

    Args:
        tables: A path, a Polars, pandas or Arrow frame, a `Result`, or a list of any of them. A table is wide
            (`Algorithm`, `FNMR.GROUP`, `FMR.GROUP`, ...) or long (`system`, `group`, `metric`, and `rate` or
            `errors` and `trials`). A path may also name a results.json, or the folder that holds one.
        aggregate: Also give FDR, Inequity Rate and GARBE, which are outside the standard.
        weight: The weight of false matches in those aggregates, from 0 to 1.

    Raises:
        InputError: A table is at fault. The message says where, and what to change.
    """
    check_weight(weight)
    given: list[object] = list(tables) if isinstance(tables, list | tuple) else [tables]
    if not given:
        raise InputError("There is nothing to compare. Give a table of rates, or several results.json files.")
    paths = [os.fspath(item) for item in given if isinstance(item, str | os.PathLike)]
    if repeated := [
        path for at, path in enumerate(paths) if os.path.realpath(path) in map(os.path.realpath, paths[:at])
    ]:
        raise InputError(f"{repeated[0]}: this file is given twice. Give it once.")
    held = {f"<table {at}>": item for at, item in enumerate(given, 1) if not isinstance(item, str | os.PathLike)}
    frames = {name: item for name, item in held.items() if not isinstance(item, Result)}
    inputs = Inputs(Path(), frames)
    files = {path: inputs.path(file, "TABLE") for path in paths if (file := _results_file(path))}
    earlier: dict[str, Results] = dict(
        zip(_names(list(files.values())), map(read_results, files.values()), strict=True)
    )
    earlier |= {name.strip("<>"): item._results for name, item in held.items() if isinstance(item, Result)}
    published = _read(inputs, [name for name in (*paths, *frames) if name not in files])
    options = ["--aggregate", "--weight", repr(weight)] if aggregate else []
    made = provenance(
        "comparison", None, inputs.files, None if held else shlex.join(["evenmatch", "compare", *paths, *options])
    )
    inputs.check_unchanged()
    made = made.model_copy(update={"inputs": (*made.inputs, *(InputFile(path=name, sha256=None) for name in held))})
    return Result(compare_sources(made, published, earlier, float(weight) if aggregate else None), inputs.files)


def _read(inputs: Inputs, names: Sequence[str]) -> Published:
    try:
        tables = [inputs.table(name, "TABLE", HEADER_WORDS) for name in names]
        published = read_published(tables) if tables else Published()
    except InputError as error:
        # The reading layer offers keys of a plan as remedies, and there is no plan here.
        message = str(error).replace("TABLE.path", "the file")
        if "TABLE." in message:
            message += " `compare` has no such setting: save the table by itself as UTF-8 CSV, with decimal points."
        raise InputError(message) from None
    notes = (re.sub(r"give its encoding in TABLE.*", "save it as UTF-8.", note) for note in inputs.notes)
    published.notes += [note.replace("TABLE", "the table") for note in notes]
    return published


def _results_file(path: str) -> str | None:
    inside = os.path.join(path, "results.json")  # noqa: PTH118  # Path's test raises for a name that is too long.
    if os.path.isfile(inside):  # noqa: PTH113
        return inside
    return path if path.lower().endswith(".json") else None


def _names(files: Sequence[Path]) -> list[str]:
    """What tells each results file from the others: its name, its folder's, or else its path."""
    short = [file.absolute().parent.name if file.name == "results.json" else file.stem for file in files]
    return short if len(set(short)) == len(short) else [file.as_posix() for file in files]
