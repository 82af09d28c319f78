"""The changes in verdicts. FNMR is 10% (about 8% to 12%) in `scores()`, and 30% in `scores(3)`."""

import polars as pl
import pytest

import evenmatch
from evenmatch.api.result import results_of
from evenmatch.report.sentences.changes import diff_summary
from evenmatch.report.view import View
from tests.diffing.helpers import PLAN, evaluated, limit, scores

COLUMNS = ("old", "new", "old_limit", "new_limit", "change")


def said(result):
    return " ".join(line for lines in diff_summary(View(results_of(result))).values() for line in lines)


@pytest.fixture(scope="module")
def failing():
    return evaluated(**limit(0.05))


@pytest.fixture(scope="module")
def passing():
    return evaluated(**limit(0.2))


def test_a_pass_that_became_a_fail(passing):
    result = evenmatch.diff(passing, evaluated(scores(3), **limit(0.2)))
    key = [column for column in passing.criteria.columns[:11] if column != "limit"]
    assert result.verdict_changes.columns[:14] == [*key, *COLUMNS[:4]]
    assert result.verdict_changes.select(COLUMNS).rows() == [("pass", "fail", 0.2, 0.2, "worse")]
    assert result.vendor_changes.rows() == [("a", "pass", "fail", "worse", *[False] * 5)]
    assert result.failures[0] == "The verdict on 'a' went from pass to fail."


def test_a_pass_through_a_looser_limit_says_so(failing, passing):
    result = evenmatch.diff(failing, passing)
    assert result.verdict_changes.select(*COLUMNS, "at_old_limit").rows() == [("fail", "pass", 0.05, 0.2, None, "fail")]
    assert result.vendor_changes.select("change", "eased").rows() == [(None, True)]
    assert "loosened from 5% to 20%, and under the old limit it would fail" in said(result)


def test_a_pass_that_did_not_need_the_looser_limit_is_better(failing):
    result = evenmatch.diff(failing, evaluated(scores(0), **limit(0.2)))
    assert result.vendor_changes.select("change", "eased").rows() == [("better", False)]


@pytest.mark.parametrize("eased", [[], [{"metric": "fnmr", "limit": 0.05, "scope": "overall", "level": "should"}]])
def test_a_pass_through_dropping_a_criterion_says_so(failing, eased):
    result = evenmatch.diff(failing, evaluated(criteria=eased + limit(0.5, "fmr")["criteria"]))
    assert result.vendor_changes.select("old", "new", "change", "eased").rows() == [("fail", "pass", None, True)]
    assert "only under eased criteria" in said(result) and result.failures == []


def test_only_a_binding_verdict_trips_the_gate(passing, failing):
    recommended = [*limit(0.2)["criteria"], *limit(0.05, level="should")["criteria"]]
    result = evenmatch.diff(passing, evaluated(criteria=recommended))
    assert result.verdict_changes.select(COLUMNS).rows() == [(None, "fail", None, 0.05, "worse")]
    assert result.failures == [] and len(evenmatch.diff(passing, failing).failures) == 2


def test_groups_that_were_cut_anew_and_fail_as_before_are_no_worse():
    before, after = (evaluated(variables={"age": {"bins": [cut]}}, **limit(0.02, scope="groups")) for cut in (45, 55))
    result = evenmatch.diff(before, after)
    assert sorted(result.verdict_changes.select("old", "new").rows(), key=str) == 2 * [("fail", None)] + 2 * [
        (None, "fail")
    ]
    assert result.failures == [] and not result.vendor_changes["eased"].any()


def test_a_gap_that_went_is_told_and_no_change_is_not_called_the_same(passing):
    result = evenmatch.diff(evaluated(scores({"A": 1, "B": 1, "C": 1, "D": 5})), passing)
    row = result.finding_changes.select("group", "old", "new", "old_ratio", "new_ratio").row(0)
    assert row == ("D", "established", None, 5, 1)
    text = said(evenmatch.diff(passing, evaluated(scores(dropped=1), **limit(0.2))))
    assert "No change is shown in the system, but there may be one" in text and "taken as independent" in text


def test_a_pass_by_losing_a_few_errors_is_flagged_though_no_rate_is_shown_to_fall():
    is_error = (pl.col("probe_subject") == pl.col("reference_subject")) & (pl.col("score") < 0.5)
    fewer = scores().filter(~(is_error & (pl.col("probe_subject") < "s020")))
    result = evenmatch.diff(evaluated(**limit(0.11)), evaluated(fewer, **limit(0.11)))
    assert result.rate_changes["reason"].is_null().all()
    assert result.vendor_changes.select("new", "change", "refused").rows() == [("pass", None, True)]
    assert "now passes, but that may be owed to refusing" in said(result)


def test_a_gap_that_was_established_under_fnmr_is_not_new_in_rejected_attempts():
    misses = {"A": 1, "B": 1, "C": 1, "D": 5}
    refusing = scores(misses).with_columns(score=pl.when(pl.col("score") != 0.1).then("score"))
    after = evaluated(refusing)
    assert "established" in after.findings.filter(metric="false_reject")["standing"]
    assert "false_reject" not in evenmatch.diff(evaluated(scores(misses)), after).finding_changes["metric"]


def of_acme(**misses):
    systems = {name: {"vendor": "Acme", "comparisons": {"path": scores(count)}} for name, count in misses.items()}
    return evenmatch.evaluate(PLAN | limit(0.2) | {"systems": systems})


def test_systems_that_came_or_went_are_named_beside_the_verdict():
    sound, failing = of_acme(a=1, b=1), of_acme(a=1, c=3)
    text = said(evenmatch.diff(sound, failing))
    assert "now fails. Acme (c) is new, and fails under “Wrong rejections (FNMR): at most 20%”" in text
    assert "from the old result to the new one" in text

    result = evenmatch.diff(failing, of_acme(a=1))
    assert result.vendor_changes.select("change", "eased", "withdrawn").rows() == [(None, False, True)]
    assert "now passes. “c”, which failed, was withdrawn" in said(result) and "eased" not in said(result)
