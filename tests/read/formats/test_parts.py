"""However a file is cut, each row is read once. The expected rows are those that the test wrote."""

import gzip
import io
import pickle
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenmatch.errors import InputError
from evenmatch.plan.files import TableFile
from evenmatch.read.formats.container import in_short_batches
from evenmatch.read.formats.lookup import distinct_rows, sorted_codes
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.ids import IdIndex, RememberedIds
from tests.read.helpers import read, write

HEADER = "probe_subject,reference_subject,score\n"
ROWS = [("abc"[row % 3], "abc"[row % 2], row / 4) for row in range(120)]
FRAME = pl.DataFrame(ROWS, schema=HEADER.strip().split(","), orient="row")


LONG = 560_000
"""More rows than a batch holds."""
NUMBERED = pl.select(id=pl.format("s{}", pl.int_range(LONG) % 999), score=pl.int_range(LONG, dtype=pl.Int32) + 10**6)
BODY = NUMBERED.write_csv(include_header=False)


def batches(folder, content, **keys):
    write(folder, "a", content)
    table = Inputs(folder).table(TableFile(path="a", **keys), "key", ["score"])
    return table, list(table.batches(["id"], ["score"]))


def assert_each_row_once(found):
    assert len(found) > 1
    assert np.array_equal(np.concatenate([batch.numbers("score") for batch in found]), NUMBERED["score"])
    assert pl.concat(batch.text("id") for batch in found).equals(NUMBERED["id"])


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        ("\ufefftitle\nid,score\n" + BODY, {}),
        ("id,score\r\n" + BODY.replace("\n", "\r\n"), {}),
        ("\ufeff" + BODY, {"columns": ["id", "score"]}),
        (NUMBERED.write_ndjson(), {}),
    ],
    ids=["title", "CRLF", "byte-order mark", "JSON Lines"],
)
def test_byte_ranges_share_out_the_lines(tmp_path, content, keys):
    table, found = batches(tmp_path, content, **keys)
    assert len(table.parts) > 1
    assert_each_row_once(found)


def padded(note):
    """Few rows, and more bytes than a batch holds."""
    return NUMBERED[:13_000].with_columns(note=pl.lit(note + "x" * 2000)).write_csv()


def test_a_packed_file_streams_and_keeps_quoted_line_breaks_together(tmp_path):
    _, found = batches(tmp_path, gzip.compress(padded("x\n").encode(), 1))
    assert len(found) > 1
    assert np.array_equal(np.concatenate([batch.numbers("score") for batch in found]), NUMBERED["score"][:13_000])


@pytest.mark.parametrize("pack", [bytes, partial(gzip.compress, compresslevel=1)], ids=["plain", "packed"])
def test_text_deep_in_the_scores_is_named_by_its_line(tmp_path, pack):
    _, (_, last) = batches(tmp_path, pack(f"# title\n{padded('')}\na,oops,x\n".encode()))
    with pytest.raises(InputError, match="line 13004: column 'score' holds 'oops'"):
        last.numbers("score")


@pytest.mark.parametrize(
    ("options", "encoded"),
    [
        ({"row_group_size": 300_000}, True),
        ({"row_group_size": 7_000}, True),
        ({"row_group_size": 4_000}, False),
        ({"row_group_size": 300_000, "use_dictionary": False}, False),
        ({"row_group_size": 300_000, "dictionary_pagesize_limit": 100}, None),
    ],
    ids=["dictionaries", "small groups", "tiny groups", "plain", "fallen back"],
)
def test_parquet_batches_cover_the_rows_however_they_are_stored(tmp_path, options, encoded):
    pq.write_table(NUMBERED.to_arrow(), file := io.BytesIO(), **options)
    table, found = batches(tmp_path, file.getvalue())
    assert len(table.parts) > 1
    assert_each_row_once(found)
    assert encoded is None or (found[0].encoded("id")[0] is not None) == encoded
    index = IdIndex(NUMBERED["id"][:999])
    assert np.array_equal(np.concatenate([index.positions_in(batch, "id") for batch in found]), np.arange(LONG) % 999)
    assert found[1].place(0).endswith(f"row {len(found[0]) + 1}")


def test_row_groups_that_each_hold_every_category_are_not_all_held_at_once(tmp_path):
    ids = pa.array([f"{number:0200}" for number in range(20_000)])  # These take 4 MB in each of 20 row groups.
    codes = np.random.default_rng(0).integers(len(ids), size=2000, dtype=np.int32)
    pq.write_table(pa.table({"id": pa.DictionaryArray.from_arrays(codes, ids)}), tmp_path / "a.parquet", 100)
    table = Inputs(tmp_path).table(TableFile(path="a.parquet"), "key")
    batches = list(table.batches(["id"]))
    assert max(map(len, batches)) <= 900
    assert pl.concat(batch.text("id") for batch in batches).to_list() == ids.take(codes).to_pylist()


