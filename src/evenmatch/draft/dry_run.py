"""Trying a draft of a plan on the data, with the readers that an evaluation uses, but on only part of a long file.

The dry run counts people and trials for the user to check. It also corrects the draft: it drops what cannot be read or
adds nothing, and opens a key where the draft runs and yet seems to misread the files. Terms used here:

- A *plan* is the TOML file that configures an evaluation, and its settings are *keys*. To *open* a key is to replace it
  with an `Open` question, which the user must answer. Until then it has a stand-in value.
- A *key file* is something else: a separate file with the labels or the pairs of ids that go with the scores.
- A *variable*, such as sex, divides people into groups, and a `Grouping` has each person's group. A *condition*, such
  as the device, describes trials. `draft.monitor` asks for rates by *period*, such as by month.
- A table or a `Source` of trials is read in *parts*, such as its files, and each part in *batches* of rows.
- A row is *set aside* if it is read but not counted as a trial.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import cast

import numpy as np

from evenmatch.analysis.absent import ask_if_cut_off
from evenmatch.catalogue.outcomes import Outcome
from evenmatch.draft.keys import Draft, Keys, Open, comma_list, without_remarks
from evenmatch.errors import InputError
from evenmatch.plan.files import TableFile
from evenmatch.plan.load import parse_plan
from evenmatch.plan.model import Plan
from evenmatch.read.demographics.subjects import read_population
from evenmatch.read.embeddings.sources import read_embeddings
from evenmatch.read.formats.batch import Batch
from evenmatch.read.formats.table import InputTable
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.population import Grouping
from evenmatch.read.searches.sources import read_searches
from evenmatch.read.transactions.log import STAGES, Log, read_log
from evenmatch.read.trials.comparisons import read_comparisons
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED, Block, Source, Trials, without_facts
from evenmatch.read.views import TableView
from evenmatch.vocabulary import suggested_kind

_LONG_TABLE_ROWS = 2_000_000  # Of a table of trials with more rows than this, only an excerpt is read.
_EXCERPT_BATCHES = 4  # The most batches in an excerpt, over all the table's parts.
_EXCERPT_ROWS_IN_STEP = 500_000  # The rows read of long scores and of their key file, which must stay aligned.
_MOST_TRIALS_COUNTED = 20_000_000
_FIRST_ROWS = None  # The only part of an excerpt that is read in step.

# The endings of the plan keys of tables of trials.
_TRIAL_TABLE_KEYS = (".comparisons", ".impostors", ".attacks", ".pairs", ".candidates")
# Rows that are set aside for these reasons are no sign of a misreading: they are masked out of a matrix, are in a
# copy of another file, or compare one person's different eyes or fingers.
_HARMLESS_REASONS = ("masked", "copied_file", "other_instance")


@dataclass
class DryRunReport:
    """What came of trying a draft."""

    counts: list[str] = field(default_factory=list)
    """A line of counts for each system and variable that could be read."""
    error: str | None = None
    """The message of the error that stopped the run, if one did."""
    used_excerpts: bool = False
    """Whether the counts are of only some of the rows."""


def plan_of(draft: Draft) -> Plan:
    """Return a draft as a plan, in which each open key has its stand-in value."""
    return parse_plan({"format": 1, **without_remarks(draft.tables)}, source="the draft")


def try_draft(draft: Draft, plan_folder: Path) -> DryRunReport:
    """Try a draft on the data, and correct it. If only its conditions or periods stop it, they are dropped."""
    report = _dry_run(draft, plan_folder)
    if report.error and (draft.conditions or draft.monitor):
        simpler_report = _dry_run(replace(draft, conditions={}, monitor={}), plan_folder)
        if simpler_report.error is None:
            draft.conditions = {}
            draft.monitor = {}
            draft.notes.append(f"No conditions or periods are drafted, since they could not be read: {report.error}")
            return simpler_report
    return report


def _dry_run(draft: Draft, plan_folder: Path) -> DryRunReport:
    """Read every system of a draft once, and report the counts up to any error.

    If only an excerpt of a key file was read, the excerpt may be what caused the error. The draft then gets a note, and
    no error is reported.
    """
    report = DryRunReport()
    inputs = _ExcerptInputs(plan_folder)
    try:
        counter = _StudyCounter(draft, inputs)
        for name in counter.plan.systems:
            report.counts += [f"{name}: {line}" for line in counter.system_lines(name)]
        report.counts += counter.variable_lines()
    except InputError as error:
        if inputs.cut_a_key_file_short:
            draft.notes.append("The scores and their key are too long to be paired here. The evaluation checks them.")
        else:
            report.error = str(error)
    report.used_excerpts = inputs.used_excerpts
    return report


# ---- Reading only part of a long file


class _Excerpt(TableView):
    """A wrapper that readers take for a long table, but that gives only a few batches from parts spread over it.

    With `in_step` it gives the first rows instead, so that scores and their key file stay aligned row by row.
    """

    def __init__(self, table: InputTable, in_step: bool) -> None:
        super().__init__(table)
        spread = np.unique(np.linspace(0, len(table.parts) - 1, _EXCERPT_BATCHES).astype(int))
        self.parts = [_FIRST_ROWS] if in_step else [table.parts[number] for number in spread]
        self.rows = _LONG_TABLE_ROWS  # The row count that readers are told, in place of the whole table's.

    def read(self, part: object, text: Sequence[str] = (), numbers: Sequence[str] = ()) -> Iterator[Batch]:
        """Yield the first batches of a part. For `_FIRST_ROWS`, yield the first rows of the whole table."""
        if part is not _FIRST_ROWS:
            yield from islice(self.table.read(part, text, numbers), _EXCERPT_BATCHES // len(self.parts))
            return
        rows_left = _EXCERPT_ROWS_IN_STEP
        for batch in self.table.batches(text, numbers):
            yield batch.take(np.arange(min(rows_left, len(batch))))
            rows_left -= len(batch)
            if rows_left <= 0:
                return


class _ExcerptInputs(Inputs):
    """Opens a plan's files as an evaluation does, but gives excerpts of long tables of trials and their key files."""

    def __init__(self, plan_folder: Path) -> None:
        super().__init__(plan_folder)
        self.used_excerpts = False
        self.cut_a_key_file_short = False
        self._excerpted: set[str] = set()  # The plan keys of the tables that have been given as excerpts.

    def table(
        self, spec: TableFile | str | tuple[str, ...], key: str, expect: Iterable[str] = (), layout: str | None = None
    ) -> InputTable:
        """Return the table that the plan names under `key`, such as "systems.a.comparisons", or an excerpt of it."""
        table = super().table(spec, key, expect, layout)
        is_key_file = key.endswith(".key")
        if is_key_file:
            needs_excerpt = key.removesuffix(".key") in self._excerpted
        else:
            needs_excerpt = key.endswith(_TRIAL_TABLE_KEYS) and table.rows > _LONG_TABLE_ROWS
        if not needs_excerpt:
            return table
        self.used_excerpts = True
        self._excerpted.add(key)
        if is_key_file:
            self.cut_a_key_file_short = True
        has_key_file = getattr(spec, "key", None) is not None
        return cast(InputTable, _Excerpt(table, in_step=is_key_file or has_key_file))


