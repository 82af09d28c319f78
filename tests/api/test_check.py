import json
import shutil

import pytest
import tomlkit

import evenmatch
from tests.conformance.helpers import changed, full_plan, gaps

SMALL = """\
format = 1
[subjects]
path = "subjects.csv"
[variables.sex]
[threshold]
value = 0.0  # é
[analysis]
skip = ["scores", "sweep", "robustness"]
[systems.one.comparisons]
path = "scores.csv"
"""


@pytest.fixture
def plan(tmp_path):
    path = tmp_path / "plan.toml"
    path.write_text(SMALL, encoding="utf-8")
    return path


def test_a_full_plan_has_no_gaps_before_there_are_data():
    results = evenmatch.check(full_plan())._results
    assert gaps(results) == gaps(results, "should") == {}
    assert {row.status for row in results.conformance if row.id in ("7.4.2-k", "6.10.3-f")} == {"not_applicable"}


def test_the_forecast_agrees_with_size():
    changes = {"expected.fnmr": 0.03, "effect.fnmr.ratio": 2.0, "sample_size.subjects_per_group": 730}
    row = (
        evenmatch.check(changed(full_plan(), changes)).forecast.filter(variable="sex", metric="fnmr").row(0, named=True)
    )
    assert row["required_subjects"] == evenmatch.size(metric="fnmr", baseline=0.03, ratio=2).subjects_per_group == 730
    assert row["detectable_ratio"] == pytest.approx(2, abs=0.005)
    # The normal approximation, which an exact interval somewhat exceeds.
    assert 1 < row["half_width"] / (1.96 * (2 * 0.03 * 0.97 / 730) ** 0.5) < 1.2


@pytest.mark.parametrize("metric", ["enrol_duration", "enrol_duration:p95", "mated_score"])
def test_a_mean_is_sized_once_its_spread_is_stated(metric):
    plan = full_plan()
    plan["effect"][metric], plan["expected"][metric] = {"difference": 2.0}, 10.0
    plan["analysis"]["metrics"] = [metric]
    assert "6.10.3-e" in gaps(evenmatch.check(plan)._results)
    plan["sample_size"]["sd"] = {metric.partition(":")[0]: 1.0}
    assert "6.10.3-e" not in gaps(evenmatch.check(plan)._results)


def test_a_pair_cannot_owe_all_its_variance_to_its_people():
    with pytest.raises(evenmatch.InputError, match=r"subject_share\.fmr must be below"):
        evenmatch.check(changed(full_plan(), {"sample_size.subject_share.fmr": 0.5}))


def test_check_opens_no_data_and_writes_nothing(cli, plan):
    done = cli("check", plan)
    assert done.exit_code == 0
    assert "application.use_case" in done.stdout
    assert list(plan.parent.iterdir()) == [plan]
    printed = json.loads(cli("check", plan, "--json").stdout)
    assert printed["provenance"]["kind"] == "plan"
    assert {"id": "5.1-b", "status": "unmet", "field": "objectives"}.items() <= printed["conformance"][1].items()


def test_the_plan_as_a_document(cli, tmp_path):
    path = tmp_path / "plan.toml"
    path.write_text(tomlkit.dumps(changed(full_plan(), {"objectives": "Aim <b>high</b>"})), encoding="utf-8")
    assert cli("check", path, "--out", tmp_path / "out").exit_code == 0
    assert "Aim &lt;b&gt;high" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert evenmatch.load(tmp_path / "out").forecast.height


def test_an_evaluation_lists_what_changed_since_registration(cli, plan, folder):
    plan.write_bytes(SMALL.replace("\n", "\r\n").encode("utf-16"))
    assert "Registered on" in cli("check", plan, "--register").stdout
    copy = plan.with_name("plan.registered.toml")
    stored = copy.read_bytes()
    assert cli("check", plan, "--register").exit_code == 0

    plan.write_text(SMALL.replace("value = 0.0", "value = 0.5"), encoding="utf-8")
    refused = cli("check", plan, "--register")
    assert refused.exit_code == 2
    assert "threshold.value" in refused.stderr
    assert copy.read_bytes() == stored

    for name in ("subjects.csv", "scores.csv"):
        shutil.copy(folder / name, plan.parent)
    result = evenmatch.evaluate(plan)
    assert result.departures[:, :5].rows() == [("plan", "threshold.value", "0.0", "0.5", None)]
    assert result.provenance["registered"].encode() in stored


def test_a_copy_without_its_date_is_refused(cli, plan):
    shutil.copy(plan, plan.with_name("plan.registered.toml"))
    done = cli("check", plan)
    assert done.exit_code == 2
    assert "plan.registered.toml, line 1" in done.stderr


def test_only_a_file_can_be_registered():
    with pytest.raises(evenmatch.InputError, match="saved in a file"):
        evenmatch.check(full_plan(), register=True)
