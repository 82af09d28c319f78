import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from evenmatch.read.trials.model import Block, Trials
from evenmatch.tally import kernel
from evenmatch.tally.counters import LevelCounter, sum_by_key
from evenmatch.tally.grid import GridErrors
from evenmatch.tally.limits import Limits
from evenmatch.tally.people import TrialCounts
from evenmatch.tally.profiles import pack_variables
from evenmatch.tally.request import PassTally, TallyLayout
from evenmatch.tally.scales import Scales
from evenmatch.tally.scores import ScoreTally

LAYOUT = TallyLayout(pack_variables([], 4), count_failures=False, rows=10, limits=Limits())
SCORES = np.array([0.0, 1.0])
PARTS = {
    "attempts": lambda: TrialCounts(LAYOUT),
    "grid": lambda: GridErrors(LAYOUT, SCORES),
    "scores": lambda: ScoreTally(LAYOUT, Scales.for_samples(SCORES, SCORES, SCORES, LAYOUT)),
}


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("subject", [-1, 4, 1 << 40])
def test_a_subject_outside_the_population_is_an_error_and_never_a_count(part, subject):
    trials = Trials(np.array([subject]), np.array([0]), np.array([0.5]), np.zeros(1, np.uint8))
    with pytest.raises(IndexError):
        PassTally([PARTS[part]]).add(trials)


def test_a_block_with_too_few_subjects_is_an_error():
    with pytest.raises(IndexError):
        PassTally([PARTS["scores"]]).add(Block(np.array([0]), np.array([1]), np.zeros((1, 3), np.float32)))


def test_counts_go_past_32_bits():
    counters = LevelCounter(3, dense_cells=9), LevelCounter(3, dense_cells=9)
    for counter in counters:
        for amount in (2_000_000_000, 2_000_000_000, 5_000_000_000):
            counter.add(np.array([1]), np.array([amount]))
        counter.add(np.array([1, 2]))
    counters[0].merge(counters[1])
    assert [column.tolist() for column in counters[0].items()] == [[1, 2], [18_000_000_002, 2]]


@pytest.mark.parametrize("as_block", [False, True])
def test_counts_in_bytes_carry_over_when_added_and_when_merged(as_block):
    # Four people have 150,000 trials, so every cell wraps many times. The oracle is np.bincount.
    rng = np.random.default_rng(0)
    down, across = rng.integers(0, 2, 500), rng.integers(2, 4, 300)
    scores = rng.random((500, 300), np.float32)
    halves = [PassTally([PARTS["attempts"], PARTS["scores"], PARTS["grid"]]) for _ in range(2)]
    for half, rows in zip(halves, (slice(0, 201), slice(201, None)), strict=True):
        block = Block(down[rows], across, scores[rows])
        people = block.probe.repeat(300), np.tile(across, len(block.probe))
        half.add(block if as_block else Trials(*people, block.score.ravel(), np.zeros(len(block), np.uint8)))
    halves[0].merge(halves[1])
    attempts, histograms, grid = halves[0].parts
    trials = np.bincount(np.concatenate((down.repeat(300), np.tile(across, 500))))
    assert attempts.pairs.within(None)[1].tolist() == grid.false_matches(None)[:, 0].tolist() == trials.tolist()
    by_fold = histograms.non_mated.on_shared_edges(None).folds.sum(axis=1)
    assert by_fold[LAYOUT.packs[0].folds].tolist() == trials.tolist()


@pytest.mark.parametrize(("lowest", "highest"), [(0, 50), (-25, 25), (2**62 - 50, 2**62)])
def test_sums_by_key_equal_a_plain_loop(lowest, highest):
    rng, expected = np.random.default_rng(0), {}
    keys, amounts = rng.integers(lowest, highest, 400), rng.integers(0, 1000, 400)
    for key, amount in zip(keys.tolist(), amounts.tolist(), strict=True):
        expected[key] = expected.get(key, 0) + amount
    assert list(zip(*(column.tolist() for column in sum_by_key(keys, amounts)), strict=True)) == sorted(
        expected.items()
    )


def run_first_loop(folder, environment):
    """Run a copy of the kernel's first loop in a new process. One loop is enough, and far quicker than all."""
    if not (folder / "kernel.py").exists():
        source = Path(kernel.__file__).read_text(encoding="utf-8")
        (folder / "kernel.py").write_text("\n@compiled".join(source.split("\n@compiled")[:2]), encoding="utf-8")
    script = "import kernel, numpy as n; print(kernel.copy_kept_rows(*(n.ones(2, type) for type in '?ppdppd')))"
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    return run.stdout, run.stderr.count("Compiling")


def test_it_compiles_and_says_so_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "__pycache__").touch()  # A file in the place of each cache folder stops root too.
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "kernel.py"))
    assert run_first_loop(tmp_path, nowhere) == ("2\n", 1)


def test_a_damaged_cache_is_compiled_again_once(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert run_first_loop(tmp_path, cache) == ("2\n", 1)
    (code,) = tmp_path.rglob("*.nbc")
    code.write_bytes(code.read_bytes()[:1000])
    assert run_first_loop(tmp_path, cache) == ("2\n", 1)
    assert run_first_loop(tmp_path, cache) == ("2\n", 0)
