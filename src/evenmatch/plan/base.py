"""What every part of a plan shares."""

import os
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from evenmatch.errors import suggestion

RATE_METRICS = (
    "fmr",
    "fnmr",
    "fpir",
    "fnir",
    "fter",
    "ftar",
    "comparison_failure",
    "false_reject",
    "misidentification",
    "template_failure",
)
DURATION_METRICS = tuple(
    f"{stage}_duration{statistic}" for stage in ("enrol", "acquire") for statistic in ("", ":median", ":p95")
)
SCORE_METRICS = ("mated_score", "non_mated_score")
# By spelling, the nearest name to `frr` is `fmr`, which is the opposite error.
_ALSO_CALLED = {"far": "fmr", "frr": "fnmr", "fte": "fter", "fta": "ftar"}


def is_rate(metric: str) -> bool:
    return metric in RATE_METRICS or metric.startswith("exception:")


def _known_metric(name: str) -> str:
    known = RATE_METRICS + DURATION_METRICS + SCORE_METRICS
    if name not in known and not is_rate(name):
        meant = _ALSO_CALLED.get(name.casefold(), name)
        raise ValueError(f"{name!r} is not a metric. {suggestion(meant, (*known, 'exception:KIND'))}")
    return name


MetricName = Annotated[str, AfterValidator(_known_metric)]
Probability = Annotated[float, Field(gt=0, lt=1)]


class Section(BaseModel):
    """A table of the plan. Each field's docstring is its entry in the schema and the plan reference."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _paths_as_text(cls, data: Any) -> Any:
        return {key: _as_text(value) for key, value in data.items()} if isinstance(data, Mapping) else data


def _as_text(value: Any) -> Any:
    if isinstance(value, list | tuple) and any(isinstance(item, os.PathLike) for item in value):
        return [_as_text(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
