"""Trying a draft of a plan on the data, with the readers and the checks of an evaluation.

The *dry run* counts people and trials for the user to check, and finds the questions that an evaluation would stop on.
It also corrects the draft: it drops what cannot be read or adds nothing, and opens a key where the draft runs and yet
seems to misread the files. To *open* a key is to replace it with an `Open` question, which has a stand-in value until
the user answers. Nothing is reported that may be the fault of a stand-in.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from evenmatch._sorting import distinct
from evenmatch.analysis.pipeline import measure_systems
from evenmatch.analysis.study import Study
from evenmatch.draft.asking import OpenQuestion, affects_counts, from_check, open_questions, with_answer
from evenmatch.draft.counts import OpenedStudy, StudyCounts, TrialCounts, count_study
from evenmatch.draft.excerpts import ExcerptInputs
from evenmatch.draft.keys import Chosen, Draft, Keys, Open, OpenCode, plan_of, without_remarks
from evenmatch.errors import InputError
from evenmatch.plan.model import Plan
from evenmatch.questions import Answer, Question
from evenmatch.read.demographics.subjects import read_population
from evenmatch.read.inputs import Inputs
from evenmatch.read.people.population import Grouping, Population
from evenmatch.tally.runner import LocalRunner
from evenmatch.vocabulary import suggested_kind

# Rows that are set aside for these reasons are no sign of a misreading: they are masked out of a matrix, are in a
# copy of another file, repeat a row, compare one person's different eyes or fingers, or are left out by the plan.
_HARMLESS_REASONS = ("masked", "margin", "copied_file", "other_instance", "repeated", "excluded_row")


@dataclass
class DryRunReport:
    """What came of trying a draft."""

    counts: list[str] = field(default_factory=list)
    """A line of counts for each system and variable that could be read."""
    questions: list[OpenQuestion] = field(default_factory=list)
    """The questions on which an evaluation would stop."""
    error: str | None = None
    """The message of any other error that would stop it."""
    is_of_a_sample: bool = False
    """Whether the counts are of only some of the trials."""


def try_draft(draft: Draft, plan_folder: Path) -> DryRunReport:
    """Try a draft on the data, correct it, and return what the user should be told and asked."""
    counts = _count_what_can_be_read(draft, plan_folder)
    _correct(draft, counts)
    entries = [(key, entry) for _, key, entry in draft.entries() if isinstance(entry, Open)]
    if any(affects_counts(key) and not isinstance(entry, OpenCode) for key, entry in entries):
        return DryRunReport()
    shown = count_around_questions(draft, plan_folder) if isinstance(counts.error, Question) else counts
    report = DryRunReport(shown.lines, is_of_a_sample=shown.used_excerpts or shown.stopped_early)
    if any(isinstance(entry, OpenCode) for _, entry in entries):  # The stand-in for a code may be what is refused.
        return report

    if counts.error and not isinstance(counts.error, Question):
        if counts.cut_a_key_file_short:
            draft.notes.append("The scores and their key are too long to be paired here. The evaluation checks them.")
        else:
            report.error = str(counts.error)
    elif counts.error or not counts.stopped_early:
        _add_questions(report, draft, plan_folder, counts.opened)
    return report


def _count_what_can_be_read(draft: Draft, plan_folder: Path) -> StudyCounts:
    """Return the counts of a draft. If only its conditions or periods cannot be read, they are dropped from it."""
    counts = count_study(draft, plan_folder)
    if counts.error is None or isinstance(counts.error, Question) or not (draft.conditions or draft.monitor):
        return counts
    simpler_counts = count_study(replace(draft, conditions={}, monitor={}), plan_folder)
    if simpler_counts.error:
        return counts
    draft.conditions = {}
    draft.monitor = {}
    draft.notes.append(f"No conditions or periods are drafted, since they could not be read: {counts.error}")
    return simpler_counts


def count_around_questions(
    draft: Draft, plan_folder: Path, only_system: str | None = None, of_variable: str | None = None
) -> StudyCounts:
    """Return those counts of a draft that no question of the readers bears on.

    A variable that raises a question is left out. If the counts `of_variable` are wanted, any other question that
    cannot change who is in the trials gets a stand-in.
    """
    counts = count_study(draft, plan_folder, only_system)
    stood_in: list[OpenQuestion] = []
    while isinstance(counts.error, Question):
        question = from_check(counts.error)
        name = question.variable
        if name in draft.variables and name != of_variable:
            draft = replace(draft, variables={other: keys for other, keys in draft.variables.items() if other != name})
        elif name or not of_variable or question.affects_counts or not question.ready_answers or question in stood_in:
            break
        else:
            stood_in.append(question)
            draft = with_answer(draft, question, question.ready_answers[0])
        counts = count_study(draft, plan_folder, only_system)
    return counts


# ---- The checks of an evaluation


def _add_questions(report: DryRunReport, draft: Draft, plan_folder: Path, opened: OpenedStudy | None) -> None:
    """Add to a report the questions that an evaluation would ask of a draft, or the error that it would end in.

    An evaluation stops at its first question. Where the answer cannot change who is in the trials, a stand-in for it
    shows the next question, so that the user can answer them all at once.
    """
    tried = draft
    while error := _first_refusal(tried, plan_folder, opened):
        still_open = [*open_questions(draft), *report.questions]
        if not isinstance(error, Question):
            if not still_open:
                report.error = str(error)
            return
        question = from_check(error)
        if any(question.overlaps(other) for other in still_open):  # It rests on a stand-in, or is asked already.
            return
        if question.sets(question.section, "absent") and "absent" not in draft.table(question.section):
            # The threshold depends on this answer, so the plan needs a place that shows it to be open.
            for each in (draft, tried):
                each.table(question.section)["absent"] = Open("not_compared", question.text, question.answers)
            continue
        report.questions.append(question)
        if not question.ready_answers or question.affects_counts:
            return
        tried = with_answer(tried, question, question.ready_answers[0])


def _first_refusal(draft: Draft, plan_folder: Path, opened: OpenedStudy | None) -> InputError | None:
    """Return the error on which an evaluation of a draft would stop while it reads and checks the data, if any.

    Long tables are tried on excerpts. An excerpt can mislead, so a question that it raises is put to the whole files.
    What has been `opened` for the counts is used again if the plan is still the same.
    """
    try:
        plan = plan_of(draft)
    except InputError as invalid:
        return invalid
    excerpts, population = ExcerptInputs(plan_folder), None
    if opened is not None and opened.plan.model_dump(exclude_unset=True) == plan.model_dump(exclude_unset=True):
        excerpts, population = opened.inputs, opened.population
    error = _refusal_of(plan, excerpts, population)
    if error is None or not excerpts.used_excerpts:
        return error
    return _refusal_of(plan, Inputs(plan_folder)) if isinstance(error, Question) else None


def _refusal_of(plan: Plan, inputs: Inputs, population: Population | None = None) -> InputError | None:
    """Run the first round of an evaluation, which has every check of the reading, and return any error from it."""
    analysis = plan.analysis.model_copy(update={"skip": ("scores", "sweep", "robustness")})
    plan = plan.model_copy(update={"analysis": analysis})
    try:
        if population is None:
            population = read_population(plan, inputs)
        measure_systems(Study(plan, inputs, population, LocalRunner()))
    except InputError as error:
        return error
    return None


# ---- Correcting the draft


def _correct(draft: Draft, counts: StudyCounts) -> None:
    """Open the keys of a draft that its counts put in doubt, and drop the variables that repeat another."""
    for name, trials in counts.trials.items():
        tables = draft.systems[name]
        if "comparisons" in tables:
            _question_lost_rows(tables["comparisons"], trials)
        elif "embeddings" in tables and not (trials.mated or counts.used_excerpts or counts.stopped_early):
            _question_people_column(tables["embeddings"])
    if not draft.has_subject_table:
        drafted = {name: grouping for name, grouping in counts.groupings.items() if name in draft.variables}
        for name in drafted.keys() - _drop_repeated_variables(draft, drafted):
            del counts.variable_lines[name]


def _question_lost_rows(comparisons: Keys, counts: TrialCounts) -> None:
    """If most rows were set aside or no trial has a score, open the key of `comparisons` that is likeliest at fault."""
    lost = sum(rows for reason, rows in counts.set_aside.items() if reason not in _HARMLESS_REASONS)
    if lost <= counts.total and counts.failed != counts.total - counts.attacks:
        return
    if any(isinstance(entry, Chosen) for entry in comparisons.values()):  # The user has seen these counts.
        return
    key = "subject_pattern" if lost and "subject_pattern" in comparisons else "score"
    if isinstance(comparisons.get(key), Open):
        return
    value = without_remarks(comparisons).get(key, "score")
    question = f"with {value!r}, most rows are set aside or have no score. What should it be?"
    comparisons[key] = Open(value, question, [Answer("that is as it should be", keys={key: value})])


def _question_people_column(embeddings: Keys) -> None:
    """Open the key `subject` of `embeddings`, if it is there. This is for vectors among which no trial is mated."""
    if "subject" in embeddings and not isinstance(embeddings["subject"], Chosen | Open):
        column = without_remarks(embeddings)["subject"]
        question = f'with "{column}", no trial is mated. Which column names the people?'
        answer = Answer("each person has only one vector", keys={"subject": column})
        embeddings["subject"] = Open(column, question, [answer])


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
    combinations_found = len(distinct(first.codes.astype(np.int64) * group_count + second.codes))
    # Variables with only two groups may coincide by a fault of the study's design, as when all the women are young.
    # The report must show that, so they count as one only if their groups have the same names too.
    return combinations_found == group_count and (group_count > 2 or first.labels == second.labels)
