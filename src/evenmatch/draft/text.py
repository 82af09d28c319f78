"""Writing a draft of a plan, the file that configures an evaluation, as commented TOML.

The text has three parts: the keys that say how to read the data, a prompt for each statement that the standard (ISO/IEC
19795-10) asks of such a study, and commented-out examples of further things to ask for. Terms used here:

- *Key* and *table* have their TOML meanings. A `Draft` has the drafted keys, and a `Plan` is the same once parsed.
- A value in the plan may be wrapped with a remark for the user: `Noted` only explains the value, `Assumed` asks the
  user to check it, and `Open` is a question that the user must answer, whose value is only a stand-in.
- A *prompt* is a line for the user to fill in, such as `laboratory = "TODO"`, with a comment that explains it.
- A *block* is a list of lines. A blank line separates one block from the next.
"""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, get_args, get_origin

import tomlkit
from pydantic import BaseModel

from evenmatch._descriptions import descriptions
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.conformance.planned import MAIN_METRICS, can_give
from evenmatch.draft.dry_run import plan_of
from evenmatch.draft.keys import Assumed, Draft, Noted, Open
from evenmatch.errors import printable
from evenmatch.plan.model import Plan, logs_verifications
from evenmatch.plan.statements import PLACEHOLDER
from evenmatch.plan.systems import System
from evenmatch.plan.variables import Variable

_COMMENT_WIDTH = 116
_REMARK_COLUMN = 36

# The statements that the standard asks about a variable of each kind, beyond those that it asks about every one.
_FIELDS_OF_KIND = {
    "gender": ("options_presented",),
    "ethnicity": ("options_presented", "voluntary", "multi_select"),
    "birthplace": ("options_presented", "voluntary", "finer_than_country", "grouping_rationale"),
    "residence": ("voluntary", "grouping_rationale"),
    "native_language": ("options_presented",),
    "weight": ("unit",),
    "height": ("unit",),
    "skin_lightness": ("scale", "instrument", "calibrated_in_environment"),
}
_EXAMPLE_VALUES: dict[str, object] = {
    "groups": ["A", "B"],
    "options_presented": ["A", "B"],
    "multi_select": ";",
    "resolution": 1,
    "subjects_per_group": 500,
    "demographic_changes": 0,
    "finer_than_country": False,
}


def plan_text(draft: Draft, heading_lines: Sequence[str]) -> str:
    """Return the text of a draft's plan file, with `heading_lines` as comments at its top."""
    plan = plan_of(draft)
    heading = ["# A draft from `evenmatch init`. For numbers, only the keys marked OPEN must be filled in."]
    for line in heading_lines:
        heading += _wrapped_comment(line)
    top_level_keys = [
        "format = 1",
        *_prompts(plan, "title", "laboratory", "evaluation", "objectives"),
        _with_remark("# approved = 2030-01-31", "The day that the plan was settled. `check --register` dates it too."),
        _with_remark("# deviations = []", "After the test: none, or a [[deviations]] table for each."),
    ]
    blocks = [
        heading,
        top_level_keys,
        ["# ---- The data"],
        *_system_blocks(draft, plan),
        *_shared_data_blocks(draft, plan),
        ["# ---- Statements for the standard: replace each TODO, and take off each # that you can"],
        *_study_blocks(plan),
        *_analysis_blocks(plan),
        ["# ---- More that you can ask for", *_commented_out(_further_examples(plan))],
    ]
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


# ---- The data


def _system_blocks(draft: Draft, plan: Plan) -> Iterator[list[str]]:
    """Yield a block for each table of each system."""
    for name, tables in draft.systems.items():
        system = plan.systems[name]
        for table_name, keys in tables.items():
            block = _table(["systems", name, table_name], keys)
            if table_name == "threshold" and system.threshold:
                block += _prompts(system.threshold, "rationale")
            yield block


def _shared_data_blocks(draft: Draft, plan: Plan) -> Iterator[list[str]]:
    """Yield the tables that all systems share: the threshold, the people and samples, conditions and variables."""
    if plan.threshold is not None:
        yield _table(["threshold"], draft.threshold) + _prompts(plan.threshold, "rationale")
    for name, keys in {"subjects": draft.subjects, "samples": draft.samples, "monitor": draft.monitor}.items():
        if keys:
            yield _table([name], keys)
    for name, keys in draft.conditions.items():
        yield _table(["conditions", name], keys)
    for name, keys in draft.variables.items():
        variable = plan.variables[name]
        unanswered = [field for field in _statements_on_variable(name, variable) if field not in keys]
        yield _table(["variables", name], keys) + _prompts(variable, *unanswered)


