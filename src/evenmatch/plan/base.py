"""What every part of a plan shares."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from evenmatch.catalogue.measures import DIFFERENTIALS, LIMITABLE
from evenmatch.catalogue.metrics import METRICS, is_metric, metric_entry, metric_keys
from evenmatch.errors import suggestion


def _known_metric(name: str) -> str:
    if is_metric(name):
        return name
    if metric_entry(name.casefold()).kind == "curve":
        raise ValueError(
            f"{name!r} does not hold every group to one threshold, so the standard does not allow it as a differential "
            "(6.3, 7.4.4). The table `accuracy` gives it by group. Here, name a rate such as fmr or fnmr"
        )
    # By spelling, the nearest name to `frr` is `fmr`, which is the opposite error.
    meant = next((entry.key for entry in METRICS.values() if name.casefold() in entry.also_called), name)
    known = (*metric_keys("rate"), *metric_keys("duration"), *metric_keys("score"), "exception:KIND")
    raise ValueError(f"{name!r} is not a metric. {suggestion(meant, known)}")


if TYPE_CHECKING:
    LimitableMeasure = str
    PlannedMeasure = str
else:
    # Made from the catalogue, so that errors, the schema and the reference list the choices.
    LimitableMeasure = Literal[LIMITABLE]
    PlannedMeasure = Literal[(*DIFFERENTIALS, "regression")]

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
