"""Which columns of a table of trials are its scores, its labels and its people."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from evenmatch.draft.columns import Column, separation
from evenmatch.draft.files import Seen, openbr
from evenmatch.draft.keys import Assumed
from evenmatch.draft.lookups import Lookups
from evenmatch.draft.names import names_scores, probe_likeness, suggests
from evenmatch.draft.roles import decision_column, label_column, score_columns, threshold_behind
from evenmatch.draft.sides import Evidence, Link, best_link, own_attempts
from evenmatch.errors import InputError
from evenmatch.read.inputs import Inputs
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED

_MOST_TRIED = 20_000


@dataclass(frozen=True)
class Reading:
    """A table of trials as it is understood."""

    seen: Seen
    score: Column
    label: Column | None
    link: Link | None


def read(whole: Seen, lookups: Lookups) -> Reading:
    seen = _telling_rows(whole)
    label, scores = label_column(seen), score_columns(seen)[:3] or list(filter(None, [decision_column(seen)]))
    if not scores:
        raise InputError(f"{seen}: found no column of scores or decisions in it. Leave it out, or name its columns.")
    score = scores[0]
    for column in scores[:1] if names_scores(score.name) else scores:
        if link := _link(seen, lookups, column, label):
            return Reading(seen, column, label, link)
    only_mated = label is None or np.all(label.says(MATED))
    if only_mated and (link := own_attempts(whole, lookups, [whole.columns[score.name]])):
        return Reading(whole, whole.columns[score.name], label and whole.columns[label.name], link)
    if label is None and (label := _unnamed_labels(seen, score)):
        return Reading(seen, score, label, _link(seen, lookups, score, label))
    return Reading(seen, score, label, None)


def _telling_rows(seen: Seen) -> Seen:
    """Few enough to try many readings on, without attacks, whose samples need not be anybody's."""
    rows = np.arange(len(seen.rows))
    if (label := label_column(seen)) and label.labels is not None and (label.labels != ATTACK).any():
        rows = rows[label.labels != ATTACK]
    if len(rows) > _MOST_TRIED and seen.layout == "matrix":
        some = seen.columns["probe"].distinct[: int(_MOST_TRIED**0.5)].implode()
        square = (seen.rows["probe"].is_in(some) & seen.rows["reference"].is_in(some)).arg_true().to_numpy()
        rows = square if len(square) > _MOST_TRIED / 2 else rows
    if len(rows) > _MOST_TRIED:
        # However rare the mated trials and the failures are, they are at the ends of the scores.
        kept = [np.random.default_rng(0).choice(rows, _MOST_TRIED, replace=False)]
        for own in score_columns(seen)[:1]:
            failed = np.isnan(own.numbers[rows])
            ordered = rows[np.argsort(own.numbers[rows])][: len(rows) - failed.sum()]
            kept += [end for some in (ordered, rows[failed]) for end in (some[:200], some[-200:])]
        rows = np.unique(np.concatenate(kept))
    return seen if len(rows) == len(seen.rows) else replace(seen, rows=seen.rows[rows])


def _unnamed_labels(seen: Seen, score: Column) -> Column | None:
    """Flags under an unknown name are labels if the scores go with them, and yet no threshold gives them."""
    for flags in seen.columns.values():
        if flags.labels is None or flags in (score, decision_column(seen)) or suggests(flags.name, "bookkeeping"):
            continue
        apart = abs(separation(score.numbers, flags.says(MATED), flags.says(NON_MATED))) > 0.5
        if apart and threshold_behind(flags, score) is None:
            return flags
    return None


def _link(seen: Seen, lookups: Lookups, score: Column, label: Column | None) -> Link | None:
    values = score.numbers if score.labels is None else score.labels.astype(np.float64)
    labels = None if label is None else label.says(MATED)
    link = best_link(Evidence(seen, lookups, values, labels), [score])
    if labels is not None and (link is None or len(link.sides) < 2):
        # Labels that contradict two plain columns of people are for the run to refuse, not to be read around.
        unlabelled = best_link(Evidence(seen, lookups, values, None), [score])
        return unlabelled if unlabelled and unlabelled.roster else link
    return link


def with_id_lists(matrix: Seen, tables: Sequence[Seen], folder: Path) -> tuple[Seen, list[Seen]]:
    """An OpenBR matrix with the lists of its rows and columns, if they are among the tables."""

    def lean(seen: Seen) -> int:
        return probe_likeness(seen.name) + (seen.name in ("p", "q")) - (seen.name in ("g", "r", "t"))

    lists = sorted((table for table in tables if table.rows.width == 1), key=lean, reverse=True)
    for probes, references in (
        (one, other) for one in lists for other in lists[::-1] if one is not other or not lists[1:]
    ):
        keys = matrix.extra | {"probe_list": probes.paths[0], "reference_list": references.paths[0]}
        try:
            listed = openbr(Inputs(folder.resolve()), matrix.paths[0], matrix.paths[0], keys)
        except InputError:
            continue
        if probes is not references and probes.length == references.length and lean(probes) == lean(references):
            listed.extra["probe_list"] = Assumed(probes.paths[0], "this list is taken to name the rows")
        return listed, [probes, references]
    return matrix, []
