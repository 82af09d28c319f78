"""Trials from small tables. The expected values can be read off each table."""

import polars as pl
import pytest

from evenmatch.errors import InputError
from evenmatch.read.trials.model import without_facts
from tests.read.helpers import SCORES, TRIALS, read, write

HEADER = "probe_subject,reference_subject,score\n"
SAMPLED = "probe,reference,score\na/1,a/2,0.75\na/1,b/1,0.25\na/1,a/1,1\nc/1,b/1,-1.5\n"
PATTERN = {"subject_pattern": "^([^/]+)/"}


def scores(folder, cells, separator=",", **keys):
    rows = [HEADER.strip().split(","), *(("a", "b", cell) for cell in cells)]
    return [trial[2] for trial in read(folder, "".join(separator.join(r) + "\n" for r in rows), keys=keys).trials]


def test_ids_are_text(tmp_path):
    ids = ["007", "1.1", "1.10", "1234567890123456789", "1234567890123456790", "7"]
    found = read(tmp_path, HEADER + "".join(f"{id_},7,1\n" for id_ in ids), "subject\n" + "\n".join(ids))
    assert [probe for probe, _, _ in found.trials] == ids
    assert found.mated == [False] * 5 + [True]


@pytest.mark.parametrize("dtype", [pl.Int32, pl.Int64, pl.UInt64, pl.Float64, pl.Decimal(10, 2)])
def test_a_number_is_the_same_subject_as_its_text(tmp_path, dtype):
    frame = pl.DataFrame({"probe_subject": pl.Series([123, 7]).cast(dtype), "reference_subject": "123", "score": 1})
    assert read(tmp_path, frame, "subject\n007\n123\n7\n").trials == [("123", "123", 1), ("7", "123", 1)]


def test_ids_past_63_bits_stay_apart(tmp_path):
    ids = pl.Series([2**64 - 1, 2**64 - 2], dtype=pl.UInt64)
    frame = pl.DataFrame({"probe_subject": ids, "reference_subject": ids[[0, 0]], "score": 1})
    assert read(tmp_path, frame, None).mated == [True, False]


def test_ids_that_lost_digits_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 2.*lost digits"):
        read(tmp_path, HEADER + "1.23457E+18,1.23457E+18,1\n", None)
    with pytest.raises(InputError, match="digits are lost"):
        read(tmp_path, pl.DataFrame({"probe_subject": [1.2e18], "reference_subject": "a", "score": 1}), None)


def test_leading_zeros_in_one_file_only(tmp_path):
    tables = HEADER + "123,123.0,1\n", "subject\n00123\n"
    for keys in ({}, {"unknown_subjects": "exclude"}):
        with pytest.raises(InputError, match=r"line 2: subject '123(\.0)?'.*'00123'.*subjects\.numeric_ids"):
            read(tmp_path, *tables, keys=keys)
    assert read(tmp_path, *tables, people={"numeric_ids": True}).trials == [("123", "123", 1)]
    apart = read(tmp_path, *tables, people={"numeric_ids": False}, keys={"unknown_subjects": "exclude"})
    assert apart.set_aside == {"unknown_subject": 1}


def test_unknown_and_blank_subjects(tmp_path):
    with pytest.raises(InputError, match=r"line 5: subject 'z' in column 'reference_subject'.*unknown_subjects"):
        read(tmp_path, SCORES + "a,z,1\n")
    found = read(tmp_path, SCORES + "a,z,1\nz,z,1\n", keys={"unknown_subjects": "exclude"})
    assert (found.trials, found.set_aside) == (TRIALS, {"unknown_subject": 2})
    with pytest.raises(InputError, match="line 5: column 'probe_subject' is blank"):
        read(tmp_path, SCORES + ",a,1\n", keys={"unknown_subjects": "exclude"})


def test_failures_are_never_scores(tmp_path):
    cells = ["", "nan", "NaN", "inf", "-inf", "-1", "-1.0", "FAIL", "2"]
    assert scores(tmp_path, cells, failure_values=[-1, "fail"]) == [None] * 8 + [2]
    assert scores(tmp_path, ["-1", "-inf", "2"], failure_values=[-1], direction="distance") == [None, None, -2]


