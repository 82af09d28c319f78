"""1:N searches of vectors, in a gallery that is given or drawn."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.errors import InputError, suggestion
from evenmatch.plan.embeddings import DrawnGallery
from evenmatch.plan.model import Plan
from evenmatch.read.embeddings.grid import Tile, cut, span
from evenmatch.read.embeddings.samples import Samples
from evenmatch.read.people.population import MISSING, Population
from evenmatch.read.people.system_labels import group_rule
from evenmatch.read.searches.labels import label_of_each_person
from evenmatch.read.searches.model import CandidateBlock, Searches
from evenmatch.read.trials.instances import OTHER_INSTANCE, not_enrolled
from evenmatch.read.trials.model import Source


def draw_gallery(
    spec: DrawnGallery, subjects: Ints, population: Population, seed: int, key: str
) -> tuple[Bools, tuple[str, ...]]:
    """Which of the samples, sorted by subject, are enrolled, and any warning.

    The vectors play no part, so systems that share their samples get one gallery.
    """
    people, first, samples = np.unique(subjects, return_index=True, return_counts=True)
    random = np.random.default_rng(seed)
    turn, chosen = random.permutation(len(people)), first + random.integers(samples)
    pools, shares = {"the sample table": turn}, {"the sample table": 1.0}
    if spec.by is not None:
        grouping = population.groupings[spec.by]
        codes = grouping.codes[people[turn]]
        pools = {label: turn[codes == code] for code, label in enumerate(grouping.labels)}
        shares = spec.proportions or {g: 1.0 for g, pool in pools.items() if len(pool) and g != MISSING}
        if not shares:
            raise InputError(f"{key}.by: nobody has a value of {spec.by!r}. Name another variable.")
        if unknown := [group for group in shares if group not in pools]:
            raise InputError(
                f"{key}.proportions: {unknown[0]!r} is not a group of {spec.by}. {suggestion(unknown[0], pools)}"
            )
    quotas = _apportion(spec.subjects, shares)
    enrolled = np.zeros(len(subjects), bool)
    for group, quota in quotas.items():
        if quota > len(pools[group]):
            raise InputError(
                f"{key}: needs {quota:,} people from {group!r}, which has {len(pools[group]):,} with "
                f"vectors. Lower {key}.subjects."
            )
        enrolled[chosen[pools[group][:quota]]] = True
    uneven = spec.proportions is None and len(set(quotas.values())) > 1
    warning = (
        f"A gallery of {spec.subjects:,} people cannot be shared equally by {len(quotas)} groups, "
        "so some have one person more than others."
    )
    return enrolled, (warning,) if uneven else ()


def _apportion(total: int, shares: Mapping[str, float]) -> dict[str, int]:
    """Whole numbers by largest remainder. A tie goes to the group that is first by name."""
    groups = sorted(shares)
    exact = np.array([shares[group] for group in groups])
    exact = np.round(total * exact / exact.sum(), 6)
    quotas = np.floor(exact).astype(int)
    quotas[np.argsort(np.round(quotas - exact, 6), kind="stable")[: total - quotas.sum()]] += 1
    return dict(zip(groups, quotas.tolist(), strict=True))


def vector_searches(
    plan: Plan, system: str, samples: Samples, references: Bools, warnings: tuple[str, ...], side: int
) -> tuple[Searches, Bools, dict[str, int]]:
    """The searches, the samples that they are made with, and the samples left out, by reason.

    A failed reference stays enrolled and is never returned, and a failed probe gets an empty list.
    """
    spec, rule = plan.systems[system].embeddings, group_rule(plan, system)
    assert spec is not None
    itself = ~references & np.isin(samples.identities, samples.identities[references])
    visits = samples.subjects * (int(samples.sessions.max()) + 2) + samples.sessions
    same_session = ~references & ~itself & (samples.sessions >= 0) & np.isin(visits, visits[references])
    instances = pl.Series(samples.instances).replace(-1, None)
    other = not_enrolled(samples.subjects, instances, samples.subjects[references], instances.filter(references))
    other = other & ~(references | itself | same_session)
    probes = ~(references | itself | same_session | other)
    if not probes.any():
        raise InputError(
            f"{spec.path}: every probe is a reference too, or shares a session with its subject's reference, "
            f"so there are no searches. Add probes, or check systems.{system}.embeddings.session."
        )
    searched, enrolled = samples.take(probes), samples.take(references)
    labels = searched.labels
    if rule and rule.side == "reference":
        assert enrolled.labels is not None
        labels = label_of_each_person(enrolled.subjects, enrolled.labels, rule, spec.path)
    usable = np.flatnonzero(~searched.failed)
    reader = _SearchReader(usable, searched.take(usable), enrolled.take(~enrolled.failed))
    parts = [
        Tile(rows, columns)
        for rows in cut(range(len(usable)), side)
        for columns in _whole_people(reader.gallery.subjects, side)
    ]
    searches = Searches(
        enrolled.subjects,
        searched.subjects,
        np.isin(searched.subjects, enrolled.subjects),
        Source(reader, parts, spec.path, len(usable) * len(np.unique(reader.gallery.subjects))),
        table=None,
        complete=True,
        labels=labels,
        warnings=warnings,
        conditions=searched.conditions.levels,
        baseline=samples.conditions.baseline,
        of_people=samples.conditions.of_people,
    )
    reasons = {"self_comparison": itself, "same_session": same_session, OTHER_INSTANCE: other}
    return searches, probes, {reason: int(marked.sum()) for reason, marked in reasons.items()}


def _whole_people(subjects: Ints, side: int) -> list[range]:
    """Ranges of about a tile's width that split nobody's references."""
    edges = np.unique(np.searchsorted(subjects, subjects[::side])).tolist()
    return [range(start, stop) for start, stop in pairwise([*edges, len(subjects)])]


@dataclass(frozen=True)
class _SearchReader:
    searches: Ints
    """The search that each probe makes."""
    probes: Samples
    gallery: Samples

    def read(self, part: object, /) -> Iterator[CandidateBlock]:
        assert isinstance(part, Tile)
        rows, columns = span(part.rows), span(part.columns)
        scorer = self.probes.scorer
        scores: Floats = scorer.matrix(scorer.vectors(rows), self.gallery.scorer.vectors(columns))
        people, starts = np.unique(self.gallery.subjects[columns], return_index=True)
        if len(people) < len(part.columns):
            scores = np.maximum.reduceat(scores, starts, axis=1)
        yield CandidateBlock(self.searches[rows], people, scores)
