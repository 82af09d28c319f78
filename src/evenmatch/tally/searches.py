"""Candidate lists folded into a few numbers for each search.

Rows come in any order, so one pass finds each mate's score and a second counts who is ahead of it.
"""

from collections import Counter
from functools import partial
from typing import Self

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.read.searches.model import CandidateBlock, Candidates, Searches
from evenmatch.tally.runner import Runner
from evenmatch.tally.sanity import Sanity

NOBODY = np.iinfo(np.int64).max
_FEWEST_PENDING = 1 << 20
_FIRST_MEASURED = 1000


class BestScores:
    """Each search's score for its mate and for the best other person. Minus infinity where there is none."""

    def __init__(self, subjects: Ints, labels: Ints | None = None) -> None:
        """Where people have `labels` that pick their threshold, `other` has a column for each label."""
        self._subjects, self._labels = subjects, labels
        count = len(subjects)
        shape = count, 1 if labels is None else int(labels.max()) + 1
        self.mate = np.full(count, -np.inf)
        self.other = np.full(shape, -np.inf)
        self.other_person = np.full(shape, NOBODY)
        """Of several people with that score, the one with the lowest number."""
        self.weakest = np.full(count, np.inf)
        """The lowest score of anyone but the mate. From here on, blocks are not counted."""
        self.other_sum = np.zeros(count)
        self.other_rows = np.zeros(count, np.int64)
        self.sanity = Sanity()
        self.ledger = Counter(used=0)

    def add(self, batch: Candidates | CandidateBlock) -> None:
        if isinstance(batch, CandidateBlock):
            self._add_block(batch)
            return
        self.ledger.update(batch.set_aside, used=len(batch))
        subjects = self._subjects[batch.search]
        own = batch.person == subjects
        np.maximum.at(self.mate, batch.search[own], batch.score[own])
        search, score = batch.search[~own], batch.score[~own]
        self.sanity.add(batch.score[own], mated=True)
        self.sanity.add(score, mated=False)
        self._offer(search, batch.person[~own], score)
        np.minimum.at(self.weakest, search, score)
        np.add.at(self.other_rows, search, 1)
        with np.errstate(over="ignore", invalid="ignore"):
            np.add.at(self.other_sum, search, score)

    def merge(self, other: Self) -> None:
        np.maximum(self.mate, other.mate, out=self.mate)
        found = other.other > -np.inf
        self._offer(np.nonzero(found)[0], other.other_person[found], other.other[found])
        np.minimum(self.weakest, other.weakest, out=self.weakest)
        with np.errstate(over="ignore", invalid="ignore"):
            self.other_sum += other.other_sum
        self.other_rows += other.other_rows
        self.sanity.merge(other.sanity)
        self.ledger.update(other.ledger)

    def _add_block(self, block: CandidateBlock) -> None:
        rows, columns = _mates(block, self._subjects)
        self.mate[block.search[rows]] = block.score[rows, columns]
        block.score[rows, columns] = -np.inf
        labels = None if self._labels is None else self._labels[block.person]
        for among in [slice(None)] if labels is None else [labels == label for label in np.unique(labels)]:
            scores = block.score[:, among]
            best = scores.argmax(axis=1)
            score = scores[np.arange(len(best)), best].astype(np.float64)
            found = score > -np.inf
            self._offer(block.search[found], block.person[among][best[found]], score[found])

    def _offer(self, search: Ints, person: Ints, score: Floats) -> None:
        cell = search if self._labels is None else search * self.other.shape[1] + self._labels[person]
        scores, people = self.other.reshape(-1), self.other_person.reshape(-1)
        people[cell[score > scores[cell]]] = NOBODY
        np.maximum.at(scores, cell, score)
        best = score == scores[cell]
        np.minimum.at(people, cell[best], person[best])


