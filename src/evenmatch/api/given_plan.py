"""The argument `plan` of the public calls."""

from collections.abc import Mapping

from evenmatch.plan.load import as_plan
from evenmatch.plan.model import Plan


def given_plan(plan: object, frames: dict[str, object]) -> Plan:
    """Return the plan that a caller gave. Any data frames and arrays in it are added to `frames`, by their names."""
    if not isinstance(plan, Mapping):
        return as_plan(plan)
    from evenmatch.api.frames import with_text_paths  # It loads Polars, and only a mapping can hold frames.

    return as_plan(with_text_paths(plan, key="", frames=frames))
