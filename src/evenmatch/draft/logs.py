"""The transaction log of a draft: its columns, the unit of its durations, and what its words mean."""

import re
from collections.abc import Iterator

from evenmatch.draft.files import Seen
from evenmatch.draft.keys import Assumed, Keys
from evenmatch.draft.names import time_unit
from evenmatch.draft.roles import duration_column

_MEANINGS = {
    "stage": {
        "enrol": "enrol|regist",
        "acquire": "acqui|verif|authent|identif|recogn|capture",
        "liveness": "^(liveness|pad)",
        "other": "^(other|consent)$",
    },
    "outcome": {
        "success": "^(succe.*|ok|pass(ed)?|completed?)$",
        "failure": "^(fail.*|unsuccessful|ft[ea]|error|time.?out)$",
    },
}
_MOST_WORDS = 20


def transactions_of(seen: Seen) -> Keys:
    if duration := duration_column(seen):
        seen.settled["duration"] = duration
    timing = ("duration",) if seen.column("duration") else ("start", "end")
    keys = seen.keys("subject", "stage", "outcome", *timing, "exception")
    if (unit := time_unit(seen.column("duration") or "")) not in (None, "seconds"):
        keys["unit"] = unit
    if not seen.column("stage") and any(map(seen.column, ("outcome", *timing))):
        stage = "enrol" if "enrol" in seen.name.casefold() else "acquire"
        keys["only_stage"] = Assumed(stage, 'the log has no stages: "enrol" or "acquire"')
    words = {word: meaning for key in _MEANINGS for word, meaning in _words(seen, key).items()}
    if own := {word: meaning for word, meaning in words.items() if meaning not in (None, word.casefold())}:
        keys["values"] = Assumed(own, "a failure is one to enrol or to capture, and not a non-match")
    read = filter(None, map(seen.column, ("outcome", *timing, "exception")))
    if marks := sorted({mark for name in read for mark in seen.columns[name].marks} - {"unknown", "none", "None"}):
        keys["missing"] = Assumed(marks, f"does {marks[0]!r} stand for a blank? It is taken to")
    if seen.column("attempt"):
        keys["roll_up"] = Assumed("any", "rows are taken for attempts, and a transaction succeeds if any does")
    return keys


def log_remarks(seen: Seen) -> Iterator[str]:
    """What the user must settle, since the files do not."""
    for key, meanings in _MEANINGS.items():
        if unknown := [word for word, meaning in _words(seen, key).items() if meaning is None]:
            yield (
                f"{seen}: add to `values` whether each of these is {' or '.join(meanings)}: "
                f"{', '.join(map(repr, unknown))}."
            )
    timed = seen.column("duration") or (seen.column("start") and seen.column("end"))
    found = {"outcome": seen.column("outcome"), "duration": timed, "exception": seen.column("exception")}
    named = set(map(seen.column, ("subject", "stage", "start", "end", "attempt", *found)))
    others = [column for column in seen.columns if column not in named]
    if others and (lacking := [f"`{key}`" for key, column in found.items() if not column]):
        yield (
            f"{seen}: found no column for {' or '.join(lacking)}. If it is among these, name it with that key: "
            f"{', '.join(others[:_MOST_WORDS])}."
        )


def _words(seen: Seen, key: str) -> dict[str, str | None]:
    """The words in the column of stages or outcomes, each with its likely meaning."""
    if (column := seen.column(key)) is None:
        return {}
    found = seen.columns[column]
    words = found.distinct.filter(~found.distinct.is_in(found.marks)).sort().head(_MOST_WORDS)
    return {
        word: next((name for name, fits in _MEANINGS[key].items() if re.search(fits, word.casefold())), None)
        for word in words
    }
