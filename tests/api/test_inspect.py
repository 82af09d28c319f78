"""`inspect`, as a call and as a command. Expected counts come from plain loops over the trials."""

import csv
from collections import Counter
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import evenmatch
from evenmatch.cli import main

THRESHOLD = 0.35
IDS = [f"who{number:02}" for number in range(38)] + ["=1+1", "<b>who</b>"]


@pytest.fixture(scope="module")
def data():
    """Synthetic vectors of 40 people, of whom the first two are one, with every pair of them scored."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(len(IDS), 64))
    centres[1] = centres[0]
    vectors = np.repeat(centres, 4, axis=0) + 0.8 * random.normal(size=(4 * len(IDS), 64))
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    rows = [(IDS[a // 4], f"s{a}", IDS[b // 4], f"s{b}", unit[a] @ unit[b]) for a, b in combinations(range(160), 2)]
    columns = ["probe_subject", "probe_sample", "reference_subject", "reference_sample", "score"]
    subjects = pl.DataFrame({"subject": IDS, "sex": ["F", "M"] * 20, "errors": ["few"] * 30 + ["@many"] * 10})
    return vectors, pl.DataFrame(rows, columns, orient="row"), subjects


@pytest.fixture(scope="module")
def inspection(data):
    return evenmatch.inspect(scores=data[1], subjects=data[2], by=["sex", "errors"], threshold=THRESHOLD)


def test_counts_are_those_of_a_loop(data, inspection):
    people, pairs = Counter(), Counter()
    for first, _, second, _, score in data[1].iter_rows():
        if (score >= THRESHOLD) != (first == second):
            people.update({first, second})
            if first != second:
                pairs[min(first, second), max(first, second)] += 1
    assert dict(inspection.people.select("subject", "errors").iter_rows()) == {who: people[who] for who in IDS}
    assert {row[:2]: row[2] for row in inspection.pairs.select("subject", "other", "errors").iter_rows()} == pairs
    assert inspection.pairs.columns[:7] == ["system", "subject", "other", "trials", "errors", "mean_score", "suspect"]
    assert inspection.pairs.filter("suspect").select("subject", "other", "sex", "other_sex").rows() == [
        ("who00", "who01", "F", "M")
    ]
    for frame in (inspection.people, inspection.samples, inspection.pairs):
        assert frame["errors"].is_sorted(descending=True)
    assert sorted(inspection.people.select("subject", "sex", "group_errors").rows()) == sorted(data[2].rows())


def test_arrays_give_the_same_people_as_their_scores(data, inspection):
    from_arrays = evenmatch.inspect(embeddings=data[0], labels=np.repeat(IDS, 4), threshold=THRESHOLD)
    columns = ["subject", "trials", "errors", "suspect"]
    assert from_arrays.people.select(columns).equals(inspection.people.select(columns))


def test_users_text_stays_text(inspection, tmp_path):
    people, _, _, page = inspection.write(tmp_path)
    rows = list(csv.DictReader(people.read_text(encoding="utf-8").splitlines()))
    assert {row["subject"] for row in rows} == {*IDS, "'=1+1"} - {"=1+1"}
    assert {row["group_errors"] for row in rows} == {"few", "'@many"}
    assert "<b>who" not in page.read_text(encoding="utf-8") + inspection._repr_html_()
    assert "who00" in inspection._repr_html_()
    assert "who" not in repr(inspection)


def test_the_command_prints_no_id_and_replaces_no_input(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data[1].write_csv("scores.csv")
    data[2].write_csv("people.csv")
    command = ["inspect", "--scores", "scores.csv", "--subjects", "people.csv", "--by", "sex", "--threshold", "0.35"]
    done = CliRunner().invoke(main, [*command, "--out", "cases"])
    assert done.exit_code == 0 and "1 suspect pair" in done.output and "who" not in done.output
    assert len(list((tmp_path / "cases").iterdir())) == 4
    for options, words in [(["--out", "."], "not be replaced"), (["--media", "absent"], "no such folder")]:
        refused = CliRunner().invoke(main, [*command, *options])
        assert refused.exit_code == 2 and words in refused.output
    assert pl.read_csv("people.csv").equals(data[2])


def test_a_public_edition_and_an_inspection_never_share_a_folder(data, inspection, tmp_path):
    skip = ["scores", "sweep", "robustness"]
    public = evenmatch.evaluate(scores=data[1], subjects=data[2], by="sex", threshold=THRESHOLD, skip=skip).public()
    inspection.write(tmp_path / "private")
    inspection.write(tmp_path / "private")
    (tmp_path / "private" / "inspection.html").unlink()
    with pytest.raises(evenmatch.InputError, match=r"people\.csv"):
        public.write(tmp_path / "private", "json")
    public.write(tmp_path / "public", "json")
    with pytest.raises(evenmatch.InputError, match="public edition"):
        inspection.write(tmp_path / "public")


def test_a_log_gives_its_people(tmp_path):
    outcomes = [("a", "match"), ("a", "no_match"), ("b", "no_match"), ("b", "no_match"), ("c", "match")]
    log = pl.DataFrame(outcomes, ["subject", "outcome"], orient="row").with_columns(stage=pl.lit("verify"))
    found = evenmatch.inspect({"format": 1, "systems": {"gate": {"transactions": {"path": log}}}})
    assert found.people.select("subject", "trials", "errors").rows() == [("b", 2, 2), ("a", 2, 1), ("c", 1, 0)]
    assert found.pairs.is_empty() and found.samples.is_empty()
    assert "no suspects were looked for" in found.write(tmp_path)[-1].read_text(encoding="utf-8")


def test_anonymous_trials_get_a_plain_message():
    with pytest.raises(evenmatch.InputError, match="name nobody"):
        evenmatch.inspect(scores=pl.DataFrame({"mated": [1, 0, 1, 0], "score": [0.9, 0.1, 0.4, 0.6]}), threshold=0.5)


def test_a_search_may_return_someone_who_is_only_in_the_gallery(tmp_path):
    tables = {
        "gallery": pl.DataFrame({"reference": ["ra", "rx"], "subject": ["a", "stranger"]}),
        "searches": pl.DataFrame({"search": ["qa", "qb"], "subject": ["a", "b"]}),
        "candidates": pl.DataFrame({"search": ["qa", "qb"], "reference": ["ra", "rx"], "score": [0.9, 0.8]}),
    }
    found = evenmatch.inspect(
        {
            "format": 1,
            "subjects": {"path": pl.DataFrame({"subject": ["a", "b"], "sex": ["F", "M"]})},
            "variables": {"sex": {}},
            "threshold": {"value": 0.5},
            "systems": {"a": {"identification": tables}},
        }
    )
    columns = ["subject", "other", "errors", "sex", "other_sex"]
    assert found.pairs.select(columns).rows() == [("b", "stranger", 1, "M", "(missing)")]
    assert "stranger" in found.write(tmp_path, media=tmp_path)[-1].read_text(encoding="utf-8")


def test_corrections_apply_and_a_wrong_one_is_refused(data):
    def corrected(subject, sample, action, other):
        row = {"subject": subject, "sample": sample, "action": action, "other": other, "reason": "Checked"}
        subjects = {"path": data[2], "corrections": pl.DataFrame([row])}
        systems = {"a": {"comparisons": {"path": data[1]}}}
        return evenmatch.inspect({"format": 1, "subjects": subjects, "threshold": {"value": 0.35}, "systems": systems})

    people = corrected("who01", "", "same_as", "who00").people
    assert "who01" not in people["subject"] and not people["suspect"].any()
    for subject, sample in [("nobody", ""), ("who01", "nothing")]:
        with pytest.raises(evenmatch.InputError, match=sample or subject):
            corrected(subject, sample, "exclude", "")


def test_media_are_found_under_the_ids_that_were_corrected(data, tmp_path):
    for subject, sample in [(IDS[number // 4], f"s{number}") for number in range(160)]:
        (tmp_path / subject).mkdir(parents=True, exist_ok=True)
        (tmp_path / subject / f"{sample}.flac").write_bytes(b"fLaC")
    rows = [("who03", None, "who02"), ("who02", None, "who04"), (None, "s20", "who06"), ("who07", "s28", "who03")]
    corrections = pl.DataFrame(rows, ["subject", "sample", "other"], orient="row")
    corrections = corrections.with_columns(action=pl.lit("same_as"), reason=pl.lit("Checked"))
    plan = {
        "format": 1,
        "subjects": {"path": data[2], "corrections": corrections},
        "threshold": {"value": THRESHOLD},
        "systems": {"a": {"comparisons": {"path": data[1], "probe": "probe_sample", "reference": "reference_sample"}}},
    }
    page = evenmatch.inspect(plan).write(tmp_path / "cases", media=tmp_path)[-1].read_text(encoding="utf-8")
    assert " 0 not found" in page and all(sample in page for sample in ("s12", "s20", "s28"))
