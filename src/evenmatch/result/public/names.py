"""The names that a public result uses for systems, and for any text that would give a system away."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from string import ascii_uppercase

from evenmatch.result.labels import SUPPRESSED
from evenmatch.result.public.cells import is_exception

# Words for a system's role name no maker, and are also ordinary labels, as in the age group "old".
_ROLES = frozenset({
    "old", "new", "one", "two", "system", "model", "vendor", "algorithm", "matcher", "baseline", "candidate",
    "current", "installed", "first", "second", "other", "all", "the", "and", "not", "with", "high", "low",
})  # fmt: skip
_SYLLABLE = re.compile("[a-z]{,3}")
"""Such a name must begin a word, since "nec" is in "connection". Any other counts inside a word too."""


def system_alias(position: int) -> str:
    return f"System {_letters(position)}"


def _letters(position: int) -> str:
    more, last = divmod(position, len(ascii_uppercase))
    return (_letters(more - 1) if more else "") + ascii_uppercase[last]


def _words(text: str) -> list[str]:
    """In lower case, without accents, and parted at punctuation and where a capital follows a small letter."""
    plain = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).casefold())


def _distinctive(word: str) -> bool:
    two_letters = len(word) == 2 and word.isascii() and word.isalpha()
    return len(word) > 1 and not two_letters and not word.isdigit() and word not in _ROLES


class Names:
    """Text from the data or the plan, as it may be published. One text always gets the same stand-in."""

    def __init__(
        self, aliases: Mapping[str, str], intersections: Mapping[str, Sequence[str]], rare: Collection[str]
    ) -> None:
        self.aliases, self._intersections, self._rare = aliases, intersections, rare
        self._whole = {"".join(_words(name)) for name in aliases}
        self._marks = set(filter(_distinctive, {*self._whole, *(word for name in aliases for word in _words(name))}))
        self._published: dict[str, str] = {}
        self._stand_ins: dict[str, str] = {}

    def label(self, text: str) -> str:
        if text not in self._published:
            self._published[text] = self._stand_in(text) if text != SUPPRESSED and self._tells(text) else text
        return self._published[text]

    def variable(self, name: str) -> str:
        return "+".join(map(self.label, self._intersections.get(name, (name,))))

    def metric(self, metric: str) -> str:
        if not is_exception(metric):
            return metric
        prefix, _, kind = metric.partition(":")
        if metric in self._rare:
            return f"{prefix}:{SUPPRESSED}"
        # A log is one system's own, so here even a name such as "old" tells which.
        named = any(len(word) > 1 and word in self._whole for word in _words(kind))
        return f"{prefix}:{self._stand_in(kind) if named else self.label(kind)}"

    def _tells(self, text: str) -> bool:
        words = _words(text)
        onward = ["".join(words[start:]) for start in range(len(words))]
        return any(
            rest.startswith(mark) if _SYLLABLE.fullmatch(mark) else mark in rest
            for mark in self._marks
            for rest in onward
        )

    def _stand_in(self, text: str) -> str:
        return self._stand_ins.setdefault(text, f"(name withheld {len(self._stand_ins) + 1})")
