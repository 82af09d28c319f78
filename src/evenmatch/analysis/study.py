"""What an analysis is given: the study as a whole, and what was measured of one system."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.analysis.histograms import ScoreHistograms
from evenmatch.analysis.metric import Metric
from evenmatch.analysis.needs import AtThresholds, Breakdowns
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.model import Plan
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.population import Population
from evenmatch.result.base import Row
from evenmatch.result.study import LedgerRow
from evenmatch.tally.limits import Limits
from evenmatch.tally.runner import Runner

ConditionLevels: TypeAlias = Mapping[str, tuple[str, ...] | None]
"""The conditions that a system's data record. Each has its levels in order, or None if they are ordered by name."""


@dataclass(frozen=True)
class Study:
    """A plan, its input files and its people, with the runner that makes passes and the limits on their memory."""

    plan: Plan
    inputs: Inputs
    population: Population
    runner: Runner
    limits: Limits = field(default_factory=Limits)

    def asks_for_metric(self, metric: str) -> bool:
        """Return whether the plan names a metric. Some are otherwise reported only where there are failures."""
        listed = self.plan.analysis.metrics or ()
        return metric in listed or any(criterion.metric == metric for criterion in self.plan.criteria)


@dataclass(frozen=True)
class Totals:
    """How many values each subject has, and their sum. Both arrays are as long as the population."""

    counts: Ints
    sums: Floats


class DecidingScores(NamedTuple):
    """The searches of one 1:N metric, each with the score that is held against the threshold."""

    subjects: Ints
    scores: Floats
    """Higher is more alike. Minus infinity where the search has no such score."""


@dataclass(frozen=True)
class SystemScores:
    """What is kept of a system's scores. They are on a scale where higher is more alike."""

    sign: float = 1.0
    """-1 if the system gives distances, which were negated. A score times this is on the system's own scale."""
    sweep: AtThresholds | None = None
    """The thresholds of the sweep, the operating one among them. None if there is no sweep."""
    histograms: ScoreHistograms | None = None
    """For 1:1 trials, unless the plan needs none."""
    deciding: Mapping[str, DecidingScores] = field(default_factory=dict)
    """For 1:N searches, by metric."""


_NO_SCORES = SystemScores()


class MainRates(NamedTuple):
    """The two rates that a threshold trades against each other: FMR and FNMR, or FPIR and FNIR."""

    false_positive: Metric
    false_negative: Metric


@dataclass(frozen=True)
class Measurements:
    """What was measured of one system. Each of its inputs gives one of these, and the pipeline merges them."""

    system: str
    conditions: ConditionLevels = field(default_factory=dict)
    metrics: Sequence[Metric] = ()
    """The error rates. Each gets its differentials, benchmarks, detectable effects and checks of robustness."""
    breakdowns: Breakdowns = field(default_factory=Breakdowns)
    """The same rates by level of a condition, and at the thresholds of the sweep."""
    scores: SystemScores = _NO_SCORES
    totals: Mapping[str, Totals] = field(default_factory=dict)
    """`mated_score`, `enrol_duration` and `acquire_duration` on their own scales, for regression."""
    roles: Mapping[str, Bools] = field(default_factory=dict)
    """For each of `probe`, `reference`, `gallery` and `capture`, which subjects appeared in that role."""
    facts: Sequence[pl.DataFrame] = ()
    """Each subject's samples and conditions of capture, in the form of `Trials.facts`."""
    rows: Sequence[Row] = ()
    """The rows that only this kind of input has, such as its ledger, its threshold and its warnings."""

    def merged_with(self, later: "Measurements") -> "Measurements":
        """Return these measurements together with later ones of the same system. Only one input has scores."""
        return Measurements(
            system=self.system,
            conditions={**self.conditions, **later.conditions},
            metrics=[*self.metrics, *later.metrics],
            breakdowns=self.breakdowns.merged_with(later.breakdowns),
            scores=self.scores if later.scores is _NO_SCORES else later.scores,
            totals={**self.totals, **later.totals},
            roles={**self.roles, **later.roles},
            facts=[*self.facts, *later.facts],
            rows=[*self.rows, *later.rows],
        )

    @property
    def main_rates(self) -> MainRates | None:
        """The false positive and the false negative rate, if the system has both."""
        by_error = {metric_entry(metric.name).error: metric for metric in self.metrics}
        if "false_positive" in by_error and "false_negative" in by_error:
            return MainRates(by_error["false_positive"], by_error["false_negative"])
        return None

    @property
    def first_date(self) -> str | None:
        """The earliest day of capture, as ISO 8601."""
        days = [frame.filter(pl.col("fact") == "date")["value"].min() for frame in self.facts]
        return min((str(day)[: len("YYYY-MM-DD")] for day in days if day is not None), default=None)


def ledger_rows(system: str | None, ledger: Mapping[str, Mapping[str, int]]) -> Iterator[LedgerRow]:
    """Yield what became of each table's rows, given their number by table and reason. Only "used" is listed when 0."""
    for table, reasons in ledger.items():
        for reason, rows in reasons.items():
            if rows or reason == "used":
                yield LedgerRow(system=system, table=table, reason=reason, rows=rows)
