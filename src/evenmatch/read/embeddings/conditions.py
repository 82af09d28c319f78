"""The conditions of vectors, and of the trials that are made from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from evenmatch._arrays import Bools, Ints
from evenmatch.read.formats.batch import Batch
from evenmatch.read.trials.conditions import DATE, Conditions, Rows, combined
from evenmatch.read.trials.model import PERIOD, Levels, bands_of

Rule = Literal["probe", "reference", "lower", "later", "shared"]


@dataclass(frozen=True)
class SampleConditions:
    levels: Mapping[str, Levels] = field(default_factory=dict)
    """Of each sample."""
    rules: Mapping[str, Rule] = field(default_factory=dict)
    """Which of a trial's two samples gives its level."""
    baseline: frozenset[str] | None = None
    of_people: frozenset[str] = frozenset()

    @classmethod
    def of(cls, found: Conditions, batch: Batch, subjects: Ints, probes: Bools, ordered: bool) -> "SampleConditions":
        """A pair without sides has the lower of two bins, the later of two dates, and a name if both have it."""
        # References may have been enrolled long before the first period.
        at = np.flatnonzero(probes) if found.monitor else np.arange(len(batch))
        fitted = found.seeing(batch).fitted(lambda: [Rows(batch.take(at), subjects[at], subjects[at])])
        levels = fitted.of(Rows(batch, subjects, subjects))
        rules: dict[str, Rule] = dict.fromkeys(levels, "probe" if ordered else "shared")
        for column in found.found:
            rule: Rule = column.spec.side
            if column.name in (DATE, PERIOD) and not column.spec.continuous:
                rule = "probe" if ordered else "later"
            elif column.name in found.of_people and "side" not in column.spec.model_fields_set:
                rule = "shared"
            elif not ordered:
                rule = "lower" if column.spec.continuous else "shared"
            rules |= {name: rule for name in (column.name, bands_of(column.name)) if name in levels}
        return cls(levels, rules, fitted.baseline, found.of_people)

    def take(self, at: Ints | Bools) -> "SampleConditions":
        return replace(self, levels={name: replace(own, codes=own.codes[at]) for name, own in self.levels.items()})

    def between(self, probes: Ints, references: Ints) -> dict[str, Levels]:
        """The levels of trials, from their samples' positions, which may be a column and a row of a block."""
        return {name: _pair_levels(own, self.rules[name], probes, references) for name, own in self.levels.items()}


def _pair_levels(levels: Levels, rule: Rule, probes: Ints, references: Ints) -> Levels:
    if rule in ("probe", "reference") or not levels.labels:
        return levels.take(references if rule == "reference" else probes)
    sides = levels.take(probes), levels.take(references)
    if rule != "later":
        return combined(sides, lower=rule == "lower")
    # As an unsigned number, no date is the latest of all.
    return replace(levels, codes=np.maximum(*(side.codes.view(np.uint32) for side in sides)).view(np.int32))
