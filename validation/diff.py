"""The diff of two whole evaluations of one system: how often a rate is called worse, with and without a rise."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from scipy.special import ndtri

import evenmatch
from validation.measure import Outcome, Scenario, alarms, covers

FNMR, FMR = 0.04, 0.005


@dataclass(frozen=True)
class Study:
    """How a study is drawn. Every draw has new people."""

    people: int
    groups: int
    mated: int
    """Each person's mated trials."""
    non_mated: int
    """Each person's probes against others."""
    share: float
    """Of the mated scores' variance that is due to the person. A third as much of the non-mated ones' is."""
    threshold: str = "fixed"
    rise: float = 1.0
    """What the first group's FNMR is multiplied by."""

    def evaluated(self, generator: np.random.Generator) -> evenmatch.Result:
        group = np.arange(self.people) % self.groups
        rate = np.where(group == 0, FNMR * self.rise, FNMR)
        own = np.repeat(np.arange(self.people), self.mated)
        mated = np.sqrt(self.share) * generator.normal(size=self.people)[own] - ndtri(FMR) - ndtri(rate)[own]
        mated += np.sqrt(1 - self.share) * generator.normal(size=len(own))

        probe = np.repeat(np.arange(self.people), self.non_mated)
        reference = (probe + generator.integers(1, self.people, len(probe))) % self.people
        likeness = np.sqrt(self.share / 6) * generator.normal(size=self.people)
        non_mated = likeness[probe] + likeness[reference]
        non_mated += np.sqrt(1 - self.share / 3) * generator.normal(size=len(probe))

        scores = {
            "probe_subject": np.concatenate([own, probe]),
            "reference_subject": np.concatenate([own, reference]),
            "score": np.concatenate([mated, non_mated]),
        }
        is_fixed = self.threshold == "fixed"
        return evenmatch.evaluate(
            scores=pl.DataFrame(scores),
            subjects=pl.DataFrame({"subject": np.arange(self.people), "group": [f"G{each}" for each in group]}),
            by="group",
            threshold=float(-ndtri(FMR)) if is_fixed else None,
            target_fmr=None if is_fixed else FMR,
            skip=["scores", "robustness"] if self.threshold == "target" else ["scores", "robustness", "sweep"],
        )


def draws(study: Study, generator: np.random.Generator) -> Iterator[Outcome]:
    """The system is drawn twice as it is, and once with the first group's FNMR tripled."""
    old = study.evaluated(generator)
    unchanged = evenmatch.diff(old, study.evaluated(generator)).rate_changes
    yield alarms("Calls any rate worse", "worse" in unchanged["change"])
    yield alarms("Calls any rate worse or better", unchanged["change"].is_not_null().any())
    everyone = unchanged.row(by_predicate=pl.col("variable").is_null() & (pl.col("metric") == "fnmr"), named=True)
    yield covers("Ratio of everyone's FNMR", 1, everyone["estimate"], (everyone["lower"], everyone["upper"]), log=True)
    risen = evenmatch.diff(old, replace(study, rise=3).evaluated(generator)).rate_changes
    found = risen.filter(metric="fnmr", group="G0", change="worse")
    people = study.people // study.groups
    size = f"{people * study.mated:,} trials of {people:,} people"
    yield Outcome("described", f"Names a group whose FNMR tripled, {size}, {study.threshold}", len(found))


def scenarios() -> Iterator[Scenario]:
    studies = {
        "no clustering": [Study(2000, 2, 1, 10, 0.0)],
        "mild clustering": [
            Study(800, 4, 6, 30, 0.3),
            Study(800, 2, 20, 4, 0.3, threshold="target"),
            Study(800, 2, 20, 4, 0.3, threshold="target without a sweep"),
        ],
        "strong clustering": [Study(240, 8, 20, 60, 0.6)],
    }
    for clustering, alike in studies.items():
        for study in alike:
            labels = {"clustering": clustering, "people": f"{study.people} people", "threshold": study.threshold}
            yield Scenario(labels, partial(draws, study), 200, rounds=3 if study.threshold == "fixed" else 1)
