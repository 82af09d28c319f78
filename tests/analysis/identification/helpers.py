"""A short way through the pipeline, and searches counted by brute force."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from evenmatch.analysis.needs import Needs
from evenmatch.analysis.pipeline import count_further, measure_system
from evenmatch.analysis.study import Measurements, Study
from evenmatch.analysis.sweep import sweep_rows
from evenmatch.plan.load import parse_plan
from evenmatch.read.demographics.subjects import read_population
from evenmatch.read.inputs import Inputs
from evenmatch.tally.runner import LocalRunner


def plan_of(system, threshold=None, subjects="subjects.csv", **more):
    plan = {"format": 1, "systems": {"a": system}, **more}
    if subjects:
        plan |= {"subjects": {"path": str(subjects)}, "variables": {"sex": {}}}
    return plan | ({"threshold": threshold} if threshold else {})


def study_of(plan, folder=Path(), frames=None, threads=2):
    plan, inputs = parse_plan(plan, "the plan"), Inputs(folder, frames or {})
    return Study(plan, inputs, read_population(plan, inputs), LocalRunner(threads=threads))


def measure(plan, folder=Path(), frames=None):
    study = study_of(plan, folder, frames)
    system = measure_system(study, "a")
    nearby = count_further(study, system, Needs(nearby=True))
    swept = list(sweep_rows(study.plan, system.measurements))
    return system.measurements.merged_with(Measurements("a", breakdowns=nearby, rows=swept))


def rows(measured, kind, **wanted):
    return [
        row
        for row in measured.rows
        if type(row) is kind and all(getattr(row, name) == value for name, value in wanted.items())
    ]


def counts(measured, name, group=None):
    """Errors and trials, overall or for a group of `sex`."""
    metric = next(metric for metric in measured.metrics if metric.name == name)
    found = metric.overall if group is None else metric.split("sex").groups[group]
    return int(found.errors.sum()), int(found.trials.sum())


def frame(records, **schema):
    return pl.DataFrame(list(records), schema=schema, orient="row")


@dataclass
class Case:
    """Scores are similarities. A gallery subject of None is filler."""

    sex: dict
    gallery: dict
    searches: dict
    candidates: list
    labels: dict = field(default_factory=dict)
    """The system's label for each search and for each person."""

    def person(self, reference):
        return self.gallery[reference] or f"~{reference}"

    def mated(self, search):
        return self.searches[search] in self.gallery.values()

    def listed(self, search):
        best = {}
        for own, reference, score in self.candidates:
            if own == search:
                person = self.person(reference)
                best[person] = max(score, best.get(person, score))
        return best

    def alerts(self, search, matches):
        return {who: score for who, score in self.listed(search).items() if matches(search, who, score)}

    def erred(self, metric, search, matches, rank=None):
        """None if the search is not one of the metric's trials."""
        mate, listed, alerts = self.searches[search], self.listed(search), self.alerts(search, matches)
        if self.mated(search) == (metric == "fpir"):
            return None
        if metric == "fpir":
            return bool(alerts)
        if metric == "misidentification":
            return any(score == max(alerts.values()) for who, score in alerts.items() if who != mate)
        if mate not in alerts:
            return True
        return rank is not None and sum(score >= listed[mate] for score in listed.values()) > rank

    def count(self, metric, matches, rank=None, group=None, among=lambda search: True):
        outcomes = Counter(
            self.erred(metric, search, matches, rank)
            for search, subject in self.searches.items()
            if group in (None, self.sex[subject]) and among(search)
        )
        return outcomes[True], outcomes[True] + outcomes[False]


def reaching(threshold):
    return lambda search, person, score: score >= threshold
