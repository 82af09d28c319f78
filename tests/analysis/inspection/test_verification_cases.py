"""The people, samples and pairs behind 1:1 errors. Expected values come from plain loops over the trials."""

import itertools
import math
import pickle
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from evenmatch.analysis.inspection.verification import verification_cases
from evenmatch.analysis.pipeline import measure_system
from evenmatch.analysis.study import Study
from evenmatch.plan.load import parse_plan
from evenmatch.read.demographics.subjects import read_population
from evenmatch.read.inputs import Inputs
from evenmatch.read.trials.samples import hashes_of_ids, sample_keys
from evenmatch.tally.limits import Limits
from evenmatch.tally.runner import LocalRunner
from tests.analysis.helpers import loosest_threshold, plan_for, study

KINDS = ["mated_trials", "false_non_matches", "non_mated_trials", "false_matches", "failed_comparisons"]


class PicklingRunner(LocalRunner):
    """Sends the reader, the request and each part's tally through pickle, as a cluster does."""

    def read_into_memory(self, source, rows):
        return source

    def run_pass(self, source, make_empty, label, size=0):
        reader, make_empty = pickle.loads(pickle.dumps((source.reader, make_empty)))
        tallies = []
        for part in source.parts:
            tally = make_empty()
            for batch in reader.read(part):
                tally.add(batch)
            tallies.append(pickle.loads(pickle.dumps(tally)))
        for other in tallies[1:]:
            tallies[0].merge(other)
        return tallies[0]


def inspected(plan, runner=None, **limits):
    """The measured system and its cases. Subject k is the k-th id."""
    plan, inputs = parse_plan(plan, "the plan"), Inputs(Path())
    whole = Study(plan, inputs, read_population(plan, inputs), runner or LocalRunner(threads=2), Limits(**limits))
    system = measure_system(whole, "a")
    return system, verification_cases(whole, "a", system)


def table(seed, **options):
    """Trials in which everyone's samples have the same few ids, and each appears on both sides."""
    trials, subjects = study(seed, digits=6, **options)
    rng = np.random.default_rng(seed)
    names = np.array(["1", "2", "left", "=x"])
    return trials.with_columns(probe=rng.choice(names, len(trials)), reference=rng.choice(names, len(trials))), subjects


def as_tuples(trials):
    rows = trials.select("probe_subject", "probe", "reference_subject", "reference", "score").rows()
    return [(int(a[1:]), x, int(b[1:]), y, score) for a, x, b, y, score in rows]


def assert_as_loops(cases, rows, matches, count_failures=False, sign=1, has_scores=True):
    """Compare the cases with a loop over rows of (person, sample, person, sample, score)."""
    people, samples = defaultdict(Counter), defaultdict(Counter)
    of_pair, non_mated, mated = defaultdict(list), defaultdict(list), defaultdict(list)
    for a, x, b, y, score in rows:
        failed = math.isnan(score)
        counts = Counter(failed_comparisons=int(failed))
        match = not failed and matches(a, score)
        if not failed or count_failures:
            if a == b:
                counts.update(mated_trials=1, false_non_matches=int(not match))
            else:
                counts.update(non_mated_trials=1, false_matches=int(match))
                of_pair[min(a, b), max(a, b)].append((score, match, (x, y) if a < b else (y, x)))
        for person in {a, b}:
            people[person].update(counts)
        for sample, other in {(a, x): (b, y), (b, y): (a, x)}.items():
            samples[sample].update(counts)
            if not failed:
                (mated if a == b else non_mated)[sample].append((score, *other))

    for frame, key, expected in ((cases.people, ["subject"], people), (cases.samples, ["subject", "sample"], samples)):
        assert len(frame) == len(expected)
        for row in frame.to_dicts():
            counts = expected[row["subject"] if len(key) == 1 else (row["subject"], row["sample"])]
            assert [row[kind] for kind in KINDS] == [counts[kind] for kind in KINDS]
            assert row["trials"] == counts["mated_trials"] + counts["non_mated_trials"]
            assert row["errors"] == counts["false_non_matches"] + counts["false_matches"]

    listed = {(row["subject"], row["other"]): row for row in cases.pairs.to_dicts()}
    erring = {pair for pair, trials in of_pair.items() if any(match for _, match, _ in trials)}
    assert erring and {pair for pair, row in listed.items() if row["errors"] or not row["suspect"]} == erring
    for pair, row in listed.items():
        assert (row["trials"], row["errors"]) == (len(of_pair[pair]), sum(match for _, match, _ in of_pair[pair]))
        scored = [(score, names) for score, _, names in of_pair[pair] if not math.isnan(score)]
        best = max(sign * score for score, _ in scored)
        assert (row["subject_sample"], row["other_sample"]) in [n for s, n in scored if sign * s > best - 1e-6]
        mean = pytest.approx(sum(score for score, _ in scored) / len(scored), abs=1e-5) if has_scores else None
        assert row["mean_score"] == mean
    if has_scores:
        for row in cases.samples.to_dicts():
            own, others = mated[row["subject"], row["sample"]], non_mated[row["subject"], row["sample"]]
            mean = pytest.approx(sum(score for score, _, _ in own) / len(own), abs=1e-5) if own else None
            assert row["mean_mated_score"] == mean
            score, *closest = max(others, key=lambda trial: sign * trial[0], default=(None, None, None))
            assert [row["closest"], row["closest_sample"]] == closest
            assert row["closest_score"] == pytest.approx(score, abs=1e-5)


