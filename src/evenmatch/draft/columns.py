"""What the values of a column show it to be, and how the values of two columns go together.

Every cell is held as text, as it is written in the file, and is read as a number, a label or a date on demand. A
*label* says which kind a trial truly is: `MATED`, `NON_MATED` or `ATTACK`. A *decision* says what the system made of
it: `MATCH` or `NON_MATCH`. `YES_NO_WORDS` maps words such as "genuine", "true" and "0" to 1 or 0.
"""

import re
from contextlib import suppress
from functools import cached_property

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.read.checks.ranks import mean_standing, standard_errors_above
from evenmatch.read.formats.batch import YES_NO_WORDS
from evenmatch.read.formats.cells import BadCellError
from evenmatch.read.formats.dates import as_dates
from evenmatch.read.people.ids import normalise_numbers
from evenmatch.read.transactions.times import iso_times
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED
from evenmatch.vocabulary import is_person_id_name, is_plain_person_id_name, name_suggests

MISSING_MARKS = (
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "none",
    "nil",
    "missing",
    "unknown",
    "?",
    "-",
    "--",
    ".",
    "<na>",
    "\\n",
    "prefer not to say",
    "prefer not to answer",
    "declined to answer",
    "not stated",
    "not given",
    "undisclosed",
)
"""What people and programs write where they have no value, in lower case."""

TRIAL_LABELS = YES_NO_WORDS | dict.fromkeys(("spoof", "spoofed", "attack"), ATTACK)
"""The kind of trial (mated, non-mated or attack) that each word in a column of labels stands for."""

BONA_FIDE = ("bonafide", "bona fide")
"""What a column of attack types holds for a trial that is no attack."""

MATCH = MATED
NON_MATCH = NON_MATED
"""The two decisions of a matcher. A column of yes and no may hold labels or decisions, so they share their codes."""

# Regular expressions for decisions in free text, such as "Access granted", "not recognised" or "card expired".
_APPROVAL = "grant|allow|accept|success|match|recogni|verified"
_NEGATION = r"((?<![a-z])(no|not|non|cannot|unable)|n['’]t)(?![a-z])"
_NON_MATCH_WORDS = (
    rf"den(y|ied)|refus|reject|fail|(un|dis|mis|no|not|non)({_APPROVAL})"
    rf"|{_NEGATION}.*({_APPROVAL}|verif)|({_APPROVAL}).*{_NEGATION}"
)
_MATCH_WORDS = rf"{_APPROVAL}|^(ok|pass(ed)?)$"
_NO_COMPARISON_WORDS = "acqui|captur|detect|quality|liveness|time|error|expired|card|badge|no.?face|^ft[ae]$"

_SAMPLE_FILE = r"(?i)\.(jpe?g|jp2|png|bmp|tiff?|p[gp]m|wsq|webp|wav|flac|mp[34]|m4a|ogg|sph|avi|npy)$"
_FAILURE_MAGNITUDE = 3e38  # Some tools write the largest 32-bit float for a failure.
_FEWEST_PEOPLE = 6  # Fewer different values are people only under a name that can mean nothing else.
_MOST_LABELS = 8  # The most distinct values in a column of labels or decisions.
_FIRST_ROWS = 1000
_MOST_NON_NUMBERS = 5  # The most distinct words, such as "NA", in a column of numbers.
_MOST_IDS_COMPARED = 20_000  # `share_found` looks for only this many ids, the first ones.


