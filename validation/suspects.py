"""Suspect identities: how many planted errors of ground truth are listed, and what the check does to findings.

The rule is measured alone on arrays of scores, for several kinds of matcher. Whole studies go through `evaluate`.
A non-mated score has a mean of 0 and a variance of 1, of which a part lies with each of its two people, so that some
are wolves and lambs. A person with two ids scores between them as any person does in their mated trials.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, ndtr, ndtri

from evenmatch._arrays import Floats, Ints
from evenmatch.api.evaluate import evaluate
from evenmatch.api.inspect import inspect
from evenmatch.stats import suspects as rule
from validation.measure import ONE_TRIAL, Outcome, Scenario
from validation.studies import GROUP, PERSON_SHARE, VARIABLE, VARIABLES, StudyDesign, people_of

PEOPLE, PARTNERS, SAMPLES = 600, 10, 4
"""Each person is the probe against so many partners, and has so many samples, which are all compared."""
PLANTED = 6
SEARCHED = 20_000
FMR = 0.005
THRESHOLD = float(-ndtri(FMR))
ORACLE = "knowing the truth"
"""The best cut on a pair's mean score that lists one innocent pair. It shows what the scores can tell at all."""


@dataclass(frozen=True)
class Matcher:
    separation: float = THRESHOLD - float(ndtri(0.02))
    """The mean mated score. By default FNMR is 2% where FMR is 0.5%, and the EER is 1%."""
    pair_share: float = 0.0
    """The share of a non-mated score's variance that all the trials of a pair have in common, as look-alikes do."""
    shape: Literal["normal", "skewed", "heavy"] = "normal"
    """Of the pair's part and the noise of a non-mated score: gamma with shape 4, or t with 5 degrees of freedom."""
    step: float = 0.0
    """What scores are rounded to."""

    def noise(self, size: int | tuple[int, int], generator: np.random.Generator) -> Floats:
        if self.shape == "skewed":
            return (generator.gamma(4, size=size) - 4) / 2
        if self.shape == "heavy":
            return generator.standard_t(5, size) / math.sqrt(5 / 3)
        return generator.normal(size=size)

    def non_mated(self, first: Ints, second: Ints, trials: int, generator: np.random.Generator) -> Floats:
        """A row of scores for each pair of people."""
        of_person = generator.normal(0, math.sqrt(PERSON_SHARE / 2), PEOPLE)
        of_pair = of_person[first] + of_person[second] + math.sqrt(self.pair_share) * self.noise(len(first), generator)
        noise = math.sqrt(1 - PERSON_SHARE - self.pair_share) * self.noise((len(first), trials), generator)
        return self.rounded(of_pair[:, None] + noise)

    def mated(self, people: int, trials: int, generator: np.random.Generator) -> Floats:
        """A row of scores for each person."""
        of_person = generator.normal(self.separation, math.sqrt(PERSON_SHARE), (people, 1))
        return self.rounded(of_person + generator.normal(0, math.sqrt(1 - PERSON_SHARE), (people, trials)))

    def rounded(self, scores: Floats) -> Floats:
        return np.round(scores / self.step) * self.step if self.step else scores


