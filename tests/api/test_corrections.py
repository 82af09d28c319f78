"""Corrections, in every kind of input. The expected tables are those of a run on files that were corrected by hand."""

import itertools
import json

import numpy as np
import polars as pl
import pytest

import evenmatch
from evenmatch.errors import InputError
from evenmatch.read.people.reasons import folded, without_ids
from evenmatch.report.sentences.corrections import corrections_sentence
from evenmatch.report.view import View
from evenmatch.result.storage import read_results

PEOPLE = [f"p{number:02}" for number in range(12)]
SEX = {person: "FM"[number % 2] for number, person in enumerate(PEOPLE)}
SAMPLES = [(person, f"{person}_{take}") for person in PEOPLE for take in "abc"]
VECTORS = np.repeat(np.random.default_rng(0).normal(size=(12, 6)), 3, axis=0)
VECTORS += np.random.default_rng(1).normal(scale=0.6, size=VECTORS.shape)
SCORES = np.corrcoef(VECTORS)
COLUMNS = ["subject", "sample", "action", "other", "reason"]
OF_PEOPLE = [
    ("p00", None, "exclude", None, "withdrew"),
    ("p01", None, "same_as", "p02", "same as P02, the twin of p11"),
    ("p02", None, "same_as", "p04", "two badges"),
]
OF_SAMPLES = [("p05", "p05_b", "exclude", None, "blank, like p09_c"), (None, "p06_c", "same_as", "p07", "swapped")]
DISCLOSURE = ("ledger", "provenance", "plan", "conformance", "departures", "forecast", "correct")


def corrections(rows):
    return pl.DataFrame(rows, schema=dict.fromkeys(COLUMNS, pl.String), orient="row")


def by_hand(with_samples=True):
    """Return the position, the person and the id of each sample that is left when the corrections are made by hand."""
    kept = []
    for position, (person, sample) in enumerate(SAMPLES):
        if person == "p00" or (with_samples and sample == "p05_b"):
            continue
        owner = "p07" if with_samples and sample == "p06_c" else {"p01": "p04", "p02": "p04"}.get(person, person)
        kept.append((position, owner, sample))
    return kept


RECORDED = [(position, person, sample) for position, (person, sample) in enumerate(SAMPLES)]


def pairs(samples, which=None):
    rows = [
        (a, b, first, second, SEX[a], SEX[b], int(a == b), SCORES[i, j])
        for (i, a, first), (j, b, second) in which or itertools.combinations(samples, 2)
    ]
    names = "probe_subject reference_subject probe reference probe_sex reference_sex mated score"
    return pl.DataFrame(rows, schema=names.split(), orient="row")


def inputs_of(kind, samples, listed):
    """Return a system's section of the plan, with one kind of input. `listed` is the table of the samples."""
    trials = pairs(samples)
    bare = trials.select("probe", "reference", "mated", "score")
    gallery = [each for each in samples if each[2].endswith("a")]
    probes = [each for each in samples if each not in gallery]
    searched = pairs(samples, itertools.product(probes, gallery))
    vectors = pl.DataFrame({"embedding": VECTORS[[position for position, _, _ in samples]]}).hstack(listed)
    renamed = {sample: f"{person}_{sample}" for _, person, sample in samples if not sample.startswith(person)}
    named_by_owner = bare.with_columns(pl.col("probe", "reference").replace(renamed))
    attacked = [(person, SCORES[position, 35]) for position, person, _ in gallery]
    log = trials.select("reference_subject", "mated", "score", subject="probe_subject", stage=pl.lit("verify"))
    return {
        "columns": {"comparisons": {"path": trials}},
        "no subject table": {"comparisons": {"path": trials}},
        "sample table": {"comparisons": {"path": bare}},
        "only matches": {"comparisons": {"path": bare.filter(pl.col("score") > 0.3), "absent": "non_match"}},
        "pattern": {"comparisons": {"path": named_by_owner, "subject_pattern": "^([^_]+)"}},
        "one side named": {"comparisons": {"path": searched.drop("probe_subject"), "probe_subject": ""}},
        "impostors": {
            "comparisons": {"path": trials.filter(mated=1).drop("mated")},
            "impostors": {"path": trials.filter(mated=0).drop("mated")},
            "attacks": {"path": pl.DataFrame(attacked, schema=["reference_subject", "score"], orient="row")},
        },
        "embeddings": {"embeddings": {"path": vectors}},
        "pair list": {"embeddings": {"path": vectors, "trials": "pair_list", "pairs": {"path": bare.drop("score")}}},
        "log": {"transactions": {"path": log, "score": "score"}},
        "score list": {"identification": {"scores": {"path": searched}}},
        "candidates": {
            "identification": {
                "searches": {"path": searched.select(search="probe", subject="probe_subject").unique()},
                "gallery": {"path": searched.select("reference", subject="reference_subject").unique()},
                "candidates": {"path": searched.select("reference", "score", search="probe")},
            }
        },
    }[kind]


