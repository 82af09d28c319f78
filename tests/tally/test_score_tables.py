"""The tables of scores, filled from rows and from a matrix, against NumPy's plain counts of the same trials."""

from collections import Counter

import numpy as np
import pytest

from evenmatch.read.people.population import Grouping
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED, Block, Levels, Trials
from evenmatch.tally.edges import quantile_edges
from evenmatch.tally.grid import GridErrors
from evenmatch.tally.kernel import FOLDS
from evenmatch.tally.limits import Limits
from evenmatch.tally.people import Strata, TrialCounts
from evenmatch.tally.profiles import pack_variables
from evenmatch.tally.request import PassTally, TallyLayout
from evenmatch.tally.scales import BinFinder, Scales

PEOPLE = 90
THRESHOLDS = np.array([-0.5, 0.1, 0.7, 2.0])


def groupings_of(sizes, rng):
    return [
        Grouping(f"v{index}", tuple(map(str, range(size))), rng.permutation(np.arange(PEOPLE) % size))
        for index, size in enumerate(sizes)
    ]


def among_other_rows(probe, reference, score, rng):
    """The non-mated trials as rows, followed by mated, failed and attack rows that must not count with them."""
    others = rng.integers(PEOPLE, size=300)
    kinds = np.resize(np.array([MATED, ATTACK, NON_MATED], np.uint8), 300)
    return Trials(
        np.append(probe, others),
        np.append(reference, np.where(kinds == NON_MATED, (others + 1) % PEOPLE, others)),
        np.append(score, np.where(kinds == NON_MATED, np.nan, 9.0)),
        np.append(np.zeros(len(probe), np.uint8), kinds),
    )


@pytest.mark.parametrize("as_block", [False, True])
@pytest.mark.parametrize("dense_cells", [1, 1 << 27])
@pytest.mark.parametrize("sizes", [(2, 3), (40,), (2, 3, 5, 20), (2,) * 26], ids=str)
def test_histograms_folds_sums_and_sweep_equal_plain_counts(sizes, dense_cells, as_block):
    rng = np.random.default_rng(len(sizes))
    groupings = groupings_of(sizes, rng)
    layout = TallyLayout(
        pack_variables(groupings, PEOPLE), False, 10_000, Limits(fine_bins=64, dense_cells=dense_cells)
    )
    down, across = rng.integers(0, 50, 70), rng.integers(50, PEOPLE, 110)
    matrix = rng.normal(size=(70, 110)).astype(np.float32)
    probe, reference, score = down.repeat(110), np.tile(across, 70), matrix.ravel().astype(np.float64)
    scales = Scales.for_samples(np.sort(rng.normal(2, 1, 500)), np.sort(score[:2000]), THRESHOLDS, layout)
    tally = PassTally([lambda: GridErrors(layout, THRESHOLDS, scales)])
    tally.add(Block(down, across, matrix) if as_block else among_other_rows(probe, reference, score, rng))
    (grid,) = tally.parts
    counted, shared, fold_of = grid.histograms.non_mated, scales.shared, layout.packs[0].folds
    assert (counted.lowest, counted.highest) == (score.min(), score.max())

    bins, coarse = (np.searchsorted(edges, score, "right") for edges in (shared.edges, shared.coarse_edges))
    centred = score - scales.non_mated.centre
    for grouping in groupings[-3:]:
        name, codes = grouping.name, grouping.codes
        within = codes[probe] == codes[reference]

        def by_person(amounts, within=within):
            return sum(np.bincount(side, amounts * within, PEOPLE) for side in (probe, reference))

        assert grid.false_matches(name).T.tolist() == [by_person(score >= cut).tolist() for cut in THRESHOLDS]
        assert counted.totals(np.arange(PEOPLE), name) == pytest.approx(by_person(centred))
        squares = np.bincount(codes[probe], centred**2 * within, len(grouping.labels))
        assert counted.squares(name, len(grouping.labels)) == pytest.approx(squares)
        for group in range(2):
            rows = within & (codes[probe] == group)
            histogram = counted.on_shared_edges(name, group)
            assert histogram.counts.tolist() == np.bincount(bins[rows], minlength=len(shared.floors)).tolist()
            excess = np.bincount(bins[rows], (score - shared.floors[bins])[rows], len(shared.floors))
            assert histogram.excess == pytest.approx(excess)
            folds = np.zeros((FOLDS, len(shared.coarse_edges) + 1), int)
            for side in probe, reference:
                np.add.at(folds, (fold_of[side[rows]], coarse[rows]), 1)
            assert histogram.folds.tolist() == folds.tolist()


def test_a_block_is_counted_by_level_as_its_trials_are_one_by_one():
    rng = np.random.default_rng(0)
    groupings = groupings_of((2, 3), rng)
    layout = TallyLayout(pack_variables(groupings, PEOPLE), False, 10_000, Limits())
    down, across = rng.integers(0, 50, 70), rng.integers(50, PEOPLE, 110)
    settings = np.arange(70) % 3, np.arange(110) % 4
    site = Levels(rng.integers(-1, 2, (3, 4)), ("north", "south"))
    tally = PassTally([lambda: TrialCounts(layout, Strata(("site",), layout.packs))])
    tally.add(Block(down, across, np.zeros((70, 110), np.float32), {"site": site}, settings=settings))
    (counts,) = tally.parts

    by_person, by_pair, codes = Counter(), Counter(), groupings[1].codes
    for row, column in np.ndindex(70, 110):
        label = (*site.labels, None)[site.codes[row % 3, column % 4]]
        level = counts.levels.numbers[label,]
        by_pair[level, down[row], across[column]] += 1
        if codes[down[row]] == codes[across[column]]:
            by_person.update([level * PEOPLE + down[row], level * PEOPLE + across[column]])
    assert dict(zip(*counts.pairs.within("v1"), strict=True)) == by_person
    pairs = counts.pairs.pairs.listed()
    assert dict(zip(zip(pairs.level, pairs.probe, pairs.reference, strict=True), pairs.count, strict=True)) == by_pair


@pytest.mark.parametrize("spread", [1e-320, 1e-9, 1, 1e12, 1e299])
@pytest.mark.parametrize("shift", [0, -3, 1e9])
def test_bins_at_round_edges_agree_with_searchsorted(spread, shift):
    with np.errstate(over="ignore"):
        sample = np.sort((np.random.default_rng(0).standard_t(5, 20_000) + shift) * spread).clip(-1e308, 1e308)
    edges = quantile_edges(sample, 512, rounded=True)
    tiny = np.array([-5e-324, -0.0, 5e-324])
    scores = np.concatenate((sample, edges, np.nextafter(edges, -np.inf), tiny, [-np.inf, np.inf]))
    assert (BinFinder(edges, edges).bins_of(scores) == np.searchsorted(edges, scores, side="right")).all()


def test_rounding_leaves_no_bin_much_fuller_and_keeps_ties_apart():
    rng = np.random.default_rng(0)
    sample = np.sort(np.append(rng.lognormal(size=200_000), np.full(5000, 0.3)))
    edges = quantile_edges(sample, 512, rounded=True)
    counts = np.bincount(np.searchsorted(edges, sample, side="right"))
    assert counts[np.searchsorted(edges, 0.3, side="right")] == 5000
    assert np.sort(counts)[-2] < 1.6 * len(sample) / 512
