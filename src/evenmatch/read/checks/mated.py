"""The check for trials that count as mated, and score like impostors just where some part of their two sides differs.

Such a *part* (see `parts.py`) is an *instance*, which is one of a person's eyes or fingers, or else it tells apart
people whom the reading takes for one. Several parts may make the instance together, as a hand and a finger do. Scores
that are only lower where a part differs, as between two sessions, are a finding and not a fault.

The *standing* of a score is the share of the non-mated scores that lie below it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats
from evenmatch.questions import Answer, Question
from evenmatch.read.checks.conditions import in_hard_conditions
from evenmatch.read.checks.parts import Ids, Part, column_pairs, ids_of, sample_columns
from evenmatch.read.checks.people import best_part, naming_answer, other_parts, trial_words
from evenmatch.read.checks.ranks import (
    are_above_chance,
    are_like_impostors,
    are_mates_beside_copies,
    explained,
    mean_standing,
    share_of_the_way,
    standard_errors_above,
    standings,
)
from evenmatch.read.checks.sample import Reading, TrialSample
from evenmatch.read.formats.cells import quote_cell

_LEAST_IMPOSTORS = 10
_LEAST_ROWS = 6
"""The fewest mated trials in which the parts must differ, and the fewest in which they must agree."""
_LEAST_ROWS_OF_A_PART = 3
_LEAST_PEOPLE = 3
"""Fewer people than this, among many, may simply have bad samples."""
_MOST_PARTS = 4
_MOST_STANDING_OF_A_PART = 0.8
_LEAST_STANDING_OF_MATES = 0.65
_CLEAR_GAIN = 1.03
"""A less plain way to cut the ids must explain this many times as much."""
_LEAST_GAP_OF_A_RANGE = 0.15
_MOST_INSTANCES = 20
_MOST_FOLDERS = 20
"""Up to this many people may be folders of groups or sites."""
_LEAST_ROWS_OF_A_WORD = 30
_MOST_STANDING_OF_A_WORD = 0.58
"""One view among several is asked about only at chance, since it may merely be hard."""


@dataclass(frozen=True)
class _Split:
    """Some parts, which divide the mated trials into those where any of them differs and those where all agree."""

    parts: Sequence[Part]
    gain: float
    """How much of the variation in the standings that division explains."""

    @property
    def differs(self) -> Bools:
        """In which of the mated trials some part differs."""
        return _any_differs(self.parts)


def _any_differs(parts: Sequence[Part]) -> Bools:
    """Return in which trials any of some parts differs."""
    return np.asarray(np.any([part.differs for part in parts], axis=0))


def check_mated(sample: TrialSample, reading: Reading) -> None:
    """Raise a `Question` if the mated trials score like impostors wherever some parts of their two sides differ."""
    if "mated" in reading.confirmed or np.count_nonzero(sample.mated) < 2 * _LEAST_ROWS:
        return
    impostors = sample.impostors
    if len(impostors) >= _LEAST_IMPOSTORS:
        ids = ids_of(sample.where(sample.mated))
        _check_parts(sample, ids, impostors, reading)
        _check_words(sample, ids, impostors, reading)
    _check_few_people(sample, impostors, reading)
    if len(impostors) < _LEAST_IMPOSTORS and sample.threshold is not None:
        _check_rejections(sample, sample.threshold, reading)


def is_explained_by_parts(sample: TrialSample) -> bool:
    """Return whether some parts account for most of the variation in the mated scores."""
    mated = sample.where(sample.mated)
    standing = standings(mated.scores, mated.scores)
    for family in _families_of_parts(mated, ids_of(mated)):
        split = _grown_split(family, standing)
        if split is not None and split.gain > 0.4 * len(standing) * standing.var():
            return True
    return False


def _check_parts(sample: TrialSample, ids: Ids | None, impostors: Floats, reading: Reading) -> None:
    """Raise a `Question` if the best split of the mated trials has one side that scores like the `impostors`.

    `ids` are the sample ids of the mated trials.
    """
    mated = sample.where(sample.mated)
    families = _families_of_parts(mated, ids)
    # Distances that were taken for similarities show the same fault upside down.
    for sign in (1, -1):
        split = _best_split(families, standings(sign * mated.scores, sign * impostors))
        if split is None:
            continue
        turned = replace(sample, rows=sample.rows.with_columns(pl.col("score") * sign))
        if _shows_impostors(split, turned, sign * impostors):
            _ask(split, turned, reading, _evidence(split, standings(sign * mated.scores, sign * impostors)))


def _evidence(split: _Split, standing: Floats) -> str:
    """Return words on how the mated trials stand where the parts differ, and where they agree."""
    return (
        f"They beat a non-mated trial {standing[split.differs].mean():.0%} of the time, where 50% is chance, and "
        f"the other mated trials do so {standing[~split.differs].mean():.0%} of the time."
    )


def _check_words(sample: TrialSample, ids: Ids | None, impostors: Floats, reading: Reading) -> None:
    """Raise a `Question` if the samples with some word in their ids score at chance against nearly everybody's others.

    That is what one view of the other ear gives, among several views of the first.
    """
    mated = sample.where(sample.mated)
    people = mated.rows["probe_subject"]
    standing = standings(mated.scores, impostors)
    if ids is None or np.count_nonzero(standing < _MOST_STANDING_OF_A_PART) < _LEAST_ROWS_OF_A_WORD / 2:
        return
    for part in ids.words():
        differs = part.differs
        if min(differs.sum(), (~differs).sum()) < _LEAST_ROWS_OF_A_WORD:
            continue
        if standing[differs].mean() > _MOST_STANDING_OF_A_WORD:
            continue
        # Poor samples score no better with each other, and they are of fewer people than an even spread would reach.
        within = standing[~differs & (part.probe == 1)]
        if len(within) >= _LEAST_ROWS and within.mean() < _MOST_STANDING_OF_A_PART:
            continue
        reached = np.sum(1 - (1 - differs.mean()) ** people.unique_counts().to_numpy())
        split = _Split([part], explained(standing, ~differs))
        if people.filter(differs).n_unique() >= 0.8 * reached and _shows_impostors(split, sample, impostors):
            _ask(split, sample, reading, _evidence(split, standing))


def _check_rejections(sample: TrialSample, threshold: float, reading: Reading) -> None:
    """Raise a `Question` if hardly any mated trial matches where some parts differ. This needs no non-mated trials."""
    mated = sample.where(sample.mated)
    families = _families_of_parts(mated, ids_of(mated))
    for sign in (1, -1):
        matches = sign * mated.scores >= sign * threshold
        # A score that does not match is taken to stand where an impostor's does.
        split = _best_split(families, np.where(matches, 1.0, 0.5))
        if split is None or not _is_widespread(split, mated):
            continue
        suspect, others = matches[split.differs].mean(), matches[~split.differs].mean()
        if others >= 0.6 and suspect <= others / 5 and (1 - others) ** np.count_nonzero(split.differs) < 1e-5:
            evidence = f"{suspect:.0%} of them match, against {others:.0%} of the other mated trials"
            evidence += "." if sign == 1 else ", if `direction` is the other way round."
            _ask(split, replace(sample, rows=sample.rows.with_columns(pl.col("score") * sign)), reading, evidence)


def _is_widespread(split: _Split, mated: TrialSample) -> bool:
    """Return whether the parts differ in more than a few trials, and for more than a person or two."""
    people = mated.rows["probe_subject"]
    has_enough_people = people.filter(split.differs).n_unique() >= min(_LEAST_PEOPLE, people.n_unique())
    return has_enough_people and int(split.differs.sum()) >= _LEAST_ROWS


def _families_of_parts(mated: TrialSample, ids: Ids | None) -> list[list[Part]]:
    """Return the sets of parts that one answer can combine, with the plainest set first."""
    pairs = column_pairs(mated, as_instances=True)
    families = [pairs, sample_columns(mated.described, as_instances=True)]
    if ids is not None:
        pieces = [*pairs, *ids.pieces(as_instances=True)]
        families += [pieces, [*pieces, *ids.characters()], [*pieces, *_ranges_with_mates(ids, mated.scores)]]
    usable = []
    for family in families:
        usable.append([part for part in family if part.is_two_sided and 0 < part.differs.sum() < len(mated.rows)])
    return usable


def _ranges_with_mates(ids: Ids, scores: Floats) -> list[Part]:
    """Return the cuts of a number in the ids, but for those that only set some poor samples apart.

    Poor samples score no better with each other than with the rest.
    """
    standing = standings(scores, scores)
    parts = []
    for part in ids.ranges():
        if not part.differs.any():
            continue
        across = standing[part.differs].mean()
        within = [standing[~part.differs & (part.probe == side)] for side in (0, 1)]
        gaps = [values.mean() - across for values in within if len(values) >= _LEAST_ROWS]
        # Distances that were taken for similarities have gaps below zero.
        if gaps and (min(gaps) > _LEAST_GAP_OF_A_RANGE or max(gaps) < -_LEAST_GAP_OF_A_RANGE):
            parts.append(part)
    return parts


def _best_split(families: Sequence[Sequence[Part]], standing: Floats) -> _Split | None:
    """Return the split that explains most of the standings, or None if no part goes with low ones."""
    best = None
    for family in families:
        split = _grown_split(family, standing)
        if split is not None and (best is None or split.gain > _CLEAR_GAIN * best.gain):
            best = split
    return best


def _grown_split(parts: Sequence[Part], standing: Floats) -> _Split | None:
    """Choose parts one by one, each of which marks low standings among the trials where those before it agree."""
    chosen: list[Part] = []
    agree = np.ones(len(standing), np.bool_)
    for _ in range(_MOST_PARTS):
        gains = [_gain(part, standing, agree) for part in parts]
        if not any(gains):
            break
        chosen.append(parts[int(np.argmax(gains))])
        agree &= ~chosen[-1].differs

    # An early part may have stood in for later ones, and would now take only real mates away.
    for part in list(chosen):
        others = [other for other in chosen if other is not part]
        if others and not _gain(part, standing, ~_any_differs(others)):
            chosen = others
            agree = ~_any_differs(others)
    if not chosen:
        return None

    # The hand may differ in few trials where the finger agrees. It still belongs, if it often differs with the finger.
    for part in parts:
        alone = agree & part.differs
        if part.differs[~agree].mean() > 0.25 and _are_few_and_low(standing[alone], standing[agree & ~alone]):
            chosen.append(part)
            agree &= ~alone
    return _Split(chosen, explained(standing, agree))


def _are_few_and_low(standing: Floats, of_others: Floats) -> bool:
    """Return whether some trials, which are too few for `_gain`, stand where impostors may and the others do not."""
    if not len(standing) or len(of_others) < _LEAST_ROWS:
        return False
    if len(standing) < _LEAST_ROWS:
        return bool(standing.mean() < 0.9)
    return bool(standing.mean() < of_others.mean() - 0.25)


def _gain(part: Part, standing: Floats, among: Bools) -> float:
    """Return how much a part explains among some trials, or 0 unless it differs in clearly low ones."""
    differs, values = part.differs[among], standing[among]
    count = np.count_nonzero(differs)
    if count < _LEAST_ROWS_OF_A_PART or len(values) - count < _LEAST_ROWS:
        return 0.0
    if values[differs].mean() > _MOST_STANDING_OF_A_PART:
        return 0.0
    gain = explained(values, ~differs)
    # Chance alone explains about one variance. This asks for three standard errors, or for half of all the variation.
    return gain if gain > min(9, len(values) / 2) * values.var() else 0.0


def _shows_impostors(split: _Split, sample: TrialSample, impostors: Floats) -> bool:
    """Return whether the mated trials where the parts differ are like impostors', and the others clearly are not."""
    mated = sample.where(sample.mated)
    differs = split.differs
    suspect, mates = mated.scores[differs], mated.scores[~differs]
    if not _is_widespread(split, mated) or mean_standing(mates, impostors) < _LEAST_STANDING_OF_MATES:
        return False
    # A few trials must be wholly apart, while many must be so far apart that no search of the parts finds it by luck.
    if standard_errors_above(mates, suspect) < 4.5 and mean_standing(mates, suspect) < 0.97:
        return False
    if not are_like_impostors(suspect, impostors, mates) or are_mates_beside_copies(suspect, impostors, mates):
        return False
    # Between two devices every score may be lower, the impostors' too.
    non_mated = sample.where(~sample.mated)
    likewise = non_mated.scores[_differs_in(non_mated, split.parts)]
    return len(likewise) < 3 * _LEAST_IMPOSTORS or are_like_impostors(suspect, likewise, mates)


