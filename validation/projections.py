"""Rates projected to another mix of people, and FPIR projected from 1:1 trials against that of real searches.

In the studies of FPIR there are two groups, and the probes come from the first. A study is a pair of matrices with a
row for each of those people and a column for everyone, which hold their trials and their false matches.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit, logit, ndtr, ndtri

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.analysis.metric import Counts
from evenmatch.stats.estimate import intervals
from evenmatch.stats.projection import CrossComparison, product_rule_fpir, projected_fpir
from evenmatch.stats.rates import PairSums, Rates
from evenmatch.stats.standardised import standardised_rates
from validation.designs import CLUSTERING, mated, uneven
from validation.measure import TRIAL_LEVEL, Outcome, Scenario, covers

LAYOUTS = (uneven(200, 8), mated(80, 5), mated(20, 5))
RATES = (0.01, 0.02, 0.05)
MIXES = {"mostly the largest group": (0.7, 0.2, 0.1), "mostly the smallest group": (0.1, 0.2, 0.7)}

Gallery = tuple[int, int]
"""The number of people of each group."""
LARGE_GALLERY = (700, 300)

DIMENSIONS, THRESHOLD = 64, 0.5
LIKENESS = np.array([0.2, 0.12])
"""By group, the typical share of a vector's squared length that lies along the group's own axis."""
SPREADS = {"no clustering": 0.0, "mild clustering": 0.2, "strong clustering": 0.5, "extreme clustering": 1.0}
"""How much that share varies between people, in log odds. Those with a large one draw most false matches."""


def mix_study(shares: tuple[float, ...], share: float, generator: np.random.Generator) -> Iterator[Outcome]:
    groups = [layout.draw(generator, rate, share) for layout, rate in zip(LAYOUTS, RATES, strict=True)]
    mixed = standardised_rates([groups], shares, target_mix=True)
    (limits,) = intervals(mixed, 0.05).each()
    yield covers("Rate for another mix", float(np.dot(shares, RATES)), mixed.value.item(), limits)


@dataclass(frozen=True)
class Pairing:
    """Who is compared with whom, and how often."""

    name: str
    probes: int
    references: int | None = None
    """The references of each group, who are not probes. With None, each group has `probes` people in both roles."""
    samples: int = 1
    """Of each person. Two people who meet compare all their samples."""
    partners: int | None = None
    """The references of each group that a probe meets. With None, it meets them all."""

    @cached_property
    def groups(self) -> Ints:
        """Each person's group. The probes come first."""
        if self.references is None:
            return np.repeat([0, 1], self.probes)
        return np.repeat([0, 1], [self.probes + self.references, self.references])

    @cached_property
    def is_probe(self) -> Bools:
        return np.arange(len(self.groups)) < self.probes

    @cached_property
    def is_reference(self) -> Bools:
        return ~self.is_probe | (self.references is None)

    @cached_property
    def trials(self) -> Ints:
        """By probe and person. Where two people have both roles, their trials are in the matrix twice."""
        probe, other = np.indices((self.probes, len(self.groups)))
        meets = self.is_reference & (probe != other)
        if self.partners is not None:
            steps_round_a_ring = np.minimum((probe - other) % self.probes, (other - probe) % self.probes)
            meets &= steps_round_a_ring <= self.partners // 2
        return meets * self.samples**2

    def counts(self, errors: Ints, group: int) -> Counts:
        """What the tally keeps of the trials with the references of one group."""
        is_counted = self.groups == group
        if self.references is None:
            is_counted = np.triu(np.broadcast_to(is_counted, errors.shape))
        by_person, squares = [], []
        for matrix in (self.trials * is_counted, errors * is_counted):
            sums = matrix.sum(axis=0)
            sums[: self.probes] += matrix.sum(axis=1)
            by_person.append(sums)
            squares.append(float(np.vdot(matrix, matrix)))
        people = np.flatnonzero(by_person[0])
        return Counts(people, by_person[0][people], by_person[1][people], PairSums(*squares))


def projections(pairing: Pairing, errors: Ints, truths: dict[Gallery, float]) -> Iterator[Outcome]:
    """Whether what is projected for each gallery holds its true FPIR."""
    fmrs = Rates.of_groups([pairing.counts(errors, group) for group in (0, 1)])
    upper_fmrs = fmrs.upper(0.025)
    test = CrossComparison(pairing.groups, pairing.is_probe, pairing.is_reference, *np.nonzero(errors))
    for gallery, truth in truths.items():
        upper = float(product_rule_fpir(upper_fmrs, gallery))
        if pairing.samples == 1 and pairing.partners is None:
            fpir = projected_fpir(test, np.array(gallery), upper, 0.05)
            if fpir.lower is not None:
                size = "larger" if fpir.estimate is None else "smaller"
                yield covers(f"FPIR of a gallery {size} than the test: {pairing.name}", truth, None, fpir[1:])
        if gallery == next(iter(truths)):
            # This is all that there is without a list of the false matches. It is tightest for the smallest gallery.
            yield covers(f"FPIR's upper limit alone: {pairing.name}", truth, None, (None, upper))
            if pairing.samples > 1:
                nameless = Rates.independent(fmrs.errors, fmrs.trials).upper(0.025)
                limits = (None, float(product_rule_fpir(nameless, gallery)))
                yield covers("FPIR's upper limit without subject ids", truth, None, limits, TRIAL_LEVEL)


def mean_scores(fmr: float) -> Floats:
    """The mean score against each group, if 0 is the threshold. The probes' own group matches five times as often."""
    return ndtri(np.array([fmr, fmr / 5]))


