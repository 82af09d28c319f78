"""The tables of what differs between the plans of two results, and between their input files.

An input's *place* is the plan key that names it, such as `systems.a.comparisons.path`. A resubmission usually comes in
a file of another name, so inputs are paired by place first, then by path, and last by hash.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

from evenmatch.conformance.departures import plan_change_rows
from evenmatch.diffing.matching import Matching
from evenmatch.plan.model import Plan
from evenmatch.result.diff import InputChangeRow, PlanChangeRow
from evenmatch.result.model import InputFile, Results


def plan_difference_rows(matching: Matching) -> Iterator[PlanChangeRow]:
    """Yield a row for each key in which the two plans differ. Keys that only word the report are left out."""
    for row in plan_change_rows(_old_plan(matching), matching.new.plan):
        yield PlanChangeRow(**dict(row))


def _old_plan(matching: Matching) -> Plan:
    """Return the old plan with each system under its new name, so that a new name alone is no change."""
    plan = matching.old.plan
    systems = {matching.new_name(name): settings for name, settings in plan.systems.items()}
    criteria = []
    for criterion in plan.criteria:
        if isinstance(criterion.system, str):
            criteria.append(criterion.model_copy(update={"system": matching.new_name(criterion.system)}))
        else:
            names = tuple(matching.new_name(name) for name in criterion.named_systems)
            criteria.append(criterion.model_copy(update={"system": names or None}))
    return plan.model_copy(update={"systems": systems, "criteria": tuple(criteria)})


def input_change_rows(matching: Matching) -> Iterator[InputChangeRow]:
    """Yield a row for each input of either result: first those that both have, then the added, then the removed."""
    unpaired_old, unpaired_new = _data_inputs(matching.old.results), _data_inputs(matching.new.results)
    old_places, new_places = _places(_old_plan(matching)), _places(matching.new.plan)

    def has_same_place(old: InputFile, new: InputFile) -> bool:
        return not old_places.get(old.path, set()).isdisjoint(new_places.get(new.path, set()))

    likenesses: list[Callable[[InputFile, InputFile], bool]] = [
        lambda old, new: has_same_place(old, new) and old.sha256 == new.sha256,
        lambda old, new: has_same_place(old, new) and old.path == new.path,
        has_same_place,
        lambda old, new: old.path == new.path,
        lambda old, new: old.sha256 is not None and old.sha256 == new.sha256,
    ]
    for is_alike in likenesses:
        for new in list(unpaired_new):
            old = next((old for old in unpaired_old if is_alike(old, new)), None)
            if old is not None:
                unpaired_old.remove(old)
                unpaired_new.remove(new)
                yield InputChangeRow(
                    old=old.path, new=new.path, change=_by_hash(old, new), old_sha256=old.sha256, new_sha256=new.sha256
                )
    for new in unpaired_new:
        yield InputChangeRow(old=None, new=new.path, change="added", new_sha256=new.sha256)
    for old in unpaired_old:
        yield InputChangeRow(old=old.path, new=None, change="removed", old_sha256=old.sha256)


def _by_hash(old: InputFile, new: InputFile) -> Literal["same", "changed", "unknown"]:
    """Return whether two inputs have the same content, which is not known of a data frame."""
    if old.sha256 is None or new.sha256 is None:
        return "unknown"
    return "same" if old.sha256 == new.sha256 else "changed"


def _data_inputs(results: Results) -> list[InputFile]:
    """Return a result's inputs, each once, without any earlier result that it supersedes."""
    superseded = {row.sha256 for row in results.compared_results if row.sha256}
    return list({file.path: file for file in results.provenance.inputs if file.sha256 not in superseded}.values())


def _places(plan: Plan) -> dict[str, set[tuple[str, ...]]]:
    """Return the keys of a plan that hold each of its texts, among which are the paths of its inputs."""
    places: dict[str, set[tuple[str, ...]]] = {}

    def visit(key: tuple[str, ...], value: Any) -> None:
        if isinstance(value, str):
            places.setdefault(value.removeprefix("./"), set()).add(key)
        elif isinstance(value, Mapping):
            for name, item in value.items():
                visit((*key, name), item)
        elif isinstance(value, list):
            for item in value:
                visit(key, item)

    visit((), plan.model_dump(mode="json", include={"subjects", "samples", "systems"}))
    return places
