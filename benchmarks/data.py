"""Seeded synthetic studies, made once and kept in .bench.

They are made in processes of their own, since a child's peak memory starts from its parent's.
"""

import compileall
import io
import random
import shutil
import subprocess
import sys
import tarfile
from itertools import cycle
from pathlib import Path

import tomlkit

from benchmarks.measure import EVENMATCH, Unavailable, run

HOME = Path(".bench")
LAST_RELEASE = "536eb84"


def simulated(rows, subjects=20_000, file_format="parquet", kind="comparisons", **options):
    """The plan of the usual job at some size, or of a variation on it."""
    folder = HOME / "-".join(map(str, (kind, rows, subjects, file_format, *options.values())))
    if not (folder / "plan.toml").exists():
        flags = [word for name, value in options.items() for word in (f"--{name}", value)]
        run(
            [
                EVENMATCH,
                "simulate",
                kind,
                "--out",
                folder,
                "--rows",
                rows,
                "--subjects",
                subjects,
                "--format",
                file_format,
                *flags,
            ]
        )
    return folder / "plan.toml"


def altered(rows, change, size=0):
    """The usual job with `sorted` scores, heavy `ties`, a `loose` target, or `size` `variables` or `levels`."""
    source = simulated(rows).parent
    folder = source.with_name(f"{source.name}-{change}-{size}")
    if not (folder / "plan.toml").exists():
        run([sys.executable, "-m", "benchmarks.data", source, folder, change, size])
    return folder / "plan.toml"


def logged(attempts, suffix):
    """The plan of a log with a row to an attempt."""
    folder = HOME / f"log-{attempts}-{suffix}"
    if not (folder / "plan.toml").exists():
        run([sys.executable, "-m", "benchmarks.logs", folder, attempts, suffix])
    return folder / "plan.toml"


def published(systems):
    """A wide table of invented rates in eight groups."""
    path, draw = HOME / f"published-{systems}" / "rates.csv", random.Random(0).lognormvariate
    path.parent.mkdir(exist_ok=True)
    header = ["Algorithm", *(f"{metric}.G{group}" for metric in ("FNMR", "FMR") for group in range(8))]
    rows = [[f"s{row}", *(f"{draw(mean, 0.6):.3g}" for mean in (-5, -9) for _ in range(8))] for row in range(systems)]
    path.write_text("".join(",".join(row) + "\n" for row in (header, *rows)), encoding="utf-8")
    return path


def many_systems(count):
    """The simulator makes 26 systems at most, so more share their files."""
    source = simulated(20_000, 500, systems=25)
    plan, path = tomlkit.parse(source.read_text(encoding="utf-8")).unwrap(), source.with_name(f"{count}.toml")
    plan["systems"] = dict(zip((f"s{number}" for number in range(count)), cycle(plan["systems"].values())))
    path.write_text(tomlkit.dumps(plan), encoding="utf-8")
    return path


def with_regression(groups):
    plan = simulated(225_000, groups=groups)
    regression = '\n[[regressions]]\nmetric = "mated_score"\nmodels = ["sex * region"]\n'
    plan.with_name("regression.toml").write_text(plan.read_text(encoding="utf-8") + regression, encoding="utf-8")
    return plan.with_name("regression.toml")


def last_release():
    """The source of the last release, out of this checkout's history."""
    folder = HOME / f"release-{LAST_RELEASE}"
    if not folder.exists():
        archive = subprocess.run(["git", "archive", LAST_RELEASE, "src"], capture_output=True, check=False)
        if archive.returncode:
            raise Unavailable(f"commit {LAST_RELEASE} is not in this checkout")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
    return folder / "src"


def warm_up(source):
    """Compile a copy of evenmatch as an installation and a first run would, so that no timed run pays for that."""
    compileall.compile_dir(source, quiet=1)
    run([sys.executable, "-c", "import evenmatch.tally.kernel"], {"PYTHONPATH": str(source)})


def _alter(source, folder, change, size):
    import polars as pl

    folder.mkdir(exist_ok=True)
    plan = tomlkit.parse((source / "plan.toml").read_text(encoding="utf-8"))
    scores = pl.scan_parquet(source / "scores-a.parquet")
    changed = {
        "sorted": scores.sort("score"),
        "ties": scores.with_columns(pl.col("score").round(0)),
        "levels": scores.with_columns(site=(pl.col("score").hash() % max(1, size)).cast(pl.String)),
    }
    if change in changed:
        changed[change].sink_parquet(folder / "scores-a.parquet")
    else:
        plan["systems"]["a"]["comparisons"]["path"] = f"../{source.name}/scores-a.parquet"
    if change == "loose":
        plan["systems"]["a"]["threshold"]["target_fmr"] = 0.1
    if change == "variables":
        extra = {f"v{index}": (pl.col("subject").hash(index) % 2).cast(pl.String) for index in range(size - 3)}
        pl.read_parquet(source / "subjects.parquet").with_columns(**extra).write_parquet(folder / "subjects.parquet")
        plan["variables"].update({name: {} for name in extra})
    else:
        shutil.copy(source / "subjects.parquet", folder)
    (folder / "plan.toml").write_text(tomlkit.dumps(plan), encoding="utf-8")


if __name__ == "__main__":
    _alter(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], int(sys.argv[4]))
