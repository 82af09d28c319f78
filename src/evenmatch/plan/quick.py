"""The plan behind an evaluation that is given a few arguments and no file."""

import re
from collections.abc import Sequence
from typing import Any

from evenmatch.errors import InputError
from evenmatch.plan.load import parse_plan
from evenmatch.plan.model import Plan


def quick_plan(
    scores: str | list[str] | None, subjects: str | list[str] | None, by: Sequence[str], threshold: float | None,
    target_fmr: float | None, direction: str | None,
) -> Plan:  # fmt: skip
    if scores is None:
        raise InputError("Give a plan, or a table of scores (--scores).")
    if (threshold is None) == (target_fmr is None):
        raise InputError("Give one of a threshold (--threshold) and a target FMR (--target-fmr).")
    crossed = dict.fromkeys(tuple(part.strip() for part in name.split("+")) for name in by)
    data: dict[str, Any] = {
        "format": 1,
        "variables": {name: {} for parts in crossed for name in parts},
        "intersections": [{"of": parts} for parts in crossed if len(parts) > 1],
        "threshold": {"target_fmr": target_fmr} if threshold is None else {"value": threshold},
        "systems": {"system": {"comparisons": {"path": scores} | ({"direction": direction} if direction else {})}},
    }
    return parse_plan(data | ({} if subjects is None else {"subjects": {"path": subjects}}), "the arguments")


def advice_without_plan(message: str, plan: Plan) -> str | None:
    """What to add to an error whose remedy is a plan key, for someone who has no plan."""
    if any("," in name and repr(name) in message for name in plan.variables):
        return "Give --by once for each variable, or cross several with +."
    if re.search(r"`\w+|\b(subjects|variables|systems)\.\w+\.\w|key for it", message):
        return "Such keys go in a plan file. `evenmatch init FILE...` drafts one from your files."
    return None
