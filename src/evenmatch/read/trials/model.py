"""Clean batches of 1:1 trials, and the sources that they come from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints

Batch_co = TypeVar("Batch_co", covariant=True)


NON_MATED, MATED, ATTACK = range(3)
"""The kinds of trial. An attack's `probe` and `reference` are both the person attacked."""
PERIOD = "(period)"
"""The condition that holds a trial's period, where the plan monitors. Its labels sort in the order of time."""


def bands_of(condition: str) -> str:
    """The name under which a continuous condition is also given in ten bands, for adjusting."""
    return f"{condition} (bands)"


@dataclass(frozen=True)
class Levels:
    """One condition of some trials, searches or transactions."""

    codes: Ints
    """Each one's position in `labels`, or -1 where it has no value."""
    labels: tuple[str, ...]
    """Another batch of the same source may have other labels, or the same in another order."""
    ordered: bool = False
    """Whether `labels` are all the levels of the source, in their order, as with bins and periods."""

    def take(self, rows: Ints | slice) -> "Levels":
        return Levels(self.codes[rows], self.labels, self.ordered)


def level_order(conditions: Mapping[str, Levels]) -> dict[str, tuple[str, ...] | None]:
    """In the form of `Source.conditions`."""
    return {name: levels.labels if levels.ordered else None for name, levels in conditions.items()}


@dataclass(frozen=True)
class Trials:
    """A batch of trials, as aligned arrays."""

    probe: Ints
    """Subject numbers, as `np.intp`."""
    reference: Ints
    score: Floats
    """Float64, and higher is more alike: distances are negated, decisions are 1 or 0. NaN is a failed comparison."""
    kind: Ints
    """`NON_MATED`, `MATED` or `ATTACK`, as `np.uint8`."""
    label: Ints | None = None
    """Where thresholds vary by group: the position of the system's label among `by_group.values`."""
    set_aside: Mapping[str, int] = field(default_factory=dict)
    """Rows that were read and are not in the arrays, by ledger reason."""
    facts: pl.DataFrame | None = None
    """Distinct rows of `subject`, `fact` and `value`. A fact is `probe_sample` or `reference_sample`.
    Inputs that are held whole also list their conditions in this form."""
    conditions: Mapping[str, Levels] = field(default_factory=dict)
    spot_check: pl.DataFrame | None = None
    """The trials among a few of the people, for `SpotCheck`."""
    logged: tuple[Floats, Ints] | None = None
    """Where the rows hold both: the scores, and the system's own decisions as 1, 0, or -1 for none."""

    def __len__(self) -> int:
        return len(self.score)

    @property
    def mated(self) -> Bools:
        return np.asarray(self.kind == MATED)

    def take(self, rows: Ints | slice) -> "Trials":
        label = None if self.label is None else self.label[rows]
        conditions = {name: levels.take(rows) for name, levels in self.conditions.items()}
        columns = self.probe[rows], self.reference[rows], self.score[rows], self.kind[rows]
        return Trials(*columns, label, conditions=conditions)

    def where(self, keep: Bools) -> "Trials":
        return self.take(np.flatnonzero(keep))


@dataclass(frozen=True)
class Block:
    """Every probe against every reference, where all those trials are non-mated and none has failed."""

    probe: Ints
    """The subject of each row. No subject is on both sides."""
    reference: Ints
    """The subject of each column."""
    score: Floats
    """A float32 matrix. Higher is more alike. The reader may overwrite it with its next block."""
    conditions: Mapping[str, Levels] = field(default_factory=dict)
    """Each with codes that broadcast to the shape of `score`."""

    def __len__(self) -> int:
        return self.score.size


class Reader(Protocol[Batch_co]):
    """Reads any part of one input. It is sent to each worker once, so it may hold the subject table."""

    def read(self, part: object, /) -> Iterator[Batch_co]: ...


@dataclass(frozen=True)
class Source(Generic[Batch_co]):
    """An input cut into small picklable parts, which can be read again, in any order, by several threads at once."""

    reader: Reader[Batch_co]
    parts: Sequence[object]
    name: str
    """What to call it in a message."""
    rows: int | None = None
    """About how many rows there are, for the progress bar."""
    baseline: frozenset[str] | None = None
    """Where the plan monitors: the periods of the baseline."""
    conditions: Mapping[str, tuple[str, ...] | None] = field(default_factory=dict)
    """The conditions that every batch has, with their levels in order where that is not by name."""
    of_people: frozenset[str] = frozenset()
    """Those of the conditions that come from the subject table."""
