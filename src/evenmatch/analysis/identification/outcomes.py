"""How each search turned out, and which searches are errors at a threshold.

A search is *mated* if its subject is in the gallery, and that entry is its *mate*. A candidate whose score reaches the
threshold is an *alert*. The three rates are:

- FPIR: non-mated searches with an alert.
- FNIR: mated searches whose mate is not an alert, or lies deeper in the list than the plan's rank.
- Misidentification: mated searches whose best alert is someone else.

Scores are on the scale where higher is more alike, and minus infinity stands for no score.

A system may give people a demographic *label*, and have a threshold for each label. Either the probe's label or the
candidate's picks the threshold. `searches.labels` then has the label of each search, or of each person in the gallery,
as a position among the thresholds.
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
    """The section of the plan that has these settings, such as `systems.a.identification`, for error messages."""
    sign: float
    """-1 if the system gives distances, which are negated. Otherwise 1."""
    rank: int | None
    """The deepest rank at which a mate counts as found. None if it counts at any rank."""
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
    """`best.mate` has each search's score for its mate. `best.other` has the best score of anyone else, with a row for
    each search and one column, or a column for each label if the candidate's label picks the threshold."""
    mate_rank: Ints
    """The rank of each search's mate: 1 plus the number of other people who score at least as high. That number is
    capped at `settings.depth`. The rank is `_NOT_LISTED` if the mate is not in the list."""
    longest_list: int
    """The number of people in the longest list, capped at `settings.depth`."""

    @cached_property
    def best_other(self) -> Floats:
        """Each search's best score for anyone but its mate."""
        scores: Floats = self.best.other.max(axis=1)
        return scores

    @property
    def best_other_person(self) -> Ints:
        """The person who has each search's `best_other` score, or `NOBODY`. A tie goes to the lowest person number."""
        is_best = self.best.other == self.best_other[:, None]
        people: Ints = np.where(is_best, self.best.other_person, NOBODY).min(axis=1)
        return people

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
            # A non-mated search's subject may have no label, so person 0 stands in.
            return searches.labels[np.where(searches.mated, searches.subjects, 0)]
        return searches.labels

    def deciding_scores(self) -> dict[str, DecidingScores]:
        """Return, for each metric, its searches and the score of each that is compared with the threshold.

        A search is an error of FNIR if its score is below the threshold, and of the other two rates if it reaches the
        threshold. This holds only for a threshold that is the same for everyone.
        """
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
        mate_threshold = others_threshold = threshold
        if isinstance(threshold, np.ndarray):
            assert self.searches.labels is not None
            mate_threshold = threshold[self.mate_labels]
            if self.settings.by_reference:
                # `best.other` has a column for each label, up to the last one that anybody in the gallery has.
                others_threshold = threshold[: best.other.shape[1]]
            else:
                others_threshold = threshold[self.searches.labels, None]
        mate_alerts = (best.mate >= mate_threshold) & self.mate_listed
        other_alerts = (best.other >= others_threshold) & (best.other > -np.inf)
        return SearchDecisions(self, threshold, mate_alerts, other_alerts)

    def metric(self, name: str, events: Events) -> Metric:
        """Return the metric `name`, given `events` that mark which searches are its trials and which are its errors."""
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
    """Whether each score of `outcomes.best.other` reaches its threshold. It has the shape of that array."""

    @cached_property
    def top_score(self) -> Floats:
        """The score of each search's best alert other than its mate, or minus infinity if it has no such alert."""
        scores: Floats = np.where(self.other_alerts, self.outcomes.best.other, -np.inf).max(axis=1)
        return scores

    @property
    def top_person(self) -> Ints:
        """The person who has each search's `top_score`, or `NOBODY`. A tie goes to the lowest person number."""
        # `NOBODY` is above every person's number, so it is the minimum only where there is no alert.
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
        return Events(searches.subjects, is_trial, is_error=is_trial & is_wrong, conditions=searches.conditions)

    def metric(self, name: str) -> Metric:
        """Return the metric `fpir`, `fnir` or `misidentification`."""
        return self.outcomes.metric(name, self.events(name))


def search_outcomes(
    population: Population,
    settings: SearchSettings,
    searches: Searches,
    best: BestScores,
    ahead_of_mate: Ints,
    longest_list: int,
) -> SearchOutcomes:
    """Return the outcomes, given what was counted in the candidate lists.

    `ahead_of_mate` has, for each search, the number of other people who score at least as high as its mate.
    `best.ledger` counts the rows of the table of candidates: those used, and those set aside for each reason.

    Raises:
        InputError: If the lists have no rows or no scores, or are shorter than the plan's rank.
    """
    source, key = searches.candidates.name, settings.plan_key
    is_from_table = searches.table is not None
    if is_from_table and not best.ledger.total():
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
