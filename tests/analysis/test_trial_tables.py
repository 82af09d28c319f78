"""A system's trials in several tables, and its attacks. Expected counts are those written into the files."""

import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from evenmatch.errors import InputError
from evenmatch.plan.load import parse_plan
from evenmatch.read.demographics.subjects import read_population
from evenmatch.read.inputs import Inputs
from evenmatch.read.trials.comparisons import read_comparisons, read_trial_tables
from tests.analysis.helpers import analysed, assert_same_tables

PEOPLE = "subject,sex\na,F\nb,M\nc,F\nd,M\n"
GENUINE = "probe_subject,reference_subject,score\na,a,0.9\nb,b,0.8\nc,c,0.4\nd,d,\n"
IMPOSTORS = "Selfie,Document,Score\na,b,0.1\nb,c,0.6\nc,d,0.2\n"
ATTACKS = (
    "Document,Species,Result,Score\n"
    "a,Mask,ACCEPT,0.7\nb,Mask,LIVENESS_FAIL,0.9\nc, mask,NO_MATCH,0.3\n"
    "a,print,LIVENESS_FAIL,\nd,print,LIVENESS_FAIL,\n"
)
SIDES = {"probe_subject": "Selfie", "reference_subject": "Document"}
CODES = {"NO_MATCH": "non_match", "LIVENESS_FAIL": "not_live"}
QUICK = {"min_subjects": 2, "skip": ["sweep", "scores", "robustness"]}


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def file(name, text):
    Path(name).write_text(text)
    return name


def plan_of(system, **more):
    subjects = {"path": file("people.csv", PEOPLE)}
    plan = {"format": 1, "subjects": subjects, "variables": {"sex": {}}, "threshold": {"value": 0.5}}
    plan |= {"analysis": QUICK, "systems": {"x": system}} | more
    return {key: value for key, value in plan.items() if value is not None}


def three_tables(**attack_keys):
    return {
        "comparisons": {"path": file("genuine.csv", GENUINE)},
        "impostors": {"path": file("impostors.csv", IMPOSTORS)} | SIDES,
        "attacks": {"path": file("attacks.csv", ATTACKS), "reference_subject": "Document"} | attack_keys,
    }


def overall(result):
    rows = result.rates.filter(pl.col("variable").is_null())
    return {metric: (errors, trials) for metric, errors, trials in rows["metric", "errors", "trials"].rows()}


def by_level(result, by="attack_type", group=None):
    rows = result.strata.filter(pl.col("by") == by, pl.col("group").eq_missing(group))
    return {(metric, level): (x, n) for metric, level, x, n in rows["metric", "level", "errors", "trials"].rows()}


def ledger(result):
    return {(table, reason): n for table, reason, n in result.ledger["table", "reason", "rows"].rows()}


@pytest.mark.parametrize(
    "keys", [{}, {"attack_type": "Species"}, {"values": CODES}, {"decision": "Result", "values": CODES}]
)
def test_three_tables_are_one_set_of_trials(keys):
    result = analysed(plan_of(three_tables(**keys)))
    assert overall(result).items() >= {"fnmr": (1, 3), "fmr": (1, 3), "iapar": (1, 5)}.items()
    assert by_level(result) == {("iapar", "Mask"): (1, 3), ("iapar", "print"): (0, 2)}
    assert by_level(result, group="F") == {("iapar", "Mask"): (1, 2), ("iapar", "print"): (0, 1)}
    assert ledger(result) == {
        ("subjects", "used"): 4,
        ("comparisons", "used"): 3,
        ("comparisons", "failed_comparison"): 1,
        ("impostors", "used"): 3,
        ("attacks", "used"): 5,
    }


@pytest.mark.parametrize("keys", [{}, {"attack_type": "Species"}])
@pytest.mark.parametrize("order", [1, -1])
def test_a_file_of_attacks_with_other_columns_may_be_among_the_comparisons(keys, order):
    paths = [file("impostors.csv", IMPOSTORS), file("attacks.csv", ATTACKS)][::order]
    result = analysed(plan_of({"comparisons": {"path": paths} | SIDES | keys}))
    assert overall(result).items() >= {"fmr": (1, 3), "iapar": (1, 5)}.items()
    assert by_level(result)["iapar", "Mask"] == (1, 3)
    assert ledger(result)["comparisons", "presentation_attack"] == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Document,Score\na,0.9\n", "other.csv: no column 'Selfie'"),
        ("Document,Species,Score\na,mask,0.9\nb,,0.9\n", "line 3: this row has no probe"),
        ("Document,Species,Score\na,mask,0.9\nb,bonafide,0.9\n", "line 3: column 'Species' holds 'bonafide'"),
    ],
)
def test_rows_without_a_probe_must_show_that_they_are_attacks(text, message):
    paths = [file("impostors.csv", IMPOSTORS), file("other.csv", text)]
    with pytest.raises(InputError, match=message):
        analysed(plan_of({"comparisons": {"path": paths} | SIDES}))


