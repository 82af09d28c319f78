"""Every rate, mean and percentile of a result in one shape, whichever table it came from.

A variable's *pool* is the trials of all its groups together. The *differentials* are the comparisons between groups.
"""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from evenmatch.catalogue.reasons import Reason
from evenmatch.result.base import Item
from evenmatch.result.model import Results
from evenmatch.result.rates import RateRow
from evenmatch.result.scenario import DurationRow
from evenmatch.result.scores import ScoreRow

ValueRow = RateRow | DurationRow | ScoreRow
"""A row of any of the three tables that hold values."""


class Value(NamedTuple):
    """A rate, a mean or a percentile of one set of trials, with its interval and the counts behind it."""

    estimate: float | None
    lower: float | None
    upper: float | None
    subjects: int | None
    """The number of people. It is None, as `trials` is, only for a published rate that came without counts."""
    withheld: bool
    """Whether the group is kept out of the differentials."""
    reason: Reason | None = None
    """Why a number is missing or the group is withheld."""
    trials: int | None = None
    errors: int | None = None
    """The number of errors. Scores and durations have none."""


ValueIndex = dict[tuple[str, str | None, str], dict[str | None, Value]]
"""Values by system, variable and metric, and then by group.

Everyone's value has None for both the variable and the group. A variable's pool has None for the group.
"""


def by_system_and_variable(rows: Iterable[Item]) -> dict[str, dict[Any, list[Item]]]:
    """Return a table's rows by system and then by variable, which is None for everyone."""
    parts: dict[str, dict[Any, list[Item]]] = {}
    # The rows of one variable mostly stand together, and `groupby` takes such a run without a Python call for each.
    for (system, variable), run in groupby(rows, attrgetter("system", "variable")):
        parts.setdefault(system, {}).setdefault(variable, []).extend(run)
    return parts


def value_rows(results: Results) -> list[ValueRow]:
    """Return the rows of the tables of rates, durations and scores."""
    return [*results.rates, *results.durations, *results.scores]


def values_of(results: Results) -> ValueIndex:
    """Return all the values in the tables of rates, durations and scores.

    A row of durations gives three: its mean, and the metrics `NAME:median` and `NAME:p95`.
    """
    values: ValueIndex = {}
    for row in value_rows(results):
        errors = row.errors if isinstance(row, RateRow) else None
        for metric, (estimate, lower, upper) in row.figures.items():
            by_group = values.setdefault((row.system, row.variable, metric), {})
            by_group[row.group] = Value(
                estimate, lower, upper, row.subjects, row.withheld, row.reason, row.trials, errors
            )
    return values
