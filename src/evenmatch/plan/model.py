"""The whole plan, and the rules that span its parts."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from evenmatch.catalogue.measures import MEASURES
from evenmatch.catalogue.metrics import metric_entry
from evenmatch.errors import suggestion
from evenmatch.plan.analysis import Analysis, Benchmark, Criterion, Effect
from evenmatch.plan.base import MetricName
from evenmatch.plan.decide import Accuracy, Advice, Deployment
from evenmatch.plan.explain import USUAL_CONDITIONS, Adjust, Condition, Monitor, Subgroups
from evenmatch.plan.files import Samples, Subjects
from evenmatch.plan.problems import explained
from evenmatch.plan.regression import Regression
from evenmatch.plan.report import Report
from evenmatch.plan.statements import PlanStatements
from evenmatch.plan.systems import System, Threshold
from evenmatch.plan.variables import Intersection, Variable, split_crossed_name

MAX_VARIABLES = 200


class Plan(PlanStatements):
    """A test plan: the data, how to analyse them, and what the tester declares.

    In Python it is a frozen pydantic model with the keys of a plan file, as in `Plan(format=1, systems={...})`.
    A bad one raises an error that is both an `InputError` and pydantic's `ValidationError`.
    """

    format: Literal[1]
    """The version of the plan format."""
    title: str | None = None
    """The report's title."""
    evaluation: Literal["technology", "scenario", "operational"] | None = None
    """The kind of evaluation."""
    population: Literal["sample", "census"] = "sample"
    """Whether the subjects are a sample, or everyone who uses the system."""
    subjects: Subjects | None = None
    """The subject table."""
    samples: Samples | None = None
    """The sample table, where trials name samples and not people."""
    variables: dict[str, Variable] = {}
    """The demographic variables, by name."""
    intersections: tuple[Intersection, ...] = ()
    """Variables to cross."""
    threshold: Threshold | None = None
    """The threshold of every system that has none of its own."""
    analysis: Analysis = Field(default_factory=Analysis)
    """Settings of the statistics."""
    systems: dict[str, System] = Field(min_length=1)
    """The systems under test, by name."""
    effect: dict[MetricName, Effect] = {}
    """By metric, the gap that matters."""
    expected: dict[MetricName, float] = {}
    """By metric, the value expected before the test."""
    regressions: tuple[Regression, ...] = ()
    """Regression models (6.8)."""
    criteria: tuple[Criterion, ...] = ()
    """Acceptance criteria."""
    benchmarks: tuple[Benchmark, ...] = ()
    """Benchmarks, at most one to a metric."""
    conditions: dict[str, Condition] = {}
    """Attributes of a trial or sample, by name. `device`, `site` and `operator` need no entry."""
    adjust: tuple[Adjust, ...] = ()
    """Adjusted gaps."""
    subgroups: Subgroups | None = None
    """The subgroup search."""
    monitor: Monitor | None = None
    """Rates by period, with an alarm."""
    accuracy: Accuracy = Field(default_factory=Accuracy)
    """Settings of the threshold-free figures."""
    advice: Advice | None = None
    """Threshold advice."""
    deployment: Deployment | None = None
    """A projection to a deployment."""
    report: Report = Field(default_factory=Report)
    """The cover and the signatures."""

    _file: Path | None = PrivateAttr(None)

    if not TYPE_CHECKING:  # Type checkers keep the signature that the fields give.

        def __init__(self, /, **keys: Any) -> None:
            with explained(Plan):
                super().__init__(**keys)

        # Without this mark, pydantic would take every validation of a plan through `__init__`.
        __init__.__pydantic_base_init__ = True

        @classmethod
        def model_validate(cls, *arguments: Any, **options: Any) -> Self:
            with explained(Plan):
                return super().model_validate(*arguments, **options)

        @classmethod
        def model_validate_json(cls, *arguments: Any, **options: Any) -> Self:
            with explained(Plan):
                return super().model_validate_json(*arguments, **options)

    @property
    def file(self) -> Path | None:
        """The file that the plan was read from. Without one, its paths are relative to the working folder."""
        return self._file

    @property
    def variable_names(self) -> list[str]:
        """The variables, then their intersections."""
        return [*self.variables, *(intersection.name for intersection in self.intersections)]

    @property
    def condition_names(self) -> list[str]:
        """The declared conditions, then those that need no entry and whose name no variable has."""
        usual = [name for name in USUAL_CONDITIONS if name not in self.variables]
        return list(dict.fromkeys((*self.conditions, *usual)))

    def parts_of(self, name: str) -> tuple[str, ...]:
        """Return the variables or conditions that a name in the tables stands for.

        A single one is its own only part, even if it is called "LGBTQ+".
        """
        if name in self.variables or name in self.conditions:
            return (name,)
        for intersection in self.intersections:
            if intersection.name == name:
                return intersection.of
        # Analyses also cross conditions, and pairs of variables that the plan does not list.
        return split_crossed_name(name)

    def asks_for(self, measure: str, metric: str) -> bool:
        """Whether `analysis.measures` names the measure, or a criterion on this metric does."""
        limited = any((criterion.measure, criterion.metric) == (measure, metric) for criterion in self.criteria)
        return limited or measure in self.analysis.measures

    def effect_limit(self, metric: str, measure: str) -> float | None:
        """The effect magnitude that a measure is held against, if the plan gives one of its form."""
        effect, form = self.effect.get(metric), MEASURES[measure].effect
        if effect is None or form is None:
            return None
        return effect.ratio if form == "ratio" else effect.difference

    def threshold_of(self, system: str) -> Threshold | None:
        """The threshold that applies to a system's scores."""
        own = self.systems[system]
        if not own.has_scores:
            return None
        return own.threshold or (None if self._goes_by_rank_alone(own) else self.threshold)

    def _goes_by_rank_alone(self, system: System) -> bool:
        """Whether it is 1:N with a rank, while the plan's threshold is a target FMR for the 1:1 systems."""
        source = system.identification or system.embeddings
        if not system.searches or source is None or source.rank is None:
            return False
        others = any(other.verifies and other.has_scores and not other.threshold for other in self.systems.values())
        return others and self.threshold is not None and self.threshold.target_fmr is not None

    def baseline_of(self, variable: str) -> str | None:
        if variable in self.variables:
            return self.variables[variable].baseline
        return next(crossed.baseline for crossed in self.intersections if crossed.name == variable)

    def _variables_named(self) -> Iterator[tuple[str, str | None]]:
        for name, system in self.systems.items():
            if threshold := self.threshold_of(name):
                yield "threshold.within", threshold.within
                yield "threshold.by_group.variable", threshold.by_group.variable if threshold.by_group else None
            if vectors := system.embeddings:
                yield f"systems.{name}.embeddings.within", vectors.within
                yield f"systems.{name}.embeddings.gallery.by", vectors.gallery.by if vectors.gallery else None
        for criterion in self.criteria:
            yield "criteria.variable", criterion.variable
        for regression in self.regressions:
            yield from (("regressions.models", name) for name in regression.variables)
        yield from (("adjust.variable", adjust.variable) for adjust in self.adjust)
        if self.subgroups:
            yield from (("subgroups.variables", name) for name in self.subgroups.variables or ())
        yield "advice.variable", self.advice.variable if self.advice else None
        yield "deployment.variable", self.deployment.variable if self.deployment else None

    @model_validator(mode="after")
    def _variables_exist(self) -> Self:
        names = self.variable_names
        if len(names) > MAX_VARIABLES:
            raise ValueError(f"{len(names)} variables and intersections pass the limit of {MAX_VARIABLES}")
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"{repeated[0]!r} is defined twice among the variables and intersections; keep one")
        for intersection in self.intersections:
            if len(set(intersection.of)) < len(intersection.of):
                raise ValueError(f"intersections.of: {intersection.name!r} names a variable twice")
            for part in intersection.of:
                if part not in self.variables:
                    raise ValueError(
                        f"intersections.of: {part!r} is not a variable. {suggestion(part, self.variables)}"
                    )
        for key, name in self._variables_named():
            if name is not None and name not in names:
                what = "a condition, and not" if name in self.conditions else "not"
                raise ValueError(f"{key}: {name!r} is {what} a variable. {suggestion(name, names)}")
        return self

    @model_validator(mode="after")
    def _conditions_exist(self) -> Self:
        variables = self.variable_names
        if both := [name for name in self.conditions if name in variables]:
            raise ValueError(
                f"{both[0]!r} is both a variable and a condition. Keep it as a variable if it belongs to a person, "
                "and as a condition if it belongs to a trial or sample"
            )
        known = [*variables, *self.condition_names]
        for adjust in self.adjust:
            for name in adjust.by:
                if name not in known:
                    raise ValueError(
                        f"adjust.by: {name!r} is neither a variable nor a condition. {suggestion(name, known)} "
                        f"If it is a column of the trials, add [conditions.{name}]"
                    )
                if name == adjust.variable:
                    raise ValueError(f"adjust.by: {name!r} cannot be adjusted for itself. Take it out of `by`")
                if adjust.by.count(name) > 1:
                    raise ValueError(f"adjust.by: {name!r} is named twice. Keep one")
        return self

    @model_validator(mode="after")
    def _thresholds_fit_systems(self) -> Self:
        for name, system in self.systems.items():
            threshold = self.threshold_of(name)
            if threshold is None:
                source = system.identification or system.embeddings
                if system.has_scores and (source is None or source.rank is None):
                    keys = "`value` or `target_fpir`, or a `rank`" if system.searches else "`value` or `target_fmr`"
                    raise ValueError(f"systems.{name} has scores and no threshold. Add [threshold] with {keys}")
            elif (threshold.target_fmr if system.searches else threshold.target_fpir) is not None:
                kind, key = ("1:N", "target_fpir") if system.searches else ("1:1", "target_fmr")
                raise ValueError(
                    f"systems.{name} is {kind}. Give it [systems.{name}.threshold] with `{key}` or `value`"
                )
            elif threshold.by_group and system.embeddings and system.embeddings.trials in ("all_pairs", "same_group"):
                raise ValueError(
                    f"systems.{name}: these pairs have no probe and reference side, so no label can pick their "
                    'threshold. Use trials = "probe_reference" or a pair list'
                )
        return self

    @model_validator(mode="after")
    def _levels_fit_metrics(self) -> Self:
        metrics = [benchmark.metric for benchmark in self.benchmarks]
        if repeated := [metric for metric in metrics if metrics.count(metric) > 1]:
            raise ValueError(f"benchmarks: {repeated[0]} has two. Keep one, and state the other as a criterion")
        levels = [("benchmarks", benchmark.metric, benchmark.value) for benchmark in self.benchmarks]
        levels += [("expected", metric, value) for metric, value in self.expected.items()]
        for key, metric, value in levels:
            if metric_entry(metric).kind == "rate" and not 0 < value < 1:
                raise ValueError(f"{key}: {metric} must be a fraction between 0 and 1 (0.01 is 1%), not {value}")
            if key == "benchmarks" and value == 0:
                raise ValueError(f"benchmarks: {metric} cannot be 0, since each group is divided by it")
        return self
