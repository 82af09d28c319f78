"""Reducing the candidate lists of 1:N searches to a few numbers for each search.

A search's *mate* is the searched person's own entry in the gallery, and everyone else on its list is an *other*. An
other is *ahead* of the mate if their score is at least the mate's. Candidates come as `Candidates`, which are rows of
search, person and score in any order. From embeddings they come as a `CandidateBlock`, a matrix of searches by people.

Since a search's rows may be anywhere, the candidates are read twice: the first *pass* finds each mate's score, and the
second counts the people who are ahead of it. In a pass (`runner.run_pass`), each thread adds batches to a *tally* of
its own, and the tallies are merged.

Some systems give each person in the gallery a demographic *label*, and have a threshold for each label. The best other
candidate is then needed for each label. Otherwise everyone has the label 0.
"""

from collections import Counter
from functools import partial
from typing import Self

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch._sorting import distinct
from evenmatch.read.searches.model import CandidateBlock, Candidates, Searches
from evenmatch.read.trials.spot_check import SpotCheck
from evenmatch.tally.runner import Runner
from evenmatch.tally.sanity import ScoreCheck

NOBODY = np.iinfo(np.int64).max
"""In place of a person's number, where a search has no other candidate."""
_LEAST_BACKLOG = 1 << 20
_CANDIDATES_TO_A_TRIAL = 10
"""A candidate is only four numbers, whereas a trial that is held keeps its ids and conditions too."""
_LISTS_MEASURED_FIRST = 1000
"""To find the longest candidate list, the people are first counted on only this many lists, those with most rows."""


class BestScores:
    """The tally of the first pass: each search's score for its mate, and for its best other candidate."""

    def __init__(self, subjects: Ints, labels: Ints | None = None) -> None:
        """`subjects` holds the person behind each search. `labels`, if given, holds each gallery person's label."""
        self._subjects = subjects
        self._labels = labels
        searches = len(subjects)
        label_count = 1 if labels is None else int(labels.max()) + 1
        self.mate = np.full(searches, -np.inf)
        """The mate's score in each search, or minus infinity if the mate is not listed."""
        self.other = np.full((searches, label_count), -np.inf)
        """The best score of anyone else, or minus infinity, with a row for each search and a column for each label."""
        self.other_person = np.full((searches, label_count), NOBODY)
        """Who has that score. Of several people, it is the one with the lowest number."""

        # The rest serve to check a file of candidates, and are not filled from blocks.
        self.weakest = np.full(searches, np.inf)
        """The lowest score of anyone but the mate."""
        self.other_sum = np.zeros(searches)
        """For each search, the sum of the scores in the rows that are not the mate's."""
        self.other_rows = np.zeros(searches, np.int64)
        """For each search, the number of those rows."""
        self.sanity = ScoreCheck()
        """The mean and the extreme scores, which show distances taken for similarities, and codes taken for scores."""
        self.spot_check = SpotCheck()
        """The candidates of a few searches, in which to look for the results of several systems."""
        self.ledger = Counter(used=0)
        """The number of input rows that were used, under "used", and the number that were set aside for each reason."""

    def add(self, batch: Candidates | CandidateBlock) -> None:
        """Note the scores of a batch of candidates."""
        if isinstance(batch, CandidateBlock):
            self._add_block(batch)
            return
        self.ledger.update(batch.set_aside, used=len(batch))
        self.spot_check.add(batch.spot_check)
        is_mate = batch.person == self._subjects[batch.search]
        np.maximum.at(self.mate, batch.search[is_mate], batch.score[is_mate])
        self.sanity.add(batch.score[is_mate], mated=True)

        search = batch.search[~is_mate]
        score = batch.score[~is_mate]
        self.sanity.add(score, mated=False)
        self._keep_best_others(search, batch.person[~is_mate], score)
        np.minimum.at(self.weakest, search, score)
        np.add.at(self.other_rows, search, 1)
        with np.errstate(over="ignore", invalid="ignore"):
            np.add.at(self.other_sum, search, score)

    def merge(self, tally: Self) -> None:
        """Take in what another tally of the same searches has noted."""
        np.maximum(self.mate, tally.mate, out=self.mate)
        listed = tally.other > -np.inf
        search, _ = np.nonzero(listed)
        self._keep_best_others(search, tally.other_person[listed], tally.other[listed])
        np.minimum(self.weakest, tally.weakest, out=self.weakest)
        with np.errstate(over="ignore", invalid="ignore"):
            self.other_sum += tally.other_sum
        self.other_rows += tally.other_rows
        self.sanity.merge(tally.sanity)
        self.spot_check.merge(tally.spot_check)
        self.ledger.update(tally.ledger)

    def _add_block(self, block: CandidateBlock) -> None:
        """Note the mates' scores in a block, and then each search's best other candidate of each label.

        The mates' cells of the block are overwritten with minus infinity.
        """
        rows, columns = _cells_of_mates(block, self._subjects)
        self.mate[block.search[rows]] = block.score[rows, columns]
        block.score[rows, columns] = -np.inf

        columns_by_label: list[slice | Bools] = [slice(None)]
        if self._labels is not None:
            label_of_column = self._labels[block.person]
            columns_by_label = [label_of_column == label for label in np.unique(label_of_column)]
        for label_columns in columns_by_label:
            scores = block.score[:, label_columns]
            people = block.person[label_columns]
            best_column = scores.argmax(axis=1)
            best_score = scores[np.arange(len(best_column)), best_column].astype(np.float64)
            listed = best_score > -np.inf
            self._keep_best_others(block.search[listed], people[best_column[listed]], best_score[listed])

    def _keep_best_others(self, search: Ints, person: Ints, score: Floats) -> None:
        """Update `other` and `other_person` from some candidates who are not their search's mate."""
        cell = search
        if self._labels is not None:
            cell = search * self.other.shape[1] + self._labels[person]
        best_scores = self.other.reshape(-1)
        best_people = self.other_person.reshape(-1)
        # Where a score beats the best so far, that one's holder is forgotten. `NOBODY` is above every person's number,
        # so the minimum below then picks the lowest-numbered person who has the best score.
        best_people[cell[score > best_scores[cell]]] = NOBODY
        np.maximum.at(best_scores, cell, score)
        is_best = score == best_scores[cell]
        np.minimum.at(best_people, cell[is_best], person[is_best])


