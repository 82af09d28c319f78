"""Which groups a public edition must leave out, because of how the groups of different variables overlap.

A *public edition* is a copy of a result that is fit to publish. It hides (*suppresses*) every group of *a few* people,
which here always means at least one and fewer than `Disclosure.min_people`. The `Disclosure` records which groups are
still *shown*. But published figures can be subtracted: if "over 60" has 21 people and "retired" has 20 of them, the
difference is one person's errors. Three checks find such subtractions:

1. Two variables. Take their published groups as nodes, with each variable's other people as one node more, and join
   two nodes by the people whom they share. Some groups of the one, less some groups of the other, leave the people on
   a *cut* of that graph. So no cut may hold only a few people, whatever the variables are called or were made from.
2. Non-mated trials, which are of pairs of people. A group's pairs, less those of the groups inside it, may be the
   pairs of only a few people.
3. Three variables or more. A search looks for a linear combination of the groups that leaves only a few people.

Variables are taken in `Disclosure.in_order_of_preference`, and it is always the later of two that loses a group. To
*separate* two variables is to hide groups of the later one until no such subtraction is left. The checks are made for
each kind of trial, such as "mated" or "enrol", on each *cohort*: the people behind one metric of one system. A
`Grouping` gives each subject's group in `codes`, as a position in `labels`.

A *sample variable*, such as the age at capture, can have one person in several groups. It is checked after all the
others, on a cohort that has each person once for each of their groups. Few people still means few different people.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch._sorting import distinct
from evenmatch.analysis.cross_tables import CrossTables
from evenmatch.analysis.metric import EVERYONE, Metric
from evenmatch.analysis.study import Measurements, Study
from evenmatch.catalogue.metrics import TrialKind, metric_entry
from evenmatch.plan.labels import MISSING
from evenmatch.read.people.population import Grouping, SampleGrouping
from evenmatch.result.model import Results
from evenmatch.result.public.disclosure import Disclosure
from evenmatch.stats.isolation import isolates_few, light_cuts

_MOST_GROUPS = 200
"""The search over three variables or more skips a variable that would take it past this many published groups."""
_MOST_PROFILES = 10_000
"""That search also skips a variable that would take it past this many combinations of groups that people have."""
_NO_VARIABLE = ""
"""The name of the grouping that has everyone in one group, which stands for the overall figures."""
_ACROSS_GROUPS = ""
"""The label of the non-mated trials that are in no group of a sample variable. They are never published."""


@dataclass(frozen=True)
class _ShownGroups:
    """A variable, and which of its groups are published."""

    grouping: Grouping
    shown: Bools
    """Whether each group is published, in the order of `grouping.labels`."""


@dataclass(frozen=True)
class _Cohort:
    """The people behind one metric of one system."""

    subjects: Ints
    people: Floats | None
    """None if each subject is one person. If the input has no subject ids, a "subject" is a combination of groups, and
    this is the number of people that each stands for, taken to be its number of trials."""
    non_mated_metric: Metric | None = None
    """The metric, if its trials are of pairs of people and the input has subject ids. Otherwise None."""
    persons: Ints | None = None
    """If a "subject" is one person in one group of a sample variable: the person that each is."""

    def shared_people(self, first: Grouping, second: Grouping, min_people: int) -> Floats:
        """Return the number of people in each group of the first variable (a row) and of the second (a column).

        This is for a cohort that has `persons`. Someone who is in several cells of fewer than `min_people` is shared
        out among those. A sum of such cells then never overstates how many different people they have.
        """
        assert self.persons is not None
        shape = len(first.labels), len(second.labels)
        size = shape[0] * shape[1]
        cells = np.ravel_multi_index((first.codes[self.subjects], second.codes[self.subjects]), shape)
        persons, cells = np.divmod(distinct(self.persons * size + cells), size)
        is_in_small_cell = np.bincount(cells)[cells] < min_people
        small_cells_of_person = np.bincount(persons, is_in_small_cell)[persons]
        shares = 1 / np.where(is_in_small_cell, small_cells_of_person, 1)
        return np.bincount(cells, shares, size).reshape(shape).astype(float)

    def people_in(self, cells: Ints) -> Floats:
        """Return the number of people in each of some numbered cells, given the cell of each subject."""
        if self.persons is not None:
            cells = np.unique(np.column_stack((cells, self.persons)), axis=0)[:, 0]
        return np.bincount(cells, self.people).astype(float)

    def trials_within(self, grouping: Grouping, chosen: Bools) -> Ints:
        """Return each subject's trials with partners of their own group, or 0 if `chosen` is false for that group."""
        metric = self.non_mated_metric
        assert metric is not None
        counts = metric.overall if grouping.name == _NO_VARIABLE else metric.split(grouping.name).pool
        trials = np.zeros(len(grouping.codes), dtype=np.int64)
        trials[counts.subjects] = counts.trials
        return np.where(chosen[grouping.codes], trials, 0)


