"""The subgroups that a search looks at. They are fixed before any outcome is seen.

An *attribute* is one variable, and each person has one *level* of it. A *term* is a condition on one attribute, such as
`sex = F` or `age > 61`. A *candidate* is a conjunction of up to three terms on different attributes.

People who have the same level of every attribute share a *profile*. Each choice of up to three attributes gives a
cross-classification, a *table*, and the profiles that agree on those attributes share a *cell* of it. A sum over each
candidate's people goes from people to profiles, then to cells, then to candidates, which costs far less than going
there in one step.

The search is tested by permutation. A *shuffle* deals the profiles out to the people anew, while each person keeps
their own trials and errors.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse import block_diag, csr_array, vstack

from evenmatch._arrays import Bools, Floats, Ints

MOST_TERMS = 3
_QUINTILES = (0.2, 0.4, 0.6, 0.8)
_NO_TERM = -1


@dataclass(frozen=True)
class Attribute:
    """One variable, and the terms that a subgroup can take from it, such as `sex = F` or `age > 61`."""

    name: str
    codes: Ints
    """Each person's level."""
    terms: tuple[str, ...]
    """Each term as text, such as "sex = F"."""
    terms_met: Ints
    """A row for each level, with the positions in `terms` of the terms that the level meets, padded with -1."""

    @classmethod
    def categorical(cls, name: str, codes: Ints, labels: Sequence[str]) -> "Attribute":
        """Return an attribute with a term for each label.

        `codes` holds each person's position in `labels`. The code `len(labels)` is a missing value, and meets no term.
        """
        terms = tuple(f"{name} = {label}" for label in labels)
        terms_met = np.append(np.arange(len(labels)), _NO_TERM)[:, None]
        return cls(name, codes, terms, terms_met)

    @classmethod
    def continuous(cls, name: str, values: Floats) -> "Attribute":
        """Return an attribute with a term for either side of each quintile. NaN, a missing value, meets no term."""
        known = values[~np.isnan(values)]
        cuts = np.unique(np.quantile(known, _QUINTILES, method="inverted_cdf")) if len(known) else known
        terms = []
        for cut in cuts:
            terms += [f"{name} <= {cut:.12g}", f"{name} > {cut:.12g}"]

        # A value's level is the number of cuts below it. At cut k it meets term 2k, or term 2k + 1 if it is above.
        levels = np.arange(len(cuts) + 1)
        cut_numbers = np.arange(len(cuts))
        met_by_known = np.where(levels[:, None] > cut_numbers, 2 * cut_numbers + 1, 2 * cut_numbers)
        terms_met = np.vstack([met_by_known, np.full(len(cuts), _NO_TERM)])
        missing_level = len(levels)
        codes = np.where(np.isnan(values), missing_level, np.searchsorted(cuts, values))
        return cls(name, codes, tuple(terms), terms_met)

    def take(self, people: Ints) -> "Attribute":
        """Return the attribute of only the people at these positions."""
        return replace(self, codes=self.codes[people])

    def meets(self, term: int) -> Bools:
        """Return, for each person, whether they meet the term at this position."""
        return np.asarray((self.terms_met == term).any(axis=1)[self.codes])


class TooManyCandidatesError(ValueError):
    """There are more subgroups than the caller allows."""


class _TermName(NamedTuple):
    """A term as a reader sees it: the name of its attribute, and its words."""

    attribute: str
    words: str


def distinct_combinations(columns: Sequence[Ints]) -> tuple[Ints, Ints]:
    """Number the distinct combinations of several columns of codes.

    Return the first row that has each combination, and the number of each row's combination.
    """
    first_rows = np.zeros(1, np.intp)
    numbers = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        keys = numbers * (int(column.max(initial=0)) + 1) + column
        _, first_rows, numbers = np.unique(keys, return_index=True, return_inverse=True)
    return first_rows, numbers


