"""How each search turned out, and which searches are errors at a threshold.

A search is *mated* if its subject is in the gallery, and that entry is its *mate*. A candidate whose score reaches the
threshold is an *alert*. The three rates are:

- FPIR: non-mated searches with an alert.
- FNIR: mated searches whose mate is no alert, or lies deeper in the list than the plan's rank.
- Misidentification: mated searches whose best alert is someone else.

Scores are on the scale where higher is more alike, and minus infinity stands for no score.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.analysis.events import event_metric
from evenmatch.analysis.metric import Events, Metric
from evenmatch.analysis.study import DecidingScores
from evenmatch.analysis.thresholds import sign_of
from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.read.people.population import Population
from evenmatch.read.searches.model import Searches
from evenmatch.read.trials.system_labels import threshold_side
from evenmatch.tally.searches import NOBODY, BestScores

DEEPEST_RANK = 50
"""Ranks are counted this far, or to the plan's rank if that is deeper."""
_NOT_LISTED = np.iinfo(np.int64).max
"""The rank of a mate that is not in the list."""


@dataclass(frozen=True)
class SearchSettings:
    """What the plan says about one system's searches."""

    system: str
    plan_key: str
    """Where in the plan it says so, for messages."""
    sign: float
    rank: int | None
    """The deepest rank at which a mate counts as found. None for any."""
    by_reference: bool
    """Whether it is the candidate's label, and not the probe's, that picks the threshold."""

    @property
    def depth(self) -> int:
        """How deep ranks are counted."""
        return max(self.rank or 0, DEEPEST_RANK)


def search_settings(plan: Plan, name: str) -> SearchSettings:
    """Return the settings of the 1:N system with this name."""
    system = plan.systems[name]
    settings = system.identification or system.embeddings
    assert settings is not None
    section = "identification" if system.identification else "embeddings"
    return SearchSettings(
        system=name,
        plan_key=f"systems.{name}.{section}",
        sign=sign_of(settings.direction),
        rank=settings.rank,
        by_reference=threshold_side(plan, name) == "reference",
    )


@dataclass(frozen=True)
class SearchOutcomes:
    """What is kept of each search's candidate list. It does not depend on the threshold."""

    settings: SearchSettings
    population: Population
    searches: Searches
    best: BestScores
    mate_rank: Ints
    """Each mate's rank among people, with ties counted against it. Past the deepest rank, only known to be past it."""
    longest_list: int
    """The most people in one list, up to the deepest rank."""

    @cached_property
    def best_other(self) -> Floats:
        """Each search's best score for anyone but its mate."""
        scores: Floats = self.best.other.max(axis=1)
        return scores

    @cached_property
    def mate_listed(self) -> Bools:
        """Whether each search has its mate in its list."""
        return self.best.mate > -np.inf

    @cached_property
    def mate_within_rank(self) -> Bools:
        """Whether each search has its mate in its list, and no deeper than the plan allows."""
        if self.settings.rank is None:
            return self.mate_rank < _NOT_LISTED
        return self.mate_rank <= self.settings.rank

    @property
    def mate_labels(self) -> Ints:
        """The label that picks the threshold for each search's mate. It means nothing where there is no mate."""
        searches = self.searches
        assert searches.labels is not None
        if self.settings.by_reference:
            return searches.labels[np.where(searches.mated, searches.subjects, 0)]
        return searches.labels

    def deciding_scores(self) -> dict[str, DecidingScores]:
        """Return, by metric, its searches and the score of each that one threshold for everyone is held against."""
        mated, subjects = self.searches.mated, self.searches.subjects
        mate, other = self.best.mate, self.best_other
        mate_if_within_rank = np.where(self.mate_within_rank, mate, -np.inf)
        other_if_leading = np.where(other >= mate, other, -np.inf)
        return {
            "fpir": DecidingScores(subjects[~mated], other[~mated]),
            "fnir": DecidingScores(subjects[mated], mate_if_within_rank[mated]),
            "misidentification": DecidingScores(subjects[mated], other_if_leading[mated]),
        }

    def decide(self, threshold: float | Floats) -> "SearchDecisions":
        """Return the alerts at one threshold for everyone, or at one for each of the system's labels."""
        best = self.best
        for_mate = for_others = threshold
        if isinstance(threshold, np.ndarray):
            assert self.searches.labels is not None
            for_mate = threshold[self.mate_labels]
            if self.settings.by_reference:
                for_others = threshold[: best.other.shape[1]]
            else:
                for_others = threshold[self.searches.labels, None]
        mate_alerts = (best.mate >= for_mate) & self.mate_listed
        other_alerts = (best.other >= for_others) & (best.other > -np.inf)
        return SearchDecisions(self, threshold, mate_alerts, other_alerts)

    def metric(self, name: str, events: Events) -> Metric:
        """Return the rate of some errors among some of these searches."""
        return event_metric(self.settings.system, name, self.population, events)