def record_suppression(study: Study, systems: Sequence[Measurements], results: Results) -> None:
    """Fill the table `suppressed`, so that a public edition can later be made without the data."""
    disclosure = Disclosure(results)
    population, names = study.population, disclosure.in_order_of_preference()
    groupings = [population.groupings[name] for name in names if name in population.groupings]
    cohorts_by_kind = _cohorts(study, systems)
    _separate_pairs_of_variables(disclosure, cohorts_by_kind, groupings, len(study.population))
    for trial_kind, cohorts in cohorts_by_kind.items():
        for cohort in cohorts:
            _separate_from_all_earlier(disclosure, trial_kind, cohort, groupings)
    for grouping in groupings:
        # This hides all of an intersection, such as sex by age, if it or one of its variables has lost a group. It
        # also leaves out a variable that has lost all its groups through overlaps.
        disclosure.finish_suppression(grouping.name)
    by_sample = [population.sample_groupings[name] for name in names if name in population.sample_groupings]
    _separate_sample_variables(disclosure, systems, groupings, by_sample)
    results.suppressed = list(disclosure.rows())
    results.provenance = results.provenance.model_copy(update={"overlaps_checked": True})


def _cohorts(study: Study, systems: Sequence[Measurements]) -> dict[TrialKind, list[_Cohort]]:
    """Return the cohorts by kind of trial. Systems and metrics often have the same people, who are then listed once."""
    anonymous = study.population.anonymous
    distinct: dict[TrialKind, dict[tuple[bytes, bytes | None], _Cohort]] = defaultdict(dict)
    for system in systems:
        for metric in system.metrics:
            entry, counts = metric_entry(metric.name), metric.overall
            if anonymous:
                cohort = _Cohort(counts.subjects, people=counts.trials / (2 if entry.has_two_people else 1))
            else:
                cohort = _Cohort(
                    counts.subjects, people=None, non_mated_metric=metric if entry.has_two_people else None
                )
            trial_counts_matter = anonymous or entry.has_two_people
            identity = counts.subjects.tobytes(), counts.trials.tobytes() if trial_counts_matter else None
            distinct[entry.trial_kind][identity] = cohort
        if not anonymous:
            # Mean scores and durations have cohorts too: the people who have any such value.
            for name, totals in system.totals.items():
                subjects = np.flatnonzero(totals.counts)
                distinct[metric_entry(name).trial_kind][subjects.tobytes(), None] = _Cohort(subjects, people=None)
    return {trial_kind: list(cohorts.values()) for trial_kind, cohorts in distinct.items()}


def _shown(disclosure: Disclosure, trial_kind: TrialKind, grouping: Grouping) -> Bools:
    """Return whether each group of a variable is still published, for one kind of trial."""
    labels = disclosure.shown_groups(grouping.name, trial_kind)
    return np.array([label in labels for label in grouping.labels], dtype=bool)


def _separate_pairs_of_variables(
    disclosure: Disclosure,
    cohorts_by_kind: dict[TrialKind, list[_Cohort]],
    groupings: Sequence[Grouping],
    subject_count: int,
) -> None:
    """Make checks 1 and 2: separate each variable from the overall figures and from each earlier variable.

    This hides groups in `disclosure`.
    """
    one_group = Grouping(_NO_VARIABLE, labels=(EVERYONE,), codes=np.zeros(subject_count, dtype=np.intp))
    everyone = _ShownGroups(one_group, shown=np.ones(1, bool))
    published = {trial_kind: [everyone] for trial_kind in cohorts_by_kind}
    tables = {
        trial_kind: [CrossTables([one_group, *groupings], cohort.subjects, cohort.people) for cohort in cohorts]
        for trial_kind, cohorts in cohorts_by_kind.items()
    }
    for grouping in groupings:
        for trial_kind, cohorts in cohorts_by_kind.items():
            for earlier in published[trial_kind]:
                for cohort, of_cohort in zip(cohorts, tables[trial_kind], strict=True):
                    shared = of_cohort.table(earlier.grouping, grouping)
                    _separate_two_variables(disclosure, trial_kind, cohort, earlier, grouping, shared)
        disclosure.finish_suppression(grouping.name)
        for trial_kind in published:
            shown = _shown(disclosure, trial_kind, grouping)
            if shown.any():
                published[trial_kind].append(_ShownGroups(grouping, shown))


