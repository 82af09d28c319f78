"""A whole result: its provenance, its plan and all its tables.

Reports are rendered from a result alone, so it holds everything that they say. `Results.to_json` gives the content of
results.json, and `storage.read_results` opens that file again.

The *plan* is the tester's description of the study. A *variable* is a demographic attribute, such as sex. A *condition*
is a circumstance of a trial, such as the device. An *intersection* crosses several, and has a name such as "sex+age".
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, TypeAdapter, field_serializer, model_validator

from evenmatch.catalogue.metrics import base_metric
from evenmatch.plan.analysis import Analysis
from evenmatch.plan.model import Plan
from evenmatch.plan.variables import split_crossed_name
from evenmatch.result.base import Row
from evenmatch.result.comparison import ComparisonTables
from evenmatch.result.corrections import CorrectionTables
from evenmatch.result.decide import DecideTables
from evenmatch.result.diff import DiffTables
from evenmatch.result.discard import DiscardTables
from evenmatch.result.explain import ExplainTables
from evenmatch.result.findings import FindingTables
from evenmatch.result.power import PowerTables
from evenmatch.result.public_figures import PublicFigures
from evenmatch.result.rates import RateTables
from evenmatch.result.regression import RegressionTables
from evenmatch.result.scenario import ScenarioTables
from evenmatch.result.scores import ScoreTables
from evenmatch.result.searches import SearchTables
from evenmatch.result.study import StudyTables
from evenmatch.result.suspects import SuspectTables
from evenmatch.result.verdicts import VerdictTables

_NO_FIELDS: set[str] = set()
_ROWS_IN_A_PIECE = 500


class InputFile(BaseModel):
    """A file or a data frame that a run read."""

    path: str
    sha256: str | None
    """Null for a data frame."""


class Provenance(BaseModel):
    """What it takes to repeat a run."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    version: str
    created: str
    """In UTC, as ISO 8601."""
    kind: Literal["evaluation", "comparison", "plan", "diff"] = "evaluation"
    """A `comparison` rests on published figures, a `plan` on no data, and a `diff` on two evaluations."""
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


class _ResultHeader(BaseModel):
    """The part of a result that comes before its tables."""

    model_config = ConfigDict(defer_build=True)

    format: Literal[1] = 1
    provenance: Provenance
    plan: Plan | None = None

    @field_serializer("plan")
    def _plan_as_written(self, plan: Plan | None) -> dict[str, Any] | None:
        """Serialise only the keys that the plan's author set.

        The conformance checks must still be able to tell a stated value from a default when the file is read again.
        """
        return plan.model_dump(mode="json", exclude_unset=True) if plan else None