class DataColumn:
    """One column of the rows read from a file. Two columns are equal only if they are the same object."""

    def __init__(self, cells: pl.Series) -> None:
        self.cells = cells
        self.name = cells.name

    @cached_property
    def distinct(self) -> pl.Series:
        """Its different values, without blanks, in the order in which they first occur."""
        return self.cells.drop_nulls().unique(maintain_order=True)

    @property
    def distinct_count(self) -> int:
        """The number of its different values."""
        return len(self.distinct)

    def has_at_most(self, count: int) -> bool:
        """Return whether it has at most so many different values. Its first rows often show that it has more."""
        return self.cells.head(_FIRST_ROWS).drop_nulls().n_unique() <= count and self.distinct_count <= count

    @property
    def is_unique(self) -> bool:
        """Whether every row has a value that no other row has."""
        return self.distinct_count == len(self.cells)

    @property
    def is_named_as_people(self) -> bool:
        """Whether its name speaks of people's ids, and it has enough different values to bear that out."""
        if self.distinct_count < _FEWEST_PEOPLE:
            return is_plain_person_id_name(self.name)
        return is_person_id_name(self.name)

    @cached_property
    def _parsed(self) -> pl.Series:
        """Each cell as a number, which may have a decimal comma or a typeset minus, or else null."""
        cells = self.cells
        if cells.str.contains_any([",", "−"]).any():
            cells = cells.str.replace(",", ".", literal=True).str.replace("−", "-")
        return cells.cast(pl.Float64, strict=False)

    @cached_property
    def numbers(self) -> Floats:
        """Each cell as a number, with NaN for a word, a blank or another tool's mark of failure."""
        values = self._parsed.to_numpy()
        return np.where(np.abs(values) < _FAILURE_MAGNITUDE, values, np.nan)

    @cached_property
    def non_numbers(self) -> list[str]:
        """The first 50 different values that are not numbers, sorted."""
        return sorted(self.cells.filter(self._parsed.is_null()).drop_nulls().unique(maintain_order=True).head(50))

    @cached_property
    def is_numeric(self) -> bool:
        """Whether most of its cells are numbers, and the others are a few words."""
        return self._parsed.count() > self.cells.count() / 2 and len(self.non_numbers) <= _MOST_NON_NUMBERS

    @cached_property
    def is_fractional(self) -> bool:
        """Whether it holds numbers that are not all whole."""
        return self.is_numeric and bool((self.numbers % 1 > 0).any())

    @cached_property
    def names_files(self) -> bool:
        """Whether its values are the names of images, recordings or templates, and so the ids of samples."""
        return self.distinct_count > 0 and self.distinct.head(100).str.contains(_SAMPLE_FILE).all()

    @property
    def has_blank_header(self) -> bool:
        """Whether its name is one that our reader or pandas makes up for an empty cell of a header."""
        return self.name.startswith(("(column", "Unnamed"))

    @cached_property
    def is_row_number(self) -> bool:
        """Whether it only numbers the rows: it counts up from 0 or 1, or holds whole numbers under a blank header."""
        if not self.is_numeric or self.is_fractional:
            return False
        counts_up = self.numbers[0] in (0, 1) and bool((np.diff(self.numbers) == 1).all())
        return counts_up or self.has_blank_header

    @cached_property
    def label_codes(self) -> Ints | None:
        """Each row's kind of trial, with -1 for a blank. None unless all its values are among `TRIAL_LABELS`."""
        if not self.has_at_most(_MOST_LABELS) or not self.distinct_count:
            return None
        if not self.distinct.str.to_lowercase().is_in(list(TRIAL_LABELS)).all():
            return None
        codes = {word: TRIAL_LABELS[word.lower()] for word in self.distinct}
        return self.cells.replace_strict(codes, default=-1, return_dtype=pl.Int64).to_numpy()

    @property
    def holds_yes_no(self) -> bool:
        """Whether all its values are words for yes, no or attack, such as "genuine" or 0: labels or decisions."""
        return self.label_codes is not None

    def labelled_as(self, kind: int) -> Bools:
        """Return which rows it labels with this kind of trial. All are False if it is not a column of labels."""
        if self.label_codes is None:
            return np.zeros(len(self.cells), np.bool_)
        return np.asarray(self.label_codes == kind)

    @cached_property
    def decisions(self) -> dict[str, int | None]:
        """What each of its values means as a decision: `MATCH`, `NON_MATCH` or None for neither.

        It is empty if the column has too many different values to hold decisions.
        """
        if not self.has_at_most(_MOST_LABELS):
            return {}
        return {word: _decision_in(word.casefold()) for word in sorted(self.distinct)}

    def decided_as(self, decision: int) -> Bools:
        """Return which rows have a word for this decision."""
        words = [word for word, meaning in self.decisions.items() if meaning == decision]
        return self.cells.is_in(words).fill_null(False).to_numpy()

    @cached_property
    def dates(self) -> pl.Series | None:
        """Its different values as dates, or None if they are not dates. If the order is ambiguous, the day is first."""
        if not self.distinct_count:
            return None
        if self.is_numeric:
            may_be_dates = name_suggests(self.name, "date")
        else:
            # The expression fits three parts with marks between them, as in 2024-03-01 or 1 Mar 2024.
            may_be_dates = self.distinct.head(100).str.contains(r"\d[-/. ]\w+[-/., ]+\d").all()
        if may_be_dates:
            times = iso_times(self.distinct)
            for order in (None, "day_first"):  # With None, the dates themselves must show the order.
                with suppress(BadCellError):
                    return as_dates(self.distinct if times is None else times, order)
        return None

    @property
    def missing_marks(self) -> list[str]:
        """Those of its values that usually stand for a missing one, such as "NA"."""
        return sorted(self.distinct.filter(self.distinct.str.to_lowercase().is_in(MISSING_MARKS)))


