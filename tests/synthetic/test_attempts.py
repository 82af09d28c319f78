"""A laboratory's log against its own truth file. Observed values are counted here, from the files alone."""

import polars as pl
import pytest

import evenmatch
from tests.synthetic.test_simulate import assert_agrees, read, truth, with_people

RESULT = pl.col("Result")


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return evenmatch.simulate(
        tmp_path_factory.mktemp("attempts"), "attempts", subjects=70_000, rows=900_000, groups=4, fmr=0.02, fnmr=0.1,
        mated_share=0.25, subject_share=0.5, format="parquet",
    )  # fmt: skip


def genuine_trials(log, visits):
    """For each metric, a row to a trial, with the person, the phone and whether it was an error."""
    enrolments, attempts = log.filter(Step="enrol"), log.filter(Step="verify")
    transactions = attempts.group_by("Participant", "Phone", "Transaction").agg(
        rejected=(RESULT != "ACCEPT").all(), never_acquired=RESULT.is_in(["NO_FACE", "GAVE_UP"]).all()
    )
    made = attempts.filter(RESULT != "GAVE_UP")
    checked = made.filter(RESULT != "NO_FACE")
    trials = {
        "fter": (enrolments, RESULT != "OK"),
        "ftar": (transactions, pl.col("never_acquired")),
        "bpcer": (checked, RESULT == "LIVENESS_FAIL"),
        "fnmr": (checked.filter(RESULT != "LIVENESS_FAIL"), RESULT == "NO_MATCH"),
        "false_reject": (made, RESULT != "ACCEPT"),
        "frr": (transactions, pl.col("rejected")),
    }
    trials = {
        metric: rows.select(subject="Participant", phone="Phone", error=error)
        for metric, (rows, error) in trials.items()
    }
    return trials | {"gfrr": pl.concat([trials["frr"], *[trials["fter"].filter("error")] * visits])}


def impostor_trials(simulation):
    matched = pl.col("Score") >= truth(simulation, "fmr", "threshold")
    attempts = read(simulation, "impostors-a").with_columns(error=matched)
    return {"fmr": attempts, "far": attempts.group_by("Selfie", "Document", "Transaction").agg(pl.any("error"))}


def attack_trials(simulation):
    matched = pl.col("Score") >= truth(simulation, "fmr", "threshold")
    return read(simulation, "attacks-a").with_columns(error=matched.fill_null(False))


def test_genuine_attempts_have_their_true_rates(large):
    for metric, trials in genuine_trials(read(large, "attempts-a"), visits=3).items():
        for variable in ("sex+region", "phone"):
            expected = truth(large, metric, variable=variable)
            assert_agrees(with_people(large, trials), pl.col("error"), variable, expected)


def test_impostors_and_attacks_have_their_true_rates(large):
    for metric, trials in impostor_trials(large).items():
        trials = with_people(large, with_people(large, trials, "Selfie"), "Document", " of reference")
        for variable in ("sex", "sex+region"):
            alike = trials.filter(pl.col(variable) == pl.col(f"{variable} of reference"))
            assert_agrees(alike, pl.col("error"), variable, truth(large, metric, variable=variable), "Selfie", 1.2)
    assert truth(large, "fmr") == pytest.approx(0.02, rel=0.03)
    assert 2 < truth(large, "far") / truth(large, "fmr") < 3
    expected = truth(large, "iapar", variable="attack_type")
    assert_agrees(attack_trials(large), pl.col("error"), "Species", expected, "Document")


def test_a_transaction_ends_at_a_match_or_on_giving_up_or_after_three_attempts(large):
    log = read(large, "attempts-a")
    attempts = log.filter(Step="verify")
    is_last = pl.col("Attempt") == pl.len().over("Participant", "Transaction")
    assert attempts.filter(is_last != (RESULT.is_in(["ACCEPT", "GAVE_UP"]) | (pl.col("Attempt") == 3))).is_empty()
    by_score = pl.col("Score") >= truth(large, "fmr", "threshold")
    assert attempts.filter(
        by_score.ne_missing(RESULT.replace_strict({"ACCEPT": True, "NO_MATCH": False}, default=None))
    ).is_empty()
    enrolled = set(log.filter(Result="OK")["Participant"])
    assert set(attempts["Participant"]) == set(read(large, "attacks-a")["Document"]) == enrolled
    assert set(read(large, "impostors-a")["Document"]) <= enrolled


def test_the_plan_runs_as_it_is_and_counts_what_the_files_hold(tmp_path):
    simulation = evenmatch.simulate(
        tmp_path, "attempts", subjects=300, rows=6000, groups=2, fmr=0.05, fnmr=0.1, mated_share=0.2, format="parquet"
    )
    trials = genuine_trials(read(simulation, "attempts-a"), visits=4) | impostor_trials(simulation)
    trials["iapar"] = attack_trials(simulation)
    assert set(trials) == set(simulation.truth["metric"])
    rates = evenmatch.evaluate(simulation.plan, skip=["scores", "sweep", "robustness"]).rates
    counted = rates.filter(pl.col("variable").is_null()).select("metric", "errors", "trials").rows()
    assert sorted(counted) == sorted((metric, rows["error"].sum(), len(rows)) for metric, rows in trials.items())
