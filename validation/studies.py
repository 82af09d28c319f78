"""Whole studies through `evaluate`: how often the first page establishes a gap, in fair systems and in unfair ones.

A trial's latent score is normal, with a part for each person, one for the day or the site, and noise. A non-mated trial
has the parts of both its people, and of the days or sites of both. The plan says nothing of days or sites.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from scipy.special import ndtri

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.api.evaluate import evaluate
from evenmatch.api.result import Result
from validation.measure import Outcome, Scenario, alarms

VARIABLES = {
    "sex": {"F": 0.5, "M": 0.5},
    "age": {"young": 0.35, "middle": 0.4, "old": 0.25},
    "skin": {"dark": 0.15, "light": 0.85},
    "region": {"north": 0.25, "south": 0.25, "east": 0.25, "west": 0.25},
}
"""The share of the people in each group. The variables are independent of each other."""
VARIABLE, GROUP = "skin", "dark"
"""The group that an unfair system serves worse."""
MATED_TRIALS, NON_MATED_TRIALS = 5, 10
"""Of each person as the probe."""
FNMR, FMR = 0.02, 0.01
PERSON_SHARE = 0.35
"""The share of a score's variance that lies between people."""
OCCASION_SHARE = 0.05
"""The share that lies between days or sites."""
ON_OWN_OCCASIONS = 0.8
"""The share of people who come on one of their group's days or sites. The rest come on one of the others."""
CONFOUNDED_SHORTFALL = 0.25
"""How far power falls below its target where the group came apart, and so fewer trials can be compared."""
MATED_MEAN = float(-ndtri(FNMR))
NON_MATED_MEAN = float(ndtri(FMR))
"""With these means and a variance of 1, a threshold of 0 gives those rates."""


@dataclass(frozen=True)
class StudyDesign:
    people: int = 600
    column: str | None = None
    """The column of the scores that says where or when the probe was captured: "date" or "site"."""
    occasions: int = 1
    """How many days or sites there are. The first half are those of the group `apart`."""
    apart: tuple[str, str] = ("sex", "F")
    """The variable and the group that has days or sites of its own. An even split makes a false gap likeliest."""
    sets_threshold: bool = False
    ratio: float = 1.0
    """The FNMR of `GROUP` over that of the others, on the same days."""


def people_of(design: StudyDesign, generator: np.random.Generator) -> pl.DataFrame:
    columns = {}
    for variable, shares in VARIABLES.items():
        sizes = np.rint(design.people * np.array(list(shares.values()))).astype(int)
        columns[variable] = generator.permutation(np.resize(np.repeat(list(shares), sizes), design.people))
    return pl.DataFrame(columns).with_row_index("subject")


def occasions_of(design: StudyDesign, in_group: Bools, generator: np.random.Generator) -> Ints:
    """Each person's day or site."""
    if design.column is None:
        return np.zeros(design.people, int)
    half = design.occasions // 2
    in_first_half = in_group == (generator.random(design.people) < ON_OWN_OCCASIONS)
    return generator.integers(half, size=design.people) + np.where(in_first_half, 0, half)


def scores_of(design: StudyDesign, people: pl.DataFrame, generator: np.random.Generator) -> pl.DataFrame:
    count = design.people
    in_group = (people[VARIABLE] == GROUP).to_numpy()
    variable_apart, group_apart = design.apart
    occasion = occasions_of(design, (people[variable_apart] == group_apart).to_numpy(), generator)
    occasion_share = OCCASION_SHARE if design.column else 0.0

    def lasting_parts() -> Floats:
        of_people = generator.normal(0, math.sqrt(PERSON_SHARE), count)
        return of_people + generator.normal(0, math.sqrt(occasion_share), design.occasions)[occasion]

    mated = np.repeat(np.arange(count), MATED_TRIALS)
    mated_means = np.where(in_group, -ndtri(design.ratio * FNMR), MATED_MEAN) + lasting_parts()
    probes = np.repeat(np.arange(count), NON_MATED_TRIALS)
    references = (probes + generator.integers(1, count, len(probes))) % count
    parts = lasting_parts() / math.sqrt(2)
    means = np.concatenate([mated_means[mated], NON_MATED_MEAN + parts[probes] + parts[references]])
    scores = pl.DataFrame(
        {
            "probe_subject": np.concatenate([mated, probes]),
            "reference_subject": np.concatenate([mated, references]),
            "score": generator.normal(means, math.sqrt(1 - PERSON_SHARE - occasion_share)),
        }
    )
    if design.column is None:
        return scores
    # The groups' days are mixed through the calendar, so that no season stands for them.
    numbers = generator.permutation(design.occasions)[occasion[scores["probe_subject"].to_numpy()]]
    cells = np.datetime64("2025-01-01") + numbers if design.column == "date" else numbers
    return scores.with_columns(pl.Series(design.column, cells))


def evaluated(design: StudyDesign, generator: np.random.Generator) -> Result:
    """The sweep and the distributions of scores are skipped, since no standing rests on them."""
    people = people_of(design, generator)
    return evaluate(
        scores=scores_of(design, people, generator),
        subjects=people,
        by=list(VARIABLES),
        threshold=None if design.sets_threshold else 0.0,
        target_fmr=FMR if design.sets_threshold else None,
        skip=["sweep", "scores"],
    )


def study(name: str, design: StudyDesign, generator: np.random.Generator) -> Iterator[Outcome]:
    findings = evaluated(design, generator).findings
    if design.ratio == 1:
        standings = set(findings["standing"])
        yield alarms(f"{name}: an established finding", "established" in standings)
        if design.column:
            is_confounded = "confounded" in standings and "established" not in standings
            yield Outcome("described", f"{name}, fair: a confounded finding at most", is_confounded)
    else:
        standings = set(findings.filter(variable=VARIABLE, metric="fnmr")["standing"])
        yield Outcome("established", name, "established" in standings)
        if design.column:
            yield Outcome("described", f"{name}, unfair: the gap is confounded", "confounded" in standings)


DESIGNS = {
    "Clean": StudyDesign(),
    "Threshold set on the data": StudyDesign(sets_threshold=True),
    "Different days": StudyDesign(people=1500, column="date", occasions=12),
    "Different sites": StudyDesign(column="site", occasions=4),
}


def scenarios() -> Iterator[Scenario]:
    for name, design in DESIGNS.items():
        yield Scenario({"design": name, "truth": "fair"}, partial(study, name, design), 220, rounds=3)
    for name, design in DESIGNS.items():
        unfair = replace(design, people=600, ratio=3.0, apart=(VARIABLE, GROUP))
        labels = {"design": name, "truth": "a threefold gap"}
        shortfall = CONFOUNDED_SHORTFALL if design.column else 0.0
        yield Scenario(labels, partial(study, name, unfair), 80, rounds=1, stated_shortfall=shortfall)
