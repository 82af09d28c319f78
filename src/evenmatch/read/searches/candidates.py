"""Rows of candidates or scores, as clean batches."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import shown
from evenmatch.read.people.finder import by_value, positions_in
from evenmatch.read.people.ids import IdIndex
from evenmatch.read.searches.model import Candidates
from evenmatch.read.trials.instances import OTHER_INSTANCE
from evenmatch.read.trials.scores import ScoreColumn
from evenmatch.read.trials.views import AnyTable

_UNKNOWN_SUBJECT, _OTHER_INSTANCE = -1, -2


def search_numbers(known: Bools, other_instance: Bools) -> Ints:
    """Each listed search's number among those that count, or why it does not."""
    counted = np.cumsum(known & ~other_instance) - 1
    return np.where(known, np.where(other_instance, _OTHER_INSTANCE, counted), _UNKNOWN_SUBJECT)


def keys_of(batch: Batch, columns: tuple[str, ...]) -> pl.Series:
    """One id for each row, from its subject and sample columns."""
    ids = [batch.required(column) for column in columns]
    return ids[0] if len(ids) == 1 else ids[0] + "\0" + ids[1]


@dataclass(frozen=True)
class Lookup:
    """From the ids in a row to the number of its search or its person."""

    columns: tuple[str, ...]
    index: IdIndex
    numbers: Ints
    kind: str
    listing: str
    """The table that lists the ids, for a message."""

    def of(self, batch: Batch) -> Ints:
        if len(self.columns) == 1:
            positions = positions_in(self.index, batch, self.columns[0])
        else:
            positions = self.index.positions(keys_of(batch, self.columns))
        if len(absent := np.flatnonzero(positions < 0)):
            row = batch.take(absent[:1])
            unknown = keys_of(row, self.columns)
            twin = int(IdIndex(by_value(self.index.ids)).exact(by_value(unknown))[0])
            raise row.error(
                0,
                f"{self.kind} {shown(unknown[0])} is not in {self.listing}, "
                + (
                    f"which has {shown(self.index.ids[twin])}. Write the ids alike in both files."
                    if twin >= 0
                    else f"whose ids look like {shown(self.index.ids[0])}. Add it there: that table must "
                    f"list every {self.kind}."
                ),
            )
        return self.numbers[positions]


@dataclass(frozen=True)
class CandidateReader:
    table: AnyTable
    score: ScoreColumn
    searches: Lookup
    """Gives `search_numbers`."""
    people: Lookup
    subjects: Ints
    mated: str | None = None
    """A column of labels to check."""
    instances: bool = False
    """Whether a label may call one person's different eyes or fingers non-mated."""
    skip_self: bool = False
    """Equal ids on the two sides mean a sample that was compared with itself."""

    def read(self, part: object, /) -> Iterator[Candidates]:
        text = [*self.searches.columns, *self.people.columns, *filter(None, [self.mated])]
        return map(self._clean, self.table.read(part, text, [self.score.name]))

    def _clean(self, batch: Batch) -> Candidates:
        search = self.searches.of(batch)
        score = self.score.of(batch)
        reasons = {"unknown_subject": search == _UNKNOWN_SUBJECT, OTHER_INSTANCE: search == _OTHER_INSTANCE}
        if self.skip_self:
            sides = batch.text(self.searches.columns[-1]), batch.text(self.people.columns[-1])
            reasons["self_comparison"] = (sides[0] == sides[1]).to_numpy()
        if (unscored := ~np.isfinite(score)).any():
            reasons["no_candidate"] = unscored & batch.text(self.people.columns[0]).is_null().to_numpy()
            reasons["failed_comparison"] = unscored
        kept = np.ones(len(batch), bool)
        for reason, rows in reasons.items():
            batch = batch.where(~rows[kept], reason)
            kept &= ~rows
        search, score = search[kept], score[kept]
        person = self.people.of(batch)
        if self.mated is not None:
            check_mated(batch, batch.flags(self.mated), self.subjects[search] == person, self.instances)
        return Candidates(search, person, score, batch.set_aside)


def check_mated(batch: Batch, labels: Ints, same: Bools, instances: Bools | bool) -> None:
    """Refuse a label that contradicts the ids. `instances` marks the rows that may be of different eyes or fingers."""
    if len(wrong := np.flatnonzero((labels == ~same) & ~(same & instances))):
        label, people = ("non-mated", "one person") if same[wrong[0]] else ("mated", "two people")
        raise batch.error(
            wrong[0], f"this pair is labelled {label}, but its ids name {people}. Correct the label or the ids."
        )