def test_a_failure_value_is_found_among_float32_scores(tmp_path):
    frame = pl.DataFrame({"probe_subject": "a", "reference_subject": "b", "score": pl.Series([-0.1], dtype=pl.Float32)})
    assert read(tmp_path, frame, keys={"failure_values": [-0.1]}).trials == [("a", "b", None)]


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1,234", "0,5"], "\t", [1.234, 0.5]),
        (["1,234", "0.5"], "\t", [1234, 0.5]),
        (["1.234", "0,5"], ";", [1234, 0.5]),
        (["1.234,5", "12"], ";", [1234.5, 12]),
        (["1\u00a0234,5", "-944,25"], ";", [1234.5, -944.25]),
        (["1'234.5", "1,234,567"], ";", [1234.5, 1234567]),
        (["1,234", "12"], ";", [1.234, 12]),
        (["1.234", "12"], ",", [1.234, 12]),
        (["1,5e-3"], ";", [0.0015]),
    ],
)
def test_decimal_marks(tmp_path, cells, separator, expected):
    assert scores(tmp_path, cells, separator) == expected


@pytest.mark.parametrize(("cell", "separator", "fraction"), [("1,234", "\t", ","), ("1.234", ";", ".")])
def test_an_ambiguous_number_is_not_guessed(tmp_path, cell, separator, fraction):
    with pytest.raises(InputError, match=r"line 3.*systems\.a\.comparisons\.decimal"):
        scores(tmp_path, ["567", cell], separator)
    for mark in ".,":
        assert scores(tmp_path, [cell], separator, decimal=mark) == [1.234 if mark == fraction else 1234]


def test_decisions(tmp_path):
    cells = ["1", "0", "TRUE", "false", "Match", "non-match", "accept", "reject", "", "-1"]
    assert scores(tmp_path, cells, decision="score", failure_values=[-1]) == [1, 0] * 4 + [None] * 2
    with pytest.raises(InputError, match=r"line 11: column 'score' holds '-1'.*failure_values"):
        scores(tmp_path, cells, decision="score")


def test_a_pattern_finds_subjects_and_self_comparisons_are_set_aside(tmp_path):
    found = read(tmp_path, SAMPLED, keys=PATTERN)
    assert (found.trials, found.set_aside) == (TRIALS, {"self_comparison": 1})
    assert [fact for fact in found.facts if fact[0] == "a"] == [
        ("a", "probe_sample", "a/1"),
        ("a", "reference_sample", "a/2"),
    ]
    source = without_facts(found.source)
    assert next(source.reader.read(source.parts[0])).facts is None


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"subject_pattern": "^([ab])/"}, "line 5: the pattern .* finds no subject in 'c/1'"),
        ({"subject_pattern": "^[^/]+"}, "in parentheses"),
        ({"subject_pattern": "(a"}, "not a regular expression"),
        ({}, "nothing says whose samples"),
        (PATTERN | {"reference": "probe"}, "both the probe and the reference"),
    ],
)
def test_samples_without_owners(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, SAMPLED, keys=keys)


def test_a_sample_table_gives_subjects_conditions_and_its_ledger(tmp_path):
    rows = "sample,subject,device,date\na/1,a,X,3 Feb 2024\na/2,a,Y,\nb/1,b,Y,\nb/1,b,Y,\nz/1,z,Y,\n"
    samples = {"path": write(tmp_path, "samples.csv", rows).name}
    with pytest.raises(InputError, match=r"line 5: sample 'c/1' is not in .*samples\.csv"):
        read(tmp_path, SAMPLED, samples=samples)
    found = read(tmp_path, SAMPLED, samples=samples, keys={"unknown_subjects": "exclude"})
    assert (found.trials, found.set_aside) == (TRIALS[:2], {"self_comparison": 1, "unknown_subject": 1})
    assert found.population.ledger["samples"] == {"used": 3, "repeated": 1, "unknown_subject": 1}
    assert found.facts[:2] == [("a", "date", "2024-02-03"), ("a", "device", "X")]
    write(tmp_path, "samples.csv", rows + "a/1,b,X,\n")
    with pytest.raises(InputError, match="line 7: sample 'a/1' belongs to 'b' here and to 'a' above"):
        read(tmp_path, SAMPLED, samples=samples)


def test_conditions_on_the_rows(tmp_path):
    rows = "probe_subject,reference_subject,score,site,date\na,a,1,North,03/02/2024\na,b,0,North,03/02/2024\n"
    assert read(tmp_path, rows).facts == [("a", "date_as_written", "03/02/2024"), ("a", "site", "North")]
    assert read(tmp_path, rows, people={"date_order": "day_first"}).facts[0] == ("a", "date", "2024-02-03")