@pytest.mark.parametrize("runner", [None, PicklingRunner()], ids=["held", "pickled"])
def test_a_target_and_failures_that_are_left_out(tmp_path, runner):
    trials, subjects = table(0, failed=0.05)
    rows = as_tuples(trials)
    threshold = loosest_threshold([s for a, _, b, _, s in rows if a != b and not math.isnan(s)], 0.1)
    _, cases = inspected(plan_for(tmp_path, trials, subjects, {"target_fmr": 0.1}, files=3), runner)
    assert_as_loops(cases, rows, lambda _, score: score >= threshold)


def test_distances_and_failures_that_count_when_the_tail_overflows(tmp_path):
    trials, subjects = table(1, failed=0.05)
    trials = trials.with_columns(score=10 - pl.col("score"))
    settings = {"direction": "distance", "failures": "non_match"}
    plan = plan_for(tmp_path, trials, subjects, {"value": 9.0}, files=2, comparisons=settings)
    _, cases = inspected(plan, tail_rows=5, pilot_rows=100)
    assert_as_loops(cases, as_tuples(trials), lambda _, score: score <= 9, count_failures=True, sign=-1)


def test_a_threshold_for_each_group(tmp_path):
    trials, subjects = table(2)
    trials = trials.with_columns(seen=pl.col("probe_subject").replace(subjects["subject"], subjects["sex"]))
    threshold = {"by_group": {"column": "seen", "variable": "sex", "side": "probe", "values": {"F": 0.5, "M": 1.5}}}
    _, cases = inspected(plan_for(tmp_path, trials, subjects, threshold, files=2), pilot_rows=100)
    assert_as_loops(cases, as_tuples(trials), lambda probe, score: score >= (1.5 if probe % 2 else 0.5))


def test_decisions_only(tmp_path):
    trials, subjects = table(3)
    trials = trials.with_columns(score=(pl.col("score") > 1).cast(pl.Float64))
    decisions = trials.rename({"score": "match"})
    _, cases = inspected(plan_for(tmp_path, decisions, subjects, None, comparisons={"decision": "match"}))
    assert_as_loops(cases, as_tuples(trials), lambda _, score: score == 1, has_scores=False)


def test_samples_are_read_for_inspection_where_the_first_pass_left_them_out(tmp_path, monkeypatch):
    monkeypatch.setattr("evenmatch.read.trials.comparisons.MAX_FACT_ROWS", 10)
    trials, subjects = table(4)
    system, cases = inspected(plan_for(tmp_path, trials, subjects, {"value": 1.0}), pilot_rows=100)
    assert system.trials.passes.tail.trials()[0].probe_sample is None
    assert_as_loops(cases, as_tuples(trials), lambda _, score: score >= 1)


def test_trials_without_samples_give_people_and_pairs(tmp_path):
    trials, subjects = study(5)
    _, cases = inspected(plan_for(tmp_path, trials, subjects, {"value": 1.0}))
    assert cases.samples.is_empty() and "name no samples" in cases.notes[0]
    assert cases.pairs["errors"].sum() == sum(a != b and score >= 1 for a, b, score in trials.rows())


