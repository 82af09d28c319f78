"""Opening a results file: stored ones get their codes, and impossible ones are refused."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import evenmatch
from evenmatch.result.public.edition import public_notices
from evenmatch.result.storage import read_results
from evenmatch.result.study import nameless_notice, not_an_evaluation_notice

STORED = Path(__file__).parents[1] / "compatibility" / "format-1" / "results.json"
CODED = ("rates", "differentials", "criteria", "notes")


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    """Groups that are plain, flawless, thin, missing, untried and led by one person. One system has no errors."""
    folder = tmp_path_factory.mktemp("fresh")
    groups = np.repeat(["plain", "worse", "flawless", "hub", "thin", "", "untried"], [30, 30, 30, 30, 5, 25, 3])
    pl.DataFrame({"subject": range(153), "v": groups, "seen": "x"}).write_csv(folder / "people.csv")
    pairs = [(n, n) for n in range(150)] * 2 + [(90 if 90 < n < 120 else n - 1, n) for n in range(1, 150)]
    for name, period in (("a", 4), ("b", 1000)):
        wrong = [second % period == period - 1 and groups[second] != "flawless" for _, second in pairs]
        rows = [(*pair, float(error != (pair[0] == pair[1]))) for pair, error in zip(pairs, wrong, strict=True)]
        pl.DataFrame(rows, ["probe_subject", "reference_subject", "score"], orient="row").write_csv(folder / name)
    by_group = {"by_group": {"column": "seen", "variable": "v", "values": {"x": 0.5}}}
    plan = {
        "format": 1, "subjects": {"path": folder / "people.csv"}, "threshold": {"value": 0.5},
        "variables": {"v": {"groups": sorted(set(groups) - {""})}},
        "systems": {
            "a": {"comparisons": {"path": folder / "a"}},
            "b": {"comparisons": {"path": folder / "b"}, "threshold": by_group},
        },
        "criteria": [
            {"metric": metric, "measure": measure, "limit": limit}
            for metric in ("fnmr", "fmr", "fter")
            for measure, limit in (("rate", 0.9), ("ratio", 90), ("gini", 0.99))
        ],
        "analysis": {"skip": ["scores", "sweep", "robustness"]},
    }  # fmt: skip
    return evenmatch.evaluate(plan)._results


def reopened(data, folder):
    (folder / "results.json").write_text(json.dumps(data), encoding="utf-8")
    return read_results(folder / "results.json")


def without_codes(results):
    data = json.loads(results.to_json())
    del data["provenance"]["overlaps_checked"], data["provenance"]["suppressed"], data["suppressed"]
    for table in CODED:
        data[table] = [
            {k: v for k, v in row.items() if k not in ("reason", "independent", "code")} for row in data[table]
        ]
    return data


def test_stored_rows_get_the_codes_that_an_evaluation_gives(fresh, tmp_path):
    stored = reopened(without_codes(fresh), tmp_path)
    for table in ("rates", "differentials", "criteria"):
        assert getattr(stored, table) == getattr(fresh, table)
    assert {row.reason for table in CODED[:3] for row in getattr(stored, table)} >= {
        "no_trials", "missing_value", "too_few_subjects", "dominant_subject", "no_errors", "zero_rate", "zero_replaced",
        "not_measured",
    }  # fmt: skip
    assert [row.system for row in stored.notes if row.code == "differential_treatment"] == ["b"]


def test_stored_trials_that_name_nobody_are_independent(tmp_path):
    scores = pl.DataFrame({"mated": [1, 0] * 50, "score": [1.0, 0.0] * 50})
    stored = reopened(without_codes(evenmatch.evaluate(scores=scores, threshold=0.5)._results), tmp_path)
    assert all(row.independent for row in stored.rates)
    assert "nameless" in {row.code for row in stored.notes}


def test_the_released_results_make_a_public_edition_that_assumes_the_worst():
    public = evenmatch.load(STORED).public()
    assert set(public.rates["variable"]) == {None, "sex"}
    assert "differential_treatment" in public.notes["code"].to_list()
    assert any("do not record" in text for text in public.notes["text"])


def test_a_stored_public_edition_keeps_its_notices(tmp_path):
    data = without_codes(evenmatch.load(STORED).public()._results)
    data["notes"] = []
    treatment = "This system sets its threshold by demographic group, which is differential treatment (7.4.5)."
    data["rates"][0]["note"] += f" {treatment}"
    stored = reopened(data, tmp_path)
    assert [(row.system, row.code) for row in stored.notes] == [("System A", "differential_treatment")]
    assert any("suppressed" in text for text in public_notices(stored))


GROUP = {"system": "a", "metric": "fnmr", "group": "plain"}
GAP = GROUP | {"versus": "worse", "measure": "ratio"}


@pytest.mark.parametrize(
    ("table", "where", "update", "message"),
    [
        ("rates", GROUP, {"errors": 61}, "more than the 60 trials"),
        ("rates", GROUP, {"errors": -1}, "negative"),
        ("rates", GROUP, {"upper": 1.5}, "from 0 to 1"),
        ("rates", GROUP, {"lower": 0.9}, "lower is above upper"),
        ("rates", GROUP, {"estimate": 0.2}, "is not 14 errors over 60 trials"),
        ("rates", GROUP, {"upper": 0.2}, "outside its interval"),
        ("rates", GROUP, {"subjects": 61}, "cannot have had"),
        ("rates", GROUP, {"trials": None}, "pool"),
        ("rates", GROUP, {"errors": 12, "estimate": 0.2}, "pool"),
        ("rates", GROUP | {"group": "untried"}, {"group": "thin"}, "the same system"),
        ("rates", GROUP | {"group": "untried"}, {"system": "c"}, "no system 'c'"),
        ("rates", GROUP | {"group": "untried"}, {"metric": "luck"}, "not a metric"),
        ("differentials", GAP, {"variable": "w"}, "no variable 'w'"),
        ("differentials", GAP, {"measure": "spread"}, "not a measure"),
        ("differentials", GAP, {"versus": "nobody", "higher": None}, "no rate for the group"),
        ("differentials", GAP, {"estimate": 3.0}, "does not follow"),
        ("differentials", GAP, {"higher": "plain"}, "lower rate"),
        ("differentials", GAP, {"significant": True}, "contradicts"),
        ("differentials", GAP, {"p_value": 2}, "from 0 to 1"),
        ("differentials", {"measure": "gini"}, {"estimate": 1.2}, "cannot be 1.2"),
        ("criteria", {"verdict": "pass"}, {"limit": 0.01}, "is a pass"),
        ("criteria", {"verdict": "pass"}, {"verdict": "fail"}, "is a fail"),
        ("differentials", GAP, {"lower": -1.0}, "cannot take"),
        ("differentials", GAP, {"lower": 0.0, "upper": 0.1}, "outside its interval"),
        ("criteria", {"verdict": "pass"}, {"point_verdict": "fail"}, "contradicts the estimate"),
        ("rates", GROUP, {"design_effect": -2.0}, "negative"),
        ("systems", {}, {"gini": 1.5}, "from 0 to 1"),
        ("systems", {}, {"gini_lower": 0.9, "gini_upper": 0.1}, "gini_lower is above gini_upper"),
        ("ledger", {}, {"rows": -5}, "negative"),
    ],
)
def test_impossible_values_are_refused_with_their_place(fresh, tmp_path, table, where, update, message):
    data = json.loads(fresh.to_json())
    next(row for row in data[table] if where.items() <= row.items()).update(update)
    with pytest.raises(evenmatch.InputError, match=rf"results\.json: {table}\.\d+: .*{message}"):
        reopened(data, tmp_path)


@pytest.mark.parametrize(
    ("table", "row", "message"),
    [
        ("accuracy", {"metric": "eer", "estimate": 1.2}, "from 0 to 1"),
        ("accuracy", {"metric": "cllr", "estimate": 1.2, "lower": 1.3}, "outside its interval"),
        ("accuracy", {"metric": "fnmr_at_fmr:low"}, "not a threshold-free figure"),
        ("advice", {"metric": "fter", "basis": "estimate"}, "no advice on"),
        ("projections", {"metric": "fnmr", "estimate": -0.1}, "from 0 to 1"),
        ("projections", {"metric": "fnmr", "expected_errors": -1.0}, "negative"),
    ],
)
def test_impossible_figures_for_deciding_are_refused(fresh, tmp_path, table, row, message):
    data = json.loads(fresh.to_json()) | {table: [{"system": "a", "variable": "v", "group": None} | row]}
    with pytest.raises(evenmatch.InputError, match=rf"{table}\.0: .*{message}"):
        reopened(data, tmp_path)


def test_a_stored_note_keeps_a_kind_that_has_no_code(fresh, tmp_path):
    notes = [not_an_evaluation_notice(), nameless_notice()]
    stored = reopened(json.loads(fresh.model_copy(update={"notes": notes}).to_json()), tmp_path)
    assert [(note.code, note.kind) for note in stored.notes] == [(None, "not_an_evaluation"), ("nameless", "nameless")]
