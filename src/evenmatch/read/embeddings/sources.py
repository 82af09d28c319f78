"""Trials and searches that are made from vectors."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Ints
from evenmatch.errors import InputError
from evenmatch.plan.embeddings import Embeddings
from evenmatch.plan.model import Plan
from evenmatch.read.embeddings.grid import GRID, Grid
from evenmatch.read.embeddings.list import listed_pairs
from evenmatch.read.embeddings.pairs import mated_only, probes_against_references, unordered_pairs, unscored
from evenmatch.read.embeddings.samples import Samples, SampleTable, read_samples, spec_of
from evenmatch.read.embeddings.searches import draw_gallery, vector_searches
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.population import Population
from evenmatch.read.searches.labels import side_of
from evenmatch.read.searches.model import Searches
from evenmatch.read.trials.facts import condition_facts, sample_facts
from evenmatch.read.trials.model import Block, Levels, Source, Trials


@dataclass(frozen=True)
class Templates:
    """What became of a system's vectors."""

    ledger: Mapping[str, Mapping[str, int]]
    templates: Ints
    """Each subject's vectors, failed ones included."""
    failed_templates: Ints
    facts: pl.DataFrame
    """In the form of `Trials.facts`."""
    subjects: Ints
    """Of each vector."""
    failed: Bools
    conditions: Mapping[str, Levels]
    baseline: frozenset[str] | None


@dataclass(frozen=True)
class Vectors(Templates):
    trials: Source[Trials | Block]

    @property
    def mated(self) -> Source[Trials] | None:
        """The mated trials alone, at a small part of the cost of all. None for a pair list."""
        return mated_only(self.trials)

    @property
    def unscored(self) -> Source[Trials | Block] | None:
        """For a count of trials, which needs no scores. None for a pair list."""
        return unscored(self.trials)


def read_embeddings(plan: Plan, system: str, inputs: Inputs, population: Population, grid: Grid = GRID) -> Vectors:
    """A system's 1:1 trials."""
    spec, key = spec_of(plan, system)
    known = read_samples(plan, system, inputs, population)
    samples, by_reference = known.samples, side_of(plan, system) == "reference"
    probes = references = np.ones(len(samples), bool)
    trials: Source[Trials | Block]
    if spec.pairs is not None:
        trials, samples = listed_pairs(spec.pairs, inputs, known, by_reference, key)
    elif spec.trials == "probe_reference":
        references, probes = samples.is_reference, ~samples.is_reference
        _need_both_sides(spec, key, references)
        samples = known.with_conditions(probes)
        trials = probes_against_references(samples, by_reference, spec.path, grid)
    else:
        codes = population.groupings[spec.within].codes if spec.within else np.zeros(len(population), np.intp)
        samples = known.with_conditions(probes, ordered=False)
        trials = unordered_pairs(samples, codes[samples.subjects], spec.path, grid)
        if not trials.parts:
            raise InputError(f"{spec.path}: no two vectors make a pair. Add vectors, or change {key}.trials.")
    return Vectors(**vars(_templates(known, samples, population, probes, references, {})), trials=trials)


def read_vector_searches(
    plan: Plan, system: str, inputs: Inputs, population: Population, grid: Grid = GRID
) -> tuple[Searches, Templates]:
    """A system's 1:N searches."""
    spec, key = spec_of(plan, system)
    known = read_samples(plan, system, inputs, population)
    samples = known.samples
    references, warnings = samples.is_reference, tuple[str, ...]()
    if spec.gallery is not None:
        references, warnings = draw_gallery(
            spec.gallery, samples.subjects, population, plan.analysis.seed, f"{key}.gallery"
        )
    _need_both_sides(spec, key, references)
    samples = known.with_conditions(~references)
    searches, probes, set_aside = vector_searches(plan, system, samples, references, warnings, grid.side)
    return searches, _templates(known, samples, population, probes, references, set_aside)


def _need_both_sides(spec: Embeddings, key: str, references: Bools) -> None:
    if references.all() or not references.any():
        lacking = "probe" if references.all() else "reference"
        remedy = (
            f"Lower {key}.gallery.subjects."
            if spec.gallery
            else f"Mark some as {lacking!r} in the column that {key}.role names."
        )
        raise InputError(f"{spec.path}: none of the vectors is a {lacking}. {remedy}")


def _templates(
    known: SampleTable, samples: Samples, population: Population, probes: Bools, references: Bools,
    set_aside: Mapping[str, int],
) -> Templates:  # fmt: skip
    subjects, failed, conditions = samples.subjects, samples.failed, samples.conditions
    kept = probes | references
    reasons = {
        "failed_template": int((kept & failed).sum()),
        "unknown_subject": len(known.excluded),
        **known.set_aside,
        **set_aside,
    }
    ledger = {"used": int((kept & ~failed).sum())} | {reason: n for reason, n in reasons.items() if n}
    facts = [
        sample_facts(subjects[probes], known.ids.filter(probes).to_frame("probe_sample")),
        condition_facts(subjects[probes], conditions.take(probes).levels, conditions.of_people),
        sample_facts(subjects[references], known.ids.filter(references).to_frame("reference_sample")),
    ]
    return Templates(
        {"embeddings": ledger},
        np.bincount(subjects, minlength=len(population)),
        np.bincount(subjects[failed], minlength=len(population)),
        pl.concat(facts),
        subjects,
        failed,
        conditions.levels,
        conditions.baseline,
    )
