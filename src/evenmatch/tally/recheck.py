"""A further pass that tests findings: errors at other thresholds, and the trials of a few people."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.read.trials.model import Block, Trials
from evenmatch.tally.batches import chunks, reaching
from evenmatch.tally.counters import counter, lookup
from evenmatch.tally.outcomes import Errors
from evenmatch.tally.profiles import Profiles
from evenmatch.tally.treatment import GroupRule

Fixed = float | GroupRule


@dataclass(frozen=True)
class Removal:
    """A few people to take out of one variable's same-group pairs."""

    people: Ints
    groups: Ints
    """Each subject's group."""


class Recheck:
    def __init__(
        self, packs: Sequence[Profiles], rule: Fixed, others: Sequence[Fixed], removals: Sequence[Removal],
        count_failures: bool,
    ) -> None:  # fmt: skip
        self._rule, self._others, self._removals = rule, others, removals
        self._count_failures = count_failures
        self._subjects = len(packs[0].codes)
        self._removed: Bools = np.zeros(self._subjects, bool)
        for removal in removals:
            self._removed[removal.people] = True
        self.errors = [Errors(packs) for _ in others]
        self._lost = [counter(len(removals) * self._subjects) for _ in range(2)]

    def add(self, batch: Trials | Block) -> None:
        if isinstance(batch, Block) and isinstance(self._rule, float):
            levels = [other for other in self._others if isinstance(other, float)]
            self._decide(reaching(batch, min(levels, default=np.inf)))
            rows, columns = self._removed[batch.probe], self._removed[batch.reference]
            by_row = Block(batch.probe[rows], batch.reference, batch.score[rows])
            by_column = Block(batch.probe[~rows], batch.reference[columns], batch.score[:, columns][~rows])
            for trials in (trials for block in (by_row, by_column) if len(block) for trials in chunks(block)):
                self._remove(trials)
            return
        for trials in chunks(batch):
            self._decide(trials)
            if self._removals:
                self._remove(
                    trials.where(lookup(self._removed, trials.probe) | lookup(self._removed, trials.reference))
                )

    def merge(self, other: Self) -> None:
        for own, theirs in zip((*self.errors, *self._lost), (*other.errors, *other._lost), strict=True):
            own.merge(theirs)

    def lost(self, removal: int, subjects: Ints) -> tuple[Ints, Ints]:
        """The non-mated trials and the false matches that each of these subjects loses to a removal."""
        keys = removal * self._subjects + subjects
        return self._lost[0].at(keys), self._lost[1].at(keys)

    def _decide(self, trials: Trials) -> None:
        for errors, rule in zip(self.errors, self._others, strict=True):
            errors.decide(trials, _thresholds(rule, trials))

    def _remove(self, trials: Trials) -> None:
        trials = trials.where(~trials.mated & (self._count_failures | ~np.isnan(trials.score)))
        matched = trials.score >= _thresholds(self._rule, trials)
        for index, removal in enumerate(self._removals):
            gone = np.isin(trials.probe, removal.people) | np.isin(trials.reference, removal.people)
            gone &= removal.groups[trials.probe] == removal.groups[trials.reference]
            for lost, rows in zip(self._lost, (gone, gone & matched), strict=True):
                lost.add(index * self._subjects + np.concatenate((trials.probe[rows], trials.reference[rows])))


def _thresholds(rule: Fixed, trials: Trials) -> float | Floats:
    return rule.thresholds_of(trials) if isinstance(rule, GroupRule) else rule
