"""Simulating a system that gives embeddings: unit vectors whose cosines have known distributions.

A vector has the length sqrt(g) on the first axis, which everyone has in common, and sqrt(1 - g) along a direction of
its own in the other axes. That direction has the cosine sqrt(k) with the person's identity, which is a fixed direction,
and is otherwise random. Here g is called the *common share*, and k the *identity share*. Each cell of people (a
combination of groups) has a g, which sets its false matches. Each person has a k, which sets their false non-matches.

So the cosine of two vectors is sqrt(g1 g2) + sqrt((1 - g1) (1 - g2)) c, where c is their cosine in the other axes. For
two different people, c is the cosine of two random directions. For one person's two vectors it is k + (1 - k) times
such a cosine.

`system` is a system's position in the study, from 0. `settings.fnmr_of(system)` is its FNMR in the first cell, and
`settings.ratio_of(system)` is the last cell's error rate over the first cell's. An *effect* is a shift of the score, in
standard deviations, that goes with a person's demographics. A person's *random effect* is a standard normal number that
makes them easier or harder to recognise than others with the same demographics.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import betainc, ndtri

from evenmatch._arrays import Floats
from evenmatch.synthetic.comparisons import mated_effects, probit_gap, target_section
from evenmatch.synthetic.files import SimulatedSystem, batches
from evenmatch.synthetic.matcher import people_by_group_and_cell, sum_over_pairs
from evenmatch.synthetic.people import SyntheticPeople, padded_ids, system_normals
from evenmatch.synthetic.settings import SimulationSettings
from evenmatch.synthetic.truth import TrueValue, mean_over_normal, solve, true_averages, true_quotients, true_threshold

DIMENSIONS = 512
_COSINE_SD = 1 / math.sqrt(DIMENSIONS)
"""About the standard deviation of the cosine of two random directions."""
_LOWEST_COMMON_SHARE = 0.05
_HIGHEST_IDENTITY_SHARE = 0.999
_DEFAULT_VECTORS_PER_SUBJECT = 3
_VECTORS_PER_BATCH = 4096


def simulate_embeddings(
    settings: SimulationSettings, people: SyntheticPeople, system: int, name: str
) -> SimulatedSystem:
    """Simulate one system's vectors, and the table that says whose they are."""
    encoder = _Encoder(settings, people, system)
    vectors_file = f"vectors-{name}.npy"
    samples_file = f"samples.{settings.format}"
    plan = f'[systems.{name}.embeddings]\npath = "{vectors_file}"\nsamples = "{samples_file}"\n\n'
    plan += target_section(name, "target_fmr", settings.fmr, encoder.threshold)
    return SimulatedSystem(
        files={vectors_file: encoder.write_vectors, samples_file: encoder.sample_table()},
        plan=plan,
        truth=list(encoder.truth()),
    )


def _chance_of_cosine_below(value: Floats, dimensions: int) -> Floats:
    """Return the chance that the cosine of two random directions in so many dimensions is below each value.

    In d dimensions, (1 + cosine) / 2 has the distribution Beta((d - 1) / 2, (d - 1) / 2).
    """
    shape = (dimensions - 1) / 2
    return np.asarray(betainc(shape, shape, np.clip((1 + value) / 2, 0, 1)))


def _unit_length(vectors: Floats) -> Floats:
    """Return the vectors scaled to length 1 along the last axis."""
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


