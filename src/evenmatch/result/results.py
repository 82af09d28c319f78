"""A whole result, and its JSON form."""

import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, field_serializer

from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.plan.variables import split_crossed_name
from evenmatch.result.base import Row
from evenmatch.result.comparison import ComparisonTables
from evenmatch.result.decide import DecideTables
from evenmatch.result.explain import ExplainTables
from evenmatch.result.migration import add_codes
from evenmatch.result.power import PowerTables
from evenmatch.result.rates import RateTables
from evenmatch.result.regression import RegressionTables
from evenmatch.result.scenario import ScenarioTables
from evenmatch.result.scores import ScoreTables
from evenmatch.result.searches import SearchTables
from evenmatch.result.study import StudyTables
from evenmatch.result.validity import impossibilities
from evenmatch.result.verdicts import VerdictTables

_NO_FIELDS: set[str] = set()


class InputFile(BaseModel):
    path: str
    sha256: str | None
    """Null for a data frame."""


class Provenance(BaseModel):
    """What it takes to repeat a run."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    version: str
    created: str
    """In UTC, as ISO 8601."""
    kind: Literal["evaluation", "comparison", "plan"] = "evaluation"
    """A `comparison` rests on published figures, and a `plan` on no data."""
    seed: int = 0
    confidence: float = 0.95
    """The level of every interval."""
    command: str | None = None
    plan_sha256: str | None = None
    registered: str | None = None
    """When the plan was registered."""
    first_trial: str | None = None
    """The earliest date in the data."""
    inputs: tuple[InputFile, ...] = ()
    anonymous: bool = False
    """The trials name nobody, so each was counted as a person."""
    public: bool = False
    """Names are blinded and small groups suppressed."""
    suppressed: bool = False
    """This public edition leaves out some group or figure."""
    overlaps_checked: bool = False
    """The table `suppressed` was worked out from who is in each group."""
    logo: str | None = None
    """The plan's logo, as a `data:` address, so that reports need no other file."""


class _Header(BaseModel):
    model_config = ConfigDict(defer_build=True)

    format: Literal[1] = 1
    provenance: Provenance
    plan: Plan | None = None

    @field_serializer("plan")
    def _as_written(self, plan: Plan | None) -> dict[str, Any] | None:
        # Conformance tells a stated value from a default, so the difference is kept.
        return plan.model_dump(mode="json", exclude_unset=True) if plan else None


class Results(
    StudyTables,
    DecideTables,
    ExplainTables,
    VerdictTables,
    ComparisonTables,
    ScenarioTables,
    SearchTables,
    RegressionTables,
    PowerTables,
    ScoreTables,
    RateTables,
    _Header,
):
    """Everything that is needed to render every report."""

    def add(self, rows: Iterable[Row]) -> None:
        """Put each row in the table of its kind."""
        names = {kind: name for name, kind in row_types().items()}
        for row in rows:
            # Each row's own set of the fields given would be half of a large result's memory, and nothing reads it.
            object.__setattr__(row, "__pydantic_fields_set__", _NO_FIELDS)
            getattr(self, names[type(row)]).append(row)

    @property
    def planned_metrics(self) -> tuple[str, ...]:
        """Those of `analysis.metrics` and of the hypotheses. Empty where the plan does not choose its metrics."""
        if self.plan is None or not self.plan.analysis.metrics:
            return ()
        tested = (hypothesis.metric for hypothesis in self.plan.hypotheses if hypothesis.metric)
        return tuple(dict.fromkeys((*self.plan.analysis.metrics, *tested)))

    def is_exploratory(self, metric: str) -> bool:
        """Whether the plan chose other metrics. A duration's percentiles go with it."""
        planned = self.planned_metrics
        return bool(planned) and metric not in planned and metric.partition(":")[0] not in planned

    def parts_of(self, name: str) -> tuple[str, ...]:
        """Return the variables or conditions that a `variable` or `by` in the tables stands for."""
        if self.plan is None:
            # A comparison of earlier results has their tables but not their plans.
            return split_crossed_name(name)
        return self.plan.parts_of(name)

    def is_intersection(self, name: str) -> bool:
        """Return whether a `variable` or `by` in the tables crosses several variables or conditions."""
        return len(self.parts_of(name)) > 1

    def to_json(self) -> bytes:
        return self.model_dump_json(indent=1).encode() + b"\n"


@cache
def row_types() -> dict[str, type[Row]]:
    """Each table's name, and the kind of its rows."""
    fields = Results.model_fields
    return {name: get_args(field.annotation)[0] for name, field in fields.items() if name not in _Header.model_fields}


def read_results(path: Path) -> Results:
    remedy = "Give the results.json that evenmatch wrote."
    try:
        data = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). {remedy}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON ({error}). {remedy}") from error
    if not isinstance(data, dict) or not isinstance(data.get("format"), int):
        raise InputError(f"{path}: has no `format`. {remedy}")
    if data["format"] > 1:
        raise InputError(f"{path}: format {data['format']} is newer than this evenmatch reads. Upgrade evenmatch.")
    try:
        results = Results.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}. {remedy}") from None
    if fault := next(impossibilities(results, {name: getattr(results, name) for name in row_types()}), None):
        raise InputError(f"{path}: {fault}. The file was changed or damaged. {remedy}")
    if "overlaps_checked" not in results.provenance.model_fields_set:  # That key is as old as the codes.
        add_codes(results)
    return results
