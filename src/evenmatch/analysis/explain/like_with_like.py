"""Two ways to give groups the same mix of strata, for the rechecks of findings.

A *stratum* is the trials at one level of each factor that is held equal, such as one day at one site. Rates are *crude*
before they are given one mix, and *adjusted* after.

- `ByStratum` takes counts by stratum. It standardises as an adjustment in the plan does. If the groups share a *thin*
  stratum, where one of them has too few people for that, it weights the trials instead (see `stats.reweighting`).
- `ByBothPeople` is for trials of two people. A day's effect is on everyone who came that day, so it reaches such a
  trial through the reference as well as the probe. The trials are weighted until the groups agree on both sides.

Both compare some groups with each other, or one group with the *rest* of a whole. The whole is the *pool* of the
groups' trials, or else *all trials*, which include the pairs across groups.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.explain.adjusted import AdjustedRates
from evenmatch.analysis.explain.stratification import StratumCounts
from evenmatch.analysis.metric import EVERYONE, Counts, Metric
from evenmatch.plan.labels import MISSING
from evenmatch.plan.model import Plan
from evenmatch.read.people.population import Grouping
from evenmatch.stats.rates import PairSums, Rates
from evenmatch.stats.reweighting import CellCounts
from evenmatch.stats.standardised import LEAST_SUBJECTS, has_enough_people

GROUP = "group"
REST = "rest"
"""The labels under which one group and the rest of the trials are adjusted, as if they were two groups."""


class ReweightedRates(AdjustedRates):
    """Adjusted rates that come from weighting the trials."""

    @classmethod
    def of_cells(cls, crude: Mapping[str, Rates], cells: CellCounts, groups: Ints) -> "ReweightedRates":
        """Adjust the groups of `crude`. `groups` holds each cell's position among them, or -1 to leave it out."""
        rates = cells.balanced_rates(groups, len(crude))
        if rates is None:
            return cls(crude, {}, reason="no_common_strata")
        return cls(crude, {label: rates[position] for position, label in enumerate(crude)})

    def note(self, by: str) -> str | None:
        """Return how the rates were adjusted, or why there are none. `by` names the factors."""
        if self.reason:
            return (
                f"The levels of {by} that the groups share have under {LEAST_SUBJECTS} people of some group, so the "
                "two cannot be told apart."
            )
        return f"With trials weighted so that the groups agree in “{by}”. A level that some group lacks is left out."


@dataclass(frozen=True)
class ByStratum:
    """Adjusts groups from their counts in each stratum."""

    plan: Plan
    strata: StratumCounts
    of_everyone: StratumCounts
    """All trials, pairs across groups included. Empty unless a finding needs them."""
    uses_thin_strata: bool

    def between(self, crude: Mapping[str, Rates]) -> AdjustedRates:
        """Return the rates of the groups of `crude` at one mix of strata."""
        return self._adjusted(crude, self.strata)

    def against_rest(self, label: str, crude: Mapping[str, Rates], of_all_trials: bool) -> AdjustedRates:
        """Return the rates of one group and of the rest of the whole, as `GROUP` and `REST`, at one mix of strata."""
        wholes = self.of_everyone if of_all_trials else self._pools
        strata = {}
        for stratum, groups in self.strata.items():
            if label in groups and stratum in wholes:
                strata[stratum] = {GROUP: groups[label], REST: _subtracted(wholes[stratum][EVERYONE], groups[label])}
        return self._adjusted(crude, strata)

    @cached_property
    def _pools(self) -> StratumCounts:
        return {stratum: {EVERYONE: _pooled(list(groups.values()))} for stratum, groups in self.strata.items()}

    def _adjusted(self, crude: Mapping[str, Rates], strata: StratumCounts) -> AdjustedRates:
        """Return the standardised rates, or the reweighted ones if the groups share a thin stratum."""
        if self.uses_thin_strata and len(crude) > 1:
            shared: list[Counts] = []
            for stratum, groups in strata.items():
                if MISSING not in stratum and all(label in groups and len(groups[label].subjects) for label in crude):
                    shared += [groups[label] for label in crude]
            if not all(has_enough_people(counts) for counts in shared):
                levels, positions = np.divmod(np.arange(len(shared)), len(crude))
                return ReweightedRates.of_cells(crude, _cells_of_counts(shared, levels), positions)
        return AdjustedRates.of(self.plan, crude, strata)


def _cells_of_counts(cells: Sequence[Counts], levels: Ints) -> CellCounts:
    """Return the counts of some cells in one set of arrays, given each cell's level."""
    sums = [counts.pairs for counts in cells if counts.pairs]
    pair_squares = None
    if sums:
        trials_squared = np.array([pairs.trials_squared for pairs in sums])
        pair_squares = trials_squared, np.array([pairs.errors_squared or 0.0 for pairs in sums])
    return CellCounts(
        margins=[levels],
        trials=np.array([counts.trials.sum() / counts.people_per_trial for counts in cells]),
        pair_squares=pair_squares,
        part_cells=np.repeat(np.arange(len(cells)), [len(counts.subjects) for counts in cells]),
        part_subjects=np.concatenate([counts.subjects for counts in cells]),
        part_trials=np.concatenate([counts.trials for counts in cells]),
        part_errors=np.concatenate([counts.errors for counts in cells]),
        independent=cells[0].independent,
        lump=cells[0].lump,
    )


