"""What was found, for each outcome and variable. Only `significant` makes a finding."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from evenmatch.report.view import SUMMARIES, Outcome, Pair, Value, View
from evenmatch.report.wording import PERCENTILES, is_score
from evenmatch.result.power import DetectableRow
from evenmatch.result.rates import DifferentialRow, RobustnessRow


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    variable: str
    groups: dict[str, Value]
    pairs: Sequence[Pair]
    pair: Pair | None
    """Of the significant pairs, the one with the worst served group and the firmest evidence."""
    to_overall: DifferentialRow | None
    """The highest group that differs significantly from the variable's pool."""
    summaries: Sequence[DifferentialRow]
    checks: Sequence[RobustnessRow]
    """Whether the result that leads the finding survives."""
    detectable: Sequence[DetectableRow]

    @property
    def compared(self) -> bool:
        return bool(self.pairs)

    @property
    def significant(self) -> bool:
        return bool(self.pair or self.to_overall or any(row.significant for row in self.summaries))

    @property
    def worst(self) -> str | None:
        """The group served worst, where the data can name one."""
        if self.pair:
            return self.pair.higher
        row = self.to_overall
        return row.group if row and (row.estimate or 0) > 1 else None

    @property
    def exceeds(self) -> bool:
        return self.pair is not None and any(row.operational == "exceeds" for row in self.pair.rows.values())

    def value(self, group: str | None) -> float | None:
        return self.groups[group].estimate if group is not None and group in self.groups else None


def _firmness(pair: Pair) -> float:
    measure = next((name for name in ("ratio", "difference") if name in pair.rows), "mean_difference")
    least = pair.span(measure).lower
    return -math.inf if least is None else least


def find(view: View, outcome: Outcome, variable: str) -> Finding:
    groups, pairs = view.groups(outcome, variable), view.pairs(outcome, variable)

    def rank(pair: Pair) -> tuple[float, float]:
        # A public result may have the ratios of a duration and not its values.
        higher = groups[pair.higher].estimate if pair.higher in groups else pair.span("ratio").estimate
        return 0 if is_score(outcome.metric) else higher or 0, _firmness(pair)

    pair = max((pair for pair in pairs if pair.significant), key=rank, default=None)
    singled_out = [row for row in view.gaps(outcome, variable, "ratio_to_overall") if row.significant]
    to_overall = max(singled_out, key=lambda row: row.estimate or 0, default=None)
    summaries = view.gaps(outcome, variable, *SUMMARIES)
    leading = list(reversed(pair.rows.values())) if pair else [to_overall] if to_overall else summaries
    checks = next(filter(None, map(view.checks, leading)), [])
    detectable = [row for row in view.detectable(outcome, variable) if row.versus and not row.withheld]
    return Finding(outcome, variable, groups, pairs, pair, to_overall, summaries, checks, detectable)


def _height(finding: Finding) -> float:
    """The worst group's value, or its ratio where a public result has no values."""
    if finding.pair and not finding.groups:
        return finding.pair.span("ratio").estimate or 0
    return finding.value(finding.worst) or 0


@dataclass(frozen=True)
class Findings:
    """One outcome, across its variables."""

    outcome: Outcome
    by_variable: Sequence[Finding]

    @property
    def compared(self) -> bool:
        return any(finding.compared for finding in self.by_variable)

    @property
    def significant(self) -> list[Finding]:
        """The finding with the worst served group comes first."""
        found = [finding for finding in self.by_variable if finding.significant]
        return sorted(found, key=lambda one: (one.worst is None, -_height(one), not one.pair))

    @property
    def detectable(self) -> list[DetectableRow]:
        return [row for finding in self.by_variable for row in finding.detectable]


def findings_of(view: View, outcome: Outcome) -> Findings:
    return Findings(outcome, [find(view, outcome, variable) for variable in view.variables(outcome)])


def all_findings(view: View) -> list[Findings]:
    """Every outcome that people feel, so no scores. A percentile counts only for a gap that its mean lacks."""
    found = [findings_of(view, outcome) for outcome in view.outcomes if not is_score(outcome.metric)]
    uneven = {one.outcome for one in found if one.significant}

    def adds_something(outcome: Outcome) -> bool:
        return outcome in uneven and Outcome(outcome.system, outcome.metric.partition(":")[0]) not in uneven

    return [one for one in found if not one.outcome.metric.endswith(PERCENTILES) or adds_something(one.outcome)]
