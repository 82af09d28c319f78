"""Rows of candidates or scores, as clean batches."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.plan.identification import Identification
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import shown
from evenmatch.read.formats.table import Table
from evenmatch.read.people.finder import by_value
from evenmatch.read.people.ids import IdIndex
from evenmatch.read.searches.model import Candidates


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
        ids = batch.frame[self.columns[0]] if len(self.columns) == 1 else keys_of(batch, self.columns)
        positions = self.index.positions(ids)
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
    table: Table
    score: str
    searches: Lookup
    """Gives -1 for a search that is left out."""
    people: Lookup
    subjects: Ints
    spec: Identification
    key: str
    mated: str | None = None
    """A column of labels to check."""
    skip_self: bool = False
    """Equal ids on the two sides mean a sample that was compared with itself."""

    def read(self, part: object, /) -> Iterator[Candidates]:
        text = [*self.searches.columns, *self.people.columns, *filter(None, [self.mated])]
        return map(self._clean, self.table.read(part, text, [self.score]))

    def _clean(self, batch: Batch) -> Candidates:
        search = self.searches.of(batch)
        score = batch.numbers(self.score, self.spec.failure_values, key=f"{self.key}.failure_values")
        reasons = {"unknown_subject": search < 0}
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
            check_mated(batch, self.mated, self.subjects[search] == person)
        return Candidates(search, person, -score if self.spec.direction == "distance" else score, batch.set_aside)


def check_mated(batch: Batch, column: str, same: Bools) -> None:
    """Refuse a label that contradicts the ids."""
    labels = batch.flags(column)
    if len(wrong := np.flatnonzero((labels >= 0) & (labels != same))):
        label, people = ("non-mated", "one person") if same[wrong[0]] else ("mated", "two people")
        raise batch.error(
            wrong[0], f"this pair is labelled {label}, but its ids name {people}. Correct the label or the ids."
        )
