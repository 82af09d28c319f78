"""The benchmarks. Each gives the lines of one Markdown table."""

import json
import os
from functools import partial
from pathlib import Path

from benchmarks.calls import calls
from benchmarks.data import (
    HOME,
    altered,
    last_release,
    logged,
    many_systems,
    published,
    simulated,
    warm_up,
    with_regression,
)
from benchmarks.measure import (
    EVENMATCH,
    RATES_ONLY,
    Run,
    Unavailable,
    check_equal,
    check_errors_of_vectors,
    counts_of_rates,
    evaluate,
    in_turns,
    rival,
    run,
)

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


def half_billion():
    plan = simulated(500 * MILLION)
    jobs = {
        "evenmatch, nothing skipped": partial(evaluate, plan),
        "Polars": partial(rival, "polars_script", *_files(plan)),
    }
    runs = in_turns(jobs)
    check_equal(plan, runs["Polars"], "Polars")
    return _against(runs, "Polars")


def embeddings(vectors):
    plan = simulated(vectors, vectors // 4, kind="embeddings")
    jobs = {
        "the bare product": partial(rival, "matrix_product", plan.with_name("vectors-a.npy")),
        "evenmatch, nothing skipped": partial(evaluate, plan),
    }
    runs = in_turns(jobs)
    # This is not timed, since it counts too.
    threshold = json.loads((plan.parent / "report" / "results.json").read_bytes())["thresholds"][0]["value"]
    counted = rival("matrix_counts", plan.with_name("vectors-a.npy"), plan.with_name("samples.parquet"), threshold)
    check_errors_of_vectors(plan, counted)
    return _against(runs, "the bare product")


def _voxceleb_plan():
    plan = Path(os.environ.get("EVENMATCH_VOXCELEB_PLAN", "../shared/data/voxceleb1h/plan.toml"))
    if not plan.exists():
        raise Unavailable("set EVENMATCH_VOXCELEB_PLAN to the plan of docs/guides/voxceleb.md")
    return plan


def voxceleb():
    command = [EVENMATCH, "evaluate", _voxceleb_plan(), "--out", HOME / "voxceleb", "--format"]
    return _against(in_turns({f"To {name}": partial(run, [*command, name.lower()]) for name in ("JSON", "HTML")}, 5))


def release():
    """Time some jobs beside the last release. This is for developers, and has no table in the manual."""
    sources = {"then": {"PYTHONPATH": str(last_release())}, "now": {}}
    warm_up(last_release())
    jobs = {
        "VoxCeleb, to JSON": (_voxceleb_plan(), "json", 5),
        "VoxCeleb, to HTML": (_voxceleb_plan(), "html", 5),
        "1,000 groups": (simulated(225_000, groups=1000), "json", 3),
        "50 systems": (many_systems(50), "json", 3),
        "100 variables": (altered(10 * MILLION, "variables", 100), "json", 3),
        "100 million sorted scores": (altered(100 * MILLION, "sorted"), "json", 3),
    }
    rows = []
    for name, (plan, formats, rounds) in jobs.items():
        command = [EVENMATCH, "evaluate", plan, "--format", formats, "--out"]
        folders = {when: HOME / "releases" / name / when for when in sources}
        runs = in_turns({when: partial(run, [*command, folders[when]], sources[when]) for when in sources}, rounds)
        if counts_of_rates(folders["then"]) != counts_of_rates(folders["now"]):
            raise SystemExit(f"the releases disagree on {name}")
        then, now = runs["then"], runs["now"]
        rows.append([name, _seconds(then), _seconds(now), f"{now.gigabytes:.2f}", f"{now.seconds / then.seconds:.2f}"])
    return _table(["Job", "Seconds then", "Seconds now", "Peak GB now", "Now over then"], rows)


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
    "half-billion": half_billion,
    "embeddings": partial(embeddings, 40_000),
    "more-embeddings": partial(embeddings, 100_000),
    "hard-cases": hard_cases,
    "logs": logs,
    "wide": wide,
    "voxceleb": voxceleb,
    "calls": calls,
}
"""The jobs that have a table in the manual."""
OTHER_JOBS = {"release": release}
