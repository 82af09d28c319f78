"""The plan behind an evaluation that is given a few arguments and no file."""

from collections.abc import Mapping, Sequence
from typing import Any

from evenmatch.errors import InputError, suggestion
from evenmatch.plan.load import parse_plan
from evenmatch.plan.model import Plan

_Paths = str | list[str]


def quick_plan(
    scores: _Paths | Mapping[str, _Paths] | None, subjects: _Paths | None, by: Sequence[str],
    bins: Mapping[str, Sequence[float]], threshold: float | None, target_fmr: float | None, direction: str | None,
) -> Plan:  # fmt: skip
    if scores is None:
        raise InputError("Give a plan, or a table of scores (--scores).")
    if (threshold is None) == (target_fmr is None):
        raise InputError("Give one of a threshold (--threshold) and a target FMR (--target-fmr).")
    crossed = dict.fromkeys(tuple(part.strip() for part in name.split("+")) for name in by)
    variables: dict[str, dict[str, object]] = {name: {} for parts in crossed for name in parts}
    if not isinstance(bins, Mapping):
        raise InputError('Give `bins` by column, such as bins={"age": [30, 50]}.')
    for name, cuts in bins.items():
        if name not in variables:
            raise InputError(f"bins: {name!r} is not among the columns of `by`. {suggestion(str(name), variables)}")
        variables[name] = {"bins": cuts}
    systems = scores if isinstance(scores, Mapping) else {"system": scores}
    settings = {"direction": direction} if direction else {}
    data: dict[str, Any] = {
        "format": 1,
        "variables": variables,
        "intersections": [{"of": parts} for parts in crossed if len(parts) > 1],
        "threshold": {"target_fmr": target_fmr} if threshold is None else {"value": threshold},
        "systems": {name: {"comparisons": {"path": path, **settings}} for name, path in systems.items()},
    }
    return parse_plan(data | ({} if subjects is None else {"subjects": {"path": subjects}}), "the arguments")


def advice_without_plan(plan: Plan) -> str:
    """What to add to an error, whose remedy may be a plan key, for someone who has no plan."""
    if any("," in name for name in plan.variables):
        return "Give --by once for each variable, or cross several with +."
    return "Any other setting goes in a plan file. `evenmatch init FILE...` drafts one from your files."
