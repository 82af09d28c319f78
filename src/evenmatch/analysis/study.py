"""What every kind of analysis is given, and what it gives back."""

from dataclasses import dataclass, field

import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.analysis.metric import Metric
from evenmatch.plan.model import Plan
from evenmatch.read.inputs import Inputs
from evenmatch.read.population import Population
from evenmatch.result.base import Row
from evenmatch.tally.runner import Runner


@dataclass(frozen=True)
class Study:
    plan: Plan
    inputs: Inputs
    population: Population
    runner: Runner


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
