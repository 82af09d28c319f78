"""Which people each trial of a table compares.

A column of ids can lead to people in three ways: it names them directly, a table of samples gives the person of each
id, or some fields of each id name the person. A link is one such way for the probes and one for the references. Every
link is tried, and is judged by whether the trials that it makes mated agree with the labels, the tables of people and
the scores. One person's different eyes or fingers, called instances, do not match, and are looked for on the way.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats
from evenmatch.draft.columns import DataColumn, is_constant_within, separation, share_known
from evenmatch.draft.files import FilePreview, is_unnamed
from evenmatch.draft.lookups import Lookups, SampleList, SubjectList
from evenmatch.draft.patterns import IdSplit, possible_splits
from evenmatch.draft.roles import id_columns
from evenmatch.vocabulary import (
    name_for_values,
    names_instance,
    names_people,
    probe_likeness,
    suggests,
    without_side,
    words,
)

MOST_INSTANCES = 10
"""The most eyes or fingers that a person has."""
MOST_GROUPS = 20
"""So few different values may be groups or sites. More than this can be taken for ids."""
_HANDFUL = 5  # So few different values are taken for people only if a name, a label or a table says so.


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
    """The positions of the fields that name the person."""
    fields: Sequence[pl.Series] = ()
    """The text of each field, on every row."""

    @classmethod
    def direct(cls, column: DataColumn) -> "LinkedSide":
        """Return the side whose ids are those of people as they stand."""
        return cls(column, column.cells)

    @property
    def is_direct(self) -> bool:
        """Whether the ids are those of people as they stand."""
        return self.sample_list is None and self.split is None


@dataclass
class PeopleLink:
    """The people of a table's trials. A side that names nobody is None, and in a log both sides are one object."""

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
    is_plain: bool = False
    """Whether the columns are named as people's, or a subject table lists them as they stand."""
    is_corroborated: bool = False
    """Whether it rests on names, labels or a table of people, and not only on the scores."""
    nameless_ids: DataColumn | None = None
    """The sample ids of a side that names nobody."""
    has_unexplained_labels: bool = False
    """Whether the labels call many trials non-mated that have one person on both sides."""
    merit: tuple[float, ...] = ()
    """What ranks it among the other links of the table. The highest wins."""

    @classmethod
    def one_person_per_row(cls, people: DataColumn, lookups: Lookups) -> "PeopleLink":
        """Return the link for rows that each name one person, and so are mated if they are trials."""
        side = LinkedSide.direct(people)
        every_row = np.ones(len(people.cells), np.bool_)
        return cls(side, side, every_row, ~every_row, lookups.subject_list_of(people.cells))

    @property
    def is_log(self) -> bool:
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
        """Return this link, which splits ids, with the same split applied to a column that has a row to a sample."""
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
    """Return the best link of two sides or, failing that, of one. The column `score` is not tried as ids."""
    ids = [column for column in id_columns(evidence.table) if column is not score]
    links: list[PeopleLink] = []
    if not evidence.table.lacks_id_lists:
        for left, right in combinations(ids, 2):
            links += _two_sided_links(evidence, left, right)
    labels = evidence.labelled_mated
    if not links and labels is not None and not labels.all() and evidence.table.form != "openbr":
        for column in ids:
            links += _one_sided_links(column, ids, labels, evidence.lookups)
    return max(links, key=lambda link: link.merit, default=None)


def side_lean(column: DataColumn) -> int:
    """Return how strongly a column's name points to the probe (above 0) or the reference. A made-up name gives 0."""
    return 0 if is_unnamed(column.name) else probe_likeness(column.name)


# ---- The ways from ids to people


