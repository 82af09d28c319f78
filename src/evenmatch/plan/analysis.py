"""The sections of a plan that say how the data are analysed.

They fall into three sets: the statistics and the limits that results are compared with; the analyses that help to
explain a gap between groups; and those that help to decide on a threshold or a deployment.

Each class is a table of the plan's TOML file, and each field is a key. A number in brackets, such as (6.3), is a clause
of ISO/IEC 19795-10. A *metric*, such as FNMR, is measured for each group. A *measure*, such as the ratio, compares the
groups' values of a metric, and the result is a *differential*. A *variable*, such as sex, divides people into groups. A
*condition*, such as the camera, divides trials or samples into *levels*.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.errors import suggestion
from evenmatch.plan.base import CriterionMeasure, Label, MetricName, PlanSection, Probability
from evenmatch.plan.statements import AnalysisStatements
from evenmatch.plan.variables import MAX_GROUPS, check_cuts
from evenmatch.vocabulary import VariableKind

ZeroRule = Literal["one_over_trials", "upper_bound", "rule_of_three"]
"""The ways to replace a rate of 0, which would make a geometric mean 0."""
Skippable = Literal["scores", "sweep", "robustness"]

USUAL_CONDITIONS = ("device", "site", "operator")
"""The conditions that are looked for even if the plan has no entry for them."""

_MOST_PEOPLE = 10**15
_SHARE_TOLERANCE = 0.0201
"""How far from 1 the shares of a deployment may add up, since people type them to two decimals."""


# The statistics, and what the results are held against.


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
        """The significance level of tests, rounded so that a confidence of 0.95 gives exactly 0.05."""
        return round(1 - self.confidence, 12)

    @property
    def z(self) -> float:
        """The normal quantile of a two-sided interval."""
        return NormalDist().inv_cdf(1 - self.alpha / 2)


class Effect(PlanSection):
    """The size of gap between two groups that matters in operation (5.1, 6.10.3)."""

    ratio: float | None = Field(None, gt=1)
    """The larger value over the smaller."""
    difference: float | None = Field(None, gt=0)
    """The larger value minus the smaller."""

    @model_validator(mode="after")
    def _some_size(self) -> Self:
        """Require a ratio, a difference or both."""
        if self.ratio is None and self.difference is None:
            raise ValueError("give `ratio`, `difference` or both")
        return self


class Criterion(PlanSection):
    """An acceptance criterion. The standard sets none."""

    metric: MetricName
    """The metric that is limited."""
    measure: CriterionMeasure = "rate"
    """The form of it that is limited. `ratio_to_overall` divides a group's FMR by that of all same-group pairs, and
    `ratio_to_all_trials` by that of all pairs. `ratio_to_system` divides each other system's rate by that of
    `versus_system`."""
    versus_system: str | None = None
    """For `ratio_to_system`: the system that each of the others is held against, such as the model in use."""
    limit: float = Field(ge=0)
    """The most that is allowed. Between two groups it holds in both directions."""
    system: str | tuple[str, ...] | None = None
    """Apply it to this system only, or to a list of systems. Default: to every system."""
    variable: str | None = None
    """Apply it to this variable only. Default: to every variable."""
    scope: Literal["all", "overall", "groups"] = "all"
    """For `rate` and `ratio_to_system`: whether the limit holds overall, for each group, or for both."""
    each: str | None = None
    """A condition, such as the phone. The limit then holds at each of its levels too. A limit on `iapar` always holds
    for each species of attack. It goes with error rates, and not with durations or scores."""
    level: Literal["shall", "should"] = "shall"
    """A `should` gets its verdict, and trips neither `--strict` nor `--fail-on`."""
    one_threshold: bool = False
    """The limit must be met at one threshold for everyone."""
    kinds: tuple[VariableKind, ...] = ()
    """The kinds of variable that the study must have, such as `["sex", "age"]`."""
    gallery_share: float | None = Field(None, gt=0, le=1)
    """For 1:N: the test gallery must hold at least this share, such as 0.9, of `gallery.operational_size`."""
    source: str | None = None
    """Who set the limit."""

    @property
    def conditions(self) -> tuple[str, ...]:
        """The conditions at each of whose levels the limit holds: `each`, and for IAPAR the species of attack."""
        names = [self.each] if self.each else []
        if self.metric == "iapar" and self.each != SPECIES:
            names.append(SPECIES)
        return tuple(names)

    @property
    def named_systems(self) -> tuple[str, ...]:
        """The systems that `system` names. There are none if the limit holds for all."""
        return (self.system,) if isinstance(self.system, str) else self.system or ()

    def is_judged_on(self, metric: str) -> bool:
        """Return whether the verdict may need this metric. A limit on FNMR must also hold with failures counted."""
        if self.metric == "fnmr" and metric in ("fnmr_with_failures", "false_reject"):
            return True
        return metric == self.metric

    def check_systems(self, systems: Sequence[str]) -> None:
        """Require `system` and `versus_system` to be among these systems, and to leave one that is judged."""
        if self.system == ():
            raise ValueError("criteria.system: the list is empty. Name a system, or take the key out to judge them all")
        for name in self.named_systems:
            if name not in systems:
                raise ValueError(f"criteria.system: {name!r} is not a system. {suggestion(name, systems)}")
            if name == self.versus_system:
                raise ValueError(f"criteria.system: {name!r} cannot be held against itself. Name only other systems")
        if self.versus_system is None:
            return
        if len(systems) < 2:
            raise ValueError(
                "criteria.versus_system: a ratio to another system needs two systems or more in one evaluation. "
                "Give both the old system and the new one"
            )
        if self.versus_system not in systems:
            raise ValueError(
                f"criteria.versus_system: {self.versus_system!r} is not a system. "
                f"{suggestion(self.versus_system, systems)}"
            )

    @model_validator(mode="after")
    def _baseline_fits_measure(self) -> Self:
        """Require `versus_system` and `ratio_to_system` together, and refuse what that ratio cannot be taken of."""
        if MEASURES[self.measure].computed_from != "system":
            if self.versus_system is not None:
                raise ValueError('`versus_system` goes with measure = "ratio_to_system". Add that, or take it out')
            return self
        if self.versus_system is None:
            raise ValueError("`ratio_to_system` needs `versus_system`, the name of the system to compare with")
        if metric_entry(self.metric).kind != "rate":
            raise ValueError(f"`ratio_to_system` goes with an error rate, not {self.metric}. Limit its value instead")
        if self.limit == 0:
            raise ValueError("a limit on `ratio_to_system` must be above 0. For a quarter more errors, give 1.25")
        if self.each is not None:
            raise ValueError(
                "`each` does not go with `ratio_to_system`. Take it out, or evaluate each level's rows on their own"
            )
        if self.conditions:
            raise ValueError(
                f"a limit on {self.metric} holds for each species of attack, which `ratio_to_system` cannot do. "
                "Limit its rate instead"
            )
        return self

    @model_validator(mode="after")
    def _limit_fits_measure(self) -> Self:
        """Refuse a limit that nothing could meet, and keys that do not suit the measure or the metric.

        A measure's `parity` is its value where there is no gap: 1 for a ratio, and 0 for a difference. Its
        `computed_from` says what it is worked out from: one "value", a "pair" of groups, a group and a "reference" such
        as the overall rate, or all groups for a "summary".
        """
        entry = MEASURES[self.measure]
        # A group can be better than its reference, but the worst of two or more groups cannot be better than parity.
        if entry.computed_from in ("pair", "summary") and entry.parity is not None and self.limit < entry.parity:
            raise ValueError(f"a limit on `{self.measure}` must be at least {entry.parity}, not {self.limit}")
        if self.scope != "all" and entry.compares_groups:
            raise ValueError('`scope` goes with measure = "rate" or "ratio_to_system"')
        is_of_searches = "identification" in metric_entry(self.metric).inputs
        if self.gallery_share is not None and not is_of_searches:
            raise ValueError(f"`gallery_share` goes with a rate of 1:N searches, such as fpir, not {self.metric}")
        if self.each is not None and metric_entry(self.metric).kind != "rate":
            raise ValueError(
                f"`each` goes with an error rate, not {self.metric}. To limit that at each level, evaluate the rows of "
                "each level as a system of their own"
            )
        if self.each == SPECIES and self.metric != "iapar":
            raise ValueError(f'only attacks have a species, so each = "{SPECIES}" goes with iapar, not {self.metric}')
        return self


class Benchmark(PlanSection):
    """A level that every group is compared with (7.4.3)."""

    metric: MetricName
    """The metric."""
    value: float
    """The level."""
    source: str | None = None
    """Where the level comes from."""


# Explaining a gap.


class Condition(PlanSection):
    """An attribute of a trial or sample, such as the camera or the image quality."""

    label: Label | None = None
    """What reports call it. Default: its name, with spaces for underscores."""
    column: str | None = None
    """Its column in the trials, the sample table, the searches or the log. Default: the condition's name."""
    bins: tuple[float, ...] | None = Field(None, min_length=1, max_length=MAX_GROUPS - 1)
    """Cut points of a continuous value. Each belongs to the level above it."""
    quantiles: int | None = Field(None, ge=2, le=100)
    """Cut a continuous value into this many levels of about equal size."""
    side: Literal["probe", "reference", "lower"] = "probe"
    """Whose value counts where each sample has one: the probe's, the reference's, or the lower of the two."""
    missing: tuple[str | float, ...] = ()
    """Values that mean "unknown", such as -1. Blank cells always do."""

    @property
    def continuous(self) -> bool:
        """Whether its values are numbers that are cut into levels."""
        return self.bins is not None or self.quantiles is not None

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        """Check the cut points."""
        check_cuts(self.bins, self.quantiles)
        return self


