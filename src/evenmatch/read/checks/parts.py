"""The parts in which the two sides of a trial may agree or differ.

A part is a piece of the ids, a pair of the input's columns, or a column of the table of samples. Ids are cut in several
ways: into folders, into fields between separators, into runs of letters or of digits, and into single characters. Each
piece comes with the regular expression that takes it out, which is what an answer puts into the plan.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.read.checks.sample import SampleColumns, TrialSample
from evenmatch.read.formats.cells import quote_cell
from evenmatch.read.formats.lookup import sorted_codes
from evenmatch.read.people.ids import normalise_instances

_MOST_PIECES = 12
"""The most pieces that are tried from either end of an id."""
_MOST_CHARACTERS = 20
_MOST_NUMBERS = 3
_MOST_WORDS = 30
_LARGEST_NUMBER = 99
"""Larger numbers are not cut into ranges."""
_SEPARATORS = "/\\_. :#|-"
_FOLDERS = r"^(?:.*[/\\])?"
"""Matches the folders before a file's name."""
_BLANK = -1


@dataclass(frozen=True)
class Part:
    """One thing that both sides of each trial have. Just one of `pattern`, `columns` and `sample_column` is given."""

    probe: Ints
    """Each probe's value as a position in `values`, or `_BLANK`."""
    reference: Ints
    values: pl.Series
    pattern: str | None = None
    """The regular expression whose one group takes the part out of an id."""
    columns: tuple[str, str] | None = None
    sample_column: str | None = None
    is_range: bool = False
    """Whether the part only says on which side of a cut a number lies, or whether an id has some word. Its pattern then
    has a group for each case."""

    @property
    def differs(self) -> Bools:
        """In which trials the two sides differ."""
        return np.asarray(self.probe != self.reference)

    @property
    def is_complete(self) -> bool:
        """Whether both sides of every trial have a value."""
        return bool(np.all(self.probe != _BLANK) and np.all(self.reference != _BLANK))

    @property
    def is_two_sided(self) -> bool:
        """Whether each trial has a value on both sides or on neither."""
        return bool(np.all((self.probe == _BLANK) == (self.reference == _BLANK)))

    @property
    def words(self) -> str:
        """What to call the part in a message."""
        if self.columns:
            return f"the columns {self.columns[0]!r} and {self.columns[1]!r}"
        return f"the samples' column {self.sample_column!r}" if self.sample_column else "a part of the ids"

    def example(self, row: int) -> str:
        """Return the two values in one trial, for a message."""
        probe, reference = self.values[int(self.probe[row])], self.values[int(self.reference[row])]
        return quote_cell(probe) if probe == reference else f"{quote_cell(probe)} against {quote_cell(reference)}"


def _coded(cells: pl.Series, as_instances: bool) -> tuple[Ints, pl.Series]:
    """Return each cell's number, or `_BLANK`, and a spelling of each number's value.

    With `as_instances`, the spellings that name one eye or finger have one number.
    """
    codes, values = sorted_codes(cells)
    return _as_instances(codes, values) if as_instances else (codes, values)


def _as_instances(codes: Ints, values: pl.Series) -> tuple[Ints, pl.Series]:
    """Return the numbers and values of some cells, with one number for all the spellings of an eye or a finger."""
    if values.is_empty():
        return codes, values
    numbers, _ = sorted_codes(normalise_instances(values))
    _, first_of_each = np.unique(numbers, return_index=True)
    return np.append(numbers, _BLANK)[codes], values[first_of_each]


def _coded_sides(probe: pl.Series, reference: pl.Series, as_instances: bool) -> tuple[Ints, Ints, pl.Series]:
    """Return the first three fields of a `Part`, given each side's cells."""
    codes, values = _coded(pl.concat([probe, reference]), as_instances)
    return codes[: len(probe)], codes[len(probe) :], values


