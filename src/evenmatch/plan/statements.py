"""What a tester states in words: the aims, design and methods that the standard asks for, and the report's cover.

Statements change no rate. They are printed in the report, and the checks of conformance to the standard look for them.
A number in brackets, such as (5.1), is a clause of that standard, ISO/IEC 19795-10.

Each class is a table of the plan's TOML file, and each field is a key. The classes whose names end in `Statements` are
base classes, which add their keys to tables that also hold settings.
"""

import re
from datetime import date
from typing import Annotated, Literal, Self, TypeGuard

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from evenmatch.catalogue.metrics import metric_entry
from evenmatch.plan.base import MetricName, PlannedMeasure, PlanSection, first_repeated

Method = Literal[
    "self_report",
    "dna",
    "measured",
    "id_document",
    "document",
    "photographic",
    "tester_assigned",
    "classifier",
    "inferred_from_sample",
    "imputed",
    "other",
]
Test = Literal["pairwise_holm", "any_group", "benchmark", "score_distribution", "regression"]

_PAIRED_SHARE_LIMIT = 0.45
"""The bound on each person's share of the variance of a non-mated score. The two people's shares, and the 0.1 that is
assumed for the pair itself, must add up to less than 1."""


# Telling a statement from a placeholder.

PLACEHOLDER = "TODO"
"""What a drafted plan holds where the tester has yet to write something."""

_PLACEHOLDER_WORD = re.compile(r"\b(TODO|TBD|TBC|TBA|FIXME)\b")
"""In capitals, these words mark a text as unfinished wherever they stand in it."""
_PLACEHOLDER_TEXT = re.compile(
    r"""[\W_]*(
        (todo|tbd|tbc|tba|fixme|lorem\ ipsum|placeholder)\b.*
        | t\.b\.[dca] | to[ -]do | x+ | pending | later | text | (your\ )?text\ here
        | fill\ (this\ |me\ )?in(\ later)?
        | to\ be\ (added|completed|confirmed|decided|defined|determined|done|written)(\ later)?
    )?[\W_]*
    | <[\w,.]+(\ [\w,.]+)+> | \[[\w,.]+(\ [\w,.]+)+\]""",
    re.VERBOSE | re.IGNORECASE,
)
"""A whole text that is blank, is a stock phrase such as "to be decided", or is a prompt in brackets."""
_BARE_NONE = re.compile(
    r"""\W*(none|nil|no|nothing|null|unknown|n\W?a | not\ (applicable|available|known|stated|relevant|needed))
    (\ (known|given|identified|to\ report))?\W*""",
    re.VERBOSE | re.IGNORECASE,
)
"""A whole text such as "None", "n/a" or "not applicable"."""


def is_stated(text: str | None) -> TypeGuard[str]:
    """Return whether a text says something: it is not blank, a mark such as TODO, or a prompt in brackets."""
    if text is None or _PLACEHOLDER_WORD.search(text):
        return False
    return not _PLACEHOLDER_TEXT.fullmatch(" ".join(text.split()))


def is_answer(text: str | None) -> TypeGuard[str]:
    """Return whether a text passes `is_stated` and is also more than a bare "none", "n/a" or "unknown"."""
    return is_stated(text) and not _BARE_NONE.fullmatch(" ".join(text.split()))


# Tables that hold only statements.


class Application(PlanSection):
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


class Data(PlanSection):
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
        """Return the tester's statement of how failing a requirement could mislead, or None if there is none.

        It is looked for in `inferential_errors` under the requirement's id, and then under each clause that encloses
        it. For the requirement "5.2.2-a", the keys that are tried are "5.2.2-a", "5.2.2", "5.2" and "5".
        """
        clause = requirement.partition("-")[0].split(".")
        enclosing_clauses = [".".join(clause[:length]) for length in range(len(clause), 0, -1)]
        for key in (requirement, *enclosing_clauses):
            statement = self.inferential_errors.get(key)
            if is_answer(statement):
                return statement
        return None


class Design(PlanSection):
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


class Sampling(PlanSection):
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


