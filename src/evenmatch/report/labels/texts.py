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
_QUOTED_START = re.compile(r"""(?<![\w\[{=])["'“]""")
_QUOTED_END = re.compile(r"(?!\w)")
_BARE_START = re.compile(r"(?<![^\s(])")
_BARE_END = re.compile(r"[.,;:)]*(?:\s|$)")


def _any_of(texts: Iterable[str]) -> str:
    """Return a pattern that matches any of the texts, and the longest where several fit."""
    return "|".join(re.escape(text) for text in sorted(texts, key=len, reverse=True) if text) or _NOTHING


class FormulaLabels:
    """Puts labels into a regression's models and terms, such as "age + sex:age" or "sex[F]:age"."""

    def __init__(self, variables: Iterable[str], labels: Labels) -> None:
        self._replacements = {"(intercept)": "(intercept)", "log(": "log(", "bins(": "bins("}
        for name in variables:
            written, label = str(Factor(name)), labels.variable(name)
            self._replacements[written] = label
            for group in labels.groups_of(name):
                group_label = labels.group(name, group)
                self._replacements[f"{written}[{group}]"] = f"{label}[{group_label}]"
                self._replacements[f"{written})[{group}]"] = f"{label})[{group_label}]"  # As in "bins(age)[<30]".
        self._pattern = re.compile(_any_of(self._replacements))

    def labelled(self, formula: str) -> str:
        """Return a model or a term with labels for the names."""
        return self._pattern.sub(lambda match: self._replacements[match[0]], formula)


class SubgroupLabels:
    """Puts labels and units into the descriptions of subgroups, such as "sex = F and age > 61"."""

    def __init__(self, variables: Sequence[str], labels: Labels) -> None:
        self._labels = labels
        self._group_terms = {}
        for name in variables:
            for group in labels.groups_of(name):
                self._group_terms[f"{name} = {group}"] = f"{labels.variable(name)} = {labels.group(name, group)}"
        cut_term = rf"(?P<name>{_any_of(variables)}) (?P<sign><=|>) (?P<cut>\S+)"
        self._pattern = re.compile(rf"(?:^|(?<= and ))(?:{_any_of(self._group_terms)}|{cut_term})(?= and |$)")

    def labelled(self, description: str) -> str:
        """Return a description with labels and units."""
        return self._pattern.sub(self._labelled_term, description)

    def _labelled_term(self, term: re.Match[str]) -> str:
        name = term["name"]
        if name is None:
            return self._group_terms[term[0]]
        cut = with_unit(term["cut"], self._labels.unit(name))
        return f"{self._labels.variable(name)} {'over' if term['sign'] == '>' else 'up to'} {cut}"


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
    """Replaces some names in a text by their labels, in one pass.

    It looks up what stands at each place where a name could start, so that more names take no more time.
    """

    def __init__(self, labels_by_name: Mapping[str, str], as_in_files: Collection[str]) -> None:
        quoted = {}
        bare = {}
        for name, label in labels_by_name.items():
            quoted[f"“{name}”"] = f"“{label}”"
            if name not in as_in_files:
                quoted[repr(name)] = f"“{label}”" if "'" in label else f"'{label}'"
            if "_" in name or RANGE.fullmatch(name):
                bare[name] = label
        self._quoted = _Spellings(quoted, _QUOTED_START, _QUOTED_END)
        self._bare = _Spellings(bare, _BARE_START, _BARE_END)

    def replace(self, text: str) -> str:
        """Return the text with labels."""
        found = self._bare.found_in(text) | self._quoted.found_in(text)
        pieces = []
        done = 0
        for start, (end, label) in sorted(found.items()):
            if start >= done:
                pieces += [text[done:start], label]
                done = end
        return "".join([*pieces, text[done:]])


class _Spellings:
    """One way of writing names in a text, with the patterns that must match where such a name starts and ends."""

    def __init__(self, labels: Mapping[str, str], start: re.Pattern[str], end: re.Pattern[str]) -> None:
        self._labels = labels
        self._start = start
        self._end = end
        self._lengths: dict[str, set[int]] = {}
        """The lengths of the spellings, by their first character."""
        for spelling in labels:
            self._lengths.setdefault(spelling[0], set()).add(len(spelling))

    def found_in(self, text: str) -> dict[int, tuple[int, str]]:
        """Return the end and the label of the longest name at each place where one starts, by that place."""
        found = {}
        for match in self._start.finditer(text):
            start = match.start()
            for length in sorted(self._lengths.get(text[start : start + 1], ())):
                end = start + length
                if end <= len(text) and text[start:end] in self._labels and self._end.match(text, end):
                    found[start] = (end, self._labels[text[start:end]])
        return found
