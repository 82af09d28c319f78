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
