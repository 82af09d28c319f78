from collections import Counter
from dataclasses import dataclass

import polars as pl

from evenmatch.plan.load import parse_plan
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.population import Population
from evenmatch.read.people.subjects import read_population
from evenmatch.read.trials.comparisons import read_comparisons

SUBJECTS = "subject,sex\na,F\nb,M\nc,F\n"
SCORES = "probe_subject,reference_subject,score\na,a,0.75\na,b,0.25\nc,b,-1.5\n"
TRIALS = [("a", "a", 0.75), ("a", "b", 0.25), ("c", "b", -1.5)]


@dataclass
class Read:
    population: Population
    notes: list
    trials: list
    """Probe id, reference id and score, with None for a failure."""
    mated: list
    set_aside: dict
    batches: list
    source: object

    def groups(self, name):
        grouping = self.population.groupings[name]
        return {id_: grouping.labels[code] for id_, code in zip(self.population.ids, grouping.codes, strict=True)}

    @property
    def facts(self):
        facts = pl.concat(batch.facts for batch in self.batches).unique()
        return sorted((self.population.ids[subject], fact, value) for subject, fact, value in facts.iter_rows())


def write(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def read(folder, scores=SCORES, subjects=SUBJECTS, *, keys=None, people=None, **plan):
    """Each table is text, bytes or a frame; None leaves it out, or to `keys` and `people`, its keys in the plan."""
    frames = {}

    def place(name, content):
        if isinstance(content, str | bytes):
            return write(folder, f"{name}.csv", content).name
        frames[f"<{name}>"] = content
        return f"<{name}>"

    comparisons = ({} if scores is None else {"path": place("scores", scores)}) | (keys or {})
    if subjects is not None or people:
        plan["subjects"] = ({} if subjects is None else {"path": place("subjects", subjects)}) | (people or {})
    plan = {"format": 1, "threshold": {"value": 0.5}, "systems": {"a": {"comparisons": comparisons}}} | plan
    plan, inputs = parse_plan(plan, "plan.toml"), Inputs(folder, frames)
    population = read_population(plan, inputs)
    source = read_comparisons(plan, "a", inputs, population)
    batches = [batch for part in source.parts for batch in source.reader.read(part)]
    ids = population.ids.to_list()
    trials = [
        (ids[probe], ids[reference], score if score == score else None)
        for batch in batches
        for probe, reference, score in zip(batch.probe, batch.reference, batch.score.tolist(), strict=True)
    ]
    mated = [flag for batch in batches for flag in batch.mated.tolist()]
    set_aside = dict(sum((Counter(batch.set_aside) for batch in batches), Counter()))
    return Read(population, [*population.notes, *inputs.notes], trials, mated, set_aside, batches, source)


def people(folder, table, keys=None, **variables):
    """The groups of a subject table that has a subject "a"."""
    return read(folder, "probe_subject,reference_subject,score\na,a,1\n", table, people=keys, variables=variables)
