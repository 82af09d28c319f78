"""Which people each trial of a table compares.

A column of ids can lead to people in three ways: its ids are those of people (*direct*), a table of samples gives the
person of each id, or a part of each id names the person. A *side* is one such way, and a *link* is a side for the
probes and one for the references. Every link is tried, and is judged by whether the trials that it makes mated agree
with the labels, the tables of people and the scores. Other terms used here:

- A `FilePreview` holds some rows of a data file as text, and a `DataColumn` is one column of it.
- `Lookups` holds the tables that may list the people (each a `SubjectList`), or the samples with their people.
- A *split* (`IdSplit`) cuts ids into *fields*, as `p017/img_2` into `p017`, `img` and `2`. A *span* is a run of
  neighbouring fields.
- A *label* is the table's own statement of whether a trial is mated.
- An *instance* is one of a person's eyes or fingers. Different instances of one person do not match.
- `separation` is 2 AUC - 1 between the scores of two sets of rows, from -1 to 1. It is 0 unless the gap is clear.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats
from evenmatch.draft.columns import DataColumn, is_constant, separation, share_found
from evenmatch.draft.files import FilePreview, is_made_up_name
from evenmatch.draft.lookups import Lookups, SampleList, SubjectList
from evenmatch.draft.patterns import IdSplit, possible_splits
from evenmatch.draft.roles import id_columns
from evenmatch.vocabulary import (
    is_instance_name,
    is_person_id_name,
    name_for_values,
    name_suggests,
    probe_likeness,
    without_side,
    words,
)

MOST_INSTANCES = 10
"""The most eyes or fingers that a person has."""
MOST_GROUPS = 20
"""A column with up to this many different values may hold groups or sites. One with more can be taken for ids."""
_HANDFUL = 5  # Up to this many different values are taken for people only if a name, a label or a table says so.

# How far the labels may disagree with a link.
_MOST_MATED_LABELS_CONTRADICTED = 0.05  # The share of the trials labelled mated that have two different people.
_MOST_MATED_TRIALS_CONTRADICTED = 0.02  # The share of the trials of one person that are not labelled mated.

# Values of `separation` from the non-mated trials.
_SEPARATION_OF_A_LINK = 0.3  # The mated trials of a link that rests on the scores alone must exceed this.
_STRONG_SEPARATION = 0.6  # Trials above this score like mated ones.
_WEAK_SEPARATION = 0.25  # Trials below this score like non-mated ones.
_FEWEST_TRIALS_ACROSS_INSTANCES = 20


@dataclass(frozen=True)
class LinkedSide:
    """A way from a column of ids to people."""

    column: DataColumn
    people: pl.Series
    """The person of each row."""
    sample_list: SampleList | None = None
    """The table in which the ids are looked up, if they are."""
    split: IdSplit | None = None
    """How the ids are split into fields, if they are."""
    person_span: range = range(0)
    """The positions of the fields that name the person. It is empty if the ids are not split."""
    fields: Sequence[pl.Series] = ()
    """The text of each field, on every row."""

    @classmethod
    def direct(cls, column: DataColumn) -> "LinkedSide":
        """Return the side whose ids are those of people as they stand."""
        return cls(column, people=column.cells)

    @property
    def is_direct(self) -> bool:
        """Whether the ids are those of people as they stand."""
        return self.sample_list is None and self.split is None


@dataclass
class PeopleLink:
    """The people of a table's trials.

    A side whose people are unknown is None. If each row names just one person, `probe` and `reference` are one object.
    """

    probe: LinkedSide | None
    reference: LinkedSide | None
    mated: Bools
    non_mated: Bools
    """Which rows are of each kind. A sample against itself, or against the person's other eye, is of neither."""
    subject_list: SubjectList | None = None
    """The table that lists these people, if there is one."""
    instance_fields: list[int] = field(default_factory=list)
    """The positions of the fields of the ids that tell one person's eyes or fingers apart."""
    instance_columns: list[tuple[DataColumn, DataColumn]] = field(default_factory=list)
    """The pairs of a probe's and a reference's column that tell them apart."""
    ids_are_surely_people: bool = False
    """Whether both sides are direct, and their columns are named as people's or a subject table lists their ids."""
    is_corroborated: bool = False
    """Whether it rests on names, labels or a table of people, and not only on the scores."""
    anonymous_sample_ids: DataColumn | None = None
    """If a side is None, the column of its samples' ids, where there is one."""
    has_unexplained_labels: bool = False
    """Whether the labels call many trials non-mated that have one person on both sides."""
    merit: tuple[float, ...] = ()
    """The evidence for it, most important first. Of a table's links, the one with the greatest tuple is chosen."""

    @classmethod
    def one_person_per_row(cls, people: DataColumn, lookups: Lookups) -> "PeopleLink":
        """Return the link for rows that each name one person, and so are mated if they are trials."""
        side = LinkedSide.direct(people)
        every_row = np.ones(len(people.cells), np.bool_)
        subject_list = lookups.subject_list_of(people.cells)
        return cls(probe=side, reference=side, mated=every_row, non_mated=~every_row, subject_list=subject_list)

    @property
    def has_one_person_per_row(self) -> bool:
        """Whether each row names one person, as in a log of people's own attempts."""
        return self.probe is self.reference

    @property
    def sides(self) -> list[LinkedSide]:
        """The probe's side and then the reference's, without one that names nobody."""
        return [side for side in (self.probe, self.reference) if side is not None]

    @property
    def people_count(self) -> int:
        """The number of different people on its sides."""
        return pl.concat([side.people for side in self.sides]).n_unique()

    def for_samples(self, ids: DataColumn) -> "PeopleLink":
        """Return a copy of this link whose two sides both take the people out of `ids`, a column of sample ids.

        The link's first side must split its ids, and the same split is used. `mated` and `non_mated` are not updated.
        """
        first = self.sides[0]
        assert first.split is not None
        side = next(side for side in _sides_by_split(ids, first.split) if side.person_span == first.person_span)
        return replace(self, probe=side, reference=side)


