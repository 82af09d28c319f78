"""Clean batches of 1:1 trials, and the sources that they come from.

A trial compares a probe with a reference. It is mated if both are of one person, and non-mated otherwise. A condition
is a circumstance of a trial, such as its device, and the values of a condition are its levels.

Whatever the input was, the code that counts errors sees it as a `Source` of `Trials` or `Block` batches.

- A *subject number* is a person's position among the sorted ids of everyone in the study.
- A *part* is a piece of an input that one worker reads by itself.
- If the plan has a [monitor] section, rates are followed over *periods* such as months, and the first few periods are
  the *baseline*. The plan is the user's file of settings.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.read.trials.samples import TrialSamples

Batch_co = TypeVar("Batch_co", covariant=True)


NON_MATED, MATED, ATTACK = range(3)
"""The kinds of trial. In a presentation attack, `probe` and `reference` are both the person attacked."""
PERIOD = "(period)"
"""The name of the condition that holds a trial's period, under [monitor]. Its labels sort in the order of time."""


def bands_of(condition: str) -> str:
    """Return the name of the extra condition that holds a continuous condition cut at its deciles, into *bands*.

    Adjusted rates use the bands, whatever bins the plan gives to the condition itself.
    """
    return f"{condition} (bands)"


@dataclass(frozen=True)
class Levels:
    """The level of one condition in each of some trials, searches or transactions."""

    codes: Ints
    """Each row's level as a position in `labels`, or -1 where it has none."""
    labels: tuple[str, ...]
    """The names of the levels. Another batch of the same source may have others, or the same in another order."""
    ordered: bool = False
    """Whether `labels` are all the levels of the source, in their order, as with bins and periods."""

    def take(self, rows: Ints | slice) -> "Levels":
        """Return the levels of some of the rows."""
        return Levels(self.codes[rows], self.labels, self.ordered)


def level_order(conditions: Mapping[str, Levels]) -> dict[str, tuple[str, ...] | None]:
    """Return each condition's levels in order, or None for a condition whose levels are simply sorted by name."""
    return {name: levels.labels if levels.ordered else None for name, levels in conditions.items()}


@dataclass(frozen=True)
class Trials:
    """A batch of trials, as aligned arrays."""

    probe: Ints
    """The subject number of each probe, as `np.intp`."""
    reference: Ints
    """The subject number of each reference."""
    score: Floats
    """Float64, and higher is more alike: distances are negated, decisions are 1 or 0. NaN is a failed comparison.
    In a system with scores, a trial that has only a decision has plus or minus infinity."""
    kind: Ints
    """`NON_MATED`, `MATED` or `ATTACK`, as `np.uint8`."""
    label: Ints | None = None
    """If the system has a threshold for each group: which one applies to each trial, as a position in the plan's
    `threshold.by_group.values`."""
    set_aside: Mapping[str, int] = field(default_factory=dict)
    """How many input rows were read and are not in the arrays, by reason, such as "unknown_subject"."""
    facts: pl.DataFrame | None = None
    """The samples that each person gave, as distinct rows of `subject` (a subject number), `fact` ("probe_sample" or
    "reference_sample") and `value` (the sample id)."""
    conditions: Mapping[str, Levels] = field(default_factory=dict)
    """The trials' levels of each condition."""
    spot_check: pl.DataFrame | None = None
    """The listings of the trials among a few people drawn at random, in which repeats are looked for."""
    offered: tuple[str, pl.DataFrame] | None = None
    """The table's key in the plan, and the rows that this batch offers to the checks (see `drawn.py`)."""
    scores_and_decisions: tuple[Floats, Ints] | None = None
    """If the input has both scores and decisions: each trial's score, and the system's own decision as 1 (match), 0
    (non-match) or -1 (none)."""
    explained_failures: int = 0
    """How many of the non-mated trials without a score have an outcome that says why."""
    table: str | None = None
    """In a source that joins several inputs: the one of `Source.tables` that the batch came from, if any."""
    samples: TrialSamples | None = None
    """Which samples the trials compare. None if the input names none, or if they were not read."""
    probe_sample: Ints | None = None
    """The key of each probe's sample (see `samples.py`). Only `with_sample_keys` fills it in."""
    reference_sample: Ints | None = None
    quality: Floats | None = None
    """Under [discard], each trial's quality, or NaN if it has none. None if the input has no such column."""

    def __len__(self) -> int:
        return len(self.score)

    @property
    def mated(self) -> Bools:
        """Which of the trials are mated."""
        return np.asarray(self.kind == MATED)

    def take(self, rows: Ints | slice) -> "Trials":
        """Return some of the trials, without `set_aside`, `facts` and the other fields that only checks use."""
        return Trials(
            probe=self.probe[rows],
            reference=self.reference[rows],
            score=self.score[rows],
            kind=self.kind[rows],
            label=None if self.label is None else self.label[rows],
            conditions={name: levels.take(rows) for name, levels in self.conditions.items()},
            samples=None if self.samples is None else self.samples.take(rows),
            probe_sample=None if self.probe_sample is None else self.probe_sample[rows],
            reference_sample=None if self.reference_sample is None else self.reference_sample[rows],
            quality=None if self.quality is None else self.quality[rows],
        )

    def with_sample_keys(self) -> "Trials":
        """Return the trials with the keys of their samples in place of `samples`, which holds on to the whole batch."""
        if self.samples is None:
            return self
        if not len(self):
            return replace(self, samples=None)
        probe_sample, reference_sample = self.samples.keys(self.probe, self.reference)
        return replace(self, samples=None, probe_sample=probe_sample, reference_sample=reference_sample)

    def where(self, keep: Bools) -> "Trials":
        """Return the trials for which `keep` is true, as `take` does."""
        return self.take(np.flatnonzero(keep))


