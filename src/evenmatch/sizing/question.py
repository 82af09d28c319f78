"""A question of sample size, as put to `evenmatch size`: its arguments checked, and what follows from them.

A *gap* is a true ratio or difference in a metric between a worse group and either the better group (the `baseline`) or
a fixed value (the `benchmark`). A question is of one of three sorts:

- It gives a gap (`ratio` or `difference`), and asks how many people are needed to detect it.
- It gives the people (`subjects` or `budget`), and asks for the smallest gap that they can detect.
- It gives a `limit`, and asks how many people are needed to show that groups which are truly equal stay within it.

A *measure* is what a limit applies to, such as each group's rate or the ratio between two groups. The *subject share*
and *pair share* are the shares of a score's variance that are due to the person and to the pair of people. Error
messages name the arguments as options of the command.
"""

import math
from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.errors import InputError
from evenmatch.plan.base import LimitableMeasure, MetricName, Probability
from evenmatch.stats.power.gaps import GapTest, comparisons_among, level_with_effect
from evenmatch.stats.power.groups import MOST_SUBJECTS, Numbers, SamplingDesign
from evenmatch.stats.power.limits import LimitTest

MIN_SUBJECTS = 20
"""The smallest group that an evaluation reports by default, and so the least that is ever advised."""

ROUNDING_SLACK = 1e-9
"""This keeps a count that is whole but for floating-point error from being rounded to its neighbour."""

_ALTERNATIVES = ("ratio", "difference", "subjects", "budget", "limit")  # A question gives exactly one of these.
# The bounds on the size of a number that is given as an argument.
_LARGE = 1e12
_SMALL = 1e-12


