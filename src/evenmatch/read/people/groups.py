"""From people's values to groups: by label, by bin, or by crossing other groupings.

Labels that differ only in case or spaces are merged, under the spelling that most people have. Labels that differ in
more than that stay apart, with a note if they seem to mean the same.

- A *variable* is a demographic attribute, such as sex, that the user's plan defines. Its `map` renames labels.
- A `Grouping` holds a variable's group `labels` and, as `codes`, each person's position in those labels.
- `MISSING` is the label of the people who have no value.
- *Folded* text (`fold_name`) is in lower case with its spacing made regular, so that spellings can be compared.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from evenmatch._arrays import Floats, Ints
from evenmatch.errors import InputError
from evenmatch.plan.labels import MISSING, MULTIPLE
from evenmatch.plan.variables import MAX_GROUPS, Variable, bin_labels, crossed_label
from evenmatch.read.formats.container import fold_name
from evenmatch.read.people.population import Grouping

_MAX_SPELLINGS = 50 * MAX_GROUPS
"""A column with more distinct cells than this, beyond those in the variable's `map`, is refused before any are
merged."""
_MAX_SPELLINGS_IN_NOTE = 5
_MAX_NOTES = 20
_SYNONYMS = {"woman": "female", "women": "female", "females": "female", "man": "male", "men": "male", "males": "male"}


def same_groups(labels: Iterable[str]) -> list[list[str]]:
    """Return the sets of two or more labels that probably mean one group, such as ["F", "Female", "woman"].

    Such labels differ only in case or punctuation, or are synonyms, or one is the other's initial.
    """
    labels_by_word: dict[str, list[str]] = {}
    for label in sorted(labels, key=fold_name):
        labels_by_word.setdefault(_bare_word(label), []).append(label)

    words = [word for word in labels_by_word if len(word) > 2 and word.isalpha() and not _is_roman_numeral(word)]
    words_by_initial = {}
    for initial in labels_by_word:
        if len(initial) == 1 and initial.isalpha():
            words_by_initial[initial] = [word for word in words if word[0] == initial]
    # If some one-letter label is the initial of no other label, the letters are taken for names in their own right:
    # among A, B, O and Other, O does not mean Other. F and M are still matched with female and male.
    letters_are_initials = all(words_by_initial.values())
    for initial, full_words in words_by_initial.items():
        if len(full_words) == 1 and (letters_are_initials or full_words[0] in _SYNONYMS.values()):
            labels_by_word[initial] += labels_by_word.pop(full_words[0])
    return [alike for alike in labels_by_word.values() if len(alike) > 1]


def _bare_word(label: str) -> str:
    """Return a label without its case and punctuation, and with a synonym replaced by the usual word."""
    word = unicodedata.normalize("NFKC", fold_name(label)).rstrip(".,;:")
    word = re.sub(r"(?<=\D)[-_](?=\D)", " ", word)
    # Only words of two letters or more are joined, since I-II is not III.
    word = re.sub(r"(?<=[^\W\d]{2}) (?=[^\W\d]{2})", "", word)
    return _SYNONYMS.get(word, word)


def _is_roman_numeral(word: str) -> bool:
    """Return whether a word has only the letters of small Roman numerals, as the Fitzpatrick types do."""
    return set(word) <= set("ivx")


def group_labels(
    name: str, variable: Variable, text: pl.Series, person: Ints, missing: Sequence[str | float]
) -> tuple[pl.Series, list[str]]:
    """Return each row's group label, null where it has none, and notes for the user on the spellings.

    `name` is the variable's name, and `text` holds its cell in each row. `person` numbers the person of each row, so
    that a spelling is counted once for each person. `missing` lists the values that mean "unknown".
    """
    people_by_cell = pl.DataFrame({"text": text, "person": person}).drop_nulls().unique()["text"].value_counts()
    if len(people_by_cell) > _MAX_SPELLINGS + len(variable.map):
        raise _too_many_groups(name, len(people_by_cell))
    unknown = {fold_name(value) if isinstance(value, str) else value for value in (*missing, MISSING)}
    renamed = {fold_name(old): new.strip() for old, new in variable.map.items()}

    label_of_cell: dict[str, str | None] = {}
    # For each group, by its folded label: how many people have each spelling.
    spellings: dict[str, dict[str, int]] = {}
    for cell, people in people_by_cell.iter_rows():
        label = _label_of_cell(cell, variable.multi_select, renamed, unknown)
        label_of_cell[cell] = label
        if label is not None:
            counts = spellings.setdefault(fold_name(label), {})
            counts[label] = counts.get(label, 0) + people
    if len(spellings) > MAX_GROUPS:
        raise _too_many_groups(name, len(spellings))
    if not label_of_cell:
        return text, []

    chosen = {group: _commonest(counts) for group, counts in spellings.items()}
    # The spelling in the plan's `map` wins over the data's.
    chosen |= {fold_name(label): label for label in renamed.values()}
    group_of_cell = {cell: None if label is None else chosen[fold_name(label)] for cell, label in label_of_cell.items()}
    labels = text.replace_strict(group_of_cell, default=None, return_dtype=pl.String)
    return labels, _spelling_notes(name, spellings, chosen)


def _label_of_cell(
    cell: str, separator: str | None, renamed: Mapping[str, str], unknown: set[str | float]
) -> str | None:
    """Return the label that a cell gives: its one answer, `MULTIPLE` for several, or None for no known answer.

    `separator` divides the answers of a multi-select question, and is None for other questions. `renamed` maps a folded
    answer to its new label. `unknown` holds the folded words and the numbers that mean "unknown".
    """
    if separator is None or fold_name(cell) in renamed:
        answers = [cell]
    else:
        answers = [answer.strip() for answer in cell.split(separator)]
    labels = []
    for answer in answers:
        if fold_name(answer) in unknown or _as_number(answer) in unknown:
            continue
        label = renamed.get(fold_name(answer), answer)
        if label and label != MISSING:
            labels.append(label)
    if len({fold_name(label) for label in labels}) > 1:
        return MULTIPLE
    return labels[0] if labels else None


def _as_number(text: str) -> float | None:
    """Return the number that some text holds, or None."""
    try:
        return float(text)
    except ValueError:
        return None


def _commonest(counts: Mapping[str, int]) -> str:
    """Return the spelling with the highest count. A tie goes to the first in sorted order."""
    return min(counts, key=lambda spelling: (-counts[spelling], spelling))


def _spelling_notes(name: str, spellings: Mapping[str, Mapping[str, int]], chosen: Mapping[str, str]) -> list[str]:
    """Return notes on the spellings that were merged, and on the groups that perhaps should be merged.

    Both mappings are keyed by a group's folded label. `spellings` gives how many people have each spelling of the
    group, and `chosen` gives the spelling that is shown.
    """
    notes = []
    for group, counts in sorted(spellings.items()):
        if len(counts) > 1:
            notes.append(f"In {name}, {_quoted(sorted(counts))} were read as one group, {chosen[group]!r}.")
    for alike in same_groups(chosen[group] for group in spellings):
        notes.append(
            f"In {name}, {_quoted(alike)} are separate groups. If they are one, merge them in variables.{name}.map."
        )
    return notes[:_MAX_NOTES]


def _quoted(labels: Sequence[str]) -> str:
    """Return the first few labels in quotation marks, for a note."""
    return ", ".join(repr(label) for label in labels[:_MAX_SPELLINGS_IN_NOTE])


def _too_many_groups(name: str, count: int) -> InputError:
    """Return the error for a variable that has more distinct values than there may be groups."""
    return InputError(
        f"variables.{name}: {count:,} different values pass the limit of {MAX_GROUPS:,} groups. Cut a number into "
        f"`bins` or `quantiles` (or pass bins={{'{name}': [...]}} to evaluate), merge groups with `map`, or check that "
        "the column is not an id."
    )


def categorical(name: str, labels: pl.Series, values: Floats | None = None) -> Grouping:
    """Return the grouping in which each distinct label is a group.

    `labels` has each person's label, and null puts a person in `MISSING`. `values` has each person's value as a number,
    if the labels are measurements such as ages.
    """
    groups = labels.drop_nulls().unique().sort().to_list()
    if labels.has_nulls():
        groups.append(MISSING)
    codes = labels.fill_null(MISSING).cast(pl.Enum(groups)).to_physical().to_numpy()
    return Grouping(name, tuple(groups), codes.astype(np.intp), values)


def quantile_edges(values: Floats, groups: int) -> list[float]:
    """Return the bin edges that cut the values most evenly into `groups` bins, ignoring NaN.

    Each edge is an observed value, the lowest of the bin above it, so equal values stay together.
    """
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return quantile_edges_of_counts(distinct, counts, groups)


def quantile_edges_of_counts(distinct: Floats, counts: Ints, groups: int) -> list[float]:
    """Return the edges of `groups` quantile bins, given the ascending distinct values and how often each occurs.

    For k = 1, ..., groups - 1, the edge is the value for which the share of observations below it is nearest to k /
    groups. There are fewer edges than `groups - 1` if one value is the nearest for several k.
    """
    if len(distinct) < 2:
        return []
    count_below = np.cumsum(counts)[:-1]
    cuts = set()
    for quantile in range(1, groups):
        # Both terms are multiplied by `groups`, so that they stay whole numbers.
        distance = np.abs(count_below * groups - counts.sum() * quantile)
        cuts.add(int(distance.argmin()))
    return [float(distinct[cut + 1]) for cut in sorted(cuts)]


def binned(name: str, values: Floats, edges: Sequence[float]) -> Grouping:
    """Return the grouping of people's values into the bins between `edges`.

    A value on an edge is in the bin above it, and NaN is in `MISSING`. Bins with nobody in them are left out.
    """
    labels = [*bin_labels(edges), MISSING]
    bounds = [*pairwise([None, *edges, None]), (None, None)]  # None is an open end. The last pair is for `MISSING`.
    bins = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values, side="right"))
    occupied, codes = np.unique(bins, return_inverse=True)
    return Grouping(name, tuple(labels[i] for i in occupied), codes, values, tuple(bounds[i] for i in occupied))


def crossed(name: str, parts: Sequence[Grouping]) -> Grouping:
    """Return the intersection of some groupings, such as sex by age, with a group for each combination that occurs.

    A person who lacks a value in any of the groupings is in `MISSING`.
    """
    people = len(parts[0].codes)
    codes = np.zeros(people, np.intp)
    lacks_value = np.zeros(people, np.bool_)
    for part in parts:
        # Renumbering after each part keeps the codes below the number of people.
        _, codes = np.unique(codes * len(part.labels) + part.codes, return_inverse=True)
        lacks_value |= np.array([label == MISSING for label in part.labels])[part.codes]
    # Those who lack a value get the code `people`, which is above all other codes, and so form the last group.
    _, first_members, codes = np.unique(np.where(lacks_value, people, codes), return_index=True, return_inverse=True)
    if lacks_value.any():
        first_members = first_members[:-1]
    if len(first_members) > MAX_GROUPS:
        raise InputError(
            f"intersections: {name} has {len(first_members):,} groups, which passes the limit of {MAX_GROUPS:,}. Cross "
            "fewer variables, or merge their groups."
        )
    labels = []
    for person in first_members:
        labels.append(crossed_label(part.labels[part.codes[person]] for part in parts))
    if lacks_value.any():
        labels.append(MISSING)
    return Grouping(name, tuple(labels), codes)
