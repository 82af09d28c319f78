"""Which groups a public edition must leave out, because of how the groups of different variables overlap.

A public edition hides every group of only a few people. But published figures can be subtracted: if "over 60" has 21
people and "retired" has 20 of them, the difference is one person's errors. Three checks find such subtractions:

1. Two variables. Take their published groups as nodes, with each variable's other people as one node more, and join
   two nodes by the people whom they share. Some groups of the one, less some groups of the other, leave the people on
   a *cut* of that graph. So no cut may hold only a few people, whatever the variables are called or were made from.
2. For trials of pairs, a group's pairs less those of the groups inside it may be the pairs of only a few people.
3. Subtractions over three variables or more are searched for.

Variables are taken in the plan's order of preference, so it is always the later one that loses a group. The checks are
made for each kind of trial, on each *cohort*: the people behind one metric of one system.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.analysis.metric import EVERYONE, Metric
from evenmatch.analysis.study import Measurements, Study
from evenmatch.catalogue.metrics import Trials, metric_entry
from evenmatch.read.people.population import Grouping
from evenmatch.result.model import Results
from evenmatch.result.public.disclosure import Disclosure
from evenmatch.stats.isolation import isolates_few, light_cuts

_MOST_GROUPS = 200
_MOST_PROFILES = 10_000
"""The search over many variables takes in no more groups than this, nor more combinations of them that people have."""
_NO_VARIABLE = ""


@dataclass(frozen=True)
class _ShownGroups:
    """A variable, and which of its groups are published."""

    grouping: Grouping
    shown: Bools
    """For each of its labels."""


@dataclass(frozen=True)
class _Cohort:
    """The people behind one metric of one system."""

    subjects: Ints
    people: Floats | None
    """How many people each subject stands for, where trials name nobody."""
    paired_metric: Metric | None = None
    """The metric, if each of its trials has two people who are named."""

    def shared_people(self, first: Grouping, second: Grouping) -> Floats:
        """Return the number of people in each group of the first variable (a row) and of the second (a column)."""
        shape = len(first.labels), len(second.labels)
        cells = np.ravel_multi_index((first.codes[self.subjects], second.codes[self.subjects]), shape)
        return np.bincount(cells, self.people, shape[0] * shape[1]).reshape(shape).astype(float)

    def trials_within(self, grouping: Grouping, chosen: Bools) -> Ints:
        """Return each subject's trials with others of their own group, or 0 if that is not among the chosen groups."""
        metric = self.paired_metric
        assert metric is not None
        counts = metric.overall if grouping.name == _NO_VARIABLE else metric.split(grouping.name).pool
        trials = np.zeros(len(grouping.codes), dtype=np.int64)
        trials[counts.subjects] = counts.trials
        return np.where(chosen[grouping.codes], trials, 0)


def record_suppression(study: Study, systems: Sequence[Measurements], results: Results) -> None:
    """Fill the table `suppressed`, from which a public edition can be made without the data."""
    disclosure = Disclosure(results)
    groupings = [study.population.groupings[name] for name in disclosure.in_order_of_preference()]
    cohorts_by_trials = _cohorts(study, systems)
    _check_pairs_of_variables(disclosure, cohorts_by_trials, groupings, len(study.population))
    for trials, cohorts in cohorts_by_trials.items():
        for cohort in cohorts:
            _separate_from_all_earlier(disclosure, trials, cohort, groupings)
    for grouping in groupings:
        disclosure.settle(grouping.name)
    results.suppressed = list(disclosure.rows())
    results.provenance = results.provenance.model_copy(update={"overlaps_checked": True})


