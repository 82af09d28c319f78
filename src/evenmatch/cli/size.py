"""`evenmatch size`."""

from typing import Any

import click

from evenmatch.catalogue.measures import LIMITABLE
from evenmatch.cli.options import PATH, valued


@click.command("size", short_help="How many people a study needs, or what a budget can detect.")
@valued(
    "--metric",
    "NAME",
    "A rate (fmr, fnmr, fpir, fnir, fter, ftar, ...), a mean duration or a mean score.",
    required=True,
)
@valued("--baseline", "P", "The value expected in the better group. A rate is a fraction: 0.01 is 1%.", type=float)
@valued("--benchmark", "P", "In place of --baseline: compare each group with this fixed level.", type=float)
@valued("--ratio", "R", "The gap to detect, as worse over better.", type=float)
@valued("--difference", "D", "The gap to detect, as worse minus better.", type=float)
@valued("--subjects", "N", "Work backwards from N people recruited per group.", type=int)
@valued("--budget", "B", "Work backwards from a budget for all groups.", type=float)
@valued("--limit", "L", "Show that equal groups stay within this limit.", type=float)
@valued(
    "--measure",
    "NAME",
    f"What --limit applies to: {', '.join(LIMITABLE)}. "
    "For a rate the default is ratio_to_overall, or rate if the limit is below 1.",
    type=click.Choice(LIMITABLE),
)
@valued("--sd", "S", "The standard deviation of one score or duration.", type=float)
@valued(
    "--trials-per-subject",
    "M",
    "Each person's trials. For fmr and non_mated_score, each pair's.",
    type=float,
    default=1,
)
@valued("--partners", "K", "How many others of their group each person is paired with.  [default: all]", type=int)
@valued(
    "--subject-share",
    "C",
    "How much of the scores' variance lies between people.  [default: 0.3, or 0.1 for pairs]",
    type=float,
)
@valued("--pair-share", "C", "The share of non-mated score variance due to the pair.  [default: 0.1]", type=float)
@valued(
    "--pilot", "RESULTS", "A pilot's results.json, for the subject share and any missing --baseline or --sd.", type=PATH
)
@valued("--system", "NAME", "Which system of the pilot, where it has several.")
@valued("--groups", "K", "The number of groups.", type=int, default=2)
@valued(
    "--comparisons", "K", "How many comparisons share alpha.  [default: as an evaluation of --groups makes]", type=int
)
@click.option("--alpha", type=float, default=0.05, show_default=True, help="The risk of a false alarm.")
@click.option(
    "--power",
    type=float,
    default=0.8,
    show_default=True,
    help="The chance of finding the gap, or of meeting the limit.",
)
@valued("--no-shows", "F", "The fraction of people recruited who give no data.", type=float, default=0)
@valued("--cost-per-subject", "C", "The cost of each person recruited.", type=float)
@valued("--curve", "FILE", "Draw the power curve in a .svg, .png or .pdf file.", type=PATH)
@click.option("--seed", type=int, default=0, show_default=True, help="The seed of --limit's simulation.")
@click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
def command(metric: str, as_json: bool, **arguments: Any) -> None:
    """How many people per group a study needs (6.10.3), or what a number of people can detect.

    Give one of --ratio, --difference, --subjects, --budget and --limit.

    \b
      evenmatch size --metric fnmr --baseline 0.03 --ratio 2 --trials-per-subject 5
    """
    from evenmatch.sizing.answer import size

    found = size(metric, **arguments)
    click.echo(found.to_json() if as_json else str(found))
