"""`python -m validation [SECTION...]`: measure, print, and write the tables of docs/validation.md."""

import os

# The matrices are small, so more threads would only add to the CPU time.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import platform
import sys
import time
from importlib import import_module
from pathlib import Path

import click

from evenmatch._files import write_files
from validation import SECTIONS, page
from validation.measure import Finding, Unavailable, measure

PAGE = Path(__file__).parents[1] / "docs" / "validation.md"


def hardware() -> str:
    description = Path("/proc/cpuinfo")
    lines = description.read_text(encoding="utf-8").splitlines() if description.exists() else []
    name = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "")
    return f"{name or platform.processor() or platform.machine()}, Python {platform.python_version()}"


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(SECTIONS))
@click.option("--effort", type=click.FloatRange(0, min_open=True), default=1.0, help="Scale the number of studies.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Another seed gives an independent check.")
def main(sections: tuple[str, ...], effort: float, seed: int) -> None:
    """Run every section, or those named. Only the default effort and seed write the page.

    The status is 1 if a result misses its target by more than two standard errors and without a warning.
    """
    failed: list[Finding] = []
    for name in sections or SECTIONS:
        started = time.process_time()
        try:
            scenarios = list(import_module(f"validation.{name}").scenarios())
        except Unavailable as reason:
            click.echo(f"## {name}\n\nSkipped: {reason}\n")
            continue
        with click.progressbar(scenarios, label=name, file=sys.stderr, hidden=not sys.stderr.isatty()) as each:
            measured = [measure(scenario, seed, effort) for scenario in each]
        findings = [found for scenario in measured for found in scenario]
        studies = sum(max(len(found.studies) for found in scenario) for scenario in measured)
        text = (
            f"{page.section(findings)}\n\n`python -m validation {name}`: {studies:,} studies in {len(scenarios)} "
            f"scenario{'s' * (len(scenarios) > 1)}, {time.process_time() - started:.0f} CPU seconds ({hardware()})."
        )
        click.echo(f"## {name}\n\n{text}\n")
        failed += [found for found in findings if found.failed]
        if (effort, seed) == (1, 0):
            write_files({PAGE: page.with_section(PAGE.read_text(encoding="utf-8"), name, text).encode()})
    for found in failed:
        click.echo(f"Missed: {found.quantity}, {found.kind} {found.share:.1%} ({found.scenario.name})", err=True)
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