@dataclass(frozen=True)
class LinkEvidence:
    """All that the links of one table of trials are judged by."""

    table: FilePreview
    lookups: Lookups
    scores: Floats
    labelled_mated: Bools | None
    """Which trials the table's labels call mated, if it has labels."""


def best_link(evidence: LinkEvidence, score: DataColumn | None) -> PeopleLink | None:
    """Return the best-supported link, or None if no link is supported. The column `score` is not tried as ids.

    A link with only one side is tried only if none has two, and the labels show some trials that are not mated.
    """
    ids = [column for column in id_columns(evidence.table) if column is not score]
    # Attempts' numbers would pass for people with small numbers as ids.
    ids = [column for column in ids if column.distinct_count > MOST_GROUPS or not name_suggests(column.name, "attempt")]
    links: list[PeopleLink] = []
    if not evidence.table.lacks_id_lists:  # An OpenBR matrix names no samples unless it comes with lists of them.
        for left, right in combinations(ids, 2):
            links += _two_sided_links(evidence, left, right)
    labels = evidence.labelled_mated
    if not links and labels is not None and not labels.all() and evidence.table.form != "openbr":
        for column in ids:
            links += _one_sided_links(column, ids, labels, evidence.lookups)
    return max(links, key=lambda link: link.merit, default=None)


def column_probe_likeness(column: DataColumn) -> int:
    """Return how strongly a column's name points to the probe (above 0) or the reference (below 0).

    A name that was made up for a file without a header gives 0.
    """
    return 0 if is_made_up_name(column.name) else probe_likeness(column.name)


# ---- The ways from ids to people


