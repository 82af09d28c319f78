"""The subgroups that a search looks at. They are fixed before any outcome is seen."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.sparse import block_diag, csr_array, vstack

from evenmatch._arrays import Bools, Floats, Ints

MOST_TERMS = 3
_QUINTILES = (0.2, 0.4, 0.6, 0.8)


@dataclass(frozen=True)
class Attribute:
    """One variable, and the terms that a subgroup can take from it, such as `sex = F` or `age > 61`."""

    name: str
    codes: Ints
    """Each person's level."""
    terms: tuple[str, ...]
    met: Ints
    """For each level, the terms that it meets, padded with -1."""

    @classmethod
    def categorical(cls, name: str, codes: Ints, labels: Sequence[str]) -> "Attribute":
        """A code past the labels is a missing value, which meets no term."""
        met = np.append(np.arange(len(labels)), -1)[:, None]
        return cls(name, codes, tuple(f"{name} = {label}" for label in labels), met)

    @classmethod
    def continuous(cls, name: str, values: Floats) -> "Attribute":
        """Either side of each quintile. NaN meets no term."""
        known = values[~np.isnan(values)]
        cuts = np.unique(np.quantile(known, _QUINTILES, method="inverted_cdf")) if len(known) else known
        steps = np.arange(len(cuts))
        met = np.vstack([2 * steps + (np.arange(len(cuts) + 1)[:, None] > steps), np.full(len(cuts), -1)])
        terms = tuple(f"{name} {sign} {cut:.12g}" for cut in cuts for sign in ("<=", ">"))
        return cls(name, np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values)), terms, met)

    def take(self, people: Ints) -> "Attribute":
        return replace(self, codes=self.codes[people])


class TooManyCandidatesError(ValueError):
    """There are more subgroups than the caller allows."""


def combined(codes: Sequence[Ints]) -> tuple[Ints, Ints]:
    """The distinct combinations of several codes: an example of each, and everyone's combination."""
    examples, joint = np.zeros(1, np.intp), np.zeros(len(codes[0]), np.intp)
    for column in codes:
        keys = joint * (int(column.max(initial=0)) + 1) + column
        _, examples, joint = np.unique(keys, return_index=True, return_inverse=True)
    return examples, joint


