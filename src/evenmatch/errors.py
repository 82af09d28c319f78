"""The one error that users are meant to see."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class InputError(ValueError):
    """Bad input or usage. The message names the file, the place and the remedy."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence offering the nearest known word, or listing them where none is near."""
    choices = list(known)
    by_folded = {choice.casefold(): choice for choice in choices}
    if nearest := get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    if not choices:
        return "There are none to choose from."
    return f"Choose from: {', '.join(map(repr, choices[:20]))}{', ...' if len(choices) > 20 else ''}."


def printable(text: str, keep: str = "") -> str:
    """Text with its control characters spelled out, so that it cannot steer a terminal or break a document."""
    return _CONTROLS.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)
