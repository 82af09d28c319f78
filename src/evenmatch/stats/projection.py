"""The false positive identification rate (FPIR) of searching a gallery, projected from 1:1 comparisons.

The gallery has one reference for each of N_h people of each group h. A search is a false positive if its probe, who
is not in the gallery, matches any of them.

The *product rule* takes a probe's comparisons as independent. They are not: some probes draw far more false matches
than others, and a search with many counts only once. So the rule overstates FPIR, and serves only for an upper limit.

A test that compared every probe with every reference once shows more, since galleries can be drawn from its references.
If probe i, one of n, matched x_ih of the m_h references of group h that it met, and h has n_h people in the test::

    s  = min(1, min_h (m_h - 1) / N_h);  N'_h = floor(s N_h)       the largest such gallery that the test can show
    F  = mean_i [1 - prod_h C(m_h - x_ih, N'_h) / C(m_h, N'_h)]    the mean FPIR of all the galleries of that size
    V  = sum_h (n_h - 1) / n_h sum_{j in h} (F_j - mean_h F_j)^2   the jackknife's variance, where F_j is F without j
    n* = min(F (1 - F) / V, n min_h (m_h / N'_h) / 2)              the effective number of searches

The limits are Clopper and Pearson's for n* F false positives in n* searches. The second term of n* counts the searches
that share no comparison, and bounds n* where there are too few false matches to estimate V. This interval is our own.

If s < 1, the gallery is larger than the test can show. FPIR only grows with the gallery, so the lower limit still
holds. There is then no estimate, and the upper limit is the product rule's.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from evenmatch._arrays import Bools, Floats, Ints
from evenmatch.stats.rates import Rates

LEAST_PEOPLE = 5
"""Galleries are drawn only if the test has this many probes, and this many references of each group in the gallery."""
_FEW_PEOPLE = 30
"""With fewer of either, the test may well lack the kind of person who draws most false matches, and V is then too
small. The upper limit is then no lower than the product rule's, which allows for that."""
_LOG_OF_NO_CHANCE = -50.0
"""This stands in for the logarithm of 0, so that one factor of a product can be taken out again by subtraction."""


@np.errstate(divide="ignore")
def product_rule_fpir(fmrs: ArrayLike, gallery: ArrayLike) -> Floats:
    """Return `1 - prod_h (1 - FMR_h)^N_h`, which is the FPIR if a probe's comparisons are independent.

    `gallery` holds each N_h > 0. `fmrs` has the probes' false match rate against each group along its last axis.

    >>> round(float(product_rule_fpir([1e-4, 2e-5], [3000, 7000])), 6)
    0.355974
    """
    log_chance_of_no_match = np.log1p(-np.asarray(fmrs, np.float64)) @ np.asarray(gallery, np.float64)
    # Subtracting from 0.0 gives 0.0 where a minus sign would give -0.0.
    return np.asarray(0.0 - np.expm1(log_chance_of_no_match))


@dataclass(frozen=True)
class CrossComparison:
    """A test in which each of some probes, all of one group, was compared once with every reference but their own.

    People are numbered from 0, and the first three arrays have an item for each. A person may have both roles.
    """

    groups: Ints
    """Each person's group, as a number from 0."""
    is_probe: Bools
    is_reference: Bools
    matched_probes: Ints
    """The probe of each false match."""
    matched_references: Ints
    """The reference of each false match."""

    @cached_property
    def references(self) -> Ints:
        """The number of references in each group."""
        return np.bincount(self.groups[self.is_reference], minlength=self.groups.max() + 1)

    @cached_property
    def references_met(self) -> Ints:
        """Each m_h, the number of references of a group that every probe met. A probe's own is not among them."""
        has_own = np.bincount(self.groups[self.is_probe & self.is_reference], minlength=len(self.references)) > 0
        return self.references - has_own


class ProjectedFpir(NamedTuple):
    """What a test shows of the FPIR of a gallery. A figure that it does not show is None."""

    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None


def projected_fpir(test: CrossComparison, gallery: Ints, product_rule_upper: float, alpha: float) -> ProjectedFpir:
    """Return the FPIR of a gallery with its limits, only the limits if it is too large, or only the upper limit.

    Args:
        test: The comparisons of one group's probes. With fewer than `LEAST_PEOPLE`, they give only the upper limit.
        gallery: The number of people of each group, which may be 0.
        product_rule_upper: The product rule at the upper limits of the probes' false match rates.
        alpha: The interval has `alpha / 2` in each tail.
    """
    fewest_people = min(np.count_nonzero(test.is_probe), test.references[gallery > 0].min())
    if fewest_people < LEAST_PEOPLE:
        return ProjectedFpir(upper=product_rule_upper)

    shown = largest_gallery_shown(test, gallery)
    fpir = drawn_gallery_fpir(test, shown)
    estimate, lower, upper = float(fpir.value), float(fpir.lower(alpha / 2)), float(fpir.upper(alpha / 2))
    if not np.array_equal(shown, gallery):
        # A smaller gallery can exceed the product rule where false matches are spread more evenly than by chance, as
        # when everyone has a twin. The rule then bounds nothing.
        return ProjectedFpir(lower=lower, upper=product_rule_upper if estimate <= product_rule_upper else 1.0)
    if fewest_people < _FEW_PEOPLE:
        upper = max(upper, product_rule_upper)
    return ProjectedFpir(estimate, lower, upper)


