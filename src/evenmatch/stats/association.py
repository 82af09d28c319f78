"""A test of whether a condition of capture, such as the site, is associated with people's groups.

A condition has *levels*, such as the different sites. The unit is the person. Someone who had trials at m levels counts
as a *part* of 1/m at each. With n_gl people of group g at level l, and the totals n_g and n_l, the statistic is
Pearson's chi-squared divided by the number of people: `sum n_gl^2 / (n_g n_l) - 1`.

The statistic is compared with a gamma distribution that has the statistic's exact mean and variance over all
permutations of the group labels. Unlike the chi-squared distribution, that allows for cells with few people, and for
people at several levels. ISO/IEC 19795-10 (6.10.2) asks that capture should not differ by group.

References:
    Kazi-Aoual, F., Hitier, S., Sabatier, R. and Lebreton, J.-D. (1995). Refined approximations to permutation tests
    for multivariate inference. Computational Statistics & Data Analysis 20(6), 643-656.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincc

from evenmatch._arrays import Bools, Floats, Ints

_DENSE_STEPS_TO_A_SPARSE_ONE = 200
"""About how many multiplications a product of dense matrices makes in the time that a sparse one makes one."""
_CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Association:
    """How the people of each group are spread over the levels of a condition, and whether that is beyond chance."""

    shares: Floats
    """By group and level, the share of the group's people."""
    sizes: Ints
    """The people in each group."""
    statistic: float
    """Pearson's chi-squared statistic, divided by the number of people."""
    chance_mean: float
    """The statistic's mean over all permutations of the group labels."""
    chance_variance: float
    """Its variance over them."""
    can_vary: bool
    """Whether some permutation changes the statistic, beyond rounding error. None does if everyone met every level, or
    if each person has a level of their own."""
    p_value: float
    """The upper tail, at the statistic, of the gamma distribution that has the chance mean and variance. It is 1 if the
    statistic cannot vary."""

    @classmethod
    def of(cls, spread: "Spread", groups: Ints) -> "Association":
        """Return the association of some people's levels with their groups. There must be four people or more.

        `groups` has each person's group, as codes that run from 0 without gaps.
        """
        group_sizes = np.bincount(groups)
        cells = (groups * spread.level_count)[spread.people]
        cells += spread.levels
        table = np.bincount(cells, spread.parts, len(group_sizes) * spread.level_count).reshape(len(group_sizes), -1)
        return cls._from_table(table, group_sizes, spread.traces)

    @classmethod
    def of_table(cls, table: Ints) -> "Association":
        """Return the association from counts of people by group (rows) and level (columns), each at only one level.

        No row or column may be all zeros.
        """
        return cls._from_table(table, table.sum(axis=1), _Traces.of_classes(table.sum(axis=0)))

    @classmethod
    def _from_table(cls, table: Ints | Floats, group_sizes: Ints, level_traces: "_Traces") -> "Association":
        """Return the association from people by group and level, given the traces of the levels."""
        test = _Test.of(table, group_sizes, level_traces)
        return cls(
            shares=table / group_sizes[:, None],
            sizes=group_sizes,
            statistic=float(test.statistic),
            chance_mean=float(test.chance_mean),
            chance_variance=float(test.chance_variance),
            can_vary=bool(test.can_vary),
            p_value=float(test.p_value),
        )

    @property
    def cramers_v(self) -> float:
        """Cramér's V, corrected for bias: 0 at the chance level, and 1 where the group fixes the level or vice versa.

        It is `sqrt((statistic - E) / (min(groups, levels) - 1 - E))`, where E is the mean of the statistic by chance.
        """
        largest_excess = min(self.shares.shape) - 1 - self.chance_mean
        if not self.can_vary or largest_excess <= 0:
            return 0.0
        excess = max(0.0, self.statistic - self.chance_mean)
        return math.sqrt(min(1.0, excess / largest_excess))

    @property
    def shares_of_rest(self) -> Floats:
        """For each group (rows), how the people of all the other groups are shared among the levels (columns)."""
        table = self.shares * self.sizes[:, None]
        people_outside = self.sizes.sum() - self.sizes
        return np.asarray((table.sum(axis=0) - table) / people_outside[:, None])

    @property
    def statistics_against_rest(self) -> Floats:
        """For each group, Pearson's chi-squared of the two-row table of that group and everyone else, by level."""
        overall_shares = self.sizes @ self.shares / self.sizes.sum()
        weights = self.sizes * (1 - self.sizes / self.sizes.sum())
        return np.asarray(weights * ((self.shares - self.shares_of_rest) ** 2 / overall_shares).sum(axis=1))

    @property
    def distances_from_rest(self) -> Floats:
        """For each group, the total variation distance between its shares of the levels and those of everyone else."""
        return np.asarray(np.abs(self.shares - self.shares_of_rest).sum(axis=1) / 2)


def p_values_of_tables(tables: Sequence[Ints]) -> Floats:
    """Return the p-value that `Association.of_table` gives for each table. Those of one shape are tested together."""
    positions_by_shape = defaultdict(list)
    for position, table in enumerate(tables):
        positions_by_shape[table.shape].append(position)
    p_values = np.empty(len(tables))
    for positions in positions_by_shape.values():
        stack = np.array([tables[position] for position in positions])
        p_values[positions] = _Test.of(stack, stack.sum(axis=2), _Traces.of_classes(stack.sum(axis=1))).p_value
    return p_values