def _cohorts(study: Study, systems: Sequence[Measurements]) -> dict[Trials, list[_Cohort]]:
    """Return the cohorts by kind of trial. Systems and metrics often have the same people, who are then listed once."""
    anonymous = study.population.anonymous
    distinct: dict[Trials, dict[tuple[bytes, bytes | None], _Cohort]] = defaultdict(dict)
    for system in systems:
        for metric in system.metrics:
            entry, counts = metric_entry(metric.name), metric.overall
            if anonymous:
                cohort = _Cohort(counts.subjects, people=counts.trials / (2 if entry.paired else 1))
            else:
                cohort = _Cohort(counts.subjects, people=None, paired_metric=metric if entry.paired else None)
            trials_matter = anonymous or entry.paired
            key = counts.subjects.tobytes(), counts.trials.tobytes() if trials_matter else None
            distinct[entry.trials][key] = cohort
        if not anonymous:
            for name, totals in system.totals.items():
                subjects = np.flatnonzero(totals.counts)
                distinct[metric_entry(name).trials][subjects.tobytes(), None] = _Cohort(subjects, people=None)
    return {trials: list(cohorts.values()) for trials, cohorts in distinct.items()}


def _shown(disclosure: Disclosure, trials: Trials, grouping: Grouping) -> Bools:
    """Return whether each group of a variable is still published, for one kind of trial."""
    labels = disclosure.shown_groups(grouping.name, trials)
    return np.array([label in labels for label in grouping.labels], dtype=bool)


def _check_pairs_of_variables(
    disclosure: Disclosure, cohorts_by_trials: dict[Trials, list[_Cohort]], groupings: Sequence[Grouping], subjects: int
) -> None:
    """Separate each variable from the overall figures, and from each earlier variable that has published groups."""
    everyone = _ShownGroups(Grouping(_NO_VARIABLE, (EVERYONE,), np.zeros(subjects, dtype=np.intp)), np.ones(1, bool))
    published = {trials: [everyone] for trials in cohorts_by_trials}
    for grouping in groupings:
        for trials, cohorts in cohorts_by_trials.items():
            for earlier in published[trials]:
                for cohort in cohorts:
                    _separate(disclosure, trials, cohort, earlier, grouping)
        disclosure.settle(grouping.name)
        for trials in published:
            shown = _shown(disclosure, trials, grouping)
            if shown.any():
                published[trials].append(_ShownGroups(grouping, shown))


def _separate(
    disclosure: Disclosure, trials: Trials, cohort: _Cohort, earlier: _ShownGroups, grouping: Grouping
) -> None:
    """Suppress groups of a variable until no subtraction between it and an earlier one leaves a few people."""
    if not disclosure.shown_groups(grouping.name, trials):
        return
    shared = cohort.shared_people(earlier.grouping, grouping)
    sizes = shared.sum(axis=0)
    later = _ShownGroups(grouping, _shown(disclosure, trials, grouping))
    while later.shown.any():
        subtractions = list(_groups_across_light_cuts(shared, earlier, later, disclosure.min_people))
        if not subtractions and cohort.paired_metric is not None:
            subtractions = list(_groups_leaving_few_pairs(cohort, shared, earlier, later, disclosure.min_people))
        if not subtractions:
            return
        smallest = {_smallest_group(grouping, sizes, among) for among in subtractions}
        disclosure.hide(grouping.name, trials, smallest, earlier.grouping.name or None)
        later = _ShownGroups(grouping, _shown(disclosure, trials, grouping))


def _smallest_group(grouping: Grouping, sizes: Floats, among: Bools) -> str:
    """Return the label of the smallest among some of a variable's groups."""
    return grouping.labels[int(np.where(among, sizes, np.inf).argmin())]


def _groups_across_light_cuts(
    shared: Floats, earlier: _ShownGroups, later: _ShownGroups, min_people: int
) -> Iterator[Bools]:
    """Yield, for some cuts of too few people, the later variable's groups that lie across it from its hidden ones."""
    # Each variable's hidden groups become one last node.
    by_earlier_node = np.vstack([shared[earlier.shown], shared[~earlier.shown].sum(axis=0)])
    edges = np.column_stack([by_earlier_node[:, later.shown], by_earlier_node[:, ~later.shown].sum(axis=1)])
    if not ((edges > 0) & (edges < min_people)).any():
        return
    earlier_nodes, later_nodes = edges.shape
    weights = np.zeros((earlier_nodes + later_nodes, earlier_nodes + later_nodes))
    weights[:earlier_nodes, earlier_nodes:] = edges
    for side_of_node in light_cuts(weights + weights.T, min_people):
        across = np.zeros_like(later.shown)
        across[later.shown] = side_of_node[earlier_nodes:-1] != side_of_node[-1]
        yield across if across.any() else later.shown


