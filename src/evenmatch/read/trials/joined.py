"""Several sources of a system's trials as one: its tables, its embeddings, and the trials in its log.

A *source* is an input that is cut into *parts*, each of which gives batches of trials. The parts of the joined source
are those of all the others. A *condition* is a circumstance such as the phone, and its values are its *levels*. Under
[monitor], the condition `PERIOD` holds each trial's period, and the first few periods are the *baseline*.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evenmatch.plan.analysis import Monitor
from evenmatch.read.trials.model import PERIOD, Block, Levels, Reader, Source, Trials, without_facts

LevelOrders = Mapping[str, tuple[str, ...] | None]
"""Each condition's levels in order, or None if they are sorted by name."""


def joined_conditions(orders: Sequence[LevelOrders]) -> dict[str, tuple[str, ...] | None]:
    """Return the conditions that any of some inputs has. The periods are those of all, and bins those of the first."""
    joined: dict[str, tuple[str, ...] | None] = {}
    for order in orders:
        for name, levels in order.items():
            if name == PERIOD:
                joined[name] = tuple(sorted({*(joined.get(name) or ()), *(levels or ())}))
            elif joined.get(name) is None:
                joined[name] = levels
    return joined


def join_sources(sources: Sequence[tuple[str | None, Source[Any]]], monitor: Monitor | None) -> Source[Any]:
    """Return one source of the trials of several, each given with the name of its table in the ledger, or None.

    Every batch has every condition. A trial has no level of one that its own source lacks, or cuts into other bins.
    """
    conditions = joined_conditions([source.conditions for _, source in sources])
    members = []
    parts: list[object] = []
    subject_conditions: set[str] = set()
    for position, (table, source) in enumerate(sources):
        own = [name for name, levels in source.conditions.items() if name == PERIOD or levels == conditions[name]]
        members.append(_Member(table, source.reader, frozenset(own)))
        parts += [(position, part) for part in source.parts]
        subject_conditions |= source.subject_conditions
    periods = conditions.get(PERIOD)
    return Source(
        reader=_JoinedReader(members, tuple(conditions)),
        parts=parts,
        name=", ".join(dict.fromkeys(source.name for _, source in sources)),
        rows=sum(source.rows or 0 for _, source in sources),
        baseline=frozenset(periods[: monitor.baseline]) if monitor and periods else None,
        conditions=conditions,
        subject_conditions=frozenset(subject_conditions),
        tables=tuple(dict.fromkeys(table for table, _ in sources if table)),
    )


@dataclass(frozen=True)
class _Member:
    """One of the sources that were joined."""

    table: str | None
    reader: Reader[Trials | Block]
    conditions: frozenset[str]
    """The conditions whose levels are taken from its batches."""


@dataclass(frozen=True)
class _JoinedReader:
    """Reads a part of any of several sources. A part is the position of a member, and one of that member's parts."""

    members: Sequence[_Member]
    conditions: tuple[str, ...]

    def read(self, part: object, /) -> Iterator[Trials | Block]:
        """Yield the batches of one part, with all the conditions and the name of their table."""
        assert isinstance(part, tuple)
        position, own_part = part
        member = self.members[position]
        for batch in member.reader.read(own_part):
            conditions = {}
            for name in self.conditions:
                if name in member.conditions:
                    conditions[name] = batch.conditions[name]
                else:
                    shape = (1, 1) if isinstance(batch, Block) else len(batch)
                    conditions[name] = Levels(np.full(shape, -1, np.int32), ())
            yield replace(batch, conditions=conditions, table=member.table)

    def without_facts(self, with_samples: bool) -> "_JoinedReader":
        """Return the quicker reader that `model.without_facts` describes."""
        members = []
        for member in self.members:
            quicker = without_facts(Source(member.reader, parts=(), name=""), with_samples)
            members.append(replace(member, reader=quicker.reader))
        return replace(self, members=members)
