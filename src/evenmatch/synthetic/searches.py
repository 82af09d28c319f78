"""Simulating a 1:N system: a gallery, searches in it, and a list of candidates for each search.

Half of each cell of people (a combination of groups) is enrolled, and everyone is searched for equally often on
average. Scores are normal with unit variance. A list is drawn directly as the best few of a gallery's worth of scores,
without making the rest. The `fmr` and `fnmr` of the settings stand for FPIR and FNIR here.
`settings.ratio_of(system)` is the last cell's error rate over the first cell's.

A *stranger* is anyone in the gallery other than the probe's own person, the *mate*. A *place* is a position in the
gallery. `system` is a system's position in the study, from 0. Each person has a standard normal *random effect* on
their mated scores and another on their non-mated ones, which account for the shares `subject_share` and
`non_mated_share` of the variance.
"""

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
from evenmatch.synthetic.matcher import SAME_CELL_SHARE
from evenmatch.synthetic.people import SyntheticPeople, padded_ids, random_stream, system_normals
from evenmatch.synthetic.settings import SimulationSettings
from evenmatch.synthetic.truth import (
    TrueValue,
    mean_over_normal,
    solve,
    true_averages,
    true_coefficients,
    true_threshold,
)

_LIST_LENGTH = 10
_DEFAULT_ROWS_PER_SUBJECT = 100


def simulate_searches(settings: SimulationSettings, people: SyntheticPeople, system: int, name: str) -> SimulatedSystem:
    """Simulate one system's candidates. The gallery and the searches are the same for every system."""
    searcher = _Searcher(settings, people, system)
    searches_file = f"searches.{settings.format}"
    candidates_file = f"candidates-{name}.{settings.format}"
    gallery_file = f"gallery.{settings.format}"
    plan = (
        f"[systems.{name}.identification]\n"
        f'searches = "{searches_file}"\n'
        f'candidates = "{candidates_file}"\n'
        f'gallery = "{gallery_file}"\n\n'
    )
    plan += target_section(name, "target_fpir", settings.fmr, searcher.threshold)
    return SimulatedSystem(
        files={
            searches_file: searcher.search_table(),
            candidates_file: searcher.candidate_table(),
            gallery_file: [searcher.gallery_table()],
        },
        plan=plan,
        truth=list(searcher.truth()),
    )


