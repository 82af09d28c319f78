"""What the report says of small made-up results. Expected numbers are worked out from their rows."""

import math

import pytest

from evenmatch.findings.index import SystemMetric, reversed_span
from evenmatch.report import wording
from evenmatch.report.view import View
from evenmatch.result.base import Span
from evenmatch.result.power import DetectableRow
from evenmatch.result.rates import RobustnessRow
from evenmatch.result.study import NoteRow
from evenmatch.result.verdicts import CriterionRow
from tests.report.helpers import first_page, gap, html_of, made, rate, two_groups, words_of


def test_the_higher_group_comes_first_with_its_interval_turned():
    text = first_page(made(*two_groups(True)))
    assert "Group “B” (g) is wrongly rejected more often" in text
    assert "400 per 10,000 genuine attempts, against 100 for “A”" in text
    assert "4.00 times as often (95% interval 2.00 to 8.00), or 300 more per 10,000 (100 to 500)" in text


def test_a_gap_that_is_not_significant_is_no_finding_and_no_acquittal():
    detectable = DetectableRow(
        system="s",
        variable="g",
        metric="fnmr",
        group="A",
        versus="B",
        baseline=0.02,
        difference=0.05,
        ratio=3.5,
    )
    text = words_of(html_of(made(*two_groups(False), detectable)))
    assert "wrongly rejected" not in text
    assert (
        "No gap was established between groups. "
        "The study could have missed a gap of up to 3.5 times in the rate of wrong rejections."
    ) in text
    assert "bias" not in text


def test_a_significant_summary_alone_names_no_group():
    rows = [*two_groups(False), gap("gini", None, None, (0.6, 0.0, 0.9), True)]
    text = first_page(made(*rows))
    assert "Some groups differ, but the data do not show which, or by how much." in text
    assert "Group “B”" not in text


def test_a_ratio_over_no_errors_keeps_its_lower_limit():
    rows = [
        *(rate("A", 0), rate("B", 0.04)),
        gap("difference", "A", "B", (-0.04, -0.06, -0.02), True, higher="B"),
        gap("ratio", "A", "B", (0, 0, 0.2), True, higher="B"),
    ]
    assert "and at least 5.00 times the rate" in first_page(made(*rows))


@pytest.mark.parametrize(
    ("span", "expected"),
    [((0.5, 0.25, 2), (2, 0.5, 4)), ((None, 4, None), (0, 0, 0.25)), ((0, 0, 0.5), (None, 2, None))],
)
def test_turning_a_ratio(span, expected):
    assert reversed_span(Span(*span), "ratio") == expected


def test_the_trial_level_interval_of_a_turned_ratio_is_the_standards_for_that_order():
    def limits(top, bottom):  # Clause 6.10.1, with 10,000 trials a group.
        sd = top / bottom * math.sqrt(sum((1 - p) / (p * 10_000) for p in (top, bottom)))
        return top / bottom - 1.96 * sd, top / bottom + 1.96 * sd

    lower, upper = limits(0.01, 0.04)
    view = View(made(*two_groups(True, trial_lower=lower, trial_upper=upper)))
    (pair,) = view.pairs(SystemMetric("s", "fnmr"), "g")
    assert pair.trial_limits("ratio") == pytest.approx(limits(0.04, 0.01))


def test_a_higher_but_uncertain_group_is_mentioned_and_a_withheld_one_is_named():
    text = first_page(made(*two_groups(True), rate("C", 0.06), rate("D", 0.5, withheld=True, subjects=3)))
    assert "Group “B” (g) is wrongly rejected" in text
    assert "higher still for “C”" in text
    assert "Too few people to compare: “D”" in text


def test_a_finding_says_whether_it_matters_and_which_check_it_fails():
    shared = {
        "system": "s",
        "variable": "g",
        "metric": "fnmr",
        "measure": "ratio",
        "group": "A",
        "versus": "B",
    }
    checks = [
        RobustnessRow(**shared, finding="significant", check=check, estimate=0.5, lower=0.1, upper=2, survives=held)
        for check, held in (("korn_graubard", True), ("without_top_subjects", False))
    ]
    results = made(*two_groups(True, operational="exceeds"), *checks, effect={"fnmr": {"ratio": 1.5}})
    text = words_of(html_of(results))
    assert "The gap is beyond the ratio of 1.5 that the plan says matters." in text
    assert "Survives 1 of 2 checks" in text
    assert "The finding does not hold without the few people who have most errors." in text


def test_a_notice_is_on_the_first_page():
    notice = NoteRow(system="s", text="Thresholds differ by group.", level="notice")
    assert "Thresholds differ by group." in first_page(made(*two_groups(False), notice))


def test_a_criterion_takes_its_worst_verdict():
    def row(group, verdict):
        return CriterionRow(
            system="s", variable="g", group=group, versus=None, metric="fnmr", measure="rate", limit=0.03,
            estimate=0.02, lower=0.01, upper=0.04, verdict=verdict, point_verdict="pass",
        )  # fmt: skip

    text = first_page(made(*two_groups(False), row("A", "pass"), row("B", "inconclusive")))
    assert "“s” is not shown to pass" in text
    assert "Wrong rejections (FNMR): at most 3% In every group. Unsettled 2.00%" in text


def test_a_census_words_its_intervals_as_about_future_attempts():
    assert "about future attempts" in first_page(made(*two_groups(True), population="census"))
    assert "future attempts" not in first_page(made(*two_groups(True)))


def test_only_our_own_interval_is_called_unpublished():
    assert "evenmatch’s own and is unpublished" in words_of(html_of(made(rate(None, 0.1))))
    assert "unpublished" not in html_of(made(rate(None, 0.1), analysis={"interval": "korn_graubard"}))


@pytest.mark.parametrize(
    ("show", "value", "expected"),
    [
        (wording.number, 0.99996, "1.00"),
        (wording.number, -12345.6, "−12,346"),
        (wording.number, 1.234e-9, "1.23e−09"),
        (wording.percent, 1.42e-6, "0.000142%"),
        (wording.per_10000, 0.16334, "1,633"),
        (wording.per_10000, 1.42e-6, "0.014"),
        (wording.p_value, 0.0004, "<0.001"),
        (wording.stated_percent, 0.07, "7%"),
    ],
)
def test_numbers(show, value, expected):
    assert show(value) == expected


def test_many_variables_raise_the_bar():
    def study(variables):
        rows = [row.model_copy(update={"p_adjusted": 0.001}) for row in two_groups(True)[1:]]
        return made(*(row.model_copy(update={"variable": f"v{n}"}) for n in range(variables) for row in rows))

    assert "No gap was established" in first_page(study(60))  # 0.001 is above 0.05 / 60.
    assert "not served equally" in first_page(study(40))


def test_comparisons_with_a_baseline_alone_are_called_that():
    rows = [*two_groups(False), rate("C", 0.02), gap("difference", "C", "B", (-0.02, -0.05, 0.01), False, higher="B")]
    assert "compared with “B” and not with each other" in words_of(html_of(made(*rows)))


def test_without_any_error_the_detectable_gap_is_a_difference():
    detectable = DetectableRow(
        system="s", variable="g", metric="fnmr", group="A", versus="B", baseline=0, difference=0.0281
    )
    rows = [rate("A", 0), rate("B", 0), gap("difference", "A", "B", (0, -0.01, 0.01), False), detectable]
    assert "could have missed a gap of up to 281 per 10,000" in first_page(made(*rows))
