"""Labels within the cells of a result that hold more than one name: formulas, descriptions of subgroups, and notes.

Nothing here reads English. Each function looks only for names that the result is known to have, in a form that cannot
be taken for anything else.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from evenmatch.plan.labels import MULTIPLE, RANGE, with_unit
from evenmatch.plan.regression import Factor
from evenmatch.report.labels.names import Labels
from evenmatch.result.base import grouped

_NOTHING = "(?!)"
"""A pattern that matches no text."""


def _any_of(texts: Iterable[str]) -> str:
    """Return a pattern that matches any of the texts, and the longest where several fit."""
    return "|".join(re.escape(text) for text in sorted(texts, key=len, reverse=True) if text) or _NOTHING


def labelled_formula(formula: str, variables: Iterable[str], labels: Labels) -> str:
    """Return a regression's model or term, such as "age + sex:age" or "sex[F]:age", with labels for the names."""
    replacements = {"(intercept)": "(intercept)", "log(": "log(", "bins(": "bins("}
    for name in variables:
        written, label = str(Factor(name)), labels.variable(name)
        replacements[written] = label
        for group in labels.groups_of(name):
            group_label = labels.group(name, group)
            replacements[f"{written}[{group}]"] = f"{label}[{group_label}]"
            replacements[f"{written})[{group}]"] = f"{label})[{group_label}]"  # As in "bins(age)[<30]".
    return re.sub(_any_of(replacements), lambda match: replacements[match[0]], formula)


def labelled_subgroup(description: str, variables: Iterable[str], labels: Labels) -> str:
    """Return the description of a subgroup, such as "sex = F and age > 61", with labels and units."""
    names = list(variables)
    group_terms = {}
    for name in names:
        for group in labels.groups_of(name):
            group_terms[f"{name} = {group}"] = f"{labels.variable(name)} = {labels.group(name, group)}"

    def labelled_term(term: re.Match[str]) -> str:
        name = term["name"]
        if name is None:
            return group_terms[term[0]]
        cut = with_unit(term["cut"], labels.unit(name))
        return f"{labels.variable(name)} {'over' if term['sign'] == '>' else 'up to'} {cut}"

    cut_term = rf"(?P<name>{_any_of(names)}) (?P<sign><=|>) (?P<cut>\S+)"
    return re.sub(rf"(?:^|(?<= and ))(?:{_any_of(group_terms)}|{cut_term})(?= and |$)", labelled_term, description)


class NoteLabels:
    """Puts labels into the sentences that were worded during the analysis.

    It replaces a name in “curved quotes”, and a bare name that cannot be an ordinary word: one with an underscore, or a
    range such as <45. 'Straight quotes' also hold what a file says, such as a column's name or a spelling of a group,
    so there it replaces only what cannot be meant that way. A name within a plan key or an argument is left, since the
    user has to type it. So is a name that could stand for two things with different labels.
    """

    def __init__(self, labels: Labels, columns: Collection[str] = ()) -> None:
        """`columns` are the names of the columns that the notes may speak of."""
        self._labels = labels
        self._columns = columns
        self._replacers: dict[tuple[str, ...], _Replacer] = {}

    def labelled(self, note: str, variables: Sequence[str]) -> str:
        """Return a note with labels. `variables` are those that it is about, or none if that is not known."""
        key = tuple(variables)
        if key not in self._replacers:
            self._replacers[key] = self._replacer(variables)
        return self._replacers[key].replace(note)

    def _replacer(self, variables: Sequence[str]) -> "_Replacer":
        labels = self._labels
        meanings = [*labels.systems.items(), *labels.variables.items()]
        as_in_files = set(self._columns)
        for variable in variables or list(labels.variables):
            for group in labels.groups_of(variable):
                meanings.append((group, labels.group(variable, group)))
                is_made_by_us = group == MULTIPLE or RANGE.fullmatch(group)
                if not variables and not is_made_by_us:
                    as_in_files.add(group)
        labels_by_name = grouped(set(meanings), lambda meaning: meaning[0])
        unambiguous = {name: label for name, label in meanings if label != name and len(labels_by_name[name]) == 1}
        return _Replacer(unambiguous, as_in_files)


class _Replacer:
    """Replaces some names in a text by their labels, in one pass."""

    def __init__(self, labels_by_name: Mapping[str, str], as_in_files: Collection[str]) -> None:
        self._quoted = {}
        self._bare = {}
        for name, label in labels_by_name.items():
            self._quoted[f"“{name}”"] = f"“{label}”"
            if name not in as_in_files:
                self._quoted[repr(name)] = f"“{label}”" if "'" in label else f"'{label}'"
            if "_" in name or RANGE.fullmatch(name):
                self._bare[name] = label
        quoted = rf"(?<![\w\[{{=])(?:{_any_of(self._quoted)})(?!\w)"
        bare = rf"(?<![^\s(])(?:{_any_of(self._bare)})(?=[.,;:)]*(?:\s|$))"
        self._pattern = re.compile(f"{quoted}|{bare}")

    def replace(self, text: str) -> str:
        """Return the text with labels."""
        return self._pattern.sub(lambda match: self._quoted.get(match[0]) or self._bare[match[0]], text)
