"""How a table names the people of its rows, and what it says about them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from evenmatch.errors import InputError
from evenmatch.plan.files import Comparisons
from evenmatch.plan.model import Plan
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.layouts import LAYOUTS
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.finder import SubjectNames, has_subject_table, pattern_groups
from evenmatch.read.trials.columns import SIDES, Side, side_column
from evenmatch.read.trials.labels import Labels
from evenmatch.read.trials.protocols import open_trials, sample_column, with_pattern_columns
from evenmatch.read.trials.views import AnyTable

OTHER_SIDE: dict[Side, Side] = {"probe": "reference", "reference": "probe"}
_NO_LABELS = Labels(None, (), ())


@dataclass(frozen=True)
class Naming:
    """How one side names its people."""

    column: str
    by_sample: bool = False
    """Whether it holds sample ids, which the pattern or else the sample table turns into people."""
    pattern: str | None = None

    def names(self, plan: Plan, inputs: Inputs, key: str) -> SubjectNames:
        return SubjectNames(plan, inputs, key, self.pattern, self.by_sample)


@dataclass(frozen=True)
class Sides:
    table: AnyTable
    named: Mapping[Side, Naming]
    """The sides that name people: both, one or none. Where a row is one person's own, the two are the same."""
    samples: Mapping[Side, str] = field(default_factory=dict)
    """The columns of sample ids."""
    labels: Labels = _NO_LABELS
    compares: bool = True
    """Whether its rows are comparisons, and not searches, vectors or transactions."""

    @classmethod
    def of_one(cls, table: AnyTable, naming: Naming) -> "Sides":
        return cls(table, dict.fromkeys(SIDES, naming), compares=False)

    @property
    def one_person(self) -> bool:
        return len(self.named) == len(SIDES) and self.named["probe"] == self.named["reference"]

    @property
    def unnamed(self) -> Side | None:
        """The side that names nobody, where the other does."""
        return OTHER_SIDE[next(iter(self.named))] if len(self.named) == 1 else None

    @property
    def columns(self) -> list[str]:
        """What says whose a row is, and of which kind."""
        linking = self.samples.get(self.unnamed) if self.unnamed else None
        return [*(naming.column for naming in self.named.values()), *filter(None, [linking]), *self.labels.columns]


def open_comparisons(plan: Plan, system: str, inputs: Inputs) -> Sides:
    spec = plan.systems[system].comparisons
    assert spec is not None
    return inputs.once(("sides", system), lambda: _open(plan, inputs, spec, f"systems.{system}.comparisons"))


def _open(plan: Plan, inputs: Inputs, spec: Comparisons, key: str) -> Sides:
    table = open_trials(inputs, spec, key)
    mated = table.column(spec.mated, "mated") if spec.mated else table.find("mated")
    pattern = spec.subject_pattern
    if pattern is None and table.layout and plan.samples is None:
        pattern = table.layout.subject_pattern
    if table.numbered and (pattern or plan.samples or has_subject_table(plan)):
        raise InputError(
            f"{table.name}: an OpenBR matrix names no samples. List them in {key}.probe_list and reference_list."
        )
    if spec.subject is not None:
        named = dict.fromkeys(SIDES, Naming(table.column(spec.subject, "subject"), pattern is not None, pattern))
    else:
        named = _namings(plan, spec, table, pattern, mated)
    if pattern is not None and table.layout is LAYOUTS["matrix"]:
        _note_diagonal(inputs, table, named, pattern)
    subjects = [naming.column for naming in named.values() if not naming.by_sample]
    samples = {
        side: column for side in SIDES if (column := sample_column(table, getattr(spec, side))) not in (None, *subjects)
        if column
    }  # fmt: skip
    used = [*(naming.column for naming in named.values()), *samples.values()]
    labels = Labels.find(table, mated, [*used, table.find(spec.decision or spec.score)])
    parsed = {f"{side}_": naming.column for side, naming in named.items() if naming.by_sample}
    return Sides(
        with_pattern_columns(table, pattern, parsed or {f"{s}_": c for s, c in samples.items()}), named, samples, labels
    )


def _note_diagonal(inputs: Inputs, table: AnyTable, named: Mapping[Side, Naming], pattern: str) -> None:
    """A pattern that takes the whole id makes every row of one person a sample against itself."""
    columns = [naming.column for naming in named.values() if naming.by_sample]
    if len(set(columns)) == len(SIDES) and len(pattern_groups(pattern, table.key)) == 1:
        probes, references = map(table.head(columns).text, columns)
        if (probes == references).any() and (probes.str.extract(pattern) == probes).all():
            inputs.note(
                "Each id is a whole person, and the matrix's diagonal was set aside as samples against themselves. If "
                'it holds mated trials, set probe_subject = "probe" and reference_subject = "reference" in place of '
                "subject_pattern."
            )


