"""The registered copy of a plan.

To register a plan is to store a dated copy beside its file. The copy shows what was planned before the data were seen,
and every later version of the plan is compared with it.
"""

import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from evenmatch.errors import InputError
from evenmatch.plan.load import load_plan
from evenmatch.plan.model import Plan

# The start of the copy's first line. An editor may have put a byte order mark before it.
_DATE_STAMP = re.compile(rb"(?:\xef\xbb\xbf)?# Registered (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)")
_BYTES_THAT_HOLD_THE_STAMP = 100


@dataclass(frozen=True)
class Registration:
    """A plan as it was registered."""

    date: str
    """The date and time of registration in UTC, as ISO 8601."""
    plan: Plan
    path: Path
    """The file of the registered copy."""


def registered_path(plan_file: Path) -> Path:
    """Return where the registered copy of a plan file is kept."""
    return plan_file.with_name(f"{plan_file.stem}.registered.toml")


def registered_copy(plan_text: str, moment: datetime) -> bytes:
    """Return the content of a plan's registered copy: its text under a line with the date. `moment` is in UTC."""
    stamp = f"# Registered {moment:%Y-%m-%dT%H:%M:%SZ} by evenmatch. Edit the plan, not this copy.\n"
    return (stamp + plan_text).encode()


def find_registration(plan: Plan) -> Registration | None:
    """Return the registered copy beside a plan's file, or None if there is none.

    Raises:
        InputError: The copy is not a valid plan, or has lost its date.
    """
    if plan.file is None:
        return None
    path = registered_path(plan.file)
    if not path.is_file():
        return None
    registered_plan = load_plan(path)
    return Registration(_date_of_registration(path), registered_plan, path)


def _date_of_registration(path: Path) -> str:
    """Return the date on the first line of a registered copy."""
    with path.open("rb") as file:
        stamp = _DATE_STAMP.match(file.read(_BYTES_THAT_HOLD_THE_STAMP))
    date = stamp[1].decode() if stamp else ""
    try:
        datetime.fromisoformat(date)
    except ValueError:
        raise InputError(
            f"{path}, line 1: the date of registration is missing. Restore this file as "
            "`evenmatch check --register` wrote it, or move it away."
        ) from None
    return date
