"""The study plants one effect: women are missed three times as often as men."""

import pytest

from evenmatch import InputError
from tests.conformance.helpers import DROP, SAID, altered, rejudged, row_of, without


def outcome(results, *edits, changes=None, **fields):
    hypothesis = {"id": "H", "statement": SAID, "system": "one", "metric": "fnmr", "variable": "sex", **fields}
    (row,) = rejudged(results, {"hypotheses": [hypothesis], **(changes or {})}, *edits).hypotheses
    return row


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"group": "F", "expect": "higher"}, "supported"),
        ({"group": "M", "versus": "F", "expect": "lower"}, "supported"),
        ({"group": "M", "expect": "higher"}, "refuted"),
        ({"group": "F", "expect": "lower"}, "refuted"),
        ({"expect": "different"}, "supported"),
        ({"expect": "equivalent"}, "inconclusive"),
        ({"variable": "ethnicity", "expect": "different"}, "inconclusive"),
        ({"variable": "ethnicity", "group": "A", "expect": "higher"}, "inconclusive"),
        ({"variable": "ethnicity", "expect": "equivalent"}, "supported"),
        ({"variable": "sex+ethnicity", "group": "F+A", "versus": "M+B", "expect": "higher"}, "supported"),
        ({"variable": "sex+ethnicity", "group": "F+A", "expect": "higher"}, "inconclusive"),
        ({"metric": "mated_score", "group": "F", "expect": "lower"}, "supported"),
        ({"metric": "fpir", "group": "F", "expect": "higher"}, "inconclusive"),
    ],
)
def test_outcomes(full, fields, expected):
    assert outcome(full, **fields).outcome == expected


def test_equivalence_is_refuted_by_a_gap_beyond_the_effect(full):
    beyond = altered("differentials", {"operational": "exceeds"}, variable="sex", measure="ratio")
    assert outcome(full, beyond, expect="equivalent").outcome == "refuted"


def test_equivalence_is_not_claimed_for_a_group_that_was_left_out(full):
    edits = (without("differentials", variable="ethnicity", versus="C"),)
    row = outcome(full, *edits, variable="ethnicity", expect="equivalent")
    assert row.outcome == "inconclusive"
    assert "'C'" in row.detail


def test_each_system_with_the_metric_is_judged(full):
    assert [(row.system, row.outcome) for row in full.hypotheses] == [("one", "supported"), ("varying", "supported")]


def test_a_misspelt_group_is_a_gap_and_blocks_nothing(full):
    results = rejudged(full, {"hypotheses.0.group": "Fe"})
    assert "Did you mean 'F'?" in results.hypotheses[0].detail
    assert row_of(results, "5.1-b").field == "hypotheses.H1.group"


@pytest.mark.parametrize(
    "change", [{"hypotheses.0.group": DROP}, {"hypotheses.0.outcome": "supported"}, {"hypotheses.0.metric": DROP}]
)
def test_a_hypothesis_that_cannot_be_judged_is_refused(full, change):
    with pytest.raises(InputError, match=r"hypotheses\[1\]"):
        rejudged(full, change)
