"""A 1:N system's searches, from three tables or from a complete list of scores."""

from collections.abc import Iterator

import polars as pl

from evenmatch.plan.model import Plan
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.finder import SubjectNames
from evenmatch.read.people.population import Population
from evenmatch.read.searches.model import Searches
from evenmatch.read.searches.scores import score_list
from evenmatch.read.searches.tables import read_three_tables
from evenmatch.read.trials.sides import Naming, Sides


def search_sides(plan: Plan, system: str, inputs: Inputs) -> Sides | None:
    """The table that says whose the searches are. None where only true pairs do."""
    spec = plan.systems[system].identification
    assert spec is not None
    if spec.searches is None:
        return score_list(plan, system, inputs).sides()
    table = inputs.table(spec.searches, f"systems.{system}.identification.searches")
    return Sides.of_one(table, Naming(table.column(spec.searches.subject, "subject")))


def enrolled_ids(plan: Plan, system: str, inputs: Inputs) -> Iterator[tuple[str, pl.Series]]:
    """The subject ids that `search_sides` does not give, with the name of their table."""
    spec, key = plan.systems[system].identification, f"systems.{system}.identification"
    assert spec is not None
    if spec.gallery is None:
        listed = score_list(plan, system, inputs)
        yield from listed.subject_ids() if listed.sides() is None else ()
        return
    table = inputs.table(spec.gallery, f"{key}.gallery")
    column, names = table.column(spec.gallery.subject, "subject"), SubjectNames(plan, inputs, key)
    for batch in table.batches([column]):
        named = batch.where(batch.text(column).is_not_null().to_numpy(), "filler")
        yield table.name, names.ids(named, column)


def read_searches(plan: Plan, system: str, inputs: Inputs, population: Population) -> Searches:
    spec = plan.systems[system].identification
    assert spec is not None
    if spec.scores is not None:
        return score_list(plan, system, inputs).searches(population)
    return read_three_tables(plan, system, inputs, population)
