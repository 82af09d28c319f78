"""The tables that only 1:N systems have: who is in the gallery, whom false alerts name, and FNIR by rank.

A gallery may be padded with *filler*: people who are not among the subjects, and whose groups are unknown.

A search's *mate* is its subject's own entry in the gallery. An *alert* is a candidate whose score reaches the
threshold, and `SearchDecisions` holds every search's alerts. `searches.gallery` has the person of each reference, and
`searches.subjects` the person of each search. A `Grouping` gives each person's group in `codes`, as a position in
`labels`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from evenmatch._arrays import Ints
from evenmatch._sorting import distinct
from evenmatch.analysis.identification.outcomes import SearchDecisions
from evenmatch.analysis.metric import positions_by_group
from evenmatch.analysis.rates import columns_of_rates
from evenmatch.analysis.study import Study
from evenmatch.plan.labels import MISSING
from evenmatch.read.people.population import Grouping
from evenmatch.read.searches.model import Searches
from evenmatch.result.searches import FalseAlertRow, GalleryRow, RankRow

_REPORTED_RANKS = (*range(1, 21), 30, 40, 50)


def gallery_rows(study: Study, system: str, searches: Searches) -> Iterator[GalleryRow]:
    """Yield the number of references and of people in the gallery, in all and by group."""
    people = distinct(searches.gallery)
    yield GalleryRow(system=system, variable=None, group=None, references=len(searches.gallery), subjects=len(people))
    for variable in study.plan.person_variable_names:
        grouping = _with_filler(study.population.groupings[variable], searches)
        references_by_group = np.bincount(grouping.codes[searches.gallery], minlength=len(grouping.labels))
        people_by_group = np.bincount(grouping.codes[people], minlength=len(grouping.labels))
        for group, references, subjects in zip(grouping.labels, references_by_group, people_by_group, strict=True):
            if references or group != MISSING:
                yield GalleryRow(
                    system=system, variable=variable, group=group, references=references, subjects=subjects
                )


def false_alert_rows(study: Study, decisions: SearchDecisions) -> Iterator[FalseAlertRow]:
    """Yield each group's FPIR, divided up by the group of the person who was the best alert.

    There is a row for each group that has non-mated searches and each group in the gallery. Its trials are all the
    non-mated searches of the first group, and its errors are those whose best alert is of the second.
    """
    searches = decisions.outcomes.searches
    fpir = decisions.metric("fpir")
    is_false_alert = decisions.events("fpir").is_error
    probes = searches.subjects[is_false_alert]
    candidates = decisions.top_person[is_false_alert]
    for variable in study.plan.person_variable_names:
        grouping = _with_filler(study.population.groupings[variable], searches)
        enrolled_groups = np.unique(grouping.codes[searches.gallery])
        alerts_by_group = positions_by_group(grouping, probes)
        for group, counts in fpir.split(variable).groups.items():
            if not len(counts.subjects):
                continue
            alerts = alerts_by_group[group]
            probe_positions = np.searchsorted(counts.subjects, probes[alerts])
            candidate_groups = grouping.codes[candidates[alerts]]
            # With many groups most cells have no alert, so the first cell stands for them all.
            cells = [replace(counts, errors=np.zeros_like(counts.errors))]
            cell_of_group = {}
            for code in np.unique(candidate_groups):
                cell_of_group[code] = len(cells)
                errors = np.bincount(probe_positions[candidate_groups == code], minlength=len(counts.subjects))
                cells.append(replace(counts, errors=errors))
            columns_of_cells = columns_of_rates(study.plan, cells)
            for code in enrolled_groups:
                columns = columns_of_cells[cell_of_group.get(code, 0)]
                yield FalseAlertRow(
                    system=fpir.system,
                    variable=variable,
                    probe_group=group,
                    candidate_group=grouping.labels[code],
                    **columns,
                )


def rank_rows(decisions: SearchDecisions) -> Iterator[RankRow]:
    """Yield the mated searches that are missed at each rank, with and without the threshold, in all and by group."""
    outcomes = decisions.outcomes
    mated = outcomes.searches.mated
    subjects = outcomes.searches.subjects[mated]
    ranks = sorted({rank for rank in (*_REPORTED_RANKS, outcomes.settings.rank or 1) if rank <= outcomes.longest_list})
    # A search is missed at each reported rank that is smaller than its mate's rank. These arrays hold how many such
    # ranks each search has. Where the threshold applies, a mate that scores below it is missed at all the ranks.
    ranks_missed_without_threshold = np.searchsorted(np.array(ranks, int), outcomes.mate_rank[mated], side="left")
    ranks_missed = np.where(decisions.mate_alerts[mated], ranks_missed_without_threshold, len(ranks))

    def rows(variable: str | None, labels: Sequence[str | None], groups: Ints) -> Iterator[RankRow]:
        """Yield the rows of each group that has mated searches, given the number of each search's group."""
        with_threshold = _missed_at_each_rank(groups, len(labels), ranks_missed, len(ranks))
        without_threshold = _missed_at_each_rank(groups, len(labels), ranks_missed_without_threshold, len(ranks))
        for code, trials in enumerate(np.bincount(groups, minlength=len(labels)).tolist()):
            if not trials:
                continue
            for step, rank in enumerate(ranks):
                yield RankRow(
                    system=outcomes.settings.system,
                    variable=variable,
                    group=labels[code],
                    rank=rank,
                    trials=trials,
                    errors=with_threshold[code][step],
                    estimate=with_threshold[code][step] / trials,
                    errors_without_threshold=without_threshold[code][step],
                )

    # Everyone is first taken as one group, which has no label.
    yield from rows(variable=None, labels=[None], groups=np.zeros(len(subjects), np.intp))
    for variable, grouping in outcomes.population.groupings.items():
        yield from rows(variable, grouping.labels, grouping.codes[subjects].astype(np.intp))


def _missed_at_each_rank(groups: Ints, group_count: int, ranks_missed: Ints, rank_count: int) -> list[list[int]]:
    """Return the number of missed searches, as `[group][position of the rank]`.

    `groups` and `ranks_missed` have an item for each search. A search whose `ranks_missed` is k is missed at the first
    k of the `rank_count` ranks.
    """
    width = rank_count + 1
    histograms = np.bincount(groups * width + ranks_missed, minlength=group_count * width).reshape(-1, width)
    at_least = np.cumsum(histograms[:, ::-1], axis=1)[:, ::-1]
    misses: list[list[int]] = at_least[:, 1:].tolist()
    return misses


def _with_filler(grouping: Grouping, searches: Searches) -> Grouping:
    """Return the grouping extended to the gallery's filler, who are numbered after the subjects, as `MISSING`."""
    labels = tuple(dict.fromkeys((*grouping.labels, MISSING)))
    subjects_and_filler = searches.people
    filler = np.full(max(0, subjects_and_filler - len(grouping.codes)), labels.index(MISSING))
    return Grouping(grouping.name, labels, np.concatenate((grouping.codes, filler)))