WEAK = Matcher(separation=3.3)
MATCHERS = {
    "Strong matcher (EER 0.1%)": Matcher(separation=6.2),
    "Usual matcher (EER 1%)": Matcher(),
    "Weak matcher (EER 5%)": WEAK,
    "Look-alikes": Matcher(pair_share=0.3),
    "Skewed scores": Matcher(pair_share=0.2, shape="skewed"),
    "Heavy tails": Matcher(pair_share=0.2, shape="heavy"),
    "Coarse scores": Matcher(step=0.5),
}
SHORTFALLS = {
    ("Weak matcher (EER 5%)", 3): 0.3,
    ("Weak matcher (EER 5%)", 9): 0.05,
    ("Skewed scores", 3): 0.1,
    ("Heavy tails", 3): 0.05,
    ("Heavy tails", 9): 0.4,
}
"""How far the rule misses a target where duplicates and innocent pairs overlap."""
REPORTED: dict[str, Callable[[Floats], Floats]] = {
    "Zero below the threshold": lambda scores: np.where(scores >= THRESHOLD, scores, 0),
    "Zero below an FMR of 0.02%": lambda scores: np.where(scores >= -ndtri(0.0002), scores, 0),
    "Capped at the lowest quarter of mates": lambda scores: scores.clip(max=Matcher().separation - 0.67),
    "Likelihood ratios": np.exp,
    "Probabilities": lambda scores: expit(4 * (scores - THRESHOLD)),
}
"""Other ways in which a matcher may report the same scores."""
SPARSE = "Ten duplicates in 100 pairs"


def listing(name: str, mated: Floats, innocent: Floats, planted: Floats) -> Iterator[Outcome]:
    """What the rule lists, given a row of scores for each innocent pair and for each planted one."""
    scores = np.concatenate([innocent, planted])
    trials = np.full(len(scores), scores.shape[1])
    # As in a run, the rule is given only the highest scores.
    ascending = np.sort(scores.ravel())
    mates = rule.MateScores.of(mated.ravel(), ascending)
    assert mates is not None
    scaled = mates.scale.of(scores.ravel())
    is_searched = (scores.ravel() >= ascending[-SEARCHED:][0]) & np.isfinite(scaled)
    searched, units = scaled[is_searched], np.repeat(np.arange(len(scores)), trials)[is_searched]
    tail = rule.innocent_tail(searched, units, scores.size, mates.mate_like, mates.scale.floor is not None)
    listed = rule.suspect_pairs(searched, units, trials, np.bincount(rule.size_classes(trials)), tail, mates)
    if listed is None:
        listed = np.zeros(len(scores), bool)
    yield Outcome("listed", name, listed[len(innocent) :].mean())
    yield Outcome("listed", name, (planted.mean(axis=1) > np.sort(innocent.mean(axis=1))[-2]).mean(), ORACLE)
    yield Outcome("innocents", name, listed[: len(innocent)].sum())


