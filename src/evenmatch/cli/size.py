"""`evenmatch size`."""

from typing import Any

import click

from evenmatch.catalogue.measures import LIMITABLE
from evenmatch.cli.options import PATH


@click.command("size", short_help="How many people a study needs, or what a budget can detect.")
@click.option(
    "--metric",
    required=True,
    metavar="NAME",
    help="A rate (fmr, fnmr, fpir, fnir, fter, ftar, ...), a mean duration or a mean score.",
)
@click.option(
    "--baseline",
    type=float,
    metavar="P",
    help="The value expected in the better group. A rate is a fraction: 0.01 is 1%.",
)
@click.option(
    "--benchmark",
    type=float,
    metavar="P",
    help="In place of --baseline: compare each group with this fixed level.",
)
@click.option("--ratio", type=float, metavar="R", help="The gap to detect, as worse over better.")
@click.option("--difference", type=float, metavar="D", help="The gap to detect, as worse minus better.")
@click.option("--subjects", type=int, metavar="N", help="Work backwards from N people recruited per group.")
@click.option("--budget", type=float, metavar="B", help="Work backwards from a budget for all groups.")
@click.option("--limit", type=float, metavar="L", help="Show that equal groups stay within this limit.")
@click.option(
    "--measure",
    type=click.Choice(LIMITABLE),
    metavar="NAME",
    help=f"What --limit applies to: {', '.join(LIMITABLE)}. "
    "For a rate the default is ratio_to_overall, or rate if the limit is below 1.",
)
@click.option("--sd", type=float, metavar="S", help="The standard deviation of one score or duration.")
@click.option(
    "--trials-per-subject",
    type=float,
    default=1,
    show_default=True,
    metavar="M",
    help="Each person's trials. For fmr and non_mated_score, each pair's.",
)
@click.option(
    "--partners",
    type=int,
    metavar="K",
    help="How many others of their group each person is paired with.  [default: all]",
)
@click.option(
    "--subject-share",
    type=float,
    metavar="C",
    help="How much of the scores' variance lies between people.  [default: 0.3, or 0.1 for pairs]",
)
@click.option(
    "--pair-share",
    type=float,
    metavar="C",
    help="The share of non-mated score variance due to the pair.  [default: 0.1]",
)
@click.option(
    "--pilot",
    type=PATH,
    metavar="RESULTS",
    help="A pilot's results.json, for the subject share and any missing --baseline or --sd.",
)
@click.option("--system", metavar="NAME", help="Which system of the pilot, where it has several.")
@click.option("--groups", type=int, default=2, show_default=True, metavar="K", help="The number of groups.")
@click.option(
    "--comparisons",
    type=int,
    metavar="K",
    help="How many comparisons share alpha.  [default: as an evaluation of --groups makes]",
)
@click.option("--alpha", type=float, default=0.05, show_default=True, help="The risk of a false alarm.")
@click.option(
    "--power",
    type=float,
    default=0.8,
    show_default=True,
    help="The chance of finding the gap, or of meeting the limit.",
)
@click.option(
    "--no-shows",
    type=float,
    default=0,
    show_default=True,
    metavar="F",
    help="The fraction of people recruited who give no data.",
)
@click.option("--cost-per-subject", type=float, metavar="C", help="The cost of each person recruited.")
@click.option("--curve", type=PATH, metavar="FILE", help="Draw the power curve in a .svg, .png or .pdf file.")
@click.option("--seed", type=int, default=0, show_default=True, help="The seed of --limit's simulation.")
@click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
def command(metric: str, as_json: bool, **arguments: Any) -> None:
    """How many people per group a study needs (6.10.3), or what a number of people can detect.

    Give one of --ratio, --difference, --subjects, --budget and --limit.

    \b
      evenmatch size --metric fnmr --baseline 0.03 --ratio 2 --trials-per-subject 5
    """
    from evenmatch.api.size.answer import size

    found = size(metric, **arguments)
    click.echo(found.to_json() if as_json else str(found))
