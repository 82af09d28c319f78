"""The worst-served combinations of up to three attributes, as leads for a planned study."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenmatch._arrays import Bools, Ints
from evenmatch.analysis.explain.stratification import Stratification, some_of
from evenmatch.analysis.metric import Counts, Metric
from evenmatch.analysis.needs import ByLevel, Steps
from evenmatch.analysis.rates import rate_of
from evenmatch.analysis.study import Measured, Study
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.read.people.population import MISSING, Grouping
from evenmatch.result.base import finite, joined
from evenmatch.result.explain import SubgroupRow
from evenmatch.result.results import Results
from evenmatch.result.study import NoteRow
from evenmatch.stats import mover
from evenmatch.stats.subgroups.candidates import Attribute, Candidates, TooManyCandidatesError
from evenmatch.stats.subgroups.scan import PairErrors, Pairs, Scan, Shuffler, SubjectErrors, pairing_attributes
from evenmatch.tally.pair_list import PairList

MAX_VARIABLES = 12
MAX_CANDIDATES = 50_000
LEAST_SUBJECTS = 30
"""Inside a subgroup, and outside it."""
_LISTED = 3
_INSIDE, _OUTSIDE, _UNUSED = _PLACES = ("inside", "outside", "unused")


@dataclass(frozen=True)
class _Division:
    """People inside a subgroup and outside it, in one metric's trials."""

    metric: Metric
    description: str
    variables: str
    grouping: Grouping

    @property
    def needs(self) -> list[ByLevel]:
        return [ByLevel(self.grouping)] if metric_entry(self.metric.name).paired else []

    def counts(self, place: str) -> Counts | None:
        strata = Stratification(self.grouping, []).strata(self.metric) or {}
        return strata.get((), {}).get(place)


@dataclass(frozen=True)
class _Search:
    leaders: Sequence[tuple[_Division, float]]
    """With their p-values."""
    held_out: _Division | None
    candidates: int
    note: str | None


def search_subgroups(study: Study, results: Results, measured: Measured) -> Steps:
    plan = study.plan
    assert plan.subgroups is not None
    names = list(dict.fromkeys(plan.subgroups.variables or plan.variables))
    if not 0 < len(names) <= MAX_VARIABLES:
        raise InputError(
            f"subgroups: the search takes from 1 to {MAX_VARIABLES} variables, and this plan gives it {len(names)}. "
            "List those to search in subgroups.variables."
        )
    # Refuse too large a search before any trial is read.
    _candidates(plan, _attributes(study, names, np.arange(len(study.population))))
    yield []

    searches = []
    for metric in measured.metrics:
        found = _search(study, measured, metric, names) if metric.overall.errors.any() else None
        if isinstance(found, str):
            text = f"No subgroups were searched for {metric_entry(metric.name).short}, since {found}."
            results.add([NoteRow(system=measured.system, level="note", text=text)])
        elif found:
            searches.append(found)
    divisions = [each for search in searches for each in (*(one for one, _ in search.leaders), search.held_out) if each]
    yield [need for division in divisions for need in division.needs]

    for search in searches:
        results.add(_rows(plan, search))


def _attributes(study: Study, names: Sequence[str], people: Ints) -> list[Attribute]:
    attributes = []
    for name in names:
        grouping, variable = study.population.groupings[name], study.plan.variables.get(name)
        if variable and variable.continuous and grouping.values is not None:
            attributes.append(Attribute.continuous(name, grouping.values[people]))
        else:
            labels = [label for label in grouping.labels if label != MISSING]
            attributes.append(Attribute.categorical(name, grouping.codes[people].astype(np.intp), labels))
    return attributes


def _candidates(plan: Plan, attributes: Sequence[Attribute], fixed: Sequence[str] = ()) -> Candidates | None:
    try:
        return Candidates.of(attributes, max(LEAST_SUBJECTS, plan.analysis.min_subjects), MAX_CANDIDATES, fixed)
    except TooManyCandidatesError:
        raise InputError(
            f"subgroups: these variables make more than {MAX_CANDIDATES:,} subgroups, which is the limit. List fewer "
            "in subgroups.variables, or merge a variable’s groups with `map`."
        ) from None


