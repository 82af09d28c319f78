"""From a subject table's rows to one value for each person."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.cells import first, shown


@dataclass(frozen=True)
class Records:
    """Rows about people, perhaps several to a person."""

    batch: Batch
    ids: pl.Series
    person: Ints
    """Each row's position in `ids`."""
    dates: pl.Series | None = None
    rule: str | None = None
    remedy: str = ""
    """What to do about rows that disagree."""
    counted: Bools | None = None
    """The rows that a person's value may come from. None for all."""

    @cached_property
    def repeats(self) -> bool:
        return bool(np.bincount(self.person).max() > 1)

    def spread(self, person: pl.Series | Ints, values: pl.Series) -> pl.Series:
        """A value for everyone, null for those who are not listed."""
        position = np.full(len(self.ids), len(values))
        position[np.asarray(person)] = np.arange(len(values))
        return values.extend_constant(None, 1).gather(position)

    def _rows(self, values: pl.Series) -> pl.DataFrame:
        rows = pl.DataFrame({"person": self.person, "value": values, "date": self.dates}).with_row_index("row")
        return rows.drop_nulls("value")

    def varying(self, values: pl.Series) -> Bools:
        """Who has two different values."""
        people = self._rows(values).unique(["person", "value"])["person"].to_numpy()
        return np.bincount(people, minlength=len(self.ids)) > 1

    def means(self, values: pl.Series, weights: Ints) -> pl.Series:
        """Each person's mean, of rows that hold the sum of so many readings."""
        weights = weights if self.counted is None else weights * self.counted
        present = np.flatnonzero(weights)
        # Summing in order of size gives the same last digit whatever the order of the rows.
        present = present[np.argsort(values.to_numpy()[present], kind="stable")]
        sums = np.bincount(self.person[present], values.to_numpy()[present], len(self.ids))
        counts = np.bincount(self.person, weights, len(self.ids))
        return pl.Series(np.round(sums / np.where(counts, counts, np.nan), 10)).fill_nan(None)

    def settle(self, values: pl.Series, what: str, strict: bool = True) -> pl.Series:
        """Each person's value. A blank disagrees with nothing. Unless `strict`, a disagreement gives null."""
        if not self.repeats:
            return self.spread(self.person, values)
        rows = self._rows(values)
        if self.counted is not None:
            rows = rows.filter(self.counted[rows["row"].to_numpy()])
        if self.rule is not None:
            date = pl.col("date")
            chosen = (date.min() if self.rule == "first" else date.max()).over("person")
            # An undated row may be the first or the last.
            rows = rows.filter(date.is_null() | (date == chosen))
        rows = rows.unique(["person", "value"], keep="first", maintain_order=True)
        if strict and (at := first(~rows["person"].is_first_distinct())) is not None:
            raise self._disagreement(rows, at, what)
        rows = rows.filter(pl.col("person").is_unique())
        return self.spread(rows["person"], rows["value"])

    def _disagreement(self, rows: pl.DataFrame, at: int, what: str) -> Exception:
        row, person, value, _ = rows.row(at)
        earlier = rows.filter(pl.col("person") == person)["value"][0]
        remedy = "Their dates do not settle which counts: correct one." if self.rule else self.remedy
        return self.batch.error(
            row, f"subject {shown(self.ids[person])} has both {shown(earlier)} and {shown(value)} for {what}. {remedy}"
        )
