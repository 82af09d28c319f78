"""Columns from paths, folders of parts, copies, and files of bare scores. The expected rows are those written."""

import gzip

import numpy as np
import polars as pl
import pytest

from evenmatch.errors import InputError
from evenmatch.plan.files import TableFile
from evenmatch.read.inputs import Inputs
from tests.read.helpers import SCORES, TRIALS, read, write


def whole(folder, path, **keys):
    return Inputs(folder).table(TableFile(path=path, **keys), "key").whole()


def test_a_folder_of_partitions_is_one_table(tmp_path):
    for folder, scores in {"a%2Fb": [1.0, 2.0], "__HIVE_DEFAULT_PARTITION__": [3.0], "empty": []}.items():
        (tmp_path / "s" / f"device={folder}").mkdir(parents=True)
        pl.DataFrame({"score": scores}).write_parquet(tmp_path / "s" / f"device={folder}" / "0.parquet")
    write(tmp_path / "s", "_SUCCESS", "")
    for path in ("s", "s/*/*.parquet"):
        assert sorted(whole(tmp_path, path).frame.rows()) == [(1, "a/b"), (2, "a/b"), (3, None)]


def test_a_pattern_tells_apart_files_with_the_same_scores(tmp_path):
    for name in ("F_genuine.txt", "M_impostor.txt"):
        write(tmp_path, name, "0.5\nnan\n")
    rows = whole(tmp_path, "*.txt", path_pattern="(?P<sex>[FM])_(?P<mated>genuine|impostor)").frame.rows()
    assert rows == [(score, *path) for path in (("F", "genuine"), ("M", "impostor")) for score in ("0.5", "nan")]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("(?P<sex>X)", "does not match 'F.csv'"), ("(F)", "name each part"), ("(?P<score>F)", "has a column 'score'")],
)
def test_a_pattern_that_gives_no_new_column_is_an_error(tmp_path, pattern, message):
    write(tmp_path, "F.csv", SCORES)
    with pytest.raises(InputError, match=message):
        whole(tmp_path, "F.csv", path_pattern=pattern)


def test_a_copy_counts_once_even_if_it_is_packed(tmp_path):
    write(tmp_path, "scores - Copy.csv", SCORES)
    write(tmp_path, "scores.csv.gz", gzip.compress(SCORES.encode()))
    found = read(tmp_path, keys={"path": "scores*"})
    assert (found.trials, found.set_aside) == (TRIALS, {"copied_file": 6})
    assert "2 of the 3 files" in found.notes[0]


@pytest.mark.parametrize("shape", [(2,), (2, 1)])
def test_a_numpy_vector_is_a_column_of_scores(tmp_path, shape):
    np.save(tmp_path / "s.npy", np.array([0.5, 2], ">f4").reshape(shape))
    batch = whole(tmp_path, "s.npy")
    assert (batch.numbers("score").tolist(), batch.is_float32("score")) == ([0.5, 2], True)


def test_the_header_that_pandas_writes_is_not_taken_for_a_score(tmp_path):
    write(tmp_path, "s", "0\n0.5\n0.25\n")
    with pytest.raises(InputError, match=r'line 1: this 0 may be a score.*key.columns = \["score"\]'):
        whole(tmp_path, "s")
    assert whole(tmp_path, "s", columns=["score"]).numbers("score").tolist() == [0, 0.5, 0.25]
