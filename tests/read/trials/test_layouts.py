"""Other tools' files. Counts for the public files are those of bob's and pyeer's own tests."""

import numpy as np
import polars as pl
import pytest

import evenmatch
from evenmatch.errors import InputError
from evenmatch.read.inputs import Inputs
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED
from tests.read.helpers import TRIALS, read, write

PATTERN = {"subject_pattern": "^([^/]+)/"}
FILES = {
    "bob4": "a a a/1 0.75\nb a a/1 0.25\nb c c/1 -1.5\n",
    "bob5": "a x a x 0.75\nb x a x 0.25\nb x c x -1.5\n",
    "bob_csv": "bio_ref_subject_id,probe_subject_id,score\na,a,0.75\nb,a,0.25\nb,c,-1.5\n",
    "kaldi": "a/2 a/1 0.75 target\nb/1 a/1 0.25 nontarget\nb/1 c/1 -1.5 nontarget\n",
    "speechbrain": "a/2 a/1 1 0.75\nb/1 a/1 0 0.25\nb/1 c/1 0 -1.5\n",
    "pyeer": "a/1 a/2 0.75\na/1 b/1 0.25\nc/1 b/1 -1.5\n",
    "frte_1to1": "enrollTempl verifTempl simScore returnCode\na/2 a/1 0.75 0\nb/1 a/1 0.25 0\nb/1 c/1 -1.5 0\n",
}
FRTE_1TON = (
    "searchId candidateRank searchRetCode isAssigned templateId score\n"
    "s1 0 0 1 t1 0.5\ns1 1 0 0 NA -1\ns2 0 4 0 NA -1\n"
)


@pytest.mark.parametrize("layout", FILES)
def test_each_layout_gives_the_same_trials(tmp_path, layout):
    found = read(tmp_path, FILES[layout], keys={"layout": layout} | ({} if "bob" in layout else PATTERN))
    assert (found.trials, found.set_aside) == (TRIALS, {})


def test_a_layout_is_never_guessed_and_a_wrong_one_is_named(tmp_path):
    with pytest.raises(InputError, match="`layout`"):
        read(tmp_path, FILES["bob4"])
    with pytest.raises(InputError, match='columns of layout = "bob_csv"'):
        read(tmp_path, FILES["bob_csv"])
    with pytest.raises(InputError, match="line 1: 5 cells, where bob4 has 4"):
        read(tmp_path, FILES["bob5"], keys={"layout": "bob4"})


def test_kaldi_without_labels_takes_speakers_from_utt2spk(tmp_path):
    write(tmp_path, "utt2spk", "u1 a\nu2 a\nu3 b\n")
    found = read(tmp_path, "u2 u1 0.75\nu3 u1 0.25\n", keys={"layout": "kaldi"}, samples={"path": "utt2spk"})
    assert found.trials == TRIALS[:2]


def test_joined_frte_logs_and_return_codes(tmp_path):
    log = FILES["frte_1to1"] + FILES["frte_1to1"].replace("0.25 0", "-1 7")
    found = read(tmp_path, log, keys={"layout": "frte_1to1"} | PATTERN)
    assert found.trials == [*TRIALS, TRIALS[0], ("a", "b", None), TRIALS[2]]


def test_a_failed_frte_search_has_no_candidate(tmp_path):
    table = Inputs(tmp_path).table(write(tmp_path, "log", FRTE_1TON).name, "key", layout="frte_1ton")
    columns = [table.column(name) for name in ("search", "reference", "score")]
    assert table.whole(columns).frame.rows() == [("s1", "t1", "0.5"), ("s1", None, None), ("s2", None, None)]


def test_an_older_frte_log_has_no_template_for_a_failed_search(tmp_path):
    header = "searchId candidateRank searchRetCode isAssigned templateId score decision"
    log = write(tmp_path, "log", f"{header}\ns1 0 0 1 t1 0.5 0\ns2 0 8 0  0 0\n")
    table = Inputs(tmp_path).table(log.name, "key", layout="frte_1ton")
    columns = [table.column(name) for name in ("search", "reference", "score")]
    assert table.whole(columns).frame.rows() == [("s1", "t1", "0.5"), ("s2", None, None)]


def test_bob_csv_has_demographics_and_attacks_in_any_file(tmp_path):
    header = "probe_subject_id,bio_ref_subject_id,probe_sex,bio_ref_sex,score"
    write(tmp_path, "1.csv", f"{header}\na,b,F,M,0.25\n")
    write(tmp_path, "2.csv", f"{header},probe_attack_type\na,a,F,F,0.75,\nz,a,,F,0.9,print\n")
    found = read(tmp_path, None, None, keys={"path": "?.csv", "layout": "bob_csv"}, variables={"sex": {}})
    assert (found.trials, found.set_aside) == ([*TRIALS[1::-1], ("a", "a", 0.9)], {})
    assert found.batches[-1].kind.tolist() == [MATED, ATTACK]
    assert found.groups("sex") == {"a": "F", "b": "M"}


