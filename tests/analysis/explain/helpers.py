"""Small studies whose trials have conditions."""

import numpy as np
import polars as pl

from tests.analysis.helpers import analysed, study

NO_SCORES = {"skip": ["scores", "sweep"]}


def with_conditions(seed, people=40, rows=1500):
    """Trials with a camera that is sometimes unknown, a quality and a date, and people with a sex and a site."""
    trials, subjects = study(seed, people, rows)
    random = np.random.default_rng(seed)
    return subjects, trials.with_columns(
        camera=pl.Series(["old", "new", None]).gather(random.choice(3, rows, p=[0.5, 0.4, 0.1])),
        quality=random.random(rows).round(3),
        day=np.datetime64("2026-01-01") + random.integers(0, 90, rows),
    )


def plan_of(folder, subjects, trials, variables=("sex",), **keys):
    subjects.write_parquet(folder / "subjects.parquet")
    trials.write_parquet(folder / "trials.parquet")
    return {
        "format": 1,
        "subjects": {"path": str(folder / "subjects.parquet")},
        "variables": variables if isinstance(variables, dict) else {name: {} for name in variables},
        "threshold": {"value": 0.5},
        "analysis": NO_SCORES,
        "systems": {"a": {"comparisons": {"path": str(folder / "trials.parquet")}}},
    } | keys


def evaluated(folder, subjects, trials, variables=("sex",), passes=None, **keys):
    return analysed(plan_of(folder, subjects, trials, variables, **keys), passes)


def people(count, **columns):
    return pl.DataFrame({"subject": [f"s{index:05}" for index in range(count)], **columns})


def attempts(subjects, person, risk, random, **columns):
    """People's own attempts, each of which fails with its `risk`."""
    ids = subjects["subject"].gather(person)
    score = 1.0 * (random.random(len(person)) >= risk)
    return pl.DataFrame({"probe_subject": ids, "reference_subject": ids, "score": score, **columns})
