"""Sizing a study before it is run (6.10.3)."""

import dataclasses
import json
import math
import textwrap
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from evenmatch._files import write_files
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.errors import InputError, printable
from evenmatch.report.wording import stated, stated_percent
from evenmatch.sizing import words
from evenmatch.sizing.question import Question
from evenmatch.stats.estimate import Interval
from evenmatch.stats.power.gaps import Gap, required_subjects
from evenmatch.stats.power.limits import RUNS, Limit
from evenmatch.stats.power.search import MOST_SUBJECTS


@dataclasses.dataclass(frozen=True)
class Size:
    """The answer to a question of size. `print` shows it in words."""

    metric: str
    subjects_per_group: int
    """People in each group who must give data."""
    recruit_per_group: int
    """People to recruit for each group, no-shows included."""
    groups: int
    recruit_total: int
    trials_per_group: int
    cost: float | None
    """Of everyone recruited."""
    baseline: float
    """The baseline or the benchmark."""
    ratio: float | None
    """The gap that this size detects. None for a limit, for scores, and where no gap is detectable."""
    difference: float | None
    alpha: float
    power: float
    comparisons: int
    subject_share: float
    intervals: Mapping[str, tuple[float, float | None]]
    """The intervals to expect if the study observes the true values. An upper limit of None is infinite."""
    interval_width: float | None
    """Of the difference, of the group against a benchmark, or of the measure that is limited."""
    answer: str
    assumptions: tuple[str, ...]
    warnings: tuple[str, ...]
    _details: tuple[str, ...] = dataclasses.field(repr=False)

    def to_json(self) -> str:
        """What `evenmatch size --json` prints."""
        fields = {name: value for name, value in dataclasses.asdict(self).items() if name != "_details"}
        return json.dumps(fields, indent=1, allow_nan=False)

    def __str__(self) -> str:
        total = f"Recruit {self.recruit_per_group:,} per group, {self.recruit_total:,} in all"
        total += "." if self.cost is None else f", at a cost of {stated(self.cost)}."
        blocks = [f"{textwrap.fill(self.answer, 100)}\n{total} Each group has {self.trials_per_group:,} trials."]
        for title, lines in (
            (f"Expected {stated_percent(1 - self.alpha)} intervals", self._details),
            ("Assumptions", self.assumptions),
            ("Warnings", self.warnings),
        ):
            items = [textwrap.fill(line, 100, initial_indent="  - ", subsequent_indent="    ") for line in lines]
            blocks += ["\n".join([title, *items])] if items else []
        return printable("\n\n".join(blocks), keep="\n").replace("−", "-")


def size(
    metric: str, *, baseline: float | None = None, benchmark: float | None = None, ratio: float | None = None,
    difference: float | None = None, subjects: int | None = None, budget: float | None = None,
    limit: float | None = None, measure: str | None = None, sd: float | None = None,
    trials_per_subject: float = 1, partners: int | None = None, subject_share: float | None = None,
    pair_share: float | None = None, groups: int = 2, comparisons: int | None = None, alpha: float = 0.05,
    power: float = 0.8, no_shows: float = 0, cost_per_subject: float | None = None,
    pilot: str | PathLike[str] | None = None, system: str | None = None,
    curve: str | PathLike[str] | None = None, seed: int = 0,
) -> Size:  # fmt: skip
    """How many people a study needs, or what gap a number of people can detect (6.10.3).

    The arguments are the options of `evenmatch size`. Give one of these:

    - `ratio` or `difference`, the gap to detect above `baseline` or `benchmark`;
    - `subjects` per group, or a `budget` with a `cost_per_subject`, to get the detectable gap;
    - `limit`, to show that equal groups meet it on `measure`.

    `trials_per_subject` counts each person's trials or, for `fmr` and `non_mated_score`, each pair's.
    `pilot` is a results.json that supplies the subject share, and the baseline and `sd` where they are not
    given. `curve` is an SVG, PNG or PDF file to draw the power curve in. Raises `InputError` for bad values.
    """
    given = dict(locals())
    sources = _fill_from_pilot(given, Path(pilot), system) if pilot is not None else []
    if pilot is None and system is not None:
        raise InputError("--system picks a system of a pilot, so give --pilot too.")
    question = Question.checked(**given)
    found = _answer(question, sources)
    if curve is not None:
        figure = _curve(question, found, Path(curve))
        write_files({Path(curve): figure}, inputs=[] if pilot is None else [Path(pilot)])
    return found