def test_a_label_that_contradicts_the_ids(tmp_path):
    rows = "probe_subject,reference_subject,score,lab\na,a,1,1\na,b,0,\nb,a,0,0\n"
    assert read(tmp_path, rows, keys={"mated": "lab"}).mated == [True, False, False]
    with pytest.raises(InputError, match="line 5: column 'lab' says mated, but the subjects are 'a' and 'c'"):
        read(tmp_path, rows + "a,c,1,1\n", keys={"mated": "lab"})
    with pytest.raises(InputError, match="line 5: column 'mated' says non-mated, but both sides are subject 'c'"):
        read(tmp_path, rows.replace("lab", "mated") + "c,c,1,false\n")


def by_group(column, side="probe"):
    rule = {"column": column, "variable": "sex", "side": side, "values": {"M": 0.5, "F": 0.6}}
    return {"threshold": {"by_group": rule}, "variables": {"sex": {}}}


def test_threshold_labels_from_the_subject_table_or_the_rows(tmp_path):
    assert read(tmp_path, **by_group("Sex")).batches[0].label.tolist() == [1, 1, 1]
    assert read(tmp_path, **by_group("sex", "reference")).batches[0].label.tolist() == [1, 0, 0]
    rows = "probe_subject,reference_subject,score,seen\na,a,1,m\na,b,0,F\n"
    assert read(tmp_path, rows, **by_group("seen")).batches[0].label.tolist() == [0, 1]
    with pytest.raises(InputError, match="line 4: this probe has the label 'X', which has no threshold"):
        read(tmp_path, rows + "a,b,0,X\n", **by_group("seen"))
    with pytest.raises(InputError, match="line 4: subject 'c' has no label"):
        read(tmp_path, SCORES, "subject,sex\na,F\nb,M\nc,\n", **by_group("sex"))
    with pytest.raises(InputError, match="no column 'seen' here or in the subject table"):
        read(tmp_path, **by_group("seen"))


def test_without_a_subject_table_people_come_from_the_rows(tmp_path):
    assert read(tmp_path, subjects=None).trials == TRIALS
    rows = "probe_subject,reference_subject,score,probe_sex,sex_reference\na,a,1,F,f\nc,b,0,F,M\n"
    assert read(tmp_path, rows, None, variables={"sex": {}}).groups("sex") == {"a": "F", "b": "M", "c": "F"}
    with pytest.raises(InputError, match="subject 'b' has both 'F' and 'M' for sex"):
        read(tmp_path, rows + "b,a,0,F,F\n", None, variables={"sex": {}})
    with pytest.raises(InputError, match="no columns 'probe_age' and 'reference_age'"):
        read(tmp_path, rows, None, variables={"age": {}})


def test_people_are_found_in_columns_with_categories_of_their_own(tmp_path):
    sides = {"probe_subject": "a", "reference_subject": "b"}
    frame = pl.DataFrame({name: pl.Series([id_], dtype=pl.Enum([id_])) for name, id_ in sides.items()} | {"score": 1})
    assert read(tmp_path, frame, None).trials == [("a", "b", 1)]


def test_a_lone_column_describes_the_probe_unless_the_plan_says_both(tmp_path):
    rows = "probe_subject,reference_subject,score,race\na,b,0,X\n"
    found = read(tmp_path, rows, None, variables={"race": {}})
    assert found.groups("race") == {"a": "X", "b": "(missing)"} and "probe only" in found.notes[0]
    assert read(tmp_path, rows, None, variables={"race": {"reference_column": "race"}}).groups("race")["b"] == "X"


def test_trials_that_name_nobody(tmp_path):
    found = read(tmp_path, "mated,score,sex\n1,0.9,F\n0,0.1,f\n0,0.2,M\n0,0.3,\n", None, variables={"sex": {}})
    groups = found.groups("sex")
    assert found.population.anonymous and found.mated == [True, False, False, False]
    assert [(groups[a], groups[b]) for a, b, _ in found.trials] == [(g, g) for g in ("F", "F", "M", "(missing)")]
    with pytest.raises(InputError, match="line 3: nothing says whether this trial is mated"):
        read(tmp_path, "mated,score\n1,0.9\n,0.1\n", None)
    with pytest.raises(InputError, match="no column 'probe_subject'"):
        read(tmp_path, "score\n0.9\n", None)
