"""From the cells of a variable that has no bins to the groups that they name.

A cell holds one *answer* or, with `multi_select`, several. The plan's `missing` and `map` are applied first. Then what
has only one reading is put right, with a note: "Prefer not to say" is no group, and `F`, `Female` and `female.` are
one. What has two readings, such as `NA`, or `W` beside `White`, is a question. A group that the plan names is never
changed or questioned.

*Folded* text (`fold_name`) is in lower case with its spacing made regular, so that spellings can be compared.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from evenmatch._arrays import Ints
from evenmatch.errors import InputError
from evenmatch.plan.labels import MISSING, MULTIPLE
from evenmatch.plan.variables import MAX_GROUPS, Variable
from evenmatch.questions import Answer, Question
from evenmatch.read.demographics.checkboxes import Answers
from evenmatch.read.demographics.codes import MEASURED_KINDS, apparent_kind, as_number, check_numbers, keeps_all
from evenmatch.read.demographics.lookalikes import check_lookalikes, spelling_keys
from evenmatch.read.formats.container import fold_name
from evenmatch.read.people.groups import bare_word
from evenmatch.vocabulary import VariableKind, is_no_answer, name_for_values

_MAX_SPELLINGS = 50 * MAX_GROUPS
"""A column with more distinct cells than this, beyond those in the variable's `map`, is refused before any are
merged."""
_MAX_SPELLINGS_IN_NOTE = 5
_MAX_NOTES = 20
_REGIONS_BESIDE_NORTH_AMERICA = frozenset({"eu", "as", "oc", "apac", "emea", "latam"})
_FEWEST_PEOPLE_WITH_A_PHRASE = 3


@dataclass
class LabelReader:
    """Reads the cells of one variable, and gathers notes on them."""

    source: str
    """What to call the table in a question."""
    name: str
    variable: Variable
    missing: Sequence[str | float]
    """The values that the plan says mean "unknown"."""
    notes: list[str] = field(default_factory=list)

    def labels(self, text: pl.Series, person: Ints) -> pl.Series:
        """Return each row's group: its one answer, `MULTIPLE` for several, or null for none.

        `text` holds each row's cell. `person` numbers each row's person, so that a spelling counts once for each.
        """
        label_of_cell = {}
        for cell, groups in self._groups_by_cell(text, person).items():
            if groups:
                label_of_cell[cell] = groups[0] if len(groups) == 1 else MULTIPLE
        return text.replace_strict(label_of_cell, default=None, return_dtype=pl.String)

    def answers(self, text: pl.Series, person: Ints) -> Answers:
        """Return which rows give each answer, as `ticked_answers` does. The arguments are those of `labels`."""
        groups_by_cell = {cell: groups for cell, groups in self._groups_by_cell(text, person).items() if groups}
        answers = {}
        for answer in sorted({group for groups in groups_by_cell.values() for group in groups}):
            is_given = {cell: answer in groups for cell, groups in groups_by_cell.items()}
            answers[answer] = text.replace_strict(is_given, default=None, return_dtype=pl.Boolean)
        return answers

    def _groups_by_cell(self, text: pl.Series, person: Ints) -> dict[str, list[str]]:
        """Return the different groups that each distinct cell names. The arguments are those of `labels`."""
        rows = pl.DataFrame({"text": text, "person": person}).drop_nulls()
        if np.bincount(person, minlength=1).max() > 1:
            rows = rows.unique()
        counts = rows["text"].value_counts()
        if len(counts) > _MAX_SPELLINGS + len(self.variable.map):
            raise self._too_many_groups(len(counts))
        people_by_cell = dict(counts.sort("text").iter_rows())
        self._check_commas(people_by_cell)
        labels_by_cell = {cell: self._labels_in(cell) for cell in people_by_cell}
        people_by_label: Counter[str] = Counter()
        for cell, labels in labels_by_cell.items():
            people_by_label.update(dict.fromkeys(labels, people_by_cell[cell]))
        group_of_label = self._groups_of(people_by_label)

        groups_by_cell = {}
        for cell, labels in labels_by_cell.items():
            groups = [group_of_label[label] for label in labels if label in group_of_label]
            groups_by_cell[cell] = list(dict.fromkeys(groups))
        return groups_by_cell

    # ---- What the plan says

    @cached_property
    def _renamed(self) -> dict[str, str]:
        """The plan's `map`, by the folded answer."""
        return {fold_name(old): new.strip() for old, new in self.variable.map.items()}

    @cached_property
    def _unknown(self) -> set[str | float]:
        """The folded words and the numbers that mean "unknown"."""
        return {fold_name(value) if isinstance(value, str) else value for value in (*self.missing, MISSING)}

    @cached_property
    def _named(self) -> set[str]:
        """The folded groups that the plan names."""
        variable = self.variable
        named = [*variable.listed_answers(), *variable.map.values(), *variable.group_labels, *map(str, variable.keep)]
        named += [f"{value:g}" for value in variable.keep if not isinstance(value, str)]
        if variable.baseline is not None:
            named.append(variable.baseline)
        if isinstance(variable.target_subjects, dict):
            named += variable.target_subjects
        return set(map(fold_name, named))

    @cached_property
    def _whole_answers(self) -> set[str]:
        """The folded answers that the plan spells out, and that are not cut at a separator inside them."""
        offered = map(fold_name, self.variable.options_presented or ())
        return {*self._named, *self._renamed, *offered, *(word for word in self._unknown if isinstance(word, str))}

    def _answers_in(self, cell: str) -> list[str]:
        """Return the answers in a cell, as they are written."""
        separator = self.variable.multi_select
        if separator is None:
            return [cell]
        pieces = cell.split(separator)
        answers = []
        while pieces:
            lengths = range(len(pieces), 1, -1)
            length = next((n for n in lengths if fold_name(separator.join(pieces[:n])) in self._whole_answers), 1)
            answers.append(separator.join(pieces[:length]).strip())
            pieces = pieces[length:]
        return answers

    def _labels_in(self, cell: str) -> list[str]:
        """Return a cell's answers after `map`, without those that the plan says mean "unknown"."""
        labels = []
        for answer in self._answers_in(cell):
            if fold_name(answer) in self._unknown or as_number(answer) in self._unknown:
                continue
            label = self._renamed.get(fold_name(answer), answer)
            if label and label != MISSING:
                labels.append(label)
        return labels

    # ---- What the data show

    def _groups_of(self, people_by_label: Mapping[str, int]) -> dict[str, str]:
        """Return the group of each label. A label that only says that there is no answer is left out."""
        group_count = len(set(map(fold_name, people_by_label)))
        if group_count > MAX_GROUPS:
            raise self._too_many_groups(group_count)
        non_answers = self._non_answers(people_by_label)
        if non_answers:
            self.notes.append(
                f"In {self.name}, {_quoted(non_answers)} {'was' if len(non_answers) == 1 else 'were'} read as "
                f'"unknown". To compare such people as a group, list the value in variables.{self.name}.keep.'
            )
        people = {label: count for label, count in people_by_label.items() if label not in non_answers}
        self._check_codes(people)

        spellings: dict[str, list[str]] = {}
        for label, key in spelling_keys(sorted(people), self.name, self.variable, self._named).items():
            spellings.setdefault(key, []).append(label)
        group_of_label: dict[str, str] = {}
        notes = []
        for _, alike in sorted(spellings.items()):
            group = self._usual_spelling(alike, people)
            group_of_label |= dict.fromkeys(alike, group)
            if len(alike) > 1:
                notes.append(f"In {self.name}, {_quoted(alike)} were read as one group, {group!r}.")
        self.notes += notes[:_MAX_NOTES]
        check_lookalikes(self.source, self.name, self.variable, group_of_label, people, self._named)
        return group_of_label

    def _usual_spelling(self, alike: Sequence[str], people: Mapping[str, int]) -> str:
        """Return a group's name: the plan's spelling, or else the commonest that is more than an initial."""

        def rank(label: str) -> tuple[bool, bool, int, str]:
            return fold_name(label) not in self._named, bare_word(label) in ("f", "m"), -people[label], label

        label = min(alike, key=rank)
        return next((new for new in self._renamed.values() if fold_name(new) == fold_name(label)), label)

    def _non_answers(self, people: Mapping[str, int]) -> list[str]:
        """Return the labels that only say that there is no answer, and ask about any that could also be a group."""
        if keeps_all(self.variable):
            return []
        unnamed = sorted(label for label in people if fold_name(label) not in self._named)
        non_answers = [label for label in unnamed if is_no_answer(label) and not (label == "-" and "+" in people)]
        two_sided = [label for label in unnamed if fold_name(label) in ("na", "none")]
        others = [fold_name(label) for label in people if label not in (*non_answers, *two_sided)]
        kind = apparent_kind(self.name, self.variable)
        doubtful = []
        for label in two_sided:
            is_group = _is_group(fold_name(label), kind, others)
            if is_group is None:
                doubtful.append(label)
            elif not is_group:
                non_answers.append(label)
        if doubtful:
            raise self._question_on_marks(doubtful, sum(people[label] for label in doubtful))
        return sorted(non_answers)

    def _question_on_marks(self, marks: Sequence[str], people: int) -> Question:
        """Return the question whether labels such as "NA" are groups."""
        section = ("variables", self.name)
        return Question(
            f"{self.source}: {self.name} is {' or '.join(map(repr, marks))} for {people:,} "
            f"{'person' if people == 1 else 'people'}, which could be a group or a missing value.",
            [
                Answer('it means "unknown"', section, {"missing": [*self.variable.missing, *marks]}),
                Answer("it is a group", section, {"keep": [*self.variable.keep, *marks]}),
            ],
        )

    def _check_codes(self, people: Mapping[str, int]) -> None:
        """Ask about labels that are impossible numbers, or codes such as the 9 among the 1 and 2 of sex."""
        numbers = {label: as_number(label) for label in people}
        counts = [people[label] for label, number in numbers.items() if number is not None]
        values = np.repeat(np.array([number for number in numbers.values() if number is not None], float), counts)
        check_numbers(self.source, self.name, self.variable, values, self._named, len(people) - len(counts))

    def _check_commas(self, people_by_cell: Mapping[str, int]) -> None:
        """Ask whether a comma is inside an answer, as in "Hispanic, Latino", if its two sides never occur apart."""
        if (self.variable.multi_select or "").strip() != ",":
            return
        answers_by_cell = {cell: self._answers_in(cell) for cell in people_by_cell}
        has_bare_commas = any(re.search(r",\S", cell) for cell in people_by_cell)
        phrases = _inseparable(answers_by_cell, people_by_cell, 1 if has_bare_commas else _FEWEST_PEOPLE_WITH_A_PHRASE)
        phrases = [pieces for pieces in phrases if not self._whole_answers.issuperset(map(fold_name, pieces))]
        if not phrases:
            return
        section, keep = ("variables", self.name), self.variable.keep
        wholes = [", ".join(pieces) for pieces in phrases]
        parts = [piece for pieces in phrases for piece in pieces]
        raise Question(
            f"{self.source}: commas separate the answers in {self.name}, but the parts of {_quoted(wholes)} never "
            "occur apart.",
            [
                Answer("the commas are inside an answer", section, {"keep": [*keep, *wholes]}),
                Answer("the parts are separate answers", section, {"keep": [*keep, *parts]}),
            ],
        )

    def _too_many_groups(self, count: int) -> InputError:
        """Return the error for a variable that has more distinct values than there may be groups."""
        return InputError(
            f"variables.{self.name}: {count:,} different values pass the limit of {MAX_GROUPS:,} groups. Cut a number "
            f"into `bins` or `quantiles` (or pass bins={{'{self.name}': [...]}} to evaluate), merge groups with `map`, "
            "or check that the column is not an id."
        )