class SizeQuestion(BaseModel):
    """The arguments of `evenmatch.size`, whose docstring describes each of them."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    metric: MetricName
    baseline: float | None = Field(ge=-_LARGE, le=_LARGE)
    benchmark: float | None = Field(ge=-_LARGE, le=_LARGE)
    ratio: float | None = Field(gt=1, le=_LARGE)
    difference: float | None = Field(gt=0, le=_LARGE)
    subjects: int | None = Field(ge=2, le=MOST_SUBJECTS)
    budget: float | None = Field(gt=0, le=_LARGE)
    limit: float | None = Field(gt=0, le=_LARGE)
    measure: LimitableMeasure | None
    sd: float | None = Field(ge=_SMALL, le=_LARGE)
    trials_per_subject: float = Field(ge=1, le=1e6)
    partners: int | None = Field(ge=1, le=MOST_SUBJECTS)
    subject_share: float | None = Field(ge=0, lt=1)
    pair_share: float | None = Field(ge=0, lt=1)
    groups: int = Field(ge=1, le=1000)
    comparisons: int | None = Field(ge=1, le=10**6)
    alpha: float = Field(ge=1e-9, le=0.5)
    power: Probability = Field(ge=0.5, le=0.9999)
    no_shows: float = Field(ge=0, lt=1)
    cost_per_subject: float | None = Field(gt=0, le=_LARGE)
    seed: int = Field(ge=0)

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, object]) -> "SizeQuestion":
        """Return the question that these arguments put, or raise `InputError` for the first thing that is wrong."""
        try:
            return cls.model_validate(arguments)
        except ValidationError as error:
            first = error.errors()[0]
            # The checks below give whole messages. Those of pydantic need the option and its value added.
            is_our_check = first["type"] == "value_error"
            message = str(first["ctx"]["error"]) if is_our_check else first["msg"]
            if first["loc"]:
                message = f"{_option(str(first['loc'][0]))}: {message}"
                if not is_our_check:
                    message += f", not {first['input']!r}"
            if not message.endswith("?"):
                message = message.rstrip(".") + "."
            raise InputError(message) from None

    @property
    def is_rate(self) -> bool:
        """Whether the metric is an error rate."""
        return metric_entry(self.metric).kind == "rate"

    @property
    def is_score(self) -> bool:
        """Whether the metric is a mean score."""
        return metric_entry(self.metric).kind == "score"

    @property
    def is_duration(self) -> bool:
        """Whether the metric is a duration."""
        return not self.is_rate and not self.is_score

    @property
    def base_value(self) -> float:
        """The value that a gap starts from: the benchmark, or else the baseline, or 0 for a score that has neither."""
        if self.benchmark is not None:
            return self.benchmark
        return self.baseline or 0.0

    @property
    def worse_value(self) -> float:
        """The true value of the worse group: `base_value` raised by the gap. Infinite if the question gives no gap."""
        return level_with_effect(self.base_value, self.ratio, self.difference)

    @property
    def limited_measure(self) -> str:
        """The measure that `limit` applies to, with a default if the question names none.

        The measure "rate" means each group's own value, even if the metric is a duration. It is the default, except for
        scores, and except for a limit of 1 or more on an error rate, which can only be meant for a ratio.
        """
        if self.measure:
            return self.measure
        if self.is_score:
            return "difference"
        if self.is_rate and self.limit is not None and self.limit >= 1:
            return "ratio_to_overall"
        return "rate"

    @property
    def test_count(self) -> int:
        """How many comparisons alpha is divided among: as given, or one per pair of groups that an evaluation compares.

        Against a benchmark there is one for each group.
        """
        if self.comparisons:
            return self.comparisons
        return comparisons_among(self.groups) if self.benchmark is None else self.groups

    @property
    def alpha_per_test(self) -> float:
        """The significance level of each comparison, after Bonferroni's correction."""
        return self.alpha / self.test_count

    @property
    def sampling(self) -> SamplingDesign:
        """How many trials each person has, and how alike they are. If `sd` is not given, a score's is taken as 1."""
        return SamplingDesign.planned(
            self.metric,
            self.trials_per_subject,
            partners=self.partners,
            subject_share=self.subject_share,
            pair_share=self.pair_share,
            sd=None if self.is_rate else (self.sd or 1.0),
            baseline=self.base_value,
        )

    @property
    def recruited(self) -> int | None:
        """The people recruited for each group, from `subjects` or from the budget. None if that is what is asked."""
        if self.budget is None or self.cost_per_subject is None:
            return self.subjects
        return math.floor(self.budget / self.cost_per_subject / self.groups + ROUNDING_SLACK)

    def gap_test(self, subjects: Numbers) -> GapTest:
        """Return the test for a gap that a study with this many people in each group would make."""
        against_benchmark = self.benchmark is not None
        return GapTest.planned(self.sampling, subjects, self.base_value, self.alpha_per_test, against_benchmark)

    def limit_test(self) -> LimitTest:
        """Return the test of whether equal groups stay within the question's limit."""
        assert self.limit is not None
        return LimitTest(
            self.sampling, self.groups, self.base_value, self.limited_measure, self.limit, self.alpha, self.seed
        )

    @model_validator(mode="after")
    def _asks_one_question(self) -> Self:
        """Check that the arguments put exactly one sort of question, and that none belongs to a different sort."""
        if len([name for name in _ALTERNATIVES if getattr(self, name) is not None]) != 1:
            raise ValueError(f"Give exactly one of {', '.join(map(_option, _ALTERNATIVES))}")
        if self.budget is not None and self.cost_per_subject is None:
            raise ValueError("--budget needs --cost-per-subject")
        if self.recruited is not None and not 2 <= self.recruited * (1 - self.no_shows) <= MOST_SUBJECTS:
            raise ValueError(f"That makes {self.recruited:,} people a group; from 2 to {MOST_SUBJECTS:,} must come")
        if self.measure and self.limit is None:
            raise ValueError("--measure says what --limit applies to, so give --limit too")
        if self.limit is not None and (self.benchmark is not None or self.comparisons):
            raise ValueError("--limit goes with neither --benchmark nor --comparisons")
        if self.groups == 1 and self.benchmark is None and (self.limit is None or self.limited_measure != "rate"):
            raise ValueError("--groups must be at least 2, except with --benchmark or a limit on the rate")
        return self

    @model_validator(mode="after")
    def _design_fits_metric(self) -> Self:
        """Check that the trials are described in terms that apply to the metric."""
        has_two_people = metric_entry(self.metric).has_two_people  # In each trial, as for FMR.
        if ":" in self.metric and not self.is_rate:  # A suffix names another statistic than the mean.
            raise ValueError(f"A duration is sized by its mean. Use --metric {self.metric.partition(':')[0]}")
        if not has_two_people and (self.partners is not None or self.pair_share is not None):
            raise ValueError("--partners and --pair-share go with far, fmr and non_mated_score only")
        is_exception_rate = metric_entry(self.metric).trial_kind == "log"  # Its trials are the people in a log.
        if is_exception_rate and self.trials_per_subject != 1:
            raise ValueError("An exception's rate counts each person once. Leave out --trials-per-subject")
        if self.is_rate and self.sd is not None:
            raise ValueError("--sd goes with scores and durations, not with a rate")
        if self.is_duration and self.sd is None:
            raise ValueError("Give --sd, the standard deviation of one duration in seconds, or a --pilot")
        return self

    @model_validator(mode="after")
    def _levels_fit_metric(self) -> Self:
        """Check that the baseline or benchmark, the gap and the shares of variance are possible for the metric."""
        level_option = "--baseline" if self.benchmark is None else "--benchmark"
        if self.baseline is not None and self.benchmark is not None:
            raise ValueError("Give --baseline or --benchmark, not both")
        if self.baseline is None and self.benchmark is None and not self.is_score:
            raise ValueError(f"Give --baseline, the {self.metric} that you expect in the better group")
        if self.is_rate and not _SMALL <= self.base_value < 1:
            raise ValueError(f"{level_option} must be a fraction between 0 and 1 (0.01 is 1%), not {self.base_value:g}")
        if self.is_duration and self.base_value < _SMALL:
            raise ValueError(f"{level_option} must be a mean duration above 0, not {self.base_value:g}")
        if self.benchmark == 0:
            raise ValueError("--benchmark cannot be 0, since each group is divided by it")
        if self.is_score and self.ratio is not None:
            raise ValueError("A score's zero is arbitrary, so scores have no ratio. Give --difference")
        gives_a_gap = self.worse_value < math.inf
        if self.is_rate and gives_a_gap and self.worse_value >= 1:
            raise ValueError(f"That gap makes the worse group's rate {self.worse_value:g}. It must stay below 1")
        sampling = self.sampling
        trials_are_of_pairs = bool(sampling.per_pair)
        if trials_are_of_pairs and 2 * sampling.subject_share + sampling.pair_share >= 1:
            raise ValueError("A pair has two people, so twice --subject-share plus --pair-share must be below 1")
        return self

    @model_validator(mode="after")
    def _limit_can_be_met(self) -> Self:
        """Check that the limited measure applies to the metric, and that equal groups are within the limit."""
        if self.limit is None:
            return self
        measure = self.limited_measure
        entry = MEASURES[measure]
        fits_scores = entry.effect == "difference"  # A score's zero is arbitrary, so only differences have meaning.
        fits_durations = entry.computed_from in ("value", "pair")  # The measure is of one group, or compares two.
        if (self.is_score and not fits_scores) or (self.is_duration and not fits_durations):
            raise ValueError(f"--measure {measure} does not apply to {self.metric}")
        if measure == "ratio_to_all_trials" and metric_entry(self.metric).has_two_people:
            raise ValueError(
                f"--measure {measure} depends on the pairs across groups, which these options do not describe. "
                "Size the study for ratio_to_overall"
            )
        # `parity` is the measure's value where there is no gap, such as 1 for a ratio. A group's own value has none.
        value_if_equal = self.base_value if entry.parity is None else entry.parity
        if self.limit <= value_if_equal:
            raise ValueError(
                f"Even equal groups have a true {measure} of {value_if_equal:g}, so no study can show that it is "
                f"at most {self.limit:g}. Raise --limit, or name another --measure"
            )
        is_at_most_one = entry.in_metric_units or entry.most == 1  # Such as a difference of rates, but not a ratio.
        if self.is_rate and is_at_most_one and self.limit >= 1:
            raise ValueError(f"--limit on a {measure} must be a fraction below 1, not {self.limit:g}")
        return self


def _option(name: str) -> str:
    """Return the command's option for an argument, such as `--no-shows` for `no_shows`."""
    return "--" + name.replace("_", "-")