class Results(
    DiffTables,
    StudyTables,
    CorrectionTables,
    SuspectTables,
    DiscardTables,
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
    FindingTables,
    _ResultHeader,
):
    """Everything that is needed to render every report."""

    # Pydantic takes the fields of the last base class first, so results.json has them in the reverse of that order.

    public_figures: PublicFigures | None = None
    """What a public edition is made from, where it leaves a few people out. Otherwise the key is absent."""

    @model_validator(mode="after")
    def _with_answer_variables(self) -> Self:
        """Give the plan, which is stored as written, a variable for each answer that was found in the data."""
        if self.plan is not None:
            names = {row.variable for row in self.groups} | {row.variable for row in self.rate_changes if row.variable}
            self.plan = self.plan.with_answers(names)
        return self

    def add(self, rows: Iterable[Row]) -> None:
        """Append each row to the table for its type."""
        # Pydantic keeps for each row the set of fields that it was given. Those sets would be half of a large result's
        # memory, and nothing reads them, so all rows share one empty set.
        set_attribute = object.__setattr__
        for row_type, of_type in groupby(rows, type):
            table = getattr(self, _table_of_type()[row_type])
            for row in of_type:
                set_attribute(row, "__pydantic_fields_set__", _NO_FIELDS)
                table.append(row)

    @property
    def has_findings(self) -> bool:
        """Whether the table `findings` was worked out or stored, even if it has no rows."""
        return "findings" in self.model_fields_set

    @property
    def min_subjects(self) -> int:
        """The fewest people that a group needs to be compared: the plan's `analysis.min_subjects`, or the default."""
        analysis = self.plan.analysis if self.plan else Analysis()
        return analysis.min_subjects

    @property
    def planned_metrics(self) -> tuple[str, ...]:
        """The metrics in the plan's `analysis.metrics` and its hypotheses. Empty if `analysis.metrics` is empty."""
        if self.plan is None or not self.plan.analysis.metrics:
            return ()
        in_hypotheses = [hypothesis.metric for hypothesis in self.plan.hypotheses if hypothesis.metric]
        return tuple(dict.fromkeys((*self.plan.analysis.metrics, *in_hypotheses)))

    def is_exploratory(self, metric: str) -> bool:
        """Return whether the plan lists its metrics, and this one is not among them.

        A percentile such as `enrol_duration:p95` counts as listed if `enrol_duration` is.
        """
        planned = self.planned_metrics
        return bool(planned) and metric not in planned and base_metric(metric) not in planned

    def vendor_of(self, system: str) -> str:
        """Return the plan's `vendor` of a system, or the system's own name if it has none."""
        settings = self.plan.systems.get(system) if self.plan else None
        return settings.vendor if settings and settings.vendor else system

    def parts_of(self, name: str) -> tuple[str, ...]:
        """Return the variables or conditions that a name in a column `variable` or `by` is made of.

        For example, "sex+age" gives ("sex", "age"), and "sex" gives ("sex",).
        """
        if self.plan is None:
            # A comparison of earlier results has their tables but not their plans.
            return split_crossed_name(name)
        return self.plan.parts_of(name)

    def is_intersection(self, name: str) -> bool:
        """Return whether a `variable` or `by` in the tables crosses several variables or conditions."""
        return len(self.parts_of(name)) > 1

    def with_public_figures(self) -> "Results":
        """Return the result with any figures that were worked out for its public edition in place of its own."""
        if self.public_figures is None:
            return self
        return self.model_copy(update={**dict(self.public_figures), "public_figures": None})

    def to_json(self) -> bytes:
        """Return the content of results.json."""
        # The file is put together from pieces, since making it in one would hold three copies of it in memory.
        content = io.BytesIO()
        content.write(b"{" + self._json_members(set(_ResultHeader.model_fields)))
        for table, row_type in row_types().items():
            content.write(f',\n "{table}": '.encode())
            content.writelines(_json_of_table(getattr(self, table), row_type))
        if self.public_figures is not None:
            content.write(b"," + self._json_members({"public_figures"}))
        content.write(b"\n}\n")
        return content.getvalue()

    def _json_members(self, fields: set[str]) -> bytes:
        """Return some fields as they stand in results.json, without the braces around them."""
        return self.model_dump_json(indent=1, include=fields).encode().removeprefix(b"{").removesuffix(b"\n}")


def _json_of_table(rows: Sequence[Row], row_type: type[Row]) -> Iterator[bytes]:
    """Yield the pieces of a table's list of rows, indented as it is in results.json."""
    if not rows:
        yield b"[]"
        return
    # Within a list of lists, the rows are as deep as they are in the file.
    adapter: TypeAdapter[Any] = TypeAdapter(list[list[row_type]])  # type: ignore[valid-type]
    for start in range(0, len(rows), _ROWS_IN_A_PIECE):
        nested = adapter.dump_json([rows[start : start + _ROWS_IN_A_PIECE]], indent=1)
        yield b"," if start else b"["
        yield nested.removeprefix(b"[\n [").removesuffix(b"\n ]\n]")
    yield b"\n ]"


@cache
def _table_of_type() -> dict[type[Row], str]:
    """Return the name of the table that holds each type of row."""
    return {row_type: table for table, row_type in row_types().items()}


@cache
def row_types() -> dict[str, type[Row]]:
    """Return the type of the rows of each table, by the table's name and in the order of results.json."""
    return {
        name: get_args(field.annotation)[0]
        for name, field in Results.model_fields.items()
        if name not in _ResultHeader.model_fields and name != "public_figures"
    }