class Monitor(PlanSection):
    """Rates by period, the change between periods, and an alarm that may be looked at every period."""

    date: str = "date"
    """The column of dates or times."""
    period: Literal["day", "week", "month", "quarter", "year"] = "month"
    """How long a period is."""
    baseline: int = Field(3, ge=1)
    """How many periods come before the first look. A target threshold is set on them."""


class Adjust(PlanSection):
    """Rates and differentials standardised over conditions or other variables (6.10.2)."""

    variable: str | None = None
    """The variable whose gaps are adjusted. Default: every variable."""
    by: tuple[str, ...] = Field(min_length=1)
    """Conditions or other variables, taken jointly."""


class Discard(PlanSection):
    """Discard curves: each group's FNMR as more and more attempts are turned away for their quality."""

    quality: str
    """A condition whose values are numbers, of which higher is better."""


class Subgroups(PlanSection):
    """A search for the worst-served combination of up to three variables. The bare table turns it on."""

    variables: tuple[str, ...] | None = None
    """The variables to search. Default: all."""


# Deciding on a threshold or a deployment.


class Accuracy(PlanSection):
    """Threshold-free accuracy by group. These figures are not differentials of the standard (6.3, 7.4.4)."""

    fmrs: tuple[Probability, ...] = Field((0.01, 0.001, 0.0001), max_length=20)
    """Give each group's FNMR at these FMRs of its own."""
    prior: Probability = 0.01
    """The prior of a mated trial in `min_dcf`, which is normalised."""
    cost_miss: float = Field(1.0, gt=0, le=1e6)
    """The cost of a false non-match in `min_dcf`."""
    cost_false_alarm: float = Field(1.0, gt=0, le=1e6)
    """The cost of a false match in `min_dcf`."""
    llr: bool = False
    """The scores are natural-log likelihood ratios, which gives `cllr`."""


