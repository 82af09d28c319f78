"""Criteria that hold at each level of a condition. Expected counts are those planted here."""

import polars as pl
import pytest

from evenmatch.errors import InputError
from evenmatch.findings.criteria import judge_criteria
from evenmatch.findings.index import ResultIndex
from evenmatch.report.sentences.grounds import verdict_grounds
from evenmatch.report.view import View
from evenmatch.result.public.edition import make_public
from evenmatch.result.validity import first_impossibility
from tests.conformance.test_refusing import HIT, MISS, PEOPLE, evaluated, scores, tables

PHONE = {"conditions": {"phone": {}}}


def on_phone(phone, misses, blanks=None):
    return scores(misses, blanks).with_columns(phone=pl.lit(phone, pl.String))


def two_phones():
    """The groups are even overall, and uneven in opposite ways on the two phones."""
    return pl.concat([on_phone("alpha", {"F": 300, "M": 100}), on_phone("beta", {"F": 100, "M": 300})])


def by_level(result, system="a"):
    rows = [row for row in tables(result).criteria if row.system == system and row.variable is None]
    return {row.by_level if row.by_level else row.by: (row.verdict, row.reason) for row in rows}


def test_a_limit_binds_each_phone_and_each_group_on_it(tmp_path):
    criteria = [{"metric": "fnmr", "limit": 0.25, "each": "phone"}]
    rows = tables(evaluated(tmp_path, {"a": two_phones()}, criteria=criteria, **PHONE)).criteria
    assert len(rows) == 9
    assert {(row.by, row.by_level, row.group, row.estimate) for row in rows if row.verdict != "pass"} == {
        ("phone", "alpha", "F", 0.3),
        ("phone", "beta", "M", 0.3),
    }


@pytest.mark.parametrize(
    ("measure", "limit", "worst"), [("ratio", 1.5, 3), ("ratio_to_overall", 1.25, 1.5), ("max_over_min", 1.5, 3)]
)
def test_a_gap_is_limited_within_each_phone(tmp_path, measure, limit, worst):
    criteria = [{"metric": "fnmr", "measure": measure, "limit": limit, "each": "phone"}]
    results = tables(evaluated(tmp_path, {"a": two_phones()}, criteria=criteria, **PHONE))
    assert {row.verdict for row in results.criteria if not row.by} == {"pass"}
    assert {row.by_level for row in results.criteria if row.verdict == "fail"} == {"alpha", "beta"}
    assert max(row.estimate for row in results.criteria) == pytest.approx(worst)
    assert first_impossibility(results) is None


def test_false_matches_are_compared_within_each_phone(tmp_path):
    rows = []
    for place, person in enumerate(PEOPLE):
        for step in range(1, 11):  # An even step keeps to one sex. Women match 4 of 10 on alpha, and all others 1.
            for phone in ("alpha", "beta"):
                matches = 4 if phone == "alpha" and place % 2 == 0 else 1
                other = PEOPLE[(place + 2 * step + 20 * (phone == "beta")) % len(PEOPLE)]
                rows.append((person, other, HIT if step <= matches else MISS, phone))
    frame = pl.DataFrame(rows, schema=["probe_subject", "reference_subject", "score", "phone"], orient="row")
    criteria = [{"metric": "fmr", "measure": "ratio_to_all_trials", "limit": 1.4, "each": "phone"}]
    results = tables(evaluated(tmp_path, {"a": frame}, criteria=criteria, **PHONE))
    estimates = {(row.by_level, row.group): row.estimate for row in results.criteria if row.by}
    assert estimates == pytest.approx({("alpha", "F"): 1.6, ("alpha", "M"): 0.4, ("beta", "F"): 1, ("beta", "M"): 1})


def test_nothing_passes_by_being_left_out_and_small_levels_stay_private(tmp_path):
    none = {"F": 0, "M": 0}
    systems = {
        "a": pl.concat(
            [
                on_phone("alpha", none),
                on_phone("gated", none, {"F": 600, "M": 600}),
                on_phone("rare", none).filter(pl.col("probe_subject").is_in(PEOPLE[:15])),
                on_phone(None, none),
            ]
        ),
        "b": on_phone("alpha", none),
        "c": scores(none),
    }
    criteria = [{"metric": "fnmr", "limit": 0.4, "scope": "overall", "each": "phone"}]
    result = evaluated(tmp_path, systems, criteria=criteria, **PHONE)
    assert by_level(result) == {
        None: ("pass", None),
        "alpha": ("pass", None),
        "gated": ("inconclusive", "unscored"),
        "rare": ("inconclusive", "too_few_subjects"),
        "(missing)": ("inconclusive", "no_level"),
    }
    assert by_level(result, "b")["gated"] == ("inconclusive", "no_trials")
    assert by_level(result, "c") == {None: ("pass", None), "phone": ("inconclusive", "not_measured")}

    public = make_public(tables(result))
    assert first_impossibility(public) is None
    assert b"rare" not in public.to_json()
    assert {row.estimate for row in public.criteria if row.by} == {None}
    assert {verdict.verdict for verdict in judge_criteria(ResultIndex(public))} == {"inconclusive"}


def test_a_limit_on_iapar_binds_each_species_unasked(tmp_path):
    attacks = [(person, "mask", HIT if place < 22 else MISS) for place, person in enumerate(PEOPLE[:100])]
    attacks += [(person, "print", MISS) for person in PEOPLE * 4]
    frame = pl.DataFrame(attacks, schema=["probe_subject", "attack_type", "score"], orient="row")
    frame = frame.with_columns(reference_subject="probe_subject", mated=pl.lit("attack"), phone=pl.lit("alpha"))
    genuine = on_phone("alpha", {"F": 5, "M": 5}).with_columns(mated=pl.lit("true"))
    system = pl.concat([genuine, frame], how="diagonal")
    criteria = [{"metric": "iapar", "limit": 0.07, "scope": "overall", "each": "phone"}]
    result = evaluated(tmp_path, {"a": system}, criteria=criteria, **PHONE)
    assert by_level(result) == {
        None: ("pass", None),
        "alpha": ("pass", None),
        "mask": ("fail", None),
        "print": ("pass", None),
    }
    for results in (tables(result), make_public(tables(result))):
        view = View(results)
        assert view.findings.criteria[0].verdict == "fail"
        assert "“mask”" in verdict_grounds(view, view.findings.criteria[0])


@pytest.mark.parametrize(
    ("criterion", "words"),
    [
        ({"metric": "acquire_duration", "each": "phone"}, "goes with an error rate"),
        ({"metric": "fnmr", "each": "attack_type"}, "only attacks have a species"),
        ({"metric": "fnmr", "each": "fone"}, "not a condition"),
    ],
)
def test_a_plan_is_refused_where_each_cannot_hold(tmp_path, criterion, words):
    with pytest.raises(InputError, match=words):
        evaluated(tmp_path, {"a": two_phones()}, criteria=[criterion | {"limit": 0.1}], **PHONE)
