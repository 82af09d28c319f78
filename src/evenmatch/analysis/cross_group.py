"""FMR for each pairing of a probe's group with a reference's group (6.2.2)."""

from collections.abc import Iterator

import numpy as np

from evenmatch._arrays import Floats, Ints
from evenmatch.analysis.false_matches import FalseMatches, Side, pair_trials_squared
from evenmatch.analysis.metric import caution
from evenmatch.plan.model import Plan
from evenmatch.read.people.population import Grouping
from evenmatch.result.rates import CrossGroupRow
from evenmatch.stats.rates import Designs, Rates
from evenmatch.tally.counters import run_starts, summed, values_at
from evenmatch.tally.pair_list import PairList


def cross_group_rows(
    plan: Plan, system: str, source: FalseMatches, grouping: Grouping, ordered: bool
) -> Iterator[CrossGroupRow]:
    """All cells at once, since a variable of many groups has very many. Unordered pairs give a symmetric matrix."""
    keys, trials = _by_cell_and_person(source.trials, grouping, ordered)
    if not len(keys):
        return
    errors = values_at(*_by_cell_and_person(source.errors, grouping, ordered), keys)
    starts = run_starts(keys // len(grouping.codes))
    cells, people = keys[starts] // len(grouping.codes), np.diff(starts, append=len(keys))
    n, x = np.add.reduceat(trials, starts) // 2, np.add.reduceat(errors, starts) // 2
    listed, wrong, anonymous = source.trials.pairs, source.errors.pairs, source.population.anonymous
    assert listed is not None
    if anonymous:
        rates, people = Rates.independent(x, n), n
    else:
        own = np.arange(len(cells)).repeat(people)
        q = pair_trials_squared(own, trials, *_pair_sums(listed, grouping, ordered, cells), listed)
        sizes, residuals = np.square(trials, dtype=np.float64), np.square(errors - (x / n)[own] * trials)
        m2, m4, s2, s4 = (np.add.reduceat(terms, starts) for terms in (sizes, sizes**2, residuals, residuals**2))
        rates = Rates.from_sums(
            Designs.from_sums(n, second=m2, fourth=m4, most=np.maximum.reduceat(trials, starts), pair_trials_squared=q),
            x, second=s2, fourth=s4, pair_trials_squared=q, published=plan.analysis.interval == "korn_graubard",
            pair_errors_squared=0.0 if wrong is None else _pair_sums(wrong, grouping, ordered, cells)[1],
        )  # fmt: skip
    tail = plan.analysis.alpha / 2
    columns = people, n, x, rates.lower(tail), rates.upper(tail), rates.degenerate, rates.freedom
    found = dict(zip(cells.tolist(), zip(*(column.tolist() for column in columns), strict=True), strict=True))
    size = len(grouping.labels)
    if not ordered:
        found |= {cell % size * size + cell // size: row for cell, row in found.items()}
    for cell, (subjects, count, wrongly, lower, upper, degenerate, freedom) in sorted(found.items()):
        yield CrossGroupRow(
            system=system, variable=grouping.name, probe_group=grouping.labels[cell // size],
            reference_group=grouping.labels[cell % size], subjects=subjects, trials=count, errors=wrongly,
            estimate=wrongly / count, lower=lower, upper=upper,
            note=caution(degenerate, anonymous, freedom, wrong is not None),
        )  # fmt: skip


def _cell(probe: Ints, reference: Ints, size: int, ordered: bool) -> Ints:
    return probe * size + reference if ordered else np.minimum(probe, reference) * size + np.maximum(probe, reference)


def _by_cell_and_person(side: Side, grouping: Grouping, ordered: bool) -> tuple[Ints, Ints]:
    """Ascending keys `cell * subjects + subject`, and their counts."""
    subjects, role, partner, counts = side.counts.by_partner(grouping.name)
    own = grouping.codes.astype(np.int64)[subjects]
    cells = _cell(np.where(role, partner, own), np.where(role, own, partner), len(grouping.labels), ordered)
    order = np.argsort(cells.astype(np.min_scalar_type(len(grouping.labels) ** 2)), kind="stable")
    return summed((cells * len(grouping.codes) + subjects)[order], counts[order])


def _pair_sums(pairs: PairList, grouping: Grouping, ordered: bool, cells: Ints) -> tuple[Floats, Floats]:
    """For some cells, the listed pairs' counts and the sum of their squares. Within a group, pairs have no order."""
    size, codes = len(grouping.labels), grouping.codes.astype(np.int64)
    probe, reference = codes[pairs.probe], codes[pairs.reference]
    squares = (
        np.where(probe == reference, pairs.squares, np.square(pairs.count, dtype=float)) if ordered else pairs.squares
    )
    own = _cell(probe, reference, size, ordered)
    totals, squares = (np.bincount(own, terms, size**2)[cells].astype(float) for terms in (pairs.count, squares))
    return totals, squares
