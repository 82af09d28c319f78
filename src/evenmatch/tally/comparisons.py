"""The tally of a 1:1 system: everything that one pass over its trials keeps."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import polars as pl

from evenmatch.read.trials.model import Block, Trials
from evenmatch.tally.band import Band, Waiting
from evenmatch.tally.batches import chunks, reaching
from evenmatch.tally.outcomes import Attempts, Errors
from evenmatch.tally.profiles import Profiles
from evenmatch.tally.sanity import Sanity
from evenmatch.tally.scores import ScoreTally
from evenmatch.tally.treatment import GroupRule, Treatment

Rule = float | Band | GroupRule
"""One threshold, a band that should hold the threshold for a target, or a threshold for each label."""


class ComparisonTally:
    def __init__(
        self,
        packs: Sequence[Profiles],
        rule: Rule,
        count_failures: bool,
        scores: Callable[[], ScoreTally] | None,
    ) -> None:
        self._rule = rule
        self.attempts = Attempts(packs, count_failures)
        self.errors = Errors(packs)
        self.waiting = Waiting(rule) if isinstance(rule, Band) else None
        self.treatment = Treatment(rule, count_failures) if isinstance(rule, GroupRule) else None
        self.scores = scores() if scores else None
        self.sanity = Sanity()
        self.rows = 0
        self.set_aside: Counter[str] = Counter()
        self._facts: list[pl.DataFrame] = []

    def add(self, batch: Trials | Block) -> None:
        self.rows += len(batch)
        if isinstance(batch, Trials):
            self.set_aside.update(batch.set_aside)
            self._keep_facts([] if batch.facts is None else [batch.facts])
        for trials in chunks(batch) if isinstance(batch, Trials) else [batch]:
            self.attempts.add(trials)
            self._decide(trials)
            if isinstance(trials, Trials):
                self.sanity.add(trials)
            if self.scores:
                self.scores.add(trials)

    def merge(self, other: Self) -> None:
        for name in ("attempts", "errors", "waiting", "treatment", "scores", "sanity"):
            if (part := getattr(self, name)) is not None:
                part.merge(getattr(other, name))
        self.rows += other.rows
        self.set_aside.update(other.set_aside)
        self._keep_facts(other._facts)

    @property
    def facts(self) -> list[pl.DataFrame]:
        return [pl.concat(self._facts).unique()] if self._facts else []

    def _decide(self, batch: Trials | Block) -> None:
        rule = self._rule
        if self.treatment is not None:
            for trials in chunks(batch):
                self.errors.decide(trials, self.treatment.rule.thresholds_of(trials))
                self.treatment.add(trials)
        elif self.waiting is not None:
            band = self.waiting.band
            trials = batch if isinstance(batch, Trials) else reaching(batch, band.low)
            self.errors.add(trials, trials.score >= band.high, trials.score < band.low)
            self.waiting.add(trials.take(np.flatnonzero(trials.score >= band.low)), band.pool.size(batch))
        elif isinstance(rule, float):
            self.errors.decide(batch if isinstance(batch, Trials) else reaching(batch, rule), rule)

    def _keep_facts(self, frames: list[pl.DataFrame]) -> None:
        self._facts += frames
        if len(self._facts) > 1 and sum(map(len, self._facts[1:])) > max(len(self._facts[0]), 200_000):
            self._facts = self.facts
