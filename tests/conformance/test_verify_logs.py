"""Conformance of studies whose attempts are in a log, and whose impostors and attacks are in tables of their own."""

import polars as pl
import pytest

import evenmatch
from evenmatch.conformance.checks.reporting import probes_counted, references_counted
from evenmatch.conformance.evidence import Evidence
from tests.conformance.helpers import row_of
from tests.conformance.test_studies import assert_sound, plan_of

PEOPLE = [f"p{number}" for number in range(60)]
UNDISCLOSED = {"undisclosed": True, "operational": True, "rationale": "The maker's setting."}


def verify_log():
    """Everyone enrols and makes three transactions. Some need a second attempt, and some never match."""
    rows = []
    for number, person in enumerate(PEOPLE):
        rows.append((person, "enrol", 0, 1, "success", 20.0 + number % 7, "assisted" if number % 9 < 2 else None))
        for transaction in range(3):
            first = ("match", "match", "non_match", "not_acquired", "not_live")[(number + transaction) % 5]
            rows.append((person, "verify", transaction, 1, first, 3.0 + number % 4, None))
            if first != "match":
                rows.append((person, "verify", transaction, 2, "match" if number % 3 else "non_match", 4.0, None))
    columns = ["subject", "stage", "transaction", "attempt", "outcome", "duration", "exception"]
    return pl.DataFrame(rows, columns, orient="row")


def impostors():
    pairs = [(probe, reference) for probe in PEOPLE for reference in PEOPLE[:12] if probe != reference]
    frame = pl.DataFrame(pairs, ["probe_subject", "reference_subject"], orient="row")
    return frame.with_columns(decision=pl.int_range(pl.len()) % 37 == 0)


def evaluated(system, metrics):
    subjects = pl.DataFrame({"subject": PEOPLE, "sex": ["F", "M"] * 30})
    plan = plan_of(system, subjects={"path": subjects}, evaluation="scenario", analysis={"metrics": metrics})
    return evenmatch.evaluate(plan)._results


@pytest.mark.parametrize("has_impostors", [False, True])
def test_a_verify_log_gives_what_the_clauses_on_logs_and_on_comparisons_ask_for(has_impostors):
    system = {"transactions": {"path": verify_log()}, "threshold": UNDISCLOSED}
    metrics = ["fnmr", "frr", "gfrr", "fter", "ftar", "acquire_duration"]
    if has_impostors:
        system["impostors"] = {"path": impostors(), "decision": "decision"}
        metrics += ["fmr", "far"]
    results = evaluated(system, metrics)
    assert_sound(results)
    assert not results.departures
    expected = dict.fromkeys(["6.7-a", "6.7-b", "6.4.1-a", "7.6-b"], "met") | {"6.3-b": "declared"}
    assert {id: row_of(results, id).status for id in expected} == expected
    evidence = Evidence(results, results.plan)
    assert evidence.verifying_systems == ["a"]
    assert probes_counted(evidence).status == references_counted(evidence).status == "met"


@pytest.mark.parametrize(
    ("system", "metric", "status"),
    [
        ({"transactions": {"path": "log.csv", "values": {"OK": "match"}}}, "fnmr", "met"),
        ({"transactions": {"path": "log.csv", "values": {"OK": "match"}}}, "gfrr", "met"),
        ({"transactions": {"path": "log.csv"}}, "frr", "not_applicable"),
        ({"transactions": {"path": "log.csv", "only_stage": "enrol"}}, "frr", "unmet"),
        ({"comparisons": {"path": "scores.csv"}}, "frr", "met"),
        ({"comparisons": {"path": "scores.csv"}}, "gfrr", "unmet"),
        ({"impostors": "impostors.csv"}, "far", "met"),
        ({"impostors": "impostors.csv"}, "frr", "unmet"),
        ({"attacks": "attacks.csv"}, "iapar", "met"),
    ],
)
def test_a_plan_without_data_is_held_to_the_rates_that_its_inputs_can_give(system, metric, status):
    if "transactions" not in system:
        system = system | {"threshold": {"value": 0.5}}
    results = evenmatch.check(plan_of(system, analysis={"metrics": [metric]}))._results
    assert row_of(results, "5.1-d").status == status


@pytest.mark.parametrize("metric", ["frr", "gfrr", "far"])
def test_a_plan_is_forecast_as_size_answers(metric):
    plan = plan_of(
        {"comparisons": {"path": "scores.csv"}, "transactions": {"path": "log.csv"}, "threshold": {"value": 0.5}},
        variables={"sex": {"groups": ["F", "M"]}},
        analysis={"metrics": [metric]},
        expected={metric: 0.02},
        effect={metric: {"ratio": 2}},
        sample_size={"trials_per_subject": {metric: 6}, "partners": 2},
    )
    (forecast,) = evenmatch.check(plan)._results.forecast
    partners = 2 if metric == "far" else None
    answer = evenmatch.size(metric, baseline=0.02, ratio=2, trials_per_subject=6, partners=partners)
    assert forecast.required_subjects == answer.subjects_per_group
