"""Real scores. Expected values are those that come with the public test data."""

import polars as pl
import pytest

import evenmatch
from tests.analysis.test_scores import assert_agrees_with_scipy


@pytest.fixture(scope="module")
def folder(shared_data):
    return shared_data / "voxceleb1h"


@pytest.fixture(scope="module")
def result(folder):
    return evenmatch.evaluate(folder / "plan.toml")


def test_threshold_and_counts(result, folder):
    assert result.thresholds.select("value", "achieved").row(0) == (-0.9959555864334106, 275 / 275_406)
    for row in pl.read_csv(folder / "expected_counts.csv").to_dicts():
        rates = result.rates.filter(variable=row["variable"], group=row["group"])
        assert rates.filter(metric="fnmr").select("trials", "errors").row(0) == (
            row["mated_trials"],
            row["false_non_matches"],
        )
        assert rates.filter(metric="fmr").select("trials", "errors").row(0) == (
            row["non_mated_trials"],
            row["false_matches"],
        )


@pytest.mark.parametrize(
    ("table", "key", "expected"),
    [
        ("rates", {"metric": "fnmr", "group": "f"}, (0.163340, 0.148646, 0.179640)),
        ("rates", {"metric": "fnmr", "group": "m"}, (0.167570, 0.156182, 0.179624)),
        ("rates", {"metric": "fmr", "group": "f"}, (0.00142071, 0.00093116, 0.00244607)),
        ("rates", {"metric": "fmr", "group": "m"}, (0.00070335, 0.00050866, 0.00102779)),
        ("differentials", {"metric": "fmr", "measure": "ratio"}, (2.01992, 1.17778, 3.69729)),
    ],
)
def test_intervals_by_gender(result, table, key, expected):
    row = getattr(result, table).filter(variable="gender", **key).select("estimate", "lower", "upper").row(0)
    assert row == pytest.approx(expected, rel=1e-5)


def test_counting_people_withdraws_a_finding_that_counting_trials_makes(result):
    row = result.differentials.filter(variable="gender", metric="fnmr", measure="difference").row(0, named=True)
    assert (row["estimate"], row["lower"], row["upper"]) == pytest.approx((-0.004231, -0.022943, 0.015303), abs=1e-6)
    assert (row["trial_lower"], row["trial_upper"]) == pytest.approx((-0.0070, -0.0014), abs=5e-5)
    assert not row["significant"]


def test_score_differentials_agree_with_scipy(result, folder):
    speaker = pl.col("com_file", "ref_file").str.extract("^([^/]+)/")
    trials = pl.read_csv(folder / "scores.csv.gz").select(speaker, "sc")
    trials.columns = ["probe_subject", "reference_subject", "score"]
    speakers = pl.read_csv(folder / "speakers.csv", separator="\t")
    gender, nationality = speakers["Gender"], speakers["Nationality"]
    labels = {"gender": gender, "nationality": nationality, "gender+nationality": gender + "+" + nationality}
    groups = {name: dict(zip(speakers["VoxCeleb1 ID"], column, strict=True)) for name, column in labels.items()}
    assert_agrees_with_scipy(result, trials, groups)
