"""What the sections on advice, accuracy and projections say, from made-up rows."""

from evenmatch.report.sections.accuracy import accuracy_section
from evenmatch.report.sections.advice import advice_section
from evenmatch.report.sections.projections import projections_section
from evenmatch.report.view import View
from evenmatch.result.decide import AccuracyRow, AccuracySpreadRow, AdviceRow, ProjectionRow, RepresentationRow
from tests.report.helpers import made, rate

CELL = {"system": "s", "variable": "g"}


def said(section, *rows, **plan):
    return repr(section(View(made(rate(None, 0.02), rate("A", 0.03), rate("B", 0.01), *rows, **plan))))


def advised(basis, threshold, costs):
    for group, cost in costs.items():
        key = CELL | {"basis": basis, "group": group, "threshold": threshold}
        yield AdviceRow(**key, metric="fmr", estimate=0.0005, lower=0.0001, upper=0.001, limit=0.001)
        yield AdviceRow(**key, metric="fnmr", estimate=cost, lower=0, upper=1)


def test_advice_gives_the_exact_threshold_and_who_pays():
    rows = [*advised("estimate", -0.75, {None: 0.03, "A": 0.04}), *advised("interval", -0.7123456789, {"A": 0.08})]
    text = said(advice_section, *rows, *advised("per_group", -0.8, {"B": 0.005}))
    assert "shown to keep the rate of false matches of every group by g at or under 0.1% is -0.7123456789." in text
    assert "“A” has the highest rate of wrong rejections: 8.00%, against 3.00% as evaluated" in text
    assert "By the estimates alone, which often mislead, -0.75 would do." in text
    assert "'+5.00'" in text and "'−0.500'" in text and "7.4.5" in text


def test_advice_names_who_is_short_of_people():
    key = CELL | {"basis": "interval", "metric": "fmr", "limit": 0.001, "reason": "too_few_subjects"}
    rows = [AdviceRow(**key, group=None), AdviceRow(**key, group="B"), *advised("estimate", 0.6, {"A": 0.04})]
    text = said(advice_section, *rows)
    assert "No threshold can be shown" in text and "there are too few people for “B”" in text
    assert "loosest threshold" not in text


def test_accuracy_stands_outside_the_standard_and_never_rounds_to_perfect():
    row = AccuracyRow(**CELL, group="A", metric="auc", estimate=0.99999, lower=0.9991, upper=0.99999999)
    text = said(accuracy_section, row, AccuracySpreadRow(**CELL, metric="auc", groups=2, sd=0.01, max_over_min=1.02))
    assert "not measures of ISO/IEC 19795-10" in text
    assert "0.99910 to 0.9999999" in text and "1.02" in text


def test_projections_are_called_projections():
    rows = [
        ProjectionRow(**CELL, group="A", metric="fpir", estimate=0.2, expected_errors=1234.4, from_gallery=True),
        RepresentationRow(**CELL, group="A", subjects=50, sample_share=0.5, stated_share=1, departs=True),
    ]
    text = said(projections_section, *rows, deployment={"variable": "g", "shares": {"A": 1}, "gallery": {"B": 9}})
    assert "projections, not measurements" in text and "no measured FPIR" in text
    assert "“A” is 50.0% of the sample and 100% of the users" in text and "'1,234'" in text


def test_a_projection_without_an_estimate_shows_its_limits_and_those_of_the_errors():
    bounded = {**CELL, "metric": "fpir", "from_gallery": True, "upper": 0.4, "expected_errors_upper": 4000}
    rows = [
        ProjectionRow(**bounded, group="A", lower=0.1, expected_errors_lower=1000),
        ProjectionRow(**bounded, group="B"),
    ]
    text = said(projections_section, *rows, deployment={"variable": "g", "shares": {"A": 1}, "gallery": {"B": 9}})
    assert "'no estimate', '10.0 to 40.0', '1,000 to 4,000'" in text
    assert "'no estimate', '40.0 or less', '4,000 or less'" in text
