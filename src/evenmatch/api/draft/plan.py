"""A commented plan, drafted from the user's files or from nothing."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

import numpy as np

from evenmatch._files import write_files
from evenmatch.api.draft.links import link_files
from evenmatch.api.draft.logs import log_remarks, transactions_of
from evenmatch.api.draft.people import People, read_people
from evenmatch.api.draft.systems import (
    comparison_remarks,
    comparisons_of,
    embeddings_of,
    identification_of,
    pyeer_searches,
)
from evenmatch.api.draft.tables import Keys, Noted, Role, Seen, look_at
from evenmatch.api.draft.text import plan_text
from evenmatch.api.result import PathLike
from evenmatch.errors import InputError

Source = tuple[str, str, Keys]
"""A system's name, the kind of its input, and that input's keys."""

_EXAMPLE_SYSTEM: Keys = {
    "comparisons": {
        "path": Noted("scores.csv", "with the columns probe_subject, reference_subject and score"),
        "direction": Noted("similarity", 'or "distance"'),
    }
}


def init(*files: PathLike, out: PathLike = "plan.toml") -> Path:
    """Draft a plan that holds only the fields that apply, and give its path.

    Args:
        files: Any of the study's data files: subjects, samples, scores, embeddings, searches and logs. Each is
            recognised by its columns. Without any, the draft is for a 1:1 test.
        out: The file to write. It must not exist.

    Raises:
        InputError: `out` exists, or a file cannot be read.
    """
    write_draft([Path(file) for file in files], Path(out))
    return Path(out)


def write_draft(files: Sequence[Path], path: Path) -> list[str]:
    """Write the draft, and give the remarks that head it."""
    if path.exists() or path.is_symlink():
        raise InputError(f"{path}: already exists, and init replaces nothing. Choose another name with --out.")
    draft, remarks = _draft(list(look_at(files, path.parent)))
    write_files({path: plan_text(draft, remarks).encode()})
    return remarks


def _draft(files: Sequence[Seen]) -> tuple[Keys, list[str]]:
    """The keys that the files settle, and remarks on what was left out."""
    link_files(files)
    left: dict[Role, list[Seen]] = {role: [] for role in get_args(Role)}
    for seen in files:
        left[seen.role].append(seen)
    sources = list(_searches(left))
    tables = left["people"]
    samples = _take(tables, _sample_tables(tables, left["vectors"]))
    subjects = _take(tables, sorted((t for t in tables if not t.layouts), key=lambda t: t.column("subject") is None))
    named = [column for seen in left["comparisons"][:1] if not seen.layouts for column in seen.first_rows()]
    in_vectors = next((seen for seen in left["vectors"] if seen.vector and seen.column("subject")), None)
    people = read_people(subjects, samples or in_vectors, named) if files else _example_people()

    for seen in left["comparisons"]:
        columns: Sequence[str | None] = seen.scores or [None]
        sources += [
            (column if column and columns[1:] else seen.stem, "comparisons", comparisons_of(seen, people, column))
            for column in columns
        ]
    sources += [(seen.stem, "embeddings", embeddings_of(seen, samples)) for seen in left["vectors"]]
    draft = {
        "subjects": people.subjects,
        "samples": people.samples if left["comparisons"] else None,
        "variables": people.variables,
        **_with_thresholds(_systems(sources, left["transactions"])),
    }
    unused = [seen.path for seen in (*tables, *left["searches"])]
    remarks = [f"These files are not used: {', '.join(unused)}"] * bool(unused)
    remarks += [f"These columns are not variables: {', '.join(people.left_out[:30])}"] * bool(people.left_out)
    remarks += [remark for seen in left["comparisons"] for remark in comparison_remarks(seen, people)]
    remarks += [remark for seen in left["transactions"] for remark in log_remarks(seen)]
    return {key: value for key, value in draft.items() if value}, remarks


def _searches(left: dict[Role, list[Seen]]) -> Iterator[Source]:
    """The 1:N systems. The files that they use are taken out of `left`."""
    tables = left["people"]
    if left["candidates"]:
        searches = _take(left["searches"], left["searches"])
        gallery = _take(tables, sorted((t for t in tables if t.column("reference")), key=lambda t: not t.settled))
        for seen in left["candidates"]:
            yield seen.stem, "identification", identification_of(seen, searches, gallery)
    for pairs in list(tables):
        for seen in list(left["comparisons"]):
            if keys := pyeer_searches(seen, pairs):
                left["comparisons"].remove(seen)
                _take(tables, [pairs] * (pairs in tables))
                yield seen.stem, "identification", keys


def _systems(sources: Sequence[Source], logs: Sequence[Seen]) -> dict[str, Keys]:
    systems: dict[str, Keys] = {}
    for name, kind, keys in sources:
        systems[_free_name(name, systems)] = {kind: keys}
    for seen in logs:
        name = next(iter(systems)) if len(systems) == len(logs) == 1 else _free_name(seen.stem, systems)
        systems.setdefault(name, {})["transactions"] = transactions_of(seen)
    return systems or {"system": _EXAMPLE_SYSTEM}


def _take(tables: list[Seen], choices: Sequence[Seen]) -> Seen | None:
    """The first of the choices, which is no longer among the tables."""
    chosen = next(iter(choices), None)
    if chosen is not None:
        tables.remove(chosen)
    return chosen


def _sample_tables(tables: Sequence[Seen], vectors: Sequence[Seen]) -> list[Seen]:
    named = [t for t in tables if "utt2spk" in t.layouts or (t.column("sample") and t.column("subject"))]
    matrices = [seen.file for seen in vectors if not seen.vector]
    if named or not matrices:
        return named
    # The table that goes with a matrix has a row for each vector.
    rows = _vectors_in(matrices[0])
    return [t for t in tables if (column := t.column("subject")) and len(t.table().whole([column])) == rows]


def _vectors_in(file: Path) -> int:
    try:
        return len(np.load(file, mmap_mode="r", allow_pickle=False))
    except (OSError, ValueError, EOFError, TypeError) as error:
        raise InputError(f"{file}: not a matrix of numbers. Save the vectors with numpy.save.") from error


def _example_people() -> People:
    return People(
        subjects={"path": Noted("subjects.csv", "a row to a person: the column subject, and one for each variable")},
        variables={"sex": {}, "age": {"bins": Noted([30, 50], 'the groups "<30", "30 to <50" and "50+"')}},
    )


def _free_name(name: str, taken: dict[str, Keys]) -> str:
    names = (name if number == 1 else f"{name}-{number}" for number in range(1, len(taken) + 2))
    return next(candidate for candidate in names if candidate not in taken)


def _with_thresholds(systems: dict[str, Keys]) -> Keys:
    """The systems with a first threshold: the plan's, and their own for 1:N systems beside 1:1 ones."""
    note = "or value = ..., the threshold that is used in operation"
    one_to_n = [system for system in systems.values() if "identification" in system]
    scored = (system.get("comparisons", system.get("embeddings")) for system in systems.values())
    if not any(isinstance(keys, dict) and "decision" not in keys for keys in scored):
        unranked = any(isinstance(keys := s["identification"], dict) and "rank" not in keys for s in one_to_n)
        return {"threshold": {"target_fpir": Noted(0.01, note)} if unranked else None, "systems": systems}
    for system in one_to_n:
        system["threshold"] = {"target_fpir": Noted(0.01, note)}
    return {"threshold": {"target_fmr": Noted(0.001, note)}, "systems": systems}
