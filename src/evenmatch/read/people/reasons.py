"""Keeping ids out of the reasons that a tester gives for corrections, such as "same as p001".

An id is recognised whatever its case, its punctuation and its leading zeros, so "Ann Lee" is the id `ann_lee`. To
*fold* a text is to remove those differences. A *phrase* is a run of a reason's words.
"""

import re
from collections.abc import Collection, Iterable

import polars as pl

from evenmatch.read.people.ids import normalise_numbers

MASK = "[id]"

_MOST_WORDS_IN_ID = 12
_UNSPACED_SCRIPTS = "\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af"
_WORD = rf"[{_UNSPACED_SCRIPTS}]|\d+|[^\W\d_{_UNSPACED_SCRIPTS}]+"
"""A number, a run of letters, or one character of a script that is written without spaces. It is slow to compile,
so that is left until a run has corrections."""
_PART_OF_WORD = rf"[A-Z]?[a-zß-ÿ]+|[A-Z]+(?![a-zß-ÿ])|{_WORD}"
"""The same, but a capital letter starts a new word, as in "idAnnLee"."""
_LOOKS_LIKE_ID = re.compile(
    r"(?:(?![:;,=])[!-~])*?(?:[A-Za-z][_-]?\d|\d{3}|\w\.(?:jpe?g|png|wav)\b)(?:[!-~]*[A-Za-z0-9])?"
)
"""A code, a long number or a file's name, which may be part of an id, or the id of someone in another study."""


def folded(texts: pl.Series) -> pl.Series:
    """Return the texts in lower case, with only their letters and digits, and numbers written plainly."""
    return normalise_numbers(texts.str.normalize("NFKD").str.to_lowercase().str.replace_all(r"[^\p{L}\p{N}]", ""))


def folded_phrases(reasons: Iterable[str]) -> pl.Series:
    """Return every phrase of some reasons that could be an id, folded."""
    phrases = [reason[start:end] for reason in set(reasons) for start, end in _phrase_spans(reason)]
    return folded(pl.Series(phrases, dtype=pl.String)).unique()


def without_ids(reason: str, ids: Collection[str]) -> str:
    """Return a reason with `MASK` in place of each of the folded `ids`, and of whatever else looks like an id."""
    spans = _phrase_spans(reason)
    phrases = folded(pl.Series([reason[start:end] for start, end in spans], dtype=pl.String))
    hidden = [span for span, phrase in zip(spans, phrases, strict=True) if phrase in ids]
    for match in _LOOKS_LIKE_ID.finditer(reason):
        opening_marks = len(match.group()) - len(match.group().lstrip("(['\""))
        hidden.append((match.start() + opening_marks, match.end()))
    characters = list(reason)
    for start, end in hidden:
        characters[start:end] = "\0" * (end - start)
    return re.sub("\0+", MASK, "".join(characters))


def _phrase_spans(reason: str) -> list[tuple[int, int]]:
    """Return where each phrase of a reason starts and ends."""
    spans: set[tuple[int, int]] = set()
    for pattern in (_WORD, _PART_OF_WORD):
        words = list(re.finditer(pattern, reason))
        for position, first in enumerate(words):
            spans.update((first.start(), last.end()) for last in words[position : position + _MOST_WORDS_IN_ID])
    return sorted(spans)
