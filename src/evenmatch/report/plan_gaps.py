"""The gaps in a test plan, worded for the terminal.

A gap is a requirement of the standard that the plan falls short of. Many gaps have the same cause, such as one missing
key, so they are grouped by the plan keys that close them, and no sentence is printed twice.

A *plan key* is the dotted name of a setting in the plan. Each `ConformanceRow` is one requirement: its `plan_keys` are
the settings that would close its gap, and its `sentences` say what is lacking. A *placeholder* is a text such as "TODO"
in place of a real statement.
"""

from collections.abc import Mapping, Sequence

from evenmatch.plan.model import Plan
from evenmatch.plan.statements import is_stated
from evenmatch.result.base import grouped
from evenmatch.result.verdicts import ConformanceRow, DetailSentence


def grouped_gaps(rows: Sequence[ConformanceRow], plan: Plan | None) -> list[str]:
    """Return one line for all the keys that hold only a placeholder, and then a line for each other cause of gaps.

    `rows` are the requirements that the plan falls short of. Two of them have the same cause if they have the same
    status and the same plan keys or, where they have no keys, the same explanation.
    """
    plan_tables = plan.model_dump() if plan else {}
    ids_by_placeholder: dict[str, list[str]] = {}
    other_gaps = []
    for row in rows:
        if row.plan_keys and all(_holds_placeholder(plan_tables, key) for key in row.plan_keys):
            for key in row.plan_keys:
                ids_by_placeholder.setdefault(key, []).append(row.id)
        else:
            other_gaps.append(row)

    lines = []
    if ids_by_placeholder:
        placeholders = [f"{key} ({', '.join(ids)})" for key, ids in ids_by_placeholder.items()]
        lines.append(f"Placeholders still stand for: {'; '.join(placeholders)}.")
    printed: set[str] = set()
    for same_cause in grouped(other_gaps, lambda row: (row.plan_keys or row.detail, row.status)).values():
        sentences = _new_sentences(same_cause, printed)
        printed.update(sentence.text for sentence in sentences)
        lines.append(_gap_line(same_cause, sentences))
    return lines


def _holds_placeholder(plan_tables: Mapping[str, object], plan_key: str) -> bool:
    """Return whether the plan, given as nested dictionaries, has a text such as "TODO" under a dotted key."""
    value: object = plan_tables
    for name in plan_key.split("."):
        value = value.get(name) if isinstance(value, Mapping) else None
    return isinstance(value, str) and not is_stated(value)


def _new_sentences(rows: Sequence[ConformanceRow], printed: set[str]) -> list[DetailSentence]:
    """Return the distinct sentences of these rows that have not been printed yet."""
    by_text: dict[str, DetailSentence] = {}
    for row in rows:
        for sentence in row.sentences:
            if sentence.text not in printed:
                by_text.setdefault(sentence.text, sentence)
    return list(by_text.values())


def _gap_line(rows: Sequence[ConformanceRow], sentences: Sequence[DetailSentence]) -> str:
    """Return the line for requirements with one cause: their ids, the first one's status and text, and `sentences`.

    If there are no `sentences`, because all were printed earlier, the line says "As above." It ends, in square
    brackets, with any of the requirements' plan keys that the sentences do not mention.
    """
    first = rows[0]
    ids = ", ".join(row.id for row in rows)
    details = " ".join(sentence.text for sentence in sentences) or "As above."
    line = f"{ids} ({first.status}): {first.requirement.rstrip('.')}. {details}"

    named_keys: list[str] = []
    for sentence in sentences:
        named_keys.extend(sentence.named_keys)
    # A sentence that mentions "a.b" counts as mentioning "a" too.
    other_keys = [key for key in first.plan_keys if not any(named.startswith(key) for named in named_keys)]
    if other_keys:
        line += f" [{', '.join(other_keys)}]"
    return line