def _sides_by_table(column: DataColumn, lookups: Lookups) -> list[LinkedSide]:
    """Return a side for each list of samples that has at least half of the column's ids."""
    return [
        LinkedSide(column, people=samples.people_of(column.cells), sample_list=samples)
        for samples in lookups.sample_lists
        if share_found(column.distinct, among=samples.sample.distinct) >= 0.5
    ]


def _sides_by_split(column: DataColumn, split: IdSplit) -> list[LinkedSide]:
    """Return a side for each span of the split's fields that may name the person."""
    fields = split.apply(column.cells)
    sides = []
    for span in split.spans():
        # The fields are joined again by the first character that may separate them.
        separator = split.fields[span[0]].ending.strip("[]\\")[:1]
        people = pl.select(pl.concat_str([fields[position] for position in span], separator=separator)).to_series()
        sides.append(LinkedSide(column, people, split=split, person_span=span, fields=fields))
    return sides


def _sides_by_any_split(column: DataColumn) -> Iterator[LinkedSide]:
    """Yield a side for each span of each split that fits the column's ids."""
    for split in possible_splits(column.distinct):
        yield from _sides_by_split(column, split)


def _pairs_of_sides(left: DataColumn, right: DataColumn, lookups: Lookups) -> Iterator[tuple[LinkedSide, LinkedSide]]:
    """Yield the possible pairs of a side for `left` and a side for `right`, the simplest first.

    The two sides use the same table of samples or the same split, or else at least one of them is direct. No split is
    tried if a column has fewer than three different ids, or if both hold numbers.
    """
    left_direct = LinkedSide.direct(left)
    right_direct = LinkedSide.direct(right)
    yield left_direct, right_direct

    left_sides = [left_direct, *_sides_by_table(left, lookups)]
    right_sides = [right_direct, *_sides_by_table(right, lookups)]
    for left_side, right_side in product(left_sides, right_sides):
        same_table = left_side.sample_list is not None and left_side.sample_list is right_side.sample_list
        if same_table or left_side.is_direct != right_side.is_direct:
            yield left_side, right_side

    if min(left.distinct_count, right.distinct_count) < 3 or (left.is_numeric and right.is_numeric):
        return
    for split in possible_splits(pl.concat([left.distinct[:10_000], right.distinct[:10_000]])):
        yield from zip(_sides_by_split(left, split), _sides_by_split(right, split), strict=True)
    for right_side in _sides_by_any_split(right):
        yield left_direct, right_side
    for left_side in _sides_by_any_split(left):
        yield left_side, right_direct


# ---- Links in which both sides name people


def _two_sided_links(evidence: LinkEvidence, left: DataColumn, right: DataColumn) -> Iterator[PeopleLink]:
    """Yield the links between two columns that the evidence supports. `left` comes first in the table."""
    for left_side, right_side in _pairs_of_sides(left, right, evidence.lookups):
        if column_probe_likeness(left) != column_probe_likeness(right):
            left_is_probe = column_probe_likeness(left) > column_probe_likeness(right)
        else:
            # Where the names do not say, the reference is the side that names people outright, or else comes first.
            left_is_probe = right_side.is_direct and not left_side.is_direct
        probe, reference = (left_side, right_side) if left_is_probe else (right_side, left_side)
        link = _supported_link(evidence, probe, reference)
        if link is not None:
            yield link


