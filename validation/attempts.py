"""FRR, GFRR and FAR, counted by evenmatch from the rows that a synthetic laboratory writes.

A *study* is three groups: one, a larger one with the same true rates, and one whose tries fail twice as often. Reading
a log has a fixed cost, so one log holds the groups of many studies, which share no people.
"""

import itertools
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from evenmatch.analysis.pipeline import measure_system
from evenmatch.analysis.study import Study
from evenmatch.plan.model import Plan
from evenmatch.read.demographics.subjects import read_population
from evenmatch.read.inputs import Inputs
from evenmatch.stats.rates import Rates
from evenmatch.synthetic.attempts import laboratory_plan
from evenmatch.synthetic.comparisons import probit_gap
from evenmatch.synthetic.laboratory import Laboratory
from evenmatch.synthetic.laboratory_truth import laboratory_truth
from evenmatch.synthetic.matcher import Matcher
from evenmatch.synthetic.people import SyntheticGroups, SyntheticPeople, padded_ids
from evenmatch.tally.runner import LocalRunner
from validation.designs import CLUSTERING
from validation.gaps import of_one, of_two
from validation.measure import Outcome, Scenario

STUDIES_AT_ONCE = 50
ALPHA = 0.05
FNMR = 0.04
"""The chance that one try does not match, or gives no sample. With retries, it makes an FRR of about 2%."""
UNEVEN = (1, 1, 2, 3, 4, 4, 4, 6, 10, 25)
"""The transactions of ten people. The median is 4."""
GENUINE_DESIGNS = [
    (40, (5,), 0.02), (40, (5,), 0.15), (100, (20,), 0.025), (100, UNEVEN, 0.02), (100, UNEVEN, 0.15),
    (400, (3,), 0.005), (400, (3,), 0.1),
]  # fmt: skip
"""The people in a group, their numbers of transactions, and the share of them who fail to enrol."""
IMPOSTOR_DESIGNS = [(40, 20, 0.02), (200, 4, 0.002)]
"""The people in a group, the mean number of impostor transactions that each makes, and the FMR."""


class LoggedStudies:
    """Each call draws a log and counts it, and gives the outcomes of all its studies."""

    def __init__(
        self, metrics: Sequence[str], people: int, share: float, visits: Sequence[int] = (1,),
        not_enrolled: float = 0.02, impostors: int = 0, fmr: float = 0.001,
    ) -> None:  # fmt: skip
        self._metrics = metrics
        self._people = people
        self._share = share
        self._visits = visits
        self._not_enrolled = not_enrolled
        self._impostors = impostors
        self._fmr = fmr

    def __call__(self, generator: np.random.Generator) -> Iterator[Outcome]:
        for metric, (x, equal, worse) in self._count_new_log(int(generator.integers(2**31))).items():
            name = metric.upper()
            truth, worse_truth = self._truths[metric, "x 0"], self._truths[metric, "worse 0"]
            yield from of_one(name, x, truth, ALPHA)
            yield from of_two(name, metric, worse, x, (worse_truth, truth), ALPHA)
            yield from of_two(name, metric, x, equal, (truth, truth), ALPHA)

    @cached_property
    def _laboratory(self) -> Laboratory:
        """The design, with the seed 0. The groups of study 0 are "x 0", "equal 0" and "worse 0"."""
        sizes = {}
        for study in range(STUDIES_AT_ONCE):
            sizes[f"x {study}"] = self._people
            sizes[f"equal {study}"] = self._people * 3 // 2
            sizes[f"worse {study}"] = self._people
        groups = SyntheticGroups(tuple(sizes), np.repeat(np.arange(len(sizes)), list(sizes.values())))
        count = len(groups.codes)
        people = SyntheticPeople(padded_ids("S", np.arange(count), count), {"group": groups}, {}, crossed=("group",))
        worse = [f"worse {study}" for study in range(STUDIES_AT_ONCE)]
        matcher = Matcher(
            people,
            fmr=self._fmr,
            fnmr=FNMR,
            mated_effects={"group": dict.fromkeys(worse, -probit_gap(FNMR, 2))},
            non_mated_effects={"group": dict.fromkeys(worse, probit_gap(self._fmr, 2))},
            subject_share=self._share,
            non_mated_share=self._share / 3,
            pair_share=self._share / 3,
            seed=0,
        )
        return Laboratory(
            matcher,
            not_enrolled=self._not_enrolled,
            not_acquired=FNMR,
            not_live=FNMR / 2,
            old_phone_effect=0.0,
            visits=np.resize(self._visits, count),
            impostor_transactions=self._impostors * count,
        )

    @cached_property
    def _truths(self) -> dict[tuple[str, str | None], float]:
        """The true rate by metric and group, which no seed changes."""
        return {(row.metric, row.group): row.value for row in laboratory_truth(self._laboratory)}

    def _count_new_log(self, seed: int) -> dict[str, list[Rates]]:
        """Return, for each metric of a new log, the rates of the three groups, each with an item for each study."""
        laboratory = replace(self._laboratory, matcher=replace(self._laboratory.matcher, seed=seed))
        frames = {"subjects": laboratory.people.table()}
        if self._impostors:
            frames["impostors"] = pl.concat(laboratory.impostors())
            tables = ["impostors", "threshold"]
        else:
            frames["log"] = pl.concat(laboratory.log())
            tables = ["transactions", "threshold"]
        system = tomllib.loads(laboratory_plan("a", laboratory.threshold, "log", "impostors", "attacks"))["systems"][
            "a"
        ]
        plan = Plan.model_validate(
            {
                "format": 1,
                "subjects": {"path": "subjects"},
                "variables": {"group": {}},
                "systems": {"a": {table: system[table] for table in tables}},
                "analysis": {"skip": ["scores", "sweep", "robustness"]},
            }
        )
        inputs = Inputs(Path(), frames)
        measured = measure_system(Study(plan, inputs, read_population(plan, inputs), LocalRunner()), "a")
        metrics = {metric.name: metric for metric in measured.measurements.metrics}

        rates: dict[str, list[Rates]] = {name: [] for name in self._metrics}
        for name in self._metrics:
            groups = metrics[name].split("group").groups
            for role in ("x", "equal", "worse"):
                rates[name].append(Rates.of_groups([groups[f"{role} {study}"] for study in range(STUDIES_AT_ONCE)]))
        return rates


def scenarios() -> Iterator[Scenario]:
    clusterings = ("mild clustering", "strong clustering")
    for (people, visits, not_enrolled), clustering in itertools.product(GENUINE_DESIGNS, clusterings):
        transactions = "1 to 25" if visits == UNEVEN else visits[0]
        design = f"{people} people by {transactions} transactions, {not_enrolled:.1%} not enrolled"
        studies = LoggedStudies(("frr", "gfrr"), people, CLUSTERING[clustering], visits, not_enrolled)
        yield Scenario({"design": design, "clustering": clustering}, studies, 3, ALPHA, rounds=6, batched=True)
    for (people, impostors, fmr), clustering in itertools.product(IMPOSTOR_DESIGNS, clusterings):
        design = f"{people} impostors by {impostors} transactions, FMR {fmr}"
        studies = LoggedStudies(("far",), people, CLUSTERING[clustering], impostors=impostors, fmr=fmr)
        yield Scenario({"design": design, "clustering": clustering}, studies, 3, ALPHA, rounds=6, batched=True)