@dataclass(frozen=True)
class Block:
    """A matrix of trials, every probe against every reference, in which all are non-mated and none has failed."""

    probe: Ints
    """The subject of each row. No subject is on both sides."""
    reference: Ints
    """The subject of each column."""
    score: Floats
    """A float32 matrix. Higher is more alike. The reader may overwrite it with its next block."""
    conditions: Mapping[str, Levels] = field(default_factory=dict)
    """The levels of each condition, with codes that broadcast to a table of the probes' settings by the references'.
    The samples of one *setting* were captured under the same conditions, so their trials have the same levels."""
    table: str | None = None
    """As in `Trials`."""
    samples: TrialSamples | None = None
    settings: tuple[Ints, Ints] | None = None
    """The setting of each row, and that of each column, each numbered from 0 without a gap. None if all are alike."""

    def __len__(self) -> int:
        return self.score.size

    @property
    def settings_of_sides(self) -> tuple[Ints, Ints]:
        """The setting of each row, and that of each column."""
        return self.settings or (np.zeros(len(self.probe), np.intp), np.zeros(len(self.reference), np.intp))

    def levels_by_settings(self) -> dict[str, Levels]:
        """Return each condition's levels as a table of the probes' settings by the references'."""
        shape = [int(settings.max()) + 1 for settings in self.settings_of_sides]
        return {name: replace(own, codes=np.broadcast_to(own.codes, shape)) for name, own in self.conditions.items()}

    def levels_at(self, rows: Ints, columns: Ints) -> dict[str, Levels]:
        """Return each condition's levels in some cells of the matrix. The two arrays are broadcast together."""
        row_settings, column_settings = self.settings_of_sides
        return {
            name: replace(levels, codes=levels.codes[row_settings[rows], column_settings[columns]])
            for name, levels in self.levels_by_settings().items()
        }


class Reader(Protocol[Batch_co]):
    """Reads any part of one input. It is sent to each worker once, so it may hold the subject table."""

    def read(self, part: object, /) -> Iterator[Batch_co]:
        """Yield the batches of one of its source's parts."""
        ...


@dataclass(frozen=True)
class Source(Generic[Batch_co]):
    """An input cut into small picklable parts, which can be read again, in any order, by several threads at once."""

    reader: Reader[Batch_co]
    parts: Sequence[object]
    name: str
    """What to call the input in a message."""
    rows: int | None = None
    """About how many rows there are, for the progress bar."""
    baseline: frozenset[str] | None = None
    """Under [monitor], the names of the baseline periods. Otherwise None."""
    conditions: Mapping[str, tuple[str, ...] | None] = field(default_factory=dict)
    """The conditions that every batch has, each with its levels in order, or None if they are sorted by name."""
    subject_conditions: frozenset[str] = frozenset()
    """The conditions that come from the subject table, and so describe people and not trials."""
    tables: tuple[str, ...] | None = None
    """If it joins several inputs: the names under which the ledger accounts for their rows. Otherwise None."""


def without_facts(source: Source[Any], with_samples: bool = False) -> Source[Any]:
    """Return a quicker source of the same trials, whose batches lack four fields of `Trials`.

    Those are `facts` (each person's sample ids), `spot_check` and `offered` (rows to check), and
    `scores_and_decisions`, which only one pass over the input needs. A reader that can leave them out has a method of
    this name. Any other source is returned as it is. The batches may lack `samples` too, unless `with_samples` is true.
    """
    quicker_reader = getattr(source.reader, "without_facts", None)
    return source if quicker_reader is None else replace(source, reader=quicker_reader(with_samples))
