"""Tallies for a system whose trials are of several kinds, or lie in several tables.

A *tally* is filled in one reading of the trials. It sees each batch whole (`add_batch`), and then cut into chunks that
tell the kinds of trial apart (`add`). A `Block` is a batch that is a matrix of non-mated scores.

The *species* of a presentation attack, such as a print or a mask, is the condition `SPECIES`. Only attacks have one, so
the tallies by species pass over all other trials, which may be a billion.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.read.formats.container import fold_name
from evenmatch.read.trials.model import ATTACK, Block, Levels, Trials
from evenmatch.tally.batches import Chunk
from evenmatch.tally.levels import Level
from evenmatch.tally.people import ErrorCounts, Strata, TrialCounts
from evenmatch.tally.request import TallyLayout, TallyPart
from evenmatch.tally.rules import Rule


@dataclass
class TableRows:
    """What became of the rows of one table."""

    trials: int = 0
    """The rows that gave a trial of any kind."""
    attacks: int = 0
    failed: int = 0
    """The mated and non-mated trials without a result."""
    set_aside: Counter[str] = field(default_factory=Counter)
    """The rows that gave no trial, by reason."""


class RowsByTable(TallyPart):
    """A tally of the rows of each table of a joined source."""

    floor = math.inf  # It needs none of a block's trials one by one.

    def __init__(self) -> None:
        self.tables: dict[str | None, TableRows] = defaultdict(TableRows)
        self.has_decided_attacks = False
        """Whether some attack has only a decision, which says nothing of other thresholds."""

    def add_batch(self, batch: Trials | Block) -> None:
        """Count a batch for the table that it came from."""
        rows = self.tables[batch.table]
        rows.trials += len(batch)
        if isinstance(batch, Trials):
            is_attack = batch.kind == ATTACK
            rows.attacks += int(np.count_nonzero(is_attack))
            rows.failed += int(np.count_nonzero(np.isnan(batch.score) & ~is_attack))
            rows.set_aside.update(batch.set_aside)
            self.has_decided_attacks |= bool(np.isinf(batch.score[is_attack]).any())

    def merge(self, other: Self) -> None:
        self.has_decided_attacks |= other.has_decided_attacks
        for table, other_rows in other.tables.items():
            rows = self.tables[table]
            rows.trials += other_rows.trials
            rows.attacks += other_rows.attacks
            rows.failed += other_rows.failed
            rows.set_aside.update(other_rows.set_aside)


class AttackCounts(TrialCounts):
    """A tally of each person's attacks, by species and any other conditions. Spellings of one species count as one."""

    def __init__(self, layout: TallyLayout, strata: Strata) -> None:
        super().__init__(layout, strata)
        self._spellings: Counter[str] = Counter()

    def add_batch(self, batch: Trials | Block) -> None:
        """Pass over a block, which has no attacks. Other trials come through `add`."""

    def add(self, chunk: Chunk) -> None:
        """Count the chunk's attacks, and how their species are spelled."""
        attacks = _attacks_of(chunk)
        for trials in attacks:
            species = trials.conditions[SPECIES]
            counts = np.bincount(species.codes + 1, minlength=len(species.labels) + 1)[1:]
            self._spellings.update(dict(zip(species.labels, counts.tolist(), strict=True)))
        super().add(_with_folded_species(attacks))

    def merge(self, other: Self) -> None:
        super().merge(other)
        self._spellings.update(other._spellings)

    def levels_as_spelled(self) -> list[Level]:
        """Return the levels in the order of their numbers, with each species in its commonest spelling."""
        names: dict[str | None, str] = {}
        for spelling, attacks in sorted(self._spellings.items(), key=lambda item: (-item[1], item[0])):
            if attacks:
                names.setdefault(fold_name(spelling), spelling)
        position = self.levels.conditions.index(SPECIES)
        levels = []
        for level in self.levels.numbers:
            levels.append((*level[:position], names.get(level[position]), *level[position + 1 :]))
        return levels


class AttackErrorCounts(ErrorCounts):
    """A tally of the attacks that were accepted, at the levels of an `AttackCounts`."""

    def __init__(self, layout: TallyLayout, rule: Rule, strata: Strata) -> None:
        super().__init__(layout, rule, strata)
        self.floor = math.inf

    def add(self, chunk: Chunk) -> None:
        """Count the chunk's attacks that match."""
        super().add(_with_folded_species(_attacks_of(chunk)))


def _attacks_of(chunk: Chunk) -> Chunk:
    """Return a chunk's attacks, those without a score too."""
    return Chunk.of(attacks=chunk.attacks, failed=chunk.failed.where(chunk.failed.kind == ATTACK))


def _with_folded_species(attacks: Chunk) -> Chunk:
    """Return some attacks with each species under a label that is the same whatever its case and spacing."""

    def folded(trials: Trials) -> Trials:
        if not len(trials):
            return trials
        species = trials.conditions[SPECIES]
        levels = Levels(species.codes, tuple(map(fold_name, species.labels)))
        return replace(trials, conditions={**trials.conditions, SPECIES: levels})

    return Chunk.of(attacks=folded(attacks.attacks), failed=folded(attacks.failed))
