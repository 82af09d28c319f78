"""Systems that give only decisions or alerts. The expected counts are those of the small tables, counted by hand."""

import polars as pl
import pytest

from evenmatch import InputError, evaluate

UNDISCLOSED = {"undisclosed": True, "operational": True, "rationale": "The production setting."}
PEOPLE = [f"p{number}" for number in range(8)]
ALERTS = pl.DataFrame(
    {"search": ["p0", "p1", "p1", "p2", "p4", "p5"], "reference": ["p0", "p1", "p2", "p3", "p0", None]}
)
DECISIONS = pl.DataFrame(
    {"probe_subject": PEOPLE * 2, "reference_subject": PEOPLE + PEOPLE[::-1], "said": [1] * 7 + [0] * 9}
)


def searching(candidates=ALERTS, **keys):
    searches = pl.DataFrame({"search": PEOPLE, "subject": PEOPLE})
    gallery = pl.DataFrame({"reference": PEOPLE[:4], "subject": PEOPLE[:4]})
    return {"identification": {"searches": searches, "candidates": candidates, "gallery": gallery, **keys}}


def run(threshold=UNDISCLOSED, **systems):
    subjects = pl.DataFrame({"subject": PEOPLE, "sex": ["F", "M"] * 4})
    plan = {"format": 1, "subjects": {"path": subjects}, "variables": {"sex": {}}, "systems": systems}
    return evaluate(plan | {"threshold": threshold})


def overall(result, system="a"):
    rows = result.rates.filter(pl.col("variable").is_null(), system=system)
    return {metric: (errors, trials) for metric, errors, trials in rows.select("metric", "errors", "trials").rows()}


def test_alerts_are_counted_without_a_threshold_or_a_score():
    scored = searching(ALERTS.drop_nulls().with_columns(score=1)) | {"threshold": {"value": 1}}
    result = run(a=searching(), b=scored)
    assert overall(result) == overall(result, "b") == {"fpir": (1, 4), "fnir": (2, 4), "misidentification": (2, 4)}
    for table in (result.thresholds, result.sweep, result.ranks):
        assert set(table["system"]) == {"b"}


def test_a_column_may_say_which_candidates_are_alerts():
    assert overall(run(a=searching(ALERTS.with_columns(alert=pl.col("search") != "p4"))))["fpir"] == (0, 4)


@pytest.mark.parametrize("system", [searching(), {"comparisons": {"path": DECISIONS, "decision": "said"}}])
def test_an_undisclosed_threshold_conforms_on_the_testers_word(system):
    result = run(a=system)
    status = dict(result.conformance.select("id", "status").rows())
    assert {status["6.3-b"], status["7.4.2-e"], status["7.4.2-f"]} == {"declared"}
    assert result.thresholds.is_empty()


@pytest.mark.parametrize(
    ("system", "threshold", "message"),
    [
        ({"comparisons": {"path": DECISIONS, "score": "said"}}, UNDISCLOSED, "has scores, and `undisclosed`"),
        (searching(ALERTS.with_columns(score=0.5)), UNDISCLOSED, "has scores in 'score'"),
        (searching(), {"value": 1}, "undisclosed = true"),
        (searching(), None, "undisclosed = true"),
        (searching(rank=1) | {"threshold": UNDISCLOSED}, None, "no order"),
    ],
)
def test_a_threshold_that_does_not_suit_the_input_is_refused(system, threshold, message):
    with pytest.raises(InputError, match=message):
        run(threshold, a=system)
