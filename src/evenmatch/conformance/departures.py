"""How the plan differs from its registered copy, and the data from the plan (7.1)."""

import json
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any, Literal

from evenmatch.conformance.evidence import Evidence
from evenmatch.conformance.planned import key_of, threshold_key
from evenmatch.conformance.wording import listed, series
from evenmatch.plan.model import Plan
from evenmatch.plan.statements_text import is_answer
from evenmatch.result.verdicts import DepartureRow

Change = tuple[str, str | None, str | None]
"""A key, what was planned, and what was found."""

WRITTEN_AFTERWARDS = (
    "deviations", "conclusions", "report", "hypotheses.*.outcome", "analysis.zero_rule_rationale",
    "data.started", "data.demographic_changes", "data.other_nonconformities", "data.inferential_errors",
)  # fmt: skip
_NAMED_BY = {"hypotheses": "id", "intersections": "of", "benchmarks": "metric"}
_LEAST_SHARE_OF_TARGET = 0.5


def departure_rows(evidence: Evidence) -> Iterator[DepartureRow]:
    plan, registration = evidence.plan, evidence.registration
    sources: dict[Literal["plan", "data"], list[Change]] = {
        "plan": list(plan_changes(registration.plan, plan)) if registration else [],
        "data": [] if evidence.planning else list(_data_changes(evidence)),
    }
    for source, changes in sources.items():
        for field, planned, found in changes:
            yield DepartureRow(source=source, field=field, planned=planned, found=found, reason=reason_for(plan, field))


def reason_for(plan: Plan, field: str) -> str | None:
    """The reason of the deviation that names this key, or else the narrowest table that holds it."""
    reasons = {entry.field: entry.reason for entry in plan.deviations or () if is_answer(entry.reason)}
    keys = [field[:end] for end in range(len(field), 0, -1) if field[end : end + 1] in ("", ".")]
    if field.endswith(".target_subjects"):
        keys += ["sample_size.subjects_per_group", "sample_size"]
    return next((reasons[key] for key in keys if key in reasons), None)


def plan_changes(before: Plan, after: Plan) -> Iterator[Change]:
    return _differences("", _tree(before), _tree(after))


def _tree(plan: Plan) -> dict[str, Any]:
    """The plan as nested tables, with the entries of its lists named, so that their order is no change."""
    tree = plan.model_dump(mode="json")
    for key, column in _NAMED_BY.items():
        tree[key] = {"+".join(entry[column]) if column == "of" else entry[column]: entry for entry in tree[key]}
    for key in ("criteria", "regressions"):
        tree[key] = {str(number): entry for number, entry in enumerate(tree[key], 1)}
    return tree


def _differences(key: str, before: Any, after: Any) -> Iterator[Change]:
    if before == after or any(fnmatchcase(key, pattern) for pattern in WRITTEN_AFTERWARDS):
        return
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for name in {**before, **after}:
            yield from _differences(f"{key}.{name}" if key else name, before.get(name), after.get(name))
    elif not (isinstance(before, str) and isinstance(after, str) and before.split() == after.split()):
        yield key, _shown(before), _shown(after)


def _shown(value: Any) -> str | None:
    if isinstance(value, Mapping):
        return (
            "{"
            + ", ".join(f"{key} = {_shown(item)}" for key, item in value.items() if item not in (None, [], {}))
            + "}"
        )
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _data_changes(evidence: Evidence) -> Iterator[Change]:
    plan = evidence.plan
    for variable, groups in evidence.shortfalls.items():
        yield (
            f"{key_of(plan, variable)}.target_subjects",
            series(f"{target:,} in {label!r}" for label, (_, target) in groups.items()),
            series(f"{found:,} in {label!r}" for label, (found, _) in groups.items()),
        )
    for variable in plan.variables:
        planned, sizes = evidence.planned_groups(variable), evidence.sizes[variable]
        absent, unplanned = (
            [label for label in planned or () if label not in sizes],
            evidence.unplanned(variable),
        )
        if planned and (absent or unplanned):
            found = [f"nobody in {listed(absent)}"] * bool(absent) + [f"also {listed(unplanned)}"] * bool(unplanned)
            yield f"variables.{variable}.groups", listed(planned), "; ".join(found)
    if lacking := [metric for metric in plan.analysis.metrics if not evidence.has(metric)]:
        yield "analysis.metrics", series(plan.analysis.metrics), f"no trials for {series(lacking)}"
    yield from _threshold_changes(evidence)


def _threshold_changes(evidence: Evidence) -> Iterator[Change]:
    """Targets that the data were too few or too tied to come near. Systems may share a key."""
    missed: dict[tuple[str, float], list[str]] = {}
    for row in evidence.results.thresholds:
        if row.target is not None and not _LEAST_SHARE_OF_TARGET <= (row.achieved or 0) / row.target <= 1 + 1e-9:
            key = f"{threshold_key(evidence.plan, row.system)}.target_{row.metric}"
            missed.setdefault((key, row.target), []).append(f"{row.achieved or 0:.3g} for {row.system!r}")
    for (key, target), achieved in missed.items():
        yield key, f"{target:g}", series(achieved)
