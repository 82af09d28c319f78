"""Whose each trial is. Every way from the columns to people is tried, and the labels, tables and scores decide."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats
from evenmatch.draft.columns import Column, separation, share_in, steadiness
from evenmatch.draft.files import Seen, is_unnamed
from evenmatch.draft.lookups import Lookups, Roster, SampleList
from evenmatch.draft.names import (
    name_for,
    names_instance,
    names_people,
    probe_likeness,
    suggests,
    without_side,
    words,
)
from evenmatch.draft.patterns import Cut, cuts
from evenmatch.draft.roles import id_columns

HANDFUL = 5
_MOST_INSTANCES = 10
_MOST_GROUPS = 20


@dataclass(frozen=True)
class Side:
    """A way from a column to people: its own values, a sample table, or some fields of its ids."""

    column: Column
    people: pl.Series
    samples: SampleList | None = None
    cut: Cut | None = None
    span: range = range(0)
    fields: Sequence[pl.Series] = ()

    @property
    def is_direct(self) -> bool:
        return self.samples is None and self.cut is None


@dataclass
class Link:
    """The people of a table's trials. In a log the two sides are one, and a side that names nobody is None."""

    probe: Side | None
    reference: Side | None
    mated: Bools
    non_mated: Bools
    roster: Roster | None = None
    instance_fields: list[int] = field(default_factory=list)
    """The fields of the ids that tell one person's eyes or fingers apart."""
    instance_columns: list[tuple[Column, Column]] = field(default_factory=list)
    """The probe's and the reference's columns that do."""
    is_plain: bool = False
    """Whether the columns are named as people's, or a subject table lists them as they stand."""
    other_sample: Column | None = None
    """The ids on a side that names nobody."""
    unexplained: bool = False
    """Whether the labels call many trials non-mated that have one person on both sides."""
    merit: tuple[float, ...] = ()

    @classmethod
    def of_one(cls, people: Column, lookups: Lookups) -> "Link":
        """For rows that each name one person, and are mated if they are trials."""
        side, every = Side(people, people.cells), np.ones(len(people.cells), np.bool_)
        return cls(side, side, every, ~every, lookups.roster_of(people.cells))

    def along(self, ids: Column) -> "Link":
        """The same cut of ids into fields, for a column with a row to each sample."""
        own = self.sides[0]
        assert own.cut is not None
        side = next(side for side in _by_cut(ids, own.cut) if side.span == own.span)
        return replace(self, probe=side, reference=side)

    @property
    def is_log(self) -> bool:
        return self.probe is self.reference

    @property
    def sides(self) -> list[Side]:
        return [side for side in (self.probe, self.reference) if side is not None]


@dataclass(frozen=True)
class Evidence:
    seen: Seen
    lookups: Lookups
    scores: Floats
    labels: Bools | None
    """Which trials the table calls mated."""


def best_link(evidence: Evidence, skip: Sequence[Column]) -> Link | None:
    ids = [column for column in id_columns(evidence.seen) if column not in skip]
    links = [link for one, other in combinations(ids, 2) for link in _two_sided(evidence, one, other)]
    if links:
        return max(links, key=lambda link: link.merit)
    return _one_sided(evidence, ids) if evidence.labels is not None and not evidence.labels.all() else None


def _by_table(column: Column, lookups: Lookups) -> list[Side]:
    lists = [found for found in lookups.samples if share_in(column.distinct, found.sample.distinct) >= 0.5]
    return [Side(column, found.people(column.cells), found) for found in lists]


def _by_cut(column: Column, cut: Cut) -> list[Side]:
    fields = cut.apply(column.cells)
    sides = []
    for span in cut.spans():
        between = cut.fields[span[0]][1].strip("[]\\")[:1]
        people = pl.select(pl.concat_str([fields[at] for at in span], separator=between)).to_series()
        sides.append(Side(column, people, None, cut, span, fields))
    return sides


def _ways(one: Column, other: Column, lookups: Lookups) -> Iterator[tuple[Side, Side]]:
    """The plainest first."""
    direct = Side(one, one.cells), Side(other, other.cells)
    yield direct
    for first, second in product([direct[0], *_by_table(one, lookups)], [direct[1], *_by_table(other, lookups)]):
        if first.is_direct != second.is_direct or (first.samples and first.samples is second.samples):
            yield first, second
    if min(one.count, other.count) < 3 or (one.is_numeric and other.is_numeric):
        return
    for cut in cuts(pl.concat([one.distinct[:10_000], other.distinct[:10_000]])):
        yield from zip(_by_cut(one, cut), _by_cut(other, cut), strict=True)
    yield from ((direct[0], side) for cut in cuts(other.distinct) for side in _by_cut(other, cut))
    yield from ((side, direct[1]) for cut in cuts(one.distinct) for side in _by_cut(one, cut))


