"""Suspect identities in 1:N searches: how many are listed, and what they do to the findings of a whole study.

The scores are synthetic and normal. A non-mated score has a part for the searcher, one for the reference, one for the
two of them as a pair, which makes look-alikes, and noise. Each search returns its best few of the whole gallery.
"""

import math
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtri

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.analysis.pipeline import measure_system
from evenmatch.analysis.study import Study
from evenmatch.api.evaluate import evaluate
from evenmatch.plan.load import parse_plan
from evenmatch.read.demographics.subjects import read_population
from evenmatch.read.inputs import Inputs
from evenmatch.tally.runner import LocalRunner
from validation.measure import ONE_TRIAL, Outcome, Scenario

ENROLLED, OTHERS, FILLER = 400, 600, 100
"""The numbers of subjects who are in the gallery and who are not, and of the gallery's people who are no subjects."""
GROUP_EVERY = 5
"""Every fifth subject is of the small group, which has all the planted faults and any real gap."""
FPIR = 0.02
LIST_LENGTH = 5
PERSON_SHARE, PAIR_SHARE, MATED_PERSON_SHARE = 0.05, 0.3, 0.35
"""The shares of the variance that last: of each person and of the pair in a non-mated score, and in a mated one."""
BAD_CAPTURES = 0.03
"""The share of the mated searches whose probe is so bad that its mate scores like anyone else."""
STRONG, WEAK = 0.01, 0.3
"""The FNIR of good captures under a strong matcher and under a weak one."""
THRESHOLD = float(ndtri((1 - FPIR) ** (1 / (ENROLLED + FILLER))))
PLANTED = 6


@dataclass(frozen=True)
class WatchList:
    fnir: float = STRONG
    searches_each: int = 3
    fault: str | None = None
    """What `PLANTED` people have: "enrolled" under another id, "twice" in the gallery, or a "probe" of someone else."""
    gap: str | None = None
    """The rate that is about three times as high in the small group: "fpir", or "fnir" from bad captures."""
    cut_at: float = -math.inf
    """The score below which no candidate is returned."""


class Made(NamedTuple):
    plan: dict[str, Any]
    frames: dict[str, pl.DataFrame]
    planted: set[frozenset[int]]
    """The pairs of people behind the faults."""


def scores_of(design: WatchList, searchers: Ints, in_group: Bools, generator: np.random.Generator) -> Floats:
    """The non-mated scores of each search against each reference."""
    people, gallery = ENROLLED + OTHERS, ENROLLED + FILLER
    lasting = generator.standard_normal((people, gallery), np.float32) * math.sqrt(PAIR_SHARE)
    lasting += generator.normal(0, math.sqrt(PERSON_SHARE), (people, 1))
    lasting += generator.normal(0, math.sqrt(PERSON_SHARE), gallery)
    if design.gap == "fpir":
        lasting[in_group] += THRESHOLD - ndtri((1 - 3 * FPIR) ** (1 / gallery))
    noise = generator.standard_normal((len(searchers), gallery), np.float32)
    return lasting[searchers] + noise * math.sqrt(1 - PAIR_SHARE - 2 * PERSON_SHARE)


