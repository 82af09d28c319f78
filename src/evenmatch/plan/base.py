"""What every part of a plan shares."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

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


def is_rate(metric: str) -> bool:
    return metric in RATE_METRICS or metric.startswith("exception:")


def _known_metric(name: str) -> str:
    known = RATE_METRICS + DURATION_METRICS + SCORE_METRICS
    if name not in known and not is_rate(name):
        raise ValueError(f"{name!r} is not a metric. {suggestion(name, (*known, 'exception:KIND'))}")
    return name


MetricName = Annotated[str, AfterValidator(_known_metric)]
Probability = Annotated[float, Field(gt=0, lt=1)]


class Section(BaseModel):
    """A table of the plan. Each field's docstring is its entry in the schema and the plan reference."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