@dataclass(frozen=True)
class CandidateSubgroups:
    """All the candidates of one search, which are known by their positions."""

    profiles: Ints
    """Each person's profile."""
    term_names: Sequence[_TermName]
    """The terms that any candidate has. The term number `len(term_names)` is the *filler*, a term that everyone
    meets."""
    meets: Bools
    """By term, with the filler last, and by profile: whether the profile meets the term."""
    terms: Ints
    """A row for each candidate, with the numbers of its terms. A row with fewer than three is padded with the
    filler."""
    to_cells: csr_array
    """By cell and profile, 1 where the profile is in the cell. It has the cells of every table."""
    from_cells: csr_array
    """By candidate and cell, 1 where the cell is part of the candidate."""

    @classmethod
    def of(
        cls, attributes: Sequence[Attribute], least: int, most: int, fixed: Collection[str] = ()
    ) -> "CandidateSubgroups | None":
        """Return the candidates that these attributes give, or None if there is none.

        Where several candidates hold the same people, only one is kept: the first of those with the fewest terms.

        Args:
            attributes: The attributes of the people who are searched.
            least: The fewest people that a candidate may have inside it, and outside it.
            most: Raise `TooManyCandidatesError` at more candidates than this.
            fixed: The names of attributes that are not shuffled. A candidate needs a term on some other attribute.
        """
        first_people, profiles = distinct_combinations([attribute.codes for attribute in attributes])
        by_profile = [attribute.take(first_people) for attribute in attributes]
        profile_sizes = np.bincount(profiles)
        # The terms of all attributes are numbered one after another, and the filler comes last.
        first_terms = np.cumsum([0, *(len(attribute.terms) for attribute in attributes)])
        filler = first_terms[-1]

        tables = []
        count = 0
        for chosen in _attribute_sets(by_profile, fixed):
            table = _Conjunctions.of([by_profile[index] for index in chosen]).large_enough(profile_sizes, least)
            count += len(table.terms)
            if count > most:
                raise TooManyCandidatesError
            padding = ((0, 0), (0, MOST_TERMS - len(chosen)))
            numbered_terms = np.pad(table.terms + first_terms[list(chosen)], padding, constant_values=filler)
            tables.append(table._replace(terms=numbered_terms))
        if not count:
            return None
        conjunctions = _Conjunctions.stacked(tables).without_duplicates()

        # Only the terms that are in use are kept, and they are numbered anew.
        used_terms, new_numbers = np.unique(np.append(conjunctions.terms, filler), return_inverse=True)
        term_names, meets = _describe_terms(by_profile, set(used_terms.tolist()))
        return cls(
            profiles,
            term_names,
            meets=np.array([*meets, np.ones(len(profile_sizes), bool)]),
            terms=new_numbers[:-1].reshape(-1, MOST_TERMS),
            to_cells=conjunctions.to_cells.astype(np.float64),
            from_cells=conjunctions.from_cells.astype(np.float64),
        )

    def __len__(self) -> int:
        return len(self.terms)

    def description(self, index: int) -> str:
        """Return a candidate in words, such as "sex = F and age > 61"."""
        return " and ".join(name.words for name in self._names_of(index))

    def variables(self, index: int) -> list[str]:
        """Return the names of the attributes that a candidate has terms on."""
        return [name.attribute for name in self._names_of(index)]

    def _names_of(self, index: int) -> list[_TermName]:
        """Return a candidate's terms, without the filler."""
        return [self.term_names[term] for term in self.terms[index] if term < len(self.term_names)]

    def inside(self, index: int) -> Bools:
        """Return, for each person, whether they are in a candidate."""
        profile_is_inside = self.meets[self.terms[index]].all(axis=0)
        return np.asarray(profile_is_inside[self.profiles])

    def sums(self, shuffles: Ints, values: Floats) -> Floats:
        """Return the sum of people's `values` inside each candidate (rows), under each shuffle (columns).

        `shuffles` has a row for each shuffle, with the profile that it gives each person.
        """
        profile_count = self.meets.shape[1]
        by_profile = np.column_stack([np.bincount(profiles, values, profile_count) for profiles in shuffles])
        return np.asarray(self.from_cells @ (self.to_cells @ by_profile))

    def pairs_inside(self, first: Ints, second: Ints) -> Ints:
        """Return how many pairs of people lie wholly inside each candidate, given the two profiles of each pair."""
        both_meet = self.meets.take(first, axis=1) & self.meets.take(second, axis=1)
        # For speed, each term's row is packed with one bit to a pair, in words of 64 bits.
        packed = np.packbits(both_meet, axis=1)
        words = np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))).view(np.uint64)
        inside = words[self.terms[:, 0]]
        for position in range(1, MOST_TERMS):
            inside &= words[self.terms[:, position]]
        return np.asarray(np.bitwise_count(inside).sum(axis=1, dtype=np.int64))


