"""Drafting the plan's settings for a log of transactions: its columns, its unit of time and what its words mean.

A *log* has a row for each transaction or attempt of a person, with its stage (such as enrolment), its outcome, its
duration or any exception. Other terms used here:

- *Keys* (`Keys`) are settings of the plan, the TOML file that configures an evaluation. A `Draft` collects them.
- An `Assumed` value is written with a remark that asks the user to check it.
- A `FilePreview` holds some rows of a data file as text.
- A column's *role* is what it holds, such as "subject". `table.column_for(role)` gives the column that was put in
  `table.assigned_columns` for the role, or else one with a usual name for it.
"""

import re

from evenmatch.draft.attributes import add_row_attributes
from evenmatch.draft.files import FilePreview
from evenmatch.draft.keys import Assumed, Draft, Keys
from evenmatch.draft.linking import PeopleLink
from evenmatch.draft.roles import duration_column
from evenmatch.vocabulary import time_unit

EVENT_ROLES = ("stage", "outcome", "duration", "start", "end", "exception", "attempt")
"""The plan keys for the columns of a log that say what happened. The only other is `subject`."""

# For the columns of stages and outcomes: each word that a plan knows, and a regular expression for others like it.
_WORDS_FOR = {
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
_MOST_LISTED = 20  # The most words or columns that are listed in the plan or in a note.


def add_log(draft: Draft, log: FilePreview, link: PeopleLink | None, is_only_log: bool) -> None:
    """Add a log to the draft as a new system or, if there is just one log and one system, as part of that system.

    `link` gives the person of each row, if that is known. Unless the draft has a subject table, variables (such as sex)
    and conditions (such as the device) are looked for in the log's other columns.
    """
    keys = _transaction_keys(log)
    if is_only_log and len(draft.systems) == 1:
        (system,) = draft.systems.values()
        system["transactions"] = keys
    else:
        draft.add_system(log.name, {"transactions": keys})
    if link and not draft.has_subject_table:
        add_row_attributes(draft, log.without_dates(), link, taken=_columns_for(log, "subject", *EVENT_ROLES))
    draft.notes += _notes(log)


def _columns_for(log: FilePreview, *roles: str) -> list[str]:
    """Return the names of the columns that a log has for any of these roles."""
    names = [log.column_for(role) for role in roles]
    return [name for name in names if name]


def _transaction_keys(log: FilePreview) -> Keys:
    """Return the keys of a plan's `transactions`, and record the log's column of durations in `assigned_columns`."""
    duration = duration_column(log)
    if duration:
        log.assigned_columns["duration"] = duration
    timing_roles = ("duration",) if duration else ("start", "end")
    keys = log.plan_keys("subject", "stage", "outcome", *timing_roles, "exception")
    unit = time_unit(duration) if duration else None  # The unit that ends a name such as `elapsed_ms`.
    if unit not in (None, "seconds"):
        keys["unit"] = unit
    if not log.column_for("stage") and _columns_for(log, "outcome", *timing_roles):
        stage = "enrol" if "enrol" in log.name.casefold() else "acquire"
        keys["only_stage"] = Assumed(stage, 'the log has no stages: "enrol" or "acquire"')

    meanings = _meanings_of_words(log, "stage") | _meanings_of_words(log, "outcome")
    translations = {word: meaning for word, meaning in meanings.items() if meaning not in (None, word.casefold())}
    if translations:
        keys["values"] = Assumed(translations, "a failure is one to enrol or to capture, and not a non-match")

    marks: set[str] = set()  # Values such as "NA", which usually stand for a blank.
    for name in _columns_for(log, "outcome", *timing_roles, "exception"):
        marks.update(log.columns[name].missing_marks)
    # "unknown" may be a kind of exception, and "none" may say that there was no exception.
    blanks = sorted(marks - {"unknown", "none", "None"})
    if blanks:
        keys["missing"] = Assumed(blanks, f"does {blanks[0]!r} stand for a blank? It is taken to")
    # `roll_up` says how the outcomes of several attempts make that of one transaction.
    if log.column_for("attempt"):
        keys["roll_up"] = Assumed("any", "rows are taken for attempts, and a transaction succeeds if any does")
    return keys


def _meanings_of_words(log: FilePreview, role: str) -> dict[str, str | None]:
    """Return the words in the column of stages or outcomes, each with the plan's word for it, or None if unknown."""
    name = log.column_for(role)
    if name is None:
        return {}
    column = log.columns[name]
    words = column.distinct.filter(~column.distinct.is_in(column.missing_marks)).sort().head(_MOST_LISTED)
    meanings = {}
    for word in words:
        fitting = (meaning for meaning, pattern in _WORDS_FOR[role].items() if re.search(pattern, word.casefold()))
        meanings[word] = next(fitting, None)
    return meanings


def _notes(log: FilePreview) -> list[str]:
    """Return what the user must settle: words of unknown meaning, and roles for which no column was found."""
    notes = []
    for role, known_words in _WORDS_FOR.items():
        unknown = [word for word, meaning in _meanings_of_words(log, role).items() if meaning is None]
        if unknown:
            notes.append(
                f"{log}: add to `values` whether each of these is {' or '.join(known_words)}: "
                f"{', '.join(map(repr, unknown))}."
            )

    lacking = [role for role in ("outcome", "duration", "exception") if not log.column_for(role)]
    if "duration" in lacking and log.column_for("start") and log.column_for("end"):
        lacking.remove("duration")
    used = _columns_for(log, "subject", *EVENT_ROLES)
    unused = [name for name in log.columns if name not in used]
    if lacking and unused:
        keys = " or ".join(f"`{role}`" for role in lacking)
        notes.append(
            f"{log}: found no column for {keys}. If it is among these, name it with that key: "
            f"{', '.join(unused[:_MOST_LISTED])}."
        )
    return notes