def _fill_from_pilot(given: dict[str, Any], path: Path, system: str | None) -> list[str]:
    """Fill the arguments that were left out, and say which."""
    from evenmatch.sizing.pilot import read_pilot

    pilot, sources = read_pilot(path, given["metric"], system), []
    if given["baseline"] is None and given["benchmark"] is None and pilot.baseline is not None:
        given["baseline"] = pilot.baseline
        sources.append("The baseline is the pilot's value over all groups.")
    if given["sd"] is None and pilot.sd is not None:
        given["sd"] = pilot.sd
        sources.append("The standard deviation is the pilot's.")
    if given["subject_share"] is None:
        given["subject_share"] = pilot.subject_share
        sources.append(
            "The pilot has too few errors or repeated trials to give the subject share."
            if pilot.subject_share is None
            else f"The subject share is the pilot's, from {pilot.evidence}."
        )
    return sources


def _limit(question: Question) -> Limit:
    assert question.limit is not None
    return Limit(
        question.sampling, question.groups, question.level, question.limited, question.limit, question.alpha,
        question.seed,
    )  # fmt: skip


def _gap(question: Question, subjects: float) -> Gap:
    alpha, benchmark = question.alpha / question.tests, question.benchmark is not None
    return Gap.planned(question.sampling, subjects, question.level, alpha, benchmark)


def _needed(question: Question) -> int:
    if question.limit is not None:
        needed = _limit(question).required_subjects(question.power)
    else:
        alpha, benchmark = question.alpha / question.tests, question.benchmark is not None
        needed = required_subjects(question.sampling, question.level, question.worse, alpha, question.power, benchmark)
    if needed is None:
        raise InputError(f"That takes more than {MOST_SUBJECTS:,} people per group. Try a larger gap or limit.")
    return needed


def _answer(question: Question, sources: list[str]) -> Size:
    attendance, needed, recruited = 1 - question.no_shows, None, question.recruited
    worse: float | None = None if question.limit is not None else question.worse
    if recruited is None:
        needed = _needed(question)
        subjects = max(needed, words.MIN_SUBJECTS)
        recruited = math.ceil(subjects / attendance - 1e-9)
    else:
        subjects = math.floor(recruited * attendance + 1e-9)
        worse = _gap(question, subjects).detectable(question.power)
    intervals: dict[str, Interval] = {}
    if question.limit is not None:
        intervals = {question.limited: _limit(question).expected(subjects)}
    elif worse is not None:
        intervals = _gap(question, subjects).expected(worse, question.alpha)
    main = intervals.get("difference") or next(iter(intervals.values()), Interval(0, math.inf))
    group = question.sampling.of(subjects)
    return Size(
        metric=question.metric, subjects_per_group=subjects, recruit_per_group=recruited,
        groups=question.groups, recruit_total=recruited * question.groups,
        trials_per_group=round(group.trials),
        cost=question.cost_per_subject and question.cost_per_subject * recruited * question.groups,
        baseline=question.level,
        ratio=question.ratio or (None if worse is None or question.is_score else worse / question.level),
        difference=question.difference or (None if worse is None else worse - question.level),
        alpha=question.alpha, power=question.power, comparisons=1 if question.limit else question.tests,
        subject_share=group.sampling.subject_share,
        intervals={name: (low, high if high < math.inf else None) for name, (low, high) in intervals.items()},
        interval_width=main.upper - main.lower if main.upper < math.inf else None,
        answer=words.answer(question, subjects, worse),
        assumptions=(*words.assumptions(question, group), *sources),
        warnings=tuple(words.warnings(question, group, needed)),
        _details=tuple(words.expected(question, intervals)),
    )  # fmt: skip


def _curve(question: Question, found: Size, path: Path) -> bytes:
    """Power against people or, where the people are fixed, against the gap."""
    from evenmatch.report.power_curve import FORMATS, power_curve

    kind = path.suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise InputError(f"{path}: --curve must end in one of {', '.join('.' + each for each in FORMATS)}.")
    subjects, level = found.subjects_per_group, question.level
    if question.recruited is None:
        marked, axis = float(subjects), "People per group who give data"
        places = np.unique(np.geomspace(0.1, 2.5, 24 if question.limit else 60) * subjects).clip(2).tolist()
        if question.limit is not None:
            chances = [_limit(question).chance(n, RUNS // 2) for n in places]
        else:
            chances = [_gap(question, n).power(question.worse) for n in places]
    else:
        top = (1 - level) * 0.999 if question.is_rate else math.inf
        gaps = np.linspace(0.02, 1, 60) * min(top, 1.7 * (found.difference or top))
        chances = [_gap(question, subjects).power(level + gap) for gap in gaps.tolist()]
        name = metric_entry(question.metric).short
        if question.is_score:
            places, marked, axis = gaps.tolist(), found.difference or math.nan, f"True difference in {name}"
        else:
            places, marked, axis = (
                (1 + gaps / level).tolist(),
                found.ratio or math.nan,
                f"True ratio of {name}",
            )
    label = "Chance of passing" if question.limit else "Power"
    return power_curve(places, chances, (marked, question.power), found.answer, axis, label, kind)