def study(kind, samples):
    """Return the plan of one kind of input, for some samples."""
    people = sorted({person for _, person, _ in samples})
    listed = pl.DataFrame(samples, schema=["position", "subject", "sample"], orient="row").drop("position")
    plan = {
        "format": 1,
        "subjects": {"path": pl.DataFrame({"subject": people, "sex": [SEX[each] for each in people]})},
        "variables": {"sex": {}},
        "systems": {"a": inputs_of(kind, samples, listed) | {"threshold": {"value": 0.5}}},
        "analysis": {"skip": ["scores", "sweep", "robustness"], "min_subjects": 2},
    }
    if kind in ("sample table", "only matches"):
        plan["samples"] = {"path": listed}
    if kind == "no subject table":
        plan["subjects"] = {"numeric_ids": False}
    return plan


def corrected(kind, rows=(*OF_PEOPLE, *OF_SAMPLES), **sections):
    plan = study(kind, RECORDED) | sections
    plan["subjects"]["corrections"] = corrections(list(rows))
    return evenmatch.evaluate(plan)


def written(result, folder):
    result.write(folder, formats=["json"])
    return folder / "results.json"


def stored(result, folder):
    return json.loads(written(result, folder).read_text())


KINDS = [
    *("columns", "no subject table", "sample table", "pattern", "one side named", "impostors", "only matches"),
    *("embeddings", "pair list", "log", "score list", "candidates"),
]


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_equals_one_on_files_corrected_by_hand(kind, tmp_path):
    with_samples = kind != "log"
    found = stored(corrected(kind, OF_PEOPLE + OF_SAMPLES * with_samples), tmp_path / "found")
    expected = stored(evenmatch.evaluate(study(kind, by_hand(with_samples))), tmp_path / "expected")
    for table in expected:
        # The note on a list of matches counts its pairs as they were recorded.
        if not table.startswith(DISCLOSURE) and (table, kind) != ("notes", "only matches"):
            assert found[table] == expected[table], table
    assert found["corrected_figures"]
    assert sum(row["disagreed"] for row in found["corrections"]) == 1  # p01 is M, and p04 is F.
    assert any(row["changed"] for row in found["ledger"])
    assert not [person for person in PEOPLE if f"{person}" in json.dumps(found).lower()]


def test_the_disclosure_counts_the_rows_and_names_a_changed_verdict(tmp_path):
    recorded = pairs(RECORDED)
    worst = recorded.filter(pl.col("mated") == 1, pl.col("score") < 0.5)["probe_subject"].unique().sort()
    criteria = [{"metric": "fnmr", "measure": "rate", "limit": 0.01}]
    result = corrected("columns", [(each, None, "exclude", None, "<b>poor</b>") for each in worst], criteria=criteria)

    ledger = dict(result.ledger.filter(table="comparisons").select("reason", "rows").rows())
    touched = sum(a in worst or b in worst for a, b in recorded.select("probe_subject", "reference_subject").rows())
    assert ledger == {"used": len(recorded) - touched, "excluded_subject": touched}
    fnmr = result.corrected_figures.filter(pl.col("variable").is_null(), metric="fnmr")
    assert fnmr.select("before", "after").row(0) == (pytest.approx((recorded.filter(mated=1)["score"] < 0.5).mean()), 0)
    assert result.corrected_verdicts.filter(pl.col("variable").is_null())["before"].to_list() == ["fail"]

    result.write(tmp_path / "full", formats=["html"])
    page = (tmp_path / "full" / "report.html").read_text()
    assert "from fail to inconclusive" in page
    assert "&lt;b&gt;poor" in page
    result.public().write(tmp_path / "public", formats=["json"])
    public = evenmatch.load(tmp_path / "public" / "results.json")
    assert public.corrections.select("reason", "corrections").rows() == [("", len(worst))]


