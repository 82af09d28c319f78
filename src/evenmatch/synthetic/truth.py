"""The true values behind a synthetic study."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from evenmatch._arrays import Floats
from evenmatch.synthetic.people import Effects, People


class Fact(NamedTuple):
    variable: str | None
    group: str | None
    metric: str
    measure: str
    """`rate`, `mean`, `median`, `p95`, `coefficient` or `threshold`."""
    value: float


def truth_table(facts: Mapping[str, Iterable[Fact]]) -> pl.DataFrame:
    schema = dict.fromkeys(("system", *Fact._fields[:-1]), pl.String) | {"value": pl.Float64}
    rows = [(system, *fact) for system, own in facts.items() for fact in own]
    return pl.DataFrame(rows, schema=schema, orient="row")


def quotients(
    variable: str | None, labels: Iterable[str], metric: str, measure: str, sums: Floats, weights: Floats
) -> Iterator[Fact]:
    for label, total, weight in zip(labels, sums, weights, strict=True):
        if weight > 0:
            yield Fact(variable, label or None, metric, measure, float(total / weight))


def averages(
    people: People, metric: str, measure: str, expected: Floats, weights: Floats | None = None
) -> Iterator[Fact]:
    """By group, the mean of what is expected of each person, weighted by their expected trials."""
    weights = np.ones(len(people)) if weights is None else weights
    for variable, groups in people.groupings():
        sums, totals = (
            np.bincount(groups.codes, values, len(groups.labels)).astype(float)
            for values in (expected * weights, weights)
        )
        yield from quotients(variable, groups.labels, metric, measure, sums, totals)


def coefficients(metric: str, effects: Effects) -> Iterator[Fact]:
    for variable, effect in effects.items():
        for group, value in effect.items() if isinstance(effect, Mapping) else [(None, effect)]:
            yield Fact(variable, group, metric, "coefficient", value + 0.0)


def over_normal(function: Callable[[float], Floats]) -> Floats:
    """The mean of a function of a standard normal, by Gauss-Hermite quadrature."""
    return np.asarray(sum(weight * function(node) for node, weight in _quadrature()))


@cache
def _quadrature() -> list[tuple[float, float]]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(96)
    return list(zip(nodes, weights / weights.sum(), strict=True))


def solve(function: Callable[[float], float], target: float, low: float, high: float) -> float:
    """Where a monotonic function meets the target."""
    from scipy.optimize import brentq

    return float(brentq(lambda x: function(x) - target, low, high, xtol=1e-12))
