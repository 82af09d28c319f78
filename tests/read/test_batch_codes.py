"""Sample ids that are numbered once for a batch, and the facts made of them. Python's own sets are the reference."""

import numpy as np
import polars as pl

from evenmatch.read.formats.batch import Batch
from evenmatch.read.trials.facts import distinct_facts


def test_coded_columns_share_a_dictionary_and_keep_their_cells():
    random = np.random.default_rng(0)
    ids = np.array(["a/1.wav", " a/1.wav", "", "b/a rather long name.wav", None], dtype=object)
    cells = {side: random.choice(ids, 50).tolist() for side in ("probe", "reference")}
    frame = pl.DataFrame({**cells, "number": range(50)})
    coded = Batch(frame, place=str, key="table").with_codes(frame.columns)
    assert coded.frame.equals(frame)
    for side in cells:
        codes, dictionary = coded.encoded(side)
        assert len(dictionary) == len(ids)
        assert dictionary[codes].to_list() == cells[side]


def test_columns_with_few_repeats_keep_their_cells():
    frame = pl.DataFrame({"probe": ["a", "b"], "reference": ["c", "d"]})
    assert Batch(frame, place=str, key="table").with_codes(frame.columns).frame.equals(frame)


def test_each_fact_is_kept_once():
    random = np.random.default_rng(0)
    frames = []
    for _ in range(3):
        facts = random.choice(["probe_sample", "reference_sample"], 300)
        values = random.integers(20, size=300).astype(str)
        frames.append(pl.DataFrame({"subject": random.integers(20, size=300), "fact": facts, "value": values}))
    assert sorted(distinct_facts(frames).rows()) == sorted(set(pl.concat(frames).rows()))
