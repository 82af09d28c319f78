"""Errors in trials, per subject: the one type behind every rate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.analysis.needs import AtThresholds, ByLevel
from evenmatch.read.people.population import Grouping, Population
from evenmatch.result.base import joined
from evenmatch.stats.rates import PairSums, Rate
from evenmatch.tally.levels import Level as Level

_FEW_EFFECTIVE_SUBJECTS = 20
_PAIRS_LOST = "Too many pairs have errors to keep them apart, which makes the interval wider than it need be."
Neighbour = Literal["looser_threshold", "stricter_threshold"]


@dataclass(frozen=True)
class Counts:
    """One rate's trials and errors, for each subject who has trials. A pair's trial counts for both subjects."""

    subjects: Ints
    """Subject numbers, ascending."""
    trials: Ints
    errors: Ints
    pairs: PairSums | None = None
    independent: bool = False
    """The trials name nobody, so each counts as a person."""

    def rate(self, published: bool = False) -> Rate:
        if self.independent:
            ends = 1 if self.pairs is None else 2
            return Rate.independent(int(self.errors.sum()) // ends, int(self.trials.sum()) // ends)
        return Rate.from_subjects(self.trials, self.errors, self.pairs, published=published)

    def sharing(self) -> dict[str, float]:
        """The columns that say how many trials a typical trial's subject, and its pair, have."""
        if self.independent or not len(self.subjects):
            return {"trials_per_subject": 1.0}
        ends = float(self.trials.sum())
        columns = {"trials_per_subject": float(np.square(self.trials, dtype=np.float64).sum()) / ends}
        return columns | ({"trials_per_pair": 2 * self.pairs.trials_squared / ends} if self.pairs else {})

    def take(self, rows: Ints | Bools | slice) -> "Counts":
        return replace(self, subjects=self.subjects[rows], trials=self.trials[rows], errors=self.errors[rows])


@dataclass(frozen=True)
class Split:
    """A metric's trials by the groups of one variable."""

    groups: Mapping[str, Counts]
    """Every label of the variable, in order, even one without trials."""
    pool: Counts


@dataclass(frozen=True)
class Curve:
    """One group's errors at several thresholds."""

    counts: Counts
    """Its people and their trials. The errors here are those at the operating threshold."""
    errors: Ints
    """A row for each of `counts.subjects`, and a column for each threshold."""
    errors_squared: Floats | None = None
    """For pairs, `PairSums.errors_squared` at each threshold, or its least value where the pairs were not kept."""

    def at(self, step: int) -> Counts:
        pairs = self.counts.pairs
        if pairs is not None and self.errors_squared is not None:
            pairs = PairSums(pairs.trials_squared, float(self.errors_squared[step]))
        return replace(self.counts, errors=self.errors[:, step], pairs=pairs)


@dataclass(frozen=True)
class Metric:
    """One error rate of one system. Splits are made on demand, so that many variables cost no memory."""

    system: str
    name: str
    overall: Counts
    split: Callable[[str], Split]
    note: str | None = None
    """Goes on each of its rows in `rates`."""
    levels: dict[ByLevel, Mapping[Level, Split]] = field(default_factory=dict)
    """For each need that was met, the levels that have trials, in order. A need is absent if this metric's trials
    lack one of its conditions."""
    curves: dict[AtThresholds, Callable[[str | None], Mapping[str, Curve]]] = field(default_factory=dict)
    """For each need that was met: from a variable to each of its groups' curves, or from None to everyone's, under
    the label "". Only for a metric that the threshold moves."""
    neighbours: dict[Neighbour, tuple[float, "Metric"]] = field(default_factory=dict)
    """Once `Nearby` is met: the thresholds on either side, and the same rate there."""
    without: Callable[[str | None, Ints], Split] | None = None
    """For trials of pairs: a variable's split once some people and their trials are gone."""


