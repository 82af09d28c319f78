"""A variable's groups, cut into strata by the conditions of trials, by people's attributes, or by both."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from evenmatch.analysis.metric import Counts, Metric
from evenmatch.analysis.needs import ByLevel
from evenmatch.analysis.study import Measured, Study
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.variables import crossed_label
from evenmatch.read.people.groups import binned, quantile_edges
from evenmatch.read.people.population import MISSING, Grouping
from evenmatch.read.trials.model import bands_of

BANDS = 10
"""A continuous value is held equal in this many bands. Fewer leave much of its effect inside each."""
EVERYONE = ""

Stratum: TypeAlias = tuple[str, ...]
"""A level of each thing that is held equal, or `MISSING`."""
Strata: TypeAlias = Mapping[Stratum, Mapping[str, Counts]]
"""The counts of the groups that have trials in each stratum."""


def stratum_label(stratum: Stratum) -> str:
    return stratum[0] if len(stratum) == 1 else crossed_label(stratum)


def some_of(names: Iterable[str], most: int = 10) -> str:
    """A list for a note."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


@dataclass(frozen=True)
class Stratification:
    groups: Grouping | None
    """None for everyone, as the one group `EVERYONE`."""
    factors: Sequence[str | Grouping]
    """Conditions of the trials by name, and attributes of people. A pair is in a stratum where both its people are."""

    @classmethod
    def of(
        cls, study: Study, measured: Measured, variable: str | None, by: Sequence[str], *, in_bands: bool = True
    ) -> "Stratification | None":
        """None where this system's data lack one of `by`."""
        crossings = {crossed.name: crossed.of for crossed in study.plan.intersections}
        names = [part for name in by for part in crossings.get(name, (name,))]
        factors = [factor for name in names if (factor := _factor(study, measured, name, in_bands)) is not None]
        groups = None if variable is None else study.population.groupings[variable]
        return cls(groups, factors) if len(factors) == len(names) else None

    @property
    def _conditions(self) -> tuple[str, ...]:
        return tuple(factor for factor in self.factors if isinstance(factor, str))

    @cached_property
    def _crossing(self) -> tuple[Grouping | None, dict[str, tuple[str, tuple[int, ...]]]]:
        """The groups crossed with the attributes, and for each of its labels the group and the attributes' codes."""
        attributes = [factor for factor in self.factors if isinstance(factor, Grouping)]
        if not attributes:
            return self.groups, {label: (label, ()) for label in (self.groups.labels if self.groups else [EVERYONE])}
        parts = [*attributes, self.groups] if self.groups else attributes
        shape = [len(part.labels) for part in parts]
        keys, codes = np.unique(np.ravel_multi_index([part.codes for part in parts], shape), return_inverse=True)
        cells = {
            str(index): (self.groups.labels[cell[-1]] if self.groups else EVERYONE, tuple(cell[: len(attributes)]))
            for index, cell in enumerate(np.transpose(np.unravel_index(keys, shape)).tolist())
        }
        name = f"({self.groups.name if self.groups else 'everyone'} by {', '.join(part.name for part in attributes)})"
        return Grouping(name, tuple(cells), codes), cells

    def needs(self, pairs: bool) -> list[ByLevel]:
        """Single-subject trials can be split by people afterwards. Only pairs must be counted by group."""
        needs = [ByLevel(None, self._conditions)] if self._conditions else []
        return [*needs, ByLevel(self._crossing[0], self._conditions)] if pairs else needs

    def strata(self, metric: Metric) -> Strata | None:
        """Once `needs` are met. None where this metric's trials lack one of the conditions."""
        (crossing, cells), paired = self._crossing, metric_entry(metric.name).paired
        by_level: dict[tuple[str | None, ...], Mapping[str, Counts]]
        if not paired and not self._conditions:
            by_level = {(): _split(metric.overall, crossing)}
        elif (splits := metric.levels.get(ByLevel(crossing if paired else None, self._conditions))) is None:
            return None
        else:
            by_level = {
                level: split.groups if paired else _split(split.pool, crossing) for level, split in splits.items()
            }
        strata: dict[Stratum, dict[str, Counts]] = {}
        for level, groups in by_level.items():
            for label, counts in groups.items():
                if len(counts.subjects):
                    group, codes = cells[label]
                    strata.setdefault(self._stratum(level, codes), {})[group] = counts
        return strata

    def _stratum(self, level: Sequence[str | None], codes: Sequence[int]) -> Stratum:
        levels, places = iter(level), iter(codes)
        return tuple(
            next(levels) or MISSING if isinstance(factor, str) else factor.labels[next(places)]
            for factor in self.factors
        )


def _factor(study: Study, measured: Measured, name: str, in_bands: bool) -> str | Grouping | None:
    if name in study.plan.variables:
        grouping = study.population.groupings[name]
        if in_bands and study.plan.variables[name].continuous and grouping.values is not None:
            return binned(bands_of(name), grouping.values, quantile_edges(grouping.values, BANDS))
        return grouping
    if in_bands and bands_of(name) in measured.conditions:
        return bands_of(name)
    return name if name in measured.conditions else None


def _split(counts: Counts, grouping: Grouping | None) -> dict[str, Counts]:
    """Only the groups that are there, so that many levels times many groups cost no more than their people."""
    if grouping is None:
        return {EVERYONE: counts}
    codes = grouping.codes[counts.subjects]
    order = np.argsort(codes, kind="stable")
    present, starts = np.unique(codes[order], return_index=True)
    rows = np.split(order, starts)[1:]
    return {grouping.labels[code]: counts.take(own) for code, own in zip(present, rows, strict=True)}
