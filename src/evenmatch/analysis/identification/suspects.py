"""Finding the likely errors of ground truth (5.2.1) behind a 1:N system's searches.

A search's *mate* is its subject's own entry in the gallery, and its *hit* is the best candidate who is anyone else.
There are two kinds of *suspect*:

- A *pair* is a searcher and the person whom over half of their searches hit, with scores like a mate's. If the
  searcher is not enrolled, they seem to be in the gallery under another id. If they are, they seem to be in it twice.
- A *probe* is a mated search that misses its own mate by far, and whose hit scores like a mate.

The rule is that of `stats.suspects`. A hit's score is the highest of a whole gallery, and so far above a usual
non-mated score. It is therefore judged among the hits of the other searches, and no list is read again.

People are known by number. *Filler*, who only pad the gallery, have the numbers after the study's subjects.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.analysis.identification.outcomes import SearchDecisions
from evenmatch.analysis.metric import Metric
from evenmatch.analysis.study import WithoutSuspects
from evenmatch.stats.suspects import MateScores, UpperTail, innocent_tail, majority_scores, size_classes, suspect_pairs

NO_SCORES = "Suspects were not looked for, because the system gives alerts and no scores."
_FEW_MATES = "Suspects were not looked for, because too few searches list their mate to show how a mate scores."
_FEW_HITS = "Suspects were not looked for, because the lists have too few different scores of other people."
_SHARE_OF_HIGH_HITS = 0.1
"""A probe is unlike its mate only if the mate scores below this share of the hits. A near miss is not."""
_FEWEST_HITS_JUDGED = 10_000
"""Of more hits than this only the high ones are looked at, which keeps the work small."""


@dataclass(frozen=True)
class SearchSuspects:
    """The suspects of a 1:N system. The last two arrays have an item for each search."""

    pairs: Ints
    """A row of searcher and hit for each pair. Two people who hit each other have one row."""
    is_of_pair: Bools
    """Whether the search is by a pair's searcher, or is by the pair's other person and hits that searcher."""
    is_probe: Bools
    """Whether the search is a suspect probe. None of those is of a pair."""
    note: str | None = None
    """Why suspects could not be looked for. None if they were."""


def not_searched(decisions: SearchDecisions, reason: str) -> SearchSuspects:
    """Return no suspects, with the reason why none could be looked for."""
    no_search = np.zeros(len(decisions.mate_alerts), bool)
    return SearchSuspects(np.empty((0, 2), np.int64), no_search, no_search, reason)


def find_search_suspects(decisions: SearchDecisions) -> SearchSuspects:
    """Return the suspect pairs and probes, from each search's scores for its mate and for its hit."""
    outcomes = decisions.outcomes
    subjects = outcomes.searches.subjects
    mates = MateScores.of(outcomes.best.mate[outcomes.mate_listed], np.sort(outcomes.best_other), all_good=True)
    if mates is None:
        return not_searched(decisions, _FEW_MATES)
    mate_like = mates.mate_like
    mate_scores, hit_scores = mates.scale.of(outcomes.best.mate), mates.scale.of(outcomes.best_other)

    # From here on, the arrays are about the searches with the highest hits. `units` numbers their pairs of people.
    judged = _highest(hit_scores)
    scores = hit_scores[judged]
    people = max(outcomes.searches.people, len(outcomes.population))
    keys = subjects[judged].astype(np.int64) * people + outcomes.best_other_person[judged]
    distinct_keys, units = np.unique(keys, return_inverse=True)
    searchers, hits = np.divmod(distinct_keys, people)
    tail = innocent_tail(scores, units, len(subjects), mate_like, has_floor=mates.scale.floor is not None)
    search_counts = np.bincount(subjects)
    stands_out = _searchers_who_stand_out(scores, subjects[judged], search_counts, tail, mates)
    if stands_out is None:
        return not_searched(decisions, _FEW_HITS)

    # A probe that is unlike its own mate is no sign that its person and its hit are one, so it counts for no pair.
    high_hit = mate_like if tail is None else tail.exceeded_by(_SHARE_OF_HIGH_HITS)
    is_unlike_mate = mate_scores < min(mate_like, high_hit)
    is_stray = decisions.events("fnir").is_error & is_unlike_mate
    counts_for_pair = ~is_stray[judged]
    majority = majority_scores(scores[counts_for_pair], units[counts_for_pair], search_counts[searchers])
    is_pair = (majority >= mate_like) & stands_out[searchers]
    pairs = np.column_stack((searchers[is_pair], hits[is_pair]))
    is_of_pair = np.isin(subjects, pairs[:, 0])
    is_of_pair[judged] |= np.isin(keys, pairs[:, 1] * people + pairs[:, 0])

    # A bad capture misses its mate too, so the hit must lie beyond all the innocent hits of the study.
    is_like_hit = (scores >= mate_like) & (scores > (np.inf if tail is None else tail.bound(len(subjects))))
    is_probe = np.zeros(len(subjects), bool)
    is_probe[judged] = is_like_hit & is_stray[judged] & ~is_of_pair[judged]

    _, first_of_each = np.unique(np.sort(pairs, axis=1), axis=0, return_index=True)
    return SearchSuspects(pairs[first_of_each], is_of_pair, is_probe)


