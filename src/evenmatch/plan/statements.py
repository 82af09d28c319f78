"""What the standard asks a tester to state, as parts of the plan's tables. It changes no number."""

from datetime import date
from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from evenmatch.plan.base import MetricName, PlannedMeasure, Section
from evenmatch.plan.statements_study import (
    Application,
    Data,
    Design,
    Deviation,
    Gallery,
    Hypothesis,
    SampleSize,
    Sampling,
)

Method = Literal[
    "self_report", "dna", "measured", "id_document", "document", "photographic",
    "tester_assigned", "classifier", "inferred_from_sample", "imputed", "other",
]  # fmt: skip
Test = Literal["pairwise_holm", "any_group", "benchmark", "score_distribution", "regression"]


class IntersectionStatements(Section):
    method_statement: str | None = None
    """How each person's group was established, in words (5.2). An intersection's follows from its parts."""
    target_subjects: PositiveInt | dict[str, PositiveInt] | None = None
    """The people to recruit for each group: one number, or a table by group (5.1)."""


class VariableStatements(IntersectionStatements):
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


class ThresholdStatements(Section):
    rationale: str | None = None
    """Why this threshold was chosen (7.4.2)."""
    operational: bool | None = None
    """A fixed threshold is the one meant for operation, and was not tuned on these data (6.3)."""
    group_method: str | None = None
    """With `by_group`: how the system finds out a person's group (7.4.5)."""


class AnalysisStatements(Section):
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


class PlanStatements(Section):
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
        ids = [hypothesis.id for hypothesis in self.hypotheses]
        if repeated := [name for name in ids if ids.count(name) > 1]:
            raise ValueError(f"hypotheses: two have the id {repeated[0]!r}. Rename one")
        return self