@dataclass(frozen=True)
class _Searcher:
    """The model of one system, which makes its tables and knows its true rates."""

    settings: SimulationSettings
    people: SyntheticPeople
    system: int

    @cached_property
    def gallery(self) -> Ints:
        """The numbers of the enrolled people: every second person, in the order of their cells."""
        return np.argsort(self.people.cells.codes, kind="stable")[::2]

    @cached_property
    def _reference_ids(self) -> pl.Series:
        return padded_ids("G", np.arange(len(self.gallery)), len(self.gallery))

    @cached_property
    def _gallery_places(self) -> Ints:
        """Each person's place in the gallery, or -1 if they are not enrolled."""
        places = np.full(len(self.people), -1)
        places[self.gallery] = np.arange(len(self.gallery))
        return places

    @property
    def list_length(self) -> int:
        """The number of candidates on each list, which is never more than a mated search has strangers."""
        return min(_LIST_LENGTH, len(self.gallery) - 1)

    @property
    def search_count(self) -> int:
        """The number of searches whose lists together fill the rows that the settings ask for."""
        return self.settings.row_count(_DEFAULT_ROWS_PER_SUBJECT) // self.list_length

    def _fpir(self, margins: Floats) -> Floats:
        """Return the FPIR of probes whose mean non-mated score lies `margins` standard deviations below the threshold.

        With N the gallery's size, s the `non_mated_share` and z the probe's random effect, it is the mean over z of
        `1 - Phi((margin - sqrt(s) z) / sqrt(1 - s)) ** N`.
        """
        share = self.settings.non_mated_share

        def fpir_given(random_effect: float) -> Floats:
            log_chance_of_no_match = log_ndtr((margins - math.sqrt(share) * random_effect) / math.sqrt(1 - share))
            return np.asarray(-np.expm1(len(self.gallery) * log_chance_of_no_match))

        return mean_over_normal(fpir_given)

    def _margin_for(self, fpir: float) -> float:
        """Return how far below the threshold the mean non-mated score must be, to give this FPIR."""
        return solve(lambda margin: float(self._fpir(np.array(margin))), target=fpir, low=-20, high=20)

    @cached_property
    def _non_mated_means(self) -> Floats:
        """The mean non-mated score, by the probe's cell. It rises from 0 in the first cell, so that the FPIR does."""
        fpir = self.settings.fmr
        gap = self._margin_for(fpir) - self._margin_for(fpir * self.settings.ratio_of(self.system))
        return self.people.by_cell(self.people.total_effect(self.people.rising_effects(gap)))

    @cached_property
    def threshold(self) -> float:
        """The threshold at which the overall FPIR is exactly the one in the settings."""
        unenrolled_by_cell = np.bincount(self.people.cells.codes, weights=self._gallery_places < 0)

        def fpir_at(threshold: float) -> float:
            fpir_by_cell = self._fpir(threshold - self._non_mated_means)
            return float(fpir_by_cell @ unenrolled_by_cell / unenrolled_by_cell.sum())

        return solve(fpir_at, target=self.settings.fmr, low=-20, high=20)

    @cached_property
    def _mated_means(self) -> Floats:
        """For each person, the mean mated score of people with the same demographics."""
        effect = self.people.total_effect(mated_effects(self.settings, self.people, self.system))
        return self.threshold - float(ndtri(self.settings.fnmr_of(self.system))) + effect

    def _search_batches(self) -> Iterator[tuple[int, pl.Series, Ints]]:
        """Yield each batch's number, the ids of its searches, and the person whom each search is for."""
        for batch, rows in batches(self.search_count, size=BATCH_ROWS // self.list_length):
            probe = random_stream(self.settings.seed, "searches", batch).integers(0, len(self.people), len(rows))
            yield batch, padded_ids("Q", np.arange(rows.start, rows.stop), self.search_count), probe

    def search_table(self) -> Iterator[pl.DataFrame]:
        """Yield, in batches, each search and its person."""
        for _, search_ids, probe in self._search_batches():
            yield pl.DataFrame({"search": search_ids, "subject": self.people.ids.gather(probe)})

    def gallery_table(self) -> pl.DataFrame:
        """Return each reference in the gallery and its person."""
        return pl.DataFrame({"reference": self._reference_ids, "subject": self.people.ids.gather(self.gallery)})

    def candidate_table(self) -> Iterator[pl.DataFrame]:
        """Yield, in batches, each search's candidates from the best to the worst."""
        seed = self.settings.seed
        subject_share = self.settings.subject_share
        non_mated_share = self.settings.non_mated_share
        mated_normals = system_normals(seed, self.system, len(self.people), "mated")
        non_mated_normals = system_normals(seed, self.system, len(self.people), "non-mated")
        personal_mated_means = math.sqrt(subject_share) * mated_normals + self._mated_means
        personal_non_mated_means = (
            math.sqrt(non_mated_share) * non_mated_normals + self._non_mated_means[self.people.cells.codes]
        )

        for batch, search_ids, probe in self._search_batches():
            random = random_stream(seed, "candidates", batch, self.system)
            mate_place = self._gallery_places[probe]
            has_mate = mate_place >= 0

            # First fill every list with strangers.
            stranger_counts = np.where(has_mate, len(self.gallery) - 1, len(self.gallery))
            best_normals = _largest_normals(stranger_counts, self.list_length, random)
            score = personal_non_mated_means[probe, None] + math.sqrt(1 - non_mated_share) * best_normals
            place = self._stranger_places(probe, random)

            # The mate replaces the last stranger if it scores higher than that stranger, or meets the threshold. So a
            # mate is missed only by scoring below the threshold, which keeps the true FNIR exact.
            noise = system_normals(seed, self.system, len(probe), "noise", batch)
            mate_score = personal_mated_means[probe] + math.sqrt(1 - subject_share) * noise
            listed = has_mate & (mate_score >= np.minimum(score[:, -1], self.threshold))
            score[listed, -1] = mate_score[listed]
            place[listed, -1] = mate_place[listed]

            best_first = np.argsort(-score, axis=1)
            yield pl.DataFrame(
                {
                    "search": search_ids.gather(np.repeat(np.arange(len(probe)), self.list_length)),
                    "reference": self._reference_ids.gather(np.take_along_axis(place, best_first, axis=1).ravel()),
                    "score": np.take_along_axis(score, best_first, axis=1).ravel().astype(np.float32),
                }
            )

    def _stranger_places(self, probe: Ints, random: np.random.Generator) -> Ints:
        """Return the places of each search's strangers, with the shape (searches, list length).

        The places in a row all differ, and none is the mate's. About half of the lists are drawn from the probe's cell,
        if it has enough people in the gallery, and the others from the whole gallery.
        """
        cell_sizes = np.bincount(self.people.cells.codes[self.gallery])
        cell_starts = np.cumsum(cell_sizes) - cell_sizes
        cell = self.people.cells.codes[probe]
        mate_place = self._gallery_places[probe][:, None]
        same_cell = (random.random(len(probe)) < SAME_CELL_SHARE) & (cell_sizes[cell] > self.list_length)
        start = np.where(same_cell, cell_starts[cell], 0)[:, None]
        size = np.where(same_cell, cell_sizes[cell], len(self.gallery))[:, None]

        # Each search draws from the `size` places that begin at `start`, taken as a circle. Its origin is the mate's
        # place, or a random one if there is no mate. The rest of the circle is cut into one stretch for each candidate.
        # Drawing one place from each stretch gives places that differ from each other and from the origin.
        origin = np.where(mate_place >= 0, mate_place - start, random.integers(0, size))
        stretch_edges = np.arange(self.list_length + 1) * (size - 1) // self.list_length
        steps = random.permuted(1 + random.integers(stretch_edges[:, :-1], stretch_edges[:, 1:]), axis=1)
        return np.asarray(start + (origin + steps) % size)

    def truth(self) -> Iterator[TrueValue]:
        """Yield the true threshold, every group's FPIR and FNIR there, and the effects on the mated score."""
        people = self.people
        enrolled = (self._gallery_places >= 0).astype(float)
        fpir = self._fpir(self.threshold - self._non_mated_means)[people.cells.codes]
        yield true_threshold("fpir", self.threshold)
        yield from true_averages(people, "fpir", "rate", fpir, weights=1 - enrolled)
        yield from true_averages(people, "fnir", "rate", ndtr(self.threshold - self._mated_means), weights=enrolled)
        yield from true_coefficients("mated_score", mated_effects(self.settings, people, self.system))


def _largest_normals(sample_sizes: Ints, count: int, random: np.random.Generator) -> Floats:
    """Return a row for each n in `sample_sizes`: the `count` largest of n standard normal numbers, descending.

    By Renyi's representation, the gaps between the ordered values of n exponential numbers are independent, and the
    i-th from 0 is exponential with the rate n - i. The smallest exponential numbers are then turned into the largest
    normal ones.
    """
    gaps = random.standard_exponential((len(sample_sizes), count)) / (sample_sizes[:, None] - np.arange(count))
    upper_tail_chances = -np.expm1(-np.cumsum(gaps, axis=1))
    return np.asarray(-ndtri(upper_tail_chances))
