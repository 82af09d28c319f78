"""Rates projected to another mix of people, and FPIR projected from FMRs against real searches of embeddings."""

import itertools
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit, logit

from evenmatch._arrays import Floats, Ints
from evenmatch.api.evaluate import evaluate
from evenmatch.stats.estimate import interval
from evenmatch.stats.projection import gallery_fpir
from evenmatch.stats.standardised import standardised_rate
from validation.designs import CLUSTERING, mated, uneven
from validation.measure import Outcome, Scenario, covers

LAYOUTS = (uneven(200, 8), mated(80, 5), mated(20, 5))
RATES = (0.01, 0.02, 0.05)
MIXES = {"mostly the largest group": (0.7, 0.2, 0.1), "mostly the smallest group": (0.1, 0.2, 0.7)}

DIMENSIONS, THRESHOLD, TESTED = 64, 0.5, 400
GALLERY = {"A": 140, "B": 60}
LIKENESS = np.array([0.12, 0.2])
"""By group, the typical share of a vector's squared length that lies along the group's own axis."""
SPREADS = {"no clustering": 0.0, "mild clustering": 0.2, "strong clustering": 0.5, "extreme clustering": 1.0}
"""How much that share varies between people, in log odds. Those with a large one draw most false matches."""


def mix_study(shares: tuple[float, ...], share: float, generator: np.random.Generator) -> Iterator[Outcome]:
    groups = [layout.draw(generator, rate, share) for layout, rate in zip(LAYOUTS, RATES, strict=True)]
    mixed = standardised_rate(groups, shares, target_mix=True)
    yield covers("Rate for another mix", float(np.dot(shares, RATES)), mixed.value, interval(mixed, 0.05))


def vectors(groups: Ints, spread: float, generator: np.random.Generator) -> Floats:
    """One unit vector for each person."""
    likeness = expit(logit(LIKENESS[groups]) + spread * generator.standard_normal(len(groups)))[:, None]
    own = generator.standard_normal((len(groups), DIMENSIONS))
    own *= np.sqrt(1 - likeness) / np.linalg.norm(own, axis=1, keepdims=True)
    return np.hstack((np.sqrt(likeness) * np.eye(len(GALLERY))[groups], own))


@cache
def searched(spread: float, galleries: int = 500, probes: int = 200) -> tuple[Floats, Floats]:
    """Each group's real FPIR in many galleries, and what its FMRs in those same searches project."""
    generator, sizes = np.random.default_rng(0), list(GALLERY.values())
    enrolled, searching = np.repeat([0, 1], sizes), np.repeat([0, 1], probes)
    fpir, fmr = np.zeros(2), np.zeros((2, 2))
    for _ in range(galleries):
        matches = vectors(searching, spread, generator) @ vectors(enrolled, spread, generator).T >= THRESHOLD
        fpir += matches.any(axis=1).reshape(2, -1).mean(axis=1)
        fmr += [[matches[searching == g][:, enrolled == h].mean() for h in (0, 1)] for g in (0, 1)]
    return fpir / galleries, gallery_fpir(fmr / galleries, sizes)


def gallery_study(spread: float, generator: np.random.Generator) -> Iterator[Outcome]:
    """A whole evaluation of all pairs of embeddings."""
    groups = np.repeat([0, 1], TESTED)
    people = pl.DataFrame({"subject": np.arange(len(groups)), "group": np.array(list(GALLERY))[groups]})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "vectors.npy", vectors(groups, spread, generator))
        people.write_parquet(folder / "people.parquet")
        people.select("subject", sample="subject").write_parquet(folder / "samples.parquet")
        source = {"path": folder / "vectors.npy", "samples": folder / "samples.parquet"}
        result = evaluate(
            {
                "format": 1, "subjects": {"path": folder / "people.parquet"}, "variables": {"group": {}},
                "systems": {"a": {"embeddings": source}}, "threshold": {"value": THRESHOLD},
                "deployment": {"variable": "group", "gallery": GALLERY},
            },
            skip=["scores", "sweep", "robustness"],
        )  # fmt: skip
    for row, truth, large in zip(result.projections.iter_rows(named=True), *searched(spread), strict=True):
        name = f"Gallery FPIR of {truth:.1%}, projected as {large:.1%}"
        yield covers(name, truth, row["estimate"], (row["lower"], row["upper"]), warned=row["note"] is not None)
        yield covers("Gallery FPIR at most the upper limit", truth, None, (None, row["upper"]))


def scenarios() -> Iterator[Scenario]:
    for (mix, shares), (clustering, share) in itertools.product(MIXES.items(), CLUSTERING.items()):
        yield Scenario({"design": mix, "clustering": clustering}, partial(mix_study, shares, share), 1000)
    for clustering, spread in SPREADS.items():
        labels = {"design": f"embeddings, 2 groups of {TESTED}", "clustering": clustering}
        yield Scenario(labels, partial(gallery_study, spread), 60, rounds=1)
