"""The answer to a question of sample size (ISO/IEC 19795-10, 6.10.3), and the power curve that goes with it.

A *gap* is a true ratio or difference in a metric. It lies between the question's `base_value`, which is the better
group's value (the baseline) or a fixed benchmark, and the true value of a *worse* group. A *limit* is an upper bound on
a measure, such as each group's rate or the ratio between groups, that a study of equal groups should show to hold.

If the question gives a gap or a limit, the answer is the number of people needed. If it gives the number of people
(`question.recruited`), the answer is the smallest gap that they can detect.
"""

import dataclasses
import json
import math
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.errors import InputError, printable
from evenmatch.report.plots.power import power_curve
from evenmatch.report.style import IMAGE_FORMATS
from evenmatch.report.wording import stated, stated_percent
from evenmatch.sizing import sentences
from evenmatch.sizing.question import MIN_SUBJECTS, ROUNDING_SLACK, SizeQuestion
from evenmatch.stats.estimate import Interval
from evenmatch.stats.power.gaps import required_subjects
from evenmatch.stats.power.groups import MOST_SUBJECTS
from evenmatch.stats.power.limits import RUNS

_LINE_WIDTH = 100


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
    """The cost of everyone recruited."""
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
    """The width of the interval of the difference, of the group against a benchmark, or of the limited measure."""
    answer: str
    assumptions: tuple[str, ...]
    warnings: tuple[str, ...]
    _interval_lines: tuple[str, ...] = dataclasses.field(repr=False)

    def to_json(self) -> str:
        """Return what `evenmatch size --json` prints."""
        fields = dataclasses.asdict(self)
        del fields["_interval_lines"]
        return json.dumps(fields, indent=1, allow_nan=False)

    def __str__(self) -> str:
        recruitment = f"Recruit {self.recruit_per_group:,} per group, {self.recruit_total:,} in all"
        if self.cost is not None:
            recruitment += f", at a cost of {stated(self.cost)}"
        answer = textwrap.fill(self.answer, _LINE_WIDTH)
        paragraphs = [f"{answer}\n{recruitment}. Each group has {self.trials_per_group:,} trials."]
        lists = {
            f"Expected {stated_percent(1 - self.alpha)} intervals": self._interval_lines,
            "Assumptions": self.assumptions,
            "Warnings": self.warnings,
        }
        for title, items in lists.items():
            bullets = [
                textwrap.fill(item, _LINE_WIDTH, initial_indent="  - ", subsequent_indent="    ") for item in items
            ]
            if bullets:
                paragraphs.append("\n".join([title, *bullets]))
        return printable("\n\n".join(paragraphs), keep="\n").replace("−", "-")


def answer_question(question: SizeQuestion, more_assumptions: Sequence[str]) -> Size:
    """Return the answer to a question. `more_assumptions` are sentences on what was taken from a pilot.

    Where the number of people is asked for, it is never less than `MIN_SUBJECTS`, the smallest group that an evaluation
    reports by default.
    """
    attendance = 1 - question.no_shows
    recruited = question.recruited
    needed = None
    worse_value: float | None
    if recruited is None:
        needed = _subjects_needed(question)
        subjects = max(needed, MIN_SUBJECTS)
        recruited = math.ceil(subjects / attendance - ROUNDING_SLACK)
        worse_value = question.worse_value if question.limit is None else None
    else:
        subjects = math.floor(recruited * attendance + ROUNDING_SLACK)
        # This is the nearest value of the worse group that has the power wanted, or None if no value has.
        worse_value = question.gap_test(subjects).detectable(question.power)

    ratio = question.ratio
    difference = question.difference
    if worse_value is not None and ratio is None and not question.is_score:
        ratio = worse_value / question.base_value
    if worse_value is not None and difference is None:
        difference = worse_value - question.base_value

    intervals = _expected_intervals(question, subjects, worse_value)
    group = question.sampling.of(subjects)  # One group of this many people, with its number of trials.
    return Size(
        metric=question.metric,
        subjects_per_group=subjects,
        recruit_per_group=recruited,
        groups=question.groups,
        recruit_total=recruited * question.groups,
        trials_per_group=round(float(group.trials)),
        cost=None if question.cost_per_subject is None else question.cost_per_subject * recruited * question.groups,
        baseline=question.base_value,
        ratio=ratio,
        difference=difference,
        alpha=question.alpha,
        power=question.power,
        comparisons=1 if question.limit else question.test_count,
        subject_share=float(group.sampling.subject_share),
        intervals={name: (lower, upper if upper < math.inf else None) for name, (lower, upper) in intervals.items()},
        interval_width=_main_width(intervals),
        answer=sentences.answer(question, subjects, worse_value),
        assumptions=(*sentences.assumptions(question, group), *more_assumptions),
        warnings=tuple(sentences.warnings(question, group, needed)),
        _interval_lines=tuple(sentences.interval_lines(question, intervals)),
    )


