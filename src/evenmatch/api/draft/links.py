"""Columns of ids that their names do not give away, found by the values that the files share."""

import re
from collections.abc import Sequence

import polars as pl

from evenmatch.api.draft.tables import Seen, squashed

_LISTS = re.compile("candidate|alert|search|watch", re.IGNORECASE)


def link_files(files: Sequence[Seen]) -> None:
    """Settle which files are the three of a 1:N test, and which of their columns and a log's name people."""
    headed = [seen for seen in files if seen.columns and not seen.layouts and not seen.vector]
    tables = [seen for seen in headed if seen.role in ("people", "searches")]
    for seen in headed:
        # Without a rank or a telling name, the same three tables could be 1:1 trials and their samples.
        listed = seen.role in ("comparisons", "people") and (seen.column("rank") or _LISTS.search(seen.stem))
        if listed or seen.role == "candidates":
            _link_lists(seen, [table for table in tables if table is not seen])
    owned = [seen for seen in headed if seen.role in ("transactions", "searches") or "reference" in seen.settled]
    people = [seen for seen in tables if seen.role == "people" and seen not in owned]
    for seen in owned:
        if seen.column("subject") is None:
            free = [column for column in seen.first_rows() if column.name not in seen.settled.values()]
            if name := next((column.name for column in free if _holder(column, people)), None):
                seen.settled["subject"] = name


def _link_lists(lists: Seen, tables: Sequence[Seen]) -> None:
    if lists.column("subject") or len(scores := lists.scores or lists.fractions) != 1:
        return
    rows, rank = lists.first_rows(), lists.column("rank")
    ids = [column for column in rows if column.name not in (rank, *scores)]
    links = [(column, *held) for column in ids if (held := _holder(column, tables))]
    # Where no name says which is which, the search's id is taken to come first.
    links.sort(key=lambda link: (link[0].name != lists.column("search"), link[0].name == lists.column("reference")))
    if not links or links[0][2] == links[0][1].column("subject"):
        return
    search, searches, key = links[0]
    others = [table for table in tables if table is not searches]
    for column in ids:
        held = _holder(column, others) if column is not search else None
        if held and held[1] != held[0].column("subject"):
            lists.settled.update(search=search.name, reference=column.name, score=scores[0])
            searches.settled["search"], held[0].settled["reference"] = key, held[1]
            return


def _holder(ids: pl.Series, tables: Sequence[Seen]) -> tuple[Seen, str] | None:
    """The table that has a row for each of these ids, and its column. One of the same name comes first."""
    distinct = ids.drop_nulls().unique()
    holders = [
        (table, column.name)
        for table in tables
        for column in table.first_rows()
        if column.is_unique().all() and distinct.is_in(column.implode()).sum() > len(distinct) / 2
    ]
    return min(holders, key=lambda held: squashed(held[1]) != squashed(ids.name), default=None)
