"""A draft as TOML: the keys that the files settle, and a prompt for each statement that applies."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, get_args, get_origin

import tomlkit
from pydantic import BaseModel

from evenmatch._descriptions import descriptions
from evenmatch.api.draft.tables import Keys, Noted
from evenmatch.conformance.planned import MAIN_METRICS, can_give
from evenmatch.errors import printable
from evenmatch.plan.load import parse_plan
from evenmatch.plan.model import Plan
from evenmatch.plan.statements_text import PLACEHOLDER
from evenmatch.plan.variables import Variable

_WIDTH = 108
_HEADER = """\
# A draft from `evenmatch init`. Replace each TODO, and take the # off the lines that you can fill in.
#   evenmatch check PLAN       lists what the standard still asks for
#   evenmatch evaluate PLAN    gives the numbers, whether or not the statements are written"""
_ASKED = ("options_presented", "voluntary")
_OTHERWISE = ("deviation_reason", "inferential_errors")
_FIELDS_OF_KIND = {
    "gender": ("options_presented", *_OTHERWISE),
    "ethnicity": (*_ASKED, "multi_select", *_OTHERWISE),
    "birthplace": (*_ASKED, "finer_than_country", "grouping_rationale"),
    "residence": ("voluntary", "grouping_rationale"),
    "native_language": ("options_presented",),
    "weight": ("unit",),
    "height": ("unit",),
    "skin_lightness": ("scale", "instrument", "calibrated_in_environment", *_OTHERWISE),
}
_EXAMPLES: dict[str, object] = {
    "groups": ["A", "B"], "options_presented": ["A", "B"], "multi_select": ";", "resolution": 1,
    "subjects_per_group": 500, "demographic_changes": 0, "finer_than_country": False,
}  # fmt: skip
_EXPECTED = {"fmr": 0.001, "fpir": 0.01}


def plan_text(draft: Keys, remarks: Sequence[str]) -> str:
    plan = parse_plan({"format": 1, **_plain(draft)}, "the draft")
    blocks = [
        [_HEADER, *(line for remark in remarks for line in _comment(remark))],
        [
            "format = 1",
            *_prompts(plan, "title", "laboratory", "evaluation", "objectives"),
            *_comment("The day that the plan was settled. `evenmatch check --register` dates it too."),
            "# approved = 2030-01-31",
            *_comment("After the test: an empty list, or a [[deviations]] table with `field` and `reason` for each."),
            "# deviations = []",
        ],
        ["# ---- The data"],
        *_data_blocks(draft, plan),
        ["# ---- The study"],
        *_study_blocks(plan),
    ]
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _data_blocks(draft: Mapping[str, Any], plan: Plan) -> Iterator[list[str]]:
    for key in ("subjects", "samples"):
        if key in draft:
            yield _table([key], draft[key])
    for name, keys in draft.get("variables", {}).items():
        variable = plan.variables[name]
        fields = [field for field in _variable_fields(name, variable) if field not in keys]
        yield [*_table(["variables", name], keys), *_prompts(variable, *fields)]
    if len(plan.variables) > 1:
        yield _commented(["[[intersections]]", *_pairs({"of": list(plan.variables)[:2]})])
    if plan.threshold is not None:
        yield [*_table(["threshold"], draft["threshold"]), *_prompts(plan.threshold, "rationale")]
    for name, parts in draft["systems"].items():
        for kind, keys in parts.items():
            own = plan.systems[name].threshold if kind == "threshold" else None
            yield [*_table(["systems", name, kind], keys), *(_prompts(own, "rationale") if own else ())]
        if plan.systems[name].verifies and not plan.systems[name].has_scores:
            stated = {"value": Noted(0.5, "that the decisions were made at"), "operational": True, "rationale": ""}
            yield _commented(_table(["systems", name, "threshold"], stated))
    yield from _group_thresholds(draft, plan)


def _group_thresholds(draft: Mapping[str, Any], plan: Plan) -> Iterator[list[str]]:
    """How to say that a system varies its threshold, shown on the first that could."""
    systems = [
        name
        for name, system in plan.systems.items()
        if system.has_scores and not system.embeddings and not system.threshold
    ]
    if systems and plan.variables:
        name = next(iter(plan.variables))
        keys = {
            "column": Noted("COLUMN", "the system's own label, on the trial rows or in the subject table"),
            "variable": name,
            "values": dict.fromkeys(_plain(draft["variables"][name]).get("groups", ["A", "B"])[:4], 0.5),
        }
        yield [
            *_comment("Only for a system that picks its threshold by the person's group (7.4.5):"),
            *_commented(_table(["systems", systems[0], "threshold", "by_group"], keys)),
        ]