@dataclass(frozen=True)
class ByBothPeople:
    """Adjusts the groups of a rate of pairs, from the level that each person is at."""

    labels: Sequence[str]
    cells: CellCounts
    cell_groups: Ints
    """Each cell's group, as a position in `labels`. It is one past the last for pairs across groups."""

    @classmethod
    def of(cls, metric: Metric, groups: Grouping, levels: Ints) -> "ByBothPeople":
        """Sort a metric's pairs, which must all be listed, into cells. `levels` has each person's, or -1 for none.

        The margins are the probe's level, the reference's level, and whether the two are the same.
        """
        assert metric.pairs is not None
        tried, matched = metric.pairs.with_trials, metric.pairs.with_errors
        assert tried is not None and matched is not None
        # The rows are those of the pairs that have trials, and then those of the pairs that have errors.
        probes = np.concatenate([tried.probe, matched.probe])
        references = np.concatenate([tried.reference, matched.reference])
        rows = np.flatnonzero((levels[probes] >= 0) & (levels[references] >= 0))
        probes, references = probes[rows], references[rows]
        is_error = rows >= len(tried.count)
        counts = np.concatenate([tried.count, matched.count])[rows]
        squares = np.concatenate([tried.squares, matched.squares])[rows]
        trials, errors = np.where(is_error, 0, counts), np.where(is_error, counts, 0)

        codes = groups.codes.astype(np.intp)
        pair_groups = np.where(codes[probes] == codes[references], codes[probes], len(groups.labels))
        shape = (len(groups.labels) + 1, int(levels.max()) + 1, int(levels.max()) + 1)
        row_keys = np.ravel_multi_index((pair_groups, levels[probes], levels[references]), shape)
        keys, cell_of_row = np.unique(row_keys, return_inverse=True)
        cell_groups, probe_levels, reference_levels = np.unravel_index(keys, shape)

        def by_cell(values: Ints | Floats) -> Floats:
            return np.bincount(cell_of_row, values, len(keys)).astype(np.float64)

        cells = CellCounts(
            margins=[probe_levels, reference_levels, (probe_levels == reference_levels).astype(np.intp)],
            trials=by_cell(trials),
            pair_squares=(by_cell(squares * ~is_error), by_cell(squares * is_error)),
            part_cells=np.tile(cell_of_row, 2),
            part_subjects=np.concatenate([probes, references]),
            part_trials=np.tile(trials, 2),
            part_errors=np.tile(errors, 2),
        )
        return cls(groups.labels, cells, cell_groups)

    def between(self, crude: Mapping[str, Rates]) -> AdjustedRates:
        """Return the rates of the groups of `crude` at one mix of levels."""
        if len(crude) < 2:
            return AdjustedRates(crude, {}, reason="too_few_groups")
        positions = np.full(len(self.labels) + 1, -1)
        positions[[self.labels.index(label) for label in crude]] = np.arange(len(crude))
        return ReweightedRates.of_cells(crude, self.cells, positions[self.cell_groups])

    def against_rest(self, label: str, crude: Mapping[str, Rates], of_all_trials: bool) -> AdjustedRates:
        """Return the rates of one group and of the rest of the whole, as `GROUP` and `REST`, at one mix of levels."""
        positions = np.ones(len(self.labels) + 1, np.intp)
        positions[self.labels.index(label)] = 0
        if not of_all_trials:
            positions[-1] = -1
        return ReweightedRates.of_cells(crude, self.cells, positions[self.cell_groups])


def _pooled(groups: Sequence[Counts]) -> Counts:
    """Return the counts by person of several groups as one, in order of subject. The groups share no person.

    The interval of a rate of two-person trials also needs `pairs`: the sum over pairs of people of (the pair's
    trials)², and that of (the pair's errors)². The groups share no pair, so their sums add up. All the groups
    agree on `independent`, which says that each trial is taken for a person of its own.
    """
    subjects = np.concatenate([group.subjects for group in groups])
    trials = np.concatenate([group.trials for group in groups])
    errors = np.concatenate([group.errors for group in groups])
    sums = [group.pairs for group in groups if group.pairs]
    pairs = None
    if sums:
        pairs = PairSums(sum(part.trials_squared for part in sums), sum(part.errors_squared or 0 for part in sums))
    return Counts(subjects, trials, errors, pairs, groups[0].independent, groups[0].lump).take(np.argsort(subjects))


def _subtracted(whole: Counts, part: Counts) -> Counts:
    """Return the counts by person of the trials that are in `whole` and not in `part`, which is a subset of them."""
    trials, errors = whole.trials.copy(), whole.errors.copy()
    positions = np.searchsorted(whole.subjects, part.subjects)
    trials[positions] -= part.trials
    errors[positions] -= part.errors
    pairs = None
    if whole.pairs and part.pairs:
        # Among very many pairs these sums of squares are estimated, so their difference can be impossibly small. The
        # sum of the pairs' squared trials is at least the number of trials, and `trials` counts each trial twice.
        trials_squared = max(float(trials.sum()) / 2, whole.pairs.trials_squared - part.pairs.trials_squared)
        errors_squared = max(0.0, (whole.pairs.errors_squared or 0) - (part.pairs.errors_squared or 0))
        pairs = PairSums(trials_squared, errors_squared)
    return replace(whole, trials=trials, errors=errors, pairs=pairs).take(trials > 0)