def test_small_row_groups_make_one_batch_with_their_own_dictionaries_and_blanks(tmp_path):
    ids = np.random.default_rng(0).choice(["a", "b", "c", None], 18_000).tolist()
    ids[6_000:12_000] = ["d", "a"] * 3_000
    pq.write_table(pa.table({"id": ids, "score": [1] * len(ids)}), file := io.BytesIO(), row_group_size=6_000)
    (batch,) = batches(tmp_path, file.getvalue())[1]
    codes, values = batch.distinct("id")
    assert len(values) == 5
    assert values.gather(codes).to_list() == batch.raw("id").to_list() == ids


@pytest.mark.parametrize("write_to", [NUMBERED.write_csv, NUMBERED.write_parquet, NUMBERED.write_ipc])
def test_a_part_has_the_same_rows_in_short_batches(tmp_path, write_to):
    write_to(file := io.BytesIO())
    table, _ = batches(tmp_path, file.getvalue())
    part = table.parts[0]
    assert in_short_batches(part, 50_000) == part
    short = list(table.read(in_short_batches(part, 50_000), ["id"]))
    assert 25_000 < len(short[0]) < 75_000
    whole = pl.concat(batch.raw("id") for batch in table.read(part, ["id"]))
    assert pl.concat(batch.raw("id") for batch in short).equals(whole)


def test_a_dictionary_entry_that_no_row_uses_is_nobody(tmp_path):
    ids = pa.DictionaryArray.from_arrays(pa.array([2, None, 1, 2, 1], pa.int8()), ["unused", "a", "b"])
    pq.write_table(pa.table({"id": ids, "score": pa.array([1] * 5, pa.float32())}), file := io.BytesIO())
    (batch,) = batches(tmp_path, file.getvalue())[1]
    codes, values = batch.distinct("id")
    assert len(values) == 3
    assert values.gather(codes).to_list() == batch.frame["id"].to_list() == ["b", None, "a", "b", "a"]
    assert batch.is_float32("score")
    with pytest.raises(InputError, match="row 2: column 'id' is blank"):
        batch.per_value("id", lambda distinct: distinct.required_text("id").to_numpy())


def test_corrupt_parquet_is_read_or_refused_in_our_words(tmp_path, capfd):
    NUMBERED[:60_000].with_columns(pl.col("score") % 7).write_parquet(file := io.BytesIO(), compression="uncompressed")
    whole, refused = file.getvalue(), []
    for at in [*range(4, 60, 4), *range(len(whole) - 900, len(whole), 15), *range(100, len(whole), 9_000)]:
        try:
            table = Inputs(tmp_path).table(
                write(tmp_path, "a", whole[:at] + b"\xff\xfe\xff" + whole[at + 3 :]).name, "key"
            )
            table.whole([table.column("id"), table.column("score")]).text("id")
        except InputError as error:
            refused.append(str(error))
    assert len(refused) > 20
    assert capfd.readouterr().err == ""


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


def test_values_with_one_hash_are_told_apart(monkeypatch):
    real_hash = pl.Series.hash
    # With the first seed, a text's hash is its length.
    monkeypatch.setattr(
        pl.Series, "hash", lambda text, seed: real_hash(text, seed) if seed else text.str.len_bytes().cast(pl.UInt64)
    )
    assert IdIndex(pl.Series(["a", "bb"])).positions(pl.Series(["bb", "c", "a"])).tolist() == [1, -1, 0]
    assert IdIndex(pl.Series(["a", "b"])).positions(pl.Series(["b", "c", "a"])).tolist() == [1, -1, 0]
    assert distinct_rows(pl.Series(["a", "b", "a"]))[1].tolist() == [0, 1, 0]


@given(st.lists(st.text("aBé", max_size=2) | st.none()))
def test_sorted_codes_agree_with_a_sorted_set(cells):
    codes, values = sorted_codes(pl.Series(cells, dtype=pl.String))
    expected = sorted(set(cells) - {None})
    assert values.to_list() == expected
    assert codes.tolist() == [-1 if cell is None else expected.index(cell) for cell in cells]


def test_remembered_ids_give_their_own_numbers_and_are_not_pickled():
    remembered = RememberedIds()
    asked = pl.Series(["c", "a", "stranger", "b"])
    remembered.add(pl.Series(["a", "stranger"]), np.array([7, -1]))
    assert remembered.numbers(asked).tolist() == [-1, 7, -1, -1]
    remembered.add(pl.Series(["b", "a", "c"]), np.array([3, 7, 0]))
    assert remembered.numbers(asked).tolist() == [0, 7, -1, 3]
    assert pickle.loads(pickle.dumps(remembered)).numbers(asked).tolist() == [-1] * 4


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["unused", "b", "a"])])
@pytest.mark.parametrize("ids", [["a", "b"] * 5000, ["a", None, "b"] * 5])
def test_a_categorical_column_gives_its_cells(tmp_path, dtype, ids):
    pl.DataFrame({"id": pl.Series(ids, dtype=dtype), "score": 1.0}).write_ipc(file := io.BytesIO())
    (batch,) = batches(tmp_path, file.getvalue())[1]
    codes, values = batch.distinct("id")
    assert len(values) == len(set(ids))
    assert values.gather(codes).to_list() == ids
    assert IdIndex(pl.Series(["b", "a"])).positions_in(batch, "id").tolist() == [
        {"a": 1, "b": 0}.get(i, -1) for i in ids
    ]
