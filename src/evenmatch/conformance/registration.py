"""The dated copy of a plan that later versions are held against."""

import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from evenmatch.errors import InputError
from evenmatch.plan.load import load_plan
from evenmatch.plan.model import Plan

_STAMP = re.compile(rb"(?:\xef\xbb\xbf)?# Registered (\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)")


@dataclass(frozen=True)
class Registration:
    date: str
    """In UTC, as ISO 8601."""
    plan: Plan
    path: Path


def registered_path(plan_file: Path) -> Path:
    return plan_file.with_name(f"{plan_file.stem}.registered.toml")


def stamped(plan_text: str, moment: datetime) -> bytes:
    """The content of a registered copy. `moment` is in UTC."""
    stamp = f"# Registered {moment:%Y-%m-%dT%H:%M:%SZ} by evenmatch. Edit the plan, not this copy.\n"
    return (stamp + plan_text).encode()


def find_registration(plan: Plan) -> Registration | None:
    if plan.file is None or not (path := registered_path(plan.file)).is_file():
        return None
    copy = load_plan(path)
    with path.open("rb") as file:
        stamp = _STAMP.match(file.read(100))
    try:
        date = stamp[1].decode() if stamp else ""
        datetime.fromisoformat(date)
    except ValueError:
        raise InputError(
            f"{path}, line 1: the date of registration is missing. Restore this file as "
            "`evenmatch check --register` wrote it, or move it away."
        ) from None
    return Registration(date, copy, path)