def test_a_column_of_species_makes_no_attacks():
    text = "probe_subject,reference_subject,mated,species,score\na,a,1,cow,0.9\nb,b,1,goat,0.2\na,b,0,cow,0.1\n"
    result = analysed(plan_of({"comparisons": {"path": file("s.csv", text)}}, conditions={"species": {}}))
    assert "iapar" not in overall(result)
    assert by_level(result, "species")["fnmr", "goat"] == (1, 1)
    assert not by_level(result)


@pytest.mark.parametrize("failures", ["exclude", "non_match"])
@pytest.mark.parametrize("conditions", [{}, {"attack_type": {}}, {"pai": {"column": "attack_type"}}])
def test_stopped_attacks_count_at_every_threshold_and_by_species(failures, conditions):
    rows = [
        "a,a,0.9,bonafide",
        "b,b,0.3,",
        "a,b,0.1,",
        "c,d,0.55,",
        "a,a,0.6,mask",
        "b,b,0.2,mask",
        *["c,c,,print"] * 8,
    ]
    path = file("s.csv", "\n".join(["probe_subject,reference_subject,score,attack_type", *rows]))
    system = {"comparisons": {"path": path, "failures": failures}}
    result = analysed(plan_of(system, conditions=conditions, analysis={"min_subjects": 2}))
    assert overall(result)["iapar"] == (1, 10)
    for by in ("attack_type", *conditions):
        assert by_level(result, by) == {("iapar", "mask"): (1, 2), ("iapar", "print"): (0, 8)}
    sweep = result.sweep.filter(pl.col("metric") == "iapar", pl.col("variable").is_null())
    assert len(sweep)
    for threshold, errors, trials in sweep["threshold", "errors", "trials"].rows():
        assert (errors, trials) == ((threshold <= 0.6) + (threshold <= 0.2), 10)


@pytest.mark.parametrize("label", ["spoof", "1", "1.0", "TRUE"])
def test_a_label_names_no_species(label):
    text = f"probe_subject,reference_subject,score,attack\na,a,0.9,\nb,b,0.9,{label}\n"
    result = analysed(plan_of({"comparisons": {"path": file("s.csv", text)}}))
    assert overall(result)["iapar"] == (1, 1)
    assert not by_level(result)


def test_bob_names_the_species_in_the_probe():
    text = "a a a1 0.9\na b b1 0.1\na attack/print p1 0.7\nb attack/replay p2 0.1\nb attack p3 0.1\n"
    result = analysed(plan_of({"comparisons": {"path": file("s.txt", text), "layout": "bob4"}}))
    assert by_level(result) == {("iapar", "print"): (1, 1), ("iapar", "replay"): (0, 1), ("iapar", "(missing)"): (0, 1)}


def test_a_rejected_attack_with_a_high_score_was_stopped():
    text = "subject,score,decision\na,0.9,reject\nb,0.9,accept\nc,,accept\nd,0.1,reject\n"
    assert overall(analysed(plan_of({"attacks": file("attacks.csv", text)})))["iapar"] == (2, 4)


def test_attacks_with_only_decisions_are_in_no_sweep():
    result = analysed(plan_of(three_tables(decision="Result", values=CODES), analysis={"min_subjects": 2}))
    assert set(result.sweep["metric"]) == {"fmr", "fnmr"}


def test_a_decision_may_say_that_there_was_no_result():
    text = "subject,Result\na,ACCEPT\nb,NO_MATCH\nc,LIVENESS_FAIL\n"
    keys = {"path": file("s.csv", text), "subject": "subject", "decision": "Result", "values": CODES}
    rates = overall(analysed(plan_of({"comparisons": keys}, threshold=None)))
    assert (rates["fnmr"], rates["false_reject"]) == ((1, 2), (2, 3))