def _differs_in(sample: TrialSample, parts: Sequence[Part]) -> Bools:
    """Return in which of some other trials any of the parts differs."""
    differs = np.zeros(len(sample.rows), np.bool_)
    for part in parts:
        if part.pattern is not None:
            sides = [sample.rows[side].str.extract(part.pattern) for side in ("probe", "reference")]
        elif part.columns is not None:
            sides = [sample.columns[name] for name in part.columns]
        else:
            assert sample.described is not None and part.sample_column is not None
            sides = [sample.described.probe[part.sample_column], sample.described.reference[part.sample_column]]
        differs |= sides[0].ne_missing(sides[1]).to_numpy()
    return differs


def _looks_like_instance(split: _Split, mated: TrialSample) -> bool:
    """Return whether the parts have few values, and fewer than there are people, as eyes and fingers do."""
    values = len(np.unique([part.probe for part in split.parts], axis=1).T)
    people = mated.rows["probe_subject"]
    return values <= _MOST_INSTANCES and (people.has_nulls() or values <= 2 * people.n_unique())


def _ask(split: _Split, sample: TrialSample, reading: Reading, evidence: str) -> None:
    """Raise the question about a split, unless the parts look like instances and the plan says that there are none."""
    mated = sample.where(sample.mated)
    is_instance = _looks_like_instance(split, mated)
    if is_instance and reading.denies_instances:
        return
    row = int(np.argmax(np.sum([part.differs for part in split.parts], axis=0)))
    examples = " and ".join(_example(part, mated, row) for part in split.parts if part.differs[row])
    places = " or ".join(dict.fromkeys(part.words for part in split.parts))
    problem = (
        f"{sample.name}: {np.count_nonzero(split.differs):,} of the {len(mated.rows):,} mated trials that were checked "
        f"score like impostors, and they are those whose two sides differ in {places}, such as {examples}"
        f"{trial_words(mated, row)}. {evidence}"
    )
    answers = [
        _instance_answer(split.parts, sample, reading),
        naming_answer("they compare different people", sample, reading),
    ]
    if not is_instance:
        answers.reverse()
    right = reading.confirming("they are truly mated", "mated")
    if in_hard_conditions(sample, reading, even_at_chance=True)[sample.mated][split.differs].mean() > 0.9:
        raise Question(problem, [right, *answers])
    raise Question(problem, [*answers, right])


