"""1:N searches. A list is drawn as the best few of a gallery's scores, without making the rest."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import log_ndtr, ndtr, ndtri

from evenmatch._arrays import Floats, Ints
from evenmatch.synthetic.comparisons import mated_effects, target_section
from evenmatch.synthetic.files import BATCH_ROWS, SimulatedSystem, batches
from evenmatch.synthetic.people import People, normals, numbered, stream
from evenmatch.synthetic.settings import Settings
from evenmatch.synthetic.truth import Fact, averages, coefficients, over_normal, solve

_LIST_LENGTH = 10
_ROWS_PER_SUBJECT = 100


@dataclass(frozen=True)
class _Searcher:
    """Half of each cell is enrolled, and everyone is searched for equally often on average."""

    settings: Settings
    people: People
    system: int

    @cached_property
    def gallery(self) -> Ints:
        """The enrolled people, cell by cell."""
        return np.argsort(self.people.cells.codes, kind="stable")[::2]

    @cached_property
    def _references(self) -> pl.Series:
        return numbered("G", np.arange(len(self.gallery)), len(self.gallery))

    @cached_property
    def _places(self) -> Ints:
        """Each person's place in the gallery, or -1."""
        places = np.full(len(self.people), -1)
        places[self.gallery] = np.arange(len(self.gallery))
        return places

    @property
    def length(self) -> int:
        return min(_LIST_LENGTH, len(self.gallery) - 1)

    @property
    def count(self) -> int:
        return self.settings.rows_or(_ROWS_PER_SUBJECT) // self.length

    def _fpir(self, margins: Floats) -> Floats:
        """The chance of an alert, for probes whose mean non-mated score is so far below the threshold."""
        share = self.settings.non_mated_share

        def given(own: float) -> Floats:
            below = log_ndtr((margins - math.sqrt(share) * own) / math.sqrt(1 - share))
            return np.asarray(-np.expm1(len(self.gallery) * below))

        return over_normal(given)

    def _margin(self, fpir: float) -> float:
        return solve(lambda margin: float(self._fpir(np.array(margin))), fpir, -20, 20)

    @cached_property
    def _non_mated_means(self) -> Floats:
        """By the probe's cell."""
        fpir, ratio = self.settings.fmr, self.settings.ratio_of(self.system)
        gap = self._margin(fpir) - self._margin(fpir * ratio)
        return self.people.by_cell(self.people.shift(self.people.gradient(gap)))

    @cached_property
    def threshold(self) -> float:
        sizes = np.bincount(self.people.cells.codes, self._places < 0)
        return solve(
            lambda threshold: float(self._fpir(threshold - self._non_mated_means) @ sizes / sizes.sum()),
            self.settings.fmr, -20, 20,
        )  # fmt: skip

    @cached_property
    def _mated_means(self) -> Floats:
        fnir = self.settings.fnmr * self.settings.rate_factor(self.system)
        effects = mated_effects(self.settings, self.people, self.system)
        return self.threshold - float(ndtri(fnir)) + self.people.shift(effects)

    def _probes(self) -> Iterator[tuple[int, pl.Series, Ints]]:
        for batch, rows in batches(self.count, BATCH_ROWS // self.length):
            probe = stream(self.settings.seed, "searches", batch).integers(0, len(self.people), len(rows))
            yield batch, numbered("Q", np.arange(rows.start, rows.stop), self.count), probe

    def searches(self) -> Iterator[pl.DataFrame]:
        for _, ids, probe in self._probes():
            yield pl.DataFrame({"search": ids, "subject": self.people.ids.gather(probe)})

    def manifest(self) -> pl.DataFrame:
        return pl.DataFrame({"reference": self._references, "subject": self.people.ids.gather(self.gallery)})

    def candidates(self) -> Iterator[pl.DataFrame]:
        settings, people = self.settings, self.people
        mated_own, non_mated_own = (
            math.sqrt(share) * normals(settings.seed, self.system, len(people), purpose)
            for share, purpose in ((settings.subject_share, "mated"), (settings.non_mated_share, "non-mated"))
        )
        mated_own = mated_own + self._mated_means
        non_mated_own = non_mated_own + self._non_mated_means[people.cells.codes]
        for batch, ids, probe in self._probes():
            random, mate = stream(settings.seed, "candidates", batch, self.system), self._places[probe]
            best = _largest_normals(len(self.gallery) - (mate >= 0), self.length, random)
            score = non_mated_own[probe, None] + math.sqrt(1 - settings.non_mated_share) * best
            place = self._strangers(probe, random)
            noise = normals(settings.seed, self.system, len(probe), "noise", batch)
            mate_score = mated_own[probe] + math.sqrt(1 - settings.subject_share) * noise
            # A mate that meets the threshold is always listed, which keeps the true FNIR exact.
            listed = (mate >= 0) & (mate_score >= np.minimum(score[:, -1], self.threshold))
            score[listed, -1], place[listed, -1] = mate_score[listed], mate[listed]
            order = np.argsort(-score, axis=1)
            yield pl.DataFrame(
                {
                    "search": ids.gather(np.repeat(np.arange(len(probe)), self.length)),
                    "reference": self._references.gather(np.take_along_axis(place, order, axis=1).ravel()),
                    "score": np.take_along_axis(score, order, axis=1).ravel().astype(np.float32),
                }
            )

    def _strangers(self, probe: Ints, random: np.random.Generator) -> Ints:
        """Each search's distinct places other than the mate's. Half of the lists stay in the probe's cell."""
        sizes = np.bincount(self.people.cells.codes[self.gallery])
        cell, mate = self.people.cells.codes[probe], self._places[probe]
        alike = (random.random(len(probe)) < 0.5) & (sizes[cell] > self.length)
        start = np.where(alike, (np.cumsum(sizes) - sizes)[cell], 0)[:, None]
        size = np.where(alike, sizes[cell], len(self.gallery))[:, None]
        origin = np.where(mate[:, None] >= 0, mate[:, None] - start, random.integers(0, size))
        # One from each of `length` stretches that follow the origin.
        stretch = np.arange(self.length + 1) * (size - 1) // self.length
        steps = random.permuted(1 + random.integers(stretch[:, :-1], stretch[:, 1:]), axis=1)
        return np.asarray(start + (origin + steps) % size)

    def truth(self) -> Iterator[Fact]:
        people, enrolled = self.people, (self._places >= 0).astype(float)
        fpir = self._fpir(self.threshold - self._non_mated_means)[people.cells.codes]
        yield Fact(None, None, "fpir", "threshold", self.threshold)
        yield from averages(people, "fpir", "rate", fpir, 1 - enrolled)
        yield from averages(people, "fnir", "rate", ndtr(self.threshold - self._mated_means), enrolled)
        yield from coefficients("mated_score", mated_effects(self.settings, people, self.system))


def _largest_normals(among: Ints, count: int, random: np.random.Generator) -> Floats:
    """For each row, the `count` largest of `among` standard normals, descending (Renyi's representation)."""
    spacings = random.standard_exponential((len(among), count)) / (among[:, None] - np.arange(count))
    return np.asarray(-ndtri(-np.expm1(-np.cumsum(spacings, axis=1))))


def searches(settings: Settings, people: People, system: int, name: str) -> SimulatedSystem:
    searcher = _Searcher(settings, people, system)
    tables = {
        "searches": (f"searches.{settings.format}", searcher.searches()),
        "candidates": (f"candidates-{name}.{settings.format}", searcher.candidates()),
        "gallery": (f"gallery.{settings.format}", iter([searcher.manifest()])),
    }
    return SimulatedSystem(
        dict(tables.values()),
        f"[systems.{name}.identification]\n"
        + "".join(f'{key} = "{file}"\n' for key, (file, _) in tables.items())
        + "\n"
        + target_section(name, "target_fpir", settings.fmr, searcher.threshold),
        list(searcher.truth()),
    )
