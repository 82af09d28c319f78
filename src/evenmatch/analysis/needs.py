"""What an analysis can ask of the trials, and the counts that come back.

An analysis is a generator, which the pipeline runs for each system. It yields its needs, and goes on when they are met:

    def by_site(study, results, measured):
        need = ByLevel(None, ("site",))
        yield [need]
        results.add(rows_of(metric.levels[need]) for metric in measured.metrics)

The first yield comes before the first pass, which then serves every analysis at once. After it the rates,
differentials, criteria and balance of every system are in `results`. A later yield costs a pass only if the trials
that were kept cannot meet it.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from evenmatch._arrays import Floats
from evenmatch.read.people.population import Grouping


@dataclass(frozen=True, eq=False)
class ByLevel:
    """Each person's trials and errors at each combination of some conditions' levels. Met in `Metric.levels`.

    A grouping is for non-mated trials alone, which count where both people are in one group: other trials can be
    split by their person afterwards. To stratify by people's attributes, cross them. Groupings are told apart by name.
    """

    grouping: Grouping | None
    """None for everyone, as one group with the label ""."""
    conditions: tuple[str, ...] = ()

    @property
    def key(self) -> tuple[str | None, tuple[str, ...]]:
        return None if self.grouping is None else self.grouping.name, self.conditions

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ByLevel) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


@dataclass(frozen=True)
class AtThresholds:
    """Each person's errors at other thresholds, the same for everyone. Met in `Metric.curves`."""

    thresholds: tuple[float, ...]
    """Ascending, where higher is stricter: times `Measured.sign`, they are on the system's own scale."""


@dataclass(frozen=True)
class Nearby:
    """The rates one step of the sweep to either side of the operating threshold. Met in `Metric.neighbours`."""


@dataclass(frozen=True, eq=False)
class FinerBins:
    """The histograms of 1:1 scores with further edges. Met in `Measured.histograms`."""

    mated: Floats
    non_mated: Floats


Need: TypeAlias = ByLevel | AtThresholds | Nearby | FinerBins
Steps: TypeAlias = Generator[Sequence[Need], None, None]