def _example(part: Part, mated: TrialSample, row: int) -> str:
    """Return a part's two values in one trial. Those of the ids are spelled as in that trial."""
    if part.pattern is None or part.is_range:
        return part.example(row)
    cells = [mated.rows[side].slice(row, 1).str.extract(part.pattern)[0] for side in ("probe", "reference")]
    return " against ".join(map(quote_cell, cells))


def _instance_answer(parts: Sequence[Part], sample: TrialSample, reading: Reading) -> Answer:
    """Return the answer that adds the parts to whatever gives the instance already."""
    meaning = "they compare one person's different eyes or fingers, and are to be set aside"
    if any(part.is_range for part in parts):
        meaning = "they compare one person's different eyes or fingers, or forgeries, and are to be set aside"
    described = [part.sample_column for part in parts if part.sample_column]
    if described:
        assert sample.described is not None
        return Answer(
            meaning, sample.described.section, {"instance": one_or_list([*sample.described.instance, *described])}
        )
    keys = {}
    patterns = [part.pattern for part in parts if part.pattern]
    if patterns:
        keys["instance_pattern"] = one_or_list([*reading.instance_patterns, *patterns])
    pairs = [part.columns for part in parts if part.columns]
    if pairs:
        pairs = [*reading.instance_columns, *pairs]
        keys["probe_instance"] = one_or_list([probe for probe, _ in pairs])
        keys["reference_instance"] = one_or_list([reference for _, reference in pairs])
    return reading.answer(meaning, keys)