def _supported_link(evidence: LinkEvidence, probe: LinkedSide, reference: LinkedSide) -> PeopleLink | None:
    """Return the link of two sides with its `merit`, or None if the evidence contradicts it or nothing supports it.

    It can be supported by the names of the columns, by the labels, by a table of people or samples, or by the scores.
    """
    named_as_people = _are_named_as_people(probe, reference)
    link = _possible_link(probe, reference, named_as_people)
    if link is None:
        return None
    _find_instance_columns(link, evidence)
    _find_instance_fields(link, evidence)

    confirmed_by_labels = False
    labelled_mated = evidence.labelled_mated
    if labelled_mated is not None:
        labels_contradicted = (link.non_mated & labelled_mated).sum()
        if not named_as_people and labels_contradicted > _MOST_MATED_LABELS_CONTRADICTED * labelled_mated.sum():
            return None
        trials_contradicted = (link.mated & ~labelled_mated).sum()
        link.has_unexplained_labels = bool(trials_contradicted > _MOST_MATED_TRIALS_CONTRADICTED * link.mated.sum())
        confirmed_by_labels = bool(
            labelled_mated.any() and not labelled_mated.all() and not link.has_unexplained_labels
        )
        link.mated = link.mated & labelled_mated

    lookups = evidence.lookups
    link.subject_list = lookups.subject_list_of(probe.people, reference.people)
    if link.subject_list is None and (named_as_people or confirmed_by_labels):
        link.subject_list = lookups.subject_list_of(reference.people)
    people_are_listed = _people_are_listed(link)
    if not (named_as_people or confirmed_by_labels or _is_shown_by_tables_or_scores(link, evidence, people_are_listed)):
        return None

    confirmed_by_names = (
        named_as_people and bool(link.mated.any()) and (people_are_listed or lookups.likeliest_subject_list is None)
    )
    link.ids_are_surely_people = named_as_people or (people_are_listed and probe.is_direct and reference.is_direct)
    link.is_corroborated = confirmed_by_names or confirmed_by_labels or people_are_listed
    link.merit = (
        confirmed_by_names,
        confirmed_by_labels,
        people_are_listed,
        round(_correlation_with_scores(link, evidence.scores), 2),
        not _puts_a_person_in_two_groups(probe, reference),
    )
    return link


def _are_named_as_people(probe: LinkedSide, reference: LinkedSide) -> bool:
    """Return whether both sides are direct, and their columns are named as people's in the same words.

    `probe_subject` and `ref_subject` are, since the names differ only in the word for the side.
    """
    if not all(side.is_direct and is_person_id_name(side.column.name) for side in (probe, reference)):
        return False
    return without_side(probe.column.name) == without_side(reference.column.name)


def _possible_link(probe: LinkedSide, reference: LinkedSide, named_as_people: bool) -> PeopleLink | None:
    """Return the link of two sides, with its mated and non-mated rows, or None if the ids alone rule it out.

    Unless the columns are `named_as_people`, some trial must be mated, at least half of the rows must have both people
    known, and the fields taken for the person must not include an instance.
    """
    equal = probe.people == reference.people
    same_person = equal.fill_null(False).to_numpy()
    different_people = (~equal).fill_null(False).to_numpy()
    if not probe.is_direct and not reference.is_direct:  # A sample against itself is not a mated trial.
        different_samples = (probe.column.cells != reference.column.cells).fill_null(True).to_numpy()
        same_person = same_person & different_samples
    if not named_as_people:
        mostly_unknown = equal.null_count() > len(equal) / 2
        if not same_person.any() or mostly_unknown or _person_includes_instance(probe):
            return None
    has_transactions = any(name_suggests(side.column.name, "transaction") for side in (probe, reference))
    if (probe.is_direct != reference.is_direct or has_transactions) and not different_people.any():
        return None  # The two columns are not probe and reference, but a sample or a transaction, and its person.
    return PeopleLink(probe, reference, mated=same_person, non_mated=different_people)


def _name_for_field(texts: pl.Series) -> str | None:
    """Return what a field of the ids holds, such as "sex" or "instance", if its values are typical of anything."""
    return name_for_values(texts.drop_nulls().unique()[:30])


def _person_includes_instance(side: LinkedSide) -> bool:
    """Return whether a field that is taken to name the person holds an eye or a finger."""
    return any(_name_for_field(side.fields[position]) == "instance" for position in side.person_span)


def _puts_a_person_in_two_groups(probe: LinkedSide, reference: LinkedSide) -> bool:
    """Return whether a person would be in two groups, as when each group's folder numbers its people from 1."""
    if probe.split is None or reference.split is None:
        return False
    before_person = probe.fields[: probe.person_span[0]]
    groups = [texts for texts in before_person if _name_for_field(texts) not in (None, "instance")]
    return not all(is_constant(texts, within=probe.people) for texts in groups)