def make(design: WatchList, generator: np.random.Generator) -> Made:
    """The first `ENROLLED` subjects are in the gallery, each at the position of their number."""
    people = np.arange(ENROLLED + OTHERS)
    in_group = people % GROUP_EVERY == 0
    searchers = np.repeat(people, design.searches_each)
    scores = scores_of(design, searchers, in_group, generator)
    own_means = generator.normal(THRESHOLD - ndtri(design.fnir), math.sqrt(MATED_PERSON_SHARE), len(people))

    def score_as_mate(searches: Ints, reference: Ints | int) -> None:
        scores[searches, reference] = generator.normal(own_means[searchers[searches]], (1 - MATED_PERSON_SHARE) ** 0.5)

    bad_share = np.where(in_group & (design.gap == "fnir"), 3 * BAD_CAPTURES + 2 * design.fnir, BAD_CAPTURES)
    good = np.flatnonzero((searchers < ENROLLED) & (generator.random(len(searchers)) >= bad_share[searchers]))
    score_as_mate(good, searchers[good])

    planted = set()
    for number in range(PLANTED if design.fault else 0):
        other = GROUP_EVERY * number
        person = other + (ENROLLED if design.fault == "enrolled" else ENROLLED // 2)
        own = np.flatnonzero(searchers == person)
        if design.fault == "probe":
            own = own[:1]
            scores[own, person] = generator.normal()
        if design.fault == "twice":
            score_as_mate(np.flatnonzero(searchers == other), person)
        score_as_mate(own, other)
        planted.add(frozenset((person, other)))

    references = np.argpartition(scores, -LIST_LENGTH, axis=1)[:, -LIST_LENGTH:]
    candidates = {
        "search": np.repeat(np.arange(len(searchers)), LIST_LENGTH),
        "reference": references.ravel(),
        "score": np.take_along_axis(scores, references, axis=1).ravel().astype(np.float64),
    }
    ids = pl.Series([f"P{person:04}" for person in people])
    frames = {
        "subjects.parquet": pl.DataFrame({"subject": ids, "skin": np.where(in_group, "dark", "light")}),
        "searches.parquet": pl.DataFrame({"subject": ids.gather(searchers)}).with_row_index("search"),
        "gallery.parquet": ids[:ENROLLED].extend_constant(None, FILLER).to_frame("subject").with_row_index("reference"),
        "candidates.parquet": pl.DataFrame(candidates).filter(pl.col("score") >= design.cut_at),
    }
    tables = {"searches": "searches.parquet", "gallery": "gallery.parquet", "candidates": "candidates.parquet"}
    plan = {
        "format": 1,
        "subjects": {"path": "subjects.parquet"},
        "variables": {"skin": {}},
        "threshold": {"value": THRESHOLD},
        "analysis": {"skip": ["sweep"]},
        "systems": {"a": {"identification": {**tables, "rank": 1}}},
    }
    return Made(plan, frames, planted)


def listing(name: str, design: WatchList, generator: np.random.Generator) -> Iterator[Outcome]:
    """Which suspects one study lists."""
    made = make(design, generator)
    plan, inputs = parse_plan(made.plan, "the plan"), Inputs(Path(), made.frames)
    counted = measure_system(Study(plan, inputs, read_population(plan, inputs), LocalRunner(threads=1)), "a").searches
    outcomes, is_probe = counted.decisions.outcomes, counted.suspects.is_probe
    pairs = set(map(frozenset, counted.suspects.pairs.tolist()))
    strays = np.column_stack((outcomes.searches.subjects, outcomes.best_other_person))[is_probe]
    probes = set(map(frozenset, strays.tolist()))
    for pair in made.planted:
        if design.fault == "probe":
            yield Outcome("described", f"{name}: listed", pair in probes)
        elif design.fnir == WEAK:
            yield Outcome("described", f"{name}: listed", pair in pairs)
        else:
            yield Outcome("listed", name, pair in pairs)
    yield Outcome("innocents", name, len((pairs | probes) - made.planted))


def whole_study(name: str, design: WatchList, generator: np.random.Generator) -> Iterator[Outcome]:
    """Nothing but the check can make a gap confounded here, so such a gap would be established without it."""
    made = make(design, generator)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for table, frame in made.frames.items():
            frame.write_parquet(table)
        findings = evaluate(made.plan).findings
    if design.gap:
        standings = set(findings.filter(metric=design.gap)["standing"])
        yield Outcome("lost", name, "confounded" in standings)
        yield Outcome("described", f"{name}: established", "established" in standings)
    else:
        standings = set(findings["standing"])
        yield Outcome("misled", name, "established" in standings)
        yield Outcome("misled", name, bool(standings & {"established", "confounded"}), "without the check")


DESIGNS = [
    # A name, the design, and the numbers of studies for `listing` and for `whole_study`.
    ("Enrolled under another id", WatchList(fault="enrolled"), 20, 50),
    ("Enrolled under another id", WatchList(fault="enrolled", searches_each=1), 30, 30),
    ("Enrolled under another id, lists cut at the threshold", WatchList(fault="enrolled", cut_at=THRESHOLD), 20, 0),
    ("Enrolled under another id, weak matcher", WatchList(WEAK, fault="enrolled"), 30, 60),
    ("Enrolled under another id, weak matcher", WatchList(WEAK, fault="enrolled", searches_each=1), 30, 0),
    ("Enrolled twice", WatchList(fault="twice"), 20, 30),
    ("Mislabelled probes", WatchList(fault="probe"), 20, 0),
    ("Threefold FPIR", WatchList(gap="fpir"), 20, 35),
    ("Threefold FPIR, weak matcher", WatchList(WEAK, gap="fpir"), 20, 35),
    ("Threefold FNIR from bad captures", WatchList(gap="fnir"), 20, 30),
]


def scenarios() -> Iterator[Scenario]:
    for name, design, listings, whole_studies in DESIGNS:
        labels = {"design": name, "pairs": ONE_TRIAL if design.searches_each == 1 else "3 trials a pair"}
        yield Scenario(labels | {"truth": "the rule alone"}, partial(listing, name, design), listings, rounds=1)
        if whole_studies:
            yield Scenario(labels, partial(whole_study, name, design), whole_studies, rounds=1)
