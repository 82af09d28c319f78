"""Measures on request, the ratio to all trials, and reason codes. Expected values come from plain loops."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evenmatch
from evenmatch.analysis.complements import complement_rates
from evenmatch.analysis.metric import Counts
from evenmatch.stats.estimate import intervals
from evenmatch.stats.rates import Rates
from tests.analysis.helpers import QUICK, groups_of, interval, outcomes, plan_for, study

THRESHOLD = 1.0


@pytest.fixture(scope="module")
def data():
    return study(3, people=40, rows=2500)


def run(folder, data, analysis=None, **more):
    analysis = {"skip": QUICK} | (analysis or {})
    return evenmatch.evaluate(plan_for(folder, *data, {"value": THRESHOLD}, analysis=analysis, **more))


def metrics_with(result, measure):
    return set(result.differentials.filter(measure=measure)["metric"])


def test_the_ratio_to_all_trials_sets_a_group_against_every_other_pair(tmp_path, data):
    result, site = run(tmp_path, data, effect={"fmr": {"ratio": 1.01}}), groups_of(data[1])["site"]
    assert (metrics_with(result, "ratio_to_all_trials"), metrics_with(result, "max_over_min")) == ({"fmr"}, set())
    pairs = outcomes(data[0].rows(), THRESHOLD, "fmr")
    rows = result.differentials.filter(measure="ratio_to_all_trials", variable="site").to_dicts()
    assert len(rows) == 3
    for row in rows:
        own, rest = (
            [pair for pair in pairs if ({site[person] for person in pair[0]} == {row["group"]}) == inside]
            for inside in (True, False)
        )
        x, y, everyone = (np.mean([error for _, error in some]) for some in (own, rest, pairs))
        low, high, share = interval(own, for_gaps=True)[0], interval(rest, for_gaps=True)[1], len(own) / len(pairs)
        # The lower MOVER limit of x / y, as the root of its quadratic.
        a, c = high * (2 * y - high), low * (2 * x - low)
        ratio = (x * y - np.sqrt((x * y) ** 2 - a * c)) / a
        assert (row["estimate"], row["lower"]) == pytest.approx((x / everyone, ratio / (share * ratio + 1 - share)))
        assert (row["significant"], row["operational"]) == (None, None)


def test_a_criterion_or_the_list_of_measures_asks_for_a_measure(tmp_path, data):
    criteria = [{"metric": "fnmr", "measure": name, "limit": 1000} for name in ("max_over_min", "ratio_to_all_trials")]
    result = run(tmp_path, data, criteria=criteria)
    assert metrics_with(result, "max_over_min") == {"fnmr"}
    assert metrics_with(result, "ratio_to_all_trials") == {"fmr", "fnmr"}
    assert result.criteria.filter(variable="site", measure="max_over_min")["verdict"].to_list() == ["pass"]
    rates = result.rates.filter(pl.col("group").is_not_null(), variable="site", metric="fnmr")["estimate"]
    row = result.differentials.row(
        by_predicate=(pl.col("measure") == "max_over_min") & (pl.col("variable") == "site"), named=True
    )
    assert row["estimate"] == pytest.approx(rates.max() / rates.min())
    assert "outside ISO/IEC 19795-10" in row["note"]
    assert metrics_with(run(tmp_path, data, {"measures": ["max_over_min"]}), "max_over_min") == {"fmr", "fnmr"}


def test_withheld_groups_and_undefined_ratios_carry_their_codes():
    people = {"fine": 30, "flawless": 30, "thin": 3, "untested": 5, None: 25}
    labels = [label for label, size in people.items() for _ in range(size)]
    subjects = pl.DataFrame({"subject": [f"s{n}" for n in range(len(labels))], "g": labels})
    trials = subjects.filter(pl.col("g").ne_missing("untested")).select(
        probe_subject="subject", reference_subject="subject",
        score=(pl.col("g").eq_missing("flawless") | (pl.int_range(pl.len()) % 4 > 0)).cast(float),
    )  # fmt: skip
    result = evenmatch.evaluate(scores=trials, subjects=subjects, by="g", threshold=0.5, skip=QUICK)
    assert dict(result.rates.filter(metric="fnmr").select("group", "reason").rows()) == {
        None: None, "fine": None, "flawless": None, "thin": "too_few_subjects", "untested": "no_trials",
        "(missing)": "missing_value",
    }  # fmt: skip
    reasons = dict(result.differentials.filter(metric="fnmr").select("measure", "reason").rows())
    assert (reasons["difference"], reasons["ratio"], reasons["max_over_geomean"]) == (
        None,
        "zero_rate",
        "zero_replaced",
    )
    assert not result.rates["independent"].any()


@pytest.mark.parametrize("seed", range(6))
def test_the_rest_of_the_trials_has_the_rate_of_the_other_people(seed):
    rng = np.random.default_rng(seed)
    trials = rng.integers(1, 2 + seed * 3, 40)
    whole = Counts(np.arange(40) * 2, trials, rng.binomial(trials, seed / 6))
    inside = [rng.random(40) < 0.3, np.arange(40) > 0, np.arange(40) < 0]
    rests = complement_rates(whole, [whole.take(rows) for rows in inside])
    expected = Rates.of_groups([whole.take(~rows) for rows in inside])
    assert (rests.value.tolist(), rests.subjects.tolist()) == (expected.value.tolist(), expected.subjects.tolist())
    np.testing.assert_allclose(intervals(rests, 0.05), intervals(expected, 0.05), rtol=1e-10)
    np.testing.assert_allclose(intervals(rests.for_gaps(), 0.05), intervals(expected.for_gaps(), 0.05), rtol=1e-10)


def test_a_variable_has_the_same_rows_alone_as_among_others():
    """The variables of a metric share their array calls, which must not mix them up."""
    scores, subjects = study(3, people=120, rows=2500)
    alone, among = (
        evenmatch.evaluate(scores=scores, subjects=subjects, by=by, threshold=THRESHOLD, skip=QUICK)
        for by in (["site"], ["sex", "site"])
    )
    columns = ["metric", "measure", "group", "versus", "estimate", "lower", "upper", "p_value", "p_adjusted"]
    assert alone.differentials.filter(measure="ratio").height
    assert_frame_equal(alone.differentials.select(columns), among.differentials.filter(variable="site").select(columns))
