"""Running a command, and what it cost."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

RIVALS = Path(__file__).parent / "rivals"
EVENMATCH = str(Path(sys.executable).with_name("evenmatch"))
RATES_ONLY = ("--skip", "scores,sweep,robustness")


class Unavailable(Exception):  # noqa: N818
    """A job's data are not on this machine."""


@dataclass(frozen=True)
class Run:
    seconds: float
    gigabytes: float
    output: str


def evaluate(plan, *options, environment=None):
    command = [EVENMATCH, "evaluate", plan, "--out", plan.parent / "report", "--format", "json", *options]
    return run(command, environment)


def rival(name, *arguments):
    return run([sys.executable, RIVALS / f"{name}.py", *arguments])


def in_turns(jobs, rounds=3):
    """Each job's median time and largest peak. They take turns, so that a slow spell of the machine falls on all."""
    done = [{name: job() for name, job in jobs.items()} for _ in range(rounds)]
    return {
        name: Run(
            statistics.median(runs[name].seconds for runs in done),
            max(runs[name].gigabytes for runs in done),
            done[-1][name].output,
        )
        for name in jobs
    }


def check_equal(plan, other, name):
    """Stop unless a rival found the threshold and the counts of the last evaluation of this plan."""
    results = json.loads((plan.parent / "report" / "results.json").read_text(encoding="utf-8"))
    counts = {}
    for row in sorted(results["rates"], key=lambda row: row["metric"] != "fnmr"):
        if row["group"] is not None:
            counts.setdefault(row["group"], []).extend((row["trials"], row["errors"]))
    theirs = json.loads(other.output)
    if (results["thresholds"][0]["value"], counts) != (theirs["threshold"], theirs["counts"]):
        raise SystemExit(f"evenmatch and {name} disagree on {plan}")


def counts_of_rates(folder):
    """The trials and errors of each FMR and FNMR in a folder's result.

    Another process reads it, since a large result would raise the peak memory of every later child of this one.
    """
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(_counts_of_rates, folder).result()


def _counts_of_rates(folder):
    rates = json.loads((folder / "results.json").read_bytes())["rates"]
    return {
        (row["system"], row["metric"], row["variable"], row["group"]): (row["trials"], row["errors"])
        for row in rates
        if row["metric"] in ("fmr", "fnmr")
    }


def check_errors_of_vectors(plan, other):
    """Stop unless a plain count of the pairs agrees with the last evaluation of this plan.

    Products of float32 are rounded differently from one order of the vectors to another. The count therefore gives
    the fewest and the most errors that rounding allows.
    """
    ours = counts_of_rates(plan.parent / "report")
    for metric, (trials, fewest, most) in json.loads(other.output).items():
        our_trials, our_errors = ours["a", metric, None, None]
        if our_trials != trials or not fewest <= our_errors <= most:
            raise SystemExit(f"evenmatch and a plain count disagree on {plan}")


def run(command, environment=None):
    """The wall time and peak memory of a whole process."""
    command = list(map(str, command))
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, env=os.environ | (environment or {}))
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise SystemExit(f"failed: {' '.join(command)}")
        output.seek(0)
        return Run(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, output.read())
