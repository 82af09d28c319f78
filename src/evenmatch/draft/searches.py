"""The 1:N systems: candidate lists with their searches and gallery, or pyeer's scores with their true pairs."""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl

from evenmatch.draft.columns import Column, direction_of, share_in
from evenmatch.draft.comparisons import direction_by_name
from evenmatch.draft.files import Seen
from evenmatch.draft.keys import Draft, Keys, Noted, Open, path_or_keys
from evenmatch.draft.names import squashed
from evenmatch.draft.roles import id_columns, score_columns

_LISTS = re.compile("candidate|alert|search|watch", re.IGNORECASE)


def add_searches(draft: Draft, candidates: list[Seen], scored: list[Seen], tables: list[Seen]) -> list[Seen]:
    """Takes the 1:N systems out of `scored` and `tables`, and gives the tables that they use."""
    for lists in (*candidates, *scored, *tables):
        others = [table for table in tables if table is not lists]
        if not lists.unnamed and lists.layout != "lfw" and _link_lists(lists, others) and lists not in candidates:
            candidates.append(lists)
            (scored if lists in scored else tables).remove(lists)
    searches, gallery = (
        min((own for own in tables if own.column(key)), key=lambda own: key not in own.settled, default=None)
        for key in ("search", "reference")
    )
    used = [table for table in (searches, gallery) if table and candidates]
    people = [own for own in tables if own not in used]
    for table in used:
        free = (own for own in id_columns(table) if own.name not in table.settled.values() and holder(own, people))
        if table.column("subject") is None and (column := next(free, None)):
            table.settled["subject"] = column.name
    for lists in candidates:
        draft.add_system(lists.name, {"identification": _identification(lists, searches, gallery)})
    for pairs, scores in product(tables, list(scored)):
        if scores in scored and (keys := _pyeer_searches(scores, pairs)):
            draft.add_system(scores.name, {"identification": keys})
            scored.remove(scores)
            used.append(pairs)
    return used


def _link_lists(lists: Seen, tables: Sequence[Seen]) -> bool:
    """Whether its ids lead to a table of searches and to a gallery. If so, their columns are settled."""
    # Without a rank or a telling name, the same three tables could be 1:1 trials and their samples.
    if not (lists.column("rank") or lists.column("search") or _LISTS.search(lists.name)) or lists.column("subject"):
        return False
    score = _score(lists)
    ids = [column for column in id_columns(lists) if column.name != lists.column("rank") and column is not score]
    links = [(column, *held) for column in ids if (held := holder(column, tables))]
    # Where no name says which is which, the search's id is taken to come first.
    links.sort(key=lambda link: (link[0].name != lists.column("search"), link[0].name == lists.column("reference")))
    if score is None or not links or links[0][2] == links[0][1].column("subject"):
        return False
    search, searches, key = links[0]
    for column in ids:
        held = holder(column, [table for table in tables if table is not searches]) if column is not search else None
        if held and held[1] != held[0].column("subject"):
            lists.settled.update(search=search.name, reference=column.name, score=score.name)
            searches.settled["search"], held[0].settled["reference"] = key, held[1]
            return True
    return False


def _score(lists: Seen) -> Column | None:
    return next(iter(score_columns(lists) or [own for own in lists.columns.values() if own.is_fractional]), None)


def holder(ids: Column, tables: Sequence[Seen]) -> tuple[Seen, str] | None:
    """The table that has a row for each of these ids, and its column. One of the same name comes first."""
    holders = [
        (table, name)
        for table in tables
        for name, column in table.columns.items()
        if column.is_unique and share_in(ids.distinct, column.distinct) > 0.5
    ]
    return min(holders, key=lambda held: squashed(held[1]) != squashed(ids.name), default=None)


def _identification(lists: Seen, searches: Seen | None, gallery: Seen | None) -> Keys:
    def table(seen: Seen | None, holds: str, *columns: str) -> object:
        if seen is None:
            return Open("searches", f"name the file with {holds}, with the columns {' and '.join(columns)}")
        return path_or_keys(seen.keys(*columns))

    search, score = lists.rows[lists.column("search") or ""], _score(lists)
    direction = direction_by_name(score.name if score else "")
    if score is not None:
        lists.settled["score"] = score.name
        same_list = (search == search.shift()).fill_null(False).to_numpy()[1:]
        steps = np.sign(np.nan_to_num(np.diff(score.numbers))[same_list])
        if steps.any() and abs(lean := steps.sum() / np.abs(steps).sum()) > 0.9:
            direction = Noted("distance" if lean > 0 else "similarity", "each list is taken to start with its best")
    return {
        "searches": table(searches, "every search that was made", "search", "subject"),
        "candidates": table(lists, "", "search", "reference", *["score"] * (score is not None)),
        "gallery": table(gallery, "every enrolled reference", "reference", "subject"),
        "direction": direction,
    }


def _pyeer_searches(scores: Seen, pairs: Seen) -> Keys | None:
    """A complete list of scores with its true pairs, if that is what the two files are."""
    if (len(scores.unnamed), len(pairs.unnamed), len(scores.paths)) != (3, 2, 1):
        return None
    (probe, reference, score), true = scores.columns.values(), pairs.rows.get_columns()
    if not score.is_numeric or min(share_in(probe.distinct, true[0]), share_in(true[1], reference.distinct)) < 0.5:
        return None
    if scores.length < probe.count * reference.count / 2 or pairs.length > scores.length / 2:
        return None
    mated = (probe.cells + "\t" + reference.cells).is_in(pl.Series(true[0] + "\t" + true[1]).implode()).to_numpy()
    shown = direction_of(score.numbers, mated, ~mated)
    direction = Noted(shown, "as the scores of the true pairs show") if shown else direction_by_name("score")
    listed = {"path": scores.paths[0], "layout": "pyeer", "true_pairs": pairs.paths[0]}
    return {"scores": listed, "rank": 1, "direction": direction} if mated.any() else None
