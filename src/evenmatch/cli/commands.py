"""The commands. Each declares its options, makes a public call, and prints what came of it.

The docstring of a command is its help. A command imports the rest of evenmatch only when it runs, so that showing help
needs no heavy library. The public calls are reached as `evenmatch.NAME`, which imports them on first use.

Text that comes from the user's files or paths goes through `printable`, which escapes control characters.
"""

from pathlib import Path
from typing import Any

import click

import evenmatch
from evenmatch.catalogue.measures import LIMITABLE
from evenmatch.catalogue.reasons import FAILURE_KINDS
from evenmatch.cli.diff import diff_command
from evenmatch.cli.inspect import inspect_command
from evenmatch.cli.options import (
    GATE_EXIT_STATUS,
    PATH,
    comma_separated,
    data_options,
    folder_option,
    public_option,
    repeatable_list,
    report_options,
    value_option,
    whole_number,
)
from evenmatch.errors import printable
from evenmatch.outputs import FORMATS, check_formats

_DEFAULT_FORMATS = ("json", "html")
_PLAN_FOLDER = Path("evenmatch-plan")


@click.command("demo")
@folder_option("evenmatch-demo")
def demo_command(out: Path) -> None:
    """Run a synthetic study, and leave its files, plan and report."""
    from evenmatch.api.demo import write_demo
    from evenmatch.cli.output import write_and_summarise

    plan = write_demo(out)
    write_and_summarise(evenmatch.evaluate(plan), out, _DEFAULT_FORMATS)
    click.echo(f"The data are synthetic. To evaluate your own, start from a copy of {printable(str(plan))}")


@click.command("evaluate")
@click.argument("plan", type=PATH, required=False)
@data_options
@report_options
@value_option(
    "--fail-on",
    "LIST",
    'Exit with 3 for any of: fail or inconclusive (a criterion), conformance (a "shall" not kept), alarm.',
    multiple=True,
    callback=repeatable_list(*FAILURE_KINDS),
)
@click.option("--strict", is_flag=True, help="The same as --fail-on with all four.")
@public_option
@value_option("--scheduler", "ADDRESS", "Run on this Dask scheduler. `local` starts workers here.")
@value_option(
    "--skip",
    "LIST",
    "Leave out any of scores, sweep and robustness, for speed.",
    callback=comma_separated("scores", "sweep", "robustness"),
)
def evaluate_command(
    plan: Path | None,
    out: Path,
    formats: tuple[str, ...],
    brief: bool,
    template: Path | None,
    fail_on: tuple[str, ...],
    strict: bool,
    public: bool,
    **arguments: Any,
) -> None:
    """Measure the differentials, and write the report."""
    from evenmatch.api.output_folder import check_output
    from evenmatch.api.revision import check_keeps_superseded
    from evenmatch.cli.output import print_gate, write_and_summarise

    check_output(out, formats, template, public)  # Fail before a long run if its outputs could not be written.
    if plan is not None:
        check_keeps_superseded(plan, out)
    result = evenmatch.evaluate(plan, **arguments)
    write_and_summarise(result, out, formats, public, brief, template)
    if strict or fail_on:
        is_tripped = print_gate(result, fail_on, strict, public)
        if is_tripped:
            raise SystemExit(GATE_EXIT_STATUS)


@click.command("init")
@click.argument("files", type=PATH, nargs=-1, metavar="[FILE]...")
@value_option("--out", "PLAN", "The file to write. It must not exist.", type=PATH, default="plan.toml")
@click.option("--no-input", is_flag=True, help="Ask nothing, even at a terminal. Questions are written in the plan.")
@click.option("--statements", is_flag=True, help="Also write a prompt for each statement that the standard asks for.")
def init_command(files: tuple[Path, ...], out: Path, no_input: bool, statements: bool) -> None:
    """Draft a plan from your data files, and ask what they do not settle."""
    from evenmatch.cli.dialogue import ask_questions, is_at_terminal, print_draft
    from evenmatch.draft.write import Drafting

    drafting = Drafting(files, out)
    if no_input or not is_at_terminal():
        drafting.try_on_data()
    else:
        try:
            ask_questions(drafting)
        except KeyboardInterrupt:
            click.echo()
            print_draft(drafting.write(statements), out)
            raise
    print_draft(drafting.write(statements), out)


