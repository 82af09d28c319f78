"""The rules that decide whether a trial is a match.

A trial matches if its score reaches its threshold. A *rule* is one threshold for everyone or, for a system that treats
groups differently (ISO/IEC 19795-10, 7.4.5), a threshold for each of the demographic *labels* that the system itself
gives to people. A label is known by its position among those thresholds, and `Trials.label` holds that of each trial.
The system's label for a person may differ from the group in the tester's records.

A *condition* is a column by which counts can be broken down, such as the site. It is stored as `Levels`: a code for
each trial, which is -1 for no value, and the names that the codes stand for.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.read.trials.model import Block, Levels, Reader, Trials

UNMATCHED = -1
"""In `GroupRule.expected`: the tester's group for this person is none of the system's labels."""
UNKNOWN = -2
"""In `GroupRule.expected`: the tester has no group for this person."""
LABEL = "(label)"
"""The name of the condition that holds each trial's label, as its position among the thresholds."""
MISLABELLED = "(mislabelled)"
"""The name of the condition that says, with "no" or "yes", whether a trial's label differs from the tester's."""


@dataclass(frozen=True)
class TargetRate:
    """The false match rate for which a threshold is to be found."""

    rate: float


@dataclass(frozen=True, eq=False)
class GroupRule:
    """A threshold for each of a system's labels."""

    thresholds: Floats
    side: Literal["probe", "reference"]
    """Whose label picks the threshold of a trial."""
    expected: Ints
    """The label that each subject should have by the tester's records, or `UNMATCHED` or `UNKNOWN`."""


Rule = float | GroupRule


def thresholds_of(rule: Rule, trials: Trials) -> float | Floats:
    """Return the rule itself if it is one threshold, or for a `GroupRule` an array of each trial's threshold."""
    if isinstance(rule, GroupRule):
        assert trials.label is not None
        return rule.thresholds[trials.label]
    return rule


def threshold_range(rule: Rule) -> tuple[float, float]:
    """Return a rule's loosest and its strictest threshold."""
    if isinstance(rule, GroupRule):
        return float(rule.thresholds.min()), float(rule.thresholds.max())
    return rule, rule


@dataclass(frozen=True)
class LabelReader:
    """Wraps a reader of trials, and adds the conditions `LABEL` and `MISLABELLED` to each batch that it reads."""

    reader: Reader[Trials | Block]
    rule: GroupRule

    def read(self, part: object, /) -> Iterator[Trials]:
        """Yield the batches of one part of the input, with the two conditions added."""
        label_names = tuple(str(position) for position in range(len(self.rule.thresholds)))
        for trials in self.reader.read(part):
            assert isinstance(trials, Trials) and trials.label is not None
            subject = trials.probe if self.rule.side == "probe" else trials.reference
            expected = self.rule.expected[subject]
            # The code is 0 for "no" and 1 for "yes". Where the tester has no group, the trial has no value.
            mislabelled = np.where(expected == UNKNOWN, -1, trials.label != expected)
            conditions = {
                **trials.conditions,
                LABEL: Levels(trials.label, label_names),
                MISLABELLED: Levels(mislabelled, ("no", "yes")),
            }
            yield replace(trials, conditions=conditions)