def one_or_list(texts: list[str]) -> str | list[str]:
    """Return the value of a key that takes one text or a list of them."""
    return texts[0] if len(texts) == 1 else texts


def _check_few_people(sample: TrialSample, impostors: Floats, reading: Reading) -> None:
    """Raise a `Question` if a few people have all the mated trials, and a part divides each of them into many.

    That is what a folder of a group or a site gives, when it is taken for the person. There may then be no non-mated
    trial at all. If there are some, they are between groups, and score lower than impostors within a group do.
    """
    mated = sample.where(sample.mated)
    people = mated.rows["probe_subject"].n_unique()
    if people > _MOST_FOLDERS or reading.is_labelled:
        return
    ids = ids_of(mated)
    parts = other_parts(mated) if ids is None else [*other_parts(mated), *ids.stretches()]
    part = best_part(parts, mated.scores)
    if part is None:
        return
    high, low = mated.scores[~part.differs], mated.scores[part.differs]
    values = len(np.union1d(part.probe, part.reference))
    if min(len(high), len(low)) < _LEAST_ROWS or values < 4 * people or mean_standing(high, low) < 0.9:
        return
    if len(impostors) >= _LEAST_IMPOSTORS:
        is_near_impostors = share_of_the_way(low, impostors, high) <= 0.4 and mean_standing(low, impostors) <= 0.9
        if not is_near_impostors:
            return
    row = int(np.argmax(part.differs))
    problem = (
        f"{mated.name}: the mated trials are of only {people:,} "
        f"{'person' if people == 1 else 'people'}. In {len(low):,} of the {len(mated.rows):,} that were checked, the "
        f"two sides differ in {part.words}, such as {part.example(row)}{trial_words(mated, row)}. These score lower "
        f"than the others {mean_standing(high, low):.0%} of the time."
    )
    answers = [
        naming_answer("they compare different people", sample, reading),
        reading.confirming("they are truly mated", "mated"),
    ]
    raise Question(problem, answers)


