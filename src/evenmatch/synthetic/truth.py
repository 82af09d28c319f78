"""The true values behind a synthetic study, as truth.csv holds them, and the numerical tools that work them out.

A *planted effect* is a slope on a continuous variable, or a shift for a group, that the simulation builds in.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from evenmatch._arrays import Floats
from evenmatch.synthetic.people import EVERYONE, PlantedEffects, SyntheticPeople

_QUADRATURE_NODES = 96


class TrueValue(NamedTuple):
    """One row of truth.csv, for one system. With no variable and no group, it is for everyone."""

    variable: str | None
    group: str | None
    metric: str
    measure: str
    """`rate`, `mean`, `median`, `p95`, `coefficient`, `planted_ratio` or `threshold`."""
    value: float


def truth_table(values_by_system: Mapping[str, Iterable[TrueValue]]) -> pl.DataFrame:
    """Return the content of truth.csv."""
    schema = dict.fromkeys(("system", "variable", "group", "metric", "measure"), pl.String) | {"value": pl.Float64}
    rows = []
    for system, values in values_by_system.items():
        rows += [(system, *value) for value in values]
    return pl.DataFrame(rows, schema=schema, orient="row")


def true_threshold(metric: str, threshold: float) -> TrueValue:
    """Return the row that gives a system's one threshold for everyone. `metric` is the rate that it is listed under."""
    return TrueValue(variable=None, group=None, metric=metric, measure="threshold", value=threshold)


def true_group_value(variable: str | None, label: str, metric: str, measure: str, value: float) -> TrueValue:
    """Return the row for one group of `SyntheticPeople.groupings`. The row for `EVERYONE` names no group."""
    group = None if label == EVERYONE else label
    return TrueValue(variable, group, metric, measure, value)


def true_quotients(
    variable: str | None, labels: Iterable[str], metric: str, measure: str, sums: Floats, weights: Floats
) -> Iterator[TrueValue]:
    """Yield `sums / weights` for each group in `labels`, such as its expected errors over its trials.

    A group whose weight is 0 is skipped.
    """
    for label, total, weight in zip(labels, sums, weights, strict=True):
        if weight > 0:
            yield true_group_value(variable, label, metric, measure, float(total / weight))


def true_averages(
    people: SyntheticPeople, metric: str, measure: str, expected: Floats, weights: Floats | None = None
) -> Iterator[TrueValue]:
    """Yield the mean of each person's `expected` value, for everyone and for every group.

    `weights` are in proportion to the people's expected trials. By default they are equal.
    """
    if weights is None:
        weights = np.ones(len(people))
    for variable, groups in people.groupings():
        sums = np.bincount(groups.codes, expected * weights, len(groups.labels)).astype(float)
        group_weights = np.bincount(groups.codes, weights, len(groups.labels)).astype(float)
        yield from true_quotients(variable, groups.labels, metric, measure, sums, group_weights)


def true_coefficients(metric: str, effects: PlantedEffects) -> Iterator[TrueValue]:
    """Yield the planted effects as the coefficients that a regression should find. A slope's row names no group."""
    # Adding 0 turns -0.0 into 0.0.
    for variable, effect in effects.items():
        if isinstance(effect, Mapping):
            for group, shift in effect.items():
                yield TrueValue(variable, group, metric, "coefficient", shift + 0.0)
        else:
            yield TrueValue(variable, group=None, metric=metric, measure="coefficient", value=effect + 0.0)


def mean_over_normal(function: Callable[[float], Floats]) -> Floats:
    """Return the mean of `function(z)` for a standard normal z, by Gauss-Hermite quadrature."""
    return np.asarray(sum(weight * function(node) for node, weight in _nodes_and_weights()))


@cache
def _nodes_and_weights() -> list[tuple[float, float]]:
    """Return the (node, weight) pairs of Gauss-Hermite quadrature for a standard normal. The weights add up to 1."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(_QUADRATURE_NODES)
    return list(zip(nodes, weights / weights.sum(), strict=True))


def solve(function: Callable[[float], float], target: float, low: float, high: float) -> float:
    """Return the x from `low` to `high` at which a monotonic function equals the target."""
    from scipy.optimize import brentq  # It is slow to import, and not every study needs it.

    return float(brentq(lambda x: function(x) - target, low, high, xtol=1e-12))
