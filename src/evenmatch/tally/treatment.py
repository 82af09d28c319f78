"""The trials of a system that varies its threshold (7.4.5), counted by its own labels."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.read.trials.model import Trials
from evenmatch.tally.outcomes import Attempts, Errors
from evenmatch.tally.profiles import Profiles

UNMATCHED, UNKNOWN = -1, -2


@dataclass(frozen=True)
class GroupRule:
    thresholds: Floats
    """For each of the system's labels."""
    side: Literal["probe", "reference"]
    expected: Ints
    """Each subject's label by the tester's account: `UNMATCHED` if it is not the system's, `UNKNOWN` if missing."""

    def thresholds_of(self, trials: Trials) -> Floats:
        assert trials.label is not None
        return self.thresholds[trials.label]


class Treatment:
    """One slice of the trials for each label, then one for the rightly and one for the wrongly labelled."""

    def __init__(self, rule: GroupRule, count_failures: bool) -> None:
        self.rule = rule
        everyone = [Profiles(np.zeros(len(rule.expected), np.intp), 1, {})]
        self.slices = [(Attempts(everyone, count_failures), Errors(everyone)) for _ in range(len(rule.thresholds) + 2)]
        self.labelled = np.zeros((len(rule.thresholds), len(rule.expected)), bool)
        """Whether each subject ever had each label."""

    def add(self, trials: Trials) -> None:
        assert trials.label is not None
        subject = trials.probe if self.rule.side == "probe" else trials.reference
        self.labelled[trials.label, subject] = True
        expected = self.rule.expected[subject]
        masks = [trials.label == label for label in range(len(self.rule.thresholds))]
        masks += [trials.label == expected, (trials.label != expected) & (expected != UNKNOWN)]
        for mask, (attempts, errors) in zip(masks, self.slices, strict=True):
            chosen = trials.where(mask)
            attempts.add(chosen)
            errors.decide(chosen, self.rule.thresholds_of(chosen))

    def merge(self, other: Self) -> None:
        self.labelled |= other.labelled
        for own, theirs in zip(self.slices, other.slices, strict=True):
            own[0].merge(theirs[0])
            own[1].merge(theirs[1])
