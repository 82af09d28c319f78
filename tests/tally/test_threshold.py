"""Expected thresholds are worked by hand from the rule: the loosest observed score within the target."""

import math

import numpy as np
import polars as pl
import pytest

import evenmatch
from evenmatch.read.trials.model import Block
from evenmatch.tally.batches import chunks
from evenmatch.tally.scales import BinFinder
from tests.analysis.helpers import QUICK


def trials_with(non_mated, dtype=pl.Float64):
    others = [f"s{index}" for index in range(len(non_mated))]
    scores = pl.Series([*map(float, non_mated), 1000.0], dtype=dtype)
    return pl.DataFrame({"probe_subject": [*others, "x"], "reference_subject": "x", "score": scores})


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32])
@pytest.mark.parametrize(
    ("scores", "target", "expected", "errors"),
    [
        (range(1, 11), 0.2, 9, 2),
        (range(1, 11), 0.25, 9, 2),
        (range(1, 11), 0.001, math.nextafter(10, 11), 0),
        ([*range(1, 8), 9, 9, 9], 0.2, math.nextafter(9, 10), 0),
        (range(1, 101), 0.29, 72, 29),
        ([0.0, -0.0, -1, -2], 0.5, 0, 2),
    ],
)
def test_threshold_for_a_target(scores, target, expected, errors, dtype):
    result = evenmatch.evaluate(scores=trials_with(scores, dtype), target_fmr=target, skip=QUICK)
    assert result.thresholds["value"].item() == expected
    assert result.rates.filter(metric="fmr")["errors"].item() == errors
    assert any("cannot resolve" in text for text in result.notes["text"]) == (errors == 0)


def test_a_target_needs_non_mated_trials():
    with pytest.raises(evenmatch.InputError, match="too few non-mated scores"):
        evenmatch.evaluate(scores=trials_with([]), target_fmr=0.1)


def test_a_float32_block_is_compared_as_float64():
    block = Block(np.array([0]), np.array([1, 2]), np.array([[0.1, 0.7]], np.float32))
    stored = float(block.score[0, 1])
    assert [
        sum(len(chunk.non_mated) for chunk in chunks(block, level))
        for level in (stored, math.nextafter(stored, 1), 0.7)
    ] == [1, 0, 0]


@pytest.mark.parametrize("spread", [0, 1e-310, 1, 1e305])
def test_bins_agree_with_searchsorted(spread):
    rng = np.random.default_rng(0)
    edges = np.unique(rng.standard_t(3, 3000).clip(-99, 99) * spread)
    scores = np.concatenate((edges, np.nextafter(edges, -np.inf), rng.normal(size=9000) * spread, [-1e308, 1e308]))
    assert (BinFinder(edges, edges).bins_of(scores) == np.searchsorted(edges, scores, side="right")).all()
