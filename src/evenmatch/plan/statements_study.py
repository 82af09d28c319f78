"""The plan's tables that hold only statements."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.base import MetricName, Section
from evenmatch.plan.statements_text import is_answer


class Application(Section):
    """What the system is for (7.2)."""

    use_case: str | None = None
    """Where and why the system is to be used."""
    component: str | None = None
    """The part that is tested, with its product and version."""
    consequences: dict[MetricName, str] = {}
    """By metric, what a worse value means for the people of a group."""
    primary_error: MetricName | None = None
    """The metric that matters most in this use."""
    differences_from_operation: str | None = None
    """How the test differs from real use (5.1). "None" is an answer."""
    exception_procedures: str | None = None
    """What happens when someone opts out or cannot use the system (7.6)."""


class Data(Section):
    """Where the data come from (5.1, 7.3, 7.4.1)."""

    description: str | None = None
    """The people and samples, and how they are collected."""
    origin: Literal["dedicated", "historical"] | None = None
    """Whether they are collected for this evaluation or existed before it."""
    identity_ground_truth: str | None = None
    """How it is known which samples come from one person (5.2.1)."""
    started: date | None = None
    """The day of the first trial, where the data carry no dates."""
    demographic_changes: NonNegativeInt | None = None
    """How many people's demographics changed between collections, where the subject table cannot show it."""
    other_nonconformities: str | None = None
    """Where historical data fall short in ways that the conformance table cannot see."""
    inferential_errors: dict[str, str] = {}
    """For historical data: by requirement or clause, such as "5.2.2.2", how that gap could mislead."""

    def inferential_error(self, requirement: str) -> str | None:
        """What is said of one requirement, under its id or the narrowest clause that holds it."""
        parts = requirement.partition("-")[0].split(".")
        keys = [requirement, *(".".join(parts[:length]) for length in range(len(parts), 0, -1))]
        return next(filter(is_answer, map(self.inferential_errors.get, keys)), None)


class Design(Section):
    """The experimental design (5.1)."""

    factors: str | None = None
    """The factors that are varied, fixed, blocked or counterbalanced. "None" is an answer."""
    controls: str | None = None
    """How factors that are not under test are controlled."""
    mated_cohorts: str | None = None
    """Whose samples make the mated trials, and why."""
    non_mated_cohorts: str | None = None
    """Who is compared with whom in the non-mated trials, and why that suits the use case."""
    validity: str | None = None
    """How the design trades control against realism."""


class Sampling(Section):
    """How the groups are sampled (6.10.2)."""

    representativeness: str | None = None
    """Why the subjects stand for their groups."""
    same_capture: bool | None = None
    """Samples are captured in the same way for every group."""
    same_measurement: bool | None = None
    """Each variable is established in the same way for every group."""
    same_options: bool | None = None
    """Everyone who reports on themselves sees the same choices and wording."""
    control_strategy: Literal["fixed", "balanced", "population", "none"] | None = None
    """Whether other known influences are fixed, balanced across groups, or spread as in the population."""


class SampleSize(Section):
    """The target sizes and what they rest on (5.1, 6.10.3)."""

    subjects_per_group: PositiveInt | None = None
    """The least number of people in every group. A variable's `target_subjects` overrides it."""
    rationale: str | None = None
    """Why the effect magnitudes and expected values are what they are."""
    trials_per_subject: dict[MetricName, Annotated[float, Field(ge=1)]] = {}
    """By metric, each person's trials; for `fmr` and `non_mated_score`, each pair's. Default: 1."""
    partners: PositiveInt | None = None
    """How many others of their group each person meets in non-mated trials. Default: all of them."""
    subject_share: dict[MetricName, Annotated[float, Field(ge=0, lt=1)]] = {}
    """By metric, the share of variance that is due to the person. Default: as in `evenmatch size`."""
    sd: dict[MetricName, PositiveFloat] = {}
    """For a duration or a score, the expected standard deviation of one trial."""
    budget: PositiveInt | None = None
    """Where cost limits the study, the most people that it can afford in all."""
    detectable_effect: dict[MetricName, PositiveFloat] = {}
    """By metric, the ratio (for a score, the difference) that the budget can detect in every variable."""

    @model_validator(mode="after")
    def _pairs_share_less_than_all(self) -> Self:
        for metric, share in self.subject_share.items():
            if metric_entry(metric).paired and share >= 0.45:
                raise ValueError(f"subject_share.{metric} must be below 0.45, since each trial has two people")
        return self


class Gallery(Section):
    """The gallery of a 1:N system (6.2.3, 7.3)."""

    design: Literal["representative", "balanced"] | None = None
    """Whether it mirrors the use case or holds equally many references from each group."""
    rationale: str | None = None
    """Why it has this size and make-up."""
    operational_size: PositiveInt | None = None
    """The people enrolled in real use, for a criterion's `gallery_share`. Default: the sum of `deployment.gallery`."""
    method_statement: str | None = None
    """How its people's groups were established, where that differs from the probes'."""


class Hypothesis(Section):
    """A hypothesis (5.1). With `metric`, `variable` and `expect` it is judged from the results."""

    id: str = Field(min_length=1)
    """A short name, such as "H1"."""
    statement: str
    """The hypothesis in words."""
    metric: MetricName | None = None
    """The metric that it is about."""
    variable: str | None = None
    """The variable or intersection."""
    expect: Literal["higher", "lower", "different", "equivalent"] | None = None
    """What is expected of `group`. `equivalent` means that every gap is within the effect magnitude."""
    group: str | None = None
    """The group that it is about. Default: all groups, for `different` and `equivalent`."""
    versus: str | None = None
    """The group that it is compared with. Default: each of the others."""
    system: str | None = None
    """The system that it is about. Default: each system with that metric."""
    outcome: Literal["supported", "refuted", "inconclusive"] | None = None
    """The tester's verdict after the test, on a hypothesis without `expect`."""

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        given = [key for key in ("metric", "variable", "expect") if getattr(self, key) is not None]
        if len(given) < 3 and (given or self.group is not None):
            raise ValueError("give `metric`, `variable` and `expect` together, or only a `statement`")
        if self.group is None and (self.expect in ("higher", "lower") or self.versus is not None):
            raise ValueError("give `group`, the group that the hypothesis is about")
        if self.group is not None and self.group == self.versus:
            raise ValueError("`group` and `versus` must be different groups")
        if self.expect is not None and self.outcome is not None:
            raise ValueError("remove `outcome`: a hypothesis with `expect` is judged from the results")
        return self


class Deviation(Section):
    """A departure from the plan (7.1)."""

    field: str | None = None
    """The key that it explains, as the table of departures names it. A table's name covers its keys."""
    reason: str
    """What happened, and why."""