def _scores(matcher: Matcher, trials: int, generator: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """The mated scores, and a row of scores for each innocent pair and for each planted one."""
    first = np.repeat(np.arange(PEOPLE), PARTNERS)
    second = (first + generator.integers(1, PEOPLE, len(first))) % PEOPLE
    innocent = matcher.non_mated(first, second, trials, generator)
    return matcher.mated(PEOPLE, 6, generator), innocent, matcher.mated(PLANTED, trials, generator)


def rule_on_scores(name: str, trials: int, generator: np.random.Generator) -> Iterator[Outcome]:
    return listing(name, *_scores(MATCHERS[name], trials, generator))


def rule_on_reported_scores(name: str, trials: int, generator: np.random.Generator) -> Iterator[Outcome]:
    """The usual matcher, or the strong one where the usual one would put many of its mates at the floor."""
    matcher = Matcher(separation=6.2) if name == "Zero below an FMR of 0.02%" else Matcher()
    return listing(name, *map(REPORTED[name], _scores(matcher, trials, generator)))


def rule_on_sparse_design(trials: int, generator: np.random.Generator) -> Iterator[Outcome]:
    """Each of 100 people is the probe against one other, so the duplicates hold a tenth of the non-mated scores."""
    matcher, first = Matcher(), np.arange(90)
    innocent = matcher.non_mated(first, first + 1, trials, generator)
    return listing(SPARSE, matcher.mated(100, 6, generator), innocent, matcher.mated(10, trials, generator))


def rule_on_embeddings(generator: np.random.Generator) -> Iterator[Outcome]:
    """All the pairs of 120 ids with three samples each. Some people's samples vary more than those of others."""
    ids, dimensions = 120, 64
    person = np.arange(ids)
    person[1 : 2 * PLANTED : 2] -= 1
    spread = 0.75 * generator.lognormal(0, 0.15, ids)[person, None, None]
    vectors = generator.normal(size=(ids, 1, dimensions))[person] + generator.normal(0, spread, (ids, 3, dimensions))
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    flat = vectors.reshape(-1, dimensions)
    scores = (flat @ flat.T).reshape(ids, 3, ids, 3).transpose(0, 2, 1, 3).reshape(ids, ids, 9)
    first, second = np.triu_indices(ids, 1)
    is_planted = person[first] == person[second]
    mated = scores[np.arange(ids), np.arange(ids)][:, [1, 2, 5]]
    return listing("Embeddings", mated, scores[first, second][~is_planted], scores[first, second][is_planted])


Truth = Literal["duplicates", "mislabelled", "fmr", "fnmr"]
WHOLE_STUDIES: list[tuple[int, Truth]] = [
    (1, "duplicates"), (3, "duplicates"), (3, "mislabelled"), (1, "fmr"), (3, "fmr"), (3, "fnmr"),
]  # fmt: skip
"""The trials of a pair, and what is planted: an error of ground truth in a fair system, or a real gap in a rate."""


class Planted(NamedTuple):
    scores: pl.DataFrame
    people: pl.DataFrame
    mislabelled: set[str]


def _trials(first: Ints, second: Ints, first_sample: Ints, second_sample: Ints, scores: Floats) -> pl.DataFrame:
    """The table of scores that have a row for each pair of people. A sample is numbered among those of its person."""
    columns = {
        "probe_subject": first[:, None],
        "reference_subject": second[:, None],
        "probe": first[:, None] * SAMPLES + first_sample,
        "reference": second[:, None] * SAMPLES + second_sample,
        "score": scores,
    }
    return pl.DataFrame({name: np.broadcast_to(values, scores.shape).ravel() for name, values in columns.items()})


def planted_study(matcher: Matcher, trials: int, truth: Truth, generator: np.random.Generator) -> Planted:
    """A study whose partners are of the probe's own `VARIABLE`. Whatever is planted, is planted in `GROUP`."""
    people = people_of(StudyDesign(PEOPLE), generator)
    in_group = (people[VARIABLE] == GROUP).to_numpy()
    rings = [generator.permutation(np.flatnonzero(chosen)) for chosen in (in_group, ~in_group)]
    first = np.concatenate([np.tile(ring, PARTNERS) for ring in rings])
    second = np.concatenate([np.roll(ring, -step) for ring in rings for step in range(1, PARTNERS + 1)])
    non_mated = matcher.non_mated(first, second, trials, generator)
    one, other = np.triu_indices(SAMPLES, 1)
    mated = matcher.mated(PEOPLE, len(one), generator)

    planted_pairs = 2 * np.arange(PLANTED)  # These rows have no person in common.
    is_stray = np.zeros((PEOPLE, SAMPLES), bool)
    probe_sample = np.arange(trials) % SAMPLES
    if truth == "duplicates":
        non_mated[planted_pairs] = matcher.mated(PLANTED, trials, generator)
    elif truth == "mislabelled":
        is_stray[first[planted_pairs], 0] = True
        of_stray = np.flatnonzero(probe_sample == 0)
        non_mated[np.ix_(planted_pairs, of_stray)] = matcher.mated(PLANTED, len(of_stray), generator)
    elif truth == "fmr":
        non_mated[in_group[first]] += THRESHOLD + ndtri(3 * FMR)
    else:
        # A bad capture scores like an impostor. There are just enough of them to treble the group's FNMR.
        fnmr = ndtr(THRESHOLD - matcher.separation)
        is_stray = in_group[:, None] & (generator.random(is_stray.shape) < 1 - math.sqrt((1 - 3 * fnmr) / (1 - fnmr)))
    mated = np.where(is_stray[:, one] | is_stray[:, other], generator.normal(size=mated.shape), mated)

    everyone = np.arange(PEOPLE)
    reference_sample = generator.integers(SAMPLES, size=non_mated.shape)
    if truth == "mislabelled":
        reference_sample = reference_sample.clip(min=1)
    scores = pl.concat(
        [
            _trials(everyone, everyone, one, other, mated),
            _trials(first, second, probe_sample, reference_sample, non_mated),
        ]
    )
    mislabelled = {str(sample) for sample in np.flatnonzero(is_stray)} if truth == "mislabelled" else set()
    return Planted(scores, people, mislabelled)


def whole_study(name: str, trials: int, truth: Truth, generator: np.random.Generator) -> Iterator[Outcome]:
    """Nothing but the check can make a gap confounded here, so such a gap would be established without it."""
    scores, people, _ = planted_study(MATCHERS[name], trials, truth, generator)
    result = evaluate(scores=scores, subjects=people, by=list(VARIABLES), threshold=THRESHOLD, skip=["sweep", "scores"])
    if truth in ("duplicates", "mislabelled"):
        quantity = f"{name}, six {'people with two ids' if truth == 'duplicates' else 'mislabelled samples'}"
        standings = set(result.findings["standing"])
        yield Outcome("misled", quantity, "established" in standings)
        yield Outcome("misled", quantity, bool(standings & {"established", "confounded"}), "without the check")
        return
    quantity = f"{name}, threefold {'FMR' if truth == 'fmr' else 'FNMR from bad captures'}"
    standings = set(result.findings.filter(variable=VARIABLE, metric=truth)["standing"])
    yield Outcome("lost", quantity, "confounded" in standings)
    yield Outcome("described", f"{quantity}: established", "established" in standings)


def listed_samples(name: str, truth: Truth, generator: np.random.Generator) -> Iterator[Outcome]:
    scores, people, mislabelled = planted_study(MATCHERS[name], 3, truth, generator)
    samples = inspect(scores=scores, subjects=people, by=VARIABLE, threshold=THRESHOLD).samples
    listed = set(samples.filter("suspect")["sample"])
    if mislabelled:
        yield Outcome("described", f"{name}: mislabelled samples listed", len(listed & mislabelled) / PLANTED)
    else:
        yield Outcome("innocents", f"{name}, samples among bad captures", len(listed))


def _labels(name: str, trials: int, truth: str) -> dict[str, str]:
    return {"design": name, "pairs": ONE_TRIAL if trials == 1 else f"{trials} trials a pair", "truth": truth}


def scenarios() -> Iterator[Scenario]:
    for name in MATCHERS:
        for trials in (1, 3, 9):
            study = partial(rule_on_scores, name, trials)
            scenario = Scenario(_labels(name, trials, "the rule alone"), study, runs=150, rounds=2)
            yield replace(scenario, stated_shortfall=SHORTFALLS.get((name, trials), 0.0))
    yield Scenario(_labels("Embeddings", 9, "the rule alone"), rule_on_embeddings, runs=150, rounds=2)
    for trials in (1, 3, 9):
        for name in REPORTED:
            study = partial(rule_on_reported_scores, name, trials)
            yield Scenario(_labels(name, trials, "the rule alone"), study, runs=100, rounds=2)
        study = partial(rule_on_sparse_design, trials)
        yield Scenario(_labels(SPARSE, trials, "the rule alone"), study, runs=100, rounds=2)

    for name in ("Usual matcher (EER 1%)", "Weak matcher (EER 5%)"):
        for trials, truth in WHOLE_STUDIES:
            yield Scenario(_labels(name, trials, truth), partial(whole_study, name, trials, truth), runs=50, rounds=2)
        for truth in ("mislabelled", "fnmr"):
            labels = _labels(name, 3, f"samples, {truth}")
            yield Scenario(labels, partial(listed_samples, name, truth), runs=20, rounds=1)
