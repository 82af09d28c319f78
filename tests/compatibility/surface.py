"""The public surface, one fact to a line. To add what is new: python -m tests.compatibility.surface"""

import dataclasses
import inspect
from pathlib import Path
from typing import Literal, get_args, get_origin

import click

import evenmatch
from evenmatch.cli import main
from evenmatch.result.model import Provenance, row_types
from scripts.reference import is_model, nested

RELEASED = Path(__file__).with_name("released.txt")


def python_names(name, thing):
    yield f"python {name}"
    if inspect.isfunction(thing):
        for position, parameter in enumerate(inspect.signature(thing).parameters.values()):
            place = "by keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"at {position}"
            default = "required" if parameter.default is parameter.empty else f"= {parameter.default!r}"
            yield f"python {name}({parameter.name}) {place} {default}"
    elif inspect.ismodule(thing):
        for member in thing.__all__:
            yield from python_names(f"{name}.{member}", getattr(thing, member))
    elif inspect.isclass(thing) and not is_model(thing):
        fields = [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
        for member in sorted({*vars(thing), *fields}):
            if not member.startswith("_"):
                yield from python_names(f"{name}.{member}", getattr(thing, member, None))


def flags():
    context = click.Context(main)
    for name in main.list_commands(context):
        for parameter in main.get_command(context, name).params:
            for flag in parameter.opts:
                yield f"command {name} {flag}{' required' * parameter.required}"
                yield from (f"command {name} {flag} {choice}" for choice in getattr(parameter.type, "choices", ()))


def choices(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for argument in get_args(annotation) for choice in choices(argument)]


def fields(kind, model, path=""):
    for name, field in model.model_fields.items():
        key = f"{path}.{name}".lstrip(".")
        default = field.default if kind == "plan" and isinstance(field.default, str | int | float) else None
        yield f"{kind} {key}{' required' * field.is_required()}{'' if default is None else f' = {default!r}'}"
        yield from (f"{kind} {key} can be {choice!r}" for choice in choices(field.annotation))
        for inner, inner_path in nested(field.annotation, key):
            yield from fields(kind, inner, inner_path)


def surface():
    lines = {*python_names("evenmatch", evenmatch), *flags(), *fields("plan", evenmatch.Plan)}
    for name, model in {"provenance": Provenance, **row_types()}.items():
        lines.update(fields("results", model, name))
    return lines


def released():
    return set(RELEASED.read_text(encoding="utf-8").splitlines())


if __name__ == "__main__":
    RELEASED.write_text("\n".join(sorted(released() | surface())) + "\n", encoding="utf-8")