@dataclass(frozen=True)
class SearchDecisions:
    """The alerts of every search at a threshold."""

    outcomes: SearchOutcomes
    threshold: float | Floats
    """One for everyone, or one for each of the system's labels."""
    mate_alerts: Bools
    """Whether the mate's score reaches its threshold, at any rank."""
    other_alerts: Bools
    """Whether each score of `BestScores.other` reaches its threshold."""

    @cached_property
    def top_score(self) -> Floats:
        """The score of each search's best alert, other than its mate."""
        scores: Floats = np.where(self.other_alerts, self.outcomes.best.other, -np.inf).max(axis=1)
        return scores

    @property
    def top_person(self) -> Ints:
        """The person of that alert, or `NOBODY`. Of several with the same score, the one with the lowest number."""
        best = self.outcomes.best
        is_top = self.other_alerts & (best.other == self.top_score[:, None])
        people: Ints = np.where(is_top, best.other_person, NOBODY).min(axis=1)
        return people

    def events(self, metric: str) -> Events:
        """Return which searches are trials of `fpir`, `fnir` or `misidentification`, and which of those are errors."""
        outcomes = self.outcomes
        searches = outcomes.searches
        someone_else_alerts = self.top_score > -np.inf
        if metric == "fpir":
            is_trial = ~searches.mated
            is_wrong = someone_else_alerts
        elif metric == "fnir":
            is_trial = searches.mated
            is_wrong = ~(self.mate_alerts & outcomes.mate_within_rank)
        else:
            is_trial = searches.mated
            mate_leads = self.mate_alerts & (outcomes.best.mate > self.top_score)
            is_wrong = someone_else_alerts & ~mate_leads
        return Events(searches.subjects, is_trial, is_trial & is_wrong, searches.conditions)

    def metric(self, name: str) -> Metric:
        """Return one of the three rates."""
        return self.outcomes.metric(name, self.events(name))


def search_outcomes(
    population: Population,
    settings: SearchSettings,
    searches: Searches,
    best: BestScores,
    ahead_of_mate: Ints,
    longest_list: int,
) -> SearchOutcomes:
    """Return the outcomes, given what the passes over the candidate lists counted.

    Raises:
        InputError: If the lists have no rows or no scores, or are shorter than the plan's rank.
    """
    source, key = searches.candidates.name, settings.plan_key
    if searches.table is not None and not best.ledger.total():
        raise InputError(f"{source}: has no rows. Export it again, or check {key}.")
    if best.ledger["failed_comparison"] and not best.ledger["used"]:
        raise InputError(
            f"{source}: none of its candidates has a score. Check the column of scores, and {key}.failure_values."
        )
    if settings.rank is not None and settings.rank > longest_list:
        raise InputError(
            f"{source}: the longest list has {longest_list:,} {'person' if longest_list == 1 else 'people'}, so "
            f"it cannot show who is within rank {settings.rank:,}. Lower {key}.rank, or supply longer lists."
        )
    mate_rank = np.where(best.mate > -np.inf, ahead_of_mate + 1, _NOT_LISTED)
    return SearchOutcomes(settings, population, searches, best, mate_rank, longest_list)
