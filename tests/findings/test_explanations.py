"""The first page on gaps in like conditions, alarms, leads and advice. Expected words are worked out from the rows."""

import re

import pytest

from evenmatch.report.sentences.page import page_text
from evenmatch.report.view import View
from evenmatch.result.decide import AdviceRow
from evenmatch.result.explain import AdjustedDifferentialRow, ChangeRow, StratumRow, SubgroupRow
from evenmatch.result.rates import RobustnessRow
from evenmatch.result.scenario import ConfoundingRow
from evenmatch.result.verdicts import CriterionRow
from tests.report.helpers import first_page, html_of, made, rate, two_groups, words_of

A_OVER_B = {"system": "s", "variable": "g", "metric": "fnmr", "measure": "ratio", "group": "A", "versus": "B"}
SITE = ConfoundingRow(system="s", variable="g", factor="site", cramers_v=0.5, p_value=0, confounded=True)


def check(name, span, remainder=None, survives=True):
    limits = dict(zip(("estimate", "lower", "upper"), span, strict=True))
    return RobustnessRow(
        **A_OVER_B, **limits, finding="significant", check=name, survives=survives, remainder=remainder
    )


@pytest.mark.parametrize(
    ("span", "remainder", "words"),
    [
        ((1, 0.8, 1.25), "mostly_accounted_for", "mostly accounted for: 1.00 times (95% interval 0.800 to 1.25)"),
        ((2, 1.25, 4), "reversed", "the gap is reversed: 0.500 times (95% interval 0.250 to 0.800)"),
        ((0.5, 0.4, 0.8), "smaller", "the gap is still there, but smaller: 2.00 times (95% interval 1.25 to 2.50)"),
        ((0.8, 0.4, 2), "cannot_tell", "is smaller, and these data cannot tell whether any is left: 1.25 times"),
        ((0.5, 0.2, 2), "cannot_tell", "cannot tell what is left of the gap: 2.00 times (95% interval 0.500 to 5.00)"),
    ],
)  # fmt: skip
def test_the_finding_stays_beside_what_is_left_of_it(span, remainder, words):
    adjusted = check("adjusted:site", span, remainder, survives=remainder == "smaller")
    results = made(*two_groups(True), SITE, check("korn_graubard", (0.25, 0.1, 0.5)), adjusted)
    text = first_page(results)
    assert "Group “B” (g) is wrongly rejected more often" in text and "g goes with site" in text
    assert words in text.partition("At the same site, ")[2]
    assert "such as image quality, can hide a real gap" in text
    assert "Survives" not in text or remainder == "smaller"
    opening = page_text(View(results)).lead
    assert opening in text and opening.count(". ") == 0 and "the groups also differed in site" in opening
    assert ("at the same site the gap is" in opening) == (remainder in ("reversed", "mostly_accounted_for"))
    assert ("not served equally" in text) == (remainder == "smaller")
    assert ("it is “A” that fares worse" in text) == (remainder == "reversed")


def test_a_failed_criterion_stays_beside_what_is_left_of_it():
    failed = CriterionRow(
        **A_OVER_B, estimate=0.25, lower=0.125, upper=0.5, limit=1.5, verdict="fail", point_verdict="fail"
    )
    adjusted = check("adjusted:site", (0.8, 0.5, 1.25), survives=False).model_copy(update={"finding": "failed"})
    text = first_page(made(*two_groups(False), failed, adjusted))
    assert "was 4.00 times as high for “B” (g) as for “A” (g); the limit is 1.5 times." in text
    assert "At the same site it is 1.25 times and is not shown to fail" in text


def test_the_opening_does_not_explain_away_another_variables_gap():
    by_h = [row.model_copy(update={"variable": "h"}) for row in two_groups(True)[1:]]
    adjusted = check("adjusted:site", (1, 0.8, 1.25), "mostly_accounted_for", survives=False)
    text = first_page(made(*two_groups(True), *by_h, adjusted))
    assert "not served equally: group “B” (h) was wrongly rejected" in text
    assert re.search(r"Group “B” \(g\) was wrongly [^:]* at the same site the gap is mostly accounted for\.", text)