def says_nothing_was_compared(text: str) -> bool:
    """Return whether a text is a mark for no value, or speaks of a failure before comparison, as "no face" does."""
    return text.casefold() in MISSING_MARKS or re.search(_NO_COMPARISON_WORDS, text.casefold()) is not None


def _decision_in(text: str) -> int | None:
    """Return the decision, `MATCH` or `NON_MATCH`, that a lower-case text states.

    It is None for any other text, and for one that says that nothing was compared, such as "capture failed".
    """
    if text in YES_NO_WORDS:
        return YES_NO_WORDS[text]
    if re.search(_NO_COMPARISON_WORDS, text):
        return None
    if re.search(_NON_MATCH_WORDS, text):
        return NON_MATCH
    if re.search(_MATCH_WORDS, text):
        return MATCH
    return None


def share_found(ids: pl.Series, *, among: pl.Series) -> float:
    """Return the share of the different `ids` that occur in `among`. Ids that are numbers match by value: 007 is 7."""
    distinct = ids.drop_nulls().unique(maintain_order=True).head(_MOST_IDS_COMPARED)
    is_found = distinct.is_in(among.implode())
    if not is_found.all() and distinct.str.contains(r"^[\d.]+$").any():
        is_found = normalise_numbers(distinct).is_in(normalise_numbers(among).implode())
    return int(is_found.sum()) / max(1, len(distinct))


def share_constant(values: pl.Series, *, within: pl.Series) -> float:
    """Group the rows by the ids in `within`, and return the share of the groups in which `values` is constant.

    Only groups of several rows count, and the share is 1 if there are none. Blanks and case are ignored.
    """
    rows = pl.DataFrame({"id": within, "value": values.str.to_lowercase()}).drop_nulls()
    repeated = rows.group_by("id").agg(rows=pl.len(), values=pl.col("value").n_unique()).filter(pl.col("rows") > 1)
    if repeated.is_empty():
        return 1.0
    return int((repeated["values"] == 1).sum()) / len(repeated)


def is_constant(values: pl.Series, *, within: pl.Series) -> bool:
    """Return whether each id in `within` has the same value on all its rows, as a person has the same sex."""
    return share_constant(values, within=within) == 1


def separation(scores: Floats, first: Bools, second: Bools) -> float:
    """Return how well the scores tell two sets of rows apart, as 2 AUC - 1.

    That is 1 if the first set always scores higher, and -1 if it always scores lower. A gap that is not clear is
    returned as 0. To be clear it must exceed both three standard errors and 0.15, or else exceed 0.8.
    """
    scored = ~np.isnan(scores)
    first_scores = scores[first & scored]
    second_scores = scores[second & scored]
    if not len(first_scores) or not len(second_scores):
        return 0.0
    gap = 2 * mean_standing(first_scores, second_scores) - 1
    is_beyond_chance = abs(standard_errors_above(first_scores, second_scores)) > 3
    return gap if abs(gap) > (0.15 if is_beyond_chance else 0.8) else 0.0


def direction_of(scores: Floats, alike: Bools, unlike: Bools) -> str | None:
    """Return "similarity" if the `alike` rows clearly score above the `unlike` ones, "distance" if below, or None."""
    gap = separation(scores, alike, unlike)
    if not gap:
        return None
    return "similarity" if gap > 0 else "distance"
