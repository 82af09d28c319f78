"""What every section of a plan shares: its base class, and the types of keys that name metrics and measures.

The *plan* is the user's TOML file of settings. Each of its sections, a *table* in TOML's terms, is a class, and each
key is a field. A *metric*, such as FNMR, is measured for each group. A *measure*, such as the ratio, compares the
groups' values of a metric. The *catalogue* lists both.
"""

import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from evenmatch.catalogue.measures import CRITERION_MEASURES, DIFFERENTIALS, LIMITABLE
from evenmatch.catalogue.metrics import METRICS, is_metric, metric_entry, metric_keys
from evenmatch.errors import suggestion

_LETTERS_COMPARED = 5


def _known_metric(name: str) -> str:
    """Return the name if a plan may use it as a metric. Otherwise raise an error that suggests one.

    A metric of the kind "curve", such as the EER, sums up all thresholds. It is refused with its own explanation.
    """
    if is_metric(name):
        return name
    if metric_entry(name.casefold()).kind == "curve":
        raise ValueError(
            f"{name!r} does not hold every group to one threshold, so the standard does not allow it as a differential "
            "(6.3, 7.4.4). The table `accuracy` gives it by group. Here, name a rate such as fmr or fnmr"
        )
    known = (*metric_keys("rate"), *metric_keys("duration"), *metric_keys("score"), "exception:KIND")
    raise ValueError(f"{name!r} is not a metric. {suggestion(_metric_meant(name), known)}")


def _metric_meant(name: str) -> str:
    """Return the key of the metric that a wrong name plainly stands for, or else that name.

    The nearest key by spelling may be the opposite error, as `false_reject` is of `false_accept`. So a name is first
    held against each rate's other names, its name in words with or without "rate", and the letters of its key.
    """
    folded = name.casefold()
    if is_metric(folded):
        return folded
    words = _telling_words(name)
    for entry in METRICS.values():
        is_jumbled_key = sorted(folded) == sorted(entry.key)
        if entry.kind == "rate" and (
            folded in entry.also_called or words == _telling_words(entry.name) or is_jumbled_key
        ):
            return entry.key
    return name


def _telling_words(name: str) -> list[str]:
    """Return the first letters of each word of a name but "rate", so that "rejection" is taken for "reject"."""
    return [word[:_LETTERS_COMPARED] for word in re.findall(r"[a-z]+", name.casefold()) if word != "rate"]


# A `CriterionMeasure` is one that an acceptance criterion may limit, and a `LimitableMeasure` is such a measure of one
# system alone. A `PlannedMeasure` is one that the plan may list under `analysis.measures`.
if TYPE_CHECKING:
    CriterionMeasure = str
    LimitableMeasure = str
    PlannedMeasure = str
else:
    # Made from the catalogue, so that errors, the schema and the reference list the choices.
    CriterionMeasure = Literal[CRITERION_MEASURES]
    LimitableMeasure = Literal[LIMITABLE]
    PlannedMeasure = Literal[(*DIFFERENTIALS, "regression")]

MetricName = Annotated[str, AfterValidator(_known_metric)]
Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
"""Words by which reports call something."""
Probability = Annotated[float, Field(gt=0, lt=1)]


class PlanSection(BaseModel):
    """A table of the plan. Each field's docstring is its entry in the schema and the plan reference."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _paths_as_text(cls, data: Any) -> Any:
        """Let a Python caller give a `Path` for any key that takes a file's name."""
        if not isinstance(data, Mapping):
            return data
        return {key: _path_as_text(value) for key, value in data.items()}


def _path_as_text(value: Any) -> Any:
    """Return a path, or a list that holds paths, as text. Any other value is returned as it is."""
    if isinstance(value, list | tuple) and any(isinstance(item, os.PathLike) for item in value):
        return [_path_as_text(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def is_like_pattern(name: str) -> bool:
    """Return whether Polars would take a column of this name for a regular expression that selects other columns."""
    return name.startswith("^") and name.endswith("$")


def first_repeated(names: Sequence[str]) -> str | None:
    """Return the first name that occurs more than once, or None if all differ."""
    return next((name for name in names if names.count(name) > 1), None)
