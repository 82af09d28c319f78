"""Seeded synthetic studies, made once and kept in .bench.

They are made in processes of their own, since a child's peak memory starts from its parent's.
"""

import shutil
import sys
from pathlib import Path

from benchmarks.measure import EVENMATCH, run

HOME = Path(".bench")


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
    """The usual job with `sorted` scores, heavy `ties`, a `loose` target, or `size` more `variables`."""
    source = simulated(rows).parent
    folder = source.with_name(f"{source.name}-{change}-{size}")
    if not (folder / "plan.toml").exists():
        run([sys.executable, "-m", "benchmarks.data", source, folder, change, size])
    return folder / "plan.toml"


def _alter(source, folder, change, size):
    import polars as pl
    import tomlkit

    folder.mkdir(exist_ok=True)
    plan = tomlkit.parse((source / "plan.toml").read_text(encoding="utf-8"))
    scores = pl.scan_parquet(source / "scores-a.parquet")
    if change in ("sorted", "ties"):
        scores = scores.sort("score") if change == "sorted" else scores.with_columns(pl.col("score").round(0))
        scores.sink_parquet(folder / "scores-a.parquet")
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
