"""Which columns of a table of 1:1 trials hold what."""

from dataclasses import dataclass

import polars as pl

from evenmatch.errors import InputError
from evenmatch.plan.files import Comparisons
from evenmatch.plan.model import Plan
from evenmatch.read.batch import Batch
from evenmatch.read.inputs import Inputs
from evenmatch.read.table import Table

SIDES = ("probe", "reference")


@dataclass(frozen=True)
class TrialColumns:
    spec: Comparisons
    table: Table
    result: str
    """The score or the decision."""
    mated: str | None
    people: tuple[str, ...]
    """What names the probe's subject and the reference's. Empty where the trials name nobody."""
    by_sample: bool
    """Whether those are sample ids."""
    samples: dict[str, str]
    """By side, the column of sample ids."""

    @classmethod
    def of(cls, plan: Plan, system: str, inputs: Inputs) -> "TrialColumns":
        spec = plan.systems[system].comparisons
        assert spec is not None
        table = inputs.table(spec, f"systems.{system}.comparisons")

        def optional(key: str) -> str | None:
            name = getattr(spec, key) or key
            return table.column(name, key) if key in spec.model_fields_set else table.find(name)

        result = table.column(spec.decision, "decision") if spec.decision else table.column(spec.score, "score")
        mated = optional("mated")
        subjects = [optional(f"{side}_subject") for side in SIDES]
        samples = {side: column for side in SIDES if (column := optional(side)) and not table.numbered}
        resolvable = spec.subject_pattern is not None or (plan.samples is not None and not all(subjects))
        if resolvable and (samples or not all(subjects)) and not table.numbered:
            people = tuple(table.column(getattr(spec, side), side) for side in SIDES)
            return cls(spec, table, result, mated, people, True, samples)
        if mated and not any(subjects) and plan.subjects is None:
            return cls(spec, table, result, mated, (), False, {})
        if len(samples) == 2 and not any(subjects):
            return cls(spec, table, result, mated, _labels_as_subjects(table, samples), False, {})
        if table.numbered:
            raise InputError(
                f"{table.name}: an OpenBR matrix names no subjects. List each axis's samples in {table.key}.probe_list "
                "and reference_list, or give its mask and no subject table."
            )
        people = tuple(table.column(getattr(spec, f"{side}_subject"), f"{side}_subject") for side in SIDES)
        return cls(spec, table, result, mated, people, False, samples)

    def demographics(self, plan: Plan) -> list[dict[str, str]]:
        """For each side, where the rows hold each column that a subject table would have."""
        sides: list[dict[str, str]] = [{}, {}]
        for name, variable in plan.variables.items():
            for column in (*variable.columns_of(name), *filter(None, [variable.capture_date])):
                for side, found in zip(SIDES, sides, strict=True):
                    found[column] = self._demographic(name, column, side, getattr(variable, f"{side}_column"))
        return sides

    def _demographic(self, variable: str, column: str, side: str, stated: str | None) -> str:
        if stated is not None:
            return self.table.column(stated, f"variables.{variable}.{side}_column")
        names = [f"{side}_{column}", *([f"bio_ref_{column}"] if side == "reference" else [])]
        # With no ids, one column can only mean that both sides are of that group.
        for name in names if self.people else [*names, column]:
            if found := self.table.find(name):
                return found
        raise InputError(
            f"{self.table.name}: there is no subject table, and no column {names[0]!r}. Give a subject table "
            f"([subjects], or --subjects), or name the column in variables.{variable}.{side}_column."
        )


def stand_ins(batch: Batch, columns: dict[str, str]) -> pl.Series:
    """For trials that name nobody, an id for each combination of demographic values."""
    if not columns:
        return pl.repeat("*", len(batch), eager=True)
    values = pl.DataFrame({name: batch.text(column).fill_null("") for name, column in columns.items()})
    return values.select(pl.concat_str(pl.lit("*"), pl.all(), separator="\x1f")).to_series()


def _labels_as_subjects(table: Table, samples: dict[str, str]) -> tuple[str, ...]:
    if table.layout is None or table.layout.name != "matrix":
        raise InputError(
            f"{table.name}: its rows name samples, and nothing says whose they are. Give {table.key}.subject_pattern "
            "or a [samples] table. If they name subjects, set probe_subject and reference_subject to these columns."
        )
    return tuple(samples.values())