class Advice(PlanSection):
    """Which threshold keeps every group within a limit. Give `fmr`, `fpir` or both."""

    variable: str
    """The variable whose groups must each meet the limit."""
    fmr: Probability | None = None
    """The limit, for 1:1 systems."""
    fpir: Probability | None = None
    """The limit, for 1:N systems."""

    @property
    def limits(self) -> dict[str, float]:
        """The limits that are given, by the key of their metric."""
        return self.model_dump(exclude={"variable"}, exclude_none=True)

    @model_validator(mode="after")
    def _some_limit(self) -> Self:
        """Require at least one limit."""
        if not self.limits:
            raise ValueError("give the limit for every group as `fmr` (1:1) or `fpir` (1:N)")
        return self


class Deployment(PlanSection):
    """The people who will use the system, for projected rates. Give `shares`, `gallery` or both."""

    variable: str
    """The variable whose groups are given."""
    shares: dict[str, Annotated[float, Field(ge=0)]] = {}
    """Each group's share of the users, as fractions that add up to 1. A group that is left out has none."""
    attempts: int | None = Field(None, ge=1, le=_MOST_PEOPLE)
    """How many attempts to expect errors in. It needs `shares`."""
    gallery: dict[str, Annotated[int, Field(ge=0, le=_MOST_PEOPLE)]] = {}
    """The people of each group who will be enrolled, for an FPIR projected from a 1:1 system's FMRs."""

    @property
    def mix(self) -> dict[str, float]:
        """The shares that are not 0, scaled so that they add up to exactly 1."""
        total = sum(self.shares.values())
        return {group: share / total for group, share in self.shares.items() if share}

    @model_validator(mode="after")
    def _amounts_add_up(self) -> Self:
        """Require shares that add up to about 1, a gallery with someone in it, or both."""
        if not self.shares and not self.gallery:
            raise ValueError("give `shares`, `gallery` or both")
        total = sum(self.shares.values())
        if self.shares and abs(total - 1) > _SHARE_TOLERANCE:
            raise ValueError(f"`shares` add up to {total:g}. Give fractions that add up to 1 (0.25 is 25%)")
        if self.gallery and not any(self.gallery.values()):
            raise ValueError("`gallery` has nobody in it. Give the number of people enrolled from each group")
        return self
