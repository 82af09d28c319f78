"""Trying a draft on the data with the readers of an evaluation, and on only part of a long file."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import cast

import numpy as np

from evenmatch.draft.keys import Draft, Open, listing, plain
from evenmatch.draft.names import kind_of
from evenmatch.errors import InputError
from evenmatch.plan.files import TableFile
from evenmatch.plan.load import parse_plan
from evenmatch.plan.model import Plan
from evenmatch.read.embeddings.sources import read_embeddings
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.table import Table
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.population import Grouping, Population
from evenmatch.read.people.subjects import read_population
from evenmatch.read.searches.sources import read_searches
from evenmatch.read.transactions.log import read_log
from evenmatch.read.trials.comparisons import read_comparisons, without_facts
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED, Block, Source, Trials
from evenmatch.read.trials.views import View

_MOST_ROWS = 2_000_000
_MOST_PARTS = 4
_LONG = (".comparisons", ".key", ".pairs", ".candidates")


@dataclass
class Outcome:
    seen: list[str] = field(default_factory=list)
    """A line for each system and variable."""
    error: str | None = None
    sampled: bool = False


class _Excerpt(View):
    """The first batch of a few parts or, where two files must stay in step, the first rows."""

    def __init__(self, table: Table, in_step: bool) -> None:
        super().__init__(table)
        chosen = np.unique(np.linspace(0, len(table.parts) - 1, _MOST_PARTS).astype(int))
        self.parts, self.rows = [None] if in_step else [table.parts[at] for at in chosen], _MOST_ROWS

    def read(self, part: object, text: Sequence[str] = (), numbers: Sequence[str] = ()) -> Iterator[Batch]:
        if part is not None:
            yield from islice(self.table.read(part, text, numbers), _MOST_PARTS // len(self.parts))
            return
        left = _MOST_ROWS // 4
        for batch in self.table.batches(text, numbers):
            yield batch.take(np.arange(min(left, len(batch))))
            if (left := left - len(batch)) <= 0:
                return


class _Sampling(Inputs):
    sampled = False
    keyed = False
    long_keys: frozenset[str] = frozenset()

    def table(
        self, spec: TableFile | str | tuple[str, ...], key: str, expect: Iterable[str] = (), layout: str | None = None
    ) -> Table:
        table = super().table(spec, key, expect, layout)
        is_key = key.endswith(".key")
        if not (key in self.long_keys if is_key else key.endswith(_LONG) and table.rows > _MOST_ROWS):
            return table
        self.sampled, self.long_keys = True, self.long_keys | {f"{key}.key"}
        self.keyed |= is_key
        return cast(Table, _Excerpt(table, in_step=is_key or getattr(spec, "key", None) is not None))


def as_plan(draft: Draft) -> Plan:
    """With a stand-in for each open key."""
    return parse_plan({"format": 1, **plain(draft.tables)}, "the draft")


def try_draft(draft: Draft, folder: Path) -> Outcome:
    """Leaves a key open where the draft runs and yet seems to misread the files."""
    outcome = _run(draft, folder)
    if outcome.error and (draft.conditions or draft.monitor):
        unconditioned = replace(draft, conditions={}, monitor={})
        if (without := _run(unconditioned, folder)).error is None:
            draft.conditions, draft.monitor = {}, {}
            draft.notes.append(f"No conditions or periods are drafted, since they could not be read: {outcome.error}")
            return without
    return outcome


def _run(draft: Draft, folder: Path) -> Outcome:
    outcome, inputs = Outcome(), _Sampling(folder)
    try:
        plan = as_plan(draft)
        population = read_population(plan, inputs)
        present = np.zeros(len(population), np.bool_)
        for name in plan.systems:
            outcome.seen += [f"{name}: {line}" for line in _system(draft, plan, name, inputs, population, present)]
        for name, grouping in _without_twins(draft, population.groupings).items():
            sizes = np.bincount(grouping.codes[present], minlength=len(grouping.labels))
            counted = (f"{label} ({size:,})" for label, size in zip(grouping.labels, sizes, strict=True) if size)
            outcome.seen.append(f"{name}: {listing(grouping.labels if population.anonymous else counted, 12)}")
    except InputError as error:
        if inputs.keyed:
            draft.notes.append("The scores and their key are too long to be paired here. The evaluation checks them.")
        else:
            outcome.error = str(error)
    outcome.sampled = inputs.sampled
    return outcome


def _without_twins(draft: Draft, groupings: Mapping[str, Grouping]) -> dict[str, Grouping]:
    """A benchmark often gives one grouping several times over, and every finding would be told as often."""
    if "path" in draft.subjects:
        return dict(groupings)
    kept: dict[str, Grouping] = {}
    for name in sorted(groupings, key=lambda name: kind_of(name) is None):
        own = groupings[name]
        twins = (
            other
            for other, theirs in kept.items()
            if kind_of(name) in (None, kind_of(other))
            and len(own.labels) == len(theirs.labels) == np.unique([own.codes, theirs.codes], axis=1).shape[1]
            # Two groups may coincide by a fault of the study's design, which the report must show.
            and (len(own.labels) > 2 or own.labels == theirs.labels)
        )
        if twin := next(twins, None):
            del draft.variables[name]
            draft.notes.append(f"{name} is left out, since it groups people just as {twin} does.")
        else:
            kept[name] = own
    return {name: own for name, own in groupings.items() if name in kept}


def _system(
    draft: Draft, plan: Plan, name: str, inputs: _Sampling, population: Population, present: np.ndarray
) -> Iterator[str]:
    system = plan.systems[name]
    if system.comparisons:
        source = without_facts(read_comparisons(plan, name, inputs, population))
        yield _trials(draft, name, source, inputs, population, present)
    if system.embeddings:
        vectors = read_embeddings(plan, name, inputs, population)
        present[vectors.subjects] = True
        trials = _trials(draft, name, vectors.unscored or vectors.trials, inputs, population, present)
        yield f"{len(vectors.subjects):,} vectors; {trials}"
    if system.identification:
        searches = read_searches(plan, name, inputs, population)
        rows = sum(len(batch) for part in searches.candidates.parts for batch in searches.candidates.reader.read(part))
        present[searches.subjects] = True
        mated = int(searches.mated.sum())
        yield (
            f"{len(np.unique(searches.subjects)):,} people, {mated:,} mated and {len(searches.mated) - mated:,} "
            f"non-mated searches, {rows:,} candidates, a gallery of {len(searches.gallery):,}"
        )
    if system.transactions:
        log = read_log(plan, name, inputs, population)
        present |= log.present
        yield f"{int(log.present.sum()):,} people, {len(log.transactions):,} transactions"


def _trials(
    draft: Draft, name: str, source: Source[Trials | Block], inputs: _Sampling, population: Population,
    present: np.ndarray,
) -> str:  # fmt: skip
    kinds, aside, failed = np.zeros(ATTACK + 1, np.int64), Counter[str](), 0
    people = np.zeros(len(population), np.bool_)
    for batch in (batch for part in source.parts for batch in source.reader.read(part)):
        people[batch.probe] = people[batch.reference] = True
        if isinstance(batch, Block):
            kinds[NON_MATED] += len(batch)
        else:
            kinds += np.bincount(batch.kind, minlength=len(kinds))
            failed += int(np.isnan(batch.score).sum())
            aside.update(batch.set_aside)
        if kinds.sum() > 10 * _MOST_ROWS:
            inputs.sampled = True
            break
    present |= people
    system = draft.systems[name]
    lost = aside.total() - aside["masked"] - aside["copied_file"] - aside["other_instance"]
    if "embeddings" in system and not kinds[MATED] and not inputs.sampled and "subject" in system["embeddings"]:
        column = plain(system["embeddings"])["subject"]
        system["embeddings"]["subject"] = Open(column, f'with "{column}", no trial is mated. Name the column of people')
    elif "comparisons" in system and (lost > kinds.sum() or failed == kinds.sum()):
        keys = system["comparisons"]
        key = next((key for key in ("subject_pattern", "score") if key in keys and lost), "score")
        value = plain(keys).get(key, key)
        keys[key] = Open(
            value, f"with {value!r}, most rows are set aside or have no score. Write it only if that is right"
        )
    parts = [
        "nobody is named" if population.anonymous else f"{int(people.sum()):,} people",
        f"{kinds[MATED]:,} mated and {kinds[NON_MATED]:,} non-mated trials" + f" ({failed:,} failed)" * bool(failed),
        *[f"{kinds[ATTACK]:,} attacks"] * bool(kinds[ATTACK]),
        *(f"{rows:,} rows set aside as {reason}" for reason, rows in aside.items() if rows),
    ]
    return ", ".join(parts)