def _two_sided(evidence: Evidence, one: Column, other: Column) -> Iterator[Link]:
    if evidence.seen.form == "openbr" and "probe_list" not in evidence.seen.extra:
        return
    for first, second in _ways(one, other, evidence.lookups):
        lean = [0 if is_unnamed(column.name) else probe_likeness(column.name) for column in (one, other)]
        # Where the names do not say, the reference comes first, or is the side that names people outright.
        turned = lean[0] > lean[1] or (lean[0] == lean[1] and second.is_direct and not first.is_direct)
        if link := _tried(evidence, *((first, second) if turned else (second, first))):
            yield link


def _tried(evidence: Evidence, probe: Side, reference: Side) -> Link | None:
    """The link, unless the evidence is against it or there is none for it."""
    scores, labels, sides = evidence.scores, evidence.labels, (probe, reference)
    equal = probe.people == reference.people
    same, different = equal.fill_null(False).to_numpy(), (~equal).fill_null(False).to_numpy()
    named = all(side.is_direct and names_people(side.column.name) for side in sides)
    named = named and without_side(probe.column.name) == without_side(reference.column.name)
    if not (probe.is_direct or reference.is_direct):
        same = same & (probe.column.cells != reference.column.cells).fill_null(True).to_numpy()
    if not named and (not same.any() or equal.null_count() > len(equal) / 2 or _has_instance(probe)):
        return None
    if probe.is_direct != reference.is_direct and not different.any():
        return None  # These are one side's sample and its person.
    link = Link(probe, reference, same, different)
    _find_instances(link, evidence)
    confirmed = False
    if labels is not None:
        if not named and (different & labels).sum() > 0.05 * labels.sum():
            return None
        link.unexplained = bool((link.mated & ~labels).sum() > 0.02 * link.mated.sum())
        confirmed = bool(labels.any() and not labels.all() and not link.unexplained)
        link.mated = link.mated & labels
    people = pl.concat([probe.people, reference.people]).n_unique()
    roster = evidence.lookups.roster_of(probe.people, reference.people)
    link.roster = roster = roster or (evidence.lookups.roster_of(reference.people) if named or confirmed else None)
    guessed = any(side.samples and not side.samples.is_sure for side in sides)
    listed = roster is not None and not guessed and (people > HANDFUL or people >= roster.ids.count / 2)
    if not (named or confirmed):
        if (probe.is_direct or reference.is_direct) and _compares_with_itself(evidence, link, listed):
            return None
        gap = abs(separation(scores, link.mated, different))
        clear = gap > 0.3 and (people > _MOST_GROUPS or (people > HANDFUL and _is_one_population(link, scores)))
        by_table = any(side.samples for side in sides) and not guessed
        if not (listed or by_table or clear):
            return None
    used = (link.mated | different) & ~np.isnan(scores)
    varied = used.any() and np.ptp(scores[used]) > 0 and link.mated[used].any() and different[used].any()
    fit = abs(np.corrcoef(link.mated[used], scores[used])[0, 1]) if varied else 0.0
    link.is_plain = named or (listed and probe.is_direct and reference.is_direct)
    borne_out = named and bool(link.mated.any()) and (listed or evidence.lookups.likeliest is None)
    link.merit = (borne_out, confirmed, listed, round(float(fit), 2), not _splits_groups(probe, reference))
    return link


def _has_instance(side: Side) -> bool:
    return any(name_for(side.fields[at].drop_nulls().unique()[:30]) == "instance" for at in side.span)


def _splits_groups(probe: Side, reference: Side) -> bool:
    """Whether a person would be in two groups, as when each group's folder numbers its people from 1."""
    outside = [probe.fields[at] for at in range(probe.span[0])] if probe.cut and reference.cut else []
    groups = [own for own in outside if name_for(own.drop_nulls().unique()[:30]) not in (None, "instance")]
    return any(steadiness(own, probe.people) < 1 for own in groups)


