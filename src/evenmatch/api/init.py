"""The public call that drafts a plan. The work is done in `evenmatch.draft`."""

from pathlib import Path

from evenmatch.api.arguments import PathLike
from evenmatch.draft.write import write_draft


def init(*files: PathLike, out: PathLike = "plan.toml") -> Path:
    """Draft a plan that holds only the fields that apply, and return its path.

    The draft is tried on the data, and what it read is written at its top. A key that the files do not settle is
    marked OPEN, and the plan does not run until it is filled in.

    Args:
        files: Any of the study's data files: subjects, samples, scores, keys, embeddings, searches, logs, impostors and
            attacks. Each is recognised by its contents. Without any, the draft is for a 1:1 test.
        out: The file to write. It must not exist.

    Raises:
        InputError: `out` exists, or a file cannot be read.
    """
    write_draft([Path(file) for file in files], Path(out))
    return Path(out)
