import pytest

from evenmatch.report.sentences.departures import departure_sentence, reason_sentence
from evenmatch.report.view import View
from evenmatch.result.verdicts import DepartureRow
from tests.conformance.helpers import DROP, SAID, altered, full_plan, gaps, rejudged, row_of


def listed(results):
    return {(row.source, row.field): (row.planned, row.found, row.reason) for row in results.departures}


def test_an_unchanged_registered_plan_is_evidence_of_its_date(full):
    results = rejudged(full, registered={})
    assert results.departures == []
    assert row_of(results, "5.1-a").status == "met"


def test_changes_since_registration_are_listed_and_need_reasons(full):
    earlier = {"effect.fnmr.ratio": 1.5, "criteria.0.limit": 0.1, "variables.glasses": DROP, "laboratory": "A"}
    results = rejudged(full, registered=earlier)
    found = listed(results)
    assert found.pop(("plan", "variables.glasses"))[0] is None
    assert found == {
        ("plan", "effect.fnmr.ratio"): ("1.5", "3.0", None),
        ("plan", "criteria.1.limit"): ("0.1", "0.5", None),
        ("plan", "laboratory"): ("A", None, None),
    }
    assert set(gaps(results)) == {"5.2.1-a", "6.10.3-c", "7.1-b"}

    reasons = [{"field": field, "reason": field} for field in ("effect", "criteria", "variables", "laboratory")]
    explained = rejudged(full, {"deviations": reasons}, registered=earlier)
    assert listed(explained)["plan", "effect.fnmr.ratio"][2] == "effect"
    assert [row_of(explained, id).status for id in ("5.2.1-a", "6.10.3-c", "7.1-b")] == [
        "deviation",
        "deviation",
        "declared",
    ]


def test_what_is_written_after_the_test_is_no_change(full):
    afterwards = {
        "conclusions": SAID,
        "data.demographic_changes": 3,
        "population": "sample",
        "objectives": " A real\nstatement.",
    }
    assert rejudged(full, afterwards, registered={"deviations": DROP}).departures == []


def test_the_order_of_hypotheses_is_no_change(full):
    two = [*full_plan()["hypotheses"], {"id": "H2", "statement": SAID}]
    assert rejudged(full, {"hypotheses": two}, registered={"hypotheses": two[::-1]}).departures == []


def test_sizes_groups_metrics_and_thresholds_of_the_data(full):
    changes = {
        "variables.gender.target_subjects": {"man": 400},
        "variables.residence.groups": ["north", "east"],
        "analysis.metrics": ["fnmr", "exception:lost"],
    }
    unresolved = altered("thresholds", {"target": 1e-6, "achieved": 0.0}, system="one")
    assert {field: values[:2] for (_, field), values in listed(rejudged(full, changes, unresolved)).items()} == {
        "variables.gender.target_subjects": ("400 in 'man'", "360 in 'man'"),
        "variables.residence.target_subjects": ("240 in 'east'", "0 in 'east'"),
        "variables.residence.groups": ("'north' and 'east'", "nobody in 'east'; also 'south'"),
        "analysis.metrics": ("fnmr and exception:lost", "no trials for exception:lost"),
        "threshold.target_fmr": ("1e-06", "0 for 'one'"),
    }


LONG = "We will find out whether the gate treats everyone alike at {} airports during the summer of the trial."


@pytest.mark.parametrize(
    ("registered", "sentence"),
    [
        ({"criteria.0.limit": 0.03}, "The limit on the false non-match rate was raised from 3% to 50%"),
        (
            {"criteria.0.level": "should"},
            "The level of the limit on the false non-match rate was changed from “should” to “shall”",
        ),
        ({"criteria": []}, "The limit on the false non-match rate (50%) was added"),
        (
            {"effect.fnmr.ratio": 1.5},
            "The ratio of the gap that matters in the false non-match rate was raised from 1.5 to 3",
        ),
        ({"analysis.confidence": 0.99}, "The confidence level was lowered from 99% to 95%"),
        ({"variables.glasses": DROP}, "The variable “glasses” was added"),
        ({"laboratory": "A"}, "The laboratory (“A”) was removed"),
        ({"systems.v1": {"transactions": {"path": "x.csv"}}}, "System “v1” was removed"),
    ],
)
def test_a_change_of_plan_reads_as_a_sentence(full, registered, sentence):
    results = rejudged(full, registered=registered)
    row = results.departures[0]
    assert departure_sentence(row, View(results)) == f"{sentence} after the plan was registered."
    assert departure_sentence(row, View(results), when="") == f"{sentence}."
    assert reason_sentence(row) == "No reason is given."


def test_only_the_changed_words_of_a_long_statement_are_quoted(full):
    results = rejudged(full, {"objectives": LONG.format("two")}, registered={"objectives": LONG.format("all five")})
    assert departure_sentence(results.departures[0], View(results), when="") == (
        "The statement of objectives was reworded. Where it read “… everyone alike at all five airports during the …”, "
        "it now reads “… everyone alike at two airports during the …”."
    )


def test_data_that_differ_read_as_sentences(full):
    changes = {
        "variables.gender.target_subjects": {"man": 400},
        "variables.gender.group_labels": {"man": "Men"},
        "variables.residence.groups": ["north", "east"],
    }
    results = rejudged(full, changes, altered("thresholds", {"target": 1e-6, "achieved": 0.0}, system="one"))
    assert [departure_sentence(row, View(results)) for row in results.departures] == [
        "The plan called for 400 people in the group “Men” (gender); 360 took part.",
        "The plan called for 240 people in the group “east” (residence); nobody took part.",
        "The plan called for the group “east” (residence); nobody there took part. "
        "The data have the group “south” (residence), which the plan did not call for.",
        "The plan called for a false match rate of 0.0001%; the threshold gives 0% for system “one”.",
    ]


def test_a_departure_of_an_earlier_release_reads_as_a_sentence(full):
    view = View(rejudged(full))
    limit = DepartureRow(source="plan", field="criteria.1.limit", planned="0.03", found="0.5", reason="A typo")
    assert departure_sentence(limit, view, "") == "The limit on the false non-match rate was raised from 3% to 50%."
    assert reason_sentence(limit) == "The tester’s reason: A typo."
    short = rejudged(full, {"variables.gender.target_subjects": {"man": 400}})
    stored = DepartureRow(**short.departures[0].model_dump(include={"source", "field", "planned", "found"}))
    assert departure_sentence(stored, View(short)) == departure_sentence(short.departures[0], View(short))
    size = DepartureRow(source="data", field="variables.gender.target_subjects", planned="9 in 'x'", found="7 in 'x'")
    assert departure_sentence(size, view) == (
        "For the target size of the variable “gender”, the plan called for 9 in 'x'; the data have 7 in 'x'."
    )
