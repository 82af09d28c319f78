"""Write the reference pages in docs/reference from the code. Run with `make docs`."""

import dataclasses
import inspect
import json
import re
import types
from pathlib import Path
from typing import Annotated, Literal, Union, get_args, get_origin

import click
from pydantic import BaseModel

import evenmatch
from evenmatch._descriptions import descriptions
from evenmatch.cli import main
from evenmatch.result.frames import columns, meaning
from evenmatch.result.model import Provenance, Results, row_types

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "reference"
MARK = "<!-- The rest of this page is written by `make docs`. -->\n"
WORDS = {str: "text", int: "integer", float: "number", bool: "true or false", type(None): "null"}


def cell(text):
    return " ".join((text or "").split()).replace("|", "\\|")


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(cell, line))} |" for line in lines) + "\n"


def kind(annotation, nullable=False):
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return kind(arguments[0])
    if origin is Literal:
        return ", ".join(f"`{json.dumps(value)}`" for value in arguments)
    if origin in (Union, types.UnionType):
        return " or ".join(dict.fromkeys(kind(each) for each in arguments if nullable or each is not type(None)))
    if origin in (tuple, list):
        return f"list of {kind(arguments[0])}"
    if origin is dict:
        return f"table of {kind(arguments[1])}"
    return "table" if is_model(annotation) else WORDS.get(annotation, getattr(annotation, "__name__", "any"))


def is_model(annotation):
    return inspect.isclass(annotation) and not get_args(annotation) and issubclass(annotation, BaseModel)


def nested(annotation, path):
    """The models inside a field, each with its TOML path."""
    if is_model(annotation):
        yield annotation, path
    for argument in get_args(annotation):
        yield from nested(argument, path + {dict: ".NAME", tuple: "[]"}.get(get_origin(annotation), ""))


def heading(path):
    name = path.replace("[]", "")
    return f"`[[{name}]]`" if path.endswith("[]") else f"`[{name}]`" if path else "The top level"


def plan_sections(model, path, seen):
    if model in seen:
        yield f"## {heading(path)}\n\nThe same keys as {heading(seen[model])}.\n"
        return
    seen[model] = path
    rows, below = [], []
    for name, field in sorted(model.model_fields.items(), key=lambda item: not item[1].is_required()):
        below += nested(field.annotation, f"{path}.{name}".lstrip("."))
        default = field.default
        shown = (
            ""
            if field.default_factory or default in (None, (), {}) or isinstance(default, BaseModel)
            else f"`{json.dumps(default, default=str)}`"
        )
        rows.append(
            [
                f"`{name}`",
                kind(field.annotation),
                "required" if field.is_required() else shown,
                descriptions(model)[name],
            ]
        )
    yield f"## {heading(path)}\n\n{inspect.getdoc(model)}\n\n{table(['Key', 'Type', 'Default', 'Meaning'], rows)}"
    for inner, inner_path in dict.fromkeys(below):
        yield from plan_sections(inner, inner_path, seen)


def plan_page():
    return plan_sections(evenmatch.Plan, "", {})


def results_page():
    def fields(model, names, key=()):
        rows = []
        for name in names:
            types_allowed = kind(model.model_fields[name].annotation, nullable=True)
            rows.append([f"**`{name}`**" if name in key else f"`{name}`", types_allowed, meaning(model, name)])
        return table(["Column", "Type", "Meaning"], rows)

    yield f"## `provenance`\n\n{fields(Provenance, Provenance.model_fields)}"
    for name, row in row_types().items():
        yield f"## `{name}`\n\n{descriptions(Results)[name]}\n\n{fields(row, columns(row), row.key)}"


def command_page():
    root = click.Context(main, info_name="evenmatch", **main.context_settings, terminal_width=110)
    for name in main.list_commands(root):
        command = main.get_command(root, name)
        yield f"## `evenmatch {name}`\n\n```text\n{command.get_help(click.Context(command, root, name))}\n```\n"


def described(name, thing, level="##"):
    text = inspect.getdoc(thing) or ""
    text = re.sub(r"\n {8}(?=\S)", " ", text)
    text = re.sub(r"\n {4}(\w+): ", r"\n- `\1`: ", text).replace("Args:\n", "").replace("Raises:\n- ", "Raises ")
    # Markdown would take an example's prompts for quotation marks.
    text = re.sub(r"(?m)^>>> .*(?:\n.+)*", r"```pycon\n\g<0>\n```", text)
    if inspect.isfunction(thing):
        parameters = inspect.signature(thing).parameters.values()
        bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
        text = f"`{name.rpartition('.')[2]}{inspect.Signature(bare)}`\n\n{text}"
    if dataclasses.is_dataclass(thing):
        names = [field.name for field in dataclasses.fields(thing) if not field.name.startswith("_")]
        rows = [[f"`{field}`", descriptions(thing).get(field)] for field in names]
        text += f"\n\n{table(['Attribute', 'Meaning'], rows)}".rstrip()
    return f"{level} `{name}`\n\n{text}\n"


def python_page():
    for name in evenmatch.__all__:
        thing = getattr(evenmatch, name)
        yield described(f"evenmatch.{name}", thing)
        members = getattr(thing, "__all__", None) or (
            vars(thing) if inspect.isclass(thing) and not is_model(thing) else ()
        )
        for member in members:
            value = getattr(thing, member)
            if not member.startswith("_") and (inspect.isfunction(value) or isinstance(value, property)):
                yield described(f"{name}.{member}", value, "###")


def pages():
    """Each page's path and content. What stands above the mark is written by hand."""
    for name, sections in (
        ("plan", plan_page),
        ("results", results_page),
        ("command-line", command_page),
        ("python", python_page),
    ):
        path = FOLDER / f"{name}.md"
        yield path, "\n".join([path.read_text(encoding="utf-8").partition(MARK)[0] + MARK, *sections()])


if __name__ == "__main__":
    for page, content in pages():
        page.write_text(content, encoding="utf-8", newline="\n")