def test_impostors_hold_no_mated_trial():
    with pytest.raises(InputError, match="line 5: both sides are subject 'd'"):
        analysed(plan_of({"impostors": {"path": file("i.csv", IMPOSTORS + "d,d,0.9\n")} | SIDES}))
    keys = {"path": file("i.csv", "probe,reference,score\na/1,a/1,1\na/1,b/1,0.1\n"), "subject_pattern": "^(.)/"}
    assert ledger(analysed(plan_of({"impostors": keys})))["impostors", "self_comparison"] == 1


def test_a_direction_that_one_table_states_holds_for_all():
    system = three_tables()
    system["impostors"]["direction"] = "distance"
    assert overall(analysed(plan_of(system))).items() >= {"fnmr": (2, 3), "fmr": (2, 3)}.items()


@pytest.mark.parametrize(
    ("system", "message"),
    [
        (
            {
                "comparisons": {"path": "a", "direction": "distance"},
                "attacks": {"path": "b", "direction": "similarity"},
            },
            "state it once",
        ),
        ({"comparisons": {"path": "a"}, "impostors": {"path": "b", "decision": "d"}}, "gives only decisions"),
        (
            {"comparisons": {"path": "a", "decision": "d"}, "transactions": {"path": "b", "score": "s"}},
            "gives only decisions",
        ),
        ({"identification": {"scores": "a"}, "attacks": "b"}, "second system"),
        ({"embeddings": {"path": "a"}, "transactions": {"path": "b", "score": "s"}}, "both give the mated scores"),
    ],
)
def test_mixes_that_cannot_be_right_are_refused(system, message):
    with pytest.raises(InputError, match=message):
        parse_plan(plan_of(system), "plan.toml")


def test_people_are_found_in_all_tables_without_a_subject_table():
    system = three_tables()
    file("genuine.csv", "probe_subject,reference_subject,sex,score\na,a,F,0.9\nb,b,M,0.8\nc,c,F,0.4\n")
    result = analysed(plan_of(system, subjects=None))
    assert dict(result.groups["group", "subjects"].rows()) == {"F": 2, "M": 1, "(missing)": 1}


def test_embeddings_may_have_attacks_beside_them():
    vectors = pl.DataFrame(
        {"subject": list("aabbcd"), "vector": np.array([[1, 0], [1, 0.1], [0, 1], [0.1, 1], [-1, 0], [0, -1]])}
    )
    vectors.write_parquet("vectors.parquet")
    result = analysed(plan_of({"embeddings": {"path": "vectors.parquet"}, "attacks": three_tables()["attacks"]}))
    assert overall(result) == {"fnmr": (0, 2), "fmr": (0, 13), "iapar": (1, 5)}
    assert by_level(result)["iapar", "Mask"] == (1, 3)
    assert ledger(result)["pairs", "used"] == 15


def test_tables_apart_give_what_one_table_gives():
    """The same rows in one table are the independent source. Bins, periods and the target's threshold are shared."""
    rng = np.random.default_rng(1)
    rows, ids = 300, np.array(list("abcd"))
    probe, reference = ids[rng.integers(4, size=rows)], ids[rng.integers(4, size=rows)]
    is_attack = rng.random(rows) < 0.2
    mated = (probe == reference) & ~is_attack
    trials = pl.DataFrame(
        {
            "probe_subject": probe,
            "reference_subject": reference,
            "score": rng.normal(2 * mated),
            "quality": rng.normal(mated),
            "date": [f"2024-0{month}-01" for month in rng.integers(1, 5, size=rows) + mated],
            "attack_type": np.where(is_attack, rng.choice(["mask", "print"], rows), ""),
        }
    ).with_columns(site=pl.when(pl.Series(mated)).then(pl.lit("north")))
    trials.write_csv("all.csv")
    trials.filter(mated).drop("attack_type").write_csv("genuine.csv")
    trials.filter(~mated & ~is_attack).drop("attack_type", "site").write_parquet("impostors.parquet")
    trials.filter(is_attack).drop("probe_subject", "site").write_csv("attacks.csv")
    more = {"conditions": {"quality": {"quantiles": 3}}, "monitor": {"date": "date", "period": "month", "baseline": 2}}
    more["threshold"] = {"target_fmr": 0.1}
    together = analysed(plan_of({"comparisons": {"path": "all.csv"}}, **more))
    system = {"comparisons": {"path": "genuine.csv"}, "impostors": "impostors.parquet", "attacks": "attacks.csv"}
    assert_same_tables(together, analysed(plan_of(system, **more), pilot_rows=50), ["rates", "strata", "thresholds"])


