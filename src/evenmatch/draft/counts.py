"""Counting the people, trials and groups that a plan gives, for the user to compare with what they expect.

The inputs are opened by the readers that an evaluation uses. A row is *set aside* if it is read but not counted as a
trial. A *variable*, such as sex, divides people into groups.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from evenmatch._sorting import distinct
from evenmatch.catalogue.outcomes import Outcome
from evenmatch.draft.excerpts import ExcerptInputs
from evenmatch.draft.keys import Draft, Noted, Open, comma_list, plan_of
from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.read.demographics.subjects import read_population
from evenmatch.read.embeddings.sources import read_embeddings
from evenmatch.read.people.population import Grouping, Population
from evenmatch.read.searches.sources import read_searches
from evenmatch.read.transactions.log import STAGES, Log, read_log_ahead
from evenmatch.read.trials.comparisons import read_comparisons
from evenmatch.read.trials.model import ATTACK, MATED, NON_MATED, Block, Source, Trials, without_facts

_MOST_TRIALS_COUNTED = 20_000_000


@dataclass
class TrialCounts:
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


class OpenedStudy(NamedTuple):
    """A plan, with its files as they have been opened and its people."""

    plan: Plan
    inputs: ExcerptInputs
    population: Population


@dataclass
class StudyCounts:
    """What was counted of a study, up to any error."""

    system_lines: list[str] = field(default_factory=list)
    """A line of counts for each kind of data of each system."""
    variable_lines: dict[str, str] = field(default_factory=dict)
    """A line of the sizes of its groups for each variable."""
    trials: dict[str, TrialCounts] = field(default_factory=dict)
    """The counts of each system that has 1:1 trials."""
    groupings: dict[str, Grouping] = field(default_factory=dict)
    error: InputError | None = None
    used_excerpts: bool = False
    """Whether only some of the rows of a long table were read."""
    stopped_early: bool = False
    """Whether a system has more trials than are counted, as all the pairs of many vectors may be."""
    cut_a_key_file_short: bool = False
    opened: OpenedStudy | None = None
    """What was opened, if all could be read. The checks of the same plan need not open it again."""

    @property
    def lines(self) -> list[str]:
        """The lines of the systems, and then those of the variables."""
        return [*self.system_lines, *self.variable_lines.values()]


def count_study(draft: Draft, plan_folder: Path, only_system: str | None = None) -> StudyCounts:
    """Read the systems of a draft, or just one of them, and return their counts. Open keys have their stand-ins."""
    counts = StudyCounts()
    inputs = ExcerptInputs(plan_folder)
    try:
        counter = _StudyCounter(draft, inputs, counts)
        for name in counter.plan.systems:
            if only_system in (None, name):
                counts.system_lines += [f"{name}: {line}" for line in counter.system_lines(name)]
        counts.groupings = dict(counter.population.groupings)
        for name, grouping in counts.groupings.items():
            counts.variable_lines[name] = f"{name}: {counter.groups_in_words(grouping)}"
        for name, of_samples in counter.population.sample_groupings.items():
            if of_samples.people_counts:
                sizes = zip(of_samples.labels, of_samples.people_counts, strict=True)
                groups = comma_list((f"{label} ({size:,})" for label, size in sizes), most=12)
                counts.variable_lines[name] = f"{name}, at capture: {groups}; a person may be in several"
        counts.opened = OpenedStudy(counter.plan, inputs, counter.population)
    except InputError as error:
        counts.error = error
    counts.used_excerpts = inputs.used_excerpts
    counts.cut_a_key_file_short = inputs.cut_a_key_file_short
    return counts


class _StudyCounter:
    """Reads the systems of a draft one by one, and counts their people and trials.

    `takes_part` marks the people who are in any system read so far. Only they count towards the sizes of the groups.
    """

    def __init__(self, draft: Draft, inputs: ExcerptInputs, counts: StudyCounts) -> None:
        self.draft = draft
        self.inputs = inputs
        self.counts = counts
        self.plan = plan_of(draft)
        self.population = read_population(self.plan, inputs)
        self.takes_part = np.zeros(len(self.population), np.bool_)

    def system_lines(self, name: str) -> Iterator[str]:
        """Yield a line of counts for each kind of data that a system has."""
        system = self.plan.systems[name]
        if system.trial_tables:
            source = read_comparisons(self.plan, name, self.inputs, self.population)
            # `without_facts` skips what only a report needs, which makes the reading quicker.
            trials = self.counts.trials[name] = self._count_trials(without_facts(source))
            yield self._trials_line(trials, is_beside_log=system.comparisons is None)
        if system.embeddings and not system.searches:
            vectors = read_embeddings(self.plan, name, self.inputs, self.population)
            self.takes_part[vectors.subjects] = True
            # `unscored` gives the same trials without scoring most of them. It is None for a list of pairs.
            trials = self.counts.trials[name] = self._count_trials(vectors.unscored or vectors.trials)
            yield f"{len(vectors.subjects):,} vectors; {self._trials_line(trials)}"
        if system.identification:
            yield self._searches_line(name)
        if system.transactions:
            log = read_log_ahead(self.plan, name, self.inputs, self.population)
            self.takes_part |= log.present  # For each person, whether they have a row in the log.
            yield from self._log_lines(name, log)

    def _log_lines(self, name: str, log: Log) -> Iterator[str]:
        """Yield the counts of a log in words. How things ended is told only if every code has a meaning."""
        values = self.draft.systems[name]["transactions"].get("values")
        entries = list(values.values()) if isinstance(values, dict) else []
        has_every_meaning = not any(isinstance(entry, Open) for entry in entries)
        meanings = [entry.value if isinstance(entry, Noted) else entry for entry in entries]

        def in_words(transactions: pl.DataFrame, noun: str) -> str:
            failed = transactions["failed"].sum() if has_every_meaning else 0
            return f"{len(transactions):,} {noun}" + (f" ({failed:,} failed)" if failed else "")

        people = f"{int(log.present.sum()):,} people"
        if log.attempts is None or "compare" not in log.stages:
            yield f"{people}, {in_words(log.transactions, 'transactions')}"
            return
        attempts = log.attempts.frame
        counts = [people]
        enrolments = log.transactions.filter(stage=STAGES.index("enrol"))
        if len(enrolments):
            counts.append(in_words(enrolments, "enrolments"))
        for kind, noun in ((MATED, "genuine"), (NON_MATED, "impostor"), (ATTACK, "attack")):
            if transactions := len(distinct(log.transaction_numbers[attempts["kind"].to_numpy() == kind])):
                counts.append(f"{transactions:,} {noun} transactions")
        yield ", ".join(counts)
        # Without a code for a match, the ends would rest on the stand-in for the threshold.
        if "match" in meanings and has_every_meaning:
            ends = attempts.filter(kind=MATED)["outcome"].drop_nulls().value_counts().sort("outcome")
            yield "genuine attempts: " + ", ".join(f"{rows:,} {Outcome(end).word}" for end, rows in ends.iter_rows())

    def groups_in_words(self, grouping: Grouping) -> str:
        """Return a variable's groups, such as "F (120), M (115)". They have no sizes if the trials name nobody."""
        if self.population.anonymous:
            return comma_list(grouping.labels, most=12)
        # `codes` has each person's group, as a position in `labels`.
        sizes = np.bincount(grouping.codes[self.takes_part], minlength=len(grouping.labels))
        groups = [f"{label} ({size:,})" for label, size in zip(grouping.labels, sizes, strict=True) if size]
        return comma_list(groups, most=12)

    def _count_trials(self, source: Source[Trials | Block]) -> TrialCounts:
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
                self.counts.stopped_early = True
                break
        self.takes_part |= in_trials
        return TrialCounts(
            people=int(in_trials.sum()),
            mated=int(by_kind[MATED]),
            non_mated=int(by_kind[NON_MATED]),
            attacks=int(by_kind[ATTACK]),
            failed=failed,
            set_aside=set_aside,
        )

    def _trials_line(self, counts: TrialCounts, is_beside_log: bool = False) -> str:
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
            f"{len(distinct(searches.subjects)):,} people, {mated:,} mated and {len(searches.mated) - mated:,} "
            f"non-mated searches, {candidates:,} candidates, a gallery of {len(searches.gallery):,}"
        )


def _batches(source: Source[Trials | Block]) -> Iterator[Trials | Block]:
    """Yield the batches of every part of a source, in order."""
    for part in source.parts:
        yield from source.reader.read(part)
