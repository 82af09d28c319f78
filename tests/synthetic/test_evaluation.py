"""Logs and conditions inside whole evaluations. Expected values are counted by eye from the rows shown."""

import polars as pl
import pytest

import evenmatch

LOG = """subject,stage,outcome,exception
a,enrol,success,
a,acquire,success,
b,enrol,success,
b,acquire,success,
c,enrol,failure,
d,,,Opt-out
e,enrol,success,
e,acquire,success,
f,enrol,success,
"""
SUBJECTS = "subject,sex\na,F\nb,F\nc,F\nd,M\ne,M\nf,M\ng,M\n"


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(system, files=(), **plan):
        for name, text in {"log.csv": LOG, "subjects.csv": SUBJECTS, **dict(files)}.items():
            (tmp_path / name).write_text(text)
        plan = {"subjects": {"path": "subjects.csv"}, "variables": {"sex": {}}, **plan}
        system = {"transactions": {"path": "log.csv"}, **system}
        return evenmatch.evaluate({"format": 1, "systems": {"gate": system}, **{k: v for k, v in plan.items() if v}})

    return run


def overall(table):
    return table.filter(pl.col("variable").is_null())


def funnel(result):
    steps = ("took_part", "opted_out", "not_enrolled", "not_acquired", "not_matched", "unfinished", "served")
    return overall(result.funnel).select(steps).row(0)


def test_a_log_alone_needs_no_subject_table_and_no_threshold(evaluate):
    result = evaluate({}, subjects=None, variables=None)
    rates = result.rates.select("metric", "errors", "trials").rows()
    assert rates == [("fter", 1, 5), ("ftar", 0, 3), ("exception:Opt-out", 1, 6)]
    assert funnel(result) == (6, 1, 1, 0, None, 1, 3)
    assert b"Opt-out" in result.write("report")[1].read_bytes()


def test_someone_whose_comparisons_all_failed_is_not_matched(evaluate):
    scores = "probe_subject,reference_subject,score,device\na,a,9,x\nb,b,,x\ne,e,1,y\ne,e,2,x\ne,f,0,y\ng,g,9,y\n"
    result = evaluate({"comparisons": {"path": "scores.csv"}}, {"scores.csv": scores}, threshold={"value": 5})
    assert funnel(result) == (6, 1, 1, 0, 2, 1, 1)
    assert any("no row in the log: 1" in text for text in result.notes["text"])
    people = dict(overall(result.population).select("role", "subjects").rows())
    assert people == {"all": 7, "probe": 4, "reference": 5, "capture": 6}
    shares = result.balance.filter(factor="device").select("group", "level", "subjects", "share").rows()
    assert shares == [("F", "x", 2, 1), ("F", "y", 0, 0), ("M", "x", 1, 0.25), ("M", "y", 2, 0.75)]


def test_the_funnel_of_a_search_ends_with_its_misses(evaluate):
    tables = {
        "searches": "search,subject\n1,a\n2,b\n3,e\n4,c\n",
        "candidates": "search,reference,score\n1,A,9\n2,B,1\n4,A,2\n",
        "gallery": "reference,subject\nA,a\nA2,a\nB,b\nE,e\nF,f\n",
    }
    files = {f"{name}.csv": text for name, text in tables.items()}
    result = evaluate({"identification": {name: f"{name}.csv" for name in tables}}, files, threshold={"value": 5})
    assert funnel(result) == (6, 1, 1, 0, 2, 1, 1)
    assert overall(result.population).filter(role="gallery").select("subjects", "samples").row(0) == (4, 5)


def test_changes_between_collections_are_counted_and_never_assumed_zero(evaluate):
    visits = "subject,sex,date\n" + "".join(f"{person},F,2024-01-01\n" for person in "abcdef") + "a,M,2025-01-01\n"
    dated = evaluate({}, {"subjects.csv": visits}, subjects={"path": "subjects.csv", "date": "date", "rule": "last"})
    assert dated.demographic_changes.rows() == [("sex", 1)]
    assert evaluate({}).demographic_changes.is_empty()


def test_a_column_with_nearly_the_right_name_is_pointed_out(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("subject,stage,outcome,Duration (s),exceptions\na,enrol,success,3,\nb,enrol,failure,4,opt_out\n")
    notes = evenmatch.evaluate({"format": 1, "systems": {"k": {"transactions": {"path": str(log)}}}}).notes["text"]
    assert [text.split("'")[2] for text in notes if "was not read" in text] == ["Duration (s)", "exceptions"]
