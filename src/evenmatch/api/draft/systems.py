"""The systems of a draft: which columns name the people, and which way the scores run."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from evenmatch.api.draft.people import People, variables_in
from evenmatch.api.draft.tables import Keys, Noted, Seen, squashed
from evenmatch.errors import InputError
from evenmatch.read.formats.batch import FLAGS, Batch
from evenmatch.read.formats.table import Table

_PATTERNS = (r"^([^/]+)/", r"([^/\\]+)[/\\][^/\\]+$", r"^([^_]+)_", r"^(.+)_[^_]+$", r"^([^-]+)-", r"^([^.]+)\.")
_PROBE = re.compile(r"probe|query|test|verif|^com|(2|[ _]b)$", re.IGNORECASE)
_REFERENCE = re.compile(r"ref|enrol|gallery|templ|model|(1|[ _]a)$", re.IGNORECASE)
_ENOUGH_SCORES = 200
_MOST_ROWS = 20_000_000


class Link(NamedTuple):
    """A way from the two sides of a trial to two people."""

    probe: str
    reference: str
    direct: bool
    """The columns hold subject ids, and not sample ids."""
    subjects: Callable[[pl.Series], pl.Series]
    pattern: str | None = None


def comparisons_of(seen: Seen, people: People, column: str | None) -> Keys:
    """`column` is that of the scores, in a table with a header."""
    layout, table, link = _reading(seen, people)
    keys: Keys = {"path": seen.path}
    if layout is not None:
        others = " or ".join(name for name in seen.layouts if name != layout)
        keys["layout"] = Noted(layout, f"check this: the columns also fit {others}") if others else layout
    score = table.find("score") if layout else column
    label = table.find("mated") if layout else _label(seen)
    if layout is None:
        keys |= (
            {}
            if squashed(score or "") == "score"
            else {"score": score}
            if score
            else {"decision": seen.column("decision")}
        )
        keys |= {"mated": label} if label and squashed(label) != "mated" else {}
        suffix = "_subject" if link and link.direct else ""
        sides = {f"probe{suffix}": link.probe, f"reference{suffix}": link.reference} if link else {}
        keys |= {
            key: name
            if re.search("probe|query|ref|enrol", name, re.IGNORECASE)
            else Noted(name, "check which side is which")
            for key, name in sides.items()
            if squashed(name) != squashed(key)
        }
    if link is not None and link.pattern:
        keys["subject_pattern"] = Noted(link.pattern, "takes the subject id out of a sample id")
    if score is not None:
        keys["direction"] = _direction(table, score, label, link)
    if link is not None and people.subjects is None and not people.variables:
        _variables_on_rows(table, link, people)
    return keys


def comparison_remarks(seen: Seen, people: People) -> Iterator[str]:
    """What the user must settle, since the files do not."""
    if seen.layouts:
        return
    if _reading(seen, people)[2] is None:
        yield (
            f"{seen.path}: found no two columns that lead to people. Name them with `probe_subject` and "
            "`reference_subject`. If the rows are 1:N candidates, give init the searches and the gallery too."
        )
    for column in seen.first_rows():
        if "threshold" in column.name.casefold() and column.drop_nulls().n_unique() > 1:
            yield (
                f"{seen.path}: the column {column.name!r} varies, but the draft applies one threshold to everyone. "
                "If the system's depends on the group, fill in its `threshold.by_group`."
            )


def _reading(seen: Seen, people: People) -> tuple[str | None, Table, Link | None]:
    """The likeliest layout in which the trials name the known people."""
    readings = []
    for layout in seen.layouts or (None,):
        table = seen.table(layout)
        readings.append((layout, table, next(_links(seen, table, people), None)))
    return next((reading for reading in readings if reading[2]), readings[0])


def _label(seen: Seen) -> str | None:
    column = seen.column("mated")
    values = seen.first_rows()[column].drop_nulls().str.to_lowercase() if column else None
    return column if values is not None and values.is_in(list(FLAGS)).all() else None


def _links(seen: Seen, table: Table, people: People) -> Iterator[Link]:
    rows = seen.first_rows(table.layout.name if table.layout else None)
    known = people.ids if people.ids is not None or people.owners is None else people.owners["subject"]
    ways: list[tuple[bool, Callable[[pl.Series], pl.Series], str | None]] = [(True, lambda ids: ids, None)]
    if (owners := people.owners) is not None:
        unique = owners.unique("sample")
        ways.append((False, lambda ids: ids.replace_strict(unique["sample"], unique["subject"], default=None), None))
    ways += [(False, _extractor(pattern), pattern) for pattern in _PATTERNS]
    label = table.find("mated") if table.layout else _label(seen)
    for direct, subjects, pattern in ways:
        for probe, reference in _sides(seen, table, direct, known is not None):
            first, second = subjects(rows[probe]), subjects(rows[reference])
            if first.null_count() + second.null_count() > len(rows):
                continue
            mated = rows[label].str.to_lowercase().replace_strict(FLAGS, default=None) == 1 if label else None
            fits_label = mated is None or ((first == second) == mated).all()
            if known is not None:
                fits = all(_share_in(side, known) >= 0.5 for side in (first, second))
            else:
                fits = direct or (mated is not None and bool(mated.any())) or "/" in (pattern or "")
            if fits and fits_label:
                yield Link(probe, reference, direct, subjects, pattern)


def _extractor(pattern: str) -> Callable[[pl.Series], pl.Series]:
    return lambda ids: ids.str.extract(pattern)


def _share_in(ids: pl.Series, known: pl.Series) -> float:
    distinct = ids.drop_nulls().unique()
    return int(distinct.is_in(known.implode()).sum()) / max(1, len(distinct))


def _sides(seen: Seen, table: Table, direct: bool, any_pair: bool) -> Iterator[tuple[str, str]]:
    """Pairs of columns that may be the probe's and the reference's, likeliest first."""
    suffix = "_subject" if direct else ""
    probe, reference = table.find(f"probe{suffix}"), table.find(f"reference{suffix}")
    if probe and reference:
        yield probe, reference
    if table.layout is not None:
        return
    taken = {*seen.scores, seen.column("decision"), seen.column("mated")}
    columns = [column for column in seen.first_rows().columns if column not in taken][:12]
    if direct and not any_pair:
        columns = [column for column in columns if re.search("subj|person|speaker|identity", column, re.IGNORECASE)]
    pairs = [(first, second) for at, second in enumerate(columns) for first in columns[at + 1 :]]
    pairs += [pair[::-1] for pair in pairs]
    yield from sorted(pairs, key=lambda pair: -bool(_PROBE.search(pair[0])) - bool(_REFERENCE.search(pair[1])))


def _direction(table: Table, score: str, label: str | None, link: Link | None) -> Noted:
    """From the medians of the first mated and non-mated scores, or else from the column's name."""
    scores: tuple[list[float], list[float]] = ([], [])
    sides = [label] if label else [link.probe, link.reference] if link else []
    rows = 0
    for batch in table.batches(sides, [score]) if sides else ():
        mated = batch.flags(label) == 1 if label else _same_person(batch, link)
        values = _numbers(batch, score)
        for kept, chosen in zip(scores, (mated, ~mated), strict=True):
            kept += values[chosen & np.isfinite(values)][: 10 * _ENOUGH_SCORES].tolist()[: max(0, 10**5 - len(kept))]
        rows += len(batch)
        if min(map(len, scores)) >= _ENOUGH_SCORES or rows > _MOST_ROWS:
            break
    if all(scores) and (gap := float(np.median(scores[0]) - np.median(scores[1]))):
        return Noted(
            "similarity" if gap > 0 else "distance", f"mated scores are the {'higher' if gap > 0 else 'lower'} ones"
        )
    return _by_name(score)