def _statements_on_variable(name: str, variable: Variable) -> list[str]:
    """Return the fields of a variable that the standard asks to be filled in."""
    kind = variable.kind_of(name)  # Which of the standard's variables it is, such as "sex", or None.
    fields = ["kind"] if kind is None else []
    fields += ["method", "method_statement", "collected_with_samples"]
    if variable.continuous:
        fields += ["unit", "resolution", "grouping_rationale", "inferential_errors"]
    else:
        fields.append("groups")
    if kind is not None:
        fields += _FIELDS_OF_KIND.get(kind, ())
    return list(dict.fromkeys(fields))


# ---- The statements and examples


def _main_metrics(plan: Plan) -> list[str]:
    """Return the main error rates that any of the plan's systems can give, and FRR if any logs whole attempts."""

    def gives(system: System, metric: str) -> bool:
        """Return whether the system has the data for a metric. Mated trials alone give no false positive rate."""
        if metric == "frr":
            return logs_verifications(system)
        if metric == "fter" and system.transactions and system.transactions.only_stage == "verify":
            return False
        is_false_positive = metric_entry(metric).error_type == "false_positive"
        has_no_impostors = system.comparisons is not None and system.has_only_own_attempts
        return can_give(system, metric) and not (has_no_impostors and is_false_positive)

    metrics = (*MAIN_METRICS, "frr")
    return [metric for metric in metrics if any(gives(system, metric) for system in plan.systems.values())]


def _example_rate(metric: str) -> float:
    """Return a typical value of an error rate, to show in an example."""
    return {"fmr": 0.001, "fpir": 0.01}.get(metric, 0.02)


def _study_blocks(plan: Plan) -> Iterator[list[str]]:
    """Yield the prompts on the application, the data, the design, the sampling and any gallery."""
    systems = plan.systems.values()
    application = ["[application]", *_prompts(plan.application, "use_case", "component", "differences_from_operation")]
    if any(system.transactions for system in systems):
        application += _prompts(plan.application, "exception_procedures")
    for metric in _main_metrics(plan):
        line = f'consequences.{metric} = "{PLACEHOLDER}"'
        application.append(_with_remark(line, _short_description(plan.application, "consequences")))
    yield application

    yield ["[data]", *_prompts(plan.data, "description", "origin", "identity_ground_truth", "demographic_changes")]

    design = ["[design]", *_prompts(plan.design, "factors", "controls")]
    if any(system.verifies or system.searches for system in systems):  # Some system is 1:1 or 1:N, and not only a log.
        design += _prompts(plan.design, "mated_cohorts", "non_mated_cohorts")
    yield design + _prompts(plan.design, "validity")

    yield ["[sampling]", *_prompts(plan.sampling, *type(plan.sampling).model_fields)]
    if any(system.searches for system in systems):
        yield ["[gallery]", *_prompts(plan.gallery, "design", "rationale")]


def _analysis_blocks(plan: Plan) -> Iterator[list[str]]:
    """Yield the settings of the analysis, and the prompts on the effects, rates and sample size that were planned."""
    metrics = _main_metrics(plan)
    settings = {
        "metrics": metrics,
        "measures": ["difference", "ratio"],
        "tests": ["pairwise_holm"],
        "confidence": plan.analysis.confidence,
        "power": plan.analysis.power,
    }
    yield _table(["analysis"], settings) + _prompts(plan.analysis, "description")
    yield [
        _with_remark("[effect]", _short_description(plan, "effect")),
        *(f"# {metric} = {{ ratio = 2.0 }}" for metric in metrics),
    ]
    yield [
        _with_remark("[expected]", _short_description(plan, "expected")),
        *(f"# {metric} = {_example_rate(metric)}" for metric in metrics),
    ]
    trials_example = f"# trials_per_subject = {{ {metrics[-1]} = 5 }}"
    yield [
        "[sample_size]",
        *_prompts(plan.sample_size, "subjects_per_group", "rationale"),
        _with_remark(trials_example, _short_description(plan.sample_size, "trials_per_subject")),
    ]


