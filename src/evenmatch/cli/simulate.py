from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from evenmatch.cli.options import PATH
from evenmatch.errors import printable


def _count(ctx: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    """A whole number, which may be written as 1e9."""
    if text is None:
        return None
    try:
        if float(text).is_integer():
            return int(float(text))
    except ValueError:
        pass
    raise click.BadParameter(f"{text!r} is not a whole number such as 20000 or 1e9.")


def _option(name: str, default: object, metavar: str, help: str, **more: Any) -> Callable[[Any], Any]:
    return click.option(name, default=default, show_default=True, metavar=metavar, help=help, **more)


@click.command("simulate")
@click.argument(
    "kind",
    type=click.Choice(["comparisons", "group_thresholds", "searches", "transactions", "embeddings", "gate"]),
    default="comparisons",
    metavar="[KIND]",
)
@_option("--out", "evenmatch-simulation", "DIR", "The folder to write to.", type=PATH)
@_option("--subjects", "2000", "N", "The number of people.", callback=_count)
@_option(
    "--rows", None, "N", "Each system's comparisons, candidates, transactions, vectors or attempts.", callback=_count
)
@_option("--groups", 8, "N", "Groups in the intersection of two sexes and N/2 regions.")
@_option("--systems", 1, "N", "Systems that face the same trials.")
@_option("--fmr", 1e-3, "P", "The overall FMR or FPIR at the true threshold.")
@_option("--fnmr", 0.02, "P", "The best-served group's FNMR, FNIR, FtER and FtAR.")
@_option("--ratio", 2.0, "R", "The worst-served group's error rate over the best-served one's.")
@_option("--mated-share", 0.02, "P", "The share of 1:1 comparisons that are mated.")
@_option("--subject-share", 0.3, "C", "The person's share of a mated score's variance.")
@_option("--pair-share", 0.1, "C", "The pair's share of a non-mated score's variance.")
@click.option("--continuous", is_flag=True, help="Add age and skin lightness, with planted effects.")
@click.option(
    "--plant",
    multiple=True,
    type=click.Choice(["confounder", "subgroup", "change"]),
    help="For a gate: what multiplies the FNMR by the ratio. May be repeated. Default: all three.",
)
@_option("--format", "csv", "FORMAT", "csv or parquet.", type=click.Choice(["csv", "parquet"]))
@_option("--seed", 0, "N", "The same options and seed give the same data.")
def command(out: Path, **settings: Any) -> None:
    """Write a synthetic study with known true rates.

    KIND is comparisons (the default), group_thresholds, searches, transactions, embeddings or gate.
    """
    from evenmatch.api.simulate import simulate

    simulation = simulate(out, **settings)
    for path in simulation.files:
        click.echo(f"Wrote {printable(str(path))}")
    click.echo(f"Next: evenmatch evaluate {printable(str(simulation.plan))}")