# ---- Counting


@dataclass
class _DryRunCounts:
    """The counts of one system's 1:1 trials."""

    people: int
    mated: int
    non_mated: int
    attacks: int
    failed: int
    """How many of the trials have no score, apart from attacks, which were stopped."""
    set_aside: Counter[str]
    """For each reason, how many rows were not taken as trials."""

    @property
    def total(self) -> int:
        """The number of trials of all kinds."""
        return self.mated + self.non_mated + self.attacks


class _StudyCounter:
    """Reads the systems of a draft one by one, and counts their people and trials.

    `takes_part` marks the people who are in any system read so far. Only they count towards the sizes of the groups.
    """

    def __init__(self, draft: Draft, inputs: _ExcerptInputs) -> None:
        self.draft = draft
        self.inputs = inputs
        self.plan = plan_of(draft)
        self.population = read_population(self.plan, inputs)
        self.takes_part = np.zeros(len(self.population), np.bool_)

    def system_lines(self, name: str) -> Iterator[str]:
        """Yield a line of counts for each kind of data that a system has, and open any of its keys that is in doubt."""
        system = self.plan.systems[name]
        if system.trial_tables:
            source = read_comparisons(self.plan, name, self.inputs, self.population)
            # `without_facts` skips what only a report needs, which makes the reading quicker.
            counts = self._count_trials(without_facts(source))
            if system.comparisons:
                _question_lost_rows(self.draft.systems[name]["comparisons"], counts)
            yield self._trials_line(counts, is_beside_log=system.comparisons is None)
            if not self.inputs.used_excerpts:
                self._question_absent_pairs(name, source)
        if system.embeddings:
            vectors = read_embeddings(self.plan, name, self.inputs, self.population)
            self.takes_part[vectors.subjects] = True
            # `unscored` gives the same trials without scoring most of them. It is None for a list of pairs.
            counts = self._count_trials(vectors.unscored or vectors.trials)
            if not counts.mated and not self.inputs.used_excerpts:
                _question_people_column(self.draft.systems[name]["embeddings"])
            yield f"{len(vectors.subjects):,} vectors; {self._trials_line(counts)}"
        if system.identification:
            yield self._searches_line(name)
        if system.transactions:
            log = read_log(self.plan, name, self.inputs, self.population)
            self.takes_part |= log.present  # For each person, whether they have a row in the log.
            yield from self._log_lines(name, log)

    def _log_lines(self, name: str, log: Log) -> Iterator[str]:
        """Yield the counts of a log in words. How its attempts ended is told only if every code has a meaning."""
        people = f"{int(log.present.sum()):,} people"
        if log.attempts is None or "compare" not in log.stages:
            yield f"{people}, {len(log.transactions):,} transactions"
            return
        attempts = log.attempts.frame
        counts = [people]
        if enrolments := int((log.transactions["stage"] == STAGES.index("enrol")).sum()):
            counts.append(f"{enrolments:,} enrolments")
        for kind, noun in ((MATED, "genuine"), (NON_MATED, "impostor"), (ATTACK, "attack")):
            if transactions := len(np.unique(log.transaction_numbers[attempts["kind"].to_numpy() == kind])):
                counts.append(f"{transactions:,} {noun} transactions")
        yield ", ".join(counts)
        values = self.draft.systems[name]["transactions"].get("values")
        meanings = list(values.values()) if isinstance(values, dict) else []
        # Without a code for a match, the ends would rest on the stand-in for the threshold.
        if "match" in meanings and not any(isinstance(meaning, Open) for meaning in meanings):
            ends = attempts.filter(kind=MATED)["outcome"].drop_nulls().value_counts().sort("outcome")
            yield "genuine attempts: " + ", ".join(f"{rows:,} {Outcome(end).word}" for end, rows in ends.iter_rows())

    def _question_absent_pairs(self, name: str, source: Source[Trials]) -> None:
        """Open the key `absent` if a system's trials look like a list of only matches, and its threshold with it.

        No target FMR can be relied on then, since its threshold may lie among the scores that were left out.
        """
        try:
            ask_if_cut_off(self.plan, name, source)
        except InputError as error:
            if error.key is None or not error.key.endswith(".absent"):
                raise
            tables = self.draft.systems[name]
            question = (
                f'{error.problem} Write "non_match" if pairs that are left out or blank were compared and did not '
                'match, or "not_compared" if they were never compared, or failed'
            )
            tables[error.key.split(".")[-2]]["absent"] = Open("not_compared", question)
            if "threshold" not in tables and "target_fmr" in self.draft.threshold:
                question = "write the threshold that was in use. It cannot be looser than the weakest listed score"
                if len(self.draft.systems) == 1:
                    self.draft.threshold = {"value": Open(0.5, question)}
                else:
                    tables["threshold"] = {"value": Open(0.5, question)}

    def variable_lines(self) -> list[str]:
        """Return a line for each variable, such as "sex: F (120), M (115)". It has no sizes if the trials name nobody.

        Unless there is a subject table, variables that repeat another are first dropped from the draft.
        """
        groupings = self.population.groupings
        kept = list(groupings) if self.draft.has_subject_table else _drop_repeated_variables(self.draft, groupings)
        lines = []
        for name, grouping in groupings.items():
            if name not in kept:
                continue
            if self.population.anonymous:  # The trials name nobody.
                groups = list(grouping.labels)
            else:
                # `codes` has each person's group, as a position in `labels`.
                sizes = np.bincount(grouping.codes[self.takes_part], minlength=len(grouping.labels))
                groups = [f"{label} ({size:,})" for label, size in zip(grouping.labels, sizes, strict=True) if size]
            lines.append(f"{name}: {comma_list(groups, most=12)}")
        return lines

    def _count_trials(self, source: Source[Trials | Block]) -> _DryRunCounts:
        """Count the trials of a source, stopping early if there are very many."""
        by_kind = np.zeros(ATTACK + 1, np.int64)  # Indexed by the codes NON_MATED, MATED and ATTACK.
        in_trials = np.zeros(len(self.population), np.bool_)
        set_aside = Counter[str]()
        failed = 0
        for batch in _batches(source):
            in_trials[batch.probe] = True  # `probe` and `reference` hold people, as positions in the population.
            in_trials[batch.reference] = True
            if isinstance(batch, Block):  # A matrix of probes against references, all of them non-mated.
                by_kind[NON_MATED] += len(batch)
            else:
                by_kind += np.bincount(batch.kind, minlength=len(by_kind))
                failed += int((np.isnan(batch.score) & (batch.kind != ATTACK)).sum())
                set_aside.update(batch.set_aside)
            if by_kind.sum() > _MOST_TRIALS_COUNTED:
                self.inputs.used_excerpts = True
                break
        self.takes_part |= in_trials
        return _DryRunCounts(
            people=int(in_trials.sum()),
            mated=int(by_kind[MATED]),
            non_mated=int(by_kind[NON_MATED]),
            attacks=int(by_kind[ATTACK]),
            failed=failed,
            set_aside=set_aside,
        )

    def _trials_line(self, counts: _DryRunCounts, is_beside_log: bool = False) -> str:
        """Return the counts of 1:1 trials in words. `is_beside_log` says that the mated ones are in the log."""
        line = "nobody is named" if self.population.anonymous else f"{counts.people:,} people"
        if not is_beside_log or counts.mated:
            line += f", {counts.mated:,} mated and {counts.non_mated:,} non-mated trials"
        elif counts.non_mated:
            line += f", {counts.non_mated:,} non-mated trials"
        if counts.failed:
            line += f" ({counts.failed:,} failed)"
        if counts.attacks:
            line += f", {counts.attacks:,} attacks"
        for reason, rows in counts.set_aside.items():
            if rows:
                line += f", {rows:,} rows set aside as {reason}"
        return line

    def _searches_line(self, name: str) -> str:
        """Read a system's 1:N searches, and return their counts in words."""
        searches = read_searches(self.plan, name, self.inputs, self.population)
        candidates = 0
        for part in searches.candidates.parts:
            candidates += sum(len(batch) for batch in searches.candidates.reader.read(part))
        self.takes_part[searches.subjects] = True
        mated = int(searches.mated.sum())
        return (
            f"{len(np.unique(searches.subjects)):,} people, {mated:,} mated and {len(searches.mated) - mated:,} "
            f"non-mated searches, {candidates:,} candidates, a gallery of {len(searches.gallery):,}"
        )


