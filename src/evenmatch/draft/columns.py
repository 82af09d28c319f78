"""What a column's values show it to be."""

import re
from contextlib import suppress
from functools import cached_property

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.draft.names import suggests
from evenmatch.read.formats.batch import FLAGS
from evenmatch.read.formats.cells import BadCellError
from evenmatch.read.formats.dates import as_dates
from evenmatch.read.people.finder import by_value
from evenmatch.read.trials.model import ATTACK

MARKS = (
    "na", "n/a", "#n/a", "nan", "null", "none", "nil", "missing", "unknown", "?", "-", "--", ".", "<na>", "\\n",
    "prefer not to say", "prefer not to answer", "declined to answer", "not stated", "not given", "undisclosed",
)  # fmt: skip
"""What people and programs write where they have no value."""
LABELS = FLAGS | dict.fromkeys(("spoof", "spoofed", "attack"), ATTACK)
BONA_FIDE = ("bonafide", "bona fide")
_YES = "grant|allow|accept|success|match|recogni|verified"
_NOT = r"((?<![a-z])(no|not|non|cannot|unable)|n['’]t)(?![a-z])"
_DECISIONS = {
    0: rf"den(y|ied)|refus|reject|fail|(un|dis|mis|no|not|non)({_YES})|{_NOT}.*({_YES}|verif)|({_YES}).*{_NOT}",
    1: rf"{_YES}|^(ok|pass(ed)?)$",
}
_NO_COMPARISON = "acqui|captur|detect|quality|liveness|time|error|expired|card|badge"
_SENTINELS = (-1, -9, -99, -999, -9999, 999, 9999)
_LARGEST = 3e38


class Column:
    def __init__(self, cells: pl.Series) -> None:
        self.cells, self.name = cells, cells.name

    @cached_property
    def distinct(self) -> pl.Series:
        return self.cells.drop_nulls().unique(maintain_order=True)

    @property
    def count(self) -> int:
        return len(self.distinct)

    @property
    def is_unique(self) -> bool:
        return self.count == len(self.cells)

    @cached_property
    def _parsed(self) -> pl.Series:
        return self.cells.str.replace(",", ".", literal=True).str.replace("−", "-").cast(pl.Float64, strict=False)

    @cached_property
    def numbers(self) -> Floats:
        """NaN for a word, a blank or another tool's mark of failure."""
        values = self._parsed.to_numpy()
        return np.where(np.abs(values) < _LARGEST, values, np.nan)

    @cached_property
    def words(self) -> list[str]:
        """Some of the values that are not numbers."""
        return sorted(self.cells.filter(self._parsed.is_null()).drop_nulls().unique(maintain_order=True).head(50))

    @cached_property
    def is_numeric(self) -> bool:
        return len(self.words) <= 5 and self._parsed.count() > self.cells.count() / 2

    @cached_property
    def is_fractional(self) -> bool:
        return self.is_numeric and bool((self.numbers % 1 > 0).any())

    @cached_property
    def is_counter(self) -> bool:
        """Whether it only numbers the rows."""
        if not self.is_numeric or self.is_fractional:
            return False
        counts = self.numbers[0] in (0, 1) and bool((np.diff(self.numbers) == 1).all())
        return counts or self.name.startswith(("(column", "Unnamed"))

    @cached_property
    def labels(self) -> Ints | None:
        """Each row's kind of trial, or -1, if the values are all such words."""
        if not 0 < self.count <= 8 or not self.distinct.str.to_lowercase().is_in(list(LABELS)).all():
            return None
        return self.cells.str.to_lowercase().replace_strict(LABELS, default=-1, return_dtype=pl.Int64).to_numpy()

    @cached_property
    def meanings(self) -> dict[str, int | None]:
        """For a few words that may be a system's decisions: 1 for a match, 0 for a non-match, or else None."""

        def meaning(word: str) -> int | None:
            found = (kind for kind, spelt in _DECISIONS.items() if re.search(spelt, word))
            return FLAGS.get(word, None if re.search(_NO_COMPARISON, word) else next(found, None))

        return {word: meaning(word.casefold()) for word in sorted(self.distinct)} if self.count <= 8 else {}

    def accepts(self, kind: int) -> Bools:
        """The rows with this decision."""
        words = [word for word, meaning in self.meanings.items() if meaning == kind]
        return self.cells.is_in(words).fill_null(False).to_numpy()

    def says(self, kind: int) -> Bools:
        """The rows that it labels with this kind of trial."""
        return np.zeros(len(self.cells), np.bool_) if self.labels is None else np.asarray(self.labels == kind)

    @cached_property
    def dates(self) -> pl.Series | None:
        """The distinct dates, if it holds dates. Where nothing shows the order, the day is taken to come first."""
        written = self.distinct.head(100).str.contains(r"\d[-/. ]\w+[-/., ]+\d").all() and not self.is_numeric
        if self.count and (written or (self.is_numeric and suggests(self.name, "date"))):
            for order in (None, "day_first"):
                with suppress(BadCellError):
                    return as_dates(self.distinct, order)
        return None

    @property
    def marks(self) -> list[str]:
        return sorted(self.distinct.filter(self.distinct.str.to_lowercase().is_in(MARKS)))

    @property
    def sentinels(self) -> list[int]:
        """Numbers such as -1 or 999 that lie far from all the others."""
        values = np.unique(self.numbers[~np.isnan(self.numbers)])
        rest = values[~np.isin(values, _SENTINELS)]
        if len(rest) < 10:
            return []
        low, high = rest[0] - np.ptp(rest) / 2, rest[-1] + np.ptp(rest) / 2
        low = max(low, -0.5) if rest[0] >= 0 and (rest[0] > 5 or (rest % 1 > 0).any()) else low
        return [mark for mark in _SENTINELS if mark in values and not low <= mark <= high]


def share_in(ids: pl.Series, known: pl.Series) -> float:
    """The share of the distinct ids that are known, with 007 taken for 7."""
    distinct = ids.drop_nulls().unique(maintain_order=True).head(20_000)
    found = distinct.is_in(known.implode())
    if not found.all() and distinct.str.contains(r"^[\d.]+$").any():
        found = by_value(distinct).is_in(by_value(known).implode())
    return int(found.sum()) / max(1, len(distinct))


def steadiness(values: pl.Series, people: pl.Series) -> float:
    """The share of the people with several rows whose value is the same on them all."""
    rows = pl.DataFrame({"person": people, "value": values.str.to_lowercase()}).drop_nulls()
    counts = rows.group_by("person").agg(rows=pl.len(), values=pl.col("value").n_unique()).filter(pl.col("rows") > 1)
    return int((counts["values"] == 1).sum()) / len(counts) if len(counts) else 1.0


def direction_of(scores: Floats, alike: Bools, unlike: Bools) -> str | None:
    gap = separation(scores, alike, unlike)
    return None if not gap else "similarity" if gap > 0 else "distance"


def separation(scores: Floats, higher: Bools, lower: Bools) -> float:
    """2 AUC - 1 of two sets of rows: 1 if the first always scores higher, and 0 unless the gap is clear."""
    known = ~np.isnan(scores)
    one, other = scores[higher & known], np.sort(scores[lower & known])
    if not len(one) or not len(other):
        return 0.0
    gap = float((np.searchsorted(other, one, "left") + np.searchsorted(other, one, "right")).mean()) / len(other) - 1
    # The standard error of the Mann-Whitney statistic, on this scale, where the two sets are alike.
    error = np.sqrt((len(one) + len(other) + 1) / (3 * len(one) * len(other)))
    return gap if abs(gap) > min(max(3 * error, 0.15), 0.8) else 0.0
