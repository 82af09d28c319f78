"""What each table is for, and which of its columns may hold scores, labels and ids."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Literal

import numpy as np

from evenmatch.catalogue.metrics import METRICS
from evenmatch.draft.columns import Column, separation, share_in
from evenmatch.draft.files import Seen, is_unnamed
from evenmatch.draft.names import (
    is_demographic,
    names_condition,
    names_people,
    names_scores,
    probe_likeness,
    squashed,
    suggests,
    time_unit,
    words,
)
from evenmatch.read.trials.model import MATED, NON_MATED

Role = Literal["vectors", "comparisons", "candidates", "transactions", "rates", "attacks", "other"]
_MOST_IDS = 12
_FEW = 12
_TELLING = "target|genuine|impost|mated|same|different"


def role_of(seen: Seen) -> Role:
    if seen.form == "vectors":
        return "vectors"
    named = any(map(names_scores, seen.columns))
    if seen.layout == "frte_1ton" or (seen.column("search") and named) or _lists_the_best(seen):
        return "candidates"
    if named and score_columns(seen):
        return "comparisons"
    if _logs_decisions(seen):
        return "comparisons"
    timed = duration_column(seen) or (seen.column("start") and seen.column("end"))
    logged = timed or seen.column("exception") or (seen.column("stage") and seen.column("outcome"))
    listed = label_column(seen) or (seen.column("sample") and not (seen.column("stage") or seen.column("outcome")))
    if logged and not listed and not _two_sided(seen):
        return "transactions"
    if _holds_rates(seen) and not _two_sided(seen):
        return "rates"
    decided = (decision := decision_column(seen)) and (decision.labels is not None or _two_sided(seen))
    if score_columns(seen) or (decided and not seen.column("subject")):
        return "comparisons"
    return "transactions" if "outcome" in map(squashed, seen.columns) else "other"


def _lists_the_best(seen: Seen) -> bool:
    """Whether it has only the first few ranks of each search, which are no fair sample of 1:1 trials."""
    ids = [own for own in id_columns(seen) if not suggests(own.name, "measurement", "condition")]
    rank, scores = seen.columns.get(seen.column("rank") or ""), score_columns(seen)
    if (
        rank is None
        or not rank.is_numeric
        or len(ids) < 2
        or not any(own.is_fractional for own in seen.columns.values())
    ):
        return False
    search = seen.columns.get(seen.column("search") or "") or max(ids, key=lambda own: probe_likeness(own.name))
    others = [own for own in ids if own is not search and own not in scores]
    found = max(others, key=lambda own: (own.name == seen.column("reference"), own.count), default=None)
    once = not seen.rows.select(search.name, rank.name).is_duplicated().any()
    if found is None or not once or search.is_unique or found.count < 2 * rank.count:
        return False
    seen.settled.update(search=search.name, reference=found.name)
    return True


def _logs_decisions(seen: Seen) -> bool:
    """Whether it is a gate's log: dated, with words for what was decided, and nothing that a scenario test logs."""
    decision = decision_column(seen)
    if decision is None or any(map(seen.column, ("stage", "exception", "start"))) or "enrol" in seen.name.casefold():
        return False
    ours = squashed(decision.name) == "outcome" and {"success", "failure"} >= set(map(squashed, decision.distinct))
    return not ours and seen.is_dated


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
    lists_people = any(map(is_demographic, seen.columns)) and not seen.is_dated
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
    return (
        found[0] if seen.is_dated and len(found) == 1 and not all(own.is_unique for own in id_columns(seen)) else None
    )


def score_columns(seen: Seen) -> list[Column]:
    """Those that may hold scores, likeliest first. A column of only 0 and 1 never does."""
    numeric = [column for column in seen.columns.values() if column.is_numeric and column.labels is None]
    named = [column for column in numeric if names_scores(column.name) or column.name == seen.settled.get("score")]
    rest = [
        column
        for column in numeric
        if column not in named and not column.is_counter and column.dates is None and not is_demographic(column.name)
        if not suggests(column.name, "measurement", "person", "sample") and not names_condition(column.name)
        if "id" not in words(column.name)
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
    whole = [] if decision_column(seen) and seen.is_dated else whole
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
        unnamed.sort(key=lambda column: any(threshold_behind(column, score) is not None for score in scores))
    return next(iter(named + telling + unnamed), None)


def decision_column(seen: Seen) -> Column | None:
    names = [*filter(None, [seen.column("decision")]), *filter(names_scores, seen.columns)]
    found = [own for name in names if (own := seen.columns[name]).labels is not None or squashed(name) == "decision"]
    worded = [seen.columns[name] for name in filter(None, [seen.column("verdict")])]
    worded = [own for own in worded if own.labels is None and {0, 1} <= set(own.meanings.values())]
    return next(iter(found + worded), None)


def threshold_behind(decisions: Column, score: Column) -> float | None:
    """The roundest cut through the scores that gives these decisions, if one does."""
    yes, no = (score.numbers[decisions.accepts(kind) & ~np.isnan(score.numbers)] for kind in (MATED, NON_MATED))
    for sign in (1, -1) if len(yes) and len(no) else ():
        if (least := (sign * yes).min()) >= (most := (sign * no).max()):
            rounded = (math.floor(round(least * 10**digits, 6)) / 10**digits for digits in range(7))
            return sign * next((cut for cut in rounded if cut > most), float(least))
    return None