class _Conjunctions(NamedTuple):
    """Some conjunctions of terms, with the two matrices of ones that add up profiles into them."""

    terms: Ints
    """A row for each conjunction, with its terms."""
    to_cells: csr_array
    """By cell and profile."""
    from_cells: csr_array
    """By conjunction and cell."""

    @classmethod
    def of(cls, attributes: Sequence[Attribute]) -> "_Conjunctions":
        """Return every conjunction of one term from each of these attributes that at least one person meets.

        The attributes must have a code for each profile, and not for each person. In the result, a term is given by its
        position among its own attribute's terms.
        """
        first_profiles, cell_of_profile = distinct_combinations([attribute.codes for attribute in attributes])
        cell_count, profile_count = len(first_profiles), len(cell_of_profile)

        # List each cell once for every conjunction that it meets, adding one attribute's term at a time.
        cells = np.arange(cell_count)
        terms = np.empty((cell_count, 0), np.intp)
        for attribute in attributes:
            terms_met = attribute.terms_met[attribute.codes[first_profiles[cells]]]
            rows, columns = np.nonzero(terms_met != _NO_TERM)
            cells = cells[rows]
            terms = np.column_stack([terms[rows], terms_met[rows, columns]])

        first_rows, conjunction_of_row = distinct_combinations(list(terms.T))
        return cls(
            terms[first_rows],
            to_cells=_matrix_of_ones(cell_of_profile, np.arange(profile_count), (cell_count, profile_count)),
            from_cells=_matrix_of_ones(conjunction_of_row, cells, (len(first_rows), cell_count)),
        )

    @classmethod
    def stacked(cls, tables: Sequence["_Conjunctions"]) -> "_Conjunctions":
        """Return the conjunctions of several tables together."""
        return cls(
            np.concatenate([table.terms for table in tables]),
            to_cells=csr_array(vstack([table.to_cells for table in tables])),
            from_cells=csr_array(block_diag([table.from_cells for table in tables])),
        )

    def large_enough(self, profile_sizes: Ints, least: int) -> "_Conjunctions":
        """Return the conjunctions with at least `least` people inside and as many outside, dropping unused cells."""
        people_inside = self.from_cells @ (self.to_cells @ profile_sizes)
        kept = np.flatnonzero((people_inside >= least) & (people_inside <= profile_sizes.sum() - least))
        from_cells = self.from_cells[kept]
        used_cells = np.flatnonzero(from_cells.sum(axis=0))
        return _Conjunctions(self.terms[kept], self.to_cells[used_cells], from_cells[:, used_cells])

    def without_duplicates(self) -> "_Conjunctions":
        """Return only the first of any conjunctions that hold the same people."""
        # Each profile gets a random whole number. These add exactly, so the same people have the same sum.
        profile_count = self.to_cells.shape[1]
        tokens = np.random.default_rng(0).integers(2**62 // profile_count, size=profile_count)
        _, first_with_sum = np.unique(self.from_cells @ (self.to_cells @ tokens), return_index=True)
        kept = np.sort(first_with_sum)
        return _Conjunctions(self.terms[kept], self.to_cells, self.from_cells[kept])


def _attribute_sets(attributes: Sequence[Attribute], fixed: Collection[str]) -> Iterator[tuple[int, ...]]:
    """Yield the positions of each set of up to three attributes that are not all `fixed`, the smallest sets first."""
    with_terms = [index for index, attribute in enumerate(attributes) if attribute.terms]
    for size in range(1, MOST_TERMS + 1):
        for chosen in combinations(with_terms, size):
            if any(attributes[index].name not in fixed for index in chosen):
                yield chosen


def _describe_terms(attributes: Sequence[Attribute], wanted: Collection[int]) -> tuple[list[_TermName], list[Bools]]:
    """Return the name of each `wanted` term, and which profiles meet it.

    `wanted` holds term numbers, which count through the first attribute's terms, then the second's, and so on.
    """
    names = []
    meets = []
    number = 0
    for attribute in attributes:
        for position, words in enumerate(attribute.terms):
            if number in wanted:
                names.append(_TermName(attribute.name, words))
                meets.append(attribute.meets(position))
            number += 1
    return names, meets


def _matrix_of_ones(rows: Ints, columns: Ints, shape: tuple[int, int]) -> csr_array:
    """Return a sparse matrix with a 1 at each of these places."""
    return csr_array((np.ones(len(rows), np.int64), (rows, columns)), shape=shape)