def _uses_unsure_sample_list(link: PeopleLink) -> bool:
    """Return whether a side finds its people in a table that is only guessed to list samples."""
    return any(side.sample_list and not side.sample_list.surely_lists_samples for side in link.sides)


def _people_are_listed(link: PeopleLink) -> bool:
    """Return whether the link's people are in a subject table, in a way that is unlikely to be chance.

    A handful of ids could be found by chance, so they count only if they number at least half of the table's people.
    """
    if link.subject_list is None or _uses_unsure_sample_list(link):
        return False
    people = link.people_count
    return people > _HANDFUL or people >= link.subject_list.ids.distinct_count / 2


def _is_shown_by_tables_or_scores(link: PeopleLink, evidence: LinkEvidence, people_are_listed: bool) -> bool:
    """Return whether a link is supported by a table of people or samples, or else by the scores.

    The scores support it if they separate its mated from its non-mated trials, and it has too many people for them to
    be groups. With only a few people, most mated scores must also stand out from the non-mated ones. Nothing supports
    a link whose supposed people are really samples, each compared with itself.
    """
    has_direct_side = any(side.is_direct for side in link.sides)
    if has_direct_side and _compares_samples_with_themselves(link, evidence, people_are_listed):
        return False
    uses_sample_list = any(side.sample_list for side in link.sides)
    if people_are_listed or (uses_sample_list and not _uses_unsure_sample_list(link)):
        return True
    if abs(separation(evidence.scores, link.mated, link.non_mated)) <= _SEPARATION_OF_A_LINK:
        return False
    people_count = link.people_count
    return people_count > MOST_GROUPS or (
        people_count > _HANDFUL and _most_mated_scores_stand_out(link, evidence.scores)
    )


