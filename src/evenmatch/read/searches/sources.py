"""A 1:N system's searches, from three tables or from a complete list of scores."""

from collections.abc import Iterator

import polars as pl

from evenmatch.plan.model import Plan
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.finder import SubjectNames
from evenmatch.read.people.population import Population
from evenmatch.read.searches.model import Searches
from evenmatch.read.searches.scores import ScoreList
from evenmatch.read.searches.tables import read_three_tables
from evenmatch.read.trials.sides import Sides


def subject_ids(plan: Plan, system: str, inputs: Inputs) -> Iterator[tuple[str, pl.Series]]:
    spec, key = plan.systems[system].identification, f"systems.{system}.identification"
    assert spec is not None
    if spec.scores is not None:
        yield from ScoreList(plan, system, inputs).subject_ids()
    for name, own in (("searches", spec.searches), ("gallery", spec.gallery)):
        if own is not None:
            table = inputs.table(own, f"{key}.{name}")
            column, names = table.column(own.subject, "subject"), SubjectNames(plan, inputs, key)
            for batch in table.batches([column]):
                named = batch.where(batch.text(column).is_not_null().to_numpy(), "filler")
                yield table.name, names.ids(named, column)


def score_list_sides(plan: Plan, system: str, inputs: Inputs) -> Sides | None:
    """A system's complete list of scores, if it has one whose rows name their people."""
    spec = plan.systems[system].identification
    return ScoreList(plan, system, inputs).sides() if spec and spec.scores else None


def read_searches(plan: Plan, system: str, inputs: Inputs, population: Population) -> Searches:
    spec = plan.systems[system].identification
    assert spec is not None
    if spec.scores is not None:
        return ScoreList(plan, system, inputs).searches(population)
    return read_three_tables(plan, system, inputs, population)
