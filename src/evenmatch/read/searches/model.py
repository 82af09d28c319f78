"""A gallery, the searches made in it, and clean batches of their candidates.

A 1:N system searches a gallery of enrolled references for a probe, and returns candidates with their scores. A search
is mated if its subject is enrolled. A gallery may be padded with filler: people who are not subjects of the study.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.read.trials.model import Levels, Source


@dataclass(frozen=True)
class Candidates:
    """Rows of candidate lists, as aligned arrays. The rows of one search may be spread over any batches."""

    search: Ints
    """The search that returned each candidate, as a position in `Searches.subjects`."""
    person: Ints
    """Who each candidate is, numbered as in `Searches.gallery`."""
    score: Floats
    """Float64 and finite. Higher is more alike."""
    set_aside: Mapping[str, int] = field(default_factory=dict)
    """Rows that were read and are not in the arrays, by ledger reason."""

    def __len__(self) -> int:
        return len(self.score)


@dataclass(frozen=True)
class CandidateBlock:
    """A matrix of some searches against some people, each at their best score. No other batch has these pairs."""

    search: Ints
    """The search of each row."""
    person: Ints
    """The person of each column, ascending."""
    score: Floats
    """A float32 matrix, which the tally may overwrite. Higher is more alike."""

    def __len__(self) -> int:
        return self.score.size


@dataclass(frozen=True)
class Searches:
    """Everything that a 1:N system was given and gave back."""

    gallery: Ints
    """Each reference's person: a subject number or, for filler, a number past the population."""
    subjects: Ints
    """Each search's subject number."""
    mated: Bools
    """Whether each search has an enrolled mate."""
    candidates: Source[Candidates | CandidateBlock]
    table: str | None
    """The ledger's name for the table of candidates. None where they were computed from vectors."""
    complete: bool
    """Whether each search was compared with the whole gallery, so that no list was cut off."""
    labels: Ints | None = None
    """Where thresholds vary by group: which one applies, as a position in `threshold.by_group.values`. There is one
    for each search if the probe's label picks the threshold, and one for each person if the reference's does."""
    ledger: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """The numbers of rows that were used and set aside in the other tables, by table and reason."""
    facts: pl.DataFrame | None = None
    """The samples that each person gave and the levels that they met, as rows of `subject`, `fact` and `value`."""
    warnings: tuple[str, ...] = ()
    conditions: Mapping[str, Levels] = field(default_factory=dict)
    """The searches' levels of each condition."""
    baseline: frozenset[str] | None = None
    """Where the plan monitors: the periods of the baseline."""
    subject_conditions: frozenset[str] = frozenset()
    """The conditions that come from the subject table."""

    @property
    def people(self) -> int:
        """How long an array must be to have a place for everyone in the gallery."""
        return int(np.max(self.gallery)) + 1