def _subjects_needed(question: SizeQuestion) -> int:
    """Return how many people of each group must give data, to detect the gap or to meet the limit."""
    if question.limit is not None:
        needed = question.limit_test().required_subjects(question.power)
    else:
        against_benchmark = question.benchmark is not None
        needed = required_subjects(
            question.sampling,
            question.base_value,
            question.worse_value,
            question.alpha_per_test,
            question.power,
            against_benchmark,
        )
    if needed is None:
        raise InputError(f"That takes more than {MOST_SUBJECTS:,} people per group. Try a larger gap or limit.")
    return needed


def _expected_intervals(question: SizeQuestion, subjects: int, worse_value: float | None) -> dict[str, Interval]:
    """Return, by name, the intervals that a study of this size would report if it observed the true values.

    `subjects` is the number of people per group. There are no intervals if there is neither a limit nor a detectable
    gap.
    """
    if question.limit is not None:
        return {question.limited_measure: question.limit_test().expected(subjects)}
    if worse_value is None:
        return {}
    return question.gap_test(subjects).expected(worse_value, question.alpha)


def _main_width(intervals: Mapping[str, Interval]) -> float | None:
    """Return the width of the difference's interval, or else of the first, or None if it has no upper limit."""
    main = intervals.get("difference") or next(iter(intervals.values()), None)
    if main is not None and main.upper < math.inf:
        return main.upper - main.lower
    return None


# ---- The power curve


class _PowerPoints(NamedTuple):
    """The points of a power curve."""

    x: list[float]
    chances: list[float]
    """The power, or the chance of meeting the limit, at each `x`."""
    answer_x: float
    """Where the answer lies, or NaN if there is none."""
    x_label: str


def draw_power_curve(question: SizeQuestion, answer: Size, path: Path) -> bytes:
    """Return a chart of power against people or, where the people are fixed, against the gap.

    It is in the format that the ending of `path` names.
    """
    file_format = path.suffix.lower().removeprefix(".")
    if file_format not in IMAGE_FORMATS:
        endings = ", ".join(f".{name}" for name in IMAGE_FORMATS)
        raise InputError(f"{path}: --curve must end in one of {endings}.")
    if question.recruited is None:
        points = _power_by_subjects(question, answer.subjects_per_group)
    else:
        points = _power_by_gap(question, answer)
    y_label = "Chance of passing" if question.limit else "Power"
    marked_point = (points.answer_x, question.power)
    title = answer.answer  # The answer in one sentence.
    return power_curve(points.x, points.chances, marked_point, title, points.x_label, y_label, file_format)


def _power_by_subjects(question: SizeQuestion, subjects: int) -> _PowerPoints:
    """Return the power from a tenth of this many people to two and a half times as many."""
    point_count = 24 if question.limit else 60  # For a limit, each point takes `RUNS // 2` simulated studies.
    sizes = np.unique(np.geomspace(0.1, 2.5, point_count) * subjects).clip(min=2).tolist()
    if question.limit is not None:
        chances = [question.limit_test().chance(size, RUNS // 2) for size in sizes]
    else:
        chances = question.gap_test(np.array(sizes)).powers(question.worse_value).tolist()
    return _PowerPoints(sizes, chances, float(subjects), "People per group who give data")


def _power_by_gap(question: SizeQuestion, answer: Size) -> _PowerPoints:
    """Return the power for gaps of up to 1.7 times the detectable one. x is a difference for scores, else a ratio.

    If no gap is detectable, the gaps go up to the largest that a rate allows.
    """
    base_value = question.base_value
    largest_possible = (1 - base_value) * 0.999 if question.is_rate else math.inf  # A rate stays below 1.
    gaps = np.linspace(0.02, 1, 60) * min(largest_possible, 1.7 * (answer.difference or largest_possible))
    chances = question.gap_test(answer.subjects_per_group).powers(base_value + gaps).tolist()
    name = metric_entry(question.metric).short
    if question.is_score:
        return _PowerPoints(gaps.tolist(), chances, answer.difference or math.nan, f"True difference in {name}")
    return _PowerPoints((1 + gaps / base_value).tolist(), chances, answer.ratio or math.nan, f"True ratio of {name}")