def test_a_side_without_samples_counts_for_none(tmp_path):
    trials, subjects = table(5)
    _, cases = inspected(plan_for(tmp_path, trials.drop("reference"), subjects, {"value": 1.0}))
    expected = Counter((a, x) for a, x, _, _, _ in as_tuples(trials))
    assert {(a, x): count for a, x, count in cases.samples.select("subject", "sample", "trials").rows()} == expected
    assert any("do not name both" in note for note in cases.notes)


def test_past_the_limit_the_listed_cases_are_still_exact(tmp_path):
    trials, subjects = table(6)
    plan = plan_for(tmp_path, trials, subjects, {"value": 1.0}, files=3)
    (_, every), (_, some) = inspected(plan), inspected(plan, listed_cases=20)
    counts = ["subject", "sample", *KINDS]
    assert len(some.samples) >= 20 and some.samples["errors"].min() > 0
    assert set(some.samples.select(counts).rows()) < set(every.samples.select(counts).rows())
    counts = ["subject", "other", "trials", "errors"]
    assert set(some.pairs.select(counts).rows()) == set(every.pairs.top_k(20, by="closest_score").select(counts).rows())
    assert sum("20" in note for note in some.notes) == 2


def vectors_plan(folder, people=60, each=4):
    """Synthetic embeddings with a failed template, a bad capture, a mislabelled sample and a person with two ids."""
    rng = np.random.default_rng(7)
    centres = rng.normal(size=(people, 64))
    centres[41] = centres[40]
    owners = np.arange(people).repeat(each)
    vectors = centres[owners] + 0.5 * rng.normal(size=(len(owners), 64))
    vectors[0 * each] = 0
    vectors[10 * each] = rng.normal(size=64)
    vectors[20 * each] = centres[30] + 0.5 * rng.normal(size=64)
    names = [str(row % each) for row in range(len(owners))]
    order = rng.permutation(len(owners))
    np.save(folder / "vectors.npy", vectors[order].astype(np.float32))
    pl.DataFrame({"subject": [f"s{owner:04}" for owner in owners], "sample": names})[order].write_csv(folder / "s.csv")
    embeddings = {"path": str(folder / "vectors.npy"), "samples": str(folder / "s.csv")}
    plan = {"format": 1, "systems": {"a": {"embeddings": embeddings}}, "threshold": {"value": 0.4}}

    lengths = np.linalg.norm(vectors, axis=1)
    units = vectors / np.where(lengths > 0, lengths, np.nan)[:, None]
    scores, owners = (units @ units.T).tolist(), owners.tolist()
    pairs = itertools.combinations(range(len(owners)), 2)
    return plan, [(owners[i], names[i], owners[j], names[j], scores[i][j]) for i, j in pairs]


def test_embeddings_and_their_suspects(tmp_path):
    plan, rows = vectors_plan(tmp_path)
    system, cases = inspected(plan, PicklingRunner())
    assert_as_loops(cases, rows, lambda _, score: score >= 0.4)

    assert cases.pairs.filter("suspect").select("subject", "other").rows() == [(40, 41)]
    assert cases.samples.filter("suspect").select("subject", "sample", "other").rows() == [(20, "0", 30)]
    assert sorted(cases.samples.filter("unlike_own").select("subject", "sample").rows()) == [(10, "0"), (20, "0")]
    assert sorted(cases.people.filter("suspect")["subject"]) == [20, 40, 41]

    # The tail that the first pass kept has the keys of the same samples.
    key_of = {}
    for subject, name in cases.samples.select("subject", "sample").rows():
        key_of[subject, name] = sample_keys(np.array([subject]), hashes_of_ids(pl.Series([name])))[0]
    assert len(set(key_of.values())) == len(key_of)
    score_of = {frozenset((key_of[a, x], key_of[b, y])): score for a, x, b, y, score in rows}
    for kept in system.trials.passes.tail.trials():
        expected = [score_of[frozenset(keys)] for keys in zip(kept.probe_sample, kept.reference_sample, strict=True)]
        assert len(kept) and np.allclose(kept.score, expected, atol=1e-5)


def test_a_key_does_not_depend_on_how_a_file_stores_the_id():
    written = [pl.Series([7]), pl.Series([7.0]), pl.Series([" 7"]), pl.Series(["7"], dtype=pl.Categorical)]
    assert len({hashes_of_ids(ids)[0] for ids in written}) == 1
