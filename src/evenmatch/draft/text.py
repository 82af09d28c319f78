"""A draft as TOML: the keys that the files settle, and a prompt for each statement that applies."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, get_args, get_origin

import tomlkit
from pydantic import BaseModel

from evenmatch._descriptions import descriptions
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.conformance.planned import MAIN_METRICS, can_give
from evenmatch.draft.keys import Assumed, Draft, Noted, Open
from evenmatch.draft.trial import as_plan
from evenmatch.errors import printable
from evenmatch.plan.model import Plan
from evenmatch.plan.statements_text import PLACEHOLDER
from evenmatch.plan.systems import System
from evenmatch.plan.variables import Variable

_WIDTH = 116
_HEADER = "# A draft from `evenmatch init`. For numbers, only the keys marked OPEN must be filled in."
_STATEMENTS = "# ---- Statements for the standard: replace each TODO, and take off each # that you can"
_ASKED = ("options_presented", "voluntary")
_FIELDS_OF_KIND = {
    "gender": ("options_presented",),
    "ethnicity": (*_ASKED, "multi_select"),
    "birthplace": (*_ASKED, "finer_than_country", "grouping_rationale"),
    "residence": ("voluntary", "grouping_rationale"),
    "native_language": ("options_presented",),
    "weight": ("unit",),
    "height": ("unit",),
    "skin_lightness": ("scale", "instrument", "calibrated_in_environment"),
}
_EXAMPLES: dict[str, object] = {
    "groups": ["A", "B"], "options_presented": ["A", "B"], "multi_select": ";", "resolution": 1,
    "subjects_per_group": 500, "demographic_changes": 0, "finer_than_country": False,
}  # fmt: skip
_EXPECTED = {"fmr": 0.001, "fpir": 0.01}


def plan_text(draft: Draft, remarks: Sequence[str]) -> str:
    plan = as_plan(draft)
    blocks = [
        [_HEADER, *(line for remark in remarks for line in _comment(remark))],
        [
            "format = 1",
            *_prompts(plan, "title", "laboratory", "evaluation", "objectives"),
            _line("# approved = 2030-01-31", "The day that the plan was settled. `check --register` dates it too."),
            _line("# deviations = []", "After the test: none, or a [[deviations]] table for each."),
        ],
        ["# ---- The data"],
        *_data_blocks(draft, plan),
        [_STATEMENTS],
        *_study_blocks(plan),
        ["# ---- More that you can ask for", *_further(draft, plan)],
    ]
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _data_blocks(draft: Draft, plan: Plan) -> Iterator[list[str]]:
    for name, parts in draft.systems.items():
        for kind, keys in parts.items():
            own = plan.systems[name].threshold if kind == "threshold" else None
            yield [*_table(["systems", name, kind], keys), *(_prompts(own, "rationale") if own else ())]
        if plan.systems[name].verifies and not plan.systems[name].has_scores:
            stated = {"value": Noted(0.5, "that the decisions were made at"), "operational": True, "rationale": ""}
            yield _commented(_table(["systems", name, "threshold"], stated))
    if plan.threshold is not None:
        yield [*_table(["threshold"], draft.threshold), *_prompts(plan.threshold, "rationale")]
    tables = {"subjects": draft.subjects, "samples": draft.samples, "monitor": draft.monitor}
    yield from (_table([name], keys) for name, keys in tables.items() if keys)
    yield from (_table(["conditions", name], keys) for name, keys in draft.conditions.items())
    for name, keys in draft.variables.items():
        variable = plan.variables[name]
        fields = [field for field in _variable_fields(name, variable) if field not in keys]
        yield [*_table(["variables", name], keys), *_prompts(variable, *fields)]


def _further(draft: Draft, plan: Plan) -> Iterator[str]:
    metrics, first = _metrics(plan), next(iter(plan.variables), None)
    gap = {"metric": metrics[-1], "measure": "ratio_to_overall", "limit": 1.25}
    level = {
        "metric": metrics[0],
        "limit": _EXPECTED.get(metrics[0], 0.02),
        "scope": Noted("overall", "leave this out to hold each group to it"),
    }
    yield from _commented(["[[criteria]]", *_pairs(gap), "[[criteria]]", *_pairs(level)])
    if first is None:
        return
    if len(plan.variables) > 1:
        yield from _commented(["[[intersections]]", *_pairs({"of": list(plan.variables)[:2]})])
    if plan.threshold and (plan.threshold.target_fmr or plan.threshold.target_fpir):
        limit = Noted(
            plan.threshold.target_fmr or plan.threshold.target_fpir, "finds a threshold that holds every group to it"
        )
        yield from _commented(
            _table(["advice"], {"variable": first, "fmr" if plan.threshold.target_fmr else "fpir": limit})
        )


def _metrics(plan: Plan) -> list[str]:
    def gives(system: System, metric: str) -> bool:
        only_mated = system.comparisons is not None and system.comparisons.subject is not None
        return can_give(system, metric) and not (only_mated and metric_entry(metric).error == "false_positive")

    return [metric for metric in MAIN_METRICS if any(gives(system, metric) for system in plan.systems.values())]


def _variable_fields(name: str, variable: Variable) -> list[str]:
    kind = variable.kind_of(name)
    fields = ["kind"] * (kind is None) + ["method", "method_statement", "collected_with_samples"]
    fields += ["unit", "resolution", "grouping_rationale", "inferential_errors"] if variable.continuous else ["groups"]
    return list(dict.fromkeys([*fields, *_FIELDS_OF_KIND.get(kind or "", ())]))


def _study_blocks(plan: Plan) -> Iterator[list[str]]:
    systems, metrics = plan.systems.values(), _metrics(plan)
    matches, logs = any(s.verifies or s.searches for s in systems), any(s.transactions for s in systems)
    yield [
        "[application]",
        *_prompts(plan.application, "use_case", "component", "differences_from_operation"),
        *_prompts(plan.application, *["exception_procedures"] * logs),
        *(_line(f'consequences.{m} = "{PLACEHOLDER}"', _described(plan.application, "consequences")) for m in metrics),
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
    yield [_line("[effect]", _described(plan, "effect")), *(f"# {metric} = {{ ratio = 2.0 }}" for metric in metrics)]
    yield [_line("[expected]", _described(plan, "expected")), *(f"# {m} = {_EXPECTED.get(m, 0.02)}" for m in metrics)]
    yield [
        "[sample_size]",
        *_prompts(plan.sample_size, "subjects_per_group", "rationale"),
        _line(f"# trials_per_subject = {{ {metrics[-1]} = 5 }}", _described(plan.sample_size, "trials_per_subject")),
    ]


def _prompts(section: BaseModel, *fields: str) -> Iterator[str]:
    """A line for each field. A text holds a placeholder, and any other value is commented out."""
    for field in fields:
        kinds = get_args(type(section).model_fields[field].annotation)
        choices = next((get_args(kind) for kind in kinds if get_origin(kind) is Literal), ())
        about = f"One of: {', '.join(choices)}." if choices else _described(section, field)
        if field in _EXAMPLES or choices or bool in kinds:
            example = _EXAMPLES.get(field, choices[-1 if field == "kind" else 0] if choices else True)
            yield _line(f"# {field} = {_value(example)}", about)
        else:
            # A title is printed as it stands.
            yield _line(f'# {field} = ""' if field == "title" else f'{field} = "{PLACEHOLDER}"', about)


def _described(section: BaseModel, field: str) -> str:
    """The first sentence of its description."""
    return re.split(r"(?<=\.) (?=[A-Z`])", " ".join(descriptions(type(section))[field].split()))[0]


def _line(text: str, note: str) -> str:
    return f"{text:<36} # {printable(note)}" if note else text


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(printable(text), _WIDTH, subsequent_indent="  ")]


def _commented(lines: Sequence[str]) -> list[str]:
    return [f"# {line}" for line in lines]


def _table(path: Sequence[str], keys: Mapping[str, object]) -> list[str]:
    return [f"[{tomlkit.key(list(path)).as_string() if path[1:] else path[0]}]", *_pairs(keys)]


def _pairs(keys: Mapping[str, object]) -> Iterator[str]:
    for key, entry in keys.items():
        if isinstance(entry, Open):
            yield from _comment(f"OPEN: {entry.note}.")
            yield f'{key} = "{PLACEHOLDER}"'
        else:
            value, note = entry if isinstance(entry, Noted) else (entry, "")
            yield _line(f"{key} = {_value(value)}", f"check: {note}" if isinstance(entry, Assumed) else note)


def _value(value: object) -> str:
    if isinstance(value, dict):
        (table := tomlkit.inline_table()).update(value)
        return table.as_string()
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return str(tomlkit.item(value).as_string())
