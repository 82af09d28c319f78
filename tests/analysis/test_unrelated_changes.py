"""A threshold-free figure or a distance stays as it was when the plan gains something that it does not concern."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.analysis.helpers import analysed, plan_for, study


def figures(result):
    """Return system a's threshold-free figures, for everyone and by sex, and its distances by sex."""
    accuracy = result.accuracy.filter(pl.col("variable").fill_null("sex") == "sex", system="a")
    distances = result.differentials.filter(pl.col("measure").is_in(["emd", "ks"]), system="a", variable="sex")
    return accuracy, distances


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    trials, subjects = study(0, people=150, rows=5000)
    subjects = subjects.with_columns(town=np.arange(150) % 11)
    analysis = {"skip": ["sweep", "robustness"]}
    plan = plan_for(tmp_path_factory.mktemp("study"), trials, subjects, {"value": 1.0}, analysis=analysis)
    return plan | {"variables": {"sex": {}}, "intersections": []}


def test_other_variables_their_order_and_other_systems_change_nothing(plan):
    expected = figures(analysed(plan))
    assert all(table["lower"].count() >= 4 for table in expected)
    changes = [
        {"variables": {"sex": {}, "site": {}}, "intersections": [{"of": ["sex", "site"]}]},
        {"variables": {"town": {}, "site": {}, "sex": {}}},
        {"systems": {"other": plan["systems"]["a"], **plan["systems"]}},
    ]
    for change in changes:
        for table, before in zip(figures(analysed(plan | change)), expected, strict=True):
            assert_frame_equal(table, before, rel_tol=1e-9)
