"""Numbers for the combinations of some conditions' levels, as batches bring them."""

from collections.abc import Iterable, Mapping

import numpy as np

from evenmatch._arrays import Ints
from evenmatch.read.trials.model import Levels

Level = tuple[str | None, ...]
"""A label of each condition, or None where the trials have no value."""
_MOST_TABULATED = 1 << 20


class LevelIndex:
    def __init__(self, conditions: tuple[str, ...]) -> None:
        self.conditions = conditions
        self.numbers: dict[Level, int] = {} if conditions else {(): 0}

    def __len__(self) -> int:
        return len(self.numbers)

    def of(self, conditions: Mapping[str, Levels]) -> Ints:
        """The number of each row's combination."""
        parts = [conditions[name] for name in self.conditions]
        joint, count = np.zeros(len(parts[0].codes), np.int64), 1
        for part in parts:
            width = len(part.labels) + 1
            joint, count = joint * width + part.codes + 1, count * width
            if count > _MOST_TABULATED:
                distinct, joint = np.unique(joint, return_inverse=True)
                count = len(distinct)
        example = np.full(count, -1)
        example[joint] = np.arange(len(joint))
        rows = example[example >= 0]
        labels = ([None if code < 0 else part.labels[code] for code in part.codes[rows].tolist()] for part in parts)
        example[example >= 0] = self.number(zip(*labels, strict=True))
        return example[joint]

    def number(self, levels: Iterable[Level]) -> Ints:
        return np.array([self.numbers.setdefault(level, len(self.numbers)) for level in levels], np.int64)