@click.command("check")
@click.argument("plan", type=PATH)
@click.option("--add-statements", is_flag=True, help="First add to the plan a prompt for each statement that it lacks.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, in the form of results.json.")
@click.option("--register", is_flag=True, help="Store a dated copy beside the plan. Later changes are listed.")
@click.option(
    "--out",
    type=PATH,
    metavar="DIR",
    help=f"Write the test-plan document to this folder. With --format alone: {_PLAN_FOLDER}.",
)
@click.option(
    "--format",
    "formats",
    metavar="LIST",
    callback=comma_separated(*FORMATS),
    help=f"Any of {', '.join(FORMATS)}. With --out alone: json,html.",
)
def check_command(
    plan: Path, add_statements: bool, as_json: bool, register: bool, out: Path | None, formats: tuple[str, ...]
) -> None:
    """Audit a plan before there are data."""
    from evenmatch.cli.output import print_json, print_registration, summarise, write_and_summarise

    # The test-plan document is written if either a folder or a format is given.
    if formats and out is None:
        out = _PLAN_FOLDER
    formats = formats or _DEFAULT_FORMATS
    check_formats(formats)  # Fail before the plan is registered if a format cannot be written.
    if add_statements:
        from evenmatch.draft.statements import add_statements_to

        click.echo(f"Added {add_statements_to(plan):,} lines to {printable(str(plan))}.", err=as_json)
    result = evenmatch.check(plan, register=register)
    if as_json:
        if out is not None:
            result.write(out, formats)
        print_json(result)
    elif out is not None:
        write_and_summarise(result, out, formats)
    else:
        summarise(result)
    if register:
        print_registration(result, plan, to_stderr=as_json)


