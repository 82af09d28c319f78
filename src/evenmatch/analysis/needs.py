"""What an analysis can ask to have counted, and the counts that come back.

Every metric has its trials and errors by person, and can be split by any variable. An analysis that wants more is
two plain functions. One returns its `Needs`, and the other makes its rows from the `Breakdowns` that meet them:

    BY_SITE = ByLevel(grouping=None, conditions=("site",))

    def needs():
        return Needs(by_level=[BY_SITE])

    def rows(metric, breakdowns):
        for level, split in breakdowns.by_level[metric.name, BY_SITE].items():
            yield ...

The pipeline merges the needs of all analyses, so that one pass over the input serves them all.

A *condition* is a circumstance of a trial, such as the site, and its values are its *levels*. With several conditions,
a `Level` is a tuple with one label of each, such as ("north", "phone"). A `Split` holds a metric's counts for each
group of a variable, and a `Curve` holds one group's errors at several thresholds. The *sweep* is a grid of thresholds
at which rates are reported, besides the *operating* threshold that the plan sets.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from evenmatch.analysis.metric import Curve, Metric, Split
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.read.people.population import Grouping
from evenmatch.read.trials.model import PERIOD
from evenmatch.result.study import NoteRow
from evenmatch.tally.edges import Neighbour
from evenmatch.tally.levels import Level


@dataclass(frozen=True, eq=False)
class ByLevel:
    """A need for each person's trials and errors at each combination of some conditions' levels.

    Only non-mated trials need a grouping, since they count where both people are in one group. Other trials can be
    split by their person afterwards. To stratify by people's attributes, give a grouping that crosses them.

    Two needs are equal if their conditions are, and their groupings have the same name.
    """

    grouping: Grouping | None
    """The groups within which non-mated trials are counted. With None, everyone is in the one group `EVERYONE`."""
    conditions: tuple[str, ...] = ()

    @property
    def _key(self) -> tuple[str | None, tuple[str, ...]]:
        return None if self.grouping is None else self.grouping.name, self.conditions

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ByLevel) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


@dataclass(frozen=True)
class AtThresholds:
    """A need for each person's errors at other thresholds, which are the same for everyone."""

    thresholds: tuple[float, ...]
    """Ascending, where higher is stricter. Times `SystemScores.sign`, they are on the system's own scale."""


@dataclass(frozen=True)
class Needs:
    """Everything that one or more analyses want counted."""

    by_level: Sequence[ByLevel] = ()
    at_thresholds: Sequence[AtThresholds] = ()
    nearby: bool = False
    """Whether the rates are wanted at the sweep's next looser and next stricter threshold from the operating one."""

    @classmethod
    def merged(cls, several: Iterable["Needs"]) -> "Needs":
        """Return the needs of several analyses together, each need once."""
        by_level: list[ByLevel] = []
        at_thresholds: list[AtThresholds] = []
        nearby = False
        for needs in several:
            by_level += needs.by_level
            at_thresholds += needs.at_thresholds
            nearby = nearby or needs.nearby
        return cls(list(dict.fromkeys(by_level)), list(dict.fromkeys(at_thresholds)), nearby)


CurvesByVariable: TypeAlias = Callable[[str | None], Mapping[str, Curve]]
"""A function from a variable to the curve of each of its groups, or from None to the one curve of `EVERYONE`."""


class NearbyRate(NamedTuple):
    """A rate at a threshold next to the operating one."""

    side: Neighbour
    threshold: float
    """On the system's own scale. NaN if each group has its own threshold, and all were moved by the same step."""
    metric: Metric


@dataclass(frozen=True)
class Breakdowns:
    """The counts that meet some needs, keyed by the name of a metric and the need."""

    by_level: Mapping[tuple[str, ByLevel], Mapping[Level, Split]] = field(default_factory=dict)
    """The split at each level that has trials, in order. A metric whose trials lack a needed condition has no entry."""
    curves: Mapping[tuple[str, AtThresholds], CurvesByVariable] = field(default_factory=dict)
    """The errors at each needed threshold. A metric that does not depend on the threshold has no entry."""
    nearby: Mapping[str, Sequence[NearbyRate]] = field(default_factory=dict)
    """By the metric's name alone, its counts at the neighbouring thresholds, if it depends on the threshold."""
    too_many_levels: Sequence[tuple[str, ...]] = ()
    """The sets of conditions that were not counted, because they have too many combinations of levels."""

    def merged_with(self, other: "Breakdowns") -> "Breakdowns":
        """Return the counts of both."""
        return Breakdowns(
            by_level={**self.by_level, **other.by_level},
            curves={**self.curves, **other.curves},
            nearby={**self.nearby, **other.nearby},
            too_many_levels=[*self.too_many_levels, *other.too_many_levels],
        )

    def of_metrics(self, metrics: Iterable[Metric]) -> "Breakdowns":
        """Return the counts from a pass over the trials under the names of the metrics that are reported.

        A metric that has events was counted from those, so the pass's counts of that name are not its own.
        """
        by_level: dict[tuple[str, ByLevel], Mapping[Level, Split]] = {}
        curves: dict[tuple[str, AtThresholds], CurvesByVariable] = {}
        nearby = {}
        for metric in metrics:
            if metric.events is not None:
                continue
            counted = metric.tallied_as or metric.name
            by_level |= {(metric.name, need): item for (name, need), item in self.by_level.items() if name == counted}
            if metric_entry(metric.name).by_threshold:
                curves |= {(metric.name, need): item for (name, need), item in self.curves.items() if name == counted}
                if counted in self.nearby:
                    nearby[metric.name] = self.nearby[counted]
        return Breakdowns(by_level, curves, nearby, self.too_many_levels)


def too_many_levels_notes(system: str, new: Breakdowns, earlier: Breakdowns, most_levels: int) -> list[NoteRow]:
    """Return a warning for each set of conditions in `new` that had over `most_levels` levels, and was not counted.

    A set that is in `earlier.too_many_levels` is skipped, since it has had its warning.
    """
    notes = []
    for conditions in dict.fromkeys(new.too_many_levels):
        if conditions in earlier.too_many_levels:
            continue
        names = " and ".join("the period" if name == PERIOD else name for name in conditions)
        text = (
            f"Rates are not broken down by {names}, since that makes over {most_levels:,} levels. Use a column with "
            "fewer values, bins, or longer periods."
        )
        notes.append(NoteRow(system=system, text=text))
    return notes


@np.errstate(over="ignore")
def in_level_order(
    splits: Mapping[int, Split], levels: Sequence[Level], orders: Sequence[Sequence[str] | None]
) -> dict[Level, Split]:
    """Return `splits` with each level's number replaced by the level itself, and sorted by level.

    `levels[number]` is the level that has this number. `orders` has, for each condition, its labels in order, or None
    to sort them by name. A missing label (None) comes last.
    """
    ranks = [{label: rank for rank, label in enumerate(order or ())} for order in orders]

    def sort_key(number: int) -> list[tuple[bool, int, str]]:
        key = []
        for label, rank_of in zip(levels[number], ranks, strict=True):
            text = label or ""
            key.append((label is None, rank_of.get(text, len(rank_of)), text))
        return key

    return {levels[number]: splits[number] for number in sorted(splits, key=sort_key)}
