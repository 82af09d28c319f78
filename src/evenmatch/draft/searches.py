"""Drafting the 1:N systems.

Such a system usually has three tables: the searches that were made, the gallery of enrolled references, and the
candidate lists that each search returned. In pyeer's format it has instead every score, and a list of the true pairs.
"""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl

from evenmatch.draft.columns import DataColumn, direction_of, share_known
from evenmatch.draft.comparisons import direction_by_name
from evenmatch.draft.files import FilePreview
from evenmatch.draft.keys import Draft, Keys, Noted, Open, path_or_keys
from evenmatch.draft.lookups import table_listing
from evenmatch.draft.roles import id_columns, score_columns

_CANDIDATE_FILE_NAME = re.compile("candidate|alert|search|watch", re.IGNORECASE)


def add_searches(
    draft: Draft, candidate_tables: list[FilePreview], score_tables: list[FilePreview], other_tables: list[FilePreview]
) -> list[FilePreview]:
    """Add the 1:N systems, and return the tables of searches, galleries and true pairs that they use.

    The three lists are the tables by the roles that they seemed to have. Any that prove to hold a 1:N system's
    results are removed from `score_tables` and `other_tables`.
    """
    for table in (*candidate_tables, *score_tables, *other_tables):
        others = [other for other in other_tables if other is not table]
        if _settle_candidate_columns(table, others) and table not in candidate_tables:
            candidate_tables.append(table)
            if table in score_tables:
                score_tables.remove(table)
            else:
                other_tables.remove(table)

    used = []
    if candidate_tables:
        searches = _table_with_role("search", other_tables)
        gallery = _table_with_role("reference", other_tables)
        used = [table for table in (searches, gallery) if table]
        for table in used:
            _settle_subject_column(table, [other for other in other_tables if other not in used])
        for candidates in candidate_tables:
            draft.add_system(candidates.name, {"identification": _identification_keys(candidates, searches, gallery)})

    for true_pairs, scores in product(other_tables, list(score_tables)):
        if scores in score_tables and (keys := _pyeer_keys(scores, true_pairs)):
            draft.add_system(scores.name, {"identification": keys})
            score_tables.remove(scores)
            used.append(true_pairs)
    return used


def _settle_candidate_columns(table: FilePreview, others: Sequence[FilePreview]) -> bool:
    """Return whether a table's ids lead to a table of searches and a gallery, and if so settle all their columns."""
    if table.made_up_header or table.layout == "lfw" or table.column_for("subject"):
        return False
    rank_name = table.column_for("rank")
    search_name = table.column_for("search")
    reference_name = table.column_for("reference")
    # Without a rank or a telling name, the same three tables could be 1:1 trials and their samples.
    if not (rank_name or search_name or _CANDIDATE_FILE_NAME.search(table.name)):
        return False
    score = _score_column(table)
    if score is None:
        return False

    ids = [column for column in id_columns(table) if column.name != rank_name and column is not score]
    listings = {column: listing for column in ids if (listing := table_listing(column, others))}
    if not listings:
        return False
    # Where no name says which is which, the search's id is taken to come first.
    search = min(listings, key=lambda column: (column.name != search_name, column.name == reference_name))
    searches, search_ids = listings[search]
    if search_ids == searches.column_for("subject"):
        return False

    possible_galleries = [other for other in others if other is not searches]
    for column in ids:
        listing = None if column is search else table_listing(column, possible_galleries)
        if listing is None:
            continue
        gallery, reference_ids = listing
        if reference_ids != gallery.column_for("subject"):
            table.settled_columns.update(search=search.name, reference=column.name, score=score.name)
            searches.settled_columns["search"] = search_ids
            gallery.settled_columns["reference"] = reference_ids
            return True
    return False


def _score_column(candidates: FilePreview) -> DataColumn | None:
    """Return the likeliest column of scores in a table of candidates, or else its first column of fractions."""
    if scores := score_columns(candidates):
        return scores[0]
    return next((column for column in candidates.columns.values() if column.is_fractional), None)


