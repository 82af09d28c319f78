"""What each table is for, and which of its columns may hold scores, labels and ids."""

from collections.abc import Sequence
from itertools import combinations
from typing import Literal

import numpy as np

from evenmatch.api.draft.columns import Column, separation, share_in
from evenmatch.api.draft.files import Seen, is_unnamed
from evenmatch.api.draft.names import is_demographic, names_people, names_scores, squashed, suggests, time_unit, words
from evenmatch.catalogue.metrics import METRICS
from evenmatch.read.trials.model import MATED, NON_MATED

Role = Literal["vectors", "comparisons", "candidates", "transactions", "rates", "other"]
_MOST_IDS = 12
_FEW = 12
_TELLING = "target|genuine|impost|mated|same|different"


def role_of(seen: Seen) -> Role:
    if seen.form == "vectors":
        return "vectors"
    named = any(map(names_scores, seen.columns))
    if seen.layout == "frte_1ton" or (seen.column("search") and named):
        return "candidates"
    if named and score_columns(seen):
        return "comparisons"
    timed = duration_column(seen) or (seen.column("start") and seen.column("end"))
    logged = timed or seen.column("exception") or (seen.column("stage") and seen.column("outcome"))
    listed = label_column(seen) or (seen.column("sample") and not (seen.column("stage") or seen.column("outcome")))
    if logged and not listed and not _two_sided(seen):
        return "transactions"
    if _holds_rates(seen) and not _two_sided(seen):
        return "rates"
    if score_columns(seen) or (decision_column(seen) and not seen.column("subject")):
        return "comparisons"
    return "transactions" if "outcome" in map(squashed, seen.columns) else "other"


def _holds_rates(seen: Seen) -> bool:
    """Whether metrics head its columns, or fill one."""
    metrics = {name for entry in METRICS.values() for name in (entry.key, *entry.also_called)} | {"tar", "tpr"}
    filled = (
        column.cells.str.to_lowercase().is_in(metrics).sum() > len(seen.rows) / 2 for column in seen.columns.values()
    )
    return any(metrics.intersection(words(name)) for name in seen.columns) or any(filled)


def describes_others(seen: Seen, trials: Sequence[Seen]) -> bool:
    """Whether it lists people or samples for the trials, and only happens to have a column that is called a score."""
    unique = [column for column in id_columns(seen) if column.is_unique and not column.is_counter]
    others = [other for other in trials if other is not seen and list(other.columns) != list(seen.columns)]
    if not unique or not others or label_column(seen) or _two_sided(seen):
        return False
    theirs = [column for other in others for column in id_columns(other) if not column.is_unique]
    dated = any(column.dates is not None and not is_demographic(column.name) for column in seen.columns.values())
    lists_people = any(map(is_demographic, seen.columns)) and not dated
    return lists_people or any(share_in(column.distinct, unique[0].distinct) > 0.9 for column in theirs)


def duration_column(seen: Seen) -> str | None:
    with_unit = filter(time_unit, seen.columns) if seen.column("stage") or seen.column("subject") else iter(())
    return seen.column("duration") or next(with_unit, None)


def id_columns(seen: Seen) -> list[Column]:
    """Those that may name people or samples."""
    found = [
        column
        for name, column in seen.columns.items()
        if column.count and not column.is_fractional and not names_scores(name) and not is_demographic(name)
        if names_people(name) or (column.count > 1 and column.labels is None and column.dates is None)
        if not (column.is_counter and name.startswith(("(column", "Unnamed")))
    ]
    kept = sorted(found, key=lambda column: (not names_people(column.name), -column.count))[:_MOST_IDS]
    return [column for column in found if column in kept]


def _two_sided(seen: Seen) -> bool:
    ids = [column for column in id_columns(seen) if column.count > 3 and not suggests(column.name, "measurement")]
    texts = [column for column in ids if not column.is_numeric or names_people(column.name)]
    return any(share_in(one.distinct, other.distinct) > 0.3 for one, other in combinations(texts, 2))


def lone_measure(seen: Seen) -> str | None:
    """In a dated table that no name gives away as a log of scores, its one column of fractions."""
    found = [name for name, column in seen.columns.items() if column.is_fractional and not is_demographic(name)]
    found = [name for name in found if not suggests(name, "measurement")]
    dated = any(column.dates is not None for column in seen.columns.values())
    return found[0] if dated and len(found) == 1 and not all(own.is_unique for own in id_columns(seen)) else None


def score_columns(seen: Seen) -> list[Column]:
    """Those that may hold scores, likeliest first. A column of only 0 and 1 never does."""
    numeric = [column for column in seen.columns.values() if column.is_numeric and column.labels is None]
    named = [column for column in numeric if names_scores(column.name) or column.name == seen.settled.get("score")]
    rest = [
        column
        for column in numeric
        if column not in named and not column.is_counter and column.dates is None and not is_demographic(column.name)
        if not suggests(column.name, "measurement", "condition", "person", "sample") and "id" not in words(column.name)
    ]
    fractions = [column for column in rest if column.is_fractional]
    whole = [column for column in reversed(rest) if not column.is_fractional and column.count > _FEW]
    whole = [column for column in whole if not (np.diff(column.numbers) > 0).all()]
    if named:
        return [*named, *fractions, *whole]
    ids, label = id_columns(seen), label_column(seen)
    if len(fractions) == len(seen.columns):
        return fractions
    if label is not None and label.labels is not None:
        # Sorted ids can seem to tell the labels apart, so two columns are kept for them.
        whole = whole if len(ids) != 2 else []
        kinds = label.labels
        return fractions + [own for own in whole if separation(own.numbers, kinds == MATED, kinds == NON_MATED)]
    if seen.unnamed:
        # Ages in a list of people look the same as scores in a list of trials, but there each person comes once.
        is_list = len(ids) >= 2 and (fractions or not any(column.is_unique for column in ids[:2]))
        return fractions + (whole if len(ids) > 2 else []) if is_list else []
    repeats = len(ids) >= 2 and not any(column.is_unique for column in ids[:2]) and not seen.column("subject")
    return fractions + (whole if len(ids) > 2 else []) if repeats or _two_sided(seen) else []


def label_column(seen: Seen) -> Column | None:
    """The column that says which trials are mated, where its name or its words show that."""
    flags = [column for column in seen.columns.values() if column.labels is not None]
    flags = [column for column in flags if column.name != seen.column("decision")]
    named = [column for column in flags if column.name == seen.column("mated")]
    telling = [column for column in flags if column.distinct.str.contains(f"(?i){_TELLING}").any()]
    unnamed = [column for column in flags if is_unnamed(column.name) and column.count > 1]
    if len(unnamed) > 1:
        scores = [column for column in seen.columns.values() if column.is_fractional]
        unnamed.sort(key=lambda column: any(follows_threshold(column, score) for score in scores))
    return next(iter(named + telling + unnamed), None)


def decision_column(seen: Seen) -> Column | None:
    names = [*filter(None, [seen.column("decision")]), *filter(names_scores, seen.columns)]
    found = (seen.columns[name] for name in names)
    return next((own for own in found if own.labels is not None or squashed(own.name) == "decision"), None)


def follows_threshold(flags: Column, score: Column) -> bool:
    """Whether one cut through the scores gives these flags, as it gives a system's decisions."""
    yes, no = (score.numbers[(flags.says(kind)) & ~np.isnan(score.numbers)] for kind in (1, 0))
    return bool(len(yes) and len(no) and (yes.min() >= no.max() or yes.max() <= no.min()))
