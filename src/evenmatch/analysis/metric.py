"""Trials and errors by person: the one form behind every error rate.

Intervals treat people, not trials, as the independent units, so a rate is always kept as counts for each person.
Most trials belong to one person. A non-mated 1:1 trial belongs to a *pair* of people, and is counted for both.

A *subject* is a person, known by a number from 0 in the `Population`. A *variable*, such as sex, divides people into
groups, and its `Grouping` gives each subject's group. A *condition* is a circumstance of a trial, such as the site, and
its values are its *levels*. The *operating* threshold is the one that the plan sets.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.read.people.population import Grouping, Population
from evenmatch.read.trials.model import Levels
from evenmatch.stats.rates import PairSums
from evenmatch.tally.pair_list import CountedPairs

EVERYONE = ""
"""The label of the only group, where trials are split by no variable."""
_ROWS_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Counts:
    """One rate's trials and errors, for each subject who has trials. A pair's trial counts for both subjects."""

    subjects: Ints
    """Subject numbers, ascending."""
    trials: Ints
    errors: Ints
    pairs: PairSums | None = None
    """For trials of pairs, the sums over the pairs of their squared trials and squared errors. Otherwise None."""
    independent: bool = False
    """Whether the input has no subject ids, so that each trial is taken to be of a different person."""
    lump: int = 1
    """The errors that one event brings at once, as a failure to enrol does in GFRR."""
    stated_subjects: int | None = None
    """The number of people, where a published table gives it. One made-up subject then holds the totals."""

    @property
    def people_per_trial(self) -> int:
        """The number of people for whom each trial is counted."""
        return 1 if self.pairs is None else 2

    @property
    def total_trials(self) -> int:
        """The number of trials, each counted once."""
        return int(self.trials.sum()) // self.people_per_trial

    @property
    def total_errors(self) -> int:
        """The number of errors, each counted once."""
        return int(self.errors.sum()) // self.people_per_trial

    def repetition_columns(self) -> dict[str, float]:
        """Return the result columns `trials_per_subject` and, for trials of pairs, `trials_per_pair`.

        Both are means weighted by the trials, `sum(M^2) / sum(M)`, where M is the trials of one subject or one pair.
        """
        if self.independent or not len(self.subjects):
            return {"trials_per_subject": 1.0}
        appearances = float(self.trials.sum())
        columns = {"trials_per_subject": float(np.square(self.trials, dtype=np.float64).sum()) / appearances}
        if self.pairs:
            # Each pair's trials are in `appearances` twice, once for each of its people.
            columns["trials_per_pair"] = 2 * self.pairs.trials_squared / appearances
        return columns

    def take(self, rows: Ints | Bools | slice) -> "Counts":
        """Return the counts of some of the subjects, chosen by position. `pairs` is left as it is."""
        subjects, trials, errors = self.subjects[rows], self.trials[rows], self.errors[rows]
        return Counts(subjects, trials, errors, self.pairs, self.independent, self.lump, self.stated_subjects)

    def has(self, people: Ints) -> Bools:
        """Return which of some subject numbers, in an array of any shape, are among the `subjects`."""
        return np.asarray(self.subjects.searchsorted(people, side="right") > self.subjects.searchsorted(people))

    def without(self, people: Ints) -> "Counts":
        """Return the counts of all the subjects but some. `pairs` is left as it is."""
        stays = np.ones(len(self.subjects), bool)
        stays[self.subjects.searchsorted(people[self.has(people)])] = False
        return self.take(stays)

    def divided(self, parts: Ints, part_count: int) -> list["Counts"]:
        """Return the counts of each of some numbered parts, given the part of each subject. `pairs` stays as it is."""
        # A stable sort is much faster on narrow integers.
        in_order = self.take(np.argsort(parts.astype(np.min_scalar_type(part_count)), kind="stable"))
        ends = np.cumsum(np.bincount(parts, minlength=part_count)).tolist()
        return [in_order.take(slice(start, end)) for start, end in pairwise([0, *ends])]


@dataclass(frozen=True)
class Split:
    """A metric's counts, divided into the groups of one variable."""

    groups: Mapping[str, Counts]
    """The counts of each group by its label, in the variable's order. Groups without trials are included."""
    pool: Counts
    """The groups' trials together. Pairs of people from different groups are not among them."""
    shares_people: bool = False
    """Whether a person can be in several groups, as with a variable that has `per = "sample"`."""

    def without(self, people: Ints) -> "Split":
        """Return the split without some people. Its trials must each belong to one person."""
        groups = {label: counts.without(people) for label, counts in self.groups.items()}
        return replace(self, groups=groups, pool=self.pool.without(people))


