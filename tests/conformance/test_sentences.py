"""A row's sentences are not stored, and a stored result is worded all the same as the one that it was made from."""

import pytest

import evenmatch
from evenmatch.report.plan_gaps import grouped_gaps
from evenmatch.report.sections.conformance import conformance_section
from evenmatch.report.view import View
from evenmatch.result.storage import read_results
from tests.conformance.helpers import DROP, changed, full_plan, row_of

BARE = {
    "format": 1,
    "subjects": {"path": "subjects.csv"},
    "systems": {"a": {"comparisons": {"path": "scores.csv"}}},
    "threshold": {"value": 0},
}
PLANS = {
    "no variables": BARE,
    "many variables": BARE | {"variables": {name: {} for name in ("sex", "age group", "b", "c", "d", "e")}},
    "evasions": changed(
        full_plan(),
        {"approved": DROP, "objectives": "TODO", "design.controls": "n/a", "sampling.same_capture": False},
    ),
}


def gap_lines(results):
    return grouped_gaps([row for row in results.conformance if row.falls_short], results.plan)


@pytest.mark.parametrize("name", PLANS)
def test_a_stored_result_is_worded_as_a_fresh_one(name, tmp_path):
    fresh = evenmatch.check(PLANS[name])._results
    (tmp_path / "results.json").write_bytes(fresh.to_json())
    stored = read_results(tmp_path / "results.json")
    assert gap_lines(stored) == gap_lines(fresh)
    assert conformance_section(View(stored)) == conformance_section(View(fresh))


def test_a_gap_knows_which_of_its_keys_it_spells_out():
    row = row_of(evenmatch.check(PLANS["many variables"])._results, "5.1-h")
    (sentence,) = row.sentences
    assert sentence.text.endswith("and 8 more.")
    assert len(row.plan_keys) == 12
    assert sentence.named_keys == row.plan_keys[:4]
