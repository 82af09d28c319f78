"""Everything that a user calls, through the command and through Python, on a small and a large input.

`python -m benchmarks.calls WORD` times only the calls whose names contain the word.
"""

import shlex
import sys
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from benchmarks.data import HOME
from benchmarks.measure import EVENMATCH, run

FORMATS = ("json", "html", "pdf", "docx", "xlsx", "csv", "tex", "svg", "png")
PROGRAM = """
import pathlib, time
import evenmatch
{setup}
for _ in range(2):
    pathlib.Path("draft.toml").unlink(missing_ok=True)
    start = time.perf_counter()
    {call}
print(time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Size:
    """How much of each kind of input there is."""

    people: int
    regions: int
    trials: int
    vectors: int
    candidates: int
    attempts: int
    systems: int


SIZES = {
    "small": Size(people=730, regions=3, trials=41_000, vectors=1_900, candidates=24_000, attempts=9_000, systems=23),
    "large": Size(
        people=37_000, regions=7, trials=4_300_000, vectors=15_000, candidates=2_400_000, attempts=900_000, systems=450
    ),
}


@dataclass(frozen=True)
class Call:
    """One call in both its forms, which are run in the folder of the inputs."""

    name: str
    inputs: str
    """What the call reads. The fields of `Size` may stand in braces."""
    command: str | None
    python: str
    setup: str = ""
    """What a program does before the call."""


def _evaluation(name, inputs, plan):
    return Call(
        f"`evaluate`, {name}",
        inputs,
        f"evaluate {plan} --out out --format json",
        f"evenmatch.evaluate({plan!r}).write('out', 'json')",
    )


def _draft(name, inputs, *files):
    return Call(
        f"`init`, {name}",
        inputs,
        f"init {' '.join(files)} --out draft.toml --no-input",
        f"evenmatch.init(*{files!r}, out='draft.toml')",
    )


def _report(file_format):
    return Call(
        f"`report`, {file_format}",
        "The result for subject ids",
        f"report old --out {file_format} --format {file_format}",
        f"evenmatch.load('old').write({file_format!r}, {file_format!r})",
    )


CALLS = (
    _draft("scores", "{trials} trials, CSV", "people.csv", "pairs.csv", "samples.csv"),
    _draft("a log", "{attempts} attempts, CSV", "people.csv", "log.csv"),
    Call("`check`", "A plan", "check subjects.toml", "evenmatch.check('subjects.toml')"),
    Call(
        "`size`",
        "No file",
        "size --metric fnmr --baseline 0.02 --ratio 1.7 --groups 5 --trials-per-subject 4",
        "evenmatch.size(metric='fnmr', baseline=0.02, ratio=1.7, groups=5, trials_per_subject=4)",
    ),
    _evaluation("subject ids", "{trials} trials of {people} people, Parquet", "subjects.toml"),
    _evaluation("sample ids and conditions", "{trials} trials, CSV", "samples.toml"),
    Call(
        "`evaluate`, a data frame",
        "{trials} trials, Polars",
        None,
        "evenmatch.evaluate(scores=scores, subjects=people, by=['sex', 'region'], target_fmr=0.002)",
        setup="import polars as pl; scores, people = pl.read_parquet('scores.parquet'), pl.read_csv('people.csv')",
    ),
    _evaluation("embeddings", "{vectors} vectors of 192 floats", "embeddings.toml"),
    _evaluation("candidate lists", "{candidates} candidates, CSV", "searches.toml"),
    _evaluation("a log", "{attempts} attempts, CSV", "log.toml"),
    Call(
        "`inspect`",
        "{trials} trials with sample ids, CSV",
        "inspect samples.toml --out inspection",
        "evenmatch.inspect('samples.toml').write('inspection')",
    ),
    Call(
        "`diff`", "Two results for subject ids", "diff old new --out diff", "evenmatch.diff('old', 'new').write('diff')"
    ),
    Call(
        "`compare`",
        "Published rates of {systems} systems",
        "compare rates.csv --out comparison",
        "evenmatch.compare('rates.csv').write('comparison')",
    ),
    *map(_report, FORMATS),
)


def calls(only="", sizes=SIZES):
    """Time the calls whose names contain `only`. "Again" is the same call once more in the same Python process."""
    folders = [_inputs(size) for size in sizes.values()]
    ways = ("command", "Python", "again")
    rows = [["Call", "Input", *(f"{name.capitalize()}, {way}" for name in sizes for way in ways)]]
    rows.append(["---", "---"] + ["--:"] * len(sizes) * len(ways))
    amounts = {
        field: " or ".join(f"{getattr(size, field):,}" for size in sizes.values()) for field in Size.__annotations__
    }
    for call in CALLS:
        if only in call.name:
            times = [seconds for folder in folders for seconds in _time(call, folder)]
            rows.append([call.name, call.inputs.format(**amounts), *times])
    return [f"| {' | '.join(row)} |" for row in rows]


def _time(call, folder):
    """Return the seconds of the command, of a program that makes the call, and of the call made again."""
    with chdir(folder):
        Path("draft.toml").unlink(missing_ok=True)
        command = f"{run([EVENMATCH, *shlex.split(call.command)]).seconds:.2f}" if call.command else ""
        program = run([sys.executable, "-c", PROGRAM.format(setup=call.setup, call=call.python)])
    again = float(program.output.split()[-1])
    return command, f"{program.seconds - again:.2f}", f"{again:.2f}"


def _inputs(size):
    """Return the folder that holds the inputs of one size, and two stored results. They are made if need be."""
    numbers = list(vars(size).values())
    folder = HOME / "-".join(map(str, ("calls", *numbers)))
    if not (folder / "new" / "results.json").exists():
        run([sys.executable, "-m", "benchmarks.call_inputs", folder, *numbers])
        for plan, result in (("subjects.toml", "old"), ("stricter.toml", "new")):
            run([EVENMATCH, "evaluate", folder / plan, "--out", folder / result, "--format", "json"])
    return folder


if __name__ == "__main__":
    print("\n".join(calls(*sys.argv[1:2])))