@dataclass(frozen=True)
class _Encoder:
    """The model of one system, which makes its vectors and knows its true rates."""

    settings: SimulationSettings
    people: SyntheticPeople
    system: int

    @property
    def samples_per_person(self) -> int:
        """The number of vectors that each person has: at least a reference and a probe."""
        return max(2, round(self.settings.row_count(_DEFAULT_VECTORS_PER_SUBJECT) / len(self.people)))

    @cached_property
    def _common_shares(self) -> Floats:
        """Each cell's common share g, which rises from the first cell to the last so that the FMR does."""
        # `gap` is the effect in the last cell. It rises to that in even steps, from 0 in the first.
        gap = probit_gap(self.settings.fmr, self.settings.ratio_of(self.system))
        effect_of_cell = self.people.by_cell(self.people.total_effect(self.people.rising_effects(gap)))
        return _LOWEST_COMMON_SHARE + _COSINE_SD * effect_of_cell

    def _fmr_by_cells(self, threshold: float) -> Floats:
        """Return the chance that two different people's vectors match, as a matrix of cell by cell."""
        common_length = np.sqrt(self._common_shares)
        other_length = np.sqrt(1 - self._common_shares)
        # A match needs a cosine in the other axes of at least c = (threshold - sqrt(g1 g2)) / sqrt((1 - g1) (1 - g2)).
        # By symmetry, reaching c is as likely as falling below -c.
        negated_cosine = (np.outer(common_length, common_length) - threshold) / np.outer(other_length, other_length)
        return _chance_of_cosine_below(negated_cosine, DIMENSIONS - 1)

    @cached_property
    def threshold(self) -> float:
        """The cosine at which the FMR over all pairs of people is exactly the one in the settings."""
        everyone = self.people.cell_sizes[None].astype(float)  # People by group and cell, with a single group.
        pairs = len(self.people) * (len(self.people) - 1)

        def fmr_at(threshold: float) -> float:
            return float(sum_over_pairs(everyone, everyone, self._fmr_by_cells(threshold))[0]) / pairs

        return solve(fmr_at, target=self.settings.fmr, low=-1, high=1)

    @cached_property
    def _needed_cosines(self) -> Floats:
        """For each person, the cosine that two of their vectors must have in the other axes in order to match."""
        common_share = self._common_shares[self.people.cells.codes]
        return np.asarray((self.threshold - common_share) / (1 - common_share))

    @cached_property
    def _margins(self) -> Floats:
        """For each person, how far the mean mated cosine lies above `_needed_cosines`, in standard deviations.

        It is the mean for people with the same demographics, without the person's random effect.
        """
        effect = self.people.total_effect(mated_effects(self.settings, self.people, self.system))
        return effect - float(ndtri(self.settings.fnmr_of(self.system)))

    def _identity_shares(self, needed_cosines: Floats, margins: Floats, random_effects: Floats | float) -> Floats:
        """Return each person's identity share k, given their `_needed_cosines`, their `_margins` and random effects.

        k is chosen so that k - needed cosine = (1 - k) * `excess`, which puts the person's mean mated cosine the wanted
        number of standard deviations above what a match needs. For a negative `excess`, the factor (1 - k) is left out.
        """
        share = self.settings.subject_share  # The share of a mated score's variance that is due to the person.
        excess = _COSINE_SD * (margins + math.sqrt(share) * random_effects) / math.sqrt(1 - share)
        # A mated cosine has the mean k and a spread of about (1 - k) times that of random directions.
        identity_shares = (needed_cosines + excess) / (1 + np.maximum(excess, 0))
        return np.asarray(np.clip(identity_shares, 0, _HIGHEST_IDENTITY_SHARE))

    def write_vectors(self, path: Path) -> None:
        """Write everyone's vectors to a .npy file, person by person, without holding them all."""
        count = len(self.people)
        samples = self.samples_per_person
        random_effects = system_normals(self.settings.seed, self.system, count, "mated")
        identity_shares = self._identity_shares(self._needed_cosines, self._margins, random_effects)
        common_shares = self._common_shares[self.people.cells.codes]
        with path.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (count * samples, DIMENSIONS)}
            np.lib.format.write_array_header_1_0(file, header)
            for batch, numbers in batches(count, size=max(1, _VECTORS_PER_BATCH // samples)):
                people = slice(numbers.start, numbers.stop)
                file.write(self._vectors(identity_shares[people], common_shares[people], batch).tobytes())

    def _vectors(self, identity_shares: Floats, common_shares: Floats, batch: int) -> Floats:
        """Return the vectors of a batch of people, as an array of person by sample by dimension."""
        count = len(identity_shares)
        # Each person has one draw for their identity, and one for the noise of each sample.
        shape = (count, 1 + self.samples_per_person, DIMENSIONS - 1)
        draws = system_normals(self.settings.seed, self.system, math.prod(shape), "vectors", batch).reshape(shape)
        identity = _unit_length(draws[:, :1])
        noise = draws[:, 1:]
        along_identity = identity * (noise * identity).sum(axis=-1, keepdims=True)
        noise = _unit_length(noise - along_identity)

        k = identity_shares[:, None, None]
        g = common_shares[:, None, None]
        vectors = np.empty((count, self.samples_per_person, DIMENSIONS), dtype="<f4")
        vectors[..., :1] = np.sqrt(g)
        vectors[..., 1:] = np.sqrt(1 - g) * (np.sqrt(k) * identity + np.sqrt(1 - k) * noise)
        return vectors

    def sample_table(self) -> Iterator[pl.DataFrame]:
        """Yield, in batches, a row for each vector. A person's first is their reference, and the rest are probes."""
        samples = self.samples_per_person
        total = len(self.people) * samples
        for _, rows in batches(total):
            numbers = np.arange(rows.start, rows.stop)
            yield pl.DataFrame(
                {
                    "sample": padded_ids("V", numbers, largest=total),
                    "subject": self.people.ids.gather(numbers // samples),
                    "role": pl.Series(["reference", "probe"]).gather(np.minimum(numbers % samples, 1)),
                }
            )

    def truth(self) -> Iterator[TrueValue]:
        """Yield the true threshold, and every group's FNMR and FMR there."""
        people = self.people
        yield true_threshold("fmr", self.threshold)

        # Many people are alike, so the FNMR is worked out once for each distinct case.
        cases, case_of_person = np.unique([self._needed_cosines, self._margins], axis=1, return_inverse=True)
        needed_cosines, margins = cases

        def fnmr_given(random_effect: float) -> Floats:
            k = self._identity_shares(needed_cosines, margins, random_effect)
            # The noise is at right angles to both the first axis and the identity, so it has two dimensions fewer.
            return _chance_of_cosine_below((needed_cosines - k) / (1 - k), DIMENSIONS - 2)

        yield from true_averages(people, "fnmr", "rate", mean_over_normal(fnmr_given)[case_of_person.ravel()])

        fmr = self._fmr_by_cells(self.threshold)
        for variable, groups in people.groupings():
            counts = people_by_group_and_cell(people, groups.codes, len(groups.labels))
            errors = sum_over_pairs(counts, counts, fmr)
            trials = sum_over_pairs(counts, counts, np.ones_like(fmr))
            yield from true_quotients(variable, groups.labels, "fmr", "rate", sums=errors, weights=trials)
