"""However a file is cut, each row is read once. The expected rows are those that the test wrote."""

import gzip
import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenmatch.errors import InputError
from evenmatch.read.formats import streams, text
from evenmatch.read.formats.lookup import distinct_rows
from evenmatch.read.people.ids import IdIndex
from tests.read.helpers import read, write

HEADER = "probe_subject,reference_subject,score\n"
ROWS = [("abc"[row % 3], "abc"[row % 2], row / 4) for row in range(120)]
LINES = [f"{probe},{reference},{score}\n" for probe, reference, score in ROWS]
FRAME = pl.DataFrame(ROWS, schema=HEADER.strip().split(","), orient="row")


@pytest.fixture
def small_runs(monkeypatch):
    monkeypatch.setattr(text, "MAX_RUN_BYTES", 100)
    monkeypatch.setattr(text, "HEAD_BYTES", 60)
    monkeypatch.setattr(streams, "_BLOCK_BYTES", 64)


@pytest.mark.parametrize("size", [7, 9, 100])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_byte_ranges_share_out_the_lines(tmp_path, monkeypatch, size, end):
    monkeypatch.setattr(text, "MAX_RUN_BYTES", size)
    found = read(tmp_path, ("\ufefftitle\n" + HEADER + "".join(LINES[:40])).replace("\n", end))
    assert len(found.source.parts) > 3
    assert found.trials == ROWS[:40]


def test_the_first_row_after_a_byte_order_mark_is_read(tmp_path, small_runs):
    assert read(tmp_path, "\ufeff" + "".join(LINES), keys={"columns": FRAME.columns}).trials == ROWS


def test_a_packed_file_streams_and_keeps_quoted_line_breaks_together(tmp_path, small_runs):
    content = "note," + HEADER + "".join(f'"x\ny",{line}' for line in LINES)
    found = read(tmp_path, gzip.compress(content.encode()))
    assert len(found.batches) > 5
    assert found.trials == ROWS


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_text_deep_in_the_scores_is_named_by_its_line(tmp_path, small_runs, pack):
    lines = ["# title\n", HEADER, *LINES[:50], "\n", *LINES[50:100], "\n", "a,b,oops\n", *LINES[100:]]
    with pytest.raises(InputError, match=r"line 105: column 'score' holds 'oops'.*failure_values"):
        read(tmp_path, pack("".join(lines).encode()))


def test_json_lines_are_cut_too(tmp_path, small_runs):
    found = read(tmp_path, FRAME.write_ndjson())
    assert len(found.source.parts) > 5
    assert found.trials == ROWS


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_pickled_reader_works_from_another_folder(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (FRAME.write_csv if name == "a.csv" else FRAME.write_parquet)(name)
    source = read(tmp_path.relative_to(tmp_path), None, keys={"path": name}).source
    monkeypatch.chdir(tmp_path.parent)
    reader, parts = pickle.loads(pickle.dumps((source.reader, source.parts)))
    assert [score for part in parts for batch in reader.read(part) for score in batch.score] == [r[2] for r in ROWS]


def test_a_file_that_changes_between_passes_is_an_error(tmp_path):
    source = read(tmp_path).source
    write(tmp_path, "scores.csv", HEADER + "a,a,1\n")
    with pytest.raises(InputError, match="changed while it was being read"):
        list(source.reader.read(source.parts[0]))


@given(st.lists(st.text("01a", min_size=1, max_size=3), unique=True), st.lists(st.text("01a", max_size=3) | st.none()))
def test_the_index_agrees_with_a_dictionary(known, asked):
    positions = {id_: at for at, id_ in enumerate(known)}
    index = IdIndex(pl.Series(known, dtype=pl.String))
    assert index.positions(pl.Series(asked, dtype=pl.String)).tolist() == [positions.get(id_, -1) for id_ in asked]
    numbers = [0, 1, 10, 11, None]
    assert index.positions(pl.Series(numbers)).tolist() == [positions.get(str(number), -1) for number in numbers]


def test_the_index_finds_each_of_many_ids_and_no_other():
    ids = pl.int_range(300_000, eager=True).cast(pl.String)
    expected = np.arange(300_000)
    assert (IdIndex(ids[:200_000]).positions(ids) == np.where(expected < 200_000, expected, -1)).all()
    rows, positions = distinct_rows(pl.concat([ids, ids]))
    assert (rows == expected).all() and (positions == np.tile(expected, 2)).all()