def test_inputs_that_only_the_corrections_make_readable_have_no_figures_from_before(tmp_path):
    plan = study("columns", RECORDED)
    subjects = plan["subjects"]["path"].filter(pl.col("subject") != "p00")
    result = corrected("columns", OF_PEOPLE[:1], subjects={"path": subjects})
    assert result.corrected_figures.is_empty()
    assert "cannot be evaluated without them" in corrections_sentence(View(read_results(written(result, tmp_path))))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("p99", None, "exclude", None, "x")], "`subject` is 'p99', and no input"),
        ([("p01", None, "same_as", "P02", "x")], "If it is 'p02', write it so"),
        ([("p01", "p01_z", "exclude", None, "x")], "no input has the sample"),
        ([("p01", "p02_a", "exclude", None, "x")], "not of subject 'p01', but of 'p02'"),
        ([("p01", None, "same_as", "p01", "x")], "circle"),
        ([("p01", None, "same_as", "p02", "x"), ("p02", None, "same_as", "p01", "x")], "circle"),
        ([("p01", None, "same_as", "p02", "x"), ("p02", None, "exclude", None, "x")], "who is excluded at"),
        ([("p01", None, "same_as", "p02", "x"), ("p01", None, "exclude", None, "x")], "contradicts"),
        ([("p01", "p01_a", "same_as", "p02", "x"), (None, "p01_a", "exclude", None, "x")], "contradicts"),
        ([("p01", None, "exclude", None, " ")], "no reason"),
        ([("p01", None, "drop", None, "x")], "the action is 'drop'"),
        ([("p01", None, "same_as", None, "x")], "needs the id"),
        ([("p01", None, "exclude", "p02", "x")], "takes no other"),
    ],
)
def test_a_bad_correction_is_refused_with_its_row(rows, message):
    with pytest.raises(InputError, match=rf"<subjects.corrections>.*row \d.*{message}"):
        corrected("columns", rows)


@pytest.mark.parametrize(
    ("reason", "expected"),
    [
        ("same as Ann Lee (see p001)", "same as [id] (see [id])"),
        ("twin of 007, under 18", "twin of [id], under 18"),
        ("与张三相同", "与[id]相同"),
        ("see idAnnLee or PAnn_Lee", "see id[id] or P[id]"),
        ("blank:p001_2/x", "blank:[id]"),
        ("annulled: file a/b.jpg", "annulled: file [id]"),
    ],
)
def test_no_id_gets_through_a_reason(reason, expected):
    assert without_ids(reason, set(folded(pl.Series(["ann_lee", "7", "张三", "ann"])))) == expected


def test_merged_ids_keep_their_transactions_apart_and_fill_blank_demographics():
    log = pl.DataFrame({"subject": ["7", "8", "9"], "transaction": 1, "attempt": 1, "stage": "verify"})
    plan = {
        "format": 1,
        "subjects": {
            "path": pl.DataFrame({"subject": ["007", "008", "009"], "sex": ["F", None, "M"]}),
            "numeric_ids": True,
            "corrections": pl.DataFrame({"Subject": [7.0], "Action": " Same As", "Other": "008", "Reason": "is 8"}),
        },
        "variables": {"sex": {}},
        "systems": {
            "a": {"transactions": {"path": log.with_columns(outcome=pl.Series(["match", "non_match", "match"]))}}
        },
    }
    result = evenmatch.evaluate(plan)
    assert result.rates.filter(metric="frr", group="F").select("subjects", "trials", "errors").row(0) == (1, 2, 1)
    assert result.corrections.select("reason", "disagreed").row(0) == ("is [id]", 0)


def test_a_matrix_is_corrected_and_the_file_is_a_change_of_plan(tmp_path):
    names = [sample for _, sample in SAMPLES]
    pl.DataFrame(SCORES, schema=names).insert_column(0, pl.Series("id", names)).write_csv(tmp_path / "matrix.csv")
    corrections([*OF_PEOPLE, *OF_SAMPLES]).write_csv(tmp_path / "fixes.csv", separator=";")
    plan = tmp_path / "plan.toml"
    plan.write_text(
        "format = 1\n[systems.a]\nthreshold = { value = 0.5 }\n"
        'comparisons = { path = "matrix.csv", layout = "matrix", subject_pattern = "^([^_]+)" }\n'
    )
    evenmatch.check(plan, register=True)
    plan.write_text(plan.read_text() + '[subjects]\ncorrections = "fixes.csv"\n')
    result = evenmatch.evaluate(plan)

    mated = [SCORES[i, j] for (i, a, _), (j, b, _) in itertools.permutations(by_hand(), 2) if a == b]
    expected = (len(mated), sum(score < 0.5 for score in mated))
    assert result.rates.filter(metric="fnmr").select("trials", "errors").row(0) == expected
    assert result.ledger["rows"].sum() == SCORES.size
    assert result.departures.filter(source="plan")["field"].str.starts_with("subjects").any()
    assert all(file["sha256"] for file in result.provenance["inputs"] if file["path"] == "fixes.csv")
    assert "fixes.csv" in [file["path"] for file in result.provenance["inputs"]]