@click.command("size", short_help="How many people a study needs, or what a budget can detect.")
@value_option(
    "--metric",
    "NAME",
    "A rate (fmr, fnmr, frr, gfrr, far, fpir, fnir, fter, ftar, ...), a mean duration or a mean score.",
    required=True,
)
@value_option(
    "--baseline", "P", "The value expected in the better group. A rate is a fraction: 0.01 is 1%.", type=float
)
@value_option("--benchmark", "P", "In place of --baseline: compare each group with this fixed level.", type=float)
@value_option("--ratio", "R", "The gap to detect, as worse over better.", type=float)
@value_option("--difference", "D", "The gap to detect, as worse minus better.", type=float)
@value_option("--subjects", "N", "Work backwards from N people recruited per group.", type=int)
@value_option("--budget", "B", "Work backwards from a budget for all groups.", type=float)
@value_option("--limit", "L", "Show that equal groups stay within this limit.", type=float)
@value_option(
    "--measure",
    "NAME",
    f"What --limit applies to: {', '.join(LIMITABLE)}. "
    "For a rate the default is ratio_to_overall, or rate if the limit is below 1.",
    type=click.Choice(LIMITABLE),
)
@value_option("--sd", "S", "The standard deviation of one score or duration.", type=float)
@value_option(
    "--trials-per-subject",
    "M",
    "Each person's trials. For fmr, far and non_mated_score, each pair's.",
    type=float,
    default=1,
)
@value_option("--partners", "K", "How many others of their group each person is paired with.  [default: all]", type=int)
@value_option(
    "--subject-share",
    "C",
    "How much of the scores' variance lies between people.  [default: 0.3, or 0.1 for pairs]",
    type=float,
)
@value_option("--pair-share", "C", "The share of non-mated score variance due to the pair.  [default: 0.1]", type=float)
@value_option(
    "--pilot", "RESULTS", "A pilot's results.json, for the subject share and any missing --baseline or --sd.", type=PATH
)
@value_option("--system", "NAME", "Which system of the pilot, where it has several.")
@value_option("--groups", "K", "The number of groups.", type=int, default=2)
@value_option(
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
@value_option("--no-shows", "F", "The fraction of people recruited who give no data.", type=float, default=0)
@value_option("--cost-per-subject", "C", "The cost of each person recruited.", type=float)
@value_option("--curve", "FILE", "Draw the power curve in a .svg, .png or .pdf file.", type=PATH)
@click.option("--seed", type=int, default=0, show_default=True, help="The seed of --limit's simulation.")
@click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
def size_command(metric: str, as_json: bool, **arguments: Any) -> None:
    """How many people per group a study needs (6.10.3), or what a number of people can detect.

    Give one of --ratio, --difference, --subjects, --budget and --limit.

    \b
      evenmatch size --metric fnmr --baseline 0.03 --ratio 2 --trials-per-subject 5
    """
    size = evenmatch.size(metric, **arguments)
    click.echo(size.to_json() if as_json else str(size))


@click.command("compare", short_help="Compare many systems from published figures or earlier results.")
@click.argument("tables", nargs=-1, required=True, type=PATH, metavar="TABLE...")
@click.option("--aggregate", is_flag=True, help="Also give FDR, Inequity Rate and GARBE, outside the standard.")
@click.option(
    "--weight",
    type=click.FloatRange(0, 1),
    metavar="ALPHA",
    help="The weight of false matches in those aggregates. Implies --aggregate.  [default: 0.5]",
)
@report_options
def compare_command(
    tables: tuple[Path, ...],
    aggregate: bool,
    weight: float | None,
    out: Path,
    formats: tuple[str, ...],
    brief: bool,
    template: Path | None,
) -> None:
    """Compare systems, and draw a short list from the Pareto fronts of accuracy against evenness.

    Each TABLE is a wide table (Algorithm, FNMR.GROUP, FMR.GROUP, ...), a long one (system, group, metric, and
    rate or errors and trials), or the results.json of an evaluation. For what changed between two evaluations of
    the same system, use diff.
    """
    from evenmatch.api.output_folder import check_output
    from evenmatch.cli.output import write_and_summarise

    check_output(out, formats, template)  # Fail before the work if its outputs could not be written.
    if weight is None:
        result = evenmatch.compare(tables, aggregate=aggregate)
    else:
        result = evenmatch.compare(tables, aggregate=True, weight=weight)
    write_and_summarise(result, out, formats, brief=brief, template=template)


@click.command("report")
@click.argument("results", type=PATH)
@report_options
@public_option
def report_command(
    results: Path, out: Path, formats: tuple[str, ...], brief: bool, template: Path | None, public: bool
) -> None:
    """Render reports again from a results.json."""
    from evenmatch.cli.output import write_and_summarise

    write_and_summarise(evenmatch.load(results), out, formats, public, brief, template)


@click.command("simulate")
@click.argument(
    "kind",
    type=click.Choice(
        ["comparisons", "group_thresholds", "searches", "transactions", "embeddings", "gate", "attempts"]
    ),
    default="comparisons",
    metavar="[KIND]",
)
@folder_option("evenmatch-simulation")
@value_option("--subjects", "N", "The number of people.", default="2000", callback=whole_number)
@value_option(
    "--rows", "N", "Each system's comparisons, candidates, transactions, vectors or attempts.", callback=whole_number
)
@value_option("--groups", "N", "Groups in the intersection of two sexes and N/2 regions.", default=8)
@value_option("--systems", "N", "Systems that face the same trials.", default=1)
@value_option("--fmr", "P", "The overall FMR or FPIR at the true threshold.", default=1e-3)
@value_option("--fnmr", "P", "The best-served group's FNMR, FNIR, FtER and FtAR.", default=0.02)
@value_option("--ratio", "R", "The worst-served group's error rate over the best-served one's.", default=2.0)
@value_option("--mated-share", "P", "The share of 1:1 comparisons that are mated.", default=0.02)
@value_option("--subject-share", "C", "The person's share of a mated score's variance.", default=0.3)
@value_option("--pair-share", "C", "The pair's share of a non-mated score's variance.", default=0.1)
@click.option("--continuous", is_flag=True, help="Add age and skin lightness, with planted effects.")
@click.option(
    "--plant",
    multiple=True,
    type=click.Choice(["confounder", "subgroup", "change"]),
    help="For a gate: what multiplies the FNMR by the ratio. May be repeated. Default: all three.",
)
@value_option("--format", "FORMAT", "csv or parquet.", default="csv", type=click.Choice(["csv", "parquet"]))
@value_option("--seed", "N", "The same options and seed give the same data.", default=0)
def simulate_command(out: Path, **settings: Any) -> None:
    """Write a synthetic study with known true rates.

    KIND is comparisons (the default), group_thresholds, searches, transactions, embeddings, gate or attempts.
    """
    simulation = evenmatch.simulate(out, **settings)
    for path in simulation.files:
        click.echo(f"Wrote {printable(str(path))}")
    click.echo(f"Next: evenmatch evaluate {printable(str(simulation.plan))}")


COMMANDS = {
    "demo": demo_command,
    "evaluate": evaluate_command,
    "inspect": inspect_command,
    "init": init_command,
    "check": check_command,
    "size": size_command,
    "compare": compare_command,
    "diff": diff_command,
    "report": report_command,
    "simulate": simulate_command,
}
"""Every command by its name, in the order in which the help lists them."""