@dataclass(frozen=True)
class Curve:
    """One group's errors at several thresholds."""

    counts: Counts
    """The group's people and their trials. The errors here are those at the operating threshold."""
    errors: Ints
    """A row for each of `counts.subjects`, and a column for each threshold. Its integers may be as narrow as a byte."""
    errors_squared: Floats | None = None
    """For trials of pairs, the sum over the pairs of their squared errors, at each threshold. At a threshold where it
    is not known which pairs had the errors, this is the lower bound: the number of errors."""

    def at(self, step: int) -> Counts:
        """Return the counts at one threshold. `step` is that threshold's column in `errors`."""
        pairs = self.counts.pairs
        if pairs is not None and self.errors_squared is not None:
            pairs = PairSums(pairs.trials_squared, float(self.errors_squared[step]))
        return replace(self.counts, errors=self.errors[:, step].astype(np.int64), pairs=pairs)


@dataclass(frozen=True)
class Events:
    """Input rows that are held in memory and each belong to one person, such as searches, transactions or templates.

    Every array has one item for each row.
    """

    subjects: Ints
    is_trial: Bools
    """Which rows are in the rate's denominator."""
    is_error: Bools
    """Which rows are errors. It is ignored for rows that are not trials."""
    conditions: Mapping[str, Levels] = field(default_factory=dict)
    """For each condition, the level of each row."""
    per_person: bool = False
    """Whether all of a person's rows make one trial, which is an error if any of those rows is."""
    partners: Ints | None = None
    """Where each row has two people, the second one. See `pair_events`."""
    lump: int = 1
    """As in `Counts`."""
    by_period: "Events | None" = None
    """The rows to count in place of these when trials are counted by period, if these depend on later periods."""

    def slices(self) -> list[slice]:
        """Return the rows in stretches, so that work on millions of them needs little memory."""
        return [slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(self.subjects), _ROWS_AT_ONCE)]

    def count_by(self, keys: Ints, size: int) -> tuple[Ints, Ints]:
        """Return the number of trials and the number of errors for each key from 0 to `size - 1`.

        `keys` has an integer for each row to count it under, such as its subject's number.
        """
        trials, errors = np.zeros(size, np.int64), np.zeros(size, np.int64)
        for rows in self.slices():
            trials += np.bincount(keys[rows][self.is_trial[rows]], minlength=size)
            errors += np.bincount(keys[rows][self.is_trial[rows] & self.is_error[rows]], minlength=size)
        if self.per_person:
            return trials.clip(max=1), errors.clip(max=1)
        return trials, errors


@dataclass(frozen=True)
class PairDetails:
    """What is known of the pairs of people behind an FMR."""

    with_trials: CountedPairs | None
    """Each pair's number of non-mated trials. Where there are very many pairs, only a random sample is listed."""
    with_errors: CountedPairs | None
    """Each pair's number of false matches. None if more than `Limits.error_pairs` pairs have any."""
    split_without: Callable[[str | None, Ints], Split]
    """`split_without(variable, subjects)` returns the variable's split without any trial of those subjects. With None
    for the variable, everyone is one group."""


@dataclass(frozen=True)
class Metric:
    """One error rate of one system."""

    system: str
    name: str
    overall: Counts
    split: Callable[[str], Split]
    """A function from a variable's name to its split. Splits are made on demand, so many variables cost no memory."""
    note: str | None = None
    """A note for each of its rows in the table `rates`."""
    pairs: PairDetails | None = None
    """None unless each trial is of a pair of people, as for FMR."""
    events: Events | None = None
    """The input rows behind the rate, if they are in memory. They give counts by condition without another reading."""
    tallied_as: str | None = None
    """The name under which the passes over the trials count this rate, if that is not its own."""


def positions_by_group(grouping: Grouping, subjects: Ints) -> dict[str, Ints]:
    """Return, for each group, the positions in `subjects` of its people."""
    codes = grouping.codes[subjects]
    order = np.argsort(codes, kind="stable")
    ends = np.cumsum(np.bincount(codes, minlength=len(grouping.labels)))
    return dict(zip(grouping.labels, np.split(order, ends[:-1]), strict=True))


