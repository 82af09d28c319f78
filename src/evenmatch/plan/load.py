"""A plan from TOML or from a mapping, with errors that say what to change."""

import codecs
import os
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.plan.problems import PlanError

MAX_PLAN_BYTES = 4_000_000
_DATA_SUFFIXES = {".csv", ".tsv", ".parquet", ".xlsx", ".npy", ".gz", ".zip"}


def as_plan(plan: object) -> Plan:
    """A plan from any of the forms that the Python calls take."""
    if isinstance(plan, Plan):
        return plan
    if isinstance(plan, Mapping):
        return parse_plan(plan, "the plan")
    if isinstance(plan, str | os.PathLike):
        return load_plan(Path(plan))
    raise InputError(
        f"A plan is a path, a Plan or a mapping, and not a {type(plan).__name__}. "
        "To evaluate a table of scores, pass it as scores=..."
    )


def load_plan(path: Path) -> Plan:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_PLAN_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: the plan cannot be read ({error.strerror}). Check the path.") from error
    if path.suffix.casefold() in _DATA_SUFFIXES:
        raise InputError(
            f"{path}: this is a data file, and not a plan. Draft a plan for it with `evenmatch init`, "
            "or evaluate a table of scores with --scores."
        )
    if len(content) > MAX_PLAN_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_PLAN_BYTES:,} bytes for a plan. Is it a data file?")
    text = ""
    try:
        text = decode_plan(content)
        data = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}. {_toml_remedy(text, str(error))}") from error
    plan = parse_plan(data, str(path))
    plan._file = path
    return plan


def parse_plan(data: Mapping[str, Any], source: str) -> Plan:
    version = data.get("format")
    if isinstance(version, int) and version > 1:
        raise InputError(f"{source}: plan format {version} is newer than this evenmatch reads. Upgrade evenmatch.")
    try:
        return Plan.model_validate(data)
    except PlanError as error:
        raise InputError("\n".join(f"{source}: {problem}" for problem in error.problems)) from None


def decode_plan(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = content.decode("utf-16")
    else:
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = content.decode("cp1252")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _toml_remedy(text: str, error: str) -> str:
    """What to change. Most faults come from pasting out of a web page or a word processor."""
    if place := re.search(r"at line (\d+), column (\d+)", error):
        line = text.split("\n")[int(place[1]) - 1]
        character = line[int(place[2]) - 1 :][:1]
        if line.lstrip().startswith(("```", "~~~")):
            return "That line is a Markdown code fence. Delete it, and the one at the other end."
        if character and not character.isascii() and unicodedata.category(character) in ("Zs", "Cf", "Pd", "Sm"):
            return (
                f"The character there is U+{ord(character):04X}, {unicodedata.name(character).lower()}. "
                "Delete it or type the plain one, wherever it occurs."
            )
        if error.startswith(("Cannot overwrite", "Cannot declare")):
            return "A key or a table is given twice. Keep one."
    return "Text goes in straight quotes, and text with a backslash (a Windows path, a pattern) in single quotes."
