"""What it takes to repeat a run."""

import hashlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from evenmatch import __version__
from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.result.results import InputFile, Provenance


def provenance(
    kind: Literal["evaluation", "comparison", "plan"],
    plan: Plan | None,
    files: Iterable[Path],
    command: str | None,
) -> Provenance:
    paths = list(dict.fromkeys(files))
    with ThreadPoolExecutor(2) as pool:
        hashes = list(pool.map(_sha256, paths))
    folder = plan.file.parent if plan and plan.file else Path()
    names = [(path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix() for path in paths]
    return Provenance(
        version=__version__, created=datetime.now(UTC).isoformat(timespec="seconds"), kind=kind, command=command,
        inputs=tuple(InputFile(path=name, sha256=digest) for name, digest in zip(names, hashes, strict=True)),
        **({} if plan is None else {
            "seed": plan.analysis.seed, "confidence": plan.analysis.confidence, "plan_sha256": _plan_sha256(plan),
        }),
    )  # fmt: skip


def _plan_sha256(plan: Plan) -> str:
    return (
        _sha256(plan.file)
        if plan.file
        else hashlib.sha256(plan.model_dump_json(exclude_unset=True).encode()).hexdigest()
    )


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: can no longer be read ({error.strerror}). Put it back, and run again.") from error