def _is_one_population(link: Link, scores: Floats) -> bool:
    """False where most "mated" trials score like the others, as they do if a folder of people is taken for one."""
    ranked = np.sort(scores[link.non_mated & ~np.isnan(scores)])
    low, high = ranked[[len(ranked) // 10, -1 - len(ranked) // 10]]
    return bool(((scores[link.mated] < low) | (scores[link.mated] > high)).mean() > 0.5)


def _compares_with_itself(evidence: Evidence, link: Link, listed: bool) -> bool:
    """Whether the same id on both sides is one sample twice, which always gets the best score."""
    own, others = (evidence.scores[rows & ~np.isnan(evidence.scores)] for rows in (link.mated, link.non_mated))
    if not len(own) or not len(others):
        return not len(own)
    if np.ptp(own) <= 1e-3 * np.ptp(others) and (not listed or round(own[0], 3) in (0, 1, 100)):
        return True
    if evidence.seen.layout != "matrix":
        return False
    trials = pl.DataFrame({"a": link.sides[0].people, "b": link.sides[1].people, "score": evidence.scores})
    turned = trials.join(trials.rename({"a": "b", "b": "a"}), on=["a", "b", "score"], how="semi")
    return len(turned) > 0.98 * len(trials) and len(np.unique(others)) > 10


def _find_instances(link: Link, evidence: Evidence) -> None:
    """Sets aside the trials of one person's different eyes or fingers."""
    probe, reference = link.sides
    few = [own for own in evidence.seen.columns.values() if 0 < own.count <= _MOST_INSTANCES]
    few = [own for own in few if own not in (probe.column, reference.column) and not suggests(own.name, "condition")]
    for one, other in combinations([own for own in few if own.labels is None or names_instance(own.name)][:20], 2):
        told = names_instance(one.name) and names_instance(other.name)
        paired = told or is_unnamed(one.name) or without_side(one.name) == without_side(other.name)
        paired = paired and one.distinct.is_in(other.distinct.implode()).any()
        if paired and _tells_apart(link, evidence, one.cells, other.cells, told):
            turned = is_unnamed(one.name) or probe_likeness(one.name) < probe_likeness(other.name)
            link.instance_columns.append((other, one) if turned else (one, other))
    for at in range(len(probe.fields)) if probe.cut and reference.cut else ():
        adjoins = at not in probe.span and link.instance_fields[-1:] in ([], [at - 1])
        if adjoins and _tells_apart(link, evidence, probe.fields[at], reference.fields[at], False):
            link.instance_fields.append(at)


def _tells_apart(link: Link, evidence: Evidence, ours: pl.Series, theirs: pl.Series, told: bool) -> bool:
    """Whether one person's trials across these values are no mated ones. If so, the link loses them."""
    values = pl.concat([ours, theirs]).drop_nulls().unique()
    differ = link.mated & (ours != theirs).fill_null(False).to_numpy()
    alike, scores = link.mated & ~differ, evidence.scores
    if not 1 < len(values) <= _MOST_INSTANCES or not alike.any():
        return False
    if evidence.labels is not None and differ.any():
        shown = not evidence.labels[differ].any()
    else:
        across, within = (abs(separation(scores, rows, link.non_mated)) for rows in (differ, alike))
        # Left and right may be poses of one face, and then they match.
        likely = name_for(values) == "instance" and across < 0.6
        shown = told or likely or (differ.sum() >= 20 and across < 0.25 and within > 0.6)
    link.mated = alike if shown else link.mated
    return bool(shown)


def _one_sided(evidence: Evidence, ids: Sequence[Column]) -> Link | None:
    """Where only the models name people, each sample on the other side is mated with at most one of them."""
    labels, lookups, links = evidence.labels, evidence.lookups, []
    assert labels is not None
    for column in ids if evidence.seen.form != "openbr" else ():
        others = [own for own in ids if own is not column and own.count >= column.count]
        other = max(others, key=lambda own: (not own.is_unique, own.count), default=None)
        sure = [side for side in _by_table(column, lookups) if side.samples and side.samples.is_sure]
        cut = (side for cut in cuts(column.distinct) for side in _by_cut(column, cut))
        for side in (Side(column, column.cells), *sure, *(cut if lookups.rosters else ())):
            roster, people = lookups.roster_of(side.people), side.people.n_unique()
            told = names_people(column.name) or {"model", "modelid", "claimed"} & set(words(column.name))
            linked = other is not None and steadiness(side.people.filter(labels), other.cells.filter(labels)) == 1
            repeated = other is not None and side.people.filter(labels).n_unique() < labels.sum()
            likely = roster or (side.is_direct and (told or (repeated and people > HANDFUL)))
            # Ids of one kind on both sides are samples, and no side's are people.
            alike = (
                other is not None and share_in(other.distinct, roster.ids.distinct if roster else column.distinct) > 0.3
            )
            if likely and not alike and (linked or other is None):
                is_probe = not is_unnamed(column.name) and suggests(column.name, "probe")
                link = Link(side if is_probe else None, None if is_probe else side, labels, ~labels, roster)
                link.other_sample, link.merit = other, (roster is not None, bool(told), people)
                links.append(link)
    return max(links, key=lambda link: link.merit, default=None)


def own_attempts(seen: Seen, lookups: Lookups, skip: Sequence[Column]) -> Link | None:
    """A log with one column of people, and no other that could say whom they were compared with."""
    ids = [
        column
        for column in id_columns(seen)
        if column not in skip and not suggests(column.name, "condition", "measurement")
        if column.count > 20 or names_people(column.name) or lookups.roster_of(column.cells)
    ]
    people = [column for column in ids if names_people(column.name) or lookups.roster_of(column.cells)]
    people = people or [column for column in ids if not column.is_unique] or [own for own in ids if len(ids) == 1]
    dated = seen.is_dated
    if len(people) != 1 or any(is_unnamed(own.name) and not dated for own in ids):
        return None
    (column,) = people
    others = [own for own in ids if own is not column]
    if any(suggests(own.name, "probe", "reference") for own in (ids if others else ())):
        return None
    if suggests(column.name, "sample") or (not dated and any(not own.is_unique for own in others)):
        return None
    return Link.of_one(column, lookups)