def check_all_set_aside(sample: TrialSample, set_aside: Floats, reading: Reading, undoing: str) -> None:
    """Raise a `Question` about instances that leave no mated trial, unless what they set aside scores at chance.

    `set_aside` has the scores of those rows, and `undoing` is the key that turns columns of instances off.
    """
    impostors = sample.impostors
    if "mated" in reading.confirmed or not len(set_aside) or not len(impostors):
        return
    if not (are_above_chance(set_aside, impostors) or are_above_chance(-set_aside, -impostors)):
        return
    problem = (
        f"{sample.name}: no mated trial is left, since every pair of one person's samples counts as different eyes or "
        f"fingers. But the {len(set_aside):,} such pairs that were checked beat a non-mated trial "
        f"{mean_standing(set_aside, impostors):.0%} of the time, where 50% is chance."
    )
    keys = {"instance_pattern": None} if reading.instance_patterns else {undoing: ""}
    answers = [
        reading.answer("some of them are mated, and the instances are misread", keys),
        reading.confirming("the study has no mated trials", "mated"),
    ]
    raise Question(problem, answers)


def check_guessed_instances(sample: TrialSample, set_aside: Floats, answers: Sequence[Answer]) -> None:
    """Raise a `Question` if rows that were set aside as other instances, for a column's name, score like mates.

    `set_aside` has their scores, and `answers` are those that undo the guess and that confirm it.
    """
    mates, impostors = sample.scores[sample.mated], sample.impostors
    if min(len(set_aside), len(mates)) < _LEAST_ROWS or len(impostors) < _LEAST_IMPOSTORS:
        return
    lead = mean_standing(set_aside, impostors)
    is_clear = lead > _MOST_STANDING_OF_A_PART and standard_errors_above(set_aside, impostors) > 4
    if is_clear and share_of_the_way(set_aside, impostors, mates) > 0.5:
        problem = (
            f"{sample.name}: {len(set_aside):,} rows that were checked were taken for one person's different eyes or "
            f"fingers, by the names of some columns. But they score like mates: they beat a non-mated trial {lead:.0%} "
            "of the time, where 50% is chance."
        )
        raise Question(problem, answers)