class SampleSize(PlanSection):
    """The target sizes and what they rest on (5.1, 6.10.3)."""

    subjects_per_group: PositiveInt | None = None
    """The least number of people in every group. A variable's `target_subjects` overrides it."""
    rationale: str | None = None
    """Why the effect magnitudes and expected values are what they are."""
    trials_per_subject: dict[MetricName, Annotated[float, Field(ge=1)]] = {}
    """By metric, each person's trials; for `fmr`, `far` and `non_mated_score`, each pair's. Default: 1."""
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
    def _non_mated_shares_are_possible(self) -> Self:
        """Refuse a `subject_share` of a non-mated metric that is too large for both people of a trial to have."""
        for metric, share in self.subject_share.items():
            if metric_entry(metric).has_two_people and share >= _PAIRED_SHARE_LIMIT:
                raise ValueError(
                    f"subject_share.{metric} must be below {_PAIRED_SHARE_LIMIT}, since each trial has two people"
                )
        return self


class Gallery(PlanSection):
    """The gallery of a 1:N system (6.2.3, 7.3)."""

    design: Literal["representative", "balanced"] | None = None
    """Whether it mirrors the use case or holds equally many references from each group."""
    rationale: str | None = None
    """Why it has this size and make-up."""
    operational_size: PositiveInt | None = None
    """The people enrolled in real use, for a criterion's `gallery_share`. Default: the sum of `deployment.gallery`."""
    method_statement: str | None = None
    """How its people's groups were established, where that differs from the probes'."""


class Hypothesis(PlanSection):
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
        """Require either all the keys by which the results judge a hypothesis, or none of them."""
        is_given = [value is not None for value in (self.metric, self.variable, self.expect)]
        if not all(is_given) and (any(is_given) or self.group is not None):
            raise ValueError("give `metric`, `variable` and `expect` together, or only a `statement`")
        if self.group is None and (self.expect in ("higher", "lower") or self.versus is not None):
            raise ValueError("give `group`, the group that the hypothesis is about")
        if self.group is not None and self.group == self.versus:
            raise ValueError("`group` and `versus` must be different groups")
        if self.expect is not None and self.outcome is not None:
            raise ValueError("remove `outcome`: a hypothesis with `expect` is judged from the results")
        return self


class Deviation(PlanSection):
    """A departure from the plan (7.1)."""

    field: str | None = None
    """The key that it explains, as the report names it under the departures. A table's name covers its keys."""
    reason: str
    """What happened, and why."""


class Signatory(PlanSection):
    """Someone who signs the report."""

    role: str
    """Such as "Reviewed by"."""
    name: str | None = None
    """Default: a blank to fill in."""


class Report(PlanSection):
    """The cover and the signatures."""

    customer: str | None = None
    """Whom the report is for."""
    number: str | None = Field(None, coerce_numbers_to_str=True)
    """The laboratory's number for the report."""
    logo: str | None = None
    """A PNG or JPEG file of at most 5 MB, relative to the plan."""
    signatories: tuple[Signatory, ...] = ()
    """Who signs."""
    revision: PositiveInt | None = None
    """The number of this issue of the report, from 1."""
    supersedes: str | None = None
    """The results.json of the issue that this one replaces, relative to the plan. The report then says what changed."""
    reason: str | None = None
    """Why the report was issued again. `supersedes` needs it."""

    @model_validator(mode="after")
    def _revision_has_reason(self) -> Self:
        """Require a reason for replacing an earlier issue."""
        if self.supersedes is not None and not (self.reason or "").strip():
            raise ValueError("`supersedes` needs a `reason`. Say there why the report is issued again")
        return self


# Statements among the keys of other tables.


class IntersectionStatements(PlanSection):
    """What a tester states about an intersection. A variable has these keys too."""

    method_statement: str | None = None
    """How each person's group was established, in words (5.2). An intersection's follows from its parts."""
    target_subjects: PositiveInt | dict[str, PositiveInt] | None = None
    """The people to recruit for each group: one number, or a table by group (5.1)."""


