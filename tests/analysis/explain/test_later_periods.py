"""A property of monitoring: the first periods have the same rows and alarms, whatever comes after them."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evenmatch
from evenmatch.result.model import row_types

MONTHS, PEOPLE = 7, 150
IDS = np.array([f"s{index:03}" for index in range(PEOPLE)])


def rows_of_people(random, count):
    """Rows by month. More people come each month, so groups appear, and grow past `min_subjects`."""
    month = random.integers(MONTHS, size=count)
    person = random.integers(45 + 17 * month)
    risk = np.where(month < random.integers(3, 6), 0.05, np.where(person % 2, 0.4, 0.1))
    return pl.DataFrame(
        {
            "month": month,
            "date": (np.datetime64("2026-01") + month).astype("datetime64[D]"),
            "subject": IDS[person],
            "other": IDS[(person + random.integers(1, 4, count)) % PEOPLE],
            "camera": np.where(month > 4, "new", random.choice(["a", "b"], count)),
            "fails": random.random(count) < risk,
        }
    )


def from_some_month(random, rows):
    """Marks a twentieth of the rows, from a month that is picked at random."""
    return (rows["month"] >= random.integers(1, MONTHS)) & pl.Series(random.random(len(rows)) < 0.05)


def comparisons(random):
    rows = rows_of_people(random, 6000)
    is_mated, is_attack = pl.Series(random.random(len(rows)) < 0.6), from_some_month(random, rows)
    score = (is_mated != rows["fails"]).cast(float) + random.normal(0, 0.1, len(rows))
    return rows.select(
        "month",
        "date",
        "camera",
        probe_subject="subject",
        reference_subject=pl.when(is_mated | is_attack).then("subject").otherwise("other"),
        score=pl.when(~from_some_month(random, rows)).then(score),
        attack_type=pl.when(is_attack).then(pl.lit("mask")),
    )


def log(random):
    rows = rows_of_people(random, 4000)
    enrols = pl.Series(random.random(len(rows)) < 0.05) & (rows["month"] >= random.integers(4))
    outcome = pl.when(enrols).then(pl.Series(random.choice(["success", "failure"], len(rows))))
    for word in ("not_acquired", "not_live", "no_score"):
        outcome = outcome.when(from_some_month(random, rows)).then(pl.lit(word))
    return rows.select(
        "month",
        "date",
        "camera",
        "subject",
        stage=pl.when(enrols).then(pl.lit("enrol")).otherwise(pl.lit("verify")),
        outcome=outcome.when("fails").then(pl.lit("non_match")).otherwise(pl.lit("match")),
        exception=pl.when(from_some_month(random, rows)).then(pl.lit("assisted")),
    )


def scores_beside_a_log(random):
    """A log of stages, in which acquisitions start in some month, shares its transactions with the scores."""
    scores = comparisons(random).with_row_index("transaction")
    is_genuine = (pl.col("probe_subject") == pl.col("reference_subject")) & pl.col("attack_type").is_null()
    is_logged = is_genuine & (pl.col("month") >= random.integers(MONTHS))
    logged = scores.select("month", "date", "transaction", subject="probe_subject", logged=is_logged)
    acquired = logged.filter("logged").with_columns(stage=pl.lit("acquire"), outcome=pl.lit("success"))
    failed = acquired.gather_every(20).with_columns(pl.col("transaction") + len(scores), outcome=pl.lit("failure"))
    enrolled = logged.filter(month=0).head(30).with_columns(stage=pl.lit("enrol"), outcome=pl.lit("success"))
    return {"comparisons": scores, "transactions": pl.concat([enrolled, acquired, failed]).drop("logged")}


def monitored(seed):
    """Return a function that evaluates the first months of one random study."""
    random = np.random.default_rng(seed)
    subjects = pl.DataFrame(
        {
            "subject": IDS,
            "region": np.repeat(["north", "south", "east", "west"], [30, 40, 40, 40]),
            "age": np.arange(PEOPLE) / 3 + random.uniform(18, 40, PEOPLE),
        }
    )
    plan = {
        "format": 1,
        "subjects": {"path": subjects},
        "variables": {"region": {}} if seed % 3 else {"region": {}, "age": {"quantiles": 2}},
        "conditions": {"camera": {}},
        "monitor": {"baseline": int(random.integers(1, 4))},
        "analysis": {"min_subjects": 20, "skip": ["scores", "sweep", "robustness"]},
    }
    if seed % 3 == 0:
        tables = {"comparisons": comparisons(random)}
        plan["threshold"] = {"target_fmr": 0.05} if seed % 2 else {"value": 0.5}
    elif seed % 3 == 1:
        tables = {"transactions": log(random)}
    else:
        tables = scores_beside_a_log(random)
        if seed % 2 == 0:
            tables = {name: rows.drop("transaction") for name, rows in tables.items()}
        plan["threshold"] = {"value": 0.5}

    def evaluate(months):
        system = {name: {"path": rows.filter(pl.col("month") < months)} for name, rows in tables.items()}
        return evenmatch.evaluate(plan | {"systems": {"a": system}})

    return evaluate, int(random.integers(plan["monitor"]["baseline"], MONTHS))


@pytest.mark.parametrize("seed", range(3))
def test_later_periods_change_no_earlier_row_or_alarm(seed):
    evaluate, months = monitored(seed)
    earlier, whole = evaluate(months), evaluate(MONTHS)
    # Rows by camera are added to explain an alarm, and raise none.
    is_compared = pl.col("variable").ne_missing("camera") & (pl.col("period") <= f"2026-{months:02}")
    assert not whole.changes.filter(variable="camera")["alarm"].any()
    for name in ("periods", "changes"):
        key = list(row_types()[name].key)
        assert_frame_equal(*(getattr(result, name).filter(is_compared).sort(key) for result in (earlier, whole)))
