"""Counting people by the groups of two variables, for every two of very many variables."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.read.people.population import Grouping

_MOST_COMBINATIONS = 256


class _Bundle(NamedTuple):
    """Some variables that are crossed with another in one count."""

    groupings: list[Grouping]
    combinations: Ints
    """Each person's groups as one number, of which the first variable's group is the most significant digit."""

    @property
    def shape(self) -> list[int]:
        """The number of groups of each variable."""
        return [len(grouping.labels) for grouping in self.groupings]


class CrossTables:
    """Gives the table of some people by any two variables.

    Variables with few groups are bundled, so that one count of the people serves several tables. Only the counts for
    the latest `columns` are kept, so ask for all its tables before moving on.
    """

    def __init__(self, groupings: Sequence[Grouping], subjects: Ints, weights: Floats | None = None) -> None:
        """`weights` says how many people each of the `subjects` stands for, if not for one."""
        self._subjects = subjects
        self._weights = weights
        self._bundle_of: dict[str, _Bundle] = {}
        bundles: list[_Bundle] = []
        for grouping in groupings:
            if not bundles or math.prod(bundles[-1].shape) * len(grouping.labels) > _MOST_COMBINATIONS:
                bundles.append(_Bundle([], np.zeros(len(subjects), np.intp)))
            bundle = self._bundle_of[grouping.name] = bundles[-1]
            bundle.groupings.append(grouping)
            bundle.combinations[:] = bundle.combinations * len(grouping.labels) + grouping.codes[subjects]
        self._columns: Grouping | None = None
        self._column_codes: Ints = np.empty(0, np.intp)
        self._tables: dict[str, Floats] = {}

    def table(self, rows: Grouping, columns: Grouping) -> Floats:
        """Return the people in each group of `rows`, which is one of the variables, and each group of `columns`."""
        if columns is not self._columns:
            self._columns, self._tables = columns, {}
            self._column_codes = columns.codes[self._subjects].astype(np.intp)
        if rows.name not in self._tables:
            self._count(self._bundle_of[rows.name], len(columns.labels))
        return self._tables[rows.name]

    def _count(self, bundle: _Bundle, column_count: int) -> None:
        """Make the table of each of a bundle's variables."""
        cells = bundle.combinations * column_count + self._column_codes
        counts = np.bincount(cells, self._weights, math.prod(bundle.shape) * column_count).astype(np.float64)
        for grouping in bundle.groupings:
            by_later_variables = counts.reshape(len(grouping.labels), -1, column_count)
            self._tables[grouping.name] = by_later_variables.sum(axis=1)
            counts = by_later_variables.sum(axis=0)
