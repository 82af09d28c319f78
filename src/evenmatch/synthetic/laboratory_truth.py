"""The exact rates of a synthetic laboratory's test, worked out from its model and without any of its rows.

`laboratory.py` gives the model, and says what a margin and a person's ease are. Each rate is the expected number of its
errors over the expected number of its trials. Those who are hard to match make more attempts, and those who are hardest
often fail to enrol, so both expectations are taken over the person's random effect.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from evenmatch._arrays import Floats
from evenmatch.catalogue.outcomes import SPECIES
from evenmatch.synthetic.laboratory import (
    ATTACK_MATCH_CHANCE,
    GIVE_UP_CHANCE,
    MAX_ATTEMPTS,
    PASSES_LIVENESS,
    Laboratory,
)
from evenmatch.synthetic.matcher import pair_chances, people_by_group_and_cell
from evenmatch.synthetic.truth import TrueValue, mean_over_normal, true_quotients, true_threshold


class ExpectedVisit(NamedTuple):
    """For each person, the expected counts in one transaction. Someone who does not enrol has 0 of each."""

    transactions: Floats
    """This is the chance that the person enrols."""
    attempts: Floats
    """Giving up is not an attempt."""
    liveness_checks: Floats
    comparisons: Floats
    matches: Floats
    never_acquired: Floats
    """The transactions in which no attempt gave a sample."""


def laboratory_truth(laboratory: Laboratory) -> Iterator[TrueValue]:
    """Yield the threshold, and the true rates of everyone and of every group."""
    visit = _expected_visit(laboratory)
    yield true_threshold("fmr", laboratory.threshold)
    yield from _genuine_rates(laboratory, visit)
    yield from _impostor_rates(laboratory, enrols=visit.transactions)
    yield from _attack_rates(laboratory)


def _expected_visit(laboratory: Laboratory) -> ExpectedVisit:
    """Return what each person is expected to do in one transaction."""
    share = laboratory.matcher.subject_share
    # Many people have the same ease, so each value is worked out once.
    eases, position = np.unique(laboratory.ease, return_inverse=True)

    def counts_given(person_effect: float) -> Floats:
        """Return the fields of `ExpectedVisit` as rows, for people whose random effect is known."""

        def passes(rate: float) -> Floats:
            mean_margin = eases + math.sqrt(share) * person_effect - ndtri(rate)
            return np.asarray(ndtr(mean_margin / math.sqrt(1 - share)))

        acquired = passes(laboratory.not_acquired)
        compared = acquired * passes(laboratory.not_live)
        matched = compared * passes(laboratory.matcher.fnmr)

        tries_again = (1 - matched) * (1 - GIVE_UP_CHANCE)
        attempts = sum(tries_again**earlier for earlier in range(MAX_ATTEMPTS))
        # Working back from the last attempt: this one gives no sample, and the person leaves or never gives one.
        never_acquired = 1 - acquired
        for _ in range(MAX_ATTEMPTS - 1):
            never_acquired = (1 - acquired) * (GIVE_UP_CHANCE + (1 - GIVE_UP_CHANCE) * never_acquired)

        if_enrolled = ExpectedVisit(
            transactions=np.ones(len(eases)),
            attempts=np.asarray(attempts),
            liveness_checks=attempts * acquired,
            comparisons=attempts * compared,
            matches=attempts * matched,
            never_acquired=never_acquired,
        )
        return np.asarray(passes(laboratory.not_enrolled) * np.array(if_enrolled))

    return ExpectedVisit(*mean_over_normal(counts_given)[:, position])


def _genuine_rates(laboratory: Laboratory, visit: ExpectedVisit) -> Iterator[TrueValue]:
    """Yield the rates of enrolments and of genuine attempts and transactions, by every variable and by phone."""
    total = ExpectedVisit(*(laboratory.visits * count for count in visit))
    not_enrolled = 1 - visit.transactions
    # A transaction stops at its first match, so it has at most one.
    rejected = total.transactions - total.matches
    # Someone who could not enrol is taken to have failed as many transactions as the typical person made.
    forgone = not_enrolled * math.ceil(np.median(laboratory.visits))
    errors_and_trials = {
        "fter": (not_enrolled, np.ones(len(laboratory.people))),
        "ftar": (total.never_acquired, total.transactions),
        "bpcer": (total.liveness_checks - total.comparisons, total.liveness_checks),
        "fnmr": (total.comparisons - total.matches, total.comparisons),
        "false_reject": (total.attempts - total.matches, total.attempts),
        "frr": (rejected, total.transactions),
        "gfrr": (rejected + forgone, total.transactions + forgone),
    }
    for metric, (errors, trials) in errors_and_trials.items():
        for variable, groups in (*laboratory.people.groupings(), ("phone", laboratory.phones)):
            group_errors = np.bincount(groups.codes, errors, len(groups.labels)).astype(float)
            group_trials = np.bincount(groups.codes, trials, len(groups.labels)).astype(float)
            yield from true_quotients(variable, groups.labels, metric, "rate", group_errors, group_trials)


def _impostor_rates(laboratory: Laboratory, enrols: Floats) -> Iterator[TrueValue]:
    """Yield FMR and FAR, given each person's chance to enrol. A group's rate is that of the pairs within it."""
    matcher = laboratory.matcher
    people = laboratory.people
    # The attempts of a transaction share the effects of their two people and of the pair.
    shared_variance = 2 * matcher.non_mated_share + matcher.pair_share
    mean_margins = matcher.non_mated_means - laboratory.threshold

    def accepted_given(shared_effect: float) -> Floats:
        margins = mean_margins + math.sqrt(shared_variance) * shared_effect
        return np.asarray(1 - ndtr(-margins / math.sqrt(1 - shared_variance)) ** MAX_ATTEMPTS)

    rates_by_cells = {"fmr": ndtr(mean_margins), "far": mean_over_normal(accepted_given)}
    chances = pair_chances(people)
    for variable, groups in people.groupings():
        enrolled = people_by_group_and_cell(people, groups.codes, len(groups.labels), weights=enrols)
        self_pairs = people_by_group_and_cell(people, groups.codes, len(groups.labels), weights=enrols**2)
        trials = _sum_over_enrolled_pairs(enrolled, self_pairs, chances)
        for metric, rates in rates_by_cells.items():
            errors = _sum_over_enrolled_pairs(enrolled, self_pairs, chances * rates)
            yield from true_quotients(variable, groups.labels, metric, "rate", errors, trials)


def _sum_over_enrolled_pairs(enrolled: Floats, self_pairs: Floats, values: Floats) -> Floats:
    """Return, for each group, the expected sum of a value over its ordered pairs of two people who both enrol.

    `enrolled` holds the sums of people's chances to enrol, and `self_pairs` the sums of their squares, with the shape
    (groups, cells). `values[i, j]` is the value of a pair whose probe is in cell i and whose reference is in cell j.
    """
    over_all_pairs = ((enrolled @ values) * enrolled).sum(axis=1)
    return np.asarray(over_all_pairs - self_pairs @ np.diag(values))


def _attack_rates(laboratory: Laboratory) -> Iterator[TrueValue]:
    """Yield the IAPAR of each species, and that of all species together, which is the same for every group."""
    rates = ATTACK_MATCH_CHANCE * np.array(list(PASSES_LIVENESS.values()))
    for variable, groups in laboratory.people.groupings():
        sizes = np.bincount(groups.codes, minlength=len(groups.labels)).astype(float)
        yield from true_quotients(variable, groups.labels, "iapar", "rate", rates.mean() * sizes, sizes)
    for species, rate in zip(PASSES_LIVENESS, rates, strict=True):
        yield TrueValue(SPECIES, species, "iapar", "rate", float(rate))
