"""A result's figures at each level of a condition, for the criteria that hold at each level.

A *condition* is a circumstance of a trial, such as the phone, and its values are its *levels*. The trials that lack a
value are at the level `MISSING`. A *differential* compares groups. A rate is *withheld* if it rests on too few people.
"""

from collections import defaultdict
from typing import NamedTuple

from evenmatch.catalogue.reasons import Reason
from evenmatch.result.base import grouped
from evenmatch.result.explain import StratumDifferentialRow, StratumRow
from evenmatch.result.model import Results
from evenmatch.result.values import Value

NO_TRIALS = Value(None, None, None, subjects=0, withheld=True, reason="no_trials", trials=0, errors=0)
"""The value of a group, or of everyone, at a level where they have no trials."""


class ConditionLevel(NamedTuple):
    """One level of one condition."""

    by: str
    level: str


class LevelFigures:
    """Look-ups into a result's tables `strata` and `stratum_differentials`."""

    def __init__(self, results: Results) -> None:
        self._min_subjects = results.min_subjects
        self._strata = {
            (row.system, row.metric, row.by, row.level, row.variable, row.group): row for row in results.strata
        }
        self._gaps = grouped(
            results.stratum_differentials, lambda row: (row.system, row.metric, row.by, row.level, row.variable)
        )
        self._levels: dict[tuple[str, str], list[str]] = defaultdict(list)
        for row in results.strata:
            if row.variable is None:
                self._levels[row.system, row.by].append(row.level)

    def levels(self, system: str, by: str) -> list[str]:
        """Return the levels of a condition at which a system has trials of any kind."""
        return list(dict.fromkeys(self._levels.get((system, by), [])))

    def value(
        self, system: str, metric: str, at: ConditionLevel, variable: str | None = None, group: str | None = None
    ) -> Value:
        """Return everyone's rate at one level, or that of one group."""
        row = self._strata.get((system, metric, *at, variable, group))
        if row is None or not row.trials:
            return NO_TRIALS
        reason = self._why_withheld(row)
        return Value(
            row.estimate, row.lower, row.upper, row.subjects, reason is not None, reason, row.trials, row.errors
        )

    def gaps(self, system: str, metric: str, at: ConditionLevel, variable: str) -> list[StratumDifferentialRow]:
        """Return the differentials over a variable at one level, by every measure that a criterion limits there."""
        return self._gaps.get((system, metric, *at, variable), [])

    def _why_withheld(self, row: StratumRow) -> Reason | None:
        """Return why a rate is withheld, or None if it is not."""
        if row.subjects < self._min_subjects:
            return "too_few_subjects"
        # Where one person is in every trial, the interval is as wide as can be.
        return "dominant_subject" if (row.lower, row.upper) == (0, 1) else None
