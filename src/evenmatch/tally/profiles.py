"""Packing several variables together, so that one count of the trials serves them all.

Take a pack of the variables sex and site.

- A *profile* is one person's combination of groups, such as (F, north). Counting by profile costs the same for sex,
  site and their intersection as for sex alone.
- The *kind* of a pair of people says which groups they share, such as "both F, at different sites".
- The *pattern* of a pair says only on which variables they agree, such as "same sex, different sites". A person's own
  counts need no more than this, since the person's groups are known.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenmatch._arrays import Bools, Ints
from evenmatch.read.people.population import Grouping
from evenmatch.tally import kernel
from evenmatch.tally.hashing import scramble
from evenmatch.tally.kernel import FOLDS

_MOST_PROFILES = 16
"""A variable joins a pack only if the pack then has at most this many profiles, or no more than it had."""
_MANY_VARIABLES = 24
"""With more variables than this, packs have half as many profiles. The tables of them all then take half the memory."""
_MOST_PROFILES_TIMES_SUBJECTS = 1 << 23
"""Each subject has counts for every profile of partner. To bound their memory, the limit on a pack's profiles is
lowered where the number of profiles times the number of subjects would exceed this."""
_MOST_TABULATED = 1024
"""A variable with more groups than this stays alone, since a pack of several needs a table of all pairs of profiles."""


@dataclass(frozen=True)
class PairKinds:
    """The kinds of pair that a pack's profiles can form."""

    table: Ints
    """The kind of the profiles p and q, at `p * profile_count + q`. A pack of a single variable needs no table, and
    this is empty: kind 0 shares no group, and kind k + 1 is a pair within profile k."""
    groups: Mapping[str, Ints]
    """For each variable, the group that the two people of each kind share, or -1 if they share none."""
    patterns: Ints
    """The pattern of each kind."""

    def __len__(self) -> int:
        return len(self.patterns)

    @cached_property
    def pattern_count(self) -> int:
        return int(self.patterns.max()) + 1

    def agreeing(self, variable: str | None) -> Bools:
        """Return, for each pattern, whether its two people are in the same group of `variable`.

        If `variable` is None, the result is True for every pattern.
        """
        agrees = np.ones(self.pattern_count, bool)
        if variable is not None:
            agrees[self.patterns] = self.groups[variable] >= 0
        return agrees