def _groups_leaving_few_pairs(
    cohort: _Cohort, shared: Floats, earlier: _ShownGroups, later: _ShownGroups, min_people: int
) -> Iterator[Bools]:
    """Yield the later variable's groups in each subtraction of nested groups that leaves only a few people's pairs.

    A group's pairs, less those of the groups inside it, are the pairs across them. Where pairs were meant to stay
    within groups, these are the trials of the few people who were sorted otherwise: most of theirs, and nobody else's.
    """
    for outer, inner, table in ((earlier, later, shared), (later, earlier, shared.T)):
        outer_of_inner = table.argmax(axis=0)
        is_nested = inner.shown & ((table > 0).sum(axis=0) == 1) & outer.shown[outer_of_inner]
        if not is_nested.any():
            continue
        all_trials = cohort.trials_within(outer.grouping, outer.shown)
        left_over = all_trials - cohort.trials_within(inner.grouping, is_nested)
        is_exposed = 2 * left_over > all_trials

        codes, outer_count = outer.grouping.codes, len(table)
        exposed_people = np.bincount(codes, is_exposed, outer_count)
        left_of_exposed = np.bincount(codes, np.where(is_exposed, left_over, 0), outer_count)
        left_of_all = np.bincount(codes, left_over, outer_count)
        exposes_few = (exposed_people > 0) & (exposed_people < min_people) & (2 * left_of_exposed >= left_of_all)
        for group in np.flatnonzero(exposes_few):
            inside = is_nested & (outer_of_inner == group)
            if inside.any():
                yield inside if inner is later else np.arange(outer_count) == group


def _separate_from_all_earlier(
    disclosure: Disclosure, trials: Trials, cohort: _Cohort, groupings: Sequence[Grouping]
) -> None:
    """Suppress each variable's smallest groups while it and all earlier ones together leave a few people.

    People who are in the same groups of all variables so far have one *profile*. The search works on a table of
    membership, with a row for each profile and a column for everyone and for each published group.
    """
    if len(groupings) < 3:
        return
    profile_of_subject = np.zeros(len(cohort.subjects), np.intp)
    membership = np.ones((1, 1))
    for position, grouping in enumerate(groupings):
        shown, width = _shown(disclosure, trials, grouping), len(grouping.labels)
        if not shown.any() or membership.shape[1] + shown.sum() > _MOST_GROUPS:
            continue
        crossed = profile_of_subject * width + grouping.codes[cohort.subjects]
        counts = np.bincount(crossed, cohort.people)
        occurring = np.flatnonzero(counts)
        if len(occurring) > _MOST_PROFILES:
            continue
        profile_of_subject = (np.cumsum(counts > 0) - 1)[crossed]
        people = counts[occurring].astype(float)
        in_earlier_groups = membership[occurring // width]
        in_these_groups = np.eye(width)[occurring % width]
        membership = np.hstack([in_earlier_groups, in_these_groups[:, shown]])
        # The first two variables were checked as a pair.
        while position > 1 and shown.any() and isolates_few(membership, people, disclosure.min_people):
            smallest = _smallest_group(grouping, people @ in_these_groups, shown)
            earlier_names = ", ".join(earlier.name for earlier in groupings[:position])
            disclosure.hide(grouping.name, trials, [smallest], earlier_names)
            shown = _shown(disclosure, trials, grouping)
            membership = np.hstack([in_earlier_groups, in_these_groups[:, shown]])
