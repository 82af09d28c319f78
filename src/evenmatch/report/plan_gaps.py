"""The gaps of a test plan for the terminal, each cause once."""

import re
from collections.abc import Mapping, Sequence

from evenmatch.plan.model import Plan
from evenmatch.plan.statements_text import is_stated
from evenmatch.result.verdicts import ConformanceRow


def grouped_gaps(rows: Sequence[ConformanceRow], plan: Plan | None) -> list[str]:
    """A line for the gaps that the same fields close, and one for all the fields that hold a placeholder."""
    written = plan.model_dump() if plan else {}
    waiting: dict[str, list[str]] = {}
    causes: dict[tuple[str, str], list[ConformanceRow]] = {}
    for row in rows:
        if row.field and all(_is_placeholder(written, field) for field in row.field.split(", ")):
            for field in row.field.split(", "):
                waiting.setdefault(field, []).append(row.id)
        else:
            causes.setdefault((row.field or row.detail, row.status), []).append(row)
    said: set[str] = set()
    lines = [_line(alike, said) for alike in causes.values()]
    fields = [f"{field} ({', '.join(ids)})" for field, ids in waiting.items()]
    return [f"Placeholders still stand for: {'; '.join(fields)}."] * bool(fields) + lines


def _is_placeholder(written: Mapping[str, object], field: str) -> bool:
    value: object = written
    for key in field.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return isinstance(value, str) and not is_stated(value)


def _line(rows: Sequence[ConformanceRow], said: set[str]) -> str:
    """Without the sentences that an earlier line has `said`."""
    sentences = dict.fromkeys(part for row in rows for part in re.split(r"(?<=\.) (?=[A-Z'])", row.detail))
    new = [sentence for sentence in sentences if sentence not in said]
    said.update(new)
    first, details = rows[0], " ".join(new) or "As above."
    fields = ", ".join(field for field in (first.field or "").split(", ") if field not in details)
    ids = ", ".join(row.id for row in rows)
    return f"{ids} ({first.status}): {first.requirement.rstrip('.')}. {details}" + f" [{fields}]" * bool(fields)