class _DistinctPeople:
    """A count of the different people in each search, up to a limit that bounds the memory.

    A person may be listed several times in one search, once for each of their references, and must count once.
    """

    def __init__(self, searches: int, people: int, limit: int) -> None:
        self._people = people
        self._limit = limit
        self._keys: list[Ints] = [np.empty(0, np.int64)]
        """Arrays of `search * people + person`. The first is sorted and has no repeats. The rest are a backlog."""
        self._backlog = 0
        self.known_distinct = np.zeros(searches, np.int64)
        """A count of further people in each search, which the caller adds to directly. They come from blocks, where a
        search meets each person only once, so they need no keys."""

    def add(self, search: Ints, person: Ints) -> None:
        """Note that `person[i]` was in the search `search[i]`, for each i."""
        self._keys.append(search.astype(np.int64) * self._people + person)
        self._backlog += len(search)
        if self._backlog > max(len(self._keys[0]), _LEAST_BACKLOG):
            self._sort_in_backlog()

    def merge(self, other: Self) -> None:
        self._keys += other._keys
        self.known_distinct += other.known_distinct
        self._sort_in_backlog()

    def counts(self) -> Ints:
        """Return the number of different people in each search, or the limit if that is lower."""
        self._sort_in_backlog()
        with_keys = np.bincount(self._keys[0] // self._people, minlength=len(self.known_distinct))
        counts: Ints = np.minimum(self.known_distinct + with_keys, self._limit)
        return counts

    def _sort_in_backlog(self) -> None:
        """Make all the keys one sorted array, without repeats, and with at most `limit` keys for each search."""
        keys = np.concatenate(self._keys)
        keys.sort()
        keys = keys[_first_of_each_run(keys, count=1)]
        keys = keys[_first_of_each_run(keys // self._people, count=self._limit)]
        self._keys = [keys]
        self._backlog = 0


class Ranks:
    """The tally of the second pass: how many others score at least as well as each mate, and how long the lists are."""

    def __init__(self, subjects: Ints, mate_scores: Floats, measured: Bools, people: int, limit: int) -> None:
        """Start with no candidates.

        Args:
            subjects: The person behind each search.
            mate_scores: Each search's score for its mate, or minus infinity if the mate is not listed.
            measured: For each search, whether to count the people on its list. In a block they are always counted.
            people: One more than the highest number of a person in the gallery.
            limit: The number at which both counts stop.
        """
        self._subjects = subjects
        self._measured = measured
        # Where the mate is not listed it has no rank, so nobody is counted as ahead of it.
        self._score_to_reach = np.where(mate_scores > -np.inf, mate_scores, np.inf)
        self.ahead = _DistinctPeople(len(subjects), people, limit)
        """The people who are ahead of the mate in each search."""
        self.listed = _DistinctPeople(len(subjects), people, limit)
        """The people on each measured list, the mate included."""

    def add(self, batch: Candidates | CandidateBlock) -> None:
        """Count a batch's people who are ahead of a mate, and those who are listed.

        The mates' cells of a block are overwritten with minus infinity, so that no mate is ahead of themselves.
        """
        if isinstance(batch, CandidateBlock):
            batch.score[_cells_of_mates(batch, self._subjects)] = -np.inf
            score_to_reach = self._score_to_reach[batch.search, None].astype(batch.score.dtype)
            self.ahead.known_distinct[batch.search] += np.count_nonzero(batch.score >= score_to_reach, axis=1)
            self.listed.known_distinct[batch.search] += len(batch.person)
            return
        is_other = batch.person != self._subjects[batch.search]
        is_ahead = is_other & (batch.score >= self._score_to_reach[batch.search])
        self.ahead.add(batch.search[is_ahead], batch.person[is_ahead])
        measured = self._measured[batch.search]
        self.listed.add(batch.search[measured], batch.person[measured])

    def merge(self, other: Self) -> None:
        self.ahead.merge(other.ahead)
        self.listed.merge(other.listed)


def count_searches(
    runner: Runner, searches: Searches, by_reference: bool, depth: int, held_rows: int
) -> tuple[BestScores, Ints, int]:
    """Return the best scores of each search, the number of people ahead of each mate, and the longest list's length.

    Both numbers are capped at `depth`. `by_reference` says that the gallery person's label picks the threshold.
    Candidates that come from a table are read only once, and held in memory, if they take no more room than
    `held_rows` trials may.
    """
    source = searches.candidates
    candidates_are_a_table = searches.table is not None  # Otherwise they are computed from embeddings.
    if candidates_are_a_table:
        source = runner.read_into_memory(source, _CANDIDATES_TO_A_TRIAL * held_rows)
    labels = searches.labels if by_reference else None
    best = runner.run_pass(source, partial(BestScores, searches.subjects, labels), "Reading the searches")
    gallery_people = len(distinct(searches.gallery))  # `gallery` holds the person behind each reference.
    depth = min(depth, gallery_people)

    def count_ranks(measured: Bools) -> Ranks:
        make_empty = partial(Ranks, searches.subjects, best.mate, measured, people=searches.people, limit=depth)
        return runner.run_pass(source, make_empty, "Ranking the candidates")

    # A list's length is its number of different people, and to count those on every list would take the memory of all
    # the rows. A list has no more people than rows, so the lists with most rows nearly always settle which is longest.
    rows = np.minimum(best.other_rows + (best.mate > -np.inf), depth)
    measured = np.zeros(len(rows), bool)
    measured[np.argsort(-rows, kind="stable")[:_LISTS_MEASURED_FIRST]] = True
    ranks = count_ranks(measured)
    longest = int(ranks.listed.counts().max())
    may_be_longer = ~measured & (rows > longest)
    if may_be_longer.any():
        longest = max(longest, int(count_ranks(may_be_longer).listed.counts().max()))
    return best, ranks.ahead.counts(), longest


def _cells_of_mates(block: CandidateBlock, subjects: Ints) -> tuple[Ints, Ints]:
    """Return the row and the column of each cell of a block that holds a search's score for its own mate."""
    subject_of_row = subjects[block.search]
    columns = np.minimum(np.searchsorted(block.person, subject_of_row), len(block.person) - 1)
    rows = np.flatnonzero(block.person[columns] == subject_of_row)
    return rows, columns[rows]


def _first_of_each_run(ascending: Ints, count: int) -> Bools:
    """Return whether each value is among the first `count` of its run of equal values."""
    is_among_first = np.ones(len(ascending), bool)
    is_among_first[count:] = ascending[count:] != ascending[:-count]
    return is_among_first
