"""The command `diff`, and its gate."""

import sys
from pathlib import Path

import click

import evenmatch
from evenmatch.cli.options import GATE_EXIT_STATUS, PATH, folder_option, format_option, repeatable_list, value_option

_MOST_FAILURES_SHOWN = 10


@click.command("diff", short_help="Say what changed between two stored results.")
@click.argument("old", type=PATH)
@click.argument("new", type=PATH)
@folder_option("evenmatch-diff")
@format_option
@value_option(
    "--fail-on",
    "worse",
    "Exit with 3 if a rate is shown to be worse, or a binding verdict got worse.",
    multiple=True,
    callback=repeatable_list("worse"),
)
def diff_command(old: Path, new: Path, out: Path, formats: tuple[str, ...], fail_on: tuple[str, ...]) -> None:
    """Say what changed between two evaluations: the rates by group, the verdicts, the plan and the inputs.

    OLD and NEW are each a results.json, or the folder that holds one. Stored results hold no ids, so the two runs are
    taken as independent.
    """
    from evenmatch.api.output_folder import check_output
    from evenmatch.cli.output import write_and_summarise

    check_output(out, formats, template=None)
    result = evenmatch.diff(old, new)
    write_and_summarise(result, out, formats)
    if fail_on and _print_gate(result):
        raise SystemExit(GATE_EXIT_STATUS)


def _print_gate(result: "evenmatch.Result") -> bool:
    """Print to standard error what trips `--fail-on worse`, and return whether anything does."""
    from evenmatch.api.result import results_of
    from evenmatch.cli.output import print_lines
    from evenmatch.conformance.failures import failures_on, idle_warnings
    from evenmatch.report.wording import first_few

    failures = failures_on(results_of(result), ["worse"])
    lines = [f"Warning: {warning}" for warning in idle_warnings(results_of(result), ["worse"])]
    if failures:
        lines.append("--fail-on worse: tripped.")
        lines += [f"  {failure}" for failure in first_few(failures, _MOST_FAILURES_SHOWN, "the report")]
    else:
        lines.append("--fail-on worse: not tripped. Nothing is shown to be worse, which does not show that nothing is.")
    sys.stdout.flush()  # In a log that holds both streams, these lines then come last.
    print_lines(lines, sys.stderr)
    return bool(failures)
