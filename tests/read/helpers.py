from collections import Counter
from dataclasses import dataclass

from evenmatch.plan.load import parse_plan
from evenmatch.read.demographics.subjects import read_population
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.population import Population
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
        """Each person's samples, and the levels of their probes."""
        facts = {row for batch in self.batches if batch.facts is not None for row in batch.facts.iter_rows()}
        for batch in self.batches:
            for name, levels in batch.conditions.items():
                coded = zip(batch.probe.tolist(), levels.codes, strict=True)
                facts |= {(subject, name, levels.labels[code]) for subject, code in coded if code >= 0}
        return sorted((self.population.ids[subject], fact, value) for subject, fact, value in facts)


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
