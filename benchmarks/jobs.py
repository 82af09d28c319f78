"""The benchmarks. Each gives the lines of one Markdown table."""

import json
import os
from functools import partial
from pathlib import Path

from benchmarks.data import HOME, altered, first_release, logged, many_systems, published, simulated, with_regression
from benchmarks.measure import EVENMATCH, RATES_ONLY, Run, Unavailable, check_equal, evaluate, in_turns, rival, run

MILLION = 1_000_000


def _table(header, rows):
    return [f"| {' | '.join(row)} |" for row in (header, ["---"] + ["--:"] * (len(header) - 1), *rows)]


def _seconds(measured):
    return f"{measured.seconds:,.0f}" if measured.seconds >= 100 else f"{measured.seconds:.3g}"


def _against(runs, *bases):
    rows = [
        [
            name,
            _seconds(each),
            f"{each.gigabytes:.2f}",
            *(f"{each.seconds / runs[base].seconds:.2f}" for base in bases),
        ]
        for name, each in runs.items()
    ]
    return _table(["Run", "Seconds", "Peak GB", *(f"Time over {base}" for base in bases)], rows)


def _files(plan, suffix="parquet"):
    return plan.with_name(f"scores-a.{suffix}"), plan.with_name(f"subjects.{suffix}")


def point_estimates(rows, suffix):
    plan = simulated(rows, file_format=suffix)
    runs = in_turns(
        {
            "the floor": partial(rival, "floor", *_files(plan, suffix)),
            "evenmatch, error rates": partial(evaluate, plan, *RATES_ONLY),
            "evenmatch, nothing skipped": partial(evaluate, plan),
            "Polars": partial(rival, "polars_script", *_files(plan, suffix)),
            "DuckDB": partial(rival, "duckdb_script", *_files(plan, suffix)),
        }
    )
    for name in ("Polars", "DuckDB"):
        check_equal(plan, runs[name], name)
    return _against(runs, "Polars", "the floor")


def intervals():
    plan = simulated(MILLION)
    runs = in_turns({"evenmatch": partial(evaluate, plan, *RATES_ONLY)})
    for name, library, resamples in (
        ("pandas with SciPy", "scipy", 1000),
        ("fairlearn, extrapolated from 5 resamples", "fairlearn", 5),
        ("score-analysis, extrapolated from 20 resamples", "score-analysis", 20),
    ):
        theirs = rival("resampling", *_files(plan), library, resamples)
        check_equal(plan, theirs, library)
        runs[name] = Run(theirs.seconds + json.loads(theirs.output)["extrapolated_seconds"], theirs.gigabytes, "")
    return _against(runs, "evenmatch")


def billion():
    runs = {rows: evaluate(simulated(rows)) for rows in (100 * MILLION, 1000 * MILLION)}
    each_trial = {rows: each.seconds / rows for rows, each in runs.items()}
    return _table(
        ["Trials, nothing skipped", "Seconds", "Peak GB", "Time per trial over that at 100 million"],
        [
            [
                f"{rows:,}",
                _seconds(each),
                f"{each.gigabytes:.2f}",
                f"{each_trial[rows] / each_trial[100 * MILLION]:.2f}",
            ]
            for rows, each in runs.items()
        ],
    )


def embeddings():
    plan = simulated(50_000, 12_500, kind="embeddings")
    jobs = {
        "the bare product": partial(rival, "matrix_product", plan.with_name("vectors-a.npy")),
        "evenmatch, error rates": partial(evaluate, plan, *RATES_ONLY),
        "evenmatch, nothing skipped": partial(evaluate, plan),
    }
    return _against(in_turns(jobs), "the bare product")


def voxceleb():
    plan = Path(os.environ.get("EVENMATCH_VOXCELEB_PLAN", "../shared/data/voxceleb1h/plan.toml"))
    if not plan.exists():
        raise Unavailable("set EVENMATCH_VOXCELEB_PLAN to the plan of docs/guides/voxceleb.md")
    sources = {"the first release": {"PYTHONPATH": str(first_release())}, "evenmatch": {}}
    command = [EVENMATCH, "evaluate", plan, "--format", "json", "--out"]
    runs = in_turns({name: partial(run, [*command, HOME / name], sources[name]) for name in sources}, 5)
    first, second = (json.loads((HOME / name / "results.json").read_bytes())["rates"] for name in sources)
    if [(row["trials"], row["errors"]) for row in first] != [(row["trials"], row["errors"]) for row in second]:
        raise SystemExit("the releases disagree on VoxCeleb")
    return _against(runs, "the first release")


def _tenfold(title, jobs):
    rows = []
    for name, job in jobs.items():
        tenth, whole = job(1), job(10)
        rows.append([name, _seconds(whole), f"{whole.gigabytes:.2f}", f"{whole.seconds / tenth.seconds:.1f}"])
    return _table([title, "Seconds", "Peak GB", "Time over a tenth of the size"], rows)


def wide():
    def compare(systems):
        table = published(systems)
        return run([EVENMATCH, "compare", table, "--out", table.with_name("report")])

    def render(systems):
        evaluate(plan := many_systems(systems))
        return run([EVENMATCH, "report", plan.with_name("report"), "--out", plan.with_name("page")])

    jobs = {
        "1,000 groups, 225,000 trials": lambda k: evaluate(simulated(225_000, groups=100 * k)),
        "50 systems of 20,000 trials": lambda k: evaluate(many_systems(5 * k)),
        "The same, from results.json to HTML": lambda k: render(5 * k),
        "`compare` on 2,000 systems, to HTML": lambda k: compare(200 * k),
        "1,000,000 subjects, 10 million trials": lambda k: evaluate(simulated(10 * MILLION, k * 100_000)),
        "A condition of 100 levels, 10 million trials": lambda k: evaluate(altered(10 * MILLION, "levels", 10 * k)),
        "A regression on 100 groups": lambda k: evaluate(with_regression(10 * k)),
    }
    return _tenfold("Study, nothing skipped", jobs)


def hard_cases():
    cases = {
        "200 groups, 10 million trials": lambda k: simulated(10 * MILLION, groups=20 * k),
        "100 variables, 10 million trials": lambda k: altered(10 * MILLION, "variables", 10 * k),
        "100 million sorted scores": lambda k: altered(10 * k * MILLION, "sorted"),
        "100 million scores, rounded to whole numbers": lambda k: altered(10 * k * MILLION, "ties"),
        "100 million trials at a target FMR of 0.1": lambda k: altered(10 * k * MILLION, "loose"),
        "10 million candidates": lambda k: simulated(k * MILLION, kind="searches"),
    }
    return _tenfold("Case, nothing skipped", {name: lambda k, at=at: evaluate(at(k)) for name, at in cases.items()})


def logs():
    jobs = {
        "10 million attempts, CSV": lambda k: evaluate(logged(k * MILLION, "csv")),
        "10 million attempts, Parquet": lambda k: evaluate(logged(k * MILLION, "parquet")),
    }
    return _tenfold("Log, nothing skipped", jobs)


JOBS = {
    "parquet": partial(point_estimates, 100 * MILLION, "parquet"),
    "csv": partial(point_estimates, 20 * MILLION, "csv"),
    "intervals": intervals,
    "billion": billion,
    "embeddings": embeddings,
    "hard-cases": hard_cases,
    "logs": logs,
    "wide": wide,
    "voxceleb": voxceleb,
}
