"""What decides a trial: one threshold, a target for it, or a threshold for each of a system's labels (7.4.5)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.read.trials.model import Block, Levels, Reader, Trials

UNMATCHED, UNKNOWN = -1, -2
LABEL, MISLABELLED = "(label)", "(mislabelled)"
"""Conditions of a system that varies its threshold. The levels are the label's position, and "no" or "yes"."""


@dataclass(frozen=True)
class Target:
    rate: float


@dataclass(frozen=True, eq=False)
class GroupRule:
    thresholds: Floats
    """For each of the system's labels."""
    side: Literal["probe", "reference"]
    expected: Ints
    """Each subject's label by the tester's account: `UNMATCHED` if it is not the system's, `UNKNOWN` if missing."""


Rule = float | GroupRule


def thresholds_of(rule: Rule, trials: Trials) -> float | Floats:
    if isinstance(rule, GroupRule):
        assert trials.label is not None
        return rule.thresholds[trials.label]
    return rule


def extent(rule: Rule) -> tuple[float, float]:
    """Its loosest and its strictest threshold."""
    return (float(rule.thresholds.min()), float(rule.thresholds.max())) if isinstance(rule, GroupRule) else (rule, rule)


@dataclass(frozen=True)
class LabelReader:
    """Gives trials their label, and whether it is the tester's, as conditions."""

    reader: Reader[Trials | Block]
    rule: GroupRule

    def read(self, part: object, /) -> Iterator[Trials]:
        for trials in self.reader.read(part):
            assert isinstance(trials, Trials) and trials.label is not None
            expected = self.rule.expected[trials.probe if self.rule.side == "probe" else trials.reference]
            added = {
                LABEL: Levels(trials.label, tuple(map(str, range(len(self.rule.thresholds))))),
                MISLABELLED: Levels(np.where(expected == UNKNOWN, -1, trials.label != expected), ("no", "yes")),
            }
            yield replace(trials, conditions={**trials.conditions, **added})