def _among(pairs: PairList, people: Ints) -> tuple[Pairs, Ints]:
    """The pairs by position in `people`, and their counts."""
    kept = pairs.count > 0
    return Pairs(*(np.searchsorted(people, side[kept]) for side in (pairs.probe, pairs.reference))), pairs.count[kept]


def _search(study: Study, measured: Measured, metric: Metric, names: Sequence[str]) -> _Search | str:
    """The search of one metric, or why there is none."""
    plan, counts, people = study.plan, metric.overall, metric.overall.subjects
    generator = np.random.default_rng(plan.analysis.seed)
    first_half = generator.permutation(len(study.population))[people] % 2 == 0
    if counts.independent:
        return "the trials name nobody"
    fixed, false_matches = [], None
    if metric_entry(metric.name).paired:
        if measured.pairs is None or measured.false_matches is None:
            return "too many pairs of people have an error to keep them apart"
        every = _attributes(study, list(dict.fromkeys((*plan.variables, *names))), people)
        fixed = pairing_attributes(every, *_among(measured.pairs, people), generator)
        false_matches = _among(measured.false_matches, people)[0]
    chosen_by = [attribute.name for attribute in fixed]
    if set(chosen_by) >= set(names):
        return f"the pairs were chosen by {some_of(chosen_by)}, which leaves no variable to shuffle"
    if (candidates := _candidates(plan, _attributes(study, names, people), chosen_by)) is None:
        return f"none has {max(LEAST_SUBJECTS, plan.analysis.min_subjects)} people inside it and as many outside"
    errors = (
        SubjectErrors.of(counts.trials, counts.errors)
        if false_matches is None
        else PairErrors.of(counts.trials, false_matches, len(candidates), generator)
    )
    scan = Scan(candidates, errors, Shuffler(counts.trials, fixed, generator))

    def division(index: int, title: str, used: Bools) -> _Division:
        codes = np.full(len(study.population), _PLACES.index(_UNUSED))
        codes[people[used]] = np.where(candidates.inside(index)[used], *map(_PLACES.index, (_INSIDE, _OUTSIDE)))
        grouping = Grouping(f"({title} of {metric.name})", _PLACES, codes)
        return _Division(metric, candidates.description(index), "+".join(candidates.variables(index)), grouping)

    everyone, pick = np.ones(len(people), bool), scan.best_among(first_half)
    note = (
        f"The pairs were chosen by {some_of(chosen_by)}, so the search looks only for what goes beyond "
        f"{'that variable' if len(fixed) == 1 else 'those variables'}."
    )
    return _Search(
        [(division(index, f"subgroup {index}", everyone), scan.p_value(index)) for index in scan.leaders(_LISTED)],
        None if pick is None else division(pick, "held-out subgroup", ~first_half),
        len(candidates),
        note if fixed else None,
    )


def _rows(plan: Plan, search: _Search) -> Iterator[SubgroupRow]:
    for rank, (division, p_value) in enumerate(search.leaders, 1):
        counts = division.counts(_INSIDE)
        assert counts is not None
        rate, columns = rate_of(plan, counts), _held_out(plan, search.held_out) if rank == 1 else {}
        yield SubgroupRow(
            system=division.metric.system, metric=division.metric.name, rank=rank, description=division.description,
            variables=division.variables, subjects=rate.subjects, trials=int(rate.trials), errors=int(rate.errors),
            estimate=finite(rate.value), p_value=p_value, significant=p_value < plan.analysis.alpha,
            candidates=search.candidates, note=joined(search.note, columns.pop("note", None)), **columns,
        )  # fmt: skip


def _held_out(plan: Plan, pick: _Division | None) -> dict[str, Any]:
    inside, outside = (pick.counts(_INSIDE), pick.counts(_OUTSIDE)) if pick else (None, None)
    if pick is None or inside is None or outside is None:
        return {"note": "Half of the people are too few to give a held-out effect."}
    rate, rest = rate_of(plan, inside), rate_of(plan, outside)
    lower, upper = mover.ratio(rate, rest, plan.analysis.alpha)
    return {
        "held_out_description": pick.description, "held_out_ratio": rate.value / rest.value if rest.errors else None,
        "held_out_lower": finite(lower), "held_out_upper": finite(upper),
    }  # fmt: skip