class Ids:
    """The ids on the two sides of some trials, and their parts. Each distinct id is cut only once."""

    def __init__(self, probe: pl.Series, reference: pl.Series) -> None:
        """Take the ids of both sides, none of which may be blank."""
        self._probe, self._reference, self._ids = _coded_sides(probe, reference, as_instances=False)
        self._file_names = self._ids.str.extract(r"([^/\\]*)$")
        self._has_folders = bool((self._file_names != self._ids).any())
        self._runs: dict[tuple[str, bool], tuple[Ints, pl.Series, Ints]] = {}

    def _cut(self, piece: str, as_instances: bool, in_file_name: bool = False) -> tuple[Ints, pl.Series, Ints]:
        """Return the pieces of all the ids in one run, as `_coded` gives them, and then how many each id has."""
        if (piece, in_file_name) not in self._runs:
            pieces = (self._file_names if in_file_name else self._ids).str.extract_all(piece)
            counts: Ints = pieces.list.len().to_numpy().astype(np.intp)
            self._runs[piece, in_file_name] = (*sorted_codes(pieces.explode().drop_nulls()), counts)
        codes, values, counts = self._runs[piece, in_file_name]
        if as_instances:
            codes, values = _as_instances(codes, values)
        return codes, values, counts

    def _cuts(self) -> Iterator[tuple[str, str]]:
        """Yield each way to cut the ids, as the class of the characters in a piece and that of those between pieces."""
        used = [mark for mark in _SEPARATORS if self._ids.str.contains(mark, literal=True).any()]
        for marks in dict.fromkeys(["".join(mark for mark in used if mark in "/\\"), "".join(used)]):
            if marks:
                escaped = marks.replace("\\", "\\\\")
                yield f"[^{escaped}]", marks if marks in ("/", "_", "-") else f"[{escaped}]"
        yield r"\pL", r"\PL"
        yield "[0-9]", "[^0-9]"

    def _part(self, codes: Ints, values: pl.Series, pattern: str) -> Part:
        """Return a part, given its value in each distinct id."""
        return Part(codes[self._probe], codes[self._reference], values, pattern)

    def matched(self, pattern: str, group: int = 1) -> Part:
        """Return the part that a regular expression takes out of the ids, as it is spelled."""
        return self._part(*_coded(self._ids.str.extract(pattern, group), as_instances=False), pattern)

    def pieces(self, as_instances: bool) -> list[Part]:
        """Return the folders, fields and runs of letters or digits, counted from either end and in the file's name."""
        parts = []
        for inside, between in self._cuts():
            for in_file_name in (False, True) if self._has_folders else (False,):
                texts = self._file_names if in_file_name else self._ids
                codes, values, counts = self._cut(f"{inside}+", as_instances, in_file_name)
                before, after = _edges(texts, between)
                start = (_FOLDERS if in_file_name else "^") + before
                for position in range(min(_MOST_PIECES, counts.max())):
                    pattern = f"{start}{_times(f'{inside}+{between}+', position)}({inside}+)"
                    parts.append(self._part(_nth(codes, counts, position), values, pattern))
                    if not in_file_name:
                        pattern = f"({inside}+){_times(f'{between}+{inside}+', position)}{after}"
                        parts.append(self._part(_nth(codes, counts, -1 - position), values, pattern))
        return parts

    def characters(self) -> list[Part]:
        """Return the single characters of the files' names, counted from either end, as instances."""
        codes, values, counts = self._cut(".", as_instances=True, in_file_name=True)
        start = _FOLDERS if self._has_folders else "^"
        parts = []
        for position in range(min(_MOST_CHARACTERS, counts.min())):
            skipped = f".{{{position}}}" if position else ""
            parts.append(self._part(_nth(codes, counts, position), values, f"{start}{skipped}(.)"))
            parts.append(self._part(_nth(codes, counts, -1 - position), values, f"(.){skipped}$"))
        return parts

    def ranges(self) -> Iterator[Part]:
        """Yield each cut of the last few numbers in the ids that leaves several values on either side."""
        codes, values, counts = self._cut("[0-9]+", as_instances=False)
        numbers = values.cast(pl.Int64, strict=False).fill_null(0).to_numpy()
        for position in range(min(_MOST_NUMBERS, counts.min())):
            number_of_id = numbers[_nth(codes, counts, -1 - position)]
            distinct = np.unique(number_of_id)
            if distinct[-1] > _LARGEST_NUMBER:
                continue
            after = f"{_times('[^0-9]+[0-9]+', position)}[^0-9]*$"
            for cut in distinct[1:-2].tolist():
                pattern = f"(?:^|[^0-9])(?:0*(?:{_up_to(cut)})(?<low>)|[0-9]+(?<high>)){after}"
                names = pl.Series([f"up to {cut}", f"above {cut}"])
                yield replace(self._part((number_of_id > cut).astype(np.intp), names, pattern), is_range=True)

    def words(self) -> Iterator[Part]:
        """Yield a part for each of the commonest words in the ids, which says whether an id has that word."""
        codes, words, counts = self._cut(r"\pL+", as_instances=False)
        # An id counts once for a word, however often it has it. Among words that are as common, the last comes first.
        pairs = np.sort(codes * len(self._ids) + np.repeat(np.arange(len(self._ids)), counts))
        word_of_pair, id_of_pair = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], len(self._ids))
        for code in np.argsort(np.bincount(word_of_pair), kind="stable")[::-1][:_MOST_WORDS].tolist():
            word = words[code]
            has_word = np.zeros(len(self._ids), np.intp)
            has_word[id_of_pair[word_of_pair == code]] = 1
            pattern = rf"^(?:(?:.*\PL)?{word}(?:\PL|$)(?<this>)|(?<other>))"
            yield replace(self._part(has_word, pl.Series([f"not {word}", word]), pattern), is_range=True)

    def stretches(self) -> list[Part]:
        """Return what is left of the ids without some pieces or characters at their ends, as a person's id may be."""
        patterns = []
        starts = ("^", _FOLDERS) if self._has_folders else ("^",)
        for inside, between in self._cuts():
            pieces = int(self._ids.str.count_matches(f"{inside}+").to_numpy().min())
            before, after = _edges(pl.concat([self._ids, self._file_names]), between)
            for count in range(1, min(_MOST_PIECES, pieces + 1)):
                last_pieces = f"{_times(f'{between}+{inside}+', count)}{after}"
                first_pieces = f"{before}{_times(f'{inside}+{between}+', count - 1)}{inside}+"
                for start in starts:
                    patterns += [f"{start}(.+?){last_pieces}", f"{start}({first_pieces})"]
                patterns.append(f"^{first_pieces}{between}+(.+)")
        for count in range(1, min(_MOST_PIECES, self._file_names.str.len_chars().to_numpy().min())):
            patterns += [f"^(.+).{{{count}}}$", f"{starts[-1]}(.{{{count}}})", f"^.{{{count}}}(.+)"]
        # In one selection, Polars shares the patterns among its threads.
        extracts = [pl.first().str.extract(pattern).alias(str(number)) for number, pattern in enumerate(patterns)]
        stretches = self._ids.to_frame().select(extracts)
        return [self._part(*sorted_codes(cells), pattern) for cells, pattern in zip(stretches, patterns, strict=True)]


