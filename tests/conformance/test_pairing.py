"""A target FMR must be met on pairs from all groups (6.3), whether the plan or the list of trials chooses the pairs."""

import itertools

import numpy as np
import polars as pl
import pytest

import evenmatch
from tests.analysis.helpers import QUICK, plan_for

EVEN = ["F", "M"] * 20
TARGET = {"target_fmr": 0.05}


def plan_of(folder, sexes, across_kept, threshold=TARGET):
    """A plan for a table with all the pairs of one sex, and this share of the other pairs."""
    rng = np.random.default_rng(0)
    rows = []
    for first, second in itertools.combinations_with_replacement(range(len(sexes)), 2):
        if sexes[first] == sexes[second] or rng.random() < across_kept:
            rows.append((f"s{first}", f"s{second}", rng.normal(3 * (first == second))))
    trials = pl.DataFrame(rows, ["probe_subject", "reference_subject", "score"], orient="row")
    people = range(len(sexes))
    subjects = pl.DataFrame(
        {"subject": [f"s{n}" for n in people], "sex": sexes, "site": ["aabb"[n % 4] for n in people]}
    )
    return plan_for(folder, trials, subjects, threshold, analysis={"skip": QUICK})


def choice_of_threshold(result):
    return result.conformance.filter(id="6.3-b").row(0, named=True)


@pytest.mark.parametrize(
    ("sexes", "across_kept", "status", "words"),
    [
        (EVEN, 0, "deviation", "met on same-group pairs of 'sex', not"),
        (EVEN, 0.05, "deviation", "met mostly on same-group pairs of 'sex', not"),
        (["F"] * 38 + ["M"] * 2, 0, "deviation", "met on same-group pairs of 'sex', not"),
        (EVEN, 1, "met", "on all groups together"),
        (["F"] * 39 + ["M"], 1, "met", "on all groups together"),
    ],
)
def test_the_trials_show_how_people_were_paired(tmp_path, sexes, across_kept, status, words):
    row = choice_of_threshold(evenmatch.evaluate(plan_of(tmp_path, sexes, across_kept)))
    assert row["status"] == status and words in row["detail"]


def test_an_operational_threshold_does_not_depend_on_the_pairs(tmp_path):
    plan = plan_of(tmp_path, EVEN, 0, {"value": 1.5, "operational": True})
    assert choice_of_threshold(evenmatch.evaluate(plan))["status"] == "declared"


@pytest.mark.parametrize("run", [evenmatch.check, evenmatch.evaluate])
def test_embeddings_that_are_paired_within_groups_are_a_deviation(tmp_path, run):
    np.save(tmp_path / "v.npy", np.random.default_rng(0).normal(size=(80, 8)))
    pl.DataFrame({"subject": [f"s{n // 2}" for n in range(80)], "sample": range(80)}).write_csv(tmp_path / "s.csv")
    embeddings = {"path": str(tmp_path / "v.npy"), "samples": str(tmp_path / "s.csv")}
    systems = {"a": {"embeddings": embeddings | {"trials": "same_group", "within": "sex"}}}
    row = choice_of_threshold(run(plan_of(tmp_path, EVEN, 1) | {"systems": systems}))
    assert (row["status"], row["field"]) == ("deviation", "systems.a.embeddings.trials")