def _variable_fields(name: str, variable: Variable) -> list[str]:
    kind = variable.kind_of(name)
    fields = ["kind"] * (kind is None) + ["method", "method_statement", "collected_with_samples"]
    fields += ["unit", "resolution", "grouping_rationale", "inferential_errors"] if variable.continuous else ["groups"]
    return list(dict.fromkeys([*fields, *_FIELDS_OF_KIND.get(kind or "", ())]))


def _study_blocks(plan: Plan) -> Iterator[list[str]]:
    systems = plan.systems.values()
    metrics = [metric for metric in MAIN_METRICS if any(can_give(system, metric) for system in systems)]
    matches, logs = any(s.verifies or s.searches for s in systems), any(s.transactions for s in systems)
    yield [
        "[application]",
        *_prompts(plan.application, "use_case", "component", "differences_from_operation"),
        *_prompts(plan.application, *["exception_procedures"] * logs),
        *_described(plan.application, "consequences"),
        *(f'consequences.{metric} = "{PLACEHOLDER}"' for metric in metrics),
    ]
    yield ["[data]", *_prompts(plan.data, "description", "origin", "identity_ground_truth", "demographic_changes")]
    cohorts = ["mated_cohorts", "non_mated_cohorts"] * matches
    yield ["[design]", *_prompts(plan.design, "factors", "controls", *cohorts, "validity")]
    yield ["[sampling]", *_prompts(plan.sampling, *type(plan.sampling).model_fields)]
    if any(system.searches for system in systems):
        yield ["[gallery]", *_prompts(plan.gallery, "design", "rationale")]
    settings = {
        "metrics": metrics, "measures": ["difference", "ratio"], "tests": ["pairwise_holm"],
        "confidence": plan.analysis.confidence, "power": plan.analysis.power,
    }  # fmt: skip
    yield [*_table(["analysis"], settings), *_prompts(plan.analysis, "description")]
    yield ["[effect]", *_described(plan, "effect"), *(f"# {metric} = {{ ratio = 2.0 }}" for metric in metrics)]
    yield ["[expected]", *_described(plan, "expected"), *(f"# {m} = {_EXPECTED.get(m, 0.02)}" for m in metrics)]
    yield [
        "[sample_size]",
        *_prompts(plan.sample_size, "subjects_per_group", "rationale"),
        *_described(plan.sample_size, "trials_per_subject"),
        f"# trials_per_subject = {{ {metrics[-1]} = 5 }}",
    ]
    if plan.variables:
        hypothesis = {"id": "H1", "statement": "", "metric": metrics[-1], "variable": next(iter(plan.variables))}
        expect = Noted("equivalent", 'or "different", or "higher" or "lower" with a group')
        yield _commented(["[[hypotheses]]", *_pairs(hypothesis | {"expect": expect})])
    yield _commented(["[[criteria]]", *_pairs({"metric": metrics[-1], "measure": "ratio_to_overall", "limit": 1.25})])


def _prompts(section: BaseModel, *fields: str) -> Iterator[str]:
    """Each field under its description. A text holds a placeholder, and any other value is commented out."""
    for field in fields:
        annotation = type(section).model_fields[field].annotation
        kinds = get_args(annotation)
        choices = next((get_args(kind) for kind in kinds if get_origin(kind) is Literal), ())
        yield from _described(section, field, f" One of: {', '.join(choices)}." if choices else "")
        if field in _EXAMPLES or choices or bool in kinds:
            example = _EXAMPLES.get(field, choices[-1 if field == "kind" else 0] if choices else True)
            yield from _commented(_pairs({field: example}))
        else:
            # A title is printed as it stands, and a reason for a deviation is seldom needed.
            seldom = field == "title" or (
                field in _OTHERWISE and not (field == "inferential_errors" and getattr(section, "continuous", False))
            )
            yield f'# {field} = ""' if seldom else f'{field} = "{PLACEHOLDER}"'


def _described(section: BaseModel, field: str, more: str = "") -> list[str]:
    return _comment(f"{descriptions(type(section))[field]}{more}")


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(printable(" ".join(text.split())), _WIDTH)]


def _commented(lines: Sequence[str]) -> list[str]:
    return [f"# {line}" for line in lines]


def _table(path: Sequence[str], keys: Mapping[str, object]) -> list[str]:
    return [f"[{tomlkit.key(list(path)).as_string() if path[1:] else path[0]}]", *_pairs(keys)]


def _pairs(keys: Mapping[str, object]) -> list[str]:
    lines = []
    for key, entry in keys.items():
        value, note = entry if isinstance(entry, Noted) else (entry, "")
        if isinstance(value, dict):
            (item := tomlkit.inline_table()).update(value)
        line = f"{key} = {(item if isinstance(value, dict) else tomlkit.item(value)).as_string()}"
        lines.append(f"{line:<34} # {printable(note)}" if note else line)
    return lines


def _plain(entry: Any) -> Any:
    if isinstance(entry, Noted):
        return entry.value
    return {key: _plain(value) for key, value in entry.items()} if isinstance(entry, dict) else entry