class _DistinctPeople:
    """How many different people each search has been given, up to a limit that bounds the memory."""

    def __init__(self, searches: int, people: int, limit: int) -> None:
        self._people, self._limit = people, limit
        self._keys: list[Ints] = [np.empty(0, np.int64)]
        """Search and person as one number. The first array is sorted and has no repeats."""
        self._pending = 0
        self.counted = np.zeros(searches, np.int64)
        """People who are known not to come again."""

    def add(self, search: Ints, person: Ints) -> None:
        self._keys.append(search.astype(np.int64) * self._people + person)
        self._pending += len(search)
        if self._pending > max(len(self._keys[0]), _FEWEST_PENDING):
            self._compact()

    def merge(self, other: Self) -> None:
        self._keys += other._keys
        self.counted += other.counted
        self._compact()

    def counts(self) -> Ints:
        self._compact()
        listed = np.bincount(self._keys[0] // self._people, minlength=len(self.counted))
        counts: Ints = np.minimum(self.counted + listed, self._limit)
        return counts

    def _compact(self) -> None:
        keys = np.concatenate(self._keys)
        keys.sort()
        keys = keys[_differs(keys, 1)]
        self._keys, self._pending = [keys[_differs(keys // self._people, self._limit)]], 0


class Ranks:
    """For each search, how many other people score at least as well as its mate, and how many are listed."""

    def __init__(self, subjects: Ints, mate: Floats, measured: Bools, people: int, limit: int) -> None:
        """Lists are measured only for the `measured` searches, and both counts stop at `limit`."""
        self._subjects, self._measured = subjects, measured
        self._bar = np.where(mate > -np.inf, mate, np.inf)
        self.ahead = _DistinctPeople(len(subjects), people, limit)
        self.listed = _DistinctPeople(len(subjects), people, limit)

    def add(self, batch: Candidates | CandidateBlock) -> None:
        if isinstance(batch, CandidateBlock):
            batch.score[_mates(batch, self._subjects)] = -np.inf
            bar = self._bar[batch.search, None].astype(batch.score.dtype)
            self.ahead.counted[batch.search] += np.count_nonzero(batch.score >= bar, axis=1)
            self.listed.counted[batch.search] += len(batch.person)
            return
        ahead = (batch.score >= self._bar[batch.search]) & (batch.person != self._subjects[batch.search])
        self.ahead.add(batch.search[ahead], batch.person[ahead])
        measured = self._measured[batch.search]
        self.listed.add(batch.search[measured], batch.person[measured])

    def merge(self, other: Self) -> None:
        self.ahead.merge(other.ahead)
        self.listed.merge(other.listed)


def count_searches(
    runner: Runner, searches: Searches, by_reference: bool, depth: int, held_rows: int
) -> tuple[BestScores, Ints, int]:
    """The best scores, the people ahead of each mate, and the most people in any list. Both counts stop at `depth`."""
    source = searches.candidates if searches.table is None else runner.held(searches.candidates, held_rows)
    start = partial(BestScores, searches.subjects, searches.labels if by_reference else None)
    best = runner.fold(source, start, "Reading the searches")
    depth = min(depth, len(np.unique(searches.gallery)))

    def count(measured: Bools) -> tuple[Ints, int]:
        start = partial(Ranks, searches.subjects, best.mate, measured, searches.people, depth)
        ranks = runner.fold(source, start, "Ranking the candidates")
        return ranks.ahead.counts(), int(ranks.listed.counts().max())

    # Measuring every list would hold all the rows. Those with most rows nearly always settle it.
    most = np.minimum(best.other_rows + (best.mate > -np.inf), depth)
    measured = np.zeros(len(most), bool)
    measured[np.argsort(-most, kind="stable")[:_FIRST_MEASURED]] = True
    ahead, longest = count(measured)
    if (rest := ~measured & (most > longest)).any():
        longest = max(longest, count(rest)[1])
    return best, ahead, longest


def _mates(block: CandidateBlock, subjects: Ints) -> tuple[Ints, Ints]:
    """The rows whose mate is in the block, and the mate's column."""
    own = subjects[block.search]
    columns = np.minimum(np.searchsorted(block.person, own), len(block.person) - 1)
    rows = np.flatnonzero(block.person[columns] == own)
    return rows, columns[rows]


def _differs(values: Ints, lag: int) -> Bools:
    """In sorted values, the first `lag` of each run."""
    first = np.ones(len(values), bool)
    first[lag:] = values[lag:] != values[:-lag]
    return first