def _numbers(batch: Batch, column: str) -> np.ndarray:
    try:
        return batch.numbers(column)
    except InputError:  # The evaluation will name the row.
        return batch.text(column).cast(pl.Float64, strict=False).to_numpy()


def _same_person(batch: Batch, link: Link | None) -> np.ndarray:
    assert link is not None
    same = link.subjects(batch.text(link.probe)) == link.subjects(batch.text(link.reference))
    return same.fill_null(False).to_numpy()


def _by_name(score: str) -> Noted:
    direction = "distance" if squashed(score).startswith("dist") else "similarity"
    return Noted(direction, 'check this: "similarity" if higher scores are more alike, else "distance"')


def _variables_on_rows(table: Table, link: Link, people: People) -> None:
    """Without a subject table, demographics may sit on the trial rows as probe_X and reference_X."""
    names = {
        column: name
        for column in table.columns
        if (name := re.sub(r"^probe_", "", column, flags=re.IGNORECASE)) != column and column != link.probe
        if table.find(f"reference_{name}") or table.find(f"bio_ref_{name}")
    }
    batch = next(iter(table.batches([link.probe, *names])))
    frame = pl.DataFrame({"\0": link.subjects(batch.text(link.probe))} | {names[c]: batch.text(c) for c in names})
    found, _ = variables_in(Batch(frame, batch.place, batch.key), "\0", list(names.values()))
    # The first rows need not hold every group.
    people.variables = {name: {k: v for k, v in keys.items() if k != "groups"} for name, keys in found.items()}