def test_groups_that_share_no_site_cannot_be_told_from_it():
    text = first_page(made(*two_groups(True), SITE, check("adjusted:site", (None,) * 3, "cannot_tell", False)))
    assert "cannot tell g from site" in text and "does not hold" not in text


def test_confounding_without_an_adjusted_check_leaves_no_count_of_checks():
    text = first_page(made(*two_groups(True), SITE, check("korn_graubard", (0.25, 0.1, 0.5))))
    assert "g goes with site, so the gap may belong to that" in text and "Survives" not in text


@pytest.mark.parametrize("crude", [False, True])
def test_a_planned_adjustment_shows_a_gap_that_the_crude_figures_hide(crude):
    row = AdjustedDifferentialRow(**A_OVER_B, by="site", estimate=0.5, lower=0.25, upper=0.8, significant=True)
    words = "group “B” (g) is wrongly rejected more often than “A”: 2.00 times (95% interval 1.25 to 4.00)"
    assert (words in first_page(made(*two_groups(crude), row))) == (not crude)


def level(name, wrong, by="site"):
    rate = wrong / 10_000
    return StratumRow(
        system="s", variable=None, group=None, metric="fnmr", by=by, level=name, subjects=500, trials=10_000,
        errors=wrong, estimate=rate, lower=rate * 0.8, upper=rate * 1.25,
    )  # fmt: skip


@pytest.mark.parametrize(("errors", "joint"), [(300, False), (120, True)])
def test_joint_conditions_are_named_only_where_neither_stands_out_alone(errors, joint):
    cells = [level(name, wrong, "site+camera") for name, wrong in (("T1+a", 90), ("T1+b", 100), ("T2+a", 300))]
    assert (
        "site with camera" in first_page(made(*two_groups(False), level("T1", 95), level("T2", errors), *cells))
    ) == joint


@pytest.mark.parametrize(("errors", "named"), [(300, True), (120, False)])
def test_only_a_level_that_stands_out_is_named(errors, named):
    text = first_page(made(*two_groups(False), level("T1", 90), level("T2", errors), level("T3", 110)))
    assert ("stands out at site “T2”: 300 per 10,000 genuine attempts, against 100 elsewhere" in text) == named
    assert ("T2" in text) == named


def test_an_alarm_names_the_group_and_its_first_period():
    def change(group, period, estimate, alarm=True):
        return ChangeRow(
            system="s", variable=group and "g", group=group, versus=None, metric="fnmr", period=period, since=period,
            estimate=estimate, lower=estimate * 0.8, upper=estimate * 1.25, alarm=alarm,
        )  # fmt: skip

    rows = [change("B", "2026-03", 1, False), change("B", "2026-04", 3), change("B", "2026-05", 4)]
    ratio = change("A", "2026-04", 0.25).model_copy(update={"versus": "B"})
    text = first_page(made(*two_groups(False), *rows, ratio, change(None, "2026-05", 1.5)))
    assert "“B” against “A” (g) since 2026-04" in text
    assert "An alarm was raised in 2026-04" in text and "everyone since 2026-05" in text
    assert "of “B” (g) rose in 2026-04, to 3.00 times (95% interval 2.40 to 3.75) its earlier level" in text


@pytest.mark.parametrize("significant", [False, True])
def test_a_subgroup_is_a_lead_with_the_held_out_ratio_alone(significant):
    row = SubgroupRow(
        system="s", metric="fnmr", rank=1, description="g = B and age > 61", subjects=40, trials=200, errors=77,
        estimate=0.385, p_value=0.002, significant=significant, held_out_description="age > 61", held_out_ratio=2,
        held_out_lower=0.9, held_out_upper=5,
    )  # fmt: skip
    text = first_page(made(*two_groups(False), row))
    assert ("Something like the subgroup" in text) == ("2.00 times (95% interval 0.900 to 5.00)" in text) == significant
    assert "3,850" not in text and "not served equally" not in text


def advised(basis, threshold, metric="fmr", group=None, **columns):
    figures = dict.fromkeys(("estimate", "lower", "upper")) | {"limit": 0.001 if metric == "fmr" else None} | columns
    return AdviceRow(system="s", variable="g", group=group, metric=metric, basis=basis, threshold=threshold, **figures)