def _most_mated_scores_stand_out(link: PeopleLink, scores: Floats) -> bool:
    """Return whether most mated scores lie outside the middle 80% of the non-mated ones.

    They do not if a folder of many people has been taken for one person.
    """
    non_mated = np.sort(scores[link.non_mated & ~np.isnan(scores)])
    low = non_mated[len(non_mated) // 10]
    high = non_mated[-1 - len(non_mated) // 10]
    mated = scores[link.mated]
    return bool(((mated < low) | (mated > high)).mean() > 0.5)


def _compares_samples_with_themselves(link: PeopleLink, evidence: LinkEvidence, people_are_listed: bool) -> bool:
    """Return whether the link's mated trials really compare a sample with itself, so that its ids are not people's.

    Any of these is taken as a sign of that:

    - None of the mated trials has a score.
    - They all have nearly the same score. If `people_are_listed`, it must also be a perfect score: 0, 1 or 100.
    - The table is a symmetric matrix, with enough different scores for the symmetry not to be chance.
    """
    scored = ~np.isnan(evidence.scores)
    mated = evidence.scores[link.mated & scored]
    non_mated = evidence.scores[link.non_mated & scored]
    if not len(mated):
        return True
    if not len(non_mated):
        return False
    mated_scores_are_equal = np.ptp(mated) <= 1e-3 * np.ptp(non_mated)
    if mated_scores_are_equal and (not people_are_listed or round(mated[0], 3) in (0, 1, 100)):
        return True
    if evidence.table.layout != "matrix":
        return False
    probe, reference = link.sides
    trials = pl.DataFrame({"a": probe.people, "b": reference.people, "score": evidence.scores})
    mirrored = trials.join(trials.rename({"a": "b", "b": "a"}), on=["a", "b", "score"], how="semi")
    return len(mirrored) > 0.98 * len(trials) and len(np.unique(non_mated)) > 10


def _correlation_with_scores(link: PeopleLink, scores: Floats) -> float:
    """Return the size of the correlation between being mated and the score, or 0 where either does not vary."""
    rows = (link.mated | link.non_mated) & ~np.isnan(scores)
    if not (link.mated[rows].any() and link.non_mated[rows].any() and np.ptp(scores[rows]) > 0):
        return 0.0
    return float(abs(np.corrcoef(link.mated[rows], scores[rows])[0, 1]))


# ---- One person's different eyes or fingers


def _find_instance_columns(link: PeopleLink, evidence: LinkEvidence) -> None:
    """Add to `link.instance_columns` each pair of columns that gives the probe's and the reference's instance.

    Trials between different instances are removed from `link.mated`.
    """
    id_columns_used = [side.column for side in link.sides]
    possible = [
        column
        for column in evidence.table.columns.values()
        if column not in id_columns_used and _may_hold_instances(column)
    ]
    for left, right in combinations(possible[:20], 2):
        named_as_instances = is_instance_name(left.name) and is_instance_name(right.name)
        names_pair_up = (
            named_as_instances or is_made_up_name(left.name) or without_side(left.name) == without_side(right.name)
        )
        if not names_pair_up or not left.distinct.is_in(right.distinct.implode()).any():
            continue
        if _unmate_if_instances(link, evidence, left.cells, right.cells, named_as_instances):
            right_is_probe = is_made_up_name(left.name) or probe_likeness(left.name) < probe_likeness(right.name)
            link.instance_columns.append((right, left) if right_is_probe else (left, right))


def _may_hold_instances(column: DataColumn) -> bool:
    """Return whether a column has few values, and holds neither a condition nor labels."""
    if not 0 < column.distinct_count <= MOST_INSTANCES or name_suggests(column.name, "condition"):
        return False
    return not column.holds_yes_no or is_instance_name(column.name)


def _find_instance_fields(link: PeopleLink, evidence: LinkEvidence) -> None:
    """Add to `link.instance_fields` a run of neighbouring fields of the ids that give the instance.

    Trials between different instances are removed from `link.mated`.
    """
    probe, reference = link.sides
    if probe.split is None or reference.split is None:
        return
    for position in range(len(probe.fields)):
        adjoins_the_others = not link.instance_fields or link.instance_fields[-1] == position - 1
        if position in probe.person_span or not adjoins_the_others:
            continue
        if _unmate_if_instances(
            link, evidence, probe.fields[position], reference.fields[position], named_as_instances=False
        ):
            link.instance_fields.append(position)


def _unmate_if_instances(
    link: PeopleLink, evidence: LinkEvidence, first: pl.Series, second: pl.Series, named_as_instances: bool
) -> bool:
    """Return whether `first` and `second`, which have a value for each side of each trial, give the instances.

    If they do, the trials in which they differ are also removed from `link.mated`.

    The test is on the mated trials in which they differ (`across`). If there are such trials and there are labels, none
    of those trials may be labelled mated. Otherwise it is enough that the columns are `named_as_instances`, or that
    those trials score like non-mated ones.
    """
    values = pl.concat([first, second]).drop_nulls().unique()
    across = link.mated & (first != second).fill_null(False).to_numpy()
    within = link.mated & ~across
    if not 1 < len(values) <= MOST_INSTANCES or not within.any():
        return False
    if evidence.labelled_mated is not None and across.any():
        are_instances = not evidence.labelled_mated[across].any()
    else:
        gap_across = abs(separation(evidence.scores, across, link.non_mated))
        gap_within = abs(separation(evidence.scores, within, link.non_mated))
        # Values such as "left" and "right" are not enough: they may be poses of one face, which do match.
        shown_by_values = name_for_values(values) == "instance" and gap_across < _STRONG_SEPARATION
        has_enough_across = bool(across.sum() >= _FEWEST_TRIALS_ACROSS_INSTANCES)
        shown_by_scores = has_enough_across and gap_across < _WEAK_SEPARATION and gap_within > _STRONG_SEPARATION
        are_instances = named_as_instances or shown_by_values or shown_by_scores
    if are_instances:
        link.mated = within
    return are_instances


# ---- Links in which only one column names people


def _one_sided_links(
    column: DataColumn, ids: Sequence[DataColumn], labelled_mated: Bools, lookups: Lookups
) -> Iterator[PeopleLink]:
    """Yield the links in which `column` leads to people and the other side holds samples of unknown people.

    A list of trials of speakers' models against recordings is an example. The samples are taken from another of the
    columns `ids`. The labels say which trials are mated, and must mate each sample with at most one person.
    """
    with_as_many_ids = [other for other in ids if other is not column and other.distinct_count >= column.distinct_count]
    # The column of samples is preferably one whose ids recur, and then the one with the most different ids.
    samples = max(with_as_many_ids, key=lambda other: (not other.is_unique, other.distinct_count), default=None)
    named_as_models = any(word in ("model", "modelid", "claimed") for word in words(column.name))
    named_as_people = is_person_id_name(column.name) or named_as_models
    is_probe = not is_made_up_name(column.name) and name_suggests(column.name, "probe")

    sides = [LinkedSide.direct(column)]
    sides += [
        side for side in _sides_by_table(column, lookups) if side.sample_list and side.sample_list.surely_lists_samples
    ]
    if lookups.subject_lists:
        sides += _sides_by_any_split(column)

    for side in sides:
        subject_list = lookups.subject_list_of(side.people)
        people_count = side.people.n_unique()
        mated_people = side.people.filter(labelled_mated)
        people_recur = samples is not None and mated_people.n_unique() < labelled_mated.sum()
        looks_like_people = side.is_direct and (named_as_people or (people_recur and people_count > _HANDFUL))
        if subject_list is None and not looks_like_people:
            continue
        if samples is not None:
            # If many of the samples' ids are also among the supposed people's, then both columns hold samples.
            people_ids = subject_list.ids.distinct if subject_list else column.distinct
            if share_found(samples.distinct, among=people_ids) > 0.3:
                continue
            if not is_constant(mated_people, within=samples.cells.filter(labelled_mated)):
                continue
        yield PeopleLink(
            probe=side if is_probe else None,
            reference=None if is_probe else side,
            mated=labelled_mated,
            non_mated=~labelled_mated,
            subject_list=subject_list,
            is_corroborated=True,
            anonymous_sample_ids=samples,
            merit=(subject_list is not None, named_as_people, people_count),
        )


def link_of_own_attempts(table: FilePreview, lookups: Lookups, score: DataColumn) -> PeopleLink | None:
    """Return the link for a table in which each row is one person's own attempt, as in a gate's log, or else None.

    Exactly one column must seem to hold people. If there are other columns of ids, no column of ids may be named as a
    probe's or a reference's.
    """

    def holds_people(column: DataColumn) -> bool:
        """Return whether a column is named as people's, or a subject table lists its ids."""
        return is_person_id_name(column.name) or lookups.subject_list_of(column.cells) is not None

    ids = []
    for column in id_columns(table):
        if column is score or name_suggests(column.name, "condition", "measurement", "transaction"):
            continue
        if column.distinct_count > MOST_GROUPS or holds_people(column):
            ids.append(column)
    candidates = [column for column in ids if holds_people(column)]
    if not candidates:
        candidates = [column for column in ids if not column.is_unique or len(ids) == 1]
    if len(candidates) != 1 or name_suggests(candidates[0].name, "sample"):
        return None

    people = candidates[0]
    others = [column for column in ids if column is not people]
    if others and any(name_suggests(column.name, "probe", "reference") for column in ids):
        return None
    # Dates mark a log. Without them, the columns must have names, and any other ids must only number the rows.
    is_doubtful = any(is_made_up_name(column.name) for column in ids) or not all(column.is_unique for column in others)
    if is_doubtful and not table.has_dates:
        return None
    return PeopleLink.one_person_per_row(people, lookups)