def _batches(source: Source[Trials | Block]) -> Iterator[Trials | Block]:
    """Yield the batches of every part of a source, in order."""
    for part in source.parts:
        yield from source.reader.read(part)


# ---- Correcting the draft


def _question_lost_rows(comparisons: Keys, counts: _DryRunCounts) -> None:
    """If most rows were set aside or no trial has a score, open the key of `comparisons` that is likeliest at fault."""
    lost = sum(rows for reason, rows in counts.set_aside.items() if reason not in _HARMLESS_REASONS)
    if lost <= counts.total and counts.failed != counts.total - counts.attacks:
        return
    key = "subject_pattern" if lost and "subject_pattern" in comparisons else "score"
    value = without_remarks(comparisons).get(key, "score")
    question = f"with {value!r}, most rows are set aside or have no score. Write it only if that is right"
    comparisons[key] = Open(value, question)


def _question_people_column(embeddings: Keys) -> None:
    """Open the key `subject` of `embeddings`, if it is there. This is for vectors among which no trial is mated."""
    if "subject" in embeddings:
        column = without_remarks(embeddings)["subject"]
        embeddings["subject"] = Open(column, f'with "{column}", no trial is mated. Name the column of people')


def _drop_repeated_variables(draft: Draft, groupings: Mapping[str, Grouping]) -> list[str]:
    """Drop from the draft each variable that groups people just as another does. Return the names of those kept.

    A benchmark often gives one grouping under several names, and the report would repeat every finding for each. A
    variable whose name suggests one of the standard's kinds, such as sex, is kept in preference to one whose name does
    not. Variables of two different such kinds are both kept.
    """
    kept: list[str] = []
    for name in sorted(groupings, key=lambda name: suggested_kind(name) is None):
        of_like_kind = [other for other in kept if suggested_kind(name) in (None, suggested_kind(other))]
        twin = next((other for other in of_like_kind if _are_one_grouping(groupings[name], groupings[other])), None)
        if twin:
            del draft.variables[name]
            draft.notes.append(f"{name} is left out, since it groups people just as {twin} does.")
        else:
            kept.append(name)
    return kept


def _are_one_grouping(first: Grouping, second: Grouping) -> bool:
    """Return whether two variables divide the people in the same way, and so are the same variable."""
    group_count = len(first.labels)
    if len(second.labels) != group_count:
        return False
    combinations_found = np.unique([first.codes, second.codes], axis=1).shape[1]
    # Variables with only two groups may coincide by a fault of the study's design, as when all the women are young.
    # The report must show that, so they count as one only if their groups have the same names too.
    return combinations_found == group_count and (group_count > 2 or first.labels == second.labels)
