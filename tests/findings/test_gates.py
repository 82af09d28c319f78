"""The first page of a gate's log, against the truth that was planted in it."""

import re

import numpy as np
import polars as pl

from evenmatch.findings.find import find
from evenmatch.findings.index import ResultIndex
from tests.findings.odd_studies import evaluated, trials_of
from tests.report.helpers import first_page

PEOPLE = 600


def gate(folder, risk, crowded=0.8, variables=(), unknown=0, **plan):
    """Regulars and rare visitors over six months. Group b mostly uses lane 3, and some attempts give no score."""
    random = np.random.default_rng(0)
    person = np.repeat(np.arange(PEOPLE), random.choice([3, 50], PEOPLE))
    is_b, month = person % 2 == 1, random.integers(1, 7, len(person))
    lane = np.where(random.random(len(person)) < np.where(is_b, crowded, 1 - crowded), 3, 1 + person // 2 % 2)
    chance = risk(is_b, lane, month) * random.lognormal(0, 0.4, PEOPLE)[person]
    score = np.where(random.random(len(person)) < 0.01, np.nan, random.random(len(person)) >= chance)
    log = pl.DataFrame(
        {
            "badge": person, "score": score, "lane": lane, "day": [f"2026-0{each}-15" for each in month],
            "version": np.where(month >= 4, "new", "old"),
        }
    )  # fmt: skip
    labels = pl.Series(["p", "q", "rare", None])
    people = pl.DataFrame({"subject": range(PEOPLE), "g": np.resize(["a", "b"], PEOPLE)}).with_columns(
        **{name: labels.gather(random.choice(4, PEOPLE, p=[0.45, 0.45, 0.02, 0.08])) for name in variables}
    )
    source = {"path": str(folder / "log.parquet"), "subject": "badge", "unknown_subjects": "exclude"}
    plan = {"conditions": {"lane": {}}, "analysis": {"skip": ["scores", "sweep"]}} | plan
    log.write_parquet(folder / "log.parquet")
    return evaluated(folder, people[unknown:], {}, systems={"gate": {"comparisons": source}}, **plan)


def test_a_lane_that_goes_bad_is_named_with_its_month_and_nothing_is_said_twice(tmp_path):
    results = gate(
        tmp_path, lambda is_b, lane, month: np.where((lane == 3) & (month >= 4), 0.25, 0.05), unknown=20,
        monitor={"date": "day"},
    )  # fmt: skip
    text = first_page(results)
    opening = text.partition("Who fared worse")[0]
    assert "at the same lane the gap is mostly accounted for" in opening and "not served equally" not in text
    assert "alarm was raised in 2026-04, and errors rose most at lane “3”" in opening
    assert any(row.significant and row.metric == "false_reject" for row in results.differentials)
    assert [text.count(words) for words in ("Group “b” (g) is", "Alarm:", "stands out at")] == [1, 1, 1]
    assert "name someone whom the tables lack" in text and "how often the wrong person gets in" in text
    assert not any(row.alarm or row.watched for row in results.changes if row.variable == "lane")


def test_an_update_that_hurts_one_group_blames_no_lane(tmp_path):
    results = gate(
        tmp_path, lambda is_b, lane, month: np.where(is_b & (month >= 4), 0.25, 0.05), crowded=0.5,
        monitor={"date": "day"}, conditions={"lane": {}, "version": {}},
    )  # fmt: skip
    text = first_page(results)
    assert "of “b” (g) rose in 2026-04" in text and "version “new”, first seen in 2026-04" in text
    assert "lane" not in text


def test_a_gap_that_the_lanes_hide_is_a_lead_unasked(tmp_path):
    results = gate(tmp_path, lambda is_b, lane, month: np.where(is_b, 0.04, 0.075) * np.where(lane == 3, 3, 1))
    text = first_page(results)
    assert not any(row.significant for row in results.differentials)
    assert "At the same lane, group “a” (g) is wrongly rejected more often than “b”" in text
    assert (
        "At the same lane" in text.rpartition(" Leads ")[2].partition("at a glance")[0]
        and "not served equally" not in text
    )


def test_with_no_true_effect_nothing_stands_out_among_many_variables_and_levels(tmp_path):
    results = gate(tmp_path, lambda *_: 0.06, variables=[f"v{number}" for number in range(15)])
    findings = find(ResultIndex(results))
    assert sum(row.withheld for row in results.rates) >= 90 and results.adjusted_differentials
    assert not (findings.outliers or findings.worst_levels or findings.hidden_gaps)
    assert "not served equally" not in first_page(results)


def test_a_gap_that_two_things_explain_together_is_not_said_to_be_still_there(tmp_path):
    random = np.random.default_rng(0)
    is_b = np.arange(1200) % 2 == 1
    job, person = random.random(1200) < np.where(is_b, 0.8, 0.2), np.arange(1200).repeat(15)
    lane = random.random(len(person)) < np.where(is_b[person], 0.8, 0.2)
    log = trials_of(random, person, person, 0.03 * 3.0 ** (1 * job[person] + lane)).with_columns(site=1 * lane)
    people = pl.DataFrame({"subject": range(1200), "g": np.where(is_b, "b", "a"), "job": np.where(job, "x", "y")})
    text = first_page(evaluated(tmp_path, people, {"gate": log}, analysis={"skip": ["scores", "sweep"]}))
    card = text.partition("Group “b” (g) is")[2].partition("Where")[0]
    assert re.search("same (job and site|site and job), the gap is mostly accounted for", card)
    assert "still there" not in card