class VariableStatements(IntersectionStatements):
    """What a tester states about a variable."""

    method: Method | None = None
    """How each person's value was established."""
    groups: tuple[str, ...] | None = None
    """The groups that the study plans for (5.1). Default: the bins, or else `options_presented`."""
    options_presented: tuple[str, ...] | None = None
    """The choices that people were offered, where they reported the value themselves."""
    voluntary: bool | None = None
    """People were free not to answer."""
    collected_with_samples: bool | None = None
    """The value was recorded when the samples were (5.2.1)."""
    derived_from: str | None = None
    """What the value was worked out from, where that is something else, such as a birthplace or a surname."""
    capture_correlation: str | None = None
    """Where the value comes from the sample: how capture could sway it, and to what effect (5.2.1)."""
    unit: str | None = None
    """The unit of a continuous variable."""
    resolution: float | None = Field(None, gt=0)
    """The step that a continuous variable is recorded to, in its unit."""
    grouping_rationale: str | None = None
    """Why the groups are drawn as they are: cut points (6.8), or regions of birth or residence (5.2.2)."""
    finer_than_country: bool | None = None
    """A birthplace is recorded by region, not only by country."""
    scale: Literal["cielab_l", "ita", "monk", "fitzpatrick", "other"] | None = None
    """The scale of skin lightness. The standard prefers L* of CIELAB (5.2.3.4)."""
    instrument: str | None = None
    """What read the skin's lightness, how it was calibrated, and where on the body."""
    calibrated_in_environment: bool | None = None
    """The camera that skin lightness was taken from was colour-calibrated where it was used."""
    deviation_reason: str | None = None
    """Why the method or scale is not the one that the standard asks for."""
    inferential_errors: str | None = None
    """How that method or scale, or the cut points, could mislead."""


class ThresholdStatements(PlanSection):
    """What a tester states about a threshold."""

    rationale: str | None = None
    """Why this threshold was chosen (7.4.2)."""
    operational: bool | None = None
    """A fixed threshold is the one meant for operation, and was not tuned on these data (6.3)."""
    group_method: str | None = None
    """With `by_group`: how the system finds out a person's group (7.4.5)."""


class AnalysisStatements(PlanSection):
    """What a tester states about the analysis."""

    metrics: tuple[MetricName, ...] = ()
    """The metrics that the study is about (5.1). Whatever else the data allow is computed too."""
    measures: tuple[PlannedMeasure, ...] = ()
    """The differential measures that the study is about (5.1). `max_over_min`, which is outside the standard, is
    computed only if it is named here or in a criterion."""
    tests: tuple[Test, ...] = ()
    """The statistical tests that the conclusions will rest on (5.1)."""
    description: str | None = None
    """How the data will be analysed, and which claims the study hopes to support (5.1)."""
    zero_rule_rationale: str | None = None
    """Why that rule replaces a zero rate (7.4.2)."""


class PlanStatements(PlanSection):
    """What a tester states at the top level of the plan."""

    laboratory: str | None = None
    """Who runs the evaluation and signs the report."""
    approved: date | None = None
    """The day that the plan was settled (5.1). Registering the plan dates it too."""
    objectives: str | None = None
    """The aims of the evaluation (5.1)."""
    hypotheses: tuple[Hypothesis, ...] = ()
    """The hypotheses (5.1)."""
    application: Application = Field(default_factory=Application)
    """What the system is for."""
    data: Data = Field(default_factory=Data)
    """Where the data come from."""
    design: Design = Field(default_factory=Design)
    """The experimental design."""
    sampling: Sampling = Field(default_factory=Sampling)
    """How the groups are sampled."""
    sample_size: SampleSize = Field(default_factory=SampleSize)
    """The target sizes and what they rest on."""
    gallery: Gallery = Field(default_factory=Gallery)
    """The gallery of a 1:N system."""
    deviations: tuple[Deviation, ...] | None = None
    """Departures from the plan (7.1). `deviations = []` says that there were none."""
    conclusions: str | None = None
    """The tester's own conclusions, written after the test."""

    @model_validator(mode="after")
    def _hypotheses_differ(self) -> Self:
        """Refuse two hypotheses with the same id."""
        repeated = first_repeated([hypothesis.id for hypothesis in self.hypotheses])
        if repeated is not None:
            raise ValueError(f"hypotheses: two have the id {repeated!r}. Rename one")
        return self
