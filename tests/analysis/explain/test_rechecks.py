"""A gap that is due to the days on which the groups came is noticed, whatever the column is called.

The expected outcomes follow from how the data are made: either the day or the group decides the errors.
"""

import numpy as np
import polars as pl
import pytest

import evenmatch

PEOPLE = 600
DAY_ONE = np.datetime64("2025-01-13")
FORMS = {
    "date": lambda days: pl.Series(DAY_ONE + days),
    "Timestamp": lambda days: pl.Series(DAY_ONE + days).dt.strftime("%d/%m/%Y 09:30"),
    "captured_at": lambda days: 1_736_726_400 + 86_400 * days + np.arange(len(days)),
    "day": lambda days: days,
    "session": lambda days: [f"s{day}" for day in days],
}


def study(day_count=12, cause="day", on_own_days=0.8):
    """Scores, people, and the day of each score. Women mostly come on the first half of the days."""
    random = np.random.default_rng(3)
    is_woman = np.arange(PEOPLE) % 2 == 0
    is_early = is_woman == (random.random(PEOPLE) < on_own_days)
    days = random.integers(day_count // 2, size=PEOPLE) + np.where(is_early, 0, day_count // 2)
    is_worse = is_early if cause == "day" else is_woman
    mated, probes = np.repeat(np.arange(PEOPLE), 4), np.repeat(np.arange(PEOPLE), 20)
    references = (probes + random.integers(1, PEOPLE, len(probes))) % PEOPLE
    # It is the reference, and not the probe, that brings false matches.
    matches = np.concatenate([0.98 - 0.15 * is_worse[mated], 0.01 + 0.1 * is_worse[references]])
    scores = pl.DataFrame(
        {
            "probe_subject": np.concatenate([mated, probes]),
            "reference_subject": np.concatenate([mated, references]),
            "score": matches - random.random(len(matches)),
        }
    )
    people = pl.DataFrame({"subject": np.arange(PEOPLE), "sex": np.where(is_woman, "F", "M"), "number": days})
    return scores, people, days[scores["probe_subject"].to_numpy()]


def evaluated(scores, people):
    return evenmatch.evaluate(scores=scores, subjects=people, by="sex", threshold=0, skip=["scores", "sweep"])


def survival(result, factor):
    rows = result.robustness.filter(check=f"adjusted:{factor}", measure="ratio")
    return dict(rows.select("metric", "survives").rows())


@pytest.mark.parametrize(
    ("column", "factor", "day_count"),
    [
        ("date", "date", 12),
        ("Timestamp", "date", 12),
        ("captured_at", "date", 200),
        ("day", "day", 200),
        ("session", "session", 4),
    ],
)
def test_a_gap_that_the_day_makes_is_lost(column, factor, day_count):
    scores, people, days = study(day_count)
    result = evaluated(scores.with_columns(pl.Series(column, FORMS[column](days))), people)
    assert survival(result, factor) == {"fmr": False, "fnmr": False}
    assert set(result.findings["standing"]) == {"confounded"}


@pytest.mark.parametrize("day_count", [12, 200])
def test_a_gap_of_the_group_survives_however_thin_the_days(day_count):
    scores, people, days = study(day_count, cause="group")
    result = evaluated(scores.with_columns(date=FORMS["date"](days)), people)
    assert survival(result, "date") == {"fmr": True, "fnmr": True}
    assert set(result.findings["standing"]) == {"established"}


def test_the_date_may_be_in_the_subject_table():
    scores, people, _ = study()
    result = evaluated(scores, people.with_columns(visit_date=FORMS["date"](people["number"].to_numpy())))
    assert survival(result, "date") == {"fmr": False, "fnmr": False}


def test_the_date_may_be_the_timestamp_of_a_log():
    scores, people, days = study()
    log = scores.select(
        subject="probe_subject",
        outcome=pl.when(pl.col("score") > 0).then(pl.lit("success")).otherwise(pl.lit("failure")),
        timestamp=FORMS["Timestamp"](days),
    ).head(4 * PEOPLE)
    system = {"transactions": {"path": log, "only_stage": "acquire"}}
    plan = {"format": 1, "subjects": {"path": people}, "variables": {"sex": {}}, "systems": {"a": system}}
    assert survival(evenmatch.evaluate(plan), "date") == {"ftar": False}


def test_groups_that_share_no_day_have_no_adjusted_gap():
    scores, people, days = study(on_own_days=1)
    rows = evaluated(scores.with_columns(day=days), people).robustness.filter(check="adjusted:day", measure="ratio")
    assert rows.select("survives", "lower").rows() == [(False, None)] * 2


def test_a_slow_drift_over_many_days_is_noticed():
    scores, people, days = study(400, on_own_days=0.6)
    assert evaluated(scores.with_columns(day=days), people).confounding.filter(factor="day")["confounded"].item()


def test_durations_and_birthdays_are_not_taken_for_the_date():
    scores, people, days = study()
    scores = scores.with_columns(time=days / 7, reference_date=FORMS["date"](days))
    people = people.with_columns(birth_date=FORMS["date"](people["number"].to_numpy()))
    assert evaluated(scores, people).confounding.is_empty()


def test_a_gap_that_only_just_outlasts_the_site_is_not_established():
    # By hand, the adjusted rates are 0.222 and 0.18, and their difference is 2.19 times its standard error.
    cells = [("F", "a", 1000, 344), ("M", "a", 250, 75), ("F", "b", 250, 25), ("M", "b", 1000, 60)]
    rows = [(sex, site, float(n >= errors) - 0.5) for sex, site, people, errors in cells for n in range(people)]
    people = pl.DataFrame(rows, ["sex", "site", "score"], orient="row").with_row_index("subject")
    scores = people.select("score", "site", probe_subject="subject", reference_subject="subject")
    result = evaluated(scores, people.select("subject", "sex"))
    row = result.robustness.filter(check="adjusted:site", measure="difference").row(0, named=True)
    assert abs(row["estimate"]) == pytest.approx(0.042) and row["lower"] * row["upper"] > 0
    assert not row["survives"] and result.findings["standing"].to_list() == ["confounded"]


def notes_on(result, column):
    return [text for text in result.notes["text"] if repr(column) in text]


@pytest.mark.parametrize("unknown_rows", [6, 1100])
def test_unreadable_first_cells_do_not_hide_the_dates(unknown_rows):
    scores, people, days = study()
    cells = FORMS["date"](days).cast(pl.String).scatter(np.arange(unknown_rows), "unknown")
    result = evaluated(scores.with_columns(timestamp=cells), people)
    assert survival(result, "date")["fnmr"] is False and not notes_on(result, "timestamp")


def test_dates_that_are_given_up_and_an_unread_camera_get_notes():
    scores, people, days = study()
    result = evaluated(scores.with_columns(timestamp=days, camera=days, site=days), people)
    assert "[conditions.date]" in notes_on(result, "timestamp")[0]
    assert "[conditions.camera]" in notes_on(result, "camera")[0]
    assert not notes_on(result, "site")


@pytest.mark.parametrize("cause", ["day", "group"])
@pytest.mark.parametrize("in_subject_table", [False, True])
def test_a_blank_site_is_a_level(cause, in_subject_table):
    scores, people, days = study(cause=cause)
    if in_subject_table:
        people = people.with_columns(site=pl.when(pl.col("number") < 6).then(pl.lit("annex")))
    else:
        scores = scores.with_columns(site=pl.when(pl.Series(days) < 6).then(pl.lit("annex")))
    result = evaluated(scores, people)
    assert result.confounding.filter(factor="site")["confounded"].item()
    assert survival(result, "site")["fnmr"] is (cause == "group")


def test_blanks_that_hide_a_mix_of_sites_do_not_keep_a_gap_alive():
    scores, people, days = study()
    site = pl.when(pl.col("probe_subject") % 10 > 5).then(pl.Series(days // 6))
    assert survival(evaluated(scores.with_columns(site=site), people), "site")["fnmr"] is False


@pytest.mark.parametrize("cause", ["site", "group"])
def test_a_gap_in_durations_is_adjusted_for_the_site(cause):
    _, people, _ = study()
    log = pl.concat([people] * 4).with_columns(site=pl.col("number") // 6, outcome=pl.lit("success"))
    is_slow = pl.col("site") == 0 if cause == "site" else pl.col("sex") == "F"
    noise = pl.Series(np.random.default_rng(1).lognormal(0, 0.2, len(log)))
    log = log.select("subject", "site", "outcome", duration=(4 + 3 * is_slow) * noise)
    system = {"transactions": {"path": log, "only_stage": "acquire"}}
    plan = {"format": 1, "subjects": {"path": people}, "variables": {"sex": {}}, "systems": {"a": system}}
    result = evenmatch.evaluate(plan)
    metrics = ["acquire_duration", "acquire_duration:median", "acquire_duration:p95"]
    assert survival(result, "site") == dict.fromkeys(metrics, cause == "group")
    assert set(result.findings["standing"]) == {"established" if cause == "group" else "confounded"}