def _namings(
    plan: Plan, spec: Comparisons, table: AnyTable, pattern: str | None, mated: str | None
) -> dict[Side, Naming]:
    given = {side: getattr(spec, f"{side}_subject") for side in SIDES}
    stated = [side for side in SIDES if given[side] not in ("", f"{side}_subject")]
    samples = {side: table.find(getattr(spec, side)) or sample_column(table, getattr(spec, side)) for side in SIDES}
    named: dict[Side, Naming] = {}
    for side in SIDES:
        if given[side] == "":
            continue
        direct = table.find(given[side])
        if pattern is not None and stated != [side] and (sample := samples[side]):
            named[side] = Naming(sample, True, pattern)
        elif direct or side in stated:
            named[side] = Naming(direct or table.column(given[side], f"{side}_subject"))
        elif pattern is not None or (
            plan.samples is not None and (samples[side] or not table.find(given[OTHER_SIDE[side]]))
        ):
            named[side] = Naming(samples[side] or table.column(getattr(spec, side), side), True, pattern)
    if len(named) == len(SIDES):
        if (column := named["probe"].column) == named["reference"].column:
            raise InputError(
                f"{table.name}: {table.key} takes both the probe and the reference from {column!r}. Change one or, if "
                f'every row is that person\'s own attempt, give subject = "{column}" in place of both.'
            )
        return named
    lacking = next(side for side in SIDES if side not in named)
    other = OTHER_SIDE[lacking]
    # A misspelt column must not pass for a side without names.
    declared = f"{other}_subject" in spec.model_fields_set or bool(table.layout)
    meant = given[lacking] == "" or (declared and samples[lacking] is not None)
    if mated is not None and (meant if named else not has_subject_table(plan)):
        return named
    raise _nobody_named(spec, table, lacking, samples, bool(named), meant)


def _nobody_named(
    spec: Comparisons, table: AnyTable, side: Side, samples: Mapping[Side, str | None], one_named: bool, meant: bool
) -> InputError:
    key = table.key
    if one_named and meant:
        return InputError(
            f"{table.name}: nothing says whose the {side}s are. Give {key}.subject_pattern or a [samples] table; or "
            f"name the column that says whether a trial is mated in {key}.mated, from a `key` if it is in another file."
        )
    if not one_named and all(samples.values()):
        return InputError(
            f"{table.name}: nothing says whose samples {spec.probe!r} and {spec.reference!r} are. If those hold "
            f'subject ids, so that the same id on both sides is a mated trial, set probe_subject = "{spec.probe}" and '
            f'reference_subject = "{spec.reference}" in {key}. If they hold sample ids, so that it is a sample against '
            f"itself, give {key}.subject_pattern or a [samples] table."
        )
    try:
        table.column(f"{side}_subject", f"{side}_subject")
    except InputError as error:
        if one_named:
            return InputError(f'{error} If nobody is named on that side, set it to "", and give `mated`.')
        return InputError(f"{error} If every row is one person's own attempt, name the column of ids in {key}.subject.")
    return InputError(f"{table.name}: neither side names anybody. Give {key}.mated, and no subject table.")


def variable_columns(plan: Plan) -> Iterator[tuple[str, str]]:
    """Each column that a variable needs, with that variable's name."""
    for name, variable in plan.variables.items():
        for column in (*variable.columns_of(name), *filter(None, [variable.capture_date])):
            yield column, name


def demographics(plan: Plan, sides: Sides, side: Side) -> dict[str, str]:
    """By the name that the plan has for it, each column of the rows that describes one side."""
    table, found = sides.table, {}
    for column, name in variable_columns(plan):
        variable = plan.variables[name]
        given = variable.probe_column if side == "probe" else variable.reference_column
        if given is not None and column == variable.columns_of(name)[0] and sides.compares:
            own = table.find(given) or table.column(given, f"variables.{name}.{side}_column")
        else:
            # A lone column describes the probe. Where a side names nobody, it is the group of the whole trial.
            whole = sides.one_person or (len(sides.named) < len(SIDES) and not variable.probe_column)
            own = side_column(table, side, column) or (table.find(column) if side == "probe" or whole else None) or ""
        if own:
            found[column] = own
    return found


def combination(batch: Batch, columns: dict[str, str]) -> pl.Series:
    """What stands for a subject id where the trials name nobody."""
    if not columns:
        return pl.repeat("all", len(batch), eager=True)
    cells = [batch.text(column).fill_null("").str.replace_all("\x1f", "\x1f\x1e") for column in columns.values()]
    return pl.select(pl.concat_str(pl.lit("all"), *cells, separator="\x1f")).to_series()