def _is_group(word: str, kind: VariableKind | None, others: Sequence[str]) -> bool | None:
    """Return whether "na" or "none" is a group of a variable with these other groups, or None if it may be either.

    NA is also North America, Namibia and Native American, and "None" answers a question such as "Which glasses?".
    """
    if kind in ("sex", *MEASURED_KINDS) or name_for_values(others) == "sex":
        return False
    if word == "none":
        return None if kind in ("gender", "ethnicity") else kind in (None, "other")
    if kind == "gender" or all(as_number(other) is not None for other in others):
        return False
    return None if _REGIONS_BESIDE_NORTH_AMERICA.isdisjoint(others) else True


def _inseparable(
    answers_by_cell: Mapping[str, Sequence[str]], people_by_cell: Mapping[str, int], fewest_people: int
) -> list[tuple[str, ...]]:
    """Return the runs of answers that always come together, with a comma and a space between them."""
    people: Counter[str] = Counter()
    people_with_both: Counter[tuple[str, str]] = Counter()
    for cell, answers in answers_by_cell.items():
        people.update(dict.fromkeys(answers, people_by_cell[cell]))
        spaced = [(first, second) for first, second in pairwise(answers) if f"{first}, {second}" in cell]
        people_with_both.update(dict.fromkeys(spaced, people_by_cell[cell]))
    follower = {}
    for (first, second), count in people_with_both.items():
        if first != second and people[first] == people[second] == count >= fewest_people:
            follower[first] = second
    runs = []
    for first in sorted(follower.keys() - follower.values()):
        run = [first]
        while run[-1] in follower and follower[run[-1]] not in run:
            run.append(follower[run[-1]])
        runs.append(tuple(run))
    return runs


def non_answers_among(variable: Variable, cells: pl.Series) -> list[str]:
    """Return the cells of a column of numbers that only say that there is none, such as "NA"."""
    if keeps_all(variable):
        return []
    words = cells.filter(~cells.str.contains(r"[0-9]")).unique()
    return sorted(cell for cell in words if is_no_answer(cell) or fold_name(cell) in ("na", "none"))


def _quoted(labels: Collection[str]) -> str:
    """Return the first few labels in quotation marks."""
    return ", ".join(repr(label) for label in list(labels)[:_MAX_SPELLINGS_IN_NOTE])