@cache
def true_fpir(fmr: float, side_share: float, gallery: Gallery) -> float:
    """The FPIR where the probe has this share of a score's variance, by quadrature over the probe's part."""
    nodes, weights = hermegauss(100)
    chances = ndtr((mean_scores(fmr) + math.sqrt(side_share) * nodes[:, None]) / math.sqrt(1 - side_share))
    return float(np.average(1 - np.prod((1 - chances) ** np.array(gallery), axis=1), weights=weights))


def scores_study(
    pairing: Pairing, fmr: float, galleries: Sequence[Gallery], share: float, generator: np.random.Generator
) -> Iterator[Outcome]:
    """A study of normal scores. Each person, each sample and the pair have a part of the variance."""
    people, probes, samples = len(pairing.groups), pairing.probes, pairing.samples
    person_share, sample_share, pair_share = share / 3, share / 12, share / 3
    sides = math.sqrt(person_share) * generator.standard_normal((people, 1))
    sides = sides + math.sqrt(sample_share) * generator.standard_normal((people, samples))
    probe, other = np.nonzero(np.triu(pairing.trials))

    of_pairs = mean_scores(fmr)[pairing.groups[other]] + math.sqrt(pair_share) * generator.standard_normal(len(probe))
    noise = generator.standard_normal((len(probe), samples, samples)) * math.sqrt(1 - share - 2 * sample_share)
    scores = of_pairs[:, None, None] + sides[probe, :, None] + sides[other, None, :] + noise
    errors = np.zeros_like(pairing.trials)
    errors[probe, other] = (scores >= 0).sum(axis=(1, 2))
    errors[:, :probes] += errors[:, :probes].T
    truths = {gallery: true_fpir(fmr, person_share + sample_share, gallery) for gallery in galleries}
    yield from projections(pairing, errors, truths)


def vectors(groups: Ints, spread: float, generator: np.random.Generator) -> Floats:
    """One unit vector for each person."""
    likeness = expit(logit(LIKENESS[groups]) + spread * generator.standard_normal(len(groups)))[:, None]
    own = generator.standard_normal((len(groups), DIMENSIONS))
    own *= np.sqrt(1 - likeness) / np.linalg.norm(own, axis=1, keepdims=True)
    return np.hstack((np.sqrt(likeness) * np.eye(2)[groups], own))


@cache
def searched_fpir(spread: float, gallery: Gallery) -> float:
    """The FPIR of real searches: 200 probes in each of 300 galleries."""
    generator, enrolled, searching = np.random.default_rng(0), np.repeat([0, 1], gallery), np.zeros(200, int)
    alerts = []
    for _ in range(300):
        scores = vectors(searching, spread, generator) @ vectors(enrolled, spread, generator).T
        alerts.append(scores.max(axis=1) >= THRESHOLD)
    return float(np.mean(alerts))


def embeddings_study(pairing: Pairing, spread: float, generator: np.random.Generator) -> Iterator[Outcome]:
    tested = vectors(pairing.groups, spread, generator)
    errors = (tested[: pairing.probes] @ tested.T >= THRESHOLD) * pairing.trials
    truths = {gallery: searched_fpir(spread, gallery) for gallery in ((140, 60), LARGE_GALLERY)}
    yield from projections(pairing, errors, truths)


STUDIES: list[tuple[Pairing, float, tuple[Gallery, ...]]] = [
    (Pairing("all pairs", 120), 0.002, ((20, 10), (110, 110), LARGE_GALLERY)),
    (Pairing("all pairs", 40), 0.03, ((2, 1), (30, 30), (45, 20))),
    (Pairing("all pairs", 10), 0.1, ((1, 1), (8, 8), (20, 10))),
    (Pairing("probes and references apart", 100, 30), 0.02, ((2, 1), (25, 25), LARGE_GALLERY)),
    (Pairing("5 or 10 references", 200, 5), 0.02, ((1, 1), (4, 4), (10, 10))),
    (Pairing("5 or 10 references", 200, 10), 0.02, ((1, 1), (9, 9), LARGE_GALLERY)),
    (Pairing("3 or 8 probes", 8, 200), 0.02, ((2, 1), (100, 50), LARGE_GALLERY)),
    (Pairing("3 or 8 probes", 3, 200), 0.02, ((2, 1),)),
    (Pairing("several trials a pair", 50, samples=3), 0.005, ((2, 1),)),
    (Pairing("several trials a pair", 100, 10, samples=3), 0.005, ((2, 1),)),
    (Pairing("sparse pairs", 150, partners=10), 0.02, ((2, 1),)),
]
"""Each has the FMR within the probes' group, and the galleries from the smallest to the largest."""


def scenarios() -> Iterator[Scenario]:
    for (mix, shares), (clustering, share) in itertools.product(MIXES.items(), CLUSTERING.items()):
        yield Scenario({"design": mix, "clustering": clustering}, partial(mix_study, shares, share), 1000)
    for (pairing, fmr, galleries), (clustering, share) in itertools.product(STUDIES, CLUSTERING.items()):
        design = f"{pairing.name}, {pairing.probes} by {pairing.references or pairing.probes} people"
        study = partial(scores_study, pairing, fmr, galleries, share)
        yield Scenario({"design": design, "clustering": clustering}, study, 400)
    for clustering, spread in SPREADS.items():
        study = partial(embeddings_study, Pairing("embeddings", 200), spread)
        yield Scenario({"design": "embeddings, 2 groups of 200", "clustering": clustering}, study, 400)
