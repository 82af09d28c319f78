"""Real scores: VoxCeleb1-H's speakers, split at random into two groups that cannot truly differ."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from evenmatch.api.evaluate import evaluate
from validation.measure import TRIAL_LEVEL, Outcome, Scenario, Unavailable, alarms

VARIABLE = "EVENMATCH_VOXCELEB"
DEFAULT = Path(__file__).parents[2] / "shared" / "data" / "voxceleb1h"
SPLITS_AT_ONCE = 50
_NAMES = {"fnmr": "FNMR", "fmr": "FMR", "mated_score": "Mated", "non_mated_score": "Non-mated"}
_MEASURES = {"difference": "difference", "mean_difference": "mean difference", "emd": "EMD", "ks": "KS"}


class Splits:
    """Each call gives one split. An evaluation takes many at once, as that many variables."""

    def __init__(self, path: Path) -> None:
        speaker = pl.col("com_file", "ref_file").str.extract("^([^/]+)/")
        named = {"com_file": "probe_subject", "ref_file": "reference_subject", "sc": "score"}
        self._scores = pl.read_csv(path, columns=list(named)).with_columns(speaker).rename(named)
        self._ids = pl.concat([self._scores["probe_subject"], self._scores["reference_subject"]]).unique().sort()
        self._waiting: list[pl.DataFrame] = []

    def __call__(self, generator: np.random.Generator) -> Iterator[Outcome]:
        self._waiting = self._waiting or self._evaluate(generator)
        for row in self._waiting.pop().iter_rows(named=True):
            name = f"{_NAMES[row['metric']]} {_MEASURES[row['measure']]}"
            yield alarms(name, row["significant"])
            if row["trial_p_value"] is not None:
                yield alarms(name, row["trial_p_value"] < 0.05, TRIAL_LEVEL)
            elif row["trial_lower"] is not None:
                yield alarms(name, row["trial_lower"] > 0 or row["trial_upper"] < 0, TRIAL_LEVEL)

    def _evaluate(self, generator: np.random.Generator) -> list[pl.DataFrame]:
        halves = {
            f"split{index}": np.where(generator.permutation(len(self._ids)) % 2, "a", "b")
            for index in range(SPLITS_AT_ONCE)
        }
        subjects = pl.DataFrame({"subject": self._ids, **halves})
        result = evaluate(
            scores=self._scores, subjects=subjects, by=list(halves), target_fmr=0.001, skip=["sweep", "robustness"]
        )
        return result.differentials.filter(pl.col("measure").is_in(list(_MEASURES))).partition_by("variable")


def scenarios() -> Iterator[Scenario]:
    path = Path(os.environ.get(VARIABLE, DEFAULT / "scores.csv.gz"))
    if not path.is_file():
        raise Unavailable(f"the VoxCeleb1-H scores are not here. Set {VARIABLE} to the path of the score file.")
    yield Scenario({"design": "1,190 speakers in two random halves"}, Splits(path), 500, rounds=2)
