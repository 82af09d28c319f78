"""Suspects and cases of 1:N searches. The faults are planted, and the counts come from plain loops."""

from collections import Counter, defaultdict
from statistics import fmean

import numpy as np
import polars as pl
import pytest

import evenmatch
from tests.analysis.identification.helpers import Case, frame, plan_of, reaching

THRESHOLD = 3.0
ENROLLED, PEOPLE, FILLER, SEARCHES_EACH = 40, 100, 4, 3
HIDDEN = {"p40": "p00", "p42": "p02", "p44": "p04", "p46": "p06", "p48": "p08", "p50": "stranger", "p52": "r-filler1"}
"""Women who are said not to be enrolled, and the ids under which they are. The last two are filler."""
TWICE = ("p10", "p11")
STRAY, STRAY_LIKE = "p12-0", "p20"
BAD_CAPTURE = "p14-0"


def planted():
    """Every search lists the whole gallery. Mates score about 8, and others about 0. Some have two references."""
    rng = np.random.default_rng(3)
    people = [f"p{number:02}" for number in range(PEOPLE)]
    gallery = {f"r-{person}": person for person in people[:ENROLLED]}
    gallery |= {f"second-{person}": person for person in people[:ENROLLED:5]}
    gallery |= {"r-filler0": "stranger"} | {f"r-filler{number}": None for number in range(1, FILLER)}
    searches = {f"{person}-{number}": person for person in people for number in range(SEARCHES_EACH)}
    candidates = []
    for search, person in searches.items():
        mates = {person, HIDDEN.get(person), *(TWICE if person in TWICE else ())}
        mates = {STRAY: {STRAY_LIKE}, BAD_CAPTURE: set()}.get(search, mates)
        for reference, owner in gallery.items():
            score = rng.normal(8 if (owner or reference) in mates else 0)
            candidates.append((search, reference, round(score, 3)))
    return Case({person: "FM"[int(person[1:]) % 2] for person in people}, gallery, searches, candidates)


def written(case, folder, sign=1, threshold=None, **settings):
    """Write the case's tables, and return its plan."""
    tables = {
        "subjects": frame(case.sex.items(), subject=str, sex=str),
        "searches": frame(case.searches.items(), search=str, subject=str),
        "gallery": frame(case.gallery.items(), reference=str, subject=str),
        "candidates": frame(case.candidates, search=str, reference=str, score=float),
    }
    tables["candidates"] = tables["candidates"].with_columns(pl.col("score") * sign)
    if threshold == {"undisclosed": True}:
        tables["candidates"] = tables["candidates"].filter(pl.col("score") >= THRESHOLD).drop("score")
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv")
    paths = {name: str(folder / f"{name}.csv") for name in tables}
    subjects = paths.pop("subjects")
    settings["direction"] = "similarity" if sign > 0 else "distance"
    return plan_of({"identification": paths | settings}, threshold, subjects, analysis={"skip": ["sweep"]})


def test_planted_faults_are_counted_and_cost_a_false_gap_its_standing(tmp_path):
    case, matches = planted(), reaching(THRESHOLD)
    result = evenmatch.evaluate(written(case, tmp_path, threshold={"value": THRESHOLD}, rank=1))
    found = {(row["metric"], row["group"]): row for row in result.suspects.to_dicts()}

    def is_suspect(search):
        return case.searches[search] in (*HIDDEN, *TWICE) or search == STRAY

    counts = {"fpir": (7, 7, 0, 0), "fnir": (1, 1, 1, 1), "misidentification": (1, 1, 1, 1)}
    for metric, (pairs, pairs_of_women, pairs_of_men, probes) in counts.items():
        for group, expected in {None: (pairs, probes), "F": (pairs_of_women, probes), "M": (pairs_of_men, 0)}.items():
            row = found[metric, group]
            assert (row["pairs"], row["samples"]) == expected
            assert row["errors"] == case.count(metric, matches, 1, group, among=is_suspect)[0]
    assert result.findings.filter(metric="fpir")["standing"].to_list() == ["confounded"]


def test_a_near_miss_with_a_false_alert_is_no_suspect(tmp_path):
    case = planted()
    case.candidates.append((STRAY, "r-p12", 4.9))
    samples = evenmatch.inspect(written(case, tmp_path, threshold={"value": 5})).samples
    assert samples.filter(sample=STRAY)["errors", "suspect"].rows() == [(1, False)]


