"""Unit vectors whose cosines have known distributions.

A vector is sqrt(g) on the first axis, which everyone shares, and sqrt(1 - g) along a direction of its own
in the other axes. That direction has cosine sqrt(k) with the person's identity, and is otherwise random.
A cell's g sets its false matches, and a person's k their false non-matches.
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
from evenmatch.synthetic.matcher import cell_counts, sum_over_pairs
from evenmatch.synthetic.people import People, normals, numbered
from evenmatch.synthetic.settings import Settings
from evenmatch.synthetic.truth import Fact, averages, over_normal, quotients, solve

DIMENSIONS = 512
_SD = 1 / math.sqrt(DIMENSIONS)
"""About the standard deviation of the cosine of two random directions."""
_VECTORS_PER_SUBJECT = 3
_PEOPLE_PER_BATCH = 1024


def _cosine_below(value: Floats, dimensions: int) -> Floats:
    """The distribution function of the cosine of two random directions."""
    half = (dimensions - 1) / 2
    return np.asarray(betainc(half, half, np.clip((1 + value) / 2, 0, 1)))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


@dataclass(frozen=True)
class _Encoder:
    settings: Settings
    people: People
    system: int

    @property
    def samples(self) -> int:
        return max(2, round(self.settings.rows_or(_VECTORS_PER_SUBJECT) / len(self.people)))

    @cached_property
    def _shared(self) -> Floats:
        """Each cell's g."""
        gap = probit_gap(self.settings.fmr, self.settings.ratio_of(self.system))
        return 0.05 + _SD * self.people.by_cell(self.people.shift(self.people.gradient(gap)))

    def _fmr(self, threshold: float) -> Floats:
        """By the cells of the two people."""
        shared, own = np.sqrt(self._shared), np.sqrt(1 - self._shared)
        return _cosine_below((np.outer(shared, shared) - threshold) / np.outer(own, own), DIMENSIONS - 1)

    @cached_property
    def threshold(self) -> float:
        sizes, pairs = self.people.cell_sizes[None].astype(float), len(self.people) * (len(self.people) - 1)
        return solve(
            lambda value: float(sum_over_pairs(sizes, sizes, self._fmr(value))[0]) / pairs,
            self.settings.fmr,
            -1,
            1,
        )

    @cached_property
    def _needed(self) -> Floats:
        """The cosine that each person's own directions must reach for a match."""
        shared = self._shared[self.people.cells.codes]
        return np.asarray((self.threshold - shared) / (1 - shared))

    @cached_property
    def _margins(self) -> Floats:
        """How far each person's mean mated cosine is above that, in standard deviations."""
        fnmr = self.settings.fnmr * self.settings.rate_factor(self.system)
        return self.people.shift(mated_effects(self.settings, self.people, self.system)) - float(ndtri(fnmr))

    def _identity_share(self, needed: Floats, margins: Floats, own: Floats | float) -> Floats:
        """k, for people whose random effect is `own`."""
        share = self.settings.subject_share
        steps = _SD * (margins + math.sqrt(share) * own) / math.sqrt(1 - share)
        return np.asarray(np.clip((needed + steps) / (1 + np.maximum(steps, 0)), 0, 0.999))

    def write(self, path: Path) -> None:
        seed, count = self.settings.seed, len(self.people)
        identity_share = self._identity_share(self._needed, self._margins, normals(seed, self.system, count, "mated"))
        shared = self._shared[self.people.cells.codes]
        with path.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (count * self.samples, DIMENSIONS)}
            np.lib.format.write_array_header_1_0(file, header)
            for batch, rows in batches(count, max(1, _PEOPLE_PER_BATCH * 4 // self.samples)):
                shape = (len(rows), 1 + self.samples, DIMENSIONS - 1)
                draws = normals(seed, self.system, math.prod(shape), "vectors", batch).reshape(shape)
                identity, noise = _unit(draws[:, :1]), draws[:, 1:]
                noise = _unit(noise - identity * (noise * identity).sum(axis=-1, keepdims=True))
                k, g = (values[rows.start : rows.stop, None, None] for values in (identity_share, shared))
                vectors = np.empty((len(rows), self.samples, DIMENSIONS), dtype="<f4")
                vectors[..., :1] = np.sqrt(g)
                vectors[..., 1:] = np.sqrt(1 - g) * (np.sqrt(k) * identity + np.sqrt(1 - k) * noise)
                file.write(vectors.tobytes())

    def table(self) -> Iterator[pl.DataFrame]:
        total = len(self.people) * self.samples
        for _, rows in batches(total):
            numbers = np.arange(rows.start, rows.stop)
            yield pl.DataFrame(
                {
                    "sample": numbered("V", numbers, total),
                    "subject": self.people.ids.gather(numbers // self.samples),
                    "role": pl.Series(["reference", "probe"]).gather(np.minimum(numbers % self.samples, 1)),
                }
            )

    def truth(self) -> Iterator[Fact]:
        people = self.people
        (needed, margins), which = np.unique([self._needed, self._margins], axis=1, return_inverse=True)

        def fnmr(own: float) -> Floats:
            k = self._identity_share(needed, margins, own)
            return _cosine_below((needed - k) / (1 - k), DIMENSIONS - 2)

        yield Fact(None, None, "fmr", "threshold", self.threshold)
        yield from averages(people, "fnmr", "rate", over_normal(fnmr)[which.ravel()])
        fmr = self._fmr(self.threshold)
        for variable, groups in people.groupings():
            counts = cell_counts(people, groups.codes, len(groups.labels))
            errors, trials = (sum_over_pairs(counts, counts, values) for values in (fmr, np.ones_like(fmr)))
            yield from quotients(variable, groups.labels, "fmr", "rate", errors, trials)


def embeddings(settings: Settings, people: People, system: int, name: str) -> SimulatedSystem:
    encoder = _Encoder(settings, people, system)
    vectors, samples = f"vectors-{name}.npy", f"samples.{settings.format}"
    return SimulatedSystem(
        {vectors: encoder.write, samples: encoder.table()},
        f'[systems.{name}.embeddings]\npath = "{vectors}"\nsamples = "{samples}"\n\n'
        + target_section(name, "target_fmr", settings.fmr, encoder.threshold),
        list(encoder.truth()),
    )
