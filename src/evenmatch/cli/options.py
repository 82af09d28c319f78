"""The options that several commands share, and the callbacks that parse the text of an option."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from evenmatch.errors import suggestion
from evenmatch.outputs import FORMATS

PATH = click.Path(path_type=Path)
GATE_EXIT_STATUS = 3
"""The status with which a command ends if `--fail-on` or `--strict` is tripped."""

_Decorator = Callable[[Any], Any]


def comma_separated(*choices: str) -> Callable[[click.Context, click.Parameter, str | None], tuple[str, ...]]:
    """Return a callback that reads a list of these choices, such as "json,html", in any case and without repeats."""

    def parse(ctx: click.Context, parameter: click.Parameter, text: str | None) -> tuple[str, ...]:
        items = [item.strip().lower() for item in (text or "").split(",") if item.strip()]
        for item in items:
            if item not in choices:
                raise click.BadParameter(f"{item!r} is not one of {', '.join(choices)}. {suggestion(item, choices)}")
        return tuple(dict.fromkeys(items))

    return parse


def repeatable_list(*choices: str) -> Callable[[click.Context, click.Parameter, tuple[str, ...]], tuple[str, ...]]:
    """Return a callback like `comma_separated` for an option that may be repeated. It refuses an empty list."""

    def parse(ctx: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...]:
        items = comma_separated(*choices)(ctx, parameter, ",".join(texts))
        if texts and not items:
            raise click.BadParameter(f"Give any of {', '.join(choices)}.")
        return items

    return parse


def whole_number(ctx: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    """Return an option's text as a whole number, which may be written as 1e9. Give it to click as a `callback`."""
    if text is None:
        return None
    with suppress(ValueError):
        number = float(text)
        if number.is_integer():
            return int(number)
    raise click.BadParameter(f"{text!r} is not a whole number such as 20000 or 1e9.")


def value_option(name: str, metavar: str, help: str, **settings: Any) -> _Decorator:
    """Return an option that takes a value, which the help calls `metavar`, and whose help shows any default."""
    return click.option(name, metavar=metavar, help=help, show_default=True, **settings)


def folder_option(default: str) -> _Decorator:
    """Return the option `--out`, for the folder to write to."""
    return value_option("--out", "DIR", "The folder to write to.", type=PATH, default=default)


def data_options(command: Any) -> Any:
    """Give a command the options that stand for a plan."""
    options = [
        value_option("--scores", "FILE", "In place of a plan: columns probe_subject, reference_subject and score."),
        value_option("--subjects", "FILE", "With --scores: a column subject, and the demographics."),
        value_option(
            "--by",
            "NAME",
            "With --scores: a column of groups, or several joined by +. Repeatable. To bin numbers, use a plan.",
            multiple=True,
        ),
        value_option("--threshold", "T", "With --scores: a fixed threshold.", type=float),
        value_option("--target-fmr", "P", "With --scores: set the threshold for this false match rate.", type=float),
        click.option(
            "--direction",
            type=click.Choice(["similarity", "distance"]),
            help="With --scores: whether high or low scores match.",
        ),
        click.option(
            "--absent",
            type=click.Choice(["non_match", "not_compared"]),
            help="With --scores: what a pair that is left out or blank means, in a list that holds only matches.",
        ),
    ]
    for option in reversed(options):  # The decorator that is applied last comes first in the help.
        command = option(command)
    return command


format_option = click.option(
    "--format",
    "formats",
    default="json,html",
    show_default=True,
    metavar="LIST",
    callback=comma_separated(*FORMATS),
    help=f"Any of {', '.join(FORMATS)}.",
)


def report_options(command: Any) -> Any:
    """Give a command the options that say where and how a report is written."""
    options = [
        folder_option("evenmatch-report"),
        format_option,
        click.option("--brief", is_flag=True, help="Write a brief of a few pages in place of the full report."),
        click.option(
            "--template",
            type=PATH,
            metavar="FILE",
            help="A Word file whose styles, header and footer report.docx takes. Implies the format docx.",
        ),
    ]
    for option in reversed(options):  # The decorator that is applied last comes first in the help.
        command = option(command)
    return command


public_option = click.option(
    "--public", is_flag=True, help="Blind the systems and suppress small groups, for publication."
)