@dataclass(frozen=True)
class Candidates:
    """Conjunctions of up to three terms on different attributes. People with the same levels share a profile."""

    profiles: Ints
    """Each person's."""
    names: Sequence[tuple[str, str]]
    """The attribute and the words of each term in use. After them comes one that everyone meets."""
    meets: Bools
    """By term and profile."""
    terms: Ints
    """Three to a candidate."""
    to_cells: csr_array
    """From profiles to the cells of every table of up to three attributes."""
    from_cells: csr_array
    """From those cells to candidates. The two steps cost far less than one from profiles to candidates."""

    @classmethod
    def of(
        cls, attributes: Sequence[Attribute], least: int, most: int, fixed: Collection[str] = ()
    ) -> "Candidates | None":
        """Those with `least` people inside and outside, and a term on an attribute that is not `fixed`.

        Of several that hold the same people, only the first of the shortest is kept.
        """
        examples, profiles = combined([attribute.codes for attribute in attributes])
        attributes = [attribute.take(examples) for attribute in attributes]
        sizes, count = np.bincount(profiles), 0
        offsets = np.cumsum([0, *(len(attribute.terms) for attribute in attributes)])
        terms, to_cells, from_cells = [], [], []
        for chosen in _subsets(attributes, fixed):
            own, cells, members = _table([attributes[index] for index in chosen])
            inside = members @ (cells @ sizes)
            kept = np.flatnonzero((inside >= least) & (inside <= len(profiles) - least))
            if (count := count + len(kept)) > most:
                raise TooManyCandidatesError
            used = np.flatnonzero(members[kept].sum(axis=0))
            padding = ((0, 0), (0, MOST_TERMS - len(chosen)))
            terms.append(np.pad(own[kept] + offsets[list(chosen)], padding, constant_values=offsets[-1]))
            to_cells.append(cells[used])
            from_cells.append(members[kept][:, used])
        if not count:
            return None
        cells, members = csr_array(vstack(to_cells)), csr_array(block_diag(from_cells))
        # Whole numbers add exactly, so two candidates with the same people have the same sum of random ones.
        tokens = np.random.default_rng(0).integers(2**62 // len(sizes), size=len(sizes))
        distinct = np.sort(np.unique(members @ (cells @ tokens), return_index=True)[1])
        in_use, places = np.unique(np.append(np.concatenate(terms)[distinct], offsets[-1]), return_inverse=True)
        named = [(attribute, term) for attribute in attributes for term in range(len(attribute.terms))]
        used_terms = [named[index] for index in in_use[:-1]]
        meets = [(attribute.met == term).any(axis=1)[attribute.codes] for attribute, term in used_terms]
        return cls(
            profiles, [(attribute.name, attribute.terms[term]) for attribute, term in used_terms],
            np.array([*meets, np.ones(len(sizes), bool)]), places[:-1].reshape(-1, MOST_TERMS),
            cells.astype(np.float64), members[distinct].astype(np.float64),
        )  # fmt: skip

    def __len__(self) -> int:
        return len(self.terms)

    def description(self, index: int) -> str:
        return " and ".join(self.names[term][1] for term in self.terms[index] if term < len(self.names))

    def variables(self, index: int) -> list[str]:
        return [self.names[term][0] for term in self.terms[index] if term < len(self.names)]

    def inside(self, index: int) -> Bools:
        """For each person."""
        return np.asarray(self.meets[self.terms[index]].all(axis=0)[self.profiles])

    def sums(self, profiles: Ints, values: Floats) -> Floats:
        """Each person's value, summed by candidate (rows) for several ways to deal out the profiles (columns)."""
        by_profile = np.column_stack([np.bincount(dealt, values, self.meets.shape[1]) for dealt in profiles])
        return np.asarray(self.from_cells @ (self.to_cells @ by_profile))

    def pairs_inside(self, first: Ints, second: Ints) -> Ints:
        """From the two profiles of some pairs, how many lie wholly in each candidate."""
        both = np.packbits(self.meets.take(first, axis=1) & self.meets.take(second, axis=1), axis=1)
        words = np.pad(both, ((0, 0), (0, -both.shape[1] % 8))).view(np.uint64)
        inside = words[self.terms[:, 0]]
        for terms in self.terms.T[1:]:
            inside &= words[terms]
        return np.asarray(np.bitwise_count(inside).sum(axis=1, dtype=np.int64))


def _subsets(attributes: Sequence[Attribute], fixed: Collection[str]) -> Iterator[tuple[int, ...]]:
    usable = [index for index, attribute in enumerate(attributes) if attribute.terms]
    for size in range(1, MOST_TERMS + 1):
        for chosen in combinations(usable, size):
            if any(attributes[index].name not in fixed for index in chosen):
                yield chosen


def _table(attributes: Sequence[Attribute]) -> tuple[Ints, csr_array, csr_array]:
    """The conjunctions that hold anyone, the cell of each profile, and the cells of each conjunction."""
    examples, cell_of = combined([attribute.codes for attribute in attributes])
    cells, terms = np.arange(len(examples)), np.empty((len(examples), 0), np.intp)
    for attribute in attributes:
        met = attribute.met[attribute.codes[examples[cells]]]
        rows, columns = np.nonzero(met >= 0)
        cells, terms = cells[rows], np.column_stack([terms[rows], met[rows, columns]])
    first, conjunction = combined(list(terms.T))
    return (
        terms[first],
        _ones(cell_of, np.arange(len(cell_of)), (len(examples), len(cell_of))),
        _ones(conjunction, cells, (len(first), len(examples))),
    )


def _ones(rows: Ints, columns: Ints, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(rows), np.int64), (rows, columns)), shape=shape)