def _separate_two_variables(
    disclosure: Disclosure,
    trial_kind: TrialKind,
    cohort: _Cohort,
    earlier: _ShownGroups,
    grouping: Grouping,
    shared: Floats,
) -> None:
    """Hide groups of `grouping` until no subtraction between it and an earlier variable leaves only a few people.

    Each round hides the smallest of the later variable's groups in each subtraction that was found. `shared` has the
    cohort's people in each group of the earlier variable (rows) and of the later one (columns).
    """
    # If every two groups share enough people, no cut is light, and no group is nested in another.
    if min(shared.shape) > 1 and shared.min() >= max(1, disclosure.min_people):
        return
    sizes = shared.sum(axis=0)
    later = _ShownGroups(grouping, _shown(disclosure, trial_kind, grouping))
    while later.shown.any():
        subtractions = list(_groups_across_light_cuts(shared, earlier, later, disclosure.min_people))
        if not subtractions and cohort.non_mated_metric is not None:
            subtractions = list(_groups_leaving_few_pairs(cohort, shared, earlier, later, disclosure.min_people))
        if not subtractions:
            return
        smallest = {_smallest_group(grouping, sizes, among) for among in subtractions}
        disclosure.hide(grouping.name, trial_kind, smallest, overlaps=earlier.grouping.name or None)
        later = _ShownGroups(grouping, _shown(disclosure, trial_kind, grouping))


def _smallest_group(grouping: Grouping, sizes: Floats, among: Bools) -> str:
    """Return the label of the smallest among some of a variable's groups."""
    return grouping.labels[int(np.where(among, sizes, np.inf).argmin())]