def split_by_group(counts: Counts, grouping: Grouping) -> Split:
    """Split trials that each have one person by that person's group."""
    groups = counts.divided(grouping.codes[counts.subjects], len(grouping.labels))
    return Split(dict(zip(grouping.labels, groups, strict=True)), counts)


def summed(parts: Sequence[Counts]) -> Counts:
    """Return the counts of several separate sets of one rate's trials together. A person may be in several sets.

    A pair of people who are in several sets is taken as a different pair in each, which can only raise the variance.
    """
    if len(parts) == 1:
        return parts[0]
    subjects, positions = np.unique(np.concatenate([part.subjects for part in parts]), return_inverse=True)
    trials = np.bincount(positions, np.concatenate([part.trials for part in parts])).astype(np.int64)
    errors = np.bincount(positions, np.concatenate([part.errors for part in parts])).astype(np.int64)
    pairs = None if parts[0].pairs is None else pooled_pair_sums(parts)
    return replace(parts[0], subjects=subjects, trials=trials, errors=errors, pairs=pairs)


def pooled_pair_sums(parts: Iterable[Counts]) -> PairSums:
    """Return the `PairSums` of several groups together. Its `errors_squared` is None if that of any group is."""
    sums = [counts.pairs for counts in parts if counts.pairs]
    errors_squared = [part.errors_squared for part in sums if part.errors_squared is not None]
    all_known = len(errors_squared) == len(sums)
    return PairSums(sum(part.trials_squared for part in sums), sum(errors_squared) if all_known else None)


def split_of_shared_groups(metric: Metric, labels: Sequence[str], with_trials: Mapping[str, Counts]) -> Split:
    """Return a metric's split into groups that may share people, given the counts of those groups that have trials.

    `labels` lists the groups without `MISSING`, which is added only if it has trials.
    """
    nobody = metric.overall.take(slice(0))
    if nobody.pairs is not None:
        nobody = replace(nobody, pairs=PairSums(0.0, 0.0))
    groups = dict.fromkeys(labels, nobody) | dict(with_trials)
    return Split(groups, summed([nobody, *with_trials.values()]), shares_people=True)


def unsplit(counts: Counts) -> Split:
    """Return a split that has everyone in one group."""
    return Split({EVERYONE: counts}, counts)


def single_person_metric(
    system: str, name: str, population: Population, trials: Ints, errors: Ints, lump: int = 1
) -> Metric:
    """Return a rate whose trials each belong to one person. `trials` and `errors` are indexed by subject number."""
    subjects = np.flatnonzero(trials)
    overall = Counts(subjects, trials[subjects], errors[subjects], independent=population.anonymous, lump=lump)
    return Metric(system, name, overall, split=lambda variable: split_by_group(overall, population.groupings[variable]))


def single_person_curves(metric: Metric, errors: Ints, variable: str | None) -> dict[str, Curve]:
    """Return each group's curve, for a rate whose trials each belong to one person.

    `errors` has a row for each subject of the population and a column for each threshold.
    """
    split = unsplit(metric.overall) if variable is None else metric.split(variable)
    return {label: Curve(counts, errors_of(errors, counts.subjects)) for label, counts in split.groups.items()}


def errors_of(errors: Ints, subjects: Ints) -> Ints:
    """Return some subjects' rows of a table of errors that has a column for each threshold.

    Each threshold's errors stay together in memory, which is the order in which they are counted and summed.
    """
    return errors.T.take(subjects, axis=1).T


def single_person_levels(
    keys: Ints, trials: Ints, errors: Ints, population: Population, lump: int = 1
) -> dict[int, Split]:
    """Return the counts at each level of some conditions, for trials that each belong to one person.

    The three arrays are aligned. The keys are ascending, and each is `level * len(population) + subject`, where `level`
    is the level's number. The result maps that number to a split with everyone in one group. Levels without trials are
    left out.
    """
    has_trials = trials > 0
    levels, subjects = np.divmod(keys[has_trials], len(population))
    counts = Counts(subjects, trials[has_trials], errors[has_trials], independent=population.anonymous, lump=lump)
    numbers, starts = np.unique(levels, return_index=True)
    bounds = [*starts, len(levels)]
    return {
        int(number): unsplit(counts.take(slice(bounds[index], bounds[index + 1])))
        for index, number in enumerate(numbers)
    }
