"""Studies whose first page could mislead. What it must say follows from how each was made."""

import re

import numpy as np
import polars as pl
import pytest

import evenmatch
from evenmatch.result.public.edition import make_public
from evenmatch.result.rates import ThresholdRow
from evenmatch.result.study import LedgerRow, NoteRow
from evenmatch.result.verdicts import ConformanceRow
from tests.findings.odd_studies import evaluated, trials_of
from tests.report.helpers import first_page, html_of, made, rate, two_groups, words_of


def study(folder, groups, mated=True, **plan):
    """Each group has a number of people and an FNMR for each system, which its first attempts meet exactly."""
    labels = [name for name, (size, *_) in groups.items() for _ in range(size)]
    own = np.tile(np.arange(len(labels)), 8)
    systems = {}
    for index in range(len(next(iter(groups.values()))) - 1):
        wrong = np.zeros(len(own))
        for name, (size, *rates) in groups.items():
            trials = np.flatnonzero([labels[person] == name for person in own])
            wrong[trials[: round(8 * size * rates[index])]] = 1
        probe, reference = np.r_[own, own], np.r_[own, (own + 1 + np.arange(len(own)) % 3) % len(labels)]
        trials = trials_of(np.random.default_rng(0), probe, reference, np.r_[wrong, 0 * wrong])
        systems[f"s{index}"] = trials if mated else trials[len(own) :]
    return evaluated(folder, pl.DataFrame({"subject": range(len(labels)), "g": labels}), systems, **plan)


@pytest.mark.parametrize("unknown", [0.75, 0])
def test_a_gap_that_rests_on_people_without_a_value_names_them_and_no_group(tmp_path, unknown):
    results = study(tmp_path, {"F": (200, 0.1), "M": (200, 0.1), None: (300, unknown)})
    assert any(row.significant for row in results.differentials)
    for text in (first_page(results), first_page(make_public(results))):
        assert "who enter no comparison: people with no value for g. No gap stood out between “F” and “M”" in text
        assert "not served equally" not in text and "rejected more often" not in text
        assert ("7,500 per 10,000 genuine attempts, against 1,000" in text) == bool(unknown)
    # A ratio to the pool's 38% would say that a much smaller gap could be seen than can be at 10%.
    missed = first_page(results).partition("a gap of up to")[2].partition(" in the")[0]
    assert missed.endswith("per 10,000" if unknown else "times")


def test_a_thin_group_is_worth_a_look_in_private_and_suppressed_in_public(tmp_path):
    results = study(tmp_path, {"F": (100, 0.15), "M": (100, 0.025), "X": (3, 1)})
    assert "“X” (g, 3 people): too few people to compare, but worth a look" in first_page(results)
    assert "“X”" not in first_page(make_public(results))
    public = first_page(make_public(results.model_copy(update={"public_figures": None})))
    assert "a result was suppressed" in public and "“X”" not in public and "No gap" not in public


def test_a_public_edition_does_not_take_what_is_left_for_the_whole(tmp_path):
    groups = {"A": (100, 0.025), "B": (50, 0.05), "thin": (5, 1), None: (100, 0.5)}
    results = study(tmp_path, groups, criteria=[{"metric": "fnmr", "limit": 0.23}])
    stored = results.model_copy(update={"public_figures": None})  # It has no figures without the thin group.
    private, public = first_page(results), first_page(make_public(stored))
    everyone_else = round(10_000 * (20 + 20 + 40) / (8 * 155))
    assert all(f"against {everyone_else} for everyone else" in text for text in (private, public))
    assert "“s0” fails" in private and "they may fail" in public and "would settle it" not in public
    assert "estimates meet" not in public


def test_the_lack_of_mated_trials_comes_before_all_else(tmp_path):
    results = study(tmp_path, {"F": (30, 0), "M": (30, 0)}, mated=False)
    stored = results.model_copy(update={"notes": []})
    for text in (first_page(results), first_page(stored), first_page(make_public(results))):
        assert "mated" in text.partition("No gap between")[0]


def test_an_outcome_outside_the_plan_is_exploratory_wherever_it_is_named():
    results = made(*two_groups(True), analysis={"metrics": ["fmr"]})
    assert "4.0 times the rate of wrong rejections (an exploratory outcome)." in first_page(results)
    text = words_of(html_of(results))
    assert "Established Exploratory" in text and len(re.findall(r"\(FNMR\)( per attempt)?, exploratory", text)) >= 2


def test_a_rate_below_the_plan_gets_the_power_of_the_observed_one(tmp_path):
    plan = {"expected": {"fnmr": 0.2}, "effect": {"fnmr": {"ratio": 2}}}
    text = first_page(study(tmp_path, {"F": (100, 0.005), "M": (100, 0.005)}, **plan))
    assert "The data contradict the plan’s expected 20.0%" in text and "at best" in text