def _further_examples(plan: Plan) -> list[str]:
    """Return examples of two criteria and, where they apply, of an intersection and of advice on a threshold."""
    metrics = _main_metrics(plan)
    limit_on_gap = {"metric": metrics[-1], "measure": "ratio_to_overall", "limit": 1.25}
    limit_on_rate = {
        "metric": metrics[0],
        "limit": _example_rate(metrics[0]),
        "scope": Noted("overall", "leave this out to hold each group to it"),
    }
    lines = ["[[criteria]]", *_key_lines(limit_on_gap), "[[criteria]]", *_key_lines(limit_on_rate)]
    variables = list(plan.variables)
    if len(variables) > 1:
        lines += ["[[intersections]]", *_key_lines({"of": variables[:2]})]
    if variables and plan.threshold and (target := plan.threshold.target_fmr or plan.threshold.target_fpir):
        metric = "fmr" if plan.threshold.target_fmr else "fpir"
        limit = Noted(target, "finds a threshold that holds every group to it")
        lines += _table(["advice"], {"variable": variables[0], metric: limit})
    return lines


def _prompts(section: BaseModel, *fields: str) -> list[str]:
    """Return a line for each of these fields of a section of the plan, which asks the user to fill it in."""
    return [_prompt(section, field) for field in fields]


def _prompt(section: BaseModel, field: str) -> str:
    """Return the prompt for one field. Free text gets a placeholder, and any other value a commented-out example."""
    # These are the alternatives of the field's type, such as `bool` and None.
    types = get_args(type(section).model_fields[field].annotation)
    choices = next((get_args(option) for option in types if get_origin(option) is Literal), ())
    if choices:
        example = choices[-1] if field == "kind" else choices[0]  # The last kind is "other".
        return _with_remark(f"# {field} = {_toml_value(example)}", f"One of: {', '.join(choices)}.")
    if field in _EXAMPLE_VALUES:
        line = f"# {field} = {_toml_value(_EXAMPLE_VALUES[field])}"
    elif bool in types:
        line = f"# {field} = true"
    elif field == "title":  # A title is printed as it stands, so it must not hold a placeholder.
        line = '# title = ""'
    else:
        line = f'{field} = "{PLACEHOLDER}"'
    return _with_remark(line, _short_description(section, field))


def _short_description(section: BaseModel, field: str) -> str:
    """Return the first sentence of a field's docstring."""
    description = " ".join(descriptions(type(section))[field].split())
    return re.split(r"(?<=\.) (?=[A-Z`])", description)[0]


# ---- Lines of TOML


def _with_remark(line: str, remark: str) -> str:
    """Return a line with a comment at its end, unless the remark is empty."""
    return f"{line:<{_REMARK_COLUMN}} # {printable(remark)}" if remark else line


def _wrapped_comment(text: str) -> list[str]:
    """Return a text as lines of comment, with those after the first indented."""
    return _commented_out(textwrap.wrap(printable(text), _COMMENT_WIDTH, subsequent_indent="  "))


def _commented_out(lines: Sequence[str]) -> list[str]:
    """Return the lines with a comment mark before each."""
    return [f"# {line}" for line in lines]


def _table(path: Sequence[str], keys: Mapping[str, object]) -> list[str]:
    """Return the header and the keys of a table, whose dotted name has the parts in `path`."""
    name = tomlkit.key(list(path)).as_string() if len(path) > 1 else path[0]
    return [f"[{name}]", *_key_lines(keys)]


def _key_lines(keys: Mapping[str, object], prefix: str = "") -> list[str]:
    """Return the lines for some keys. An open key gets its question above it, and any other its remark beside it."""
    lines = []
    for name, entry in keys.items():
        key = prefix + tomlkit.key(name).as_string()
        if name == "values" and isinstance(entry, dict):  # A log's codes get a line each.
            lines += _key_lines(entry, prefix="values.")
        elif isinstance(entry, Open):
            lines += _wrapped_comment(f"OPEN: {entry.remark}.")
            lines.append(f'{key} = "{PLACEHOLDER}"')
        elif isinstance(entry, Noted):
            remark = f"check: {entry.remark}" if isinstance(entry, Assumed) else entry.remark
            lines.append(_with_remark(f"{key} = {_toml_value(entry.value)}", remark))
        else:
            lines.append(f"{key} = {_toml_value(entry)}")
    return lines


def _toml_value(value: object) -> str:
    """Return a value as TOML on one line. A text with backslashes goes in single quotes, where it needs no escapes."""
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update(value)
        return table.as_string()
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return str(tomlkit.item(value).as_string())
