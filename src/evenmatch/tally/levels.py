"""Numbering the levels of some conditions, such as site and device, in the order in which batches bring them.

A *condition* is a circumstance of a trial, such as its site. Here a `Level` is a combination of one label of each
condition, such as ("north", "phone"). The imported `Levels` is something else: one condition's column in a batch of
trials. It has a list of `labels`, and for each trial a code, which is a position in that list or -1 for no value.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from evenmatch._arrays import Ints
from evenmatch.read.trials.model import Levels

Level = tuple[str | None, ...]
"""A combination of one label of each condition. None stands for trials that have no value."""
_MOST_TABULATED = 1 << 20
"""The most combinations that get a cell each in an array. Past this, only those that occur are numbered."""


class LevelIndex:
    """A number for each combination of labels that has been seen. With no conditions there is one, the empty level."""

    def __init__(self, conditions: tuple[str, ...]) -> None:
        self.conditions = conditions
        """The names of the conditions."""
        self.numbers: dict[Level, int] = {} if conditions else {(): 0}
        """The number of each level, in the order of those numbers."""

    def __len__(self) -> int:
        return len(self.numbers)

    def of(self, column_of_condition: Mapping[str, Levels]) -> Ints:
        """Return the number of each trial's level, given a batch's column of each condition, by name.

        A level that has not been seen before is added to the index, with the next free number.
        """
        columns = [column_of_condition[name] for name in self.conditions]
        combination_of_row, combination_count = _combinations(columns)

        # Labels are looked up once for each combination that occurs, in one row that has it.
        example_row = np.full(combination_count, -1)
        example_row[combination_of_row] = np.arange(len(combination_of_row))
        occurs = example_row >= 0
        rows = example_row[occurs]
        labels = []
        for column in columns:
            labels.append([None if code < 0 else column.labels[code] for code in column.codes[rows].tolist()])

        number_of_combination = np.full(combination_count, -1)
        number_of_combination[occurs] = self.number(zip(*labels, strict=True))
        return number_of_combination[combination_of_row]

    def number(self, levels: Iterable[Level]) -> Ints:
        """Return the number of each level. A level that is new is added to the index, with the next free number."""
        return np.array([self.numbers.setdefault(level, len(self.numbers)) for level in levels], np.int64)


def _combinations(columns: list[Levels]) -> tuple[Ints, int]:
    """Return a code for each row's combination of labels, and how many codes are possible."""
    codes = np.zeros(len(columns[0].codes), np.int64)
    possible = 1
    for column in columns:
        choices = len(column.labels) + 1  # The extra one is for rows without a value, whose code is -1.
        codes = codes * choices + column.codes + 1
        possible *= choices
        if possible > _MOST_TABULATED:
            distinct, codes = np.unique(codes, return_inverse=True)
            possible = len(distinct)
    return codes, possible
