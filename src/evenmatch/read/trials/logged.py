"""The trials in a system's log, beside those in its trial tables.

A laboratory may write one attempt both in its log and in a table of scores. It then counts once, as the table has it.
Two rows can be one attempt only if they have the same people and kind of trial. Among such rows:

- If both inputs have transaction ids, the transaction must agree. Its rows are paired off by their scores, then by the
  numbers of their attempts, and then as they come.
- Otherwise the inputs are taken to tell of the same attempts, and the log adds only as many as it has more. Attacks
  are one attempt only if their scores and species agree, since a laboratory often runs them in separate sessions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.catalogue.outcomes import SPECIES, Outcome
from evenmatch.plan.model import Plan
from evenmatch.read.formats.container import fold_name
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.corrected_table import CorrectedTable
from evenmatch.read.people.corrections import read_corrections
from evenmatch.read.people.finder import SubjectFinder
from evenmatch.read.people.naming import Naming, SubjectIdReader, id_columns
from evenmatch.read.people.population import Population
from evenmatch.read.trials.attempts import Attempts
from evenmatch.read.trials.comparisons import TrialTableReader
from evenmatch.read.trials.conditions import ConditionReader, IdentifiedRows, ReadAllRows
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED, PERIOD, Levels, Source, Trials, level_order
from evenmatch.read.views import AnyTable

_ROWS_IN_PART = 1 << 19
_PEOPLE_AND_KIND = ["subject", "reference", "kind"]


def scored_rows_of_log(
    plan: Plan, system: str, inputs: Inputs, population: Population
) -> tuple[ConditionReader, ReadAllRows]:
    """Return what `fit_together` needs for the log's rows with a score to have a say in the periods and the bins."""
    spec = plan.systems[system].transactions
    assert spec is not None and spec.score is not None
    table: AnyTable = inputs.table(spec, f"systems.{system}.transactions")
    naming = Naming(table.column(spec.subject, "subject"))
    corrections = read_corrections(plan, inputs)
    if corrections is not None:
        table = CorrectedTable(table, corrections, [id_columns(plan, inputs, table.key, naming)])
    score_column = table.column(spec.score, "score")
    reader = ConditionReader.find(plan, inputs, population, table, sample_columns={}, probe_only=True)

    def read_all() -> Iterator[IdentifiedRows]:
        finder = SubjectFinder(SubjectIdReader(plan, inputs, table.key, naming), inputs, population, "exclude")
        for batch in table.batches(list(dict.fromkeys([naming.column, score_column, *reader.columns]))):
            scored = batch.take(batch.text(score_column).is_not_null().arg_true().to_numpy())
            subjects = finder.numbers(scored)
            known = np.flatnonzero(subjects >= 0)
            yield IdentifiedRows(scored.take(known), subjects[known], subjects[known])

    return reader, read_all


def source_of_log(trials: Trials, name: str) -> Source[Trials]:
    """Return a log's trials as a source. Its periods are only those in which it has trials."""
    conditions = level_order(trials.conditions)
    if PERIOD in conditions:
        periods = trials.conditions[PERIOD]
        conditions[PERIOD] = tuple(periods.labels[code] for code in np.unique(periods.codes) if code >= 0)
    return Source(_HeldTrialReader(trials), range(0, len(trials), _ROWS_IN_PART), name, len(trials), None, conditions)


@dataclass(frozen=True)
class _HeldTrialReader:
    """Reads trials that are in memory. A part is the position of its first row."""

    trials: Trials

    def read(self, part: object, /) -> Iterator[Trials]:
        """Yield the trials of one part."""
        assert isinstance(part, int)
        yield self.trials.take(slice(part, part + _ROWS_IN_PART))


def also_in_tables(
    attempts: Attempts, rows: Ints, trials: Trials, has_ids: bool, tables: Sequence[TrialTableReader]
) -> Bools:
    """Return which of a log's trials are in one of the system's trial tables too.

    The `trials` are these `rows` of the log's `attempts`. `has_ids` says whether the transaction ids are the
    laboratory's own. Only the tables that may hold the log's kinds of trial are read.
    """
    is_repeat = np.zeros(len(rows), np.bool_)
    kinds = set(np.flatnonzero(np.bincount(trials.kind)).tolist())
    tables = [table for table in tables if kinds & _possible_kinds(table)]
    if not tables:
        return is_repeat
    frame = attempts.frame[rows]
    if not has_ids:
        frame = frame.with_columns(transaction=pl.lit(None, pl.String))
    logged = _comparable(frame, trials.score, trials.conditions.get(SPECIES)).with_row_index("position")
    people = logged.select(_PEOPLE_AND_KIND).unique()
    for table in tables:
        source = table.attempts()
        frames = [logged.clear().drop("position")]
        for part in source.parts:
            for batch in source.reader.read(part):
                listed = _comparable(batch.frame, batch.scores, batch.conditions.get(SPECIES))
                frames.append(listed.join(people, _PEOPLE_AND_KIND, how="semi"))
        is_repeat[_repeated_positions(logged.filter(~is_repeat), pl.concat(frames)).to_numpy()] = True
    return is_repeat


