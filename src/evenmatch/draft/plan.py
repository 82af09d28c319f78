"""A commented plan, drafted from the user's files or from nothing."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from evenmatch._files import write_files
from evenmatch.draft.assemble import assemble, example
from evenmatch.draft.keys import Assumed, Open
from evenmatch.draft.text import plan_text
from evenmatch.draft.trial import Outcome, try_draft
from evenmatch.errors import InputError

_LEAVE_COUNTS = {"value", "direction", "failure_values", "missing", "date_order", "path_pattern"}
"""Open keys whose answers do not change whose the trials are."""


class Written(NamedTuple):
    lines: list[str]
    """What was seen, assumed and left open."""
    runs: bool


def init(*files: str | os.PathLike[str], out: str | os.PathLike[str] = "plan.toml") -> Path:
    """Draft a plan that holds only the fields that apply, and give its path.

    The draft is tried on the data, and what it read is written at its top. A key that the files do not settle is
    marked OPEN, and the plan does not run until it is filled in.

    Args:
        files: Any of the study's data files: subjects, samples, scores, keys, embeddings, searches and logs. Each is
            recognised by its contents. Without any, the draft is for a 1:1 test.
        out: The file to write. It must not exist.

    Raises:
        InputError: `out` exists, or a file cannot be read.
    """
    write_draft([Path(file) for file in files], Path(out))
    return Path(out)


def write_draft(files: Sequence[Path], path: Path) -> Written:
    if path.exists() or path.is_symlink():
        raise InputError(f"{path}: already exists, and init replaces nothing. Choose another name with --out.")
    # Paths in the plan may lead up out of its folder, which must then be there to try them.
    new = [folder for folder in (path.parent, *path.parent.parents) if not folder.exists()]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: its folder cannot be made ({error.strerror}). Choose another with --out.") from error
    try:
        draft = assemble(files, path.parent) if files else example()
        outcome = try_draft(draft, path.parent) if files else Outcome()
    except InputError:
        for folder in new:
            folder.rmdir()
        raise
    questions = draft.marked(Open)
    # Counts that rest on a stand-in for the people would mislead.
    unsure = not draft.open_keys <= _LEAVE_COUNTS
    heading = "Tried on a sample of the rows, since the files are long" if outcome.sampled else "Tried on the data"
    lines = [f"{heading}:", *(f"  {line}" for line in outcome.seen)] if outcome.seen and not unsure else []
    lines += [f"Note: {note}" for note in dict.fromkeys(draft.notes)]
    problems = [f"The draft does not run yet. {outcome.error}"] if outcome.error and not unsure else []
    write_files({path: plan_text(draft, [*lines, *problems]).encode()})
    lines += [f"Check {line}" for line in draft.marked(Assumed)] + [f"Open: {line}" for line in questions]
    return Written([*lines, *problems], not (questions or problems))
