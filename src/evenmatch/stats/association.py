"""Whether the conditions of capture go with people's groups (6.10.2).

The unit is the person, who counts in equal parts for each condition that they met. Pearson's statistic over the
number of people, `sum n_gl^2 / (n_g n_l) - 1`, is held against a gamma distribution with its exact mean and variance
over all permutations of the group labels. Unlike the chi-squared distribution, that allows for thin cells and for
people under several conditions.

References:
    Kazi-Aoual, F., Hitier, S., Sabatier, R. and Lebreton, J.-D. (1995). Refined approximations to permutation tests
    for multivariate inference. Computational Statistics & Data Analysis 20(6), 643-656.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc

from evenmatch._arrays import Floats, Ints


@dataclass(frozen=True)
class Association:
    shares: Floats
    """By group and level."""
    sizes: Ints
    """People by group."""
    statistic: float
    """Pearson's, over the number of people."""
    chance_mean: float
    chance_variance: float

    @classmethod
    def of(cls, people: Ints, groups: Ints, levels: Ints) -> "Association":
        """From distinct rows of person and level, for four people or more. Codes run from 0, gapless."""
        from scipy.sparse import csr_array

        parts = 1 / np.bincount(people)[people]
        count, shape = int(people.max()) + 1, (int(groups.max()) + 1, int(levels.max()) + 1)
        table = np.bincount(groups * shape[1] + levels, parts, math.prod(shape)).reshape(shape)
        sizes, totals = np.rint(table.sum(axis=1)).astype(np.int64), table.sum(axis=0)
        scaled = csr_array((parts / np.sqrt(totals[levels]), (people, levels)))
        own = np.bincount(people, parts**2 / totals[levels]) - 1 / count
        of_groups = _Traces(shape[0] - 1, shape[0] - 1, float(sizes @ (1 / sizes - 1 / count) ** 2))
        of_levels = _Traces(float(own.sum()), float(((scaled.T @ scaled).data ** 2).sum()) - 1, float(own @ own))
        return cls(
            table / sizes[:, None],
            sizes,
            max(0.0, float((table**2 / np.outer(sizes, totals)).sum()) - 1),
            of_groups.trace * of_levels.trace / (count - 1),
            _chance_variance(count, of_groups, of_levels),
        )

    @classmethod
    def of_table(cls, table: Ints) -> "Association":
        """From people by group and level, where each has one level. No row or column is empty."""
        sizes, totals, count = table.sum(axis=1), table.sum(axis=0), int(table.sum())
        sides = [_Traces(len(n) - 1, len(n) - 1, float(n @ (1 / n - 1 / count) ** 2)) for n in (sizes, totals)]
        statistic = max(0.0, float((np.square(table, dtype=np.float64) / np.outer(sizes, totals)).sum()) - 1)
        mean = sides[0].trace * sides[1].trace / (count - 1)
        return cls(table / sizes[:, None], sizes, statistic, mean, _chance_variance(count, *sides))

    @property
    def _fixed(self) -> bool:
        """Every dealing gives one statistic, as when everyone met every condition, or one of their own."""
        return self.chance_mean < 1e-12 / self.sizes.sum() or self.chance_variance <= 1e-9 * self.chance_mean**2

    @property
    def p_value(self) -> float:
        if self._fixed:
            return 1.0
        scale = self.chance_variance / self.chance_mean
        return float(gammaincc(self.chance_mean / scale, self.statistic / scale))

    @property
    def cramers_v(self) -> float:
        """0 at the statistic's chance level, and 1 where the level tells the group or the group the level.

        `sqrt((statistic - E) / (min(groups, levels) - 1 - E))`, where E is the mean of the statistic by chance.
        """
        room = min(self.shares.shape) - 1 - self.chance_mean
        if self._fixed or room <= 0:
            return 0.0
        return math.sqrt(min(1.0, max(0.0, self.statistic - self.chance_mean) / room))

    @property
    def others(self) -> Floats:
        """For each group, the shares of everyone else."""
        table = self.shares * self.sizes[:, None]
        return np.asarray((table.sum(axis=0) - table) / (self.sizes.sum() - self.sizes)[:, None])

    @property
    def evidence(self) -> Floats:
        """Each group's Pearson statistic against everyone else."""
        overall = self.sizes @ self.shares / self.sizes.sum()
        weights = self.sizes * (1 - self.sizes / self.sizes.sum())
        return np.asarray(weights * ((self.shares - self.others) ** 2 / overall).sum(axis=1))

    @property
    def gaps(self) -> Floats:
        """Each group's total variation distance from everyone else."""
        return np.asarray(np.abs(self.shares - self.others).sum(axis=1) / 2)


@dataclass(frozen=True)
class _Traces:
    """Of a centred matrix of inner products between people."""

    trace: float
    trace_of_square: float
    diagonal_squares: float


def _chance_variance(n: int, *sides: _Traces) -> float:
    spread = math.prod((n - 1) * side.trace_of_square - side.trace**2 for side in sides)
    tails = math.prod(
        n * (n + 1) * side.diagonal_squares - (n - 1) * (side.trace**2 + 2 * side.trace_of_square) for side in sides
    )
    return 2 * spread / ((n - 1) ** 2 * (n + 1) * (n - 2)) + tails / ((n + 1) * n * (n - 1) * (n - 2) * (n - 3))