def _possible_kinds(table: TrialTableReader) -> set[int]:
    """Return the kinds of trial that a table may hold."""
    labels = table.sided.labels
    kinds = {ATTACK} if labels.may_mark_attacks else set()
    return kinds | ({labels.default_kind} if labels.default_kind >= 0 else {MATED, NON_MATED})


def _comparable(attempts: pl.DataFrame, scores: Floats | None, species: Levels | None) -> pl.DataFrame:
    """Return the columns by which two rows are known for one attempt. `scores` is None for mere decisions.

    A decision serves as the score 1 or 0, except that a rejected attack has none, like any that was stopped.
    """
    if scores is None:
        score = pl.col("outcome").replace_strict({int(Outcome.MATCH): 1, int(Outcome.NON_MATCH): 0}, default=None)
    else:
        score = pl.lit(pl.Series(scores, nan_to_null=True)).replace({np.inf: 1, -np.inf: 0})
    names = pl.Series([*map(fold_name, species.labels if species else ()), None], dtype=pl.String)
    return attempts.select(
        *_PEOPLE_AND_KIND,
        "attempt",
        transaction=pl.when(pl.col("transaction").is_not_null()).then(pl.col("transaction").hash()),
        # Scores are compared in single precision, in case one of the two files stores them so.
        score=pl.when((pl.col("kind") != ATTACK) | (score != 0)).then(score).cast(pl.Float32),
        species=names.gather(species.codes) if species else pl.lit(None, pl.String),  # The code -1 takes the null.
    )


def _repeated_positions(logged: pl.DataFrame, listed: pl.DataFrame) -> pl.Series:
    """Return the `position` of each of a log's rows that is taken for one of the `listed` rows of a table."""
    alike = list(_PEOPLE_AND_KIND)
    if logged["species"].count() and listed["species"].count():
        alike.append("species")
    # Earlier rows are paired off first, so those that remain are the likeliest to be errors.
    ease = pl.when(pl.col("kind") == MATED).then("score").otherwise(-pl.col("score"))
    unpaired = logged.sort(ease, descending=True, nulls_last=True, maintain_order=True)

    if logged["transaction"].count() and listed["transaction"].count():
        listed_unpaired = listed
        for further_keys in (["score"], ["attempt"], []):
            unpaired, listed_unpaired = _without_pairs(
                unpaired, listed_unpaired, [*alike, "transaction", *further_keys]
            )
        if len(unpaired) == len(logged):
            # No id is shared. If most of the scores are, the two inputs only number their transactions differently.
            by_score, _ = _without_pairs(logged, listed, [*alike, "score"])
            if 2 * (len(logged) - len(by_score)) > min(len(logged), len(listed)):
                return _repeated_positions(logged, listed.with_columns(transaction=None))
    else:
        unpaired, listed_unpaired = _without_pairs(unpaired, listed, [*alike, "score"])
        unpaired, _ = _without_pairs(unpaired, listed_unpaired.filter(pl.col("kind") != ATTACK), _PEOPLE_AND_KIND)
    return logged.join(unpaired, "position", how="anti")["position"]


def _without_pairs(first: pl.DataFrame, second: pl.DataFrame, keys: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Pair off the rows of two frames that agree in `keys`, one to one and in order. Return what is left of each."""
    if first.is_empty() or second.is_empty():
        return first, second
    first = first.with_columns(turn=pl.int_range(pl.len()).over(keys))
    second = second.with_columns(turn=pl.int_range(pl.len()).over(keys))
    keys = [*keys, "turn"]
    return (
        first.join(second, keys, how="anti", nulls_equal=True, maintain_order="left").drop("turn"),
        second.join(first, keys, how="anti", nulls_equal=True, maintain_order="left").drop("turn"),
    )