@pytest.mark.parametrize(
    "matrix",
    [
        ",a/1,b/1\na/1,1,0.25\nc/1,,-1.5\n",
        "probe;a/1;b/1\na/1;1;0,25\nc/1;;-1,5\n",
        "a/1 b/1\na/1 1 0.25\nc/1 nan -1.5\n",
        pl.DataFrame({"id": ["a/1", "c/1"], "a/1": [1, None], "b/1": [0.25, -1.5]}),
    ],
)
def test_a_labelled_matrix_has_probes_in_rows(tmp_path, matrix):
    found = read(tmp_path, matrix, keys={"layout": "matrix"} | PATTERN)
    assert (found.trials, found.set_aside) == ([TRIALS[1], ("c", "a", None), TRIALS[2]], {"self_comparison": 1})


def test_text_in_a_matrix_is_named_by_line_and_column(tmp_path):
    with pytest.raises(InputError, match="line 3, under 'a/1': column 'score' holds 'x'"):
        read(tmp_path, ",a/1,b/1\na/2,1,0\nc/1,x,0\n", keys={"layout": "matrix"} | PATTERN)


def openbr(kind, values, dtype):
    return b"S2\ngallery\nprobes\nM%s 2 2 xV4\x12\n" % kind + np.array(values, dtype).tobytes()


def test_openbr_with_and_without_ids(tmp_path):
    matrix = openbr(b"F", [0.75, 0.25, 9, -1.5], "<f4")
    write(tmp_path, "scores.mask", openbr(b"B", [255, 127, 0, 127], "u1"))
    found = read(tmp_path, matrix, None, keys={"layout": "matrix"})
    assert (found.population.anonymous, found.mated, found.set_aside) == (True, [True, False, False], {"masked": 1})
    with pytest.raises(InputError, match="probe_list"):
        read(tmp_path, matrix, keys={"layout": "matrix"})
    write(tmp_path, "rows", "a/1\nc/1\n")
    write(tmp_path, "columns", "a/2\nb/1\n")
    keys = {"layout": "matrix", "probe_list": "rows", "reference_list": "columns"} | PATTERN
    assert read(tmp_path, matrix, keys=keys).trials == TRIALS
    with pytest.raises(InputError, match="cut short"):
        read(tmp_path, matrix[:-1], keys=keys)


@pytest.mark.parametrize(
    ("path", "layout", "mated", "non_mated", "set_aside"),
    [
        ("dev-4col.txt", "bob4", 390, 520, {}),
        ("dev-4col.tar.gz", "bob4", 390, 520, {}),
        ("dev-5col.txt", "bob5", 390, 520, {}),
        ("scores-dev.csv", "bob_csv", 5000, 5000, {}),
        ("scores.mtx", "matrix", 100, 1900, {}),
        ("search.mtx", "matrix", 100, 1900, {"masked": 3000}),
    ],
)
def test_bobs_files(tmp_path, shared_data, path, layout, mated, non_mated, set_aside):
    path = shared_data / "bob" / "bob.bio.base" / path
    found = read(tmp_path, None, None, keys={"path": str(path), "layout": layout})
    kinds = [kind for batch in found.batches for kind in batch.kind.tolist()]
    assert (kinds.count(MATED), kinds.count(NON_MATED), found.set_aside) == (mated, non_mated, set_aside)


@pytest.mark.parametrize(("name", "fmr", "fnmr"), [("dev", (31, 495), (28, 451)), ("test", (27, 479), (29, 473))])
def test_bobs_error_counts(tmp_path, shared_data, name, fmr, fnmr):
    path = shared_data / "bob" / "bob.measure" / f"{name}-1.txt"
    plan = f"format = 1\nthreshold.value = -8.025286e-03\n[systems.a.comparisons]\npath = '{path}'\nlayout = 'bob2'\n"
    rates = evenmatch.evaluate(write(tmp_path, "plan.toml", plan), skip=["scores", "sweep", "robustness"]).rates
    counts = {row["metric"]: (row["errors"], row["trials"]) for row in rates.iter_rows(named=True)}
    assert (counts["fmr"], counts["fnmr"]) == (fmr, fnmr)


def test_pyeers_scores_against_its_true_pairs(tmp_path, shared_data):
    folder = shared_data / "pyeer"
    pairs = dict(line.split() for line in (folder / "exp1_tp.txt").read_text().splitlines())
    rows = [line.split() for line in (folder / "exp1_scores.txt").read_text().splitlines()]
    owners = {row[1]: row[1] for row in rows} | pairs
    pl.DataFrame({"sample": list(owners), "subject": list(owners.values())}).write_csv(tmp_path / "samples.csv")
    keys = {"path": str(folder / "exp1_scores.txt"), "layout": "pyeer"}
    found = read(tmp_path, None, None, keys=keys, samples={"path": "samples.csv"})
    assert (len(found.trials), sum(found.mated)) == (85 * 257, 85)
    assert [trial[2] for trial in found.trials] == [float(row[2]) for row in rows]


def test_nists_log(tmp_path, shared_data):
    path = shared_data / "nist-frte" / "match.excerpt.log"
    found = read(tmp_path, None, None, keys={"path": str(path), "layout": "frte_1to1", "subject_pattern": r"(\d+)"})
    assert (len(found.trials), found.trials[0]) == (10, ("2", "1", 384))
