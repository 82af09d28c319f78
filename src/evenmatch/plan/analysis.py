"""How the data are analysed, and what the results are held against."""

from statistics import NormalDist
from typing import Literal, Self

from pydantic import Field, model_validator

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.base import LimitableMeasure, MetricName, Section
from evenmatch.plan.statements import AnalysisStatements
from evenmatch.plan.variables import Kind

ZeroRule = Literal["one_over_trials", "upper_bound", "rule_of_three"]
Skippable = Literal["scores", "sweep", "robustness"]


class Analysis(AnalysisStatements):
    """Settings of the statistics."""

    confidence: float = Field(0.95, ge=0.5, le=0.999999)
    """The level of every interval. Tests use alpha = 1 - confidence."""
    power: float = Field(0.8, ge=0.5, le=0.9999)
    """The chance of detecting the planned effect, which is 1 - beta."""
    min_subjects: int = Field(20, ge=1)
    """A group with fewer people enters no differential (6.10.3)."""
    zero_rule: ZeroRule = "one_over_trials"
    """What replaces a zero rate in the geometric mean (6.5.2)."""
    interval: Literal["subject", "korn_graubard"] = "subject"
    """`korn_graubard` gives the published interval, without our allowance for an unseen cluster of errors."""
    seed: int = Field(0, ge=0)
    """The seed of every resampling and draw."""
    skip: tuple[Skippable, ...] = ()
    """Parts to leave out, for speed."""
    aggregate: bool = False
    """Also give FDR, Inequity Rate and GARBE, which are outside the standard."""
    weight: float = Field(0.5, ge=0, le=1)
    """The weight of false matches in those aggregates."""

    @property
    def alpha(self) -> float:
        return round(1 - self.confidence, 12)

    @property
    def z(self) -> float:
        """The normal quantile of a two-sided interval."""
        return NormalDist().inv_cdf(1 - self.alpha / 2)


class Effect(Section):
    """The size of gap between two groups that matters in operation (5.1, 6.10.3)."""

    ratio: float | None = Field(None, gt=1)
    """The larger value over the smaller."""
    difference: float | None = Field(None, gt=0)
    """The larger value minus the smaller."""

    @model_validator(mode="after")
    def _some_size(self) -> Self:
        if self.ratio is None and self.difference is None:
            raise ValueError("give `ratio`, `difference` or both")
        return self


class Criterion(Section):
    """An acceptance criterion. The standard sets none."""

    metric: MetricName
    """The metric that is limited."""
    measure: LimitableMeasure = "rate"
    """The form of it that is limited. `ratio_to_overall` divides a group's FMR by that of all same-group pairs, and
    `ratio_to_all_trials` by that of all pairs."""
    limit: float = Field(ge=0)
    """The most that is allowed. Between two groups it holds in both directions."""
    variable: str | None = None
    """Apply it to this variable only. Default: to every variable."""
    scope: Literal["all", "overall", "groups"] = "all"
    """For `rate`: whether the limit holds for the overall rate, for each group, or for both."""
    level: Literal["shall", "should"] = "shall"
    """A `should` gets its verdict, and does not fail `--strict`."""
    one_threshold: bool = False
    """The limit must be met at one threshold for everyone."""
    kinds: tuple[Kind, ...] = ()
    """The kinds of variable that the study must have, such as `["sex", "age"]`."""
    gallery_share: float | None = Field(None, gt=0, le=1)
    """For 1:N: the test gallery must hold at least this share, such as 0.9, of `gallery.operational_size`."""
    source: str | None = None
    """Who set the limit."""

    @model_validator(mode="after")
    def _limit_fits_measure(self) -> Self:
        entry = MEASURES[self.measure]
        # A group can be better than its reference, but the worst of two or more groups cannot be better than parity.
        if entry.arity in ("pair", "summary") and entry.parity is not None and self.limit < entry.parity:
            raise ValueError(f"a limit on `{self.measure}` must be at least {entry.parity}, not {self.limit}")
        if self.scope != "all" and entry.arity != "value":
            raise ValueError('`scope` goes with measure = "rate"')
        if self.gallery_share is not None and "identification" not in metric_entry(self.metric).inputs:
            raise ValueError(f"`gallery_share` goes with a rate of 1:N searches, such as fpir, not {self.metric}")
        return self


class Benchmark(Section):
    """A level that every group is compared with (7.4.3)."""

    metric: MetricName
    """The metric."""
    value: float
    """The level."""
    source: str | None = None
    """Where the level comes from."""