def _groups_across_light_cuts(
    shared: Floats, earlier: _ShownGroups, later: _ShownGroups, min_people: int
) -> Iterator[Bools]:
    """Yield, for some subtractions that leave only a few people, a mask of the later variable's groups that they use.

    This is check 1. `shared` has the number of people in each group of the earlier variable (rows) and of the later one
    (columns). A cut divides the graph's nodes into two sides, and is *light* if the edges between the sides hold only a
    few people. The mask has the later variable's shown groups that are on the other side from its hidden ones or, if
    there is no such group, all its shown groups. Nothing is yielded only if there is no light cut.
    """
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
    """Yield a mask of the later variable's groups for each subtraction of nested groups that exposes a few people.

    This is check 2. Each variable in turn is the *outer* one. A group of the other, *inner* variable is *nested* if all
    its people are in one outer group. An outer group's pairs, less those within its nested groups, are the *left-over*
    pairs. A person is *exposed* if more than half of their trials are left over. That happens when a study pairs people
    within groups, and a few people were recorded in another group than their partners.

    A subtraction is yielded if its outer group has only a few exposed people, and they have at least half of the sum of
    its people's left-over trials. `shared` is as in `_groups_across_light_cuts`.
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
    disclosure: Disclosure, trial_kind: TrialKind, cohort: _Cohort, groupings: Sequence[Grouping], settled: int = 2
) -> None:
    """Make check 3: hide each variable's smallest group until it and the earlier ones no longer isolate a few people.

    People who are in the same groups of all variables so far have one *profile*. The search works on `membership`, a
    matrix of 0 and 1 with a row for each profile. Its first column is all 1, for the overall figures, and it has a
    further column for each published group.

    The first `settled` variables lose no group here. The first two never need to, since they were checked as a pair.
    """
    if len(groupings) < 3:
        return
    profile_of_subject = np.zeros(len(cohort.subjects), np.intp)
    membership = np.ones((1, 1))
    for position, grouping in enumerate(groupings):
        shown, group_count = _shown(disclosure, trial_kind, grouping), len(grouping.labels)
        if not shown.any() or membership.shape[1] + shown.sum() > _MOST_GROUPS:
            continue
        # Cross the profiles with this variable's groups. The combinations that occur are the new profiles.
        crossed = profile_of_subject * group_count + grouping.codes[cohort.subjects]
        counts = cohort.people_in(crossed)
        occurring = np.flatnonzero(counts)
        if len(occurring) > _MOST_PROFILES:
            continue
        profile_of_subject = (np.cumsum(counts > 0) - 1)[crossed]
        people = counts[occurring]
        in_earlier_groups = membership[occurring // group_count]
        in_these_groups = np.eye(group_count)[occurring % group_count]
        membership = np.hstack([in_earlier_groups, in_these_groups[:, shown]])
        while position >= settled and shown.any() and isolates_few(membership, people, disclosure.min_people):
            smallest = _smallest_group(grouping, people @ in_these_groups, shown)
            earlier_names = ", ".join(earlier.name for earlier in groupings[:position])
            disclosure.hide(grouping.name, trial_kind, [smallest], overlaps=earlier_names)
            shown = _shown(disclosure, trial_kind, grouping)
            membership = np.hstack([in_earlier_groups, in_these_groups[:, shown]])


def _separate_sample_variables(
    disclosure: Disclosure,
    systems: Sequence[Measurements],
    of_people: Sequence[Grouping],
    by_sample: Sequence[SampleGrouping],
) -> None:
    """Make the checks for the sample variables and their intersections, against the variables `of_people`.

    How two sample variables overlap is not counted, so only the first is published, with its intersections.
    """
    if not by_sample:
        return
    first = by_sample[0]
    for system in systems:
        for metric in system.metrics:
            trial_kind = metric_entry(metric.name).trial_kind
            cohort, groups = _cohort_by_sample(metric, first)
            assert cohort.persons is not None
            if not len(groups):
                continue
            earlier = [replace(grouping, codes=grouping.codes[cohort.persons]) for grouping in of_people]
            one_group = Grouping(_NO_VARIABLE, labels=(EVERYONE,), codes=np.zeros(len(groups), np.intp))
            for variable in by_sample:
                if variable.values is not first.values:
                    all_groups = disclosure.shown_groups(variable.name, trial_kind)
                    disclosure.hide(variable.name, trial_kind, all_groups, overlaps=first.name)
                    continue
                grouping = _grouping_of_cohort(variable, cohort.persons, groups)
                published = [_ShownGroups(each, _shown(disclosure, trial_kind, each)) for each in earlier]
                for other in (_ShownGroups(one_group, shown=np.ones(1, bool)), *published):
                    shared = cohort.shared_people(other.grouping, grouping, disclosure.min_people)
                    _separate_two_variables(disclosure, trial_kind, cohort, other, grouping, shared)
                _separate_from_all_earlier(disclosure, trial_kind, cohort, [*earlier, grouping], max(2, len(earlier)))
                earlier.append(grouping)
    for variable in by_sample:
        disclosure.finish_suppression(variable.name)


def _cohort_by_sample(metric: Metric, variable: SampleGrouping) -> tuple[_Cohort, list[str]]:
    """Return a metric's cohort with each person once for each of their groups of a sample variable, and those groups.

    Non-mated trials across groups are in `_ACROSS_GROUPS`. As in check 2, if those who have most of their trials there
    have at least half of all such trials, only they are taken to be in it.
    """
    split = metric.split(variable.name)
    people_by_group = {label: counts.subjects for label, counts in split.groups.items()}
    overall = metric.overall
    if overall.pairs is not None:
        left_over = overall.trials.copy()
        left_over[np.searchsorted(overall.subjects, split.pool.subjects)] -= split.pool.trials
        is_exposed = 2 * left_over > overall.trials
        exposed_have_half = 2 * left_over[is_exposed].sum() >= left_over.sum()
        people_by_group[_ACROSS_GROUPS] = overall.subjects[is_exposed if exposed_have_half else left_over > 0]
    persons = np.concatenate(list(people_by_group.values())).astype(np.int64)
    groups = [label for label, people in people_by_group.items() for _ in people]
    return _Cohort(np.arange(len(persons)), people=None, persons=persons), groups


def _grouping_of_cohort(variable: SampleGrouping, persons: Ints, groups: Sequence[str]) -> Grouping:
    """Return a sample variable, or an intersection with it, as a grouping of the subjects of `_cohort_by_sample`."""
    labels = (*variable.labels, MISSING, _ACROSS_GROUPS)
    code_of = {label: code for code, label in enumerate(labels)}
    codes = [
        code_of[group if group == _ACROSS_GROUPS else variable.label_of_person(person, group)]
        for person, group in zip(persons.tolist(), groups, strict=True)
    ]
    return Grouping(variable.name, labels, np.array(codes, np.intp))