def rates_without(
    suspects: SearchSuspects, decisions: SearchDecisions, metrics: Mapping[str, Metric]
) -> dict[str, WithoutSuspects]:
    """Return each of the system's rates without the searches of its suspects, by the rate's name."""
    outcomes = decisions.outcomes
    subjects = outcomes.searches.subjects
    rates = {}
    for name, metric in metrics.items():
        events = metric.events
        assert events is not None
        is_left_out = events.is_trial & (suspects.is_of_pair | suspects.is_probe)
        remaining = None if suspects.note else metric
        if is_left_out.any():
            remaining = outcomes.metric(name, replace(events, is_trial=events.is_trial & ~is_left_out))
        # A search is of its searcher's group. So a person who was only hit, and may be filler, brings their pair into
        # no group, and the searcher stands in for them.
        has_searches = np.isin(suspects.pairs, subjects[events.is_trial & suspects.is_of_pair])
        pairs = np.where(has_searches, suspects.pairs, suspects.pairs[:, ::-1])[has_searches.any(axis=1)]
        rates[name] = WithoutSuspects(remaining, pairs, subjects[events.is_trial & suspects.is_probe], suspects.note)
    return rates


def _highest(scores: Floats) -> Ints:
    """Return the positions of every finite score from some value upwards."""
    wanted = max(_FEWEST_HITS_JUDGED, int(_SHARE_OF_HIGH_HITS * len(scores)))
    is_kept = scores > -np.inf
    if wanted < len(scores):
        is_kept &= scores >= np.partition(scores, -wanted)[-wanted]
    return np.flatnonzero(is_kept)


def _searchers_who_stand_out(
    scores: Floats, searchers: Ints, search_counts: Ints, tail: UpperTail | None, mates: MateScores
) -> Bools | None:
    """Return, for each subject, whether their hits score like a mate's, and beyond those of innocent searchers.

    A searcher is judged as a pair of people is in a 1:1 test, with their hits for its trials. It does not matter here
    whom they hit, since few innocent searchers keep to one person, and so few could not show how high the rest reach.
    The result is None if the scores cannot tell.

    Args:
        scores: The scores of the highest hits.
        searchers: The subject whose search each of those is of.
        search_counts: The number of all the searches of each subject.
        tail: The innocent tail of single hits, if there is one.
        mates: What a mate scores.
    """
    class_sizes = np.bincount(size_classes(search_counts[search_counts > 0])).astype(float)
    # A subject without searches has no hits, and so is no suspect whatever their count.
    return suspect_pairs(scores, searchers, search_counts.clip(min=1), class_sizes, tail, mates)