def test_the_most_even_system_is_not_praised_alone(tmp_path):
    text = first_page(study(tmp_path, {"F": (40, 0.02, 0.3), "M": (40, 0.03, 0.3)}))
    assert "“s1” wrongly rejected 12 times as many genuine attempts as “s0” (30.0% against 2.50%)" in text
    assert "more even" not in text  # Its Gini is lower, but not significantly.


def test_nor_is_it_in_the_table_of_short_lists_or_in_a_public_edition(tmp_path):
    results = study(tmp_path, {"F": (60, 0.02, 0.3), "M": (60, 0.2, 0.3)})
    assert "In FNMR, s1 is the most even. But s1 is worse for every group than s0" in words_of(html_of(results))
    public = first_page(make_public(results))
    assert re.search(r"looks more even by g .* \(30.0% against 11.0%\) and did worse for every", public)


def test_a_system_that_accepts_everyone_outdoes_nobody(tmp_path):
    table = tmp_path / "rates.csv"
    rows = ["a,0.001,0.04,1e-4,1e-4", "b,0.03,0.03,1e-4,1e-4", "open,0.0001,0.0001,0.999,0.999"]
    table.write_text("\n".join(["Algorithm,FNMR.F,FNMR.M,FMR.F,FMR.M", *rows]))
    text = first_page(evenmatch.compare(table)._results)
    assert "the most even" in text and "open accepts nearly everyone" in text and "than open" not in text


@pytest.mark.parametrize(("reason", "flagged"), [("unknown_subject", True), ("presentation_attack", False)])
def test_most_rows_set_aside_is_a_sign_unless_they_have_a_use(reason, flagged):
    rows = [LedgerRow(system="s", table="comparisons", reason=why, rows=n) for why, n in (("used", 40), (reason, 60))]
    assert ("Most rows of the comparisons (60 of 100)" in first_page(made(*two_groups(False), *rows))) == flagged


def test_a_log_of_own_attempts_lacks_no_impostors():
    rows = [rate(None, 0.1), rate(None, 0, trials=0, subjects=0).model_copy(update={"metric": "fmr", "estimate": None})]
    log = {"s": {"comparisons": {"path": "log.csv", "subject": "id"}}}
    assert "no non-mated trials" in first_page(made(*rows))
    assert "no non-mated trials" not in first_page(made(*rows, systems=log))


def test_a_warning_with_a_grave_code_comes_first_and_others_are_counted():
    notes = [
        NoteRow(system="s", text="Odd.", code=None),
        NoteRow(system="s", text="Two cuts.", code="hidden_thresholds"),
    ]
    before, _, after = first_page(made(*two_groups(True), *notes)).partition("not served equally")
    assert "Two cuts." in before and "The analysis gave 1 warning" in after
    assert "Odd." in words_of(html_of(made(*two_groups(True), *notes)))


def test_the_conformance_tile_counts_deviations():
    rows = [
        ConformanceRow(id=f"5.1-{index}", clause="5.1", level="shall", requirement="R", status=status, detail="D")
        for index, status in enumerate(["met", "declared", "deviation", "deviation", "unmet"])
    ]
    counts = "are met (1) or declared by the tester (1); 2 deviations disclosed; 1 unmet"
    assert f"2 of 5 of the standard’s requirements {counts}" in first_page(made(*rows))


def test_a_threshold_is_exact_in_its_table():
    results = made(rate(None, 0.1), ThresholdRow(system="s", value=0.1 + 0.2, metric="fmr", direction="similarity"))
    assert repr(0.1 + 0.2) in html_of(results)


def test_a_summary_outside_the_standard_is_marked_so(tmp_path):
    criteria = [{"metric": "fnmr", "measure": "max_over_min", "limit": 2}]
    text = words_of(html_of(study(tmp_path, {"F": (40, 0.1), "M": (40, 0.2)}, criteria=criteria)))
    assert "Gini Max over min (outside the standard) g established" in text
    assert "Max over min (outside the standard) of FNMR at most 2" in text


@pytest.mark.parametrize(
    ("groups", "criterion", "variable", "words"),
    [
        (
            "ABC",
            {"measure": "ratio", "limit": 9},
            {"baseline": "A"},
            "with one of them, and not with each other",
        ),
        ("AB", {"measure": "ratio_to_overall", "limit": 3}, {}, "was certain for “A” and “B” (g)"),
        (["A", "B", None], {"limit": 0.9}, {}, "says nothing of those with no value for g"),
    ],
)
def test_a_pass_says_what_it_does_not_cover(tmp_path, groups, criterion, variable, words):
    plan = {"criteria": [{"metric": "fnmr", **criterion}], "variables": {"g": variable}}
    text = first_page(study(tmp_path, dict.fromkeys(groups, (60, 0.2)), **plan))
    assert words in text.partition("“s0” passes.")[2].partition("acceptance criteria")[0]