def _edges(texts: pl.Series, between: str) -> tuple[str, str]:
    """Return what a pattern must allow before the first piece of some texts, and after the last."""
    before = f"{between}*" if texts.str.contains(f"^{between}").any() else ""
    after = f"{between}*$" if texts.str.contains(f"{between}$").any() else "$"
    return before, after


def _up_to(number: int) -> str:
    """Return a regular expression for the whole numbers from 0 to one below 100."""
    tens, units = divmod(number, 10)
    return f"[0-{tens - 1}]?[0-9]|{tens}[0-{units}]" if tens else f"[0-{units}]"


def _times(expression: str, count: int) -> str:
    """Return a regular expression that matches another so many times."""
    return expression * count if count <= 1 else f"(?:{expression}){{{count}}}"


def _nth(codes: Ints, counts: Ints, position: int) -> Ints:
    """Return each text's piece at a position, which counts from the end if it is negative, or `_BLANK` for none."""
    within = np.full(len(counts), position) if position >= 0 else counts + position
    exists = (within >= 0) & (within < counts)
    starts = np.cumsum(counts) - counts
    pieces = np.full(len(counts), _BLANK)
    pieces[exists] = codes[(starts + within)[exists]]
    return pieces


def ids_of(sample: TrialSample, of_subjects: bool = False) -> Ids | None:
    """Return the trials' sample ids or their subject ids, or None unless every trial has them on both sides."""
    suffix = "_subject" if of_subjects else ""
    probe, reference = sample.rows[f"probe{suffix}"], sample.rows[f"reference{suffix}"]
    if probe.is_empty() or probe.has_nulls() or reference.has_nulls():
        return None
    return Ids(probe, reference)


def column_pairs(sample: TrialSample, as_instances: bool) -> list[Part]:
    """Return the pairs of unused columns that share their values, and so may say one thing of the two sides."""
    values = {column.name: set(column.drop_nulls().unique()) for column in sample.columns}
    parts = []
    for first, second in combinations(values, 2):
        shared = len(values[first] & values[second])
        if 2 * shared >= min(len(values[first]), len(values[second])) and shared:
            sides = _coded_sides(sample.columns[first], sample.columns[second], as_instances)
            parts.append(Part(*sides, columns=(first, second)))
    return parts


def sample_columns(described: SampleColumns | None, as_instances: bool) -> list[Part]:
    """Return a part for each spare column of the table of samples."""
    if described is None:
        return []
    parts = []
    for name in described.probe.columns:
        sides = _coded_sides(described.probe[name], described.reference[name], as_instances)
        parts.append(Part(*sides, sample_column=name))
    return parts