@np.errstate(over="ignore")
def neighbouring(rule: float | Floats, grid: Floats) -> dict[Neighbour, float | Floats]:
    """The sweep's nearest thresholds that are at least half a step away. Several thresholds all move by one step."""
    if len(grid) < 2:
        return {}
    step = float(np.diff(grid).min())
    if isinstance(rule, np.ndarray):
        return {"looser_threshold": rule - step, "stricter_threshold": rule + step}
    below, above = grid[grid < rule - step / 2], grid[grid > rule + step / 2]
    return {
        "looser_threshold": float(below[-1]) if len(below) else rule - step,
        "stricter_threshold": float(above[0]) if len(above) else rule + step,
    }


def members(grouping: Grouping, subjects: Ints) -> dict[str, Ints]:
    """For each group, the positions in `subjects` of its people."""
    codes = grouping.codes[subjects]
    order = np.argsort(codes, kind="stable")
    ends = np.cumsum(np.bincount(codes, minlength=len(grouping.labels)))
    return dict(zip(grouping.labels, np.split(order, ends[:-1]), strict=True))


def split_counts(pool: Counts, grouping: Grouping) -> Split:
    """Split single-subject trials by their subject's group."""
    groups = {label: pool.take(rows) for label, rows in members(grouping, pool.subjects).items()}
    return Split(groups, pool)


def per_subject(system: str, name: str, population: Population, trials: Ints, errors: Ints) -> Metric:
    """A rate whose trials each belong to one subject. Both arrays are as long as the population."""
    subjects = np.flatnonzero(trials)
    overall = Counts(subjects, trials[subjects], errors[subjects], independent=population.anonymous)
    return Metric(system, name, overall, lambda variable: split_counts(overall, population.groupings[variable]))


def caution(degenerate: bool, independent: bool, freedom: float | None = None, pairs_kept: bool = True) -> str | None:
    """What to know of the interval of a rate that has trials. `freedom` is given for pairs."""
    if degenerate:
        return "The trials rest on too few people to show how people vary, so the interval rules nothing out."
    if independent:
        return "The trials name nobody, so the interval takes them as independent."
    few = freedom is not None and freedom < _FEW_EFFECTIVE_SUBJECTS
    return joined(
        "A few people take part in most of these pairs, so the interval may be too narrow." if few else None,
        None if pairs_kept else _PAIRS_LOST,
    )


def whole(counts: Counts) -> Split:
    """Everyone as one group."""
    return Split({"": counts}, counts)


def curves_of(metric: Metric, errors: Ints, variable: str | None) -> dict[str, Curve]:
    """For single-subject trials, from a row of errors for each subject of the population."""
    groups = (whole(metric.overall) if variable is None else metric.split(variable)).groups
    return {label: Curve(counts, errors[counts.subjects]) for label, counts in groups.items()}


def by_level(rows: Ints, trials: Ints, errors: Ints, population: Population) -> dict[int, Split]:
    """Single-subject trials by the number of their level, from ascending keys `level * subjects + subject`."""
    level, subjects = np.divmod(rows[kept := trials > 0], len(population))
    counts = Counts(subjects, trials[kept], errors[kept], independent=population.anonymous)
    numbers, starts = np.unique(level, return_index=True)
    spans = map(slice, starts, [*starts[1:], len(level)])
    return {int(number): whole(counts.take(span)) for number, span in zip(numbers, spans, strict=False)}


def in_order(
    splits: Mapping[int, Split], levels: Sequence[Level], orders: Sequence[Sequence[str] | None]
) -> dict[Level, Split]:
    """By level in place of its number. Each condition's labels go in their order, or by name, and None last."""
    ranks = [{label: rank for rank, label in enumerate(order or ())} for order in orders]

    def place(number: int) -> list[tuple[bool, int, str]]:
        pairs = zip(levels[number], ranks, strict=True)
        return [(label is None, rank.get(label or "", len(rank)), label or "") for label, rank in pairs]

    return {levels[number]: splits[number] for number in sorted(splits, key=place)}
