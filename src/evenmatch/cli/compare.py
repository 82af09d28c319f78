"""`evenmatch compare`."""

from pathlib import Path

import click

from evenmatch.cli import options


@click.command("compare", short_help="Compare many systems from published figures or earlier results.")
@click.argument("tables", nargs=-1, required=True, type=options.PATH, metavar="TABLE...")
@click.option("--aggregate", is_flag=True, help="Also give FDR, Inequity Rate and GARBE, outside the standard.")
@click.option(
    "--weight", type=click.FloatRange(0, 1), metavar="ALPHA",
    help="The weight of false matches in those aggregates. Implies --aggregate.  [default: 0.5]",
)  # fmt: skip
@options.out
@options.formats
@options.brief
@options.template
def command(
    tables: tuple[Path, ...], aggregate: bool, weight: float | None, out: Path, formats: tuple[str, ...],
    brief: bool, template: Path | None,
) -> None:  # fmt: skip
    """Compare systems, and draw a short list from the Pareto fronts of accuracy against evenness.

    Each TABLE is a wide table (Algorithm, FNMR.GROUP, FMR.GROUP, ...), a long one (system, group, metric, and
    rate or errors and trials), or the results.json of an evaluation.
    """
    from evenmatch.api.compare import compare
    from evenmatch.api.output import deliver
    from evenmatch.api.result import check_output

    check_output(out, formats, template)
    aggregate |= weight is not None
    result = compare(tables, aggregate=aggregate, weight=0.5 if weight is None else weight)
    deliver(result, out, formats, brief=brief, template=template)