def largest_gallery_shown(test: CrossComparison, gallery: Ints) -> Ints:
    """Return each N'_h: the `gallery` itself if the test can show it, and otherwise a smaller one of the same mix.

    `gallery` has the number of people of each group, which may be 0.
    """
    scale = Fraction(1)
    for group in np.flatnonzero(gallery):
        # The jackknife leaves out one reference, and the rest must still fill the gallery.
        available = int(test.references_met[group]) - 1
        scale = min(scale, Fraction(available, int(gallery[group])))
    return np.array([int(scale * people) for people in gallery.tolist()])


def drawn_gallery_fpir(test: CrossComparison, gallery: Ints) -> Rates:
    """Return F, the mean FPIR of all the galleries that can be drawn from a test's references, with its limits.

    `gallery` has the number of people of each group. It must not be empty, and the test must be able to show it and
    have at least two probes.
    """
    fpir, without_each = fpir_without_each_person(test, gallery)
    in_test = test.is_probe | test.is_reference
    variance = _jackknife_variance(without_each[in_test], test.groups[in_test])

    enrolled = np.flatnonzero(gallery)
    separate_galleries = np.min(test.references_met[enrolled] / gallery[enrolled])
    searches = float(np.count_nonzero(test.is_probe) * separate_galleries / 2)
    if variance > 0 and 0 < fpir < 1:
        searches = min(searches, fpir * (1 - fpir) / variance)
    return Rates.independent(searches * fpir, searches)


def fpir_without_each_person(test: CrossComparison, gallery: Ints) -> tuple[float, Floats]:
    """Return F, and for each person j the F_j of the test without j as a probe and as a reference.

    A *cell* is a probe together with a group in which it has a false match. Taking a reference away changes only the
    cells of that reference's group, and each in one of two ways: the reference was among the cell's matches, or it was
    not. So every F_j follows from sums over the cells and the false matches.
    """
    people, group_count = len(test.groups), len(gallery)
    cells, cell_of_match, matches = np.unique(
        test.matched_probes * group_count + test.groups[test.matched_references],
        return_inverse=True,
        return_counts=True,
    )
    probe, group = np.divmod(cells, group_count)
    has_own_reference = test.is_reference[probe] & (test.groups[probe] == group)
    met, drawn = test.references[group] - has_own_reference, gallery[group]

    # A probe's risk is its chance of a false positive. It is 0 for a probe without cells.
    log_clear_of_cell = _log_chance_of_no_match(met, matches, drawn)
    log_clear = np.bincount(probe, log_clear_of_cell, people)
    risk = -np.expm1(log_clear)
    log_clear_elsewhere = log_clear[probe] - log_clear_of_cell
    risk_without_other = -np.expm1(log_clear_elsewhere + _log_chance_of_no_match(met - 1, matches, drawn))
    risk_without_match = -np.expm1(log_clear_elsewhere + _log_chance_of_no_match(met - 1, matches - 1, drawn))

    # The change in the sum of the risks is first worked out as if nobody had matched the reference who is taken away.
    rise = risk_without_other - risk[probe]
    change = np.where(test.is_reference, np.bincount(group, rise, group_count)[test.groups], 0.0)
    # It is then corrected for the probes who did match, and for the person's own risk as a probe, which goes.
    change += np.bincount(test.matched_references, (risk_without_match - risk_without_other)[cell_of_match], people)
    change -= risk + np.bincount(probe, rise * has_own_reference, people)

    probes = np.count_nonzero(test.is_probe)
    total_risk = max(0.0, float(risk.sum()))
    return total_risk / probes, (total_risk + change) / (probes - test.is_probe)


def _log_chance_of_no_match(references: Ints, matches: Ints, drawn: Ints) -> Floats:
    """Return the logarithm of `C(m - x, N) / C(m, N)`: the chance that N drawn from m references miss all x matches."""
    others = references - matches
    is_possible = others >= drawn
    others = np.maximum(others, drawn)
    orders_of_others = gammaln(others + 1) - gammaln(others - drawn + 1)
    orders_of_all = gammaln(references + 1) - gammaln(references - drawn + 1)
    return np.where(is_possible, orders_of_others - orders_of_all, _LOG_OF_NO_CHANCE)


def _jackknife_variance(without_each: Floats, groups: Ints) -> float:
    """Return the variance of an estimate from its value without each person, where each group was sampled apart."""
    sizes = np.bincount(groups)[groups]
    group_means = np.bincount(groups, without_each)[groups] / sizes
    return float(np.sum((sizes - 1) / sizes * np.square(without_each - group_means)))