def _table_with_role(role: str, tables: Sequence[FilePreview]) -> FilePreview | None:
    """Return the first table in which the column for a role was settled, or else the first with a usual name for it."""
    settled = [table for table in tables if role in table.settled_columns]
    named = [table for table in tables if table.column_for(role)]
    return next(iter(settled or named), None)


def _settle_subject_column(table: FilePreview, people_tables: Sequence[FilePreview]) -> None:
    """Settle the column of people, where no name gives it, as the first free one whose ids another table lists."""
    if table.column_for("subject") is not None:
        return
    for column in id_columns(table):
        if column.name not in table.settled_columns.values() and table_listing(column, people_tables):
            table.settled_columns["subject"] = column.name
            return


def _identification_keys(candidates: FilePreview, searches: FilePreview | None, gallery: FilePreview | None) -> Keys:
    """Return the keys of a plan's `identification`. A table that is missing is left open."""
    score = _score_column(candidates)
    candidate_roles = ["search", "reference"]
    if score is None:
        direction = direction_by_name("")
    else:
        candidates.settled_columns["score"] = score.name
        candidate_roles.append("score")
        direction = _direction_by_order(candidates, score) or direction_by_name(score.name)
    return {
        "searches": _table_or_question(searches, "every search that was made", "search", "subject"),
        "candidates": path_or_keys(candidates.plan_keys(*candidate_roles)),
        "gallery": _table_or_question(gallery, "every enrolled reference", "reference", "subject"),
        "direction": direction,
    }


def _table_or_question(table: FilePreview | None, content: str, *roles: str) -> object:
    """Return the value that reads a table with columns for these roles or, without one, a request for its `content`."""
    if table is None:
        return Open("searches", f"name the file with {content}, with the columns {' and '.join(roles)}")
    return path_or_keys(table.plan_keys(*roles))


def _direction_by_order(candidates: FilePreview, score: DataColumn) -> Noted | None:
    """Return the direction of the scores, if they nearly always rise or nearly always fall down each search's list."""
    search = candidates.rows[candidates.column_for("search") or ""]
    continues_list = (search == search.shift()).fill_null(False).to_numpy()[1:]
    steps = np.sign(np.nan_to_num(np.diff(score.numbers))[continues_list])
    if not steps.any():
        return None
    net_rise = steps.sum() / np.abs(steps).sum()
    if abs(net_rise) <= 0.9:
        return None
    return Noted("distance" if net_rise > 0 else "similarity", "each list is taken to start with its best")


def _pyeer_keys(scores: FilePreview, true_pairs: FilePreview) -> Keys | None:
    """Return the keys of a plan's `identification`, if the two files are pyeer's complete scores and true pairs."""
    if len(scores.made_up_header) != 3 or len(true_pairs.made_up_header) != 2 or len(scores.paths) != 1:
        return None
    probe, reference, score = scores.columns.values()
    true_probes, true_references = true_pairs.rows.get_columns()
    if not score.is_numeric:
        return None
    if share_known(probe.distinct, true_probes) < 0.5 or share_known(true_references, reference.distinct) < 0.5:
        return None
    has_most_pairs = scores.length >= probe.distinct_count * reference.distinct_count / 2
    if not has_most_pairs or true_pairs.length > scores.length / 2:
        return None

    true_pair_texts = pl.Series(true_probes + "\t" + true_references)
    mated = (probe.cells + "\t" + reference.cells).is_in(true_pair_texts.implode()).to_numpy()
    if not mated.any():
        return None
    direction = direction_of(score.numbers, mated, ~mated)
    return {
        "scores": {"path": scores.path, "layout": "pyeer", "true_pairs": true_pairs.path},
        "rank": 1,
        "direction": Noted(direction, "as the scores of the true pairs show")
        if direction
        else direction_by_name("score"),
    }