def test_the_joined_source_can_be_sent_to_a_worker(tmp_path):
    plan, inputs = parse_plan(plan_of(three_tables()), "plan.toml"), Inputs(tmp_path)
    source = pickle.loads(pickle.dumps(read_comparisons(plan, "x", inputs, read_population(plan, inputs))))
    assert sum(len(batch) for part in source.parts for batch in source.reader.read(part)) == 12


def test_a_table_gives_attempts_whose_ids_are_written_plainly(tmp_path):
    text = "subject,score,transaction,attempt\na,0.2,1.0,1.0\na,0.7,1,2\nb,0.9,,\n"
    system = {"comparisons": {"path": file("s.csv", text), "subject": "subject"}}
    plan, inputs = parse_plan(plan_of(system), "plan.toml"), Inputs(tmp_path)
    (table,) = read_trial_tables(plan, "x", inputs, read_population(plan, inputs))
    source = table.attempts()
    (attempts,) = source.reader.read(source.parts[0])
    assert attempts.frame["transaction", "attempt"].rows() == [("1", 1), ("1", 2), (None, None)]
    assert attempts.scores.tolist() == [0.2, 0.7, 0.9]


LOG = (
    "subject,stage,transaction,attempt,outcome,score\n"
    "a,verify,1,1,non_match,0.31\na,verify,1,2,match,0.92\nb,verify,1,1,not_acquired,\nb,verify,1,2,match,0.83\n"
    "c,verify,1,1,non_match,\nd,verify,1,1,no_score,\n"
)


def test_a_scored_log_gives_the_mated_trials():
    system = three_tables() | {"comparisons": None, "transactions": {"path": file("log.csv", LOG), "score": "score"}}
    result = analysed(plan_of(system, analysis={"min_subjects": 2}))
    expected = {"fnmr": (2, 4), "comparison_failure": (1, 5), "fmr": (1, 3), "iapar": (1, 5)}
    assert overall(result).items() >= expected.items()
    assert ledger(result)["transactions", "used"] == 6


@pytest.mark.parametrize(
    "table",
    [
        "subject,score,transaction,attempt\na,0.3,1.0,1.0\na,0.9,1.0,2.0\n",
        "subject,score,transaction\na,0.92,1\n",
        "subject,score,transaction,attempt\na,0.3,1,0\na,0.9,1,1\n",
        "subject,score,transaction\na,0.31,x\na,0.92,y\nb,0.83,z\n",
        "subject,score\nb,0.8\na,0.9\n",
        "subject,score\na,0.31\n",
    ],
)
def test_an_attempt_in_both_the_log_and_a_table_counts_once(table):
    system = {
        "comparisons": {"path": file("s.csv", table), "subject": "subject"},
        "transactions": {"path": file("log.csv", LOG), "score": "score"},
    }
    assert overall(analysed(plan_of(system)))["fnmr"] == (2, 4)


def test_a_log_may_hold_impostors_and_attacks_that_the_plan_does_not_tell_of():
    text = (
        "subject,reference_subject,stage,outcome,attack_type\n"
        "a,a,verify,match,\nb,b,verify,non_match,\na,b,verify,match,\nc,d,verify,non_match,\n"
        "a,a,verify,not_live,mask\nb,b,verify,match,mask\nb,b,verify,non_match,print\n"
    )
    system = {"transactions": {"path": file("log.csv", text)}}
    expected = {"fnmr": (1, 2), "fmr": (1, 2), "iapar": (1, 3)}
    assert overall(analysed(plan_of(system, threshold=None))).items() >= expected.items()

    attacks = "subject,species,decision\na,replay,reject\nb,Mask,accept\nb,print,reject\n"
    system["attacks"] = {"path": file("attacks.csv", attacks), "decision": "decision"}
    result = analysed(plan_of(system, threshold=None))
    assert sorted(by_level(result).values()) == [(0, 1), (0, 1), (1, 2)]
    assert "no_mated_trials" not in result.notes["code"]
