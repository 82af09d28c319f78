"""What evenmatch tells its user about their input: `InputError` for bad input, and `TableNote` for remarks on tables.

Both keep the parts of their message as fields. A remedy often says to set a *key*, which is a setting of the user's
plan file. A command that runs without a plan must word the remedy differently. It builds its message from the fields,
and never parses the finished text.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MOST_CHOICES_LISTED = 20


class InputError(ValueError):
    """Bad input or usage. The message names the file, the place and the remedy."""

    def __init__(self, problem: str = "", remedy: str = "", *, key: str | None = None) -> None:
        """Make an error whose message is the problem, followed by the remedy.

        Args:
            problem: Where the fault is and what it is. If no caller needs the parts, this is the whole message.
            remedy: What the user should do, in whole sentences.
            key: The key of the plan that the message asks the user to set or check, such as `subjects.encoding`.
        """
        super().__init__(f"{problem} {remedy}" if remedy else problem)
        self.problem = problem
        self.remedy = remedy
        self.key = key


def with_advice(error: InputError, advice: str) -> InputError:
    """Return the same error with a further sentence at the end of its remedy."""
    remedy = f"{error.remedy} {advice}" if error.remedy else advice
    return InputError(error.problem, remedy, key=error.key)


@dataclass(frozen=True)
class TableNote:
    """Something that the user should know about how a table was read.

    It reads "<part> of <table> <finding> <remedy>", as in "Some rows of subjects are shorter than its header."
    """

    part: str
    """The part of the table that the note is about, such as "Some rows"."""
    table: str
    """What to call the table: its key in the plan, such as `subjects`. Never a file's name, which may be private."""
    finding: str
    """The rest of the first sentence, and any further sentences that state facts."""
    remedy: str = ""
    """What the user can do about it."""
    key: str | None = None
    """The key of the plan that the remedy asks the user to set."""

    def __str__(self) -> str:
        statement = f"{self.part} of {self.table} {self.finding}"
        return f"{statement} {self.remedy}" if self.remedy else statement


def nearest_word(word: str, known: Iterable[str]) -> str | None:
    """Return the known word that `word` is most likely a misspelling of, or None if none is near."""
    by_folded = {choice.casefold(): choice for choice in known}
    matches = get_close_matches(word.casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known word, or that lists the known words if none is near."""
    choices = list(known)
    nearest = nearest_word(word, choices)
    if nearest is not None:
        return f"Did you mean {nearest!r}?"
    if not choices:
        return "There are none to choose from."
    listed = ", ".join(map(repr, choices[:_MOST_CHOICES_LISTED]))
    if len(choices) > _MOST_CHOICES_LISTED:
        listed += ", ..."
    return f"Choose from: {listed}."


def printable(text: str, keep: str = "") -> str:
    """Return text with its control characters spelled out, so that it cannot steer a terminal or break a document.

    The characters in `keep`, such as a line break, stay as they are.
    """

    def spell_out(match: re.Match[str]) -> str:
        character = match[0]
        return character if character in keep else ascii(character)[1:-1]

    return _CONTROL_CHARACTERS.sub(spell_out, text)