class _Test(NamedTuple):
    """The fields of the same names in `Association`, for one table or for each of a stack of tables."""

    statistic: Floats
    chance_mean: Floats
    chance_variance: Floats
    can_vary: Bools
    p_value: Floats

    @classmethod
    def of(cls, tables: Ints | Floats, group_sizes: Ints, level_traces: "_Traces") -> "_Test":
        """Test tables whose last two axes are the groups and the levels."""
        people = group_sizes.sum(axis=-1, dtype=np.float64)
        group_traces = _Traces.of_classes(group_sizes)
        products_of_totals = group_sizes[..., None] * tables.sum(axis=-2, keepdims=True)
        statistic = np.maximum(0.0, (np.square(tables, dtype=np.float64) / products_of_totals).sum(axis=(-2, -1)) - 1)
        mean = group_traces.trace * level_traces.trace / (people - 1)
        variance = _permutation_variance(people, group_traces, level_traces)
        can_vary = (mean >= 1e-12 / people) & (variance > 1e-9 * mean**2)
        with np.errstate(divide="ignore", invalid="ignore"):
            scale = variance / mean
            p_value = np.where(can_vary, gammaincc(mean / scale, statistic / scale), 1.0)
        return cls(statistic, mean, variance, can_vary, p_value)


@dataclass(frozen=True)
class _Traces:
    """The three sums of a matrix A that the moments of the statistic under permutation depend on.

    Let Z be the table of people by group, or of people's parts by level, with each column divided by the square root of
    its total. For n people, `A = Z Z' - 1/n`. The statistic is the trace of the product of the groups' A and the
    levels' A.
    """

    trace: float
    trace_of_square: float
    diagonal_squares: float | Floats
    """The sum of the squares of A's diagonal."""

    @classmethod
    def of_classes(cls, sizes: Ints) -> "_Traces":
        """Return the traces where each person is in exactly one class. The last axis has the classes' sizes."""
        rank = sizes.shape[-1] - 1
        # A is then a projection, so its trace and that of its square both equal its rank.
        diagonal_squares = (sizes * (1 / sizes - 1 / sizes.sum(axis=-1, keepdims=True)) ** 2).sum(axis=-1)
        return cls(trace=rank, trace_of_square=rank, diagonal_squares=diagonal_squares)

    @classmethod
    def of_parts(cls, people: Ints, levels: Ints, parts: Floats, level_totals: Floats) -> "_Traces":
        """Return the traces of the levels, where a person may be divided among several levels.

        `people`, `levels` and `parts` have an entry for each person and each level that they met. `level_totals` holds
        the sum of the parts at each level.
        """
        scaled_parts = parts / np.sqrt(level_totals)[levels]
        diagonal = np.bincount(people, scaled_parts**2) - 1 / (int(people.max()) + 1)
        trace_of_square = _squared_cross_products(people, levels, scaled_parts) - 1
        return cls(float(diagonal.sum()), trace_of_square, float(diagonal @ diagonal))


@dataclass(frozen=True)
class Spread:
    """How some people are spread over the levels of a condition. It serves for any grouping of those people."""

    people: Ints
    levels: Ints
    parts: Floats
    """These three have an entry for each person and each level that they met."""
    level_count: int
    traces: _Traces

    @classmethod
    def of(cls, people: Ints, levels: Ints) -> "Spread":
        """Return the spread from each entry's person and level, which are codes that run from 0 without gaps."""
        parts = (1 / np.bincount(people))[people]
        level_totals = np.bincount(levels, parts).astype(np.float64)
        return cls(people, levels, parts, len(level_totals), _Traces.of_parts(people, levels, parts, level_totals))


def _squared_cross_products(rows: Ints, columns: Ints, values: Floats) -> float:
    """Return the sum of the squares of the entries of Z'Z, where Z has these values at these cells and 0 elsewhere."""
    values_in_row = np.bincount(rows)
    height, width = len(values_in_row), int(columns.max()) + 1
    if height * width**2 > _DENSE_STEPS_TO_A_SPARSE_ONE * int(values_in_row @ values_in_row):
        from scipy.sparse import csr_array  # Imported here because it is slow to load.

        matrix = csr_array((values, (rows, columns)))
        return float(((matrix.T @ matrix).data ** 2).sum())

    products = np.zeros((width, width))
    order = np.argsort(rows, kind="stable")
    row_starts = np.append(0, np.cumsum(values_in_row))
    rows_at_once = max(1, _CELLS_AT_ONCE // width)
    for start in range(0, height, rows_at_once):
        stop = min(start + rows_at_once, height)
        entries = order[row_starts[start] : row_starts[stop]]
        block = np.zeros((stop - start, width))
        block[rows[entries] - start, columns[entries]] = values[entries]
        products += block.T @ block
    return float((products**2).sum())


def _permutation_variance(n: Floats, groups: _Traces, levels: _Traces) -> Floats:
    """Return the variance of the statistic over all permutations of `n` people, by Kazi-Aoual and others' formula."""

    def spread(matrix: _Traces) -> Floats:
        return (n - 1) * matrix.trace_of_square - matrix.trace**2

    def kurtosis(matrix: _Traces) -> Floats:
        return n * (n + 1) * matrix.diagonal_squares - (n - 1) * (matrix.trace**2 + 2 * matrix.trace_of_square)

    spreads = spread(groups) * spread(levels)
    kurtoses = kurtosis(groups) * kurtosis(levels)
    return 2 * spreads / ((n - 1) ** 2 * (n + 1) * (n - 2)) + kurtoses / ((n + 1) * n * (n - 1) * (n - 2) * (n - 3))