def test_advice_gives_its_cost_and_no_long_number():
    rows = [advised("interval", 0.61234567891), advised("interval", 0.61234567891, "fnmr", "B", estimate=0.2)]
    text = first_page(made(*two_groups(False), *rows, advised("estimate", 0.55), advised("per_group", 0.44, group="A")))
    assert "false matches of every group by g at or under 0.1% is about 0.612346" in text and "0.44" not in text
    assert "“B” has the highest rate of wrong rejections: 20.0%, against 4.00% as evaluated" in text


def test_advice_by_the_estimates_is_never_called_shown():
    rows = [advised("interval", None, group=name, reason="too_few_subjects") for name in (None, "A")]
    text = first_page(made(*two_groups(False), *rows, advised("estimate", 0.55)))
    assert "No threshold can be shown" in text and "there are too few people for “A”" in text
    assert "By the estimates alone, which often mislead, 0.55 would" in text


def test_a_subgroup_that_restates_a_finding_is_no_lead():
    row = SubgroupRow(
        system="s", metric="fnmr", rank=1, description="g = B", variables="g", subjects=200, trials=10_000, errors=400,
        estimate=0.04, p_value=0.002, significant=True,
    )  # fmt: skip
    assert ["the subgroup" in first_page(made(*two_groups(found), row)) for found in (False, True)] == [True, False]


@pytest.mark.parametrize(("p_adjusted", "firm"), [(0.02, False), (0.01, True)])
def test_a_gap_among_several_variables_is_only_a_lead_unless_it_passes_the_count(p_adjusted, firm):
    found = [row.model_copy(update={"p_adjusted": p_adjusted}) for row in two_groups(True)]
    quiet = [row.model_copy(update={"variable": name}) for name in "hij" for row in two_groups(False)[1:]]
    text = first_page(made(*found, *quiet))
    assert ("were not served equally" in text) == ("Group “B” (g) is wrongly rejected" in text) == firm
    assert ("No gap was established" in text) == ("Group “B” (g) stands out in the rate of wrong" in text) != firm


@pytest.mark.parametrize(
    ("variable", "words"), [("g", "more people in “B” (g): up to about 90 more"), (None, "About 90 more people would")]
)
def test_an_unsettled_criterion_opens_the_page_and_says_whom_it_lacks(variable, words):
    row = CriterionRow(
        system="s", variable=variable, group=variable and "B", versus=None, metric="fnmr", measure="rate", limit=0.05,
        estimate=0.04, lower=0.02, upper=0.08, verdict="inconclusive", point_verdict="pass", more_subjects=90,
    )  # fmt: skip
    text = first_page(made(*two_groups(False), row))
    assert words in text.partition("“s” is not shown to pass.")[2].partition("No gap was established")[0]


def test_advice_that_was_not_tried_gives_the_reason():
    rows = [advised(basis, None, reason="no_trials", note="No scores.") for basis in ("estimate", "interval")]
    results = made(*two_groups(False), *rows)
    assert "No threshold can be advised for false matches." in first_page(results)
    assert "There is no advice. No scores." in words_of(html_of(results))


def test_a_finding_without_a_card_is_named_with_its_standing():
    rows = [
        row.model_copy(update={"variable": name, "p_adjusted": 0.04 if name == "k" else 0.001})
        for name in "ghijk"
        for row in two_groups(True)[1:]
    ]
    gaps, leads = first_page(made(two_groups(True)[0], *rows)).split("Leads")
    assert "Group “B” (j) fares worse in the rate of wrong rejections." in gaps.partition("Also established")[2]
    assert "(k)" not in gaps and "Group “B” (k) stands out" in leads


@pytest.mark.parametrize(("effect", "named"), [(1, True), (5, False)])
def test_a_few_regulars_stand_out_less_where_people_differ_much(effect, named):
    clustered = {"design_effect": effect, "trials_per_subject": 50}
    rows = [row.model_copy(update=clustered) if hasattr(row, "trials") else row for row in two_groups(False)]
    thin = rate("X", 0.12, subjects=3, trials=150, lower=0, upper=1, withheld=True, trials_per_subject=50)
    assert ("worth a look" in first_page(made(*rows, thin.model_copy(update={"errors": 18})))) == named
