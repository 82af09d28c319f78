"""What every kind of analysis is given, and what it gives back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.analysis.binned import Binned
from evenmatch.analysis.metric import Metric
from evenmatch.analysis.needs import AtThresholds
from evenmatch.plan.model import Plan
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.population import Population
from evenmatch.read.trials.model import PERIOD
from evenmatch.result.base import Row
from evenmatch.result.study import LedgerRow, NoteRow
from evenmatch.tally.limits import Limits
from evenmatch.tally.pair_list import PairList
from evenmatch.tally.runner import Runner

if TYPE_CHECKING:  # It brings the compiler, which only 1:1 trials need.
    from evenmatch.tally.scores import ScoreTally


@dataclass(frozen=True)
class Study:
    plan: Plan
    inputs: Inputs
    population: Population
    runner: Runner
    limits: Limits = field(default_factory=Limits)

    def names(self, metric: str) -> bool:
        """Whether the plan asks for a metric that is otherwise given only where there are failures."""
        return metric in (*(self.plan.analysis.metrics or ()), *(criterion.metric for criterion in self.plan.criteria))


@dataclass(frozen=True)
class Totals:
    """How many values each subject has, and their sum. Both are as long as the population."""

    counts: Ints
    sums: Floats


@dataclass
class Measured:
    """What was measured of one system. Each kind of analysis adds to it."""

    system: str
    metrics: list[Metric] = field(default_factory=list)
    """Each gets its rates, differentials, benchmarks, detectable effects and checks of robustness."""
    rows: list[Row] = field(default_factory=list)
    """Rows of any other table."""
    totals: dict[str, Totals] = field(default_factory=dict)
    """`mated_score`, `enrol_duration` and `acquire_duration` on their own scales, for regression."""
    roles: dict[str, Bools] = field(default_factory=dict)
    """Who appeared as `probe`, `reference`, `gallery` or `capture`."""
    facts: list[pl.DataFrame] = field(default_factory=list)
    """Samples and conditions of capture, in the form of `Trials.facts`."""
    conditions: dict[str, tuple[str, ...] | None] = field(default_factory=dict)
    """The conditions that its trials, searches or log have, with their levels in order where that is not by name.
    Known before the first pass."""
    sign: float = 1.0
    """-1 where its scores are distances, which were negated."""
    sweep: AtThresholds | None = None
    """The sweep's thresholds, which are in each metric's `curves`. The operating one is among them."""
    scored: tuple[Metric, ...] = ()
    """The mated and the non-mated 1:1 trials that have a score."""
    histograms: "ScoreTally | None" = None
    scores: Callable[[str | None, int], tuple[Binned, Binned]] | None = None
    """For 1:1 scores: the mated and non-mated ones of a variable's n-th group, or with no variable of everyone."""
    deciding_scores: dict[str, tuple[Ints, Floats]] = field(default_factory=dict)
    """For 1:N, by metric: each search's subject and the score that decides it, or minus infinity."""
    false_matches: PairList | None = None
    """The pairs of people with a false match. None past some ten million of them."""
    pairs: PairList | None = None
    """The pairs of people with a non-mated trial, or a fair sample of them."""
    _noted: list[NoteRow] = field(default_factory=list)

    def note_too_many_levels(self, conditions: Sequence[str], most: int) -> None:
        names = " and ".join("the period" if name == PERIOD else name for name in conditions)
        text = (
            f"Rates are not broken down by {names}, since that makes over {most:,} levels. Use a column with fewer "
            "values, bins, or longer periods."
        )
        if (note := NoteRow(system=self.system, text=text)) not in self._noted:
            self._noted.append(note)
            self.rows.append(note)

    @property
    def first_date(self) -> str | None:
        """The earliest day of capture, as ISO 8601."""
        days = [frame.filter(pl.col("fact") == "date")["value"].min() for frame in self.facts]
        return min((str(day)[:10] for day in days if day is not None), default=None)


def ledger_rows(system: str | None, ledger: Mapping[str, Mapping[str, int]]) -> Iterator[LedgerRow]:
    """From the rows of each table by reason."""
    for table, reasons in ledger.items():
        for reason, rows in reasons.items():
            if rows or reason == "used":
                yield LedgerRow(system=system, table=table, reason=reason, rows=rows)