def _sides_by_table(column: DataColumn, lookups: Lookups) -> list[LinkedSide]:
    """Return a side for each list of samples that has at least half of the column's ids."""
    return [
        LinkedSide(column, samples.people_of(column.cells), samples)
        for samples in lookups.sample_lists
        if share_known(column.distinct, samples.sample.distinct) >= 0.5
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
    """Yield the ways from two columns to people, the plainest first. Both go the same way, or one is direct."""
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
        if side_lean(left) != side_lean(right):
            left_is_probe = side_lean(left) > side_lean(right)
        else:
            # Where the names do not say, the reference is the side that names people outright, or else comes first.
            left_is_probe = right_side.is_direct and not left_side.is_direct
        probe, reference = (left_side, right_side) if left_is_probe else (right_side, left_side)
        link = _supported_link(evidence, probe, reference)
        if link is not None:
            yield link


def _supported_link(evidence: LinkEvidence, probe: LinkedSide, reference: LinkedSide) -> PeopleLink | None:
    """Return the link of two sides with its merit, unless the evidence is against it or there is none for it."""
    named = _are_named_as_people(probe, reference)
    link = _possible_link(probe, reference, named)
    if link is None:
        return None
    _find_instance_columns(link, evidence)
    _find_instance_fields(link, evidence)

    confirmed_by_labels = False
    labels = evidence.labelled_mated
    if labels is not None:
        if not named and (link.non_mated & labels).sum() > 0.05 * labels.sum():
            return None
        link.has_unexplained_labels = bool((link.mated & ~labels).sum() > 0.02 * link.mated.sum())
        confirmed_by_labels = bool(labels.any() and not labels.all() and not link.has_unexplained_labels)
        link.mated = link.mated & labels

    lookups = evidence.lookups
    link.subject_list = lookups.subject_list_of(probe.people, reference.people)
    if link.subject_list is None and (named or confirmed_by_labels):
        link.subject_list = lookups.subject_list_of(reference.people)
    listed = _people_are_listed(link)
    if not (named or confirmed_by_labels or _is_shown_by_tables_or_scores(link, evidence, listed)):
        return None

    confirmed_by_names = named and bool(link.mated.any()) and (listed or lookups.likeliest_subject_list is None)
    link.is_plain = named or (listed and probe.is_direct and reference.is_direct)
    link.is_corroborated = confirmed_by_names or confirmed_by_labels or listed
    link.merit = (
        confirmed_by_names,
        confirmed_by_labels,
        listed,
        round(_correlation_with_scores(link, evidence.scores), 2),
        not _puts_a_person_in_two_groups(probe, reference),
    )
    return link


def _are_named_as_people(probe: LinkedSide, reference: LinkedSide) -> bool:
    """Return whether both sides are direct and have one name for people, as `probe_subject` and `ref_subject` do."""
    if not all(side.is_direct and names_people(side.column.name) for side in (probe, reference)):
        return False
    return without_side(probe.column.name) == without_side(reference.column.name)


def _possible_link(probe: LinkedSide, reference: LinkedSide, named: bool) -> PeopleLink | None:
    """Return the link of two sides, unless the ids alone rule it out. `named` says that their names vouch for it."""
    equal = probe.people == reference.people
    same_person = equal.fill_null(False).to_numpy()
    different_people = (~equal).fill_null(False).to_numpy()
    if not probe.is_direct and not reference.is_direct:
        different_samples = (probe.column.cells != reference.column.cells).fill_null(True).to_numpy()
        same_person = same_person & different_samples
    if not named:
        mostly_unknown = equal.null_count() > len(equal) / 2
        if not same_person.any() or mostly_unknown or _person_includes_instance(probe):
            return None
    if probe.is_direct != reference.is_direct and not different_people.any():
        return None  # These are one side's sample and its person.
    return PeopleLink(probe, reference, same_person, different_people)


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
    return not all(is_constant_within(texts, probe.people) for texts in groups)


def _uses_unsure_sample_list(link: PeopleLink) -> bool:
    """Return whether a side finds its people in a table that is only guessed to list samples."""
    return any(side.sample_list and not side.sample_list.is_sure for side in link.sides)


def _people_are_listed(link: PeopleLink) -> bool:
    """Return whether a table of people bears the link out. A mere handful of its many people may fit by chance."""
    if link.subject_list is None or _uses_unsure_sample_list(link):
        return False
    people = link.people_count
    return people > _HANDFUL or people >= link.subject_list.ids.distinct_count / 2


def _is_shown_by_tables_or_scores(link: PeopleLink, evidence: LinkEvidence, listed: bool) -> bool:
    """Return whether a link stands without help from names or labels. `listed` says that a table has its people."""
    if any(side.is_direct for side in link.sides) and _compares_samples_with_themselves(link, evidence, listed):
        return False
    uses_sample_list = any(side.sample_list for side in link.sides)
    if listed or (uses_sample_list and not _uses_unsure_sample_list(link)):
        return True
    if abs(separation(evidence.scores, link.mated, link.non_mated)) <= 0.3:
        return False
    people = link.people_count
    return people > MOST_GROUPS or (people > _HANDFUL and _most_mated_scores_stand_out(link, evidence.scores))


def _most_mated_scores_stand_out(link: PeopleLink, scores: Floats) -> bool:
    """Return whether most mated scores lie outside the middle 80% of the non-mated ones.

    They do not if a folder of many people has been taken for one person.
    """
    non_mated = np.sort(scores[link.non_mated & ~np.isnan(scores)])
    low = non_mated[len(non_mated) // 10]
    high = non_mated[-1 - len(non_mated) // 10]
    mated = scores[link.mated]
    return bool(((mated < low) | (mated > high)).mean() > 0.5)


def _compares_samples_with_themselves(link: PeopleLink, evidence: LinkEvidence, listed: bool) -> bool:
    """Return whether the same id on both sides is one sample twice, and so the ids are not those of people.

    Such trials all get the best score, and a matrix of them is symmetric. It is also true if none has a score.
    """
    scored = ~np.isnan(evidence.scores)
    mated = evidence.scores[link.mated & scored]
    non_mated = evidence.scores[link.non_mated & scored]
    if not len(mated):
        return True
    if not len(non_mated):
        return False
    is_constant = np.ptp(mated) <= 1e-3 * np.ptp(non_mated)
    if is_constant and (not listed or round(mated[0], 3) in (0, 1, 100)):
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
    """Record in a link the pairs of columns that tell instances apart, and unmate the trials across instances."""
    id_columns_used = [side.column for side in link.sides]
    possible = [
        column
        for column in evidence.table.columns.values()
        if column not in id_columns_used and _may_hold_instances(column)
    ]
    for left, right in combinations(possible[:20], 2):
        named = names_instance(left.name) and names_instance(right.name)
        names_pair_up = named or is_unnamed(left.name) or without_side(left.name) == without_side(right.name)
        if not names_pair_up or not left.distinct.is_in(right.distinct.implode()).any():
            continue
        if _unmate_if_instances(link, evidence, left.cells, right.cells, named):
            right_is_probe = is_unnamed(left.name) or probe_likeness(left.name) < probe_likeness(right.name)
            link.instance_columns.append((right, left) if right_is_probe else (left, right))


def _may_hold_instances(column: DataColumn) -> bool:
    """Return whether a column has few values, and holds neither a condition nor labels."""
    if not 0 < column.distinct_count <= MOST_INSTANCES or suggests(column.name, "condition"):
        return False
    return column.labels is None or names_instance(column.name)


def _find_instance_fields(link: PeopleLink, evidence: LinkEvidence) -> None:
    """Record in a link the neighbouring fields of its ids that tell instances apart, and unmate trials across them."""
    probe, reference = link.sides
    if probe.split is None or reference.split is None:
        return
    for position in range(len(probe.fields)):
        adjoins_the_others = not link.instance_fields or link.instance_fields[-1] == position - 1
        if position in probe.person_span or not adjoins_the_others:
            continue
        if _unmate_if_instances(link, evidence, probe.fields[position], reference.fields[position], named=False):
            link.instance_fields.append(position)


def _unmate_if_instances(
    link: PeopleLink, evidence: LinkEvidence, first: pl.Series, second: pl.Series, named: bool
) -> bool:
    """Return whether the values of the two sides are instances. If so, trials in which they differ cease to be mated.

    They are if one person's trials across different values are labelled, or score, as non-mated ones. `named` says
    that the columns are named as instances, which is enough where no labels say otherwise.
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
        # Left and right may be poses of one face, and then they match.
        shown_by_values = name_for_values(values) == "instance" and gap_across < 0.6
        shown_by_scores = bool(across.sum() >= 20) and gap_across < 0.25 and gap_within > 0.6
        are_instances = named or shown_by_values or shown_by_scores
    if are_instances:
        link.mated = within
    return are_instances


# ---- Links in which only one column names people


def _one_sided_links(
    column: DataColumn, ids: Sequence[DataColumn], labelled_mated: Bools, lookups: Lookups
) -> Iterator[PeopleLink]:
    """Yield the links in which only this one of the columns `ids` names people, as enrolled speakers' models do.

    The other side then holds samples, and the labels must mate each of them with at most one person.
    """
    finer = [other for other in ids if other is not column and other.distinct_count >= column.distinct_count]
    samples = max(finer, key=lambda other: (not other.is_unique, other.distinct_count), default=None)
    named = names_people(column.name) or not {"model", "modelid", "claimed"}.isdisjoint(words(column.name))
    is_probe = not is_unnamed(column.name) and suggests(column.name, "probe")

    sides = [LinkedSide.direct(column)]
    sides += [side for side in _sides_by_table(column, lookups) if side.sample_list and side.sample_list.is_sure]
    if lookups.subject_lists:
        sides += _sides_by_any_split(column)

    for side in sides:
        subject_list = lookups.subject_list_of(side.people)
        people_count = side.people.n_unique()
        mated_people = side.people.filter(labelled_mated)
        people_recur = samples is not None and mated_people.n_unique() < labelled_mated.sum()
        looks_like_people = side.is_direct and (named or (people_recur and people_count > _HANDFUL))
        if subject_list is None and not looks_like_people:
            continue
        if samples is not None:
            # Ids of one kind on both sides are samples, and no side's are people.
            people_ids = subject_list.ids.distinct if subject_list else column.distinct
            if share_known(samples.distinct, people_ids) > 0.3:
                continue
            if not is_constant_within(mated_people, samples.cells.filter(labelled_mated)):
                continue
        yield PeopleLink(
            probe=side if is_probe else None,
            reference=None if is_probe else side,
            mated=labelled_mated,
            non_mated=~labelled_mated,
            subject_list=subject_list,
            is_corroborated=True,
            nameless_ids=samples,
            merit=(subject_list is not None, named, people_count),
        )


def link_of_own_attempts(table: FilePreview, lookups: Lookups, score: DataColumn) -> PeopleLink | None:
    """Return the link of a log with one column of people, if no other could say whom they were compared with."""

    def holds_people(column: DataColumn) -> bool:
        return names_people(column.name) or lookups.subject_list_of(column.cells) is not None

    ids = []
    for column in id_columns(table):
        if column is score or suggests(column.name, "condition", "measurement"):
            continue
        if column.distinct_count > MOST_GROUPS or holds_people(column):
            ids.append(column)
    candidates = [column for column in ids if holds_people(column)]
    if not candidates:
        candidates = [column for column in ids if not column.is_unique or len(ids) == 1]
    if len(candidates) != 1 or suggests(candidates[0].name, "sample"):
        return None

    people = candidates[0]
    others = [column for column in ids if column is not people]
    if others and any(suggests(column.name, "probe", "reference") for column in ids):
        return None
    # Dates mark a log. Without them, the columns must have names, and any other ids must only number the rows.
    is_doubtful = any(is_unnamed(column.name) for column in ids) or not all(column.is_unique for column in others)
    if is_doubtful and not table.is_dated:
        return None
    return PeopleLink.one_person_per_row(people, lookups)
