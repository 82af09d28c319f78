"""The one rule for the standing of a finding, and for the order in which findings are given.

- `established`: The gap is significant after Holm's adjustment within its variable and after counting all the page's
  tests. It survives without suspect identities, and the adjustment for each condition or date that its variable goes
  with.
- `confounded`: It is significant likewise, but it lost one of those checks, or the groups have no stratum in common.
- `lead`: It is significant only within its variable, or it is a thin group or a subgroup that stands out.

A check that was not run leaves the standing as it is. So does losing the adjustment for another demographic variable,
since those people were still not served equally.

A *test* here is one metric of one system by one variable. If the plan lists its metrics, one that it names nowhere is
*exploratory*. A *near-copy* of FNMR or FMR, such as the false reject rate, counts much the same errors.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, get_args

from evenmatch.findings.index import ResultIndex
from evenmatch.findings.metric_kinds import is_percentile, is_score, original_of
from evenmatch.result.findings import FindingRow, Standing
from evenmatch.result.rates import DifferentialRow

_SIDE_WEIGHT = 0.25
"""The weight of a test that the study was not made for, where that of every other test is 1."""
_FURTHER_TEST_FACTOR = 3
"""With this factor, exact tests of 3 to 12 equal groups pass a level 1.0 to 1.25 times as often as it says. Without
it they do so 1.3 to 2 times as often."""
_MOST_DIRECTION_WEIGHT = 1.5


class PageLevels:
    """The level that a p-value must pass once all the page's tests are counted.

    Alpha is shared out among the tests in proportion to their weights (weighted Bonferroni), so a fair system passes
    any of them with a chance of about alpha. Tests on the side have a small weight, so that they cost the main ones
    little: those of exploratory metrics, of near-copies and percentiles that the plan does not name, and of the
    adjustments that the plan asks for. A metric without errors can show no gap, and is not counted.
    """

    def __init__(self, index: ResultIndex) -> None:
        self._index = index

    @cached_property
    def _level_of_main_test(self) -> float:
        index = self._index
        total_weight = 0.0
        for system_metric in index.system_metrics:
            overall = index.overall(system_metric)
            if is_score(system_metric.metric) or (overall is not None and overall.errors == 0):
                continue
            for variable in index.variables(system_metric):
                if index.pairs(system_metric, variable):
                    total_weight += self._weight(system_metric.metric)
        adjusted = [row for row in index.results.adjusted_rates if row.planned and row.estimate is not None]
        total_weight += _SIDE_WEIGHT * len({(row.system, row.metric, row.variable, row.by) for row in adjusted})
        return index.analysis.alpha / max(1.0, total_weight)

    def of(self, metric: str) -> float:
        """Return the level for a metric's gaps, whose p-values already have Holm's adjustment within the variable."""
        return self._level_of_main_test * self._weight(metric)

    def in_like_conditions(self) -> float:
        """Return the level for a gap that shows only after an adjustment that the plan asks for."""
        return self._level_of_main_test * _SIDE_WEIGHT

    def _weight(self, metric: str) -> float:
        """Return the weight of each of a metric's tests."""
        if metric in self._index.named_metrics:
            return 1.0
        if self._index.is_exploratory(metric) or is_percentile(metric) or original_of(metric) != metric:
            return _SIDE_WEIGHT
        return 1.0


@dataclass(frozen=True)
class VariableLevel:
    """The level for one metric by one variable, shared out among the ways in which its groups can differ."""

    level: float
    alpha: float
    people: Mapping[str, int]
    """The number of people in each group."""
    has_many_groups: bool

    def is_passed_by(self, row: DifferentialRow) -> bool:
        """Return whether a gap is significant once all the page's tests are counted.

        More than two groups are tested in three ways: each against the pool, in pairs, and all at once. That is three
        chances of a false alarm. The first way is the best at finding one badly served group, so the others pay for it.
        """
        level = self.level * self._direction_weight(row)
        if self.has_many_groups and row.measure != "ratio_to_overall":
            level /= _FURTHER_TEST_FACTOR
        # Where a public edition withholds the p-value with Holm's adjustment, the plain one stands in for it.
        return bool(row.significant) and (row.p_adjusted or row.p_value or 0.0) < level

    def _direction_weight(self, row: DifferentialRow) -> float:
        """Return a weight that is above 1 if the worse side of a gap has the fewer people.

        With few errors a small group can hardly be shown to do better than a large one, so that side of the level would
        go unspent. The weights of a gap's two directions add up to 2, and follow from the sizes alone.
        """
        own = self.people.get(row.group or "", 0)
        other = self.people.get(row.versus, 0) if row.versus else sum(self.people.values()) - own
        if not (own and other):
            return 1.0
        is_worse = row.higher == row.group if row.versus else (row.estimate or 0) > 1
        weight = 2 * (other if is_worse else own) / (own + other)
        most = min(_MOST_DIRECTION_WEIGHT, self.alpha / self.level)  # No gap can use a level above alpha.
        return min(most, max(2 - most, weight))


def standing_of(passes_level: bool, lost_checks: Sequence[str]) -> Standing:
    """Return the standing of a gap that is significant within its variable.

    Args:
        passes_level: Whether it is still significant once all the page's tests are counted.
        lost_checks: The deciding checks that it lost, or that could not be made for want of common strata. These are
            the adjustments for conditions and dates, and the check without suspect identities.
    """
    if not passes_level:
        return "lead"
    if lost_checks:
        return "confounded"
    return "established"


class Candidate(NamedTuple):
    """A row of the table of findings that has no rank yet, with what ranks it."""

    row: FindingRow
    is_overruled: bool = False
    """Whether it is a gap in FNMR that a rate which also counts refused attempts does not bear out."""
    is_second_hand: bool = False
    """Whether another finding says it better, as a variable does for an intersection whose gap it explains."""
    other_checks_lost: int = 0
    """The number of checks that it lost, of those that decide no standing."""
    lower_limit: float = 0.0
    """The lower limit of the ratio of the group's value to what it is set against, or 0 if there is none."""


def ranked(index: ResultIndex, candidates: Sequence[Candidate]) -> list[FindingRow]:
    """Return the rows in order, with ranks from 1.

    They go by standing. Within it the plan's hypotheses come first, and then the outcomes that it names, led by its
    `primary_error`. Next come those that lost the fewest other checks, and then those with the highest lower limit. A
    finding that another one says better comes after all that the plan favours as much. Nothing gains by refusing, so
    an overruled gap comes last of its standing.
    """
    hypotheses = index.plan.hypotheses if index.plan else ()
    primary_error = index.plan.application.primary_error if index.plan else None

    def precedence(candidate: Candidate) -> tuple[float, ...]:
        row = candidate.row
        is_hypothesis = any(
            (hypothesis.metric, hypothesis.variable) == (row.metric, row.variable)
            and hypothesis.system in (None, row.system)
            for hypothesis in hypotheses
        )
        return (
            get_args(Standing).index(row.standing),
            candidate.is_overruled,
            not is_hypothesis,
            not index.is_planned(row.metric),
            candidate.is_second_hand,
            row.metric != primary_error,
            candidate.other_checks_lost,
            -candidate.lower_limit,
        )

    in_order = sorted(candidates, key=precedence)
    return [candidate.row.model_copy(update={"rank": rank}) for rank, candidate in enumerate(in_order, start=1)]