def identification_of(candidates: Seen, searches: Seen | None, gallery: Seen | None) -> Keys:
    def table(seen: Seen | None, holds: str, *columns: str) -> object:
        if seen is None:
            return Noted("TODO.csv", f"{holds}, with the columns {' and '.join(columns)}")
        keys = seen.keys(*columns)
        return keys if len(keys) > 1 else seen.path

    layout = next(iter(candidates.layouts), None)
    lists = candidates.table(layout)
    search, score = (lists.find(key) if layout else candidates.column(key) for key in ("search", "score"))
    batch = next(iter(lists.batches([search or ""], [score or ""])))
    same_list = (batch.text(search or "") == batch.text(search or "").shift()).fill_null(False).to_numpy()[1:]
    steps = np.sign(np.nan_to_num(np.diff(_numbers(batch, score or "")))[same_list])
    direction = _by_name(score or "")
    if steps.any() and abs(lean := steps.sum() / np.abs(steps).sum()) > 0.9:
        direction = Noted("distance" if lean > 0 else "similarity", "each list is taken to start with its best")
    return {
        "searches": table(searches, "every search that was made", "search", "subject"),
        "candidates": {"path": candidates.path, "layout": layout}
        if layout
        else table(candidates, "", "search", "reference", "score"),
        "gallery": table(gallery, "every enrolled reference", "reference", "subject"),
        "direction": direction,
    }


def pyeer_searches(scores: Seen, pairs: Seen) -> Keys | None:
    """A complete list of scores with its true pairs, if that is what the two files are."""
    if "pyeer" not in scores.layouts or "pairs" not in pairs.layouts:
        return None
    if not pairs.first_rows("pairs")["reference"].is_in(scores.first_rows("pyeer")["reference"].implode()).any():
        return None
    listed = {"path": scores.path, "layout": "pyeer", "true_pairs": pairs.path}
    return {"scores": listed, "rank": 1, "direction": _by_name("score")}


def embeddings_of(vectors: Seen, samples: Seen | None) -> Keys:
    keys: Keys = {"path": vectors.path}
    if vectors.vector is not None:
        keys |= {} if vectors.vector == "vector" else {"vector": vectors.vector}
        keys |= vectors.keys("subject")
    elif samples is None:
        keys["samples"] = Noted("TODO.csv", "a row for each vector, in order, with the column subject")
    else:
        keys |= {"samples": samples.path} | {k: v for k, v in samples.keys("subject").items() if k != "path"}
    return keys | {"metric": Noted("cosine", 'or "dot", "euclidean"')}
