"""Real scores. The accuracy figures are from scikit-learn 1.9.1's `roc_curve` and `roc_auc_score` on the raw scores."""

import tomllib
from contextlib import chdir
from pathlib import Path

import pytest

import evenmatch

TOLERANCES = {
    "eer": 0.01, "auc": 0.0001, "min_dcf": 0.02, "fnmr_at_fmr:0.01": 0.02, "fnmr_at_fmr:0.001": 0.02,
    "fnmr_at_fmr:0.0001": 0.02,
}  # fmt: skip
SCIKIT_LEARN = {
    None: (0.024023, 0.997029, 0.258215, 0.04749, 0.165771, 0.353213),
    "f": (0.025643, 0.996909, 0.273295, 0.055282, 0.189071, 0.386989),
    "m": (0.02289, 0.997158, 0.23306, 0.040728, 0.144427, 0.297885),
    "Australia": (0.028611, 0.994695, 0.273073, 0.062298, 0.190009, 0.396862),
    "Canada": (0.030902, 0.99567, 0.253982, 0.059505, 0.162881, 0.2772),
    "Germany": (0.068471, 0.98621, 0.183917, 0.125796, 0.180732, 0.183917),
    "India": (0.037693, 0.994389, 0.342889, 0.088902, 0.246917, 0.423528),
    "Ireland": (0.022782, 0.997848, 0.206452, 0.048992, 0.146573, 0.324798),
    "Italy": (0.040219, 0.992799, 0.104348, 0.076522, 0.104348, 0.104348),
    "Mexico": (0.027434, 0.997344, 0.089381, 0.047788, 0.084071, 0.089381),
    "New Zealand": (0.014365, 0.99884, 0.138182, 0.01768, 0.083425, 0.183978),
    "Norway": (0.067672, 0.983683, 0.420098, 0.201794, 0.375662, 0.420098),
    "UK": (0.023494, 0.996793, 0.252578, 0.047346, 0.163197, 0.3923),
    "USA": (0.01959, 0.998004, 0.217161, 0.033138, 0.129442, 0.260703),
}


@pytest.fixture(scope="module")
def result(shared_data):
    with chdir(shared_data / "voxceleb1h"):
        plan = tomllib.loads(Path("plan.toml").read_text(encoding="utf-8")) | {
            "advice": {"variable": "gender", "fmr": 0.001}
        }
        return evenmatch.evaluate(plan, skip=["robustness"])


@pytest.mark.parametrize("group", SCIKIT_LEARN)
def test_accuracy_agrees_with_scikit_learn(result, group):
    found = {row["metric"]: row["estimate"] for row in result.accuracy.to_dicts() if row["group"] == group}
    for (metric, tolerance), expected in zip(TOLERANCES.items(), SCIKIT_LEARN[group], strict=True):
        assert found[metric] == pytest.approx(expected, rel=tolerance), metric


@pytest.mark.parametrize(("basis", "threshold", "fnmr"), [("estimate", -0.98644, 0.190), ("interval", -0.96814, 0.248)])
def test_the_grid_costs_less_than_a_point_of_fnmr(result, basis, threshold, fnmr):
    """The expected values come from a search of the raw scores, apart from this code."""
    women = result.advice.filter(basis=basis, group="f", metric="fnmr").row(0, named=True)
    assert women["threshold"] == pytest.approx(threshold, abs=0.003)
    assert women["estimate"] == pytest.approx(fnmr, abs=0.01)
