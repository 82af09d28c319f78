"""A synthetic log of attempts to be verified, with its subject table and its plan."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

ATTEMPTS_PER_PERSON = 50
PLAN = """format = 1
subjects.path = "subjects.csv"
variables.sex = {{}}
variables.region = {{}}
conditions.phone = {{}}
threshold.value = 0.5

[systems.a.transactions]
path = "log.{suffix}"
score = "score"
start = "time"
max_attempts = 3
"""


def write_log(folder, attempts, suffix):
    """Each transaction stops at its first match or its third attempt. The rows are in order of time."""
    random = np.random.default_rng(0)
    people = attempts // ATTEMPTS_PER_PERSON
    ids = pl.select(pl.format("P{}", pl.int_range(people).cast(pl.String).str.zfill(7))).to_series()
    folder.mkdir(parents=True, exist_ok=True)
    subjects = {"subject": ids, "sex": random.choice(["F", "M"], people), "region": random.choice(list("NESW"), people)}
    pl.DataFrame(subjects).write_csv(folder / "subjects.csv")

    score = random.normal(0.72, 0.12, attempts).round(6)
    outcome = np.select([random.random(attempts) < 0.04, random.random(attempts) < 0.03, score < 0.5], [0, 1, 2], 3)
    position = np.arange(attempts)
    follows_match = np.roll(outcome == 3, 1)
    attempt = (position - np.maximum.accumulate(np.where(follows_match, position, 0))) % 3 + 1
    transaction = np.cumsum(attempt == 1) - 1
    log = pl.select(
        subject=ids.gather(random.integers(people, size=attempts)[transaction]),
        stage=pl.lit("verify"),
        phone=pl.Series(["Flagship", "Midrange", "Budget"]).gather(random.integers(3, size=attempts)[transaction]),
        transaction=pl.format("txn-{}", pl.Series(transaction).hash()),
        attempt=pl.Series(attempt),
        time=pl.from_epoch(pl.Series(1_700_000_000 + position * 3)).dt.to_string("%Y-%m-%d %H:%M:%S"),
        duration=pl.Series(random.lognormal(2, 0.35, attempts).round(2)),
        outcome=pl.Series(["not_acquired", "not_live", "non_match", "match"]).gather(outcome),
        score=pl.Series(np.where(outcome < 2, np.nan, score), nan_to_null=True),
    )
    if suffix == "csv":
        log.write_csv(folder / "log.csv")
    else:
        log.write_parquet(folder / "log.parquet")
    (folder / "plan.toml").write_text(PLAN.format(suffix=suffix), encoding="utf-8")


if __name__ == "__main__":
    write_log(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