@dataclass(frozen=True)
class VariablePack:
    """Some variables that are counted together, and each person's profile in them."""

    codes: Ints
    """Each subject's profile."""
    count: int
    """The number of profiles."""
    groups: Mapping[str, Ints]
    """For each variable, the group of each profile."""

    @cached_property
    def folds(self) -> Ints:
        """Each subject's fold. Every run of `FOLDS` subject numbers is dealt out in a random order of its own.

        Each fold gets a histogram of scores, and their differences give the intervals of figures that come from the
        distribution of scores. The folds depend on no variable, so that adding one to a plan changes no other
        interval.
        """
        runs = -(-len(self.codes) // FOLDS)
        dealt = np.argsort(scramble(np.arange(runs * FOLDS)).reshape(runs, FOLDS))
        return dealt.ravel()[: len(self.codes)].astype(np.uint32)

    @cached_property
    def kinds(self) -> PairKinds:
        """The kinds of pair, and the pattern of each."""
        if len(self.groups) == 1:
            # With a single variable, kind 0 shares no group (-1), and kind k + 1 is a pair within profile k.
            shared_by_kind = {variable: np.append(-1, groups) for variable, groups in self.groups.items()}
            patterns = np.append(0, np.ones(self.count)).astype(np.uint32)
            return PairKinds(table=np.empty(0, np.uint32), groups=shared_by_kind, patterns=patterns)

        # For each variable, the group that each pair of profiles shares, or -1.
        shared_by_pair = {}
        for variable, groups in self.groups.items():
            shared_by_pair[variable] = np.where(groups[:, None] == groups, groups, -1).ravel()
        example_pairs, table = _number_distinct_rows(shared_by_pair.values(), self.count**2)
        shared_by_kind = {variable: shared[example_pairs] for variable, shared in shared_by_pair.items()}
        # Clipping leaves 0 where a group is shared, whichever it is, and -1 where none is.
        agreement_by_kind = [shared.clip(max=0) for shared in shared_by_kind.values()]
        _, pattern_of_kind = _number_distinct_rows(agreement_by_kind, len(example_pairs))
        return PairKinds(table, groups=shared_by_kind, patterns=pattern_of_kind)

    @cached_property
    def profiles_and_folds(self) -> Ints:
        """Each subject's `profile * FOLDS + fold`, which a compiled loop looks up in one step."""
        return np.asarray(self.codes * np.uint32(FOLDS) + self.folds)

    @cached_property
    def kind_of_profile_and_pattern(self) -> Ints:
        """The kind of a pair, by the profile of either of its people (rows) and its pattern (columns)."""
        profiles = np.arange(self.count)
        if not len(self.kinds.table):
            return np.column_stack((np.zeros_like(profiles), profiles + 1))
        kinds = np.zeros((self.count, self.kinds.pattern_count), np.int64)
        kinds[profiles.repeat(self.count), self.kinds.patterns[self.kinds.table]] = self.kinds.table
        return kinds

    def kinds_of(self, probe: Ints, reference: Ints) -> Ints:
        """Return the kind of each pair of subjects."""
        kinds = np.empty(len(probe), np.uint32)
        kernel.look_up_kinds(self.codes.take(probe), self.codes.take(reference), self.count, self.kinds.table, kinds)
        return kinds

    def patterns_of(self, probe: Ints, reference: Ints) -> Ints:
        """Return the pattern of each pair of subjects."""
        return self.kinds.patterns.take(self.kinds_of(probe, reference))


def pack_variables(groupings: Collection[Grouping], subjects: int) -> list[VariablePack]:
    """Return one or more packs, which together hold each of the variables once.

    A `Grouping` is one variable, or one intersection of variables, with each subject's group in `codes`. Each joins the
    first pack in which it adds no profile or keeps the profiles within their limit, and otherwise starts a new pack.
    With no variables there is one pack, in which everyone has the same profile.
    """
    most_profiles = _MOST_PROFILES // 2 if len(groupings) > _MANY_VARIABLES else _MOST_PROFILES
    most_profiles = min(most_profiles, _MOST_PROFILES_TIMES_SUBJECTS // max(1, subjects))
    profile_codes: list[Ints] = []
    members: list[list[Grouping]] = []  # This list and the one above have an item for each pack.
    # Intersections have the most groups and go first. Their parts then join them without adding a profile.
    for grouping in sorted(groupings, key=lambda grouping: -len(grouping.labels)):
        for index, codes in enumerate(profile_codes):
            new_codes = _profiles_with(codes, grouping, most_profiles)
            if new_codes is not None:
                profile_codes[index] = new_codes
                members[index].append(grouping)
                break
        else:
            profile_codes.append(grouping.codes.astype(np.intp))
            members.append([grouping])
    if not members:
        return [_pack_of(np.zeros(subjects, np.intp), [])]
    return [_pack_of(codes, variables) for codes, variables in zip(profile_codes, members, strict=True)]


def index_of_pack(packs: Iterable[VariablePack], variable: str | None) -> int:
    """Return the position of the pack that holds `variable`. If `variable` is None any pack serves, so return 0."""
    return next(index for index, pack in enumerate(packs) if variable is None or variable in pack.groups)


def _profiles_with(codes: Ints, grouping: Grouping, most_profiles: int) -> Ints | None:
    """Return each subject's profile once a variable has joined a pack, or None if the profiles would be too many."""
    profile_count = codes.max(initial=0) + 1
    if profile_count > _MOST_TABULATED:
        return None
    combinations = codes * len(grouping.labels) + grouping.codes
    occurs = np.bincount(combinations) > 0
    if occurs.sum() > max(most_profiles, profile_count):
        return None
    profile_of_combination = np.cumsum(occurs) - 1
    new_codes: Ints = profile_of_combination[combinations]
    return new_codes


def _pack_of(codes: Ints, groupings: list[Grouping]) -> VariablePack:
    """Return the pack of some variables, given each subject's profile in them."""
    profile_count = int(codes.max(initial=0)) + 1
    groups = {}
    for grouping in groupings:
        group_of_profile = np.full(profile_count, -1)
        group_of_profile[codes] = grouping.codes
        groups[grouping.name] = group_of_profile
    return VariablePack(codes.astype(np.uint32), profile_count, groups)


def _number_distinct_rows(columns: Iterable[Ints], length: int) -> tuple[Ints, Ints]:
    """Number the distinct rows of a table whose values are -1 or more.

    Return the position of one example of each distinct row, and the number that every row gets.
    """
    examples = np.zeros(1, np.intp)
    numbers = np.zeros(length, np.intp)
    for column in columns:
        combined = numbers * (column.max() + 2) + column
        _, examples, numbers = np.unique(combined, return_index=True, return_inverse=True)
    return examples, numbers.astype(np.uint32)
