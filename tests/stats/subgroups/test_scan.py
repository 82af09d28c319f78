"""The subgroup search, against a worked vector and plain loops over every conjunction."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenmatch.stats.subgroups.candidates import Attribute, CandidateSubgroups, TooManyCandidatesError
from evenmatch.stats.subgroups.scan import PairErrors, Scan, Shuffler, SubjectErrors, SubjectPairs, pairing_attributes


def test_the_worked_vector():
    trials, generator = np.full(10, 5), np.random.default_rng(0)
    errors = SubjectErrors.of(trials, np.array([3, 2, 1, 0, 0, 0, 0, 0, 1, 0]))
    candidates = CandidateSubgroups.of([Attribute.categorical("a", 1 * (np.arange(10) > 2), "xy")], 1, 9)
    assert errors.trials[0] / 5 == pytest.approx(0.536436, abs=1e-6)
    assert Scan(candidates, errors, Shuffler(trials, [], generator)).scores == pytest.approx([2.52645, 0], abs=1e-5)


def drawn(generator, count):
    age = np.where(generator.random(count) < 0.1, np.nan, generator.integers(18, 80, count))
    values = {"sex": generator.integers(0, 2, count), "town": generator.integers(0, 4, count), "age": age}
    return values, [
        Attribute.categorical("sex", values["sex"], "01"),
        Attribute.categorical("town", values["town"], "012"),
        Attribute.continuous("age", age),
    ]


def meeting(term, values):
    name, sign, value = term.split()
    return {"=": np.equal, "<=": np.less_equal, ">": np.greater}[sign](values[name], float(value))


@given(st.integers(0, 10_000))
def test_candidates_are_every_distinct_conjunction_and_their_sums_are_exact(seed):
    generator = np.random.default_rng(seed)
    values, attributes = drawn(generator, 60)
    choices = itertools.product(*([None, *attribute.terms] for attribute in attributes))
    masks = (np.all([meeting(term, values) for term in terms if term], axis=0) for terms in choices if any(terms))
    expected = {tuple(mask) for mask in masks if 5 <= mask.sum() <= 55}
    candidates = CandidateSubgroups.of(attributes, 5, 1000)
    described = [candidates.description(index).split(" and ") for index in range(len(candidates))]
    inside = np.array([np.all([meeting(term, values) for term in terms], axis=0) for terms in described])
    assert sorted(map(tuple, inside)) == sorted(expected)
    assert (candidates.inside(7) == inside[7]).all()
    weights, (first, second) = generator.random(60), generator.integers(0, 60, (2, 77))
    assert candidates.sums(candidates.profiles[None], weights)[:, 0] == pytest.approx(inside @ weights)
    found = candidates.pairs_inside(candidates.profiles[first], candidates.profiles[second])
    assert (found == (inside[:, first] & inside[:, second]).sum(axis=1)).all()


def test_too_many_candidates_are_refused_and_too_few_people_give_none():
    attributes = drawn(np.random.default_rng(0), 200)[1]
    with pytest.raises(TooManyCandidatesError):
        CandidateSubgroups.of(attributes, 5, 20)
    assert CandidateSubgroups.of(attributes, 101, 20) is None


def test_shuffles_keep_deciles_of_trials_and_fixed_attributes():
    generator = np.random.default_rng(0)
    trials, sex = np.repeat([1, 9], 50), Attribute.categorical("sex", np.arange(100) % 2, "FM")
    orders = Shuffler(trials, [sex], generator).shuffle(np.arange(100), 3)
    assert (np.sort(orders) == np.arange(100)).all() and (orders != np.arange(100)).mean() > 0.8
    assert (trials[orders] == trials).all() and (sex.codes[orders] == sex.codes).all()


def test_pairs_of_one_sex_are_detected_and_a_subgroup_within_it_is_still_found():
    generator = np.random.default_rng(1)
    values, attributes = drawn(generator, 400)
    attributes.append(Attribute.continuous("height", 10 * values["sex"] + generator.normal(0, 5, 400)))
    first, second = np.triu_indices(400, 1)
    everyone = pairing_attributes(attributes, SubjectPairs(first, second), np.ones(len(first)), generator)
    first, second = (ends[values["sex"][first] == values["sex"][second]] for ends in (first, second))
    trials = np.bincount(np.append(first, second))
    chosen = pairing_attributes(attributes, SubjectPairs(first, second), np.ones(len(first)), generator)
    assert (everyone, [attribute.name for attribute in chosen]) == ([], ["sex"])

    planted = (values["sex"] == 0) & (values["town"] == 1)
    wrong = generator.random(len(first)) < np.where(planted[first] & planted[second], 0.05, 0.005)
    candidates = CandidateSubgroups.of(attributes, 30, 5000, fixed=["sex"])
    errors = PairErrors.of(trials, SubjectPairs(first[wrong], second[wrong]), len(candidates), generator)
    scan = Scan(candidates, errors, Shuffler(trials, chosen, generator), 99)
    best = scan.leaders(1)[0]
    assert (candidates.description(best), scan.p_value(best)) == ("sex = 0 and town = 1", 0.01)
