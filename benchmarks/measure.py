"""Running a command, and what it cost."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

RIVALS = Path(__file__).parent / "rivals"
EVENMATCH = str(Path(sys.executable).with_name("evenmatch"))
RATES_ONLY = ("--skip", "scores,sweep,robustness")


@dataclass(frozen=True)
class Run:
    seconds: float
    gigabytes: float
    output: str


def run(command, repeats=1):
    """The median wall time and the largest peak memory of a whole process."""
    runs = sorted((_once(list(map(str, command))) for _ in range(repeats)), key=lambda each: each.seconds)
    return Run(runs[len(runs) // 2].seconds, max(each.gigabytes for each in runs), runs[0].output)


def evaluate(plan, *options, repeats=1):
    return run([EVENMATCH, "evaluate", plan, "--out", plan.parent / "report", "--format", "json", *options], repeats)


def rival(name, *arguments, repeats=1):
    return run([sys.executable, RIVALS / f"{name}.py", *arguments], repeats)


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


def _once(command):
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise SystemExit(f"failed: {' '.join(command)}")
        output.seek(0)
        return Run(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, output.read())
