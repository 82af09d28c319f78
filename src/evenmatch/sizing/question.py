"""A question put to `size`: checked, and completed with defaults."""

import math
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.errors import InputError
from evenmatch.plan.base import LimitableMeasure, MetricName, Probability
from evenmatch.stats.power.gaps import comparisons_among, raised
from evenmatch.stats.power.groups import Sampling
from evenmatch.stats.power.search import MOST_SUBJECTS

_ASKS = ("ratio", "difference", "subjects", "budget", "limit")
_LARGE, _SMALL = 1e12, 1e-12


class Question(BaseModel):
    """The arguments of `size`, which documents them."""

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
    def checked(cls, **arguments: object) -> "Question":
        try:
            return cls.model_validate(arguments)
        except ValidationError as error:
            first = error.errors()[0]
            message = first["msg"].removeprefix("Value error, ")
            if first["loc"]:
                message = f"{flag(str(first['loc'][0]))}: {message}"
                message += "" if first["type"] == "value_error" else f", not {first['input']!r}"
            raise InputError(message.rstrip(".") + ("" if message.endswith("?") else ".")) from None

    @property
    def is_rate(self) -> bool:
        return metric_entry(self.metric).kind == "rate"

    @property
    def is_score(self) -> bool:
        return metric_entry(self.metric).kind == "score"

    @property
    def level(self) -> float:
        """The benchmark, or else the baseline. A score needs neither."""
        return self.benchmark if self.benchmark is not None else self.baseline or 0.0

    @property
    def worse(self) -> float:
        return raised(self.level, self.ratio, self.difference)

    @property
    def limited(self) -> str:
        """The measure that `limit` applies to."""
        if self.measure or not self.is_rate:
            return self.measure or ("difference" if self.is_score else "rate")
        return "ratio_to_overall" if (self.limit or 0) >= 1 else "rate"

    @property
    def tests(self) -> int:
        """How many comparisons share alpha."""
        return self.comparisons or (comparisons_among(self.groups) if self.benchmark is None else self.groups)

    @property
    def sampling(self) -> Sampling:
        return Sampling.planned(
            self.metric, self.trials_per_subject, partners=self.partners, subject_share=self.subject_share,
            pair_share=self.pair_share, sd=None if self.is_rate else self.sd or 1.0, baseline=self.level,
        )  # fmt: skip

    @property
    def recruited(self) -> int | None:
        """People per group, where the question fixes that."""
        if self.budget is None or self.cost_per_subject is None:
            return self.subjects
        return math.floor(self.budget / self.cost_per_subject / self.groups + 1e-9)

    @model_validator(mode="after")
    def _one_question(self) -> Self:
        if len([name for name in _ASKS if getattr(self, name) is not None]) != 1:
            raise ValueError(f"Give exactly one of {', '.join(map(flag, _ASKS))}")
        if self.budget is not None and self.cost_per_subject is None:
            raise ValueError("--budget needs --cost-per-subject")
        if self.recruited is not None and not 2 <= self.recruited * (1 - self.no_shows) <= MOST_SUBJECTS:
            raise ValueError(f"That makes {self.recruited:,} people a group; from 2 to {MOST_SUBJECTS:,} must come")
        if self.measure and self.limit is None:
            raise ValueError("--measure says what --limit applies to, so give --limit too")
        if self.limit is not None and (self.benchmark is not None or self.comparisons):
            raise ValueError("--limit goes with neither --benchmark nor --comparisons")
        if self.groups == 1 and self.benchmark is None and (self.limit is None or self.limited != "rate"):
            raise ValueError("--groups must be at least 2, except with --benchmark or a limit on the rate")
        return self

    @model_validator(mode="after")
    def _design_fits_metric(self) -> Self:
        paired = metric_entry(self.metric).paired
        if ":" in self.metric and not self.is_rate:
            raise ValueError(f"A duration is sized by its mean. Use --metric {self.metric.partition(':')[0]}")
        if not paired and (self.partners is not None or self.pair_share is not None):
            raise ValueError("--partners and --pair-share go with fmr and non_mated_score only")
        if metric_entry(self.metric).trials == "log" and self.trials_per_subject != 1:
            raise ValueError("An exception's rate counts each person once. Leave out --trials-per-subject")
        if self.is_rate and self.sd is not None:
            raise ValueError("--sd goes with scores and durations, not with a rate")
        if not self.is_rate and not self.is_score and self.sd is None:
            raise ValueError("Give --sd, the standard deviation of one duration in seconds, or a --pilot")
        return self

    @model_validator(mode="after")
    def _levels_fit_metric(self) -> Self:
        name = "--baseline" if self.benchmark is None else "--benchmark"
        if self.baseline is not None and self.benchmark is not None:
            raise ValueError("Give --baseline or --benchmark, not both")
        if self.baseline is None and self.benchmark is None and not self.is_score:
            raise ValueError(f"Give --baseline, the {self.metric} that you expect in the better group")
        if self.is_rate and not _SMALL <= self.level < 1:
            raise ValueError(f"{name} must be a fraction between 0 and 1 (0.01 is 1%), not {self.level:g}")
        if not self.is_rate and not self.is_score and self.level < _SMALL:
            raise ValueError(f"{name} must be a mean duration above 0, not {self.level:g}")
        if self.benchmark == 0:
            raise ValueError("--benchmark cannot be 0, since each group is divided by it")
        if self.is_score and self.ratio is not None:
            raise ValueError("A score's zero is arbitrary, so scores have no ratio. Give --difference")
        if self.is_rate and 1 <= self.worse < math.inf:
            raise ValueError(f"That gap makes the worse group's rate {self.worse:g}. It must stay below 1")
        sampling = self.sampling
        if sampling.per_pair and 2 * sampling.subject_share + sampling.pair_share >= 1:
            raise ValueError("A pair has two people, so twice --subject-share plus --pair-share must be below 1")
        return self

    @model_validator(mode="after")
    def _limit_can_be_met(self) -> Self:
        if self.limit is None:
            return self
        measure, entry = self.limited, MEASURES[self.limited]
        of_means = entry.effect == "difference" if self.is_score else entry.arity in ("value", "pair")
        if not self.is_rate and not of_means:
            raise ValueError(f"--measure {measure} does not apply to {self.metric}")
        if measure == "ratio_to_all_trials" and metric_entry(self.metric).paired:
            raise ValueError(
                f"--measure {measure} depends on the pairs across groups, which these options do not describe. "
                "Size the study for ratio_to_overall"
            )
        even = self.level if entry.parity is None else entry.parity
        if self.limit <= even:
            raise ValueError(
                f"Even equal groups have a true {measure} of {even:g}, so no study can show that it is "
                f"at most {self.limit:g}. Raise --limit, or name another --measure"
            )
        if self.is_rate and (entry.in_metric_units or entry.most == 1) and self.limit >= 1:
            raise ValueError(f"--limit on a {measure} must be a fraction below 1, not {self.limit:g}")
        return self


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
