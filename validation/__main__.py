"""`python -m validation [SECTION...]`: measure, print, and write the tables of docs/validation.md."""

import os

# The matrices are small, so more threads would only add to the CPU time.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import platform
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path

import click

from evenmatch._files import write_files
from validation import SECTIONS, page
from validation.measure import Unavailable, measure

PAGE = Path(__file__).parents[1] / "docs" / "validation.md"


def hardware() -> str:
    description = Path("/proc/cpuinfo")
    lines = description.read_text(encoding="utf-8").splitlines() if description.exists() else []
    name = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "")
    return f"{name or platform.processor() or platform.machine()}, Python {platform.python_version()}"


def run_section(name: str, seed: int, effort: float) -> tuple[str, list[str] | None]:
    """A section's text and the results that fail, or why it was skipped and None."""
    started = time.process_time()
    try:
        scenarios = list(import_module(f"validation.{name}").scenarios())
    except Unavailable as reason:
        return f"Skipped: {reason}", None
    measured = [measure(scenario, seed, effort) for scenario in scenarios]
    findings = [found for scenario in measured for found in scenario]
    studies = sum(max(len(found.studies) for found in scenario) for scenario in measured)
    text = (
        f"{page.section(findings)}\n\n`python -m validation {name}`: {studies:,} studies in {len(scenarios)} "
        f"scenario{'s' * (len(scenarios) > 1)}, {time.process_time() - started:.0f} CPU seconds ({hardware()})."
    )
    return text, [
        f"{found.quantity}, {found.kind} {found.share:.1%} ({found.scenario.name})"
        for found in findings
        if found.failed
    ]


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(SECTIONS))
@click.option("--effort", type=click.FloatRange(0, min_open=True), default=1.0, help="Scale the number of studies.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Another seed gives an independent check.")
@click.option("--jobs", type=click.IntRange(1), default=os.cpu_count(), help="Sections to run at a time.")
def main(sections: tuple[str, ...], effort: float, seed: int, jobs: int) -> None:
    """Run every section, or those named. Only the default effort and seed write the page.

    The status is 1 if a result misses its target by more than two standard errors.
    """
    failed: list[str] = []
    names = sections or SECTIONS
    with ProcessPoolExecutor(jobs) as pool:
        done = (pool.map if jobs > 1 else map)(partial(run_section, seed=seed, effort=effort), names)
        for name, (text, misses) in zip(names, done, strict=True):
            click.echo(f"## {name}\n\n{text}\n")
            failed += misses or []
            if misses is not None and (effort, seed) == (1, 0):
                write_files({PAGE: page.with_section(PAGE.read_text(encoding="utf-8"), name, text).encode()})
    for miss in failed:
        click.echo(f"Missed: {miss}", err=True)
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
