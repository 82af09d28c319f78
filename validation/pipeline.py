"""Whole evaluations of files from `simulate`, so that reading and tallying are measured too."""

import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import chdir
from functools import partial
from typing import Any

import numpy as np

from evenmatch.api.evaluate import evaluate
from evenmatch.api.result import Result
from evenmatch.api.simulate import simulate
from evenmatch.synthetic.settings import SimulationKind
from validation.designs import CLUSTERING
from validation.measure import Outcome, Scenario, alarms, covers

VARIABLE = "sex+region"
KINDS: dict[SimulationKind, dict[str, Any]] = {
    "comparisons": {"rows": 40_000, "mated_share": 0.2, "fmr": 0.02},
    "searches": {"rows": 60_000, "fmr": 0.05},
    "transactions": {},
}
_NAMES = {
    "fmr": "FMR", "fnmr": "FNMR", "fpir": "FPIR", "fnir": "FNIR", "fter": "FtER", "ftar": "FtAR",
    "exception": "Exception rate", "mated_score": "Mean score", "non_mated_score": "Mean score",
    "enrol_duration": "Duration", "acquire_duration": "Duration",
}  # fmt: skip


def evaluated(
    kind: SimulationKind, ratio: float, share: float, seed: int
) -> tuple[Result, Mapping[tuple[str, str], float]]:
    """The result at the true threshold, and the true value of each metric and group."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        made = simulate(
            folder, kind, subjects=1200, groups=8, fnmr=0.05, ratio=ratio, subject_share=share, format="parquet",
            seed=seed, **KINDS[kind],
        )  # fmt: skip
        plan, truths = tomllib.loads(made.plan.read_text(encoding="utf-8")), {}
        plan["intersections"][0]["baseline"] = "F+R1"
        for row in made.truth.iter_rows(named=True):
            if row["measure"] == "threshold":
                plan["systems"]["a"]["threshold"] = {"value": row["value"]}
            elif row["variable"] == VARIABLE and row["measure"] != "coefficient":
                suffix = f":{row['measure']}" if row["measure"] in ("median", "p95") else ""
                truths[row["metric"] + suffix, row["group"]] = row["value"]
        return evaluate(plan, skip=["sweep", "robustness"]), truths


def study(kind: SimulationKind, ratio: float, share: float, generator: np.random.Generator) -> Iterator[Outcome]:
    result, truths = evaluated(kind, ratio, share, int(generator.integers(2**31)))
    for table in (result.rates, result.scores, result.durations):
        for row in table.filter(variable=VARIABLE, withheld=False).iter_rows(named=True):
            if (truth := truths.get((row["metric"], row["group"]))) is not None:
                yield covers(_NAMES[row["metric"].partition(":")[0]], truth, None, (row["lower"], row["upper"]))
    for row in result.differentials.filter(variable=VARIABLE).iter_rows(named=True):
        name = _NAMES.get(row["metric"].partition(":")[0])
        x, y = (truths.get((row["metric"], row[side])) for side in ("group", "versus"))
        if ratio == 1 and name and row["measure"] in ("difference", "mean_difference", "emd", "ks"):
            yield alarms(row["measure"].upper() if row["measure"] in ("emd", "ks") else name, row["p_value"] < 0.05)
        elif ratio > 1 and x is not None and y is not None and row["measure"] not in ("emd", "ks"):
            truth = x / y if row["measure"] == "ratio" else x - y
            yield covers(f"{name} differentials", truth, None, (row["lower"], row["upper"]))


def scenarios() -> Iterator[Scenario]:
    clustering = "strong clustering"
    for kind in KINDS:
        for truth, ratio in (("equal groups", 1), ("a twofold spread", 2)):
            labels = {"design": f"{kind}, 8 groups of 150", "clustering": clustering, "truth": truth}
            yield Scenario(labels, partial(study, kind, ratio, CLUSTERING[clustering]), 16, rounds=5)