def test_alerts_without_scores_are_not_searched_and_the_row_says_so(tmp_path):
    plan = written(planted(), tmp_path, threshold={"undisclosed": True})
    rows = evenmatch.evaluate(plan).suspects.to_dicts()
    assert {(row["searched"], row["pairs"], "no scores" in row["note"]) for row in rows} == {(False, 0, True)}
    pairs = evenmatch.inspect(plan).pairs
    assert pairs["errors"].sum() > 0
    assert pairs["mean_score"].is_null().all()
    assert not pairs["suspect"].any()


def test_the_cases_are_those_of_plain_loops(tmp_path):
    sign = -1  # The system gives distances.
    case, matches = planted(), reaching(THRESHOLD)
    found = evenmatch.inspect(written(case, tmp_path, sign, {"value": sign * THRESHOLD}, rank=1))
    people, probes, errors = defaultdict(Counter), {}, Counter()
    for search, person in case.searches.items():
        missed, alerted, confused = (
            int(bool(case.erred(metric, search, matches, 1))) for metric in ("fnir", "fpir", "misidentification")
        )
        probes[search] = missed + alerted
        people[person].update(trials=1, false_negatives=missed, false_positives=alerted, misidentifications=confused)
        if alerted or confused:
            listed = case.listed(search)
            other = max(listed, key=listed.get)
            errors[person, other] += 1
            people[other].update(wrongly_returned=1)

    assert dict(found.samples["sample", "errors"].iter_rows()) == probes
    assert found.samples.filter("suspect")["sample", "other"].rows() == [(STRAY, STRAY_LIKE)]
    assert len(found.people) == PEOPLE
    for row in found.people.to_dicts():
        for column in ("trials", "false_negatives", "false_positives", "misidentifications", "wrongly_returned"):
            assert row[column] == people[row["subject"]][column]

    pairs = {(row["subject"], row["other"].replace("r-filler", "~r-filler")): row for row in found.pairs.to_dicts()}
    assert {pair: row["errors"] for pair, row in pairs.items() if row["errors"]} == errors
    for (person, other), row in pairs.items():
        own = [search for search, subject in case.searches.items() if subject == person]
        assert row["trials"] == len(own)
        assert row["mean_score"] == pytest.approx(sign * fmean(case.listed(search)[other] for search in own))
        met = [trial for trial in case.candidates if trial[0] in own and case.person(trial[1]) == other]
        assert (row["subject_sample"], row["other_sample"]) == max(met, key=lambda trial: trial[2])[:2]
    suspects = {frozenset(pair) for pair in found.pairs.filter("suspect")["subject", "other"].rows()}
    assert suspects == set(map(frozenset, [*HIDDEN.items(), TWICE]))


def test_with_only_a_rank_the_cases_are_the_misses(tmp_path):
    case = planted()
    found = evenmatch.inspect(written(case, tmp_path, rank=1))
    errors, trials = case.count("fnir", reaching(-np.inf), rank=1)
    assert (found.people["errors"].sum(), found.people["trials"].sum()) == (errors, trials)
    assert found.pairs["errors"].sum() == errors


def test_a_pair_of_embeddings_names_the_best_of_several_references(tmp_path):
    rng = np.random.default_rng(0)
    subjects = np.repeat([f"p{number:02}" for number in range(30)], 4)
    vectors = np.repeat(rng.normal(size=(30, 8)), 4, axis=0) + rng.normal(0, 0.5, (120, 8))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors[0] = 0  # A failed reference, which moves the others' columns.
    is_reference = (np.arange(120) % 4 < 2) & (np.arange(120) < 60)
    names = [f"s{number}" for number in range(120)]
    samples = pl.DataFrame({"sample": names, "subject": subjects, "role": np.where(is_reference, "reference", "probe")})
    samples.write_csv(tmp_path / "samples.csv")
    np.save(tmp_path / "vectors.npy", vectors)
    paths = {"path": str(tmp_path / "vectors.npy"), "samples": str(tmp_path / "samples.csv")}
    plan = plan_of({"embeddings": paths | {"trials": "searches"}}, {"value": 0.6}, subjects=None)

    pairs = evenmatch.inspect(plan).pairs
    assert len(pairs) > 10
    for row in pairs.to_dicts():
        probes = np.flatnonzero(~is_reference & (subjects == row["subject"]))
        references = np.flatnonzero(is_reference & (subjects == row["other"]) & vectors.any(axis=1))
        trials = [[(vectors[a] @ vectors[b], names[a], names[b]) for b in references] for a in probes]
        assert row["mean_score"] == pytest.approx(fmean(max(search)[0] for search in trials), abs=1e-5)
        assert (row["subject_sample"], row["other_sample"]) == max(map(max, trials))[1:]
